"""The socket of the 3D view, and the process that serves on it."""

import os
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from rtsim.base.console import note
from rtsim.base.errors import UsageError
from rtsim.base.extras import require_extra
from rtsim.base.processes import Process, reap, start_module
from rtsim.base.signals import Interrupts

DEFAULT_PORT = 7460
TOKEN_VARIABLE = "RTSIM_VIEW_TOKEN"  # every user of the machine can read a command line
LAST_WORDS_SECONDS = 3.0  # that the view may take to tell its pages why it ends
_HOST = "127.0.0.1"
_POLL_SECONDS = 0.1


def listener(view: bool, port: int | None) -> socket.socket | None:
    """From --view and --port."""
    if not view and port is not None:
        raise UsageError("--port goes with --view")
    return listen_for_view(port) if view else None


def listen_for_view(port: int | None) -> socket.socket:
    """Before anything starts, so that a busy port is a refusal. A browser that comes early waits."""
    require_extra("viser", "view", "the view")
    number = DEFAULT_PORT if port is None else port
    try:
        return socket.create_server((_HOST, number))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise UsageError(f"the view cannot have port {number}: {cause}; choose another with --port") from None


def announce_view(listening: socket.socket) -> str:
    """Say where a browser finds it. Return the token in that address, which admits whoever has it."""
    token = secrets.token_hex(16)
    note(f"the view is at http://{_HOST}:{listening.getsockname()[1]}/{token}")
    return token


def linger(process: Process, interrupts: Interrupts) -> bool:
    """Keep a replay's view until an interrupt. Return whether it lasted that long."""
    if not interrupts.received:
        note("Ctrl-C ends the view")
    while not interrupts.received and process.poll() is None:
        time.sleep(_POLL_SECONDS)
    return interrupts.received


@contextmanager
def viewer(listening: socket.socket, variables: Mapping[str, str], *source: str) -> Iterator[Process]:
    """The view's process, which takes over the socket. `source` is as for `rtsim.view.process.main`."""
    with listening:
        descriptor = listening.fileno()
        process = start_module(
            "rtsim.view.process",
            descriptor,
            *source,
            stdout=subprocess.DEVNULL,
            descriptors=[descriptor],
            variables={**variables, TOKEN_VARIABLE: announce_view(listening)},
            is_background=True,
        )
    with process:
        try:
            yield process
        finally:
            assert process.stdin is not None
            process.stdin.close()
            reap(process, LAST_WORDS_SECONDS)
