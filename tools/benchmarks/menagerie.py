"""MuJoCo Menagerie's scenes, each loaded as a world and held at its keyframe, beside MuJoCo.

It takes one scene from each robot's folder of the repository google-deepmind/mujoco_menagerie. Both engines
start from the same keyframe, under its controls. The differences at the end are the largest over all joints
and free bodies.
"""

import argparse
import warnings
from pathlib import Path

import mujoco
from measuring import print_table
from world_peer import WorldPeer

import rtsim

ANGLE, DISTANCE = 0.02, 0.02  # rad, m


def scenes_in(folder: Path) -> list[Path]:
    found = (sorted(robot.glob("scene*.xml")) for robot in sorted(folder.iterdir()) if robot.is_dir())
    return [scenes[0] for scenes in found if scenes]


def compare(path: Path, duration: float) -> tuple[str, list[str]]:
    try:
        peer = WorldPeer(path)
        peer.step(round(duration / peer.sim.dt))
    except rtsim.DivergenceError as error:
        return "diverges", ["", "", str(error)]
    except rtsim.Error as error:
        return "fails", ["", "", str(error).replace(str(path), "")]
    angle, distance = peer.differences()
    worst = max(angle, distance)
    outcome = "agrees" if angle.size <= ANGLE and distance.size <= DISTANCE else "differs"
    return outcome, [f"{angle.size:.4f}", f"{1e3 * distance.size:.1f}", worst.where * (outcome != "agrees")]


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="a copy of the repository")
    parser.add_argument("robots", nargs="*", help="only the folders of these names")
    parser.add_argument("--duration", type=float, default=2.0, help="in seconds")
    parser.add_argument("--warnings", action="store_true", help="show each scene's warnings")
    options = parser.parse_args()
    paths = scenes_in(options.folder)
    if not (paths := [path for path in paths if path.parent.name in options.robots or not options.robots]):
        parser.error(f"{options.folder} has no such folder with a scene*.xml")
    warnings.simplefilter("always" if options.warnings else "ignore", rtsim.ModelWarning)
    mujoco.set_mju_user_warning(lambda message: None)
    rows = []
    for path in paths:
        outcome, figures = compare(path, options.duration)
        rows.append([f"{path.parent.name}/{path.name}", outcome, *figures])
    print_table(["Scene", "Outcome", "rad", "mm", "Where"], rows)
    outcomes = [row[1] for row in rows]
    counts = ", ".join(
        f"{each}: {outcomes.count(each)}" for each in ("agrees", "differs", "diverges", "fails")
    )
    print(f"\nOf {len(rows)} scenes, {counts}")
