"""The run's end of a recording. The tick copies bytes into one ring, and Python notes into another."""

import contextlib
import functools
import json
import os
import pickle
import subprocess
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, Self

import msgspec

from rtsim.base.console import warn
from rtsim.base.embedded import Files
from rtsim.base.errors import UsageError
from rtsim.base.processes import start_module
from rtsim.protocol.manifest import segment_ticks
from rtsim.recording import frames
from rtsim.recording.archive import Embedding
from rtsim.recording.frames import Kind
from rtsim.recording.plan import Outcome, RecorderSetup
from rtsim.recording.settings import RecordingSettings
from rtsim.scene.schedule import NEVER, Schedule, Window
from rtsim.server.backend import Backend
from rtsim.server.checkpoints import Checkpoints
from rtsim.server.exchange import Exchange
from rtsim.tick.compiled import system
from rtsim.tick.compiled.records import NONE, Recording
from rtsim.tick.copying import Part, spans_of
from rtsim.tick.core import Core, Event
from rtsim.tick.mirror import fill, memory_of, new
from rtsim.tick.ring import Ring, shared_memory

RING_BYTES = 64 << 20
PATIENCE_SECONDS = 10.0  # with a recorder that makes no progress, where there is no clock to keep
_NOTES_BYTES = 2 << 20
_MAX_UNSENT_NOTES = 100_000  # by then the ring of ticks has long had a gap
_MAX_LISTED_FAILURES = 1000
_NO_FAILURES = ("bye", "stop", "rearm", "crash")  # a crash is marked with its own sentence


class Recorder:
    """Starts the recorder's process, and feeds it. Raises UsageError if the file cannot be had."""

    def __init__(
        self, settings: RecordingSettings, backend: Backend, files: Files, *, lockstep: bool = False
    ) -> None:
        self._settings, self._dt, self._files = settings, backend.dt, files
        self._record = new(Recording, segment_ticks=segment_ticks(backend.dt), may_wait=lockstep)
        self._episode = self._settled = self._told = -1
        self._origin = self._tick = 0  # of the last episode that has begun
        self._unsent = deque[tuple[int, int, bytes]](maxlen=_MAX_UNSENT_NOTES)
        self._failures: list[dict[str, Any]] = []
        self._failure_count = self._failures_before_episode = 0
        self._sessions: Sequence[Exchange] = ()
        self._schedules: list[Schedule] = []
        for embedded in files.contents:
            if os.path.realpath(embedded) == os.path.realpath(settings.path):
                raise UsageError(f"--record would overwrite {embedded}")
        self.room = Checkpoints(backend, ()).gather.max_size  # near enough: safety's part is small
        plan = RecorderSetup(
            settings,
            backend.manifest(),
            files,
            [frames.robot_dtype(robot.readings) for robot in backend.robots],
            None if backend.plant is None else backend.plant.sampler().layout,
        )
        with contextlib.ExitStack() as stack:
            descriptors = [shared_memory(size) for size in (RING_BYTES, _NOTES_BYTES + 4 * self.room)]
            for descriptor in descriptors:
                stack.callback(os.close, descriptor)
            self._ring, self._notes = map(Ring, descriptors)
            self._process = start_module(
                "rtsim.recording.process",
                *descriptors,
                stdout=subprocess.PIPE,
                descriptors=descriptors,
                is_background=True,
            )
        fill(self._record.ring, **self._ring.places())
        try:
            self._brief(plan)
        except BaseException:
            self.__exit__()
            raise

    def _brief(self, plan: RecorderSetup) -> None:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(plan, self._process.stdin)
            self._process.stdin.flush()
            error = pickle.load(self._process.stdout).error
        except (OSError, EOFError):
            error = "the recorder's process did not start"
        if error is not None:
            raise UsageError(f"--record: {error}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._process.returncode is None:
            self._collect()

    def follow(self, backend: Backend, core: Core, sessions: Sequence[Exchange]) -> None:
        """Have the tick of a new loop record."""
        self._backend, self._sessions, self._checkpoints = backend, sessions, Checkpoints(backend, sessions)
        self._parts: list[Part] = [memory_of(self._record.stamp)[: 8 * len(frames.TIMING_FIELDS)]]
        for robot, record in zip(backend.robots, core.records, strict=True):
            self._parts += memory_of(record.status)[: 8 * len(frames.STATUS_FIELDS)], *robot.readings
        if backend.plant is not None:
            self._parts += backend.plant.sampler().parts
        fill(self._record, tick_spans=spans_of(self._parts), checkpoint_spans=self._checkpoints.gather.spans)
        fill(core.t, recording=[self._record])

    def on_event(self, kind: int, event: Event) -> None:
        """Before whoever else deals with it, whose notes are then of its tick."""
        if kind == system.BEGAN:
            self._begin()
        self._tick = max(self._tick, event.booked)
        if kind == system.GAP_CLOSED:
            self.event("loss", ticks=event.code)

    def _begin(self) -> None:
        """An episode starts: time is 0, and the first commands are about to act."""
        for session in self._sessions:
            session.statistics.listener = functools.partial(self._on_safe_mode, session.name)
            session.statistics.on_failure = self.failure
        self._episode, self._failures_before_episode = self._episode + 1, self._failure_count
        self._origin, self._tick = self._record.origin, 0
        if scene := self._backend.scene:
            self._faults = scene.spec.fault
            self._schedules = [
                Schedule(each, self._dt, scene.spec.seed, i) for i, each in enumerate(self._faults)
            ]
        self.event("episode")

    def end_episode(self) -> None:
        """While the tick stands still."""
        if self._episode >= 0:
            self._record.origin, self._record.stamp.episode = self._origin + self._tick + 1, self._episode + 1

    def checkpoint(self, tick: int, data: bytes) -> None:
        self._note(Kind.SEGMENT, tick, self._checkpoints.encode(self._episode, tick, data))

    def interaction(self, tick: int, entry: bytes) -> None:
        """What a peer has done before the step from this tick."""
        self._note(Kind.INTERACTION, tick, entry)

    def settle(self, tick: int) -> None:
        """Every note on an earlier tick has been made, so the recorder may go on to this one."""
        if tick != NONE:
            self._tick = max(self._tick, tick)
            self._note_faults(tick)
            self._settled = self._origin + tick - 1
        self._send_notes()

    @property
    def is_awaited(self) -> bool:
        return self._record.may_wait and self._ring.is_half_full

    def wait_for_room(self) -> None:
        """Where there is no clock to keep."""
        if self.is_awaited:
            self._record.may_wait = self._await(lambda: self._send_notes() and not self._ring.is_half_full)

    def event(self, name: str, at: int | None = None, /, **details: object) -> None:
        tick = self._tick if at is None else at
        event = {"event": name, "episode": max(self._episode, 0), "tick": tick, **details}
        self._note(Kind.EVENT, tick, msgspec.json.encode(event))

    def failure(self, text: str, time: float | None = None) -> None:
        """The seconds around now are kept, whatever else is not. It may be of an earlier `time`."""
        self._failure_count += 1
        ago = 0 if time is None else max(self._tick - round(time / self._dt), 0)
        self.event("failure", text=text, number=self._failure_count, **({"ticks_ago": ago} if ago else {}))
        if len(self._failures) < _MAX_LISTED_FAILURES:
            tick = self._tick - ago
            mark: dict[str, Any] = {"text": text, "episode": max(self._episode, 0)}
            mark |= {"time": tick * self._dt, "at": (self._origin + tick) * self._dt}
            if ago and not self._settings.keeps_everything:
                mark["marked_at"] = (self._origin + self._tick) * self._dt
                if ago * self._dt > self._settings.window:
                    mark["file"] = None
            self._failures.append(mark)

    def mark_unless_marked(self, report: dict[str, Any]) -> None:
        """For a failure that shows only at the end of an episode which has had none."""
        if self._failures_before_episode == self._failure_count:
            self._mark_first(report, 0)

    def _mark_first(self, report: dict[str, Any], episode: int) -> None:
        """`episode` is the number that the present one has in the report's chain."""
        text, chain = report["failures"][0], report.get("chain", ())
        times = (each["time"] for each in chain if (each["episode"], each["failure"]) == (episode, text))
        self.failure(text, next(times, None))

    def _note_faults(self, before: int) -> None:
        for schedule in self._schedules:
            while schedule.window.begin < before:
                number, begin, end = schedule.window
                text, ticks = self._faults[schedule.index].kind, None if end == NEVER else end - begin
                self.event("fault", begin, text=text, index=schedule.index, ticks=ticks)
                if end == NEVER:
                    schedule.window = Window(number + 1, NEVER, NEVER)
                else:
                    schedule.is_active(end)

    def _on_safe_mode(self, robot: str, reason: str, details: dict[str, object]) -> None:
        if reason == "rearm":
            self.event(reason, robot=robot)
        else:
            self.event("safe", robot=robot, text=reason, **details)
        if reason not in _NO_FAILURES:
            self.failure(f"{robot} went to safe mode ({reason})")

    def _note(self, kind: int, tick: int, payload: bytes) -> None:
        self._unsent.append((kind, self._origin + tick, payload))
        self._send_notes()

    def _send_notes(self) -> bool:
        """Return whether all are sent."""
        while self._unsent and self._notes.put(*self._unsent[0]):
            self._unsent.popleft()
        if (
            not self._unsent
            and self._settled != self._told
            and self._notes.put(Kind.SETTLED, self._settled, b"")
        ):
            self._told = self._settled
        return not self._unsent

    def _await(self, is_done: Callable[[], bool]) -> bool:
        """Wait for as long as the recorder lives and makes progress."""
        taken, moved_at = None, 0.0
        while not is_done():
            if self._ring.tail + self._notes.tail != taken:
                taken, moved_at = self._ring.tail + self._notes.tail, time.monotonic()
            if self._process.poll() is not None or time.monotonic() - moved_at > PATIENCE_SECONDS:
                return False
            time.sleep(0.002)
        return True

    def finish(self, report: dict[str, Any], *, marks_failure: bool = True) -> None:
        """Embed the report, wait for the files, and add to the report what became of them."""
        if marks_failure and not report["passed"] and not self._failures:
            self._mark_first(report, self._episode)
        if self._record.has_gap:
            self.event("loss", ticks=self._record.dropped)
        # Warnings and errors name files.
        embedded = json.loads(Embedding(self._files).disguised(json.dumps(report)))
        self.event("end", text=report["end_reason"], report=embedded, failed_at=self._first_failure_time())
        alive = self._await(self._is_written)
        outcome = self._collect(PATIENCE_SECONDS if alive else 0.0)
        if outcome.moved_aside is not None:
            warn(f"the earlier {self._settings.path} is kept as {outcome.moved_aside}")
        lost = self._record.ticks - self._ring.saved
        if lost or outcome.error:
            cause = outcome.error or "the recorder fell behind"
            report["failures"].append(f"the recording lost {lost} of {self._record.ticks} ticks: {cause}")
            report["passed"] = False
        whole = str(self._settings.path) if self._settings.keeps_everything else None
        failures = [
            failure | {"file": failure.get("file", outcome.failure_files.get(number, whole))}
            for number, failure in enumerate(self._failures, 1)
        ]
        report["recording"] = {
            "files": outcome.files,
            "ticks": self._record.ticks,
            "lost": lost,
            "failures": failures,
        }

    def _is_written(self) -> bool:
        self._settled = NEVER
        return self._send_notes() and self._ring.tail == self._ring.head

    def _first_failure_time(self) -> float | None:
        """In this episode, by the recording's time. A lost connection is certain only at the end."""
        statistics = [session.statistics for session in self._sessions]
        times = [
            each.time for robot in statistics for each in robot.failures if each.episode == robot.episode
        ]
        return self._origin * self._dt + min(times) if times else None

    def _collect(self, patience: float = PATIENCE_SECONDS) -> Outcome:
        try:
            said = self._process.communicate(timeout=max(patience, 0.1))[0]
        except subprocess.TimeoutExpired:
            self._process.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):  # not even SIGKILL ends a hung write
                self._process.communicate(timeout=1.0)
            return self._salvage(f"the recorder was stuck for {PATIENCE_SECONDS:g} s")
        if (status := self._process.returncode) or not said:
            how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
            return self._salvage(f"the recorder {how}")
        outcome: Outcome = pickle.loads(said)
        return outcome

    def _salvage(self, error: str) -> Outcome:
        """What a recorder has left that cannot tell."""
        parts, failures = self._settings.siblings("part"), self._settings.siblings("failure")
        return Outcome(error, [*parts.values(), str(self._settings.path), *failures.values()], failures)
