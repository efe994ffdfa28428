"""What a run and its recorder's process tell each other, apart from the ring."""

import datetime
import importlib.metadata
import math
import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from rtsim.base.embedded import Files
from rtsim.protocol.manifest import Manifest, ModelFacts, RobotFacts
from rtsim.protocol.robot import Description
from rtsim.recording.revisions import PHYSICS_REVISION
from rtsim.recording.settings import RecordingSettings
from rtsim.sim.sampling import SampleLayout

if TYPE_CHECKING:
    from rtsim.scene.models import Scene


@dataclass
class RecorderSetup:
    """What the recorder's process needs to decode the ring and write the files."""

    settings: RecordingSettings
    manifest: Manifest
    files: Files
    robots: list[np.dtype[Any]]
    world: SampleLayout | None


@dataclass
class Outcome:
    """The recorder sends one when it is ready, and one when it is done."""

    error: str | None = None
    files: list[str] = field(default_factory=list)
    failure_files: dict[int, str] = field(default_factory=dict)  # by the failure's number
    moved_aside: Path | None = None  # where an earlier recording of the same name went


def version() -> str:
    return importlib.metadata.version("rtsim")


def machine() -> str:
    """The architecture and the processor's name, which a replay quotes if it differs."""
    cpus = Path("/proc/cpuinfo")
    lines = cpus.read_text().splitlines() if cpus.exists() else []
    name = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "")
    return f"{platform.machine()} {name}".strip()


def manifest_of(descriptions: Sequence[Description], dt: float, scene: "Scene | None") -> Manifest:
    """The manifest of a run that starts now. `scene` is None on hardware."""
    robots = []
    for robot in descriptions:
        names = (robot.joints, robot.imus, robot.force_sensors, robot.axes, robot.buttons)
        limits = (
            [value if math.isfinite(value) else None for value in row.tolist()]
            for row in (robot.lower, robot.upper, robot.effort)
        )
        facts: list[Any] = [*map(list, names), *limits, list(robot.other_sensors)]
        facts.append(robot.stand_in and robot.cycle)
        robots.append(RobotFacts(robot.name, *facts))
    models = [
        ModelFacts(
            model.spec.name,
            [joint.name for joint in model.joints],
            [link.name for link in model.mechanism.links],
        )
        for model in (scene.models if scene else ())
    ]
    started = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    path = None if scene is None else os.path.abspath(scene.path)  # noqa: PTH100
    manifest = Manifest(version(), machine(), started, dt, path, robots, models, PHYSICS_REVISION)
    return msgspec.structs.replace(manifest, has_inputs=True, emulation=scene.emulation if scene else None)
