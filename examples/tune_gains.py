"""Make whole runs from Python, with a function as the controller, and compare their reports.

Run it with `python examples/tune_gains.py`.
"""

from functools import partial

import rtsim


def hold(robot, sensors, *, pose, kp):
    return {"q": pose, "kp": kp, "kd": 0.03 * kp}


pose = rtsim.Simulation.from_file("arm")["arm"].q
for kp in (200.0, 800.0):
    report = rtsim.run_scene("arm", partial(hold, pose=pose, kp=kp), duration=1.5, period=0.01)
    if not report["passed"]:
        raise SystemExit("\n".join(report["failures"]))
    sag = abs(report["models"]["arm"]["q"] - pose).max()
    print(f"With kp = {kp:.0f}, gravity pulls a joint {1000 * sag:.1f} mrad off its target.")
