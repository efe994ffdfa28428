"""Contact sensors and torque sensors against statics, and odometry on a loose object."""

import numpy as np
import pytest
from pytest import approx
from recording_support import record, sled_scene
from scenes import DT, G, joint, link, robot_of, rotor, shape, simulate, slope, with_robot
from stock_scenes import built_in

import rtsim
from rtsim.recording import read

PAD = shape('<sphere radius="0.1"/>')
FEET = {"a": (1, 0, 0), "b": (-0.5, 1, 0), "c": (-0.5, -1, 0)}
STOOL = robot_of(
    link("seat", mass=3.0, center=(0.25, 0, 0)),
    *(
        link(name, shapes=PAD) + joint(f"to_{name}", "seat", name, "fixed", xyz=at)
        for name, at in FEET.items()
    ),
)
ON_FEET = [{"name": name, "link": name} for name in FEET]


def test_each_link_of_one_body_feels_its_own_share_in_world_axes():
    robot = {
        "base": "floating",
        "position": [0, 0, 0.1],
        "orientation": [1, 0, 0, 1],
        "contact_sensor": ON_FEET,
    }
    sim, stool = with_robot(STOOL, robot, ground={}, gravity=[1.0, 0, -G])
    sim.step(200)
    forces = np.array([stool.sensor(name) for name in FEET])
    assert forces.sum(axis=0) == approx([-6.0, 0, 6 * G], abs=1e-4)
    assert forces[:, 2] == approx([2.5 * G, 1.75 * G - 0.3, 1.75 * G + 0.3], abs=1e-3)
    assert forces.tolist() == [stool.link(name).contact_force.tolist() for name in FEET]
    stool.position = [0, 0, 1]
    assert not stool.sensor("a").any()


def test_a_fixed_link_feels_what_lies_on_it():
    table = robot_of(link("top", shapes=shape('<box size="1 1 0.2"/>')))
    brick = {"name": "brick", "box": [0.2, 0.2, 0.2], "mass": 2.0, "position": [0, 0, 0.2]}
    robot = {"position": [0, 0, 0], "contact_sensor": [{"name": "it", "link": "top"}]}
    sim, model = with_robot(table, robot, object=[brick], gravity=slope(10))
    sim.step(100)
    assert model.sensor("it") == approx(2 * np.array(slope(10)), abs=1e-4)


def test_a_torque_sensor_has_its_offset_and_noise_and_leaves_the_physics_alone():
    sim, model = with_robot(rotor(1.0), {"torque_sensor": [{"offset": 0.3}, {"noise": 0.05}]})
    model.command(tau=2.0)
    readings = np.array([(sim.step(), model.measured_tau[0])[1] for _ in range(5000)])
    assert (readings.mean(), readings.std()) == approx((2.3, 0.05), abs=0.003)
    assert [*model.tau, *model.dq] == approx([2.0, 2.0 * 5000 * DT])


def test_only_the_chosen_joints_torque_is_late_and_a_snapshot_keeps_it():
    scene = built_in("arm")
    scene["robot"][0]["torque_sensor"] = [{"joints": "elbow", "delay": 0.003}]
    sim = simulate(**scene)
    arm = sim["arm"]
    arm.command(q=arm.q + 0.01, kp=100, kd=5)
    true = [(sim.step(), arm.tau)[1] for _ in range(10)]
    snapshot = sim.snapshot()
    sim.step(7)
    sim.restore(snapshot)
    sim.step()
    assert arm.measured_tau.tolist() == np.where(np.arange(8) == 3, true[-3], arm.tau).tolist()


def test_packets_carry_the_measured_torque_and_a_full_scan(tmp_path):
    scan = {"name": "scan", "link": "hand", "size": [6.3, 6.3], "cell": 0.1, "rate": 50}
    runs = []
    for offset in (0.0, 0.5):
        scene = sled_scene(tmp_path, {"torque_sensor": [{"offset": offset}], "height_scan": [scan]})
        record(scene, path := tmp_path / f"{offset}.mcap", 0.05)
        runs.append(read(path))
    assert runs[1].sensors["sled"]["tau"] - runs[0].sensors["sled"]["tau"] == approx(0.5)
    assert runs[0].sensor("sled", "scan").shape[1] == 4096


def test_odometry_follows_a_loose_object():
    cube = {
        "name": "cube",
        "box": [0.1] * 3,
        "position": [1, 2, 3],
        "orientation": [1, 0, 0, 1],
        "velocity": [2, 0, 0],
    }
    sim, model = with_robot(rotor(), {"odometry": [{"name": "it", "object": "cube"}]}, object=[cube])
    sim.step(100)
    pose = [*sim["cube"].position, *sim["cube"].orientation]
    assert model.sensor("it") == approx([*pose, 0, -2, -0.1 * G, 0, 0, 0], abs=1e-12)


@pytest.mark.parametrize(
    ("key", "sensor", "cause"),
    [
        ("contact_sensor", {"name": "it", "link": "seat"}, "no collision shape"),
        ("contact_sensor", {"name": "it", "link": "a", "position": [0, 0, 1]}, "no position or orientation"),
        ("torque_sensor", {"joints": "knee"}, "'knee'"),
        ("odometry", {"name": "it"}, "needs a link of the robot, or an object"),
        ("odometry", {"name": "it", "object": "bal"}, "'ball'"),
        ("odometry", {"name": "it", "object": "ball", "link": "seat"}, "'seat'"),
    ],
)
def test_a_sensor_that_could_read_nothing_is_refused(key, sensor, cause):
    with pytest.raises(rtsim.Error, match=cause):
        with_robot(STOOL, {key: [sensor]}, object=[{"name": "ball", "sphere": 0.1}])
