"""The options of `rtsim soak`."""

import math
import time
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from rtsim.base import private
from rtsim.base.console import say
from rtsim.base.errors import UsageError
from rtsim.base.values import LARGEST
from rtsim.cli import options as shared
from rtsim.cli.record import BlackBox, Record, RecordCap
from rtsim.protocol.endpoints import ANY_FREE_PORT, choose_endpoint
from rtsim.run.access import access
from rtsim.run.controller import parse_command
from rtsim.run.coverage import require_testable
from rtsim.run.files import require_apart
from rtsim.run.options import RunOptions, recording, timing, transport_of
from rtsim.run.outputs import Outputs
from rtsim.run.summary import summarize
from rtsim.run.vendor import refuse_keys, vendor_of
from rtsim.tick.clock import SPIN_SECONDS
from rtsim.tick.realtime import RealTime
from rtsim.tick.timing import Overrun

_BLACK_BOX_SECONDS = 10.0


def _option(metavar: str, text: str, **limits: Any) -> Any:
    return Option(metavar=metavar, help=text, rich_help_panel="Soak", **limits)


def soak(
    scene: Annotated[str, Argument(metavar="SCENE", help="A scene file, or the name of a built-in scene.")],
    controller: Annotated[
        str | None, Option(metavar="CMD", help="Start this program, and again after each reset.")
    ] = None,
    duration: Annotated[
        float | None, Option(metavar="S", help="Simulated seconds in all. Default: until interrupted.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For reports and evidence. Default: soak-DATE-TIME.")
    ] = None,
    report: shared.ReportFile = None,
    endpoint: Annotated[
        str | None, Option(metavar="E", help="ZeroMQ address. Default: $RTSIM_ENDPOINT, else a free port.")
    ] = None,
    seed: Annotated[int | None, _option("N", "Default: the scene's.", min=0, max=(1 << 63) - 1)] = None,
    push: Annotated[
        float | None, _option("N", "Newtons of each push. Default: a tenth of the weight.")
    ] = None,
    dropout: Annotated[
        float | None, _option("S", "Seconds of each loss of packets. Default: a fifth of the watchdog.")
    ] = None,
    episode: Annotated[float | None, _option("S", "Also reset after this long without a failure.")] = None,
    max_failures: Annotated[int, _option("N", "End after this many failed episodes.", min=1)] = 100,
    timeout: Annotated[float, _option("S", "Fail if time stands still for this long.")] = 60.0,
    warm_up: Annotated[float, _option("S", "Seconds before growth counts.")] = 60.0,
    max_growth: Annotated[float, _option("MB", "Fail if either process grows by more.")] = 50.0,
    max_slowdown: Annotated[float, _option("X", "Fail if round trips grow by this factor.")] = 2.0,
    record: Record = None,
    record_cap: RecordCap = None,
    black_box: BlackBox = None,
    lockstep: shared.Lockstep = False,
    speed: shared.Speed = None,
    overrun: shared.OverrunPolicy = Overrun.CATCH_UP,
    spin: shared.Spin = SPIN_SECONDS,
    transport: shared.Transport = None,
    priority: shared.Priority = None,
    cpu: shared.Cpu = None,
    lock_memory: shared.LockMemory = False,
    key: shared.Key = None,
    allow: shared.Allow = None,
    insecure: shared.Insecure = False,
    kind: shared.As = None,
    interface: shared.Interface = None,
    domain: shared.Domain = None,
    config: shared.Config = None,
    ignore_crc: shared.IgnoreCrc = False,
    is_shared: shared.Shared = False,
) -> None:
    """Run for hours with random pushes and faults. After a failure, keep the evidence, reset and go on."""
    if (vendor := vendor_of(kind, interface, domain, config, ignore_crc, is_shared)) is not None:
        refuse_keys(endpoint, key, insecure)
        if vendor.private is not None:
            private.start_again(vendor.private)
    from rtsim.base.embedded import collecting
    from rtsim.run.emulation import check_emulated
    from rtsim.scene.builtin import find_scene
    from rtsim.scene.loading import load_scene
    from rtsim.workflows.soak.health import Tolerances
    from rtsim.workflows.soak.runner import Soak, SoakPlan, empty_folder

    _require(0.0, push=push, dropout=dropout, warm_up=warm_up, max_growth=max_growth)
    _require(1e-3, episode=episode, timeout=timeout)
    _require(1.0, max_slowdown=max_slowdown)
    pace = timing(duration, lockstep, speed, overrun, spin)
    command = None if controller is None else parse_command(controller)
    with collecting() as files:
        loaded = load_scene(find_scene(scene))
        if vendor is not None:
            check_emulated(loaded, vendor.address, lockstep=lockstep)
    if loaded.spec.robots and command is None:
        raise UsageError("soak needs --controller, since it restarts that program after each reset")
    longest = min(duration or math.inf, episode or math.inf)
    require_testable(loaded, longest if longest < math.inf else None)
    for option, path in (("--report", report), ("--record", record)):
        if path is not None:
            require_apart(option, path, scene, config, *([report] if path is record else []))

    folder = empty_folder(out or Path(time.strftime("soak-%Y%m%d-%H%M%S")))
    outputs = Outputs(scene, report or folder / "report.json", folder / "report.html", folder / "junit.xml")
    if record is None:
        record, black_box = folder / "soak.mcap", _BLACK_BOX_SECONDS if black_box is None else black_box
    outputs.check(record, scene)
    options = RunOptions(
        endpoint=choose_endpoint(endpoint, ANY_FREE_PORT),
        timing=pace,
        real_time=RealTime(priority, cpu, lock_memory),
        access=access(key, allow, insecure),
        controller=command,
        transport=transport_of(transport, controller),
        timeout=timeout,
        recording=recording(record, record_cap, black_box),
        outputs=outputs,
        has_channel=False,
    )
    plan = SoakPlan(
        folder=folder,
        seed=loaded.spec.seed if seed is None else seed,
        push=push,
        dropout=dropout,
        episode=math.inf if episode is None else episode,
        max_failures=max_failures,
        tolerances=Tolerances(warm_up, max_growth, max_slowdown),
    )
    result = Soak(loaded, files, plan, options, vendor).execute(lambda report: say(summarize(report)))
    say(f"  {'page':<14}{outputs.html}")
    raise typer.Exit(0 if result["passed"] else 1)


def _require(least: float, **values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not least <= value <= LARGEST:
            raise UsageError(
                f"--{name.replace('_', '-')} must be from {least:g} to {LARGEST:g}, not {value:g}"
            )
