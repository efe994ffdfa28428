"""Whether a loop keeps up with the wall clock. One stall is forgiven, and a lasting lag is not."""

WINDOW_SECONDS = 2.0
MIN_TICKS = 10  # fewer say nothing
MAX_LAG = 5.0  # s; the controller is blind to the ticks that catch up
MIN_LOSS = 0.1  # s; a few of the scheduler's time slices can add up to less
MANY_TICKS = 100  # at under half speed, they fail a run that is too short to lose MIN_LOSS
COMMON = 0.1  # the share of overruns from which they are more than a few stalls

_ADVICE = "use --lockstep, a lower --speed, a longer dt or a lighter scene, or close other programs"


class Pace:
    """It judges windows of ticks, without the longest tick of each.

    `max_loss` is the share of the time that may be given up. It is zero for a loop that catches up, whose
    window begins anew with each tick that is on time.
    """

    def __init__(self, max_loss: float) -> None:
        self._max_loss = max_loss
        self.restart()

    def restart(self) -> None:
        """Begin a window, as after a pause or a change of speed."""
        self._ticks = self._overruns = 0
        self._due = self._taken = self._longest = 0.0

    def add(self, interval: float, taken: float, lateness: float, overran: bool) -> str | None:
        """`taken` is the time from the start of the tick before to this one's. Return what has failed."""
        if lateness > MAX_LAG:
            return f"real time was not held: the loop fell {lateness:.1f} s behind the wall clock; {_ADVICE}"
        if not self._max_loss and not overran:
            if self._ticks:
                self.restart()
            return None
        self._ticks, self._overruns = self._ticks + 1, self._overruns + overran
        self._due, self._taken, self._longest = (
            self._due + interval,
            self._taken + taken,
            max(self._longest, taken),
        )
        if self._taken - self._longest < WINDOW_SECONDS or self._ticks < MIN_TICKS:
            return None
        failure = self._verdict()
        if failure or self._max_loss or self._taken - self._longest < self._due:  # a slow drift adds up
            self.restart()
        return failure

    def at_the_end(self, run_ticks: int) -> str | None:
        """A run may be shorter than a window. The open one counts if it is most of the run."""
        return self._verdict() if self._ticks >= max(MIN_TICKS, run_ticks / 2) else None

    def _verdict(self) -> str | None:
        speed = self._due * (1 - 1 / self._ticks) / max(self._taken - self._longest, 1e-12)
        is_marked = self._taken - self._longest - self._due > MIN_LOSS or (
            self._ticks >= MANY_TICKS and speed < 0.5
        )
        if speed >= 1 - self._max_loss or self._overruns < COMMON * self._ticks or not is_marked:
            return None
        return f"real time was not held: the loop could not keep up, and ran at {speed:.0%}; {_ADVICE}"
