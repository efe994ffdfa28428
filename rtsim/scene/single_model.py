"""A model file with no scene around it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from rtsim.base.notices import merged
from rtsim.base.place import Place
from rtsim.importers.formats import format_of, load_model
from rtsim.importers.options import ImportOptions
from rtsim.importers.packages import MissingFileError
from rtsim.mechanism.transforms import Transform, rotation_from_quaternion
from rtsim.mechanism.tree import Cylinder, Geometry, Hull
from rtsim.scene.models import SceneModel, robot_of
from rtsim.scene.schema import RobotSpec


def load_alone(
    path: Path,
    base: Literal["fixed", "floating"] | None = None,
    packages: Mapping[str, Path] | None = None,
    xacro_args: Mapping[str, str] | None = None,
) -> SceneModel:
    """Load a model file as a robot. If its meshes are missing, boxes stand in for them."""
    kind = format_of(path)
    options = ImportOptions(packages=packages or {}, xacro_args=xacro_args or {}, motors_lead=True)
    with merged() as notices:
        try:
            mechanism = load_model(kind, path, options)
        except MissingFileError as error:
            notices.clear()
            options = replace(options, meshes="boxes")
            mechanism = load_model(kind, path, options)
            cause = error.cause.removeprefix(f"{path}:").lstrip()
            Place(path).warn(f"boxes stand in for all its meshes: {'line ' * cause[0].isdigit()}{cause}")
    spec = RobotSpec(name=mechanism.name[:200] or path.stem, meshes=options.meshes, base=base)
    setattr(spec, kind, str(path))
    if mechanism.unpowered:
        spec.joints = [
            j.name for j in mechanism.joints if not j.passive and j.name not in mechanism.unpowered
        ]
        spec.hold_kp = spec.hold_kd = 0.0
    return robot_of(Place(path), spec, mechanism)


def starting_frames(model: SceneModel) -> dict[str, Transform]:
    """Each link's frame in the world at the start."""
    mechanism = model.mechanism
    root = Transform(rotation_from_quaternion(mechanism.orientation), mechanism.position)
    pose = dict(zip((joint.name for joint in model.joints), model.pose, strict=True))
    return {name: root @ frame for name, frame in mechanism.frames(pose).items()}


def bottoms(model: SceneModel) -> dict[str, float]:
    """The height at the start of the lowest point of each link that has a shape."""
    frames = starting_frames(model)
    return {
        link.name: min(_bottom(shape.moved(frames[link.name])) for shape in link.shapes)
        for link in model.mechanism.links
        if link.shapes
    }


def _bottom(shape: Geometry) -> float:
    if isinstance(shape, Hull):
        return float(shape.points[:, 2].min() - shape.radius)
    if isinstance(shape, Cylinder):
        axis = shape.frame.rotation[:, 2]
        below = abs(axis[2]) * shape.length / 2 + np.hypot(*axis[:2]) * shape.radius
        return float(shape.frame.position[2] - below)
    return float(shape.frame.position[2] + shape.heights.min())
