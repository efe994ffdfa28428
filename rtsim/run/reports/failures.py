"""How a page shows a failure: its chain of events, the seconds around it, and the commands that open it."""

import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from rtsim.base.errors import Error
from rtsim.run.chain import Step, steps, without_time
from rtsim.run.events import Event
from rtsim.run.report import Report
from rtsim.run.reports import plots
from rtsim.run.reports.evidence import SECONDS_AFTER, SECONDS_BEFORE, recorded_panels, span_around
from rtsim.run.reports.html import Node, image, prose, tag
from rtsim.scene.units import Units, labelled

if TYPE_CHECKING:
    from rtsim.tick.checks.judge import Trace

SAME_MOMENT = 0.025  # s; a recording may note a failure a tick after its event

_MAX_STEPS = 12  # that show at first
_MAX_SHADED = 100


def lack_of_plots() -> list[Node]:
    """A paragraph that says why there are none, or nothing."""
    try:
        plots.require_plots()
    except Error as error:
        return [tag("p", f"This page has no plots: {error}")]
    return []


def chain(report: Report, *, has_episodes: bool = False) -> Iterator[Node]:
    """Each reason that a run failed, after what came before it."""

    def listed(rows: Iterable[Step]) -> Node:
        pairs = (
            (tag("dt", when), tag("dd", *prose(text), class_="failed" * failed))
            for when, text, failed in rows
        )
        return tag("dl", *(each for pair in pairs for each in pair), class_="chain")

    rows = steps(report.get("chain", ()), report["failures"], has_episodes=has_episodes)
    if rows:
        yield listed(rows[:_MAX_STEPS])
    if rest := rows[_MAX_STEPS:]:
        yield tag("details", tag("summary", f"{len(rest)} more"), listed(rest))


def merged(marks: Iterable[Report]) -> list[Report]:
    """The failures in a recording. Those that one episode's plots would show together count as one."""
    found: list[Report] = []
    for mark in marks:
        last, when = found[-1] if found else None, f" at {mark['time']:.9g} s"
        text = mark["text"] + when * (without_time(mark["text"], mark["time"]) == mark["text"])
        if last and last["episode"] == mark["episode"] and mark["time"] - last["time"] <= SECONDS_AFTER:
            last["text"] += "" if f"; {mark['text']}" in f"; {last['text']}" else f"; {text}"
        else:
            found.append(mark | {"text": text})
    return found


def first_mark(report: Report) -> Report | None:
    """The first failure of a report's recording whose file was kept."""
    return next((mark for mark in report.get("recording", {}).get("failures", ()) if mark["file"]), None)


def first_view_command(report: Report) -> Iterator[Node]:
    if mark := first_mark(report):
        yield from commands(mark, None)


def recording_of(report: Report, page: Path) -> Iterator[Node]:
    """A link to a run's recording from the page at this path, and the command that opens its failure."""
    for file in report.get("recording", {}).get("files", ())[:1]:
        link = tag("a", file, href=quote(os.fsencode(os.path.relpath(file, page.parent))))
        yield tag("p", "Its recording is ", link, ".")
    yield from first_view_command(report)


def commands(mark: Report, episode_seconds: float | None) -> Iterator[Node]:
    """Those that open a failure in the view and, given its episode's length, simulate it again."""

    def replay(purpose: str, *options: str) -> Node:
        unbroken = (part for each in options for part in (" ", tag("span", each, class_="word")))
        return tag("p", purpose, tag("code", f"rtsim replay {shlex.quote(mark['file'])}", *unbroken))

    if mark["file"]:
        yield replay("To see the failure in the view: ", "--view", f"--start {mark['at']:.12g}")
        if episode_seconds is not None:
            start, end = span_around(mark, episode_seconds)
            end = max(end, mark.get("marked_at", 0.0))  # or the replay would not come to it, and pass
            yield replay("To simulate it again: ", f"--start {start:.12g}", f"--end {end:.12g}")


def plots_around(
    mark: Report, episode_seconds: float, events: Iterable[Event], traces: "Sequence[Trace]", units: Units
) -> Iterator[Node]:
    """`events` and `traces` are those of the failure's episode."""
    time, of_signal = mark["time"], units.of_checks()
    traces = [each for each in traces if abs(each.times[-1] - time) <= SECONDS_AFTER]
    panels = [
        plots.Panel(
            labelled(f"check: {each.check}", of_signal.get(each.signal, "")),
            {each.signal: (each.times, each.values)},
            each.bounds,
        )
        for each in traces
    ]
    try:
        if mark["file"] is None:
            raise Error("it was not kept")
        panels += recorded_panels(mark, episode_seconds, traces[0].signal if traces else "", units)
    except Error as error:
        yield tag("p", f"The recording of this moment cannot be shown: {error}", class_="quiet")
    if panels:
        near = (
            each
            for each in events
            if each.end >= time - SECONDS_BEFORE and each.begin <= time + SECONDS_AFTER
        )
        shaded = [each for each in near if each.end > each.begin][-_MAX_SHADED:]
        svgs = plots.line_plots(
            panels, "time in the episode, s" if mark["episode"] else "time, s", time, shaded
        )
        yield image(svgs, "Plots of " + "; ".join(panel.title for panel in panels))
        legend = "The red line is the failure." + " Faults and handling are shaded." * bool(shaded)
        yield tag("p", legend, class_="quiet")
