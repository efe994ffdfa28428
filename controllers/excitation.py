"""A path that excites every joint, and the search for the largest one that a rehearsal allows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

import rtsim

from .base import Array, Command, ease

RAMP = 8.0  # seconds in which the motion grows from nothing, and in which it fades
# Slow sines show weight and friction, and fast ones inertia and delay. Each adds about as much speed.
_FREQUENCIES = 2.1 ** np.arange(5)
_WEIGHTS = _FREQUENCIES**-1.1
_FASTEST_BASE = 1.0  # rad/s, which puts the last sine near 3 Hz
_POSE_INTERVAL, _GRAVITY_INTERVAL = 0.02, 0.1
_SHRINK, _MAX_SHRINKS, _MAX_REHEARSALS = 0.8, 2000, 8


class Stage(Protocol):
    """The robot in its scene, in the simulator. Arrays have an entry for each of `joints`."""

    joints: Sequence[str]
    slides: Sequence[bool]
    floats: bool
    pose: Array  # at which the scene starts
    lower: Array  # the tighter of the model's and of the scene's limits
    upper: Array
    speed: Array
    torque: Array

    def begin_at(self, q: Array) -> None: ...

    def intrusions(self, q: Array) -> Mapping[str, float]:
        """By how much each pair of bodies is too close in this pose."""

    def gravity(self, q: Array) -> Array: ...

    def play(
        self, command: Callable[[float], Command], duration: float, error: Array, torque: Array
    ) -> tuple[int | None, str] | None:
        """Return the first thing that goes wrong, with the joint that it is about."""


@dataclass(frozen=True)
class Excitation:
    """Sums of sines that stay between `down` below and `up` above `start`, and are no faster than `speed`."""

    start: Array
    down: Array
    up: Array
    speed: Array
    duration: float
    seed: int

    @cached_property
    def _sines(self) -> tuple[Array, Array, Array]:
        """Their amplitudes, frequencies and phases, each by sine and joint."""
        draw, half = np.random.default_rng(self.seed), (self.up + self.down) / 2
        shape = len(_WEIGHTS), len(half)
        amplitudes = np.outer(_WEIGHTS / _WEIGHTS.sum(), half)
        ratios = _FREQUENCIES[:, None] * draw.uniform(0.8, 1.2, shape)
        peak = (amplitudes * ratios).sum(axis=0)
        # Growing and fading take speed too: `fitted` leaves them at most half of it.
        left = self.speed - ease(self.ramp / 2, self.ramp)[1] * np.maximum(self.up, self.down)
        base = np.minimum(left / np.maximum(peak, 1e-12), _FASTEST_BASE)
        return amplitudes, base * ratios, draw.uniform(0, 2 * np.pi, shape)

    @property
    def ramp(self) -> float:
        return min(RAMP, self.duration / 2)

    def fitted(self) -> "Excitation":
        """With no more reach than it can grow to at its speed."""
        reach = self.speed / 2 / ease(self.ramp / 2, self.ramp)[1]
        return replace(self, down=np.minimum(self.down, reach), up=np.minimum(self.up, reach))

    def at(self, time: float) -> tuple[Array, Array]:
        """Positions and speeds."""
        amplitudes, frequencies, phases = self._sines
        size, rate, _ = ease(min(time, self.duration - time), self.ramp)
        angles = frequencies * time + phases
        offset = (self.up - self.down) / 2 + (amplitudes * np.sin(angles)).sum(axis=0)
        speed = (amplitudes * frequencies * np.cos(angles)).sum(axis=0)
        return self.start + size * offset, size * speed + (
            rate if 2 * time < self.duration else -rate
        ) * offset


class Plan:
    """A path with its gains, and with the torques that carry the robot's weight along it."""

    def __init__(self, path: Excitation, stage: Stage, kp: Array, kd: Array) -> None:
        self.path, self._kp, self._kd = path, kp, kd
        times = np.arange(0.0, path.duration + 2 * _GRAVITY_INTERVAL, _GRAVITY_INTERVAL)
        self._gravity = np.array([stage.gravity(path.at(time)[0]) for time in times])

    def command(self, time: float) -> Command:
        knot, share = divmod(min(max(time, 0.0), self.path.duration) / _GRAVITY_INTERVAL, 1)
        before, after = self._gravity[int(knot) : int(knot) + 2]
        return Command(*self.path.at(time), before + share * (after - before), self._kp, self._kd)


def _cleared(path: Excitation, stage: Stage) -> Excitation:
    """Wherever bodies come too close, give less room to the joints that brought them there."""
    times = np.arange(0.0, path.duration, _POSE_INTERVAL)
    index = clear = shrinks = 0
    while clear < len(times):
        q = path.at(times[index])[0]
        if not (found := stage.intrusions(q)):
            index, clear = (index + 1) % len(times), clear + 1
            continue
        pair = max(found, key=found.__getitem__)
        if (shrinks := shrinks + 1) > _MAX_SHRINKS:
            raise rtsim.Error(f"there is no room to move: {pair} come too close; start from a freer pose")
        nudged = q + 0.2 * np.diag(path.start - q)
        relief = np.array([found[pair] - stage.intrusions(each).get(pair, 0.0) for each in nudged])
        factor = np.where(relief >= 0.3 * relief.max() if relief.max() > 0 else True, _SHRINK, 1.0)
        down, up = np.where(q < path.start, factor, 1.0), np.where(q > path.start, factor, 1.0)
        path, clear = replace(path, down=path.down * down, up=path.up * up), 0
    return path


def plan(path: Excitation, stage: Stage, kp: Array, kd: Array, error: Array, torque: Array) -> Plan:
    """The largest part of `path` that keeps its distance, and stays within these errors and torques."""
    stage.begin_at(path.start)
    cause = ""
    for _ in range(_MAX_REHEARSALS):
        path = _cleared(path.fitted(), stage)
        found = Plan(path, stage, kp, kd)
        if (mishap := stage.play(found.command, path.duration, error, torque)) is None:
            return found
        joint, cause = mishap
        factor = np.full(len(kp), _SHRINK if joint is not None else _SHRINK**2)
        if joint is not None:
            factor[joint] = _SHRINK**2
        path = replace(path, down=path.down * factor, up=path.up * factor, speed=path.speed * factor)
    raise rtsim.Error(f"even a small motion fails in the simulator: {cause}; try a freer pose")
