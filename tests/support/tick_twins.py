"""Plain Python twins of parts of the compiled tick, and ways to drive those parts alone."""

import heapq
import math
import random
from typing import NamedTuple

import numpy as np

from rtsim.protocol.robot import COMMAND_ROWS
from rtsim.scene.schedule import NEVER, geometric, ticks
from rtsim.tick.compiled import system
from rtsim.tick.core import Core, event_of
from rtsim.tick.safety import Safety
from rtsim.tick.statistics import RobotStatistics


class Guarded(Safety):
    """One robot's safety on a tick with no clock, whose plant stands still."""

    def __init__(self, robot, dt, checks=None):
        self.core, self.statistics = Core(dt, [robot], None, checks), RobotStatistics()
        self.core.callbacks[system.STEP] = lambda number: None
        super().__init__(self.core, 0, self.statistics)

    def tick(self):
        """Return the mode after it."""
        self.core.t.ticks_to_go = 1
        self.core.run()
        for kind, _, data in self.core.events():
            self.note(kind, event_of(data))
        return self.mode


_PACKETS_PER_TICK, _SPARE_PLACES = 4, 64


class Direction:
    """The packets in flight one way, with their delay, loss and reordering."""

    def __init__(self, spec, outages, dt, seed) -> None:
        self.lost = 0
        self.reordered = 0
        self._spec = spec
        self._delay, self._jitter = ticks(spec.delay, dt), ticks(spec.jitter, dt)
        self._capacity = _PACKETS_PER_TICK * (self._delay + self._jitter) + _SPARE_PLACES
        # Of `random`, only this method is promised to give the same numbers in every Python.
        self._draw = random.Random(f"{seed}/packets").random
        self._queue = []  # a heap of arrival tick, order of sending, packet
        self._count = 0
        self._last_arrival = 0
        self._held = None
        self._tick = 0

        self._outages = outages
        self._in_outage = False
        self._next_outage_change = 0
        # Bursts are a chain of two states in time, so they are as long at any period of the controller.
        self._draw_burst = random.Random(f"{seed}/bursts").random
        self._in_burst = False
        self._next_burst_change = NEVER
        if spec.burst:
            recovery = dt / spec.burst
            self._chance_to_change = {True: recovery, False: recovery * spec.loss / (1 - spec.loss)}
            self._in_burst = self._draw_burst() < spec.loss
            self._next_burst_change = self._burst_state_length()
        self.advance(0)

    def advance(self, tick: int) -> None:
        """Move on to this tick. Call it on every tick."""
        self._tick = tick
        while tick >= self._next_burst_change:
            self._in_burst = not self._in_burst
            self._next_burst_change += self._burst_state_length()
        if tick >= self._next_outage_change:
            active = [each.is_active(tick) for each in self._outages]
            self._in_outage = any(active)
            changes = (
                each.window.end if on else each.window.begin
                for each, on in zip(self._outages, active, strict=True)
            )
            self._next_outage_change = min(changes, default=NEVER)

    def loses_next(self) -> bool:
        """Decide whether the next packet is lost. Call it once for each packet, and `put` one that is not."""
        spec = self._spec
        by_chance = self._in_burst if spec.burst else spec.loss > 0 and self._draw() < spec.loss
        lost = by_chance or self._in_outage or len(self._queue) >= self._capacity
        self.lost += lost
        return lost

    def put(self, packet) -> None:
        """Send a packet on its way."""
        self._count += 1
        if self._held is None and self._spec.reorder and self._draw() < self._spec.reorder:
            self._held = self._count, packet
            return
        jitter = int(self._draw() * (self._jitter + 1)) if self._jitter else 0
        self._last_arrival = max(self._tick + self._delay + jitter, self._last_arrival)
        heapq.heappush(self._queue, (self._last_arrival, self._count, packet))
        if self._held is not None:
            heapq.heappush(self._queue, (self._last_arrival + 1, *self._held))
            self._held = None
            self.reordered += 1

    @property
    def has_arrival(self) -> bool:
        return bool(self._queue) and self._queue[0][0] <= self._tick

    def take(self):
        """The next packet, once `has_arrival`."""
        return heapq.heappop(self._queue)[2]

    def _burst_state_length(self) -> int:
        return geometric(self._chance_to_change[self._in_burst], self._draw_burst())


_ROWS = ("position", "speed", "torque", "commanded torque", "torque rate")
_POSITION, _SPEED, _TORQUE, _COMMANDED, _RATE = range(len(_ROWS))
_RECOVERY_SLACK = 0.02  # rad or m; more than an encoder's noise


class Breach(NamedTuple):
    """Which limit was passed, by which joint (None for tilt), and by how much."""

    limit: str
    joint: str | None
    value: float
    bound: float


class LimitCheck:
    """Compares one robot's readings, and the command in force, with its limits."""

    def __init__(self, robot, limits, readings, dt) -> None:
        self._limits, self._readings, self._dt = limits, readings, dt
        sizes = [limits.speed, limits.torque, limits.torque, limits.torque_rate]
        self._upper = np.array([limits.upper, *sizes])
        self._lower = np.array([limits.lower, *(-size for size in sizes)])
        self._values = np.zeros_like(self._upper)
        self._rows = tuple(self._values)
        self._motion = self._values[_POSITION : _SPEED + 1]
        self._joints = (*robot.joints, *limits.held)
        command = np.zeros((len(COMMAND_ROWS), len(self._joints)))  # a held joint is judged as measured
        self.command = command[:, : len(robot.joints)]  # the one in force
        self._tau, self._targets, self._gains = command[0], command[1:3], command[3:]
        self._pulls = np.zeros_like(self._motion)
        self._spring, self._damper = self._pulls
        self._effort = np.append(robot.effort, np.zeros(len(limits.held)))
        self._min_torque = -self._effort
        self._watches_commands = bool(np.isfinite([limits.torque, limits.torque_rate]).any())
        self._has_previous = False
        self._recovering = False

    def restart(self, *, recovering: bool) -> None:
        """A controller takes over. After a re-arm, a joint that is out of range may be brought back."""
        self._has_previous = False
        self._recovering = recovering
        self._lower[_POSITION] = -math.inf if recovering else self._limits.lower
        self._upper[_POSITION] = math.inf if recovering else self._limits.upper
        if recovering:
            self._close_in()

    def breach(self) -> Breach | None:
        """Judge the readings, and the torque that the command is about to ask for."""
        readings, rows = self._readings, self._rows
        rows[_POSITION][...], rows[_SPEED][...], rows[_TORQUE][...] = readings.q, readings.dq, readings.tau
        if self._watches_commands:
            self._predict()
        within = (self._values >= self._lower) & (self._values <= self._upper)  # a NaN is not within
        if np.count_nonzero(within) != within.size:
            row, joint = divmod(int(within.argmin()), within.shape[1])
            value = float(self._values[row, joint])
            bound = (self._lower if value < self._lower[row, joint] else self._upper)[row, joint]
            return Breach(_ROWS[row], self._joints[joint], value, float(bound))
        if self._recovering:
            self._close_in()
        return self.tilt_breach()

    def tilt_breach(self) -> Breach | None:
        """The breach of the tilt limit alone, which also forbids a re-arm."""
        if self._limits.tilt is None:
            return None
        w, x, y, z = self._readings.imu[:4].tolist()
        # The zeros of a dead IMU must not pass for upright.
        tilt = 2 * math.atan2(math.hypot(x, y), math.hypot(w, z)) if w or x or y or z else math.nan
        return None if tilt <= self._limits.tilt else Breach("tilt", None, tilt, self._limits.tilt)

    @np.errstate(all="ignore")
    def _predict(self) -> None:
        torque, rate, previous = self._spring, self._rows[_RATE], self._rows[_COMMANDED]
        np.subtract(self._targets, self._motion, self._pulls)
        self._pulls *= self._gains
        torque += self._damper
        torque += self._tau
        np.minimum(torque, self._effort, out=torque)
        np.maximum(torque, self._min_torque, out=torque)
        np.subtract(torque, previous if self._has_previous else torque, rate)
        rate /= self._dt
        previous[...] = torque
        self._has_previous = True

    def _close_in(self) -> None:
        """Tighten the bounds behind each joint that is coming back into range, until they are the limits."""
        q, limits = self._readings.q, self._limits
        lower, upper = self._lower[_POSITION], self._upper[_POSITION]
        np.fmax(lower, np.fmin(limits.lower, q - _RECOVERY_SLACK), out=lower)
        np.fmin(upper, np.fmax(limits.upper, q + _RECOVERY_SLACK), out=upper)
        self._recovering = bool((lower < limits.lower).any() or (upper > limits.upper).any())
