"""The articulated-body algorithm. Its factors are kept, for the constraints to reuse."""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import cross, dot, spatial
from rtsim.kernels.algebra import (
    apply3,
    apply6,
    cross_motion,
    inertia_about_origin,
    inertial_wrench,
    plus_outer,
    sum6,
    wrench_of,
    zero3,
    zero6,
)
from rtsim.kernels.world import NONE, Body, Tree, World

MIN_INERTIA = 1e-12  # stands in where a motion moves no mass at all, such as a point mass turning


@kernel
def spread_impulses(w: World, tree: Tree) -> None:
    """From the root to the leaves: turn the dofs' `own_change` into next speeds, and clear it."""
    bodies, dofs = w.bodies, w.dofs
    for b in tree.outward:
        body = bodies[b]
        change = zero6() if body.parent == NONE else bodies[body.parent].change
        for d in range(body.first_dof, body.end_dof):
            dof = dofs[d]
            speed_change = dof.own_change - dot(dof.gain, change)
            dof.next_speed += speed_change
            dof.own_change = 0.0
            change += dof.motion * speed_change
        body.change = change
        body.next_twist += change


@inline
def load_velocity_products(w: World, body: Body, duration: float) -> None:
    """Give the body the impulse of gravity and of its own motion. Its parent must have had its own."""
    if body.parent == NONE:
        twist = body.twist
        for dof in w.dofs[body.first_dof : body.end_dof]:
            twist += dof.motion * dof.half_change
        # The root's speeds are those of its moving origin, hence the cross product.
        bias = spatial(zero3(), cross(twist.linear, twist.angular) - w.gravity)
    else:
        parent, dof = w.bodies[body.parent], w.dofs[body.first_dof]
        own = dof.motion * (dof.speed + dof.half_change)
        twist, bias = parent.mid_twist + own, parent.bias + cross_motion(parent.mid_twist, own)
    body.mid_twist, body.bias, body.next_twist = twist, bias, body.twist
    body.impulse = inertial_wrench(body.mass, body.center, body.inertia, twist, bias) * -duration


@inline
def _eliminate(w: World, body: Body, duration: float) -> None:
    """Factorize the body's dofs, and pass on to its parent the inertia and the impulse that they leave."""
    dofs, inertia, impulse = w.dofs, body.articulated, body.impulse
    for d in range(body.end_dof - 1, body.first_dof - 1, -1):
        dof = dofs[d]
        momentum = apply6(inertia, dof.motion)
        link_inertia = dot(momentum, dof.motion)
        inverse = 1.0 / max(link_inertia + dof.added_inertia, MIN_INERTIA)
        gain, taken = momentum * inverse, dof.torque * duration + dot(dof.motion, impulse)
        dof.link_inertia, dof.inverse_inertia, dof.gain = link_inertia, inverse, gain
        dof.own_change, dof.next_speed = taken * inverse, dof.speed
        inertia, impulse = plus_outer(inertia, -gain, momentum), impulse - gain * taken
    if body.parent != NONE:
        parent = w.bodies[body.parent]
        parent.articulated = sum6(parent.articulated, inertia)
        parent.impulse += impulse


@kernel
def advance_freely(w: World, tree: Tree, duration: float) -> float:
    """The factors, and the next speeds under gravity, outer loads and the dofs' torques alone.

    Returns the fastest spin of a body.
    """
    bodies, outward, squared_spin = w.bodies, tree.outward, 0.0
    for b in outward:
        body = bodies[b]
        load_velocity_products(w, body, duration)
        body.articulated = inertia_about_origin(body.mass, body.center, body.inertia)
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
    for n in range(len(outward) - 1, -1, -1):
        _eliminate(w, bodies[outward[n]], duration)
    spread_impulses(w, tree)
    return math.sqrt(squared_spin)
