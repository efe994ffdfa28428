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
# State that the release had no field for. Any that the contacts gain starts from zero.
ADDED_SINCE = {"solves", "expected_change", "expected_reaction", "inertia", "was_placed"}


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


def test_every_field_of_a_snapshot_that_is_state_is_restored_and_survives_being_stored_again():
    """A field that is renamed without a migration would be skipped in silence."""
    old = dict(np.load(RELEASED / "snapshot-1.npz"))
    sim = rtsim.Simulation.from_file(RELEASED / "scene.toml")
    data = rtsim.Snapshot.from_bytes((RELEASED / "snapshot-1.npz").read_bytes()).to_bytes()
    sim.restore(rtsim.Snapshot.from_bytes(data))
    restored = dict(sim.snapshot()._tables)
    world, facts = restored.pop("world"), json.loads(str(old["facts"]))
    assert all(world[key] == facts[key] for key in ("tick", "repairs", "worst_residual"))
    renamed = {"manifold_store": "touch_store", "last_manifold": "last_touch"}
    renamed |= {"min_gap": "least_gap", "max_gap": "greatest_gap"}

    def lacking(new, old, names):
        for name in names:
            if (was := renamed.get(name, name)) not in (old if isinstance(old, dict) else old.dtype.names):
                yield name
            elif new[name].dtype.names:
                yield from lacking(new[name], old[was], new[name].dtype.names)
            else:
                np.testing.assert_array_equal(new[name], old[was], name)

    contacts = {name: restored.pop(name) for name in ("manifold_store", "point_store")}
    assert set(lacking(restored, old, restored)) == ADDED_SINCE
    added = set(lacking(contacts, old, contacts))
    for name, table in contacts.items():
        kept = {renamed.get(field, field) for field in table.dtype.names if field not in added}
        assert kept == set(old[renamed.get(name, name)].dtype.names)
    # What the release stored beside the state follows from it.
    for key in ("mass", "rotation", "position", "twist", "inertia"):
        assert sim._engine.arrays["bodies"][key] == approx(old["bodies"][key], abs=1e-14), key


def test_a_snapshot_of_two_robots_gives_each_its_own_readings_and_delayed_samples():
    """The release kept all robots' IMUs together, and then all their force sensors."""
    expected = json.loads((RELEASED / "two-robots-1.json").read_text())
    sim = rtsim.Simulation.from_file(RELEASED / "two-robots.toml")
    snapshot = rtsim.Snapshot.from_bytes((RELEASED / "two-robots-1.npz").read_bytes())
    sim.restore(snapshot)
    assert sim.state_hash == expected["state_hash"]
    for name, readings in expected["taken"].items():
        assert [sim[name].sensor(each).tolist() for each in sim[name].sensor_names] == [
            *readings["imu"],
            *readings["wrench"],
        ]
    sim.step(2)  # these were taken before the snapshot
    assert sim["first"].sensor("imu.wrist").tolist() == expected["later"]["first"]["imu"][0]
    assert sim["first"].wrench("wrist").tolist() == expected["later"]["first"]["wrench"][0]
    assert sim["second"].sensor("hand").tolist() == expected["later"]["second"]["imu"][1]
    with pytest.raises(rtsim.Error, match="another scene"):
        rtsim.Simulation.from_file(RELEASED / "scene.toml").restore(snapshot)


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


@pytest.mark.filterwarnings("ignore::rtsim.ModelWarning")
def test_a_snapshot_restores_though_its_mjcf_file_now_gives_a_tendon_a_weld_and_sensors():
    expected = json.loads((RELEASED / "mjcf-1.json").read_text())
    sim = rtsim.Simulation.from_file(RELEASED / "mjcf.toml")
    sim.step(7)
    sim.restore(rtsim.Snapshot.from_bytes((RELEASED / "mjcf-1.npz").read_bytes()))
    arm, taken = sim["arm"], expected["taken"]
    assert list(arm.joint_names) == expected["joints"] == ["shoulder", "right", "latch"]
    assert (arm.q.tolist(), arm.dq.tolist()) == (taken["q"], taken["dq"])
    assert arm.wrench("cell").tolist() == taken["wrench"]
    assert sim["crate"].position.tolist() == taken["crate"]
    cable = sim._engine.arrays["q"][sim._engine.layout.trees[0].joints["cable"]]
    assert cable == approx(arm.q[0] + 2 * -0.5 * arm.q[1])
    contacts = sim._engine.last_contacts()["manifold_store"]
    assert contacts["body"].tolist() == [sim._engine.layout.trees[1].first_body]
    sim.step(2)
    assert arm.wrench("cell").tolist() == expected["later"]["wrench"]  # it was taken before the snapshot
    assert arm.q == approx(expected["later"]["q"], abs=1e-3)
    assert arm.sensor("angle") == approx(arm.q[0])


@pytest.mark.filterwarnings("ignore::rtsim.ModelWarning")
def test_a_snapshot_is_refused_where_the_joints_are_in_another_order(tmp_path):
    scene = (RELEASED / "mjcf.toml").read_text()
    swapped = f"'{RELEASED / 'arm.xml'}'\njoints = ['right', 'shoulder', 'latch']"
    (tmp_path / "swapped.toml").write_text(scene.replace('"arm.xml"', swapped))
    sim = rtsim.Simulation.from_file(tmp_path / "swapped.toml")
    old = rtsim.Snapshot.from_bytes((RELEASED / "mjcf-1.npz").read_bytes())
    for snapshot in (old, rtsim.Simulation.from_file(RELEASED / "mjcf.toml").snapshot()):
        with pytest.raises(rtsim.Error, match="another scene"):
            sim.restore(snapshot)


@pytest.mark.filterwarnings("ignore::rtsim.ModelWarning")
@pytest.mark.parametrize(("start", "steps"), [(None, 240), (1.1, 40)])
def test_a_recording_of_that_mjcf_file_replays(start, steps):
    again = replayed(RELEASED / "mjcf-1.mcap", start)
    assert again.steps == steps
    recorded = read(RELEASED / "mjcf-1.mcap").state["arm"]["q"][-1, :3]
    assert again.backend.sim["arm"].q == approx(recorded, abs=1e-3)
    assert again.difference.recorded == approx(again.difference.replayed, abs=1e-3)
