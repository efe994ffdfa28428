"""The simulated network to a controller.

It counts in ticks and draws from seeded streams, never the clock.
"""

import heapq
import random
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from rtsim.scene.faults.kinds import report_faults
from rtsim.scene.faults.network import NetworkFault
from rtsim.scene.network import DirectionSpec, NetworkSpec
from rtsim.scene.schedule import NEVER, Schedule, geometric, ticks
from rtsim.scene.schema import RobotSpec, SceneSpec

T = TypeVar("T")

_PACKETS_PER_TICK = 4  # beyond this, on average over the delay, a flood is lost
_SPARE_PLACES = 64


class Direction(Generic[T]):
    """The packets in flight one way, with their delay, loss and reordering."""

    def __init__(self, spec: DirectionSpec, outages: Sequence[Schedule], dt: float, seed: str) -> None:
        self.lost = 0
        self.reordered = 0
        self._spec = spec
        self._delay, self._jitter = ticks(spec.delay, dt), ticks(spec.jitter, dt)
        self._capacity = _PACKETS_PER_TICK * (self._delay + self._jitter) + _SPARE_PLACES
        # Of `random`, only this method is promised to give the same numbers in every Python.
        self._draw = random.Random(f"{seed}/packets").random
        self._queue: list[tuple[int, int, T]] = []  # a heap of arrival tick, order of sending, packet
        self._count = 0
        self._last_arrival = 0
        self._held: tuple[int, T] | None = None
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

    def set_outages(self, outages: Sequence[Schedule], tick: int) -> None:
        self._outages, self._next_outage_change = outages, 0
        self.advance(tick)

    def loses_next(self) -> bool:
        """Decide whether the next packet is lost. Call it once for each packet, and `put` one that is not."""
        spec = self._spec
        by_chance = self._in_burst if spec.burst else spec.loss > 0 and self._draw() < spec.loss
        lost = by_chance or self._in_outage or len(self._queue) >= self._capacity
        self.lost += lost
        return lost

    def put(self, packet: T) -> None:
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

    def take(self) -> T:
        """The next packet, once `has_arrival`."""
        return heapq.heappop(self._queue)[2]

    def _burst_state_length(self) -> int:
        return geometric(self._chance_to_change[self._in_burst], self._draw_burst())


class Network:
    """Both directions between one robot and its controller, and the faults that cut them."""

    def __init__(
        self, spec: NetworkSpec, faults: Sequence[tuple[NetworkFault, Schedule]], dt: float, seed: str
    ) -> None:
        self.faults, self._of_scene = list(faults), len(faults)
        self.sensor = Direction[Any](spec.sensor, self._outages("sensor"), dt, f"{seed}/sensor")
        self.command = Direction[Any](spec.command, self._outages("command"), dt, f"{seed}/command")

    def _outages(self, direction: str) -> list[Schedule]:
        return [schedule for fault, schedule in self.faults if fault.effect(schedule).direction == direction]

    def start(self, fault: NetworkFault, schedule: Schedule, tick: int) -> None:
        """Add a fault while the run is going on."""
        self.faults.append((fault, schedule))
        self._review(tick)

    def stop(self, number: int, tick: int) -> None:
        """End the fault of this number for good, if it is one of this network's."""
        for _, schedule in self.faults:
            if schedule.index == number:
                schedule.stop(tick)
        self._review(tick)

    def forget_ended(self, tick: int) -> int:
        """Drop the faults that were added by `start` and are over. Return how many added ones remain."""
        self.faults[self._of_scene :] = [
            (fault, each)
            for fault, each in self.faults[self._of_scene :]
            if each.is_active(tick) or each.window.begin < NEVER
        ]
        return len(self.faults) - self._of_scene

    def _review(self, tick: int) -> None:
        self.sensor.set_outages(self._outages("sensor"), tick)
        self.command.set_outages(self._outages("command"), tick)

    def advance(self, tick: int) -> None:
        self.sensor.advance(tick)
        self.command.advance(tick)

    def counts(self) -> dict[str, dict[str, int]]:
        """The report's `link`."""
        ways = {"sensor": self.sensor, "command": self.command}
        return {name: {"lost": way.lost, "reordered": way.reordered} for name, way in ways.items()}

    def faults_that_acted(self, run_ticks: int) -> list[dict[str, object]]:
        """The entries of the report's `faults`, for the scene's own faults on this network."""
        return report_faults(self.faults[: self._of_scene], run_ticks)


def network_of(scene: SceneSpec, robot: RobotSpec, *, even_if_ideal: bool = False) -> Network | None:
    """A robot's simulated network, or None for an ideal one, which then costs nothing."""
    faults = [
        (fault, Schedule(fault, scene.dt, scene.seed, index))
        for index, fault in enumerate(scene.fault)
        if isinstance(fault, NetworkFault) and fault.robot == robot.name
    ]
    if robot.link.is_ideal and not faults and not even_if_ideal:
        return None
    return Network(robot.link, faults, scene.dt, f"{scene.seed}/{robot.name}")
