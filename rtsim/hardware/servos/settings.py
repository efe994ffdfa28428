"""The --config file of a chain of servos. The bridge and the emulation read the same one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Generic, TypeVar

import msgspec
from msgspec import Meta

from rtsim.base.errors import UsageError
from rtsim.base.place import Place
from rtsim.base.settings import load_settings
from rtsim.base.values import Name, Number
from rtsim.hardware.device import Address

if TYPE_CHECKING:  # a guard has no use for the scene
    from rtsim.scene.models import SceneModel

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


class _File(msgspec.Struct, Generic[S], forbid_unknown_fields=True):
    servo: list[S] = []
    baud: Annotated[int, Meta(ge=300, le=10_500_000)] | None = None
    rate: Annotated[float, Meta(ge=10, le=1000)] = 100.0


@dataclass(frozen=True)
class ChainSettings(Generic[S]):
    servo: list[S]
    baud: int | None
    rate: float
    is_numbered_in_order: bool

    def doubt(self, robot: "SceneModel") -> str | None:
        """Servos are numbered from the base outward, but an export from CAD may list the gripper first."""
        if not self.is_numbered_in_order or getattr(robot.spec, "joints", None):
            return None
        ids, above = {servo.joint: servo.id for servo in self.servo}, dict[str, str]()
        for link in robot.mechanism.links:  # parents first
            above[link.name] = nearest = above.get(link.joint.parent, "") if link.joint else ""
            if link.joint and (name := link.joint.name) in ids:
                above[link.name] = name
                if ids.get(nearest, 0) > ids[name]:
                    return (
                        f"the model's file lists {name} before {nearest}, which is nearer the base, so they "
                        f"would have the IDs {ids[name]} and {ids[nearest]}; list the scene's `joints` in "
                        "the order of their IDs, or give the IDs in --config"
                    )
        return None


def load_chain(address: Address, kind: type[S], joints: Sequence[str]) -> ChainSettings[S]:
    """Without any [[servo]], the IDs count from 1 in the order of `joints`."""
    if address.domain is not None:
        raise UsageError(f"{address.kind} takes no --domain")
    settings = _File[S]()
    if address.config is not None:
        settings = load_settings(address.config, _File[kind])  # type: ignore[valid-type]
        place = Place(address.config) / "servo"
        place.require_distinct("joint", [servo.joint for servo in settings.servo])
        place.require_distinct("id", [str(servo.id) for servo in settings.servo])
    if not settings.servo:
        if not joints:
            raise UsageError(f"{address.kind} needs a scene with joints, or a --config with each one's servo")
        if len(joints) > MAX_ID:
            raise UsageError(f"a bus has room for {MAX_ID} servos, and the scene has {len(joints)} joints")
    servos = settings.servo or [kind(joint, number) for number, joint in enumerate(joints, 1)]
    return ChainSettings(servos, settings.baud, settings.rate, not settings.servo)
