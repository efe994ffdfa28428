"""Hold the measured pose, or a given one, on any robot."""

from pathlib import Path

import msgspec
import numpy as np

import rtsim

from .base import (
    KD_PER_KP,
    Array,
    Command,
    Controller,
    Description,
    Gain,
    Number,
    Sensors,
    drive,
    ease,
    find,
    gentle_duration,
    holding_kp,
)


class Config(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """The keys of `rtsim control hold --config`. docs/controllers.md describes them."""

    pose: dict[str, Number] = {}
    kp: Gain | dict[str, Gain] = {}
    kd: Gain | dict[str, Gain] = {}


class Hold(Controller):
    """Moves gently to the configured pose, and holds it. Other joints stay where they were measured."""

    def __init__(self, config: Config, robot: Description) -> None:
        self._posed = find(config.pose, robot.joints, "joint", robot)
        self._pose = np.array(list(config.pose.values()))
        for (name, angle), joint in zip(config.pose.items(), self._posed, strict=True):
            if not robot.lower[joint] <= angle <= robot.upper[joint]:
                raise rtsim.Error(
                    f"pose: {name} = {angle:g} is outside the joint's range, "
                    f"{robot.lower[joint]:g} to {robot.upper[joint]:g}"
                )
        self._kp = _gains(config.kp, holding_kp(robot), robot)
        self._kd = _gains(config.kd, KD_PER_KP * self._kp, robot)

    def start(self, sensors: Sensors) -> None:
        self._from = sensors.q.copy()
        self._to = sensors.q.copy()
        self._to[self._posed] = self._pose
        self._duration = gentle_duration(self._from, self._to)

    def step(self, sensors: Sensors, time: float) -> Command:
        done, speed, _ = ease(time, self._duration)
        travel = self._to - self._from
        return Command(self._from + done * travel, speed * travel, np.zeros_like(travel), self._kp, self._kd)


def _gains(given: float | dict[str, float], default: Array, robot: Description) -> Array:
    if not isinstance(given, dict):
        return np.full_like(default, given)
    gains = default.copy()
    gains[find(given, robot.joints, "joint", robot)] = list(given.values())
    return gains


def run(config: Config, endpoint: str | None, folder: Path) -> None:
    # Every tick is the only period that suits any `dt` and any watchdog.
    drive(lambda robot: Hold(config, robot), "hold", endpoint, period=None)
