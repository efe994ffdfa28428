"""Primitive shapes, centred on the origin with their axis along z, and their inertia at uniform density."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from rtsim.base.arrays import Array
from rtsim.mechanism.transforms import Transform
from rtsim.mechanism.tree import Cylinder, Geometry, Hull, Inertia


class Solid(NamedTuple):
    """A primitive's collision shape, with what is needed to give it an inertia."""

    shape: Geometry
    gyration: tuple[float, float, float]  # the principal moments of one kilogram

    def inertia(self, mass: float) -> Inertia:
        return Inertia(mass, np.zeros(3), mass * np.diag(self.gyration))


def box(x: float, y: float, z: float) -> Solid:
    """`x`, `y` and `z` are the full lengths of its sides."""
    corners = np.array(list(itertools.product((-0.5, 0.5), repeat=3))) * (x, y, z)
    return Solid(Hull(corners), ((y * y + z * z) / 12, (x * x + z * z) / 12, (x * x + y * y) / 12))


def sphere(radius: float) -> Solid:
    moment = 0.4 * radius**2
    return Solid(Hull(np.zeros((1, 3)), radius), (moment, moment, moment))


def cylinder(radius: float, length: float) -> Solid:
    across = (3 * radius**2 + length**2) / 12
    return Solid(Cylinder(radius, length), (across, across, radius**2 / 2))


def capsule(radius: float, length: float) -> Solid:
    """`length` is that of the straight part."""
    barrel = length / (length + 4 * radius / 3) if length else 0.0  # its share of the mass
    caps_across = 0.4 * radius**2 + length**2 / 4 + 3 * length * radius / 8
    across = barrel * (3 * radius**2 + length**2) / 12 + (1 - barrel) * caps_across
    along = (barrel / 2 + (1 - barrel) * 0.4) * radius**2
    ends = np.array([[0.0, 0.0, -length / 2], [0.0, 0.0, length / 2]])
    return Solid(Hull(ends, radius), (across, across, along))


def box_of(inertia: Inertia) -> tuple[Array, Transform]:
    """The sides and frame of the uniform box that has this inertia.

    An impossible inertia gives a zero side.
    """
    moments, axes = np.linalg.eigh(inertia.moments)
    if np.ptp(moments) <= 1e-9 * moments[-1]:
        axes = np.eye(3)  # any axes are principal
    sides = np.sqrt(6 * np.maximum(moments.sum() - 2 * moments, 0.0) / inertia.mass)
    return sides, Transform(axes * np.linalg.det(axes), inertia.center)


def ellipsoid(radii: Array) -> Geometry:
    """An ellipsoid as the hull of 222 points on its surface, among them the ends of its axes."""
    rings = [
        (math.cos(up) * math.cos(around), math.cos(up) * math.sin(around), math.sin(up))
        for up in np.radians(range(-75, 76, 15))
        for around in np.radians(range(0, 360, 18))
    ]
    return Hull(np.array([*rings, (0.0, 0.0, -1.0), (0.0, 0.0, 1.0)]) * radii)


def ellipse_outline(length: float, width: float, vertices: int) -> list[tuple[float, float]]:
    """The corners of a polygon inscribed in an ellipse, at even steps of angle."""
    angles = (2 * math.pi * (k + 0.5) / vertices for k in range(vertices))
    return [(length / 2 * math.cos(angle), width / 2 * math.sin(angle)) for angle in angles]
