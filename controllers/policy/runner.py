"""The controller that feeds a policy, and sends its actions."""

import math
from pathlib import Path
from typing import Any

import numpy as np

import rtsim

from ..base import (
    KD_PER_KP,
    Command,
    Controller,
    Description,
    Sensors,
    drive,
    ease,
    find,
    gentle_duration,
    holding_kp,
    setting_up,
)
from .config import Bounds, Config
from .network import PolicyNetwork
from .observation import Observation
from .sizes import check_size
from .terms import Moment, Setting, known_sizes

# Training starts from poses scattered about this far from rest, and many policies cannot stand still without
# stepping, so within it the policy takes over at once.
AT_REST = 0.1  # rad
TIME_ROUNDING = 1e-6  # s


def load_network(config: Config, folder: Path) -> PolicyNetwork:
    """Open the ONNX file, relative to `folder`, and check its sizes as far as the config tells them."""
    network = PolicyNetwork(folder / config.onnx, config.state, len(config.joints))
    if (sizes := known_sizes(config.observation, len(config.joints))) is not None:
        check_size(config, sizes, network.observations)
    return network


class Policy(Controller):
    """Moves to the rest pose if need be, and then infers new joint targets once in each period.

    The files of terms that are functions are relative to `folder`.
    """

    def __init__(
        self, config: Config, robot: Description, network: PolicyNetwork, folder: Path = Path()
    ) -> None:
        self.velocity = np.array(config.velocity)  # forward, leftward, turning; may be changed at any time
        self._config = config
        self._network = network
        self._joints = find(config.joints, robot.joints, "joint", robot)
        count = len(config.joints)
        self._rest = np.full(count, config.rest)
        self._action_scale = np.full(count, config.action_scale)
        self._action_offset = (
            self._rest if config.action_offset is None else np.full(count, config.action_offset)
        )
        self._lowest, self._highest = np.full(count, -np.inf), np.full(count, np.inf)
        if isinstance(bounds := config.clip_targets, Bounds):
            self._lowest[:], self._highest[:] = bounds.min, bounds.max
        elif bounds == "range":
            self._lowest, self._highest = robot.lower[self._joints], robot.upper[self._joints]
        self._holding_kp = holding_kp(robot)
        whole_rest = np.zeros(len(robot.joints))
        whole_rest[self._joints] = self._rest
        self._observation = Observation(config, Setting(robot, whole_rest, folder))
        self._measured = False

    def steer(self, forward: float, left: float, turn: float) -> None:
        self.velocity = self._config.velocity + np.array([forward, left, turn]) * self._config.stick_velocity

    def start(self, sensors: Sensors) -> None:
        self._actions = np.zeros_like(self._rest)
        if not self._measured:  # a sensor's or a function's size shows only now, still before any command
            with setting_up():
                sizes = self._observation.measure(self._moment(sensors, 0.0, {}))
                check_size(self._config, sizes, self._network.observations)
            self._measured = True
        self._network.forget()
        self._observation.forget()
        self._memory: dict[str, Any] = {}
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
            self._infer(self._moment(sensors, time, self._memory))
        command.q[self._joints] = self._targets
        command.kp[self._joints] = self._config.kp
        command.kd[self._joints] = self._config.kd
        return command

    def _moment(self, sensors: Sensors, time: float, memory: dict[str, Any]) -> Moment:
        bounds = self._config.clip_velocity
        velocity = (
            np.array(self.velocity) if bounds is None else np.clip(self.velocity, bounds.min, bounds.max)
        )
        arrays = sensors.q[self._joints] - self._rest, sensors.dq[self._joints], self._actions, velocity
        for array in arrays:  # a user's function must not change what later terms read
            array.flags.writeable = False
        return Moment(sensors, time, *arrays, memory)

    def _infer(self, now: Moment) -> None:
        actions = self._network.infer(self._observation.observe(now))
        if not np.isfinite(actions).all():
            raise rtsim.Error(f"the policy gave an action that is not finite at {now.packet.time:.3f} s")
        limit = self._config.clip_actions
        self._actions = actions if limit is None else actions.clip(-limit, limit)
        targets = self._action_offset + self._action_scale * self._actions
        self._targets = targets.clip(self._lowest, self._highest)


def run(config: Config, endpoint: str | None, folder: Path) -> None:
    with setting_up():
        network = load_network(config, folder)
    period = None if config.every_tick else config.period
    drive(lambda robot: Policy(config, robot, network, folder), "policy", endpoint, period)
