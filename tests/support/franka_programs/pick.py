"""Through franky: HOST FORCE. It picks up a block that lies 4 cm below the fingers."""

import sys

from franky import Affine, CartesianMotion, Gripper, JointMotion, RealtimeConfig, ReferenceType, Robot

robot, gripper = Robot(sys.argv[1], realtime_config=RealtimeConfig.Ignore), Gripper(sys.argv[1])
robot.relative_dynamics_factor = 0.2
robot.move(JointMotion([0.0] * 6 + [-0.1], ReferenceType.Relative))
robot.move(CartesianMotion(Affine([0.45, 0.0, 0.02], [1.0, 0.0, 0.0, 0.0])))
print(gripper.grasp(0.04, 0.1, float(sys.argv[2])), gripper.is_grasped, round(gripper.width, 3))
robot.move(CartesianMotion(Affine([0.0, 0.0, -0.05]), ReferenceType.Relative))
