"""Feetech's frame: FF FF, ID, length, instruction or error, parameters, and the inverse of their sum."""

from rtsim.hardware.servos.packets import Framing, Packet

OVERHEAD = 6


class FeetechFraming(Framing):
    header, prefix, width = b"\xff\xff", 4, 1

    def size_of(self, prefix: bytes) -> int | None:
        return prefix[3] + self.prefix if prefix[2] != 0xFF and prefix[3] >= 2 else None

    def decode(self, frame: bytes) -> Packet | None:
        return Packet(frame[2], frame[4], frame[5:-1], len(frame)) if sum(frame[2:]) % 256 == 255 else None

    def encode(self, servo: int, code: int, parameters: bytes = b"") -> bytes:
        body = bytes([servo, len(parameters) + 2, code]) + parameters
        return self.header + body + bytes([~sum(body) % 256])

    def reply(self, servo: int, error: int, data: bytes = b"") -> bytes:
        return self.encode(servo, error, data)


FRAMING = FeetechFraming()
