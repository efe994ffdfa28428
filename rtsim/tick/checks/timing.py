"""The signals of the server's loop."""

from collections.abc import Callable
from functools import partial

from rtsim.scene.signals import Signal
from rtsim.tick.checks.judge import Checks
from rtsim.tick.checks.readers import Read
from rtsim.tick.statistics import RobotStatistics, RunStatistics

SUCCESS_PERIODS = 100


class _Success:
    """The share of the controller's last periods in which a valid command arrived."""

    def __init__(self, link: RobotStatistics) -> None:
        self._link = link
        self._periods = self._received = 0
        self._misses = 0  # a bit for each period, the newest lowest

    def update(self) -> None:
        link = self._link
        if link.periods != self._periods:
            self._misses = (self._misses << 1 | (link.received == self._received)) % (1 << SUCCESS_PERIODS)
            self._periods, self._received = link.periods, link.received

    def rate(self) -> float:
        return (SUCCESS_PERIODS - self._misses.bit_count()) / SUCCESS_PERIODS


def connect_timing(checks: Checks, run: RunStatistics, *, lockstep: bool, answering: set[str]) -> None:
    """Connect the checks on the loop's timing.

    `answering` names the robots whose commands each answer a sensor packet, and so have a round trip.
    """
    checks.connect(partial(_reader, run, lockstep, answering, checks.updates))


def _reader(
    run: RunStatistics, lockstep: bool, answering: set[str], updates: list[Callable[[], None]], signal: Signal
) -> Read | None:
    if signal.quantity == "step":
        return lambda: run.step.last
    if signal.quantity == "lateness" and not lockstep:
        return lambda: run.lateness.last
    if signal.quantity == "overruns" and not lockstep:
        return lambda: run.overruns
    if signal.quantity == "round_trip" and signal.owner in answering:
        round_trip = run.robots[signal.owner].round_trip
        return lambda: round_trip.last
    if signal.quantity == "command_success" and signal.owner in answering:
        success = _Success(run.robots[signal.owner])
        updates.append(success.update)
        return success.rate
    return None
