"""Contacts that the joints can hardly move, which yield as real ones do.

Near a singular pose, rigid mechanics asks for any force to stop a motion of micrometres. So a contact bears
at most a multiple of what the island's loads and momentum explain, and sinks under more. That multiple rises
with its depth, so a true wedge still holds. Shapes that were placed deep in each other have only guesses for
normals. Where those wedge, they keep no more than the load of a press fit.
"""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.compiler.simd import vec3
from rtsim.kernels.contact.impulses import gather_changes, restore, save
from rtsim.kernels.contact.problem import PRELOAD, UNREACHABLE, Patch
from rtsim.kernels.contact.sweeps import sweep
from rtsim.kernels.world import NONE, Tree, World

LEVERAGE = 10.0  # at the surface
HARDENING = 1e-5  # m; each such depth adds as much again
BURIED_LEVERAGE = 4.0  # of all buried contacts together
BURIED = 1e-4  # m; a shallower overlap may be a press fit
MAX_GIVE = 1e-3  # m; a deeper overlap is buried, however it came about
MIN_LOAD = 4.0 * PRELOAD  # m/s², for each unit of the island's mass; no contact yields under less
MIN_REACH = 0.1  # m
SWEEPS = 50
TOLERANCE = 1e-7  # m/s


@inline
def _is_buried(w: World, patch: Patch) -> bool:
    if patch.depth <= BURIED:
        return False
    was_buried = w.collider.manifolds[patch.manifold].placed_gap < -BURIED
    return was_buried or patch.depth > patch.allowed_depth + MAX_GIVE


@inline
def _moving_mass(w: World, tree: Tree) -> tuple[float, float]:
    """Of its links, and of its rotors. A rotor counts as a mass at the reach of its link."""
    links = rotors = 0.0
    for body in w.bodies[tree.first_body : tree.end_body]:
        if body.last_dof != NONE:
            links += body.mass
        if body.joint != NONE:
            lever = 1.0 if body.is_prismatic else max(body.reach, MIN_REACH)
            rotors += w.joints[body.joint].armature / lever**2
    return links, rotors


@inline
def _explained_impulse(w: World, island: Array[int]) -> tuple[float, float]:
    """With the least at which a contact yields.

    Impulses that change the speeds by Δv give a mass m a momentum of at most √(m Δvᵀ M Δv).
    """
    problem, links, rotors, square = w.problem, 0.0, 0.0, 0.0
    for index in island:
        own_links, own_rotors = _moving_mass(w, w.trees[index])
        links, rotors = links + own_links, rotors + own_rotors
    gather_changes(problem)
    for slot in range(problem.size):
        square += problem.changes[slot] ** 2 / problem.inverse_inertia[slot]
    return math.sqrt((links + rotors) * square), links * MIN_LOAD * w.dt


@inline
def _limit_loads(w: World, explained: float, least: float) -> float:
    """Returns the share of the solution that is within the limits."""
    buried_load, buried_count, share = 0.0, 0, 1.0
    for patch in w.problem.patches:
        if _is_buried(w, patch) and patch.wrench.linear.z > 0.0:
            buried_load, buried_count = buried_load + patch.wrench.linear.z, buried_count + 1
    is_wedged = buried_load > max(BURIED_LEVERAGE * explained, least)
    for patch in w.problem.patches:
        if _is_buried(w, patch):
            patch.max_load = least / buried_count if is_wedged else max(BURIED_LEVERAGE * explained, least)
        else:
            sunk, at_surface = max(patch.depth - patch.allowed_depth, 0.0), max(LEVERAGE * explained, least)
            patch.max_load = at_surface * (1.0 + sunk / HARDENING)
            if patch.wrench.linear.z > at_surface:
                patch.allowed_depth = UNREACHABLE  # it needs its depth, so that must not be recovered from
        if patch.wrench.linear.z > patch.max_load:
            share = min(share, patch.max_load / patch.wrench.linear.z)
    return share


@kernel
def _yield(w: World, island: Array[int]) -> None:
    explained, least = _explained_impulse(w, island)
    problem, share = w.problem, _limit_loads(w, explained, least)
    if share < 1.0:
        for patch in problem.patches:
            for contact in patch.contacts:
                contact.target = vec3(0.0, 0.0, min(contact.target.z, 0.0))
        save(problem)
        restore(problem, share)
        problem.residual = 0.0
        sweep(problem, SWEEPS, TOLERANCE, 0.0)


@inline
def yield_wedges(w: World, island: Array[int]) -> None:
    """Call it on a solved island."""
    tree, is_suspect = w.trees[island[0]], False
    root_mass = w.bodies[tree.first_body].mass if tree.is_floating else 0.0
    for patch in w.problem.patches:
        is_heavy = patch.wrench.linear.z > MIN_LOAD * w.dt * max(patch.link_mass, root_mass)
        is_suspect |= is_heavy or _is_buried(w, patch)
    if is_suspect and not w.problem.is_elastic:
        _yield(w, island)
