"""CURVE keys, kept in ZeroMQ's own certificate files."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import zmq
import zmq.auth
from zmq.utils import z85

from rtsim.base.errors import FileError, UsageError

KEY_VARIABLE = "RTSIM_KEY"
ROBOT_KEY_VARIABLE = "RTSIM_ROBOT_KEY"
PUBLIC_SUFFIX, SECRET_SUFFIX = ".key", ".key_secret"

_MAX_BYTES = 1 << 16
_KEY_LENGTH = 40


@dataclass(frozen=True)
class Access:
    """Who may reach a server. With no secret key that is its owner, or if insecure anyone."""

    secret: bytes | None = field(default=None, repr=False)
    allowed: frozenset[bytes] = frozenset()  # public keys
    insecure: bool = False


def make_keys(stem: Path) -> tuple[Path, Path]:
    """Write a new public and a new secret file, and return their paths."""
    public, secret = (Path(f"{stem}{suffix}") for suffix in (PUBLIC_SUFFIX, SECRET_SUFFIX))
    if stem.name in ("", ".."):
        raise UsageError(f"{stem} is a folder; give the key a name")
    for path in (public, secret):
        if os.path.lexists(path):
            raise UsageError(f"{path} exists already; choose another name, or delete it")
    mask = os.umask(0o077)
    try:
        zmq.auth.create_certificates(stem.parent, stem.name)
        public.chmod(0o666 & ~mask)
    except OSError as error:
        raise UsageError(f"cannot write {public}: {error.strerror}") from None
    finally:
        os.umask(mask)
    return public, secret


def read_public(path: Path) -> bytes:
    """The public key in a public or a secret file, as Z85 text."""
    return _read(path)[0]


def read_secret(path: Path) -> bytes:
    """The secret key in a secret file, as Z85 text."""
    secret = _read(path)[1]
    if secret is None:
        raise FileError(f"{path}: it holds only a public key; give the {SECRET_SUFFIX} file")
    return secret


def read_allowed(paths: Iterable[Path]) -> frozenset[bytes]:
    """The public keys in these files, and in the public files of these folders."""
    keys: set[bytes] = set()
    for path in paths:
        files = sorted(path.glob(f"*{PUBLIC_SUFFIX}")) if os.path.isdir(path) else [path]  # noqa: PTH112
        if not files:
            raise FileError(f"{path}: the folder has no {PUBLIC_SUFFIX} file")
        keys.update(map(read_public, files))
    return frozenset(keys)


def _read(path: Path) -> tuple[bytes, bytes | None]:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError
        public, secret = zmq.auth.load_certificate(path)
        for key in (public, secret):
            if key is not None and (len(key) != _KEY_LENGTH or not set(key) <= set(z85.Z85CHARS)):
                raise ValueError
        if secret is not None and zmq.curve_public(secret) != public:
            raise ValueError
    except OSError as error:
        raise FileError(f"{path}: cannot read it: {error.strerror or 'it is not a file'}") from None
    except (ValueError, IndexError, zmq.ZMQError):
        raise FileError(f"{path}: not a key file as `rtsim keygen` makes them") from None
    return public, secret
