"""Real motors: current-loop lag, the torque-speed limit, heating, backlash, and faults of strength.

With backlash a rotor is either on a flank, where it is armature like any other, or alone in the play.
"""

import math

from rtsim.compiler.jit import inline
from rtsim.kernels.algebra import clip
from rtsim.kernels.devices import Motor
from rtsim.kernels.drives import drive_torque
from rtsim.kernels.world import KP, Joint, World

MIN_ARMATURE = 1e-6  # share that stays with a link whose rotor is free, in case the link has no inertia


@inline
def _lag(joint: Joint, motor: Motor, torque: float) -> None:
    """The current follows the demand, clipped to the effort, from the last tick's `torque`."""
    share, rest = motor.response * motor.strength, (1.0 - motor.response) * torque
    reach = share * joint.effort if share > 0.0 else 0.0
    gain = share * motor.torque_scale
    joint.demand, joint.kd = rest + gain * joint.demand, gain * joint.kd
    joint.max_torque, joint.min_torque = rest + reach, rest - reach


@inline
def _bound(joint: Joint, motor: Motor, speed: float) -> None:
    if motor.derating > 0.0:
        limit = joint.effort * clip((motor.hottest - motor.temperature) * motor.derating, 0.0, 1.0)
        joint.max_torque, joint.min_torque = (
            clip(joint.max_torque, -limit, limit),
            clip(joint.min_torque, -limit, limit),
        )
    if motor.droop > 0.0:
        joint.fall = joint.effort * motor.droop
        stall = joint.effort + joint.fall * motor.corner_speed
        joint.forward, joint.backward = stall - joint.fall * speed, -stall - joint.fall * speed


@inline
def _engage(joint: Joint, motor: Motor, link_speed: float, dt: float) -> None:
    """Decide whether the gears touch at the end of the tick, and hand the link its share."""
    rotor = joint.armature
    eased = rotor / (rotor + dt * joint.fall)
    alone = clip(
        joint.demand * rotor / (rotor + dt * joint.kd), joint.backward * eased, joint.forward * eased
    )
    alone = clip(alone, joint.min_torque, joint.max_torque)
    play = motor.play + dt * (motor.speed + dt * alone / rotor - link_speed - motor.link_change)
    motor.side = math.copysign(1.0, play) if abs(play) >= motor.half_play else 0.0
    if motor.side == 0.0:
        joint.demand = joint.max_torque = joint.min_torque = joint.kept_torque = alone
        joint.kd, joint.kept_armature = 0.0, rotor * (1.0 - MIN_ARMATURE)
    else:
        motor.slack_speed = (motor.side * motor.half_play - motor.play) / dt
        jump = link_speed + motor.slack_speed - motor.speed
        joint.demand -= joint.kd * jump
        joint.forward -= joint.fall * jump
        joint.backward -= joint.fall * jump
        joint.kept_torque, joint.kept_armature = rotor * jump / dt, 0.0


def plan_motors(w: World) -> None:
    for j, motor in enumerate(w.motors):
        joint, link_speed = w.joints[j], w.dq[j]
        speed = motor.speed if motor.half_play > 0.0 else link_speed
        # The drive's loop closes on its encoder, which is on the rotor.
        joint.demand -= joint.kp_scale * w.commands[KP, j] * (motor.play + motor.offset)
        joint.demand -= joint.servo_damping * (speed - link_speed)
        _lag(joint, motor, w.tau[j])
        _bound(joint, motor, speed)
        if motor.half_play > 0.0:
            _engage(joint, motor, link_speed, w.dt)
        joint.mode = drive_torque(joint, 0.0)[1]


def advance_motors(w: World) -> None:
    for j, motor in enumerate(w.motors):
        joint, link_speed = w.joints[j], w.dq[j]
        steady = motor.ambient + motor.heating * joint.torque * joint.torque
        motor.temperature += motor.cooling * (steady - motor.temperature)
        if motor.half_play > 0.0:
            # An impact of the gears says nothing of how the link goes on.
            steadily = motor.side == 0.0 or motor.slack_speed == 0.0 == motor.speed - joint.last_speed
            motor.link_change = link_speed - joint.last_speed if steadily else 0.0
            if motor.side == 0.0:
                motor.speed += w.dt * joint.torque / joint.armature
                motor.play = clip(
                    motor.play + w.dt * (motor.speed - link_speed), -motor.half_play, motor.half_play
                )
            else:
                motor.speed, motor.play = link_speed + motor.slack_speed, motor.side * motor.half_play
