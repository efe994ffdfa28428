"""The articulated-body algorithm, split into a factorization and a solve that reuses it."""

import math

from rtsim.kernels.algebra import (
    apply6,
    cross_motion,
    inertia_about_origin,
    inertial_wrench,
    plus_outer,
    sum6,
    zero3,
    zero6,
)
from rtsim.kernels.jit import inline, kernel
from rtsim.kernels.simd import cross, dot, spatial
from rtsim.kernels.world import NONE, Tree, World

MIN_INERTIA = 1e-12  # stands in where a motion moves no mass at all, such as a point mass turning


@kernel
def factorize(w: World, tree: Tree) -> None:
    bodies, dofs = w.bodies, w.dofs
    for body in bodies[tree.first_body : tree.end_body]:
        body.articulated = inertia_about_origin(body.mass, body.center, body.inertia)
    for load in w.loads:
        if tree.first_body <= load.body < tree.end_body:
            bodies[load.body].articulated = plus_outer(bodies[load.body].articulated, load.brace, load.brace)
    for n in range(len(tree.outward) - 1, -1, -1):
        body = bodies[tree.outward[n]]
        inertia = body.articulated
        for d in range(body.end_dof - 1, body.first_dof - 1, -1):
            dof = dofs[d]
            momentum = apply6(inertia, dof.motion)
            dof.link_inertia = dot(momentum, dof.motion)
            inverse = 1.0 / max(dof.link_inertia + dof.added_inertia, MIN_INERTIA)
            gain = momentum * inverse
            dof.inverse_inertia, dof.gain = inverse, gain
            inertia = plus_outer(inertia, -gain, momentum)
        if body.parent != NONE:
            parent = bodies[body.parent]
            parent.articulated = sum6(parent.articulated, inertia)


@inline
def _gather_impulses(w: World, tree: Tree) -> None:
    """From the leaves to the root: take up the bodies' and dofs' `impulse`."""
    bodies, dofs = w.bodies, w.dofs
    for n in range(len(tree.outward) - 1, -1, -1):
        body = bodies[tree.outward[n]]
        impulse = body.impulse
        for d in range(body.end_dof - 1, body.first_dof - 1, -1):
            dof = dofs[d]
            taken = dof.impulse + dot(dof.motion, impulse)
            dof.own_change = taken * dof.inverse_inertia
            impulse -= dof.gain * taken
        if body.parent != NONE:
            bodies[body.parent].impulse += impulse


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


@kernel
def load_velocity_products(w: World, tree: Tree, duration: float) -> float:
    """Give each body the impulse of gravity and of its own motion. Returns the fastest spin."""
    bodies, dofs, squared_spin = w.bodies, w.dofs, 0.0
    for b in tree.outward:
        body = bodies[b]
        if body.parent == NONE:
            twist = body.twist
            for dof in dofs[body.first_dof : body.end_dof]:
                twist += dof.motion * dof.half_change
            # The root's speeds are those of its moving origin, hence the cross product.
            bias = spatial(zero3(), cross(twist.linear, twist.angular) - w.gravity)
        else:
            parent, dof = bodies[body.parent], dofs[body.first_dof]
            own = dof.motion * (dof.speed + dof.half_change)
            twist, bias = parent.mid_twist + own, parent.bias + cross_motion(parent.mid_twist, own)
        body.mid_twist, body.bias, body.next_twist = twist, bias, body.twist
        body.impulse = inertial_wrench(body.mass, body.center, body.inertia, twist, bias) * -duration
        squared_spin = max(squared_spin, dot(twist.angular, twist.angular))
    return math.sqrt(squared_spin)


@kernel
def advance_freely(w: World, tree: Tree, duration: float) -> float:
    """The next speeds under gravity, outer loads and the dofs' torques alone. Returns the fastest spin."""
    spin = load_velocity_products(w, tree, duration)
    for dof in w.dofs[tree.first_dof : tree.end_dof]:
        dof.impulse, dof.next_speed = dof.torque * duration, dof.speed
    for load in w.loads:
        if tree.first_body <= load.body < tree.end_body:
            w.bodies[load.body].impulse += load.wrench * duration
    _gather_impulses(w, tree)
    spread_impulses(w, tree)
    return spin
