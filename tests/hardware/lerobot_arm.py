"""Calibrates, configures and moves an arm through LeRobot's bus, in the steps that its follower arms take."""

import sys
import time

from lerobot.motors import Motor, MotorCalibration, MotorNormMode
from lerobot.motors.dynamixel import DynamixelMotorsBus
from lerobot.motors.feetech import FeetechMotorsBus

JOINTS = "shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"

kind, port, degrees = sys.argv[1:]
make, model = (FeetechMotorsBus, "sts3215") if kind == "feetech" else (DynamixelMotorsBus, "xm430-w350")
bus = make(port, {name: Motor(id_, model, MotorNormMode.DEGREES) for id_, name in enumerate(JOINTS, 1)})
bus.connect()
offsets = bus.set_half_turn_homings()
bus.write_calibration(
    {name: MotorCalibration(bus.motors[name].id, 0, offsets[name], 847, 3247) for name in JOINTS}
)
assert bus.is_calibrated
with bus.torque_disabled():
    bus.configure_motors()
    if kind == "feetech":
        for name in JOINTS:
            bus.write("P_Coefficient", name, 16)
        bus.write("Max_Torque_Limit", "gripper", 500)

goal = dict.fromkeys(JOINTS, 0.0) | {"shoulder_pan": float(degrees), "elbow_flex": -30.0, "gripper": 20.0}
for _ in range(1000):
    bus.sync_write("Goal_Position", goal)
    time.sleep(1 / 30)
    present, speeds = bus.sync_read("Present_Position"), bus.sync_read("Present_Velocity")
    if all(abs(present[name] - goal[name]) < 6 and speeds[name] == 0 for name in JOINTS):
        print("arrived")
        break
bus.disconnect(disable_torque=False)
