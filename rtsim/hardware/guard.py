"""The process that damps the robot if the bridge hangs or dies.

The bridge stamps the time of each cycle into shared memory, and holds the guard's input open. The guard
sleeps until the stamp is a watchdog time old or the input ends, and then writes through a device of its own.
"""

import contextlib
import mmap
import os
import pickle
import signal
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
_READY = b"ready\n"
_SECONDS_TO_START = 60.0
_SECONDS_TO_EXIT = 10.0
_STILL_SPEED = 0.2  # rad/s, above the noise of a joint at rest
_STILL_SECONDS = 0.3
_MAX_SETTLING_SECONDS = 5.0


class Orders(NamedTuple):
    """What the guard needs to damp the robot by itself. The gains are in the device's order."""

    address: Address
    watchdog: float
    safe_kp: Array
    safe_kd: Array


class Damper:
    """Writes the safe gains. Joints with a `safe_kp` are held at the first position that it reads."""

    def __init__(self, device: Device, orders: Orders) -> None:
        self._device, self._state = device, State(device)
        self._command = np.zeros((len(COMMAND_ROWS), len(device.joints)))
        self._command[KD] = orders.safe_kd
        self._kp: Array | None = orders.safe_kp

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


def _stamp_in(descriptor: int) -> "memoryview[float]":
    return memoryview(mmap.mmap(descriptor, 8)).cast("d")


class Guard:
    """The bridge's handle on the guard's process, which keeps the descriptor `lock` open while it lives."""

    def __init__(self, kind: str, lock: int) -> None:
        memory = os.memfd_create("rtsim-guard")
        os.ftruncate(memory, 8)
        self._stamp = _stamp_in(memory)
        # Its session is its own, so neither Ctrl-Z nor a closed terminal reaches it.
        self._process = start_module(
            __name__, kind, memory, stdout=subprocess.PIPE, descriptors=(memory, lock)
        )
        os.close(memory)

    def brief(self, orders: Orders) -> None:
        """Send the guard its orders, and return once it is connected to the robot."""
        process = self._process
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
        self._stamp[0] = now

    def stand_down(self) -> None:
        """Tell the guard that the robot is damped already, so that it writes nothing."""
        self._stamp[0] = _OFF_DUTY

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        """End the guard. Unless `stand_down` was called, it first damps the robot."""
        if self._stamp[0] == _OFF_DUTY:
            self._process.kill()
        try:
            self._process.communicate(timeout=_SECONDS_TO_EXIT)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.communicate()


def _watch(device: Device, orders: Orders, stamp: "memoryview[float]") -> None:
    damper = None
    while True:
        now, stamped = time.monotonic(), stamp[0]
        due = (now if stamped == _OFF_DUTY else stamped) + orders.watchdog
        if now < due:
            damper = None  # a bridge that wakes from a stall sees the gap, and goes to safe mode itself
        else:
            damper = damper or Damper(device, orders)
            with contextlib.suppress(Error, OSError):  # nobody else is left to try again
                damper.cycle()
            due = now + device.dt
        if wait_for_input([sys.stdin.fileno()], max(0.0, due - time.monotonic())):
            break
    if stamp[0] != _OFF_DUTY:
        (damper or Damper(device, orders)).settle()
        device.release()
        print("rtsim: the bridge is gone, and its guard has damped the robot", file=sys.stderr)


def _main(kind: str, memory: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # a service manager signals the bridge and the guard together
    warnings.simplefilter("ignore")  # the bridge has shown the same ones
    answer = os.dup(1)
    os.dup2(2, 1)  # whatever a vendor's library prints is not the answer
    try:
        opener = device_class(kind)
        orders: Orders = pickle.load(sys.stdin.buffer)
        device = opener(orders.address)
        device.claim(orders.watchdog)
    except EOFError:
        return
    except (Error, OSError) as error:
        os.write(answer, f"{error}\n".encode())
        return
    with contextlib.closing(device):
        os.write(answer, _READY)
        _watch(device, orders, _stamp_in(memory))


if __name__ == "__main__":
    try:
        _main(sys.argv[1], int(sys.argv[2]))
    except (Error, OSError) as error:
        sys.exit(f"rtsim: the guard has failed: {error}")
