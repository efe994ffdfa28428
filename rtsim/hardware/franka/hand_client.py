"""The bridge's side of a Franka Hand, which follows a target width. Only connecting blocks.

pylibfranka holds the interpreter until a move has ended, so through it a move could be neither seen nor
stopped. This speaks the hand's protocol itself.
"""

import math
import socket
import struct
import time
from contextlib import ExitStack, suppress

from rtsim.base.errors import Error
from rtsim.hardware.franka.protocol import HAND, HAND_STATE, SUCCESS, HandRequest, HandStatus

_SECONDS_TO_CONNECT, _MAX_SILENCE = 5.0, 1.0
# Without progress, by the hand's clock. A real one can be slow to start, and does not always obey a stop.
_SECONDS_TO_STALL, _SECONDS_TO_ANSWER = 1.0, 3.0
_SPEED, _MAX_FORCE = 0.1, 70.0  # from its data sheet; this force is the continuous one
_DEAD_BAND = 0.001  # of the width
_ANY_WIDTH = 0.1  # as the tolerance of a grasp
_REPLY = struct.Struct(HAND.header.format + "H")
_GREETING = struct.Struct(_REPLY.format + "H")
_MAX_STATES = 16  # read in one cycle


class HandClient:
    def __init__(self, host: str) -> None:
        self.width = self.speed = self.max_width = 0.0
        self.max_force, self.failures, self._failures_told = _MAX_FORCE, 0, 0
        self._milliseconds, self._heard_at = math.inf, -math.inf
        self._idle = self._idle_width = 0.0  # seconds for which it has stood still, and where
        self._is_behind = False  # the states that wait may be older than the last request
        self._number, self._unread = 0, b""
        self._open: dict[int, HandRequest] = {}  # the requests without an answer, by number
        self._goal = self._direction = 0.0  # of the last move or grasp
        self._was_stopped = self._is_blocked = self._is_gripping = False
        self._settled = math.inf  # a target that the hand has done all that it can for
        with ExitStack() as stack:
            try:
                self._connect(host, stack)
            except (OSError, struct.error) as error:
                raise Error(
                    f"the hand on {host} does not answer, or another program has it ({error}); "
                    "to do without it, leave its finger out of the scene's `joints`"
                ) from None
            self._sockets = stack.pop_all()

    def _connect(self, host: str, stack: ExitStack) -> None:
        stream = stack.enter_context(socket.create_connection((host, HAND.port), _SECONDS_TO_CONNECT))
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._stream, self._states = stream, stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self._states.bind((stream.getsockname()[0], 0))
        self._host = stream.getpeername()[0]
        self._request(HandRequest.CONNECT, HAND.version, self._states.getsockname()[1])
        with stream.makefile("rb") as replies:
            *_, status, version = _GREETING.unpack(replies.read(_GREETING.size))
        if status != SUCCESS:
            raise Error(f"the hand speaks version {version} of its protocol, not {HAND.version}")
        self._open.clear()
        self._states.settimeout(_SECONDS_TO_CONNECT)
        self._take_state()
        for each in (stream, self._states):
            each.setblocking(False)

    def read(self) -> str | None:
        """Take in what has come, and return the hand's trouble, if it has one."""
        with suppress(BlockingIOError):
            if not (data := self._stream.recv(1024)):
                raise Error("lost the hand: it has hung up")
            self._unread += data
        try:
            for _ in range(_MAX_STATES):
                self._take_state()
        except BlockingIOError:
            self._is_behind = False
        while len(self._unread) >= _REPLY.size:
            _, number, size, status = _REPLY.unpack_from(self._unread)
            self._unread = self._unread[_REPLY.size :]
            if size != _REPLY.size or number not in self._open:
                raise Error("the hand has sent a malformed answer")
            self._note_answer(self._open.pop(number), status)
        if time.monotonic() - self._heard_at > _MAX_SILENCE:
            return "hand-silent"
        if self._open and self._idle > _SECONDS_TO_ANSWER:
            return "hand-stuck"
        is_new, self._failures_told = self.failures > self._failures_told, self.failures
        return "hand-failed" if is_new else None

    def _take_state(self) -> None:
        data, (sender, _) = self._states.recvfrom(HAND_STATE.size + 1)
        if sender != self._host or len(data) != HAND_STATE.size:
            return
        milliseconds, width, max_width, *_ = HAND_STATE.unpack(data)
        if not math.isfinite(width + max_width):
            return
        if (elapsed := (milliseconds - self._milliseconds) / 1000) > 0:
            self.speed, self._idle = (width - self.width) / elapsed, self._idle + elapsed
        if self._is_behind or abs(width - self._idle_width) > _DEAD_BAND:
            self._idle, self._idle_width = 0.0, width
        self._milliseconds, self.width, self.max_width = milliseconds, width, max_width
        self._heard_at = time.monotonic()

    def _note_answer(self, request: HandRequest, status: int) -> None:
        has_succeeded = status == HandStatus.SUCCESS
        if request == HandRequest.STOP:
            self._is_gripping = False  # it also ends a grasp that has only just succeeded
        elif request == HandRequest.GRASP and has_succeeded:
            self._is_gripping, self._settled = True, self._goal
        elif self._was_stopped:
            self._is_blocked &= not has_succeeded  # it was only slow to start
        elif request == HandRequest.MOVE and status == HandStatus.UNSUCCESSFUL:
            self._is_blocked = True
        else:
            self._settled = self._goal
            self.failures += not has_succeeded

    def follow(self, target: float, stiffness: float) -> None:
        """Move to this width. Grip what is in the way, as a spring of this stiffness would on each finger."""
        target = min(max(target, 0.0), self.max_width)
        gap = target - self.width
        if self._open:
            self._watch_request(target)
        elif self._is_blocked:
            self._is_blocked, self._settled = False, self._goal
            if self._direction > 0:
                self.failures += 1  # the arm must not go on as if it had let go
            elif gap < -_DEAD_BAND:
                self._grasp(self.width, -gap * stiffness)
        elif self._is_gripping:
            # Only a rising target opens it, so safe mode keeps the grip on an object that slowly gives way.
            if gap > _DEAD_BAND and target > self._settled:
                self._start(HandRequest.MOVE, target, target, _SPEED)
            self._settled = target
        elif abs(gap) <= _DEAD_BAND:
            self._settled = math.inf
        elif abs(target - self._settled) > _DEAD_BAND:
            if target < _DEAD_BAND:  # a grasp closes all the way, so it serves for no other target
                self._grasp(target, -gap * stiffness)
            else:
                self._start(HandRequest.MOVE, target, target, _SPEED)

    def _watch_request(self, target: float) -> None:
        """Stop it if the target has come back, or if a move has met something and would not give up."""
        if self._was_stopped:
            return
        self._is_blocked = HandRequest.MOVE in self._open.values() and self._idle > _SECONDS_TO_STALL
        if self._is_blocked or (self._goal - target) * self._direction > _DEAD_BAND:
            self._was_stopped = True
            self._request(HandRequest.STOP)

    def _grasp(self, goal: float, force: float) -> None:
        force = min(force, self.max_force)
        self._start(HandRequest.GRASP, goal, goal, _ANY_WIDTH, _ANY_WIDTH, _SPEED, force)

    def _start(self, request: HandRequest, goal: float, *values: float) -> None:
        self._goal, self._direction = goal, 1.0 if goal > self.width else -1.0
        self._was_stopped, self._is_gripping, self._settled = False, False, math.inf
        self._idle, self._idle_width, self._is_behind = 0.0, self.width, True
        self._request(request, *values)

    def _request(self, request: HandRequest, *values: float) -> None:
        self._number += 1
        self._open[self._number], body = request, HAND.bodies[request].pack(*values)
        self._stream.sendall(HAND.header.pack(request, self._number, HAND.header.size + len(body)) + body)

    def close(self) -> None:
        self._sockets.close()
