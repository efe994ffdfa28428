"""From manifolds to the patches that a contact model solves, and back."""

import math

from rtsim.kernels.algebra import apply3, apply3_transposed, transposed3, velocity_at, zero3
from rtsim.kernels.collision.manifolds import recall_manifold, recall_point
from rtsim.kernels.collision.records import Manifold
from rtsim.kernels.contact.problem import Patch
from rtsim.kernels.jit import inline, kernel
from rtsim.kernels.simd import Mat3, Spatial, Vec3, spatial, vec3
from rtsim.kernels.world import NONE, World

RECOVERY_TIME = 0.01
MAX_RECOVERY_SPEED = 0.05  # m/s. With RECOVERY_TIME, a body slows at 5 m/s² at most, so it never takes off.
MAX_DEPTH = 2e-3  # m; into a body, which may be thin
MIN_GAP = 1e-7  # m
KINETIC_SLIP = 1e-4  # m/s


@inline
def recovery_speed(depth: float, dt: float, max_speed: float) -> float:
    return min(depth / max(RECOVERY_TIME, 2.0 * dt), max_speed)


@inline
def _rise(manifold: Manifold, dt: float) -> tuple[float, float]:
    """The least normal speed of the deepest point, and how it falls for each unit that a point is higher.

    The surface yields to the deepest point as a whole and rises slowly, so a flat sole stays flat. What
    rounding has left of a gap or a tilt stays: in a stack, closing it would set body against body.
    """
    gap = manifold.min_gap if abs(manifold.min_gap) > MIN_GAP else 0.0
    speed = recovery_speed(-gap, dt, MAX_RECOVERY_SPEED) if gap < 0.0 else -gap / dt
    return speed, 1.0 / dt if manifold.max_gap - manifold.min_gap > MIN_GAP else 0.0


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
def _set_twists(w: World, manifold: Manifold, patch: Patch) -> None:
    body, (origin, other_origin) = w.bodies[manifold.body], origins(w, manifold)
    patch.approach = _seen_from(manifold.frame, origin, body.twist)
    patch.free = _seen_from(manifold.frame, origin, body.next_twist)
    if manifold.other != NONE:
        other = w.bodies[manifold.other]
        patch.approach -= _seen_from(manifold.frame, other_origin, other.twist)
        patch.free -= _seen_from(manifold.frame, other_origin, other.next_twist)


@kernel
def load_patch(w: World, manifold: Manifold, patch: Patch) -> None:
    """The patch's contacts must be as many as the manifold's points."""
    c, body = w.collider, w.bodies[manifold.body]
    points = c.points[manifold.first_point : manifold.end_point]
    center = manifold.center = manifold.total * (1.0 / len(points))
    _set_twists(w, manifold, patch)
    patch.restitution = manifold.restitution
    patch.max_depth = math.inf if manifold.other == NONE else MAX_DEPTH
    patch.twisting.length, patch.rolling.length = manifold.twisting, manifold.rolling
    patch.twisting.impulse = patch.rolling.impulse = zero3()
    old_points, t = c.old_points[:0], recall_manifold(c, body, manifold)
    if t != NONE:
        old = c.old_manifolds[t]
        old_points = c.old_points[old.first_point : old.end_point]
        patch.twisting.impulse = old.twisting_impulse if manifold.twisting > 0.0 else zero3()
        patch.rolling.impulse = old.rolling_impulse if manifold.rolling > 0.0 else zero3()
    patch.twisting.saved, patch.rolling.saved = patch.twisting.impulse, patch.rolling.impulse

    (rise, rate), min_gap = _rise(manifold, w.dt), manifold.min_gap
    to_plane, cursor, travel = transposed3((manifold.frame[0], manifold.frame[1], zero3())), 0, body.travel
    load, count, sticks = 0.0, 0, manifold.twisting == 0.0 and manifold.rolling == 0.0
    for i, contact in enumerate(patch.contacts):
        point = points[i]
        lever = contact.lever = apply3(to_plane, point.position - center)
        contact.gap, contact.target = point.gap, vec3(0.0, 0.0, rise - (point.gap - min_gap) * rate)
        match, cursor = recall_point(old_points, point, cursor, travel)
        if match == NONE:
            impulse = anchor = zero3()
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


@kernel
def store_patch(w: World, patch: Patch) -> None:
    manifold = w.collider.manifolds[patch.manifold]
    manifold.force = apply3(manifold.frame, patch.wrench.linear)
    manifold.twisting_impulse, manifold.rolling_impulse = patch.twisting.impulse, patch.rolling.impulse
    points = w.collider.points[manifold.first_point : manifold.end_point]
    for i, contact in enumerate(patch.contacts):
        point, impulse = points[i], contact.impulse
        point.impulse, point.anchor, point.mu = impulse, contact.anchor, contact.mu
        # Inside the cone a point sticks, whatever speed an unfinished solve has left it with.
        sticks = impulse.x**2 + impulse.y**2 < 0.999 * (contact.mu * impulse.z) ** 2
        point.velocity = vec3(0.0, 0.0, contact.velocity.z) if sticks else contact.velocity
