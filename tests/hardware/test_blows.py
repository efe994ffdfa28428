"""A few of the trials of `tools/benchmark.py blows`. Its devices are plugins that are only a class."""

import random
from contextlib import closing

import pytest
from kill_rig import KILL, STOP, Rig

WATCHDOG = 0.5  # long enough for a busy machine
# The blows, whether they end the bridge, and what it or its guard then says.
SHARED = [
    ([("controller", STOP)], False, ""),
    ([("guard", STOP)], False, ""),
    ([("guard", STOP), ("bridge", KILL)], True, "the bridge is gone, and its guard has damped"),
]
EXCLUSIVE = [
    ([("controller", KILL)], False, ""),
    ([("guard", STOP), ("bridge", STOP)], True, "the bridge hung and was killed, and its guard has damped"),
    ([("bridge", KILL)], True, "the bridge is gone, and its guard has damped"),
]


@pytest.mark.parametrize("is_exclusive", [False, True])
def test_each_blow_ends_in_damping(tmp_path, is_exclusive):
    chance = random.Random(17)
    with closing(Rig(tmp_path, is_exclusive, WATCHDOG)) as rig:
        for blows, is_fatal, words in EXCLUSIVE if is_exclusive else SHARED:
            outcome = next(filter(None, (rig.strike(tuple(blows), chance) for _ in range(3))))
            assert (outcome.is_for_good, outcome.has_ended) == (True, is_fatal), blows
            assert words in rig.log.read_text()
            assert (
                is_fatal or rig.reason() == {"controller": "watchdog", "guard": "guard-stalled"}[blows[0][0]]
            )
