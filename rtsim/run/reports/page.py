"""The HTML report: the verdict and its chain of events, then each failure, then the figures."""

from collections.abc import Iterator, Mapping

from rtsim.run.chain import before, moment
from rtsim.run.events import Event
from rtsim.run.recorded import recorded_units
from rtsim.run.report import Report
from rtsim.run.reports import failures, plots
from rtsim.run.reports.account import Account
from rtsim.run.reports.html import Node, bullets, document, header, image, sections, table, tag
from rtsim.run.summary import verdict_of
from rtsim.scene.units import Units, labelled
from rtsim.tick.statistics import RobotStatistics

_MAX_PLOTTED = 100
_MAX_LISTED_EVENTS = 500
_ALARMING = ("failure", "watchdog", "limit")


def page(account: Account, ending: str, figures: Mapping[str, str]) -> bytes:
    """`ending` says why it ended, and `figures` are the rows of the summary."""
    report, units, lack = account.report, recorded_units(account.recording), failures.lack_of_plots()
    headline = f"{'PASSED' if report['passed'] else 'FAILED'}: {account.title}"
    count = len(account.episodes)
    length = f"{report['sim_time']:.3f} s" + f" in {count} episodes" * (count > 1)
    top = [*failures.chain(report, has_episodes=count > 1), *failures.first_view_command(report)]
    top += [tag("p", f"Ended after {length}: {ending}.", class_="quiet"), *lack]
    parts = {
        "Checks": _checks(account, units),
        "Warnings": bullets(report["warnings"]),
        "Failures": _failures(account, units, not lack),
        "Timeline": _timeline(account, not lack),
        "Figures": [table((), figures.items())] if figures else [],
        "Latency": [] if lack else _latency(account),
        "Memory and round trips": _health(report, not lack),
        "Episodes": _episodes(report),
    }
    return document(headline, header(headline, *top, passed=report["passed"]), *sections(parts))


def _verdict(passed: bool) -> Node:
    word = "passed" if passed else "failed"
    return tag("b", word, class_=word)


def _checks(account: Account, units: Units) -> Iterator[Node]:
    of_signal, count = units.of_checks(), len(account.episodes)

    def row(check: Report) -> list[object]:
        unit = of_signal.get(check["signal"], "")
        bounds = ", ".join(f"{key} {check[key]:g}" for key in ("min", "max") if check[key] is not None)
        verdict, violation = _verdict(check["passed"]) if check["judged"] else verdict_of(check), ""
        if not check["passed"]:
            when = moment(check.get("episode", count - 1), check["time"], has_episodes=count > 1)
            violation = f"{check['value']:.6g} at {when}"
        return [check["name"], verdict, labelled(check["signal"], unit), bounds, violation]

    if checks := account.report["checks"]:
        yield table(("Check", "Verdict", "Signal", "Bounds", "First violation"), map(row, checks))


def _marks(account: Account) -> list[Report]:
    return failures.merged(account.marks if account.report["ticks"] else ())


def _failures(account: Account, units: Units, can_plot: bool) -> Iterator[Node]:
    report = account.report
    has_episodes = "episodes" in report or len(account.episodes) > 1
    for count, mark in enumerate(_marks(account)):
        episode, text = account.episodes[mark["episode"]], mark["text"]
        yield tag("h3", f"Episode {mark['episode']}: {text}" if has_episodes else text)
        yield from _causes(episode.events, mark)
        if can_plot and count < _MAX_PLOTTED:
            yield from failures.plots_around(
                mark, episode.report["sim_time"], episode.events, episode.traces, units
            )
        if "recording" in report:
            yield from failures.commands(mark, None if "hardware" in report else episode.report["sim_time"])


def _causes(events: list[Event], mark: Report) -> Iterator[Node]:
    """A change of safe mode that is the failure itself is no cause of it."""
    causes = []
    for event in before(events, mark["time"]):
        is_itself = f"; {event.robot} went to safe mode ({event.kind})" in f"; {mark['text']}"
        is_itself |= event.kind == "stop" and mark["text"].startswith(event.text)
        if is_itself and mark["time"] - event.begin < failures.SAME_MOMENT:
            if why := event.text.partition(" tripped: ")[2]:
                yield tag("p", f"Why: {why}.")
        else:
            causes.append(f"at {event.begin:.9g} s, {event.text}")
    if causes:
        yield tag("p", f"Before it: {'; '.join(causes)}.")


def _timeline(account: Account, can_plot: bool) -> Iterator[Node]:
    timed = [(number, event) for number, each in enumerate(account.episodes) for event in each.events]
    timed += [(number, Event("reset", 0.0, 0.0)) for number in range(1, len(account.episodes))]
    timed += [(m["episode"], Event("failure", m["time"], m["time"], m["text"])) for m in _marks(account)]
    timed.sort(key=lambda pair: (pair[0], pair[1].begin, pair[1].kind != "reset"))
    starts = [each.start for each in account.episodes]
    events = [each._replace(begin=starts[n] + each.begin, end=starts[n] + each.end) for n, each in timed]
    if not events:
        return
    lanes: dict[str, list[Event]] = {}
    for event in sorted(events, key=lambda event: event.kind not in _ALARMING):
        lanes.setdefault(event.kind, []).append(event)
    if can_plot and account.report["sim_time"]:
        yield image(plots.timeline(lanes, _ALARMING, account.report["sim_time"]), "Timeline of the events")
    rows = [
        (
            moment(number, each.begin, has_episodes=len(starts) > 1),
            each.kind,
            f"{each.end - each.begin:.3f}" if each.end > each.begin else "",
            each.text,
        )
        for number, each in timed[:_MAX_LISTED_EVENTS]
    ]
    caption = f"{len(events)} events" + (f", the first {len(rows)} listed" if len(rows) < len(events) else "")
    yield tag("details", tag("summary", caption), table(("Time", "Event", "Lasting, s", ""), rows))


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
        yield image(plots.line_plots(panels, "wall time, s"), "Plots of memory and round trips")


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
