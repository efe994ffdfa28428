"""The commands of whoever stands beside the robot."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rtsim.base.console import say
from rtsim.base.errors import UsageError
from rtsim.cli.options import Cpu, Endpoint, LockMemory, OwnKey, Priority, ReportFile, RobotKey
from rtsim.protocol import keys, operator
from rtsim.protocol.endpoints import choose_endpoint
from rtsim.protocol.robot import SAFE
from rtsim.tick.realtime import RealTime


def stop(endpoint: Endpoint = None, key: OwnKey = None, robot_key: RobotKey = None) -> None:
    """Put a robot in safe mode, and keep it there until `rtsim rearm`."""
    state = operator.stop(choose_endpoint(endpoint), key, robot_key)
    say(f"{state.name} is in safe mode ({state.reason}) until `rtsim rearm`")


def rearm(endpoint: Endpoint = None, key: OwnKey = None, robot_key: RobotKey = None) -> None:
    """Let a controller take a robot out of safe mode again."""
    state = operator.rearm(choose_endpoint(endpoint), key, robot_key)
    if state.mode == SAFE:
        say(f"{state.name} is armed: the next controller to say hello and command will move it")
    else:
        say(f"{state.name} is {state.mode}, so there was nothing to re-arm")


def keygen(name: Annotated[Path, Argument(metavar="NAME", help="The files' path, less its ending.")]) -> None:
    """Make a pair of key files, for a robot or for a controller."""
    public, secret = keys.make_keys(name)
    say(
        f"{public} is the public key: copy it to the other machine\n{secret} is the secret one: it stays here"
    )


def doctor(
    endpoint: Annotated[
        str | None,
        Option(
            metavar="E", help="A robot to measure the link to. Default: $RTSIM_ENDPOINT, else a local echo."
        ),
    ] = None,
    rate: Annotated[
        float | None, Option(metavar="HZ", help="The rate that you need. Default: the robot's, else 1000.")
    ] = None,
    duration: Annotated[float, Option(metavar="S", help="Seconds for each of the two measurements.")] = 3.0,
    report: ReportFile = None,
    priority: Priority = None,
    cpu: Cpu = None,
    lock_memory: LockMemory = False,
    key: OwnKey = None,
    robot_key: RobotKey = None,
) -> None:
    """Measure this machine's timing and the link, and say what rate they support. Nothing moves."""
    from rtsim.workflows.doctor.diagnose import examine

    for option, value, least, most in (("--rate", rate, 1, 10_000), ("--duration", duration, 0.1, 600)):
        if value is not None and not least <= value <= most:
            raise UsageError(f"{option} must be from {least:g} to {most:g}, not {value:g}")
    real_time = RealTime(priority, cpu, lock_memory)
    raise typer.Exit(examine(endpoint, (key, robot_key), rate, duration, real_time, report))
