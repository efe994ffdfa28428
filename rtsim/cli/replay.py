"""`rtsim replay`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rtsim.base.console import say
from rtsim.base.errors import FileError, UsageError
from rtsim.base.signals import Interrupts
from rtsim.cli import log_options
from rtsim.cli.options import ReportFile, Timeout
from rtsim.cli.view import View, ViewPort
from rtsim.run.files import check_writable, require_apart, write_report
from rtsim.run.options import DEFAULT_TIMEOUT, timeout_of
from rtsim.run.viewer import linger, listener, viewer

DEFAULT_TOLERANCE = 1e-9
DEFAULT_PARTING = 0.05
_FEED, _PLAY = "Feeding a controller", "Playing a real robot's log"


def replay(
    file: Annotated[
        Path, Argument(metavar="FILE", help="A recording; with --scene, also a ROS 2 bag or CSV.")
    ],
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
    robot: Annotated[str | None, Option(metavar="NAME", help="Which robot is fed or played.")] = None,
    tolerance: Annotated[
        float | None,
        Option(
            metavar="X",
            help=f"How far a command may depart ({DEFAULT_TOLERANCE:g}), or with --scene a joint "
            f"({DEFAULT_PARTING:g} rad).",
        ),
    ] = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
    view: View = False,
    ghost: Annotated[
        Path | None,
        Option(metavar="FILE", help="Lay this recording over it in the view.", rich_help_panel="View"),
    ] = None,
    port: ViewPort = None,
    scene: Annotated[
        str | None,
        Option("--scene", metavar="SCENE", help="Play the commands into this scene.", rich_help_panel=_PLAY),
    ] = None,
    window: Annotated[
        float | None,
        Option(metavar="S", help="Start again from the log's state this often.", rich_help_panel=_PLAY),
    ] = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Where to write the plots.", rich_help_panel=_PLAY)
    ] = None,
    column: log_options.Columns = None,
    time_unit: log_options.TimeUnit = None,
    angle_unit: log_options.AngleUnit = None,
    topic: log_options.Topic = None,
) -> None:
    """Simulate a recording again, bit for bit; feed it to a controller; or play a log into a scene."""
    from rtsim.recording.arrays import require_ticks
    from rtsim.recording.reader import Reader
    from rtsim.workflows.logs.reading import kind_of

    numbers = {"--start": start, "--end": end, "--tolerance": tolerance, "--window": window}
    for option, value in numbers.items():
        if value is not None and not 0 <= value < 1e12:
            raise UsageError(f"{option} must be a finite number, zero or more, not {value:g}")
    if start is not None and end is not None and end < start:
        raise UsageError("--end cannot be before --start")
    feeds = controller is not None or endpoint is not None
    if not feeds and scene is None and (robot is not None or tolerance is not None):
        raise UsageError("--robot and --tolerance go with --controller, --endpoint or --scene")
    if report is not None:
        require_apart("--report", report, file)
        check_writable(report)
    if ghost is not None:
        if not view:
            raise UsageError("--ghost goes with --view")
        require_ticks(Reader(ghost))
    if scene is not None:
        from rtsim.run.reports.plots import require_plots
        from rtsim.workflows.replay.played import play_log

        if feeds or view or port is not None:
            raise UsageError("--scene goes with none of --controller, --endpoint and --view")
        if html is not None:
            require_plots()
            require_apart("--html", html, file, report, Path(scene))
            check_writable(html, "--html")
        if report is not None:
            require_apart("--report", report, Path(scene))
        options = log_options.parsed(robot, column, time_unit, angle_unit, topic)
        allowed = DEFAULT_PARTING if tolerance is None else tolerance
        raise typer.Exit(
            0 if play_log(file, scene, options, (start, end), window, allowed, report, html) else 1
        )
    if any(each is not None for each in (window, html, time_unit, angle_unit, topic, column or None)):
        raise UsageError("--window, --html and the options for logs go with --scene")
    try:
        reader = Reader(file)
    except FileError as error:
        if kind_of(file) == "recording":
            raise
        raise FileError(f"{error}; a bag or a CSV file needs --scene") from None
    with ExitStack() as stack:
        process, interrupts = None, Interrupts()
        if (listening := listener(view, port)) is not None:
            require_ticks(reader)
            source = "recording", str(file), str(start or ""), str(ghost or "")
            process = stack.enter_context(viewer(listening, {}, *source))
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
