"""Reading and writing one item of many servos at once, through ROBOTIS's SDK."""

import contextlib
import struct
import termios
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rtsim.base.errors import Error, UsageError
from rtsim.hardware.dynamixel.table import Item

try:
    from dynamixel_sdk import COMM_SUCCESS, PacketHandler, PortHandler
except ImportError:
    raise UsageError('Dynamixel servos need dynamixel-sdk: run pip install ".[dynamixel]"') from None

_TRIES = 5
_POLL_SECONDS = 0.001


class Reply(NamedTuple):
    error: int
    values: tuple[int, ...]


class Bus:
    """One serial port with a chain of servos on it."""

    def __init__(self, path: str, baud: int) -> None:
        self._port, self._protocol = PortHandler(path), PacketHandler(2.0)
        if not self._port.setBaudRate(baud):
            raise UsageError(f"dynamixel-sdk does not support {baud} baud")
        self._port.ser.timeout = _POLL_SECONDS  # without one, the SDK spins while it waits
        self._port.ser.write_timeout = 0.05
        # A USB adapter otherwise holds each reply back for 16 ms. Other ports have no such setting.
        with contextlib.suppress(ValueError):
            self._port.ser.set_low_latency_mode(True)

    def read(self, item: Item, ids: Sequence[int], seconds: float) -> dict[int, Reply]:
        """The replies that came in time. Servos answer in turn, so one that is silent silences the rest."""
        layout = struct.Struct("<" + item.format)
        replies = {}
        with self._talking():
            self._protocol.syncReadTx(self._port, item.address, layout.size, list(ids), len(ids), False)
            self._port.setPacketTimeoutMillis(1000 * seconds)
            for servo in ids:
                data, result, error = self._protocol.readRx(self._port, servo, layout.size)
                if result != COMM_SUCCESS or len(data) != layout.size:
                    break
                replies[servo] = Reply(error, layout.unpack(bytes(data)))
        return replies

    def write(self, item: Item, values: Mapping[int, int]) -> None:
        """Write a value to each servo, by its ID. No servo replies, so this proves nothing."""
        layout = struct.Struct("<B" + item.format)
        data = list(b"".join(layout.pack(*each) for each in values.items()))
        with self._talking():
            self._protocol.syncWriteTxOnly(self._port, item.address, layout.size - 1, data, len(data))

    def get(self, item: Item, ids: Sequence[int], seconds: float) -> dict[int, int]:
        """Read one value from every servo, with retries. Raises if one does not answer."""
        for _ in range(_TRIES):
            replies = self.read(item, ids, seconds)
            if len(replies) == len(ids):
                return {servo: reply.values[0] for servo, reply in replies.items()}
        raise Error(f"the servo with ID {ids[len(replies)]} does not answer")

    def ensure(self, item: Item, values: Mapping[int, int], seconds: float) -> None:
        """Write these values until they read back. Raises if they never do."""
        for _ in range(_TRIES):
            self.write(item, values)
            replies = self.read(item, list(values), seconds)
            wrong = [
                servo
                for servo, value in values.items()
                if servo not in replies or replies[servo].values != (value,)
            ]
            if not wrong:
                return
        raise Error(f"the servo with ID {wrong[0]} did not take {values[wrong[0]]} at address {item.address}")

    def close(self) -> None:
        self._port.closePort()

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except termios.error as error:  # what flushing an unplugged port raises
            raise OSError(*error.args) from None
        finally:
            self._port.is_using = False  # after an exception, the SDK would refuse the port for ever
