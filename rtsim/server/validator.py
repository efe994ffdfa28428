"""What a packet must pass before it can change anything, and the limits that keep a flood cheap."""

import numpy as np

from rtsim.base.arrays import Array
from rtsim.protocol import packets
from rtsim.protocol.packets import PacketError
from rtsim.protocol.robot import COMMAND_ROWS
from rtsim.server.port import Message
from rtsim.tick.clock import Clock

_ERRORS_PER_SECOND = 10
_ERROR_SENDERS = 64
_ORDINARY_BYTES = 16_384
_REST_AFTER_LARGE = 10  # times the time that it took to decode


class Validator:
    """Decodes packets and checks commands. Each refusal is a PacketError."""

    def __init__(self, joint_count: int, clock: Clock, *, limit_large_packets: bool) -> None:
        self._clock = clock
        self._joint_count = joint_count
        self._zeros = bytes(8 * joint_count)
        self._bytes = bytearray(self._zeros * len(COMMAND_ROWS))
        self._command = np.frombuffer(self._bytes, np.float64).reshape(len(COMMAND_ROWS), joint_count)
        self._gains = self._command[COMMAND_ROWS.index("kp") :]
        self._large_bytes = _ORDINARY_BYTES + len(self._bytes) if limit_large_packets else np.inf
        self._next_large = -np.inf

    def decode(self, message: Message) -> packets.FromController:
        if not message.single:
            raise PacketError("malformed", "a packet is one frame, and this had several")
        data = message.frame.buffer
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

    def unpack(self, command: packets.Command) -> Array:
        """The command's arrays as rows, valid until the next call."""
        size, start = len(self._zeros), 0
        for name in COMMAND_ROWS:
            row = getattr(command, name)
            if row is None:
                row = self._zeros
            elif len(row) != size:
                raise PacketError(
                    "invalid", f"{name} has {len(row)} bytes, but {self._joint_count} joints need {size}"
                )
            self._bytes[start : start + size] = row
            start += size
        if command.kp is not None and command.q is None:
            raise PacketError("invalid", "kp is given without q")
        finite = np.isfinite(self._command)
        if np.count_nonzero(finite) != finite.size:
            name = COMMAND_ROWS[int(finite.all(axis=1).argmin())]
            raise PacketError("invalid", f"{name} holds a NaN or an infinity")
        if np.count_nonzero(self._gains < 0.0):
            raise PacketError("invalid", "kp or kd holds a negative gain")
        return self._command


class ErrorRateLimit:
    """Keeps a flood of bad packets from drawing a flood of errors."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._errors: dict[tuple[bytes, str], int] = {}
        self._errors_since = -np.inf

    def allows(self, peer: bytes, code: str) -> bool:
        """Each peer and code has its own allowance, so that one kind of error does not hide another."""
        now = self._clock.now()
        if now - self._errors_since >= 1.0:
            self._errors.clear()
            self._errors_since = now
        sent = self._errors.get((peer, code), 0)
        if sent >= _ERRORS_PER_SECOND or (not sent and len(self._errors) >= _ERROR_SENDERS):
            return False
        self._errors[peer, code] = sent + 1
        return True
