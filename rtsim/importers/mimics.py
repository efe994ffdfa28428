"""Joints that follow others."""

import math
from collections.abc import Callable
from dataclasses import replace

from rtsim.base.names import no_such
from rtsim.base.place import Reporter
from rtsim.mechanism.tree import Joint, Mimic

SLACK = 1e-6


def resolve_mimics(joints: list[Joint], place_of: Callable[[str], Reporter]) -> list[Joint]:
    """Flatten chains of mimic joints, so that each follows a joint that follows no other.

    A follower's limits pass to its leader, because two stops on one motion would fight each other.
    """
    given = {joint.name: joint for joint in joints}
    resolved = dict(given)
    for joint in joints:
        if joint.mimic is None:
            continue
        place = place_of(joint.name)
        mimic = _flattened(joint.name, joint.mimic, given, place)
        if given[mimic.leader].kind == "fixed":
            place.warn(f"it follows the fixed joint {mimic.leader!r}, so it is fixed too")
            origin = joint.origin @ joint.motion(mimic.offset)
            resolved[joint.name] = replace(joint, kind="fixed", origin=origin, mimic=None)
        else:
            resolved[mimic.leader] = _narrowed(resolved[mimic.leader], joint, mimic, place)
            resolved[joint.name] = replace(joint, mimic=mimic, lower=-math.inf, upper=math.inf)
    return list(resolved.values())


def _flattened(name: str, mimic: Mimic, joints: dict[str, Joint], place: Reporter) -> Mimic:
    seen = {name}
    while mimic.leader not in seen:
        if mimic.leader not in joints:
            raise place.error(f"it mimics {no_such('joint', mimic.leader, joints)}")
        seen.add(mimic.leader)
        above = joints[mimic.leader].mimic
        if above is None:
            return mimic
        offset = mimic.multiplier * above.offset + mimic.offset
        mimic = Mimic(above.leader, mimic.multiplier * above.multiplier, offset)
    raise place.error(f"the mimic joints form a cycle through {mimic.leader!r}")


def _narrowed(leader: Joint, follower: Joint, mimic: Mimic, place: Reporter) -> Joint:
    if mimic.multiplier == 0:
        return leader
    ends = sorted((limit - mimic.offset) / mimic.multiplier for limit in (follower.lower, follower.upper))
    lower, upper = max(leader.lower, ends[0]), min(leader.upper, ends[1])
    if lower <= leader.lower + SLACK and upper >= leader.upper - SLACK:
        return leader
    if upper - lower < SLACK:
        place.warn(f"its limits leave its leader {leader.name!r} no room to move, so they are not simulated")
        return leader
    place.warn(f"its limits narrow those of its leader {leader.name!r} to {lower:g} to {upper:g}")
    return replace(leader, lower=lower, upper=upper)
