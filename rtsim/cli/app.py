"""The commands and their options. Each command imports what it needs, so that the others start fast."""

import importlib
import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from typer import Argument, Option

from rtsim.base.console import say
from rtsim.base.families import BUILT_IN
from rtsim.base.signals import Interrupts
from rtsim.cli import model_options, operate
from rtsim.cli.compare import compare
from rtsim.cli.fit import fit
from rtsim.cli.options import (
    Allow,
    As,
    ChannelAddress,
    Config,
    Cpu,
    Domain,
    Duration,
    Endpoint,
    HtmlFile,
    IgnoreCrc,
    Insecure,
    Interactive,
    Interface,
    JunitFile,
    Key,
    LockMemory,
    Lockstep,
    OverrunPolicy,
    OwnKey,
    Priority,
    ReportFile,
    RobotKey,
    Speed,
    Spin,
    Timeout,
    Transport,
)
from rtsim.cli.record import BlackBox, Record, RecordCap
from rtsim.cli.replay import replay
from rtsim.cli.soak import soak
from rtsim.cli.sweep import margin, sweep
from rtsim.cli.view import View, ViewPort, view
from rtsim.protocol.endpoints import ANY_FREE_PORT, choose_endpoint
from rtsim.run import source
from rtsim.run.access import access
from rtsim.run.controller import parse_command
from rtsim.run.options import DEFAULT_TIMEOUT, RunOptions, recording, timeout_of, timing, transport_of
from rtsim.run.outputs import Outputs
from rtsim.run.summary import summarize
from rtsim.run.vendor import refuse_keys, vendor_of
from rtsim.run.viewer import listener
from rtsim.tick.clock import SPIN_SECONDS
from rtsim.tick.realtime import RealTime
from rtsim.tick.timing import Overrun

app = typer.Typer(
    help="A real-time, controller-in-the-loop robot simulator.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Controller = Annotated[
    str | None,
    Option(metavar="CMD", help="Start this program with RTSIM_ENDPOINT set, and end it with the run."),
]


@app.command()
def demo(
    duration: Duration = None,
    report: ReportFile = None,
    html: HtmlFile = None,
    junit: JunitFile = None,
    record: Record = None,
    record_cap: RecordCap = None,
    black_box: BlackBox = None,
    endpoint: Annotated[
        str | None, Option(metavar="E", help="ZeroMQ address. Default: $RTSIM_ENDPOINT, else a free port.")
    ] = None,
    lockstep: Lockstep = False,
    speed: Speed = None,
    overrun: OverrunPolicy = Overrun.CATCH_UP,
    spin: Spin = SPIN_SECONDS,
    priority: Priority = None,
    cpu: Cpu = None,
    lock_memory: LockMemory = False,
    key: Key = None,
    allow: Allow = None,
    insecure: Insecure = False,
    interactive: Interactive = False,
    channel: ChannelAddress = None,
    view: View = False,
    port: ViewPort = None,
) -> None:
    """Run the built-in humanoid in real time, with its controller in a second process."""
    controller = importlib.import_module("rtsim.controllers").DEMO
    options = RunOptions(
        endpoint=choose_endpoint(endpoint, ANY_FREE_PORT),
        timing=timing(duration, lockstep, speed, overrun, spin),
        real_time=RealTime(priority, cpu, lock_memory),
        controller=[sys.executable, "-P", "-m", "rtsim", "control", controller],
        access=access(key, allow, insecure),
        recording=recording(record, record_cap, black_box),
        outputs=Outputs("humanoid", report, html, junit),
        channel=channel,
        view=listener(view, port),
        interactive=interactive or view,
        status_line=True,
    )
    _simulate("humanoid", options)


@app.command()
def run(
    scene: Annotated[str, Argument(metavar="SCENE", help="A scene file, or the name of a built-in scene.")],
    controller: Controller = None,
    transport: Transport = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
    duration: Duration = None,
    report: ReportFile = None,
    html: HtmlFile = None,
    junit: JunitFile = None,
    record: Record = None,
    record_cap: RecordCap = None,
    black_box: BlackBox = None,
    endpoint: Endpoint = None,
    lockstep: Lockstep = False,
    speed: Speed = None,
    overrun: OverrunPolicy = Overrun.CATCH_UP,
    spin: Spin = SPIN_SECONDS,
    priority: Priority = None,
    cpu: Cpu = None,
    lock_memory: LockMemory = False,
    key: Key = None,
    allow: Allow = None,
    insecure: Insecure = False,
    interactive: Interactive = False,
    channel: ChannelAddress = None,
    view: View = False,
    port: ViewPort = None,
    kind: As = None,
    interface: Interface = None,
    domain: Domain = None,
    config: Config = None,
    ignore_crc: IgnoreCrc = False,
) -> None:
    """Simulate a scene and serve its robots."""
    options = RunOptions(
        endpoint=choose_endpoint(endpoint),
        timing=timing(duration, lockstep, speed, overrun, spin),
        real_time=RealTime(priority, cpu, lock_memory),
        controller=None if controller is None else parse_command(controller),
        transport=transport_of(transport, controller),
        timeout=timeout_of(timeout),
        access=access(key, allow, insecure),
        recording=recording(record, record_cap, black_box),
        outputs=Outputs(scene, report, html, junit),
        channel=channel,
        view=listener(view, port),
        interactive=interactive or view,
        status_line=True,
    )
    if (vendor := vendor_of(kind, interface, domain, config, ignore_crc)) is None:
        _simulate(scene, options)
    refuse_keys(endpoint, key, insecure)
    from rtsim.run.emulation import emulated_robot
    from rtsim.scene.builtin import find_scene
    from rtsim.scene.loading import load_scene

    _serve(
        lambda: emulated_robot(load_scene(find_scene(scene)), vendor.address, lockstep=lockstep),
        options,
        scene,
        config,
    )


@app.command()
def hardware(
    kind: Annotated[str, Argument(metavar="KIND", help=f"{', '.join(BUILT_IN)}, or a plugin's.")],
    interface: Annotated[str, Option(metavar="IF", help="The robot's network interface or serial port.")],
    endpoint: Annotated[str, Option(metavar="E", help="ZeroMQ address. It has no default.")],
    domain: Annotated[int | None, Option(metavar="N", help="The DDS domain; 0 on a Unitree robot.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="This kind's settings, in TOML.")] = None,
    scene: Annotated[
        str | None, Option("--scene", metavar="SCENE", help="Take joint order, limits and gains from here.")
    ] = None,
    robot: Annotated[str | None, Option(metavar="NAME", help="Which of the scene's robots.")] = None,
    read_only: Annotated[bool, Option("--read-only", help="Show the sensors, and move nothing.")] = False,
    controller: Controller = None,
    transport: Transport = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
    duration: Duration = None,
    report: ReportFile = None,
    html: HtmlFile = None,
    junit: JunitFile = None,
    record: Record = None,
    record_cap: RecordCap = None,
    black_box: BlackBox = None,
    priority: Priority = None,
    cpu: Cpu = None,
    lock_memory: LockMemory = False,
    key: Key = None,
    allow: Allow = None,
    insecure: Insecure = False,
    channel: ChannelAddress = None,
    view: View = False,
    port: ViewPort = None,
) -> None:
    """Serve a real robot with the simulator's packets."""
    from rtsim.hardware import Address
    from rtsim.run.hardware import real_robot

    options = RunOptions(
        endpoint=choose_endpoint(endpoint),
        timing=timing(duration, False, None, Overrun.CATCH_UP),
        real_time=RealTime(priority, cpu, lock_memory),
        controller=None if controller is None else parse_command(controller),
        transport=transport_of(transport, controller),
        timeout=timeout_of(timeout),
        access=access(key, allow, insecure),
        recording=recording(record, record_cap, black_box),
        outputs=Outputs(kind, report, html, junit),
        channel=channel,
        view=listener(view, port),
        status_line=True,
    )
    address = Address(kind, interface, domain, config)
    _serve(lambda: real_robot(address, scene, robot, read_only=read_only), options, scene, config)


@app.command()
def control(
    name: Annotated[str, Argument(metavar="NAME", help="A built-in controller; a wrong name lists them.")],
    config: Annotated[Path | None, Option(metavar="FILE", help="Its settings, in TOML.")] = None,
    endpoint: Endpoint = None,
    key: OwnKey = None,
    robot_key: RobotKey = None,
    scene: Annotated[
        str | None,
        Option("--scene", metavar="SCENE", help="Where excite rehearses. Default: $RTSIM_SCENE."),
    ] = None,
) -> None:
    """Run a built-in controller against whatever is at the endpoint."""
    from rtsim.workflows.control import control

    control(name, config, endpoint, key, robot_key, scene)


@app.command()
def check(
    file: Annotated[str, Argument(metavar="FILE", help="A scene or model file.")],
    package: model_options.Packages = None,
    xacro_arg: model_options.XacroArguments = None,
) -> None:
    """Describe a scene or model file, and say what is wrong with it."""
    from rtsim.workflows.describe import check

    check(file, *model_options.parsed(package, xacro_arg))


class Base(StrEnum):
    FIXED = "fixed"
    FLOATING = "floating"


@app.command()
def init(
    file: Annotated[Path, Argument(metavar="ROBOT_FILE", help="A URDF, xacro or MJCF file.")],
    folder: Annotated[Path, Option(metavar="DIR", help="Where to write. Nothing is overwritten.")] = Path(),
    base: Annotated[Base | None, Option(help="Default: what the file says, else fixed.")] = None,
    package: model_options.Packages = None,
    xacro_arg: model_options.XacroArguments = None,
) -> None:
    """Write scene.toml and controller.py, to start from, for a robot's file."""
    from rtsim.workflows.starter import init

    init(
        file,
        folder,
        None if base is None else "fixed" if base is Base.FIXED else "floating",
        *model_options.parsed(package, xacro_arg),
    )


for command in (view, soak, sweep, margin, replay, compare, fit):
    app.command()(command)
for operation in (operate.stop, operate.rearm, operate.keygen, operate.doctor):
    app.command()(operation)


def _simulate(scene: str, options: RunOptions) -> NoReturn:
    _serve(lambda: source.simulated_scene(scene), options, scene)


def _serve(
    open_source: Callable[[], source.Source], options: RunOptions, *inputs: str | Path | None
) -> NoReturn:
    from rtsim.run.run import Run

    options.outputs.check(options.recording.path if options.recording else None, *inputs)
    report = Run(open_source, options, Interrupts()).execute(on_verdict=lambda report: say(summarize(report)))
    raise typer.Exit(0 if report["passed"] else 1)
