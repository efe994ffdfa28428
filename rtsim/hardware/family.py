"""The classes of a family of robots, which are loaded only when they are needed."""

from typing import TYPE_CHECKING, Any

from rtsim.base.errors import UsageError
from rtsim.base.families import BUILT_IN as BUILT_IN
from rtsim.base.families import Family as Family
from rtsim.base.families import family_of as family_of
from rtsim.base.families import resolve
from rtsim.hardware.device import Device

if TYPE_CHECKING:  # a guard has no use for the server
    from rtsim.hardware.emulation import Emulation


def _class_of(kind: str, name: str | None, base: type, lack: str) -> Any:
    if name is None:
        raise UsageError(f"{kind} has {lack}")
    found = resolve(name, kind)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UsageError(f"{name}, the plugin for {kind}, is not an rtsim.hardware.{base.__name__}")
    return found


def device_class(kind: str) -> type[Device]:
    found: type[Device] = _class_of(kind, family_of(kind).device, Device, "no bridge, only an emulation")
    return found


def emulation_class(kind: str) -> type["Emulation"]:
    from rtsim.hardware.emulation import Emulation

    found: type[Emulation] = _class_of(kind, family_of(kind).emulation, Emulation, "no emulation")
    return found
