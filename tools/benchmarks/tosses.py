"""Real tosses of a cube, rolled out from their first state, beside default and tuned MuJoCo.

The 550 tosses were measured by the DAIR lab of the University of Pennsylvania. They are the folder
assets/contactnets_cube of its repository DAIRLab/dair_pll, under the BSD-3-Clause licence.
"""

import argparse
import math
import zipfile
from collections.abc import Callable
from pathlib import Path

import mujoco
import numpy as np
import scenes
from measuring import print_table

from rtsim.base.arrays import Array

SIDE, MASS, INERTIA, FRICTION = 0.1048, 0.37, 8.1e-4, 0.18
RATE, TICKS_PER_ROW = 148, 7
DT = 1 / (RATE * TICKS_PER_ROW)
# The columns of a row. The spin is in the cube's own axes.
ORIENTATION, POSITION, SPIN, VELOCITY = slice(0, 4), slice(4, 7), slice(7, 10), slice(10, 13)

RollOut = Callable[[Array, int], Array]  # from a first row, the orientations and positions of this many


def read_toss(path: Path) -> Array:
    """A tensor that PyTorch saved is a zip file, with its numbers as one member."""
    with zipfile.ZipFile(path) as archive:
        return np.frombuffer(archive.read("archive/data/0"), "<f8").reshape(-1, 13)


def in_rtsim() -> RollOut:
    box = scenes.shape(f'<box size="{SIDE} {SIDE} {SIDE}"/>')
    urdf = scenes.robot_of(scenes.link("cube", MASS, (INERTIA,) * 3, shapes=box))
    sim, cube = scenes.with_robot(urdf, {"base": "floating"}, ground={"friction": FRICTION}, dt=DT)

    def roll_out(first: Array, rows: int) -> Array:
        spin = np.zeros(3)
        mujoco.mju_rotVecQuat(spin, first[SPIN], first[ORIENTATION])
        cube.orientation, cube.position = first[ORIENTATION], first[POSITION]
        cube.angular_velocity, cube.velocity = spin, first[VELOCITY]
        poses = []
        for _ in range(rows):
            poses.append([*cube.orientation, *cube.position])
            sim.step(TICKS_PER_ROW)
        return np.array(poses)

    return roll_out


def in_mujoco(option: str = "", geom: str = "") -> RollOut:
    model = mujoco.MjModel.from_xml_string(f"""
        <mujoco><option timestep="{DT}" {option}/><default><geom friction="{FRICTION}" {geom}/></default>
        <worldbody><geom type="plane" size="0 0 1"/><body><freejoint/>
        <inertial pos="0 0 0" mass="{MASS}" diaginertia="{INERTIA} {INERTIA} {INERTIA}"/>
        <geom type="box" size="{SIDE / 2} {SIDE / 2} {SIDE / 2}"/></body></worldbody></mujoco>""")
    data = mujoco.MjData(model)

    def roll_out(first: Array, rows: int) -> Array:
        mujoco.mj_resetData(model, data)
        data.qpos, data.qvel = [*first[POSITION], *first[ORIENTATION]], [*first[VELOCITY], *first[SPIN]]
        poses = []
        for _ in range(rows):
            poses.append(np.roll(data.qpos, 4))
            mujoco.mj_step(model, data, TICKS_PER_ROW)
        return np.array(poses)

    return roll_out


def errors(roll_out: RollOut, toss: Array) -> tuple[float, float]:
    """Means over the toss: of the position in percent of the side, and of the orientation in degrees."""
    poses = roll_out(toss[0], len(toss))
    distances = np.linalg.norm(poses[:, POSITION] - toss[:, POSITION], axis=1)
    measured = toss[:, ORIENTATION] / np.linalg.norm(toss[:, ORIENTATION], axis=1, keepdims=True)
    cosines = np.abs((poses[:, ORIENTATION] * measured).sum(axis=1))
    return 100 * distances.mean() / SIDE, math.degrees(2 * np.arccos(np.minimum(cosines, 1)).mean())


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="the folder of the tosses' .pt files")
    folder = parser.parse_args().folder
    tosses = [read_toss(path) for path in sorted(folder.glob("*.pt"))]
    if not tosses:
        parser.error(f"{folder} has no .pt file")
    engines = {
        "rtsim, default": in_rtsim(),
        "MuJoCo, default": in_mujoco(),
        "MuJoCo, tuned": in_mujoco('cone="elliptic"', 'solref="0.005 1"'),
    }
    rows = []
    for name, roll_out in engines.items():
        position, angle = np.mean([errors(roll_out, toss) for toss in tosses], axis=0)
        rows.append([name, f"{position:.1f}", f"{angle:.1f}"])
    print_table([f"{len(tosses)} tosses", "Position, % of the side", "Orientation, degrees"], rows)
