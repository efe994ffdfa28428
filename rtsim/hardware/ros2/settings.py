"""--config, for the bridge and the emulation alike, and the names of the topics."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct, field

from rtsim.base.place import Place
from rtsim.base.settings import load_settings
from rtsim.hardware.device import Address
from rtsim.hardware.ros2.messages import SENSORS

USUAL_DOMAIN = "give the nodes' ROS_DOMAIN_ID, which is 0 unless it is set"
Interface = Literal["position", "velocity", "effort"]
INTERFACES: tuple[Interface, ...] = get_args(Interface)
_NAME = re.compile(r"(/[A-Za-z_]\w*)+", re.ASCII)


class Topics(Struct, forbid_unknown_fields=True):
    """An empty name switches one of the last three off."""

    states: str = "robot_joint_states"
    commands: str = "robot_joint_commands"
    clock: str = "/clock"
    description: str = "robot_description"
    static_transforms: str = "/tf_static"


class Settings(Struct, forbid_unknown_fields=True):
    namespace: str = ""
    rate: Annotated[float, Meta(ge=1, le=10_000)] = 500.0
    command: Literal["effort", "position"] = "effort"  # what the bridge sends
    topics: Topics = field(default_factory=Topics)
    sensors: dict[str, str] = {}
    interfaces: dict[Interface, list[str]] | None = None


class Config:
    """The settings, with every topic's full name."""

    def __init__(self, address: Address) -> None:
        self.settings = load_settings(address.config, Settings) if address.config else Settings()
        self.place = Place(address.config or Path("--config"))
        self._taken: set[str] = set()
        self.states, self.commands = (self._topic(key, is_needed=True) for key in ("states", "commands"))
        self.clock, self.description = self._topic("clock"), self._topic("description")
        self.static_transforms = self._topic("static_transforms")

    def _topic(self, key: str, *, is_needed: bool = False) -> str:
        name = getattr(self.settings.topics, key)
        return self._resolve(self.place / f"topics.{key}", name) if name or is_needed else ""

    def _resolve(self, place: Place, name: str) -> str:
        namespace = self.settings.namespace.strip("/")
        full = name if name.startswith("/") else f"/{namespace}/{name}" if namespace else f"/{name}"
        if not _NAME.fullmatch(full):
            raise place.error(f"{full!r} is no name of a ROS topic, which has words between single slashes")
        if full in self._taken:
            raise place.error(f"{full} is the name of another topic too")
        self._taken.add(full)
        return full

    def sensor_topics(self, sensors: Sequence[tuple[str, str]]) -> dict[tuple[str, str], str]:
        """By kind and name, for the sensors that have a message and are not switched off. Call it once."""
        sensors = [(kind, name) for kind, name in sensors if kind in SENSORS]
        (self.place / "sensors").require_known("sensor", self.settings.sensors, [name for _, name in sensors])
        topics = {}
        for kind, name in sensors:
            is_first = kind != "force_sensor" and name == next(each for of, each in sensors if of == kind)
            usual = SENSORS[kind].topic if is_first else f"{word_for(name)}/{SENSORS[kind].topic}"
            if given := self.settings.sensors.get(name, usual):
                topics[kind, name] = self._resolve(self.place / f"sensors.{name}", given)
        return topics


def word_for(name: str) -> str:
    """A sensor's name as a part of a topic's."""
    return re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
