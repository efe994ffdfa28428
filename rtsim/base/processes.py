"""The processes that work beside a run, so that nothing slow happens inside a tick."""

import contextlib
import os
import struct
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any, Self

Process = subprocess.Popen[bytes]
Stream = int | IO[Any] | None

_NICENESS = 10


def start_module(
    module: str,
    *arguments: object,
    stdin: Stream = subprocess.PIPE,
    stdout: Stream = None,
    stderr: Stream = None,
    descriptors: Sequence[int] = (),
    variables: Mapping[str, str] | None = None,
    is_background: bool = False,
    private: str | None = None,
) -> Process:
    """Run one of rtsim's modules in a process that Ctrl-C does not reach.

    By default its input is a pipe, which closes however this process ends. `descriptors` stay open in it.
    One that `is_background` stays in this session: Linux shares the processors among sessions first, which
    would void its low priority. With `private`, an --interface, it gets a network of its own.
    """
    if private is not None:
        module, arguments = "rtsim.base.private", (private, "-P", "-m", module, *arguments)
    threads = {"OPENBLAS_NUM_THREADS": "1"} if is_background else {}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *map(str, arguments)],
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        pass_fds=descriptors,
        env={**os.environ, **(variables or {}), **threads},
        start_new_session=not is_background,
        process_group=0 if is_background else None,
    )


def reap(process: Process, seconds: float) -> int:
    """Wait this long for it to end, then kill it. Return its exit status."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    process.kill()
    return process.wait()


def lower_priority(niceness: int = _NICENESS) -> None:
    """Yield to the loop and the controller. SCHED_IDLE would too, but it starves on a busy machine."""
    with contextlib.suppress(OSError):
        os.nice(niceness)
        if sys.platform == "linux":
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


class RecordSink:
    """A side process that is sent small records and is never waited for.

    If its pipe is full, a record is dropped. A record must be far below PIPE_BUF, so that a write is whole or
    does not happen.
    """

    def __init__(self, module: str, layout: struct.Struct, seconds_to_end: float, *arguments: object) -> None:
        source, self._pipe = os.pipe()
        os.set_blocking(self._pipe, False)
        self.process = start_module(module, *arguments, stdin=source)
        os.close(source)
        self._layout, self._seconds_to_end = layout, seconds_to_end

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self._pipe)
        reap(self.process, self._seconds_to_end)

    def send(self, record: Sequence[object]) -> None:
        with contextlib.suppress(BlockingIOError, BrokenPipeError):
            os.write(self._pipe, self._layout.pack(*record))


def newest_records(layout: struct.Struct) -> Iterator[tuple[Any, ...]]:
    """In a `RecordSink`'s process, yield the newest record whenever some arrive, until the sender ends."""
    while records := os.read(sys.stdin.fileno(), 2048 * layout.size):
        yield layout.unpack(records[-layout.size :])
