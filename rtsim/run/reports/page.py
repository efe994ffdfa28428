"""The HTML report: the verdict, then each failure, then the figures."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rtsim.base.errors import Error
from rtsim.run.report import Report
from rtsim.run.reports import plots
from rtsim.run.reports.account import Account, Episode, Event
from rtsim.run.reports.evidence import SECONDS_AFTER, SECONDS_BEFORE, recorded_panels, span_around
from rtsim.run.reports.html import Node, document, image, table, tag
from rtsim.run.summary import verdict_of
from rtsim.tick.statistics import RobotStatistics

_MAX_HEADLINES = 8
_MAX_PLOTTED = 100
_MAX_LISTED_EVENTS = 500
_MAX_CAUSES = 6
_ALARMING = ("failure", "watchdog", "limit")


def page(account: Account, ending: str, figures: Mapping[str, str]) -> bytes:
    """`ending` says why it ended, and `figures` are the rows of the summary."""
    report = account.report
    verdict = "passed" if report["passed"] else "failed"
    headline = f"{verdict.upper()}: {account.title}"
    reasons = [tag("li", text) for text in report["failures"]]
    header = tag("header", tag("h1", headline), class_=verdict)
    if reasons:
        header.append(tag("ul", *reasons[:_MAX_HEADLINES]))
    if rest := reasons[_MAX_HEADLINES:]:
        header.append(tag("details", tag("summary", f"{len(rest)} more"), tag("ul", *rest)))
    header.append(tag("p", f"Ended after {report['sim_time']:.3f} s: {ending}.", class_="quiet"))
    try:
        plots.require_plots()
    except Error as error:
        header.append(tag("p", f"This page has no plots: {error}"))
        can_plot = False
    else:
        can_plot = True
    sections = {
        "Checks": _checks(report),
        "Warnings": [tag("ul", *(tag("li", text) for text in report["warnings"]))]
        if report["warnings"]
        else [],
        "Failures": _failures(account, can_plot),
        "Timeline": _timeline(account, can_plot),
        "Figures": [table((), figures.items())] if figures else [],
        "Latency": _latency(account) if can_plot else [],
        "Memory and round trips": _health(report, can_plot),
        "Episodes": _episodes(report),
    }
    filled = {title: nodes for title, each in sections.items() if (nodes := list(each))}
    body = [tag("section", tag("h2", title), *nodes) for title, nodes in filled.items()]
    return document(headline, header, *body)


def _verdict(passed: bool) -> Node:
    word = "passed" if passed else "failed"
    return tag("b", word, class_=word)


def _checks(report: Report) -> Iterator[Node]:
    def row(check: Report) -> list[object]:
        bounds = ", ".join(f"{key} {check[key]:g}" for key in ("min", "max") if check[key] is not None)
        verdict = _verdict(check["passed"]) if check["judged"] else verdict_of(check)
        violation = "" if check["passed"] else f"{check['value']:.6g} at {check['time']:.9g} s"
        if check.get("episode") is not None:
            violation += f" of episode {check['episode']}"
        return [check["name"], verdict, check["signal"], bounds, violation]

    if report["checks"]:
        yield table(("Check", "Verdict", "Signal", "Bounds", "First violation"), map(row, report["checks"]))


def _marks(account: Account) -> list[Mapping[str, Any]]:
    """The failures in the recording. Those that one episode's plots would show together count as one."""
    marks: list[dict[str, Any]] = []
    for mark in account.marks if account.report["ticks"] else ():
        last = marks[-1] if marks else None
        if last and last["episode"] == mark["episode"] and mark["time"] - last["time"] <= SECONDS_AFTER:
            last["text"] += "" if mark["text"] in last["text"] else f"; {mark['text']}"
        else:
            marks.append(dict(mark))
    return list(marks)


def _failures(account: Account, can_plot: bool) -> Iterator[Node]:
    is_soak = "episodes" in account.report
    for count, mark in enumerate(_marks(account)):
        episode, time = account.episodes[mark["episode"]], mark["time"]
        text = mark["text"] if f"at {time:.9g} s" in mark["text"] else f"{mark['text']}, at {time:.9g} s"
        yield tag("h3", f"Episode {mark['episode']}: {text}" if is_soak else text)
        near = [
            event
            for event in episode.events
            if event.end >= time - SECONDS_BEFORE and event.begin <= time + SECONDS_AFTER
        ]
        if causes := [each for each in near if each.begin <= time]:
            yield tag("p", "Before it: " + "; ".join(map(_describe, causes[-_MAX_CAUSES:])) + ".")
        if can_plot and count < _MAX_PLOTTED:
            yield from _plots_around(mark, episode, [each for each in near if each.end > each.begin])
        if mark["file"] and "recording" in account.report and "hardware" not in account.report:
            start, end = span_around(mark, episode.report["sim_time"])
            command = f"rtsim replay {shlex.quote(mark['file'])} --start {start:.12g} --end {end:.12g}"
            yield tag("p", "To simulate it again: ", tag("code", command))


def _describe(event: Event) -> str:
    lasting = f" for {event.end - event.begin:.6g} s" if event.end > event.begin else ""
    return f"{event.kind}{f' ({event.detail})' if event.detail else ''} at {event.begin:.9g} s{lasting}"


def _plots_around(mark: Mapping[str, Any], episode: Episode, faults: Sequence[Event]) -> Iterator[Node]:
    traces = [each for each in episode.traces if abs(each.times[-1] - mark["time"]) <= SECONDS_AFTER]
    panels = [
        plots.Panel(f"check: {each.check}", {each.signal: (each.times, each.values)}, each.bounds)
        for each in traces
    ]
    try:
        if mark["file"] is None:
            raise Error("it was not kept")
        panels += recorded_panels(mark, episode.report["sim_time"], traces[0].signal if traces else "")
    except Error as error:
        yield tag("p", f"The recording of this moment cannot be shown: {error}", class_="quiet")
    if panels:
        svg = plots.line_plots(panels, "s after the first command", mark["time"], faults[-100:])
        yield image(svg, "Plots of " + "; ".join(panel.title for panel in panels))
        legend = "The red line is the failure." + (" Faults are shaded." if faults else "")
        yield tag("p", legend, class_="quiet")


def _timeline(account: Account, can_plot: bool) -> Iterator[Node]:
    events = [
        event._replace(begin=episode.start + event.begin, end=episode.start + event.end)
        for episode in account.episodes
        for event in episode.events
    ]
    events += [Event("reset", each.start, each.start) for each in account.episodes[1:]]
    for mark in _marks(account):
        time = account.episodes[mark["episode"]].start + mark["time"]
        events.append(Event("failure", time, time, mark["text"]))
    if not events:
        return
    events.sort(key=lambda event: event.begin)
    lanes: dict[str, list[Event]] = {}
    for event in sorted(events, key=lambda event: event.kind not in _ALARMING):
        lanes.setdefault(event.kind, []).append(event)
    if can_plot and account.report["sim_time"]:
        yield image(plots.timeline(lanes, _ALARMING, account.report["sim_time"]), "Timeline of the events")
    rows = [
        (
            f"{each.begin:.3f}",
            each.kind,
            f"{each.end - each.begin:.3f}" if each.end > each.begin else "",
            each.detail,
        )
        for each in events[:_MAX_LISTED_EVENTS]
    ]
    caption = f"{len(events)} events" + (f", the first {len(rows)} listed" if len(rows) < len(events) else "")
    yield tag("details", tag("summary", caption), table(("Time, s", "Event", "Lasting, s", ""), rows))


def _latency(account: Account) -> Iterator[Node]:
    run = account.statistics
    latencies = {
        "lateness": run.lateness,
        "bridge's work" if "hardware" in account.report else "physics step": run.step,
        "round trip": RobotStatistics.total(run.robots.values()).round_trip,
    }
    if bins := {title: latency.bins() for title, latency in latencies.items() if latency.longest}:
        yield image(plots.histograms(bins), "Histograms of " + ", ".join(bins))


def _health(report: Report, can_plot: bool) -> Iterator[Node]:
    if not (health := report.get("health")):
        return
    rows, panels = [], []
    for trend in health.values():
        figures = [f"{trend[key]:.1f}" if trend["judged"] else "" for key in ("first", "last")]
        verdict = _verdict(trend["passed"]) if trend["judged"] else "skipped: too short to judge"
        rows.append([f"{trend['name']}, {trend['unit']}", verdict, *figures])
        if trend["samples"]:
            times, values = zip(*trend["samples"], strict=True)
            panels.append(plots.Panel(rows[-1][0], {"": (times, values)}))
    yield table(("", "Verdict", "After the warm-up", "At the end"), rows)
    if can_plot and panels:
        yield image(plots.line_plots(panels, "s on the wall clock"), "Plots of memory and round trips")


def _episodes(report: Report) -> Iterator[Node]:
    rows = [
        (
            each["episode"],
            _verdict(each["passed"]),
            each["seed"],
            f"{each['start']:.3f}",
            f"{each['sim_time']:.3f}",
            each["end_reason"],
        )
        for each in report.get("episodes", ())
    ]
    if rows:
        yield table(("Episode", "Verdict", "Seed", "Start, s", "Length, s", "End"), rows)
