"""A Franka arm in torque control, through libfranka, and its hand."""

import contextlib
import math
import re
import socket
import subprocess
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import Error, UsageError
from rtsim.base.extras import require_extra
from rtsim.base.processes import reap, start_module
from rtsim.base.waiting import wait_for_input
from rtsim.hardware.device import Address, Device, Expected, State
from rtsim.hardware.franka import servo
from rtsim.hardware.franka.hand_client import HandClient
from rtsim.hardware.franka.protocol import EFFORT, host_of
from rtsim.hardware.franka.servo import ORDER, REPORT

if TYPE_CHECKING:  # a guard has no use for the scene
    from rtsim.scene.models import SceneModel

_TROUBLES = {b"UserStopped": "user-stop", b"Guiding": "guiding", b"Other": "not-ready"}
_SECONDS_TO_CONNECT, _SECONDS_TO_RELEASE = 60.0, 1.9
_MAX_AGE = 0.05  # of a report that has waited in the socket
_FINGER = "finger_joint1"  # the other one follows it


class Franka(Device):
    """It has the hand only if the scene drives a finger, so that otherwise another program can."""

    dt, effort, exclusive, compensates_gravity = 0.001, EFFORT, True, True
    joints = tuple(f"joint{number}" for number in range(1, 8))
    inputs = ("success_rate",)

    def __init__(self, address: Address) -> None:
        require_extra("pylibfranka", "franka", "rtsim hardware franka")
        if address.config is not None or address.domain is not None:
            raise UsageError("the bridge of a franka takes no --config and no --domain")
        expected = address.expected or Expected(())
        names = set(expected.joints) - set(expected.prismatic)
        self.aliases = {name: found[0] for name in names if (found := re.search(r"joint[1-7]$", name))}
        fingers = [
            name for name in expected.prismatic if name.endswith(_FINGER) and name not in expected.held
        ]
        if fingers:
            self.prismatic = self.position_only = fingers[:1]
            self.joints, self.effort = (*self.joints, fingers[0]), np.append(EFFORT, math.inf)
        self._hand: HandClient | None = None
        self._is_guard = address.is_guard
        self._order = np.zeros((), ORDER)
        self._report: Any = np.zeros((), REPORT)[()]
        self._is_new = False  # whether the bridge has yet to answer the last reflex
        self._safe: Array | None = None  # what it answered
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            host, number = host_of(address.interface), theirs.fileno()
            self._process = start_module(
                servo.__name__,
                host,
                number,
                stdin=subprocess.DEVNULL,
                descriptors=[number],
                variables={"OPENBLAS_NUM_THREADS": "1"},
            )
        self._socket.setblocking(False)
        try:
            wait_for_input([self._socket.fileno()], _SECONDS_TO_CONNECT)
            if not self._take_reports():
                raise Error("the robot does not answer")
            if fingers and not self._is_guard:  # without a bridge it ends its move, and keeps its grip
                self._hand = HandClient(host)
        except BaseException:
            self.close()
            raise

    def _take_reports(self) -> bool:
        has_any = False
        with contextlib.suppress(BlockingIOError):
            while True:
                try:
                    data = self._socket.recv(REPORT.itemsize)
                except ConnectionResetError:  # it left orders unread, and its last words follow
                    continue
                if not data:
                    raise Error("lost the robot: libfranka's process has ended")
                self._report, has_any = np.frombuffer(data, REPORT)[0], True
                if failure := self._report["failure"]:
                    raise Error(failure.decode(errors="replace"))
        return has_any

    def verify(self, state: State, model: "SceneModel | None") -> None:
        from rtsim.hardware.franka.arm import Arm

        if model is not None:
            Arm(model)
            if self._hand is not None:
                finger = next(joint for joint in model.joints if joint.name == self.joints[7])
                self._hand.max_force = min(self._hand.max_force, finger.effort / 2)
                if self._hand.max_width <= 0:
                    raise Error("the hand does not know its width; home it in Desk")

    def claim(self, watchdog: float) -> None:
        self._order["watchdog"] = watchdog
        if (trouble := _TROUBLES.get(self._report["mode"])) and not self._is_guard:
            raise Error(f"the robot is in the state {trouble}; release its user stop and unlock it in Desk")

    def read(self, state: State) -> bool:
        if not self._take_reports() or time.monotonic() - self._report["time"] > _MAX_AGE:
            return False
        report = self._report
        state.q[:7], state.dq[:7], state.tau[:7] = report["q"], report["dq"], report["tau"]
        state.gravity[:7], state.inputs[0] = report["gravity"], report["success_rate"]
        self._is_new = bool(report["reflexes"] != self._order["reflexes"])
        state.trouble = _TROUBLES.get(report["mode"]) or (report["reflex"].decode() if self._is_new else None)
        if (hand := self._hand) is not None:
            trouble = hand.read()
            state.q[7], state.dq[7] = hand.width / 2, hand.speed / 2
            state.trouble = state.trouble or trouble
        return True

    def write(self, command: Array) -> None:
        """After a reflex the robot holds the arm itself, and does so until a controller drives again.

        It also does once the bridge is gone, so a guard only has to see that it stands still.
        """
        if self._is_new:
            self._order["reflexes"], self._safe = self._report["reflexes"], command.copy()
        elif self._safe is not None and not np.array_equal(command, self._safe):
            self._safe = None
        self._order["rows"] = command[:, :7]
        self._send(drives=self._safe is None and not self._is_guard)
        if self._hand is not None:
            _, q, _, kp, _ = command[:, 7].tolist()
            if kp > 0:  # the joint moves by half of the width, and its force is shared by two fingers
                self._hand.follow(2 * q, kp / 4)

    def _send(self, *, drives: bool) -> None:
        self._order["drives"] = drives
        with contextlib.suppress(BlockingIOError, ConnectionError):  # `read` tells what is wrong
            self._socket.send(self._order.tobytes())

    def release(self) -> None:
        deadline = time.monotonic() + _SECONDS_TO_RELEASE
        while self._report["drives"] and time.monotonic() < deadline:
            self._send(drives=False)
            time.sleep(self.dt)
            self._take_reports()

    def close(self) -> None:
        if self._hand is not None:
            self._hand.close()
        self._socket.close()
        reap(self._process, _SECONDS_TO_RELEASE)

    def counts(self) -> Mapping[str, int]:
        counts = {name: int(self._report[name]) for name in ("reflexes", "lost", "rate_limited")}
        return counts if self._hand is None else counts | {"hand_failures": self._hand.failures}
