"""Whether a run tests what its scene asks for: every check can fail, and every fault acts."""

import math
from collections.abc import Iterator, Sequence, Set

from rtsim.base.place import Place
from rtsim.run.report import Report
from rtsim.scene.faults.base import Fault
from rtsim.scene.models import Scene
from rtsim.scene.schedule import Schedule, ticks
from rtsim.scene.schema import SceneSpec
from rtsim.scene.signals import ANGLES, OF_REAL_ROBOTS, Selection, Signal, first_verdict, select_signals

_RANGES = {
    "angle": (0.0, math.pi),
    "tilt": (0.0, math.pi),
    "roll": (-math.pi, math.pi),
    "pitch": (-math.pi / 2, math.pi / 2),
    "yaw": (-math.pi, math.pi),
    "command_success": (0.0, 1.0),
}
_OF_THE_ROOT = ("position", "velocity", "angular_velocity", "angle", *ANGLES)


def require_testable(scene: Scene, duration: float | None, *, simulated: bool = True) -> None:
    """Refuse a scene if its duration, or its own bounds, show that a part of it would go untested."""
    place, spec = Place(scene.path), scene.spec
    if not scene.models:
        raise place.error("it has no robot and no object, so a run would test nothing")
    last_tick = math.inf if duration is None else math.ceil(duration / spec.dt - 1e-6)
    for index, selection in enumerate(select_signals(scene)):
        here, title = place / f"check[{index}]", selection.spec.title
        if (earliest := first_verdict(selection.spec, spec.dt)) > last_tick:
            raise here.error(
                f"the check {title!r} could not fail before {earliest * spec.dt:g} s, and the run lasts "
                f"{duration:g} s; make the run longer, or the check's start, window, for or by shorter"
            )
        if cause := _why_it_cannot_fail(selection, scene, simulated):
            raise here.error(f"the check {title!r} could never fail: {cause}")
    for index, fault in enumerate(spec.fault if simulated else ()):
        if ticks(fault.start, spec.dt) >= last_tick:
            raise (place / f"fault[{index}]").error(
                f"the {fault.kind} fault would never begin: it starts at {fault.start:g} s, "
                f"and the run lasts {duration:g} s"
            )


def _range_of(signal: Signal) -> tuple[float, float]:
    is_signed = signal.part or signal.group in ("q", "dq", "tau", "temperature", *OF_REAL_ROBOTS)
    return _RANGES.get(signal.quantity, (-math.inf if is_signed else 0.0, math.inf))


def _why_it_cannot_fail(selection: Selection, scene: Scene, simulated: bool) -> str | None:
    spec, signals = selection
    low, high = -math.inf if spec.min is None else spec.min, math.inf if spec.max is None else spec.max
    if all(low <= least and most <= high for least, most in map(_range_of, signals)):
        return f"its bounds admit every value that {spec.signal} can take"
    fixed = {model.spec.name for model in scene.models if not model.mechanism.floats}
    moves_by_others = any(
        s.frame and s.frame.owner and (s.frame.link or s.frame.owner not in fixed) for s in signals
    )
    if (
        simulated
        and not moves_by_others
        and all(not s.group and s.quantity in _OF_THE_ROOT and s.owner in fixed for s in signals)
    ):
        return f'the root of {signals[0].owner} is fixed to the world; to free a robot, set base = "floating"'
    return None


def untested(report: Report, faults: Sequence[Fault], earlier: Set[int] = frozenset()) -> Iterator[str]:
    """A sentence for each check that was never judged, and for each of `faults` that never began."""
    for check in report["checks"]:
        if not check["judged"] and not check["skipped"]:
            yield f"the check {check['name']!r} was never judged with the controller in control"
    acted = {fault["index"] for fault in report["faults"]} | earlier
    for index, fault in enumerate(faults):
        if index not in acted:
            yield f"the {fault.kind} fault, fault[{index}], never began"


def began_before_a_reset(scene: SceneSpec, resets: list[float]) -> set[int]:
    """The faults whose time came in an earlier episode than the last, which the report does not list."""
    longest = max((end - start for start, end in zip([0.0, *resets], resets, strict=False)), default=0.0)
    schedules = (Schedule(fault, scene.dt, scene.seed, index) for index, fault in enumerate(scene.fault))
    return {each.index for each in schedules if each.first.begin < ticks(longest, scene.dt)}
