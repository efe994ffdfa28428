"""The articulated-body algorithm. Its factors are kept, for the constraints to reuse."""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Mat6, Spatial, cross, dot, spatial, vec3
from rtsim.kernels.algebra import (
    apply3,
    apply6,
    component,
    cross_force,
    cross_motion,
    inertia_about_origin,
    plus_outer,
    sum6,
    wrench_of,
    zero3,
    zero6,
)
from rtsim.kernels.world import NONE, Body, Dof, Tree, World

MIN_INERTIA = 1e-12  # stands in where a motion moves no mass at all, such as a point mass turning
ROOT_DOFS = 6


@inline
def _spread(dof: Dof, change: Spatial) -> Spatial:
    speed_change = dof.own_change - dot(dof.gain, change)
    dof.next_speed += speed_change
    dof.own_change = 0.0
    return change + dof.motion * speed_change


@kernel
def spread_impulses(w: World, tree: Tree) -> None:
    """From the root to the leaves: turn the dofs' `own_change` into next speeds, and clear it."""
    bodies, dofs, outward = w.bodies, w.dofs, tree.outward
    root, change = bodies[tree.first_body], zero6()
    if tree.is_floating:
        for d in range(ROOT_DOFS):
            change = _spread(dofs[root.first_dof + d], change)
    root.change = change
    root.next_twist += change
    for n in range(1, len(outward)):
        body = bodies[outward[n]]
        change = body.change = _spread(dofs[body.first_dof], bodies[body.parent].change)
        body.next_twist += change


@inline
def load_velocity_products(w: World, body: Body, duration: float) -> None:
    """Give the body its inertia, and the impulse of gravity and of its own motion; after its parent."""
    if body.parent == NONE:
        twist = body.twist
        if body.last_dof != NONE:
            root = w.dofs[body.first_dof :]
            twist += spatial(
                vec3(root[3].half_change, root[4].half_change, root[5].half_change),
                vec3(root[0].half_change, root[1].half_change, root[2].half_change),
            )
        # The root's speeds are those of its moving origin, hence the cross product.
        bias = spatial(zero3(), cross(twist.linear, twist.angular) - w.gravity)
    else:
        parent, dof = w.bodies[body.parent], w.dofs[body.first_dof]
        own = dof.motion * (dof.speed + dof.half_change)
        twist, bias = parent.mid_twist + own, parent.bias + cross_motion(parent.mid_twist, own)
    body.mid_twist, body.bias, body.next_twist = twist, bias, body.twist
    inertia = body.articulated = inertia_about_origin(body.mass, body.center, body.inertia)
    body.impulse = (apply6(inertia, bias) + cross_force(twist, apply6(inertia, twist))) * -duration


@inline
def _factorize(
    dof: Dof, inertia: Mat6, impulse: Spatial, momentum: Spatial, link_inertia: float, taken: float
) -> tuple[Mat6, Spatial]:
    """From the momentum of the dof's unit motion, and the impulse along it. Returns what the dof leaves."""
    inverse = 1.0 / max(link_inertia + dof.added_inertia, MIN_INERTIA)
    gain = momentum * inverse
    dof.link_inertia, dof.inverse_inertia, dof.gain = link_inertia, inverse, gain
    dof.own_change, dof.next_speed = taken * inverse, dof.speed
    return plus_outer(inertia, -gain, momentum), impulse - gain * taken


@inline
def _eliminate_joint(w: World, body: Body, duration: float) -> None:
    dof, parent, inertia = w.dofs[body.first_dof], w.bodies[body.parent], body.articulated
    momentum, taken = apply6(inertia, dof.motion), dof.torque * duration + dot(dof.motion, body.impulse)
    inertia, impulse = _factorize(dof, inertia, body.impulse, momentum, dot(momentum, dof.motion), taken)
    parent.articulated = sum6(parent.articulated, inertia)
    parent.impulse += impulse


@inline
def _eliminate_axis(dof: Dof, k: int, left: tuple[Mat6, Spatial]) -> tuple[Mat6, Spatial]:
    inertia, impulse = left
    return _factorize(dof, inertia, impulse, inertia[k], component(inertia[k], k), component(impulse, k))


@inline
def _eliminate_root(w: World, body: Body) -> None:
    """A floating root's motions are the world's axes, so their momenta are the inertia's columns."""
    root, left = w.dofs[body.first_dof :], (body.articulated, body.impulse)
    left = _eliminate_axis(root[3], 0, _eliminate_axis(root[4], 1, _eliminate_axis(root[5], 2, left)))
    _eliminate_axis(root[0], 3, _eliminate_axis(root[1], 4, _eliminate_axis(root[2], 5, left)))


@kernel
def advance_freely(w: World, tree: Tree, duration: float) -> float:
    """The factors, and the next speeds under gravity, outer loads and the dofs' torques alone.

    Returns the fastest spin of a body.
    """
    bodies, outward, squared_spin = w.bodies, tree.outward, 0.0
    for b in outward:
        body = bodies[b]
        load_velocity_products(w, body, duration)
        squared_spin = max(squared_spin, dot(body.mid_twist.angular, body.mid_twist.angular))
    for lift in tree.lifts:
        body = bodies[lift.body]
        point = body.position + apply3(body.rotation, lift.center)
        body.impulse += wrench_of(w.gravity * (-lift.mass * duration), point)
    for load in w.loads:
        if tree.first_body <= load.body < tree.end_body:
            body = bodies[load.body]
            body.articulated = plus_outer(body.articulated, load.brace, load.brace)
            body.impulse += load.wrench * duration
    for n in range(len(outward) - 1, 0, -1):
        _eliminate_joint(w, bodies[outward[n]], duration)
    if tree.is_floating:
        _eliminate_root(w, bodies[tree.first_body])
    spread_impulses(w, tree)
    return math.sqrt(squared_spin)
