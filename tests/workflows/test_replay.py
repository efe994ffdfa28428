"""Replays, from the recording alone."""

import io
import shutil
import struct
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
from file_support import mesh_robot, shapes_of, write_block
from recording_support import backend_of, record, replayed, rewrite, run_episode, sled_scene, swing
from scenes import write_scene

import rtsim
from rtsim.base import embedded
from rtsim.recording import archive, read
from rtsim.recording.reader import Reader
from rtsim.recording.settings import RecordingSettings
from rtsim.run.chain import chain_of
from rtsim.run.recollection import Recollection
from rtsim.run.reports.failures import commands
from rtsim.scene.loading import load_scene
from rtsim.server.recorder import Recorder
from rtsim.server.simulated import SimulatedBackend
from rtsim.tick.statistics import Failure
from rtsim.workflows.replay.simulation_verdict import simulate_again


@pytest.fixture(scope="module")
def sled(tmp_path_factory):
    """A held joint, noise, random pushes and a spell of safe mode: a snapshot may forget none."""
    folder = tmp_path_factory.mktemp("scene")
    robot = {"joints": ["yaw"], "imu": [{"name": "imu", "link": "hull", "gyro_noise": 0.1}]}
    push = {"kind": "push", "link": "hull", "magnitude": 30.0, "duration": 0.2, "mean_interval": 0.2}
    scene, path = (
        sled_scene(folder, robot, fault=[push], seed=5),
        tmp_path_factory.mktemp("empty") / "run.mcap",
    )
    report = record(scene, path, 2.3, lambda seq, n: None if seq % 7 or 800 < seq < 1100 else swing(seq, n))
    shutil.rmtree(folder)
    return path, report


@pytest.mark.parametrize(("start", "steps"), [(None, 2300), (0.999, 2300), (1.0, 1300), (2.2, 300)])
def test_it_replays_from_the_start_and_from_each_snapshot(sled, start, steps):
    again = replayed(sled[0], start)
    assert (again.difference, again.steps) == (None, steps)
    assert again.backend.sim.state_hash == sled[1]["state_hash"]
    assert len(again.failures) == (steps == 2300)


def test_each_occurrence_of_a_fault_is_an_event(sled):
    pushes = [event for event in read(sled[0]).events if event["event"] == "fault"]
    (fault,) = sled[1]["faults"]
    assert (len(pushes), pushes[0]["time"]) == (fault["count"], fault["time"])
    assert {(push["text"], push["ticks"]) for push in pushes} == {("push", 200)}


def test_a_start_past_the_end_is_refused(sled):
    with pytest.raises(rtsim.Error, match="no tick that late"):
        replayed(sled[0], 10.0)


def test_one_bit_of_difference_is_found_at_its_tick(sled, tmp_path):
    old = read(sled[0], 1.234, 1.234).state["sled"]["dq"][0, 1]
    bits = struct.pack("<d", old)

    def flip(topic, time, data):
        here = (topic, time) == ("/state", 1_234_000_000)
        return data.replace(bits, bytes([bits[0] ^ 1]) + bits[1:]) if here else data

    difference = replayed(rewrite(sled[0], tmp_path / "other.mcap", flip), 1.0).difference
    assert (difference.tick, difference.signal, difference.replayed) == (1234, "sled.dq.wrist", old)


def test_a_changed_command_shows_on_the_next_tick(sled, tmp_path):
    def stiffen(topic, time, data):
        here = (topic, time) == ("/sled/commands", 2_100_000_000)
        return data.replace(struct.pack("<d", 20), struct.pack("<d", 21)) if here else data

    assert replayed(rewrite(sled[0], tmp_path / "other.mcap", stiffen), 2.0).difference.tick == 2101


def test_episodes_replay_with_their_own_seeds(tmp_path):
    scene = sled_scene(tmp_path, {"imu": [{"name": "imu", "link": "hull", "gyro_noise": 0.1}]})
    (first, files), path = backend_of(scene), tmp_path / "run.mcap"
    second = SimulatedBackend(
        replace(first.scene, spec=msgspec.structs.replace(first.scene.spec, seed=9)), print
    )
    with Recorder(RecordingSettings(path), first, files, lockstep=True) as recorder:
        run_episode(first, recorder, 0.1)
        report = run_episode(second, recorder, 0.2)
        recorder.finish(report)
    run, again = read(path), replayed(path)
    assert run.timing["tick"].tolist() == [*range(101), *range(201)]
    assert (run.sensors["sled"]["imu"][50] != run.sensors["sled"]["imu"][151]).any()
    assert (again.difference, again.episode, again.steps) == (None, 1, 300)
    assert again.backend.sim.state_hash == report["state_hash"]
    assert (replayed(path, 0.1).steps, replayed(path, 0.101).steps) == (300, 200)
    assert replayed(path, end=0.1).backend.sim.state_hash == first.sim.state_hash


XACRO = """<robot name="it" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="$(find parts)/link.xacro"/></robot>"""
LINK = """<robot xmlns:xacro="http://www.ros.org/wiki/xacro"><link name="a"><collision><geometry>
  <mesh filename="package://parts/block.gltf" scale="$(env SIZE) 1 1"/>
  </geometry></collision></link></robot>"""
MJCF = """<mujoco><compiler meshdir="{}"/><asset><mesh file="block.stl"/></asset>
  <include file="../bodies.xml"/></mujoco>"""
BODIES = '<mujoco><worldbody><body name="b"><geom type="mesh" mesh="block"/></body></worldbody></mujoco>'


def test_every_kind_of_file_loads_again_with_the_originals_gone(tmp_path, monkeypatch):
    home, parts = tmp_path / "home", tmp_path / "home" / "ros" / "parts"
    (home / "scenes" / "mj").mkdir(parents=True)
    block = write_block(parts / "block.stl")
    write_block(parts / "block.gltf")
    for path, text in {
        parts / "link.xacro": LINK,
        home / "scenes" / "it.xacro": XACRO,
        home / "scenes" / "absolute.urdf": mesh_robot(f"file://{block}"),
        home / "scenes" / "mj" / "near.xml": MJCF.format("../../ros/parts"),
        home / "scenes" / "mj" / "far.xml": MJCF.format(parts),
        home / "scenes" / "bodies.xml": BODIES,
        home / "scenes" / "hills.csv": "0,1\n2,3\n",
    }.items():
        path.write_text(text)
    sources = [
        {"urdf": "it.xacro"},
        {"urdf": "absolute.urdf"},
        {"mjcf": "mj/near.xml"},
        {"mjcf": "mj/far.xml"},
    ]
    sources += [{"mesh": block}, {"terrain": {"size": [1, 1], "heights": "hills.csv"}}]
    objects = [{"name": f"n{i}", "fixed": True, **source} for i, source in enumerate(sources)]
    path = write_scene(home / "scenes", object=objects)
    with monkeypatch.context() as patch, embedded.collecting() as files:
        patch.setenv("ROS_PACKAGE_PATH", str(parts.parent))
        patch.setenv("SIZE", "7")
        original = load_scene(path)
    assert files.contents[str(parts / "link.xacro")] == LINK.encode()
    shutil.rmtree(home)
    embedding = archive.Embedding(files)
    with embedded.reading_from(archive.unpack(embedding.pack(), embedding.root)):
        again = load_scene(Path(embedding.root, embedding.name_of(str(path))))
    assert shapes_of(again.models[0])[0].points[:, 0].max() == 7
    for old, new in zip(original.models, again.models, strict=True):
        assert repr(shapes_of(old)) == repr(shapes_of(new)) != "[]"


def test_embedded_paths_write_nothing_outside_a_temporary_folder(tmp_path, monkeypatch):
    scratch = tmp_path / "deep" / "scratch"
    scratch.mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as zipped:
        zipped.writestr("answers.json", "{}")
        zipped.writestr("root/scene.toml", '[[object]]\nname = "it"\nmjcf = "it.xml"\nfixed = true')
        zipped.writestr(
            "root/it.xml", '<mujoco><worldbody><body><geom size="1"/></body></worldbody></mujoco>'
        )
        for name in ("root/../a", "root/../../b", "root/x/../../../c", f"root/{tmp_path}/d", f"{tmp_path}/e"):
            zipped.writestr(name, "text")
    with embedded.reading_from(archive.unpack(packed.getvalue(), "/")):
        assert shapes_of(load_scene(type(tmp_path)("/scene.toml")).models[0])
    assert sorted(tmp_path.rglob("*")) == [scratch.parent, scratch]


def test_a_replay_reads_no_file_of_this_machine(tmp_path):
    scene = sled_scene(tmp_path)
    files = embedded.Files({str(scene): scene.read_bytes()})
    with embedded.reading_from(files), pytest.raises(rtsim.Error, match="urdf: not in the recording"):
        load_scene(scene)


def report_of(path, start=None, end=None):
    return simulate_again(Reader(Path(path)), start, end, SimpleNamespace(received=False))[0]


def test_the_report_of_a_part_has_the_chain_of_the_failures_in_it(sled):
    assert report_of(sled[0], end=0.5)["chain"] == []
    report = report_of(sled[0], end=1.0)
    *pushes, trip, failure = report["chain"]
    assert {each["text"] for each in pushes} == {"a push of 30 N on sled's hull for 0.2 s"}
    assert trip["text"].endswith("since the controller sent none") and 0.8 < trip["time"] == failure["time"]
    assert [failure["failure"]] == report["failures"]


@pytest.mark.parametrize("black_box", [None, 0.25, 0.05])
def test_a_failure_that_shows_only_at_the_end_is_marked_at_its_own_time(tmp_path, black_box):
    (backend, files), text = backend_of(sled_scene(tmp_path, dt=0.01)), "the controller left"
    settings = RecordingSettings(tmp_path / "run.mcap", black_box=black_box)
    with Recorder(settings, backend, files, lockstep=True) as recorder:
        report = run_episode(backend, recorder, 0.5) | {"passed": False, "failures": [text]}
        report["chain"] = chain_of([Failure(0, 0.3, "left", text)], None, lambda _: [])
        recorder.finish(report)
    (mark,) = report["recording"]["failures"]
    assert (mark["time"], mark["at"], mark["file"] is None) == (0.3, 0.3, black_box == 0.05)
    assert report_of(settings.path)["chain"] == report["chain"]
    assert [each.at for each in Recollection(Reader(settings.path), None, 0, 50).bookmarks] == [30]
    if black_box == 0.25:  # a replay must come to where the failure was noted, however short its aftermath
        assert list(commands(mark, 0.3))[1].xpath("string()").endswith("--end 0.5")
