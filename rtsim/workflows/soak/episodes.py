"""The scene of each episode: the user's, with disturbances and a seed of its own."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec

from rtsim.base.place import Place
from rtsim.scene.faults.kinds import FaultSpec, check_faults
from rtsim.scene.models import Scene, SceneModel
from rtsim.scene.schedule import uniform
from rtsim.scene.schema import RobotSpec

_PUSH_PER_WEIGHT = 0.1
_DROPOUT_PER_WATCHDOG = 0.2
_PUSH = {"kind": "push", "start": 1.0, "duration": 0.1, "mean_interval": 10.0}
_DROPOUT = {"start": 1.0, "mean_interval": 30.0}


def disturbances(
    scene: Scene, push: float | None, dropout: float | None, watchdog: float | None = None
) -> list[dict[str, Any]]:
    """As [[fault]] tables. A size that is None has a default, unless the scene has random faults itself.

    `watchdog` is an emulated robot's own, which stands in place of the scene's.
    """
    if any(fault.mean_interval is not None for fault in scene.spec.fault):
        push, dropout = push or 0.0, dropout or 0.0
    if dropout is None and watchdog is not None:
        dropout = _DROPOUT_PER_WATCHDOG * watchdog
    gravity = math.hypot(*scene.spec.gravity)
    return [table for model in scene.models for table in _for_model(model, gravity, push, dropout)]


def _for_model(
    model: SceneModel, gravity: float, push: float | None, dropout: float | None
) -> Iterator[dict[str, Any]]:
    spec, mechanism = model.spec, model.mechanism
    if not isinstance(spec, RobotSpec):
        return
    if push is None and mechanism.floats:
        push = float(f"{_PUSH_PER_WEIGHT * mechanism.mass * gravity:.2g}")
    if push:
        link = mechanism.links[0 if mechanism.floats else -1]
        yield {**_PUSH, "robot": spec.name, "link": link.name, "magnitude": push}
    if dropout := _DROPOUT_PER_WATCHDOG * spec.watchdog if dropout is None else dropout:
        for kind in ("command-loss", "sensor-loss"):
            yield {**_DROPOUT, "kind": kind, "robot": spec.name, "duration": dropout}


def describe(table: dict[str, Any]) -> str:
    """A disturbance, as a sentence."""
    size = f" of {table['magnitude']:g} N on {table['link']}" if "magnitude" in table else ""
    return (
        f"{table['robot']} gets a {table['kind']}{size} for {table['duration']:g} s, "
        f"about every {table['mean_interval']:g} s"
    )


def disturbed(scene: Scene, tables: list[dict[str, Any]]) -> Scene:
    """The scene with these faults after its own."""
    faults = [*scene.spec.fault, *msgspec.convert(tables, list[FaultSpec])]
    scene = replace(scene, spec=msgspec.structs.replace(scene.spec, fault=faults))
    check_faults(Place(scene.path), faults, scene.fault_targets)
    return scene


def for_episode(scene: Scene, seed: int, episode: int) -> Scene:
    """The first keeps the seed, so a soak with any episode's seed begins with that episode."""
    own = int(uniform(seed, "episode", episode) * (1 << 40)) if episode else seed
    return replace(scene, spec=msgspec.structs.replace(scene.spec, seed=own))
