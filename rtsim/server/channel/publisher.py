"""What a run shows its peers: once its scene, and then frames."""

import itertools
from pathlib import Path

import msgspec
import numpy as np

from rtsim.base.embedded import Files
from rtsim.interaction import packets
from rtsim.protocol.manifest import MODES
from rtsim.protocol.packets import PacketError
from rtsim.protocol.robot import Readings
from rtsim.server.backend import Backend
from rtsim.server.channel.dispatch import Dispatcher
from rtsim.server.loop import Loop
from rtsim.tick.compiled.records import Robot
from rtsim.tick.copying import Gather, Part
from rtsim.tick.mirror import memory_of, mirror_of

_OF_THE_LOOP = ("seq", "tick", "steps", "ticks_to_go")  # the last is a float, of which only zero matters


class Publisher:
    def __init__(self, backend: Backend, files: Files, scene: Path | None, dispatcher: Dispatcher) -> None:
        self._robots, self._dispatcher = backend.robots, dispatcher
        contents = {"": msgspec.json.encode(files.answers), **files.contents}
        self._files = list(contents.values())
        self._capture, self._gantries = None, {}
        if backend.plant is not None:
            self._capture, self._gantries = backend.plant.capture(), backend.plant.events.gantries
        self.welcome = packets.Welcome(
            protocol=packets.PROTOCOL,
            actions=dispatcher.actions,
            manifest=msgspec.to_builtins(backend.manifest()),
            scene=None if scene is None else _text(str(scene.absolute())),
            gantries=list(self._gantries),
            files=[(_text(path), len(content)) for path, content in contents.items()],
            layout=None if self._capture is None else self._capture.layout,
        )

    def chunk(self, request: packets.Fetch) -> packets.Chunk:
        if request.file >= len(self._files):
            raise PacketError("invalid", f"the scene has {len(self._files)} files")
        return packets.Chunk(
            data=self._files[request.file][request.offset : request.offset + packets.CHUNK_BYTES]
        )

    def history(self, request: packets.Recall) -> packets.History:
        run = self._loop.statistics
        return packets.History(
            noted=run.noted,
            notes=list(itertools.islice(reversed(run.notes), max(run.noted - request.since, 0)))[::-1],
            failures=[*(each for robot in run.robots.values() for each in robot.failures), *run.failures],
            modes={name: robot.events for name, robot in run.robots.items()},
        )

    def join(self, loop: Loop) -> None:
        parts: list[Part] = [memory_of(loop.core.t, name) for name in _OF_THE_LOOP]
        for number, (robot, record) in enumerate(zip(self._robots, loop.core.records, strict=True)):
            parts += memory_of(record), loop.core.command_of(number), *robot.readings
        self._loop, self._gather = loop, Gather(parts + (self._capture.sources if self._capture else []))

    def frame(self, now: float) -> packets.RawFrame:
        loop, robots = self._loop, []
        copies, run = iter(loop.core.copy(self._gather)), loop.statistics
        seq, tick, steps, ticks_to_go = (int(next(copies).view(np.int64)[0]) for _ in _OF_THE_LOOP)
        for robot in self._robots:
            record, command = mirror_of(Robot, next(copies)), next(copies)
            readings = Readings._make(itertools.islice(copies, len(robot.readings)))
            safety, counts, gantry = record.safety, record.counts, self._gantries.get(robot.description.name)
            robots.append(
                packets.RobotState(
                    *(MODES[safety.mode], loop.core.reason(safety.reason), safety.is_latched, record.buttons),
                    periods=counts.periods,
                    received=counts.received,
                    late=counts.late,
                    rejected=counts.rejected,
                    readings=[part.tobytes() for part in readings[:-1]],
                    other_sensors=readings.sensors[len(readings.imu) + len(readings.wrench) :].tobytes(),
                    command=command.tobytes(),
                    lift=None if gantry is None else gantry.lift(tick),
                )
            )
        health = packets.Health(
            episode=loop.core.t.episode,
            seq=seq,
            time=tick * loop.core.t.dt,
            paused=not ticks_to_go,
            lockstep=loop.timing.lockstep,
            speed=loop.timing.speed,
            ticks=steps,
            clock=now,
            overruns=run.overruns,
            lateness=run.lateness.last,
            worst_lateness=run.lateness.longest,
            step=run.step.last,
            news=run.noted
            + len(run.failures)
            + sum(len(r.failures) + len(r.events) for r in run.robots.values()),
        )
        if self._capture is None:
            return packets.RawFrame(health=health, robots=robots, faults=[], world=None)
        faults = self._dispatcher.physical.faults()
        return packets.RawFrame(
            health=health, robots=robots, faults=faults, world=self._capture.parts(list(copies))
        )


def _text(path: str) -> str:
    """A path need not be UTF-8, but a packet's text must."""
    return path.encode(errors="replace").decode()
