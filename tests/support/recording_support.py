"""Runs recorded in the test's own process, and ways to tamper with what they wrote."""

import threading
from contextlib import contextmanager

import numpy as np
from mcap.reader import make_reader
from mcap.writer import Writer
from scenes import joint, link, robot_of, shape, write_scene
from wire_support import FakeClock

from rtsim.base import embedded
from rtsim.recording.reader import Reader
from rtsim.recording.settings import RecordingSettings
from rtsim.run.report import build_report
from rtsim.scene.loading import load_scene
from rtsim.server.exchange import ForeignExchange
from rtsim.server.loop import Loop
from rtsim.server.recorder import Recorder
from rtsim.server.simulated import SimulatedBackend
from rtsim.tick.timing import Timing
from rtsim.workflows.replay.simulate import Replay

SLED = robot_of(
    link("hull", 3.0, shapes=shape('<box size="0.4 0.3 0.1"/>')),
    link("arm", 0.5, center=(0.1, 0, 0)),
    link("hand", 0.2, center=(0.05, 0, 0)),
    joint("yaw", "hull", "arm", xyz=(0, 0, 0.1)),
    joint("wrist", "arm", "hand", xyz=(0.2, 0, 0)),
)


def sled_scene(folder, robot=None, **keys):
    """A box on the floor, which rocks and slides as its arm swings."""
    sled = {"name": "sled", "urdf": "robot.urdf", "base": "floating", "position": [0, 0, 0.05]}
    sensors = {"imu": [{"name": "imu", "link": "hull"}], "force_sensor": [{"name": "wrist", "link": "hand"}]}
    return write_scene(folder, SLED, robot=[sled | sensors | (robot or {})], ground={"friction": 0.3}, **keys)


def swing(seq, joints):
    command = np.zeros((5, joints))
    command[1], command[3], command[4] = np.sin(0.01 * seq + np.arange(joints)), 20.0, 1.0
    return command


class Script(ForeignExchange):
    """A controller without sockets. `law(seq, joints)` gives a command, or None for silence."""

    def __init__(self, robot, dt, law):
        super().__init__(robot, dt)
        self._law, self._joints = law, len(robot.description.joints)

    def join(self, core, number):
        super().join(core, number)
        self._answer(0)

    def send(self, sensed):
        self._answer(sensed.seq)

    def _answer(self, seq):
        if not self.safety.latched and (command := self._law(seq, self._joints)) is not None:
            self.safety.offer(command, seq)

    def read_one(self):
        return False


def backend_of(path):
    with embedded.collecting() as files:
        return SimulatedBackend(load_scene(path), lambda: None), files


def run_episode(backend, recorder, duration, law=swing, lockstep=True):
    scripts = [Script(robot, backend.dt, law) for robot in backend.robots]
    loop = Loop(
        backend, scripts, Timing(duration, lockstep), FakeClock(), lambda loop: None, recorder=recorder
    )
    return build_report(loop.run(), duration, loop.statistics, backend.results())


def record(source, path, duration, law=swing, lockstep=True, on_start=lambda recorder: None, **settings):
    """`source` is a scene file or a back end."""
    backend, files = (source, embedded.Files()) if hasattr(source, "robots") else backend_of(source)
    with Recorder(RecordingSettings(path, **settings), backend, files, lockstep=lockstep) as recorder:
        on_start(recorder)
        report = run_episode(backend, recorder, duration, law, lockstep)
        recorder.finish(report)
    return report


def replayed(path, start=None, end=None):
    run = Replay(Reader(path), start, lambda: None, end)
    assert run.run()
    return run


def rewrite(
    source, target, message=lambda topic, time, data: data, attachment=lambda name, data: data, format="2"
):
    with source.open("rb") as old, target.open("wb") as new:
        reader, writer = make_reader(old), Writer(new, chunk_size=1 << 40)
        writer.start()
        writer.add_metadata("rtsim", {"format": format})
        for each in reader.iter_attachments():
            writer.add_attachment(0, 0, each.name, each.media_type, attachment(each.name, each.data))
        summary, channels = reader.get_summary(), {}
        for number, channel in summary.channels.items():
            schema = summary.schemas[channel.schema_id]
            known = writer.register_schema(schema.name, schema.encoding, schema.data)
            channels[number] = writer.register_channel(channel.topic, channel.message_encoding, known)
        for _, channel, each in reader.iter_messages():
            data = message(channel.topic, each.log_time, each.data)
            writer.add_message(channels[channel.id], each.log_time, data, each.publish_time)
        writer.finish()
    return target


@contextmanager
def watching(observe):
    """Call this over and over in a thread."""
    done = threading.Event()

    def watch():
        while not done.wait(0.001):
            observe()

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
