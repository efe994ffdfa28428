"""What the experiments and benchmarks share: varied scenes, tick times and Markdown tables."""

import os
import sys
import time
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from in_process import Loop

from rtsim.base.settings import load_settings
from rtsim.controllers.base import Array
from rtsim.scene.builtin import find_scene

PROJECT = Path(__file__).parents[1]
sys.path.append(
    str(PROJECT / "tests" / "support")
)  # for its scene writer, its oracle and its view of the engine

import internals as internals  # noqa: E402
import oracle as oracle  # noqa: E402
import scenes as scenes  # noqa: E402

Scene = dict[str, Any]
MODELS = scenes.RIGID + scenes.SOFT


def built_in(name: str, **changes: Any) -> Scene:
    """The keys of a built-in scene, for `scenes.simulate(**scene)`."""
    path = find_scene(name)
    scene = tomllib.loads(path.read_text())
    for robot in scene.get("robot", []):
        robot["urdf"] = path.parent / robot["urdf"]
    return scene | changes


def unitree() -> Path:
    if not (folder := os.environ.get("RTSIM_UNITREE")):
        sys.exit("Set RTSIM_UNITREE to a folder whose g1/ holds Unitree's G1 URDF files and policy.onnx.")
    return Path(folder).resolve()


def g1(file: str = "g1_29dof_rev_1_0.urdf", **keys: Any) -> Scene:
    robot = {"name": "it", "urdf": unitree() / "g1" / file, "base": "floating", "meshes": "ignore"}
    robot |= {"position": [0, 0, 0.793], "armature": 0.01, **keys}
    return {"ground": {"friction": 1.0}, "robot": [robot]}


def timed(step: Callable[[], None]) -> float:
    """Microseconds."""
    start = time.perf_counter()
    step()
    return (time.perf_counter() - start) * 1e6


def least_of(run: Callable[[], Any], repeats: int = 3) -> Array:
    """A run repeats exactly, so each tick's least time is its cost without the system's interruptions."""
    return np.min([run() for _ in range(repeats)], axis=0)


def print_table(head: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    head = list(head)
    for row in [head, ["---"] * len(head), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def driven(scene: Scene, kind: Any, settings: str, **options: float) -> Loop:
    """The scene under a built-in controller class, set up from tools/settings/."""
    path = PROJECT / "tools" / "settings" / f"{settings}.toml"
    config = load_settings(path, sys.modules[kind.__module__].Config)
    return Loop(scenes.simulate(**scene), lambda robot: kind(config, robot), **options)


def trace(sim: Any, seconds: float, read: Callable[[], Any]) -> tuple[Array, Array]:
    """The time and `read()` after each tick of a simulation or a Loop."""
    if isinstance(sim, Loop):
        samples = [(now, read()) for now in sim.ticks(seconds)]
    else:
        samples = []
        for _ in range(round(seconds / sim.dt)):
            sim.step()
            samples.append((sim.time, read()))
    times, values = zip(*samples, strict=True)
    return np.array(times), np.array(values).T
