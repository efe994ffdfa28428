"""A controller's command, as it is written to a device."""

import math

import numpy as np

from rtsim.base.arrays import Array
from rtsim.hardware.sensing import Measured
from rtsim.hardware.wiring import Wiring
from rtsim.protocol.robot import COMMAND_ROWS

TAU, Q, DQ, KP, KD = range(len(COMMAND_ROWS))
_MAX_MAGNITUDE = 1e6  # keeps a command, and the torque that it asks for, finite as float32


class Driving:
    """Holds the joints that are not driven, and keeps the others within their efforts and `targets`."""

    def __init__(self, wiring: Wiring, measured: Measured, targets: Array) -> None:
        self._measured, self._driven = measured, len(wiring.description.joints)
        self._to_device = np.argsort(wiring.order)
        self._targets = self._reach = targets
        self._has_targets = bool(np.isfinite(targets).any())
        self._asked = np.zeros((len(COMMAND_ROWS), len(wiring.order)))
        self._asked[KP:] = wiring.gains["hold_kp"], wiring.gains["hold_kd"]
        self._position_only = np.flatnonzero(wiring.position_only[: self._driven])
        self._kept = np.full(len(self._position_only), math.nan)  # where each stood when its kp became 0
        efforts = np.where(wiring.position_only, math.inf, wiring.effort)
        self._checked = (measured.q.data, measured.dq.data, efforts.tolist(), wiring.order.tolist())
        self._loaded = wiring.order[: self._driven] if wiring.cancels_gravity else None
        self._prepared: tuple[list[list[float]], Array] | None = None
        self.cut_targets = 0  # the commands with a target out of range

    def ask(self, command: Array) -> None:
        driven = self._asked[:, : self._driven]
        np.minimum(np.maximum(command, -_MAX_MAGNITUDE), _MAX_MAGNITUDE, out=driven)
        self._prepared = None

    def begin(self) -> None:
        """A controller takes over. After a safe mode the joints have sunk, and must not snap back."""
        q = self._measured.q
        self._asked[Q, self._driven :] = q[self._driven :]
        self._reach = np.array([np.minimum(self._targets[0], q), np.maximum(self._targets[1], q)])
        self._kept[:], self._prepared = math.nan, None

    @property
    def is_impossible(self) -> bool:
        """Whether a joint that only follows positions is asked for a torque or a speed instead."""
        if not len(self._position_only):
            return False
        tau, _, dq, kp, kd = self._asked[:, self._position_only]
        return bool(((kp == 0) & ((tau != 0) | (kd * dq != 0))).any())

    def _prepare(self) -> tuple[list[list[float]], Array]:
        command = self._asked.copy()
        if self._has_targets:
            targets = np.minimum(np.maximum(command[Q], self._reach[0]), self._reach[1])
            if np.count_nonzero(is_cut := (targets != command[Q]) & (command[KP] > 0)):
                command[Q, is_cut] = targets[is_cut]
                self.cut_targets += 1
        if len(joints := self._position_only):
            is_free, kept = command[KP, joints] == 0, self._kept
            kept[:] = np.where(is_free, np.where(np.isnan(kept), self._measured.q[joints], kept), math.nan)
            command[Q, joints[is_free]], command[KP, joints[is_free]] = kept[is_free], 1.0
        return command.T.tolist(), command.take(self._to_device, axis=1)

    def command(self) -> Array:
        """In the device's order, scaled so that no joint is asked for more than its effort.

        The motors close the loop themselves, so tau and both gains are scaled. Each cycle starts with cold
        caches, in which plain Python is faster than a row of NumPy calls.
        """
        if self._prepared is None:
            self._prepared = self._prepare()
        by_joint, command = self._prepared
        for (tau, q, dq, kp, kd), q_now, dq_now, effort, column in zip(by_joint, *self._checked, strict=True):
            if (size := abs(tau + kp * (q - q_now) + kd * (dq - dq_now))) > effort:
                command, scale = command.copy(), effort / size
                command[:, column] = scale * tau, q, dq, scale * kp, scale * kd
        if self._loaded is not None:
            command = command.copy()
            command[TAU, self._loaded] -= self._measured.gravity[: self._driven]
        return command
