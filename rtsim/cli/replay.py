"""`rtsim replay`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rtsim.base.console import say
from rtsim.base.errors import UsageError
from rtsim.base.signals import Interrupts
from rtsim.cli.options import ReportFile, Timeout
from rtsim.cli.view import View, ViewPort
from rtsim.run.files import check_writable, require_apart, write_report
from rtsim.run.options import DEFAULT_TIMEOUT, timeout_of
from rtsim.run.viewer import linger, listener, viewer

DEFAULT_TOLERANCE = 1e-9
_FEED = "Feeding a controller"


def replay(
    file: Annotated[Path, Argument(metavar="FILE", help="A recording.")],
    report: ReportFile = None,
    start: Annotated[
        float | None, Option(metavar="S", help="Begin at the last snapshot up to this time of the recording.")
    ] = None,
    end: Annotated[float | None, Option(metavar="S", help="Stop at this time of the recording.")] = None,
    controller: Annotated[
        str | None,
        Option(metavar="CMD", help="Send the recorded sensors to this program.", rich_help_panel=_FEED),
    ] = None,
    endpoint: Annotated[
        str | None, Option(metavar="E", help="Or to whoever connects here.", rich_help_panel=_FEED)
    ] = None,
    robot: Annotated[
        str | None, Option(metavar="NAME", help="Which robot's sensors.", rich_help_panel=_FEED)
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(
            metavar="X",
            help=f"How far a command may depart. Default: {DEFAULT_TOLERANCE:g}.",
            rich_help_panel=_FEED,
        ),
    ] = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
    view: View = False,
    port: ViewPort = None,
) -> None:
    """Simulate a recording again, bit for bit; or feed its sensors to a controller."""
    from rtsim.recording.arrays import require_ticks
    from rtsim.recording.reader import Reader

    for option, value in (("--start", start), ("--end", end), ("--tolerance", tolerance)):
        if value is not None and not 0 <= value < 1e12:
            raise UsageError(f"{option} must be a finite number, zero or more, not {value:g}")
    if start is not None and end is not None and end < start:
        raise UsageError("--end cannot be before --start")
    feeds = controller is not None or endpoint is not None
    if not feeds and (robot is not None or tolerance is not None):
        raise UsageError("--robot and --tolerance go with --controller or --endpoint")
    if report is not None:
        require_apart("--report", report, file)
        check_writable(report)
    reader = Reader(file)
    with ExitStack() as stack:
        process, interrupts = None, Interrupts()
        if (listening := listener(view, port)) is not None:
            require_ticks(reader)
            process = stack.enter_context(viewer(listening, {}, "recording", str(file), str(start or "")))
            if reader.manifest.scene is None and not feeds and report is None:
                # A real robot can be watched, if not simulated.
                raise typer.Exit(0 if linger(process, interrupts) else 1)
        if feeds:
            from rtsim.workflows.replay.feed_verdict import feed_controller

            allowed = DEFAULT_TOLERANCE if tolerance is None else tolerance
            result, lines = feed_controller(
                reader, start, end, controller, endpoint, robot, allowed, timeout_of(timeout), interrupts
            )
        else:
            from rtsim.workflows.replay.simulation_verdict import simulate_again

            result, lines = simulate_again(reader, start, end, interrupts)
        try:
            if report is not None:
                write_report(result, report)
        finally:
            say("\n".join(lines))
        lasted = process is None or linger(process, interrupts)
    raise typer.Exit(0 if result["passed"] and lasted else 1)
