"""The ways onto a bus: any adapter of python-can's, or a pseudo-terminal that plays an slcan adapter."""

import contextlib
import os
import re
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import psutil

from rtsim.base.errors import Error, UsageError
from rtsim.base.names import no_such
from rtsim.base.waiting import wait_for_input
from rtsim.hardware.mit_can.frames import Frame
from rtsim.hardware.mit_can.settings import Settings
from rtsim.hardware.terminal import Terminal

try:
    import can
except ImportError:
    raise UsageError('CAN drives need python-can: run pip install ".[can]"') from None

MAX_BATCH = 64  # frames in one `take`
_SECONDS_TO_SEND = 0.002
_SECONDS_TO_WRITE = 0.05  # pyserial calls a write late that was whole, if its process was held up
_POLL_SECONDS = 0.0002
_MAX_LINE = 140  # an FD frame of 64 bytes
_FRAME_LINE = re.compile(
    rb"(?:[tdb]([0-7][0-9A-Fa-f]{2})|[TDB]([01][0-9A-Fa-f]{7}))([0-8])((?:[0-9A-Fa-f]{2})*)"
)
_SETUP_LINE = re.compile(rb"[OLCFVvN]?|[SsYZMmAXWQ][0-9A-Fa-f]{1,8}")


class Port(ABC):
    descriptor: int | None = None

    @abstractmethod
    def take(self) -> list[Frame | None]:
        """Some of what has come, without waiting. None stands for something that was no whole frame."""

    @abstractmethod
    def send(self, frame: Frame) -> bool:
        """Return false if the adapter has no room for it."""

    @abstractmethod
    def close(self) -> None: ...

    def wait(self, seconds: float) -> None:
        """For at most this long, until there may be something to take."""
        if self.descriptor is None:
            time.sleep(min(max(seconds, 0.0), _POLL_SECONDS))
        else:
            wait_for_input([self.descriptor], max(seconds, 0.0))


def split_interface(text: str) -> tuple[str, str]:
    interface, _, channel = text.partition(":")
    if not channel:
        raise UsageError(f"--interface must be INTERFACE:CHANNEL, such as socketcan:can0, not {text!r}")
    if interface not in can.VALID_INTERFACES:
        raise UsageError(f"python-can has {no_such('interface', interface, sorted(can.VALID_INTERFACES))}")
    return interface, channel


class Adapter(Port):
    def __init__(self, text: str, settings: Settings) -> None:
        interface, channel = split_interface(text)
        if interface == "udp_multicast" and any(
            stats.isup and "loopback" not in stats.flags for stats in psutil.net_if_stats().values()
        ):
            raise UsageError("udp_multicast listens on every network; use it only where there is none but lo")
        options: dict[str, Any] = {"bitrate": settings.bitrate}
        if interface == "slcan":  # by default it sleeps for 2 s, and waits 1 ms for each byte
            options |= {"sleep_after_open": 0, "timeout": 0}
        if settings.data_bitrate or interface == "socketcan":
            options |= {"fd": True, "data_bitrate": settings.data_bitrate}
        options.update(settings.adapter)
        # udp_multicast gives a sender its own frames, and only their channel tells them apart.
        self._mark = (
            f"{socket.gethostname()}-{os.getpid()}-{id(self)}" if interface == "udp_multicast" else None
        )
        self._patience = _SECONDS_TO_WRITE if interface == "slcan" else _SECONDS_TO_SEND
        self._switches_bitrate, self._text = settings.data_bitrate is not None, text
        try:
            self._bus = can.Bus(channel, interface, ignore_config=True, **options)
        except Exception as error:  # each of its drivers fails in its own way
            raise UsageError(f"cannot open {text}: {error.__cause__ or error}") from None
        with contextlib.suppress(NotImplementedError, can.CanError):
            self.descriptor = self._bus.fileno() if self._bus.fileno() >= 0 else None

    def take(self) -> list[Frame | None]:
        frames: list[Frame | None] = []
        for _ in range(MAX_BATCH):
            try:
                message = self._bus.recv(0)
            except (ValueError, IndexError):  # slcan's parser, on a cut line
                frames.append(None)
                continue
            except can.CanError as error:
                if not isinstance(error.__cause__, ValueError):
                    raise Error(f"lost {self._text}: {error.__cause__ or error}") from None
                getattr(self._bus, "flush", lambda: None)()  # slcan would keep bytes that are not text
                frames.append(None)
                continue
            if message is None:
                if self.descriptor is None or not wait_for_input([self.descriptor], 0.0):
                    break
            elif message.is_error_frame or (len(message.data) != message.dlc and not message.is_remote_frame):
                frames.append(None)
            elif not message.is_remote_frame and (self._mark is None or message.channel != self._mark):
                data = bytes(message.data)
                frames.append(Frame(int(message.arbitration_id), data, message.is_extended_id, message.is_fd))
        return frames

    def send(self, frame: Frame) -> bool:
        message = can.Message(
            arbitration_id=frame.id,
            data=frame.data,
            is_extended_id=frame.is_extended,
            is_fd=frame.is_fd,
            bitrate_switch=frame.is_fd and self._switches_bitrate,
            channel=self._mark,
        )
        try:
            self._bus.send(message, self._patience)
        except can.CanError:
            return False
        return True

    def close(self) -> None:
        with contextlib.suppress(can.CanError):
            self._bus.shutdown()


class SlcanTerminal(Port):
    """The adapter's side of Lawicel's serial protocol. python-can has only the computer's."""

    def __init__(self, path: str) -> None:
        self._terminal = Terminal(path)
        self.descriptor = self._terminal.descriptor
        self._rest = b""

    def take(self) -> list[Frame | None]:
        *lines, rest = (self._rest + self._terminal.read(22 * MAX_BATCH)).split(b"\r")
        self._rest = rest[: _MAX_LINE + 1] if self._terminal.is_open else b""
        if rest and not self._terminal.is_open:  # a program was killed in the middle of a line
            return [None]
        return list(self._parse(lines))

    def _parse(self, lines: list[bytes]) -> Iterator[Frame | None]:
        for line in (line.lstrip(b"\n") for line in lines):
            if (found := _FRAME_LINE.fullmatch(line)) and len(found[4]) == 2 * int(found[3]):
                data = bytes.fromhex(found[4].decode())
                yield Frame(int(found[1] or found[2], 16), data, found[1] is None, line[:1] not in b"tT")
            elif not _SETUP_LINE.fullmatch(line):
                yield None

    def send(self, frame: Frame) -> bool:
        letter = "d" if frame.is_fd else "t"
        head = f"{letter.upper()}{frame.id:08X}" if frame.is_extended else f"{letter}{frame.id:03X}"
        return self._terminal.write(f"{head}{len(frame.data)}{frame.data.hex().upper()}\r".encode())

    def close(self) -> None:
        self._terminal.close()
