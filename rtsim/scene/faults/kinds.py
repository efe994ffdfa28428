"""The list of the kinds of fault, and what is done with all of them alike."""

from collections.abc import Sequence
from typing import get_args

from rtsim.base.place import Place
from rtsim.scene.faults import network, physical
from rtsim.scene.faults.base import Fault, Keys, Targets
from rtsim.scene.schedule import Schedule

MAX_FAULTS = 1000

FaultSpec = (
    network.CommandLoss
    | network.SensorLoss
    | physical.Push
    | physical.Payload
    | physical.FrictionChange
    | physical.WeakMotor
    | physical.DeadMotor
    | physical.LockedMotor
    | physical.StuckSensor
    | physical.OffsetSensor
    | physical.SpikingSensor
)
KINDS: dict[str, type[Fault]] = {kind.__struct_config__.tag: kind for kind in get_args(FaultSpec)}


def examples(targets: Targets) -> dict[str, Keys]:
    """Keys that suit a scene, for each kind that can act in it."""
    return {name: keys for name, kind in KINDS.items() if (keys := kind.example(targets))}


def check_faults(place: Place, faults: Sequence[Fault], targets: Targets) -> None:
    """Refuse a scene's [[fault]] tables if any is wrong."""
    if len(faults) > MAX_FAULTS:
        raise place.error(f"more than the limit of {MAX_FAULTS} faults")
    for index, fault in enumerate(faults):
        check_fault(place / f"fault[{index}]", fault, targets)


def check_fault(place: Place, fault: Fault, targets: Targets) -> None:
    """Check its times and its own keys, and fill in the names that may be left out."""
    if fault.mean_interval is not None and fault.duration is None:
        raise place.error("a fault that recurs needs a duration")
    if fault.until is not None and fault.mean_interval is None:
        raise (place / "until").error("it goes with mean_interval; a single fault ends by its duration")
    if fault.until is not None and fault.until <= fault.start:
        raise (place / "until").error(f"must be later than the start, {fault.start:g}")
    fault.check(place, targets)


def report_faults(faults: Sequence[tuple[Fault, Schedule]], run_ticks: int) -> list[dict[str, object]]:
    """The entries of the report's `faults`, for those of these faults that acted."""
    return [
        {**keys, "kind": fault.kind, "robot": fault.robot}
        for fault, schedule in faults
        if (keys := schedule.report(run_ticks))
    ]
