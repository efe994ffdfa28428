"""The [[robot.flex]] table: a springy bush between a link and its joint, made of virtual joints."""

from dataclasses import replace

import numpy as np

from rtsim.base.place import Place
from rtsim.base.values import ORIGIN, NonNegative, Table, Vector
from rtsim.mechanism.transforms import Transform
from rtsim.mechanism.tree import Inertia, Joint, Link, Mechanism

Three = tuple[NonNegative, NonNegative, NonNegative]


class FlexSpec(Table, kw_only=True):
    link: str
    position: Vector = ORIGIN
    linear_stiffness: Three = ORIGIN
    linear_damping: Three = ORIGIN
    angular_stiffness: Three = ORIGIN
    angular_damping: Three = ORIGIN


def with_flex(place: Place, mechanism: Mechanism, specs: list[FlexSpec]) -> Mechanism:
    """The mechanism with a chain of sprung virtual joints inserted above each flexible link."""
    (place / "flex").require_distinct("link", [spec.link for spec in specs])
    for index, spec in enumerate(specs):
        mechanism = _with_bush(place / f"flex[{index}]", mechanism, spec)
    return mechanism


def _springs(place: Place, spec: FlexSpec) -> list[Joint]:
    """A virtual joint for each compliant direction. A direction without stiffness is rigid."""
    springs = []
    for key, names in (("linear", ("x", "y", "z")), ("angular", ("roll", "pitch", "yaw"))):
        gains = zip(
            names, np.eye(3), getattr(spec, f"{key}_stiffness"), getattr(spec, f"{key}_damping"), strict=True
        )
        for name, axis, stiffness, damping in gains:
            if damping and not stiffness:
                raise (place / f"{key}_damping").error(f"{name} has no stiffness, so it is rigid")
            if stiffness:
                spring = Joint(f"{spec.link} flex {name}", "continuous", "", Transform(), axis, virtual=True)
                spring = replace(spring, kind="prismatic") if key == "linear" else spring
                springs.append(replace(spring, stiffness=stiffness, damping=damping))
    if not springs:
        raise place.error("needs a linear_stiffness or an angular_stiffness")
    return springs


def _with_bush(place: Place, mechanism: Mechanism, spec: FlexSpec) -> Mechanism:
    names = [link.name for link in mechanism.links]
    (place / "link").require_known("link", [spec.link], names)
    at = names.index(spec.link)
    link, center = mechanism.links[at], np.array(spec.position)
    if link.joint is None:
        raise (place / "link").error("the root has no parent to flex against")
    chain, springs = [Link(f"{link.name} flex", Inertia(), (), link.joint)], list[Joint]()
    for spring in _springs(place, spec):
        origin = Transform() if springs else Transform(position=center)
        springs.append(replace(spring, parent=chain[-1].name, origin=origin))
        chain.append(Link(spring.name, Inertia(), (), springs[-1]))
    mount = Joint(
        f"{link.name} flex mount", "fixed", chain[-1].name, Transform(position=-center), np.eye(3)[2]
    )
    links = (*mechanism.links[:at], *chain, replace(link, joint=mount), *mechanism.links[at + 1 :])
    place.require_distinct("link", [each.name for each in links])
    return replace(mechanism, links=links, joints=(*mechanism.joints, *springs))
