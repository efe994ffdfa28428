"""The simulator as a back end of the server."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from rtsim.base.names import one_of
from rtsim.scene.description import describe, stand_in_of
from rtsim.scene.models import Scene, SceneModel
from rtsim.scene.schema import RobotSpec
from rtsim.server.backend import Backend
from rtsim.sim.guard import DrivenModel
from rtsim.sim.plant import Plant
from rtsim.tick.mirror import Write
from rtsim.tick.network import Network, network_of
from rtsim.tick.remote import ScriptedRemote
from rtsim.tick.statistics import Finding


class SimulatedRobot(DrivenModel):
    """One robot of a plant, with its simulated network and remote."""

    def __init__(self, plant: Plant, scene: Scene, source: SceneModel, spec: RobotSpec) -> None:
        # Behind an emulation it is the robot itself, and whatever drives it has a cycle of its own.
        stand_in = None if scene.emulation else stand_in_of(source, scene.spec.dt)
        super().__init__(plant.robot(spec.name), replace(describe(source), stand_in=stand_in))
        self.readings = self.readings._replace(axes=np.zeros(len(self.description.axes)))
        self._scene, self._spec = scene.spec, spec
        self.restart()

    def restart(self) -> None:
        """Its link and its remote, as at time 0."""
        spec, axes = self._spec, self.readings.axes
        self.network = network_of(self._scene, spec)
        self.remote = ScriptedRemote(spec.remote, self._scene.dt, axes) if spec.remote else None
        axes[:] = 0

    def network_for_faults(self) -> Network:
        self.network = self.network or network_of(self._scene, self._spec, even_if_ideal=True)
        assert self.network is not None
        return self.network

    def hold_remote(self, axes: Mapping[str, float], buttons: Sequence[str]) -> list[Write]:
        """The writes for a peer's sticks and buttons, by name."""
        own_axes, own_buttons = self.description.axes, self.description.buttons
        held = {own_axes.index(one_of("axis", name, own_axes)): value for name, value in axes.items()}
        pressed = sum({1 << own_buttons.index(one_of("button", name, own_buttons)) for name in buttons})
        return [] if self.remote is None else self.remote.hold(held, pressed)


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
        self.physics = plant.physics

    def reset(self) -> None:
        self.plant.reset()
        for robot in self.robots:
            robot.restart()

    def step(self) -> None:
        self.sim.step()

    def findings(self, tick: int) -> Sequence[Finding]:
        return self.plant.monitor.findings(tick)

    def results(self) -> dict[str, object]:
        return self.plant.results()
