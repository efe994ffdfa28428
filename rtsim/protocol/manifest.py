"""What a recording says of itself. docs/recording.md describes the format."""

from typing import Any

import msgspec

from rtsim.protocol.sensors import SensorFacts, SensorTable

FORMAT = 2
SEGMENT_SECONDS = 1.0
METADATA = "rtsim"
MANIFEST, FILES = "manifest.json", "files.zip"
STATE, CONTACTS, TIMING, EVENTS, SNAPSHOTS = "/state", "/contacts", "/timing", "/events", "/snapshots"
INTERACTIONS = "/interactions"
BY_JOINT = ("q", "dq", "temperature")  # the keys of a model's state that have a value for each joint
MODES = ("waiting", "active", "safe")


class RobotFacts(msgspec.Struct):
    """The names and limits that go with a robot's sensor packets and commands."""

    name: str
    joints: list[str]  # in packet order
    imus: list[str]
    force_sensors: list[str]
    axes: list[str]
    buttons: list[str]
    lower: list[float | None]  # None: no limit
    upper: list[float | None]
    effort: list[float | None]
    other_sensors: list[SensorFacts] = []  # of kinds besides IMUs and force sensors
    cycle: int | None = None  # ticks, if it stands for a real robot. A recording's seqs count ticks even so.

    @property
    def sensors(self) -> SensorTable:
        return SensorTable(self.imus, self.force_sensors, self.other_sensors)

    def topic(self, kind: str) -> str:
        """The MCAP topic of its "sensors", "commands", "overruled" or "answers"."""
        return f"/{self.name}/{kind}"


class ModelFacts(msgspec.Struct):
    """The names that go with a robot's or an object's true state."""

    name: str
    joints: list[str]  # the driven ones, then the held and the passive ones
    links: list[str]


class EmulationFacts(msgspec.Struct, frozen=True):
    """Of a run with `--as`."""

    kind: str
    config: str | None = None  # its path, from the scene's folder
    adapts: bool = False  # whether the emulation changes the scene's physics


class Manifest(msgspec.Struct):
    """What a reader needs to interpret a recording, or the frames of the interaction channel."""

    version: str  # of rtsim
    machine: str
    started: str
    dt: float
    scene: str | None  # its path among the embedded files; None on hardware
    robots: list[RobotFacts]
    models: list[ModelFacts]
    physics: int = 1  # the revision of rtsim's physics
    root: str = "/"  # the folder that the embedded files are taken to be in; format 1 has their full paths
    has_inputs: bool = False  # whether the recording has all that safety was told
    emulation: EmulationFacts | None = None

    @property
    def nanoseconds_per_tick(self) -> int:
        return round(self.dt * 1e9)


class Checkpoint(msgspec.Struct):
    """A tick at which a replay can begin."""

    episode: int
    tick: int
    seed: int
    faults: list[dict[str, Any]]
    # Only the version that wrote these need understand them.
    data: bytes
    checks: bytes


def segment_ticks(dt: float) -> int:
    """The number of ticks from one recorded snapshot to the next."""
    return max(1, round(SEGMENT_SECONDS / dt))
