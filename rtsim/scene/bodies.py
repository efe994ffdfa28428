"""From links to rigid bodies: links joined by fixed joints move as one."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from rtsim.base.names import some
from rtsim.mechanism.transforms import Transform, rotation_with_z_along
from rtsim.mechanism.tree import Inertia, Joint, Link, combined
from rtsim.scene.models import SceneModel

MIN_ARMATURE = 1e-6
MIN_GYRATION = 0.01  # m


class Member(NamedTuple):
    """A link in its body. Its subtree is the links from `index` to `end`."""

    link: Link
    index: int  # type: ignore[assignment]
    end: int
    body: int
    frame: Transform


@dataclass
class RigidBody:
    """Links that move as one. `mount` is its frame in the body `parent`, with its joint at zero."""

    parent: int | None
    joint: Joint | None
    mount: Transform
    members: list[Member] = field(default_factory=list)
    inertia: Inertia = field(default_factory=Inertia)
    min_armature: float = 0.0


def inertia_of(members: list[Member]) -> Inertia:
    """The combined inertia of these links, in their body's frame."""
    return combined(member.link.inertia.moved(member.frame) for member in members)


def rigid_bodies(model: SceneModel) -> list[RigidBody]:
    """Merge a model's links into bodies, depth first. A moving body's frame has z along its joint's axis."""
    links = model.mechanism.links
    ends = {link.name: index + 1 for index, link in enumerate(links)}
    for link in reversed(links):
        if link.joint:
            ends[link.joint.parent] = max(ends[link.joint.parent], ends[link.name])

    bodies, members = [RigidBody(None, None, Transform())], dict[str, Member]()
    for index, link in enumerate(links):
        body, frame = 0, Transform()
        if link.joint:
            parent = members[link.joint.parent]
            body, frame = parent.body, parent.frame @ link.joint.origin
            if link.joint.kind != "fixed":
                turn = rotation_with_z_along(link.joint.axis)
                bodies.append(RigidBody(body, link.joint, frame @ Transform(turn)))
                body, frame = len(bodies) - 1, Transform(turn.T)
        members[link.name] = Member(link, index, ends[link.name], body, frame)
        bodies[body].members.append(members[link.name])
    for rigid in bodies:
        rigid.inertia = inertia_of(rigid.members)
    _make_solvable(model, bodies)
    return bodies


def _make_solvable(model: SceneModel, bodies: list[RigidBody]) -> None:
    """Add a tiny inertia wherever a motion has none, since its acceleration would be undefined."""
    carries = [bool(body.inertia.mass > 0 or body.inertia.moments.any()) for body in bodies]
    armature = dict(zip((joint.name for joint in model.joints), model.by_joint("armature"), strict=True))
    massless: list[str] = []
    for index, body in reversed(list(enumerate(bodies))):
        if body.parent is not None and body.joint:
            carries[body.parent] |= carries[index]
            if not carries[index] and armature[body.joint.name] == 0:
                body.min_armature = MIN_ARMATURE
                massless.insert(0, repr(body.joint.name))
    if massless:
        model.place.warn(f"a joint that moves no mass gets an armature of {MIN_ARMATURE}: {some(massless)}")
    root = bodies[0].inertia
    if model.mechanism.floats and len(bodies) == 1:
        smallest, _, largest = np.linalg.eigvalsh(root.moments)
        if smallest <= 1e-12 * largest:
            model.place.warn(
                f"it lacks rotational inertia; a radius of gyration of {MIN_GYRATION} m is added"
            )
            bodies[0].inertia = replace(root, moments=root.moments + root.mass * MIN_GYRATION**2 * np.eye(3))
