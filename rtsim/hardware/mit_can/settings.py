"""The --config file, which the bridge and the emulation share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, field

from rtsim.base.errors import UsageError
from rtsim.base.place import Place
from rtsim.base.settings import load_settings
from rtsim.base.values import Name, Number
from rtsim.hardware.device import Address
from rtsim.hardware.mit_can import DEFAULT_RATE
from rtsim.hardware.mit_can.frames import Frame, Ranges, seconds_on_bus
from rtsim.hardware.mit_can.makers import HOST, MAKERS, Maker

_Bitrate = Annotated[int, Meta(ge=10_000, le=16_000_000)]
_Size = Annotated[float, Meta(ge=1e-3, le=1e6)]
_Seconds = Annotated[float, Meta(ge=0, le=1e5)]


class FaultSpec(msgspec.Struct, forbid_unknown_fields=True):
    time: _Seconds
    kind: str


class DriveSpec(msgspec.Struct, forbid_unknown_fields=True):
    """One [[drive]] table."""

    joint: Name
    id: Annotated[int, Meta(ge=1, le=0xFF)]
    reply_id: Annotated[int, Meta(ge=0, le=0x7FE)] | None = None
    model: str | None = None
    ranges: dict[Literal["q", "dq", "tau", "kp", "kd"], _Size] = field(default_factory=dict)
    zero: Number = 0.0
    reverse: bool = False
    ratio: _Size = 1.0
    fault: list[FaultSpec] = field(default_factory=list)


class Settings(msgspec.Struct, forbid_unknown_fields=True):
    drive: Annotated[list[DriveSpec], Meta(max_length=0xFF)] = field(default_factory=list)
    model: str | None = None
    bitrate: _Bitrate = 1_000_000
    data_bitrate: _Bitrate | None = None
    rate: Annotated[float, Meta(ge=10, le=2000)] = DEFAULT_RATE
    timeout: _Seconds = 0.0
    adapter: dict[str, bool | int | float | str] = field(default_factory=dict)


@dataclass(frozen=True)
class Drive:
    """One drive, with its defaults filled in. Its angle is `zero + ratio * q`."""

    joint: str
    id: int
    reply_id: int
    ranges: Ranges
    zero: float
    ratio: float
    faults: Sequence[FaultSpec]

    def to_drive(self, tau: float, q: float, dq: float, kp: float, kd: float) -> list[float]:
        ratio = self.ratio
        return [tau / ratio, self.zero + ratio * q, ratio * dq, kp / ratio**2, kd / ratio**2]

    def to_joint(self, tau: float, q: float, dq: float, kp: float = 0.0, kd: float = 0.0) -> list[float]:
        ratio = self.ratio
        return [tau * ratio, (q - self.zero) / ratio, dq / ratio, kp * ratio**2, kd * ratio**2]


def load(address: Address, joints: Sequence[str] | None) -> tuple[Maker, Settings, list[Drive]]:
    """Without [[drive]] tables, `joints` get the IDs from 1."""
    if address.domain is not None:
        raise UsageError(f"{address.kind} takes no --domain")
    maker, place = MAKERS[address.kind], Place(address.config or Path(address.kind))
    settings = load_settings(address.config, Settings) if address.config else Settings()
    specs = settings.drive or [DriveSpec(joint, 1 + index) for index, joint in enumerate(joints or ())]
    if not specs:
        raise UsageError(f"{address.kind} needs --scene, or a --config FILE that gives each joint's drive")
    if len(specs) > 0xFF:
        raise UsageError(f"a bus has IDs for 255 drives, not for {len(specs)}")
    (place / "model").require_known("model", filter(None, [settings.model]), maker.models)
    place /= "drive"
    place.require_distinct("joint", [spec.joint for spec in specs])
    place.require_distinct("id", [str(spec.id) for spec in specs])
    drives = [_drive(place, maker, spec, settings.model) for spec in specs]
    # A Damiao's reply has only the low four bits of its ID.
    if maker.reply_offset is not None and len({(d.reply_id, d.id & 0xF) for d in drives}) < len(drives):
        raise place.error("two drives' replies cannot be told apart; give each a reply_id of its own")
    if shared := {drive.id for drive in drives} & {drive.reply_id for drive in drives}:
        raise place.error(f"{min(shared):#x} is both an id and a reply_id; give reply_id in a --config FILE")
    return maker, settings, drives


def _drive(place: Place, maker: Maker, spec: DriveSpec, default_model: str | None) -> Drive:
    model = spec.model or default_model or next(iter(maker.models))
    (place / "model").require_known("model", [model], maker.models)
    (place / "fault").require_known("fault", [each.kind for each in spec.fault], maker.protocols[0].faults)
    reply_id = HOST if maker.reply_offset is None else spec.id + maker.reply_offset
    return Drive(
        joint=spec.joint,
        id=spec.id,
        reply_id=reply_id if spec.reply_id is None else spec.reply_id,
        ranges=maker.models[model]._replace(**{str(key): value for key, value in spec.ranges.items()}),
        zero=spec.zero,
        ratio=-spec.ratio if spec.reverse else spec.ratio,
        faults=sorted(spec.fault, key=lambda fault: fault.time),
    )


def require_capacity(maker: Maker, settings: Settings, count: int) -> None:
    """Refuse a rate at which a command and a reply for each drive might not fit into a cycle."""
    is_extended, is_fd = maker.protocols[0].replies["state"].is_extended, settings.data_bitrate is not None
    frame = Frame(0, bytes(8), is_extended, is_fd)
    highest = 1 / (2 * count * seconds_on_bus(frame, settings.bitrate, settings.data_bitrate, stuffed=True))
    if settings.rate > highest:
        raise UsageError(
            f"a bus of {settings.bitrate} bit/s cannot carry {settings.rate:g} Hz for {count} drives; "
            f"set rate to at most {int(highest)} in --config"
        )
