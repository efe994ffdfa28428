"""The process that answers a Franka through libfranka, in step with the robot's own clock.

The robot drops a command that does not answer its newest state within the millisecond, and pylibfranka holds
the interpreter while it waits for one. So this loop cannot be the bridge's. It applies the gains of the
bridge's last order to each state, as a drive would.
"""

import contextlib
import os
import signal
import socket
import sys
import time
from typing import Any

import numpy as np

from rtsim.base.arrays import Array
from rtsim.hardware.franka.protocol import EFFORT, MAX_TORQUE_STEP

# An order that is not `drives` hands the arm back to the robot, which then holds it.
ORDER = np.dtype([("drives", "?"), ("reflexes", "i8"), ("watchdog", "f8"), ("rows", "f8", (5, 7))])
REPORT = np.dtype(
    [
        ("time", "f8"),
        *((name, "f8", (7,)) for name in ("q", "dq", "tau", "gravity")),
        *((name, "i8") for name in ("reflexes", "lost", "rate_limited")),
        ("success_rate", "f8"),
        ("drives", "?"),
        ("mode", "S32"),
        ("reflex", "S64"),  # the last one's name
        ("failure", "S400"),  # libfranka's message, after which the process ends
    ]
)
# The whole of either would be a reflex.
_TORQUE_STEP, _SENSOR_RANGE = 0.99 * MAX_TORQUE_STEP, 0.98 * EFFORT
_SECONDS_TO_CONNECT = 20


def limited(tau: Array, last: Array, gravity: Array) -> tuple[Array, bool]:
    """The nearest torque that the robot takes after the `last`, and whether its rate had to be cut."""
    tau = np.minimum(np.maximum(tau, -_SENSOR_RANGE - gravity), _SENSOR_RANGE - gravity)
    reachable = np.minimum(np.maximum(tau, last - _TORQUE_STEP), last + _TORQUE_STEP)
    return reachable, bool(np.count_nonzero(reachable - tau))


class _Servo:
    def __init__(self, library: Any, host: str, bridge: socket.socket) -> None:
        self._library, self._bridge = library, bridge
        self._robot = library.Robot(host, library.RealtimeConfig.kIgnore)
        self._model = self._robot.load_model()
        self._control: Any = None
        self._order, self._report = np.zeros((), ORDER), np.zeros((), REPORT)
        self._ordered_at, self._is_wanted = 0.0, True

    def run(self) -> None:
        while self._is_wanted or self._control is not None:
            try:
                self._cycle()
            except self._library.ControlException as error:
                names = str(error).split('"')  # a reflex has its errors in quotes
                self._give_up(names[1] if "reflex!" in names[0] and len(names) > 1 else "motion-aborted")

    def _give_up(self, cause: str) -> None:
        self._control, self._report["reflex"] = None, cause
        self._report["reflexes"] += 1

    def _cycle(self) -> None:
        report = self._report
        if self._control is None:
            state = self._robot.read_once()
        else:
            state, period = self._control.readOnce()
            report["lost"] += max(round(period.to_sec() * 1000) - 1, 0)
        q, dq, gravity = np.array(state.q), np.array(state.dq), np.array(self._model.gravity(state))
        self._take_orders()
        # An order from before a reflex, or from a bridge that hangs, must not move the arm.
        order = self._order
        is_stale = time.monotonic() - self._ordered_at > 2 * order["watchdog"]
        drives = self._is_wanted and order["drives"] and order["reflexes"] == report["reflexes"]
        if self._control is not None:
            tau, q_target, dq_target, kp, kd = order["rows"]
            last = np.array(state.tau_J_d)
            tau, was_cut = limited(tau + kp * (q_target - q) + kd * (dq_target - dq), last, gravity)
            torques = self._library.Torques(tau.tolist())
            torques.motion_finished = is_last = bool(is_stale or not drives)
            self._control.writeOnce(torques)
            report["rate_limited"] += was_cut and not is_last
            if is_last:
                self._control = None
                if drives:
                    self._give_up("bridge-stalled")
        elif drives and not is_stale and state.robot_mode.name in ("Idle", "Reflex"):
            self._start(state.robot_mode.name == "Reflex")
        report["q"], report["dq"], report["gravity"] = q, dq, gravity
        report["tau"], report["mode"] = state.tau_J - gravity, state.robot_mode.name
        report["success_rate"], report["drives"] = (
            state.control_command_success_rate,
            self._control is not None,
        )
        report["time"] = time.monotonic()
        with contextlib.suppress(BlockingIOError, ConnectionError):
            self._bridge.send(report.tobytes())

    def _start(self, needs_recovery: bool) -> None:
        try:
            if needs_recovery:
                self._robot.automatic_error_recovery()
            self._control = self._robot.start_torque_control()
        except self._library.CommandException:
            self._give_up("motion-refused")

    def _take_orders(self) -> None:
        try:
            while data := self._bridge.recv(ORDER.itemsize):
                self._order, self._ordered_at = np.frombuffer(data, ORDER)[0], time.monotonic()
        except BlockingIOError:
            return
        except ConnectionError:
            pass
        self._is_wanted = False


def _main(host: str, descriptor: int) -> None:
    import pylibfranka

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # it ends with the bridge, once it has handed the arm back
    bridge = socket.socket(fileno=descriptor)
    bridge.setblocking(False)
    try:
        signal.alarm(_SECONDS_TO_CONNECT)  # libfranka would wait for ever on a peer that says nothing
        servo = _Servo(pylibfranka, host, bridge)
        signal.alarm(0)
        servo.run()
    except Exception as error:
        report = np.zeros((), REPORT)
        report["failure"] = str(error).encode()
        with contextlib.suppress(OSError):
            bridge.send(report.tobytes())
        os._exit(1)  # libfranka's destructors abort without a robot


if __name__ == "__main__":
    _main(sys.argv[1], int(sys.argv[2]))
