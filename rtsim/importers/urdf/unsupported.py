"""Names what a URDF file asks for and rtsim does not simulate. A misspelling shows up here too."""

from collections.abc import Iterator
from itertools import islice

from rtsim.base.names import MAX_LISTED, some
from rtsim.base.notices import subjects
from rtsim.importers.xml import Element

# By tag: the attributes that are read, and the children. What has no entry is not looked into.
_READ = {
    "robot": (None, "link joint material loop_joint ball_constraint"),
    "link": (None, "inertial visual collision"),
    "inertial": ("", "origin mass inertia"),
    "collision": ("name", "origin geometry material"),
    "geometry": ("name", "box sphere cylinder capsule mesh"),
    "joint": (None, "origin parent child axis limit dynamics mimic calibration"),
    "mesh": ("filename scale", "declare_convex"),
    "box": ("size", ""),
    "sphere": ("radius", ""),
    "cylinder": ("radius length", ""),
    "capsule": ("radius length", ""),
    "mass": ("value", ""),
    "inertia": ("ixx ixy ixz iyy iyz izz", ""),
    "origin": ("xyz rpy quat_xyzw", ""),
    "axis": ("xyz", ""),
    "limit": ("lower upper effort velocity", ""),
    "dynamics": ("damping friction", ""),
    "mimic": ("joint multiplier offset", ""),
}
# What tells other programs how to drive, sense or draw the robot. It changes no motion.
_FOR_OTHERS = {
    *("transmission", "ros2_control", "safety_controller", "gazebo", "sensor"),
    *("self_filter", "collision_checking", "verbose"),
}
_GAZEBO_PHYSICS = {
    *("mu", "mu1", "mu2", "fdir1", "selfCollide", "self_collide", "static", "joint"),
    *("springStiffness", "turnGravityOff"),
}


def warn_of_unsupported(robot: Element) -> None:
    """One warning for all that could change the motion and is not read, and a remark for the rest."""
    found: dict[str, list[Element]] = {}
    for what, element in _unsupported(robot):
        found.setdefault(what, []).append(element)
    if others := [what for what in found if what.strip("<>") in _FOR_OTHERS]:
        found[others[0]][0].in_file().remark(f"not read, as it is for other programs: {some(others)}")
    by_owners: dict[str, list[str]] = {}
    for what, elements in found.items():
        if what not in others:
            by_owners.setdefault(subjects(element.owner for element in elements), []).append(what)
    if by_owners:
        first = next(elements[0] for what, elements in found.items() if what not in others)
        parts = (some(whats) + (f" ({owners})" if owners else "") for owners, whats in by_owners.items())
        first.in_file().warn(f"not simulated: {'; '.join(islice(parts, MAX_LISTED))}")


def _unsupported(element: Element) -> Iterator[tuple[str, Element]]:
    attributes, children = _READ[element.tag]
    for attribute in map(str, element.node.attrib):
        if attributes is not None and attribute not in attributes.split():
            yield f"<{element.tag}> {attribute}", element
    for child in element.children():
        if child.tag == "gazebo":
            yield from _gazebo_physics(child)
        if child.tag not in children.split():
            if not _only_tells_mujoco_how_to_read(child):
                yield f"<{child.tag}>", child
        elif child.tag in _READ:
            yield from _unsupported(child.named() if child.tag in ("link", "joint") else child)


def _gazebo_physics(element: Element) -> Iterator[tuple[str, Element]]:
    for child in element.children():
        if child.tag in _GAZEBO_PHYSICS and (child.node.text or "").strip() != "false":
            yield f"<gazebo> {child.tag}", child
        elif child.tag not in ("plugin", "sensor"):
            yield from _gazebo_physics(child)


def _only_tells_mujoco_how_to_read(element: Element) -> bool:
    return element.tag == "mujoco" and all(child.tag == "compiler" for child in element.children())
