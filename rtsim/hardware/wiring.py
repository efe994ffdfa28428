"""A device's joints and sensors, matched by name with those of a scene's robot."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import UsageError
from rtsim.base.families import MIN_CYCLES_IN_WATCHDOG
from rtsim.base.names import no_such
from rtsim.hardware.device import Device, Expected
from rtsim.hardware.family import family_of
from rtsim.hardware.sensing import match_sensors
from rtsim.protocol.robot import Description
from rtsim.scene.description import limits_of
from rtsim.scene.models import GAIN_DEFAULTS, SceneModel
from rtsim.scene.schema import RobotSpec
from rtsim.scene.sensors import other_sensors

_GAINS = ("safe_kp", "safe_kd", "hold_kp", "hold_kd")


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


def expected_of(model: SceneModel) -> Expected:
    spec, joints = model.spec, [joint for joint in model.joints if not joint.passive]
    assert isinstance(spec, RobotSpec)
    return Expected(
        tuple(joint.name for joint in joints),
        tuple(joint.name for joint in joints if joint.kind == "prismatic"),
        tuple(imu.name for imu in spec.imu),
        tuple(sensor.name for sensor in spec.force_sensor),
        other_sensors(spec),
        tuple(model.mechanism.own_inertia(joint) for joint in joints),
        tuple(joint.name for joint in model.joints[model.visible :] if not joint.passive),
    )


def _carries_its_weight(model: SceneModel, robot: str) -> bool:
    """Whether the scene's robot does so with the torques that it is commanded."""
    fixed = model.mechanism.rigid_root()
    shares = {link.gravcomp for link in model.mechanism.links if link.inertia.mass and link.name not in fixed}
    if shares not in ({0.0}, {1.0}, set()):
        raise model.place.error(f"the {robot} compensates all of its weight, but this model only a part")
    return shares == {0.0}


class Wiring:
    """How a device's joints and sensors correspond to those of the scene's robot.

    `order` lists the device's joints: the driven ones, then the held ones. The other lists follow it.
    """

    def __init__(self, kind: str, device: Device, model: SceneModel | None, read_only: bool) -> None:
        names, family = list(device.joints), family_of(kind)
        spec = model.spec if model else RobotSpec(name=kind)
        assert isinstance(spec, RobotSpec)
        if spec.watchdog < MIN_CYCLES_IN_WATCHDOG * device.dt:
            raise UsageError(
                f"the watchdog, {spec.watchdog:g} s, must be at least {MIN_CYCLES_IN_WATCHDOG} of the "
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
        self.joints = [known.get(name) for name in ordered]  # None where the scene's model lacks one
        self.names = in_scene = [known[name].name if name in known else name for name in ordered]
        only = family.position_only or device.position_only
        self.position_only = np.array([only if isinstance(only, bool) else name in only for name in ordered])
        self.compensates_gravity = device.compensates_gravity or family.compensates_gravity
        self.cancels_gravity = bool(self.compensates_gravity and model and _carries_its_weight(model, kind))
        if self.cancels_gravity and not device.compensates_gravity:
            raise UsageError(
                f'the {kind} carries its own weight, and the scene\'s robot does not; set family = "{kind}"'
            )

        def of_model(key: str, default: float) -> Array:
            return np.array([getattr(known.get(name), key, default) for name in ordered])

        def gain(key: str, defaults: Array | None = None) -> Array:
            given = getattr(spec, key)
            if not isinstance(given, dict):
                return np.full(len(names), given)
            if defaults is None:
                defaults = np.full(len(names), {**GAIN_DEFAULTS, **family.gains, **device.gains}[key])[
                    self.order
                ]
            return np.array([given.get(*each) for each in zip(in_scene, defaults, strict=True)])

        gains = self.gains = {key: gain(key) for key in _GAINS}
        gains["end_kp"] = gains["safe_kp"]
        if device.parks and not (model and model.mechanism.floats):
            gains["end_kp"] = gain(
                "safe_kp", np.where(gains["safe_kp"] > 0, gains["safe_kp"], gains["hold_kp"])
            )
        gains["end_kp"] = np.where([name in device.goes_limp for name in ordered], 0.0, gains["end_kp"])
        is_parked = gains["end_kp"] > gains["safe_kp"]
        gains["end_kd"] = np.maximum(gains["safe_kd"], is_parked * gains["hold_kd"])
        for key in ("safe_kp", "hold_kp", "end_kp"):  # such a joint cannot be damped, only held
            gains[key] = np.where(self.position_only & (gains[key] == 0), 1.0, gains[key])
        in_packets = dict(zip(in_scene[:driven], self.order.tolist(), strict=False))
        self.sensors = match_sensors(kind, device, expected_of(model) if model else Expected(()), in_packets)
        self.effort = np.minimum(of_model("effort", math.inf), np.full(len(names), device.effort)[self.order])
        self.description = Description(
            name=spec.name,
            simulated=False,
            joints=tuple(in_scene[:driven]),
            imus=self.sensors.imus,
            force_sensors=self.sensors.force_sensors,
            other_sensors=self.sensors.others,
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
