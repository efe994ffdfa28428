"""The simulated network to a controller. The tick moves its packets, and Python plans its outages ahead."""

import copy
import random
from collections.abc import Sequence

import numpy as np

from rtsim.compiler.records import table
from rtsim.scene.faults.kinds import report_faults
from rtsim.scene.faults.network import NetworkFault
from rtsim.scene.network import DirectionSpec, NetworkSpec
from rtsim.scene.schedule import NEVER, Schedule, ticks
from rtsim.scene.schema import RobotSpec, SceneSpec
from rtsim.tick.compiled import network
from rtsim.tick.mirror import Write, fill, new, writes_to

_PACKETS_PER_TICK = 4  # beyond this, on average over the delay, a flood is lost
_SPARE_PLACES = 64
_PLANNED_SECONDS, _MIN_PLANNED_TICKS = 2.0, 2000


def _set_up(way: network.Direction, spec: DirectionSpec, dt: float, seed: str) -> None:
    delay, jitter = ticks(spec.delay, dt), ticks(spec.jitter, dt)
    capacity = _PACKETS_PER_TICK * (delay + jitter) + _SPARE_PLACES
    fill(way, delay=delay, jitter=jitter, loss=spec.loss, reorder=spec.reorder, capacity=capacity)
    fill(way, recovery=dt / spec.burst if spec.burst else 0.0, held=network.NONE, first_free=network.NONE)
    # A full queue may have taken in a held packet too, and another may be held.
    fill(way, parcels=table(network.Parcel, capacity + 2), queue=np.zeros(capacity + 2, np.int64))
    for name in ("packets", "bursts"):
        *words, place = random.Random(f"{seed}/{name}").getstate()[1]
        fill(getattr(way, name), words=np.array(words, np.int64), place=place)


def _changes(outages: Sequence[Schedule], first: int, end: int) -> tuple[list[int], bool]:
    """When any of them begins to act and when none does any more, and whether more is to come after `end`."""
    windows, has_more = [], False
    for schedule in outages:
        schedule.is_active(first)
        ahead = copy.copy(schedule)
        while (window := ahead.window).begin < end:
            windows.append((window.begin, window.end))
            if window.end == NEVER:
                break
            ahead.is_active(window.end)
        has_more |= end <= window.begin < NEVER
    changes: list[int] = []
    for begin, stop in sorted(windows):
        if changes and begin <= changes[-1]:
            changes[-1] = max(changes[-1], stop)
        else:
            changes += begin, stop
    return changes, has_more


class Network:
    """Both directions between one robot and its controller, and the faults that cut them."""

    def __init__(
        self, spec: NetworkSpec, faults: Sequence[tuple[NetworkFault, Schedule]], dt: float, seed: str
    ) -> None:
        self.faults, self._of_scene = list(faults), len(faults)
        self.record = new(network.Network)
        self._ways = {"sensor": self.record.sensor, "command": self.record.command}
        for name, way in self._ways.items():
            _set_up(way, getattr(spec, name), dt, f"{seed}/{name}")
        self._horizon, self._next_plan = max(ticks(_PLANNED_SECONDS, dt), _MIN_PLANNED_TICKS), 0

    def make_room(self, sensor_bytes: int, command_bytes: int) -> None:
        """For packets of these sizes, before the first is sent."""
        self._payloads = []
        for way, size in zip(self._ways.values(), (sensor_bytes, command_bytes), strict=True):
            self._payloads.append(np.zeros(len(way.parcels) * size, np.uint8))
            fill(way, payloads=self._payloads[-1].ctypes.data, payload_bytes=size)

    def plan(self, tick: int) -> list[Write]:
        """What the tick has to be told of the outages to come, if anything."""
        if tick < self._next_plan:
            return []
        writes, end, goes_on = [], tick + self._horizon, False
        for name, way in self._ways.items():
            changes, has_more = _changes(self._outages(name), tick, end)
            writes += writes_to(way, outage_changes=np.array(changes, np.int64), changes_passed=0)
            goes_on |= has_more
        self._next_plan = tick + self._horizon // 2 if goes_on else NEVER
        return writes + writes_to(self.record, planned_until=end if goes_on else NEVER)

    def _outages(self, direction: str) -> list[Schedule]:
        return [schedule for fault, schedule in self.faults if fault.effect(schedule).direction == direction]

    def start(self, fault: NetworkFault, schedule: Schedule) -> None:
        """Add a fault while the run is going on. Like `stop`, it takes hold with the next `plan`."""
        self.faults.append((fault, schedule))
        self._next_plan = 0

    def stop(self, number: int, tick: int) -> None:
        """End the fault of this number for good, if it is one of this network's."""
        for _, schedule in self.faults:
            if schedule.index == number:
                schedule.stop(tick)
                self._next_plan = 0

    def forget_ended(self, tick: int) -> int:
        """Drop the faults that were added by `start` and are over. Return how many added ones remain."""
        self.faults[self._of_scene :] = [
            (fault, each)
            for fault, each in self.faults[self._of_scene :]
            if each.is_active(tick) or each.window.begin < NEVER
        ]
        return len(self.faults) - self._of_scene

    def counts(self) -> dict[str, dict[str, int]]:
        """The report's `link`."""
        return {name: {"lost": way.lost, "reordered": way.reordered} for name, way in self._ways.items()}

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
