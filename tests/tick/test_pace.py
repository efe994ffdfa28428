"""Whether real time was held, on the virtual clock."""

import pytest
from wire_support import FakeBackend, FakeClock

from rtsim.run.report import build_report
from rtsim.server.loop import Loop
from rtsim.tick.timing import Overrun, Timing


def failures(seconds_of_step, duration, overrun):
    clock = FakeClock()

    def take_time(step):
        clock.time += seconds_of_step(step)

    timing = Timing(duration, overrun=overrun)
    loop = Loop(FakeBackend(on_step=take_time), [], timing, clock, lambda loop: None)
    return build_report(loop.run(), duration, loop.statistics, {})["failures"]


@pytest.mark.parametrize("overrun", [Overrun.CATCH_UP, Overrun.SLIP])
@pytest.mark.parametrize(
    ("name", "seconds_of_step", "duration", "holds"),
    [
        ("busy", lambda step: 0.0009, 5, True),
        ("a stall", lambda step: 1.5 if step == 100 else 0.0001, 5, True),
        ("a stall at the end", lambda step: 1.5 if step == 80 else 0.0001, 0.2, True),
        ("a stall each second", lambda step: 0.05 if step % 1000 == 0 else 0.0001, 5, True),
        ("too slow", lambda step: 0.0015, 5, False),
        ("too slow, and short", lambda step: 0.003, 0.1, False),
        ("too slow for a while", lambda step: 0.002 if 1000 < step < 4000 else 0.0001, 12, False),
        ("slow in bursts", lambda step: 0.02 if step % 8 == 0 else 0.0001, 5, False),
    ],
)
def test_a_lasting_lag_fails_and_a_stall_does_not(name, seconds_of_step, duration, holds, overrun):
    found = failures(seconds_of_step, duration, overrun)
    assert [each.partition(":")[0] for each in found] == ([] if holds else ["real time was not held"])


def test_a_drift_or_a_long_stall_fails_a_loop_that_should_catch_up():
    assert failures(lambda step: 0.00102, 7, Overrun.CATCH_UP)
    assert "fell 8.0 s behind" in failures(lambda step: 8.0 * (step == 5), 1, Overrun.CATCH_UP)[0]
