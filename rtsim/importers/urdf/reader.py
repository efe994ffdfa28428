"""URDF files."""

import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from rtsim.base.names import no_such
from rtsim.base.values import looks_like_degrees
from rtsim.importers import compound
from rtsim.importers.mimics import resolve_mimics
from rtsim.importers.options import MAX_LINKS, MAX_SHAPES, ImportOptions
from rtsim.importers.packages import Packages
from rtsim.importers.urdf.links import origin_of, pose_of, read_link
from rtsim.importers.urdf.unsupported import warn_of_unsupported
from rtsim.importers.urdf.xacro import expand, is_xacro
from rtsim.importers.xml import Element
from rtsim.mechanism.tree import Joint, Link, Loop, Mechanism, Mimic

JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed", "floating", "planar")
DEFAULT_AXIS = [1.0, 0.0, 0.0]


def read_robot(path: Path, options: ImportOptions) -> tuple[Element, Packages]:
    """The file's <robot>, with any xacro expanded, and what finds the files that it names."""
    robot, packages = Element.parse(path), Packages(path, options.packages)
    if robot.tag != "robot":
        advice = "; give an MJCF file as mjcf" if robot.tag == "mujoco" else ""
        raise robot.error(f"not a URDF file: its root element is <{robot.tag}>, not <robot>{advice}")
    if is_xacro(robot) or options.xacro_args:
        robot = expand(packages, options.xacro_args)
    for compiler in robot.node.iterfind("{*}mujoco/{*}compiler"):
        packages.meshdir = compiler.get("meshdir") or compiler.get("assetdir") or packages.meshdir
    return robot, packages


def load_urdf(path: Path, options: ImportOptions) -> Mechanism:
    """Read a URDF or xacro file. Raises FileError, and warns of what is not simulated."""
    robot, packages = read_robot(path, options)
    if not 0 < (count := len(robot.node.findall("{*}link"))) <= MAX_LINKS:
        raise robot.error(f"has {count} links; it needs 1 to the limit of {MAX_LINKS}")
    if len(robot.node.findall("{*}link/{*}collision")) > MAX_SHAPES:
        raise robot.error(f"has more than the limit of {MAX_SHAPES} collision shapes")
    link_elements, joint_elements = robot.named_children("link"), robot.named_children("joint")
    order, inboard = _tree(robot, link_elements, joint_elements)
    warn_of_unsupported(robot)
    jointed = {name for name, joint in inboard.items() if joint.text("type") != "fixed"}
    links = {
        name: read_link(link_elements[name], options, packages, is_jointed=name in jointed) for name in order
    }
    mechanism = Mechanism(robot.node.get("name", path.stem), ())

    if _only_releases_its_child(links[order[0]], inboard):
        position, orientation = pose_of(inboard[order[1]])
        mechanism = replace(mechanism, floats=True, position=position, orientation=orientation)
        order = order[1:]
    chains = {
        inboard[name].text("name"): compound.chained(_joints(inboard[name]), links[name])
        for name in order[1:]
    }
    in_file_order = [link.joint for name in joint_elements for link in chains.get(name, ()) if link.joint]
    tree = (links[order[0]], *(link for chain in chains.values() for link in chain))
    joints = resolve_mimics(in_file_order, lambda name: joint_elements[name])
    moving = tuple(joint for joint in joints if joint.kind != "fixed")
    mechanism = replace(mechanism, links=tree, joints=moving, loops=_loops(robot, order))
    return mechanism.with_joints({joint.name: joint for joint in joints})


def _end(joint: Element, side: str) -> str:
    return joint.required(side).text("link")


def _only_releases_its_child(root: Link, inboard: dict[str, Element]) -> bool:
    """Whether the root is only a stand-in for the world, with one floating joint to the real base."""
    kinds = [joint.text("type") for joint in inboard.values() if _end(joint, "parent") == root.name]
    return kinds == ["floating"] and not root.shapes and (root.name == "world" or root.inertia.mass == 0)


def _tree(
    robot: Element, links: dict[str, Element], joints: dict[str, Element]
) -> tuple[list[str], dict[str, Element]]:
    """The links' names, depth first, and the joint that carries each."""
    inboard: dict[str, Element] = {}
    children = defaultdict(list)
    for joint in joints.values():
        parent, child = _end(joint, "parent"), _end(joint, "child")
        for name in (parent, child):
            if name not in links:
                raise joint.error(no_such("link", name, links))
        if child in inboard:
            raise joint.error(f"link {child!r} is already the child of {inboard[child].owner}: a cycle")
        inboard[child] = joint
        children[parent].append(child)
    roots = [name for name in links if name not in inboard]
    if len(roots) > 1:
        raise links[roots[1]].error(f"no joint connects it to the root link {roots[0]!r}")
    order, pending = [], roots
    while pending:
        order.append(pending.pop())
        pending.extend(reversed(children[order[-1]]))
    if len(order) < len(links):
        name = next(iter(sorted(links.keys() - set(order))))
        for _ in links:  # climb until inside the cycle
            name = _end(inboard[name], "parent")
        raise inboard[name].error(f"the joints form a cycle through link {name!r}")
    return order, inboard


def _loops(robot: Element, links: list[str]) -> tuple[Loop, ...]:
    """Isaac Sim's <loop_joint> and Drake's <drake:ball_constraint>."""
    ends = []
    for element in robot.children("loop_joint"):
        if element.text("type") != "spherical":
            raise element.error('a <loop_joint> must have type="spherical"; two on one axis make a hinge')
        sides = [element.required(tag) for tag in ("link1", "link2")]
        ends.append([(side, side.text("link"), side.numbers("xyz", 3, [0.0] * 3)) for side in sides])
    for element in robot.children("ball_constraint"):
        bodies = [element.required(f"ball_constraint_body_{tag}") for tag in ("A", "B")]
        points = [element.required(f"ball_constraint_p_{tag}").numbers("value", 3) for tag in ("AP", "BQ")]
        ends.append([(body, body.text("name"), point) for body, point in zip(bodies, points, strict=True)])
    for element, link, _ in (end for pair in ends for end in pair):
        if link not in links:
            raise element.error(no_such("link", link, links))
    return tuple(Loop((a, b), (np.array(on_a), np.array(on_b))) for (_, a, on_a), (_, b, on_b) in ends)


def _joints(element: Element) -> list[Joint]:
    kind = element.text("type")
    joint = Joint(element.text("name"), "fixed", _end(element, "parent"), origin_of(element), np.zeros(3))
    match kind:
        case "fixed":
            return [joint]
        case "revolute" | "continuous" | "prismatic":
            return [
                _with_mimic(element, _with_limits(element, replace(_with_motion(element, joint), kind=kind)))
            ]
        case "floating":
            element.warn(f"it is not the only joint of an empty root link, so {compound.GIMBAL}")
            parts = compound.floating(_with_dynamics(element, joint))
        case "planar":
            parts = compound.planar(_with_motion(element, joint))
        case _:
            raise element.error(no_such("joint type", kind, JOINT_TYPES))
    for tag in ("limit", "mimic"):
        if element.children(tag):
            element.warn(f"the <{tag}> of a {kind} joint is not simulated")
    return compound.at_one_point(parts)


def _with_mimic(element: Element, joint: Joint) -> Joint:
    mimic = element.optional("mimic")
    if mimic is None:
        return joint
    return replace(
        joint, mimic=Mimic(mimic.text("joint"), mimic.number("multiplier", 1.0), mimic.number("offset", 0.0))
    )


def _with_motion(element: Element, joint: Joint) -> Joint:
    axis_element = element.optional("axis")
    axis = np.array(axis_element.numbers("xyz", 3, DEFAULT_AXIS) if axis_element else DEFAULT_AXIS)
    if np.linalg.norm(axis) < 1e-9:
        raise element.error("its axis is zero")
    return replace(_with_dynamics(element, joint), axis=axis / np.linalg.norm(axis))


def _with_dynamics(element: Element, joint: Joint) -> Joint:
    dynamics = element.optional("dynamics")
    damping, friction = (dynamics.amount(key, 0.0) if dynamics else 0.0 for key in ("damping", "friction"))
    return replace(joint, damping=damping, friction=friction)


def _with_limits(element: Element, joint: Joint) -> Joint:
    limit = element.optional("limit")
    if limit is None:
        if joint.kind != "continuous":
            element.warn("it has no <limit>, so neither its range nor its effort is bounded")
        return joint
    effort, velocity = limit.bound("effort", math.inf), limit.bound("velocity", math.inf)
    if effort <= 0:
        limit.warn(f"an effort of {effort:g} is taken to mean no limit")
        effort = math.inf
    joint = replace(joint, effort=effort, velocity=velocity if velocity > 0 else math.inf)
    if joint.kind == "continuous":
        return joint
    lower, upper = limit.bound("lower", 0.0), limit.bound("upper", 0.0)
    if lower == math.inf or upper == -math.inf:
        raise limit.error(f"its limits, {lower:g} to {upper:g}, leave it no position")
    if lower > upper:
        raise limit.error(f"its lower limit {lower:g} is above its upper limit {upper:g}")
    if lower == upper:
        limit.warn(f"both its limits are {lower:g}, so it cannot move")
    if joint.kind == "revolute" and looks_like_degrees(lower, upper):
        limit.warn("its limits look like degrees, but they are read as radians")
    return replace(joint, lower=lower, upper=upper)
