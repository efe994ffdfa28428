"""Pick up a cube and put it on a shelf. The scene's checks say whether it ended there.

The controller finds the cube by odometry, and feels it with a contact sensor. A second copy of the arm,
which is never stepped, gives it the tool's pose, the Jacobian and the torques of gravity.

Run it with `python examples/pick_up_a_cube.py`.
"""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import rtsim

SCENE, PERIOD = Path(__file__).with_suffix(".toml"), 0.01
SHELF, UP = np.array([0.5, -0.25, 0.127]), np.array([0.0, 0.0, 0.15])
OPEN, SHUT = 0.04, 0.01


class PickAndPlace:
    def __init__(self):
        self.model = rtsim.Simulation.from_file("arm")["arm"]
        self.path, self.squeeze = None, 0.0

    def plan(self, sensors):
        """A waypoint for each second: the tool's position, and the finger's."""
        self.model.q = sensors.q
        tool, cube = self.model.link("tool"), sensors["cube"][:3]
        self.downward = Rotation.from_quat(tool.orientation, scalar_first=True)
        places = [tool.position, cube + UP, cube, cube, cube + UP, SHELF + UP / 2, SHELF, SHELF, SHELF + UP]
        self.path = np.column_stack([places, [OPEN] * 3 + [SHUT] * 4 + [OPEN] * 2])

    def __call__(self, robot, sensors):
        if self.path is None:
            self.plan(sensors)
        self.squeeze = max(self.squeeze, np.linalg.norm(sensors["pad"]))
        eased = sensors.time - np.sin(2 * np.pi * sensors.time) / (2 * np.pi)
        *place, finger = (np.interp(eased, range(len(self.path)), each) for each in self.path.T)

        # One Newton step of inverse kinematics keeps the model on the path.
        model, tool = self.model, self.model.link("tool")
        turn = self.downward * Rotation.from_quat(tool.orientation, scalar_first=True).inv()
        step = np.linalg.pinv(model.jacobian("tool")) @ [*(place - tool.position), *turn.as_rotvec()]
        model.q = [*(model.q + step)[:-1], finger]
        gravity = -model.mass_matrix() @ model.forward_dynamics(0)
        return {"q": model.q, "dq": step / PERIOD, "tau": gravity, "kp": 1000.0, "kd": 30.0}


controller = PickAndPlace()
report = rtsim.run_scene(SCENE, controller, duration=8.5, period=PERIOD)
if not report["passed"]:
    raise SystemExit("\n".join(report["failures"]))
miss = np.linalg.norm((report["models"]["cube"]["position"] - SHELF)[:2])
print(f"The fingers held the cube with up to {controller.squeeze:.1f} N.")
print(
    f"It ended {1000 * miss:.1f} mm from the middle of the shelf, and {len(report['checks'])} checks passed."
)
