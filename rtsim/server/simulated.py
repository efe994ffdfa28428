"""The simulator as a back end of the server."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.names import one_of
from rtsim.scene.description import describe
from rtsim.scene.models import Scene, SceneModel
from rtsim.scene.schema import RobotSpec
from rtsim.server.backend import Backend
from rtsim.sim.plant import Plant
from rtsim.tick.network import Network, network_of
from rtsim.tick.remote import ScriptedRemote
from rtsim.tick.robot import Robot
from rtsim.tick.statistics import Finding


class SimulatedRobot(Robot):
    """One robot of a plant, with its simulated network and remote."""

    def __init__(self, plant: Plant, scene: Scene, source: SceneModel, spec: RobotSpec) -> None:
        self.description = describe(source)
        readings, self.with_held = plant.readings(spec.name)
        self.readings = readings._replace(axes=np.zeros(len(self.description.axes)))
        self._drive, self._scene, self._spec = plant.driver(spec.name), scene.spec, spec
        self.has_remote = spec.remote is not None
        self.restart()

    def restart(self) -> None:
        """Its link and its remote, as at time 0."""
        spec, axes = self._spec, self.readings.axes
        self.network = network_of(self._scene, spec)
        self._remote = ScriptedRemote(spec.remote, self._scene.dt, axes) if spec.remote else None
        axes[:] = self.buttons = self._scripted_buttons = self._held_buttons = 0
        self._held_axes: dict[int, float] = {}

    def network_for_faults(self) -> Network:
        self.network = self.network or network_of(self._scene, self._spec, even_if_ideal=True)
        assert self.network is not None
        return self.network

    def hold_remote(self, axes: Mapping[str, float], buttons: Sequence[str]) -> None:
        """What is held overrides the scene's events. A stick that is let go returns to zero."""
        own_axes, own_buttons = self.description.axes, self.description.buttons
        held = {own_axes.index(one_of("axis", name, own_axes)): value for name, value in axes.items()}
        self._held_buttons = sum(
            {1 << own_buttons.index(one_of("button", name, own_buttons)) for name in buttons}
        )
        self.readings.axes[list(self._held_axes)] = 0.0
        self._held_axes = held
        self._show_remote()

    def advance_remote(self, tick: int) -> None:
        if self._remote is not None:
            self._scripted_buttons = self._remote.advance(tick)
            self._show_remote()

    def _show_remote(self) -> None:
        self.buttons = self._scripted_buttons | self._held_buttons
        for axis, value in self._held_axes.items():
            self.readings.axes[axis] = value

    def drive(self, command: Array) -> None:
        self._drive(command)


class SimulatedBackend(Backend):
    """`on_compile` is called if the physics has to be compiled first."""

    scene: Scene
    plant: Plant
    robots: Sequence[SimulatedRobot]

    def __init__(self, scene: Scene, on_compile: Callable[[], None]) -> None:
        plant = self.plant = Plant(scene, on_compile)
        self.scene, self.sim, self.checks, self.dt = scene, plant.sim, plant.checks, scene.spec.dt
        self.robots = [
            SimulatedRobot(plant, scene, source, source.spec)
            for source in scene.models
            if isinstance(source.spec, RobotSpec)
        ]
        self._with_remotes = [robot for robot in self.robots if robot.has_remote]
        self._ticks = 0

    def reset(self) -> None:
        self.plant.reset()
        for robot in self.robots:
            robot.restart()
        self._ticks = 0

    def step(self) -> None:
        self.sim.step()
        self._ticks += 1
        for robot in self._with_remotes:
            robot.advance_remote(self._ticks)

    def findings(self, tick: int, is_last: bool) -> Sequence[Finding]:
        return self.plant.monitor.findings(tick, is_last)

    def results(self) -> dict[str, object]:
        return self.plant.results()
