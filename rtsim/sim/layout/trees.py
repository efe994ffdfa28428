"""A robot or an object as records: its bodies, joints, couplings and sensors."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtsim.base.arrays import Array
from rtsim.compiler.records import columns
from rtsim.kernels import world as k
from rtsim.kernels.collision.records import Interval, Shape
from rtsim.mechanism.finishes import Finish
from rtsim.mechanism.transforms import Transform, quaternion_from_rpy, rotation_from_quaternion
from rtsim.mechanism.tree import HeightField, Inertia
from rtsim.scene.bodies import Member, RigidBody, inertia_of, rigid_bodies
from rtsim.scene.models import SceneModel
from rtsim.scene.schema import RobotSpec
from rtsim.scene.sensors import SensorSpec
from rtsim.sim.layout.builder import Builder, Span
from rtsim.sim.layout.shapes import Shapes

JOINT_FIELDS = (
    "kp_scale",
    "kd_scale",
    "lower",
    "upper",
    "effort",
    "damping",
    "friction",
    "stiffness",
    "rest",
)


def inertia_fields(inertia: Inertia) -> dict[str, Any]:
    return {"mass": inertia.mass, "local_center": inertia.center, "local_inertia": columns(inertia.moments)}


class TreeLayout:
    def __init__(self, builder: Builder, shapes: Shapes, model: SceneModel) -> None:
        self._builder, self._shapes, self.model = builder, shapes, model
        self.bodies = rigid_bodies(model)
        self.members = {member.link.name: member for body in self.bodies for member in body.members}
        self.index, self.first_body = builder.count(k.Tree), builder.count(k.Body)
        self.surfaces: list[int] = []
        self.imus: dict[str, int] = {}
        self.force_sensors: dict[str, int] = {}
        self.sensed_parts: dict[
            int, tuple[Member, Inertia]
        ] = {}  # what each force sensor carries of its body
        first_joint, first_dof = builder.count(k.Joint), builder.count(k.Dof)
        self.joints = {
            joint.name: builder.add(
                k.Joint,
                armature=armature,
                forward=math.inf,
                backward=-math.inf,
                **{key: getattr(joint, key) for key in JOINT_FIELDS},
            )
            for joint, armature in zip(model.joints, model.by_joint("armature"), strict=True)
        }
        depths: list[int] = []
        for body in self.bodies:
            self._add_body(body)
            depths.append(0 if body.parent is None else depths[body.parent] + 1)
        mechanism = model.mechanism
        builder.add(
            k.Tree,
            is_floating=mechanism.floats,
            was_placed=True,
            first_body=self.first_body,
            end_body=builder.count(k.Body),
            outward=builder.pointer(self.first_body + np.argsort(depths, kind="stable")),
            first_dof=first_dof,
            end_dof=builder.count(k.Dof),
            first_joint=first_joint,
            joints=builder.since(k.Joint, first_joint),
            link_count=len(mechanism.links),
            first_exclusion=k.NONE,
            position=mechanism.position,
            quaternion_w=mechanism.orientation[0],
            quaternion_v=mechanism.orientation[1:],
            velocity=mechanism.velocity,
            angular_velocity=mechanism.angular_velocity,
            lifts=self._add_lifts(),
            **self._add_couplings(),
        )
        if isinstance(model.spec, RobotSpec):
            self._add_sensors(model.spec)

    def _add_body(self, body: RigidBody) -> None:
        builder = self._builder
        index, first_dof, first_shape = (builder.count(record) for record in (k.Body, k.Dof, Shape))
        parent = k.NONE if body.parent is None else self.first_body + body.parent
        last_dof = k.NONE if parent == k.NONE else builder[k.Body][parent]["last_dof"]
        for _ in range(1 if body.joint else 6 * self.model.mechanism.floats):
            last_dof = builder.add(k.Dof, parent=last_dof, body=index, slot=k.NONE)
        if body.joint:
            joint = builder[k.Joint][self.joints[body.joint.name]]
            joint.update(dof=last_dof, armature=max(joint["armature"], body.min_armature))
        for member in body.members:
            self._add_shapes(member, moves=last_dof != k.NONE)
        shapes = builder[Shape][first_shape:]
        if shapes and self._shapes.can_meet:
            builder.add(Interval, body=index)
        builder.add(
            k.Body,
            tree=self.index,
            parent=parent,
            joint=self.joints[body.joint.name] if body.joint else k.NONE,
            first_dof=first_dof,
            end_dof=builder.count(k.Dof),
            last_dof=last_dof,
            is_prismatic=body.joint is not None and body.joint.kind == "prismatic",
            mount_rotation=columns(body.mount.rotation),
            mount_position=body.mount.position,
            shapes=builder.since(Shape, first_shape),
            reach=max((np.linalg.norm(shape["center"]) + shape["reach"] for shape in shapes), default=0.0),
            last_manifold=k.NONE,
            **inertia_fields(body.inertia),
        )

    def _add_shapes(self, member: Member, *, moves: bool) -> None:
        spec, link = self.model.spec, member.link
        material, surfaces = spec.materials.get(link.name, spec.material), dict[Finish, int]()
        finishes = itertools.chain(link.finishes, itertools.repeat(Finish()))
        for geometry, finish in zip(link.shapes, finishes, strict=False):
            if finish not in surfaces:
                surfaces[finish] = self._shapes.add_surface(spec, material, finish)
            if moves and isinstance(geometry, HeightField):
                raise self.model.place.error(f"link {link.name!r} is a height field, so it must be fixed")
            self._shapes.add(geometry.moved(member.frame), member.index, surfaces[finish])
        self.surfaces += surfaces.values()

    def _add_lifts(self) -> Span:
        first = self._builder.count(k.Lift)
        for member in self.members.values():
            own = member.link.unloaded or member.link.inertia
            if mass := member.link.gravcomp * own.mass:
                center = member.frame.place(own.center)
                self._builder.add(k.Lift, body=self.first_body + member.body, mass=mass, center=center)
        return self._builder.since(k.Lift, first)

    def _add_couplings(self) -> dict[str, Any]:
        builder = self._builder
        first_mimic, first_loop = builder.count(k.Mimic), builder.count(k.LoopClosure)
        for joint in self.model.joints:
            if mimic := joint.mimic:
                builder.add(
                    k.Mimic,
                    follower=self.joints[joint.name],
                    leader=self.joints[mimic.leader],
                    multiplier=mimic.multiplier,
                    offset=mimic.offset,
                )
        for loop in self.model.mechanism.loops:
            ends = [(self.members[name], point) for name, point in zip(loop.links, loop.points, strict=True)]
            (other, other_point), (own, point) = sorted(ends, key=lambda end: end[0].body)
            if own.body != other.body:
                builder.add(
                    k.LoopClosure,
                    body=self.first_body + own.body,
                    other=self.first_body + other.body,
                    link=own.index,
                    other_link=other.index,
                    point=own.frame.place(point),
                    other_point=other.frame.place(other_point),
                )
        return {
            "mimics": builder.since(k.Mimic, first_mimic),
            "loops": builder.since(k.LoopClosure, first_loop),
        }

    def _add_sensors(self, spec: RobotSpec) -> None:
        for imu in spec.imu:
            member, error = (
                self.members[imu.link],
                rotation_from_quaternion(quaternion_from_rpy(*imu.mounting_error)),
            )
            self.imus[imu.name] = self._builder.add(k.Imu, **self.mount_fields(member, imu, error))
        for sensor in spec.force_sensor:
            member = self.members[sensor.link]
            carried = [other for other in self.members.values() if member.index <= other.index < member.end]
            whole = [self.first_body + other.body for other in carried if other.body != member.body]
            part = inertia_of([other for other in carried if other.body == member.body])
            index = self.force_sensors[sensor.name] = self._builder.add(
                k.ForceSensor,
                tree=self.index,
                first_body=min(whole, default=0),
                end_body=max(whole, default=-1) + 1,
                first_link=member.index,
                end_link=member.end,
                **self.mount_fields(member, sensor, np.eye(3)),
                **inertia_fields(part),
            )
            self.sensed_parts[index] = member, part

    def mount_fields(self, member: Member, sensor: SensorSpec, error: Array) -> dict[str, Any]:
        turn = rotation_from_quaternion(np.array(sensor.orientation)) @ error
        frame = member.frame @ Transform(turn, np.array(sensor.position))
        return {
            "body": self.first_body + member.body,
            "rotation": columns(frame.rotation),
            "position": frame.position,
        }

    def follow(self, q: Array, dq: Array) -> None:
        """Followers go to their leaders. A driven tendon moves its joints; any other follows them."""
        self._follow_leaders(q, dq)
        for tendon in (joint for joint in self.model.joints if joint.terms):
            own, joints = self.joints[tendon.name], [self.joints[term.leader] for term in tendon.terms]
            factors = np.array([term.multiplier for term in tendon.terms])
            for values in (q, dq):
                if tendon.virtual:
                    values[own] = factors @ values[joints]
                else:
                    values[joints] += factors * (values[own] - factors @ values[joints]) / (factors @ factors)
            self._follow_leaders(q, dq)

    def _follow_leaders(self, q: Array, dq: Array) -> None:
        for joint in self.model.joints:
            if mimic := joint.mimic:
                follower, leader = self.joints[joint.name], self.joints[mimic.leader]
                q[follower] = mimic.multiplier * q[leader] + mimic.offset
                dq[follower] = mimic.multiplier * dq[leader]

    def place_fields(self, link: str) -> dict[str, Any]:
        member = self.members[link]
        return {"tree": self.index, "body": self.first_body + member.body, "link": member.index}

    def exclusions(self) -> NDArray[np.bool_]:
        """The pairs of links that never collide. Bodies are neighbours across those that have no shape."""
        mechanism = self.model.mechanism
        neighbours, holder = np.zeros((len(self.bodies),) * 2, np.bool_), list(range(len(self.bodies)))
        for index, body in enumerate(self.bodies):
            if body.parent is not None:
                neighbours[index, holder[body.parent]] = True
                if not any(member.link.shapes for member in body.members):
                    holder[index] = holder[body.parent]
        for loop in mechanism.loops:
            first, second = (holder[self.members[name].body] for name in loop.links)
            neighbours[first, second] = True
        neighbours &= mechanism.self_collision is None  # else the file has said which are neighbours
        bodies = [self.members[link.name].body for link in mechanism.links]
        excluded = neighbours[np.ix_(bodies, bodies)]
        for pair in mechanism.never_collide:
            links = [self.members[name].index for name in pair]
            excluded[links[0], links[-1]] = True
        return np.asarray(excluded | excluded.T)
