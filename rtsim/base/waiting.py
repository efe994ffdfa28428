"""Waiting for input. `select` fails on a descriptor past 1023, and `poll` counts in whole milliseconds."""

import ctypes
import errno
import functools
import os
import select
import struct
import time
from collections.abc import Sequence

_LIBC = ctypes.CDLL(None, use_errno=True)
_pack_timespec = struct.Struct("ll").pack


@functools.lru_cache(maxsize=64)
def _requests(*descriptors: int) -> tuple[object, ctypes.c_ulong]:
    """The kernel writes its findings into them too, which nothing reads."""
    packed = b"".join(struct.pack("ihh", each, select.POLLIN, 0) for each in descriptors)
    return ctypes.create_string_buffer(packed), ctypes.c_ulong(len(descriptors))


def wait_for_input(descriptors: Sequence[int], seconds: float) -> bool:
    """Return whether one of them can be read, or has ended, within this time."""
    requests, count = _requests(*descriptors)
    deadline = time.monotonic() + seconds
    while (ready := _LIBC.ppoll(requests, count, _pack_timespec(*_split(seconds)), None)) < 0:
        if (cause := ctypes.get_errno()) != errno.EINTR:
            raise OSError(cause, os.strerror(cause))
        seconds = max(0.0, deadline - time.monotonic())
    return bool(ready)


def _split(seconds: float) -> tuple[int, int]:
    return divmod(int(seconds * 1e9), 1_000_000_000)
