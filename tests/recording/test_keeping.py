"""What is kept when a run is long, or the disk or the recorder fails."""

import contextlib
import os
import resource
import signal
import sys

import numpy as np
import pytest
from recording_support import record, replayed, sled_scene, swing, watching
from wire_support import FakeBackend, FakeRobot, wait_until

import rtsim
from rtsim.recording import read
from rtsim.recording.settings import RecordingSettings
from rtsim.server import recorder
from rtsim.view.bookmarks import Bookmarks
from rtsim.view.serve import _open_recording


def silent_during(*spans):
    return lambda seq, joints: None if any(seq in span for span in spans) else swing(seq, joints)


def test_the_cap_holds_at_every_moment_and_the_newest_parts_and_the_failure_remain(tmp_path):
    scene, kept, sizes = sled_scene(tmp_path, dt=0.01), tmp_path / "kept", []
    kept.mkdir()

    def measure():
        with contextlib.suppress(FileNotFoundError):
            sizes.append(sum({each.inode(): each.stat().st_size for each in os.scandir(kept)}.values()))

    with watching(measure):
        report = record(scene, kept / "run.mcap", 60, silent_during(range(300, 320)), cap=1_600_000)
    files = report["recording"]["files"]
    assert 1_200_000 < max(sizes) <= 1_600_000
    assert sorted(files) == sorted(map(str, kept.iterdir()))
    assert report["failures"] == ["the watchdog of sled tripped"]
    assert files[-2:] == [str(kept / "run.mcap"), str(kept / "run.failure-0001.mcap")]
    ticks = np.concatenate([read(file).timing["tick"] for file in files[:-1]])
    assert ticks[0] > 1000
    assert ticks.tolist() == list(range(ticks[0], 6001))
    newest = replayed(kept / "run.mcap")
    assert newest.difference is None
    assert newest.backend.sim.state_hash == report["state_hash"]
    with pytest.raises(rtsim.Error, match="from an earlier run"):
        RecordingSettings(kept / "run.mcap", cap=1).check()


def test_a_black_box_keeps_the_seconds_around_each_failure_and_the_last(tmp_path):
    law = silent_during(range(450, 470), range(490, 510), range(1250, 1270))
    report = record(sled_scene(tmp_path, dt=0.01), tmp_path / "run.mcap", 20, law, black_box=1.5)
    first, second, third = marks = report["recording"]["failures"]
    assert [mark["time"] for mark in marks] == pytest.approx([4.59, 4.99, 12.59])
    assert first["file"] == second["file"] != third["file"]
    for mark in marks:
        time = read(mark["file"]).timing["time"]
        assert mark["time"] - 3.5 <= time[0] <= mark["time"] - 1.5
        assert mark["time"] + 1.5 <= time[-1] <= mark["time"] + 3.5
    again = replayed(tmp_path / "run.failure-0003.mcap")
    assert again.difference is None
    assert again.failures == ["sled went to safe mode (watchdog)"]
    last = read(tmp_path / "run.mcap").timing["time"]
    assert 16 <= last[0] <= 18.5 and last[-1] == 20


def test_a_cap_that_the_scene_alone_would_fill_is_refused(tmp_path):
    with pytest.raises(rtsim.Error, match="cap"):
        record(sled_scene(tmp_path), tmp_path / "run.mcap", 1, cap=3000)


def undisturbed_hash(ticks):
    backend = FakeBackend(FakeRobot())
    for seq in range(ticks):
        backend.robots[0].drive(swing(seq, 2))
        backend.step()
    return backend.results()["state_hash"]


def record_with_trouble(path, trouble, lockstep=False):
    """`trouble(pid)` strikes once a second is on the disk."""
    started = []

    def on_step(steps):
        if steps == 1001:
            wait_until(lambda: started[0]._ring.saved == 1001)
            trouble(started[0]._process.pid)

    backend = FakeBackend(FakeRobot(), on_step=on_step)
    report = record(backend, path, 3, lockstep=lockstep, on_start=started.append)
    assert (report["passed"], report["end_reason"], report["overruns"]) == (False, "duration", 0)
    assert report["state_hash"] == undisturbed_hash(3000)
    assert report["recording"]["lost"] == 2000
    assert read(path).timing["tick"].tolist() == list(range(1001))
    return report["failures"]


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")
def test_a_full_disk_fails_the_run_and_leaves_the_loop_alone(tmp_path, capfd):
    path = tmp_path / "run.mcap"

    def fill(pid):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (path.stat().st_size + 100,) * 2)

    cause = f"cannot write {path}: File too large"
    assert record_with_trouble(path, fill) == [f"the recording lost 2000 of 3001 ticks: {cause}"]
    assert cause in capfd.readouterr().err


@pytest.mark.parametrize("lockstep", [False, True])
def test_a_killed_recorder_fails_the_run_and_leaves_the_loop_alone(tmp_path, monkeypatch, lockstep):
    monkeypatch.setattr(recorder, "RING_BYTES", 1_000_000)
    failures = record_with_trouble(tmp_path / "run.mcap", lambda pid: os.kill(pid, signal.SIGKILL), lockstep)
    assert failures == ["the recording lost 2000 of 3001 ticks: the recorder was ended by signal 9"]


def test_the_failures_that_a_killed_recorder_had_kept_are_still_named(tmp_path):
    started, kept = [], tmp_path / "run.failure-0001.mcap"

    def on_step(steps):
        if steps == 50:
            started[0].failure("it fell")
        elif steps == 100:
            wait_until(lambda: started[0]._ring.saved == 100)
            os.kill(started[0]._process.pid, signal.SIGKILL)

    backend = FakeBackend(FakeRobot(), on_step=on_step)
    recording = record(backend, tmp_path / "run.mcap", 0.2, on_start=started.append, black_box=1)["recording"]
    assert recording["failures"][0]["file"] == recording["files"][-1] == str(kept)
    assert len(read(kept).timing["tick"]) == 100


def test_a_stalled_recorder_loses_counted_ticks_and_the_rest_replays(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "RING_BYTES", 1 << 20)
    started = []

    def law(seq, joints):
        if seq == 1:
            os.kill(started[0]._process.pid, signal.SIGSTOP)
        elif seq == 700:
            started[0].settle(699)
            started[0].failure("marked in the gap")
        elif seq == 900:
            os.kill(started[0]._process.pid, signal.SIGCONT)
            wait_until(lambda: started[0]._ring.tail == started[0]._ring.head)
        return swing(seq, joints)

    path = tmp_path / "run.mcap"
    report = record(sled_scene(tmp_path), path, 1, law, lockstep=False, on_start=started.append)
    run, lost = read(path), report["recording"]["lost"]
    assert 200 < lost == 1001 - len(run.timing["tick"])
    assert report["failures"] == [f"the recording lost {lost} of 1001 ticks: the recorder fell behind"]
    events = {event["event"]: event for event in run.events}
    assert (events["loss"]["ticks"], events["failure"]["tick"]) == (lost, 699)
    again = replayed(path)
    assert (again.missing, again.difference) == (lost, None)
    assert again.backend.sim.state_hash == report["state_hash"]
    reader, world, _, _, timeline = _open_recording(path)
    story = Bookmarks(reader, world, timeline).story
    assert story.headline.startswith("FAILED") and story.steps[-1].text == f"the recording lost {lost} ticks"


def test_lockstep_has_no_clock_to_keep_so_it_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "RING_BYTES", 1 << 17)
    report = record(FakeBackend(FakeRobot()), tmp_path / "run.mcap", 1.5)
    assert report["passed"]
    assert len(read(tmp_path / "run.mcap").timing["tick"]) == 1501
