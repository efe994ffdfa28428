"""Deadlines, and whether the loop keeps up with them. One stall is forgiven, and a lasting lag is not."""

from rtsim.compiler.jit import exact

WINDOW_SECONDS = 2.0
MIN_TICKS = 10  # fewer say nothing
MAX_LAG = 5.0  # s; the controller is blind to the ticks that catch up
MIN_LOSS = 0.1  # s; a few of the scheduler's time slices can add up to less
MANY_TICKS = 100  # at under half speed, they fail a run that is too short to lose MIN_LOSS
COMMON = 0.1  # the share of overruns from which they are more than a few stalls

HELD, FAR_BEHIND, TOO_SLOW = range(3)


class Pacer:
    """Absolute deadlines: each is computed from one origin, so that no error adds up."""

    interval: float
    origin: float
    count: int
    deadline: float


class Pace:
    """It judges windows of ticks, without the longest tick of each."""

    # The share of the time that may be given up. It is zero for a loop that catches up, whose window begins
    # anew with each tick that is on time.
    max_loss: float

    ticks: int
    overruns: int
    due: float
    taken: float
    longest: float
    figure: float  # of the last failure: the seconds behind, or the speed


@exact
def advance_deadline(pacer: Pacer, ticks: int) -> None:
    pacer.count += ticks
    pacer.deadline = pacer.origin + pacer.count * pacer.interval


@exact
def restart_deadlines(pacer: Pacer, now: float) -> None:
    """Forget lost time, as after a pause: the next tick is due one interval from now."""
    pacer.origin, pacer.count = now, 0
    advance_deadline(pacer, 1)


@exact
def restart_window(pace: Pace) -> None:
    pace.ticks = pace.overruns = 0
    pace.due = pace.taken = pace.longest = 0.0


@exact
def _verdict(pace: Pace) -> int:
    taken = pace.taken - pace.longest
    speed = pace.figure = pace.due * (1 - 1 / pace.ticks) / max(taken, 1e-12)
    is_marked = taken - pace.due > MIN_LOSS or (pace.ticks >= MANY_TICKS and speed < 0.5)
    is_slow = speed < 1 - pace.max_loss and pace.overruns >= COMMON * pace.ticks
    return TOO_SLOW if is_slow and is_marked else HELD


@exact
def judge_pace(pace: Pace, interval: float, taken: float, lateness: float, overran: bool) -> int:
    """`taken` is the time from the start of the tick before to this one's."""
    if lateness > MAX_LAG:
        pace.figure = lateness
        return FAR_BEHIND
    if not pace.max_loss and not overran:
        restart_window(pace)
        return HELD
    pace.ticks += 1
    pace.overruns += overran
    pace.due += interval
    pace.taken += taken
    pace.longest = max(pace.longest, taken)
    if pace.taken - pace.longest < WINDOW_SECONDS or pace.ticks < MIN_TICKS:
        return HELD
    verdict = _verdict(pace)
    if verdict != HELD or pace.max_loss > 0 or pace.taken - pace.longest < pace.due:  # a slow drift adds up
        restart_window(pace)
    return verdict


@exact
def judge_last_window(pace: Pace, run_ticks: int) -> int:
    """A run may be shorter than a window. The open one counts if it is most of the run."""
    return _verdict(pace) if pace.ticks >= max(MIN_TICKS, run_ticks / 2) else HELD
