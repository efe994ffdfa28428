"""The [[robot.body]] tables, which change links' masses. For one link, a later table overrides key by key."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np
from msgspec import Meta

from rtsim.base.arrays import Array
from rtsim.base.names import some
from rtsim.base.place import Place
from rtsim.base.values import ORIGIN, NonNegative, Number, Positive, Table, Vector
from rtsim.mechanism.tree import Inertia, Link, Mechanism, combined
from rtsim.scene.patterns import Patterns, matching, merged_by_name

_ENTRIES = (0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)  # ixx, iyy, izz, ixy, ixz, iyz


class BodySpec(Table, kw_only=True):
    """One [[robot.body]] table. A key that is None leaves the link as it was."""

    links: Patterns = "*"
    mass: Positive | None = None
    mass_scale: Positive | None = None
    center_of_mass: Vector | None = None
    center_of_mass_offset: Vector | None = None
    inertia: Annotated[list[Number], Meta(min_length=3, max_length=6)] | None = None
    payload: NonNegative | None = None
    payload_position: Vector | None = None

    def __post_init__(self) -> None:
        if self.inertia is None:
            return
        if len(self.inertia) not in (3, 6):
            raise ValueError("inertia is [ixx, iyy, izz], or [ixx, iyy, izz, ixy, ixz, iyz]")
        if np.linalg.eigvalsh(_tensor(self.inertia))[0] <= 0:
            raise ValueError("the principal moments of inertia must be above zero")


def entries_of(inertia: Inertia) -> list[float]:
    """As the key `inertia` lists them."""
    return list(inertia.moments[_ENTRIES].tolist())


def with_bodies(place: Place, mechanism: Mechanism, tables: Sequence[BodySpec]) -> Mechanism:
    """The mechanism with these tables' masses, centres and inertias."""
    names = [link.name for link in mechanism.links]
    bodies = merged_by_name(place, "body", tables, "links", "link", names)
    links = tuple(
        _changed(link, bodies[link.name]) if link.name in bodies else link for link in mechanism.links
    )
    for index, table in enumerate(tables):
        here = place / f"body[{index}]"
        if table.inertia is not None:
            smallest, middle, largest = np.linalg.eigvalsh(_tensor(table.inertia))
            if smallest + middle < largest * (1 - 1e-4):
                (here / "inertia").warn("it breaks the triangle inequality, as no real body's does")
        chosen = matching(here, "link", table.links, names)
        if table.payload is None and not any(link.inertia.mass for link in links if link.name in chosen):
            raise (here / "links").error(f"there is no mass to change in {some(chosen)}; give `mass`")
    return replace(mechanism, links=links)


def _tensor(entries: Sequence[float]) -> Array:
    moments = np.zeros((3, 3))
    moments[_ENTRIES] = moments[_ENTRIES[::-1]] = [*entries, 0.0, 0.0, 0.0][:6]
    return moments


def _changed(link: Link, body: BodySpec) -> Link:
    """A new mass is spread as the old one was, unless `inertia` says otherwise."""
    old = link.inertia
    mass, scale = body.mass or old.mass, body.mass_scale or 1.0
    moments = old.moments * (mass / old.mass if old.mass else 1.0)
    center = old.center if body.center_of_mass is None else np.array(body.center_of_mass)
    own = Inertia(
        mass * scale,
        center + np.array(body.center_of_mass_offset or ORIGIN),
        scale * (moments if body.inertia is None else _tensor(body.inertia)),
    )
    if not body.payload:
        return replace(link, inertia=own)
    position = own.center if body.payload_position is None else np.array(body.payload_position)
    return replace(link, inertia=combined([own, Inertia(body.payload, position)]), unloaded=own)
