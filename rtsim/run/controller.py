"""The program given as --controller."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from rtsim.base.errors import UsageError

SECONDS_AFTER_BYE = 2.0
_POLL_SECONDS = 0.05
_SECONDS_AFTER_SIGTERM = 1.0
# Its input closes when this process dies, even by SIGKILL, which no handler here could see.
_GUARD_SCRIPT = 'read -r _; kill -s KILL -- "-$0"'


def parse_command(text: str) -> list[str]:
    """Split a command as a shell would, and find its program."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise UsageError(f"--controller {text!r}: {error}") from None
    if not words:
        raise UsageError("--controller needs a command")
    # The second look finds `rtsim` and `python` in an environment that has not been activated.
    program = shutil.which(words[0]) or shutil.which(words[0], path=Path(sys.executable).parent)
    if program is None:
        hint = ""
        if words[0].endswith(".py"):
            hint = f"; for a script, write --controller {shlex.quote('python ' + text)}"
        raise UsageError(f"--controller: the program {words[0]!r} is missing or not executable{hint}")
    return [program, *words[1:]]


class ControllerProcess:
    """A program in a process group of its own, all of which ends with the run."""

    def __init__(self, command: Sequence[str], variables: Mapping[str, str], log: Path | None = None) -> None:
        environment = {**os.environ, **variables}
        try:
            # A new session also keeps Ctrl-C from it: it is told by a bye, like any controller.
            with contextlib.nullcontext() if log is None else log.open("wb") as output:
                self._process = subprocess.Popen(
                    command, stdout=output, stderr=output, env=environment, start_new_session=True
                )
        except OSError as error:
            raise UsageError(f"--controller: cannot start {command[0]}: {error.strerror}") from None
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD_SCRIPT, str(self._process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._signal_group(signal.SIGTERM)
        self._wait(_SECONDS_AFTER_SIGTERM)
        self._signal_group(signal.SIGKILL)
        self._process.wait()
        self._guard.kill()
        self._guard.communicate()

    @property
    def pid(self) -> int:
        return self._process.pid

    def has_exited(self) -> bool:
        return self._process.poll() is not None

    def let_finish(
        self, seconds: float = SECONDS_AFTER_BYE, goes_on: Callable[[], bool] = lambda: True
    ) -> bool:
        """Give it time to act on the robot's bye. Return whether it has exited."""
        deadline = time.monotonic() + seconds
        while not self.has_exited() and goes_on() and time.monotonic() < deadline:
            self._wait(_POLL_SECONDS)
        return self.has_exited()

    def failure(self) -> str | None:
        status = self._process.poll()
        if not status:
            return None
        if status < 0:
            return f"the controller was ended by signal {-status} ({signal.strsignal(-status)})"
        return f"the controller exited with status {status}"

    def _wait(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)

    def _signal_group(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)


def tail(log: Path, size: int) -> str:
    """The last `size` bytes that a program wrote."""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - size, 0))
        return file.read(size).decode(errors="replace")
