"""`rtsim.run_scene`: a whole run from Python.

A process of its own serves the run. So its clock shares no interpreter lock with the caller, and the caller
keeps its signal handlers and its garbage collector.
"""

import math
import multiprocessing
import os
import shlex
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection as Pipe
from pathlib import Path
from typing import Any

from rtsim.base.errors import Error, UsageError
from rtsim.base.processes import Process, Stream, reap, start_module
from rtsim.protocol.client import Connection, Sensors, connect
from rtsim.protocol.endpoints import choose_transport
from rtsim.run.controller import parse_command
from rtsim.run.options import RunOptions, recording, timing
from rtsim.run.outputs import Outputs
from rtsim.run.report import Report
from rtsim.run.vendor import Vendor, vendor_of
from rtsim.tick.timing import Overrun

File = str | os.PathLike[str]
Function = Callable[[Connection, Sensors], Mapping[str, Any]]
Controller = Function | File | Sequence[File] | None

_SECONDS_TO_END = 60.0


class DeadlineError(Error):
    """A run took longer on the wall clock than it was allowed."""


def run_scene(
    scene: File,
    controller: Controller = None,
    *,
    duration: float,
    period: float | None = None,
    lockstep: bool = True,
    timeout: float = 600.0,
    as_: str | None = None,
    interface: File | None = None,
    domain: int | None = None,
    config: File | None = None,
    shared: bool = False,
    report: File | None = None,
    html: File | None = None,
    junit: File | None = None,
    record: File | None = None,
) -> Report:
    """Run a scene file or a built-in scene under a controller, as `rtsim run` does, and return the report.

    The controller is a program (a command line, a path or a list of words) or a function. A function gets the
    connection and each sensor packet, every `period` seconds, and returns the keywords of `send`. `timeout`
    is the limit in seconds on the wall clock. The last four arguments name files to write.

    With `as_`, the robot speaks that vendor's interface to the program, in lockstep only if its protocol can.

    A run that fails returns its report, with `passed` false. One that cannot start raises `rtsim.Error`.
    """
    files = (None if path is None else Path(path) for path in (report, html, junit, record))
    report_file, html_file, junit_file, record_file = files
    outputs = Outputs(os.fspath(scene), report_file, html_file, junit_file)
    options = options_for(controller, duration, lockstep, outputs, record_file)
    vendor = vendor_of(as_, interface, domain, config, is_shared=shared)
    outcome = run_beside(os.fspath(scene), options, controller, period, timeout, vendor=vendor)
    if isinstance(outcome, Error):
        raise outcome
    return outcome


def options_for(
    controller: Controller, duration: float, lockstep: bool, outputs: Outputs, record: Path | None
) -> RunOptions:
    """Of a run that a Python program starts."""
    outputs.withdraw()
    command = None
    if isinstance(controller, str):
        command = parse_command(controller)
    elif controller is not None and not callable(controller):
        words = [controller] if isinstance(controller, os.PathLike) else controller
        command = parse_command(shlex.join(map(str, words)))
    return RunOptions(
        timing=timing(duration, lockstep, None, Overrun.CATCH_UP),
        controller=command,
        transport=choose_transport(None, "memory"),
        recording=recording(record, None, None),
        outputs=outputs,
        timeout=math.inf,  # the caller limits the whole run
        quiet=True,
    )


def run_beside(
    scene: str,
    options: RunOptions,
    controller: Controller,
    period: float | None,
    timeout: float,
    log: Stream = None,
    vendor: Vendor | None = None,
) -> Report | Error:
    """Make the run in a side process, whose output goes to `log`. A function drives it from this one.

    The run's error is returned, so that it can be told from one that the function raises.
    """
    __tracebackhide__ = True
    if period is not None and not callable(controller):
        raise UsageError("period is for a function; a program asks for its own in its hello")
    if vendor is not None and (callable(controller) or (controller is None and not vendor.is_shared)):
        raise UsageError("as_ needs a program for a controller, which speaks the vendor's interface")
    pipe, far_end = multiprocessing.Pipe()
    with far_end:
        far = far_end.fileno()
        process = start_module(
            "rtsim.run.process",
            far,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            descriptors=[far],
            private=vendor.private if vendor else None,
        )
    is_late = threading.Event()
    timer = threading.Timer(timeout, lambda: _end(process, is_late))
    timer.start()
    try:
        pipe.send((scene, options, vendor))
        answer = _next_answer(pipe)
        if isinstance(answer, str):  # the endpoint
            if callable(controller):
                _drive(controller, answer, period, options.transport)
            answer = _next_answer(pipe)
    finally:
        timer.cancel()
        pipe.close()  # which ends the run, if it is still going
        reap(process, _SECONDS_TO_END)
    if is_late.is_set():
        return DeadlineError(f"rtsim did not finish in {timeout:g} s (the argument timeout)")
    if isinstance(answer, dict | Error):
        return answer
    return Error(f"the run's process ended with status {process.returncode}")


def _end(process: Process, is_late: threading.Event) -> None:
    is_late.set()
    process.terminate()
    reap(process, _SECONDS_TO_END)


def _next_answer(pipe: Pipe) -> str | Report | Error | None:
    try:
        answer: str | Report | Error = pipe.recv()
    except (EOFError, OSError):
        return None
    return answer


def _drive(function: Function, endpoint: str, period: float | None, transport: str | None) -> None:
    __tracebackhide__ = True
    with connect(endpoint, period=period, timeout=_SECONDS_TO_END, transport=transport) as robot:
        for sensors in robot:
            command = function(robot, sensors)
            if not isinstance(command, Mapping):
                raise UsageError(f"the controller must return a dict of q, dq, tau, kp, kd, not {command!r}")
            robot.send(**command)
