"""Writing an MCAP file from messages that are laid out in bulk.

The library's own writer takes them one by one, which at 10 kHz would fill most of a core.
"""

import struct
import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import zstandard
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC
from numpy.typing import NDArray

from rtsim.recording.topics import Topic

Integers = NDArray[np.int64]
_MESSAGE = np.dtype(
    [("opcode", "u1"), ("length", "<u8"), ("channel", "<u2"), ("sequence", "<u4"), ("times", "<u8", 2)]
)
_RECORD = struct.Struct("<BQ")  # its opcode and its length
_INDEX, _FOOTER = struct.Struct("<BQHI"), struct.Struct("<BQQQ")
_LEVEL = 1


class Messages(NamedTuple):
    """Their records end to end, in the order of their times."""

    data: bytes
    channels: Integers
    times: Integers
    starts: Integers


def lay_out(channels: Integers, times: Integers, payloads: Sequence[bytes]) -> Messages:
    """A channel counts from 1 in the order of the topics."""
    heads, sizes = np.zeros(len(times), _MESSAGE), np.fromiter(map(len, payloads), np.int64, len(times))
    sizes += _MESSAGE.itemsize
    heads["opcode"], heads["length"] = Opcode.MESSAGE, sizes - _RECORD.size
    heads["channel"], heads["times"] = channels, times[:, None]
    pieces, order = np.empty((len(times), 2), object), np.argsort(times, kind="stable")
    pieces[:, 0], pieces[:, 1] = heads.view(f"V{_MESSAGE.itemsize}").tolist(), payloads
    starts = np.cumsum(sizes[order]) - sizes[order]
    return Messages(b"".join(pieces[order].ravel().tolist()), channels[order], times[order], starts)


def _encoded(*each: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    for record in each:
        record.write(builder)
    return bytes(builder.end())  # type: ignore[no-untyped-call]


class Writer:
    """`size` is what it has written, and `unflushed` what waits for the next chunk."""

    def __init__(self, write: Callable[[bytes], None], library: str, topics: Mapping[str, Topic]) -> None:
        self._write_out, self.size, self.unflushed = write, 0, 0
        numbered = list(enumerate(topics.items(), 1))
        self._summary: dict[Opcode, list[records.McapRecord]] = {
            Opcode.SCHEMA: [
                records.Schema(
                    id=number, data=topic.schema, encoding=topic.schema_encoding, name=topic.schema_name
                )
                for number, (_, topic) in numbered
            ],
            Opcode.CHANNEL: [
                records.Channel(
                    id=number, topic=name, message_encoding=topic.encoding, metadata={}, schema_id=number
                )
                for number, (name, topic) in numbered
            ],
            Opcode.CHUNK_INDEX: [],
            Opcode.ATTACHMENT_INDEX: [],
            Opcode.METADATA_INDEX: [],
        }
        self._preamble = _encoded(*self._summary[Opcode.SCHEMA], *self._summary[Opcode.CHANNEL])
        self._waiting, self._counts, self._span = list[Messages](), Counter[int](), list[int]()
        self._compress = zstandard.ZstdCompressor(_LEVEL).compress
        self._write(MCAP0_MAGIC + _encoded(records.Header(profile="", library=library)))

    def _write(self, data: bytes) -> tuple[int, int]:
        """Return its offset and its length."""
        self._write_out(data)
        self.size += len(data)
        return self.size - len(data), len(data)

    def add_metadata(self, name: str, values: dict[str, str]) -> None:
        offset, length = self._write(_encoded(records.Metadata(name=name, metadata=values)))
        self._summary[Opcode.METADATA_INDEX].append(
            records.MetadataIndex(offset=offset, length=length, name=name)
        )

    def add_attachment(self, name: str, media_type: str, data: bytes) -> None:
        attachment = records.Attachment(
            create_time=0, log_time=0, name=name, media_type=media_type, data=data
        )
        offset, length = self._write(_encoded(attachment))
        self._summary[Opcode.ATTACHMENT_INDEX].append(
            records.AttachmentIndex(
                offset=offset,
                length=length,
                log_time=0,
                create_time=0,
                data_size=len(data),
                name=name,
                media_type=media_type,
            )
        )

    def add(self, messages: Messages) -> None:
        if messages.data:
            self._waiting.append(messages)
            self.unflushed += len(messages.data)

    def flush(self) -> None:
        """Write what waits as one chunk, with its indexes. The first defines the topics."""
        waiting, parts = self._waiting, [self._preamble, *(each.data for each in self._waiting)]
        if not waiting:
            return
        self._waiting, self._preamble, self.unflushed = [], b"", 0
        offsets, data = np.cumsum(list(map(len, parts[:-1]))), b"".join(parts)
        channels = np.concatenate([each.channels for each in waiting])
        times = np.concatenate([each.times for each in waiting])
        starts = np.concatenate([each.starts + offset for each, offset in zip(waiting, offsets, strict=True)])
        first, last, packed = int(times.min()), int(times.max()), self._compress(data)
        self._span = [min([first, *self._span]), max([last, *self._span])]
        chunk = records.Chunk(
            compression="zstd",
            data=packed,
            message_start_time=first,
            message_end_time=last,
            uncompressed_crc=zlib.crc32(data),
            uncompressed_size=len(data),
        )
        (offset, length), places = self._write(_encoded(chunk)), {}
        for channel in np.unique(channels).tolist():
            entries = np.column_stack([times, starts])[channels == channel].astype("<u8")
            head = _INDEX.pack(
                Opcode.MESSAGE_INDEX, _INDEX.size - _RECORD.size + entries.nbytes, channel, entries.nbytes
            )
            places[channel] = self._write(head + entries.tobytes())[0]
            self._counts[channel] += len(entries)
        self._summary[Opcode.CHUNK_INDEX].append(
            records.ChunkIndex(
                chunk_length=length,
                chunk_start_offset=offset,
                compression="zstd",
                compressed_size=len(packed),
                message_end_time=last,
                message_index_length=self.size - offset - length,
                message_index_offsets=places,
                message_start_time=first,
                uncompressed_size=len(data),
            )
        )

    def _statistics(self) -> records.Statistics:
        counts, (first, last) = (
            {opcode: len(each) for opcode, each in self._summary.items()},
            self._span or (0, 0),
        )
        return records.Statistics(
            attachment_count=counts[Opcode.ATTACHMENT_INDEX],
            channel_count=counts[Opcode.CHANNEL],
            channel_message_counts=dict(self._counts),
            chunk_count=counts[Opcode.CHUNK_INDEX],
            message_count=self._counts.total(),
            message_end_time=last,
            message_start_time=first,
            metadata_count=counts[Opcode.METADATA_INDEX],
            schema_count=counts[Opcode.SCHEMA],
        )

    def finish(self) -> None:
        self.flush()
        self._write(_encoded(records.DataEnd(0)))
        summary, offsets = b"", []
        for opcode, group in (self._summary | {Opcode.STATISTICS: [self._statistics()]}).items():
            data = _encoded(*group)
            offsets.append(
                records.SummaryOffset(
                    group_opcode=opcode, group_start=self.size + len(summary), group_length=len(data)
                )
            )
            summary += data
        summary += _encoded(*offsets) + _FOOTER.pack(Opcode.FOOTER, 20, self.size, self.size + len(summary))
        self._write(summary + struct.pack("<I", zlib.crc32(summary)) + MCAP0_MAGIC)
