"""The built-in scenes and Unitree's G1, as keys to change and then give to `scenes.simulate`."""

import functools
import json
import os
import sys
import tempfile
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree
from scenes import random_orientation, shape, words

from rtsim.scene.builtin import find_scene

Scene = dict[str, Any]
G1_URDFS = {12: "g1_12dof.urdf", 29: "g1_29dof_rev_1_0.urdf"}
G1_POLICY = files("rtsim.controllers").joinpath("g1.toml").read_text()


def built_in(name: str, **changes: Any) -> Scene:
    """The keys of a built-in scene, for `scenes.simulate(**scene)`."""
    path = find_scene(name)
    scene = tomllib.loads(path.read_text())
    for model in (*scene.get("robot", []), *scene.get("object", [])):
        if "urdf" in model:
            model["urdf"] = path.parent / model["urdf"]
    return scene | changes


def unitree() -> Path:
    if not (folder := os.environ.get("RTSIM_UNITREE")):
        sys.exit("Set RTSIM_UNITREE to a folder whose g1/ holds Unitree's G1 URDF files and policy.onnx.")
    return Path(folder).resolve()


def g1(file: str = "g1_29dof_rev_1_0.urdf", **keys: Any) -> Scene:
    robot = {"name": "it", "urdf": unitree() / "g1" / file, "base": "floating", "meshes": "ignore"}
    robot |= {"position": [0, 0, 0.793], "armature": 0.01, **keys}
    return {"ground": {"friction": 1.0}, "robot": [robot]}


def solid_g1() -> Scene:
    """The G1's meshes are not at hand, so each heavy link with no shape gets the box of its own inertia."""
    scene = g1()
    urdf = etree.parse(scene["robot"][0]["urdf"])
    for link in urdf.xpath(
        "//link[inertial/mass/@value > 0.3 and not(collision/geometry/*[not(self::mesh)])]"
    ):
        moments = np.array([float(link.find("inertial/inertia").get(key)) for key in ("ixx", "iyy", "izz")])
        sides = np.sqrt(6 * (moments.sum() - 2 * moments) / float(link.find("inertial/mass").get("value")))
        center = link.find("inertial/origin").get("xyz").split()
        link.append(etree.fromstring(shape(f'<box size="{words(sides)}"/>', center)))
    scene["robot"][0]["urdf"] = path = Path(_folder().name) / "solid_g1.urdf"
    urdf.write(path)
    return scene


@functools.cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def boxes_over_a_bin(count: int, seed: int = 0) -> Scene:
    """Boxes of 1 kg, one above another and turned at random, over a bin that is 0.37 m wide."""
    rng = np.random.default_rng(seed)
    boxes = [
        {"name": f"box{i}", "box": [0.1, 0.14, 0.08], "mass": 1.0, "orientation": random_orientation(rng)}
        | {"position": [*rng.uniform(-0.05, 0.05, 2), 0.1 + 0.2 * i]}
        for i in range(count)
    ]
    walls = [
        {"name": f"wall {x} {y}", "box": [0.1 if x else 0.6, 0.1 if y else 0.6, 5], "fixed": True}
        | {"position": [0.235 * x, 0.235 * y, 2.5]}
        for x, y in ((1, 0), (0, 1), (-1, 0), (0, -1))
    ]
    return {"ground": {"friction": 1.0}, "object": boxes + walls}


def write_g1(folder: Path, g1: Path, joints: int, watchdog: float = 0.1) -> tuple[Path, Path]:
    """A scene in which only the legs are driven, and the policy's settings."""
    policy = tomllib.loads(G1_POLICY)
    pose = ", ".join(f"{joint} = {q}" for joint, q in zip(policy["joints"], policy["rest"], strict=True))
    waist = [f"waist_{axis}_joint" for axis in ("yaw", "roll", "pitch")] if joints == 29 else []
    scene, settings = folder / "g1.toml", folder / "policy.toml"
    scene.write_text(f"""
        [ground]
        [[robot]]
        name = "g1"
        urdf = {json.dumps(str(g1.resolve() / G1_URDFS[joints]))}
        base = "floating"
        meshes = "ignore"
        position = [0.0, 0.0, 0.793]
        armature = 0.01
        watchdog = {watchdog}
        imu = [{{ name = "imu", link = "pelvis" }}]
        joints = {json.dumps(policy["joints"])}
        pose = {{ {pose} }}
        hold_kp = {{ {", ".join(f"{joint} = 1000.0" for joint in waist)} }}
        hold_kd = {{ {", ".join(f"{joint} = 10.0" for joint in waist)} }}
    """)
    settings.write_text(G1_POLICY.replace('"policy.onnx"', json.dumps(str(g1.resolve() / "policy.onnx"))))
    return scene, settings
