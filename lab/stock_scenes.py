"""The built-in scenes and Unitree's G1, as keys to change and then give to `scenes.simulate`."""

import json
import os
import sys
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any

from rtsim.scene.builtin import find_scene

Scene = dict[str, Any]
G1_URDFS = {12: "g1_12dof.urdf", 29: "g1_29dof_rev_1_0.urdf"}
G1_POLICY = files("rtsim.controllers").joinpath("g1.toml").read_text()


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
