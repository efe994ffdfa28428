"""What a scene says of a robot that concerns its server. It needs no physics, so hardware can use it."""

import math
from collections.abc import Sequence

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import UsageError
from rtsim.base.place import Place
from rtsim.protocol.endpoints import choose_endpoint
from rtsim.protocol.robot import Description, Limits, StandIn
from rtsim.scene.family import cycle_of
from rtsim.scene.faults.kinds import check_faults
from rtsim.scene.faults.network import NetworkFault
from rtsim.scene.limits import LimitsSpec
from rtsim.scene.models import Scene, SceneModel
from rtsim.scene.network import check_network
from rtsim.scene.remote import RemoteSpec, check_remote
from rtsim.scene.schema import RobotSpec
from rtsim.scene.sensors import other_sensors

_BY_JOINT = ("speed", "torque", "torque_rate")


def describe(model: SceneModel) -> Description:
    """What the server needs to know of this robot: its names, limits and safe gains."""
    spec, joints = model.spec, model.joints[: model.visible]
    assert isinstance(spec, RobotSpec)
    remote = spec.remote or RemoteSpec(axes=[], buttons=[])
    return Description(
        name=spec.name,
        simulated=True,
        joints=tuple(joint.name for joint in joints),
        imus=tuple(imu.name for imu in spec.imu),
        force_sensors=tuple(sensor.name for sensor in spec.force_sensor),
        lower=np.array([joint.lower for joint in joints], float),
        upper=np.array([joint.upper for joint in joints], float),
        effort=np.array([joint.effort for joint in joints], float),
        watchdog=spec.watchdog,
        safe_kp=model.by_joint("safe_kp")[: model.visible],
        safe_kd=model.by_joint("safe_kd")[: model.visible],
        endpoint=spec.endpoint,
        axes=tuple(remote.axes),
        buttons=tuple(remote.buttons),
        stop_buttons=remote.chord("stop"),
        rearm_buttons=remote.chord("rearm"),
        limits=limits_of(model),
        other_sensors=other_sensors(spec),
    )


def stand_in_of(model: SceneModel, dt: float) -> StandIn | None:
    """Of a robot with a `family`. A loose joint has no motor on the real robot, and stays loose."""
    if model.family is None:
        return None
    loose = loose_joints(model)
    has_motor = np.array([joint.name not in loose for joint in model.joints if not joint.passive])
    keys = ("hold_kp", "hold_kd", "safe_kp", "safe_kd")
    gains = {key: model.by_joint(key)[: len(has_motor)] * has_motor for key in keys}
    cycle = round((cycle_of(model) or dt) / dt)
    return StandIn(cycle=cycle, is_position_only=model.family.position_only, **gains)


def loose_joints(model: SceneModel) -> set[str]:
    """The joints with neither a command nor hold gains, such as a caster's.

    Only the limits that name them apply to them.
    """
    gains = model.by_joint("hold_kp") + model.by_joint("hold_kd")
    return {
        joint.name
        for index, joint in enumerate(model.joints)
        if index >= model.visible and not (gains[index] or joint.passive)
    }


def limits_of(model: SceneModel, held: Sequence[str] | None = None) -> Limits | None:
    """A robot's [robot.limits] as arrays, or None if it has none.

    Raises if they name a joint that does not exist, or leave one no room. `held` is for a real robot, whose
    held joints may be others than its model's.
    """
    spec: LimitsSpec = getattr(model.spec, "limits", LimitsSpec())
    if spec == LimitsSpec():
        return None
    place = model.place / "limits"
    joints = {joint.name: joint for joint in model.joints if not joint.passive}
    for key in ("position", *_BY_JOINT):
        if isinstance(given := getattr(spec, key), dict):
            (place / key).require_known("joint with a drive", given, joints)
    if spec.tilt is not None and not getattr(model.spec, "imu", ()):
        raise (place / "tilt").error("it is measured by the robot's first IMU, and there is none")

    margin = -math.inf if spec.position_margin is None else spec.position_margin
    names = list(joints) if held is None else [*list(joints)[: model.visible], *held]
    loose = loose_joints(model)
    inside = {name: (j.lower + margin, j.upper - margin) for name, j in joints.items() if name not in loose}
    ranges = [spec.position.get(name) or inside.get(name, (-math.inf, math.inf)) for name in names]
    for name, (lower, upper) in zip(names, ranges, strict=True):
        if lower >= upper:
            key = f"position.{name}" if name in spec.position else "position_margin"
            raise (place / key).error(f"it leaves {name} no room: {lower:g} to {upper:g}")

    def by_joint(given: float | dict[str, float]) -> Array:
        table = given if isinstance(given, dict) else dict.fromkeys(set(names) - loose, given)
        return np.array([table.get(name, math.inf) for name in names])

    speed, torque, torque_rate = map(by_joint, (spec.speed, spec.torque, spec.torque_rate))
    lowers, uppers = np.array(ranges).reshape(-1, 2).T
    return Limits(lowers, uppers, speed, torque, torque_rate, spec.tilt, tuple(names[model.visible :]))


def check_serving(scene: "Scene") -> None:
    """Check the faults, and each robot's endpoint, link, remote and limits."""
    check_faults(Place(scene.path), scene.spec.fault, scene.fault_targets)
    for model in scene.models:
        if isinstance(spec := model.spec, RobotSpec):
            if spec.endpoint is not None:
                try:
                    choose_endpoint(spec.endpoint)
                except UsageError as error:
                    raise (model.place / "endpoint").error(str(error)) from None
            check_network(model.place / "link", spec.link, scene.spec.dt, spec.watchdog)
            if spec.remote is not None:
                check_remote(model.place / "remote", spec.remote)
            limits_of(model)


def warn_of_no_server(scene: "Scene") -> None:
    """For a scene that is stepped from Python, where no packet travels and no server watches."""
    unused = [f"fault[{i}]" for i, fault in enumerate(scene.spec.fault) if isinstance(fault, NetworkFault)]
    for index, robot in enumerate(scene.spec.robots):
        given = {"link": not robot.link.is_ideal, "remote": robot.remote}
        if robot.family is not None:  # it brings a remote
            given["remote"] = bool(robot.remote and robot.remote.event)
        unused += [f"robot[{index}].{key}" for key, value in given.items() if value]
    if unused:
        Place(scene.path).warn(
            f"without effect when stepped from Python: {', '.join(unused)}; use `rtsim run --lockstep`"
        )
