"""A sensor of any kind reaches faults, checks, the wire, recordings and the view by its row in the table."""

from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx
from recording_support import backend_of, record, replayed, sled_scene
from scenes import rotor, with_robot, write_scene
from wire_support import serving, unpack

import rtsim
from rtsim.protocol.sensors import SensorFacts, SensorTable
from rtsim.recording import read
from rtsim.recording.reader import Reader
from rtsim.scene.signals import Signal, sensor_span
from rtsim.view.moment import RobotMoment
from rtsim.view.signals import _measured

ODOMETRY = {"odometry": [{"name": "tip", "link": "hand", "position": [0.1, 0, 0]}]}


def spinning(**keys):
    sim, model = with_robot(
        rotor(), {"odometry": [{"name": "rim", "link": "wheel", "position": [1, 0, 0]}]}, **keys
    )
    model.dq = [2.0]
    return sim, model


def test_a_kind_may_have_any_size():
    table = SensorTable(
        ["imu"], [], [SensorFacts(name, "scan", {"height": size}) for name, size in (("a", 4), ("b", 3))]
    )
    assert [(each.name, each.first, each.size) for each in table.entries()] == [
        ("imu", 0, 10),
        ("a", 10, 4),
        ("b", 14, 3),
    ]
    assert table.groups() == {"imu": slice(0, 10), "wrench": slice(0, 0), "scan": slice(10, 17)}
    assert sensor_span(table, Signal("it", "scan", "b", "height", "2")) == slice(16, 17)
    assert sensor_span(table, Signal("it", "scan", "a", "tilt")) is None  # four values are no quaternion
    assert sensor_span(table, Signal("it", "scan", "b", "height")) is None  # nor are three a vector


def test_a_name_that_two_kinds_share_is_never_taken_for_either():
    sensors = {kind: [{"name": "wrist", "link": "wheel"}] for kind in ("imu", "force_sensor")}
    _, model = with_robot(rotor(), sensors)
    assert model.sensor_names == ["imu.wrist", "force_sensor.wrist"]
    assert model.sensor("force_sensor.wrist").tolist() == model.wrench("wrist").tolist()
    with pytest.raises(rtsim.Error, match="no sensor 'wrist'"):
        model.sensor("wrist")
    assert list(SensorTable(["a", "imu.a"], ["a"]).by_name()) == ["imu.a", "imu.imu.a", "force_sensor.a"]


def test_each_robot_reads_its_own_sensors(tmp_path):
    sensors = {kind: [{"name": kind, "link": "wheel"}] for kind in ("odometry", "force_sensor", "imu")}
    robots = [
        {"name": name, "urdf": "robot.urdf", "position": [x, 0, 0], **sensors} for x, name in enumerate("ab")
    ]
    sim = rtsim.Simulation.from_file(write_scene(tmp_path, rotor(), robot=robots))
    sim["b"].dq = [3.0]
    sim["a"].apply_force([7, 0, 0], link="wheel")
    sim.step()
    for name, expected in (("a", [0, 0, 7]), ("b", [1, 3, 0])):
        model = sim[name]
        assert [
            model.sensor("odometry")[0],
            model.imu("imu").gyro[2],
            model.wrench("force_sensor")[0],
        ] == approx(expected)


def test_faults_act_on_its_channels():
    sim, model = spinning()
    sim.start_fault("sensor-stuck", sensor="rim", channel="position")
    sim.start_fault("sensor-offset", sensor="rim", channel="velocity", value=[0.1, 0.2, 0.3])
    sim.step(500)
    assert model.sensor("rim") == approx([1, 0, 0, np.cos(0.5), 0, 0, np.sin(0.5), 0.1, 2.2, 0.3, 0, 0, 2])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sensor": "rum", "channel": "position"}, "no sensor 'rum'; the nearest is 'rim'"),
        ({"imu": "rim", "channel": "position"}, "no imu 'rim'"),
        ({"sensor": "rim", "channel": "gyro"}, "no channel 'gyro'"),
        ({"sensor": "rim", "channel": "orientation"}, "must be position or velocity or angular_velocity"),
        ({"sensor": "rim", "joints": "j", "channel": "q"}, "exactly one of"),
    ],
)
def test_a_fault_that_names_no_channel_of_it_is_refused(keys, message):
    with pytest.raises(rtsim.Error, match=message):
        spinning()[0].start_fault("sensor-offset", value=1.0, **keys)


@pytest.mark.parametrize(
    ("signal", "bound", "tick"),
    [("position.y", 0.5, 262), ("yaw", 0.5001, 251), ("velocity", 1.9, 1), ("angular_velocity.z", 1.9, 1)],
)
def test_checks_watch_it(signal, bound, tick):
    sim, _ = spinning(check=[{"signal": f"it.odometry.rim.{signal}", "max": bound}])
    with pytest.raises(rtsim.CheckError):
        sim.step(1000)
    assert sim.time == approx(tick * sim.dt)


def test_the_handshake_sends_the_table_and_each_packet_the_vector(tmp_path):
    backend, _ = backend_of(sled_scene(tmp_path, ODOMETRY))
    with serving(backend, lockstep=True) as server:
        peer = server.peer()
        rows = [list(entry.values()) for entry in peer.hello()["sensors"]]
        packet = peer.expect("sensor")
    assert rows == [["imu", "imu", 0, 10], ["wrist", "force_sensor", 10, 6], ["tip", "odometry", 16, 13]]
    assert packet["sensors"].startswith(packet["imu"] + packet["wrench"])
    assert unpack(packet["sensors"])[16:20] == approx([0.3, 0, 0.15, 1])


def test_it_is_recorded_replayed_and_plotted(tmp_path):
    odometry = [
        {"name": "hull", "link": "hull"},
        ODOMETRY["odometry"][0] | {"position_noise": 0.01, "bandwidth": 50},
    ]
    record(sled_scene(tmp_path, {"odometry": odometry}), path := tmp_path / "run.mcap", 1.2)
    run = read(path)
    assert run.sensor("sled", "hull")[:, :3] == approx(run.state["sled"]["position"], abs=1e-15)
    assert (run.sensor("sled", "tip") == run.sensors["sled"]["odometry"][:, 13:]).all()
    assert (run.sensor("sled", "wrist") == run.sensors["sled"]["wrench"]).all()
    for start in (None, 1.1):
        assert replayed(path, start).difference is None

    moment = SimpleNamespace(
        robots=[RobotMoment("active", "", {"sensors": run.sensors["sled"]["sensors"][-1]})]
    )
    plots = _measured(0, Reader(path).manifest.robots[0])
    assert (
        plots[Signal("sled", "odometry", "tip", "velocity", "y")](moment)
        == run.sensor("sled", "tip")[-1, 8]
        != 0
    )
