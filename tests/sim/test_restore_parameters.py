"""A snapshot that is restored into an edited scene takes its state there, and none of its parameters."""

import pytest
from recording_support import sled_scene

import rtsim

BEFORE = {
    "drive": [{"dry_friction": 0.2, "lag": 0.01, "viscous_friction": 0.1}],
    "encoder": [{"resolution": 0.01, "offset": 0.05}],
    "imu": [{"name": "imu", "link": "hull", "gyro_bias": [0.1, 0, 0], "accel_noise": 0.5}],
    "force_sensor": [{"name": "wrist", "link": "hand", "offset": [1, 0, 0, 0, 0, 0]}],
    "armature": 0.05,
    "joints": ["yaw"],
    "hold_kp": 30.0,
}
PUSH = {"kind": "push", "force": [30, 0, 0], "start": 0.01, "duration": 0.02}
TABLE = {"name": "table", "box": [1, 1, 1], "fixed": True, "position": [3, 0, 0]}
EDITS = [
    {"robot": {"drive": [{"dry_friction": 0.01, "lag": 0.002}]}},
    {"robot": {"encoder": [{"resolution": 0.001}]}},
    {"robot": {"imu": [{"name": "imu", "link": "hull", "gyro_bias": [0.3, 0, 0], "accel_noise": 0.1}]}},
    {"robot": {"force_sensor": [{"name": "wrist", "link": "hand", "offset": [2, 0, 0, 0, 0, 0]}]}},
    {"robot": {"armature": 0.2}},
    {"robot": {"hold_kp": 3.0}},
    {"fault": [PUSH | {"start": 0.03}]},
    {"object": [TABLE | {"position": [4, 0, 0]}]},
]


def load(folder, robot=None, **keys):
    keys = {"fault": [PUSH], "object": [TABLE]} | keys
    return rtsim.Simulation.from_file(sled_scene(folder, BEFORE | (robot or {}), **keys))


def outcome(sim):
    sled = sim["sled"]
    sled.command(q=1.0, kp=20, kd=1)
    sim.step(60)
    readings = sled.encoders().q, sled.imu("imu").gyro, sled.imu("imu").accel, sled.wrench("wrist")
    return sim.state_hash, [each.tolist() for each in readings]


@pytest.mark.parametrize("edit", EDITS)
def test_the_run_goes_on_as_the_edited_scene_would(tmp_path, edit):
    old = load(tmp_path)
    stored = rtsim.Snapshot.from_bytes(old.snapshot().to_bytes())
    restored, fresh = load(tmp_path, **edit), load(tmp_path, **edit)
    restored.restore(stored)
    assert outcome(restored) == outcome(fresh) != outcome(old)


def test_delays_that_have_changed_places_are_refused(tmp_path):
    def delayed(yaw, wrist):
        return load(
            tmp_path, {"encoder": [{"joints": "yaw", "delay": yaw}, {"joints": "wrist", "delay": wrist}]}
        )

    with pytest.raises(rtsim.Error, match="delays differ"):
        delayed(0.005, 0.001).restore(delayed(0.001, 0.005).snapshot())
