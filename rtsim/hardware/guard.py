"""The process that damps the robot if the bridge hangs or dies.

The bridge stamps the time of each cycle into shared memory, and holds the guard's input open. The guard
sleeps until the stamp is a watchdog time old or the input ends, and then writes through a device of its own.
It counts its heartbeats in the same memory, so that the bridge notices if the guard hangs.
"""

import contextlib
import ctypes
import mmap
import os
import pickle
import signal
import struct
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import Error, UsageError
from rtsim.base.processes import start_module
from rtsim.base.waiting import wait_for_input
from rtsim.hardware.device import Address, Device, State, read_finite
from rtsim.hardware.family import device_class
from rtsim.protocol.robot import COMMAND_ROWS

Q, KP, KD = (COMMAND_ROWS.index(row) for row in ("q", "kp", "kd"))

_OFF_DUTY = 0.0  # the stamp before the first command, and after the bridge has damped the robot itself
_STAMP, _BEATS = range(2)
_PR_SET_PDEATHSIG = 1
_READY = b"ready\n"
_SECONDS_TO_START = 60.0
_SECONDS_TO_EXIT = 20.0
_SECONDS_TO_CONNECT = 3.0
_SECONDS_BETWEEN_BEATS = 0.05
_SECONDS_TO_STALL = 0.25  # or the watchdog time, if that is longer; the guard has no real-time priority
_STILL_SPEED = 0.2  # rad/s, above the noise of a joint at rest
_STILL_SECONDS = 0.3
_MAX_SETTLING_SECONDS = 5.0


class Gains(NamedTuple):
    """In the device's order."""

    kp: Array
    kd: Array


class Orders(NamedTuple):
    """What the guard needs to damp the robot by itself."""

    address: Address
    watchdog: float
    safe: Gains
    end: Gains  # for the last writes, which park an arm
    is_exclusive: bool = False

    @property
    def seconds_to_stall(self) -> float:
        return max(self.watchdog, _SECONDS_TO_STALL)


class Damper:
    """Writes these gains alone. Joints with a `kp` are held at the first position that it reads."""

    def __init__(self, device: Device, gains: Gains) -> None:
        self._device, self._state = device, State(device)
        self._command = np.zeros((len(COMMAND_ROWS), len(device.joints)))
        self._command[KD] = gains.kd
        self._kp: Array | None = gains.kp

    def cycle(self) -> bool:
        """Read and write once, and return whether the robot was seen to move."""
        fresh = False
        with contextlib.suppress(Exception):  # a robot that cannot be read may still take commands
            fresh = read_finite(self._device, self._state)
        if fresh and self._kp is not None:
            self._command[KP] = self._kp
            self._command[Q] = np.where(self._kp > 0, self._state.q, 0.0)
            self._kp = None
        self._device.write(self._command)
        return fresh and bool(np.abs(self._state.dq).max() > _STILL_SPEED)

    def settle(self, each_cycle: Callable[[], None] = lambda: None) -> None:
        """Damp until the robot has come to rest. Raises only if the last write has failed too."""
        began = moved = now = time.monotonic()
        failure: Exception | None = None
        while now - moved < _STILL_SECONDS and now - began < _MAX_SETTLING_SECONDS:
            try:
                if self.cycle() or failure:
                    moved = now
                failure = None
            except (Error, OSError) as error:
                failure = error
            each_cycle()
            time.sleep(max(0.0, now + self._device.dt - time.monotonic()))
            now = time.monotonic()
        if failure:
            raise failure


def _shared_in(descriptor: int) -> "memoryview[float]":
    return memoryview(mmap.mmap(descriptor, 16)).cast("d")


class Guard:
    """The bridge's handle on the guard's process, which keeps the descriptor `lock` open while it lives."""

    def __init__(self, kind: str, lock: int) -> None:
        memory = os.memfd_create("rtsim-guard")
        os.ftruncate(memory, 16)
        self._shared = _shared_in(memory)
        self._beats = self._silence = self._asked_at = 0.0
        self._seconds_to_stall = _SECONDS_TO_STALL
        # Its session is its own, so neither Ctrl-Z nor a closed terminal reaches it.
        self._process = start_module(
            __name__, kind, memory, os.getpid(), stdout=subprocess.PIPE, descriptors=(memory, lock)
        )
        os.close(memory)

    def brief(self, orders: Orders) -> None:
        """Send the guard its orders, and return once it is ready."""
        process, self._seconds_to_stall = self._process, orders.seconds_to_stall
        assert process.stdin is not None and process.stdout is not None
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(pickle.dumps(orders))
            process.stdin.flush()
        has_answered = wait_for_input([process.stdout.fileno()], _SECONDS_TO_START)
        answer = process.stdout.readline() if has_answered else b""
        if answer != _READY:
            raise UsageError(f"the guard process did not start: {answer.decode().strip() or 'no answer'}")

    def stamp(self, now: float) -> None:
        """Show that the bridge is alive. The guard damps the robot one watchdog time after the last stamp."""
        self._shared[_STAMP] = now

    def stand_down(self) -> None:
        """Tell the guard that the robot is damped already, so that it writes nothing."""
        self._shared[_STAMP] = _OFF_DUTY

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def is_stalled(self) -> bool:
        """Ask this often. A long gap counts for little, since the whole computer may have stood still."""
        now, beats = time.monotonic(), self._shared[_BEATS]
        gap = min(now - self._asked_at, self._seconds_to_stall / 2)
        self._silence = self._silence + gap if beats == self._beats else 0.0
        self._beats, self._asked_at = beats, now
        return self._silence >= self._seconds_to_stall

    def close(self) -> None:
        """End the guard. Unless `stand_down` was called, it first damps the robot."""
        if self._shared[_STAMP] == _OFF_DUTY:
            self._process.kill()
        try:
            self._process.communicate(timeout=_SECONDS_TO_EXIT)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.communicate()


class _Alarm:
    """Has the kernel send SIGCONT to a guard that has been stopped: after a time, and if the bridge dies."""

    def __init__(self) -> None:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGCONT))
        self._library, self._timer = ctypes.CDLL("librt.so.1", use_errno=True), ctypes.c_void_p()
        event = struct.pack("Pii", 0, signal.SIGCONT, 0).ljust(64, b"\0")  # a sigevent of SIGEV_SIGNAL
        if self._library.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(self._timer)):
            raise OSError(ctypes.get_errno(), "cannot create a timer")

    def put_off(self, seconds: float) -> None:
        """It rings after this time, and then as often."""
        span = struct.pack("ll", *divmod(int(seconds * 1e9), 1_000_000_000))
        self._library.timer_settime(self._timer, 0, 2 * span, None)


def _connect(orders: Orders) -> Device:
    device = device_class(orders.address.kind)(orders.address)
    try:
        device.claim(orders.watchdog)
    except BaseException:
        device.close()
        raise
    return device


def _take_over(orders: Orders) -> Device:
    """A robot needs a moment to see that its only connection is gone."""
    deadline = time.monotonic() + _SECONDS_TO_CONNECT
    while time.monotonic() < deadline:
        with contextlib.suppress(Error, OSError):
            return _connect(orders)
        time.sleep(0.005)
    return _connect(orders)


def _watch(
    device: Device | None, orders: Orders, shared: "memoryview[float]", beat: Callable[[], None]
) -> bool:
    """Damp while the bridge hangs, until it is gone. Without a device, return true as soon as it hangs."""
    damper = None
    while True:
        beat()
        now, stamped = time.monotonic(), shared[_STAMP]
        due = (now if stamped == _OFF_DUTY else stamped) + orders.watchdog
        if now < due:
            damper = None  # a bridge that wakes from a stall sees the gap, and goes to safe mode itself
        elif device is None:
            return not wait_for_input([sys.stdin.fileno()], 0.0)
        else:
            damper = damper or Damper(device, orders.safe)
            with contextlib.suppress(Error, OSError):  # nobody else is left to try again
                damper.cycle()
            due = now + device.dt
        if wait_for_input(
            [sys.stdin.fileno()], min(max(0.0, due - time.monotonic()), _SECONDS_BETWEEN_BEATS)
        ):
            return False


def _guard(
    device: Device | None, orders: Orders, shared: "memoryview[float]", bridge: int, beat: Callable[[], None]
) -> None:
    with contextlib.ExitStack() as stack:
        if device is not None:
            stack.callback(device.close)
        if (has_hung := _watch(device, orders, shared, beat)) and os.getppid() == bridge:
            os.kill(bridge, signal.SIGKILL)  # nothing else frees the robot's only connection
            wait_for_input([sys.stdin.fileno()], _SECONDS_TO_CONNECT)
        if shared[_STAMP] == _OFF_DUTY:
            return
        device = device or stack.enter_context(contextlib.closing(_take_over(orders)))
        Damper(device, orders.end).settle()
        device.release()
    what = "hung and was killed" if has_hung else "is gone"
    print(f"rtsim: the bridge {what}, and its guard has damped the robot", file=sys.stderr)


def _main(kind: str, memory: int, bridge: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # a service manager signals the bridge and the guard together
    warnings.simplefilter("ignore")  # the bridge has shown the same ones
    answer = os.dup(1)
    os.dup2(2, 1)  # whatever a vendor's library prints is not the answer
    try:
        device_class(kind)  # its import is slow, and the bridge is busy connecting anyway
        orders: Orders = pickle.load(sys.stdin.buffer)
        shared, alarm = _shared_in(memory), _Alarm()
        device = None if orders.is_exclusive else _connect(orders)
    except EOFError:
        return
    except (Error, OSError) as error:
        os.write(answer, f"{error}\n".encode())
        return

    def beat() -> None:
        shared[_BEATS] += 1
        alarm.put_off(3 * orders.seconds_to_stall)  # the bridge must have noticed by then

    beat()
    os.write(answer, _READY)
    _guard(device, orders, shared, bridge, beat)


if __name__ == "__main__":
    try:
        _main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
    except (Error, OSError) as error:
        sys.exit(f"rtsim: the guard has failed: {error}")
