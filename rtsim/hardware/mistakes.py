"""Slips in a plugin's `Device`, which would drive a robot wrongly and show no sign of it."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from rtsim.base.errors import UsageError
from rtsim.base.names import no_such
from rtsim.hardware.device import Device, State
from rtsim.scene.models import GAIN_DEFAULTS

_NAMES = ("joints", "imus", "force_sensors", "inputs", "outputs", "axes", "buttons")
_AMONG = {"stop_buttons": "button", "rearm_buttons": "button", "position_only": "joint", "goes_limp": "joint"}


def require_sound(kind: str, device: Device) -> None:
    """Check the attributes that its constructor has set."""
    if not (0 < getattr(device, "dt", 0) < math.inf and len(getattr(device, "joints", ()))):
        raise UsageError(f"the device of {kind} must set `joints`, and `dt` above zero")
    for key in (*_NAMES, *_AMONG):
        if isinstance(names := getattr(device, key), str) and names:
            raise UsageError(f"`{key}` of {kind} must be a list of names, such as [{names!r}]")
    for key, what in _AMONG.items():
        known, names = getattr(device, f"{what}s"), getattr(device, key)
        for name in () if isinstance(names, bool) else names:
            if name not in known:
                raise UsageError(f"`{key}` of {kind}: there is {no_such(what, name, known)}")
    for key in device.gains.keys() - GAIN_DEFAULTS.keys():
        warnings.warn(f"`gains` of {kind}: there is {no_such('gain', key, GAIN_DEFAULTS)}", stacklevel=2)


def _arrays_of(state: State) -> dict[str, object]:
    return vars(state) | {f"other_sensors[{name!r}]": each for name, each in state.other_sensors.items()}


@contextmanager
def arrays_kept(kind: str, state: State) -> Iterator[None]:
    """An array that `read` replaces would read zero for good, and a joint would be held there."""
    before = _arrays_of(state)
    yield
    for name, now in _arrays_of(state).items():
        if isinstance(before.get(name), np.ndarray) and now is not before[name]:
            raise UsageError(
                f"`read` of {kind} has replaced state.{name}; write state.{name}[:] = ... instead"
            )
