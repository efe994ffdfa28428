"""The Franka in a scene's robot: its joints, its limits, and the model that its controller has of it."""

import math

import numpy as np
from lxml import etree
from scipy.spatial.transform import Rotation

from rtsim.base.arrays import Array
from rtsim.hardware.franka.protocol import EFFORT
from rtsim.mechanism.transforms import Transform
from rtsim.mechanism.tree import Inertia, Joint, Link, combined
from rtsim.scene.inertias import entries_of
from rtsim.scene.models import SceneModel

# The FR3, from the manual's "Control Interface Specification and Robot Limits" and libfranka's model of it.
# a, d and alpha are Craig's Denavit-Hartenberg parameters; alpha is in quarter turns.
_A = (0.0, 0.0, 0.0, 0.0825, -0.0825, 0.0, 0.088)
_D = (0.333, 0.0, 0.316, 0.0, 0.384, 0.0, 0.0)
_ALPHA = (0, -1, 1, 1, -1, 1, 1)
FLANGE = Transform(position=np.array([0.0, 0.0, 0.107]))
HAND_TIP = Transform(Rotation.from_rotvec([0, 0, -math.pi / 4]).as_matrix(), np.array([0.0, 0.0, 0.1034]))
_LOWER = (-2.7501, -1.7918, -2.9065, -3.0481, -2.8101, 0.54092, -3.0196)
_UPPER = (2.7501, 1.7918, 2.9065, -0.1458, 2.8101, 4.5205, 3.0196)
_SPEED = (2.62, 2.62, 2.62, 2.62, 5.26, 4.18, 5.26)
_SPEED_OFFSET = np.array([0.3, 0.2, 0.2, 0.3, 0.35, 0.35, 0.35])
_DECELERATION = np.array([6.0, 2.585, 3.5, 4.0, 17.0, 5.5, 17.0])
ELBOW_FLIP = -0.467002423653011
_KINEMATIC_TOLERANCE = 0.01  # metres and radians; a calibrated model differs by less


def matrix_of(frame: Transform) -> Array:
    return np.vstack([np.column_stack([frame.rotation, frame.position]), [0.0, 0.0, 0.0, 1.0]])


def _inverse(frame: Transform) -> Transform:
    return Transform(frame.rotation.T, -frame.position @ frame.rotation)


def arm_joints(model: SceneModel) -> list[Joint]:
    """Those whose names end in joint1 to joint7, as in every published model. Raises if one is lacking."""
    joints = []
    for number in range(1, 8):
        ending = f"joint{number}"
        found = [j for j in model.joints if j.name.endswith(ending) and j.kind != "prismatic"]
        if len(found) != 1 or found[0].passive:
            raise model.place.error(f"a Franka has one driven joint whose name ends in {ending!r}")
        joints += found
    return joints


class Arm:
    """Raises for a robot that is no Franka."""

    def __init__(self, model: SceneModel) -> None:
        self.joints, mechanism = arm_joints(model), model.mechanism
        if mechanism.floats:
            raise model.place.error('a Franka\'s base is fixed; set base = "fixed"')
        pose = dict(zip((joint.name for joint in model.joints), model.pose, strict=True))
        frames = mechanism.frames(pose | {joint.name: 0.0 for joint in self.joints})
        numbers = {joint.name: number for number, joint in enumerate(self.joints, 1)}
        carriers: dict[str, int] = {}  # by link: how many of the arm's joints move it
        own: dict[int, Link] = {}
        for link in mechanism.links:
            carriers[link.name] = carriers[link.joint.parent] if link.joint else 0
            if link.joint and link.joint.name in numbers:
                number = numbers[link.joint.name]
                if carriers[link.name] != number - 1:
                    raise model.place.error(f"{link.joint.name} does not follow the joint before it")
                carriers[link.name], own[number] = number, link
        self.base = frames[self.joints[0].parent]  # in the root link
        placed = [self.base, *(frames[own[number].name] for number in range(1, 8))]
        self.origins = [_inverse(placed[k]) @ placed[k + 1] for k in range(7)]
        self._check_kinematics(model)

        def inertia(links: list[Link], frame: Transform) -> Inertia:
            return combined(link.inertia.moved(_inverse(frame) @ frames[link.name]) for link in links)

        carried = [[link for link in mechanism.links if carriers[link.name] == k] for k in range(8)]
        tool, flange = carried[7][1:], placed[7] @ FLANGE
        self.inertias = [inertia(carried[k], placed[k]) for k in range(1, 7)] + [own[7].inertia]
        self.tool = inertia(tool, flange)  # what Desk calls the end effector, in the flange's frame
        slides = [link.joint for link in tool if link.joint and link.joint.kind == "prismatic"]
        slides = [joint for joint in slides if not joint.virtual]
        self.fingers = [joint for joint in slides if not joint.passive] if len(slides) == 2 else []
        tips = [link.name for link in tool if link.name.endswith("tcp")]
        self.tip = HAND_TIP if self.fingers else Transform()
        if tips:
            self.tip = _inverse(flange) @ frames[tips[0]]

        def limit(key: str, defaults: Array | tuple[float, ...]) -> Array:
            given = np.array([getattr(joint, key) for joint in self.joints])
            return np.where(np.isfinite(given), given, defaults)

        self.lower, self.upper = limit("lower", _LOWER), limit("upper", _UPPER)
        self.speed, self.effort = limit("velocity", _SPEED), limit("effort", EFFORT)
        self.limits = np.array(
            [self.lower, self.upper, self.speed, _SPEED_OFFSET, _DECELERATION, self.effort]
        )

    def _check_kinematics(self, model: SceneModel) -> None:
        for joint, origin, a, d, alpha in zip(self.joints, self.origins, _A, _D, _ALPHA, strict=True):
            twist = Rotation.from_rotvec([alpha * math.pi / 2, 0, 0]).as_matrix()
            published = Transform(twist, twist @ np.array([a, 0.0, d]))
            error = np.abs(matrix_of(origin) - matrix_of(published)).max()
            if error > _KINEMATIC_TOLERANCE or joint.axis[2] < 1 - 1e-9:
                raise model.place.error(f"the frame or the axis of {joint.name} is not a Franka's")

    def urdf(self) -> bytes:
        """The arm without its tool, from which libfranka takes its dynamics and its speed limits."""

        def add(parent: etree._Element, tag: str, /, **values: object) -> etree._Element:
            texts = {key: " ".join(map(str, np.ravel(each).tolist())) for key, each in values.items()}  # type: ignore[call-overload]
            return etree.SubElement(parent, tag, texts)

        robot = etree.Element("robot", name="fr3")
        add(robot, "link", name="link0")
        for k, origin in enumerate([*self.origins, FLANGE]):
            link = add(robot, "link", name=f"link{k + 1}")
            joint = add(robot, "joint", name=f"joint{k + 1}", type="revolute" if k < 7 else "fixed")
            add(joint, "parent", link=f"link{k}")
            add(joint, "child", link=f"link{k + 1}")
            add(
                joint,
                "origin",
                xyz=origin.position,
                rpy=Rotation.from_matrix(origin.rotation).as_euler("xyz"),
            )
            if k < 7:
                add(joint, "axis", xyz="0 0 1")
                limits = {"lower": self.lower[k], "upper": self.upper[k], "velocity": self.speed[k]}
                add(joint, "limit", effort=self.effort[k], **limits)
                slowing = {"deceleration_limit": _DECELERATION[k], "velocity_offset": _SPEED_OFFSET[k]}
                add(joint, "position_based_velocity_limits", **slowing)
                inertial, inertia = add(link, "inertial"), self.inertias[k]
                add(inertial, "origin", xyz=inertia.center)
                add(inertial, "mass", value=inertia.mass)
                names = "ixx", "iyy", "izz", "ixy", "ixz", "iyz"
                add(inertial, "inertia", **dict(zip(names, entries_of(inertia), strict=True)))
        return etree.tostring(robot)
