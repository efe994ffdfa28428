"""Python's part in carrying one robot's sensors out and its commands in."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from rtsim.protocol import memory
from rtsim.protocol.robot import Readings
from rtsim.tick.compiled import control, records
from rtsim.tick.core import Core, Event
from rtsim.tick.layout import count_into
from rtsim.tick.mirror import fill
from rtsim.tick.robot import Robot
from rtsim.tick.safety import EVENTS, Safety
from rtsim.tick.statistics import RobotStatistics

_COUNTS = ("received", "rejected", "late", "heard", "periods", "watchdog_trips", "limit_breaches")


class Exchange:
    """What every protocol has in common. None of its methods may block."""

    def __init__(self, robot: Robot, dt: float) -> None:
        self.statistics = RobotStatistics()
        self.name, self.takes_commands = robot.description.name, not robot.description.read_only
        self._robot, self._dt = robot, dt

    def join(self, core: Core, number: int) -> None:
        """Become the source of this robot of a loop."""
        self._core, self._number, self.record = core, number, core.records[number]
        self.safety = Safety(core, number, self.statistics)
        count_into(self.record.round_trip, self.statistics.round_trip)

    @property
    def mode(self) -> str:
        return self.safety.mode

    @property
    def has_answered(self) -> bool:
        return control.has_answered(self.record)

    @property
    def is_in_control(self) -> bool:
        return control.is_in_control(self.record)

    @property
    def is_connected(self) -> bool:
        """Whether a controller may yet say bye."""
        return False

    @property
    def seconds_to_await(self) -> float:
        """Once the run is over: how long a last sign of life is worth waiting for."""
        return 0.0

    def refresh(self) -> None:
        """Bring the statistics up to date with the tick's counts."""
        statistics, record = self.statistics, self.record
        for name in _COUNTS:
            setattr(statistics, name, getattr(record.counts, name))
        statistics.round_trip.last, statistics.round_trip.longest = (
            record.round_trip.last,
            record.round_trip.longest,
        )
        statistics.network = self._robot.network

    def on_event(self, kind: int, event: Event, data: bytes) -> None:
        """One of this robot's. `data` is all of its record."""
        if kind in EVENTS:
            self.safety.note(kind, event)

    def conclude(self, *, had_duration: bool, was_awaited: bool) -> None:
        """Note a failure unless the controller was in control to the end.

        `was_awaited` tells that the loop has waited for `seconds_to_await`. Safe mode for any cause but a
        stop or a bye has been noted as a failure already.
        """
        safety, statistics = self.safety, self.statistics
        since = safety.record.safe_since * self._dt
        if safety.reason == "stop" and not statistics.has_failed("own-stop"):
            statistics.fail(since, "stop", f"{self.name} was stopped by the operator at {since:.6g} s")
        elif safety.reason == "bye" and had_duration:
            self._fail_for_leaving(since)

    def _fail_for_leaving(self, time: float) -> None:
        sentence = f"the controller of {self.name} said bye at {time:.6g} s, and no other took over"
        self.statistics.fail(time, "left", sentence)

    def _blame(self, time: float, kind: str, sentence: str) -> None:
        """The controller has done something that fails the run."""
        if self.statistics.fail(time, kind, sentence) and self.statistics.on_failure:
            self.statistics.on_failure(sentence)

    @property
    def has_packets(self) -> bool:
        """Whether any that the tick has handed over are waiting."""
        return False

    def serve(self) -> None:
        """Act on some of them."""

    def tend(self) -> None:
        """Housekeeping, every 20 ms."""

    def restart(self) -> None:
        """The scene has been reset, and its first packet is about to go out."""

    def say_bye(self) -> None:
        """The run is over."""

    def close(self) -> None:
        """The loop is done with it."""


class Sensed(NamedTuple):
    """What has come through the simulated network. It is valid during the call that brings it."""

    seq: int
    buttons: int
    readings: Readings


class ForeignExchange(Exchange, ABC):
    """Another protocol than rtsim's. The tick calls it back, and it hands commands to `safety.offer`."""

    period = 1  # ticks between two `send`s
    role = ""  # as what it speaks, and where

    def join(self, core: Core, number: int) -> None:
        super().join(core, number)
        self.record.source = records.FOREIGN
        fill(self.record.controller, number=1, period=self.period)
        frame, sizes = core.frames[number], [len(part) for part in self._robot.readings]
        self._header = frame.view(np.int64).data
        self._readings = Readings._make(np.split(frame[memory.READINGS :], np.cumsum(sizes)[:-1]))

    def send_frame(self) -> None:
        self.send(Sensed(self._header[memory.SEQ], self._header[memory.BUTTONS], self._readings))

    @abstractmethod
    def send(self, sensed: Sensed) -> None:
        """Publish the robot's readings."""

    @abstractmethod
    def read_one(self) -> bool:
        """Act on one packet, if one is waiting."""
