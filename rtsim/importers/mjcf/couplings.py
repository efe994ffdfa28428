"""An MJCF file's equalities and fixed tendons, as mimic joints and closed loops.

A fixed tendon's length is a sum of joint positions. It is built as a stack of slides, each of which mimics
one joint, and a loop ties the top of the stack to one more slide. That one is the tendon, and takes its
limits, spring, friction and actuators as any joint does.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from rtsim.base.place import Place
from rtsim.importers.mjcf.model import Compiled
from rtsim.importers.mjcf.parts import Part
from rtsim.mechanism.transforms import Transform
from rtsim.mechanism.tree import Inertia, Joint, Link, Loop, Mimic

WELD_POINTS = np.array([[0.0, 0.0, 0.0], [0.1, 0.0, 0.0], [0.0, 0.1, 0.0]])  # m
SLIDE_INERTIA = 1e-3  # of the inertia that the tendon moves; its slides need some of their own
_PASSIVE = ("limited", "stiffness", "damping", "frictionloss", "armature")


def loops_of(file: Compiled, part: Part) -> Iterator[Loop]:
    """A connect is one loop, and a weld is three."""
    root, mounted = part.bodies[0], {mount.equality for mount in part.mounts.values()}
    for index in file.equalities("connect", "weld"):
        ends = file.ends(index)
        if index in mounted or not any(body in part.bodies and not file.is_still(body) for body, _ in ends):
            continue
        for side, (body, frame) in enumerate(ends):
            if body not in part.bodies and file.is_still(body) and not part.floats:
                here, there = placement(file, part), file.placement(body) @ frame  # the root stands for it
                position = (there.position - here.position) @ here.rotation
                ends[side] = root, Transform(here.rotation.T @ there.rotation, position)
        (first, first_frame), (second, second_frame) = ends
        if first not in part.bodies or second not in part.bodies:
            _place(file, index).warn("it joins the model to something outside it, so it is not simulated")
            continue
        weld = f"weld {file.name('equality', index)!r}" if file.is_rigid(index) else None
        for point in WELD_POINTS if weld else WELD_POINTS[:1]:
            links = file.name("body", first), file.name("body", second)
            yield Loop(links, (first_frame.place(point), second_frame.place(point)), weld)


def placement(file: Compiled, part: Part) -> Transform:
    """Where the part's root starts."""
    root = part.bodies[0]
    return part.mounts[root].frame if root in part.mounts else file.placement(root)


def _place(file: Compiled, equality: int) -> Place:
    return file.place / f"equality {file.name('equality', equality)!r}"


def tendon_name(file: Compiled, tendon: int) -> str:
    """That of its joint. MJCF lets a tendon and a joint share a name."""
    name = file.name("tendon", tendon)
    is_taken = file.mujoco.mj_name2id(file.model, file.mujoco.mjtObj.mjOBJ_JOINT, name) >= 0
    return f"{name}:tendon" if is_taken else name


def tendons_of(file: Compiled, joints: Collection[str]) -> dict[int, dict[str, float]]:
    """The fixed tendons on these joints, each with its coefficients by joint."""
    tendons = {
        tendon: {file.name("joint", joint): factor for joint, factor in file.terms(tendon).items() if factor}
        for tendon in range(file.model.ntendon)
    }
    return {tendon: terms for tendon, terms in tendons.items() if terms and all(j in joints for j in terms)}


def acts_by_itself(file: Compiled, tendon: int) -> bool:
    m = file.model
    in_equalities = {side for i in file.equalities("tendon") for side in (m.eq_obj1id[i], m.eq_obj2id[i])}
    return tendon in in_equalities or any(getattr(m, f"tendon_{key}")[tendon] for key in _PASSIVE)


def tendon_links(
    file: Compiled, tendon: int, terms: dict[str, float], root: str, *, is_driven: bool
) -> tuple[list[Link], Loop]:
    m, name = file.model, tendon_name(file, tendon)
    inertia = SLIDE_INERTIA / max(float(m.tendon_invweight0[tendon]), 1e-9) / (len(terms) + 1)
    slide = Joint(name, "prismatic", root, Transform(), np.eye(3)[2], armature=inertia, virtual=True)
    links, parent = [], root
    for joint, factor in terms.items():
        term = replace(slide, name=f"{name}:{joint}", parent=parent, mimic=Mimic(joint, factor))
        links.append(Link(parent := f"{term.name}:link", Inertia(), joint=term))
    lower, upper = m.tendon_range[tendon].tolist() if m.tendon_limited[tendon] else (-np.inf, np.inf)
    own = replace(
        slide,
        lower=lower,
        upper=upper,
        damping=float(m.tendon_damping[tendon]),
        friction=float(m.tendon_frictionloss[tendon]),
        stiffness=float(m.tendon_stiffness[tendon]),
        rest=float(m.tendon_lengthspring[tendon].mean()),
        armature=inertia + float(m.tendon_armature[tendon]),
        home=float(m.tendon_length0[tendon]),
        virtual=not is_driven,
        terms=tuple(Mimic(joint, factor) for joint, factor in terms.items()),
    )
    links.append(Link(f"{name}:link", Inertia(), joint=own))
    return links, Loop((links[-1].name, parent), (np.zeros(3), np.zeros(3)), f"tendon {name!r}")


def couple(file: Compiled, kind: str, joints: dict[str, Joint], ranks: dict[str, int]) -> None:
    """Turn those of `joints` that a "joint" or "tendon" equality ties to others into mimics.

    MuJoCo's first joint follows its second, unless it has the higher rank.
    """
    m = file.model
    for index in file.equalities(kind):
        sides = [side for side in (m.eq_obj1id[index], m.eq_obj2id[index]) if side >= 0]
        names = [file.name("joint", side) if kind == "joint" else tendon_name(file, side) for side in sides]
        if any(name in joints for name in names) and (cause := _follow(file, index, names, joints, ranks)):
            _place(file, index).warn(f"it is not simulated, because {cause}")


def _follow(
    file: Compiled, index: int, names: list[str], joints: dict[str, Joint], ranks: dict[str, int]
) -> str | None:
    offset, slope, *higher = file.model.eq_data[index, :5].tolist()
    if not all(name in joints for name in names):
        return "its joint is left out"
    follower, leader = joints[names[0]], joints[names[-1]]
    is_reversible = leader.mimic is None and slope != 0
    if len(names) == 1:
        joints[follower.name] = replace(follower, lower=follower.home + offset, upper=follower.home + offset)
    elif any(higher):
        return "it is not linear"
    elif leader_of(follower.name, joints).leader == leader_of(leader.name, joints).leader:
        return "its joints are tied together already"
    elif is_reversible and (follower.mimic or ranks.get(follower.name, 0) > ranks.get(leader.name, 0)):
        mimic = Mimic(follower.name, 1 / slope, leader.home - (follower.home + offset) / slope)
        joints[leader.name] = replace(leader, mimic=mimic)
    elif follower.mimic is None:
        mimic = Mimic(leader.name, slope, follower.home + offset - slope * leader.home)
        joints[follower.name] = replace(follower, mimic=mimic)
    else:
        return "its joints already follow others"
    return None


def leader_of(name: str, joints: dict[str, Joint]) -> Mimic:
    """The joint's position in terms of the joint that it follows in the end, which may be itself."""
    total = Mimic(name)
    while above := joints[total.leader].mimic:
        offset = total.multiplier * above.offset + total.offset
        total = Mimic(above.leader, total.multiplier * above.multiplier, offset)
    return total
