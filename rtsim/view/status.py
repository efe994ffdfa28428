"""The HTML of the page's texts, which style.css lays out. Every word in it is escaped here."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from rtsim.protocol.manifest import Manifest
from rtsim.protocol.robot import ACTIVE, SAFE
from rtsim.run.chain import Step
from rtsim.run.chain import moment as moment_in_words
from rtsim.view.feet import Footing
from rtsim.view.moment import Moment, RobotMoment

Row = tuple[str, str]

GOOD, BAD, DOUBT, QUIET = (f"rtsim-{tone}" for tone in ("good", "bad", "doubt", "quiet"))
FOLD = '<label class="rtsim-fold"><input type="checkbox" checked> Show the panel</label>'  # on a phone
_UNKNOWN = "\N{EN DASH}"
_SILENT = "The view does not answer. This picture is old."
_MAX_STEPS = 20


class Story(NamedTuple):
    """What has become of a run, and what to do about it."""

    headline: str = ""
    tone: str = BAD
    steps: Sequence[Step] = ()
    advice: Sequence[str] = ()


def _element(name: str, text: str, kind: str = "") -> str:
    return f'<{name} class="{kind}">{escape(text)}</{name}>'


def _time(moment: Moment, has_episodes: bool) -> str:
    return moment_in_words(moment.episode, moment.time, has_episodes=has_episodes or moment.episode > 0)


def _mode(robot: RobotMoment, has_failed: bool) -> tuple[str, str]:
    """Green means that all is well, and not only that commands come."""
    text = robot.mode + f" ({robot.reason})" * bool(robot.reason)
    if robot.has_fallen:
        return f"{text}, but it has fallen" if robot.mode == ACTIVE else f"{text}, fallen", BAD
    if robot.mode == ACTIVE and has_failed:
        return f"{text}, but the episode has failed", BAD
    return text, {ACTIVE: GOOD, SAFE: BAD}.get(robot.mode, QUIET)


def status(manifest: Manifest, moment: Moment, beat: int, *, has_episodes: bool) -> str:
    """The time, each robot's mode and the faults. A new `beat` shows the page that the view is alive."""
    parts = [_element("b", _time(moment, has_episodes) + ", paused" * moment.paused), "<br>"]
    for facts, robot in zip(manifest.robots, moment.robots, strict=True):
        text, tone = _mode(robot, moment.has_failed)
        parts.append(_element("span", f"{facts.name}: {text}", tone))
    if moment.has_failed and not manifest.robots:
        parts.append(_element("span", "the episode has failed", BAD))
    if moment.faults:
        parts.append(_element("span", f"acting: {', '.join(dict.fromkeys(moment.faults))}", DOUBT))
    parts.append(_element("div", _SILENT, "rtsim-silent"))
    return f'<div class="rtsim-status" data-beat="{beat}">{"".join(parts)}</div>'


def ended(text: str, last: Moment | None, *, has_episodes: bool) -> str:
    """In place of the status."""
    seen = "" if last is None else f"The picture is of {_time(last, has_episodes)}."
    lines = f"{_element('b', text)}<br>{_element('span', seen, QUIET)}"
    return f'<div class="rtsim-status rtsim-ended">{lines}</div>'


def story(told: Story) -> str:
    parts = [f"<p>{_element('b', told.headline, told.tone)}</p>"] if told.headline else []
    parts += [_element("p", text, "rtsim-advice") for text in told.advice]
    rows = [
        _element("dt", when) + _element("dd", text, BAD * is_failure)
        for when, text, is_failure in told.steps[:_MAX_STEPS]
    ]
    parts += [f"<dl>{''.join(rows)}</dl>"] * bool(rows)
    if len(told.steps) > len(rows):
        parts.append(_element("p", f"The report has {len(told.steps) - len(rows)} more.", QUIET))
    return f'<div class="rtsim-story">{"".join(parts)}</div>'


def message(text: str, tone: str) -> str:
    """The answer to the last action, or nothing for an empty text."""
    role = "alert" if tone == BAD else "status"
    return f'<div role="{role}" class="rtsim-message {tone}">{escape(text)}</div>' if text else ""


def note(text: str, items: Sequence[str] = (), tone: str = QUIET) -> str:
    """A remark in the panel, and a list under it."""
    listed = f"<ul>{''.join(_element('li', each) for each in items)}</ul>" * bool(items)
    return f'<div class="rtsim-note {tone}">{escape(text)}{listed}</div>' if text else ""


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return _UNKNOWN
    return f"{seconds * 1e6:.0f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.1f} ms"


def health_rows(manifest: Manifest, moment: Moment) -> list[Row]:
    factor, lateness, worst, overruns, success = moment.health
    rows = [
        ("Real-time factor", _UNKNOWN if factor is None else f"{factor:.2f}"),
        ("Lateness", _duration(lateness) + f", worst {_duration(worst)}" * (worst is not None)),
        ("Overruns", str(overruns)),
    ]
    if manifest.robots:
        rows.append(("Command success", _UNKNOWN if success is None else f"{success:.1%}"))
    return rows


def foot_row(name: str, footing: Footing) -> Row:
    load = "" if footing.centre is None else f", {np.linalg.norm(footing.force):.0f} N"
    return name, footing.state + load


def table(rows: Iterable[Row]) -> str:
    """Each row is one line high, so that nothing below it moves."""
    cells = "".join(f"<tr>{_element('td', name)}{_element('td', value)}</tr>" for name, value in rows)
    return f'<div class="rtsim-note"><table class="rtsim-health">{cells}</table></div>'
