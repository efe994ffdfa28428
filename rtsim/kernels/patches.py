"""From touches to the patches that a contact model solves, and back."""

import math

from rtsim.kernels.algebra import apply3, apply3_transposed, transposed3, velocity_at, zero3
from rtsim.kernels.collision.records import Touch
from rtsim.kernels.collision.touches import recall_point, recall_touch
from rtsim.kernels.contact.problem import Patch
from rtsim.kernels.jit import inline, kernel
from rtsim.kernels.simd import Mat3, Spatial, Vec3, spatial, vec3
from rtsim.kernels.world import NONE, World

RECOVERY_TIME = 0.01
FASTEST_RECOVERY = 0.05  # m/s. With RECOVERY_TIME, a body slows at 5 m/s² at most, so it never takes off.
DEEPEST = 2e-3  # m; into a body, which may be thin
MIN_GAP = 1e-7  # m
KINETIC_SLIP = 1e-4  # m/s


@inline
def recovery_speed(depth: float, dt: float, fastest: float) -> float:
    return min(depth / max(RECOVERY_TIME, 2.0 * dt), fastest)


@inline
def _rise(touch: Touch, dt: float) -> tuple[float, float]:
    """The least normal speed of the deepest point, and how it falls for each unit that a point is higher.

    The surface yields to the deepest point as a whole and rises slowly, so a flat sole stays flat. What
    rounding has left of a gap or a tilt stays: in a stack, closing it would set body against body.
    """
    gap = touch.least_gap if abs(touch.least_gap) > MIN_GAP else 0.0
    speed = recovery_speed(-gap, dt, FASTEST_RECOVERY) if gap < 0.0 else -gap / dt
    return speed, 1.0 / dt if touch.greatest_gap - touch.least_gap > MIN_GAP else 0.0


@inline
def origins(w: World, touch: Touch) -> tuple[Vec3, Vec3]:
    """The touch's centre, from the origin of each side's tree."""
    body = w.bodies[touch.body]
    origin = body.position + touch.center
    if touch.other == NONE:
        return origin, origin
    return origin, origin + (w.trees[body.tree].position - w.trees[w.bodies[touch.other].tree].position)


@inline
def _seen_from(frame: Mat3, origin: Vec3, twist: Spatial) -> Spatial:
    return spatial(
        apply3_transposed(frame, twist.angular), apply3_transposed(frame, velocity_at(twist, origin))
    )


@inline
def _set_twists(w: World, touch: Touch, patch: Patch) -> None:
    body, (origin, other_origin) = w.bodies[touch.body], origins(w, touch)
    patch.approach = _seen_from(touch.frame, origin, body.twist)
    patch.free = _seen_from(touch.frame, origin, body.next_twist)
    if touch.other != NONE:
        other = w.bodies[touch.other]
        patch.approach -= _seen_from(touch.frame, other_origin, other.twist)
        patch.free -= _seen_from(touch.frame, other_origin, other.next_twist)


@kernel
def load_patch(w: World, touch: Touch, patch: Patch) -> None:
    """The patch's contacts must be as many as the touch's points."""
    c, body = w.collider, w.bodies[touch.body]
    points = c.points[touch.first_point : touch.end_point]
    center = touch.center = touch.total * (1.0 / len(points))
    _set_twists(w, touch, patch)
    patch.restitution = touch.restitution
    patch.deepest = math.inf if touch.other == NONE else DEEPEST
    patch.twisting.length, patch.rolling.length = touch.twisting, touch.rolling
    patch.twisting.impulse = patch.rolling.impulse = zero3()
    old_points, t = c.old_points[:0], recall_touch(c, body, touch)
    if t != NONE:
        old = c.old_touches[t]
        old_points = c.old_points[old.first_point : old.end_point]
        patch.twisting.impulse = old.twisting_impulse if touch.twisting > 0.0 else zero3()
        patch.rolling.impulse = old.rolling_impulse if touch.rolling > 0.0 else zero3()
    patch.twisting.saved, patch.rolling.saved = patch.twisting.impulse, patch.rolling.impulse

    (rise, rate), least_gap = _rise(touch, w.dt), touch.least_gap
    to_plane, cursor, travel = transposed3((touch.frame[0], touch.frame[1], zero3())), 0, body.travel
    load, count, sticks = 0.0, 0, touch.twisting == 0.0 and touch.rolling == 0.0
    for i, contact in enumerate(patch.contacts):
        point = points[i]
        lever = contact.lever = apply3(to_plane, point.position - center)
        contact.gap, contact.target = point.gap, vec3(0.0, 0.0, rise - (point.gap - least_gap) * rate)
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
    touch = w.collider.touches[patch.touch]
    touch.force = apply3(touch.frame, patch.wrench.linear)
    touch.twisting_impulse, touch.rolling_impulse = patch.twisting.impulse, patch.rolling.impulse
    points = w.collider.points[touch.first_point : touch.end_point]
    for i, contact in enumerate(patch.contacts):
        point, impulse = points[i], contact.impulse
        point.impulse, point.anchor, point.mu = impulse, contact.anchor, contact.mu
        # Inside the cone a point sticks, whatever speed an unfinished solve has left it with.
        sticks = impulse.x**2 + impulse.y**2 < 0.999 * (contact.mu * impulse.z) ** 2
        point.velocity = vec3(0.0, 0.0, contact.velocity.z) if sticks else contact.velocity
