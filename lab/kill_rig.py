"""Killing and stopping a controller, a bridge and its guard, and hearing on the wire what follows."""

import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from rig_board import Board
from scenes import joint, link, robot_of, write_scene

import rtsim
from rtsim.protocol import operator

KILL, STOP = signal.SIGKILL, signal.SIGSTOP
Blows = tuple[tuple[str, signal.Signals], ...]
BLOWS: list[Blows] = [((who, how),) for who in ("controller", "bridge", "guard") for how in (KILL, STOP)]
BLOWS += [(("guard", STOP), ("bridge", how)) for how in (KILL, STOP)]
_PATIENCE = 60.0
_CONTROLLER = """
import sys, rtsim
with rtsim.connect(sys.argv[1], period=0.01) as robot:
    for sensors in robot:
        robot.send(tau=0.1)
"""


class Outcome(NamedTuple):
    delay: float  # from the first blow to the first damping
    is_for_good: bool  # nothing drove the robot again, although all that was stopped went on
    has_ended: bool  # the bridge has


def _await(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the rig has waited in vain")
        time.sleep(0.002)


def _is_over(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


class Rig:
    """Its bridge serves one trial after another, for as long as it survives them."""

    def __init__(self, folder: Path, is_exclusive: bool, watchdog: float) -> None:
        self.board, self.log = Board(is_exclusive), folder / "bridge.log"
        self._is_exclusive, self._watchdog, self._endpoint = is_exclusive, watchdog, f"ipc://{folder}/s"
        model = robot_of(link("base"), link("arm", 1.0), joint("axle", "base", "arm"))
        scene = write_scene(folder, model, robot=[{"name": "it", "urdf": "robot.urdf", "watchdog": watchdog}])
        (metadata := folder / "rig-1.dist-info").mkdir()
        (metadata / "METADATA").write_text("Name: rig\nVersion: 1\n")
        device = "Exclusive" if is_exclusive else "Shared"
        (metadata / "entry_points.txt").write_text(f"[rtsim.hardware]\nrig = rig_board:{device}")
        self._environment = os.environ | {"PYTHONPATH": f"{folder}:{Path(__file__).parent}"}
        self._command = [sys.executable, "-m", "rtsim", "hardware", "rig", "--scene", str(scene)]
        self._command += ["--interface", self.board.interface, "--endpoint", self._endpoint]
        self._bridge: psutil.Popen | None = None

    def _start_bridge(self) -> None:
        with self.log.open("w") as log:
            self._bridge = psutil.Popen(self._command, stdout=log, stderr=log, env=self._environment)
        while "rtsim: serving" not in self.log.read_text():  # a first compilation can take minutes
            assert self._bridge.poll() is None, self.log.read_text()
            time.sleep(0.02)
        (self._guard,) = self._bridge.children()

    def _end_bridge(self) -> None:
        if self._bridge is not None:
            if self._bridge.poll() is None:
                self._bridge.terminate()
            self._bridge.wait()
            _await(lambda: _is_over(self._guard))
            self._bridge = None

    def close(self) -> None:
        try:
            self._end_bridge()
        finally:
            self.board.close()

    def _rearm(self) -> bool:
        if self._bridge is None or self._bridge.poll() is not None:
            self._end_bridge()
            self._start_bridge()
        with suppress(rtsim.Error):  # the trouble lasts a while
            operator.rearm(self._endpoint)
            return True
        return False

    def reason(self) -> str:
        """Why the robot is in safe mode."""
        return operator.stop(self._endpoint).reason

    def strike(self, blows: Blows, chance: random.Random) -> Outcome | None:
        """None if a stall of the machine has damped the robot before the blow."""
        _await(self._rearm)
        heard, command = self.board.heard, [sys.executable, "-c", _CONTROLLER, self._endpoint]
        heard.clear()
        with psutil.Popen(command, stderr=subprocess.DEVNULL) as controller:
            victims = {"controller": controller, "bridge": self._bridge, "guard": self._guard}
            try:
                deadline = time.monotonic() + _PATIENCE / 4
                _await(lambda: time.monotonic() > deadline or not all(each for _, each in heard))
                time.sleep(chance.uniform(0.0, 0.05))
                outcome = self._follow(blows, victims, chance) if heard and not heard[-1][1] else None
            finally:
                controller.kill()
                for who in ("bridge", "guard"):
                    with suppress(psutil.NoSuchProcess):
                        victims[who].resume()
        if outcome is None or outcome.has_ended:
            self._end_bridge()
        return outcome

    def _follow(self, blows: Blows, victims: dict[str, psutil.Process], chance: random.Random) -> Outcome:
        heard, began = self.board.heard, time.monotonic()
        for who, how in blows:
            victims[who].send_signal(how)
            time.sleep(chance.uniform(0.0, self._watchdog / 2))
        _await(lambda: heard[-1][1])
        first = next(index for index, (when, is_damping) in enumerate(heard) if when > began and is_damping)
        is_fatal = any(who != "controller" and how == KILL for who, how in blows)
        if has_ended := is_fatal or (self._is_exclusive and blows[-1] == ("bridge", STOP)):
            _await(lambda: _is_over(victims["bridge"]) and _is_over(victims["guard"]))
        else:
            for who, how in blows:
                if how == STOP:
                    victims[who].resume()
            _await(lambda: len(heard) > first + 50 and heard[-1][1])
        # A bridge that was stopped in the middle of a write finishes it, and damps on its next cycle.
        allowed = ("bridge", STOP) in blows and not has_ended
        is_for_good = sum(not each for _, each in heard[first:]) <= allowed and heard[-1][1]
        return Outcome(heard[first][0] - began, is_for_good, has_ended)
