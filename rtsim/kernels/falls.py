"""Whether a floating robot has fallen. docs/verdicts.md gives the rules in words.

Heights are those of the centre of mass above what the robot rests on, so stairs and slopes play no part.
"""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Vec3, dot, vec3
from rtsim.kernels.algebra import apply3_transposed, clip
from rtsim.kernels.links import last_manifold
from rtsim.kernels.world import Tree, World

ON_ITS_SIDE = 1.2  # rad of roll
UPSIDE_DOWN = 2.4  # rad
LOW, FLAT = 0.5, 0.3  # shares of its standing height; sitting on the floor is between them
SUDDEN = 0.4  # the share of a free fall's speed at which coming down is a collapse
SETTLED = 0.3  # s; a landing has sprung back by then
MIN_DROP = 0.5  # m, below everything that it could have landed on

STANDING, DROPPING, TOPPLED, COLLAPSED = range(4)


class Stance:
    """It is looked at every few hundredths of a second."""

    tree: int
    up: Vec3
    gravity: float
    is_upright: bool  # it starts with its root's z axis near the vertical
    max_tilt: float
    min_standing_height: float
    floor_normal: Vec3
    floor: float

    standing_up: Vec3  # of its highest stance so far
    standing_height: float
    standing_root: float  # the height of its root's origin in that stance
    has_last: bool
    last_time: float
    last_level: float  # of its centre
    last_high: float  # when it last stood above LOW
    descent: float  # its fastest since it was last near its standing height

    fall: int
    tilt: float
    height: float


@inline
def _center(w: World, tree: Tree, up: Vec3) -> tuple[float, float]:
    """The heights of its centre of mass and of its lowest body, over its root's origin."""
    mass, moment, lowest = 0.0, 0.0, 0.0
    for body in w.bodies[tree.first_body : tree.end_body]:
        mass, moment = mass + body.mass, moment + body.mass * dot(body.center, up)
        lowest = min(lowest, dot(body.position, up))
    return moment / mass, lowest


@inline
def _support(w: World, tree: Tree, up: Vec3) -> tuple[float, bool]:
    """The level of the lowest contact that bears it, or infinity; and whether its root rests on anything."""
    lowest, root_touches = math.inf, False
    for index in range(w.collider.manifold_count):
        manifold = last_manifold(w, index)
        is_own = tree.first_body <= manifold.body < tree.end_body
        is_others = tree.first_body <= manifold.other < tree.end_body
        if is_own != is_others and dot(manifold.force, up) * (1 if is_own else -1) > 0:
            body = w.bodies[manifold.body]
            lowest = min(lowest, dot(w.trees[body.tree].position + body.position + manifold.center, up))
            root_touches |= (manifold.body if is_own else manifold.other) == tree.first_body
    return lowest, root_touches


@inline
def _has_toppled(s: Stance, up: Vec3, root_touches: bool) -> bool:
    s.tilt = math.acos(clip(dot(up, s.standing_up), -1.0, 1.0))
    is_down = s.height < LOW * s.standing_height
    if s.is_upright:
        is_down |= root_touches or s.tilt > UPSIDE_DOWN or abs(up.y) > math.sin(ON_ITS_SIDE)
    return s.tilt > s.max_tilt and is_down


@inline
def _has_collapsed(s: Stance, time: float, center: float, lowest: float, root_touches: bool) -> bool:
    standing, height = s.standing_height, s.height
    if not s.is_upright or height >= LOW * standing:
        return False
    if height - center >= LOW * s.standing_root:  # only a limb or a lift has come down
        return False
    above_all = max(height, center - lowest)  # on a high seat the feet hang below what bears it
    is_sudden = s.descent > SUDDEN * math.sqrt(2 * s.gravity * (standing - height))
    stays_down = root_touches or time - s.last_high >= SETTLED
    is_flat = root_touches and above_all < FLAT * standing
    return height < 0 or is_flat or (is_sudden and stays_down and above_all < LOW * standing)


@kernel
def judge_stance(w: World, s: Stance) -> int:
    tree, time = w.trees[s.tree], w.tick * w.dt
    origin, (center, lowest) = dot(tree.position, s.up), _center(w, tree, s.up)
    speed = (
        (s.last_level - origin - center) / (time - s.last_time) if s.has_last and time > s.last_time else 0.0
    )
    s.has_last, s.last_time, s.last_level = True, time, origin + center
    support, root_touches = _support(w, tree, s.up)
    if support == math.inf:
        drop, s.descent = s.floor - dot(tree.position, s.floor_normal), max(s.descent, speed)
        return DROPPING if drop > MIN_DROP and speed > SUDDEN * math.sqrt(2 * s.gravity * drop) else STANDING
    s.height, up = center + origin - support, apply3_transposed(w.bodies[tree.first_body].rotation, s.up)
    if s.height > max(s.standing_height, s.min_standing_height):
        s.standing_height, s.standing_root = s.height, origin - support
        s.standing_up = vec3(0.0, 0.0, 1.0) if s.is_upright else up
    s.descent = max(s.descent, speed) if s.height < 0.9 * s.standing_height else 0.0
    if s.height >= LOW * s.standing_height:
        s.last_high = time
    if not s.standing_height:
        return STANDING
    if _has_toppled(s, up, root_touches):
        return TOPPLED
    return COLLAPSED if _has_collapsed(s, time, center, lowest, root_touches) else STANDING
