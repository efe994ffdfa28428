"""MuJoCo Menagerie's scenes, each loaded as a world and held at its keyframe, beside MuJoCo.

It takes one scene from each robot's folder of the repository google-deepmind/mujoco_menagerie. Both engines
start from the same keyframe, under its controls. A scene agrees if every hinge and ball joint ends within
0.02 rad, and every slide and free body within 2 cm. One that differs is run again in a hardened MuJoCo,
whose constraints are nearly rigid, to show whether their softness is the cause.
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
    """Each robot's scene.xml, else its scene with position servos, else its first."""
    patterns = "scene.xml", "scene_position.xml", "scene*.xml"
    robots = (robot for robot in sorted(folder.iterdir()) if robot.is_dir())
    found = ([path for each in patterns for path in sorted(robot.glob(each))] for robot in robots)
    return [scenes[0] for scenes in found if scenes]


def compare(path: Path, duration: float) -> tuple[str, list[str]]:
    try:
        peer = WorldPeer(path)
        peer.step(round(duration / peer.sim.dt))
    except rtsim.DivergenceError as error:
        return "diverges", ["", "", "", str(error), ""]
    except rtsim.Error as error:
        return "fails", ["", "", "", str(error).replace(str(path), ""), ""]
    angle, distance, turn = peer.differences()
    figures = [f"{angle.size:.4f}", f"{1e3 * distance.size:.1f}", f"{turn.size:.4f}"]
    if angle.size <= ANGLE and distance.size <= DISTANCE:
        return "agrees", [*figures, "", ""]
    where = max(angle, distance).where
    peer.harden()
    peer.step_mujoco(duration)
    angle, distance, _ = peer.differences()
    return "differs", [*figures, where, f"{angle.size:.4f}, {1e3 * distance.size:.1f}"]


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
    print_table(
        [
            "Scene",
            "Outcome",
            "Joints, rad",
            "Positions, mm",
            "Free bodies, rad",
            "Where",
            "Hardened: rad, mm",
        ],
        rows,
    )
    outcomes = [row[1] for row in rows]
    counts = ", ".join(
        f"{each}: {outcomes.count(each)}" for each in ("agrees", "differs", "diverges", "fails")
    )
    print(f"\nOf {len(rows)} scenes, {counts}")
