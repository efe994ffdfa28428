"""Running the command line in a subprocess. As a script, it is that command line on a fake back end."""

import json
import os
import shlex
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

REAL = [sys.executable, "-m", "rtsim"]
FAKE = [sys.executable, __file__]
LONGEST_RUN = 240  # seconds, with room for a cold compile on a busy machine


def python(code):
    """A --controller option that runs this code."""
    return ["--controller", shlex.join([sys.executable, "-c", code])]


ANSWER = """
import rtsim
with rtsim.connect() as robot:
    for sensors in robot:
        robot.send(tau=0.1)
        if sensors.ack >= 0 and not globals().get("told"):
            print("driving", flush=True)
            told = True
"""


class Command:
    """Runs in a folder of its own, on an endpoint in that folder."""

    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        self.endpoint = f"ipc://{folder}/s"
        self.environment = os.environ | {"RTSIM_ENDPOINT": self.endpoint}

    def __call__(self, *arguments):
        with self.started(*arguments) as process:
            out, err = process.communicate(timeout=LONGEST_RUN)
        assert "Traceback" not in out + err, err
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    @contextmanager
    def started(self, *arguments, **streams):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        command = [*self.program, *arguments]
        with subprocess.Popen(
            command, cwd=self.folder, env=self.environment, text=True, **streams
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def report(self):
        return json.loads((self.folder / "report.json").read_text())


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def fake_scene(name):
    from wire_support import FakeBackend, FakeRobot

    from rtsim.base.console import say
    from rtsim.run.source import Source

    def load():
        print("loading", file=sys.stderr, flush=True)
        if name == "slow":
            time.sleep(LONGEST_RUN)
        backend = FakeBackend(FakeRobot())
        backend.close = lambda: say("closed the back end")
        return backend

    return Source({"bot": None}, load)


if __name__ == "__main__":
    from rtsim.cli import main
    from rtsim.run import source

    source.simulated_scene = fake_scene
    main()
