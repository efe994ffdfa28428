"""A tree of links and joints, whatever file it came from."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rtsim.base.arrays import Array
from rtsim.mechanism.actuators import Actuator
from rtsim.mechanism.finishes import Finish
from rtsim.mechanism.gauges import Gauge
from rtsim.mechanism.transforms import Transform, rotation_from_quaternion


@dataclass(frozen=True)
class Inertia:
    """A mass, its centre, and the rotational inertia about that centre."""

    mass: float = 0.0
    center: Array = field(default_factory=lambda: np.zeros(3))
    moments: Array = field(default_factory=lambda: np.zeros((3, 3)))  # about the centre

    def moved(self, frame: Transform) -> "Inertia":
        """The same inertia, expressed in the parent of `frame`."""
        return Inertia(self.mass, frame.place(self.center), frame.rotation @ self.moments @ frame.rotation.T)


def combined(inertias: Iterable[Inertia]) -> Inertia:
    """The inertia of several rigidly joined parts, which are all given in one frame."""
    parts = list(inertias)
    mass = math.fsum(part.mass for part in parts)
    center = sum((part.center * (part.mass / mass) for part in parts if part.mass), np.zeros(3))
    moments = np.zeros((3, 3))
    for part in parts:
        offset = part.center - center
        moments += part.moments + part.mass * (offset @ offset * np.eye(3) - np.outer(offset, offset))
    return Inertia(mass, center, moments)


@dataclass(frozen=True)
class Hull:
    """The convex hull of some points, grown by a radius: a box, polygon, sphere or capsule."""

    points: Array
    radius: float = 0.0

    def moved(self, frame: Transform) -> "Hull":
        return Hull(frame.place(self.points), self.radius)


@dataclass(frozen=True, kw_only=True)
class ConcaveMesh(Hull):
    """A surface of triangles. Against a plane, and for its size, it is the hull of its `points`."""

    vertices: Array  # in `frame`, as `hollows` are
    triangles: NDArray[np.int64]
    hollows: Array  # the normals of the hull's faces at which it has only a rim or legs
    frame: Transform = field(default_factory=Transform)

    def moved(self, frame: Transform) -> "ConcaveMesh":
        return replace(self, points=frame.place(self.points), frame=frame @ self.frame)


@dataclass(frozen=True)
class Cylinder:
    radius: float
    length: float
    frame: Transform = field(default_factory=Transform)  # z is the axis

    def moved(self, frame: Transform) -> "Cylinder":
        return Cylinder(self.radius, self.length, frame @ self.frame)


@dataclass(frozen=True)
class HeightField:
    """Terrain: solid below a grid of heights, which is centred on the frame's origin."""

    heights: Array  # [along x, along y]
    size: tuple[float, float]
    frame: Transform = field(default_factory=Transform)

    def moved(self, frame: Transform) -> "HeightField":
        return HeightField(self.heights, self.size, frame @ self.frame)


Geometry = Hull | Cylinder | HeightField


@dataclass(frozen=True)
class Mimic:
    """q = multiplier x the leader's q + offset"""

    leader: str
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Joint:
    """A joint with at most one degree of freedom.

    `origin` is the child's frame in the link `parent` at q = 0, and `axis` is a unit vector in that frame.
    """

    name: str
    kind: Literal["revolute", "continuous", "prismatic", "fixed"]
    parent: str
    origin: Transform
    axis: Array
    lower: float = -math.inf
    upper: float = math.inf
    effort: float = math.inf
    velocity: float = math.inf  # a rating, which does not slow it
    damping: float = 0.0
    friction: float = 0.0
    stiffness: float = 0.0  # of a spring toward `rest`
    rest: float = 0.0
    mimic: Mimic | None = None
    armature: float = 0.0
    kp_scale: float = 1.0  # of its drive's true gains to those that are commanded
    kd_scale: float = 1.0
    home: float = 0.0  # where it starts unless the scene says otherwise
    virtual: bool = False  # one degree of freedom of a planar, ball or floating joint
    terms: tuple[Mimic, ...] = ()  # of a tendon, whose position is their sum
    speed: float = 0.0  # at the start
    servo: tuple[float, float] | None = None  # the kp and kd of the file's actuators

    @property
    def passive(self) -> bool:
        """Whether it can have no drive, and so is not in the packets."""
        return self.virtual or self.mimic is not None

    def motion(self, q: float) -> Transform:
        """The child's frame at position `q`, relative to `origin`."""
        if self.kind == "prismatic":
            return Transform(position=self.axis * q)
        return Transform(
            rotation_from_quaternion(np.array([math.cos(q / 2), *(math.sin(q / 2) * self.axis)]))
        )


@dataclass(frozen=True)
class Link:
    """A link, with its inertia and collision shapes in its own frame."""

    name: str
    inertia: Inertia
    shapes: tuple[Geometry, ...] = ()
    joint: Joint | None = None  # to its parent
    finishes: tuple[Finish, ...] = ()  # of its first shapes; the others have the default
    gravcomp: float = 0.0  # the share of its weight that is taken off it
    unloaded: Inertia | None = None  # its own, if `inertia` includes a payload, whose weight stays on it


@dataclass(frozen=True)
class Loop:
    """Two points, each in its link's frame, that stay together."""

    links: tuple[str, str]
    points: tuple[Array, Array]
    stands_for: str | None = None  # a weld or a tendon of the model's file, as a message names it


@dataclass(frozen=True)
class Mechanism:
    """A robot or an object, as every importer delivers it."""

    name: str
    links: tuple[Link, ...]  # depth first, from the root
    joints: tuple[Joint, ...] = ()  # those that move, in the file's order
    loops: tuple[Loop, ...] = ()
    never_collide: frozenset[frozenset[str]] = frozenset()  # pairs of links
    unpowered: frozenset[str] = frozenset()  # joints that the file gives no actuator
    floats: bool = False
    position: Array = field(default_factory=lambda: np.zeros(3))  # where the file puts a floating root
    orientation: Array = field(default_factory=lambda: np.array([1.0, 0.0, 0.0, 0.0]))
    velocity: Array = field(default_factory=lambda: np.zeros(3))  # of a floating root at the start
    angular_velocity: Array = field(default_factory=lambda: np.zeros(3))
    self_collision: bool | None = None  # if the file says, `never_collide` is all that it excludes
    actuators: tuple[Actuator, ...] = ()
    keyframe: str | None = None  # of its file, at which it starts
    gauges: tuple[Gauge, ...] = ()
    controls: Array | None = None  # of the file's actuators, if they are in force from the start

    @property
    def mass(self) -> float:
        return math.fsum(link.inertia.mass for link in self.links)

    @property
    def tendon_joints(self) -> set[str]:
        """The slides that its tendons are built of. Each has a link of its own."""
        tendons = [joint for joint in self.joints if joint.terms]
        slides = {f"{tendon.name}:{term.leader}" for tendon in tendons for term in tendon.terms}
        return slides | {tendon.name for tendon in tendons}

    def rigid_root(self) -> dict[str, Link]:
        """The root link, and those that are fixed to it."""
        links: dict[str, Link] = {}
        for link in self.links:
            if link.joint is None or (link.joint.kind == "fixed" and link.joint.parent in links):
                links[link.name] = link
        return links

    def frames(self, pose: Mapping[str, float]) -> dict[str, Transform]:
        """Forward kinematics: each link's frame in the root's, for joint positions by name."""
        frames: dict[str, Transform] = {}
        for link in self.links:
            frames[link.name] = Transform()
            if joint := link.joint:
                motion = Transform() if joint.kind == "fixed" else joint.motion(pose[joint.name])
                frames[link.name] = frames[joint.parent] @ joint.origin @ motion
        return frames

    def own_inertia(self, joint: Joint) -> float:
        """About a joint's axis: its armature, its link, and what is fixed to that link.

        Where a link has no mass, as in a compound joint, those beyond it count too.
        """
        frames: dict[str, Transform] = {}
        parts: dict[str, Inertia] = {}
        for link in self.links:
            if (inboard := link.joint) is None:
                continue
            if inboard.name == joint.name:
                frames[link.name] = Transform()
            elif inboard.parent in frames and (inboard.kind == "fixed" or not parts[inboard.parent].mass):
                frames[link.name] = frames[inboard.parent] @ inboard.origin
            else:
                continue
            parts[link.name] = link.inertia.moved(frames[link.name])
        whole, axis = combined(parts.values()), joint.axis
        if joint.kind == "prismatic":
            return joint.armature + whole.mass
        arm = np.cross(axis, whole.center)
        return joint.armature + float(axis @ whole.moments @ axis + whole.mass * arm @ arm)

    def with_joints(self, changed: Mapping[str, Joint]) -> "Mechanism":
        """A copy in which these joints replace those of the same names."""
        links = tuple(
            replace(link, joint=changed.get(link.joint.name, link.joint)) if link.joint else link
            for link in self.links
        )
        return replace(self, links=links, joints=tuple(changed.get(j.name, j) for j in self.joints))
