"""The view's process. It ends when its input closes, as that does however its starter ends."""

import os
import signal
import socket
import sys
import threading
from pathlib import Path

from rtsim.base.console import note
from rtsim.base.errors import Error
from rtsim.base.processes import lower_priority
from rtsim.run.viewer import TOKEN_VARIABLE

_PATIENCE_SECONDS = 30.0


def _end_with_input() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(0)


def main(descriptor: str, kind: str, source: str, start: str = "") -> None:
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    threading.Thread(target=_end_with_input, daemon=True).start()
    listener, token = socket.socket(fileno=int(descriptor)), os.environ.pop(TOKEN_VARIABLE)
    if kind == "recording":
        from rtsim.view.serve import play

        play(Path(source), float(start) if start else None, listener, token, lambda: True)
        return
    from rtsim.interaction.client import attach
    from rtsim.view.controls import HOLD_SECONDS
    from rtsim.view.live import watch

    with attach(source, timeout=_PATIENCE_SECONDS, hold=HOLD_SECONDS) as run:
        try:
            watch(run, listener, token, lambda: True)
        except Error:
            if not run.ended:
                raise


if __name__ == "__main__":
    lower_priority()
    try:
        main(*sys.argv[1:])
    except Error as error:
        note(f"warning: the view has ended: {error}")
        sys.exit(1)
