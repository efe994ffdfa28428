"""Step a built-in controller against a simulation in one process, with no sockets and no clock."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from rtsim import Simulation
from rtsim.base.settings import load_settings
from rtsim.controllers import keyframes, motion_file
from rtsim.controllers.balance import DEFAULT_PERIOD
from rtsim.controllers.base import Array, Controller, Description


@dataclass(frozen=True)
class Robot:
    """What the handshake would say."""

    name: str
    joints: list[str]
    imus: list[str]
    force_sensors: list[str]
    lower: Array
    upper: Array
    effort: Array
    sensors: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Packet:
    """What a sensor packet would hold."""

    time: float
    episode: int
    mode: str
    q: Array
    dq: Array
    imu: Array
    wrench: Array
    sensors: dict[str, Array] = field(default_factory=dict)


class Loop:
    """A scene whose first robot is driven, every `period`, by the controller that `build` returns.

    loop = Loop("humanoid", lambda robot: Walk(Config(steps=5), robot))
    forces = [loop.model.contact_force for _ in loop.ticks(7.0)]
    """

    def __init__(
        self,
        scene: Simulation | str | os.PathLike[str],
        build: Callable[[Description], Controller],
        period: float = DEFAULT_PERIOD,
    ) -> None:
        self.sim = Simulation.from_file(scene) if isinstance(scene, str | os.PathLike) else scene
        self.model = model = next(self.sim[name] for name in self.sim if self.sim[name].joint_names)
        names = model.joint_names, model.imu_names, model.force_sensor_names
        kinds = {name: model._sensors.by_name()[name].kind for name in model.sensor_names}
        self.robot = Robot(model.name, *names, model.lower, model.upper, model.effort, kinds)
        self.controller = build(self.robot)
        self.ticks_in_period = max(round(period / self.sim.dt), 1)
        self._tick = 0

    def sense(self) -> Packet:
        model = self.model
        imu = np.array([np.concatenate(model.imu(name)) for name in model.imu_names]).reshape(-1, 10)
        wrench = np.array([model.wrench(name) for name in model.force_sensor_names]).reshape(-1, 6)
        sensors = {name: model.sensor(name) for name in model.sensor_names}
        return Packet(self.sim.time, 0, "active", *model.encoders(), imu, wrench, sensors)

    def exchange(self) -> None:
        """One packet and its answer. Override it to lose, delay or disturb them."""
        self.model.command(**self.controller.command(self.sense())._asdict())

    def ticks(self, duration: float) -> Iterator[float]:
        """Go on for `duration` seconds, yielding the time after every tick."""
        for _ in range(round(duration / self.sim.dt)):
            if self._tick % self.ticks_in_period == 0:
                self.exchange()
            self.sim.step()
            self._tick += 1
            yield self.sim.time

    def run(self, duration: float) -> None:
        for _ in self.ticks(duration):
            pass


def play(name: str, scene: Simulation | None = None) -> Loop:
    """A built-in motion, in the scene of the same name unless another is given."""
    config = load_settings(motion_file(name), keyframes.Config)
    return Loop(name if scene is None else scene, lambda robot: keyframes.Keyframes(config, robot))
