"""A replay gives safety what it was given in the run, and holds its decisions against the recorded ones."""

import io
import zipfile

import pytest
from recording_support import record, replayed, rewrite, sled_scene, swing

from rtsim.recording import read
from rtsim.recording.arrays import commands_of
from rtsim.recording.reader import Reader

REMOTE = {"event": [{"time": 1.15, "press": "stop"}, {"time": 1.3, "press": "rearm"}]}
ROBOT = {"watchdog": 0.051, "limits": {"torque": 90.0}, "remote": REMOTE}


def erratic(seq, joints):
    """It falls silent across a checkpoint, comes back, and at last asks for too much."""
    command = swing(seq, joints)
    command[0] = 200.0 * (seq == 1500)
    return None if 970 < seq < 1100 else command


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    report = record(sled_scene(folder, ROBOT), folder / "run.mcap", 1.6, erratic)
    events = [each["event"] for each in report["robots"]["sled"]["events"]]
    assert events == ["watchdog", "stop", "rearm", "limit"]
    return folder / "run.mcap"


@pytest.mark.parametrize("start", [None, 1.0])
def test_every_decision_is_made_again(run, start):
    again = replayed(run, start)
    assert (again.difference, again.tick) == (None, 1600)


def test_the_command_that_breached_is_recorded_although_it_never_acted(run):
    reader = Reader(run)
    overruled = [commands_of(block, reader.manifest.robots[0], "overruled") for block in reader.blocks()]
    assert [each.tolist() for table in overruled for each in table["tau"]] == [[200.0, 200.0]]
    assert read(run).commands["sled"]["tau"].max() == 0


@pytest.mark.parametrize(
    ("old", "new", "tick", "words"),
    [
        (b"0.051", b"0.06", 1022, "the mode of sled was safe and is now active"),
        (b"90.0", b"900.0", 1501, "the mode of sled was safe and is now active"),
        (b"90.0", b"1.0", 1, "the mode of sled was active and is now safe (limit)"),
    ],
)
def test_a_safety_that_decides_otherwise_is_a_difference(run, tmp_path, old, new, tick, words):
    def edit(name, data):
        if not zipfile.is_zipfile(io.BytesIO(data)):
            return data
        with zipfile.ZipFile(io.BytesIO(data)) as files, zipfile.ZipFile(edited := io.BytesIO(), "w") as copy:
            for each in files.namelist():
                copy.writestr(
                    each, files.read(each).replace(old, new) if each.endswith(".toml") else files.read(each)
                )
        return edited.getvalue()

    difference = replayed(rewrite(run, tmp_path / "edited.mcap", attachment=edit)).difference
    assert (difference.tick, difference.signal) == (tick, words)
