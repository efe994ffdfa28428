"""What the loop needs of whatever carries one robot's sensors out and its commands in."""

from abc import ABC, abstractmethod
from collections import deque

from rtsim.tick.network import Network
from rtsim.tick.robot import Robot
from rtsim.tick.safety import Safety
from rtsim.tick.statistics import RobotStatistics


class Exchange(ABC):
    """A subclass hands each valid command to `safety.drive`. None of its methods may block."""

    descriptors: tuple[int, ...] = ()  # one of them turns readable when `read_one` has work

    def __init__(self, robot: Robot, dt: float) -> None:
        self.statistics = RobotStatistics()
        self.safety = Safety(robot, dt, self.statistics)
        self.begun = False
        self.use_link(robot.link)
        # For a recording: the sensor packet that the last command answered, and how soon; and the packets
        # that have been answered at all, also by commands that never arrive.
        self.ack, self.round_trip = -1, 0.0
        self.answered = deque[int](maxlen=256)

    @property
    def mode(self) -> str:
        return self.safety.mode

    @property
    def has_answered(self) -> bool:
        """For lockstep: whether a controller is there and has answered all that it was sent."""
        return True

    @property
    def departure(self) -> str | None:
        """For lockstep: how the controller left, if it has."""
        return None

    def begin(self) -> None:
        """Every robot has had its first command: start the counts, with that one, and the watchdog."""
        self.begun = True
        self.safety.feed()
        self.statistics.received += self.safety.was_driven

    def use_link(self, link: Network | None) -> None:
        self._link = self.statistics.link = link

    def reset(self, episode: int, seq: int) -> None:
        """Wait for a first command again. `seq` is the last of the old episode."""
        self.begun, self.ack, self.statistics.episode = False, -1, episode
        self.answered.clear()
        self.safety.reset()

    @abstractmethod
    def publish(self, seq: int, time: float) -> None:
        """Send the robot's readings. Lockstep repeats the call for a tick after each packet read."""

    @abstractmethod
    def read_one(self) -> bool:
        """Act on one packet, if one is waiting."""

    def before_step(self) -> None:
        self.safety.check_command()

    def tend(self) -> None:  # noqa: B027
        """Housekeeping, every 20 ms."""

    def say_bye(self) -> None:  # noqa: B027
        """The run is over."""
