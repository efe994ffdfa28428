"""What the loop needs of whatever carries one robot's sensors out and its commands in."""

from abc import ABC, abstractmethod
from collections import deque

from rtsim.protocol.robot import ACTIVE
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
        self.name, self.takes_commands = robot.description.name, not robot.description.read_only
        self.begun = False
        self.is_closed = False  # the run is over, and no command is put in force any more
        self.use_network(robot.network)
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

    @property
    def is_in_control(self) -> bool:
        """Whether a controller's commands are in force, or the robot takes none."""
        return self.safety.mode == ACTIVE or not self.takes_commands

    @property
    def is_connected(self) -> bool:
        """Whether a controller may yet say bye."""
        return False

    @property
    def seconds_to_await(self) -> float:
        """Once it is closed: how long a last sign of life is worth waiting for."""
        return 0.0

    def conclude(self, *, had_duration: bool, was_awaited: bool) -> None:
        """Note a failure unless the controller was in control to the end.

        `was_awaited` tells that the loop has waited for `seconds_to_await`. Safe mode for any cause but a
        stop or a bye has been noted as a failure already.
        """
        safety, statistics = self.safety, self.statistics
        since = safety.safe_since
        if safety.reason == "stop" and not statistics.has_failed("own-stop"):
            statistics.fail(since, "stop", f"{self.name} was stopped by the operator at {since:.6g} s")
        elif safety.reason == "bye" and had_duration:
            self._fail_for_leaving(since)

    def _fail_for_leaving(self, time: float) -> None:
        sentence = f"the controller of {self.name} said bye at {time:.6g} s, and no other took over"
        self.statistics.fail(time, "left", sentence)

    def _blame(self, kind: str, sentence: str) -> None:
        """The controller has done something that fails the run."""
        if self.statistics.fail(self.safety.time, kind, sentence) and self.statistics.on_failure:
            self.statistics.on_failure(sentence)

    def begin(self) -> None:
        """Every robot has had its first command: start the counts, with that one, and the watchdog."""
        self.begun = True
        self.safety.feed()
        self.statistics.received += self.safety.was_driven

    def use_network(self, network: Network | None) -> None:
        self._network = self.statistics.network = network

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
