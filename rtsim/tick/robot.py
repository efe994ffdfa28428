"""What a tick needs of one robot, simulated or real, and of the physics."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from numpy.typing import NDArray

from rtsim.base.arrays import Array
from rtsim.base.errors import Error
from rtsim.protocol.robot import Description, Readings
from rtsim.tick.network import Network
from rtsim.tick.remote import ScriptedRemote


class Robot(ABC):
    """The tick reads `readings` in place, and `buttons` and `trouble` after each step in Python."""

    description: Description
    readings: Readings
    with_held: Readings | None = None  # for the limits: q, dq and tau with the held joints appended
    buttons: int = 0  # bit i is `description.buttons[i]`
    # A short cause, such as "stale-state". While it is set, the robot is in safe mode with this reason and
    # cannot be re-armed. It fails the run.
    trouble: str | None = None
    network: Network | None = None  # the simulated network between it and its controller
    remote: ScriptedRemote | None = None  # which then sets the buttons
    drives: Array | None = None  # where the physics has its command; the tick then calls neither method

    @abstractmethod
    def drive(self, command: Array) -> None:
        """Copy in a command, which holds until the next: a row for each of COMMAND_ROWS.

        The first call is a controller's first valid command: send nothing to the motors before it. Safe
        mode's gains come this way too.
        """

    def set_mode(self, mode: str, reason: str) -> None:  # noqa: B027
        """The mode has become ACTIVE or SAFE. It is called right after the `drive` that goes with it."""

    def set_output(self, name: str, value: float) -> None:
        """Only in ACTIVE mode, and for one of its sensors of the kind OUTPUT."""
        raise NotImplementedError


class Physics(NamedTuple):
    """A plant that the tick steps without Python."""

    step: int  # the address of `step(worlds, ticks)`
    worlds: NDArray  # type: ignore[type-arg]
    failure: Callable[[int], Error]  # for what `step` has returned
    plan_ahead: Callable[[], None]  # after which a step that has waited for its faults goes on
    monitor: dict[str, int]  # the other fields of `compiled.records.Plant`, if it is to be watched
