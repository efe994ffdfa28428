"""The --config file of a chain of servos. The bridge and the emulation read the same one."""

from collections.abc import Sequence
from typing import Annotated, Generic, TypeVar

import msgspec
from msgspec import Meta

from rtsim.base.errors import UsageError
from rtsim.base.place import Place
from rtsim.base.settings import load_settings
from rtsim.base.values import Name, Number
from rtsim.hardware.device import Address

MAX_ID = 252
DEFAULT_BAUD = 1_000_000
Step = Annotated[int, Meta(ge=0, le=4095)]


class ServoSettings(msgspec.Struct, forbid_unknown_fields=True):
    """One [[servo]] table."""

    joint: Name
    id: Annotated[int, Meta(ge=0, le=MAX_ID)]
    zero: Number = 0.0
    reverse: bool = False
    # What an emulated servo has in its EEPROM. The bridge asks the servo.
    homing_offset: int = 0
    min_position: Step = 0
    max_position: Step = 4095

    def __post_init__(self) -> None:
        if self.min_position > self.max_position:
            raise ValueError("min_position is above max_position")

    @property
    def sign(self) -> float:
        return -1.0 if self.reverse else 1.0


S = TypeVar("S", bound=ServoSettings)


class ChainSettings(msgspec.Struct, Generic[S], forbid_unknown_fields=True):
    servo: list[S] = []
    baud: Annotated[int, Meta(ge=300, le=10_500_000)] | None = None
    rate: Annotated[float, Meta(ge=10, le=1000)] = 100.0


def load_chain(address: Address, kind: type[S], joints: Sequence[str]) -> ChainSettings[S]:
    """Without any [[servo]], the IDs count from 1 in the order of `joints`."""
    if address.domain is not None:
        raise UsageError(f"{address.kind} takes no --domain")
    settings = ChainSettings[S]()
    if address.config is not None:
        settings = load_settings(address.config, ChainSettings[kind])  # type: ignore[valid-type]
        place = Place(address.config) / "servo"
        place.require_distinct("joint", [servo.joint for servo in settings.servo])
        place.require_distinct("id", [str(servo.id) for servo in settings.servo])
    if not settings.servo:
        if not joints:
            raise UsageError(f"{address.kind} needs a scene with joints, or a --config with each one's servo")
        if len(joints) > MAX_ID:
            raise UsageError(f"a bus has room for {MAX_ID} servos, and the scene has {len(joints)} joints")
        settings.servo = [kind(joint, number) for number, joint in enumerate(joints, 1)]
    return settings
