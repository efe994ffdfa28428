"""Where a model's joints start: as the scene says, with followers in step and loops closed."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.names import some
from rtsim.base.place import Place
from rtsim.mechanism.tree import Joint, Loop, Mechanism
from rtsim.scene.schema import LoopSpec

MAX_LOOPS = 100
CLOSED = 1e-9  # m
MAX_GAP = 1e-4  # m
ROUNDED_GAP = 0.01  # m; up to it, joints with no motor may leave a given pose to close a loop


def with_loops(place: Place, mechanism: Mechanism, specs: list[LoopSpec]) -> Mechanism:
    """The mechanism with the scene's closed loops added to those of its file."""
    names = [link.name for link in mechanism.links]
    for index, spec in enumerate(specs):
        (place / f"loop[{index}].links").require_known("link", spec.links, names)
    added = (Loop(spec.links, (np.array(spec.points[0]), np.array(spec.points[1]))) for spec in specs)
    # A weld of links that are fixed to each other has nothing to hold.
    own = (loop for loop in mechanism.loops if not loop.stands_for or _joints_around(mechanism, loop))
    loops = (*own, *added)
    if len(loops) > MAX_LOOPS:
        raise place.error(f"more than the limit of {MAX_LOOPS} loops")
    for loop in loops:
        if not _joints_around(mechanism, loop):
            raise place.error(f"no joint moves in the loop of {loop.links[0]!r} and {loop.links[1]!r}")
    return replace(mechanism, loops=loops)


def starting_pose(place: Place, mechanism: Mechanism, given: Mapping[str, float]) -> dict[str, float]:
    """Each joint's starting position, by name. Raises if one is out of range, or a loop cannot close."""
    pose = {}
    for joint in mechanism.joints:
        q = given.get(joint.name, joint.home)
        if joint.name in given and not joint.lower - 1e-6 <= q <= joint.upper + 1e-6:
            limits = f"{joint.lower:g} to {joint.upper:g}"
            raise (place / "pose" / joint.name).error(f"{q:g} is outside its limits, {limits}")
        pose[joint.name] = min(max(q, joint.lower), joint.upper)
    pose = _followed(mechanism, pose)
    if mechanism.loops and np.abs(_gaps(mechanism, pose)).max() > CLOSED:
        start = pose
        for kept in _kept_joints(mechanism, start, given):
            pose = _closed(mechanism, start, kept)
            gaps = np.linalg.norm(_gaps(mechanism, pose), axis=1)
            if gaps.max() <= MAX_GAP:
                break
        else:
            return _yielded(place / "pose", mechanism, start, gaps)
    return pose


def _yielded(place: Place, mechanism: Mechanism, start: dict[str, float], gaps: Array) -> dict[str, float]:
    """A pose that leaves `gaps` gives way to the file's tendons and welds. Any other open loop raises."""
    opened = (loop for loop, gap in zip(mechanism.loops, gaps, strict=True) if gap > MAX_GAP)
    if causes := list(dict.fromkeys(loop.stands_for for loop in opened if loop.stands_for)):
        pose = _closed(mechanism, start, set())
        gaps = np.linalg.norm(_gaps(mechanism, pose), axis=1)
        if gaps.max() <= MAX_GAP:
            names = [joint.name for joint in mechanism.joints if not joint.passive]
            moved = [name for name in names if abs(pose[name] - start[name]) > 1e-6]
            place.warn(
                f"it conflicts with the file's {' and '.join(causes)}, so {some(moved)} start elsewhere"
            )
            return pose
    worst = mechanism.loops[gaps.argmax()]
    name = worst.stands_for or f"loop of {worst.links[0]!r} and {worst.links[1]!r}"
    advice = "check it in the file" if worst.stands_for else "check its points"
    raise place.error(
        f"the {name} stays open by {gaps.max():.3g} m; {advice}, or give a pose in which it can close"
    )


def _kept_joints(mechanism: Mechanism, pose: dict[str, float], given: Collection[str]) -> Iterator[set[str]]:
    """Sets of joints that stay where they are while the others close the loops, the best first."""
    powered = {joint.name for joint in mechanism.joints} - mechanism.unpowered
    if mechanism.controls is not None and mechanism.unpowered:
        yield {*given, *powered}
    yield set(given)
    if np.abs(_gaps(mechanism, pose)).max() < ROUNDED_GAP:
        yield powered.intersection(given)


def _followed(mechanism: Mechanism, pose: dict[str, float]) -> dict[str, float]:
    mimics = {joint.name: joint.mimic for joint in mechanism.joints if joint.mimic}
    return pose | {
        name: mimic.multiplier * pose[mimic.leader] + mimic.offset for name, mimic in mimics.items()
    }


def _gaps(mechanism: Mechanism, pose: dict[str, float]) -> Array:
    frames = mechanism.frames(pose)
    ends = [
        [frames[link].place(point) for link, point in zip(loop.links, loop.points, strict=True)]
        for loop in mechanism.loops
    ]
    return np.array([first - second for first, second in ends])


def _joints_around(mechanism: Mechanism, loop: Loop) -> set[str]:
    """The moving joints on the path between a loop's two links, with leaders in place of followers."""
    inboard = {link.name: link.joint for link in mechanism.links}
    around: dict[str, Joint] = {}
    for name in loop.links:
        while joint := inboard[name]:
            if around.pop(joint.name, None) is None:
                around[joint.name] = joint
            name = joint.parent
    return {j.mimic.leader if j.mimic else j.name for j in around.values() if j.kind != "fixed"}


def _closed(mechanism: Mechanism, pose: dict[str, float], kept: set[str]) -> dict[str, float]:
    """Close the loops by moving those of their joints that are not `kept`."""
    from scipy.optimize import least_squares

    in_loops = set().union(*(_joints_around(mechanism, loop) for loop in mechanism.loops))
    free = [j for j in mechanism.joints if j.name in in_loops and j.name not in kept and j.lower < j.upper]
    if not free:
        return pose

    def posed(values: Array) -> dict[str, float]:
        return _followed(mechanism, pose | {j.name: float(q) for j, q in zip(free, values, strict=True)})

    def gaps(values: Array) -> Array:
        return _gaps(mechanism, posed(values)).ravel()

    result = least_squares(
        gaps,
        [pose[joint.name] for joint in free],
        bounds=([joint.lower for joint in free], [joint.upper for joint in free]),
        method="dogbox",
        gtol=1e-15,
        xtol=1e-14,
        max_nfev=50,
    )
    return posed(result.x)
