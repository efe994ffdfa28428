"""What happened in an episode, in words: faults, what was done by hand, and changes of safe mode."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from rtsim.base.names import some
from rtsim.scene.faults import physical
from rtsim.scene.faults.base import Fault
from rtsim.scene.faults.kinds import FaultSpec
from rtsim.scene.network import DirectionSpec
from rtsim.scene.schedule import NEVER, Schedule, later, ticks
from rtsim.scene.schema import SceneSpec

Note = Mapping[str, Any]  # an entry of `RunStatistics.notes`, or of a robot's `events`

_MAX_OCCURRENCES = 20_000  # of one fault in one episode: the last, which may have ended it
_HEAVY_LOSS = 0.2
_OUTAGES = ("command-loss", "sensor-loss")
_SAFE_MODES = {
    "stop": "{} was stopped",
    "rearm": "{} was re-armed",
    "bye": "the controller of {} said bye",
    "crash": "the controller of {} crashed",
    "limit": "{} breached a limit",
}


class Event(NamedTuple):
    """Its times are those of its episode. One that lasts has an `end` after its `begin`."""

    kind: str
    begin: float
    end: float
    text: str = ""
    robot: str = ""


class PlannedFault(NamedTuple):
    """One of the scene's, or one that was started by hand. Its times count from its episode's start."""

    number: int
    fault: Fault
    text: str
    stopped_at: float = math.inf

    def windows(self, scene: SceneSpec) -> Iterator[tuple[float, float]]:
        """When it begins and ends each time. There may be no last one."""
        schedule, dt = Schedule(self.fault, scene.dt, scene.seed, self.number), scene.dt
        while (window := schedule.window).begin < NEVER and window.begin * dt < self.stopped_at:
            yield window.begin * dt, min(window.end * dt if window.end < NEVER else math.inf, self.stopped_at)
            schedule.advance()


def describe_fault(fault: Fault) -> str:
    """As in "a push of 70 N on g1's pelvis for 0.1 s"."""
    owner, size = getattr(fault, "object", None) or fault.robot, ""
    parts = getattr(fault, "joints", None) or getattr(fault, "link", None)
    if isinstance(fault, physical.Push):
        force, torque = fault.magnitude or math.hypot(*fault.force or ()), math.hypot(*fault.torque)
        size = " and ".join(f"{value:.3g} {unit}" for value, unit in ((force, "N"), (torque, "N m")) if value)
    elif isinstance(fault, physical.Payload):
        size = f"{fault.mass:g} kg"
    elif isinstance(fault, physical.FrictionChange):
        size, owner = f"{fault.friction:g}", owner or "the ground"
    elif isinstance(fault, physical.WeakMotor):
        size = f"strength {fault.strength:g}"
    elif isinstance(fault, physical.SensorFault):
        parts = getattr(fault, fault.sensor_kind)
    names = [] if parts in (None, owner) else [parts] if isinstance(parts, str) else list(parts)
    where = "'s ".join(filter(None, (owner, some(names) if names else "")))
    text = f"a {fault.kind}" + ("" if fault.kind in ("push", "payload") else " fault")
    text += f" of {size}" * bool(size) + f" on {where}" * bool(where)
    return text if fault.duration is None else f"{text} for {fault.duration:g} s"


def started_fault(note: Note, dt: float) -> Fault | None:
    """The fault that an action has started, if it is one that does."""
    if note["type"] == "push":
        keys = {key: note.get(key) for key in ("force", "torque", "link")}
        keys |= {"kind": "push", "robot": note["model"], "duration": note.get("duration", 0.1)}
    elif note["type"] == "start-fault":
        keys = note["fault"]
    else:
        return None
    fault: Fault = msgspec.convert({key: each for key, each in keys.items() if each is not None}, FaultSpec)
    tick = ticks(note["time"], dt)
    until = None if fault.until is None else later(fault.until, tick, dt)
    return msgspec.structs.replace(fault, start=later(fault.start, tick, dt), until=until)


def by_episode(notes: Iterable[Note]) -> dict[int, list[Note]]:
    """A reset before the first command begins no new episode, but undoes what was done."""
    found: dict[int, list[Note]] = {}
    for note in notes:
        own = found.setdefault(note["episode"], [])
        if note["type"] == "reset":
            own.clear()
        else:
            own.append(note)
    return found


def planned_faults(scene: SceneSpec, notes: Sequence[Note]) -> list[PlannedFault]:
    """Those of the episode that has these notes."""
    plans = {
        number: PlannedFault(number, each, describe_fault(each)) for number, each in enumerate(scene.fault)
    }
    for note in notes:
        if fault := started_fault(note, scene.dt):
            plans[note["number"]] = PlannedFault(note["number"], fault, f"{describe_fault(fault)}, by hand")
        elif note["type"] == "stop-fault" and (plan := plans.get(note["number"])):
            plans[plan.number] = plan._replace(stopped_at=min(plan.stopped_at, note["time"]))
    return list(plans.values())


def occurrences(plan: PlannedFault, scene: SceneSpec, seconds: float) -> Iterable[Event]:
    """In the first `seconds` of its episode."""
    found = deque[Event](maxlen=_MAX_OCCURRENCES)
    for begin, end in plan.windows(scene):
        if begin > seconds - scene.dt / 2:
            break
        found.append(Event(plan.fault.kind, begin, min(end, seconds), plan.text, plan.fault.robot or ""))
    return found


def handling(notes: Sequence[Note], seconds: float) -> list[Event]:
    """Grabs, probes and moves of the gantry."""
    events: list[Event] = []
    held: dict[int, int] = {}  # by hand: its place in `events`
    for note in notes:
        kind, time = note["type"], note["time"]
        if (
            kind in ("grab", "probe", "release")
            and (place := held.pop(note.get("hand", 0), None)) is not None
        ):
            events[place] = events[place]._replace(end=time)
        if kind in ("grab", "probe"):
            held[note.get("hand", 0)] = len(events)
            what = "'s ".join(dict.fromkeys(filter(None, (note.get("model"), note.get("link")))))
            events.append(Event(kind, time, seconds, f"a hand held {what or 'a probe'}"))
        elif kind == "gantry":
            if events and events[-1].kind == kind and time <= events[-1].end:  # a slider sends many
                time = events.pop().begin
            end = min(note["time"] + note.get("duration", 1.0), seconds)
            events.append(Event(kind, time, end, f"the gantry was moved to {note['lift']:g} m, by hand"))
    return events


def _flaws(way: DirectionSpec, packets: str) -> Iterator[str]:
    if way.delay or way.jitter:
        yield f"delays {packets} by {way.delay:g} s" + f" with {way.jitter:g} s of jitter" * bool(way.jitter)
    for verb, share in (("loses", way.loss), ("reorders", way.reorder)):
        if share:
            yield f"{verb} {100 * share:g}% of {packets}"


def link_flaws(scene: SceneSpec | None) -> dict[str, str]:
    """For each robot whose simulated network is not ideal, what that does."""
    return {
        robot.name: " and ".join(flaws)
        for robot in (scene.robots if scene else ())
        if (flaws := [*_flaws(robot.link.command, "commands"), *_flaws(robot.link.sensor, "sensor packets")])
    }


def why_it_tripped(robot: str, time: float, scene: SceneSpec | None, events: Iterable[Event]) -> str:
    """What is behind a trip of this robot's watchdog."""
    spec = next((each for each in (scene.robots if scene else ()) if each.name == robot), None)
    if spec is None:
        return "no valid command reached it in time"
    silence, ways = (
        f"no valid command reached it for {spec.watchdog:g} s",
        (spec.link.command, spec.link.sensor),
    )
    for event in events:
        is_near = event.begin < time and event.end > time - spec.watchdog
        if event.kind in _OUTAGES and event.robot in ("", robot) and is_near:
            return f"{silence}, during a {event.kind} fault"
    is_slow = sum(way.delay + way.jitter for way in ways) >= spec.watchdog / 2
    if is_slow or any(way.burst or way.loss >= _HEAVY_LOSS for way in ways):
        return f"{silence}, over a link that {link_flaws(scene)[robot]}"
    return silence + ", since the controller sent none" * spec.link.is_ideal


def safe_mode(
    robot: str, reason: str, time: float, scene: SceneSpec | None, events: Iterable[Event]
) -> Event:
    """A change of safe mode. `events` are the faults of its episode."""
    if reason == "watchdog":
        text = f"the watchdog of {robot} tripped: {why_it_tripped(robot, time, scene, events)}"
    else:
        text = (
            _SAFE_MODES[reason].format(robot)
            if reason in _SAFE_MODES
            else f"{robot} had the trouble {reason}"
        )
    return Event(reason, time, time, text, robot)


def events_of(
    scene: SceneSpec | None, notes: Sequence[Note], modes: Mapping[str, Sequence[Note]], seconds: float
) -> list[Event]:
    """Of one episode, in order. `modes` are the changes of safe mode. A real robot has no `scene`."""
    events = handling(notes, seconds)
    if scene is not None:
        events += [
            each for plan in planned_faults(scene, notes) for each in occurrences(plan, scene, seconds)
        ]
    outages = [each for each in events if each.kind in _OUTAGES]
    for robot, changes in modes.items():
        events += [safe_mode(robot, each["event"], each["time"], scene, outages) for each in changes]
    return sorted(events, key=lambda event: event.begin)
