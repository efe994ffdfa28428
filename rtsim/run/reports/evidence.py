"""What a recording shows of the seconds around a failure."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from rtsim.base.arrays import Array
from rtsim.recording import read
from rtsim.run.reports.plots import Panel
from rtsim.scene.units import Units, labelled

SECONDS_BEFORE, SECONDS_AFTER = 5.0, 1.0
_MAX_MODELS = 3
_MAX_JOINTS = 4
_MIN_LOAD = 0.05  # of the mean


def span_around(failure: Mapping[str, Any], episode_seconds: float) -> tuple[float, float]:
    """In the recording's time, within the episode. `failure` is one of a report's `recording.failures`."""
    at, time = failure["at"], failure["time"]
    return at - min(time, SECONDS_BEFORE), at + min(episode_seconds - time, SECONDS_AFTER)


def recorded_panels(
    failure: Mapping[str, Any], episode_seconds: float, subject: str, units: Units
) -> list[Panel]:
    """Their times are those of the failure's episode."""
    origin, (start, end) = failure["at"] - failure["time"], span_around(failure, episode_seconds)
    recording = read(failure["file"], start=start + 1e-7, end=end + 1e-7)
    names = [name for name in recording.state if subject.startswith(f"{name}.")]
    names = list(dict.fromkeys([*names, *recording.sensors])) or list(recording.state)
    panels: list[Panel] = []
    for name in names[:_MAX_MODELS]:
        state, sensors = recording.state.get(name), recording.sensors.get(name)
        if state and len(state["time"]):
            panels += _of_root(name, state["time"] - origin, state)
        if sensors and len(sensors["time"]):
            commands = recording.commands.get(name)
            panels += _of_joints(name, recording.joints[name], origin, sensors, commands, units)
    timing = recording.timing
    if len(timing["time"]):
        keys = [key for key in ("lateness", "step") if timing[key].any()]
        lines = {key: (timing["time"] - origin, timing[key] * 1e6) for key in keys}
        panels.append(Panel("timing, µs", lines))
    return panels


def _tilt(quaternions: Array) -> Array:
    w, x, y, z = quaternions.T
    return np.asarray(2 * np.arctan2(np.hypot(x, y), np.hypot(w, z)))


def _of_root(name: str, times: Array, state: Mapping[str, Array]) -> Iterator[Panel]:
    def by_axis(key: str) -> dict[str, tuple[Array, Array]]:
        return {axis: (times, values) for axis, values in zip("xyz", state[key].T, strict=True)}

    if state["velocity"].any() or state["angular_velocity"].any():
        yield Panel(f"{name}: height, m", {"": (times, state["position"][:, 2])})
        yield Panel(f"{name}: tilt, rad", {"": (times, _tilt(state["orientation"]))})
        yield Panel(f"{name}: velocity, m/s", by_axis("velocity"))
    if state["contact_force"].any():
        yield Panel(f"{name}: contact force, N", by_axis("contact_force"), cuts_peaks=True)
        x, y, z = state["contact_force"].T
        is_loaded = z > _MIN_LOAD * np.abs(z).mean()
        used = np.hypot(x, y) / np.where(is_loaded, z, np.nan)
        yield Panel(
            f"{name}: level force / load, ratio (flat on top while it slips)", {"": (times, used)}, floor=0.0
        )


def _of_joints(
    name: str,
    joints: Sequence[str],
    origin: float,
    sensors: Mapping[str, Array],
    commands: Mapping[str, Array] | None,
    units: Units,
) -> Iterator[Panel]:
    times = sensors["time"] - origin

    def largest(title: str, quantity: str, values: Array) -> Iterator[Panel]:
        """Joints that turn and joints that slide each get a panel."""
        by_unit: dict[str, list[int]] = {}
        for index in np.argsort(-np.abs(np.nan_to_num(values)).max(axis=0)):
            by_unit.setdefault(units.of_joint(name, quantity, joints[index]), []).append(index)
        for unit, worst in by_unit.items():
            lines = {joints[index]: (times, values[:, index]) for index in worst[:_MAX_JOINTS]}
            yield Panel(labelled(f"{name}: {title}", unit), lines)

    if not joints:
        return
    if commands and len(commands["time"]) and commands["kp"].any():
        in_force = np.searchsorted(commands["time"], sensors["time"]) - 1
        has_target = (in_force >= 0)[:, None] & (commands["kp"][in_force] > 0)
        error = np.where(has_target, sensors["q"] - commands["q"][in_force], np.nan)
        yield from largest("largest errors of position", "q", error)
    yield from largest("fastest joints", "dq", sensors["dq"])
    yield from largest("largest efforts", "tau", sensors["tau"])
