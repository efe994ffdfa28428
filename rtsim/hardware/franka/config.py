"""The emulation's --config."""

from pathlib import Path

from msgspec import Struct

from rtsim.base.place import Place
from rtsim.base.settings import load_settings
from rtsim.hardware.franka.protocol import ERRORS


class Config(Struct, forbid_unknown_fields=True):
    allowed_reflexes: tuple[str, ...] = ()


def allowed_reflexes(path: Path | None) -> frozenset[str]:
    """The errors that do not fail a run."""
    if path is None:
        return frozenset()
    names = load_settings(path, Config).allowed_reflexes
    (Place(path) / "allowed_reflexes").require_known("error", names, ERRORS)
    return frozenset(names)
