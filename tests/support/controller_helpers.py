"""Made-up robots and packets, and the built-in scenes with changes, for the controllers' tests."""

import functools
import math
import re
import warnings
from importlib.resources import files
from pathlib import Path

import numpy as np
import pinocchio
from in_process import Packet, Robot

import rtsim

ROBOTS = Path(str(files("rtsim.robots")))
LEVEL_IMU = (1.0, 0, 0, 0, 0, 0, 0, 0, 0, 9.81)


def made_up_robot(joints, imus=("imu",), effort=20.0):
    ones = np.ones(len(joints))
    return Robot("toy", list(joints), list(imus), [], -2 * ones, 2 * ones, effort * ones)


def packet(q, time=0.0, dq=0.0, episode=0, mode="active", imu=LEVEL_IMU):
    q = np.array(q, dtype=float)
    return Packet(time, episode, mode, q, np.full_like(q, dq), np.array([imu], dtype=float), np.zeros((2, 6)))


def scene_file(folder, name, contact="one-step", friction=1.0, vertices=None):
    text = (ROBOTS / f"{name}.toml").read_text()
    text = text.replace(f'"{name}.urdf"', repr(str(ROBOTS / f"{name}.urdf")))
    text = text.replace("friction = 1.0", f"friction = {friction}")
    if vertices:
        ellipse = f"size = [0.24, 0.12]\nvertices = {vertices}"
        text, soles = re.subn(r"outline = \[.*?\n\]", ellipse, text, flags=re.DOTALL)
        assert soles == 2
    path = folder / "scene.toml"
    path.write_text(f'contact = "{contact}"\n{text}')
    return path


def g1_scene_file(folder, unitree, friction=1.0):
    rest = {"hip_pitch": -0.1, "knee": 0.3, "ankle_pitch": -0.2}
    pose = ", ".join(f"{side}_{j}_joint = {q}" for side in ("left", "right") for j, q in rest.items())
    path = folder / "g1_scene.toml"
    path.write_text(f"""
        [ground]
        friction = {friction}
        [[robot]]
        name = "g1"
        urdf = {str(unitree / "g1" / "g1_12dof.urdf")!r}
        base = "floating"
        position = [0.0, 0.0, 0.793]
        meshes = "ignore"
        armature = 0.01
        pose = {{ {pose} }}
        [[robot.imu]]
        name = "imu"
        link = "pelvis"
    """)
    return path


def g1_settings(unitree):
    """The settings that ship, pointed at Unitree's policy."""
    text = (files("rtsim.controllers") / "g1.toml").read_text()
    return text.replace('"policy.onnx"', repr(str(unitree / "g1" / "policy.onnx")))


@functools.cache
def _loaded(scene):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*without effect when stepped from Python")
        sim = rtsim.Simulation.from_file(scene)
    return sim, sim.snapshot()


def rewound(scene):
    """A scene at its start, which is loaded only once."""
    sim, start = _loaded(scene)
    sim.restore(start)
    return sim


@functools.cache
def _oracle(name):
    urdf = str(ROBOTS / f"{name}.urdf")
    model = pinocchio.buildModelFromUrdf(urdf, pinocchio.JointModelFreeFlyer())
    return model, model.createData()


def link_frame(robot, link):
    """Where a link of a built-in robot is in the world, by Pinocchio."""
    (model, data), angles = _oracle(robot.name), dict(zip(robot.joint_names, robot.q, strict=True))
    joints = [angles[joint.removesuffix("_follower")] for joint in model.names[2:]]
    pinocchio.framesForwardKinematics(
        model, data, np.r_[robot.position, np.roll(robot.orientation, -1), joints]
    )
    return data.oMf[model.getFrameId(link)].copy()


def heading(orientation):
    w, x, y, z = orientation
    return math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def assert_stands_still(model):
    _, x, y, _ = model.orientation
    assert 2 * math.hypot(x, y) < 0.02
    assert 0.85 < model.position[2] < 0.875
    assert np.linalg.norm(model.velocity) < 0.02
