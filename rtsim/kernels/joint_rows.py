"""Joint limits, dry joint friction, mimic joints and closed loops, as rows of the constraint problem."""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Vec3, cross, dot
from rtsim.kernels.algebra import apply3, clip, velocity_at, wrench_of, zero6
from rtsim.kernels.contact.problem import Row
from rtsim.kernels.redundancy import release_redundant_rows
from rtsim.kernels.world import (
    FRICTION,
    IN_DOUBT,
    LOWER,
    MIMIC,
    NONE,
    ROWS_PER_JOINT,
    UPPER,
    Body,
    LoopClosure,
    Tree,
    World,
)

NEAR_LIMIT = 1e-3  # rad or m; a limit that a joint may come this near to has a row


@kernel
def _add_row(w: World, memory: int, dof: int, target: float, lower: float, upper: float) -> Row:
    """A row on one dof's speed."""
    row = w.rows[w.row_count]
    w.row_count += 1
    row.memory, row.target, row.error, row.lower, row.upper = memory, target, 0.0, lower, upper
    row.impulse = row.saved = clip(w.row_impulses[memory], lower, upper)
    row.first.dof, row.first.direct, row.first.wrench = dof, 1.0, zero6()
    row.second.dof = NONE
    row.free = w.dofs[dof].next_speed
    return row


@inline
def loop_ends(w: World, loop: LoopClosure) -> tuple[Vec3, Vec3]:
    body, other = w.bodies[loop.body], w.bodies[loop.other]
    return (
        body.position + apply3(body.rotation, loop.point),
        other.position + apply3(other.rotation, loop.other_point),
    )


@inline
def _coasting_acceleration(body: Body, point: Vec3) -> Vec3:
    """Of a point, less gravity, if no joint's speed changed."""
    return velocity_at(body.bias, point) + cross(body.mid_twist.angular, velocity_at(body.mid_twist, point))


@inline
def _add_loop(w: World, loop: LoopClosure) -> None:
    """Its target makes up for the curvature of the two ends' paths within the tick."""
    body, other, (point, other_point) = w.bodies[loop.body], w.bodies[loop.other], loop_ends(w, loop)
    drift = (_coasting_acceleration(body, point) - _coasting_acceleration(other, other_point)) * (0.5 * w.dt)
    for k in range(3):
        axis = body.rotation[k]
        row = _add_row(w, loop.first_memory + k, body.last_dof, -dot(drift, axis), -math.inf, math.inf)
        row.error = dot(other_point - point, axis)
        row.first.direct, row.first.wrench = 0.0, wrench_of(axis, point)
        row.second.dof, row.second.direct, row.second.wrench = (
            other.last_dof,
            0.0,
            wrench_of(-axis, other_point),
        )
        row.free = dot(row.first.wrench, body.next_twist) + dot(row.second.wrench, other.next_twist)


@kernel
def add_couplings(w: World, tree: Tree) -> None:
    first_row = w.row_count
    for mimic in tree.mimics:
        follower, leader = w.joints[mimic.follower].dof, w.joints[mimic.leader].dof
        memory = ROWS_PER_JOINT * mimic.follower + MIMIC
        row = _add_row(w, memory, follower, 0.0, -math.inf, math.inf)
        row.error = mimic.multiplier * w.q[mimic.leader] + mimic.offset - w.q[mimic.follower]
        row.second.dof, row.second.direct, row.second.wrench = leader, -mimic.multiplier, zero6()
        row.free -= mimic.multiplier * w.dofs[leader].next_speed
    for loop in tree.loops:
        _add_loop(w, loop)
    if len(tree.loops):
        release_redundant_rows(w, tree, w.rows[first_row : w.row_count])


@kernel
def add_joint_rows(w: World, tree: Tree) -> None:
    dt = w.dt
    for j in range(tree.first_joint, tree.first_joint + len(tree.joints)):
        joint, memory = w.joints[j], ROWS_PER_JOINT * j
        below, above = w.q[j] - joint.lower, joint.upper - w.q[j]
        travel = 2.0 * dt * w.dofs[joint.dof].next_speed
        if below + min(travel, 0.0) < NEAR_LIMIT or joint.is_watched:
            row = _add_row(w, memory + LOWER, joint.dof, -max(below, 0.0) / dt, 0.0, math.inf)
            row.error = -min(below, 0.0)
        if above - max(travel, 0.0) < NEAR_LIMIT or joint.is_watched:
            row = _add_row(w, memory + UPPER, joint.dof, max(above, 0.0) / dt, -math.inf, 0.0)
            row.error = min(above, 0.0)
        if joint.friction > 0.0 and joint.friction_state == IN_DOUBT:
            _add_row(w, memory + FRICTION, joint.dof, 0.0, -joint.friction * dt, joint.friction * dt)


@kernel
def review_limits(w: World) -> bool:
    """Whether no joint was thrown through a limit that it seemed far from. If one was, watch it."""
    right = True
    for j, joint in enumerate(w.joints):
        q = w.q[j]
        reached = q + w.dt * w.dofs[joint.dof].next_speed
        crossed = reached < min(q, joint.lower) - 1e-6 or reached > max(q, joint.upper) + 1e-6
        if crossed and not joint.is_watched:
            joint.is_watched, right = True, False
    return right
