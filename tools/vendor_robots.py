"""Loads robots as their publishers ship them, compares each with a peer, and drops it on the floor.

    pip install --no-deps --target .robot-packages -r tools/robot-packages.txt
    python tools/vendor_robots.py [PART_OF_A_NAME ...]

URDF files are compared with Pinocchio, and MJCF files with MuJoCo. The exit status is 1 if any row fails.
"""

import argparse
import json
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).resolve().parents[1] / "lab"))

import numpy as np
from vendor_peers import MujocoPeer, PinocchioPeer, dynamics_error

import rtsim
from rtsim.scene.loading import load_scene
from rtsim.scene.single_model import bottoms

PACKAGES = Path(__file__).resolve().parent.parent / ".robot-packages"
URDF_FOLDER = PACKAGES / "cmeel.prefix/share/example-robot-data/robots"
MJCF_FILES = {
    "robosuite/models/assets/robots/{}/robot.xml": "baxter jaco kinova3 panda spot ur5e xarm7",
    "dm_control/suite/{}.xml": "acrobot cartpole cheetah hopper humanoid humanoid_CMU quadruped walker",
    "gymnasium/envs/mujoco/assets/{}.xml": "ant half_cheetah hopper humanoid inverted_pendulum walker2d",
}
# Files that a peer reads and rtsim refuses or repairs, with the defect that its message must name.
DEFECTS = {
    "alex_psyonic_hands.urdf": "it mimics no joint 'index_q1'",
    "romeo_laas_small.urdf": "include a negative one, which is taken as zero",
}
MASS_TOLERANCE, DYNAMICS_TOLERANCE = 1e-12, 1e-6  # relative
HEIGHT, SECONDS = 0.1, 2.0
DEEPEST, FASTEST = 0.01, 10.0  # m below the floor and m/s, at the end of the drop


class Row(NamedTuple):
    name: str
    figures: str
    verdict: str


def scene_file(folder: Path, file: Path, **keys: object) -> Path:
    keys = {"name": "it", "urdf" if file.suffix == ".urdf" else "mjcf": str(file), **keys}
    path = folder / "scene.toml"
    path.write_text("[ground]\n[[robot]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items()))
    return path


def drop(folder: Path, file: Path) -> tuple[float, float]:
    """Limp, but for a little damping. Gives the final depth in the floor and the final speed."""
    model = load_scene(scene_file(folder, file)).models[0]
    # An MJCF robot that is jointed to the world keeps its joints: the planar ones fall along their slides.
    base = {} if file.suffix == ".xml" and model.mechanism.links[0].name == "world" else {"base": "floating"}
    x, y, z = model.mechanism.position.tolist()
    position = [x, y, z + HEIGHT - min(bottoms(model).values(), default=0.0)]
    scene = scene_file(folder, file, position=position, **base)
    sim = rtsim.Simulation.from_file(scene)
    robot = sim["it"]
    robot.command(kd=0.1)
    sim.step(round(SECONDS / sim.dt))

    pose = "".join(
        f"{json.dumps(j)} = {q}\n"
        for j, q in zip(robot.joint_names, np.clip(robot.q, robot.lower, robot.upper), strict=True)
    )
    scene_file(folder, file, position=robot.position.tolist(), orientation=robot.orientation.tolist(), **base)
    scene.write_text(f"{scene.read_text()}[robot.pose]\n{pose}")
    heights = bottoms(load_scene(scene).models[0]).values()
    return (max(0.0, -min(heights)), float(np.linalg.norm(robot.velocity))) if heights else (0.0, 0.0)


def examine(file: Path) -> Row:
    name = str(file.relative_to(URDF_FOLDER if file.suffix == ".urdf" else PACKAGES))
    warnings.simplefilter("ignore")
    try:
        peer = PinocchioPeer(file) if file.suffix == ".urdf" else MujocoPeer(file)
    except ValueError:
        return Row(name, "", "skipped: the peer cannot read it")
    with tempfile.TemporaryDirectory() as scratch:
        figures = ""
        try:
            scene = scene_file(Path(scratch), file)
            with warnings.catch_warnings(record=True) as said:
                warnings.simplefilter("always")
                mechanism = load_scene(scene).models[0].mechanism
            shapes = sum(len(link.shapes) for link in mechanism.links)
            mass_error = abs(mechanism.mass - peer.mass) / max(peer.mass, 1e-9)
            error = dynamics_error(scene, peer)
            figures = (
                f"{len(mechanism.joints):6} {shapes:6} {mechanism.mass:9.3f} {mass_error:8.0e} {error:8.0e}"
            )
            depth, speed = drop(Path(scratch), file)
        except rtsim.Error as refusal:
            cause = str(refusal).rpartition(file.name)[2]
            is_known = file.name in DEFECTS and DEFECTS[file.name] in cause
            return Row(name, figures, f"{'defect' if is_known else 'FAILED'}: {cause.lstrip(':')}")
    checks = {
        "mass": mass_error <= MASS_TOLERANCE,
        "dynamics": error <= DYNAMICS_TOLERANCE,
        "drop": depth <= DEEPEST and speed <= FASTEST,
    }
    failed = ", ".join(check for check, holds in checks.items() if not holds)
    verdict = f"FAILED: {failed}" if failed else "ok"
    if failed == "dynamics" and file.name in DEFECTS:
        repairs = (str(warning.message) for warning in said if DEFECTS[file.name] in str(warning.message))
        verdict = next((f"defect: {repair.rpartition(file.name + ':')[2]}" for repair in repairs), verdict)
    return Row(name, f"{figures} {depth * 1e3:8.2f} {speed:6.2f}", verdict)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "only", nargs="*", default=[""], help="examine the files whose paths hold one of these"
    )
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    urdfs = sorted(URDF_FOLDER.rglob("*.urdf"))
    mjcfs = [PACKAGES / form.format(name) for form, names in MJCF_FILES.items() for name in names.split()]
    if not urdfs or not all(file.exists() for file in mjcfs):
        parser.error("the robot packages are not installed; see --help")
    files = [file for file in urdfs + mjcfs if any(part in str(file) for part in arguments.only)]

    print(f"{'file':72} joints shapes   mass kg mass err dyn. err depth mm    m/s", flush=True)
    verdicts = []
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for row in pool.map(examine, files):
            print(f"{row.name[-72:]:72} {row.figures:57} {row.verdict}", flush=True)
            verdicts.append(row.verdict.partition(":")[0])
    print(", ".join(f"{verdicts.count(kind)} {kind}" for kind in ("ok", "defect", "skipped", "FAILED")))
    return int("FAILED" in verdicts or "ok" not in verdicts)


if __name__ == "__main__":
    sys.exit(main())
