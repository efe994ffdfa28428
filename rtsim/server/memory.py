"""Giving a controller on this machine the memory that it shares with its robot."""

import contextlib
import fcntl
import mmap
import os
import re
import socket
from contextlib import ExitStack

import numpy as np

from rtsim.protocol import memory
from rtsim.protocol.robot import COMMAND_ROWS
from rtsim.server.users import user_of_unix_peer

_TOKEN = re.compile(f"[0-9a-f]{{{memory.TOKEN_DIGITS}}}")
_LINE = 8  # words; the two frames share no cache line
# A controller that could shrink the memory would crash the robot.
_SEALS = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL


class SharedMemory:
    """It has no name, so it goes with the last process that has it. Raises OSError if it cannot be had."""

    def __init__(self, token: str, readings: int, joints: int) -> None:
        if not _TOKEN.fullmatch(token):
            raise OSError("not a token")
        self.token: str | None = token
        self.hellos = 1
        command_at = -(-(memory.SENSOR_AT + memory.READINGS + readings) // _LINE) * _LINE
        size = 8 * (command_at + memory.ROWS + len(COMMAND_ROWS) * joints)
        with (
            ExitStack() as on_failure,
            os.fdopen(os.memfd_create("rtsim", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING), "r+b") as file,
        ):
            self.doorbell = on_failure.enter_context(socket.socket(socket.AF_UNIX))
            self.doorbell.setblocking(False)
            self.doorbell.connect(memory.socket_name(token))
            if user_of_unix_peer(self.doorbell) != os.geteuid():
                raise OSError("another user's")
            os.fchmod(file.fileno(), 0o600)
            file.truncate(size)
            fcntl.fcntl(file, fcntl.F_ADD_SEALS, _SEALS)
            self.words = np.frombuffer(
                mmap.mmap(file.fileno(), size, mmap.MAP_SHARED | mmap.MAP_POPULATE), np.int64
            )
            self.words[[memory.MAGIC_AT, memory.READING_COUNT, memory.COMMAND_AT]] = (
                memory.MAGIC,
                readings,
                command_at,
            )
            socket.send_fds(self.doorbell, [b"m"], [file.fileno()], socket.MSG_NOSIGNAL)
            on_failure.pop_all()
        address = self.words.ctypes.data
        self.places = {
            "address": address,
            "command_at": address + 8 * command_at,
            "doorbell": self.doorbell.fileno(),
        }

    def hang_up(self) -> None:
        """Its controller has said bye, and waits for this. The tick may go on using the descriptor."""
        self.token = None
        with contextlib.suppress(OSError):
            self.doorbell.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Once the tick has let go of it."""
        self.doorbell.close()
