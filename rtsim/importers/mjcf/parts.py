"""Which bodies of an MJCF file make up a model."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rtsim.importers.mjcf.model import Compiled
from rtsim.mechanism.transforms import Transform


class Mount(NamedTuple):
    """The weld that holds a free body, which becomes a fixed joint."""

    equality: int
    parent: int
    frame: Transform


@dataclass(frozen=True)
class Part:
    name: str
    bodies: list[int]  # depth first; 0 is the world
    floats: bool
    geoms: dict[int, list[int]]  # by body: those that become its shapes
    mounts: dict[int, Mount] = field(default_factory=dict)


def _tops(file: Compiled) -> list[int]:
    return [body for body in range(1, file.model.nbody) if file.model.body_parentid[body] == 0]


def main_part(file: Compiled) -> Part:
    """The tree with the most joints if it floats; else all that is attached to the world."""
    m = file.model
    tops = [top for top in _tops(file) if m.body_mocapid[top] < 0]
    attached = [top for top in tops if not file.is_free(top)]
    joints, freedoms = (np.bincount(m.body_rootid, counts) for counts in (m.body_jntnum, m.body_dofnum))
    main = max(tops, key=lambda top: (joints[top] - file.is_free(top), freedoms[top]), default=0)
    if file.is_free(main):
        chosen = [main]
    elif len(attached) == 1 and not m.body_jntnum[main] and not file.geoms_of(0):
        chosen = attached
    else:
        chosen = [0, *attached]
    bodies = np.flatnonzero(np.isin(m.body_rootid, chosen)).tolist()
    name = m.names.partition(b"\0")[0].decode(errors="replace")
    return Part(name, bodies, file.is_free(main), {body: file.geoms_of(body) for body in bodies})


def all_parts(file: Compiled, geoms: dict[int, list[int]]) -> Iterator[Part]:
    """One for each top-level body, and one for the world's own geoms. Bodies that are tied together share."""
    m, mounts = file.model, _mounts(file)
    children = defaultdict[int, list[int]](list)
    for body in range(1, m.nbody):
        children[mounts[body].parent if body in mounts else int(m.body_parentid[body])].append(body)
    groups, anchored = {top: [top] for top in _tops(file)}, set[int]()
    for bodies, is_anchored in _ties(file, mounts):
        tops = [int(m.body_rootid[body]) for body in bodies]
        joined = sorted({each for top in tops for each in groups[top]})
        groups |= dict.fromkeys(joined, joined)
        anchored.update(tops if is_anchored else ())
    for top, group in groups.items():
        if top != group[0]:
            continue
        roots = [each for each in group if each in children[0]]
        root, is_free = roots[0], file.is_free(roots[0]) and roots[0] not in mounts
        floats = is_free and len(roots) == 1 and anchored.isdisjoint(group)
        stands_alone = floats or (len(roots) == 1 and (root in mounts or not m.body_jntnum[root]))
        bodies = _depth_first(roots, children)
        own = {body: geoms[body] for body in bodies}
        yield Part(file.name("body", root), bodies if stands_alone else [0, *bodies], floats, own, mounts)
    if geoms[0]:
        yield Part("world", [0], False, {0: geoms[0]})


def _depth_first(roots: list[int], children: dict[int, list[int]]) -> list[int]:
    bodies, pending = [], roots[::-1]
    while pending:
        bodies.append(pending.pop())
        pending += children[bodies[-1]][::-1]
    return bodies


def _mounts(file: Compiled) -> dict[int, Mount]:
    m, mounts = file.model, dict[int, Mount]()

    def carrier(body: int) -> int:
        top = int(m.body_rootid[body])
        while top in mounts:
            top = int(m.body_rootid[mounts[top].parent])
        return top

    for index in filter(file.is_rigid, file.equalities("weld")):
        ends = sorted(file.ends(index), key=lambda end: m.body_subtreemass[end[0]])
        for (body, frame), (other, other_frame) in (ends, ends[::-1]):
            if file.is_free(body) and body not in mounts and carrier(other) != body:
                back = Transform(frame.rotation.T, -frame.position @ frame.rotation)
                mounts[body] = Mount(index, other, other_frame @ back)
                break
    return mounts


def _ties(file: Compiled, mounts: dict[int, Mount]) -> Iterator[tuple[list[int], bool]]:
    """Bodies that must be in one model, and whether they are tied to something that stands still."""
    m, used = file.model, {mount.equality for mount in mounts.values()}
    for body, mount in mounts.items():
        yield [body, mount.parent] if mount.parent else [body], False
    for index in set(file.equalities("connect", "weld")) - used:
        moving = [body for body, _ in file.ends(index) if not file.is_still(body)]
        yield moving, len(moving) < 2
    tied = [list(file.terms(tendon)) for tendon in range(m.ntendon)]
    for index in file.equalities("joint", "tendon"):
        sides = [int(side) for side in (m.eq_obj1id[index], m.eq_obj2id[index]) if side >= 0]
        is_of_joints = file.kind("eq", index) == "joint"
        tied.append(sides if is_of_joints else [joint for side in sides for joint in file.terms(side)])
    for joints in tied:
        yield m.jnt_bodyid[joints].tolist(), False
