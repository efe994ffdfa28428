"""Through pylibfranka: a step in torque, a recovery, and the other requests. It prints what it saw."""

import json
import sys

import numpy as np
import pylibfranka as franka

seen = {}
robot = franka.Robot(sys.argv[1], franka.RealtimeConfig.kIgnore)


def push(torque):
    control = robot.start_torque_control()
    for cycle in range(10):
        state, _ = control.readOnce()
        torques = franka.Torques([torque if cycle >= 3 else 0.0] + [0.0] * 6)
        torques.motion_finished = cycle == 9
        control.writeOnce(torques)
    return state


def refusal(action):
    try:
        action()
    except (franka.ControlException, franka.CommandException) as error:
        return f"{type(error).__name__}: {error}"


seen["step"] = refusal(lambda: push(1.1))
seen["mode"] = robot.read_once().robot_mode.name
seen["unrecovered"] = refusal(lambda: push(0.0))
robot.automatic_error_recovery()
state = push(0.9)
seen["recovered"] = state.tau_J_d[0], state.control_command_success_rate

target = np.add(state.q, 0.02).tolist()
handler = franka.AsyncPositionControlHandler
settings = handler.Configuration(maximum_joint_velocities=[0.5] * 7, goal_tolerance=1e-4)
planner = handler.configure(robot, settings).handler
planner.set_joint_position_target(handler.JointPositionTarget(joint_positions=target))
while (status := planner.get_target_feedback(robot.read_once()).status.name) == "kExecuting":
    pass
planner.stop_control()
seen["planned"] = status, float(np.abs(np.subtract(robot.read_once().q, target)).max())

seen["too_stiff"] = refusal(lambda: robot.set_joint_impedance([20000.0] * 7))
robot.set_load(0.5, [0.01, 0.02, 0.03], [0.001, 0, 0, 0, 0.002, 0, 0, 0, 0.003])
robot.set_EE([0, 1, 0, 0, -1, 0, 0, 0, 0, 0, 1, 0, 0.01, 0.02, 0.03, 1])
while (state := robot.read_once()).NE_T_EE[12] == 0:
    pass
model = robot.load_model()
seen["model"] = {
    "q": state.q,
    "pose": state.O_T_EE,
    "mass": model.mass(state),
    "gravity": model.gravity(state),
}
seen["model"]["jacobian"] = model.zero_jacobian(state)
print(json.dumps(seen))
