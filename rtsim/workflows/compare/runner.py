"""A comparison, from two logs to its table, its report and its page."""

import contextlib
from functools import partial
from pathlib import Path

from rtsim.base.console import say
from rtsim.base.errors import Error
from rtsim.recording.reader import Reader, choose_robot
from rtsim.run.files import each_by_itself, write_report
from rtsim.run.recorded import recorded_scene
from rtsim.scene.builtin import find_scene
from rtsim.scene.choosing import chosen_robot
from rtsim.scene.loading import load_scene
from rtsim.scene.units import Units
from rtsim.workflows.compare import tracks
from rtsim.workflows.compare.showing import UnitOf, table_lines, write_page
from rtsim.workflows.logs.log import LogOptions
from rtsim.workflows.logs.reading import kind_of, read_log


def _tracks(
    paths: tuple[Path, Path], scene: str | None, options: LogOptions, duration: float | None
) -> tuple[list[tracks.Track], UnitOf]:
    """A recording is read only as far as it is needed."""
    readers = {path: Reader(path) for path in paths if kind_of(path) == "recording"}
    loaded = None if scene is None else load_scene(find_scene(scene))
    model = None if loaded is None else chosen_robot(loaded, options.robot)
    owner = model.spec.name if model else ""
    # A real robot often goes by another name than its model.
    names = [facts.name for reader in readers.values() for facts in reader.manifest.robots]
    is_known = options.robot in names or model is not None
    found = []
    for path in paths:
        if reader := readers.get(path):
            name = None if is_known and len(reader.manifest.robots) == 1 else options.robot
            found.append(tracks.track_of(reader, robot := choose_robot(reader, name), duration))
            if loaded is None:
                with contextlib.suppress(Error):  # the units are no reason to refuse
                    loaded, owner = recorded_scene(reader), robot.name
        else:
            found.append(tracks.track_of_log(read_log(path, model, options), duration))
    return found, partial(Units(loaded).of_joint, owner)


def compare_logs(
    a: Path,
    b: Path,
    scene: str | None,
    options: LogOptions,
    duration: float | None,
    shift: float | None,
    report: Path | None,
    page: Path | None,
) -> None:
    """`shift` is the seconds by which B is later than A; None takes the best fit."""
    (first, second), unit_of = _tracks((a, b), scene, options, duration)
    best = tracks.best_shift(first, second)
    result = tracks.compare(first, second, best if shift is None else shift)
    begin, end = float(result.time[0]), float(result.time[-1])
    origin = "command" if kind_of(a) == "recording" else "row"
    remarks = [
        f"Errors of B ({b}) against A ({a}), from {begin:.3f} to {end:.3f} s after A's first {origin}.",
        f"B is taken as {result.shift:g} s later; its positions fit best at {best:g} s.",
    ]
    if unmatched := [name for name in (*first.joints, *second.joints) if name not in result.joints]:
        remarks.append(f"Left out, since only one has them: {', '.join(unmatched)}.")
    say("\n".join([*remarks, *table_lines(result, unit_of)]))
    with each_by_itself() as attempt:
        if report is not None:
            span = {"shift": result.shift, "best_shift": best, "start": begin, "end": end}
            attempt(write_report, span | {"joints": result.errors(), "unmatched": unmatched}, report)
        if page is not None:
            attempt(write_page, result, unit_of, "Two logs compared", ("A", "B"), remarks, page)
