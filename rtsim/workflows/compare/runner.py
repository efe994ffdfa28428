"""A comparison, from two recordings to its table, its report and its page."""

from pathlib import Path

from rtsim.base.console import say
from rtsim.recording.reader import Reader, choose_robot
from rtsim.run.files import each_by_itself, write_file, write_report
from rtsim.run.reports.html import document, image, table, tag
from rtsim.run.reports.plots import Panel, line_plots
from rtsim.workflows.compare import tracks
from rtsim.workflows.compare.tracks import Comparison

_MAX_PLOTTED = 100
_HEADS = ("joint", "q rms", "q max", "dq rms", "dq max", "tau rms", "tau max")


def compare_recordings(
    a: Path,
    b: Path,
    robot: str | None,
    duration: float | None,
    shift: float | None,
    report: Path | None,
    page: Path | None,
) -> None:
    """`shift` is the seconds by which B is later than A; None takes the best fit."""
    readers = Reader(a), Reader(b)
    # A real robot often goes by another name than its model.
    known = any(robot == facts.name for reader in readers for facts in reader.manifest.robots)
    first, second = (
        tracks.track_of(
            reader,
            choose_robot(reader, None if known and len(reader.manifest.robots) == 1 else robot),
            duration,
        )
        for reader in readers
    )
    best = tracks.best_shift(first, second)
    result = tracks.compare(first, second, best if shift is None else shift)
    errors, begin, end = result.errors(), float(result.time[0]), float(result.time[-1])
    remarks = [
        f"Errors of B ({b}) against A ({a}), from {begin:.3f} to {end:.3f} s after A's first command.",
        f"B is taken as {result.shift:g} s later; its positions fit best at {best:g} s.",
    ]
    if unmatched := [name for name in (*first.joints, *second.joints) if name not in result.joints]:
        remarks.append(f"Left out, since only one has them: {', '.join(unmatched)}.")
    rows = [
        [joint, *(f"{each[key]:.3g}" for each in signals.values() for key in ("rms", "max"))]
        for joint, signals in errors.items()
    ]
    width = max(len(row[0]) for row in (_HEADS, *rows))
    lines = [
        f"{name:<{width}}" + "".join(f"{cell:>10}" for cell in cells) for name, *cells in (_HEADS, *rows)
    ]
    say("\n".join([*remarks, *lines]))
    with each_by_itself() as attempt:
        if report is not None:
            span = {"shift": result.shift, "best_shift": best, "start": begin, "end": end}
            attempt(write_report, span | {"joints": errors, "unmatched": unmatched}, report)
        if page is not None:
            attempt(_write_page, _page(result, remarks, rows), page)


def _write_page(content: bytes, path: Path) -> None:
    write_file(content, path)
    say(f"The plots are in {path}")


def _page(result: "Comparison", remarks: list[str], rows: list[list[str]]) -> bytes:
    body = [tag("h1", "Two recordings compared"), *(tag("p", text) for text in remarks), table(_HEADS, rows)]
    for column, joint in enumerate(result.joints[:_MAX_PLOTTED]):
        panels = []
        for signal in ("q", "tau"):
            a, b = result.a[signal][:, column], result.b[signal][:, column]
            panels.append(Panel(signal, {"A": (result.time, a), "B": (result.time, b)}))
            panels.append(Panel(f"error in {signal}, B - A", {"": (result.time, b - a)}))
        body += tag("h2", joint), image(line_plots(panels, "s"), f"Position and torque of {joint}")
    if len(result.joints) > _MAX_PLOTTED:
        body.append(tag("p", f"Only the first {_MAX_PLOTTED} joints are plotted."))
    return document("rtsim compare", *body)
