"""Logs for `rtsim fit` whose truth is known: the built-in arm in MuJoCo, and anything in rtsim itself."""

import contextlib
import io
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from lxml import etree
from scenes import DT, write_scene

from rtsim import Simulation
from rtsim.controllers.base import Array
from rtsim.scene.builtin import builtin_folder
from rtsim.scene.loading import load_scene
from rtsim.workflows.fit.runner import FitOptions, run_fit

JOINTS = [
    "shoulder_yaw",
    "shoulder_pitch",
    "upper_arm_roll",
    "elbow",
    "forearm_roll",
    "wrist_pitch",
    "wrist_roll",
]
HOME = np.array([0.0, 0.4, 0.0, 1.2, 0.0, 0.6, 0.0])
ARMATURE = np.array([0.2, 0.2, 0.1, 0.1, 0.03, 0.03, 0.02])
KP, KD = np.array([400.0, 400, 200, 200, 60, 60, 30]), np.array([20.0, 20, 10, 10, 2, 2, 1])
MASSES = {
    "turret": 3.5,
    "shoulder": 3.5,
    "upper_arm": 2.5,
    "elbow_link": 2.5,
    "forearm": 1.5,
    "wrist": 1.2,
    "palm": 0.8,
}
DELAY, COUNT, Q_NOISE, TAU_NOISE = 0.004, 2 * np.pi / 2**14, 5e-5, 0.05


def arm_scene(folder: Path) -> Path:
    """The built-in arm with its fingers fixed, as its maker would describe it."""
    urdf = etree.parse(builtin_folder() / "arm.urdf")
    for element in urdf.xpath("//visual | //collision | //mimic"):
        element.getparent().remove(element)
    for joint in urdf.xpath("//joint[@type='prismatic']"):
        joint.set("type", "fixed")
    by_joint = {
        key: dict(zip(JOINTS, values, strict=True))
        for key, values in (("armature", ARMATURE), ("pose", HOME))
    }
    robot = {"name": "arm", "urdf": "robot.urdf", **by_joint}
    return write_scene(folder, etree.tostring(urdf, encoding="unicode"), robot=[robot])


def hidden(seed: int) -> dict[str, float]:
    """What the real arm has, by a report's keys less `robot.arm.`. In odd seeds its links are off too."""
    rng, truth = np.random.default_rng(seed), {"link.command.delay": DELAY}
    for joint, armature, size in zip(JOINTS, ARMATURE, KP / 400, strict=True):
        truth[f"armature.{joint}"] = armature * rng.uniform(1.2, 2.0)
        truth[f"drive.{joint}.dry_friction"] = size * rng.uniform(0.8, 2.0)
        truth[f"drive.{joint}.viscous_friction"] = 0.2 + size * rng.uniform(0.5, 2.0)
    for name, mass in MASSES.items() if seed % 2 else ():
        truth[f"body.{name}.mass"] = mass * rng.normal(1, 0.1)
        truth |= {f"body.{name}.center_of_mass_offset.{axis}": rng.normal(0, 0.006) for axis in "xyz"}
    truth["body.palm.payload"] = rng.uniform(0.5, 1.5)
    place = rng.uniform(-0.03, 0.03, 3) + np.array([0, 0, 0.1])
    return truth | {f"body.palm.payload_position.{axis}": x for axis, x in zip("xyz", place, strict=True)}


def waves(seed: int, seconds: float, reach: Any = 0.7, joints: int = len(JOINTS)) -> tuple[Array, Array]:
    """Positions about zero that begin gently, and their speeds."""
    rng, time = np.random.default_rng([seed, 1]), np.arange(round(seconds / DT))[:, None] * DT
    q = np.zeros((len(time), joints))
    for hertz, share in ((0.15, 0.6), (0.4, 0.3), (1.0, 0.08), (2.3, 0.015)):
        q += share * np.sin(
            2 * np.pi * hertz * rng.uniform(0.7, 1.3, joints) * time + rng.uniform(0, 7, joints)
        )
    q *= reach * -np.expm1(-(time**2) * 2)
    return q, np.gradient(q, DT, axis=0)


def in_mujoco(folder: Path, truth: dict[str, float], q: Array, dq: Array) -> tuple[Array, Array]:
    """The true position before each tick, and the torque in the one before it."""
    spec = mujoco.MjSpec.from_file(str(folder / "robot.urdf"))
    spec.compiler.fusestatic, spec.option.timestep = False, DT
    place = [truth[f"body.palm.payload_position.{axis}"] for axis in "xyz"]
    spec.body("palm").add_body(
        pos=place, ipos=[0, 0, 0], mass=truth["body.palm.payload"], inertia=[1e-9] * 3, explicitinertial=True
    )
    for joint in JOINTS:
        spec.joint(joint).armature = truth[f"armature.{joint}"]
    for name, mass in MASSES.items():
        body, scale = spec.body(name), truth.get(f"body.{name}.mass", mass) / mass
        body.mass, body.inertia, body.fullinertia = (
            scale * mass,
            scale * body.inertia,
            scale * body.fullinertia,
        )
        body.ipos += [truth.get(f"body.{name}.center_of_mass_offset.{axis}", 0.0) for axis in "xyz"]
    model = spec.compile()
    model.dof_frictionloss = [truth[f"drive.{joint}.dry_friction"] for joint in JOINTS]
    model.dof_damping = [truth[f"drive.{joint}.viscous_friction"] for joint in JOINTS]
    data, late = mujoco.MjData(model), round(truth["link.command.delay"] / DT)
    data.qpos, pulls = HOME, KP * q + KD * dq
    places, torques = np.zeros((2, *q.shape))
    position, speed, torque = data.qpos, data.qvel, data.qfrc_applied
    for tick in range(len(q)):
        places[tick], torques[tick] = position, torque
        torque[:] = pulls[max(tick - late, 0)] - KP * position - KD * speed
        mujoco.mj_step(model, data)
    return places, torques


def write_csv(path: Path, time: Array, joints: list[str], tables: dict[str, Any]) -> Path:
    """A table has a column for each joint, or for each axis if its name ends in a dot."""
    names, columns = ["time"], [time[:, None]]
    for key, table in tables.items():
        parts = list("wxyz"[-table.shape[1] :]) if key.endswith(".") else joints
        names += [f"{key.rstrip('.')}.{part}" for part in parts]
        columns.append(np.broadcast_to(table, (len(time), len(parts))))
    np.savetxt(path, np.hstack(columns), "%.9g", ",", header=",".join(names), comments="")
    return path


def arm_log(folder: Path, seed: int, seconds: float, reach: Any = 0.7) -> dict[str, Array]:
    """The columns of a log of the hidden arm, with noise and encoder counts."""
    rng, (q, dq) = np.random.default_rng([seed, 2]), waves(seed, seconds, reach)
    places, torques = in_mujoco(folder, hidden(seed), HOME + q, dq)
    return {
        "q": np.round((places + rng.normal(0, Q_NOISE, q.shape)) / COUNT) * COUNT,
        "tau": torques + rng.normal(0, TAU_NOISE, q.shape),
        "command.q": HOME + q,
        "command.dq": dq,
        "command.kp": KP,
        "command.kd": KD,
    }


def write_arm_log(folder: Path, tables: dict[str, Array], without: str = "none") -> Path:
    tables = {key: table for key, table in tables.items() if not key.startswith(without)}
    return write_csv(folder / "log.csv", np.arange(len(tables["q"])) * DT, JOINTS, tables)


def error_on_new_commands(scene: Path, seed: int, seconds: float) -> float:
    """Of the scene against the hidden arm, in one run from rest: the root mean square in radians."""
    q, dq = waves(seed + 1000, seconds)
    wanted = in_mujoco(scene.parent, hidden(seed), HOME + q, dq)[0]
    late, sim = round(load_scene(scene).spec.robots[0].link.command.delay / DT), Simulation(load_scene(scene))
    arm, places = sim["arm"], []
    for tick in np.maximum(np.arange(len(q)) - late, 0):
        places.append(arm.q)
        arm.command(q=HOME + q[tick], dq=dq[tick], kp=KP, kd=KD)
        sim.step()
    return float(np.sqrt(np.mean((places - wanted) ** 2)))


def logged(path: Path, sim: Simulation, name: str, ticks: Iterable[Any], *, has_root: bool = False) -> Path:
    """A log of torques and of the first IMU, with a row after each of the ticks that `ticks` takes."""
    model, rows = sim[name], defaultdict(list)
    for _ in ticks:
        row = dict(zip(("q", "dq"), model.encoders(), strict=True)) | {"tau": model.measured_tau}
        for imu in model.imu_names[:1]:
            row |= {f"imu.{key}.": reading for key, reading in model.imu(imu)._asdict().items()}
        for key in ("position", "orientation", "velocity", "angular_velocity") if has_root else ():
            row[f"{key}."] = getattr(model, key)
        for key, value in (row | {"time": sim.time}).items():
            rows[key].append(value)
    tables = {key: np.array(values) for key, values in rows.items()}
    return write_csv(path, tables.pop("time"), model.joint_names, tables)


def fitted(scene: Path, *logs: Path, **options: Any) -> dict[str, Any]:
    """The report of a fit, which writes fitted.toml beside the first log."""
    with contextlib.redirect_stdout(io.StringIO()):
        return run_fit(scene, logs, FitOptions(logs[0].with_name("fitted.toml"), **options))


def within_intervals(report: dict[str, Any], truth: dict[str, float]) -> dict[str, bool]:
    """For each number that has an interval. Those that `truth` leaves out are as the scene has them."""
    found = {}
    for whole, each in report["parameters"].items():
        if each["interval"]:
            key = whole.split(".", 2)[2]
            found[key] = each["interval"][0] <= truth.get(key, each["initial"]) <= each["interval"][1]
    return found
