"""`rtsim fit`."""

import importlib.util
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rtsim.base.errors import UsageError
from rtsim.base.extras import require_extra
from rtsim.base.signals import Interrupts
from rtsim.cli import log_options
from rtsim.cli.options import ReportFile
from rtsim.cli.sweep import SceneName, Scheduler
from rtsim.run.files import check_writable, require_apart


def fit(
    scene: SceneName,
    logs: Annotated[list[Path], Argument(metavar="LOG...", help="Recordings, ROS 2 bags or CSV files.")],
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the fitted scene.")] = Path(
        "fitted.toml"
    ),
    report: ReportFile = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Where to write the curves. Default: beside the scene.")
    ] = None,
    free: Annotated[
        list[str] | None,
        Option(metavar="KEY[=LOW..HIGH]", help="Also fit this number, such as ground.friction. Repeatable."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="PATTERN", help="Leave these as they are, as in '*.mass'. Repeatable."),
    ] = None,
    only: Annotated[bool, Option("--only", help="Fit nothing but the numbers of --free.")] = False,
    payload: Annotated[
        str | None, Option(metavar="LINK", help="Where a payload is. Default: where one explains the most.")
    ] = None,
    robot: Annotated[str | None, Option(metavar="NAME", help="Which robot or object the log is of.")] = None,
    column: log_options.Columns = None,
    time_unit: log_options.TimeUnit = None,
    angle_unit: log_options.AngleUnit = None,
    topic: log_options.Topic = None,
    workers: Annotated[
        int | None,
        Option(metavar="N", help="Cores to use. Default: all.", rich_help_panel="Cluster", min=1, max=1024),
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit a scene's friction, masses, drives and delay to a real robot's log."""
    for module in ("tomli_w", "threadpoolctl"):
        require_extra(module, "fit", "this command")
    if scheduler is not None:
        require_extra("distributed", "sweep", "--scheduler")
    if html is not None:
        require_extra("matplotlib", "plots", "--html")
    if only and (keep or payload):
        raise UsageError(
            "--only fits no payload and keeps all else, so it takes neither --keep nor --payload"
        )
    if html is None and out.name and importlib.util.find_spec("matplotlib"):
        html = out.with_suffix(".html")
    others: list[str | Path] = [scene, *logs]
    for option, path in (("--out", out), ("--report", report), ("--html", html)):
        if path is not None:
            require_apart(option, path, *others)
            check_writable(path, option)
            others.append(path)
    from rtsim.workflows.fit.runner import FitOptions, run_fit

    reading = log_options.parsed(robot, column, time_unit, angle_unit, topic)
    options = FitOptions(
        out, report, html, free or (), keep or (), only, payload, workers, scheduler, reading
    )
    raise typer.Exit(0 if run_fit(scene, logs, options, Interrupts())["passed"] else 1)
