"""How a tick grows with joints, a sole's vertices and separate bodies, beside MuJoCo."""

import argparse
import gc
import math
import tempfile
import tracemalloc
from pathlib import Path
from typing import Any

import numpy as np
import scenes
from measuring import least_of, parse_repeats, print_table, timed
from mujoco_scene import VERSION, Mujoco
from stock_scenes import Scene, built_in

SETTLING, TIMED = 100, 200  # ticks


def chain(count: int, folder: Path) -> Scene:
    """It hangs from a fixed base, a little bent."""
    parts = [scenes.link("l0")]
    for i in range(1, count + 1):
        axis = np.roll([1, 0, 0], i)
        parts += [
            scenes.link(f"l{i}", center=(0, 0, -0.05)),
            scenes.joint(f"j{i}", f"l{i - 1}", f"l{i}", "revolute", axis, (0, 0, -0.1), extra=scenes.limit()),
        ]
    urdf = folder / f"chain{count}.urdf"
    urdf.write_text(scenes.robot_of(*parts))
    return {"robot": [{"name": "it", "urdf": urdf, "armature": 0.01, "pose": {"j1": 0.1}}]}


def soles(vertices: int) -> Scene:
    scene = built_in("jump")
    for sole in scene["robot"][0]["sole"]:
        sole["vertices"] = vertices
    return scene


def boxes(count: int) -> Scene:
    side = math.ceil(math.sqrt(count))
    places = [[0.3 * (i % side), 0.3 * (i // side), 0.1] for i in range(count)]
    items = [{"name": f"box{i}", "box": [0.2] * 3, "mass": 1.0, "position": p} for i, p in enumerate(places)]
    return {"ground": {"friction": 1.0}, "object": items}


def _loaded(scene: Scene) -> tuple[Any, int]:
    """The simulation, and the bytes that it holds."""
    tracemalloc.start()
    sim = scenes.simulate(**scene)
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return sim, held


def _row(label: str, scene: Scene, has_peer: bool, repeats: int) -> list[str]:
    ours, held = _loaded(scene)
    sims = [ours, Mujoco(scene)] if has_peer else [ours]
    for sim in sims:
        for robot in (sim[keys["name"]] for keys in scene.get("robot", [])):
            robot.command(q=robot.q, kp=1000.0, kd=30.0)
        sim.step(SETTLING)
    times = least_of(lambda: [[timed(sim.step) for _ in range(TIMED)] for sim in sims], repeats)
    own, *theirs = np.median(times, axis=1)
    return [label, f"{own:.1f}", f"{theirs[0]:.1f}" if theirs else "", f"{held / 2**20:.1f}"]


def main(parser: argparse.ArgumentParser) -> None:
    repeats = parse_repeats(parser)
    scenes.simulate(**boxes(2))  # so that loading the kernels is not counted
    with tempfile.TemporaryDirectory() as folder:
        cases = [(f"A chain of {count} joints", chain(count, Path(folder)), True) for count in (30, 100, 300)]
        cases += [(f"Soles of {count} vertices", soles(count), False) for count in (4, 16, 64)]
        cases += [(f"{count} separate boxes", boxes(count), True) for count in (10, 100, 1000)]
        rows = [_row(*case, repeats) for case in cases]
    print_table(["Median tick", "rtsim, µs", f"{VERSION}, µs", "rtsim's memory, MiB"], rows)
