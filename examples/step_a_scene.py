"""Step a scene with no clock and no sockets, and try several pushes from one snapshot.

Run it with `python examples/step_a_scene.py`.
"""

import numpy as np

import rtsim

sim = rtsim.Simulation.from_file("humanoid")
robot = sim["humanoid"]
robot.command(q=robot.q, kp=2000, kd=50)
sim.step(1000)
print(f"The floor carries {robot.contact_force[2]:.0f} N of the robot's {robot.mass * 9.81:.0f} N.")

standing, start = sim.snapshot(), robot.position
for force in (20, 40, 60):
    sim.restore(standing)
    robot.apply_force([force, 0, 0], duration=0.1)
    sway = 0.0
    for _ in range(100):
        sim.step(10)
        sway = max(sway, float(np.linalg.norm(robot.position - start)))
    print(f"A push of {force} N moves the pelvis by {1000 * sway:.1f} mm.")
