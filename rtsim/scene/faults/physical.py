"""The faults that act on the robot and its world, rather than on its packets."""

import math
from typing import Annotated

from msgspec import Meta

from rtsim.base.place import Place
from rtsim.base.values import ORIGIN, Name, NonNegative, Number, Positive, Vector
from rtsim.mechanism.tree import Mechanism
from rtsim.protocol.sensors import QUATERNION, VECTOR, Channel, place_channels
from rtsim.scene.faults import effects
from rtsim.scene.faults.base import Fault, Keys, Targets
from rtsim.scene.patterns import Patterns, matching
from rtsim.scene.schedule import Schedule

ENCODER = place_channels({"q": 1, "dq": 1})
Values = Number | Annotated[list[Number], Meta(min_length=3, max_length=3)]


class PhysicalFault(Fault):
    """A fault that the simulation carries out."""

    def effect(self, schedule: Schedule) -> effects.PhysicalEffect:
        raise NotImplementedError(f"{type(self).__name__} has no effect")


def _can_move(mechanism: Mechanism, link: str) -> bool:
    return mechanism.floats or link not in mechanism.rigid_root()


def _movable_link(targets: Targets) -> tuple[Keys, float] | None:
    """The keys that name a floating root or an arm's tip, and the mass of its model to two digits."""
    for role, models in (("robot", targets.robots), ("object", targets.objects)):
        for name, (mechanism, *_) in models.items():
            if links := [link.name for link in mechanism.links if _can_move(mechanism, link.name)]:
                keys: Keys = {role: name, "link": links[0 if mechanism.floats else -1]}
                return keys, float(f"{mechanism.mass:.2g}")
    return None


def _first_joint(targets: Targets, **more: object) -> Keys | None:
    robots = ((name, robot) for name, robot in targets.robots.items() if robot.visible)
    return next(({"robot": name, "joints": robot.joints[0].name, **more} for name, robot in robots), None)


class BodyFault(PhysicalFault, kw_only=True):
    """A fault that acts on a link of a robot or an object."""

    object: Name | None = None
    link: str | None = None  # never None once checked
    position: Vector | None = None

    @property
    def where(self) -> tuple[str, str, Vector | None]:
        """The model, the link and the position, with which its effect begins."""
        return str(self.robot or self.object), str(self.link), self.position

    def check(self, place: Place, targets: Targets) -> None:
        if self.object is None:
            super().check(place, targets)
        elif self.robot is not None:
            raise place.error("takes robot or object, not both")
        else:
            (place / "object").require_known("object", [self.object], targets.objects)
        model = targets.model(self.robot or self.object)
        links = [link.name for link in model.mechanism.links]
        self.link = links[0] if self.link is None else self.link
        (place / "link").require_known("link", [self.link], links)
        if not _can_move(model.mechanism, self.link) and not model.sensors.of_kind("force_sensor"):
            raise (place / "link").error(f"{self.link!r} is fixed to the world, so nothing would happen")


class Push(BodyFault, tag="push", kw_only=True):
    force: Vector | None = None
    magnitude: Positive | None = None  # of a level force in a random direction
    torque: Vector = ORIGIN

    def check(self, place: Place, targets: Targets) -> None:
        if self.force is not None and self.magnitude is not None:
            raise place.error("takes force or magnitude, not both")
        if self.force is None and self.magnitude is None and not any(self.torque):
            raise place.error("needs a force, a magnitude or a torque")
        super().check(place, targets)

    def effect(self, schedule: Schedule) -> effects.Wrench:
        angle, size = 2 * math.pi * schedule.draw("direction"), self.magnitude or 0.0
        force = self.force or (size * math.cos(angle), size * math.sin(angle), 0.0)
        return effects.Wrench(*self.where, force, self.torque)

    @classmethod
    def example(cls, targets: Targets) -> Keys | None:
        found = _movable_link(targets)
        return found and found[0] | {"magnitude": found[1], "duration": 0.1, "mean_interval": 3.0}


class Payload(BodyFault, tag="payload", kw_only=True):
    mass: Positive

    def effect(self, schedule: Schedule) -> effects.PointMass:
        return effects.PointMass(*self.where, self.mass)

    @classmethod
    def example(cls, targets: Targets) -> Keys | None:
        found = _movable_link(targets)
        return found and found[0] | {"mass": float(f"{found[1] / 10:.2g}")}


class FrictionChange(PhysicalFault, tag="friction", kw_only=True):
    """Changes the friction of the ground, or of the model that it names."""

    friction: NonNegative
    kinetic_friction: NonNegative | None = None
    object: Name | None = None

    def check(self, place: Place, targets: Targets) -> None:
        if (self.kinetic_friction or 0.0) > self.friction:
            raise (place / "kinetic_friction").error(f"cannot exceed the static friction, {self.friction:g}")
        if self.robot and self.object:
            raise place.error("takes robot or object, not both")
        for key, name, models in (
            ("robot", self.robot, targets.robots),
            ("object", self.object, targets.objects),
        ):
            if name:
                (place / key).require_known(key, [name], models)
                if not any(link.shapes for link in models[name].mechanism.links):
                    raise (place / key).error(f"{name!r} has no collision shape")
        if not (self.robot or self.object or targets.has_ground):
            raise place.error("the scene has no ground; name a robot or an object")

    def effect(self, schedule: Schedule) -> effects.SurfaceFriction:
        return effects.SurfaceFriction(self.robot or self.object, self.friction, self.kinetic_friction)

    @classmethod
    def example(cls, targets: Targets) -> Keys | None:
        if targets.has_ground:
            return {"friction": 0.2}
        for role, models in (("robot", targets.robots), ("object", targets.objects)):
            for name, model in models.items():
                if any(link.shapes for link in model.mechanism.links):
                    return {role: name, "friction": 0.2}
        return None


class MotorFault(PhysicalFault, kw_only=True):
    """A fault that acts on the drives of some joints."""

    joints: Patterns  # `check` expands the patterns into names

    def check(self, place: Place, targets: Targets) -> None:
        super().check(place, targets)
        names = [joint.name for joint in targets.model(self.robot).joints if not joint.passive]
        self.joints = matching(place / "joints", "joint with a drive", self.joints, names)

    @classmethod
    def example(cls, targets: Targets) -> Keys | None:
        return _first_joint(targets)


class WeakMotor(MotorFault, tag="motor-weak", kw_only=True):
    strength: Annotated[float, Meta(gt=0, lt=1)]

    def effect(self, schedule: Schedule) -> effects.MotorStrength:
        return effects.MotorStrength(str(self.robot), self.joints, self.strength)

    @classmethod
    def example(cls, targets: Targets) -> Keys | None:
        return _first_joint(targets, strength=0.5)


class DeadMotor(MotorFault, tag="motor-dead"):
    def effect(self, schedule: Schedule) -> effects.MotorStrength:
        return effects.MotorStrength(str(self.robot), self.joints, 0.0)


class LockedMotor(MotorFault, tag="motor-locked"):
    def effect(self, schedule: Schedule) -> effects.JointLock:
        return effects.JointLock(str(self.robot), self.joints)


class SensorFault(PhysicalFault, kw_only=True):
    """A fault that corrupts the readings of some encoders, or of one other sensor."""

    joints: Patterns | None = None  # `check` expands the patterns into names
    imu: Name | None = None
    force_sensor: Name | None = None
    sensor: Name | None = None  # of any kind
    channel: str | None = None

    @property
    def sensor_kind(self) -> str:
        return next(key for key in ("joints", "imu", "force_sensor", "sensor") if getattr(self, key))

    def channels(self, targets: Targets) -> dict[str, Channel]:
        """All that its sensor has."""
        if self.joints:
            return ENCODER
        kind = self.sensor_kind
        return targets.model(self.robot).sensors.of_kind(kind)[getattr(self, kind)].channels

    @property
    def where(self) -> tuple[str, str, list[str], str | None]:
        """The robot, the kind of sensor, the sensors and the channel, with which its effect begins."""
        sensors = list(self.joints or [getattr(self, self.sensor_kind)])
        return str(self.robot), self.sensor_kind, sensors, self.channel

    def check(self, place: Place, targets: Targets) -> None:
        super().check(place, targets)
        if sum(map(bool, (self.joints, self.imu, self.force_sensor, self.sensor))) != 1:
            raise place.error("needs exactly one of joints, imu, force_sensor and sensor")
        model, key = targets.model(self.robot), self.sensor_kind
        if self.joints:
            names = [joint.name for joint in model.joints[: model.visible]]
            self.joints = matching(place / key, "driven joint", self.joints, names)
        else:
            known = model.sensors.of_kind(key)
            (place / key).require_known(key.replace("_", " "), [getattr(self, key)], known)
        if self.channel is not None:
            (place / "channel").require_known("channel", [self.channel], self.channels(targets))


class StuckSensor(SensorFault, tag="sensor-stuck"):
    def effect(self, schedule: Schedule) -> effects.SensorError:
        return effects.SensorError(*self.where, "stuck")

    @classmethod
    def example(cls, targets: Targets) -> Keys | None:
        return _first_joint(targets)


class ShiftedSensor(SensorFault, kw_only=True):
    """A fault that adds `value` to one channel."""

    value: Values

    def check(self, place: Place, targets: Targets) -> None:
        super().check(place, targets)
        forms = {name: each.form for name, each in self.channels(targets).items() if each.form != QUATERNION}
        if self.channel not in forms:
            raise (place / "channel").error(f"must be {' or '.join(forms)}")
        if isinstance(self.value, list) and forms[str(self.channel)] != VECTOR:
            raise (place / "value").error(f"{'a joint' if self.joints else self.channel} takes one number")

    @classmethod
    def example(cls, targets: Targets) -> Keys | None:
        return _first_joint(targets, channel="q", value=0.1)


class OffsetSensor(ShiftedSensor, tag="sensor-offset"):
    def effect(self, schedule: Schedule) -> effects.SensorError:
        return effects.SensorError(*self.where, "offset", self.value)


class SpikingSensor(ShiftedSensor, tag="sensor-spike", kw_only=True):
    chance: Annotated[float, Meta(gt=0, le=1)] = 0.01

    def effect(self, schedule: Schedule) -> effects.SensorError:
        return effects.SensorError(*self.where, "spike", self.value, self.chance)
