"""The Franka Hand's controller. Widths and speeds are those of the gap between the fingers."""

import math
from collections.abc import Callable, Sequence

from rtsim.base.arrays import Array
from rtsim.hardware.franka.channel import Call
from rtsim.hardware.franka.generators import DT
from rtsim.hardware.franka.protocol import HAND_STATE, HandRequest, HandStatus
from rtsim.mechanism.tree import Joint

_MAX_WIDTH, _MAX_SPEED, _MAX_FORCE = 0.08, 0.1, 140.0  # from its data sheet
# Estimates
_MIN_SPEED, _MIN_FORCE, _MOVING_FORCE = 0.001, 1.0, 30.0
_STALLED_SHARE, _STALLED_CYCLES = 0.05, 50  # below this share of its speed for so long, it has met something
_TOLERANCE = 0.001
_BLOCKED_CYCLES = 100_000  # users report that a move which has met something takes this long to give up
HOLD_KP, HOLD_KD = 20_000.0, 200.0
_TEMPERATURE = 30


class Gripper:
    """`fingers` are the two, or the one that the other follows."""

    def __init__(self, fingers: Sequence[Joint], q: Array, answer: Callable[[Call, int], None]) -> None:
        self._answer, self._share = answer, 2 / len(fingers)  # of the fingers, for each drive
        travel = 2 * min(finger.upper for finger in fingers)
        self.max_width = travel if math.isfinite(travel) else _MAX_WIDTH
        self.width = self._held = self._share * float(q.sum())
        self.call: Call | None = None
        self._goals: list[float] = []  # widths to go to; an infinite one is pressed toward
        self._speed = self._force = 0.0
        self._stalled = 0
        self._grasp: tuple[float, float] | None = None  # the widths between which it has the object

    @property
    def is_pressing(self) -> bool:
        return bool(self._goals)

    @property
    def has_just_been_blocked(self) -> bool:
        """In a move. One that has arrived is over by now."""
        return self._stalled == _STALLED_CYCLES and self._is_moving

    @property
    def _is_moving(self) -> bool:
        return self.call is not None and self.call.request == HandRequest.MOVE

    def encode(self, milliseconds: int) -> bytes:
        is_grasped = self.call is None and self._has_object()
        width = max(self.width, 0.0)
        return HAND_STATE.pack(milliseconds % (1 << 32), width, self.max_width, is_grasped, _TEMPERATURE)

    def _has_object(self) -> bool:
        return self._grasp is not None and self._grasp[0] < self.width < self._grasp[1]

    def serve(self, call: Call) -> bool:
        """Return false for a request with a NaN or an infinity, which is refused."""
        values = call.values
        is_finite = all(map(math.isfinite, values))
        if not is_finite or (values and (min(values) < 0 or values[0] > self.max_width + _TOLERANCE)):
            self._answer(call, HandStatus.FAIL)
            return is_finite
        self.stop()
        self.call, speed, force = call, _MAX_SPEED, _MOVING_FORCE
        match call.request:
            case HandRequest.STOP:
                self._finish(HandStatus.SUCCESS)
            case HandRequest.HOMING:
                self._goals = [0.0, self.max_width]
            case HandRequest.MOVE:
                self._goals, speed = [min(values[0], self.max_width)], values[1]
            case HandRequest.GRASP:
                width, inner, outer, speed, force = values
                self._grasp = width - inner, width + outer
                self._goals = [math.inf if self.width < width - inner else -math.inf]
        self._speed = min(max(speed, _MIN_SPEED), _MAX_SPEED)
        self._force = min(max(force, _MIN_FORCE), _MAX_FORCE)
        return True

    def stop(self) -> None:
        self._finish(HandStatus.ABORTED)

    def _finish(self, status: HandStatus, *, goes_on_pressing: bool = False) -> None:
        if self.call is not None:
            self._answer(self.call, status)
        self.call, self._stalled = None, 0
        if not goes_on_pressing:
            self._goals, self._grasp, self._held = [], None, self.width

    def step(self, q: Array, rows: Array) -> None:
        """Take the fingers' positions, and fill in their drives' tau, q, dq, kp and kd."""
        width = self._share * float(q.sum())
        travel, self.width = abs(width - self.width), width
        if self.call is not None:
            self._stalled = self._stalled + 1 if travel < _STALLED_SHARE * self._speed * DT else 0
            self._follow_goal()
        if not self._goals:
            rows.T[:] = 0.0, self._held / 2, 0.0, HOLD_KP, HOLD_KD
            return
        # A damper toward the speed gives the force at a standstill. The spring keeps two drives centred.
        speed, damping = self._speed / 2, self._share * self._force / (self._speed / 2)
        centring = HOLD_KP if len(q) == 2 else 0.0
        rows.T[:] = 0.0, width / 2, math.copysign(speed, self._goals[0] - width), centring, damping

    def _follow_goal(self) -> None:
        goal = self._goals[0]
        gap = abs(goal - self.width)
        patience = _BLOCKED_CYCLES if self._is_moving and gap > _TOLERANCE else _STALLED_CYCLES
        if gap > self._speed * DT and self._stalled < patience:
            return
        if self._grasp is not None:
            has_object = self._has_object()
            status = HandStatus.SUCCESS if has_object else HandStatus.UNSUCCESSFUL
            self._finish(status, goes_on_pressing=has_object)
        elif len(self._goals) > 1:
            self._goals, self._stalled = self._goals[1:], 0
        elif gap > _TOLERANCE:
            self._finish(HandStatus.UNSUCCESSFUL)
        else:
            self._finish(HandStatus.SUCCESS)
            self._held = goal
