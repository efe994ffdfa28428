"""Dry joint friction, where it is plain that a joint will go on sticking or sliding.

Sliding is then a constant torque, and sticking a huge inertia around the impulse that holds the joint. Both
cost next to nothing. A joint that is in doubt, or whose guess proves wrong, gets a row of its own.
"""

import math

from rtsim.compiler.jit import kernel
from rtsim.kernels.world import FRICTION, IN_DOUBT, ROWS_PER_JOINT, SLIDING, STICKING, World

COMPLIANCE = 1e-7  # rad/s or m/s, at which a sticking joint moves if its load changes by the whole friction
AT_REST = 1e-5  # rad/s or m/s; a hundred times COMPLIANCE
SAFE_SHARE = 0.95  # of the friction; a joint that holds more is about to slip


@kernel
def plan_friction(w: World) -> None:
    for j in w.friction_loss_joints:
        joint, speed = w.joints[j], w.dq[j]
        joint.held_impulse = w.row_impulses[ROWS_PER_JOINT * j + FRICTION]
        if abs(speed) < AT_REST:
            joint.friction_state = (
                STICKING if abs(joint.held_impulse) < SAFE_SHARE * joint.friction * w.dt else IN_DOUBT
            )
        else:
            goes_on = (3.0 * speed - 2.0 * joint.last_speed) * speed > 0.0
            joint.friction_state = (
                SLIDING if goes_on and abs(joint.held_impulse) == joint.friction * w.dt else IN_DOUBT
            )


@kernel
def load_friction(w: World) -> None:
    for j in w.friction_loss_joints:
        joint = w.joints[j]
        dof = w.dofs[joint.dof]
        if joint.friction_state == SLIDING:
            dof.torque -= math.copysign(joint.friction, dof.speed)
        elif joint.friction_state == STICKING:
            inertia = joint.friction * w.dt / COMPLIANCE
            dof.torque += (joint.held_impulse - inertia * dof.speed) / w.dt
            dof.added_inertia += inertia


@kernel
def review_friction(w: World, doubt_all: bool) -> bool:
    """Whether every guess was right."""
    right = True
    for j in w.friction_loss_joints:
        joint = w.joints[j]
        dof, limit = w.dofs[joint.dof], joint.friction * w.dt
        if joint.friction_state != IN_DOUBT:
            sticks = joint.friction_state == STICKING
            impulse = (
                joint.held_impulse - limit / COMPLIANCE * dof.next_speed
                if sticks
                else -math.copysign(limit, dof.speed)
            )
            w.row_impulses[ROWS_PER_JOINT * j + FRICTION] = impulse
            wrong = abs(impulse) > limit if sticks else dof.next_speed * dof.speed < 0.0
            right &= not wrong
            if wrong or doubt_all:
                joint.friction_state = IN_DOUBT
    return right
