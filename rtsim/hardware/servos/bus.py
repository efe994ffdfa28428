"""The bridge's end of a bus: one item of many servos at once."""

import contextlib
import termios
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rtsim.base.errors import Error
from rtsim.hardware.servos.registers import Item

SECONDS_TO_ANSWER = 0.1
_TRIES = 5
_POLL_SECONDS = 0.001


class Reply(NamedTuple):
    error: int
    values: tuple[int, ...]


class Bus(ABC):
    """One of pyserial's ports, with a chain of servos on it."""

    def __init__(self, port: Any) -> None:
        self.port = port
        port.timeout, port.write_timeout = _POLL_SECONDS, 0.05
        # A USB adapter otherwise holds each reply back for 16 ms. Other ports have no such setting.
        with contextlib.suppress(ValueError):
            port.set_low_latency_mode(True)
        self.patience = SECONDS_TO_ANSWER

    @abstractmethod
    def read(self, item: Item, ids: Sequence[int], seconds: float) -> dict[int, Reply]:
        """The replies that came in time. Servos answer in turn, so one that is silent silences the rest."""

    @abstractmethod
    def write(self, item: Item, values: Mapping[int, int]) -> None:
        """Write a value to each servo, by its ID. No servo replies, so this proves nothing."""

    def get(self, item: Item, ids: Sequence[int]) -> dict[int, int]:
        """Read one value from every servo, with retries. Raises if one does not answer."""
        for _ in range(_TRIES):
            replies = self.read(item, ids, self.patience) if ids else {}
            if len(replies) == len(ids):
                return {servo: reply.values[0] for servo, reply in replies.items()}
        raise Error(f"the servo with ID {ids[len(replies)]} does not answer")

    def ensure(self, item: Item, values: Mapping[int, int]) -> None:
        """Write these values until they read back. Raises if they never do."""
        if not values:
            return
        for _ in range(_TRIES):
            self.write(item, values)
            replies = self.read(item, list(values), self.patience)
            wrong = [
                servo
                for servo, value in values.items()
                if servo not in replies or replies[servo].values != (value,)
            ]
            if not wrong:
                return
        raise Error(f"the servo with ID {wrong[0]} did not take {values[wrong[0]]} at address {item.address}")

    def close(self) -> None:
        self.port.close()

    @contextlib.contextmanager
    def talking(self) -> Iterator[None]:
        from serial import SerialTimeoutException

        try:
            yield
        except SerialTimeoutException:
            pass  # at worst a lost packet: pyserial also raises this if we were held up after a good write
        except termios.error as error:  # what flushing an unplugged port raises
            raise OSError(*error.args) from None


def sync_data(item: Item, values: Mapping[int, int]) -> bytes:
    return b"".join(bytes([servo]) + item.pack(value) for servo, value in values.items())
