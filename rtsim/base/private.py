"""A network with loopback alone, for a run and its controller. `python -m` enters one, and starts again.

It is a program of its own because Linux gives namespaces only to a process with one thread.
"""

import ctypes
import fcntl
import ipaddress
import os
import signal
import socket
import struct
import sys
import time
from contextlib import suppress
from pathlib import Path

_VARIABLE = "RTSIM_PRIVATE"  # the process that has tried, and after a colon why it failed
_NEW_MOUNTS, _NEW_IPC, _NEW_USER, _NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x40000000
_RECURSIVE_SLAVE = 0x4000 | 0x80000
_ROUNDS = 100
_SET_FLAGS, _SET_ADDRESS, _IS_UP = 0x8914, 0x8916, 1


def address_in(interface: str) -> ipaddress.IPv4Address | None:
    """Of an --interface that is a host, with or without a port."""
    host = interface.partition(":")[0]
    try:
        return ipaddress.IPv4Address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        return None


def _has_tried() -> bool:
    return os.environ.get(_VARIABLE, "").startswith(f"{os.getpid()}:")


def why_not_private() -> str:
    """Nothing, if this process has a network of its own."""
    return os.environ[_VARIABLE].partition(":")[2] if _has_tried() else "none was asked for"


def start_again(interface: str) -> None:
    """Replace this process with the same command in a private network, unless that has been done."""
    if not _has_tried():
        os.execv(sys.executable, [sys.executable, "-P", "-m", __name__, interface, *sys.orig_argv[1:]])


def end_strays() -> None:
    """Kill what a program has left behind in this private network, so that the next run does not hear it."""
    if why_not_private():
        return
    mark, network = f"{_VARIABLE}={os.getpid()}:".encode(), Path("/proc/self/ns/net").readlink()
    for _ in range(_ROUNDS):
        found = False
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "ns/net").readlink() != network:
                    continue
                parent = int((process / "stat").read_bytes().rpartition(b")")[2].split()[1])
                is_ours = os.getpid() in (int(process.name), parent)  # such as the recorder
                if not is_ours and mark in (process / "environ").read_bytes().split(b"\0"):
                    os.kill(int(process.name), signal.SIGKILL)
                    found = True
        if not found:
            return
        time.sleep(0.01)


def _check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _enter(interface: str) -> None:
    libc, user, group = ctypes.CDLL(None, use_errno=True), os.geteuid(), os.getegid()
    spaces = _NEW_NETWORK | _NEW_IPC | _NEW_MOUNTS
    if libc.unshare(spaces):  # root needs no namespace of users, and would lose its privileges in one
        _check(libc.unshare(spaces | _NEW_USER))
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    # Fast DDS also speaks through /dev/shm, in files that are named after its ports.
    _check(libc.mount(None, b"/", None, ctypes.c_ulong(_RECURSIVE_SLAVE), None))
    _check(libc.mount(b"tmpfs", b"/dev/shm", b"tmpfs", ctypes.c_ulong(0), None))
    raise_loopback(interface)


def raise_loopback(interface: str = "lo") -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sh22x", b"lo", _IS_UP))
        # A program that has its robot's address built in finds the emulation there.
        if (address := address_in(interface)) and not (address.is_loopback or address.is_unspecified):
            request = struct.pack("16sH2x4s16x", b"lo:robot", socket.AF_INET, address.packed)
            fcntl.ioctl(handle, _SET_ADDRESS, request)


def _main(interface: str, *arguments: str) -> None:
    trouble = ""
    try:
        _enter(interface)
    except OSError as error:
        trouble = error.strerror or str(error)
    os.environ[_VARIABLE] = f"{os.getpid()}:{trouble}"
    os.execv(sys.executable, [sys.executable, *arguments])


if __name__ == "__main__":
    _main(*sys.argv[1:])
