"""MuJoCo's controls, as the commands of the robots' drives."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from rtsim.base.errors import UsageError
from rtsim.kernels.world import KP, Q
from rtsim.mechanism.actuators import drive_command
from rtsim.scene.models import Scene
from rtsim.scene.schema import RobotSpec
from rtsim.sim.model import Model, _numbers


class Actuators:
    """Making it puts the keyframes' controls in force."""

    def __init__(self, scene: Scene, models: Mapping[str, Model]) -> None:
        self._count: int | None = None
        self._robots = []
        for each in scene.models:
            mechanism, model = each.mechanism, models[each.spec.name]
            if mechanism.controls is None:
                continue
            if model.name in scene.world_models:
                self._count = len(mechanism.controls)
            if not (isinstance(each.spec, RobotSpec) and mechanism.actuators):
                continue
            command = model._command
            command[...] = drive_command(mechanism.actuators, mechanism.controls, model.joint_names)
            for column, name in enumerate(model.joint_names):
                if name in each.spec.pose and command[KP, column]:  # or its servo would undo the pose
                    command[Q, column] = each.spec.pose[name]
            if model.name in scene.world_models:
                self._robots.append((model, mechanism.actuators))

    def actuate(self, controls: ArrayLike) -> None:
        if self._count is None:
            raise UsageError("`actuate` is for a scene with a `world`; use a robot's `command`")
        values = _numbers("controls", controls, self._count)
        for model, actuators in self._robots:
            model._drive(drive_command(actuators, values, model.joint_names))
