"""Record the humanoid as it squats, and find in the recording how hard its knees worked.

Run it with `python examples/read_a_recording.py`.
"""

import tempfile
from pathlib import Path

import rtsim
from rtsim.recording import read

with tempfile.TemporaryDirectory() as folder:
    file = Path(folder, "squat.mcap")
    report = rtsim.run_scene("humanoid", "rtsim control squat", duration=3, record=file)
    if not report["passed"]:
        raise SystemExit("\n".join(report["failures"]))
    run = read(file)

height = run.state["humanoid"]["position"][:, 2]
print(f"The pelvis sank by {height[0] - height.min():.2f} m.")

sensors = run.sensors["humanoid"]
for joint in ("left_knee", "right_knee"):
    torque = abs(sensors["tau"][:, run.joints["humanoid"].index(joint)])
    print(f"{joint} gave up to {torque.max():.1f} N m, at {sensors['time'][torque.argmax()]:.2f} s.")
