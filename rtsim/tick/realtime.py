"""Asking the operating system for steadier timing."""

import ctypes
import gc
import os
import resource
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

_MCL_CURRENT, _MCL_FUTURE = 1, 2


@dataclass(frozen=True)
class RealTime:
    """The options --priority, --cpu and --lock-memory."""

    priority: int | None = None
    cpu: int | None = None
    lock_memory: bool = False

    @contextmanager
    def applied(self) -> Iterator[list[str]]:
        """`apply`, then give up the priority and the CPU, so that a later controller inherits neither."""
        with ExitStack() as undo:
            if sys.platform == "linux" and self.cpu is not None:
                undo.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
            if sys.platform == "linux" and self.priority is not None:
                undo.callback(os.sched_setscheduler, 0, os.sched_getscheduler(0), os.sched_getparam(0))
            yield self.apply()

    def apply(self) -> list[str]:
        """Apply the settings, and return a note for each that was refused.

        Priority and CPU are set for the calling thread. Call this after other threads and processes
        have started, or they inherit them and compete with the loop.
        """
        if sys.platform != "linux":
            return [] if self == RealTime() else ["real-time settings need Linux; running without them"]
        notes = []
        if self.cpu is not None:
            try:
                os.sched_setaffinity(0, {self.cpu})
            except OSError as error:
                notes.append(f"cannot pin the loop to CPU {self.cpu} ({error.strerror}); running unpinned")
        if self.priority is not None:
            try:
                os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(self.priority))
            except OSError as error:
                notes.append(
                    f"real-time priority is not permitted ({error.strerror}); running without it. "
                    f"It needs CAP_SYS_NICE, or `ulimit -r` of at least {self.priority}"
                )
        if self.lock_memory:
            # Under a finite limit, locking future pages too would make a later allocation fail.
            unlimited = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] == resource.RLIM_INFINITY
            if ctypes.CDLL(None, use_errno=True).mlockall(_MCL_CURRENT | (_MCL_FUTURE if unlimited else 0)):
                notes.append(
                    f"locking memory is not permitted ({os.strerror(ctypes.get_errno())}); running without "
                    "it. It needs CAP_IPC_LOCK, or `ulimit -l unlimited`"
                )
        return notes


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """A collection takes many ticks, and a tick makes no reference cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
