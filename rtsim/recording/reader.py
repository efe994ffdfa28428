"""A recording, chunk by chunk. One that was cut short is read as far as it goes."""

import io
import math
import posixpath
import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgspec
import numpy as np
import zstandard
from google.protobuf.message import DecodeError
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.stream_reader import breakup_chunk
from mcap.writer import MCAP0_MAGIC

from rtsim.base.arrays import Named
from rtsim.base.embedded import Files
from rtsim.base.errors import Error, FileError, UsageError
from rtsim.base.names import no_such, some
from rtsim.protocol.manifest import (
    BY_JOINT,
    CONTACTS,
    EVENTS,
    FILES,
    FORMAT,
    MANIFEST,
    METADATA,
    STATE,
    Manifest,
    RobotFacts,
)
from rtsim.recording import archive
from rtsim.recording.codec import Codec, identifiers
from rtsim.recording.topics import depth_of

MAX_CHUNK_MIB = 512
_RECORD = struct.Struct("<BQ")
_SPAN = struct.Struct("<QQ")  # with which a chunk begins
_WANTED: dict[int, Any] = {
    Opcode.METADATA: records.Metadata,
    Opcode.ATTACHMENT: records.Attachment,
    Opcode.CHUNK: records.Chunk,
}
_DAMAGE = (
    *(ValueError, LookupError, TypeError, OverflowError, RecursionError, EOFError, NotImplementedError),
    *(McapError, DecodeError, msgspec.DecodeError, struct.error),
    *(zstandard.ZstdError, zipfile.BadZipFile, zlib.error),
)


class ChunkPlace(NamedTuple):
    """Which ticks an MCAP chunk holds, and where it lies in the file."""

    first: int  # values of `index`, both included
    last: int
    offset: int
    length: int


class Block:
    """Messages of consecutive ticks, by topic. Every table has an `index`: the tick, over all episodes."""

    def __init__(self, reader: "Reader") -> None:
        self._reader, self.explaining = reader, reader.explaining
        self.messages = defaultdict[str, list[tuple[int, bytes]]](list)

    def _decoded(self, topic: str) -> tuple[Any, dict[tuple[str, ...], Any]]:
        with self._reader.explaining():
            messages, codec = self.messages[topic], self._reader.codecs[topic]
            counts = [len(data) // codec.size if topic == CONTACTS else 1 for _, data in messages]
            index = np.repeat(np.array([tick for tick, _ in messages], np.int64), counts)
            columns = codec.decode([data for _, data in messages])
            if any(len(values) != len(index) for values in columns.values()):
                raise ValueError(f"a message on {topic} has the wrong length")
            return index, columns

    def table(self, topic: str) -> Named:
        """The columns of a Protobuf topic."""
        index, columns = self._decoded(topic)
        return {"index": index} | {path[-1]: values for path, values in columns.items()}

    def states(self) -> dict[str, Named]:
        """The true state's table for each model, by name."""
        names = [model.name for model in self._reader.manifest.models]
        if not names:
            return {}
        index, columns = self._decoded(STATE)
        no_joints = np.zeros((len(index), 0))
        tables = {word: {"index": index} | dict.fromkeys(BY_JOINT, no_joints) for word in identifiers(names)}
        with self._reader.explaining():
            for (word, key), values in columns.items():
                tables[word][key] = values
        return dict(zip(names, tables.values(), strict=False))

    def documents(self, topic: str, kind: Any) -> list[tuple[int, Any]]:
        """The messages of a JSON topic, decoded as `kind`, each with its tick."""
        with self._reader.explaining():
            return [(tick, msgspec.json.decode(data, type=kind)) for tick, data in self.messages[topic]]


class Reader:
    """Opens a recording and reads its manifest. The ticks are read only on demand."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_whole = False  # known once the blocks have been read to their end
        self.codecs: dict[str, Codec] = {}
        self._topics: dict[int, str] = {}
        self._schemas: dict[int, records.Schema] = {}
        self._attachments: dict[str, bytes] = {}
        with self.explaining():
            self._read_front()
            manifest = self.manifest = msgspec.json.decode(self._attachments[MANIFEST], type=Manifest)
            if manifest.scene is not None:
                manifest.scene = posixpath.join(manifest.root, manifest.scene)
            if not 1e-9 <= self.manifest.dt <= 1e9:
                raise ValueError(f"its dt is {self.manifest.dt}")

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn whatever a damaged or unreadable file raises in this block into a FileError."""
        try:
            yield
        except Error:
            raise
        except OSError as error:
            raise FileError(f"{self.path}: cannot read it: {error.strerror}") from None
        except _DAMAGE as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
            raise FileError(f"{self.path}: the recording is damaged: {cause}") from None

    def _read_front(self) -> None:
        version = None
        for record in self._records():
            if isinstance(record, records.Metadata) and record.name == METADATA:
                if (version := int(record.metadata["format"])) > FORMAT:
                    raise FileError(
                        f"{self.path}: it has format {version}, and this rtsim reads only up to {FORMAT}"
                    )
            elif isinstance(record, records.Attachment):
                self._attachments[record.name] = record.data
            elif isinstance(record, records.Chunk):
                if version is not None:
                    self._messages(record)  # the first one defines the topics
                break
        if version is None:
            raise FileError(f"{self.path}: an MCAP file, but not a recording that rtsim wrote")

    def files(self) -> Files:
        """The embedded scene, and every file that it read."""
        with self.explaining():
            return archive.unpack(self._attachments[FILES], self.manifest.root)

    def _records(self) -> Iterator[records.McapRecord]:
        for opcode, length, file in self._walk():
            if opcode in _WANTED:
                yield _WANTED[opcode].read(ReadDataStream(io.BytesIO(file.read(length))))

    def _walk(self) -> Iterator[tuple[int, int, BinaryIO]]:
        """The library's own walk cannot tell a file that ends early from one that is damaged."""
        with self.path.open("rb") as file:
            if file.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
                raise FileError(f"{self.path}: not a recording: it is not an MCAP file")
            size = self.path.stat().st_size
            while len(prefix := file.read(_RECORD.size)) == _RECORD.size:
                opcode, length = _RECORD.unpack(prefix)
                if opcode == Opcode.DATA_END:
                    self.is_whole = True
                    return
                if (end := file.tell() + length) > size:
                    file.seek(-len(MCAP0_MAGIC), 2)
                    if file.tell() and file.read() == MCAP0_MAGIC:
                        raise ValueError("a record runs past the end of the file")
                    return
                yield opcode, length, file
                file.seek(end)

    def _messages(self, chunk: records.Chunk) -> list[records.Message]:
        stated = zstandard.frame_content_size(chunk.data) if chunk.compression == "zstd" else 0
        if (
            chunk.compression not in ("zstd", "")
            or max(stated, chunk.uncompressed_size) > MAX_CHUNK_MIB << 20
        ):
            raise ValueError(f"a chunk is not zstd, or larger than the limit of {MAX_CHUNK_MIB} MiB")
        messages = []
        for record in breakup_chunk(chunk, validate_crc=True):
            if isinstance(record, records.Message):
                messages.append(record)
            elif isinstance(record, records.Schema):
                self._schemas[record.id] = record
            elif isinstance(record, records.Channel) and record.id not in self._topics:
                self._topics[record.id] = record.topic
                if record.message_encoding == "protobuf":
                    schema = self._schemas[record.schema_id].data
                    self.codecs[record.topic] = Codec(schema, depth_of(record.topic))
        return messages

    def blocks(self, first: float = -math.inf, last: float = math.inf) -> Iterator[Block]:
        """The messages between two values of `index`, both included, one chunk at a time."""
        with self.explaining():
            for place, file in self._chunks():
                if first <= place.last and place.first <= last:
                    yield self._block(place, file, first, last)

    def _chunks(self) -> Iterator[tuple[ChunkPlace, BinaryIO]]:
        unit = self.manifest.nanoseconds_per_tick
        for opcode, length, file in self._walk():
            if opcode == Opcode.CHUNK:
                offset, (first, last) = file.tell(), _SPAN.unpack(file.read(_SPAN.size))
                yield ChunkPlace(first // unit, last // unit, offset, length), file

    def _block(self, place: ChunkPlace, file: BinaryIO, first: float, last: float) -> Block:
        file.seek(place.offset)
        chunk = records.Chunk.read(ReadDataStream(io.BytesIO(file.read(place.length))))
        block, unit = Block(self), self.manifest.nanoseconds_per_tick
        for message in self._messages(chunk):
            if first <= (tick := message.log_time // unit) <= last:
                block.messages[self._topics[message.channel_id]].append((tick, message.data))
        return block

    def chunks(self) -> list[ChunkPlace]:
        """List the chunks without decoding them, so that `block_at` can read them in any order."""
        with self.explaining():
            return [place for place, _ in self._chunks()]

    def chunks_with(self, *topics: str) -> list[ChunkPlace]:
        """Those that may hold a message on one of these topics, by the indexes that follow each chunk."""
        channels: list[set[int]] = []
        with self.explaining():
            for opcode, _, file in self._walk():
                if opcode == Opcode.CHUNK:
                    channels.append(set())
                elif opcode == Opcode.MESSAGE_INDEX:
                    channels[-1].add(int.from_bytes(file.read(2), "little"))
        others = {number for number, topic in self._topics.items() if topic not in topics}
        # The last one's indexes may have been cut off.
        without = {number for number, own in enumerate(channels[:-1]) if own and own <= others}
        return [place for number, place in enumerate(self.chunks()) if number not in without]

    def block_at(self, place: ChunkPlace) -> Block:
        with self.explaining(), self.path.open("rb") as file:
            return self._block(place, file, place.first, place.last)


def choose_robot(reader: Reader, name: str | None) -> RobotFacts:
    """The recording's robot of this name, or its only one."""
    robots = {robot.name: robot for robot in reader.manifest.robots}
    if name is None and len(robots) == 1:
        return reader.manifest.robots[0]
    if name is None:
        cause = f"choose one of {some(robots)} with --robot" if robots else "it has no robot"
        raise UsageError(f"{reader.path}: {cause}")
    if name not in robots:
        raise UsageError(f"{reader.path}: {no_such('robot', name, robots)}")
    return robots[name]


def ends_early(reader: Reader, time: float) -> str:
    """The failure of a recording that has been read to its end, and does not hold the end of its run."""
    cause = (
        "it is only a part of that run" if reader.is_whole else "it was cut short, or is still being written"
    )
    return f"the recording ends at {time:.6g} s, before its run did: {cause}"


def end_event(reader: Reader) -> dict[str, Any] | None:
    """It holds the `report` of the recorded run. None if the file does not reach that run's end."""
    for place in reader.chunks()[-1:]:
        for _, event in reader.block_at(place).documents(EVENTS, dict[str, Any]):
            if event.get("event") == "end":
                return dict(event)
    return None
