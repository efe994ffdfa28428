"""A robot's URDF for /robot_description, and what it declares to ros2_control."""

import math
import warnings
from collections.abc import Sequence

import numpy as np
from lxml import etree
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from rtsim.hardware.ros2.settings import INTERFACES
from rtsim.importers.urdf.reader import read_robot
from rtsim.mechanism.tree import Joint, Mechanism
from rtsim.scene.models import SceneModel

_UNLIMITED = 1e9  # URDF needs numbers
_ON_TOPICS = "ros2_control[contains(hardware/plugin, 'JointStateTopicSystem')]"
THRESHOLD = "trigger_joint_command_threshold"


def urdf_of(model: SceneModel) -> etree._Element:
    """Its own file, with any xacro expanded. For MJCF, only its links and joints."""
    if model.spec.urdf is None:
        return _skeleton(model.mechanism)
    return read_robot(model.place.file(model.spec.urdf), model.options)[0].node


def declared_interfaces(urdf: etree._Element) -> dict[str, list[str]] | None:
    """The joints that have each command interface in the <ros2_control> tags, if there are any."""
    joints = urdf.findall("ros2_control/joint")
    if not joints:
        return None
    return {
        interface: [
            joint.get("name", "")
            for joint in joints
            if joint.find(f"command_interface[@name='{interface}']") is not None
        ]
        for interface in INTERFACES
    }


def undeclared_states(urdf: etree._Element, names: Sequence[str]) -> NDArray[np.bool_]:
    """By interface and joint, what must be NaN: the plugin stops at a number that it has no place for."""
    lacks = np.zeros((len(INTERFACES), len(names)), bool)
    for column, name in enumerate(names):
        if urdf.xpath(joint := f"{_ON_TOPICS}/joint[@name=$name]", name=name):
            path = f"{joint}/state_interface[@name=$interface]"
            lacks[:, column] = [not urdf.xpath(path, name=name, interface=each) for each in INTERFACES]
    return lacks


def falls_silent(urdf: etree._Element) -> bool:
    """Whether the plugin sends no commands while the robot is at its target."""
    return bool(urdf.xpath(f"{_ON_TOPICS}[not(hardware/param[@name='{THRESHOLD}'] < 0)]"))


def _words(*numbers: float) -> str:
    return " ".join(repr(max(-_UNLIMITED, min(float(number), _UNLIMITED))) for number in numbers)


def _skeleton(mechanism: Mechanism) -> etree._Element:
    robot = etree.Element("robot", name=mechanism.name)
    for link in mechanism.links:
        etree.SubElement(robot, "link", name=link.name)
        if link.joint is not None:
            _add_joint(robot, link.joint, link.name)
    return robot


def _add_joint(robot: etree._Element, joint: Joint, child: str) -> None:
    is_endless = joint.kind == "revolute" and math.isinf(joint.lower) and math.isinf(joint.upper)
    element = etree.SubElement(
        robot, "joint", name=joint.name, type="continuous" if is_endless else joint.kind
    )
    etree.SubElement(element, "parent", link=joint.parent)
    etree.SubElement(element, "child", link=child)
    with warnings.catch_warnings(action="ignore"):  # at a pitch of 90°, any of the solutions will do
        angles = Rotation.from_matrix(joint.origin.rotation).as_euler("xyz")
    etree.SubElement(element, "origin", xyz=_words(*joint.origin.position), rpy=_words(*angles))
    if joint.kind != "fixed":
        etree.SubElement(element, "axis", xyz=_words(*joint.axis))
        limits = {key: _words(getattr(joint, key)) for key in ("lower", "upper", "effort", "velocity")}
        etree.SubElement(element, "limit", limits)
    if mimic := joint.mimic:
        numbers = {key: _words(getattr(mimic, key)) for key in ("multiplier", "offset")}
        etree.SubElement(element, "mimic", {"joint": mimic.leader, **numbers})
