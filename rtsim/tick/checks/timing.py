"""The signals of the server's loop."""

from collections.abc import Mapping

from rtsim.scene.signals import Signal
from rtsim.tick.checks.probes import Probe
from rtsim.tick.compiled.checks import INTEGER, NUMBER
from rtsim.tick.compiled.records import DEADLINES, PORT, Robot, Tick
from rtsim.tick.mirror import address


def from_loop(tick: Tick, robots: Mapping[str, Robot], signal: Signal) -> Probe | None:
    """Only in rtsim's own protocol does a command answer a sensor packet, and so have a round trip."""
    quantity, robot = signal.quantity if signal.is_timing else "", robots.get(signal.owner)
    if quantity == "step":
        return Probe(NUMBER, address(tick.step_time, "last"))
    if quantity == "lateness" and tick.waits_for == DEADLINES:
        return Probe(NUMBER, address(tick.lateness, "last"))
    if quantity == "overruns" and tick.waits_for == DEADLINES:
        return Probe(INTEGER, address(tick, "overruns"))
    if robot is None or robot.source != PORT:
        return None
    if quantity == "round_trip":
        return Probe(NUMBER, address(robot.round_trip, "last"))
    return Probe(NUMBER, address(robot.success, "rate")) if quantity == "command_success" else None
