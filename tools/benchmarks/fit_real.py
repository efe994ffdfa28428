"""Fit a real Panda's torques, or the friction of a real cube's tosses.

`panda FOLDER URDF`: Gaz, Cognetti, Oliva, Robuffo Giordano and De Luca measured the arm without its hand.
Their log is matlab/data/Exciting_Traj/Trajectory_1/rbt_log of marcocognetti/FrankaEmikaPandaDynModel
(GPL-3). The model is a URDF or MJCF file with the hand, such as example-robot-data's panda.urdf.

`cube FOLDER`: the DAIR lab's tosses, as for the benchmark `tosses`.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import scenes
from fit_logs import fitted, write_csv
from measuring import print_table
from scipy.spatial.transform import Rotation

from benchmarks import tosses
from rtsim.scene.loading import load_scene


def panda(folder: Path, data: Path, model: Path) -> dict[str, Any]:
    robot = {
        "name": "panda",
        "urdf" if model.suffix == ".urdf" else "mjcf": model.resolve(),
        "meshes": "ignore",
    }
    scene = scenes.write_scene(folder, robot=[robot])
    joints = [joint.name for joint in load_scene(scene).models[0].joints[:7]]
    stamps, q, tau = (
        np.loadtxt(data / f"exciting_traj_{name}.txt") for name in ("time", "positions", "torques")
    )
    tables = {"q": q.reshape(-1, 7), "tau": tau.reshape(-1, 7)}
    return fitted(scene, write_csv(folder / "log.csv", stamps, joints, tables))


def cube(folder: Path, data: Path) -> dict[str, Any]:
    """All tosses are in one log, with a gap after each. The friction starts from the scene's default of 1."""
    box = scenes.shape(f'<box size="{tosses.SIDE} {tosses.SIDE} {tosses.SIDE}"/>')
    urdf = scenes.robot_of(scenes.link("cube", tosses.MASS, (tosses.INERTIA,) * 3, shapes=box))
    scene = scenes.write_scene(
        folder, urdf, object=[{"name": "cube", "urdf": "robot.urdf"}], ground={}, dt=tosses.DT
    )
    every = [tosses.read_toss(path) for path in sorted(data.glob("*.pt"))]
    stamps = np.concatenate(
        [5.0 * index + np.arange(len(toss)) / tosses.RATE for index, toss in enumerate(every)]
    )
    rows = np.concatenate(every)
    turn = Rotation.from_quat(rows[:, tosses.ORIENTATION], scalar_first=True)
    tables = {"position.": rows[:, tosses.POSITION], "orientation.": rows[:, tosses.ORIENTATION]}
    tables |= {"velocity.": rows[:, tosses.VELOCITY], "angular_velocity.": turn.apply(rows[:, tosses.SPIN])}
    return fitted(scene, write_csv(folder / "log.csv", stamps, [], tables), free=["ground.friction"])


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", choices=["panda", "cube"])
    parser.add_argument("folder", type=Path, help="of the measurements")
    parser.add_argument("model", type=Path, nargs="?", help="of the Panda")
    options, began = parser.parse_args(), time.perf_counter()
    if (options.case == "panda") != (options.model is not None):
        parser.error("panda takes a model, and cube does not")
    with tempfile.TemporaryDirectory() as folder:
        if options.case == "panda":
            report = panda(Path(folder), options.folder, options.model)
        else:
            report = cube(Path(folder), options.folder)
    rows = [
        [f"{signal}.{name}", f"{each['before']:.3g}", f"{each['after']:.3g}"]
        for signal, errors in report["errors"].items()
        for name, each in errors.items()
    ]
    print_table(["Held-out error", "Before", "After"], rows)
    rows = [
        [key, each["initial"], each["value"], each["interval"] or "undetermined"]
        for key, each in report["parameters"].items()
        if key.endswith((".mass", ".payload", ".friction"))
    ]
    print_table(["Parameter", "Before", "After", "95% interval"], rows)
    print(
        f"{time.perf_counter() - began:.1f} s, of which this process used {time.process_time():.1f} s of CPU"
    )
