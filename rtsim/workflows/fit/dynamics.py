"""A mechanism's inverse dynamics over many samples at once, as a linear function of its links' inertias.

Arrays have a first axis of samples. Vectors are in the root's axes, and wrenches are about its origin.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rtsim.base.arrays import Array
from rtsim.mechanism.tree import Joint
from rtsim.scene.models import SceneModel

INERTIALS = 10  # of a link: its mass, its first moment, and xx, yy, zz, xy, xz, yz about its origin
ENTRIES = (0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)
_LEVI_CIVITA = np.cross(np.eye(3)[None, :], np.eye(3)[:, None]).reshape(3, 9)
_BY_ENTRY = np.zeros((3, 3, 6))
_BY_ENTRY[(*ENTRIES, range(6))] = _BY_ENTRY[(*ENTRIES[::-1], range(6))] = 1.0


def skew(vectors: Array) -> Array:
    """The matrices that take the cross product with these."""
    return np.reshape(vectors @ _LEVI_CIVITA, (*vectors.shape, 3))


def cross(a: Array, b: Array) -> Array:
    return np.asarray(a[..., (1, 2, 0)] * b[..., (2, 0, 1)] - a[..., (2, 0, 1)] * b[..., (1, 2, 0)])


def apply(matrices: Array, vectors: Array) -> Array:
    return np.asarray(np.einsum("...ij,...j->...i", matrices, vectors))


class Motion(NamedTuple):
    """Of a frame. Its `acceleration` is what an accelerometer there reads, so it includes gravity's."""

    rotation: Array
    position: Array
    spin: Array
    velocity: Array
    spin_rate: Array
    acceleration: Array

    @classmethod
    def of_root(cls, spin: Array, spin_rate: Array, acceleration: Array) -> "Motion":
        zero = np.zeros_like(spin)
        return cls(np.tile(np.eye(3), (len(spin), 1, 1)), zero, spin, zero, spin_rate, acceleration)

    def at(self, point: Array, turn: Array | None = None) -> "Motion":
        """Of a frame that is fixed in this one."""
        arm = apply(self.rotation, point)
        sweep = cross(self.spin, arm)
        return Motion(
            self.rotation if turn is None else self.rotation @ turn,
            self.position + arm,
            self.spin,
            self.velocity + sweep,
            self.spin_rate,
            self.acceleration + cross(self.spin_rate, arm) + cross(self.spin, sweep),
        )


class Chain:
    """A model as a log sees it: joints that are not logged, and follow none that is, stay at their pose.

    Its coordinates are the six of a floating root, then the logged joints. Its links are without payloads.
    """

    def __init__(self, model: SceneModel, logged: list[str]) -> None:
        self.model = model
        self.links = [replace(link, inertia=link.unloaded or link.inertia) for link in model.mechanism.links]
        self.base = 6 * model.mechanism.floats
        self.size = self.base + len(logged)
        self.pose = {joint.name: float(q) for joint, q in zip(model.joints, model.pose, strict=True)}
        named = {joint.name: joint for joint in model.joints}
        self.joints = [named[name] for name in logged]
        # For each joint that moves: its logged leader, and the multiplier and offset on that one's position
        self.leaders = {name: (column, 1.0, 0.0) for column, name in enumerate(logged)}
        for joint in model.joints:
            if joint.mimic and joint.mimic.leader in logged:
                self.leaders[joint.name] = logged.index(joint.mimic.leader), *_gearing(joint)
        self.index = {link.name: index for index, link in enumerate(self.links)}
        self.paths: list[tuple[int, ...]] = []  # for each link, those above it whose joints move
        for index, link in enumerate(self.links):
            above = self.paths[self.index[link.joint.parent]] if link.joint else ()
            self.paths.append((*above, index) if link.joint and link.joint.name in self.leaders else above)

    def moves(self, link: int) -> bool:
        return bool(self.base or self.paths[link])

    def in_loops(self) -> list[int]:
        """The logged joints that share their load with a loop or a tendon, which this class leaves out."""
        found = {column for column, joint in enumerate(self.joints) if joint.terms}
        names = {term.leader for joint in self.model.joints for term in joint.terms}
        for loop in self.model.mechanism.loops:
            first, second = (set(self.paths[self.index[name]]) for name in loop.links)
            names |= {joint.name for index in first ^ second if (joint := self.links[index].joint)}
        return sorted(found | {self.leaders[name][0] for name in names if name in self.leaders})

    def motions(self, root: Motion, q: Array, dq: Array, ddq: Array) -> list[Motion]:
        motions = [root]
        for link in self.links[1:]:
            joint = link.joint
            assert joint is not None
            parent, origin = motions[self.index[joint.parent]], joint.origin
            if joint.name not in self.leaders:
                origin = origin if joint.kind == "fixed" else origin @ joint.motion(self.pose[joint.name])
                motions.append(parent.at(origin.position, origin.rotation))
                continue
            column, ratio, offset = self.leaders[joint.name]
            place, speed, rate = (ratio * each[:, column, None] for each in (q, dq, ddq))
            frame = parent.at(origin.position, origin.rotation)
            motions.append(_moved(frame, joint, place + offset, speed, rate))
        return motions

    def jacobian(self, motions: list[Motion], link: int) -> tuple[list[int], Array]:
        """The coordinates that move a link, and for each the forces on it of a unit force and torque."""
        axes: dict[int, Array] = {}
        for k in range(self.base):
            axes[k] = np.broadcast_to(np.eye(6)[k], (len(motions[0].spin), 6))
        for index in self.paths[link]:
            joint = self.links[index].joint
            assert joint is not None
            column, ratio, _ = self.leaders[joint.name]
            axis = ratio * (motions[index].rotation @ joint.axis)
            parts = (
                (axis, 0 * axis)
                if joint.kind == "prismatic"
                else (cross(motions[index].position, axis), axis)
            )
            axes[self.base + column] = axes.get(self.base + column, 0.0) + np.hstack(parts)
        return list(axes), np.stack(list(axes.values()), axis=1)

    def regressor(self, motions: list[Motion], link: int, gravity: Array) -> tuple[list[int], Array]:
        """The coordinates that carry a link, and their forces for each of its INERTIALS."""
        motion = motions[link]
        back = motion.rotation.transpose(0, 2, 1)
        felt = motion.acceleration + self.links[link].gravcomp * gravity
        spin, rate, acceleration = (apply(back, each) for each in (motion.spin, motion.spin_rate, felt))
        turning, wrench = skew(spin), np.zeros((len(spin), 6, INERTIALS))
        wrench[:, :3, 0], wrench[:, :3, 1:4] = acceleration, skew(rate) + turning @ turning
        wrench[:, 3:, 1:4] = -skew(acceleration)
        wrench[:, 3:, 4:] = np.tensordot(rate, _BY_ENTRY, 1) + turning @ np.tensordot(spin, _BY_ENTRY, 1)
        force = motion.rotation @ wrench[:, :3]
        torque = motion.rotation @ wrench[:, 3:] + skew(motion.position) @ force
        rows, jacobian = self.jacobian(motions, link)
        return rows, jacobian @ np.concatenate([force, torque], axis=1)


def _gearing(joint: Joint) -> tuple[float, float]:
    assert joint.mimic is not None
    return joint.mimic.multiplier, joint.mimic.offset


def _moved(frame: Motion, joint: Joint, q: Array, dq: Array, ddq: Array) -> Motion:
    axis = frame.rotation @ joint.axis
    if joint.kind == "prismatic":
        there = frame.at(joint.axis * q)
        acceleration = there.acceleration + axis * ddq + 2 * cross(frame.spin, axis * dq)
        return there._replace(velocity=there.velocity + axis * dq, acceleration=acceleration)
    across = skew(joint.axis)
    turn = np.eye(3) + np.sin(q)[..., None] * across + (1 - np.cos(q))[..., None] * (across @ across)
    return frame._replace(
        rotation=frame.rotation @ turn,
        spin=frame.spin + axis * dq,
        spin_rate=frame.spin_rate + axis * ddq + cross(frame.spin, axis * dq),
    )
