"""Carry a board with the user: the built-in arm grips one end, and follows whoever holds the other.

The wrist hangs loose, like a ball joint. So the grip needs no great torque, the weight is shared by the lever
rule whatever it is, and the hand's direction shows where the other end has gone.
"""

import math
from pathlib import Path

import msgspec
import numpy as np

from .admittance import Damping, Mass, Speed, Threshold
from .balance import DEFAULT_PERIOD, Period
from .base import Array, Command, Description, drive, ease
from .follower import MARGIN, Follower, Wrist, clip_norm, dead_zone
from .linkage import Linkage
from .rig import Measured, Rig
from .whole_body import UP

# Elbow down and forearm upright: the wrist's three joints are then the board's yaw, pitch and roll.
BEFORE = {"shoulder_pitch": 1.631, "elbow": -1.805, "wrist_pitch": 1.745, "wrist_roll": 1.571, "finger": 0.04}
AROUND = {"shoulder_pitch": 1.644, "elbow": -1.592, "wrist_pitch": 1.518}
REACHING, CLOSING = 0.8, 0.8  # s
HALF_THICKNESS = (0.005, 0.02)  # m: fingers that stop in this range hold a board
SQUEEZE, FINGER_KD = 120.0, 2000.0  # N and N s/m for both fingers, which so close at 0.06 m/s
LOOSE_KD = 0.3  # N m s/rad

LENGTH = 1.1  # m from the wrist to the user; only the speed of levelling depends on it
LEVELLING = 4.0  # 1/s
ALIGNING = 0.25  # a share of LEVELLING: a user who holds the board's heading must be able to overrule it
NEAREST = 0.3  # m from the wrist to the arm's axis; nearer, the wrist could not bend enough
LOWEST = 0.5  # m


class Config(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """The keys of `rtsim control carry --config`. docs/controllers.md describes them."""

    mass: Mass = 4.0
    damping: Damping = 40.0
    max_speed: Speed = 0.5
    threshold: Threshold = 0.5
    period: Period = DEFAULT_PERIOD


class Carry(Rig):
    """Reaches around the board, closes the fingers, and from then on follows the user."""

    def __init__(self, config: Config, robot: Description) -> None:
        super().__init__(Linkage("arm"), robot, BEFORE)
        model, self._config = self.model, config
        self._around = self.pose(self.ready, AROUND)
        self._wrist = Wrist(model, robot, "wrist", "palm")
        self._pivot, self._palm = model.links.index("wrist"), model.links.index("palm")
        *arm, yaw, pitch, self._roll, self._finger = range(len(model.joints))
        self._loose = [yaw, pitch]
        lag = config.mass / config.damping
        self._follower = Follower(self, arm, lag)
        self._levelling = min(LEVELLING, 0.4 / lag)  # any faster, and the lag would make it overshoot

    def begin(self, q: Array) -> Array:
        # After safe mode the board may still be in the hand, which must then not open.
        pointing = self.model.place(np.zeros(3), np.eye(3), q).rotations[self._palm, :, 2]
        self._has_board = self._grips(q) and abs(pointing[2]) < 0.7
        self._follower.start(q if self._has_board else self._around)
        return q if self._has_board else self.ready

    def _grips(self, q: Array) -> bool:
        return bool(HALF_THICKNESS[0] < q[self._finger] < HALF_THICKNESS[1])

    def move(self, measured: Measured, command: Command, time: float, elapsed: float) -> None:
        if not self._has_board:
            done, speed, _ = ease(time, REACHING)
            travel = self._around - self.ready
            command.q[:], command.dq[:] = self.ready + done * travel, speed * travel
            if time < REACHING:
                return
        finger = self._finger
        command.tau[finger], command.kp[finger], command.kd[finger] = -SQUEEZE, 0.0, FINGER_KD
        if not self._has_board and time < REACHING + CLOSING:
            return

        # An empty hand stops where it is.
        desired = self._desired_velocity(measured) if self._grips(measured.q) else np.zeros(3)
        pivot = measured.placement.origins[self._pivot]
        offset = pivot - measured.placement.centres[self._pivot]
        task = measured.moves[self._pivot] + np.cross(measured.turns[self._pivot], offset)
        self._follower.follow(measured, command, task, desired, elapsed)
        self._loosen_wrist(measured, command)

    def _desired_velocity(self, measured: Measured) -> Array:
        """The velocity that yields to a pull, levels the board and points it away from the arm."""
        config, placement = self._config, measured.placement
        pivot, board = placement.origins[self._pivot], placement.rotations[self._palm, :, 2]
        radius = max(math.hypot(pivot[0], pivot[1]), 1e-3)
        outward, across = np.array([[pivot[0], pivot[1], 0.0], [-pivot[1], pivot[0], 0.0]]) / radius
        force, _ = self._wrist.felt(measured, pivot)
        out, aside = dead_zone(np.array([outward, across]) @ force, config.threshold) / config.damping
        out = max(out, self._levelling * (NEAREST - radius))
        up = self._levelling * max(LENGTH * board[2], LOWEST - pivot[2])
        aside += ALIGNING * self._levelling * (board @ across) * LENGTH * radius / (LENGTH + radius)
        return clip_norm(out * outward + aside * across + up * UP, config.max_speed)

    def _loosen_wrist(self, measured: Measured, command: Command) -> None:
        """Yaw and pitch are free until near their limits. Roll keeps the board flat."""
        q = measured.q.copy()
        side, top, _ = measured.placement.rotations[self._palm, 2]
        q[self._roll] -= math.atan2(side, top)
        q = np.clip(q, self.lower + MARGIN, self.upper - MARGIN)
        command.q[self._roll] = q[self._roll]
        for joint in self._loose:
            command.q[joint], command.kd[joint] = q[joint], LOOSE_KD
            if q[joint] == measured.q[joint]:
                command.kp[joint] = 0.0


def run(config: Config, endpoint: str | None, folder: Path) -> None:
    drive(lambda robot: Carry(config, robot), "carry", endpoint, config.period)
