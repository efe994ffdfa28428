"""Odometry against closed forms and MuJoCo's frame sensors."""

import mujoco
import numpy as np
import pytest
from pytest import approx
from scenes import DT, G, link, random_orientation, random_tree, robot_of, rotor, with_g1, with_robot
from scipy import stats
from scipy.spatial.transform import Rotation

FRAME_SENSORS = ("FRAMEPOS", "FRAMEQUAT", "VELOCIMETER", "GYRO")


def with_odometry(urdf, link, robot=None, **keys):
    return with_robot(urdf, {"odometry": [{"name": "it", "link": link, **keys}], **(robot or {})})


def in_mujoco(spec, model, sensor):
    """The same reading, of a floating model in the state that rtsim's has."""
    spec.compiler.fusestatic = False
    spec.worldbody.first_body().add_freejoint()
    spec.body(sensor["link"]).add_site(name="it", pos=sensor["position"], quat=sensor["orientation"])
    for kind in FRAME_SENSORS:
        spec.add_sensor(
            type=getattr(mujoco.mjtSensor, f"mjSENS_{kind}"), objtype=mujoco.mjtObj.mjOBJ_SITE, objname="it"
        )
    data = mujoco.MjData(compiled := spec.compile())
    spin = Rotation.from_quat(model.orientation, scalar_first=True).inv().apply(model.angular_velocity)
    data.qpos[:7], data.qvel[:6] = [*model.position, *model.orientation], [*model.velocity, *spin]
    for name, q, dq in zip(model.joint_names, model.q, model.dq, strict=True):
        data.joint(name).qpos, data.joint(name).qvel = q, dq
    mujoco.mj_forward(compiled, data)
    data.sensordata[3:7] *= np.sign(data.sensordata[3])
    return data.sensordata


def tumble(sim, model, rng):
    model.position, model.orientation = rng.normal(0, 20, 3), random_orientation(rng)
    model.velocity, model.angular_velocity = rng.normal(0, 2, (2, 3))
    model.dq = rng.normal(0, 2, len(model.q))
    sim.step(50)


@pytest.mark.parametrize("seed", range(8))
def test_it_reads_as_mujocos_frame_sensors_do_on_any_link(seed):
    rng = np.random.default_rng(seed)
    urdf = random_tree(rng, 8)
    sensor = {"link": f"l{seed}", "position": rng.normal(0, 0.2, 3), "orientation": random_orientation(rng)}
    sim, model = with_odometry(urdf, robot={"base": "floating"}, **sensor)
    tumble(sim, model, rng)
    assert model.sensor("it") == approx(in_mujoco(mujoco.MjSpec.from_string(urdf), model, sensor), abs=1e-11)


def test_it_does_so_on_the_g1s_camera(unitree):
    sensor = {"link": "d435_link", "position": [0.01, 0.02, 0.03], "orientation": [0.5, -0.5, 0.5, -0.5]}
    sim, g1 = with_g1(unitree, robot={"odometry": [{"name": "it", **sensor}]})
    tumble(sim, g1, np.random.default_rng(0))
    spec = mujoco.MjSpec.from_file(str(unitree / "g1" / "g1_29dof_rev_1_0.urdf"))
    for part in (*spec.geoms, *spec.meshes):
        spec.delete(part)
    assert g1.sensor("it") == approx(in_mujoco(spec, g1, sensor), abs=1e-11)


def test_on_a_turning_arm_it_goes_round_at_a_steady_speed_in_its_own_frame():
    sim, model = with_odometry(rotor(), "wheel", {"position": [1, 2, 3]}, position=[0.5, 0, 0])
    model.dq = [4.0]
    sim.step(1000)
    position, turn = [1 + 0.5 * np.cos(4), 2 + 0.5 * np.sin(4), 3], [-np.cos(2), 0, 0, -np.sin(2)]
    assert model.sensor("it") == approx([*position, *turn, 0, 2, 0, 0, 0, 4], abs=1e-10)


def test_on_its_side_it_falls_along_its_own_y():
    sim, model = with_odometry(robot_of(link("hull")), "hull", {"base": "floating"}, orientation=[1, 1, 0, 0])
    sim.step(100)
    assert model.sensor("it")[[2, 7, 8, 9]] == approx([-G * DT**2 * 100 * 101 / 2, 0, -G * 0.1, 0], abs=1e-12)


def test_each_quantity_is_as_noisy_as_told_and_white():
    noise = {
        "position_noise": 0.01,
        "orientation_noise": 0.004,
        "velocity_noise": 0.2,
        "angular_velocity_noise": 3,
    }
    sim, model = with_odometry(rotor(), "base", **noise)
    assert model.sensor("it").tolist() == np.eye(13)[3].tolist()
    readings = np.array([(sim.step(), model.sensor("it"))[1] for _ in range(20_000)])
    assert np.linalg.norm(readings[:, 3:7], axis=1) == approx(1, abs=1e-14)
    scaled = np.delete(readings, 3, axis=1) / np.repeat([0.01, 0.002, 0.2, 3], 3)
    assert np.cov(np.hstack([scaled[1:], scaled[:-1]]).T) == approx(np.eye(24), abs=0.04)
    assert stats.kstest(scaled.ravel(), "norm").pvalue > 0.001
