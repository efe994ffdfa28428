"""A memory fence for Python, which has none of its own."""

import platform
import sys
from threading import Lock

_MACHINE = platform.machine()
# A 32-bit process may store a word in two halves, and on other processors `fence` is not known to be full.
HAS_FENCE = sys.platform == "linux" and sys.maxsize > 1 << 32 and _MACHINE in ("x86_64", "aarch64")
# x86 keeps loads in order, and stores in order. It needs a fence only between a store and a later load.
WEAKLY_ORDERED = _MACHINE != "x86_64"


def fence() -> None:
    """Order every earlier load and store before every later one.

    Releasing a lock and taking it are atomic updates, with at least release and acquire ordering. On x86
    each is a locked instruction, which is a full fence. ARMv8 orders a release before any later acquire,
    so the pair is one. The lock is a new one, so that no signal or thread can find it held.
    """
    lock = Lock()
    lock.acquire()
    lock.release()
    lock.acquire()
