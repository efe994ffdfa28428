"""The view's process. It ends when its input closes, as that does however its starter ends."""

import os
import signal
import socket
import sys
import threading
import time
from pathlib import Path

from rtsim.base.console import note
from rtsim.base.errors import Error
from rtsim.base.processes import lower_priority
from rtsim.run.viewer import LAST_WORDS_SECONDS, TOKEN_VARIABLE

_PATIENCE_SECONDS = 30.0


class _Input:
    """Once it has closed, a page that is being shown gets a moment to say why it ends."""

    def __init__(self) -> None:
        self._is_open, self._is_shown = True, False
        threading.Thread(target=self._await_end, daemon=True).start()

    def goes_on(self) -> bool:
        self._is_shown = True
        return self._is_open

    def _await_end(self) -> None:
        while os.read(sys.stdin.fileno(), 1):
            pass
        self._is_open = False
        time.sleep(LAST_WORDS_SECONDS * self._is_shown)
        os._exit(0)


def main(descriptor: str, kind: str, source: str, start: str = "", ghost: str = "") -> None:
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    goes_on = _Input().goes_on
    listener, token = socket.socket(fileno=int(descriptor)), os.environ.pop(TOKEN_VARIABLE)
    if kind == "recording":
        from rtsim.view.serve import play

        play(
            Path(source),
            float(start) if start else None,
            listener,
            token,
            goes_on,
            Path(ghost) if ghost else None,
        )
        return
    from rtsim.interaction.client import attach
    from rtsim.view.controls import HOLD_SECONDS
    from rtsim.view.live import watch

    with attach(source, timeout=_PATIENCE_SECONDS, hold=HOLD_SECONDS) as run:
        try:
            watch(run, listener, token, goes_on)
        except Error:
            if not run.ended and goes_on():
                raise


if __name__ == "__main__":
    lower_priority()
    try:
        main(*sys.argv[1:])
    except Error as error:
        note(f"warning: the view has ended: {error}")
        sys.exit(1)
    os._exit(0)  # the run waits for this, and the interpreter takes long to clean up
