"""A servo's DC motor and gears, as the keys of a scene's drive."""

from collections.abc import Mapping
from dataclasses import replace

from msgspec import structs

from rtsim.hardware.servos.motor import Motor
from rtsim.scene.drives import DriveSpec, by_joint, with_drive
from rtsim.scene.models import SceneModel
from rtsim.scene.schema import RobotSpec


def _drives(robot: SceneModel) -> dict[str, DriveSpec]:
    assert isinstance(robot.spec, RobotSpec)
    return by_joint(robot.place, "drive", robot.spec.drive, robot.joints)


def with_motors(robot: SceneModel, motors: Mapping[str, Motor]) -> SceneModel:
    """The robot with these motors in the place of its model file's. What the scene itself sets stays."""
    spec, own, tables = robot.spec, _drives(robot), []
    assert isinstance(spec, RobotSpec)
    joints = {joint.name: joint for joint in robot.joints}
    for name, motor in motors.items():
        drive = own.get(name, DriveSpec())
        keys = {
            "peak_torque": motor.peak_torque / drive.ratio,
            "no_load_speed": motor.no_load_speed * drive.ratio,
            "dry_friction": motor.dry_friction,
            "viscous_friction": motor.viscous_friction,
        }
        has_armature = not isinstance(spec.armature, dict) or name in spec.armature
        if not has_armature and (motor.armature or not joints[name].armature):
            keys["rotor_inertia"] = (motor.armature or motor.likely_armature) / drive.ratio**2
        missing = {key: value for key, value in keys.items() if getattr(drive, key) is None}
        tables.append(structs.replace(drive, joints=name, **missing))
        joints[name] = with_drive(robot.place / "drive", joints[name], tables[-1])
    return replace(
        robot,
        spec=structs.replace(spec, drive=[*spec.drive, *tables]),
        mechanism=robot.mechanism.with_joints(joints),
        joints=tuple(joints.values()),
    )


def with_safe_gains(robot: SceneModel, gains: Mapping[str, Mapping[str, float]]) -> SceneModel:
    """`gains` are by key and joint, for where the scene gives none."""
    given = {key: getattr(robot.spec, key) for key in gains}
    merged = {key: {**gains[key], **own} for key, own in given.items() if isinstance(own, dict)}
    return replace(robot, spec=structs.replace(robot.spec, **merged))


def motors_of(robot: SceneModel, motors: Mapping[str, Motor]) -> list[Motor]:
    """Those of `with_motors`, with the scene's changes."""
    drives, efforts = _drives(robot), {joint.name: joint.effort for joint in robot.joints}
    return [
        motor._replace(
            peak_torque=efforts[name],
            no_load_speed=(drives[name].no_load_speed or 0.0) / drives[name].ratio,
        )
        for name, motor in motors.items()
    ]
