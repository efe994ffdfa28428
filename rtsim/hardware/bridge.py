"""A real robot as a back end of the server."""

import hashlib
import math
import socket
import sys
import time
import warnings
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.console import warn
from rtsim.base.errors import Error, UsageError
from rtsim.hardware.device import Address, Device, State, read_finite
from rtsim.hardware.driving import KP, Driving, Q
from rtsim.hardware.family import device_class
from rtsim.hardware.guard import Damper, Gains, Guard, Orders
from rtsim.hardware.mistakes import arrays_kept, require_sound
from rtsim.hardware.ranges import enforce_ranges, unlimited
from rtsim.hardware.sensing import Measured
from rtsim.hardware.wiring import Wiring, expected_of
from rtsim.protocol.robot import ACTIVE, COMMAND_ROWS
from rtsim.scene.models import SceneModel
from rtsim.server.backend import Backend
from rtsim.tick.robot import Robot

_SECONDS_TO_FIRST_STATE = 5.0
_SECONDS_BETWEEN_GUARD_CHECKS = 0.02
_SECONDS_TO_RELEASE = 2.0
_SECONDS_OF_GRACE = 1.0


class Bridge(Backend, Robot):
    """Serves one real robot: each step reads its device, and writes the command or the safe gains.

    The bridge's own arrays have the driven joints in packet order, and then the held ones.
    """

    def __init__(self, address: Address, model: SceneModel | None = None, *, read_only: bool = False) -> None:
        if sys.platform != "linux":
            raise UsageError("rtsim hardware needs Linux")
        opener = device_class(address.kind)
        address = address if model is None else replace(address, expected=expected_of(model))
        with ExitStack() as stack:
            self._guard = None
            if not (read_only and opener.shared_reading):
                lock = stack.enter_context(_lock(address))
                if not read_only:
                    self._guard = stack.enter_context(closing(Guard(address.kind, lock.fileno())))
            try:
                self._device = device = stack.enter_context(closing(opener(address)))
                require_sound(address.kind, device)
                self.wiring = Wiring(address.kind, device, model, read_only)
                self._lay_out(device, self.wiring)
                self._await_state(address)
                self._verify(model)
                ranges = unlimited(self.wiring)
                if self._guard is not None:
                    ranges = enforce_ranges(self.wiring, model, self._measured.q) if model else ranges
                    device.claim(self._watchdog)
                    self._orders = self._orders_for(address)
                    self._guard.brief(self._orders)
                    self._await_state(address)
                self.description = replace(self.description, limits=ranges.limits)
                self._driving = Driving(self.wiring, self._measured, ranges.targets)
            except OSError as error:
                raise UsageError(f"{address.interface}: {error.strerror or error}") from None
            except Error as error:
                raise UsageError(str(error)) from None
            self._resources = stack.pop_all()

    def _lay_out(self, device: Device, wiring: Wiring) -> None:
        self.dt, self.robots, self.description = device.dt, [self], wiring.description
        self.compensates_gravity = wiring.compensates_gravity and not wiring.cancels_gravity
        self._watchdog = self.description.watchdog
        self._stale_after = self._watchdog - self.dt / 2  # so that jitter does not cost a whole cycle
        self._state, self._to_device = State(device), np.argsort(wiring.order)
        driven = len(self.description.joints)
        self._measured = Measured(device, wiring.order, driven, wiring.sensors, wiring.cancels_gravity)
        self.readings, self.with_held = self._measured.readings, self._measured.with_held
        self._safe = np.zeros((len(COMMAND_ROWS), len(device.joints)))
        self._safe[KP:] = wiring.gains["safe_kp"], wiring.gains["safe_kd"]
        self._is_driving = self._is_guard_stalled = False
        self._last_write: float | None = None  # None until the first command
        self._first_cycle = math.inf
        self._last_state = self._stalled_until = self._next_guard_check = -math.inf
        self._states = self._commands = 0
        self._outputs: dict[str, float] = {}  # those that the next cycle writes
        self._failures: list[str] = []

    def _verify(self, model: SceneModel | None) -> None:
        try:
            self._device.verify(self._state, model)
        except Error as doubt:
            if self._guard is not None:
                raise
            warnings.warn(str(doubt), stacklevel=2)  # read-only mode is how a user looks into it

    def _orders_for(self, address: Address) -> Orders:
        gains = {key: values[self._to_device] for key, values in self.wiring.gains.items()}
        safe, end = (Gains(gains[f"{when}_kp"], gains[f"{when}_kd"]) for when in ("safe", "end"))
        return Orders(replace(address, is_guard=True), self._watchdog, safe, end, self._device.exclusive)

    def _await_state(self, address: Address) -> None:
        deadline = time.monotonic() + _SECONDS_TO_FIRST_STATE
        with arrays_kept(address.kind, self._state):
            while not self._read():
                if time.monotonic() > deadline:
                    raise UsageError(f"no valid state came from the robot on {address.interface}")
                time.sleep(self.dt)

    def drive(self, command: Array) -> None:
        self._driving.ask(command)

    def set_mode(self, mode: str, reason: str) -> None:
        if mode != ACTIVE:
            self._stop_driving()
        elif self.trouble is None and not self._is_driving:
            self._driving.begin()
            self._is_driving = True

    def set_output(self, name: str, value: float) -> None:
        self._outputs[name] = value

    def _stop_driving(self) -> None:
        self._outputs.clear()
        if self._is_driving:
            self._is_driving = False
            self._hold_here()

    def _hold_here(self) -> None:
        self._safe[Q] = np.where(self._safe[KP] > 0, self._measured.q, 0.0)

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
            self._is_guard_stalled = self._guard.is_stalled()

    def _read(self) -> bool:
        if not read_finite(self._device, self._state):
            return False
        self._measured.take(self._state)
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
        elif self._is_guard_stalled:
            self.trouble = "guard-stalled"
        elif self._is_driving and self._driving.is_impossible:
            self.trouble = "position-only"
        else:
            self.trouble = self._state.trouble
        if self.trouble is not None:
            self._stop_driving()

    def _write(self, now: float) -> None:
        assert self._guard is not None
        self._guard.stamp(now)  # first, so that no command goes out unguarded
        self._last_write = now
        self._device.write(self._driving.command() if self._is_driving else self._safe[:, self._to_device])
        self._commands += 1
        if self._device.exclusive and not self._is_driving:
            self._guard.stamp(now + _SECONDS_OF_GRACE)  # it is damped, and the guard would kill
        while self._outputs and self._is_driving:
            self._device.write_output(*self._outputs.popitem())

    def close(self) -> None:
        """Damp the robot until it is at rest, and release it. If that fails, the guard takes over."""
        try:
            with self._resources:
                if self._guard is not None and self._last_write is not None:
                    self._bring_to_rest(self._guard)
        except OSError as error:
            raise Error(f"cannot disconnect from the robot: {error.strerror or error}") from None

    def _bring_to_rest(self, guard: Guard) -> None:
        try:
            self._stop_driving()
            self._write(time.monotonic())
            grace = _SECONDS_OF_GRACE if self._device.exclusive else 0.0
            Damper(self._device, self._orders.end).settle(lambda: guard.stamp(time.monotonic() + grace))
            guard.stamp(time.monotonic() + _SECONDS_TO_RELEASE)  # its writes would undo a slow release
            self._device.release()
        except (Error, OSError) as error:
            self._failures.append(f"the robot may not have been damped at the end: {error}")
            if self._device.exclusive:  # the guard can take over only once the device is closed
                guard.stamp(time.monotonic() + _SECONDS_TO_RELEASE)
        else:
            guard.stand_down()

    def results(self) -> dict[str, object]:
        # JSON takes none of NumPy's integers.
        own = {name: int(count) for name, count in self._device.counts().items()}
        counts = {"states": self._states, "commands": self._commands, **own}
        if cut := self._driving.cut_targets:
            counts["cut_targets"] = cut
            warn(f"{cut} commands had a target outside a joint's range, which was cut short")
        return {"hardware": counts, "failures": self._failures}


def _lock(address: Address) -> socket.socket:
    """Claim the robot with an abstract socket, which is freed once the bridge and its guard have ended."""
    is_file = "/" in address.interface and "://" not in address.interface
    place = f"{address.port.resolve() if is_file else address.interface} {address.domain}"
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(b"\0rtsim-hardware-" + hashlib.sha256(place.encode(errors="replace")).hexdigest().encode())
    except OSError:
        lock.close()
        raise UsageError(f"another rtsim hardware, or its guard, is using {address.interface}") from None
    return lock
