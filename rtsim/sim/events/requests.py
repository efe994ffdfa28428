"""Faults that a program asks for, checked as those of a scene file are."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from rtsim.base.errors import FileError, UsageError
from rtsim.base.place import Place
from rtsim.base.settings import convert_settings, type_info
from rtsim.scene.faults.kinds import FaultSpec, check_fault
from rtsim.scene.models import Scene
from rtsim.scene.schedule import Timed, later

F = TypeVar("F", bound=Timed)


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is no value for a key")


def prepare_for_requests() -> None:
    """Work out the faults' types now, so that the first request is as quick as the others."""
    type_info(FaultSpec)
    msgspec.convert([], list[FaultSpec])


def requested_fault(caller: str, scene: Scene, keys: dict[str, Any]) -> FaultSpec:
    """Its times are left as they were given, from the tick on which it is started."""
    try:
        given = msgspec.to_builtins(
            {key: value for key, value in keys.items() if value is not None}, enc_hook=_plain
        )
        fault: FaultSpec = convert_settings(Path(caller), given, FaultSpec)
        check_fault(Place(Path(caller)), fault, scene.fault_targets)
    except (FileError, TypeError, RecursionError) as error:
        raise UsageError(str(error)) from None
    return fault


def counted_from(fault: F, tick: int, dt: float) -> F:
    """With times from the start of the run, for a fault that was started on this tick."""
    until = None if fault.until is None else later(fault.until, tick, dt)
    return msgspec.structs.replace(fault, start=later(fault.start, tick, dt), until=until)
