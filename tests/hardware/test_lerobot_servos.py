"""LeRobot's buses, unchanged and with their own timeouts, against both emulations."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from cli_support import REAL
from lerobot_support import lerobot_command
from servo_support import so_101
from wire_support import untimed_failures

CHECKS = "\n".join(
    f'[[check]]\nname = "{name}"\nsignal = "arm.q.{joint}"\nmin = {low}\nmax = {high}\nat = "end"'
    for name, joint, low, high in [
        ("reaches", "shoulder_pan", 0.68, 0.72),
        ("lifts", "elbow_flex", -0.54, -0.45),
        ("stays", "gripper", -0.1, 0.1),  # the program opens it, so this one must fail
    ]
)
# The buses wait 34 to 50 ms for a reply, and a busy machine can hold either process up for longer.
TIMED_OUT = re.compile("no status packet|Incorrect status packet|Missing motor IDs")
TRIES = 8


@pytest.mark.parametrize("kind", ["feetech", "dynamixel"])
def test_lerobot_moves_an_so_101(tmp_path, kind):
    scene, port, report = so_101(tmp_path, CHECKS), tmp_path / "tty", tmp_path / "report.json"
    program = lerobot_command(Path(__file__).with_name("lerobot_arm.py"), kind, port, 40)
    options = "--as", kind, "--interface", port, "--controller", shlex.join(program), "--report", report
    for _ in range(TRIES):
        done = subprocess.run([*REAL, "run", scene, *options], capture_output=True, text=True)
        if not TIMED_OUT.search(done.stderr):
            break
        print(done.stderr)
    assert "arrived" in done.stdout, done.stderr
    failures = untimed_failures(json.loads(report.read_text()))
    assert len(failures) == 1 and "'stays'" in failures[0], failures
    assert not port.is_symlink()
