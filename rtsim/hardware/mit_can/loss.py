"""The simulated network's losses, frame by frame.

The tick carries all drives' commands in one packet. If it lost those, the next frame for any drive would
make up for a lost one. So each frame takes its chance here, and the tick's packet is only delayed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from rtsim.hardware.emulated import Emulated
from rtsim.tick.compiled.network import loses_next


def is_lost(robot: Emulated, direction: Literal["sensor", "command"]) -> bool:
    """Call it once for each frame. The network acts from the first command."""
    networks = robot.record.network
    return bool(
        len(networks) and robot.safety.record.was_driven and loses_next(getattr(networks[0], direction))
    )


@contextmanager
def commands_spared(robot: Emulated) -> Iterator[None]:
    """For what has reached a drive already, or comes from the drive itself."""
    if not len(robot.record.network):
        yield
        return
    way = robot.record.network[0].command
    before = way.loss, way.in_burst, way.changes_passed
    way.loss, way.in_burst, way.changes_passed = 0.0, False, 2 * len(way.outage_changes)  # past every outage
    try:
        yield
    finally:
        way.loss, way.in_burst, way.changes_passed = before
