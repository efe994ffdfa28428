"""What a tick needs of one robot, simulated or real."""

from abc import ABC, abstractmethod

from rtsim.base.arrays import Array
from rtsim.protocol.robot import Description, Readings
from rtsim.tick.network import Network


class Robot(ABC):
    """The server reads these attributes on every tick."""

    description: Description
    readings: Readings
    with_held: Readings | None = None  # for the limits: q, dq and tau with the held joints appended
    buttons: int = 0  # bit i is `description.buttons[i]`
    # A short cause, such as "stale-state". While it is set, the robot is in safe mode with this reason and
    # cannot be re-armed. It fails the run.
    trouble: str | None = None
    network: Network | None = None  # the simulated network between it and its controller

    @abstractmethod
    def drive(self, command: Array) -> None:
        """Copy in a command, which holds until the next: a row for each of COMMAND_ROWS.

        The first call is a controller's first valid command: send nothing to the motors before it. Safe
        mode's gains come this way too.
        """

    def set_mode(self, mode: str, reason: str) -> None:  # noqa: B027
        """The mode has become ACTIVE or SAFE. It is called right after the `drive` that goes with it."""
