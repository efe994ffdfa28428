"""The realistic humanoid: every flaw at once."""

import json
import subprocess
import sys
import tomllib

import pytest
from in_process import Loop
from pytest import approx
from scenes import simulate

from rtsim import Snapshot
from rtsim.controllers.walk import Config, Walk
from rtsim.scene.builtin import find_scene

FAULTS = [
    {"kind": "push", "magnitude": 40, "duration": 0.05, "mean_interval": 0.3},
    {"kind": "payload", "mass": 1, "link": "left_hand", "start": 0.2},
    {"kind": "friction", "friction": 0.7, "start": 0.4, "duration": 0.3},
    {"kind": "motor-weak", "joints": "*_elbow", "strength": 0.5, "start": 0.1},
    {"kind": "motor-locked", "joints": "neck_*", "start": 0.3},
    {"kind": "sensor-stuck", "joints": "left_elbow", "start": 0.3, "duration": 0.4},
    {"kind": "sensor-spike", "imu": "imu", "channel": "gyro", "value": 0.1},
]


def with_everything(seed):
    path = find_scene("humanoid-realistic")
    keys = tomllib.loads(path.read_text(encoding="utf-8"))
    gantry = {"lift": -0.05, "move": [{"time": 0.2, "lift": -0.2, "duration": 0.5}], "release": 0.9}
    keys["robot"][0] |= {"urdf": path.with_name("humanoid.urdf"), "gantry": gantry}
    return simulate(**keys, fault=FAULTS, seed=seed)


def drive_by_sensors(sim, ticks):
    """Feeds every kind of reading back, so that each leaves its mark on the state."""
    robot = sim["humanoid"]
    for _ in range(ticks):
        q, dq = robot.encoders()
        noise = robot.imu("imu").gyro.sum() + robot.wrench("left_foot").sum() / 1000
        robot.command(q=q, kp=100, kd=5, tau=noise - 0.1 * dq)
        sim.step()
    return sim.state_hash, tuple(robot.temperature)


def test_the_seed_decides_the_run():
    first, again, other = (drive_by_sensors(with_everything(seed), 600)[0] for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("ticks", [0, 1, 300, 501])
def test_a_restored_snapshot_goes_on_bit_for_bit(ticks):
    sim, fresh = with_everything(1), with_everything(1)
    drive_by_sensors(sim, ticks)
    snapshot = sim.snapshot()
    ending = drive_by_sensors(sim, 1000 - ticks)
    sim.restore(snapshot)
    fresh.restore(Snapshot.from_bytes(snapshot.to_bytes()))
    assert drive_by_sensors(sim, 1000 - ticks) == drive_by_sensors(fresh, 1000 - ticks) == ending


@pytest.mark.filterwarnings("ignore:.*without effect when stepped from Python")
def test_the_walker_walks_on_it():
    loop = Loop("humanoid-realistic", lambda robot: Walk(Config(steps=20), robot))
    loop.run(20)
    assert loop.model.position == approx([3.9, 0, 0.85], abs=0.3)
    assert loop.model.temperature.max() > 25.1


def test_it_walks_behind_its_link_and_repeats_in_lockstep(tmp_path):
    reports = []
    for name in ("first", "second"):
        command = [
            sys.executable,
            "-m",
            "rtsim",
            "run",
            "humanoid-realistic",
            "--lockstep",
            "--duration",
            "6",
        ]
        command += [
            "--controller",
            f"{sys.executable} -m rtsim control walk",
            "--endpoint",
            "tcp://127.0.0.1:*",
        ]
        subprocess.run([*command, "--report", tmp_path / name], check=True, capture_output=True)
        reports.append(json.loads((tmp_path / name).read_text()))
    x, _, z = reports[0]["models"]["humanoid"]["position"]
    assert x > 0.6 and z > 0.8
    assert reports[0]["state_hash"] == reports[1]["state_hash"]
