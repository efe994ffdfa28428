"""Ctrl-C, SIGTERM and SIGHUP, all treated alike."""

import contextlib
import queue
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from types import FrameType
from typing import Any


class Interrupts:
    """Notes a signal in `received`, so that no tick and no clean-up is cut short."""

    def __init__(self) -> None:
        self.received = False
        self._raise = False
        signal.signal(signal.SIGINT, self._handle)
        signal.signal(signal.SIGTERM, self._handle)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, self._handle)

    @contextmanager
    def raising(self) -> Iterator[None]:
        """For work that does not poll `received`: the first signal also raises KeyboardInterrupt."""
        self._raise = True
        try:
            if self.received:
                raise KeyboardInterrupt
            yield
        finally:
            self._raise = False

    def _handle(self, number: int, frame: FrameType | None) -> None:
        self.received = True
        if self._raise:
            self._raise = False
            raise KeyboardInterrupt


def inbox_of(parent: Connection) -> "queue.SimpleQueue[Any]":
    """A queue of what the parent process sends. When the parent ends, the calling thread gets SIGTERM."""
    inbox, thread = queue.SimpleQueue[Any](), threading.get_ident()

    def receive() -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                inbox.put(parent.recv())
        signal.pthread_kill(thread, signal.SIGTERM)

    threading.Thread(target=receive, daemon=True).start()
    return inbox
