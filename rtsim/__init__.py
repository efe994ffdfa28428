"""A real-time, controller-in-the-loop robot simulator."""

import importlib
from typing import TYPE_CHECKING

from rtsim.base.errors import CheckError, DivergenceError, Error, LimitError, ModelWarning, UsageError

if TYPE_CHECKING:
    from rtsim.protocol.client import connect
    from rtsim.run.api import run_scene
    from rtsim.sim.simulation import Simulation
    from rtsim.sim.snapshot import Snapshot

__all__ = [
    "CheckError",
    "DivergenceError",
    "Error",
    "LimitError",
    "ModelWarning",
    "Simulation",
    "Snapshot",
    "UsageError",
    "connect",
    "run_scene",
]


# Imported on first use, so that a controller never loads Numba.
_HOMES = {
    "Simulation": "sim.simulation",
    "Snapshot": "sim.snapshot",
    "connect": "protocol.client",
    "run_scene": "run.api",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'rtsim' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rtsim.{_HOMES[name]}"), name)
