"""A device's joints and sensors, matched by name with those of a scene's robot."""

import math
import warnings
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import ModelWarning, UsageError
from rtsim.base.names import no_such
from rtsim.hardware.device import Device
from rtsim.protocol.robot import Description
from rtsim.scene.description import limits_of
from rtsim.scene.models import GAIN_DEFAULTS, SceneModel
from rtsim.scene.schema import RobotSpec
from rtsim.scene.sensors import sensors_in

_GAINS = ("safe_kp", "safe_kd", "hold_kp", "hold_kd")
_MIN_CYCLES_IN_WATCHDOG = 3


def match_joints(
    model: SceneModel, robot: str, joints: Collection[str], aliases: Mapping[str, str]
) -> dict[str, int]:
    """Map the real robot's name for each joint to its index in `model.joints`.

    Raises if the robot lacks a joint that the scene drives.
    """
    matched: dict[str, int] = {}
    for index, joint in enumerate(model.joints):
        name = joint.name if joint.name in joints else aliases.get(joint.name)
        if name is not None and name in joints and name not in matched and not joint.passive:
            matched[name] = index
        elif index < model.visible:
            lack = no_such("joint", joint.name, joints)
            raise model.place.error(f"the {robot} has {lack}; rename it, or leave it out of `joints`")
    return matched


class Wiring:
    """How a device's joints and sensors correspond to those of the scene's robot.

    `order` lists the device's joints: the driven ones, then the held ones. `effort` and `gains` follow it.
    """

    def __init__(self, kind: str, device: Device, model: SceneModel | None, read_only: bool) -> None:
        names = list(device.joints)
        spec = model.spec if model else RobotSpec(name=kind)
        assert isinstance(spec, RobotSpec)
        if spec.watchdog < _MIN_CYCLES_IN_WATCHDOG * device.dt:
            raise UsageError(
                f"the watchdog, {spec.watchdog:g} s, must be at least {_MIN_CYCLES_IN_WATCHDOG} of the "
                f"robot's cycles of {device.dt:g} s"
            )
        matched = match_joints(model, kind, names, device.aliases) if model else {}
        known = {name: model.joints[index] for name, index in matched.items()} if model else {}
        for name, joint in known.items():
            if model and (joint.kind == "prismatic") != (name in device.prismatic):
                raise model.place.error(f"{joint.name} is {joint.kind}, which on the {kind} it is not")
        ordered = list(dict.fromkeys([*matched, *names]))
        driven = model.visible if model else len(names)
        self.order = np.array([names.index(name) for name in ordered])
        self.held = ordered[driven:]
        in_scene = [known[name].name if name in known else name for name in ordered]

        def of_model(key: str, default: float) -> Array:
            return np.array([getattr(known.get(name), key, default) for name in ordered])

        def gain(key: str) -> Array:
            given = getattr(spec, key)
            if not isinstance(given, dict):
                return np.full(len(names), given)
            defaults = np.full(len(names), device.gains.get(key, GAIN_DEFAULTS[key]))[self.order]
            return np.array([given.get(*each) for each in zip(in_scene, defaults, strict=True)])

        self.gains = {key: gain(key) for key in _GAINS}
        self.effort = np.minimum(of_model("effort", math.inf), np.full(len(names), device.effort)[self.order])
        self.description = Description(
            name=spec.name,
            simulated=False,
            joints=tuple(in_scene[:driven]),
            imus=_imu_names(device, [imu.name for imu in spec.imu]),
            force_sensors=tuple(device.force_sensors),
            lower=of_model("lower", -math.inf)[:driven],
            upper=of_model("upper", math.inf)[:driven],
            effort=self.effort[:driven],
            watchdog=spec.watchdog,
            safe_kp=self.gains["safe_kp"][:driven],
            safe_kd=self.gains["safe_kd"][:driven],
            axes=tuple(device.axes),
            buttons=tuple(device.buttons),
            stop_buttons=tuple(device.stop_buttons),
            rearm_buttons=tuple(device.rearm_buttons),
            limits=limits_of(model, in_scene[driven:]) if model else None,
            read_only=read_only,
        )
        limits = self.description.limits
        if limits is not None and limits.tilt is not None and not device.imus:
            raise UsageError(f"the scene limits the tilt, but the {kind} has no IMU to measure it")
        offered = {(row.kind, row.name) for row in self.description.sensors}
        if lacking := [each.name for each in sensors_in(spec) if (each.kind, each.name) not in offered]:
            message = f"the {kind} lacks these sensors of the scene: {', '.join(lacking)}"
            warnings.warn(message, ModelWarning, stacklevel=2)


def _imu_names(device: Device, in_scene: Sequence[str]) -> tuple[str, ...]:
    """Name the device's IMUs as the scene does. They are matched by order, since each scene names its own."""
    return (*in_scene, *device.imus[len(in_scene) :])[: len(device.imus)]
