"""A controller that swings one joint, and starts afresh after a reset or an operator's re-arm.

Run it with `rtsim run arm --controller "python examples/swing_a_joint.py" --duration 5`.
"""

import math

import rtsim

JOINT, AMPLITUDE, FREQUENCY = "shoulder_yaw", 0.3, 0.5  # rad and Hz

with rtsim.connect(period=0.004, name="swing") as robot:
    joint = robot.joints.index(JOINT)
    episode, was_latched = None, False
    for sensors in robot:
        # A simulated robot may go on by itself. On a real one, a person should restart the controller.
        if was_latched and not sensors.latched and robot.simulated:
            robot.resume()
        was_latched = sensors.latched
        # Until its commands act, start from where the robot is, so that taking over causes no jump.
        if sensors.mode != "active" or sensors.episode != episode:
            episode, rest, start = sensors.episode, sensors.q, sensors.time
        target = rest.copy()
        target[joint] += AMPLITUDE * (1 - math.cos(2 * math.pi * FREQUENCY * (sensors.time - start)))
        robot.send(q=target, kp=500.0, kd=20.0)
