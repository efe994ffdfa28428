"""The options of `rtsim sweep` and `rtsim margin`."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from rtsim.base.errors import UsageError
from rtsim.base.extras import import_extra
from rtsim.cli import options as shared
from rtsim.run.options import timing
from rtsim.run.vendor import vendor_of
from rtsim.tick.timing import Overrun


def _option(metavar: str, text: str, *names: str, panel: str | None = None, **limits: Any) -> Any:
    return Option(*names, metavar=metavar, help=text, rich_help_panel=panel, **limits)


SceneName = Annotated[str, Argument(metavar="SCENE", help="A scene file, or the name of a built-in scene.")]
Controller = Annotated[str | None, _option("CMD", "Start this program for each run.")]
Timeout = Annotated[float, _option("S", "Fail a run whose controller is silent for this long.")]
Workers = Annotated[
    int | None,
    _option(
        "N",
        "Runs at a time on this machine. Default: one for each CPU; in real time, one.",
        panel="Cluster",
        min=1,
        max=1024,
    ),
]
Scheduler = Annotated[str | None, _option("ADDRESS", "Use this Dask cluster instead.", panel="Cluster")]
Ship = Annotated[
    list[Path] | None,
    _option("PATH", "Another file or folder that the controller needs. Repeatable.", panel="Cluster"),
]
Resume = Annotated[
    bool, Option("--resume", help="Go on from an interrupted command: its controller has not changed since.")
]
Interactive = Annotated[
    bool, Option("--interactive", help="Let the controller act on its run through the interaction channel.")
]
AlwaysLockstep = Annotated[bool, Option("--lockstep", hidden=True)]  # so that a line from `run` works


def sweep(
    scene: SceneName,
    sets: Annotated[
        list[str] | None,
        _option("KEY=A,B,C", "A dotted key's values; also LOW..HIGH:COUNT. Repeatable.", "--set"),
    ] = None,
    controller: Controller = None,
    duration: Annotated[
        float | None, _option("S", "Simulated seconds of each run. Default: until its controller ends.")
    ] = None,
    samples: Annotated[
        int | None, _option("N", "Draw N runs at random, from lists and from LOW..HIGH.", min=1)
    ] = None,
    seed: Annotated[int | None, _option("N", "Of the draws. Default: 0.", min=0)] = None,
    fit: Annotated[
        Path | None, _option("FILE", "Draw each sample's robot from this report of rtsim fit.")
    ] = None,
    report: shared.ReportFile = None,
    html: Annotated[Path | None, _option("FILE", "Write the maps and the failures as a page.")] = None,
    record: Annotated[Path | None, _option("DIR", "Keep a recording of each run that fails.")] = None,
    timeout: Timeout = 60.0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    ship: Ship = None,
    resume: Resume = False,
    interactive: Interactive = False,
    lockstep: AlwaysLockstep = False,
    kind: shared.As = None,
    interface: shared.Interface = None,
    domain: shared.Domain = None,
    config: shared.Config = None,
    ignore_crc: shared.IgnoreCrc = False,
    is_shared: shared.Shared = False,
) -> None:
    """Make a run for each combination of values, and map which pass."""
    _check(duration, timeout, workers, scheduler)
    if not sets and fit is None:
        raise UsageError("Missing option --set, or --fit with --samples")
    if fit is not None and samples is None:
        raise UsageError("--fit goes with --samples, the number of robots to draw")
    if seed is not None and samples is None:
        raise UsageError("--seed goes with --samples; for the scene's own, give --set seed=N")
    from rtsim.workflows.batch.runner import Batch, BatchOptions
    from rtsim.workflows.sweep.runner import run_sweep

    options = BatchOptions(
        scene,
        controller,
        duration,
        timeout,
        workers,
        scheduler,
        ship or [],
        report,
        resume,
        interactive=interactive,
        vendor=vendor_of(kind, interface, domain, config, ignore_crc, is_shared),
        needs_lockstep=lockstep,
    )
    with Batch("sweep", options) as batch:
        status = run_sweep(batch, sets or [], samples, seed or 0, html, record, fit)
    raise typer.Exit(status)


def margin(
    scene: SceneName,
    controller: Controller = None,
    duration: Annotated[float, _option("S", "Simulated seconds of each run.")] = 6.0,
    search: Annotated[
        list[str] | None,
        _option("NAME[=LIMIT],...", "Of delay, loss, push, payload and friction. Default: all."),
    ] = None,
    contact: Annotated[
        list[str] | None, _option("A,B", "The contact models. Default: all five; in real time, the scene's.")
    ] = None,
    sets: Annotated[
        list[str] | None, _option("KEY=A", "Change the scene first. Repeatable.", "--set")
    ] = None,
    robot: Annotated[str | None, _option("NAME", "Which of the scene's robots.")] = None,
    link: Annotated[
        str | None, _option("NAME", "For push and payload. Default: a floating root, else the last link.")
    ] = None,
    tolerance: Annotated[float, _option("X", "Stop when a margin is known to this share of it.")] = 0.05,
    report: shared.ReportFile = None,
    html: Annotated[Path | None, _option("FILE", "Draw the margins and their failures on a page.")] = None,
    record: Annotated[
        Path | None, _option("DIR", "For the nearest failures. Default: margin-DATE-TIME.")
    ] = None,
    timeout: Timeout = 60.0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    ship: Ship = None,
    resume: Resume = False,
    interactive: Interactive = False,
    lockstep: AlwaysLockstep = False,
    kind: shared.As = None,
    interface: shared.Interface = None,
    domain: shared.Domain = None,
    config: shared.Config = None,
    ignore_crc: shared.IgnoreCrc = False,
    is_shared: shared.Shared = False,
) -> None:
    """Search for the most delay, packet loss, push and payload, and the least friction, that is survived."""
    _check(duration, timeout, workers, scheduler)
    if not 1e-4 <= tolerance <= 0.5:
        raise UsageError(f"--tolerance must be from 0.0001 to 0.5, not {tolerance:g}")
    from rtsim.workflows.batch.runner import Batch, BatchOptions
    from rtsim.workflows.margin.plan import plan_margins
    from rtsim.workflows.margin.runner import run_margins

    options = BatchOptions(
        scene,
        controller,
        duration,
        timeout,
        workers,
        scheduler,
        ship or [],
        report,
        resume,
        ends_at_a_fall=True,
        interactive=interactive,
        vendor=vendor_of(kind, interface, domain, config, ignore_crc, is_shared),
        needs_lockstep=lockstep,
    )
    with Batch("margin", options) as batch:
        plan = plan_margins(batch, sets or [], search or [], contact or [], robot, link)
        status = run_margins(batch, plan, tolerance, record, html)
    raise typer.Exit(status)


def _check(duration: float | None, timeout: float, workers: int | None, scheduler: str | None) -> None:
    timing(duration, True, None, Overrun.CATCH_UP)
    if not 0 < timeout < math.inf:
        raise UsageError(f"--timeout must be a finite number above zero, not {timeout:g}")
    if workers is not None and scheduler is not None:
        raise UsageError("--workers is for this machine; the cluster of --scheduler has its own")
    for module in ("tomli_w", "distributed", "cryptography"):
        import_extra(module, "sweep", "this command")
