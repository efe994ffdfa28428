"""MJCF files: from MuJoCo's compiled model to a mechanism."""

import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rtsim.base.arrays import Array
from rtsim.base.place import Place
from rtsim.importers import compound
from rtsim.importers.mesh.shapes import triangle_shapes
from rtsim.importers.mimics import resolve_mimics
from rtsim.importers.mjcf.compiler import compile_mjcf
from rtsim.importers.mjcf.drives import Drives, read_drives
from rtsim.importers.mjcf.model import Compiled
from rtsim.importers.mjcf.unsupported import warn_of_unsupported
from rtsim.importers.options import ImportOptions
from rtsim.mechanism import solids
from rtsim.mechanism.transforms import Transform, rotation_from_quaternion
from rtsim.mechanism.tree import Geometry, Inertia, Joint, Link, Loop, Mechanism, Mimic


def load_mjcf(path: Path, options: ImportOptions) -> Mechanism:
    """Read an MJCF file. Raises FileError, and warns of what is not simulated."""
    mujoco, model, bare = compile_mjcf(path, options)
    file = Compiled(mujoco, model, Place(path))
    root, drives = file.bodies[0], read_drives(file)
    links = []
    for body in file.bodies:
        link = _link(file, body, options, body in bare)
        links += [link] if body == root else compound.chained(_joints(file, body, drives), link)
    joints = {link.joint.name: link.joint for link in links if link.joint and link.joint.kind != "fixed"}
    loops = _couple(file, joints)
    coupled = resolve_mimics(list(joints.values()), lambda name: file.place / f"joint {name!r}")
    warn_of_unsupported(file)
    return Mechanism(
        model.names.partition(b"\0")[0].decode(errors="replace"),
        tuple(links),
        tuple(coupled),
        loops,
        _never_collide(file),
        unpowered=frozenset(joints.keys() - drives.powered) if model.nu else frozenset(),
        floats=file.floats,
        position=model.body_pos[root].copy(),
        orientation=model.body_quat[root].copy(),
    ).with_joints({joint.name: joint for joint in coupled})


def _frame(quaternion: Array, position: Array) -> Transform:
    return Transform(rotation_from_quaternion(quaternion), position.copy())


def _link(file: Compiled, body: int, options: ImportOptions, lacks_a_mesh: bool) -> Link:
    m, name = file.model, file.name("body", body)
    inertia = Inertia(float(m.body_mass[body]), np.zeros(3), np.diag(m.body_inertia[body]))
    inertia = inertia.moved(_frame(m.body_iquat[body], m.body_ipos[body]))
    shapes: list[Geometry] = []
    for geom in file.geoms_of(body):
        if file.kind("geom", geom) == "mesh" and not options.reads_meshes(name):
            lacks_a_mesh = True
        else:
            frame = _frame(m.geom_quat[geom], m.geom_pos[geom])
            shapes += (shape.moved(frame) for shape in geom_shapes(file, geom, options))
    if lacks_a_mesh:
        shapes += options.stand_in(name, inertia, file.place / f"body {name!r}")
    return Link(name, inertia, tuple(shapes))


def geom_shapes(file: Compiled, geom: int, options: ImportOptions) -> list[Geometry]:
    """A geom's convex shapes, in its own frame."""
    size = file.model.geom_size[geom].tolist()
    match file.kind("geom", geom):
        case "sphere":
            return [solids.sphere(size[0]).shape]
        case "capsule":
            return [solids.capsule(size[0], 2 * size[1]).shape]
        case "cylinder":
            return [solids.cylinder(size[0], 2 * size[1]).shape]
        case "box":
            return [solids.box(*(2 * half for half in size)).shape]
        case "ellipsoid":
            return [solids.ellipsoid(np.array(size))]
    mesh = file.model.geom_dataid[geom]
    name = f"{file.place}: mesh {file.name('mesh', mesh)!r}"
    mode = options.mesh_mode(file.name("body", file.model.geom_bodyid[geom]))
    return list(triangle_shapes(*mesh_triangles(file, mesh), name, mode))


def mesh_triangles(file: Compiled, mesh: int) -> tuple[Array, NDArray[np.int64]]:
    """A mesh's vertices, and its faces as indices into them."""
    m = file.model
    vertices = m.mesh_vert[m.mesh_vertadr[mesh] :][: m.mesh_vertnum[mesh]].astype(np.float64)
    return vertices, m.mesh_face[m.mesh_faceadr[mesh] :][: m.mesh_facenum[mesh]].astype(np.int64)


def _joints(file: Compiled, body: int, drives: Drives) -> list[Joint]:
    """Each joint has its own anchor in the body, so a fixed joint may have to lead back to its origin."""
    m, parent = file.model, file.name("body", file.model.body_parentid[body])
    joints, rest = [], _frame(m.body_quat[body], m.body_pos[body])
    for index in range(m.body_jntadr[body], m.body_jntadr[body] + m.body_jntnum[body]):
        anchor = m.jnt_pos[index].copy()
        joints += _freedoms(file, index, parent, rest @ Transform(position=anchor), drives)
        rest = Transform(position=-anchor)
    if rest.position.any() or not joints:
        joints.append(Joint(f"{file.name('body', body)}:fixed", "fixed", parent, rest, np.zeros(3)))
    return joints


def _freedoms(file: Compiled, index: int, parent: str, origin: Transform, drives: Drives) -> list[Joint]:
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
        effort=float(drives.effort[index]),
        damping=float(m.dof_damping[dof] + drives.damping[index]),
        friction=float(m.dof_frictionloss[dof]),
        stiffness=float(m.jnt_stiffness[index]),
        armature=float(m.dof_armature[dof] + drives.armature[index]),
    )
    place = file.place / f"joint {name!r}"
    amounts = (joint.damping, joint.friction, joint.stiffness, joint.armature)
    if not all(0 <= amount < np.inf for amount in amounts):
        raise place.error("its damping, frictionloss, stiffness and armature must be finite and not negative")
    if kind == "ball":
        place.warn(f"{compound.GIMBAL}; its range, spring, damping and armature apply to each")
        return compound.at_one_point(compound.ball(replace(joint, lower=-upper)))
    home = float(m.qpos0[slot])  # MuJoCo's `ref`: the value of q in the pose that the file draws
    return [replace(joint, origin=origin @ joint.motion(-home), home=home, rest=float(m.qpos_spring[slot]))]


def _couple(file: Compiled, joints: dict[str, Joint]) -> tuple[Loop, ...]:
    """Read the equalities: return the loops, and turn the `joints` that follow others into mimics."""
    m, loops = file.model, []
    for index in np.flatnonzero(m.eq_active0).tolist():
        kind, place = file.kind("eq", index), file.place / f"equality {file.name('equality', index)!r}"
        if kind == "connect":
            if loop := _loop(file, index):
                loops.append(loop)
            else:
                place.warn("it joins the model to something outside it, so it is not simulated")
        elif kind != "joint":
            place.warn(f"a {kind} equality is not simulated")
        elif cause := _follow(file, index, joints):
            place.warn(f"it is not simulated, because {cause}")
    return tuple(loops)


def _follow(file: Compiled, index: int, joints: dict[str, Joint]) -> str | None:
    m = file.model
    names = [file.name("joint", joint) for joint in (m.eq_obj1id[index], m.eq_obj2id[index]) if joint >= 0]
    offset, slope, *higher = m.eq_data[index, :5].tolist()
    if not all(name in joints for name in names):
        return "its joint is left out"
    follower, leader = joints[names[0]], joints[names[-1]]
    if len(names) == 1:
        joints[follower.name] = replace(follower, lower=follower.home + offset, upper=follower.home + offset)
    elif any(higher):
        return "it is not linear"
    elif follower.mimic is None:
        mimic = Mimic(leader.name, slope, follower.home + offset - slope * leader.home)
        joints[follower.name] = replace(follower, mimic=mimic)
    elif leader.mimic is None and slope:
        mimic = Mimic(follower.name, 1 / slope, leader.home - (follower.home + offset) / slope)
        joints[leader.name] = replace(leader, mimic=mimic)
    else:
        return "its joints already follow others"
    return None


def _loop(file: Compiled, index: int) -> Loop | None:
    m, root = file.model, file.bodies[0]
    bodies = [m.eq_obj1id[index], m.eq_obj2id[index]]
    points = [m.eq_data[index, :3].copy(), m.eq_data[index, 3:6].copy()]
    if m.eq_objtype[index] == file.mujoco.mjtObj.mjOBJ_SITE:
        bodies, points = (
            [m.site_bodyid[site] for site in bodies],
            [m.site_pos[site].copy() for site in bodies],
        )
    for side in (0, 1):
        if bodies[side] == 0 and not file.floats:  # the root stands for the world
            rotation = rotation_from_quaternion(m.body_quat[root])
            bodies[side], points[side] = root, (points[side] - m.body_pos[root]) @ rotation
    if not set(bodies) <= set(file.bodies):
        return None
    return Loop((file.name("body", bodies[0]), file.name("body", bodies[1])), (points[0], points[1]))


def _never_collide(file: Compiled) -> frozenset[frozenset[str]]:
    m = file.model
    excluded = {frozenset(divmod(int(signature), 1 << 16)) for signature in m.exclude_signature}
    paired = {
        frozenset(m.geom_bodyid[[a, b]].tolist()) for a, b in zip(m.pair_geom1, m.pair_geom2, strict=True)
    }
    types, affinities, welds = m.body_contype.tolist(), m.body_conaffinity.tolist(), m.body_weldid.tolist()
    above = m.body_weldid[m.body_parentid[m.body_weldid]].tolist()
    names = {body: file.name("body", body) for body in file.bodies}
    never = set()
    for a, b in itertools.combinations(file.bodies, 2):
        matches = types[a] & affinities[b] or types[b] & affinities[a]
        neighbours = welds[a] and welds[b] and (above[a] == welds[b] or above[b] == welds[a])
        if (neighbours or not matches or frozenset((a, b)) in excluded) and frozenset((a, b)) not in paired:
            never.add(frozenset((names[a], names[b])))
    return frozenset(never)
