"""The table of the loop's health and of the feet. Every word in it is escaped here."""

from collections.abc import Iterable
from html import escape

import numpy as np

from rtsim.protocol.manifest import Manifest
from rtsim.protocol.robot import ACTIVE, SAFE
from rtsim.view.feet import Footing
from rtsim.view.moment import Moment

Row = tuple[str, str, str]  # name, value, colour

_RED, _GREEN, _PLAIN = "#d22", "#080", "inherit"
_MODE_COLOURS = {ACTIVE: _GREEN, SAFE: _RED}
_UNKNOWN = "\N{EN DASH}"


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return _UNKNOWN
    return f"{seconds * 1e6:.0f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.1f} ms"


def health_rows(manifest: Manifest, moment: Moment) -> list[Row]:
    factor, lateness, worst, overruns, success = moment.health
    time = f"{moment.time:.3f} s" + f", episode {moment.episode}" * (moment.episode > 0)
    rows = [("Time", time + ", paused" * moment.paused, _PLAIN)]
    for robot, (mode, reason, _) in zip(manifest.robots, moment.robots, strict=True):
        rows.append((robot.name, mode + f" ({reason})" * bool(reason), _MODE_COLOURS.get(mode, _PLAIN)))
    rows += [
        ("Real-time factor", _UNKNOWN if factor is None else f"{factor:.2f}", _PLAIN),
        ("Lateness", _duration(lateness) + f", worst {_duration(worst)}" * (worst is not None), _PLAIN),
        ("Overruns", str(overruns), _PLAIN),
    ]
    if manifest.robots:
        rows.append(("Command success", _UNKNOWN if success is None else f"{success:.1%}", _PLAIN))
    if moment.faults:
        rows.append(("Faults", ", ".join(dict.fromkeys(moment.faults)), _RED))
    return rows


def foot_row(name: str, footing: Footing) -> Row:
    load = "" if footing.centre is None else f", {np.linalg.norm(footing.force):.0f} N"
    return name, footing.state + load, _PLAIN


def table(rows: Iterable[Row]) -> str:
    """The HTML of these rows, with names and values escaped."""
    cells = "".join(
        f'<tr><td style="opacity:0.7">{escape(name)}</td><td style="color:{colour}">{escape(value)}</td></tr>'
        for name, value, colour in rows
    )
    style = "width:100%;table-layout:fixed;font-variant-numeric:tabular-nums;overflow-wrap:anywhere"
    return f'<div style="padding:0 0.7em 0.5em;font-size:0.8em"><table style="{style}">{cells}</table></div>'


def remark(text: str) -> str:
    """The HTML of a warning in red, or nothing for an empty text."""
    style = f"padding:0 0.8em 0.6em;font-size:0.8em;color:{_RED};overflow-wrap:anywhere"
    return f'<div role="alert" style="{style}">{escape(text)}</div>' if text else ""
