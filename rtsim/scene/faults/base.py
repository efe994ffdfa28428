"""What every kind of fault has."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rtsim.base.place import Place
from rtsim.base.values import Name
from rtsim.mechanism.tree import Joint, Mechanism
from rtsim.protocol.sensors import SensorTable
from rtsim.scene.faults.effects import Effect
from rtsim.scene.schedule import Schedule, Timed

Keys = dict[str, object]


class Target(NamedTuple):
    """A robot or an object, as far as a fault can name its parts."""

    mechanism: Mechanism
    joints: Sequence[Joint]
    visible: int  # how many of the first joints are in its packets
    sensors: SensorTable


class Targets(NamedTuple):
    """Everything in a scene that a fault can act on."""

    robots: Mapping[str, Target]
    objects: Mapping[str, Target]
    has_ground: bool

    def model(self, name: str | None) -> Target:
        """The robot or the object of this name."""
        return self.robots.get(str(name)) or self.objects[str(name)]


class Fault(Timed, kw_only=True, tag_field="kind"):
    """A [[fault]] table. The fields of a subclass are its keys, and its tag is its `kind`."""

    robot: Name | None = None

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    def check(self, place: Place, targets: Targets) -> None:
        """Refuse a fault that names nothing real, and fill in the robot where there is only one."""
        names = list(targets.robots)
        if self.robot is None and len(names) != 1:
            raise place.error(
                f"missing the key robot (valid: {', '.join(names)})" if names else "the scene has no robot"
            )
        self.robot = self.robot or names[0]
        (place / "robot").require_known("robot", [self.robot], names)

    def effect(self, schedule: Schedule) -> Effect:
        """What it does during the schedule's present window. Call this only after `check`."""
        raise NotImplementedError(f"{type(self).__name__} has no effect")

    @classmethod
    def example(cls, targets: Targets) -> Keys | None:
        """Keys that suit this scene, which the view offers. None if the kind cannot act in it."""
        raise NotImplementedError(f"{cls.__name__} has no example")
