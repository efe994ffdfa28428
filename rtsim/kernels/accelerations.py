"""Forward dynamics on request, outside the tick."""

import math

from rtsim.compiler.jit import inline
from rtsim.compiler.records import Array
from rtsim.compiler.simd import Vec3, cross, dot
from rtsim.kernels.algebra import velocity_at, zero6
from rtsim.kernels.constraints import apply_solution
from rtsim.kernels.contact.impulses import row_speed
from rtsim.kernels.contact.system import add_row, solve_system, start_system
from rtsim.kernels.delassus import assemble
from rtsim.kernels.dynamics import advance_freely
from rtsim.kernels.joint_rows import add_couplings, loop_ends
from rtsim.kernels.world import Body, Tree, World

STIFFNESS = 1e5  # of the damper that stands for a coupling, over its inertia
REFINEMENTS = 20  # each moves the dampers' centres to the last result


@inline
def _coasting_velocity(body: Body, point: Vec3) -> Vec3:
    """Of a point, after a unit of time at its present rate of change, if no joint's speed changed."""
    velocity = velocity_at(body.twist, point)
    return velocity - velocity_at(body.bias, point) - cross(body.twist.angular, velocity)


@inline
def _keep_couplings(w: World, index: int, tree: Tree) -> None:
    problem, w.row_count, w.island[0] = w.problem, 0, index
    add_couplings(w, tree)
    problem.patches, problem.rows = w.patches[:0], w.rows[: w.row_count]
    for m in range(len(tree.mimics)):
        row = problem.rows[m]
        row.target = w.dofs[row.first.dof].speed + row.second.direct * w.dofs[row.second.dof].speed
    for n, loop in enumerate(tree.loops):
        point, other_point = loop_ends(w, loop)
        wanted = _coasting_velocity(w.bodies[loop.body], point)
        wanted -= _coasting_velocity(w.bodies[loop.other], other_point)
        for k in range(3):
            row = problem.rows[len(tree.mimics) + 3 * n + k]
            row.target = dot(row.first.wrench.linear, wanted)
    assemble(w, w.island[:1])  # couplings always have room
    for row in problem.rows:
        row.impulse, row.held = 0.0, row.lower < row.upper
        row.stiffness = row.held * STIFFNESS / row.mobility
    for _ in range(REFINEMENTS):
        problem.work = 0
        if not start_system(problem):
            break
        for row in problem.rows:
            add_row(problem, row, row.stiffness, row.impulse + row.stiffness * (row.target - row.free))
        solve_system(problem)
        for row in problem.rows:
            row.impulse -= (row_speed(problem, row) - row.target) * row.stiffness
    apply_solution(w, w.island[:1])


def forward_dynamics(worlds: Array[World], index: int, values: Array[float]) -> bool:
    """Replace the torques of the tree's first joints by their accelerations, if they are all finite."""
    for value in values:
        if not math.isfinite(value):
            return False
    w = worlds[0]
    tree = w.trees[index]
    for j, joint in enumerate(tree.joints):
        dof = w.dofs[joint.dof]
        spring = joint.stiffness * (joint.rest - w.q[tree.first_joint + j])
        dof.torque, dof.added_inertia = spring + (values[j] if j < len(values) else 0.0), joint.armature
    for load in w.loads:
        load.wrench = load.brace = zero6()
    for dof in w.dofs[tree.first_dof : tree.end_dof]:
        dof.half_change = 0.0
    advance_freely(w, tree, 1.0)
    if len(tree.mimics) or len(tree.loops):
        _keep_couplings(w, index, tree)
    for j in range(len(values)):
        dof = w.dofs[tree.joints[j].dof]
        values[j] = dof.next_speed - dof.speed
    return True
