"""The servos' end of a half-duplex line, on which each byte takes the time that the baud rate gives."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from time import monotonic

from rtsim.hardware.servos.packets import BITS_PER_BYTE, Framing, Packet, Splitter
from rtsim.hardware.servos.settings import DEFAULT_BAUD
from rtsim.hardware.terminal import Terminal

Replies = Iterable[tuple[float, bytes]]  # each with the seconds that its servo waits first

_CHUNK = 512
_QUIET_SECONDS = 0.01  # that end a frame or a flood; a USB adapter may pause for some milliseconds
_MAX_BACKLOG_SECONDS = 0.25
_MIN_BACKLOG_BYTES = 1024
_BAUD_TOLERANCE = 0.03  # a UART's
_SPIN_SECONDS = 0.001  # what is due sooner than this is not left to the next tick


class Line:
    """Without a `baud`, the servos hear whichever rate the program sets on a pseudo-terminal."""

    def __init__(
        self,
        path: str,
        baud: int | None,
        framing: Framing,
        obey: Callable[[Packet], Replies],
        reject: Callable[[str], None],
    ) -> None:
        self.terminal = Terminal(path, baud or DEFAULT_BAUD)
        self._baud, self._splitter, self._obey, self._reject = baud, Splitter(framing), obey, reject
        self._packets = deque[tuple[float, Packet]]()  # with the time at which each began
        self._replies = deque[tuple[float, bytes]]()  # with the time at which each is whole
        self._backlog, self._seconds_per_byte = 0, 0.0
        self._free_at = self._heard_at = -math.inf
        self._is_flooded = False

    def clear(self) -> None:
        """Forget all that is on its way."""
        for _ in range(1024):
            if not self.terminal.read(4096):
                break
        self._drop_backlog()
        self._is_flooded = False

    def _drop_backlog(self) -> None:
        self._packets.clear()
        self._replies.clear()
        self._splitter.cut()
        self._backlog = 0

    def serve(self) -> bool:
        """Do a bounded amount of work. Return whether to call again at once."""
        data, now = self.terminal.read(_CHUNK), monotonic()
        if data:
            self._heard_at = now
            self._hear(data, now)
        elif now - self._heard_at > _QUIET_SECONDS:
            self._is_flooded = False
            if self._splitter.cut():
                self._reject("cut")
        if self._due() <= now and not self._replies:
            self._take()
        while self._replies and self._due() <= now:
            self.terminal.write(self._replies.popleft()[1])
        return bool(data) or self._due() - now < _SPIN_SECONDS

    def _due(self) -> float:
        """When the next reply or packet is whole."""
        if self._replies:
            return self._replies[0][0]
        if not self._packets:
            return math.inf
        began, packet = self._packets[0]
        return max(began, self._free_at) + packet.size * self._seconds_per_byte

    def _hear(self, data: bytes, now: float) -> None:
        if self._is_flooded:
            return
        baud = self._baud or DEFAULT_BAUD
        if self.terminal.is_pseudo:  # on a real port the wire itself takes the time
            baud = self.terminal.baud or baud
            self._seconds_per_byte = BITS_PER_BYTE / baud
        for found in self._splitter.split(data):
            if isinstance(found, str):
                self._reject(found)
            elif self._baud and abs(baud / self._baud - 1) > _BAUD_TOLERANCE:
                self._reject("wrong_baud")
            else:
                self._packets.append((now, found))
                self._backlog += found.size
        if self._backlog > max(_MAX_BACKLOG_SECONDS * baud / BITS_PER_BYTE, _MIN_BACKLOG_BYTES):
            self._is_flooded = True
            self._drop_backlog()
            self._reject("flood")

    def _take(self) -> None:
        self._free_at = self._due()
        _, packet = self._packets.popleft()
        self._backlog -= packet.size
        for delay, reply in self._obey(packet):
            self._free_at += delay + len(reply) * self._seconds_per_byte
            self._replies.append((self._free_at, reply))
