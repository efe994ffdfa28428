"""A simulated robot as an `Emulation` sees it, which is also that emulation as a source for the tick."""

from collections import Counter

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import Error
from rtsim.hardware.emulation import Emulation
from rtsim.protocol.robot import COMMAND_ROWS
from rtsim.server.exchange import ForeignExchange, Sensed
from rtsim.server.simulated import SimulatedBackend
from rtsim.tick.compiled import records, requests
from rtsim.tick.core import Core

_CAUSES = {
    "invalid": "were rejected for a NaN, an infinity or a negative gain",
    "latched": "were rejected after a breached limit or a stop",
}


class Emulated(ForeignExchange):
    def __init__(self, emulation: Emulation, backend: SimulatedBackend) -> None:
        (robot,) = backend.robots
        super().__init__(robot, backend.dt)
        self.description, self.dt = robot.description, backend.dt
        self.model = backend.sim[self.name]  # the true state, for what a robot's own firmware knows
        self.period = max(1, round(emulation.dt / backend.dt))
        self._emulation, self._causes = emulation, _CAUSES | dict(emulation.causes)
        self._counts = Counter[str]()
        self._heard_at = 0.0
        self._shape = len(COMMAND_ROWS), len(robot.description.joints)

    def join(self, core: Core, number: int) -> None:
        super().join(core, number)
        self._emulation.robot = self
        self.restart()

    def restart(self) -> None:
        self._emulation.start()
        self._note_descriptor()
        self._note_waiting()

    @property
    def time(self) -> float:
        return self.safety.time

    @property
    def is_lockstep(self) -> bool:
        return self._core.t.waits_for == records.LOCKSTEP

    @property
    def is_over(self) -> bool:
        """Whether only the program's last words are still being read."""
        return self._core.t.is_closed

    @property
    def silence(self) -> float:
        """Seconds since the program's last command, as the watchdog counts them."""
        return (self.safety.record.fair_ticks - self._heard_at) * self.dt

    def command(self, rows: Array, *, needs_watchdog: bool = True, is_own: bool = False) -> bool:
        """Send rows of tau, q, dq, kp and kd over the simulated network. Return false if they are refused.

        One that only damps or holds may do without the watchdog. An own one is the robot's firmware's, and
        no sign that the program is alive, so it feeds no watchdog. The first starts the scene's time.
        """
        if self._core.t.is_closed:
            return False
        if (rows := np.asarray(rows, float)).shape != self._shape:  # NumPy would spread it over the joints
            raise Error(f"the emulation gave a command of the shape {rows.shape}, not {self._shape}")
        if not np.isfinite(rows).all() or np.count_nonzero(rows[3:] < 0):
            self.reject("invalid")
            return False
        if not is_own:
            self._heard_at = self.safety.record.fair_ticks
        return self.safety.offer(rows, records.OWN if is_own else records.NONE, is_passive=not needs_watchdog)

    def reject(self, cause: str, *, fails: bool = True) -> None:
        """Count a command that moves nothing. By default the first of each cause fails the run."""
        if self._core.t.is_closed:
            return
        self.count(cause)
        self._heard_at = self.safety.record.fair_ticks
        self.record.counts.heard += 1
        self._core.request(requests.REJECT, self._number)
        if fails and self._counts[cause] == 1:
            self.fail(
                "invalid", f"commands for {self.name} {self._words(cause)}, the first at {self.time:.6g} s"
            )

    def count(self, cause: str) -> None:
        self._counts[cause] += 1

    def fail(self, kind: str, sentence: str, time: float | None = None) -> None:
        """Fail the run, which goes on."""
        self._blame(self.time if time is None else time, kind, sentence)

    def fail_if_abandoned(self) -> None:
        """For `conclude`, where a program has no bye: it left behind a command that needs no watchdog."""
        if self.safety.record.is_passive and self.is_in_control and self.silence > self.description.watchdog:
            left_at = self.time - self.silence
            self.fail("left", f"the program damped {self.name} and left at {left_at:.3g} s", left_at)

    def let_go(self) -> None:
        """The program has left. The robot is in safe mode until the next command."""
        if not self._core.t.is_closed:
            self._core.request(requests.LET_GO, self._number)

    def _note_descriptor(self) -> None:
        descriptor = self._emulation.descriptor
        self.record.wire.descriptor = records.NONE if descriptor is None else descriptor

    def _note_waiting(self) -> None:
        self.record.controller.owes_answer = self._emulation.is_waiting and self.is_lockstep

    def send(self, sensed: Sensed) -> None:
        self._emulation.send(sensed)
        self._note_waiting()

    def read_one(self) -> bool:
        found = self._emulation.receive()
        self._note_waiting()
        return found

    def tend(self) -> None:
        self._emulation.tend()
        if self.is_lockstep and not self._emulation.is_waiting:  # the tick reads only what it waits for
            self._emulation.receive()
        self._note_descriptor()
        self._note_waiting()

    def conclude(self, *, had_duration: bool, was_awaited: bool) -> None:
        super().conclude(had_duration=had_duration, was_awaited=was_awaited)
        self._emulation.conclude(had_duration=had_duration)

    def refresh(self) -> None:
        super().refresh()
        self._counts["latched"] = self.record.counts.latched
        self.statistics.causes = Counter(self.counts())

    def counts(self) -> dict[str, int]:
        """By cause, for the report."""
        return {cause: self._counts[cause] for cause in (*self._causes, *self._counts)}

    def remarks(self, earlier: Counter[str] | None = None) -> list[str]:
        """A vendor's interface has no error packet, so the user is told instead."""
        counts = Counter(self.counts()) + (earlier or Counter())
        return [f"{count} commands {self._words(cause)}" for cause, count in counts.items()]

    def _words(self, cause: str) -> str:
        return self._causes.get(cause, f"had the fault {cause!r}")
