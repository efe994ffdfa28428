"""Decoding what the tick does not read itself, and the limits that keep a flood cheap."""

import math

import msgspec

from rtsim.protocol import packets
from rtsim.protocol.packets import PacketError
from rtsim.protocol.robot import COMMAND_ROWS
from rtsim.server.port import Message
from rtsim.tick.clock import Clock
from rtsim.tick.compiled.codes import ERRORS_PER_SECOND

_ERROR_SENDERS = 64
_ORDINARY_BYTES = 16_384
_REST_AFTER_LARGE = 10  # times the time that it took to decode


class Validator:
    """Decodes packets. Each refusal is a PacketError."""

    def __init__(self, joint_count: int, clock: Clock, *, limit_large_packets: bool) -> None:
        self._clock = clock
        self._large_bytes = (
            _ORDINARY_BYTES + 8 * len(COMMAND_ROWS) * joint_count if limit_large_packets else math.inf
        )
        self._next_large = -math.inf

    def decode(self, message: Message) -> packets.FromController:
        if not message.single:
            raise PacketError("malformed", "a packet is one frame, and this had several")
        data = message.data
        if not self._large_bytes < len(data) <= packets.MAX_PACKET_BYTES:
            return packets.decode_from_controller(data)
        # A megabyte of small items takes longer to decode than a tick lasts.
        start = self._clock.now()
        if start < self._next_large:
            raise PacketError("too-large", "large packets are arriving faster than they can be read")
        try:
            return packets.decode_from_controller(data)
        finally:
            self._next_large = start + _REST_AFTER_LARGE * (self._clock.now() - start)


def plain_command(command: packets.Command) -> bytes:
    """In the form that the tick reads. No packet was ever sent with a `seq` past 63 bits."""
    return packets.encode(msgspec.structs.replace(command, seq=min(command.seq, (1 << 63) - 1)))


class ErrorRateLimit:
    """Keeps a flood of bad packets from drawing a flood of errors."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._errors: dict[tuple[bytes, str], int] = {}
        self._errors_since = -math.inf

    def allows(self, peer: bytes, code: str) -> bool:
        """Each peer and code has its own allowance, so that one kind of error does not hide another."""
        now = self._clock.now()
        if now - self._errors_since >= 1.0:
            self._errors.clear()
            self._errors_since = now
        sent = self._errors.get((peer, code), 0)
        if sent >= ERRORS_PER_SECOND or (not sent and len(self._errors) >= _ERROR_SENDERS):
            return False
        self._errors[peer, code] = sent + 1
        return True
