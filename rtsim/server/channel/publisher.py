"""What a run shows its peers: once its scene, and then frames."""

from pathlib import Path
from typing import Any

import msgspec

from rtsim.base.arrays import raw
from rtsim.base.embedded import Files
from rtsim.interaction import packets
from rtsim.protocol.packets import PacketError
from rtsim.server.backend import Backend
from rtsim.server.channel.dispatch import Dispatcher
from rtsim.server.loop import Loop


class Publisher:
    def __init__(self, backend: Backend, files: Files, scene: Path | None, dispatcher: Dispatcher) -> None:
        self._robots, self._dispatcher = backend.robots, dispatcher
        self._readings: list[Any] = [
            [raw(part) for part in (*each[:-1], each.sensors[len(each.imu) + len(each.wrench) :])]
            for each in (robot.readings for robot in backend.robots)
        ]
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

    def frame(self, loop: "Loop", now: float) -> packets.RawFrame:
        run, robots = loop.statistics, []
        for robot, readings, session in zip(self._robots, self._readings, loop.sessions, strict=True):
            safety, link, gantry = (
                session.safety,
                session.statistics,
                self._gantries.get(robot.description.name),
            )
            robots.append(
                packets.RobotState(
                    *(safety.mode, safety.reason, safety.latched, robot.buttons),
                    periods=link.periods,
                    received=link.received,
                    late=link.late,
                    rejected=link.rejected,
                    readings=readings[:-1],
                    other_sensors=readings[-1],
                    command=safety.command.tobytes(),
                    lift=None if gantry is None else gantry.lift(loop.tick),
                )
            )
        health = packets.Health(
            episode=loop.episode,
            seq=loop.seq,
            time=loop.time,
            paused=loop.ticks_to_go == 0,
            lockstep=loop.timing.lockstep,
            speed=loop.timing.speed,
            ticks=run.ticks,
            clock=now,
            overruns=run.overruns,
            lateness=run.lateness.last,
            worst_lateness=run.lateness.longest,
            step=run.step.last,
        )
        if self._capture is None:
            return packets.RawFrame(health=health, robots=robots, faults=[], world=None)
        faults = self._dispatcher.physical.faults()
        return packets.RawFrame(health=health, robots=robots, faults=faults, world=self._capture.parts())


def _text(path: str) -> str:
    """A path need not be UTF-8, but a packet's text must."""
    return path.encode(errors="replace").decode()
