"""What a plan asks of the built-in humanoid or biped at one instant.

Its frame lies on the floor, between the feet as they stood at the start. A point on the floor is a complex
number, x + iy.
"""

import cmath
from typing import NamedTuple

import numpy as np

from .base import Array
from .body import Body

GRAVITY = 9.81


class Foot(NamedTuple):
    centre: complex  # of the sole, which stays level
    yaw: float
    height: float = 0.0
    max_load: float = 1.0  # the largest share of the floor's force that it may take
    acceleration: complex = 0j


Feet = tuple[Foot, Foot]


class Target(NamedTuple):
    """Where the centre of mass and the feet should be, and how the centre of mass should move."""

    com: Array
    velocity: Array
    acceleration: Array
    feet: Feet
    heading: float = 0.0
    pitch: float = 0.0  # of the trunk; only for legs that neither turn nor spread

    def ankles(self, body: Body) -> Array:
        """The positions of the ankles, left and then right."""
        ankles = []
        for foot in self.feet:
            ankle = foot.centre - cmath.rect(body.sole_ahead, foot.yaw)
            ankles.append((ankle.real, ankle.imag, foot.height + body.ankle_height))
        return np.array(ankles)


def standing_feet(body: Body) -> Feet:
    """The feet side by side about the origin."""
    return Foot(1j * body.half_width, 0.0), Foot(-1j * body.half_width, 0.0)


def on_floor(vector: Array) -> complex:
    """A vector's x and y, as a complex number."""
    return complex(vector[0], vector[1])


def in_space(point: complex, z: float = 0.0) -> Array:
    """A point of the floor as a vector, at height `z`."""
    return np.array([point.real, point.imag, z])
