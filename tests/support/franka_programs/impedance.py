"""Joint impedance through pylibfranka's torque control: HOST STIFFNESS SECONDS. It turns two joints."""

import sys

import numpy as np
from pylibfranka import RealtimeConfig, Robot, Torques

robot = Robot(sys.argv[1], RealtimeConfig.kIgnore)
stiffness, seconds = map(float, sys.argv[2:])
model, start = robot.load_model(), np.array(robot.read_once().q)
gains, turn = stiffness * np.array([1, 1, 1, 1, 0.4, 0.25, 0.1]), np.array([0.1, 0, 0, 0.1, 0, 0, 0])
control, time = robot.start_torque_control(), 0.0
while time < seconds:
    state, period = control.readOnce()
    time += period.to_sec()
    target = start + turn * (1 - np.cos(np.pi * min(time / 0.3, 1))) / 2
    tau = gains * (target - state.q) - 2 * np.sqrt(gains) * state.dq + model.coriolis(state)
    last = np.array(state.tau_J_d)
    torques = Torques(tau.clip(last - 0.99, last + 0.99).tolist())
    torques.motion_finished = time >= seconds
    control.writeOnce(torques)
