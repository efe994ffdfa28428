"""`excite` is rehearsed in one simulation, and judged here in another."""

import json

import msgspec
import numpy as np
import pytest
from cli_support import REAL, Command
from controller_helpers import ROBOTS, packet
from hypothesis import given, settings
from hypothesis import strategies as st
from in_process import Packet, Robot

import rtsim
import rtsim.recording
from rtsim.controllers.excitation import Excitation
from rtsim.controllers.excite import Config, Excite
from rtsim.scene.loading import load_scene
from rtsim.workflows.rehearsal import Rehearsal

WALL = '[[object]]\nname = "wall"\nbox = [1.0, 0.05, 1.5]\nposition = [0.7, -0.2, 0.75]\nfixed = true\n'


def scene(folder, name, keys="", tables="", file="scene.toml"):
    text = (ROBOTS / f"{name}.toml").read_text().replace('urdf = "', f'{keys}\nurdf = "{ROBOTS}/')
    (folder / file).write_text(f"{text}\n{tables}")
    return folder / file


def excite(path, name, **keys):
    config = Config(**{"duration": 12.0} | keys)
    model = rtsim.Simulation.from_file(path)[name]
    robot = Robot(name, model.joint_names, model.imu_names, [], model.lower, model.upper, model.effort)
    return Excite(config, robot, Rehearsal(load_scene(path), name, config.clearance))


def play(path, name, controller, seconds=12.0):
    """Return q and dq at 100 Hz, and whether the robot touched anything."""
    sim = rtsim.Simulation.from_file(path)
    model, rows, has_touched = sim[name], [], False
    while sim.time < seconds:
        imu = np.array([np.concatenate(model.imu(each)) for each in model.imu_names])
        sensors = Packet(sim.time, 0, "active", model.q, model.dq, imu, np.zeros((0, 6)))
        model.command(**controller.command(sensors)._asdict())
        sim.step(10)
        rows.append((model.q, model.dq))
        has_touched |= sim.time > 1 and len(sim.contacts()["force"]) > 0
    return *np.moveaxis(rows, 1, 0), has_touched


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.floats(0, 3), st.floats(0, 3), st.floats(0.01, 5), st.floats(2, 40), st.integers(0, 99))
def test_a_path_keeps_its_bounds_and_begins_and_ends_at_rest(down, up, speed, duration, seed):
    path = Excitation(*np.array([[1.0], [down], [up], [speed]]), duration, seed).fitted()
    times = np.linspace(0, duration, 400)
    q, dq = np.array([path.at(time) for time in times])[:, :, 0].T
    assert 1 - down - 1e-9 <= q.min() and q.max() <= 1 + up + 1e-9 and abs(dq).max() <= speed
    assert (q[0], dq[0], q[-1], dq[-1]) == (1, 0, 1, 0) and path.at(duration + 9)[0] == 1
    for time in times[1::60]:
        assert (path.at(time + 1e-6)[0] - path.at(time)[0]) / 1e-6 == pytest.approx(
            path.at(time)[1], abs=1e-3
        )


def test_an_arm_moves_every_joint_within_its_limits_and_clear_of_a_wall(tmp_path):
    limits = "[robot.limits]\nspeed = 0.8\nposition = { elbow = [1.3, 1.75] }\n"
    walled = scene(tmp_path, "arm", "self_collision = true", limits + WALL)
    q, dq, has_touched = play(
        walled, "arm", excite(walled, "arm", amplitude={"shoulder_yaw": 1.0})
    )  # a breach would raise
    assert not has_touched and np.ptp(q, axis=0)[:7].min() > 0.05 and np.ptp(q[:, 7]) > 0.005
    assert abs(dq[:50]).max() < 0.02 and abs(q[-1] - q[0]).max() < 0.01


def test_it_stops_at_a_wall_that_its_scene_lacks(tmp_path):
    walled, bare = scene(tmp_path, "arm", tables=WALL), scene(tmp_path, "arm", file="bare.toml")
    with pytest.raises(rtsim.Error, match="is it blocked"):
        play(walled, "arm", excite(bare, "arm", amplitude={"shoulder_yaw": 1.0}, joints=["shoulder_yaw"]))


def test_a_hanging_robot_keeps_its_limbs_apart_though_its_scene_lets_them_cross(tmp_path):
    gantry = "[robot.gantry]\nlift = 0.2\n"
    careless = scene(tmp_path, "biped", tables=gantry)
    solid = scene(tmp_path, "biped", "self_collision = true", gantry, "solid.toml")
    controller = excite(careless, "biped")
    q, _, has_touched = play(solid, "biped", controller)
    assert not has_touched and np.ptp(q, axis=0).min() > 0.05
    for changes, cause in (
        ({"imu": (0.95, 0.31, 0, 0, 0, 0, 0, 0, 0, 9.81)}, "tilted"),
        ({"dq": 2.1}, "off its speed"),
        ({"dq": np.nan}, "off its speed"),
    ):
        with pytest.raises(rtsim.Error, match=cause):
            controller.command(packet(q[-1], 12.0, **changes))


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ("", "must hang"),
        ("[robot.gantry]\nrelease = 5", "must hang"),
        ("[robot.gantry]", "hang the robot higher"),
    ],
)
def test_a_robot_that_stands_is_refused(tmp_path, tables, cause):
    path = scene(tmp_path, "biped", tables=tables)
    with pytest.raises(rtsim.Error, match=cause):
        excite(path, "biped").rehearse(rtsim.Simulation.from_file(path)["biped"].q)


def test_a_robot_that_is_too_weak_for_its_pose_is_refused(tmp_path):
    path = scene(tmp_path, "arm")
    with pytest.raises(rtsim.Error, match="share of the torque"):
        excite(path, "arm", torque=0.01, duration=2.0).rehearse(rtsim.Simulation.from_file(path)["arm"].q)


def test_an_empty_list_of_joints_is_refused():
    with pytest.raises(msgspec.ValidationError, match="joints"):
        msgspec.convert({"joints": []}, Config)


def test_the_command_takes_the_scene_of_its_run_and_its_recording_plays_back(tmp_path):
    command = Command(REAL, tmp_path)
    (tmp_path / "short.toml").write_text("duration = 2")
    controller = " ".join([*REAL, "control", "excite", "--config", "short.toml"])
    done = command(
        "run", "arm", "--lockstep", "--duration", "2", "--record", "log.mcap", "--controller", controller
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert command("replay", "log.mcap", "--scene", "arm", "--report", "r.json").returncode == 0
    errors = json.loads((tmp_path / "r.json").read_text())["joints"]
    assert max(each["q"]["max"] for each in errors.values()) < 1e-9
    assert np.ptp(rtsim.recording.read(tmp_path / "log.mcap").sensors["arm"]["q"][:, 0]) > 0.05
