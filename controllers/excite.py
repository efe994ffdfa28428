"""Move an arm, or a robot on a gantry, so that its log tells `rtsim fit` as much as is safe."""

import gc
import logging
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

import rtsim

from .base import (
    KD_PER_KP,
    KP_MAX,
    KP_WITHOUT_EFFORT,
    Array,
    Command,
    Controller,
    Description,
    Gain,
    Sensors,
    SetupError,
    find,
    rotation,
    setting_up,
)
from .excitation import Excitation, Plan, Stage, plan

_Size = Annotated[float, msgspec.Meta(gt=0, le=100)]
_METRES_PER_RADIAN = 0.1  # what a number that is given for all joints means for one that slides
_MARGIN, _MARGIN_SHARE = 0.1, 0.2  # to a joint's limits: in radians, or of its range if that is less
_SHARE_OF_SPEED = 0.5
_KP_PER_EFFORT = 4.0  # so that the default tolerance is reached at 40% of the effort
_MAX_DRIFT = 0.02  # rad, from the pose that was rehearsed
_MAX_TILT = 0.5  # rad, from how the robot hung at the start
_MAX_PLANS = 4
_log = logging.getLogger("rtsim")


class Config(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """The keys of `rtsim control excite --config`. docs/controllers.md describes them."""

    duration: Annotated[float, msgspec.Meta(ge=2, le=600)] = 30.0
    joints: Annotated[list[str], msgspec.Meta(min_length=1)] | None = None
    amplitude: _Size | dict[str, _Size] = {}
    speed: _Size | dict[str, _Size] = {}
    tolerance: _Size | dict[str, _Size] = {}
    torque: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.7
    clearance: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.05
    kp: Gain | dict[str, Gain] = {}
    kd: Gain | dict[str, Gain] = {}
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0


class Excite(Controller):
    """Raises rtsim.Error from `step` as soon as the robot does not do what it did in the simulator."""

    def __init__(self, config: Config, robot: Description, stage: Stage) -> None:
        if list(robot.joints) != list(stage.joints):
            raise rtsim.Error(
                f"the robot drives {', '.join(robot.joints)}, but the scene's drives "
                f"{', '.join(stage.joints)}; give both the same scene"
            )
        self._config, self._robot, self._stage = config, robot, stage
        self._unit = np.where(stage.slides, _METRES_PER_RADIAN, 1.0)
        self._reach = self._by_joint(config.amplitude, 0.5 * self._unit, self._unit)
        if config.joints is not None:
            self._reach *= np.isin(range(len(self._unit)), find(config.joints, robot.joints, "joint", robot))
        self._speed = np.minimum(
            self._by_joint(config.speed, self._unit, self._unit), _SHARE_OF_SPEED * stage.speed
        )
        self._tolerance = self._by_joint(config.tolerance, 0.1 * self._unit, self._unit)
        self._effort = np.minimum(robot.effort, stage.torque)
        rated = np.isfinite(robot.effort) & (robot.effort > 0)
        kp = np.where(rated, np.minimum(_KP_PER_EFFORT * robot.effort, KP_MAX), KP_WITHOUT_EFFORT)
        self._kp = self._by_joint(config.kp, kp / self._unit, 1.0)
        self._kd = self._by_joint(config.kd, KD_PER_KP * self._kp, 1.0)
        self._plan: Plan | None = None

    def _by_joint(self, given: float | Mapping[str, float], default: Array, unit: Array | float) -> Array:
        if not isinstance(given, Mapping):
            return np.full_like(default, given) * unit
        values = default.copy()
        values[find(given, self._robot.joints, "joint", self._robot)] = list(given.values())
        return values

    def is_ready_at(self, q: Array) -> bool:
        return self._plan is not None and bool(
            (abs(q - self._plan.path.start) < _MAX_DRIFT * self._unit).all()
        )

    def rehearse(self, q: Array) -> Excitation:
        """Plan from this pose. It takes seconds, in which nothing may be driving the robot."""
        lower = np.maximum(self._robot.lower, self._stage.lower)
        upper = np.minimum(self._robot.upper, self._stage.upper)
        margin = np.minimum(_MARGIN * self._unit, _MARGIN_SHARE * (upper - lower))
        down, up = (np.clip(room - margin, 0.0, self._reach) for room in (q - lower, upper - q))
        path = Excitation(q.copy(), down, up, self._speed, self._config.duration, self._config.seed)
        torque = self._config.torque * self._effort
        self._plan = plan(path, self._stage, self._kp, self._kd, self._tolerance / 2, torque)
        path = self._plan.path
        is_cramped = (path.down + path.up < 0.1 * np.minimum(self._reach, upper - lower)).tolist()
        if names := [name for name, cramped in zip(self._robot.joints, is_cramped, strict=True) if cramped]:
            _log.warning("these joints have hardly any room from this pose: %s", ", ".join(names))
        return path

    def start(self, sensors: Sensors) -> None:
        if not self.is_ready_at(sensors.q):
            self.rehearse(sensors.q)
        self._upward = self._up(sensors)

    def _up(self, sensors: Sensors) -> Array:
        can_tilt = self._stage.floats and self._robot.imus
        return rotation(sensors.imu[0, :4])[2] if can_tilt else np.array([0.0, 0.0, 1.0])

    def step(self, sensors: Sensors, time: float) -> Command:
        assert self._plan is not None
        command = self._plan.command(time)
        for values, bounds, words in (
            (sensors.q - command.q, self._tolerance, "is {:.3g} off its path"),
            (sensors.dq - command.dq, self._speed + self._unit, "is {:.3g} a second off its speed"),
        ):
            if len(wrong := np.flatnonzero(~(abs(values) <= bounds))):
                cause = f"{self._robot.joints[wrong[0]]} {words.format(values[wrong[0]])}"
                raise rtsim.Error(
                    f"excite stops at {time:.3g} s: {cause}; is it blocked, or unlike the scene?"
                )
        if not self._upward @ self._up(sensors) > math.cos(_MAX_TILT):
            raise rtsim.Error(f"excite stops at {time:.3g} s: the robot has tilted by over {_MAX_TILT} rad")
        return command


def run(config: Config, endpoint: str | None, folder: Path, stage_of: Callable[[str, float], Stage]) -> None:
    """`stage_of` takes the robot's name and the clearance."""
    with rtsim.connect(endpoint, name="excite") as robot:
        with setting_up():
            stage = stage_of(robot.name, config.clearance)
            controller = Excite(config, robot, stage)
            if robot.simulated:  # before the first packet is read, which would be too old to answer by then
                controller.rehearse(stage.pose)
        gc.freeze()  # a collection among the simulator's objects could outlast the watchdog
        plans, episode, is_done = 0, None, False
        for sensors in robot:
            if sensors.latched or (episode == sensors.episode and sensors.mode != "active"):
                raise rtsim.Error(
                    "the robot is in safe mode, so excite has stopped; start it again when ready"
                )
            if sensors.mode != "active" and not controller.is_ready_at(sensors.q):
                if (plans := plans + 1) > _MAX_PLANS:
                    raise SetupError("the robot keeps moving, so no motion can be rehearsed from its pose")
                with setting_up():
                    controller.rehearse(sensors.q)
                if not robot.simulated:  # it may have moved meanwhile; in lockstep no other packet would come
                    continue
            if sensors.mode == "active" and episode != sensors.episode:
                plans, episode, is_done, end = 0, sensors.episode, False, sensors.time + config.duration
            q, dq, tau, kp, kd = controller.command(sensors)
            robot.send(q=q, dq=dq, tau=tau, kp=kp, kd=kd)
            if episode == sensors.episode and not is_done and sensors.time > end:
                is_done = True
                _log.warning("the motion is over, and excite holds the robot where it began")
