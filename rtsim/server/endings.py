"""The words for how the tick has ended a run, or failed it."""

from rtsim.server.session import DEPARTURES
from rtsim.tick.checks.judge import Checks
from rtsim.tick.compiled import pace, records
from rtsim.tick.core import Core, Event
from rtsim.tick.timing import End

_REASONS = {
    records.BY_DURATION: "duration",
    records.BY_FALL: "fall",
    records.BY_UNSOUNDNESS: "unsound",
    **DEPARTURES,
}
LOST_PACE = "real time was not held"
_ADVICE = "use --lockstep, a lower --speed, a longer dt or a lighter scene, or close other programs"


def end_of(core: Core, checks: Checks | None) -> End:
    """Raises what the physics has failed with."""
    t = core.t
    if t.end == records.BY_PLANT and core.physics is not None:
        raise core.physics.failure(t.end_code)
    if t.end == records.BY_CHECK and checks is not None:
        return End("check", checks.failure(t.tick))
    if t.end == records.BY_OVERRUN:
        return End("overrun", f"the tick at {t.tick * t.dt:g} s overran by {t.end_figure * 1e6:.0f} us")
    if t.end == records.BY_BACKLOG:
        return End("error", "more happened than the run could take note of")
    return End(core.reason(t.end_code) if t.end == records.BY_SAFE_MODE else _REASONS[t.end])


def lost_pace(event: Event) -> str:
    if event.code == pace.FAR_BEHIND:
        return f"{LOST_PACE}: the loop fell {event.value:.1f} s behind the wall clock; {_ADVICE}"
    return f"{LOST_PACE}: the loop could not keep up, and ran at {event.value:.0%}; {_ADVICE}"
