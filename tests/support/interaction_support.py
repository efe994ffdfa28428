"""A run with its interaction channel, in a thread of the test."""

import threading
from contextlib import ExitStack, contextmanager

from wire_support import PATIENCE, Peer, wait_until

from rtsim.base import embedded
from rtsim.interaction import attach
from rtsim.interaction.decoding import WorldDecoder
from rtsim.protocol.endpoints import ANY_FREE_PORT
from rtsim.protocol.keys import Access
from rtsim.recording.settings import RecordingSettings
from rtsim.run.report import build_report
from rtsim.scene.loading import load_scene
from rtsim.server.channel.service import BACKLOG, Channel
from rtsim.server.loop import Loop
from rtsim.server.port import Port
from rtsim.server.recorder import Recorder
from rtsim.server.simulated import SimulatedBackend
from rtsim.sim.capture import Capture
from rtsim.tick.clock import SystemClock
from rtsim.tick.copying import Gather
from rtsim.tick.core import Core
from rtsim.tick.timing import End, Timing

WALL = {"name": "wall", "box": [20, 0.1, 0.3], "position": [0, 0.15, 0.15], "fixed": True, "friction": 0.3}


class Served:
    def __init__(self, stack, source, interactive, record, access, timing):
        self._stack, self._timing, self._stop, self.report = stack, timing, False, None
        path = None if hasattr(source, "robots") else source
        with embedded.collecting() as files:
            backend = self.backend = SimulatedBackend(load_scene(path), lambda: None) if path else source
        clock, modes = SystemClock(), {"interactive": interactive, "lockstep": timing.lockstep}
        ports = [stack.enter_context(Port(ANY_FREE_PORT, access)) for _ in backend.robots]
        port = stack.enter_context(Port(ANY_FREE_PORT, access, backlog=BACKLOG))
        self.channel = Channel(port, backend, clock, files, path, **modes)
        self.endpoint = ports[0].endpoint if ports else port.endpoint
        self._recorder = record and stack.enter_context(Recorder(RecordingSettings(record), backend, files))
        self.loop = Loop(
            backend,
            ports,
            timing,
            clock,
            lambda loop: End("interrupted") if self._stop else None,
            recorder=self._recorder,
            channel=self.channel,
        )
        self.thread = threading.Thread(target=self._run)

    def _run(self):
        end = self.loop.run()
        report = build_report(end, self._timing.duration, self.loop.statistics, self.backend.results())
        if self._recorder:
            self._recorder.finish(report)
        self.report = report

    def attach(self, **options):
        return self._stack.enter_context(
            attach(self.endpoint, **{"timeout": PATIENCE, "hold": 600} | options)
        )

    def raw(self, endpoint=None, **options):
        peer = Peer(endpoint or self.channel.endpoint, **{"linger": 0} | options)
        self._stack.callback(peer.close)
        return peer

    def join(self):
        self.thread.join(PATIENCE)
        assert self.report is not None, "the run has not ended"
        return self.report

    def stop(self):
        self._stop = True
        return self.join()


@contextmanager
def served(source, *, interactive=True, paused=False, record=None, access=None, **timing):
    """`source` is a scene file or a back end."""
    with ExitStack() as stack:
        made = Served(stack, source, interactive, record, access or Access(), Timing(**timing))
        if paused:
            made.loop.ticks_to_go = 0
        made.thread.start()
        try:
            yield made
        finally:
            made.stop()


def world_of(sim, manifest):
    """A function that gives what a frame would say of a simulation in this process."""
    capture = Capture(sim._engine, sim._events.hands)
    core, gather = Core(sim.dt, [], None, None), Gather(capture.sources)
    decode = WorldDecoder(capture.layout, manifest)
    return lambda: decode([bytes(part) for part in capture.parts(core.copy(gather))])


def stepped(run, ticks):
    """Of a paused run: the frame after so many more ticks."""
    run.step(ticks)
    wait_until(lambda: run.frame().health.paused)
    return run.frame()
