"""MJCF files: from MuJoCo's compiled model to a mechanism, or to a world of them."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.place import Place
from rtsim.importers import compound
from rtsim.importers.mimics import resolve_mimics
from rtsim.importers.mjcf import couplings
from rtsim.importers.mjcf.compiler import compile_mjcf
from rtsim.importers.mjcf.drives import add_drives, powered
from rtsim.importers.mjcf.geoms import Contacts, geom_shapes
from rtsim.importers.mjcf.keyframes import at_keyframe
from rtsim.importers.mjcf.model import SHAPES, SURROUNDINGS, Compiled, frame_of
from rtsim.importers.mjcf.parts import Part, all_parts, main_part
from rtsim.importers.mjcf.sensors import gauges_of
from rtsim.importers.mjcf.unsupported import warn_of_unsupported
from rtsim.importers.options import ImportOptions
from rtsim.mechanism.finishes import Finish
from rtsim.mechanism.transforms import Transform
from rtsim.mechanism.tree import Geometry, Inertia, Joint, Link, Loop, Mechanism


@dataclass(frozen=True)
class World:
    """All of an MJCF file."""

    mechanisms: tuple[Mechanism, ...]
    dt: float
    gravity: tuple[float, float, float]
    floor: Finish | None  # of the plane z = 0
    controls: Array  # the keyframe's


def load_mjcf(path: Path, options: ImportOptions) -> Mechanism:
    """Read the main model of an MJCF file. Raises FileError, and warns of what is not simulated."""
    mujoco, model, bare = compile_mjcf(path, options)
    return read_model(Compiled(mujoco, model, Place(path), options.keyframe), options, bare)


def load_world(path: Path, options: ImportOptions) -> World:
    """Read all of an MJCF file, likewise."""
    mujoco, model, bare = compile_mjcf(path, options)
    return read_world(Compiled(mujoco, model, Place(path), options.keyframe), options, bare)


def read_model(file: Compiled, options: ImportOptions, bare: set[int]) -> Mechanism:
    part = main_part(file)
    mechanism = _Reader(file, options, bare, Contacts(file, [part]), is_world=False).mechanism(part)
    warn_of_unsupported(file, [part], [mechanism], is_world=False)
    return mechanism


def read_world(file: Compiled, options: ImportOptions, bare: set[int]) -> World:
    m = file.model
    geoms = {
        body: file.geoms_of(body, SHAPES + SURROUNDINGS if file.is_still(body) else SHAPES)
        for body in range(m.nbody)
    }
    floor = next((geom for own in geoms.values() for geom in own if _is_floor(file, geom)), None)
    parts = list(all_parts(file, {body: [g for g in own if g != floor] for body, own in geoms.items()}))
    contacts = Contacts(file, parts)
    reader = _Reader(file, options, bare, contacts, is_world=True)
    mechanisms = tuple(reader.mechanism(part) for part in parts)
    warn_of_unsupported(file, parts, mechanisms, is_world=True, floor=floor)
    gravity = (0.0, 0.0, 0.0) if file.disables("GRAVITY") else tuple(m.opt.gravity.tolist())
    finish = None if floor is None else contacts.finish(floor)
    return World(mechanisms, float(m.opt.timestep), gravity, finish, file.data.ctrl.copy())


def _is_floor(file: Compiled, geom: int) -> bool:
    height, normal = file.data.geom_xpos[geom, 2], file.data.geom_xmat[geom, 2::3]
    is_level = np.allclose([height, *normal], [0, 0, 0, 1], rtol=0, atol=1e-9)
    return file.kind("geom", geom) == "plane" and is_level


@dataclass(frozen=True)
class _Reader:
    file: Compiled
    options: ImportOptions
    bare: set[int]  # the bodies whose collision meshes were left out
    contacts: Contacts
    is_world: bool

    def mechanism(self, part: Part) -> Mechanism:
        file, links = self.file, list[Link]()
        for body in part.bodies:
            link = self._link(part, body)
            links += compound.chained(_joints(file, part, body), link) if links else [link]
        joints = {link.joint.name: link.joint for link in links if link.joint and link.joint.kind != "fixed"}
        # The leader is in the packets and orders the state. With `mjcf =`, stored files count on the second.
        motors_lead = self.is_world or self.options.motors_lead
        ranks = {file.name("joint", joint): 1 for joint in powered(file, "joint") if motors_lead}
        ranks |= {couplings.tendon_name(file, tendon): 1 for tendon in powered(file, "tendon")}
        ranks |= dict.fromkeys(self.options.named_joints, 2)
        couplings.couple(file, "joint", joints, ranks)
        loops = [*couplings.loops_of(file, part), *self._add_tendons(links, joints)]
        couplings.couple(file, "tendon", joints, ranks)
        actuators, driven = add_drives(file, joints)
        coupled = resolve_mimics(list(joints.values()), lambda name: file.place / f"joint {name!r}")
        never = self.contacts.never_collide(part)
        solid = [link.name for link in links if link.shapes]
        mechanism = Mechanism(
            part.name,
            tuple(links),
            tuple(coupled),
            tuple(loops),
            never,
            unpowered=frozenset(joints.keys() - driven) if file.model.nu else frozenset(),
            floats=part.floats,
            self_collision=any(frozenset(pair) not in never for pair in itertools.combinations(solid, 2)),
            actuators=tuple(actuators),
            gauges=tuple(gauges_of(file, part, joints)),
        ).with_joints({joint.name: joint for joint in coupled})
        return at_keyframe(file, part, mechanism, has_controls=self.is_world or file.key is not None)

    def _link(self, part: Part, body: int) -> Link:
        file, options = self.file, self.options
        m, name = file.model, file.name("body", body)
        inertia = Inertia(float(m.body_mass[body]), np.zeros(3), np.diag(m.body_inertia[body]))
        inertia = inertia.moved(frame_of(m.body_iquat[body], m.body_ipos[body]))
        shapes, finishes = list[Geometry](), list[Finish]()
        lacks_a_mesh = body in self.bare and body in part.geoms
        for geom in part.geoms.get(body, ()):
            if file.kind("geom", geom) == "mesh" and not options.reads_meshes(name):
                lacks_a_mesh = True
            else:
                frame = frame_of(m.geom_quat[geom], m.geom_pos[geom])
                shapes += (shape.moved(frame) for shape in geom_shapes(file, geom, options))
                finishes += [self.contacts.finish(geom)] * (len(shapes) - len(finishes))
        if lacks_a_mesh:
            shapes += options.stand_in(name, inertia, file.place / f"body {name!r}")
        return Link(
            name, inertia, tuple(shapes), finishes=tuple(finishes), gravcomp=float(m.body_gravcomp[body])
        )

    def _add_tendons(self, links: list[Link], joints: dict[str, Joint]) -> list[Loop]:
        """A tendon whose joints all follow one needs no joint for its actuator, which drives that one."""
        file, loops = self.file, []
        for tendon, terms in couplings.tendons_of(file, joints).items():
            is_wanted = self.is_world or couplings.tendon_name(file, tendon) in self.options.named_joints
            leaders = {couplings.leader_of(name, joints).leader for name in terms}
            is_driven = is_wanted and len(leaders) > 1 and tendon in powered(file, "tendon")
            if is_driven or couplings.acts_by_itself(file, tendon):
                is_driven = is_wanted and tendon in powered(file, "tendon")
                added, loop = couplings.tendon_links(file, tendon, terms, links[0].name, is_driven=is_driven)
                links += added
                joints |= {link.joint.name: link.joint for link in added if link.joint}
                loops.append(loop)
        return loops


def _joints(file: Compiled, part: Part, body: int) -> list[Joint]:
    """Each joint has its own anchor in the body, so a fixed joint may have to lead back to its origin."""
    m, mount = file.model, part.mounts.get(body)
    parent = file.name("body", mount.parent if mount else m.body_parentid[body])
    joints, rest = [], mount.frame if mount else frame_of(m.body_quat[body], m.body_pos[body])
    if not mount and (file.is_free(body) or m.body_mocapid[body] >= 0):
        rest = file.placement(body)
    for index in () if mount else file.joints_of(body):
        anchor = m.jnt_pos[index].copy()
        joints += _freedoms(file, index, parent, rest @ Transform(position=anchor))
        rest = Transform(position=-anchor)
    if rest.position.any() or not joints:
        joints.append(Joint(f"{file.name('body', body)}:fixed", "fixed", parent, rest, np.zeros(3)))
    return joints


def _freedoms(file: Compiled, index: int, parent: str, origin: Transform) -> list[Joint]:
    m, name, kind = file.model, file.name("joint", index), file.kind("joint", index)
    dof, slot = m.jnt_dofadr[index], m.jnt_qposadr[index]
    lower, upper = m.jnt_range[index].tolist() if m.jnt_limited[index] else (-np.inf, np.inf)
    joint = Joint(
        name,
        "prismatic" if kind == "slide" else "revolute" if m.jnt_limited[index] else "continuous",
        parent,
        origin,
        m.jnt_axis[index].copy(),
        lower,
        upper,
        damping=float(m.dof_damping[dof]),
        friction=float(m.dof_frictionloss[dof]),
        stiffness=float(m.jnt_stiffness[index]),
        armature=float(m.dof_armature[dof]),
    )
    place = file.place / f"joint {name!r}"
    amounts = (joint.damping, joint.friction, joint.stiffness, joint.armature)
    if not all(0 <= amount < np.inf for amount in amounts):
        raise place.error("its damping, frictionloss, stiffness and armature must be finite and not negative")
    if kind == "free":
        place.warn(f"its body is tied to another, so {compound.GIMBAL}")
        return compound.at_one_point(compound.floating(joint))
    if kind == "ball":
        place.warn(f"{compound.GIMBAL}; its range, spring, damping and armature apply to each")
        return compound.at_one_point(compound.ball(replace(joint, lower=-upper)))
    home = float(m.qpos0[slot])  # MuJoCo's `ref`: the value of q in the pose that the file draws
    return [replace(joint, origin=origin @ joint.motion(-home), home=home, rest=float(m.qpos_spring[slot]))]
