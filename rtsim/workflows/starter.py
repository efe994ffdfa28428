"""`rtsim init`: a scene and a starter controller for a robot's file."""

import json
import math
import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

import numpy as np

from rtsim.base.console import say
from rtsim.base.errors import UsageError
from rtsim.mechanism.tree import Joint, combined
from rtsim.scene.models import SceneModel
from rtsim.scene.single_model import bottoms, load_alone, starting_frames

GRAVITY = 9.81
BANDWIDTH = 20.0  # rad/s
SLIDING_SAG, TURNING_SAG = 0.002, 0.02  # m and rad, under the most that gravity could load a joint with
SATURATION = 4  # an error of this many sags may ask for the joint's whole effort
CLEARANCE = 0.02  # m, within which links count as standing

Gains = dict[str, tuple[float, float]]  # kp and kd by joint

CONTROLLER = '''\
"""Holds the pose that the robot starts in. The same program drives the simulated robot and the real one."""

import rtsim

# kp and kd: those of the file's servos, or else estimated from its masses.
# Tune them before they drive a real robot.
GAINS = {{
{gains}}}

with rtsim.connect(name="starter") as robot:
    kp = [GAINS[joint][0] for joint in robot.joints]
    kd = [GAINS[joint][1] for joint in robot.joints]
    episode = None
    for sensors in robot:
        if sensors.episode != episode:
            episode, target = sensors.episode, sensors.q
        # Your control law goes here. It can use sensors.time, q, dq, tau, imu and wrench.
        robot.send(q=target, kp=kp, kd=kd)
'''


def init(
    file: Path,
    folder: Path,
    base: Literal["fixed", "floating"] | None,
    packages: Mapping[str, Path] | None = None,
    xacro_args: Mapping[str, str] | None = None,
) -> None:
    """Write a scene and a starter controller for a model file."""
    scene, controller = folder / "scene.toml", folder / "controller.py"
    for path in (scene, controller):
        if os.path.lexists(path):
            raise UsageError(f"{path} exists; move it away, or choose another --folder")
    model = load_alone(file, base, packages, xacro_args)
    source = {
        "urdf" if model.spec.urdf else "mjcf": (_seen_from(folder, file.parent) / file.name).as_posix(),
        "packages": {name: _seen_from(folder, path).as_posix() for name, path in (packages or {}).items()},
        "xacro_args": dict(xacro_args or {}),
        "keyframe": model.mechanism.keyframe,
    }
    estimates = {name: (_rounded(kp), _rounded(kd)) for name, kp, kd in _estimated_gains(model)}
    servos = {joint.name: joint.servo for joint in _driven(model) if joint.servo}
    gains = estimates | {name: (_tidy(kp), _tidy(kd)) for name, (kp, kd) in servos.items()}
    # A servo of speed would not hold a position, and one of position may leave all damping to the joint.
    safe = {name: (gains[name][0] or kp, gains[name][1] or kd) for name, (kp, kd) in estimates.items()}
    lines = "".join(f"    {name!r}: {gains[name]},\n" for name in gains)
    _write_new(
        {
            scene: "\n".join(_scene_lines(model, source, safe)) + "\n",
            controller: CONTROLLER.format(gains=lines),
        }
    )
    command = [
        "rtsim",
        "run",
        str(scene),
        "--controller",
        shlex.join([sys.executable, str(controller)]),
        "--duration",
        "5",
    ]
    say(f"Wrote {scene} and {controller}. Run them with:\n\n  {shlex.join(command)}")
    if base is None and not model.mechanism.floats and model.mechanism.links[0].name != "world":
        say("\nThe robot's base is fixed. For one that walks or drives, use --base floating.")


def _seen_from(folder: Path, other: Path) -> Path:
    return Path(os.path.relpath(os.path.realpath(other), os.path.realpath(folder)))


def _write_new(texts: dict[Path, str]) -> None:
    """All of them, or none."""
    written = []
    try:
        for path, text in texts.items():
            content = text.encode()
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                written.append(path)
                file.write(content)
    except (OSError, UnicodeEncodeError) as error:
        for partial in written:
            partial.unlink()
        raise UsageError(f"cannot write {path}: {getattr(error, 'strerror', error)}") from None


def _rounded(gain: float) -> float:
    return float(f"{gain:.2g}")


def _tidy(gain: float) -> float:
    return float(f"{gain:.10g}")


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _driven(model: SceneModel) -> list[Joint]:
    """In tree order: depth first, so that each joint comes after the one that carries it."""
    driven = {joint.name: joint for joint in model.joints[: model.visible]}
    return [
        driven[link.joint.name] for link in model.mechanism.links if link.joint and link.joint.name in driven
    ]


def _scene_lines(model: SceneModel, source: Mapping[str, object], safe: Gains) -> Iterator[str]:
    spec, mechanism, driven = model.spec, model.mechanism, _driven(model)
    name = re.sub(r"[^\w-]+", "_", spec.name)  # it becomes part of dotted keys
    if _reaches_below_its_base(model):
        yield from ("# There is no ground, because the robot starts with links below z = 0.", "# [ground]")
    else:
        yield from ("[ground]", "friction = 1.0")
    yield from ("", "[[robot]]", f"name = {_toml(name)}")
    yield from (f"{key} = {_toml(value)}" for key, value in source.items() if value)
    if spec.meshes == "boxes":
        yield 'meshes = "boxes"  # its mesh files were not found'
    yield f'base = "{"floating" if mechanism.floats else "fixed"}"'
    x, y, z = mechanism.position.tolist()
    if mechanism.floats:  # it stands on the ground
        z = math.ceil((z - min(bottoms(model).values(), default=0.0)) * 1e4) / 1e4
    yield f"position = {_toml([x, y, z])}"
    yield "joints = [  # the order of the packets: along the tree, from the base"
    yield from (*(f"    {_toml(joint.name)}," for joint in driven), "]")
    if getattr(spec, "joints", None) is not None:
        yield from ("hold_kp = 0.0  # the other joints have no motor", "hold_kd = 0.0")
    yield "# armature = 0.01  # the rotor's inertia times the gear ratio squared"
    pose = dict(zip((joint.name for joint in model.joints), model.pose.tolist(), strict=True))
    yield from ("", "[robot.pose]", *(f"{_toml(joint.name)} = {pose[joint.name]!r}" for joint in driven))
    if not mechanism.floats:
        yield from (
            "",
            "# When the controller stops, these gains hold the robot where it is, so that it does not fall.",
        )
        yield from ("[robot.safe_kp]", *(f"{_toml(joint)} = {kp}" for joint, (kp, _) in safe.items()), "")
        yield from ("[robot.safe_kd]", *(f"{_toml(joint)} = {kd}" for joint, (_, kd) in safe.items()))
    if rated := [joint for joint in driven if math.isfinite(joint.velocity)]:
        yield from (
            "",
            "# The file's velocity limits. With these lines, a joint that is faster stops the robot.",
        )
        yield "# [robot.limits.speed]"
        yield from (f"# {_toml(joint.name)} = {joint.velocity!r}" for joint in rated)
    if mechanism.floats:
        yield from ("", "[[robot.imu]]", 'name = "imu"', f"link = {_toml(mechanism.links[0].name)}")


def _reaches_below_its_base(model: SceneModel) -> bool:
    still = model.mechanism.rigid_root()
    heights = [height for name, height in bottoms(model).items() if name not in still]
    return not model.mechanism.floats and min(heights, default=0.0) < -1e-9


def _estimated_gains(model: SceneModel) -> Iterator[tuple[str, float, float]]:
    """Each joint carries what is beyond it; in a leg that stands, it carries the rest of the robot."""
    links, frames, heights = model.mechanism.links, starting_frames(model), bottoms(model)
    inertias = {link.name: link.inertia.moved(frames[link.name]) for link in links}
    floor = min(heights.values(), default=0.0) + CLEARANCE
    beyond = {link.name: {link.name} for link in links}
    for link in reversed(links):
        if link.joint:
            beyond[link.joint.parent] |= beyond[link.name]
    children = {link.joint.name: link.name for link in links if link.joint}
    for joint in _driven(model):
        carried, frame = beyond[children[joint.name]], frames[children[joint.name]]
        if model.mechanism.floats and any(heights.get(name, math.inf) < floor for name in carried):
            carried = inertias.keys() - carried
        load = combined(inertia for name, inertia in inertias.items() if name in carried)
        if joint.kind == "prismatic":
            inertia, lever, sag = load.mass, 1.0, SLIDING_SAG
        else:
            axis, arm = frame.rotation @ joint.axis, load.center - frame.position
            lever = float(np.linalg.norm(np.cross(axis, arm)))
            inertia, sag = float(axis @ load.moments @ axis) + load.mass * lever**2, TURNING_SAG
        inertia, holding = inertia + joint.armature, load.mass * GRAVITY * lever / sag
        kp = min(max(inertia * BANDWIDTH**2, holding, 0.1), joint.effort / (SATURATION * sag))
        yield joint.name, kp, max(math.sqrt(kp * inertia), 0.01 * kp)
