"""The articulated-body algorithm, split into a factorization and a solve that reuses it."""

from rtsim.kernels.algebra import apply6, inertia_about_origin, inertial_wrench, plus_outer, sum6, zero6
from rtsim.kernels.jit import inline, kernel
from rtsim.kernels.simd import cross, dot, spatial
from rtsim.kernels.world import NONE, Tree, World

MIN_INERTIA = 1e-12  # stands in where a motion moves no mass at all, such as a point mass turning
MIDPOINT_ITERATIONS = 2
MIN_SPIN = 1e-6  # rad/s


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
            inverse = 1.0 / max(dot(momentum, dof.motion) + dof.added_inertia, MIN_INERTIA)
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
def advance_freely(w: World, tree: Tree, duration: float) -> None:
    """The next speeds under gravity, outer loads and the dofs' torques alone."""
    for body in w.bodies[tree.first_body : tree.end_body]:
        body.impulse, body.next_twist = body.bias_wrench * -duration, body.twist
    for dof in w.dofs[tree.first_dof : tree.end_dof]:
        dof.impulse, dof.next_speed = dof.torque * duration, dof.speed
    for load in w.loads:
        if tree.first_body <= load.body < tree.end_body:
            w.bodies[load.body].impulse += load.wrench * duration
    _gather_impulses(w, tree)
    spread_impulses(w, tree)


@inline
def _spins(w: World, tree: Tree) -> bool:
    spin = w.bodies[tree.first_body].next_twist.angular
    return dot(spin, spin) > MIN_SPIN**2


@inline
def _keep_spin_energy(w: World, tree: Tree) -> None:
    """Take a lone body's gyroscopic torque at mid-tick. Taken at the start, it would spin the body up."""
    body = w.bodies[tree.first_body]
    for _ in range(MIDPOINT_ITERATIONS):
        omega, velocity = (body.twist.angular + body.next_twist.angular) * 0.5, body.twist.linear
        bias = spatial(body.bias.angular, cross(velocity, omega) - w.gravity)
        body.bias_wrench = inertial_wrench(
            body.mass, body.center, body.inertia, spatial(omega, velocity), bias
        )
        advance_freely(w, tree, w.dt)


@kernel
def free_motion(w: World) -> None:
    for tree in w.trees:
        factorize(w, tree)
        advance_freely(w, tree, w.dt)
        if tree.is_floating and tree.end_body == tree.first_body + 1 and _spins(w, tree):
            _keep_spin_energy(w, tree)
