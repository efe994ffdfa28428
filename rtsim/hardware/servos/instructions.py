"""The instructions that both makers' servos take, carried out on a chain of them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from rtsim.hardware.servos import packets
from rtsim.hardware.servos.firmware import Firmware, Refusal
from rtsim.hardware.servos.packets import BROADCAST, Framing, Packet

Job = tuple[Firmware, Callable[[], bytes | None]]  # what it gives is the data of the reply


class Instructions:
    length_error: int | None = None  # the reply to a wrong length, if there is one
    instruction_error: int | None = None

    def __init__(self, framing: Framing, servos: Sequence[Firmware], reject: Callable[[str], None]) -> None:
        self._framing, self.servos, self._reject = framing, servos, reject

    def obey(self, packet: Packet) -> list[tuple[float, bytes]]:
        """Return the replies, each with its delay. A packet of a wrong length reaches no servo."""
        try:
            jobs = list(self.jobs(packet))
        except Refusal as refusal:
            self._reject(refusal.cause)
            error = self.length_error if refusal.cause == "malformed" else self.instruction_error
            return [self._reply(each, each.id, error) for each in self.having(packet.id) if error is not None]
        replies, is_answered = [], packet.id != BROADCAST or packet.code in packets.READS
        for servo, job in jobs:
            number, error, data = servo.id, 0, None
            try:
                data = job()
            except Refusal as refusal:
                self._reject(refusal.cause)
                error = refusal.error
            if is_answered and servo.replies_to(packet.code):
                replies.append(self._reply(servo, number, error, data or b""))
        return replies

    def _reply(self, servo: Firmware, number: int, error: int, data: bytes = b"") -> tuple[float, bytes]:
        return servo.return_delay, self._framing.reply(number, error | servo.error, data)

    def having(self, number: int) -> list[Firmware]:
        return [servo for servo in self.servos if servo.id == number]

    def addressed(self, packet: Packet) -> list[Firmware]:
        everyone = packet.id == BROADCAST
        return sorted(self.servos, key=lambda servo: servo.id) if everyone else self.having(packet.id)

    def identity(self, servo: Firmware) -> bytes:
        return b""

    def jobs(self, packet: Packet) -> Iterator[Job]:
        code, data, width = packet.code, packet.parameters, self._framing.width
        address, size = (int.from_bytes(data[start : start + width], "little") for start in (0, width))
        rest, servos = data[2 * width :], self.addressed(packet)
        if code in (packets.PING, packets.ACTION):
            require(not data)
            act = self.identity if code == packets.PING else _act
            yield from ((servo, partial(act, servo)) for servo in servos)
        elif code == packets.READ:
            require(len(data) == 2 * width and packet.id != BROADCAST)
            yield from ((servo, partial(servo.read, address, size)) for servo in servos)
        elif code == packets.WRITE:
            require(len(data) > width)
            yield from ((servo, partial(servo.write, address, data[width:])) for servo in servos)
        elif code == packets.REG_WRITE:
            require(len(data) > width)
            yield from ((servo, partial(_register, servo, address, data[width:])) for servo in servos)
        elif code == packets.SYNC_READ:
            require(packet.id == BROADCAST and 0 < len(rest) == len(set(rest)))
            yield from self.reading([(number, address, size) for number in rest])
        elif code == packets.SYNC_WRITE:
            require(packet.id == BROADCAST and size > 0 < len(rest) and len(rest) % (size + 1) == 0)
            for start in range(0, len(rest), size + 1):
                for servo in self.having(rest[start]):
                    yield servo, partial(servo.write, address, rest[start + 1 : start + 1 + size])
        else:
            raise Refusal("unsupported")

    def reading(self, spans: Sequence[tuple[int, int, int]]) -> Iterator[Job]:
        """Each servo waits for the one before it, so one that is missing silences the rest."""
        for number, address, size in spans:
            if not (servos := self.having(number)):
                return
            yield from ((servo, partial(servo.read, address, size)) for servo in servos)


def require(is_well_formed: bool) -> None:
    if not is_well_formed:
        raise Refusal("malformed")


def _register(servo: Firmware, address: int, data: bytes) -> None:
    servo.registered = address, data


def _act(servo: Firmware) -> bytes:
    registered, servo.registered = servo.registered, None
    if registered is not None:
        servo.write(*registered)
    return b""
