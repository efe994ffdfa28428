"""Lending a robot's port to the tick, and the packets that the tick hands over from it."""

import ctypes
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rtsim.compiler.records import table
from rtsim.protocol import memory, packets
from rtsim.protocol.robot import COMMAND_ROWS, Readings
from rtsim.server.port import Message, Port
from rtsim.tick.compiled import records
from rtsim.tick.compiled.codes import DONE, DONE_BYTES, HAS_MORE_FRAMES, IS_ORDERED, ORDERED_DONE
from rtsim.tick.compiled.encoding import SCALARS_BYTES
from rtsim.tick.compiled.refusals import CODES
from rtsim.tick.compiled.sockets import MESSAGE_BYTES
from rtsim.tick.compiled.system import EVENT_BYTES
from rtsim.tick.core import Event
from rtsim.tick.libraries import LIBZMQ
from rtsim.tick.mirror import fill

_HISTORY = 1 << 16  # ticks; an answer to anything older is stale whatever the watchdog
_MAX_PEER_BYTES, _PONG_BYTES = 255, 64
_PER_TURN = 4  # of other peers' packets, between two looks for the controller's


class _Handed(NamedTuple):
    event: Event
    message: "ctypes.Array[ctypes.c_char]"  # a zmq_msg_t


def _sensor_packet(readings: Readings) -> tuple[bytes, list[int]]:
    """Its start, which never changes but for the map's size and the arrays' values; and where those are."""
    start, places = b"\xde\0\0" + packets.encode("type") + packets.encode("sensor"), []
    for name, part in readings._asdict().items():
        start += packets.encode(name) + packets.encode(bytes(part.nbytes))
        places.append(len(start) - part.nbytes)
    return start, places


class Wire:
    """From now until `close`, only the tick reads and writes the port's socket."""

    def __init__(self, port: Port, record: records.Robot, readings: Readings) -> None:
        self._port, self._waiting = port, dict[bytes, deque[_Handed]]()
        start, places = _sensor_packet(readings)
        self._messages = [ctypes.create_string_buffer(MESSAGE_BYTES) for _ in range(2)]
        for message in self._messages:
            LIBZMQ.zmq_msg_init(message)
        self._buffers = {
            "sensor_packet": ctypes.create_string_buffer(start, len(start) + SCALARS_BYTES),
            "scratch": ctypes.create_string_buffer(
                _PONG_BYTES + 8 * (memory.ROWS + len(COMMAND_ROWS) * len(readings.q))
            ),
            "peer": ctypes.create_string_buffer(_MAX_PEER_BYTES),
            "sender": self._messages[0],
            "message": self._messages[1],
        }
        wire = fill(record.wire, **{name: ctypes.addressof(buffer) for name, buffer in self._buffers.items()})
        fill(wire, socket=port.handle, descriptor=port.descriptor, accounts=port.connections.accounts)
        fill(wire, is_mid_message=port.is_mid_message, array_places=np.array(places), arrays_end=len(start))
        fill(record.controller, errors=np.zeros(CODES, np.int64))
        fill(record, source=records.PORT, sent=table(records.SentPacket, _HISTORY))

    def take_in(self, event: Event, data: bytes) -> None:
        message = ctypes.create_string_buffer(data[EVENT_BYTES : EVENT_BYTES + MESSAGE_BYTES], MESSAGE_BYTES)
        self._waiting.setdefault(data[EVENT_BYTES + MESSAGE_BYTES :], deque()).append(_Handed(event, message))

    @property
    def has_packets(self) -> bool:
        return bool(self._waiting)

    def packets(self, controller: bytes | None) -> Iterator[tuple[Message, Event]]:
        """All of the controller's, and a few of the other peers' in turn. Each is valid until the next."""
        while controller in self._waiting:
            yield from self._next_of(controller)
        for _ in range(_PER_TURN):
            if self._waiting:
                yield from self._next_of(next(iter(self._waiting)))

    def _next_of(self, peer: bytes) -> Iterator[tuple[Message, Event]]:
        queue = self._waiting.pop(peer)
        event, message = queue.popleft()
        if queue:
            self._waiting[peer] = queue
        try:
            data = (ctypes.c_char * event.size).from_address(LIBZMQ.zmq_msg_data(message) or 0)
            yield (
                Message(peer, memoryview(data).cast("B"), not event.code & HAS_MORE_FRAMES, event.number),
                event,
            )
        finally:
            LIBZMQ.zmq_msg_close(message)
            account = self._port.connections.account_of(event.number)
            account[DONE], account[DONE_BYTES] = account[DONE] + 1, account[DONE_BYTES] + event.size
            account[ORDERED_DONE] += bool(event.code & IS_ORDERED)

    def close(self) -> None:
        while self._waiting:
            for _ in self.packets(None):
                pass
        for message in self._messages:
            LIBZMQ.zmq_msg_close(message)
            LIBZMQ.zmq_msg_init(message)
