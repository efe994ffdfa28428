"""Fits to logs whose truth is known. The benchmarks `fit` and `fit-real` have the long and the real ones."""

import json
import logging
import re
import tomllib
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pinocchio
import pytest
from cli_support import REAL, Command
from fit_logs import (
    JOINTS,
    arm_log,
    arm_scene,
    error_on_new_commands,
    fitted,
    hidden,
    logged,
    waves,
    within_intervals,
    write_arm_log,
    write_csv,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from in_process import Loop
from recording_support import record
from scenes import DT, joint, limit, link, random_tree, robot_of, simulate, write_scene
from stock_scenes import built_in

import rtsim
from rtsim.controllers.walk import Config, Walk
from rtsim.scene.loading import load_scene
from rtsim.workflows.batch.cluster import connect
from rtsim.workflows.batch.variants import Variants
from rtsim.workflows.fit import runner, workers
from rtsim.workflows.fit.draws import drawn
from rtsim.workflows.fit.dynamics import Chain, Motion
from rtsim.workflows.fit.parameters import Parameter
from rtsim.workflows.fit.shooting import Shooting

PENDULUM = robot_of(link("base"), link("bob", center=(0, 0, -0.3)), joint("j", "base", "bob", axis=(0, 1, 0)))
STILL = "wrist_roll"


def values(report, prefix=""):
    return {key.removeprefix(prefix): each["value"] for key, each in report["parameters"].items()}


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_the_regressor_is_pinocchios_inverse_dynamics(tmp_path_factory, seed):
    rng = np.random.default_rng(seed)
    urdf = random_tree(rng, 7, kinds=("revolute", "prismatic", "fixed"))
    oracle = pinocchio.buildModelFromXML(urdf, pinocchio.JointModelFreeFlyer())
    robot = {"name": "it", "urdf": "robot.urdf", "base": "floating"}
    model = load_scene(write_scene(tmp_path_factory.mktemp("tree"), urdf, robot=[robot])).models[0]
    chain, (q, v, a) = Chain(model, list(oracle.names)[2:]), rng.normal(size=(3, 1, oracle.nv))
    felt = a[:, :3] + np.cross(v[:, 3:6], v[:, :3]) + [0, 0, 9.81]
    motions = chain.motions(Motion.of_root(v[:, 3:6], a[:, 3:6], felt), q[:, 6:], v[:, 6:], a[:, 6:])
    forces = np.zeros(oracle.nv)
    for index, each in enumerate(chain.links):
        own = pinocchio.Inertia(each.inertia.mass, each.inertia.center, each.inertia.moments)
        rows, block = chain.regressor(motions, index, np.zeros(3))
        forces[rows] += block[0] @ own.toDynamicParameters()[[0, 1, 2, 3, 4, 6, 9, 5, 7, 8]]
    wanted = pinocchio.rnea(oracle, oracle.createData(), np.r_[0, 0, 0, 0, 0, 0, 1, q[0, 6:]], v[0], a[0])
    np.testing.assert_allclose(forces, wanted, atol=1e-9)


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    """MuJoCo's, with hidden friction, armature, payload and delay. One joint never moves."""
    folder = tmp_path_factory.mktemp("arm")
    scene = arm_scene(folder)
    return SimpleNamespace(folder=folder, scene=scene, tables=arm_log(folder, 0, 12.0))


@pytest.mark.parametrize("without", ["none", "tau"])
def test_an_arm_in_mujoco_is_predicted_ten_times_better_and_its_delay_is_found(arm, without):
    report = fitted(arm.scene, write_arm_log(arm.folder, arm.tables, without))
    assert report["passed"] and report["error_after"] < report["error_before"] / 10
    assert values(report)["robot.arm.link.command.delay"] == 0.004
    before, after = (error_on_new_commands(each, 0, 1.5) for each in (arm.scene, arm.folder / "fitted.toml"))
    assert after < before / 10
    assert np.mean(list(within_intervals(report, hidden(0)).values())) > 0.9
    friction = report["parameters"]["robot.arm.drive.elbow.dry_friction"]
    assert np.ptp(friction["interval"]) < (0.3 if without == "tau" else 0.05) * friction["value"]


def test_what_happened_before_the_first_whole_command_is_not_fitted(arm, tmp_path):
    tables = {key: table[:9000].copy() for key, table in arm.tables.items() if key != "tau"}
    tables["command.q"][:3000] = np.nan
    report = fitted(arm.scene, write_arm_log(tmp_path, tables))
    assert values(report)["robot.arm.link.command.delay"] == 0.004
    assert report["error_after"] < report["error_before"] / 10


def test_torques_that_were_left_at_zero_are_not_taken_for_measurements(arm, tmp_path):
    tables = {key: table[:6000] for key, table in arm.tables.items()}
    tables["tau"] = tables["tau"] * [name != STILL for name in JOINTS]
    report = fitted(arm.scene, write_arm_log(tmp_path, tables))
    assert values(report)[f"robot.arm.drive.{STILL}.torque_scale"] == pytest.approx(1, rel=0.1)
    with pytest.raises(rtsim.Error, match="every torque is 0"):
        fitted(arm.scene, write_arm_log(tmp_path, {"q": tables["q"], "tau": 0 * tables["tau"]}))


@pytest.mark.parametrize(
    ("order", "factor", "doubt"), [(range(7), 1 / 8, "tau is in N m"), ([0, 1, 2, 3, 5, 4, 6], 1, "order of")]
)
def test_currents_and_swapped_joints_are_doubted(arm, tmp_path, capsys, order, factor, doubt):
    q, tau = (arm.tables[key][:6000, order] for key in ("q", "tau"))
    fitted(arm.scene, write_arm_log(tmp_path, {"q": q, "tau": factor * tau}))
    assert doubt in capsys.readouterr().err


def test_a_joint_that_never_moved_is_undetermined_and_keeps_its_values(arm):
    tables = arm_log(arm.folder, 1, 8.0, reach=[0.7 * (name != STILL) for name in JOINTS])
    report = fitted(arm.scene, write_arm_log(arm.folder, tables, "command"))
    for key in (f"armature.{STILL}", f"drive.{STILL}.dry_friction", f"drive.{STILL}.viscous_friction"):
        each = report["parameters"][f"robot.arm.{key}"]
        assert (each["status"], each["value"], each["interval"]) == ("undetermined", each["initial"], None)
    assert np.mean(list(within_intervals(report, hidden(1)).values())) > 0.85
    for each in load_scene(arm.folder / "fitted.toml").models[0].mechanism.links[1:-1]:
        smallest, middle, largest = np.linalg.eigvalsh(each.inertia.moments)
        assert each.inertia.mass > 0 and smallest > 0 and smallest + middle >= largest


def test_a_tool_that_was_taken_off_is_found_in_a_slow_and_broken_log(arm, tmp_path):
    keys = tomllib.loads(arm.scene.read_text())
    keys["robot"][0] |= {"urdf": arm.folder / "robot.urdf"}
    scene = write_scene(tmp_path, **keys)
    sim = simulate(robot=[keys["robot"][0] | {"body": [{"links": "palm", "mass": 0.2}]}])
    home = sim["arm"].q

    def ticks():
        for tick, (q, dq) in enumerate(zip(*(each[::4] for each in waves(2, 12.0)), strict=True)):
            sim["arm"].command(q=home + q, dq=dq, kp=30.0, kd=10.0)
            sim.step(4)
            if tick % 7 and not 900 < tick < 1000:
                yield

    report = fitted(scene, logged(tmp_path / "log.csv", sim, "arm", ticks()))
    assert values(report)["robot.arm.body.palm.mass"] == pytest.approx(0.2, abs=0.03)


def pendulum_recording(folder, known=(), **real):
    """Returns the scene of an ideal pendulum, and a recording of one with these keys."""
    q, dq = waves(3, 6.1, 1.0, 1)

    def law(seq, joints):
        return np.array([[0.0], q[seq] + 0.05 * (seq // 300 % 2), dq[seq], [20.0], [1.0]])

    robot = {"name": "it", "urdf": "robot.urdf", **dict(known)}
    record(write_scene(folder, PENDULUM, robot=[robot | real]), folder / "run.mcap", 6.0, law)
    return write_scene(folder, PENDULUM, robot=[robot]), folder / "run.mcap"


@pytest.fixture(scope="module")
def pendulum(tmp_path_factory):
    return pendulum_recording(
        tmp_path_factory.mktemp("pendulum"),
        drive=[{"lag": 0.008, "torque_scale": 0.85, "dry_friction": 0.2}],
        encoder=[{"offset": 0.02}],
        torque_sensor=[{"offset": 0.3}],
        link={"command": {"delay": 0.012}},
    )


def test_a_drives_lag_and_scale_and_the_sensors_offsets_are_found_in_a_recording(pendulum):
    found = values(fitted(*pendulum, keep=["*.body.*"]), "robot.it.")
    assert found["link.command.delay"] == 0.012 and not any("body" in key for key in found)
    wanted = {"drive.j.lag": 0.008, "drive.j.torque_scale": 0.85, "drive.j.dry_friction": 0.2}
    wanted |= {"encoder.j.offset": 0.02, "torque_sensor.j.offset": 0.3}
    assert {key: found[key] for key in wanted} == pytest.approx(wanted, rel=0.03)


def test_the_command_writes_a_scene_that_runs_elsewhere_a_page_and_robots_for_a_sweep(pendulum, tmp_path):
    command, paths = Command(REAL, tmp_path), [str(path) for path in pendulum]
    done = command("fit", *paths, "--report", "fit.json")
    assert done.returncode == 0 and "FITTED" in done.stdout, done.stderr
    assert "measured" in (tmp_path / "fitted.html").read_text().lower()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fit.json", "fitted.html", "fitted.toml"]

    report, variants = json.loads((tmp_path / "fit.json").read_text()), Variants(tmp_path / "fitted.toml")
    robots, keys = drawn(tmp_path / "fit.json", variants, 2000, 0), list(report["parameters"])
    table = np.array([list(robot.values()) for robot in robots])
    mass, center = (keys.index(f"robot.it.body.bob.{key}") for key in ("mass", "center_of_mass_offset.z"))
    load, place = (keys.index(f"robot.it.body.bob.{key}") for key in ("payload", "payload_position.z"))
    weight = table[:, mass] * (0.3 - table[:, center]) - table[:, load] * table[:, place]
    assert table[:, mass].std() > 0.005 and weight.std() / weight.mean() < table[:, mass].std() / 10
    # No payload is negative, which narrows the mass. A number that no bound holds has its stated spread.
    aside = "robot.it.body.bob.center_of_mass_offset.x"
    assert table[:, keys.index(aside)].std() == pytest.approx(report["parameters"][aside]["sd"], rel=0.1)
    sweep = ["--fit", "fit.json", "--samples=2", "--workers=1", "--duration=0.02", "--report=sweep.json"]
    done = command("sweep", "fitted.toml", *sweep, "--controller", f"{' '.join(REAL)} control hold")
    assert done.returncode == 0, done.stdout + done.stderr
    runs = json.loads((tmp_path / "sweep.json").read_text())["runs"]
    assert [run["set"] for run in runs] == robots[:2] and runs[0]["state_hash"] != runs[1]["state_hash"]


def test_a_fit_that_does_not_help_says_so_and_writes_no_scene(arm, tmp_path):
    report = fitted(arm.scene, log := write_arm_log(tmp_path, arm.tables, "command"))
    again = fitted((tmp_path / "fitted.toml").rename(tmp_path / "first.toml"), log)
    assert report["passed"] and not again["passed"] and "does not help" in again["failures"][0]
    assert not (tmp_path / "fitted.toml").exists()


def test_an_interrupted_fit_keeps_its_best_scene(pendulum, tmp_path):
    class Interrupts:
        raising, received = ExitStack, property(lambda _: (tmp_path / "out.toml.partial").exists())

    report = runner.run_fit(pendulum[0], pendulum[1:], runner.FitOptions(tmp_path / "out.toml"), Interrupts())
    assert not report["passed"] and "interrupted" in report["failures"][0]
    assert report["error_after"] < report["error_before"] / 2
    assert load_scene(tmp_path / "out.toml").spec.robots[0].link.command.delay > 0


def test_a_free_number_of_an_arm_is_fitted_together_with_the_others(tmp_path):
    paths = pendulum_recording(tmp_path, drive=[{"kd_scale": 1.6, "viscous_friction": 0.2}])
    found = values(
        fitted(*paths, free=["robot.it.drive.j.kd_scale"], keep=["*.body.*"], workers=1), "robot.it.drive.j."
    )
    assert (found["kd_scale"], found["viscous_friction"]) == pytest.approx((1.6, 0.2), rel=0.03)


def test_a_number_that_the_regression_did_not_find_in_its_range_is_rolled_out(tmp_path):
    paths, key = pendulum_recording(tmp_path, drive=[{"viscous_friction": 0.2}]), "drive.j.viscous_friction"
    options = {"free": [f"robot.it.{key}=0..0.8"], "keep": ["*"], "workers": 1}
    assert values(fitted(*paths, **options), "robot.it.") == {key: pytest.approx(0.2, rel=0.03)}


def test_a_free_number_that_the_scene_cannot_have_is_refused_with_the_cause(pendulum):
    with pytest.raises(rtsim.Error, match="armature"):
        fitted(*pendulum, free=["robot.it.drive.j.backlash=0..0.02"])


def test_a_sliding_joint_is_judged_in_metres_and_newtons(tmp_path, capsys):
    cart = robot_of(
        link("rail"),
        link("cart"),
        joint("j", "rail", "cart", "prismatic", axis=(1, 0, 0), extra=limit(-1, 1)),
    )
    robot, (q, dq) = {"name": "it", "urdf": "robot.urdf"}, waves(3, 4.1, 0.2, 1)
    real = write_scene(tmp_path, cart, robot=[robot | {"drive": [{"dry_friction": 0.5}]}])
    record(real, tmp_path / "run.mcap", 4.0, lambda seq, _: np.array([[0], q[seq], dq[seq], [200], [20]]))
    options = runner.FitOptions(tmp_path / "fitted.toml", html=tmp_path / "fitted.html")
    runner.run_fit(write_scene(tmp_path, cart, robot=[robot]), [tmp_path / "run.mcap"], options)
    units = re.findall(r"^(?:q\.j|tau\.j|FITTED).*\d +(\D+?) *$", capsys.readouterr().out, re.M)
    assert units == ["m", "N", "m"] and ">rad<" not in options.html.read_text()


def test_a_payload_weighs_on_a_robot_that_carries_its_own_weight(tmp_path):
    load = {"links": "bob", "payload": 0.5, "payload_position": [0, 0, -0.4]}
    scene, log = pendulum_recording(tmp_path, {"family": "franka"}, body=[load])
    found = values(fitted(scene, log, keep=["*.mass", "*.center_of_mass*", "*.armature.*"]), "robot.it.")
    assert (found["body.bob.payload"], found["body.bob.payload_position.z"]) == pytest.approx(
        (0.5, -0.4), rel=0.05
    )
    assert found["link.command.delay"] == 0  # the family's cycle is all there is


def test_a_walking_robots_payload_is_found_from_its_imu_and_torques(tmp_path):
    keys = built_in("humanoid")
    scene, robot = write_scene(tmp_path, **keys), keys["robot"][0]
    real = keys | {"robot": [robot | {"body": [{"links": "torso", "payload": 3.0}]}]}
    loop = Loop(simulate(**real), lambda robot: Walk(Config(), robot))
    report = fitted(scene, logged(tmp_path / "log.csv", loop.sim, "humanoid", loop.ticks(5.0)))
    assert values(report)["robot.humanoid.body.torso.payload"] == pytest.approx(3.0, rel=0.1)


def test_a_robot_that_swings_on_a_gantry_shows_its_friction(tmp_path):
    keys = built_in("quadruped")
    robot = keys["robot"][0] | {"gantry": {"lift": 0.3}}
    scene = write_scene(tmp_path, **keys | {"robot": [robot]})
    sim = simulate(**keys | {"robot": [robot | {"drive": [{"dry_friction": 0.2}]}]})
    model = sim["quadruped"]

    def ticks(home=model.q):
        for q in waves(4, 6.0, 0.6, len(home))[0][::2]:
            model.command(q=home + q, kp=40.0, kd=1.0)
            yield sim.step(2)

    found = values(fitted(scene, logged(tmp_path / "log.csv", sim, "quadruped", ticks())))
    assert [x for key, x in found.items() if "dry" in key] == pytest.approx([0.2] * 12, rel=0.1)


@pytest.fixture(scope="module")
def slides(tmp_path_factory):
    """A brick that slides to rest on a friction of 0.3, in the closed form, twelve times."""
    folder, time = tmp_path_factory.mktemp("slides"), np.arange(60) * 0.005
    speeds = np.linspace(0.5, 2.0, 12)[:, None]
    moving = np.minimum(time, speeds / (0.3 * 9.81))
    x = (speeds * moving - 0.15 * 9.81 * moving**2).ravel()
    tables = {"position.": np.column_stack([x, 0 * x, 0 * x + 0.025]), "orientation.": np.eye(1, 4)}
    log = write_csv(folder / "log.csv", (np.arange(12)[:, None] + time).ravel(), [], tables)
    return write_scene(folder, ground={}, object=[{"name": "it", "box": [0.2, 0.2, 0.05]}], dt=DT), log


def test_a_surfaces_friction_is_found_and_a_mass_that_has_no_effect_is_not(slides):
    found = fitted(*slides, free=["ground.friction", "object.it.mass=2"], workers=1)["parameters"]
    assert found["ground.friction"]["value"] == pytest.approx(0.3, rel=0.03)
    assert (found["object.it.mass"]["status"], found["object.it.mass"]["value"]) == ("undetermined", None)


def test_a_signal_that_can_be_followed_outweighs_one_that_cannot():
    noise = np.random.default_rng(0).normal(size=(2, 40, 1))

    def errors(sets):
        return [{"sharp": x - 0.18 + 0.01 * noise[0], "blunt": x - 0.3 + 0.15 * noise[1]} for (x,) in sets]

    free = Parameter("x", "", "free", 0, 1.0, 0.5, 0.0, is_named=True)
    found = Shooting([free], errors, [1] * 40).estimate(np.ones(1), np.ones(1, bool), lambda _: None)
    assert found.values[0] == pytest.approx(0.18, abs=0.005)


def test_a_start_is_not_taken_for_the_scenes_value(slides, tmp_path):
    options = {"free": ["ground.friction=0.3", "object.it.mass=2"], "report": tmp_path / "fit.json"}
    friction = fitted(*slides, **options, workers=1)["parameters"]["ground.friction"]
    assert (friction["initial"], friction["value"]) == (1.0, pytest.approx(0.3, rel=0.03))
    assert list(drawn(tmp_path / "fit.json", Variants(slides[0]), 1, 0)[0]) == ["ground.friction"]


def test_processes_and_a_cluster_give_the_same_fit(slides, monkeypatch):
    alone = fitted(*slides, free=["ground.friction"], workers=1)["parameters"]
    monkeypatch.setattr(workers, "SECONDS_TO_START", -1.0)
    assert fitted(*slides, free=["ground.friction"], workers=2)["parameters"] == alone
    with ExitStack() as stack:
        stack.callback(logging.disable, logging.NOTSET)
        client = connect(None, 1, stack)
        monkeypatch.setattr("rtsim.workflows.batch.cluster.connect", lambda *_: client)
        assert fitted(*slides, free=["ground.friction"], scheduler="its own")["parameters"] == alone
        assert client.cluster.scheduler.n_tasks > 10


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "nothing to fit"),
        ({"free": ["ground.fricton"]}, "--free ground.fricton: no key 'fricton'"),
        ({"free": ["contact"]}, "only a number"),
        ({"free": ["object.it.mass"]}, "LOW..HIGH"),
        ({"free": ["ground.restitution=2"]}, "from 0 to 1"),
    ],
)
def test_what_cannot_be_fitted_is_refused(slides, options, cause):
    with pytest.raises(rtsim.Error, match=cause):
        fitted(*slides, **options)


@pytest.mark.parametrize(
    ("rows", "keys", "cause"), [(3000, ["q"], "torques or commands"), (300, ["q", "tau"], "short")]
)
def test_a_log_that_says_too_little_is_refused(arm, tmp_path, rows, keys, cause):
    with pytest.raises(rtsim.Error, match=cause):
        fitted(arm.scene, write_arm_log(tmp_path, {key: arm.tables[key][:rows] for key in keys}))
