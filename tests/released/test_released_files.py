"""What users stored with a release opens, whole. The files are described in README.md."""

import json
from pathlib import Path

import numpy as np
import pytest
from cli_support import REAL, Command
from pytest import approx
from recording_support import replayed

import rtsim
from rtsim.recording import read

RELEASED = Path(__file__).parent
REPORT = json.loads((RELEASED / "report-1.json").read_text())


def assert_state(sim, expected, tolerance):
    assert sim.time == approx(expected["time"])
    for name in sim:
        for key, values in expected[name].items():
            assert getattr(sim[name], key) == approx(values, abs=tolerance), (name, key)
    assert sim["sled"].encoders().q == approx(expected["encoders"], abs=tolerance)
    assert sim["sled"].imu("imu").gyro.tolist() == expected["gyro"]  # a fault has it stuck


def test_a_snapshot_restores_exactly_and_goes_on_with_its_command_and_faults():
    expected = json.loads((RELEASED / "snapshot-1.json").read_text())
    sim = rtsim.Simulation.from_file(RELEASED / "scene.toml")
    sim.restore(rtsim.Snapshot.from_bytes((RELEASED / "snapshot-1.npz").read_bytes()))
    assert sim.state_hash == expected["state_hash"]
    assert_state(sim, expected["taken"], 0.0)
    sim.step(100)
    assert_state(sim, expected["later"], 2e-3)  # a corrected physics need not go on bit for bit


def test_every_field_of_a_snapshot_is_restored_and_survives_being_stored_again():
    """A field that is renamed or dropped without a migration would be skipped in silence."""
    data = (RELEASED / "snapshot-1.npz").read_bytes()
    sim = rtsim.Simulation.from_file(RELEASED / "scene.toml")
    stored = rtsim.Snapshot.from_bytes(rtsim.Snapshot.from_bytes(data).to_bytes())
    sim.restore(stored)
    restored = sim.snapshot()._tables
    assert len(stored._tables) >= len(np.load(RELEASED / "snapshot-1.npz")) - 1  # less its facts
    for name, table in stored._tables.items():
        if table.dtype.names is None:
            np.testing.assert_array_equal(restored[name][: len(table)], table, name)
        for field in table.dtype.names or ():
            kind = table.dtype[field]
            if not kind.names and not (kind.shape and kind.base == np.intp):  # those hold addresses
                np.testing.assert_array_equal(restored[name][field], table[field], f"{name}.{field}")


def test_a_recording_with_faults_and_interactions_reads_whole():
    run = read(RELEASED / "interactions-1.mcap")
    assert run.timing["tick"].tolist() == list(range(REPORT["ticks"] + 1))
    assert run.state["sled"]["q"][-1].tolist() == REPORT["models"]["sled"]["q"]
    assert [event["text"] for event in run.events if event["event"] == "fault"] == [
        fault["kind"] for fault in REPORT["faults"]
    ]
    assert [action["type"] for action in run.interactions] == list(REPORT["interactions"])
    assert run.events[-1]["report"]["state_hash"] == REPORT["state_hash"]


@pytest.mark.parametrize(("start", "steps"), [(None, 260), (1.1, 60)])
def test_that_recording_replays_from_its_start_and_from_its_snapshot(start, steps):
    again = replayed(RELEASED / "interactions-1.mcap", start)
    assert again.steps == steps
    for name, model in REPORT["models"].items():
        assert again.backend.sim[name].position == approx(model["position"], abs=5e-3)
        assert again.backend.sim[name].q == approx(model["q"], abs=5e-3)


def test_a_recording_of_hardware_feeds_a_controller(tmp_path):
    path = RELEASED / "hardware-1.mcap"
    assert np.all(read(path).commands["udp-wheel"]["q"][:60] == 0.2)
    (tmp_path / "same.py").write_text(
        "import rtsim\nwith rtsim.connect() as robot:\n    for _ in robot: robot.send(q=0.2, kp=5.0, kd=1.0)"
    )
    result = Command(REAL, tmp_path)("replay", path, "--controller", f"{REAL[0]} same.py")
    assert (result.returncode, result.stdout) == (0, "PASSED: all 60 commands are as recorded\n")


def test_a_report_still_has_every_key_that_the_release_wrote(tmp_path):
    def paths(value, prefix=()):
        for key, item in value.items() if isinstance(value, dict) else ():
            yield (*prefix, key)
            yield from paths(item[0] if isinstance(item, list) and item else item, (*prefix, key))

    (tmp_path / "hold.py").write_text(
        "import rtsim\nwith rtsim.connect() as robot:\n    for _ in robot: robot.send(q=0.0, kp=20.0, kd=1.0)"
    )
    command = Command(REAL, tmp_path)
    outputs = ["--report", "report.json", "--record", "run.mcap", "--controller", f"{REAL[0]} hold.py"]
    assert command("run", RELEASED / "scene.toml", "--lockstep", "--duration=0.5", *outputs).returncode == 0
    lacking = set(paths(REPORT)) - set(paths(command.report()))
    # This run has no interactions, and an ideal link.
    assert not [path for path in lacking if path[0] != "interactions" and "link" not in path]


def test_a_replay_says_that_the_physics_was_corrected_since(tmp_path):
    result = Command(REAL, tmp_path)("replay", RELEASED / "interactions-1.mcap")
    assert result.returncode == 1
    assert "DIFFERENT" in result.stdout
    assert "recorded with revision 1 of the physics" in result.stdout
    assert "which corrected spinning and swinging bodies" in result.stdout
