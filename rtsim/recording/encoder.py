"""From the ring's records to the messages of a recording."""

import itertools
import pickle
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from rtsim.protocol.manifest import CONTACTS, EVENTS, INTERACTIONS, SNAPSHOTS, STATE, TIMING
from rtsim.protocol.robot import COMMAND_ROWS
from rtsim.recording import frames
from rtsim.recording.codec import Codec, Columns, identifiers
from rtsim.recording.frames import Kind
from rtsim.recording.plan import RecorderSetup
from rtsim.recording.topics import depth_of, topics_of
from rtsim.recording.writer import Messages, lay_out
from rtsim.sim.sampling import SampleLayout


class _OfTopic(NamedTuple):
    topic: str
    ticks: Sequence[int] | NDArray[np.int64]  # counted over all episodes
    payloads: Sequence[bytes]


@dataclass
class MessageBatch:
    """The messages of consecutive records, all within one segment: the span from one snapshot to the next."""

    begins_segment: bool
    messages: Messages
    first_tick: int
    ticks: int
    failures: dict[int, int]  # the tick of each, by its number


def _columns(records: NDArray[Any]) -> Columns:
    return {(name,): records[name] for name in records.dtype.names or ()}


class MessageEncoder:
    def __init__(self, plan: RecorderSetup) -> None:
        self._manifest, self._world = plan.manifest, plan.world
        self._channels = {name: number for number, name in enumerate(topics_of(plan.manifest), 1)}
        self._codecs = {
            name: Codec(topic.schema, depth_of(name))
            for name, topic in topics_of(plan.manifest).items()
            if topic.encoding == "protobuf"
        }
        fields: list[Any] = [("timing", frames.TIMING_FIELDS)]
        fields += [(f"robot{number}", dtype) for number, dtype in enumerate(plan.robots)]
        self._frame = np.dtype(fields + ([("world", plan.world.fixed)] if plan.world else []))
        self._models = identifiers(model.name for model in plan.manifest.models)

    def batches(self, records: Sequence[tuple[int, bytes]]) -> Iterator[MessageBatch]:
        """Encode the ring's records, and begin a new batch at each segment."""
        by_kind = defaultdict[int, list[bytes]](list)
        for kind, payload in records:
            if kind == Kind.SEGMENT and by_kind:
                yield self._batch(by_kind)
                by_kind.clear()
            by_kind[kind].append(payload)
        if by_kind:
            yield self._batch(by_kind)

    def _batch(self, records: defaultdict[int, list[bytes]]) -> MessageBatch:
        messages, failures, cut = list[_OfTopic](), {}, frames.INDEX.size
        for record in records[Kind.SEGMENT]:
            if self._world is not None:
                (tick,) = frames.INDEX.unpack_from(record)
                snapshot, copied = pickle.loads(record[cut:])
                snapshot.data = self._world.state.snapshot(*copied).to_bytes() if copied else b""
                messages.append(_OfTopic(SNAPSHOTS, [tick], [msgspec.json.encode(snapshot)]))
        if records[Kind.TICK]:
            messages += self._ticks(records[Kind.TICK])
        for number, robot in enumerate(self._manifest.robots):
            rows = [(row, "d", (len(robot.joints),)) for row in COMMAND_ROWS]
            for kind, topic, fields in (
                (Kind.ANSWER, "answers", frames.ANSWER_FIELDS),
                (Kind.OVERRULED, "overruled", [*frames.COMMAND_FIELDS, *rows]),
                (Kind.COMMAND, "commands", [*frames.COMMAND_FIELDS, *rows]),
            ):
                own = frames.INDEX.pack(number)
                table = np.frombuffer(b"".join(r for r in records[kind] if r.startswith(own)), fields)
                messages += self._encoded(robot.topic(topic), table["index"], _columns(table))
        for record in records[Kind.INTERACTION]:
            messages.append(_OfTopic(INTERACTIONS, frames.INDEX.unpack_from(record), [record[cut:]]))
        for record in records[Kind.EVENT]:
            (tick,), event = frames.INDEX.unpack_from(record), msgspec.json.decode(record[cut:])
            messages.append(_OfTopic(EVENTS, [tick], [record[cut:]]))
            if event["event"] == "failure":
                failures[event["number"]] = tick
        ticks = np.concatenate([np.zeros(0, np.int64), *(each.ticks for each in messages)])
        channels = np.repeat(
            [self._channels[each.topic] for each in messages], [len(each.ticks) for each in messages]
        )
        payloads = [payload for each in messages for payload in each.payloads]
        laid_out = lay_out(channels, ticks * self._manifest.nanoseconds_per_tick, payloads)
        first = int(ticks.min()) if len(ticks) else 0
        return MessageBatch(bool(records[Kind.SEGMENT]), laid_out, first, len(records[Kind.TICK]), failures)

    def _encoded(self, topic: str, ticks: NDArray[np.int64], columns: Columns) -> list[_OfTopic]:
        if not len(ticks):
            return []
        data, size = self._codecs[topic].encode(columns, len(ticks)), self._codecs[topic].size
        return [
            _OfTopic(topic, ticks, np.frombuffer(data, f"V{size}").tolist() if size else [b""] * len(ticks))
        ]

    def _ticks(self, records: Sequence[bytes]) -> list[_OfTopic]:
        size = self._frame.itemsize
        table = np.frombuffer(b"".join(record[:size] for record in records), self._frame)
        ticks, timing = table["timing"]["index"], _columns(table["timing"])
        messages = self._encoded(TIMING, ticks, timing)
        for number, robot in enumerate(self._manifest.robots):
            readings = _columns(table[f"robot{number}"])
            readings |= {(key,): readings["sensors",][:, at] for key, at in robot.sensors.groups().items()}
            messages += self._encoded(robot.topic("sensors"), ticks, timing | readings)
        if self._world is not None and self._models:
            states = zip(self._models, self._world.states(table["world"], self._manifest), strict=True)
            columns: Columns = {
                (name, key): values for name, state in states for key, values in state.items()
            }
            messages += self._encoded(STATE, ticks, columns)
            messages += self._contacts(self._world, ticks, table["world"], [each[size:] for each in records])
        return messages

    def _contacts(
        self, world: SampleLayout, ticks: NDArray[np.int64], table: NDArray[Any], tails: list[bytes]
    ) -> list[_OfTopic]:
        frame, points = world.contacts(table, tails, self._manifest.dt)
        codec = self._codecs[CONTACTS]
        data = codec.encode({("points", key): values for key, values in points.items()}, len(frame))
        ends = (np.searchsorted(frame, np.arange(len(ticks) + 1)) * codec.size).tolist()
        return [_OfTopic(CONTACTS, ticks, [data[start:end] for start, end in itertools.pairwise(ends)])]
