"""A real robot as a back end of the server."""

import hashlib
import math
import socket
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import Error, UsageError
from rtsim.hardware.device import Address, Device, State, read_finite
from rtsim.hardware.family import device_class
from rtsim.hardware.guard import KP, Damper, Guard, Orders, Q
from rtsim.hardware.wiring import Wiring
from rtsim.protocol.robot import ACTIVE, COMMAND_ROWS, Readings
from rtsim.scene.models import SceneModel
from rtsim.server.backend import Backend
from rtsim.tick.robot import Robot

_SECONDS_TO_FIRST_STATE = 5.0
_SECONDS_BETWEEN_GUARD_CHECKS = 0.02
_SECONDS_TO_RELEASE = 2.0
_MAX_MAGNITUDE = 1e6  # keeps a command, and the torque that it asks for, finite as float32


class Bridge(Backend, Robot):
    """Serves one real robot: each step reads its device, and writes the command or the safe gains.

    The bridge's own arrays have the driven joints in packet order, and then the held ones.
    """

    def __init__(self, address: Address, model: SceneModel | None = None, *, read_only: bool = False) -> None:
        if sys.platform != "linux":
            raise UsageError("rtsim hardware needs Linux")
        opener = device_class(address.kind)
        with ExitStack() as stack:
            self._guard = None
            if not (read_only and opener.shared_reading):
                lock = stack.enter_context(_lock(address))
                if not read_only:
                    self._guard = stack.enter_context(closing(Guard(address.kind, lock.fileno())))
            try:
                self._device = device = stack.enter_context(closing(opener(address)))
                self.wiring = Wiring(address.kind, device, model, read_only)
                self._lay_out(device, self.wiring)
                self._orders = Orders(address, self._watchdog, *self._safe[KP:, self._to_device])
                self._await_state(address)
                if self._guard is not None:
                    device.claim(self._watchdog)
                    self._guard.brief(self._orders)
                    self._await_state(address)
            except OSError as error:
                raise UsageError(f"{address.interface}: {error.strerror or error}") from None
            except Error as error:
                raise UsageError(str(error)) from None
            self._resources = stack.pop_all()

    def _lay_out(self, device: Device, wiring: Wiring) -> None:
        self.dt, self.robots, self.description = device.dt, [self], wiring.description
        self._watchdog = self.description.watchdog
        self._stale_after = self._watchdog - self.dt / 2  # so that jitter does not cost a whole cycle
        count, self._driven = len(device.joints), len(self.description.joints)
        self._state = State(device)
        self._numbers = np.zeros_like(self._state.numbers)
        self._from_device = np.arange(len(self._numbers))
        self._from_device[: 3 * count] = np.concatenate([wiring.order + row * count for row in range(3)])
        self._to_device = np.argsort(wiring.order)
        joints, others = self._numbers[: 3 * count].reshape(3, count), self._numbers[3 * count :]
        self._q = joints[0]
        imu, wrench, axes = np.split(others, np.cumsum([len(self._state.imu), len(self._state.wrench)]))
        sensed = imu, wrench, axes, others[: len(imu) + len(wrench)]
        self.readings = Readings._make([*joints[:, : self._driven], *sensed])
        self.with_held = Readings._make([*joints, *sensed])

        self._command, self._safe = np.zeros((2, len(COMMAND_ROWS), count))
        self._prepared: tuple[list[list[float]], Array] | None = None
        self._command[KP:] = wiring.gains["hold_kp"], wiring.gains["hold_kd"]
        self._safe[KP:] = wiring.gains["safe_kp"], wiring.gains["safe_kd"]
        self._checked = (self._q.data, joints[1].data, wiring.effort.tolist(), wiring.order.tolist())
        self._is_driving = False
        self._last_write: float | None = None  # None until the first command
        self._first_cycle = math.inf
        self._last_state = self._stalled_until = self._next_guard_check = -math.inf
        self._states = self._commands = 0
        self._failures: list[str] = []

    def _await_state(self, address: Address) -> None:
        deadline = time.monotonic() + _SECONDS_TO_FIRST_STATE
        while not self._read():
            if time.monotonic() > deadline:
                raise UsageError(f"no valid state came from the robot on {address.interface}")
            time.sleep(self.dt)

    def drive(self, command: Array) -> None:
        driven = self._command[:, : self._driven]
        np.minimum(np.maximum(command, -_MAX_MAGNITUDE), _MAX_MAGNITUDE, out=driven)
        self._prepared = None

    def set_mode(self, mode: str, reason: str) -> None:
        if mode != ACTIVE:
            self._stop_driving()
        elif self.trouble is None and not self._is_driving:
            # After a safe mode the held joints have sunk, and must not snap back.
            self._command[Q, self._driven :] = self._q[self._driven :]
            self._is_driving, self._prepared = True, None

    def _stop_driving(self) -> None:
        if self._is_driving:
            self._is_driving = False
            self._hold_here()

    def _hold_here(self) -> None:
        self._safe[Q] = np.where(self._safe[KP] > 0, self._q, 0.0)

    def idle(self) -> None:
        self.step()

    def step(self) -> None:
        """One cycle: read the state, look for trouble and write. Raises if the robot or the guard is lost."""
        try:
            self._read()
            now = time.monotonic()
            self._look_for_trouble(now)
            if self._is_driving or self._last_write is not None:
                self._write(now)
        except OSError as error:
            raise Error(f"lost the robot: {error.strerror or error}") from None
        if now >= self._next_guard_check and self._guard is not None:
            self._next_guard_check = now + _SECONDS_BETWEEN_GUARD_CHECKS
            if not self._guard.is_alive():
                raise Error("the guard process has ended, and the robot is not driven without one")

    def _read(self) -> bool:
        if not read_finite(self._device, self._state):
            return False
        self._state.numbers.take(self._from_device, out=self._numbers, mode="clip")
        self.buttons = self._state.buttons
        now = time.monotonic()
        if now - self._last_state >= self._stale_after:
            self._hold_here()  # it may have sunk unseen, and must not snap back
        self._last_state = now
        self._states += 1
        return True

    def _look_for_trouble(self, now: float) -> None:
        self._first_cycle = min(self._first_cycle, now)  # time before the first cycle is not silence
        if self._last_write is not None and now - self._last_write >= self._watchdog:
            self._stalled_until = now + self._watchdog  # the guard has been damping
        if now < self._stalled_until:
            self.trouble = "bridge-stalled"
        elif now - max(self._last_state, self._first_cycle) >= self._stale_after:
            self.trouble = "stale-state"
        else:
            self.trouble = self._state.trouble
        if self.trouble is not None:
            self._stop_driving()

    def _write(self, now: float) -> None:
        assert self._guard is not None
        self._guard.stamp(now)  # first, so that no command goes out unguarded
        self._last_write = now
        self._device.write(self._within_effort() if self._is_driving else self._safe[:, self._to_device])
        self._commands += 1

    def _within_effort(self) -> Array:
        """The command in the device's order, scaled so that no joint is asked for more than its effort.

        The motors close the loop themselves, so tau and both gains are scaled. Each cycle starts with cold
        caches, in which plain Python is faster than a row of NumPy calls.
        """
        if self._prepared is None:
            self._prepared = self._command.T.tolist(), self._command.take(self._to_device, axis=1)
        by_joint, command = self._prepared
        for (tau, q, dq, kp, kd), q_now, dq_now, effort, column in zip(by_joint, *self._checked, strict=True):
            if (size := abs(tau + kp * (q - q_now) + kd * (dq - dq_now))) > effort:
                command, scale = command.copy(), effort / size
                command[:, column] = scale * tau, q, dq, scale * kp, scale * kd
        return command

    def close(self) -> None:
        """Damp the robot until it is at rest, and release it. If that fails, the guard takes over."""
        with self._resources:
            guard = self._guard
            if guard is None or self._last_write is None:
                return
            try:
                self._stop_driving()
                self._write(time.monotonic())
                Damper(self._device, self._orders).settle(lambda: guard.stamp(time.monotonic()))
                guard.stamp(time.monotonic() + _SECONDS_TO_RELEASE)  # its writes would undo a slow release
                self._device.release()
            except (Error, OSError) as error:
                self._failures.append(f"the robot may not have been damped at the end: {error}")
            else:
                guard.stand_down()

    def results(self) -> dict[str, object]:
        counts = {"states": self._states, "commands": self._commands, **self._device.counts()}
        return {"hardware": counts, "failures": self._failures}


def _lock(address: Address) -> socket.socket:
    """Claim the robot with an abstract socket, which is freed once the bridge and its guard have ended."""
    path = Path(address.interface)
    place = f"{path.resolve() if '/' in address.interface else path} {address.domain}"
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(b"\0rtsim-hardware-" + hashlib.sha256(place.encode(errors="replace")).hexdigest().encode())
    except OSError:
        lock.close()
        raise UsageError(f"another rtsim hardware, or its guard, is using {address.interface}") from None
    return lock
