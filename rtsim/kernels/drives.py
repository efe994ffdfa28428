"""PD drives. Their damping acts on the speed at the end of the tick, and any gains are stable.

Whether a drive saturates then depends on the result. It is guessed, checked, and the tick solved again
where the guess was wrong.
"""

from rtsim.compiler.jit import inline, kernel
from rtsim.kernels.algebra import clip
from rtsim.kernels.dynamics import MIN_INERTIA, advance_freely
from rtsim.kernels.world import DQ, KD, KP, TAU, Joint, Q, Tree, World

# The pieces of a drive's law: its effort and its torque-speed limit, each way, with the PD law between
AT_MIN, BACKWARD, FOLLOWING, FORWARD, AT_MAX, FROZEN = range(-2, 4)

# Of kp dt² / inertia: the square of the angle by which a joint's ringing advances in a tick
SOFT = 1e-3  # stable as it is, unless other joints make it 4,000 times lighter
RESOLVED, UNRESOLVED = 0.25, 1.0


@inline
def drive_torque(joint: Joint, change: float) -> tuple[float, int, int]:
    """For this change of speed: the torque, its piece of the law, and the piece if effort were no limit."""
    wanted = joint.demand - joint.kd * change
    able = clip(wanted, joint.backward - joint.fall * change, joint.forward - joint.fall * change)
    inner = FORWARD if able < wanted else BACKWARD if able > wanted else FOLLOWING
    piece = AT_MAX if able > joint.max_torque else AT_MIN if able < joint.min_torque else inner
    return clip(able, joint.min_torque, joint.max_torque), piece, inner


@kernel
def weigh_joints(w: World, tree: Tree) -> None:
    """Before the tree's first tick; each tick then does it for the next."""
    for joint in tree.joints:
        w.dofs[joint.dof].added_inertia = joint.armature
    advance_freely(w, tree, 0.0)
    for joint in tree.joints:
        joint.inertia = w.dofs[joint.dof].link_inertia + joint.armature


@inline
def _stable_gains(kp: float, kd: float, inertia: float, dt: float) -> tuple[float, float]:
    """The gains on the speed at the end of the tick, and on its change during the tick.

    A spring that acts at the start of the tick is stable while kp dt² < 4 inertia + 2 kd dt. A gain on the
    change of speed stands for inertia: it makes up what kd lacks, whatever the other joints do, and takes no
    energy. Ringing that is too fast for the tick would be false, so there the spring acts on the position at
    the end of the tick instead. That is a kd of kp dt, and it settles even through the effort limit.
    """
    squared_phase = kp * dt * dt / max(inertia, MIN_INERTIA)
    if squared_phase < SOFT:
        return kd, 0.0
    kd = max(kd, kp * dt * clip((squared_phase - RESOLVED) / (UNRESOLVED - RESOLVED), 0.0, 1.0))
    return kd, max(0.5 * kp * dt - kd, 0.0)


@kernel
def plan_drives(w: World) -> None:
    commands = w.commands
    for j, joint in enumerate(w.joints):
        kp, kd, on_change = joint.kp_scale * commands[KP, j], joint.kd_scale * commands[KD, j], 0.0
        if kd < kp * w.dt:
            kd, on_change = _stable_gains(kp, kd, joint.inertia, w.dt)
        joint.demand = commands[TAU, j] + kp * (commands[Q, j] - w.q[j]) + kd * (commands[DQ, j] - w.dq[j])
        joint.servo_damping, joint.kd = kd, kd + on_change
        joint.max_torque, joint.min_torque = joint.effort, -joint.effort
        joint.is_watched = False
        joint.mode = drive_torque(joint, 0.0)[1]


@inline
def _law(joint: Joint) -> tuple[float, float]:
    """The torque if the speed stays as it is, and its fall for each unit that the speed rises."""
    if joint.mode == FOLLOWING:
        return joint.demand, joint.kd
    if joint.mode == FROZEN:
        return joint.torque, 0.0
    if abs(joint.mode) == FORWARD:
        return joint.forward if joint.mode == FORWARD else joint.backward, joint.fall
    return joint.max_torque if joint.mode == AT_MAX else joint.min_torque, 0.0


@kernel
def load_drives(w: World) -> None:
    for j, joint in enumerate(w.joints):
        dof, (torque, fall) = w.dofs[joint.dof], _law(joint)
        spring = joint.stiffness * (joint.rest - w.q[j])
        dof.torque = torque - joint.kept_torque - joint.damping * dof.speed + spring
        # A quarter makes a spring of any stiffness stable, and takes none of its energy.
        implicit = fall + joint.damping + 0.25 * w.dt * joint.stiffness
        dof.added_inertia = joint.armature - joint.kept_armature + w.dt * implicit


@kernel
def review_drives(w: World, freeze: bool) -> bool:
    """Record each drive's torque, and say whether every guess was right.

    With `freeze`, all drives keep that torque in the next solve, so that none can exceed its effort.
    """
    right = True
    for joint in w.joints:
        dof = w.dofs[joint.dof]
        joint.torque, piece, inner = drive_torque(joint, dof.next_speed - dof.speed)
        if piece * joint.mode < 0:  # the answer lies between the two
            piece = inner if inner * joint.mode > 0 else FOLLOWING
        right &= piece == joint.mode
        joint.mode = FROZEN if freeze else piece
    return right
