"""What a family implements for `--as`. docs/extending.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING

from rtsim.base.place import Place
from rtsim.hardware.device import Address

if TYPE_CHECKING:  # a guard has no use for the scene or the server
    from rtsim.hardware.emulated import Emulated
    from rtsim.scene.models import Scene, SceneModel
    from rtsim.server.exchange import Sensed


class Emulation(ABC):
    """A vendor's interface in front of a simulated robot.

    The constructor opens the interface, and sets `scene`, `dt` and `place`. The tick calls `send` and
    `receive`, which must not block. The simulated network, safety, checks and recording lie behind `robot`.
    """

    scene: "Scene"  # the one that it was given, or that `with_wired_joints`
    dt: float  # seconds between two calls of `send`
    place: str  # where it speaks, in words
    robot: "Emulated"  # set before `start`
    descriptor: int | None = None  # it is readable only while `receive` has work, and wakes the tick
    has_lockstep = False  # whether the protocol tells when the program has answered
    is_waiting = False  # for that answer; in lockstep, time stands still meanwhile
    watchdog: float | None = None  # the robot's own, in seconds, if the scene's does not apply
    # For each cause of `robot.reject` or `robot.count`, words that follow "3 commands".
    causes: Mapping[str, str] = MappingProxyType({})

    @classmethod
    def adapt(cls, address: Address, scene: "Scene") -> "Scene":
        """The scene with this robot's own physics, which the constructor then gets.

        A replay calls it too, so it opens nothing, and uses only the kind and the config of `address`.
        """
        return scene

    @abstractmethod
    def __init__(self, address: Address, scene: "Scene") -> None: ...

    def start(self) -> None:  # noqa: B027
        """`robot` is at time 0, as if just switched on. This is called for each episode."""

    @abstractmethod
    def send(self, sensed: "Sensed") -> None:
        """Take the readings that have come through the simulated network."""

    @abstractmethod
    def receive(self) -> bool:
        """Act on a bounded amount of what has come in. Return false if there was nothing."""

    def tend(self) -> None:  # noqa: B027
        """Housekeeping between ticks, about every 20 ms."""

    def conclude(self, *, had_duration: bool) -> None:  # noqa: B027
        """The episode is over. Call `robot.fail` for whatever only its end shows."""

    def close(self) -> None:  # noqa: B027
        """Close the interface."""


def only_robot(scene: "Scene") -> "SceneModel":
    if len(scene.spec.robots) != 1:
        raise Place(scene.path).error(f"--as needs a scene with one robot, not {len(scene.spec.robots)}")
    return scene.models[0]


def with_wired_joints(scene: "Scene", wired: Sequence[int]) -> "Scene":
    """The scene with these of its robot's joints driven, in this order. A vendor's wire holds none."""
    robot = only_robot(scene)
    order = list(dict.fromkeys([*wired, *range(len(robot.joints))]))
    joints = tuple(robot.joints[index] for index in order)
    robot = replace(robot, joints=joints, visible=len(wired), pose=robot.pose[order])
    return replace(scene, models=(robot, *scene.models[1:]))
