"""A small robot and its controller, and a Dask cluster whose parts are started one by one on loopback."""

import json
import subprocess
import sys
import uuid
from contextlib import ExitStack, contextmanager, suppress

import psutil
from cli_support import LONGEST_RUN, REAL, Command
from scenes import joint, link, shape, write_scene
from wire_support import wait_until

# A block of 2 kg, with a slider of 1 kg on it that a motor of 30 N lifts.
SLED = (
    '<robot name="sled">'
    + link("block", 2.0, shapes=shape('<box size="1 1 0.1"/>'))
    + link("slider", 1.0)
    + joint("lift", "block", "slider", "prismatic", extra='<limit lower="-1" upper="1" effort="30"/>')
    + "</robot>"
)
# Each start adds a line to the file $STARTS. While the file $GATE exists, starts after the first wait.
CONTROLLER = """
import os, pathlib, time, rtsim
from gains import KP
starts = pathlib.Path(os.environ["STARTS"])
with starts.open("a") as file:
    print(os.getpid(), file=file)
while starts.read_text().split().index(str(os.getpid())) >= 1 and os.path.exists(os.environ["GATE"]):
    time.sleep(0.02)
with rtsim.connect(period=0.002) as robot:
    for sensors in robot:
        robot.send(q=0.0, kp=KP, kd=1000.0)
"""
DRIVEN = ["--controller", f"{sys.executable} controller.py"]


class Project(Command):
    """Each process that descends from its commands carries a mark."""

    def __init__(self, folder):
        super().__init__(REAL, folder)
        self.mark = uuid.uuid4().hex
        self.gate, self._starts = folder / "gate", folder / "starts"
        self.environment |= {"MARK": self.mark, "STARTS": str(self._starts), "GATE": str(self.gate)}
        self.environment["OPENBLAS_NUM_THREADS"] = "1"
        (folder / "controller.py").write_text(CONTROLLER)
        (folder / "gains.py").write_text("KP = 3000.0\n")

    def write_sled(self, robot=None, **keys):
        sled = {"name": "sled", "urdf": "robot.urdf", "base": "floating", "position": [0, 0, 0.05]}
        write_scene(
            self.folder, SLED, **{"ground": {"friction": 0.5}, "robot": [sled | (robot or {})]} | keys
        )

    def starts(self):
        return [int(pid) for pid in self._starts.read_text().split()] if self._starts.exists() else []

    def kept(self):
        return sum(path.read_text().count("\n") - 1 for path in self.folder.glob("*.partial"))

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("MARK") == self.mark:
                    found.append(process)
        return found

    @contextmanager
    def cluster(self, workers):
        """Yield its address and its workers' processes. They work in a folder without the project's files."""
        elsewhere = self.folder / "elsewhere"
        elsewhere.mkdir()
        contact = elsewhere / "scheduler.json"
        # Both serve HTTP even with no dashboard, by default on every interface.
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with ExitStack() as stack:

            def start(*arguments):
                command = [sys.executable, "-m", "dask", *arguments, *loopback, "--scheduler-file", contact]
                environment = self.environment | {"TMPDIR": str(elsewhere)}
                process = subprocess.Popen(command, cwd=elsewhere, env=environment, stderr=subprocess.DEVNULL)
                stack.enter_context(process)
                stack.callback(process.kill)
                return process

            scheduler = start("scheduler", "--port", "0")
            started = [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(workers)]
            wait_for(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
            yield json.loads(contact.read_text())["address"], scheduler, started


def wait_for(condition):
    return wait_until(condition, LONGEST_RUN / 2, interval=0.03)


def listening(processes):
    found = set()
    for process in processes:
        with suppress(psutil.Error):
            found |= {
                each.laddr.ip for each in process.net_connections() if each.status == psutil.CONN_LISTEN
            }
    return found
