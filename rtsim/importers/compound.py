"""Joints of several degrees of freedom, as chains of simple joints with massless links between them."""

from dataclasses import replace

import numpy as np

from rtsim.base.arrays import Array
from rtsim.mechanism.transforms import Transform
from rtsim.mechanism.tree import Inertia, Joint, Link

GIMBAL = "it turns by three hinges (x, y, z), which lock when the second nears 90 degrees"
_AXES = dict(zip("xyz", np.eye(3), strict=True))


def _slide(joint: Joint, label: str, axis: Array) -> Joint:
    return replace(joint, name=f"{joint.name}:{label}", kind="prismatic", axis=axis, virtual=True)


def _hinge(joint: Joint, label: str, axis: Array) -> Joint:
    return replace(_slide(joint, label, axis), kind="revolute" if np.isfinite(joint.lower) else "continuous")


def ball(joint: Joint) -> list[Joint]:
    """Three hinges, about x, y and z."""
    return [_hinge(joint, f"r{label}", axis) for label, axis in _AXES.items()]


def floating(joint: Joint) -> list[Joint]:
    """Three slides, and then three hinges."""
    return [*(_slide(joint, label, axis) for label, axis in _AXES.items()), *ball(joint)]


def planar(joint: Joint) -> list[Joint]:
    """Two slides in the plane whose normal is the joint's axis, and a hinge about that axis.

    If the axis is z, the slides are along x and y.
    """
    first = np.eye(3)[(np.argmax(np.abs(joint.axis)) + 1) % 3]
    first = first - joint.axis * (first @ joint.axis)
    first /= np.linalg.norm(first)
    second = np.cross(joint.axis, first)
    return [_slide(joint, "x", first), _slide(joint, "y", second), _hinge(joint, "rz", joint.axis)]


def at_one_point(joints: list[Joint]) -> list[Joint]:
    """Keep only the first joint's origin, so that all of them act at one point."""
    return [joints[0], *(replace(joint, origin=Transform()) for joint in joints[1:])]


def chained(joints: list[Joint], link: Link) -> list[Link]:
    """Put these joints in series, and return the links that they carry, of which `link` is the last."""
    links, parent = [], joints[0].parent
    for joint in joints[:-1]:
        links.append(Link(f"{joint.name}:link", Inertia(), joint=replace(joint, parent=parent)))
        parent = links[-1].name
    return [*links, replace(link, joint=replace(joints[-1], parent=parent))]
