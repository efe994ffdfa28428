"""Protocol 2.0 as the servos see it. The SDK has only the other end."""

import struct
from collections.abc import Iterator
from functools import partial

from rtsim.hardware.dynamixel import table
from rtsim.hardware.dynamixel.firmware import XSeries
from rtsim.hardware.servos.firmware import Firmware
from rtsim.hardware.servos.instructions import Instructions, Job, require
from rtsim.hardware.servos.packets import BROADCAST, BULK_READ, Framing, Packet

REBOOT, STATUS, BULK_WRITE = 0x08, 0x55, 0x93
_MARK, _STUFFED = b"\xff\xff\xfd", b"\xff\xff\xfd\xfd"
_MAX_LENGTH = 1024  # the SDK's
_SPAN = struct.Struct("<BHH")  # an ID, an address and a size


def _crc_of_byte(byte: int) -> int:
    crc = byte << 8
    for _ in range(8):
        crc = (crc << 1 ^ 0x8005 * (crc >> 15)) & 0xFFFF
    return crc


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def _crc(data: bytes) -> bytes:
    crc = 0
    for byte in data:
        crc = (crc << 8 & 0xFFFF) ^ _CRC_TABLE[crc >> 8 ^ byte]
    return crc.to_bytes(2, "little")


class DynamixelFraming(Framing):
    header, prefix, width = _MARK + b"\0", 7, 2

    def size_of(self, prefix: bytes) -> int | None:
        length = int.from_bytes(prefix[5:], "little")
        return self.prefix + length if 3 <= length <= _MAX_LENGTH else None

    def decode(self, frame: bytes) -> Packet | None:
        if _crc(frame[:-2]) != frame[-2:]:
            return None
        body = frame[self.prefix : -2].replace(_STUFFED, _MARK)
        return Packet(frame[4], body[0], body[1:], len(frame))

    def encode(self, servo: int, code: int, parameters: bytes = b"") -> bytes:
        body = (bytes([code]) + parameters).replace(_MARK, _STUFFED)
        frame = self.header + struct.pack("<BH", servo, len(body) + 2) + body
        return frame + _crc(frame)

    def reply(self, servo: int, error: int, data: bytes = b"") -> bytes:
        return self.encode(servo, STATUS, bytes([error]) + data)


FRAMING = DynamixelFraming()


class DynamixelInstructions(Instructions):
    length_error, instruction_error = table.LENGTH_ERROR, table.INSTRUCTION_ERROR

    def identity(self, servo: Firmware) -> bytes:
        return servo.read(table.MODEL_NUMBER.address, 2) + servo.read(table.FIRMWARE_VERSION.address, 1)

    def jobs(self, packet: Packet) -> Iterator[Job]:
        data = packet.parameters
        if packet.code == REBOOT:
            require(not data)
            yield from ((each, each.reboot) for each in self.addressed(packet) if isinstance(each, XSeries))
        elif packet.code == BULK_READ:
            require(packet.id == BROADCAST and len(data) > 0 == len(data) % _SPAN.size)
            spans = list(_SPAN.iter_unpack(data))
            require(len({number for number, *_ in spans}) == len(spans))
            yield from self.reading(spans)
        elif packet.code == BULK_WRITE:
            require(packet.id == BROADCAST and len(data) > 0)
            while data:
                require(len(data) > _SPAN.size)
                number, address, size = _SPAN.unpack_from(data)
                own, data = data[_SPAN.size :][:size], data[_SPAN.size + size :]
                require(len(own) == size > 0)
                yield from ((servo, partial(servo.write, address, own)) for servo in self.having(number))
        elif packet.code != STATUS:  # which is a servo's, or an adapter's echo of it
            yield from super().jobs(packet)
