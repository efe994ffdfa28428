"""The signals that a scene has, and which of them each check means."""

import difflib
import fnmatch
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rtsim.base.place import Place
from rtsim.base.values import ORIGIN, Vector
from rtsim.protocol.sensors import ERROR, INPUT, OUTPUT, QUATERNION, VECTOR, SensorRow, SensorTable
from rtsim.scene.checks import CheckSpec
from rtsim.scene.models import Scene, SceneModel
from rtsim.scene.schedule import ticks
from rtsim.scene.schema import RobotSpec
from rtsim.scene.sensors import sensor_table

MAX_CHECKS = 200
MAX_SIGNALS = 2000
MAX_WINDOW_SAMPLES = 1_000_000
VECTOR_PARTS = ("x", "y", "z", "")  # without a part, it is the length
ANGLES = ("tilt", "roll", "pitch", "yaw")
ROOT_VECTORS = ("position", "velocity", "angular_velocity", "contact_force")
OF_THE_LOOP = ("lateness", "step", "overruns")
OF_THE_EXCHANGE = ("round_trip", "command_success")
OF_REAL_ROBOTS = (ERROR, INPUT, OUTPUT)  # groups that no simulation has
_MAX_FRAME_NAME = 500  # longer than any model's and link's together
_MAX_COMPARED = 3000  # names, in the search for the near ones


class Frame(NamedTuple):
    """A link of a model, or the world's axes at a point."""

    words: str
    owner: str = ""
    link: str = ""
    point: Vector = ORIGIN


OWN_AXES = Frame("in its own axes")


class Signal(NamedTuple):
    """A signal's name in its parts.

    `g1.imu.chest.gyro.x` is the owner g1, the group imu, the item chest, the quantity gyro and the part x.
    """

    owner: str
    group: str  # "", "link", a quantity of joints, or a sensor's group, such as "imu"
    item: str
    quantity: str
    part: str = ""
    frame: Frame | None = None  # what it is measured in, if not in the world

    @property
    def name(self) -> str:
        name = ".".join(filter(None, (self.owner, self.group, self.item, self.quantity, self.part)))
        return name if self.frame is None else f"{name} {self.frame.words}"

    @property
    def is_timing(self) -> bool:
        """Whether it depends on the wall clock, so that a replay cannot know it."""
        return self.quantity in OF_THE_LOOP + OF_THE_EXCHANGE


class Selection(NamedTuple):
    """A check, with the signals that its pattern matches."""

    spec: CheckSpec
    signals: list[Signal]


def select_signals(scene: "Scene") -> list[Selection]:
    """Match each check with its signals. Raises for one that matches none, or could never fail."""
    place, specs, dt = Place(scene.path), scene.spec.check, scene.spec.dt
    if not specs:
        return []
    if len(specs) > MAX_CHECKS:
        raise place.error(f"more than the limit of {MAX_CHECKS} checks")
    (place / "check").require_distinct("name", [spec.name for spec in specs if spec.name])
    every = [Signal("timing", "", "", quantity) for quantity in OF_THE_LOOP]
    every += [signal for model in scene.models for signal in _signals_of(model)]
    catalog = _by_name(every)

    selections, watched, samples = [], 0, 0
    for index, spec in enumerate(specs):
        here = place / f"check[{index}]"
        _check_bounds(here, spec, dt)
        if spec.relative_to is None and spec.axes is None:
            signals = _matching(here / "signal", spec.signal, _of_real_robots(spec.signal, scene) or catalog)
        else:
            signals = _in_another_frame(here, spec, scene)
        watched += len(signals)
        samples += len(signals) * ticks(spec.window or 0.0, dt)
        if watched > MAX_SIGNALS:
            raise here.error(f"it brings the checks past the limit of {MAX_SIGNALS} signals")
        if samples > MAX_WINDOW_SAMPLES:
            raise here.error(f"it brings the windows past the limit of {MAX_WINDOW_SAMPLES} samples")
        selections.append(Selection(spec, signals))
    return selections


def _by_name(signals: Iterable[Signal]) -> dict[str, list[Signal]]:
    catalog: dict[str, list[Signal]] = {}
    for signal in signals:
        catalog.setdefault(signal.name, []).append(signal)
    return catalog


def _of_real_robots(pattern: str, scene: Scene) -> dict[str, list[Signal]]:
    """Those that the pattern names outright. Only the robot itself knows its inputs and outputs."""
    signals = []
    for model in scene.models[: len(scene.spec.robots)]:
        group, _, item = pattern.removeprefix(f"{model.spec.name}.").partition(".")
        if pattern.startswith(f"{model.spec.name}.") and group in OF_REAL_ROBOTS and item:
            joints = [joint.name for joint in model.joints[: model.visible]]
            signals += [
                Signal(model.spec.name, group, each, "") for each in (joints if group == ERROR else [item])
            ]
    return _by_name(signals)


def _in_another_frame(place: Place, spec: CheckSpec, scene: Scene) -> list[Signal]:
    roots = [Signal(model.spec.name, "", "", "") for model in scene.models]
    links = [Signal(m.spec.name, "link", link.name, "") for m in scene.models for link in m.mechanism.links]
    if spec.relative_to is None:
        frame, key, holders = OWN_AXES, "axes", roots
        quantities = [(each, part) for each in ROOT_VECTORS if each != "position" for part in VECTOR_PARTS]
    elif spec.axes is not None:
        raise place.error("give relative_to or axes, not both")
    else:
        frame, key, holders = (
            _frame(place / "relative_to", spec.relative_to, roots + links),
            "relative_to",
            roots + links,
        )
        quantities = [("position", part) for part in VECTOR_PARTS] + [
            (each, "") for each in ("angle", *ANGLES)
        ]
    catalog = _by_name(
        each._replace(quantity=quantity, part=part) for each in holders for quantity, part in quantities
    )
    signals = _matching(place / "signal", spec.signal, catalog, f" that takes {key}")
    if all((each.owner, each.item) == (frame.owner, frame.link) for each in signals):
        raise (place / key).error(
            'a frame does not move relative to itself; for its own axes, give axes = "body"'
        )
    return [each._replace(frame=frame) for each in signals]


def _frame(place: Place, given: str | Vector, holders: list[Signal]) -> Frame:
    if not isinstance(given, str):
        return Frame(f"relative to {list(given)}", point=given)
    found = _matching(place, given[:_MAX_FRAME_NAME], _by_name(holders), "", "model or link")
    if len(found) > 1:
        raise place.error(f"{given!r} matches {len(found)} frames, and must name one")
    return Frame(f"relative to {found[0].name}", found[0].owner, found[0].item)


def first_verdict(spec: CheckSpec, dt: float) -> int:
    """The first tick on which a check can fail."""
    return _first_whole_span(spec, dt) if spec.by is None else ticks(spec.by, dt)


def _first_whole_span(spec: CheckSpec, dt: float) -> int:
    window = max(ticks(spec.window or 0.0, dt) - 1, 0)
    return max(ticks(spec.start, dt), 1) + window + ticks(spec.lasting, dt)


def _check_bounds(place: Place, spec: CheckSpec, dt: float) -> None:
    if spec.min is None and spec.max is None:
        raise place.error("give min, max or both")
    if spec.min is not None and spec.max is not None and spec.min > spec.max:
        raise (place / "min").error(f"cannot exceed max, {spec.max:g}")
    if spec.at is not None and (spec.by or spec.start or spec.until is not None or spec.lasting):
        raise (place / "at").error("it is judged once, so it takes none of by, start, until and for")
    if spec.by is not None and spec.until is not None:
        raise (place / "until").error("with by, the check ends at that time")
    earliest_failure = _first_whole_span(spec, dt)
    if spec.by is not None and ticks(spec.by, dt) < earliest_failure:
        raise (place / "by").error(f"the check could not pass before {earliest_failure * dt:g} s")
    if spec.until is not None and ticks(spec.until, dt) < earliest_failure:
        raise (place / "until").error(f"the check could not fail before {earliest_failure * dt:g} s")


def _matching(
    place: Place, pattern: str, catalog: dict[str, list[Signal]], which: str = "", what: str = "signal"
) -> list[Signal]:
    names = [pattern] if pattern in catalog else []
    if not names and "*" in pattern:
        expression = re.compile(fnmatch.translate(re.sub(r"[?[]", r"[\g<0>]", pattern)))
        names = list(filter(expression.match, catalog))
    if not names:
        raise place.error(
            f"no {what} {pattern!r}{which}; the nearest are {', '.join(_near(pattern, catalog))}"
        )
    if twice := [name for name in names if len(catalog[name]) > 1]:
        raise place.error(f"the dots in the scene's names give {twice[0]!r} two meanings")
    signals = [catalog[name][0] for name in names]
    if len({signal.is_timing for signal in signals}) > 1:
        raise place.error(f"{pattern!r} matches both timing and other signals; give each a check of its own")
    return signals


def _near(pattern: str, catalog: dict[str, list[Signal]]) -> list[str]:
    words = set(pattern.split("."))
    likely = sorted(catalog, key=lambda name: -len(words.intersection(name.split("."))))[:_MAX_COMPARED]
    return difflib.get_close_matches(pattern, likely, n=5, cutoff=0.0)


def _signals_of(model: SceneModel) -> Iterator[Signal]:
    spec = model.spec

    def vectors(group: str, item: str, *quantities: str) -> list[Signal]:
        return [Signal(spec.name, group, item, each, part) for each in quantities for part in VECTOR_PARTS]

    yield from vectors("", "", *ROOT_VECTORS)
    yield from (Signal(spec.name, "", "", quantity) for quantity in (*ANGLES, "contacts"))
    for link in model.mechanism.links:
        yield from vectors("link", link.name, "position", *(["contact_force"] if link.shapes else []))
    for joint in model.joints:
        is_driven = isinstance(spec, RobotSpec) and not joint.passive
        groups = ("q", "dq", "tau", "temperature") if is_driven else ("q", "dq")
        yield from (Signal(spec.name, group, joint.name, "") for group in groups)
    if isinstance(spec, RobotSpec):
        yield from (Signal(spec.name, "", "", quantity) for quantity in OF_THE_EXCHANGE)
        for row in sensor_table(spec):
            yield from (Signal(spec.name, row.group, row.name, *each) for each in quantities_of(row))


def quantities_of(sensor: SensorRow) -> dict[tuple[str, str], slice]:
    """Where a sensor's signals are in its robot's vector, by their `quantity` and `part`.

    A span of one value is the signal itself. Three are a vector, whose length is meant. Four are a
    quaternion, and the quantity is one of its ANGLES.
    """
    found: dict[tuple[str, str], slice] = {}
    for name, channel in sensor.channels.items():
        if channel.form != QUATERNION:
            values = enumerate(channel.parts, channel.span.start)
            found |= {(name, part): slice(index, index + 1) for index, part in values}
        if channel.form == VECTOR:
            found[name, ""] = channel.span
    for channel in sensor.channels.values():
        if channel.form == QUATERNION:
            found |= {(angle, ""): channel.span for angle in ANGLES}
    return found


def sensor_span(sensors: SensorTable, signal: Signal) -> slice | None:
    """Where a signal is in `Readings.sensors`, as in `quantities_of`. None if no such sensor gives it."""
    for row in sensors:
        if (row.group, row.name) == (signal.group, signal.item):
            return quantities_of(row).get((signal.quantity, signal.part))
    return None
