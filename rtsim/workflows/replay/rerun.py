"""The tick with a recording for its source. Safety is told what it was told then, and decides again."""

import math
from dataclasses import replace

import numpy as np

from rtsim.base.arrays import Array
from rtsim.protocol.manifest import MODES
from rtsim.server.simulated import SimulatedBackend
from rtsim.sim.snapshot import Snapshot
from rtsim.tick.compiled import records, requests, safety, system
from rtsim.tick.core import Core
from rtsim.tick.safety import Safety
from rtsim.tick.statistics import RobotStatistics

Commands = dict[tuple[str, int], Array]  # of one step, by their topic and their robot's number


def _in_order(inputs: int) -> list[int]:
    codes: list[int] = []
    while inputs > 0:
        inputs, code = divmod(inputs, 1 << safety.INPUT_BITS)
        codes.insert(0, code)
    return codes


class Rerun:
    """Unless it `decides`, the recording has only the commands that acted, safe mode's among them."""

    def __init__(self, backend: SimulatedBackend, *, decides: bool) -> None:
        self._backend, self._decides = backend, decides
        for robot in backend.robots if not decides else ():
            robot.description = replace(robot.description, limits=None, watchdog=math.inf)
        self.core = Core(backend.dt, backend.robots, backend.physics, backend.checks)
        self._safeties = [Safety(self.core, n, RobotStatistics()) for n in range(len(backend.robots))]
        self._in_force = [np.zeros_like(robot.drives) for robot in backend.robots]  # as recorded
        # Of the last step
        self.findings: list[str] = []
        self.check_failure: str | None = None
        self.other_decision: str | None = None

    def restore(self, snapshot: Snapshot, tick: int) -> None:
        self._backend.sim.restore(snapshot)
        self.core.t.tick = tick
        for robot, each in zip(self._backend.robots, self._safeties, strict=True):
            if self._decides:
                each.restore(snapshot._facts["safety"][robot.description.name], tick)
        for number, in_force in enumerate(self._in_force):
            in_force[...] = self._command_of(number)

    def _command_of(self, number: int) -> Array:
        """The drives of a real robot's stand-in get it only at the end of a cycle."""
        robot = self._backend.robots[number]
        return np.asarray(self.core.command_of(number)) if robot.description.stand_in else robot.drives

    def step(self, commands: Commands, inputs: list[int], fair_share: float) -> None:
        """`inputs` are each robot's, with its mode in their last two bits. Raises what the physics does."""
        core, t = self.core, self.core.t
        for number in range(len(self._safeties)):
            if (command := commands.get(("commands", number))) is not None:
                self._in_force[number] = command
            codes = (
                _in_order(inputs[number] >> 2)
                if self._decides
                else [safety.GOT_COMMAND] * (command is not None)
            )
            for code in codes:
                self._tell(number, code, commands.get(("overruled", number), self._in_force[number]))
        t.ticks_to_go, t.fair_share, t.end, self.findings = 1, fair_share, records.GOING_ON, []
        while not core.run() and t.ticks_to_go:
            self._backend.plant.physics.plan_ahead()
        if t.end == records.BY_PLANT:
            raise self._backend.plant.physics.failure(t.end_code)
        for kind, _, _ in core.events():
            if kind == system.FOUND:
                self.findings = [each.sentence for each in self._backend.findings(t.tick)]
        checks = self._backend.checks
        self.check_failure = checks.failure(t.tick) if checks and t.end == records.BY_CHECK else None
        self.other_decision = next(filter(None, map(self._compare, range(len(inputs)), inputs)), None)

    def _tell(self, number: int, code: int, command: Array) -> None:
        if code in (safety.GOT_COMMAND, safety.GOT_PASSIVE_COMMAND):
            self._safeties[number].offer(command, is_passive=code == safety.GOT_PASSIVE_COMMAND)
        elif code == safety.GOT_OWN_COMMAND:
            self._safeties[number].offer(command, records.OWN)
        elif code in (safety.GOT_BYE, safety.GOT_CRASH):
            self.core.request(
                requests.BYE, number, number=records.BYE if code == safety.GOT_BYE else records.CRASH
            )
        elif code == safety.GOT_STOP:
            self._safeties[number].stop()
        else:
            self._safeties[number].rearm()

    def _compare(self, number: int, inputs: int) -> str | None:
        robot, own = self._backend.robots[number], self._safeties[number]
        if own.record.mode != inputs & 3:
            now = f"{own.mode} ({own.reason})" if own.reason else own.mode
            return f"the mode of {robot.description.name} was {MODES[inputs & 3]} and is now {now}"
        if self._command_of(number).tobytes() != self._in_force[number].tobytes():
            return f"safety put another command in force for {robot.description.name}"
        return None
