"""Names what a URDF file asks for and rtsim does not simulate. A misspelling shows up here too."""

from collections import defaultdict
from collections.abc import Iterator

from rtsim.importers.xml import Element

# By tag: the attributes that are read, and the children. What has no entry is not looked into.
_READ = {
    "robot": (None, "link joint material loop_joint ball_constraint"),
    "link": (None, "inertial visual collision"),
    "inertial": ("", "origin mass inertia"),
    "collision": ("name", "origin geometry material"),
    "geometry": ("", "box sphere cylinder capsule mesh"),
    "joint": (None, "origin parent child axis limit dynamics mimic calibration"),
    "mesh": ("filename scale", "declare_convex"),
    "box": ("size", ""),
    "sphere": ("radius", ""),
    "cylinder": ("radius length", ""),
    "capsule": ("radius length", ""),
    "mass": ("value", ""),
    "inertia": ("ixx ixy ixz iyy iyz izz", ""),
    "origin": ("xyz rpy", ""),
    "axis": ("xyz", ""),
    "limit": ("lower upper effort velocity", ""),
    "dynamics": ("damping friction", ""),
    "mimic": ("joint multiplier offset", ""),
}


def warn_of_unsupported(robot: Element) -> None:
    """Warn once of each kind of element or attribute that is not read, at its first place."""
    found = defaultdict(list)
    for what, element in _unsupported(robot):
        found[what].append(element)
    for what, elements in found.items():
        elsewhere = f" (here and in {len(elements) - 1} more places)" if len(elements) > 1 else ""
        elements[0].warn(f"{what} is not simulated{elsewhere}")


def _unsupported(element: Element) -> Iterator[tuple[str, Element]]:
    attributes, children = _READ[element.tag]
    for attribute in map(str, element.node.attrib):
        if attributes is not None and attribute not in attributes.split():
            yield f"<{element.tag}> {attribute}", element
    for child in element.children():
        if child.tag not in children.split():
            if not _only_tells_mujoco_how_to_read(child):
                yield f"<{child.tag}>", child
        elif child.tag in _READ:
            yield from _unsupported(child.named() if child.tag in ("link", "joint") else child)


def _only_tells_mujoco_how_to_read(element: Element) -> bool:
    return element.tag == "mujoco" and all(child.tag == "compiler" for child in element.children())
