"""Giving the tick a clock to keep, or answers to wait for."""

import math

from rtsim.tick.clock import Clock, SystemClock
from rtsim.tick.compiled import records, system
from rtsim.tick.compiled.records import NONE
from rtsim.tick.core import Core
from rtsim.tick.mirror import fill
from rtsim.tick.timing import Overrun, Timing

_MAX_SLIP = 0.1  # the share of the time that may be lost
_MAX_SKIPPED = 0.25  # of a real robot's ticks, whose time and watchdog stay true all the same
_OVERRUNS = {Overrun.CATCH_UP: records.CATCH_UP, Overrun.SLIP: records.SLIP, Overrun.ABORT: records.ABORT}


def set_timing(core: Core, timing: Timing, clock: Clock) -> None:
    """It then waits for every robot's first command, too."""
    t, dt = core.t, core.t.dt
    fill(
        t,
        waits_for=records.LOCKSTEP if timing.lockstep else records.DEADLINES,
        on_overrun=_OVERRUNS[timing.overrun],
        spin=timing.spin,
        is_real=not all(robot.description.simulated for robot in core.robots),
        has_python_clock=not isinstance(clock, SystemClock),
        ends_at_a_fall=timing.ends_at_a_fall,
        aftermath_ticks=NONE if timing.aftermath is None else round(timing.aftermath / dt),
        last_tick=math.inf if timing.duration is None else timing.duration / dt - 1e-6,
        ticks_to_go=math.inf,
        has_begun=False,
        booked=NONE,
        restarts_clock=True,
    )
    t.settled.value, t.pacer.interval = NONE, dt / timing.speed
    t.pace.max_loss = _MAX_SKIPPED if t.is_real else _MAX_SLIP * (timing.overrun is Overrun.SLIP)
    core.callbacks |= {
        system.NOW: lambda _: fill(t, python_seconds=clock.now()),
        system.SLEEP: lambda _: clock.sleep(min(max(t.python_seconds, 0.0), 0.02), ()),
        system.SPIN: lambda _: fill(t, python_seconds=clock.spin_until(t.python_seconds)),
    }
