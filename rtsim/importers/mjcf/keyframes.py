"""Where an MJCF file's keyframe puts a mechanism."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.names import some
from rtsim.importers.mjcf.couplings import placement, tendon_name, tendons_of
from rtsim.importers.mjcf.model import Compiled
from rtsim.importers.mjcf.parts import Part
from rtsim.mechanism.transforms import rotation_from_quaternion
from rtsim.mechanism.tree import Mechanism

NOTICEABLE = 1e-3  # rad or m


def at_keyframe(file: Compiled, part: Part, mechanism: Mechanism, *, has_controls: bool) -> Mechanism:
    """The mechanism with the keyframe's positions, speeds and controls."""
    m, root = file.model, part.bodies[0]
    states = dict(each for body in part.bodies for each in _states(file, part, body))
    for tendon, terms in tendons_of(file, states).items():
        length, speed = np.array(list(terms.values())) @ np.array([states[name] for name in terms])
        states[tendon_name(file, tendon)] = float(length), float(speed)
    joints = {
        joint.name: replace(joint, home=states[joint.name][0], speed=states[joint.name][1])
        for joint in mechanism.joints
        if joint.name in states
    }
    moved = [name for name, j in joints.items() if not j.lower - NOTICEABLE < j.home < j.upper + NOTICEABLE]
    if moved and has_controls:
        file.place.warn(f"joints {some(moved)} would start outside their limits, so they start at them")
    frame, orientation = placement(file, part), file.data.xquat[root].copy()
    if root in part.mounts:
        file.mujoco.mju_mat2Quat(orientation, frame.rotation.ravel())
    twist = file.data.qvel[m.body_dofadr[root] :][:6].copy() if part.floats else np.zeros(6)
    return replace(
        mechanism.with_joints(joints),
        position=frame.position,
        orientation=orientation,
        velocity=twist[:3],
        angular_velocity=frame.rotation @ twist[3:],
        keyframe=None if file.key is None else file.name("key", file.key),
        controls=file.data.ctrl.copy() if has_controls else None,
    )


def _states(file: Compiled, part: Part, body: int) -> Iterator[tuple[str, tuple[float, float]]]:
    """The position and the speed of each of the body's joints, by name."""
    m = file.model
    for index in () if body == part.bodies[0] or body in part.mounts else file.joints_of(body):
        name, kind = file.name("joint", index), file.kind("joint", index)
        q, dq = file.data.qpos[m.jnt_qposadr[index] :], file.data.qvel[m.jnt_dofadr[index] :]
        if kind == "free":  # its joints begin where the keyframe has it
            speeds = [*dq[:3] @ file.placement(body).rotation, *dq[3:6]]
            for label, speed in zip(("x", "y", "z", "rx", "ry", "rz"), speeds, strict=True):
                yield f"{name}:{label}", (0.0, float(speed))
        elif kind == "ball":
            for label, angle, speed in zip("xyz", *_hinges(q[:4], dq[:3]), strict=True):
                yield f"{name}:r{label}", (float(angle), float(speed))
        else:
            yield name, (float(q[0]), float(dq[0]))


def _hinges(quaternion: Array, spin: Array) -> tuple[Array, Array]:
    """The angles and speeds of hinges about x, y and z in turn. `spin` is in the child's frame."""
    r = rotation_from_quaternion(quaternion)
    x, y = math.atan2(-r[1, 2], r[2, 2]), math.asin(np.clip(r[0, 2], -1, 1))
    second = np.array([0.0, math.cos(x), math.sin(x)])
    z = math.atan2(second @ r[:, 0], second @ r[:, 1])
    axes = np.column_stack([np.eye(3)[0], second, r[:, 2]])
    return np.array([x, y, z]) + 0.0, np.asarray(np.linalg.pinv(axes) @ r @ spin, np.float64)
