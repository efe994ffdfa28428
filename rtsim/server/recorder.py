"""The loop's end of a recording. In a tick it only copies bytes into the ring."""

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

from rtsim.base.arrays import raw
from rtsim.base.console import warn
from rtsim.base.embedded import Files
from rtsim.base.errors import UsageError
from rtsim.base.processes import start_module
from rtsim.protocol.manifest import MODES, Checkpoint, segment_ticks
from rtsim.protocol.robot import ACTIVE
from rtsim.recording import frames
from rtsim.recording.archive import Embedding
from rtsim.recording.frames import Kind
from rtsim.recording.plan import Outcome, RecorderSetup
from rtsim.recording.ring import Ring, shared_memory
from rtsim.recording.settings import RecordingSettings
from rtsim.scene.schedule import NEVER, Schedule
from rtsim.server.backend import Backend
from rtsim.server.exchange import Exchange

RING_BYTES = 64 << 20
PATIENCE_SECONDS = 10.0  # with a recorder that makes no progress, where there is no clock to keep
_MAX_LISTED_FAILURES = 1000
_NO_FAILURES = ("bye", "stop", "rearm", "crash")  # a crash is marked with its own sentence
_MODE_NUMBERS = {mode: number for number, mode in enumerate(MODES)}
_TICK, _COMMAND, _ANSWER = int(Kind.TICK), int(Kind.COMMAND), int(Kind.ANSWER)


class Recorder:
    """Starts the recorder's process, and feeds it. Raises UsageError if the file cannot be had."""

    def __init__(
        self, settings: RecordingSettings, backend: Backend, files: Files, *, lockstep: bool = False
    ) -> None:
        self._settings, self._dt, self._may_wait = settings, backend.dt, lockstep
        self._segment_ticks = segment_ticks(backend.dt)
        self._episode = self._index = -1
        self._tick = self._origin = self._next_segment = self._ticks = 0
        self._dropped = 0  # ticks of the gap that is open, if one is
        self._has_gap = False
        self._events = deque[bytes](maxlen=_MAX_LISTED_FAILURES)  # kept through a gap
        self._failures: list[dict[str, Any]] = []
        self._failure_count = self._failures_before_episode = 0
        self._started = 0.0
        for embedded in files.contents:
            if os.path.realpath(embedded) == os.path.realpath(settings.path):
                raise UsageError(f"--record would overwrite {embedded}")
        self._files = files
        self._follow(backend, ())
        plan = RecorderSetup(
            settings,
            backend.manifest(),
            files,
            [frames.robot_dtype(robot.readings) for robot in backend.robots],
            None if self._world is None else self._world.layout,
        )
        descriptor = shared_memory(RING_BYTES)
        try:
            self._ring = Ring(descriptor)
            self._process = start_module(
                "rtsim.recording.process",
                descriptor,
                stdout=subprocess.PIPE,
                descriptors=[descriptor],
                is_background=True,
            )
        finally:
            os.close(descriptor)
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

    def _follow(self, backend: Backend, sessions: Sequence[Exchange]) -> None:
        self._plant = backend.plant
        self._world = None if self._plant is None else self._plant.sampler()
        self._schedules: list[Schedule] = []
        if scene := backend.scene:
            self._seed, self._faults = scene.spec.seed, msgspec.to_builtins(scene.spec.fault)
            self._schedules = [
                Schedule(each, self._dt, self._seed, i) for i, each in enumerate(scene.spec.fault)
            ]
        self._next_fault = 0
        self._sessions, self._checks = sessions, backend.checks
        self._robots = [(robot, [raw(part) for part in robot.readings]) for robot in backend.robots]
        self._drives = [0] * len(sessions)

    def begin(self, backend: Backend, sessions: Sequence[Exchange], seq: int, now: float) -> None:
        """An episode starts: time is 0, and the first commands are about to act."""
        self._follow(backend, sessions)
        for robot, session in zip(backend.robots, sessions, strict=True):
            session.statistics.listener = functools.partial(self._on_safe_mode, robot.description.name)
            session.statistics.on_failure = self.failure
        self._episode, self._failures_before_episode = self._episode + 1, self._failure_count
        if self._episode == 0:
            self._started = now
        self._index = self._origin = self._index + 1
        self._tick = self._next_segment = 0
        self.event("episode")
        self.after_step(0, seq, 0, now, 0.0, 0.0)

    def before_step(self, tick: int) -> None:
        index = self._origin + tick
        if tick >= self._next_fault:
            self._note_faults(tick)
        for number, session in enumerate(self._sessions):
            safety = session.safety
            while session.answered:
                self._put(_ANSWER, frames.ANSWER.pack(number, index, session.answered.popleft()))
            if safety.drives != self._drives[number]:
                self._drives[number] = safety.drives
                seq, round_trip = (session.ack, session.round_trip) if safety.mode == ACTIVE else (-1, 0.0)
                prefix = frames.COMMAND.pack(number, index, tick, seq, round_trip)
                self._put(_COMMAND, prefix + safety.command.tobytes())

    def after_step(
        self, tick: int, seq: int, overruns: int, now: float, lateness: float, step: float
    ) -> None:
        index = self._index = self._origin + tick
        self._tick = tick
        self._ticks += 1
        if self._may_wait and self._ring.is_half_full:
            self._may_wait = self._await(lambda: not self._ring.is_half_full)
        if self._has_gap and not self._ring.is_half_full:
            self._close_gap()
        if tick >= self._next_segment and not self._has_gap:
            self._begin_segment()
        if not self._has_gap:
            wall_time = now - self._started
            timing = frames.TIMING.pack(index, self._episode, tick, seq, overruns, wall_time, lateness, step)
            parts: list[bytes | memoryview] = [timing]
            for (robot, readings), session in zip(self._robots, self._sessions, strict=True):
                mode = session.safety.mode
                ack = session.ack if mode == ACTIVE else -1
                parts += frames.STATUS.pack(ack, _MODE_NUMBERS[mode], robot.buttons), *readings
            if self._world is not None:
                parts += self._world.parts(contacts=tick > 0)
            self._put(_TICK, b"".join(parts))
        self._dropped += self._has_gap
        if self._events:
            self._send_events()

    def interactions(self, entries: list[bytes]) -> None:
        """What peers have done since the last step."""
        for entry in entries:
            self._put(Kind.INTERACTION, frames.INDEX.pack(self._index) + entry)

    def event(self, name: str, /, **details: object) -> None:
        event = {"event": name, "episode": max(self._episode, 0), "tick": self._tick, **details}
        self._events.append(frames.INDEX.pack(max(self._index, 0)) + msgspec.json.encode(event))

    def failure(self, text: str) -> None:
        """The seconds around now are kept, whatever else is not."""
        self._failure_count += 1
        self.event("failure", text=text, number=self._failure_count)
        if len(self._failures) < _MAX_LISTED_FAILURES:
            when = {"time": self._tick * self._dt, "at": max(self._index, 0) * self._dt}
            self._failures.append({"text": text, "episode": max(self._episode, 0), **when})

    def mark_unless_marked(self, text: str) -> None:
        """For a failure that shows only at the end of an episode which has had none."""
        if self._failures_before_episode == self._failure_count:
            self.failure(text)

    def _note_faults(self, tick: int) -> None:
        self._next_fault = NEVER
        for schedule in self._schedules:
            is_active, (_, begin, end) = schedule.is_active(tick), schedule.window
            if begin == tick:
                ticks = None if end == NEVER else end - begin
                self.event(
                    "fault", text=self._faults[schedule.index]["kind"], index=schedule.index, ticks=ticks
                )
            self._next_fault = min(self._next_fault, end if is_active else begin)

    def _on_safe_mode(self, robot: str, reason: str, details: dict[str, object]) -> None:
        if reason == "rearm":
            self.event(reason, robot=robot)
        else:
            self.event("safe", robot=robot, text=reason, **details)
        if reason not in _NO_FAILURES:
            self.failure(f"{robot} went to safe mode ({reason})")

    def _put(self, kind: int, payload: bytes) -> None:
        """Once a record is lost, all are until the next snapshot, since none would replay."""
        self._has_gap = self._has_gap or not self._ring.put(kind, payload)

    def _send_events(self) -> None:
        while self._events and not self._has_gap:
            self._put(Kind.EVENT, self._events[0])
            if not self._has_gap:
                self._events.popleft()

    def _close_gap(self) -> None:
        self.event("loss", ticks=self._dropped)
        self._has_gap, self._dropped, self._next_segment = False, 0, 0

    def _begin_segment(self) -> None:
        self._next_segment = (self._tick // self._segment_ticks + 1) * self._segment_ticks
        record = frames.INDEX.pack(self._index)
        if self._plant is not None:
            # The start of an episode is in the scene. Otherwise the recorder's process does the compressing.
            state = self._plant.raw_snapshot() if self._tick else b""
            checks = self._checks.snapshot() if self._tick and self._checks else b""
            snapshot = Checkpoint(self._episode, self._tick, self._seed, self._faults, state, checks)
            record += msgspec.msgpack.encode(snapshot)
        self._put(Kind.SEGMENT, record)

    def _await(self, is_done: Callable[[], bool]) -> bool:
        """Wait for as long as the recorder lives and makes progress."""
        tail, moved_at = self._ring.tail, time.monotonic()
        while not is_done():
            if self._ring.tail != tail:
                tail, moved_at = self._ring.tail, time.monotonic()
            if self._process.poll() is not None or time.monotonic() - moved_at > PATIENCE_SECONDS:
                return False
            time.sleep(0.002)
        return True

    def finish(self, report: dict[str, Any], *, marks_failure: bool = True) -> None:
        """Embed the report, wait for the files, and add to the report what became of them."""
        if marks_failure and not report["passed"] and not self._failures:
            self.failure(report["failures"][0])
        alive = self._await(lambda: self._ring.tail == self._ring.head)
        if self._has_gap and alive:
            self._close_gap()
        # Warnings and errors name files.
        embedded = json.loads(Embedding(self._files).disguised(json.dumps(report)))
        self.event("end", text=report["end_reason"], report=embedded, failed_at=self._first_failure_time())
        self._send_events()
        outcome = self._collect(PATIENCE_SECONDS if alive else 0.0)
        if outcome.moved_aside is not None:
            warn(f"the earlier {self._settings.path} is kept as {outcome.moved_aside}")
        lost = self._ticks - self._ring.saved
        if lost or outcome.error:
            cause = outcome.error or "the recorder fell behind"
            report["failures"].append(f"the recording lost {lost} of {self._ticks} ticks: {cause}")
            report["passed"] = False
        whole = str(self._settings.path) if self._settings.keeps_everything else None
        failures = [
            failure | {"file": outcome.failure_files.get(number, whole)}
            for number, failure in enumerate(self._failures, 1)
        ]
        report["recording"] = {
            "files": outcome.files,
            "ticks": self._ticks,
            "lost": lost,
            "failures": failures,
        }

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
