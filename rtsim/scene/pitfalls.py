"""Warnings about models that load, but will hardly do what the scene's author expects."""

import math

import numpy as np

from rtsim.base.names import some
from rtsim.mechanism.tree import Hull, Link
from rtsim.scene.builtin import builtin_folder
from rtsim.scene.drives import by_joint
from rtsim.scene.models import SceneModel
from rtsim.scene.schema import RobotSpec

# A moving link that is longer than this, at under a hundredth of the density of air, has the wrong unit.
MAX_LENGTH, MIN_DENSITY = 5.0, 0.01  # m; kg/m^3 of its bounding box


def warn_of_pitfalls(model: SceneModel, *, has_ground: bool) -> None:
    """Warn of a floating model with no shape, of unused velocity limits, and of meshes in millimetres."""
    spec, mechanism = model.spec, model.mechanism
    if has_ground and mechanism.floats and not any(link.shapes for link in mechanism.links):
        advice = '; meshes = "boxes" stands in for its meshes' if spec.meshes == "ignore" else ""
        model.place.warn(f"it has no collision shape, so it falls through the ground{advice}")
    if isinstance(spec, RobotSpec):
        _warn_of_ratings(model, spec)
    still = {} if mechanism.floats else mechanism.rigid_root()
    if huge := [link.name for link in mechanism.links if link.name not in still and _is_huge(link)]:
        model.place.warn(
            f"the shapes of {some(huge)} are over {MAX_LENGTH:g} m long and far lighter than air; "
            "a mesh in millimetres needs a scale of 0.001"
        )


def _warn_of_ratings(model: SceneModel, spec: RobotSpec) -> None:
    speed = spec.limits.speed
    is_builtin = (model.place.path.parent / (spec.urdf or "")).parent == builtin_folder()
    if is_builtin or not isinstance(speed, dict):
        return
    drives = by_joint(model.place, "drive", spec.drive, model.joints)
    bounded = speed.keys() | {name for name, drive in drives.items() if drive.no_load_speed}
    rated = [joint.name for joint in model.joints[: model.visible] if math.isfinite(joint.velocity)]
    if names := [name for name in rated if name not in bounded]:
        model.place.warn(
            f"the file's velocity limits are not simulated ({some(names)}); a drive's no_load_speed "
            "slows a joint, and `speed` in [robot.limits] stops the robot"
        )


def _is_huge(link: Link) -> bool:
    boxes = (np.ptp(shape.points, axis=0) for shape in link.shapes if isinstance(shape, Hull))
    return any(
        sides.max() > MAX_LENGTH and 0 < link.inertia.mass < MIN_DENSITY * sides.prod() for sides in boxes
    )
