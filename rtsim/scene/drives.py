"""The tables of drives, encoders and torque sensors. For one joint, a later table overrides key by key."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeVar

from rtsim.base.place import Place
from rtsim.base.values import NonNegative, Number, Positive, Table
from rtsim.mechanism.tree import Joint
from rtsim.scene.patterns import Patterns, merged_by_name

AMBIENT, RATED, HOTTEST = 25.0, 80.0, 120.0  # °C


class DriveSpec(Table, kw_only=True):
    """One [[robot.drive]] table. A key that is None leaves the joint as it was."""

    joints: Patterns = "*"
    gear_ratio: Positive | None = None
    # At the motor's shaft
    rotor_inertia: NonNegative | None = None
    peak_torque: Positive | None = None
    no_load_speed: Positive | None = None
    corner_speed: NonNegative | None = None
    rated_torque: Positive | None = None
    # At the joint
    viscous_friction: NonNegative | None = None
    dry_friction: NonNegative | None = None
    backlash: NonNegative | None = None

    kp_scale: NonNegative | None = None
    kd_scale: NonNegative | None = None
    torque_scale: Positive | None = None
    lag: NonNegative | None = None
    thermal_time: Positive | None = None
    ambient_temperature: Number | None = None
    rated_temperature: Number | None = None
    max_temperature: Number | None = None

    @property
    def ratio(self) -> float:
        return self.gear_ratio or 1.0

    @property
    def temperatures(self) -> list[float]:
        """The ambient, rated and maximum temperatures, with their defaults."""
        given = self.ambient_temperature, self.rated_temperature, self.max_temperature
        return [
            default if own is None else own
            for own, default in zip(given, (AMBIENT, RATED, HOTTEST), strict=True)
        ]


class EncoderSpec(Table, kw_only=True):
    """One [[robot.encoder]] table. A key that is None leaves the encoder as it was."""

    joints: Patterns = "*"
    resolution: NonNegative | None = None
    offset: Number | None = None
    velocity: Literal["true", "differenced"] | None = None
    velocity_filter: NonNegative | None = None
    bandwidth: Positive | None = None
    rate: Positive | None = None
    delay: NonNegative | None = None

    def __post_init__(self) -> None:
        if (self.resolution or 0.0) > math.pi:
            raise ValueError(
                "resolution is the size of one count, in radians or metres: 2π / counts per turn"
            )


class TorqueSensorSpec(Table, kw_only=True):
    """One [[robot.torque_sensor]] table. A key that is None leaves the sensor as it was."""

    joints: Patterns = "*"
    offset: Number | None = None
    noise: NonNegative | None = None
    bandwidth: Positive | None = None
    rate: Positive | None = None
    delay: NonNegative | None = None


Spec = TypeVar("Spec", DriveSpec, EncoderSpec, TorqueSensorSpec)


def by_joint(place: Place, key: str, tables: Sequence[Spec], joints: Sequence[Joint]) -> dict[str, Spec]:
    """Merge the tables into one for each joint that any of them selects. A later table wins, key by key."""
    names = [joint.name for joint in joints if not joint.passive]
    return merged_by_name(place, key, tables, "joints", "joint with a drive", names)


def with_drive(place: Place, joint: Joint, drive: DriveSpec) -> Joint:
    """The joint with its drive's friction, armature and effort. Raises if the drive's keys conflict."""
    changes = {"damping": drive.viscous_friction, "friction": drive.dry_friction}
    changes |= {"kp_scale": drive.kp_scale, "kd_scale": drive.kd_scale}
    if drive.rotor_inertia is not None:
        changes["armature"] = drive.rotor_inertia * drive.ratio**2
    if drive.peak_torque is not None:
        changes["effort"] = drive.peak_torque * drive.ratio
    joint = replace(joint, **{key: value for key, value in changes.items() if value is not None})  # type: ignore[arg-type]
    if cause := _what_is_wrong(joint, drive):
        raise place.error(f"for {joint.name!r}, {cause}")
    return joint


def _what_is_wrong(joint: Joint, drive: DriveSpec) -> str | None:
    ambient, rated, hottest = drive.temperatures
    at_shaft = drive.rotor_inertia, drive.peak_torque, drive.no_load_speed, drive.rated_torque
    thermal = drive.thermal_time, drive.rated_temperature, drive.max_temperature
    if drive.gear_ratio and all(value is None for value in at_shaft):
        return "gear_ratio has nothing to convert; give a parameter of the motor, such as rotor_inertia"
    if drive.backlash and joint.armature == 0:
        return "backlash needs a rotor; give rotor_inertia or armature"
    if (drive.no_load_speed or drive.rated_torque) and not 0 < joint.effort < math.inf:
        return "no_load_speed and rated_torque need an effort limit; give peak_torque"
    if drive.corner_speed is not None and drive.corner_speed >= (drive.no_load_speed or 0):
        return "corner_speed needs a no_load_speed above it"
    if drive.rated_torque is None and any(value is not None for value in thermal):
        return "heating needs a rated_torque"
    if drive.rated_torque and not ambient < rated < hottest:
        return f"the ambient, rated and max temperatures must rise: {ambient:g}, {rated:g}, {hottest:g}"
    return None
