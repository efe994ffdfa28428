"""The far end of a serial line: a new pseudo-terminal, or a port that exists."""

import errno
import fcntl
import os
import select
import struct
import tty
from contextlib import ExitStack, suppress
from pathlib import Path

_TCGETS2, _TERMIOS2 = 0x802C542A, struct.Struct("40xI")  # Linux's way to read any baud rate
_SECONDS_TO_LINK = 1.0


def is_free(path: Path) -> bool:
    """Whether nothing is there, or only the link that a killed run has left."""
    if not path.is_symlink():
        return not path.exists()
    if path.readlink().parent != Path("/dev/pts"):
        return False
    # Its number may have gone to somebody's terminal since.
    return not path.exists() or path.stat().st_ctime > path.lstat().st_mtime + _SECONDS_TO_LINK


class Terminal:
    """A free `path` becomes a link to a new pseudo-terminal, and any other is opened as a serial port.

    Nothing blocks. `descriptor` turns readable when bytes come, until the next `read`.
    """

    def __init__(self, path: Path | str, baud: int = 115_200) -> None:
        from serial import Serial

        path = Path(path)
        self.is_pseudo = is_free(path)
        self.is_open = not self.is_pseudo  # by a program, as of the last `read`; a real port cannot tell
        with ExitStack() as stack:
            if self.is_pseudo:
                self._file, far_end = os.openpty()
                stack.callback(os.close, self._file)
                target = os.ttyname(far_end)
                Serial(target, baud).close()  # for a program that sets none
                tty.setraw(far_end)
                os.close(far_end)
                os.set_blocking(self._file, False)
                path.unlink(missing_ok=True)
                path.symlink_to(target)
                stack.callback(path.unlink, missing_ok=True)
            else:
                port = stack.enter_context(Serial(str(path), baud, timeout=0))
                with suppress(ValueError):  # only a USB adapter has it
                    port.set_low_latency_mode(True)
                self._file = port.fileno()
            # By edges, since a terminal that nobody has open is always readable.
            self._events = stack.enter_context(select.epoll())
            self._events.register(self._file, select.EPOLLIN | select.EPOLLET)
            self.descriptor = self._events.fileno()
            self._resources = stack.pop_all()

    @property
    def baud(self) -> int:
        """What the port is set to. On a pseudo-terminal the program does that."""
        (baud,) = _TERMIOS2.unpack(fcntl.ioctl(self._file, _TCGETS2, bytes(_TERMIOS2.size)))
        return int(baud)

    def read(self, size: int) -> bytes:
        """What has come, or nothing. Call it again until it gives nothing."""
        self._events.poll(0)
        self.is_open = True
        try:
            return os.read(self._file, size)
        except BlockingIOError:
            return b""
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            self.is_open = False
            return b""

    def write(self, data: bytes) -> bool:
        """Return false if some of it was lost, because nobody reads."""
        try:
            return self.is_open and os.write(self._file, data) == len(data)
        except OSError as error:
            if error.errno not in (errno.EAGAIN, errno.EIO):
                raise
            return False

    def close(self) -> None:
        self._resources.close()
