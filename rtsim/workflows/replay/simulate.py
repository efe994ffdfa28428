"""A recording simulated again from its commands, and held against itself on every tick."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from rtsim.base import embedded
from rtsim.base.arrays import Array, Named
from rtsim.base.errors import Error, FileError, UsageError
from rtsim.interaction import packets
from rtsim.protocol.manifest import (
    BY_JOINT,
    EVENTS,
    INTERACTIONS,
    SNAPSHOTS,
    TIMING,
    Checkpoint,
    ModelFacts,
    segment_ticks,
)
from rtsim.protocol.robot import COMMAND_ROWS
from rtsim.protocol.sensors import SensorTable
from rtsim.recording.arrays import commands_of, require_ticks, sensors_of
from rtsim.recording.reader import Block, Reader
from rtsim.run.emulation import as_recorded
from rtsim.scene.faults.kinds import FaultSpec
from rtsim.scene.loading import load_scene
from rtsim.scene.models import Scene
from rtsim.scene.sensors import sensor_table
from rtsim.server.channel.physical import PhysicalActions
from rtsim.server.simulated import SimulatedBackend
from rtsim.sim.snapshot import Snapshot
from rtsim.tick.copying import Gather
from rtsim.workflows.replay.rerun import Commands, Rerun

_READINGS = ("q", "dq", "tau", "imu", "wrench", "sensors")


class Difference(NamedTuple):
    episode: int
    tick: int
    time: float  # of the recording
    signal: str
    recorded: float | None = None
    replayed: float | None = None


def embedded_scene(reader: Reader) -> Scene:
    """The scene of a recording, loaded from the recording alone, with the physics of its emulation."""
    manifest = reader.manifest
    if manifest.scene is None:
        raise UsageError(
            f"{reader.path} is of a real robot, which cannot be simulated again; "
            "--scene plays its commands into a scene, and --controller feeds its sensors to a controller"
        )
    try:
        with embedded.reading_from(reader.files()):
            scene = as_recorded(load_scene(Path(manifest.scene)), manifest.emulation)
    except FileError as error:
        raise FileError(f"{reader.path}: its scene does not load: {error}") from None
    driven = {robot.name: len(robot.joints) for robot in manifest.robots}
    with reader.explaining():
        models = tuple(
            _in_recorded_order(model, facts, driven.get(facts.name, model.visible))
            for model, facts in zip(scene.models, manifest.models, strict=True)
        )
    return replace(scene, models=models)


def _in_recorded_order(model: Any, facts: ModelFacts, driven: int) -> Any:
    """`run --as` serves other joints than the scene says. Tendons that a recording lacks come last."""
    places = {joint.name: place for place, joint in enumerate(model.joints)}
    lacking = model.mechanism.tendon_joints.difference(facts.joints)
    names = [*facts.joints, *(name for name in places if name in lacking)]
    if sorted(places) != sorted(names):
        raise ValueError(f"{facts.name} has other joints than its file")
    order = [places[name] for name in names]
    return replace(
        model, joints=tuple(model.joints[i] for i in order), visible=driven, pose=model.pose[order]
    )


def _recorded_columns(recorded: SensorTable, replayed: SensorTable) -> dict[str, list[int]]:
    """Where the recorded sensors are in the replay's vector. Format 1 lacks those of MJCF files."""
    spans = {(row.kind, row.name): row.span for row in replayed}
    columns = [each for row in recorded for each in range(replayed.size)[spans[row.kind, row.name]]]
    return {"sensors": columns} | {key: columns[recorded.groups()[key]] for key in ("imu", "wrench")}


def _last_snapshot(reader: Reader, index: int) -> int:
    """A reset begins a segment early, so the second before `index` may hold several."""
    blocks = reader.blocks(index - segment_ticks(reader.manifest.dt) + 1, index)
    return max((tick for block in blocks for tick, _ in block.messages[SNAPSHOTS]), default=index)


class Replay:
    """From the last snapshot that is not after `start` seconds, to `end` seconds."""

    def __init__(
        self, reader: Reader, start: float | None, on_compile: Callable[[], None], end: float | None = None
    ) -> None:
        self._reader, self._manifest, self._on_compile = reader, reader.manifest, on_compile
        self._scene = embedded_scene(reader)
        models = [
            msgspec.structs.replace(facts, joints=[joint.name for joint in model.joints])
            for model, facts in zip(self._scene.models, self._manifest.models, strict=True)
        ]
        self._as_replayed = msgspec.structs.replace(self._manifest, models=models)
        require_ticks(reader)
        dt = self._manifest.dt
        self._first = -math.inf if start is None else _last_snapshot(reader, round(start / dt))
        self._last = math.inf if end is None else round(end / dt)
        self.backend: SimulatedBackend | None = None
        self.first_index = self.index = self.episode = self.tick = self.steps = self.missing = 0
        self.difference: Difference | None = None
        self.failures: list[str] = []  # recorded ones that the replay has come to
        self.check_failure: str | None = None
        self.findings: list[str] = []  # falls and unsound physics, judged again
        self.recorded_report: dict[str, Any] | None = None
        self._rerun: Rerun
        self._commands = defaultdict[int, Commands](dict)
        self._actions = defaultdict[int, list[packets.Action]](list)
        self._is_stuck = False
        self._has_inputs = self._manifest.has_inputs

    def run(self, goes_on: Callable[[], bool] = lambda: True) -> bool:
        """Return whether it came to the end."""
        for block in self._reader.blocks(self._first, self._last):
            if not goes_on():
                return False
            with self._reader.explaining():
                self._replay(block)
            if self._is_stuck:
                break
        if self.backend is None:
            when = " in that span" if self._last < math.inf else " that late" * (self._first > -math.inf)
            raise FileError(f"{self._reader.path}: the recording holds no tick{when}")
        if self.recorded_report and self.recorded_report.get("end_reason") == "divergence":
            self._diverge_again(self.backend)
        elif self.recorded_report and any(
            isinstance(each, packets.Reset) for each in self._actions[self.index]
        ):
            # The run ended before the new episode's first step.
            self.backend = SimulatedBackend(self.backend.scene, self._on_compile)
        return True

    def _replay(self, block: Block) -> None:
        sensors = [sensors_of(block, robot) for robot in self._manifest.robots]
        for number, robot in enumerate(self._manifest.robots):
            for topic in ("commands", "overruled") if self._has_inputs else ("commands",):
                table = commands_of(block, robot, topic)
                commands = np.stack([table[row] for row in COMMAND_ROWS], axis=1)
                for index, command in zip(table["index"].tolist(), commands, strict=True):
                    self._commands[index][topic, number] = command
        for index, action in block.documents(INTERACTIONS, packets.Action):
            self._actions[index].append(action)
        snapshots, timing = dict(block.documents(SNAPSHOTS, Checkpoint)), block.table(TIMING)
        shares = timing["fair_share"].tolist() if self._has_inputs else []
        inputs = [table["inputs"].tolist() for table in sensors if self._has_inputs]
        rows, frames = [], []
        for row, index in enumerate(timing["index"].tolist()):
            snapshot = snapshots.get(index)
            follows = self.backend is not None and index == self.index + 1
            if snapshot is not None and (snapshot.tick == 0 or not follows):
                self._start_at(index, snapshot)
            elif not follows:
                continue
            elif not self._step([each[row] for each in inputs], shares[row] if shares else 0.0):
                break
            rows.append(row)
            frames.append(self._rerun.core.copy_bytes(self._gather))
        if rows and (self.difference is None or self._is_stuck):
            self._compare(block, timing, sensors, rows, np.frombuffer(b"".join(frames), self._frame))
        for index, event in block.documents(EVENTS, dict[str, Any]):
            reached = self.backend is not None and index >= self.first_index
            if event["event"] == "end":
                self.recorded_report = dict(event["report"])
            elif event["event"] == "failure" and reached and self._is_same_until(index):
                self.failures.append(str(event["text"]))

    def _is_same_until(self, index: int) -> bool:
        return self.difference is None or self.difference.time > index * self._manifest.dt

    def _start_at(self, index: int, snapshot: Checkpoint) -> None:
        if self.backend is None:
            self.first_index = index
        else:
            self.missing += index - self.index - 1
        faults = msgspec.convert(snapshot.faults, list[FaultSpec])
        spec = msgspec.structs.replace(self._scene.spec, seed=snapshot.seed, fault=faults)
        backend = self.backend = SimulatedBackend(replace(self._scene, spec=spec), self._on_compile)
        self._rerun = Rerun(backend, decides=self._has_inputs)
        if snapshot.tick > 0:  # the start of an episode needs no snapshot, so any version can replay it
            try:
                self._rerun.restore(Snapshot.from_bytes(snapshot.data), snapshot.tick)
                if backend.checks is not None:
                    backend.checks.restore(snapshot.checks)
            except Error as error:
                raise FileError(
                    f"{self._reader.path}: cannot start at its snapshot, which rtsim "
                    f"{self._manifest.version} wrote: {error}"
                ) from None
        self.index, self.episode, self.tick = index, snapshot.episode, snapshot.tick
        self.check_failure = None
        for queue in (self._commands, self._actions):
            for stale in [each for each in queue if each < index]:
                del queue[stale]
        self._physical = PhysicalActions(backend)
        self._sampler = backend.plant.sampler()
        parts = {
            f"{number}{key}": getattr(robot.readings, key)
            for number, robot in enumerate(backend.robots)
            for key in _READINGS
        }
        self._gather = Gather([*parts.values(), *self._sampler.fixed])
        fields = [(name, part.dtype, part.shape) for name, part in parts.items()]
        self._frame = np.dtype([*fields, ("world", self._sampler.layout.fixed)])

    def _act(self) -> Commands:
        """Repeat what peers did before this step, and return its commands."""
        for action in self._actions.pop(self.index, ()):
            if isinstance(action, packets.Physical):
                self._physical.apply(action)
        return self._commands.pop(self.index, {})

    def _step(self, inputs: list[int], fair_share: float) -> bool:
        commands = self._act()
        try:
            self._rerun.step(commands, inputs, fair_share)
        except Error as error:
            self._differ(f"the replay stopped: {error}")
            self._is_stuck = True
            return False
        if self._rerun.other_decision is not None:
            self._differ(self._rerun.other_decision)
        self.index, self.tick, self.steps = self.index + 1, self.tick + 1, self.steps + 1
        self.findings += self._rerun.findings
        self.check_failure = self.check_failure or self._rerun.check_failure
        return True

    def _diverge_again(self, backend: SimulatedBackend) -> None:
        for (topic, number), command in self._act().items():
            if topic == "commands":
                backend.robots[number].drive(command)
        try:
            backend.step()
        except Error:
            return
        self._differ("the recorded run diverged, and the replay does not")

    def _differ(self, how: str) -> None:
        time = (self.index + 1) * self._manifest.dt
        self.difference = self.difference or Difference(self.episode, self.tick + 1, time, how)

    def _compare(
        self, block: Block, timing: Named, sensors: list[Named], rows: list[int], frames: Any
    ) -> None:
        pairs: list[tuple[str, list[str], Array, Array]] = []
        recorded, replayed = block.states(), self._sampler.layout.states(frames["world"], self._as_replayed)
        for model, state in zip(self._manifest.models, replayed, strict=True):
            for key, values in state.items():
                labels = model.joints if key in BY_JOINT else list("wxyz"[-values.shape[1] :])
                pairs.append(
                    (f"{model.name}.{key}", labels, recorded[model.name][key][rows], values[:, : len(labels)])
                )
        for number, robot in enumerate(self._manifest.robots):
            columns = _recorded_columns(robot.sensors, sensor_table(self._scene.models[number].spec))
            for key in _READINGS:
                values = frames[f"{number}{key}"]
                if key in columns:
                    values = frames[f"{number}sensors"][:, columns[key]]
                labels = robot.joints if key in ("q", "dq", "tau") else list(map(str, range(values.shape[1])))
                pairs.append((f"{robot.name}.sensors.{key}", labels, sensors[number][key][rows], values))
        for name, labels, old, new in pairs:
            unequal = np.argwhere(old.view(np.int64) != np.ascontiguousarray(new).view(np.int64))
            if len(unequal):
                at, column = unequal[0]
                episode, tick, index = (int(timing[key][rows[at]]) for key in ("episode", "tick", "index"))
                time = index * self._manifest.dt
                if self.difference is None or time < self.difference.time:
                    both = float(old[at, column]), float(new[at, column])
                    self.difference = Difference(episode, tick, time, f"{name}.{labels[column]}", *both)
