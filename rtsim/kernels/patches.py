"""From manifolds to the patches that a contact model solves, and back."""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Mat3, Spatial, Vec3, dot, spatial, vec3
from rtsim.kernels.algebra import apply3, apply3_transposed, transposed3, velocity_at, zero3
from rtsim.kernels.collision.manifolds import recall_manifold, recall_point
from rtsim.kernels.collision.records import Manifold
from rtsim.kernels.contact.cone import tangential
from rtsim.kernels.contact.problem import PRELOAD, Patch
from rtsim.kernels.contact.recovery import SLOP
from rtsim.kernels.footprint import is_jointed, unfelt_torque
from rtsim.kernels.redundancy import MISALIGNMENT
from rtsim.kernels.world import NONE, World

MAX_DEPTH = 2e-3  # m; how far a soft contact may sink into a body, which may be thin
MIN_GAP = 1e-7  # m; a smaller gap or tilt is rounding. In a stack, closing it would set body against body.
KINETIC_SLIP = 1e-4  # m/s; a point that slipped faster in the last tick has kinetic friction
STILL_SPEED, STILL_SPIN = 2e-3, 0.05  # m/s and rad/s; two bodies that differ by less move as one
MIN_DRIFT = 1e-6  # m/s or rad/s; less is left, since a point with few joints may be unable to follow it
OUT_OF_REACH = 1.0  # m; the gap that stands for a point that can take no load
ROUNDED_ANGLE = 1e-5  # rad; as where a file gives a right angle as 1.5708
TOUCHING = 2e-6  # m; shapes that start this near were placed in contact
MAX_SINKING = 5e-4  # m; a misalignment excuses no more than this beyond the overlap that they were placed in
GRIP_GIVE = 1e-5  # m; pads give enough to lie flat on what they hold, if its tilt across them is less
STEADY = 1e-8  # of a force: its change in a tick
TRACE = 1e-6  # of the preload: too little to matter, but it shows where the load will be


@inline
def _approach_law(manifold: Manifold, is_gripped: bool, dt: float) -> tuple[float, float]:
    """A point may approach at (gap - level) x rate, so that it lands on the surface.

    Within the slop, the surface yields to the deepest point as a whole, so that a flat sole stays flat.
    A grip that closed the last micrometre of a tilt would rest on two opposite corners, and let a body pivot.
    """
    if is_gripped and manifold.max_gap < GRIP_GIVE:
        return 0.0, 0.0
    level = manifold.min_gap if -SLOP <= manifold.min_gap <= MIN_GAP else 0.0
    return level, 1.0 / dt if manifold.max_gap - level > MIN_GAP else 0.0


@inline
def _moves_freely(w: World, manifold: Manifold) -> bool:
    """Whether one side floats, and the other is not of its tree."""
    tree = w.bodies[manifold.body].tree
    if manifold.other == NONE:
        return w.trees[tree].is_floating
    other = w.bodies[manifold.other].tree
    return tree != other and (w.trees[tree].is_floating or w.trees[other].is_floating)


@kernel
def _can_lift(w: World, manifold: Manifold, position: Vec3) -> bool:
    """Whether some joint moves the point along the normal, by more than a misalignment explains.

    That excuse holds only for shapes that were placed in contact. Those that came together meet at any angle.
    """
    angle = ROUNDED_ANGLE if manifold.came_together else MISALIGNMENT
    own, other = w.bodies[manifold.body].last_dof, NONE
    if manifold.other != NONE:
        other = w.bodies[manifold.other].last_dof
    (origin, other_origin), lever = origins(w, manifold), position - manifold.center
    while own != other:  # a parent comes before its children, and shared dofs move both sides alike
        if own > other:
            velocity, own = velocity_at(w.dofs[own].motion, origin + lever), w.dofs[own].parent
        else:
            velocity, other = velocity_at(w.dofs[other].motion, other_origin + lever), w.dofs[other].parent
        if dot(velocity, manifold.frame[2]) ** 2 > angle**2 * dot(velocity, velocity) + 1e-24:
            return True
    return False


@inline
def origins(w: World, manifold: Manifold) -> tuple[Vec3, Vec3]:
    """The manifold's centre, from the origin of each side's tree."""
    body = w.bodies[manifold.body]
    origin = body.position + manifold.center
    if manifold.other == NONE:
        return origin, origin
    return origin, origin + (w.trees[body.tree].position - w.trees[w.bodies[manifold.other].tree].position)


@inline
def _seen_from(frame: Mat3, origin: Vec3, twist: Spatial) -> Spatial:
    return spatial(
        apply3_transposed(frame, twist.angular), apply3_transposed(frame, velocity_at(twist, origin))
    )


@inline
def _set_twists(w: World, manifold: Manifold, patch: Patch) -> bool:
    """Returns whether the two sides move as one.

    If they do, the twists are those of mid-tick, when the Jacobians have turned by half a tick. Else what
    sticks would creep along the tangent of a curved path, at ω² r dt / 2. Where a body rolls or slides, the
    point of contact moves, and that correction would be wrong.
    """
    body, frame, (origin, other_origin) = w.bodies[manifold.body], manifold.frame, origins(w, manifold)
    approach, free = _seen_from(frame, origin, body.twist), _seen_from(frame, origin, body.next_twist)
    bias = _seen_from(frame, origin, body.bias + spatial(zero3(), w.gravity))
    if manifold.other != NONE and w.bodies[manifold.other].last_dof != NONE:
        other = w.bodies[manifold.other]
        approach -= _seen_from(frame, other_origin, other.twist)
        free -= _seen_from(frame, other_origin, other.next_twist)
        bias -= _seen_from(frame, other_origin, other.bias + spatial(zero3(), w.gravity))
    drift = bias * (0.5 * w.dt)
    speed, spin = (approach - drift).linear, tangential((approach - drift).angular)
    is_still = dot(speed, speed) < STILL_SPEED**2 + 4.0 * dot(drift.linear, drift.linear)
    is_still &= dot(spin, spin) < STILL_SPIN**2 + 4.0 * dot(drift.angular, drift.angular)
    curves = is_still and dot(drift, drift) > MIN_DRIFT**2
    patch.approach, patch.free = (approach - drift, free + drift) if curves else (approach, free)
    return is_still


@inline
def _lighter_mass(w: World, manifold: Manifold) -> float:
    mass = w.bodies[manifold.body].mass
    if manifold.other != NONE and w.bodies[manifold.other].last_dof != NONE:
        mass = min(mass, w.bodies[manifold.other].mass)
    return mass


@kernel
def _release_immobile(w: World, manifold: Manifold, patch: Patch) -> None:
    """A point that no joint can lift takes no load, as where a turret's rim is drawn into the floor."""
    patch.depth = -math.inf
    for i, contact in enumerate(patch.contacts):
        if not _can_lift(w, manifold, w.collider.points[manifold.first_point + i].position):
            contact.gap, contact.target = OUT_OF_REACH, vec3(0.0, 0.0, -OUT_OF_REACH / w.dt)
            contact.impulse = contact.saved = zero3()
            patch.is_clean = contact.clamped = False
        patch.depth = max(patch.depth, -contact.gap)


@kernel
def load_patch(w: World, manifold: Manifold, patch: Patch) -> None:
    """The patch's contacts must be as many as the manifold's points."""
    c, body = w.collider, w.bodies[manifold.body]
    points = c.points[manifold.first_point : manifold.end_point]
    center = manifold.center = manifold.total * (1.0 / len(points))
    is_still = _set_twists(w, manifold, patch)
    patch.restitution, patch.depth, patch.allowed_depth = manifold.restitution, -manifold.min_gap, 0.0
    patch.max_depth, patch.max_load = math.inf if manifold.other == NONE else MAX_DEPTH, math.inf
    patch.twisting.length, patch.rolling.length = manifold.twisting, manifold.rolling
    patch.twisting.impulse = patch.rolling.impulse = zero3()
    old_points, t = c.old_points[:0], recall_manifold(c, body, manifold)
    manifold.came_together = manifold.min_gap > (TOUCHING if w.tick == 0 else -TOUCHING)
    manifold.placed_gap, manifold.force, patch.was_steady, is_gripped = (
        manifold.min_gap,
        zero3(),
        False,
        False,
    )
    if t != NONE:
        old = c.old_manifolds[t]
        manifold.came_together = old.came_together or manifold.min_gap > TOUCHING
        manifold.came_together |= manifold.min_gap < old.placed_gap - MAX_SINKING
        manifold.placed_gap, manifold.force, patch.was_steady = old.placed_gap, old.force, old.is_steady
        if is_still and manifold.other != NONE:
            is_gripped = is_jointed(w, manifold) and dot(old.force, old.force) > 0.0
        old_points = c.old_points[old.first_point : old.end_point]
        patch.twisting.impulse = old.twisting_impulse if manifold.twisting > 0.0 else zero3()
        patch.rolling.impulse = old.rolling_impulse if manifold.rolling > 0.0 else zero3()
    patch.twisting.saved, patch.rolling.saved = patch.twisting.impulse, patch.rolling.impulse
    patch.link_mass, patch.is_placed, preload = _lighter_mass(w, manifold), not manifold.came_together, 0.0
    if t == NONE and is_still and patch.depth > SLOP:
        # Rigid mechanics leaves the force of a jam open, and with none a press fit would drop out. So a new
        # overlap starts under a load, which the solve takes away again unless the body is jammed.
        preload = patch.link_mass * PRELOAD * w.dt / len(points)
    elif t == NONE and patch.depth <= SLOP and patch.approach.angular.z != 0.0:
        preload = TRACE * patch.link_mass * PRELOAD * w.dt  # so that a face has its footprint from the first

    level, rate = _approach_law(manifold, is_gripped, w.dt)
    to_plane, cursor, travel = transposed3((manifold.frame[0], manifold.frame[1], zero3())), 0, body.travel
    load, count, sticks = 0.0, 0, manifold.twisting == 0.0 and manifold.rolling == 0.0
    for i, contact in enumerate(patch.contacts):
        point = points[i]
        lever = contact.lever = apply3(to_plane, point.position - center)
        contact.gap, contact.target = point.gap, vec3(0.0, 0.0, min(level - point.gap, 0.0) * rate)
        match, cursor = recall_point(old_points, point, cursor, travel)
        if match == NONE:
            impulse, anchor = vec3(0.0, 0.0, preload if point.gap < MIN_GAP else 0.0), zero3()
            velocity = velocity_at(patch.approach, lever)
        else:
            before = old_points[match]
            impulse, anchor, velocity = before.impulse, before.anchor, before.velocity
        contact.impulse = contact.saved = impulse
        contact.anchor, contact.velocity, squared_slip = anchor, velocity, velocity.x**2 + velocity.y**2
        contact.mu = point.kinetic if squared_slip > KINETIC_SLIP**2 else point.static
        contact.clamped, contact.slips = impulse.z > 0.0, False
        if impulse.z > 0.0:
            load, count, sticks = load + impulse.z, count + 1, sticks and squared_slip == 0.0
    patch.is_clean, patch.carried, patch.clamped_count = sticks, load, count
    if not _moves_freely(w, manifold):
        _release_immobile(w, manifold, patch)


@kernel
def store_patch(w: World, patch: Patch) -> None:
    manifold = w.collider.manifolds[patch.manifold]
    force = apply3(manifold.frame, patch.wrench.linear)
    change, manifold.force = force - manifold.force, force
    manifold.is_steady = dot(change, change) <= STEADY**2 * dot(force, force)
    manifold.twisting_impulse = patch.twisting.impulse * patch.twist_scale
    manifold.rolling_impulse, manifold.unfelt_torque = patch.rolling.impulse, unfelt_torque(patch)
    points = w.collider.points[manifold.first_point : manifold.end_point]
    for i, contact in enumerate(patch.contacts):
        point, impulse = points[i], contact.impulse
        point.impulse, point.anchor, point.mu = impulse, contact.anchor, contact.mu
        # Inside the cone a point sticks, whatever speed an unfinished solve has left it with.
        sticks = impulse.x**2 + impulse.y**2 < 0.999 * (contact.mu * impulse.z) ** 2
        point.velocity = vec3(0.0, 0.0, contact.velocity.z) if sticks else contact.velocity
