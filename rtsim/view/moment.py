"""What the page shows of one instant, whether it comes from a run or from a recording."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtsim.base.arrays import Array
from rtsim.view.skeleton import Indices, Poses

GROUND = -1


class Contacts(NamedTuple):
    """A row for each point. Its force acts on `link`, and the opposite on `other`, which may be GROUND."""

    link: Indices = np.zeros(0, np.intp)
    other: Indices = np.zeros(0, np.intp)
    position: Array = np.zeros((0, 3))
    force: Array = np.zeros((0, 3))
    slides: NDArray[np.bool_] = np.zeros(0, bool)

    def sides(self, first: int, end: int) -> Array:
        """For each point, the sign with which its force acts on the links `first` to `end - 1`.

        It is 0 for a point that is not on these links, or is between two of them.
        """
        own, other = ((first <= links) & (links < end) for links in (self.link, self.other))
        sides: Array = own.astype(float) - other
        return sides


class RobotMoment(NamedTuple):
    mode: str
    reason: str
    readings: dict[str, Array]  # flat, as in a packet
    has_fallen: bool = False


class LoopHealth(NamedTuple):
    """How well the loop keeps time. A value that is not known is None."""

    real_time_factor: float | None
    lateness: float | None
    worst_lateness: float | None
    overruns: int
    command_success: float | None


@dataclass(frozen=True)
class Moment:
    """Everything that the page draws of one instant."""

    time: float  # in its episode
    episode: int
    health: LoopHealth
    robots: list[RobotMoment]
    poses: Poses
    # A real robot has none of the rest.
    joints: dict[str, Array] = field(default_factory=dict)  # q and dq of all models, end to end
    contacts: Contacts = field(default_factory=Contacts)
    ropes: list[tuple[Array, Array]] = field(default_factory=list)  # the ends of bands and springs
    pushes: list[tuple[Array, Array]] = field(default_factory=list)  # point and force
    probes: list[tuple[Array, float]] = field(default_factory=list)  # centre and radius
    faults: list[str] = field(default_factory=list)
    paused: bool = False
    has_failed: bool = False  # whether its episode has, by then
    ghost: "Moment | None" = None  # of a second recording
