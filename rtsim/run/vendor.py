"""The options of `--as`, and keeping its runs apart.

An unchanged program has a fixed domain, port or path. Runs that are made unattended must neither hear each
other there nor reach a real robot.
"""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rtsim.base.console import note
from rtsim.base.errors import UsageError
from rtsim.base.private import address_in, why_not_private

if TYPE_CHECKING:  # the command line starts without the hardware
    from rtsim.hardware import Address

SHARING = "where no real robot can be reached, --shared uses this machine's own network and ports"


@dataclass(frozen=True)
class Vendor:
    """Whose interface a run speaks, and where."""

    address: "Address"
    is_shared: bool = False

    @property
    def private(self) -> str | None:
        """For `start_module`."""
        return None if self.is_shared else self.address.interface

    @property
    def file(self) -> Path | None:
        """The port, if the interface is not on a network. A private network does not keep files apart."""
        interface = self.address.interface
        return None if interface == "lo" or address_in(interface) else self.address.port

    @property
    def takes_turns(self) -> bool:
        return self.is_shared or self.file is not None


def vendor_of(
    kind: str | None,
    interface: str | os.PathLike[str] | None,
    domain: int | None,
    config: str | os.PathLike[str] | None,
    ignore_crc: bool = False,
    is_shared: bool = False,
) -> Vendor | None:
    """From --as and the options that go with it."""
    if kind is None:
        if interface is not None or domain is not None or config is not None or ignore_crc:
            raise UsageError("--interface, --domain, --config and --ignore-crc go with --as")
        if is_shared:
            raise UsageError("--shared goes with --as")
        return None
    if interface is None:
        raise UsageError("--as needs --interface, which is never guessed")
    from rtsim.hardware import Address

    settings = None if config is None else Path(config).absolute()  # a worker has another working folder
    return Vendor(Address(kind, os.fspath(interface), domain, settings, ignore_crc), is_shared)


def refuse_keys(endpoint: str | None, key: Path | None, insecure: bool) -> None:
    if endpoint is not None or key is not None or insecure:
        raise UsageError("the vendor's interface has no --endpoint, --key or --insecure")


@contextmanager
def kept_apart(vendor: Vendor) -> Iterator[None]:
    """Inside, no other such run is on this interface. Unless it is shared, nor is anything real."""
    interface, file = vendor.address.interface, vendor.file
    if not vendor.is_shared and (cause := why_not_private()):
        raise UsageError(f"this machine gives the run no private network ({cause}); {SHARING}")
    if not vendor.takes_turns:
        yield
        return
    with _turn(str(file) if "/" in interface else interface, interface):
        is_adapter = ":" in interface and "/" not in interface and not interface.startswith("slcan:")
        if not vendor.is_shared and file is not None and (is_adapter or file.exists()):
            raise UsageError(
                f"--interface: {interface} may lead to a real robot; give a path that is not there. "
                f"Or, {SHARING}"
            )
        yield


@contextmanager
def _turn(place: str, name: str) -> Iterator[None]:
    """A file's lock, since an abstract socket would not be seen from another network."""
    digest = hashlib.sha256(os.fsencode(place)).hexdigest()[:16]
    path = Path(tempfile.gettempdir(), f"rtsim-{os.geteuid()}-{digest}.lock")
    try:
        lock = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except OSError as error:
        raise UsageError(f"cannot lock {path}: {error.strerror}") from None
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            note(f"waiting for another run on {name}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)
