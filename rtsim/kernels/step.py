"""The tick."""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.compiler.stages import run_stage
from rtsim.kernels.collision.ground import collide_ground
from rtsim.kernels.collision.manifolds import clear_manifolds, remember_manifolds
from rtsim.kernels.collision.speculation import reset_speculative_margins, review_speculative_margins
from rtsim.kernels.constraints import count_solves, solve_constraints
from rtsim.kernels.drives import load_drives, plan_drives, review_drives, weigh_joints
from rtsim.kernels.dry_friction import load_friction, plan_friction, review_friction
from rtsim.kernels.faults import act_on_events, settle_commit
from rtsim.kernels.joint_rows import review_limits
from rtsim.kernels.kinematics import update_kinematics
from rtsim.kernels.loads import plan_loads
from rtsim.kernels.midpoint import forget_changes, free_motion, remember_changes
from rtsim.kernels.rotation import turned
from rtsim.kernels.sensors import measure_forces, measure_motion, measure_on_stand, publish_readings
from rtsim.kernels.shifts import apply_shifts
from rtsim.kernels.world import NONE, World

PASSES = 4  # solves of one tick, at most; the second is already rare
DIVERGED_SPEED = 1e6
REFRESH, KINEMATICS, COLLIDE, SETTLE = -1, -2, -3, -4  # instead of a number of ticks
DIVERGED, OUT_OF_ROOM = -1, -2


@inline
def _diverged_body(w: World) -> int:
    worst, max_speed = NONE, DIVERGED_SPEED
    for dof in w.dofs:
        if not abs(dof.next_speed) <= max_speed and max_speed == max_speed:  # the first NaN beats any speed
            worst, max_speed = dof.body, abs(dof.next_speed)
    return worst


@inline
def _integrate(w: World) -> None:
    """Semi-implicit Euler."""
    for j, joint in enumerate(w.joints):
        dof = w.dofs[joint.dof]
        w.q[j] += w.dt * dof.next_speed
        joint.last_speed, w.dq[j], w.tau[j] = w.dq[j], dof.next_speed, joint.torque
        joint.inertia = dof.link_inertia + joint.armature
    remember_changes(w)
    if w.advance_motors:
        run_stage(w.advance_motors, w)
    for tree in w.trees:
        twist = w.bodies[tree.first_body].next_twist
        tree.velocity, tree.angular_velocity = twist.linear, twist.angular
        tree.position += twist.linear * w.dt
        tree.quaternion_w, tree.quaternion_v = turned(
            tree.quaternion_w, tree.quaternion_v, twist.angular * w.dt
        )
    w.tick += 1


@inline
def _collide(w: World) -> None:
    clear_manifolds(w.collider, w.tick)
    collide_ground(w)
    if w.pair_collision:
        run_stage(w.pair_collision, w)


@inline
def _review(w: World, is_last: bool) -> bool:
    return (
        review_drives(w, is_last)
        & review_friction(w, is_last)
        & review_limits(w)
        & review_speculative_margins(w)
    )


@inline
def _find_next_speeds(w: World) -> None:
    """Saturation, dry friction, and the limits and shapes in reach are guessed. A miss costs a pass."""
    plan_drives(w)
    if w.plan_motors:
        run_stage(w.plan_motors, w)
    plan_friction(w)
    plan_loads(w)
    if w.plan_hands:
        run_stage(w.plan_hands, w)
    reset_speculative_margins(w)
    for passes_left in range(PASSES - 1, -1, -1):
        load_drives(w)
        load_friction(w)
        free_motion(w)
        _collide(w)
        solve_constraints(w)
        if passes_left == 0 or _review(w, passes_left == 1):
            break


@kernel
def _refresh(w: World) -> None:
    """Bring what follows from the state up to date, after Python has assigned to it."""
    measure_motion(w)
    for index, tree in enumerate(w.trees):
        if tree.was_placed:
            tree.was_placed = False
            forget_changes(w, tree)
            weigh_joints(w, tree)
            measure_on_stand(w, index)
    if w.collider.is_probing:
        clear_manifolds(w.collider, w.tick)
        run_stage(w.pair_collision, w)
    publish_readings(w, True)


def step(worlds: Array[World], ticks: int) -> int:
    """Returns the ticks that are left when a fault's queue has starved, or a failure.

    After a failure the state is as it was before that tick, and `culprit` is the body at fault.
    """
    w = worlds[0]
    if ticks == SETTLE:
        settle_commit(w)
    elif ticks < 0:
        update_kinematics(w)
    if ticks == REFRESH:
        _refresh(w)
    if ticks == COLLIDE:
        _collide(w)
    for ticks_left in range(ticks, 0, -1):
        if w.tick >= w.next_event and not act_on_events(w):
            return ticks_left
        _find_next_speeds(w)
        w.culprit = _diverged_body(w)
        if w.culprit != NONE:
            return DIVERGED
        w.culprit = w.collider.overflowed
        if w.culprit != NONE:
            return OUT_OF_ROOM
        count_solves(w)
        remember_manifolds(w)
        measure_forces(w)
        if w.feel_hands:
            run_stage(w.feel_hands, w)
        _integrate(w)
        apply_shifts(w)
        update_kinematics(w)
        measure_motion(w)
        publish_readings(w, False)
    return 0
