"""The report of a controller that is fed a recording's sensors."""

import math
from contextlib import ExitStack
from typing import Any

from rtsim.base.console import note, warn
from rtsim.base.errors import Error, FileError, UsageError
from rtsim.base.signals import Interrupts
from rtsim.protocol.endpoints import ANY_FREE_PORT, ENDPOINT_VARIABLE, choose_endpoint
from rtsim.protocol.keys import Access
from rtsim.protocol.robot import COMMAND_ROWS
from rtsim.recording.reader import Reader, choose_robot, end_event, ends_early
from rtsim.run.access import admit_child
from rtsim.run.controller import SECONDS_AFTER_BYE, ControllerProcess, parse_command
from rtsim.run.report import Report
from rtsim.server.port import Port
from rtsim.workflows.replay.feed import Feed, Peer, description_of


def feed_controller(
    reader: Reader,
    start: float | None,
    end: float | None,
    controller: str | None,
    endpoint: str | None,
    name: str | None,
    tolerance: float,
    timeout: float,
    interrupts: Interrupts,
) -> tuple[Report, list[str]]:
    """Return the report, and the lines that say it to a person."""
    manifest, command = reader.manifest, None if controller is None else parse_command(controller)
    robot = choose_robot(reader, name)
    feed, failures = Feed(reader, robot, start, end, tolerance), []
    with ExitStack() as stack:
        port = stack.enter_context(Port(ANY_FREE_PORT if endpoint is None else choose_endpoint(endpoint)))
        variables = admit_child(Access(), stack)[1] | {ENDPOINT_VARIABLE: port.endpoint}
        child = stack.enter_context(ControllerProcess(command, variables)) if command else None
        note(f"feeding the sensors of {robot.name} on {port.endpoint}")

        def cause_to_quit() -> str | None:
            if child is not None and child.has_exited():
                return child.failure() or "the controller's program ended"
            return "interrupted" if interrupts.received else None

        peer = Peer(
            port,
            description_of(robot, simulated=manifest.scene is not None),
            manifest.dt,
            cause_to_quit,
            timeout if child else math.inf,
            robot.cycle or 1,
        )
        try:
            with reader.explaining():
                feed.run(peer, lambda: not interrupts.received)
        except (UsageError, FileError):
            raise
        except Error as error:
            failures.append(f"it stopped after {feed.sent} packets: {error}")
        peer.say_bye()
        if child is not None:
            child.let_finish(SECONDS_AFTER_BYE if failures else timeout, lambda: not interrupts.received)
            if (failure := child.failure()) and not any(failure in each for each in failures):
                failures.append(failure)
    if first := feed.first_departure:
        failures.append(
            f"{feed.departed} of {feed.compared} commands depart; the first answers the packet at "
            f"{first.time:.9g} s, where {first.signal} was {first.recorded!r} and is now {first.live!r}"
        )
    reached = end is not None and feed.last_time >= end - manifest.dt / 2
    if not (failures or feed.has_ended or reached):
        failures.append(ends_early(reader, feed.last_time))
    if (last := end_event(reader)) and not last["report"]["passed"]:
        warn(f"the recorded run itself had failed: {last['report']['failures'][0]}")
    largest: dict[str, Any] = {
        row: dict(zip(robot.joints, values.tolist(), strict=True))
        for row, values in zip(COMMAND_ROWS, feed.largest, strict=True)
    }
    counts = {"sent": feed.sent, "compared": feed.compared, "departed": feed.departed}
    details = counts | {"first": first and first._asdict(), "largest": largest}
    lines = ["FAILED" if failures else f"PASSED: all {feed.compared} commands are as recorded"]
    lines += [f"  - {failure}" for failure in failures]
    for row, by_joint in largest.items():
        if max(by_joint.values(), default=-math.inf) > tolerance:
            joint = max(by_joint, key=by_joint.get)
            lines.append(f"  {row:<14}departs by up to {by_joint[joint]:.6g}, in {joint}")
    if first and not feed.from_the_start:
        lines.append("  The feed began in the middle of a run, so a controller that remembers had no past.")
    return {"passed": not failures, "failures": failures, "feed": details}, lines
