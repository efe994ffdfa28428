"""`replay --scene` and `compare`, on logs of a wheel whose motion is integrated here."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hardware_support import write_robot
from pytest import approx
from recording_support import record, sled_scene
from typer.testing import CliRunner

from rtsim.base.errors import Error
from rtsim.cli.app import app
from rtsim.workflows.logs.reading import read_log

HEAD = "time,q.a,dq.a,tau.a,command.q.a,command.kp.a,command.kd.a"


@pytest.fixture
def rtsim(tmp_path, monkeypatch):
    """Returns the exit code, the report and what was printed."""
    monkeypatch.chdir(tmp_path)

    def call(*words):
        done = CliRunner().invoke(app, [*map(str, words), "--report", "r.json"], catch_exceptions=False)
        return done.exit_code, json.loads((tmp_path / "r.json").read_text()), done.output

    return call


def wheel_rows(delay=0, load=lambda time: 0.0, seconds=2.0):
    """0.1 kg m² under a drive's law, at 200 Hz. A command acts `delay` rows after its own."""
    q, dq, tau, rows = 0.4, 0.0, 0.0, []
    for row in range(round(seconds * 200)):
        rows.append([row / 200, q, dq, tau, 0.4 + 0.5 * np.sin(row / 40), 20.0, 1.0])
        tau = 0.0  # the mean since the last row
        for _ in range(50):
            torque = 20 * (rows[max(row - delay, 0)][4] - q) - dq
            tau += torque / 50
            dq += 1e-4 * (torque + load(row / 200)) / 0.1
            q += 1e-4 * dq
    return np.array(rows)


def save(path, rows, head=HEAD):
    np.savetxt(path, rows, delimiter=",", header=head, comments="")
    return path


def test_a_log_plays_with_the_scenes_delay_and_an_unlogged_joint_is_held(tmp_path, rtsim):
    log = save(tmp_path / "log.csv", wheel_rows(delay=4))
    code, report, _ = rtsim("replay", log, "--scene", write_robot(tmp_path, "ab"), "--tolerance", 0.01)
    assert code == 1 and report["joints"]["a"]["q"]["max"] == approx(0.02 * 2.5 * 1.1, rel=0.3)
    link = "link = { command = { delay = 0.011 }, sensor = { delay = 0.005 } }"
    late = write_robot(tmp_path, "ab", link, 'family = "damiao"')  # its cycle is 4 ms
    code, report, _ = rtsim("replay", log, "--scene", late, "--tolerance", 0.01)
    assert code == 0 and report["joints"]["a"]["q"]["max"] < 2e-3 and report["parted"] == []
    assert any("held in the scene's pose: b" in each for each in report["warnings"])


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
def test_a_bags_commands_play_with_the_scenes_gains(tmp_path, rtsim, storage):
    rosbag2, typesys = pytest.importorskip("rosbags.rosbag2"), pytest.importorskip("rosbags.typesys")
    store, kind = typesys.get_typestore(typesys.Stores.LATEST), "sensor_msgs/msg/JointState"
    with rosbag2.Writer(tmp_path / "bag", version=9, storage_plugin=rosbag2.StoragePlugin[storage]) as bag:
        topics = [bag.add_connection(f"/joint_{t}", kind, typestore=store) for t in ("states", "commands")]
        for time, q, dq, tau, target, *_ in wheel_rows(seconds=1.0):
            stamp = 17 * 10**17 + round(time * 1e9)
            when = store.types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
            header = store.types["std_msgs/msg/Header"](when, "")
            for topic, fields in zip(topics, (([q], [dq], [tau]), ([target], [], [])), strict=True):
                message = store.types[kind](header, ["a"], *map(np.array, fields))
                bag.write(topic, stamp + 10**6, store.serialize_cdr(message, kind))
    for kp, status in ((20, 0), (5, 1)):
        scene = write_robot(tmp_path, "a", f"hold_kp = {kp}", "hold_kd = 1")
        assert rtsim("replay", "bag", "--scene", scene, "--tolerance", 0.002)[0] == status


def test_nothing_is_played_before_the_first_command(tmp_path, rtsim):
    rows = wheel_rows(seconds=1.0) + np.eye(7)[0] * 0.5
    rows[0, 4] = 0.41  # which the robot did not have while it stood still
    idle = [[row / 200, 0.4, 0, 0, *[np.nan] * 3] for row in range(100)]
    log, scene = save(tmp_path / "log.csv", np.vstack([idle, rows])), write_robot(tmp_path, "a")
    log.write_text(log.read_text().replace("nan", ""))
    code, report, _ = rtsim("replay", log, "--scene", scene, "--tolerance", 0.005)
    assert code == 0 and report["start"] == approx(0.5)
    with pytest.raises(Error, match=r"commands from 0\.5 s"):
        rtsim("replay", log, "--scene", scene, "--end", 0.4)


def test_it_says_when_the_two_part_and_plots_them(tmp_path, rtsim):
    log = save(tmp_path / "log.csv", wheel_rows(load=lambda time: 3.0 * (time >= 1)))
    scene = write_robot(tmp_path, "a")
    code, report, output = rtsim("replay", log, "--scene", scene, "--html", "page.html")
    (parted,) = report["parted"]
    assert code == 1 and 1.05 < parted["time"] < 1.08 and f"a parts at {parted['time']:g} s" in output
    assert "a parts at" in (tmp_path / "page.html").read_text()
    assert rtsim("replay", log, "--scene", scene, "--end", 1)[0] == 0
    code, report, _ = rtsim("replay", log, "--scene", scene, "--start", 1.2, "--window", 0.03)
    assert code == 0 and report["start"] == approx(1.2) and 0.005 < report["joints"]["a"]["q"]["max"] < 0.01


def test_torques_stand_in_for_commands_and_a_gap_starts_afresh(tmp_path, rtsim):
    rows, scene = wheel_rows(), write_robot(tmp_path, "a")
    torques = save(tmp_path / "torques.csv", rows[:, :4], "time,q.a,dq.a,tau.a")
    assert rtsim("replay", torques, "--scene", scene, "--window", 0.1)[1]["joints"]["a"]["q"]["max"] < 2e-3
    code, report, output = rtsim(
        "replay", save(tmp_path / "gap.csv", np.delete(rows, np.s_[100:250], 0)), "--scene", scene
    )
    assert code == 0 and report["joints"]["a"]["q"]["max"] < 2e-3 and "state 1 times" in output
    noisy = rows[:, [0, 1, 3]] + [0, 1e-3, 0] * np.random.default_rng(0).uniform(-1, 1, (len(rows), 1))
    noisy = save(tmp_path / "noisy.csv", noisy, "time,q.a,tau.a")
    report = rtsim("replay", noisy, "--scene", scene, "--window", 0.1, "--start", 0.5)[1]
    assert report["joints"]["a"]["q"]["max"] < 5e-3  # a plain difference gives twice that
    with pytest.raises(Error, match="nothing to play"):
        rtsim("replay", save(tmp_path / "bare.csv", rows[:, :2], "time,q.a"), "--scene", scene)
    with pytest.raises(Error, match="needs --scene"):
        rtsim("replay", torques)


def test_a_floating_robots_recording_plays_exactly_and_compares_with_its_csv(tmp_path, rtsim, monkeypatch):
    from rtsim.recording import read

    scene = sled_scene(tmp_path)
    record(scene, tmp_path / "run.mcap", 0.5)
    code, report, _ = rtsim("replay", "run.mcap", "--scene", scene)
    assert code == 0 and max(each["q"]["max"] for each in report["joints"].values()) < 1e-9
    sensors = read(tmp_path / "run.mcap").sensors["sled"]
    with_imu = read_log(tmp_path / "run.mcap")
    with_imu = replace(with_imu, vectors={k: v for k, v in with_imu.vectors.items() if "imu" in k})
    (tmp_path / "high").mkdir()
    with monkeypatch.context() as patched:  # as of hardware, and for a scene that starts in the air
        patched.setattr("rtsim.workflows.replay.played.read_log", lambda *_: with_imu)
        high = sled_scene(tmp_path / "high", {"position": [0, 0, 9]})
        assert rtsim("replay", "run.mcap", "--scene", high)[1]["joints"]["yaw"]["q"]["max"] < 1e-4
    rows = np.column_stack([1e3 * sensors["time"], np.degrees(sensors["q"])])[20::2]
    save(tmp_path / "real.csv", rows, "time,q1,q2")
    options = ["--scene", scene, "--time-unit", "ms", "--angle-unit", "deg", "--shift", "auto"]
    _, report, output = rtsim("compare", "run.mcap", "real.csv", *options)
    assert report["shift"] == approx(-0.02) and report["joints"]["wrist"]["q"]["max"] < 1e-9
    assert "tau" not in report["joints"]["yaw"] and "tau" not in output


def test_nothing_is_compared_across_a_gap(tmp_path, rtsim):
    rows = wheel_rows()
    whole, holed = (
        save(tmp_path / "a.csv", rows),
        save(tmp_path / "b.csv", np.delete(rows, np.s_[100:250], 0)),
    )
    _, report, _ = rtsim("compare", whole, holed, "--shift", "auto")
    assert report["shift"] == 0 and report["joints"]["a"]["q"]["max"] < 1e-12 and report["end"] > 1.99
