"""Free motion, with the gyroscopic, Coriolis and centrifugal terms taken in the middle of the tick.

Semi-implicit Euler's speeds lag half a tick behind its positions. With those terms at v + Δv / 2 it is the
leapfrog method, which keeps energy and momentum; with them at v, a spinning tree gains or loses both. The
last tick's Δv is a good enough guess unless a body spins fast. Only then is Δv found by iteration.
"""

from rtsim.compiler.jit import inline, kernel
from rtsim.kernels.algebra import clip
from rtsim.kernels.dynamics import advance_freely
from rtsim.kernels.world import Tree, World

FAST_TURN = 0.02  # rad in a tick; up to it, the guess changes a wobble's energy by under 1e-7 in a tick
MAX_DRIFT = 1e-7  # the same share, at which the iteration stops
ROUNDING = 1e-10  # of the speeds
MAX_ITERATIONS = 40
MIN_RELAXATION = 0.05
SMOOTH_ONSET = 20.0  # m/s² or rad/s²


@inline
def _without_impacts(change: float, expected: float, dt: float) -> float:
    """A change of speed that leaps from one tick to the next is an impact, which will not recur."""
    bound = 2.0 * abs(expected) + SMOOTH_ONSET * dt
    return clip(change, -bound, bound)


@inline
def remember_changes(w: World) -> None:
    dt = w.dt
    for dof in w.dofs:
        dof.expected_change = _without_impacts(dof.next_speed - dof.speed, dof.expected_change, dt)
        dof.expected_reaction = _without_impacts(dof.next_speed - dof.free_speed, dof.expected_reaction, dt)


@inline
def forget_changes(w: World, tree: Tree) -> None:
    for dof in w.dofs[tree.first_dof : tree.end_dof]:
        dof.expected_change = dof.expected_reaction = 0.0


@kernel
def _iterate(w: World, tree: Tree, turn: float) -> None:
    """Fixed-point iteration, in the norm of kinetic energy.

    Aitken's relaxation makes it converge even where a wobble turns by two radians or more in a tick.
    """
    dofs, relaxation = w.dofs[tree.first_dof : tree.end_dof], 1.0
    for iteration in range(MAX_ITERATIONS):
        error = allowed = along = across = 0.0
        for dof in dofs:
            inertia = 1.0 / dof.inverse_inertia
            residual = 0.5 * (dof.next_speed - dof.speed + dof.expected_reaction) - dof.half_change
            error += inertia * residual**2
            allowed += inertia * ((MAX_DRIFT / turn**2 * dof.half_change) ** 2 + (ROUNDING * dof.speed) ** 2)
            along += inertia * dof.residual * (dof.residual - residual)
            across += inertia * (dof.residual - residual) ** 2
            dof.residual = residual
        if not error > allowed:
            return
        if iteration > 0 and across > 0.0:
            relaxation = clip(relaxation * along / across, MIN_RELAXATION, 1.0)
        for dof in dofs:
            dof.half_change += relaxation * dof.residual
        advance_freely(w, tree, w.dt)


@kernel
def free_motion(w: World) -> None:
    for dof in w.dofs:
        dof.half_change = 0.5 * dof.expected_change
    for tree in w.trees:
        turn = advance_freely(w, tree, w.dt) * w.dt
        if turn > FAST_TURN:
            _iterate(w, tree, turn)
    for dof in w.dofs:
        dof.free_speed = dof.next_speed
