"""`rtsim compare`."""

import itertools
import math
import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rtsim.base.console import warn
from rtsim.base.errors import FileError, UsageError
from rtsim.cli import log_options
from rtsim.cli.options import ReportFile
from rtsim.run.files import check_writable, require_apart

DEFAULT_PAGE = Path("comparison.html")


def compare(
    a: Annotated[Path, Argument(metavar="A", help="A recording, a ROS 2 bag or a CSV file.")],
    b: Annotated[Path, Argument(metavar="B", help="Another, such as the real robot's.")],
    html: Annotated[
        Path | None,
        Option(
            metavar="FILE", help=f"Where to write the plots. Default: {DEFAULT_PAGE}, or a free name like it."
        ),
    ] = None,
    report: ReportFile = None,
    shift: Annotated[
        str, Option(metavar="S|auto", help="Seconds by which B is later than A; auto takes the best fit.")
    ] = "0",
    duration: Annotated[float | None, Option(metavar="S", help="Read only this much of each.")] = None,
    robot: Annotated[str | None, Option(metavar="NAME", help="Which robot, where there are several.")] = None,
    scene: Annotated[
        str | None,
        Option("--scene", metavar="SCENE", help="It names a log's numbered joints, and checks its units."),
    ] = None,
    column: log_options.Columns = None,
    time_unit: log_options.TimeUnit = None,
    angle_unit: log_options.AngleUnit = None,
    topic: log_options.Topic = None,
) -> None:
    """Lay two logs over each other, and show the error of each joint."""
    from rtsim.workflows.compare.runner import compare_logs

    given = None if shift == "auto" else _seconds(shift)
    if duration is not None and not 0 < duration < math.inf:
        raise UsageError(f"--duration must be a finite number above zero, not {duration:g}")
    page = _page_to_write(html)
    if page is not None:
        require_apart("--html", page, a, b, report)
        check_writable(page, "--html")
    if report is not None:
        require_apart("--report", report, a, b)
        check_writable(report)
    options = log_options.parsed(robot, column, time_unit, angle_unit, topic)
    compare_logs(a, b, scene, options, duration, given, report, page)


def _seconds(text: str) -> float:
    try:
        if math.isfinite(seconds := float(text)):
            return seconds
    except ValueError:
        pass
    raise UsageError(f"--shift must be a number of seconds or auto, not {text!r}")


def _page_to_write(given: Path | None) -> Path | None:
    from rtsim.run.reports.plots import require_plots

    try:
        require_plots()
    except FileError as error:
        if given is not None:
            raise
        warn(str(error))
        return None
    numbered = (DEFAULT_PAGE.with_stem(f"{DEFAULT_PAGE.stem}-{number}") for number in itertools.count(2))
    return given or next(
        path for path in itertools.chain([DEFAULT_PAGE], numbered) if not os.path.lexists(path)
    )
