"""Footsteps, and the path of the centre of mass that keeps the zero-moment point (ZMP) on them.

The robot is a linear inverted pendulum, c'' = w^2 (c - zmp). Its motion splits into c + c'/w, which is
fixed by the ZMP to come, and c - c'/w, which is fixed by the ZMP so far. While the ZMP moves in straight
lines both have closed forms, so the preview is exact at any instant, however late a packet is.
"""

import cmath
import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from .base import ease
from .body import Body
from .target import GRAVITY, Feet, Foot, Target, in_space, standing_feet

PREVIEW = 2.0  # s; what lies further ahead moves the centre of mass by less than 0.1% of a step
DOUBLE_SUPPORT = 0.25  # of a step's time
SHIFT_TIME = 0.6  # s to move the weight onto one foot from standing, and back
FOOT_LIFT = 0.05  # m
ZMP_INSET = 0.01  # m from the sole's centre towards the other foot, for less sway


class Stride(NamedTuple):
    """How one step moves the point between the feet."""

    length: float
    turn: float
    left: float = 0.0


class Phase(NamedTuple):
    """A time in which the ZMP moves along one line, and at most one foot swings."""

    duration: float
    zmp: tuple[complex, complex]  # at its start and its end, as are the feet
    feet: tuple[Feet, Feet]
    swinging: int | None = None


def footsteps(body: Body, strides: Iterator[Stride | None], step_time: float) -> Iterator[Phase]:
    """The phases of a walk. Where `strides` gives None or has ended, the feet close and stand."""
    feet, zmp = standing_feet(body), 0j
    middle, heading = 0j, 0.0
    walking, side = False, 0
    yield Phase(SHIFT_TIME, (zmp, zmp), (feet, feet))
    while True:
        stride = next(strides, None)
        if stride is not None or walking:
            # A walk starts with the foot on the inside of the turn, so that the toes part.
            side = 1 - side if walking or stride is None else int((stride.turn or stride.left) < 0)
            if stride is not None:
                middle += complex(stride.length, stride.left) * cmath.rect(1.0, heading + stride.turn / 2)
                heading += stride.turn
            outward = -1j if side else 1j
            stance = feet[1 - side]
            landing = Foot(middle + outward * cmath.rect(body.half_width, heading), heading, max_load=0.0)
            support = stance.centre + outward * cmath.rect(ZMP_INSET, stance.yaw)
            lifted = _pair(side, feet[side]._replace(max_load=0.0), stance._replace(max_load=1.0))
            yield Phase(DOUBLE_SUPPORT * step_time if walking else SHIFT_TIME, (zmp, support), (feet, lifted))
            feet, zmp = _pair(side, landing, lifted[1 - side]), support
            yield Phase((1 - DOUBLE_SUPPORT) * step_time, (zmp, zmp), (lifted, feet), side)
        walking = stride is not None
        if not walking:
            both = feet[0]._replace(max_load=1.0), feet[1]._replace(max_load=1.0)
            yield Phase(SHIFT_TIME, (zmp, middle), (feet, both))
            feet, zmp = both, middle


def _pair(side: int, this: Foot, other: Foot) -> Feet:
    return (other, this) if side else (this, other)


class Preview:
    """The preview controller: it turns a series of phases into a target for any instant."""

    def __init__(self, phases: Iterator[Phase], height: float) -> None:
        self._source = phases
        self._phases: deque[Phase] = deque()
        self._height = height
        self._omega = math.sqrt(GRAVITY / height)
        self._begin(0.0, com=0j)

    def at(self, time: float) -> Target:
        """The target at this time. Time may skip ahead, but not go back."""
        while time >= self._began + self._phases[0].duration:
            duration = self._phases[0].duration
            com = sum(self._components(duration)) / 2
            self._phases.popleft()
            self._begin(self._began + duration, com)
        phase, time = self._phases[0], time - self._began
        divergent, convergent = self._components(time)
        com = (divergent + convergent) / 2
        velocity = self._omega * (divergent - com)
        zmp = phase.zmp[0] + (phase.zmp[1] - phase.zmp[0]) * time / phase.duration
        acceleration = self._omega**2 * (com - zmp)
        left, right = (_foot(phase, side, time) for side in (0, 1))
        return Target(
            com=in_space(com, self._height),
            velocity=in_space(velocity),
            acceleration=in_space(acceleration),
            feet=(left, right),
            heading=(left.yaw + right.yaw) / 2,
        )

    def _begin(self, time: float, com: complex) -> None:
        """Enter the next phase with the centre of mass where it is, and look further ahead."""
        while not self._phases or sum(p.duration for p in self._phases) < self._phases[0].duration + PREVIEW:
            self._phases.append(next(self._source))
        divergent = self._phases[-1].zmp[1]
        for phase in reversed(self._phases):
            self._divergent_at_end = divergent
            divergent = self._divergent(phase, 0.0)
        self._began, self._convergent_at_start = time, 2 * com - divergent

    def _lead(self, phase: Phase) -> complex:
        return (phase.zmp[1] - phase.zmp[0]) / (phase.duration * self._omega)

    def _divergent(self, phase: Phase, time: float) -> complex:
        lead, to_go = self._lead(phase), self._omega * (phase.duration - time)
        steady = phase.zmp[1] + lead
        return steady - lead * to_go + math.exp(-to_go) * (self._divergent_at_end - steady)

    def _components(self, time: float) -> tuple[complex, complex]:
        phase = self._phases[0]
        lead, gone = self._lead(phase), self._omega * time
        steady = phase.zmp[0] - lead
        convergent = steady + lead * gone + math.exp(-gone) * (self._convergent_at_start - steady)
        return self._divergent(phase, time), convergent


def _foot(phase: Phase, side: int, time: float) -> Foot:
    start, end = phase.feet[0][side], phase.feet[1][side]
    s = time / phase.duration
    if side != phase.swinging:
        # Each foot can take everything by mid-phase, so the stabiliser has the most choice there.
        load = max(start.max_load * min(2 - 2 * s, 1.0), end.max_load * min(2 * s, 1.0))
        return start._replace(max_load=load)
    done, _, acceleration = ease(time, phase.duration)
    return Foot(
        centre=start.centre + done * (end.centre - start.centre),
        yaw=start.yaw + done * (end.yaw - start.yaw),
        height=FOOT_LIFT * math.sin(math.pi * s) ** 2,
        max_load=0.0,
        acceleration=acceleration * (end.centre - start.centre),
    )
