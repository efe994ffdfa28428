"""Run an ONNX locomotion policy, set up from a TOML file."""

import math
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta

import rtsim

from .base import (
    KD_PER_KP,
    Array,
    Command,
    Controller,
    Description,
    Gain,
    Number,
    Sensors,
    drive,
    ease,
    find,
    first_imu,
    gentle_duration,
    holding_kp,
    rotation,
    setting_up,
)
from .network import PolicyNetwork

Seconds = Annotated[float, Meta(ge=1e-4, le=1e3)]

# Training starts from poses scattered about this far from rest, and many policies cannot stand still without
# stepping, so within it the policy takes over at once.
AT_REST = 0.1  # rad
TIME_ROUNDING = 1e-6  # s
IMU_TERMS = ("gyro", "accel", "gravity")


class Term(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """One part of the observation vector."""

    term: Literal["gyro", "accel", "gravity", "velocity", "q", "dq", "actions", "phase"]
    scale: Number | list[Number] = 1.0
    period: Seconds | None = None

    def __post_init__(self) -> None:
        if (self.term == "phase") != (self.period is not None):
            raise ValueError("the term `phase` needs a `period`, and no other term takes one")

    def size(self, joints: int) -> int:
        return {"q": joints, "dq": joints, "actions": joints, "phase": 2}.get(self.term, 3)


class Config(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """The keys of `rtsim control policy --config`. docs/controllers.md describes them."""

    onnx: str
    joints: Annotated[list[str], Meta(min_length=1)]
    observation: Annotated[list[Term], Meta(min_length=1)]
    kp: Gain | list[Gain]
    kd: Gain | list[Gain]
    rest: Number | list[Number] = 0.0
    action_scale: Number | list[Number] = 1.0
    period: Seconds = 0.02
    every_tick: bool = False
    velocity: tuple[Number, Number, Number] = (0.0, 0.0, 0.0)
    stick_velocity: tuple[Number, Number, Number] = (0.5, 0.3, 0.5)  # what a full stick adds to it
    state: dict[str, str] = {}

    def __post_init__(self) -> None:
        count = len(self.joints)
        if len(set(self.joints)) != count:
            raise ValueError("`joints` names a joint twice")
        lists = [(f"`{key}`", getattr(self, key), count) for key in ("kp", "kd", "rest", "action_scale")]
        lists += [(f"`scale` of `{term.term}`", term.scale, term.size(count)) for term in self.observation]
        for name, values, size in lists:
            if isinstance(values, list) and len(values) != size:
                raise ValueError(f"{name} has {len(values)} numbers; give one, or a list of {size}")


def load_network(config: Config, folder: Path) -> PolicyNetwork:
    """Open the ONNX file, relative to `folder`, and check its sizes against the config."""
    joints = len(config.joints)
    observations = sum(term.size(joints) for term in config.observation)
    return PolicyNetwork(folder / config.onnx, config.state, observations, joints)


class Policy(Controller):
    """Moves to the rest pose if need be, and then infers new joint targets once in each period."""

    def __init__(self, config: Config, robot: Description, network: PolicyNetwork) -> None:
        self.velocity = np.array(config.velocity)  # forward, leftward, turning; may be changed at any time
        self._config = config
        self._network = network
        self._joints = find(config.joints, robot.joints, "joint", robot)
        if any(term.term in IMU_TERMS for term in config.observation):
            self._imu = first_imu(robot)
        count = len(config.joints)
        self._rest = np.full(count, config.rest)
        self._action_scale = np.full(count, config.action_scale)
        self._scale = np.concatenate([np.full(term.size(count), term.scale) for term in config.observation])
        self._holding_kp = holding_kp(robot)

    def steer(self, forward: float, left: float, turn: float) -> None:
        self.velocity = self._config.velocity + np.array([forward, left, turn]) * self._config.stick_velocity

    def start(self, sensors: Sensors) -> None:
        self._network.forget()
        self._actions = np.zeros_like(self._rest)
        self._inferences = 0
        self._start_pose = sensors.q.copy()
        self._from = sensors.q[self._joints]
        at_rest = np.abs(self._from - self._rest).max() <= AT_REST
        self._approach = 0.0 if at_rest else gentle_duration(self._from, self._rest)

    def step(self, sensors: Sensors, time: float) -> Command:
        kp, nothing = self._holding_kp, np.zeros_like(self._start_pose)
        command = Command(self._start_pose.copy(), nothing, nothing, kp.copy(), KD_PER_KP * kp)
        if time < self._approach:  # with the holding gains, since a policy's own are too soft to stand on
            command.q[self._joints] = self._from + ease(time, self._approach)[0] * (self._rest - self._from)
            return command
        time -= self._approach
        due = math.floor((time + TIME_ROUNDING) / self._config.period) + 1
        if due > self._inferences:
            self._inferences = due
            observation = np.concatenate([self._observe(t, sensors, time) for t in self._config.observation])
            self._actions = self._network.infer(observation * self._scale)
            if not np.isfinite(self._actions).all():
                raise rtsim.Error(f"the policy gave an action that is not finite at {sensors.time:.3f} s")
        command.q[self._joints] = self._rest + self._action_scale * self._actions
        command.kp[self._joints] = self._config.kp
        command.kd[self._joints] = self._config.kd
        return command

    def _observe(self, term: Term, sensors: Sensors, time: float) -> Array:
        match term.term:
            case "gyro":
                return sensors.imu[self._imu, 4:7]
            case "accel":
                return sensors.imu[self._imu, 7:10]
            case "gravity":
                return -rotation(sensors.imu[self._imu, :4])[2, :]
            case "velocity":
                return self.velocity
            case "q":
                return np.asarray(sensors.q[self._joints] - self._rest)
            case "dq":
                return sensors.dq[self._joints]
            case "actions":
                return self._actions
            case "phase":
                assert term.period is not None
                angle = math.tau * time / term.period
                return np.array([math.sin(angle), math.cos(angle)])


def run(config: Config, endpoint: str | None, folder: Path) -> None:
    with setting_up():
        network = load_network(config, folder)
    period = None if config.every_tick else config.period
    drive(lambda robot: Policy(config, robot, network), "policy", endpoint, period)
