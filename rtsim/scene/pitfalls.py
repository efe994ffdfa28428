"""Warnings about models that load, but will hardly do what the scene's author expects."""

import math

import numpy as np

from rtsim.base.names import some
from rtsim.base.values import looks_like_degrees
from rtsim.mechanism.tree import Hull, Link
from rtsim.scene.drives import by_joint
from rtsim.scene.models import SceneModel
from rtsim.scene.schema import RobotSpec

# A moving link that is longer than this, at under a hundredth of the density of air, has the wrong unit.
MAX_LENGTH, MIN_DENSITY = 5.0, 0.01  # m; kg/m^3 of its bounding box
MAX_BACKLASH = 0.25  # rad; a hobby servo has a tenth of that
MAX_LAG, MAX_WATCHDOG = 1.0, 20.0  # s


def warn_of_pitfalls(model: SceneModel, *, has_ground: bool) -> None:
    """Warn of a floating model with no shape, and of values that seem to be in the wrong unit."""
    spec, mechanism = model.spec, model.mechanism
    if has_ground and mechanism.floats and not any(link.shapes for link in mechanism.links):
        advice = '; meshes = "boxes" stands in for its meshes' if spec.meshes == "ignore" else ""
        model.place.warn(f"it has no collision shape, so it falls through the ground{advice}")
    if isinstance(spec, RobotSpec):
        _remark_on_ratings(model, spec)
        _warn_of_units(model, spec)
    still = {} if mechanism.floats else mechanism.rigid_root()
    if huge := [link.name for link in mechanism.links if link.name not in still and _is_huge(link)]:
        model.place.warn(
            f"the shapes of {some(huge)} are over {MAX_LENGTH:g} m long and far lighter than air; "
            "a mesh in millimetres needs a scale of 0.001"
        )


def _warn_of_units(model: SceneModel, spec: RobotSpec) -> None:
    drives = by_joint(model.place, "drive", spec.drive, model.joints)
    hinges = [joint.name for joint in model.joints if joint.kind != "prismatic"]
    ranges = spec.limits.position
    suspects = {
        ("drive", "backlash", "degrees", "radians"): [
            name for name, drive in drives.items() if name in hinges and (drive.backlash or 0) > MAX_BACKLASH
        ],
        ("drive", "lag", "milliseconds", "seconds"): [
            name for name, drive in drives.items() if (drive.lag or 0) >= MAX_LAG
        ],
        ("limits.position", "the range", "degrees", "radians"): [
            name for name in hinges if name in ranges and looks_like_degrees(*ranges[name])
        ],
        ("pose", "the position", "degrees", "radians"): [
            name for name in hinges if looks_like_degrees(spec.pose.get(name, 0.0))
        ],
    }
    for (key, what, seeming, unit), names in suspects.items():
        if names:
            (model.place / key).warn(
                f"{what} of {some(names)} looks like {seeming}, but it is read as {unit}"
            )
    if spec.watchdog >= MAX_WATCHDOG:
        (model.place / "watchdog").warn(
            f"{spec.watchdog:g} looks like milliseconds, but it is read as seconds"
        )


def _remark_on_ratings(model: SceneModel, spec: RobotSpec) -> None:
    speed = spec.limits.speed
    if not isinstance(speed, dict):
        return
    drives = by_joint(model.place, "drive", spec.drive, model.joints)
    bounded = speed.keys() | {name for name, drive in drives.items() if drive.no_load_speed}
    rated = [joint.name for joint in model.joints[: model.visible] if math.isfinite(joint.velocity)]
    if names := [name for name in rated if name not in bounded]:
        model.place.remark(
            f"the file's velocity limits are not simulated ({some(names)}); a drive's no_load_speed "
            "slows a joint, and `speed` in [robot.limits] stops the robot"
        )


def _is_huge(link: Link) -> bool:
    boxes = (np.ptp(shape.points, axis=0) for shape in link.shapes if isinstance(shape, Hull))
    return any(
        sides.max() > MAX_LENGTH and 0 < link.inertia.mass < MIN_DENSITY * sides.prod() for sides in boxes
    )
