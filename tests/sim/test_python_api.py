"""What `Simulation` and its models promise to a caller."""

import copy
import math
import pickle
import subprocess
import sys
import tracemalloc

import numba
import numpy as np
import pytest
from scenes import BRICK, each_model, joint, link, robot_of, rotor, with_object, with_robot

import rtsim

STATE = ["q", "dq", "position", "orientation", "velocity", "angular_velocity"]


def falling_humanoid():
    sim = rtsim.Simulation.from_file("humanoid")
    sim["humanoid"].velocity = [0.4, 0.2, 0]
    return sim, sim["humanoid"]


def test_what_is_read_does_not_change_later_and_is_no_handle():
    sim, robot = falling_humanoid()

    def read():
        values = [getattr(robot, name) for name in [*STATE, "tau", "contact_force"]]
        return [*values, *robot.imu("imu"), robot.wrench("left_foot")]

    robot.command(kd=1)
    sim.step(10)
    early, copies = read(), [value.copy() for value in read()]
    sim.step(10)
    for kept, saved, late in zip(early, copies, read(), strict=True):
        assert (kept == saved).all() and (kept != late).any()
    digest = sim.state_hash
    for value in read():
        value[:] = 7
    robot.forward_dynamics(3.0)
    assert sim.state_hash == digest


@pytest.mark.parametrize("name", ["lower", "upper", "effort"])
def test_limits_are_read_as_copies(name):
    _, robot = falling_humanoid()
    getattr(robot, name)[:] = 7
    assert (getattr(robot, name) != 7).all()


def test_a_command_is_copied():
    sim, model = with_robot(rotor(1.0))
    tau = np.ones(1)
    model.command(tau=tau)
    tau[:] = 5
    sim.step()
    assert model.tau == 1


def test_equal_runs_have_equal_hashes_however_they_are_stepped():
    (whole, _), (pieces, watched), (nudged, robot) = (falling_humanoid() for _ in range(3))
    robot.velocity = [0.4 + 1e-12, 0.2, 0]
    whole.step(1500)
    nudged.step(1500)
    for _ in range(500):
        pieces.step(3)
        watched.forward_dynamics(1.0)
    assert whole.state_hash == pieces.state_hash != nudged.state_hash
    assert whole.time == pieces.time == 1.5


@pytest.mark.parametrize("name", STATE)
def test_each_part_of_the_state_can_be_assigned_and_is_hashed(name):
    sim, robot = falling_humanoid()
    digest, value = sim.state_hash, np.full(len(getattr(robot, name)), 0.5)
    setattr(robot, name, value)
    assert (getattr(robot, name) == value).all()
    assert sim.state_hash != digest


def test_divergence_names_the_time_and_the_body_and_keeps_the_last_good_state():
    axles = [joint(name, "base", name) for name in ("calm", "wild")]
    sim, model = with_robot(robot_of(link("base"), link("calm"), link("wild"), *axles))
    sim.step(250)
    model.command(tau=[1, 2e6])
    with pytest.raises(rtsim.DivergenceError, match=r"t = 0\.25\d* s.*'wild'"):
        sim.step(1000)
    assert 0.25 <= sim.time < 0.26 and np.isfinite([model.q, model.dq]).all()


MISTAKES = {
    "unknown model": (lambda sim, it: sim["humanid"], "humanoid"),
    "unknown IMU": (lambda sim, it: it.imu("imo"), "imu"),
    "unknown sensor": (lambda sim, it: it.wrench("foot"), "left_foot"),
    "kp without q": (lambda sim, it: it.command(tau=9, kp=10), "without q"),
    "negative gain": (lambda sim, it: it.command(tau=9, kd=-1), "negative"),
    "wrong length": (lambda sim, it: it.command(tau=[1, 2]), "30 numbers"),
    "NaN": (lambda sim, it: it.command(tau=9, dq=math.nan), "NaN"),
    "text": (lambda sim, it: it.command(tau="much"), "numbers"),
    "infinite state": (lambda sim, it: setattr(it, "position", [0, 0, math.inf]), "infinity"),
    "short state": (lambda sim, it: setattr(it, "velocity", [1, 0]), "3 numbers"),
    "zero quaternion": (lambda sim, it: setattr(it, "orientation", [0, 0, 0, 0]), "zero"),
    "misspelt state": (lambda sim, it: setattr(it, "postion", [0, 0, 1]), "only q, dq, position"),
    "a new mass": (lambda sim, it: setattr(it, "mass", 3), "cannot be assigned"),
    "deep copy": (lambda sim, it: copy.deepcopy(sim).step(), "snapshot"),
    "deep copy of a model": (lambda sim, it: copy.deepcopy(it), "snapshot"),
    "pickle": (lambda sim, it: pickle.dumps(sim), "snapshot"),
    "short torques": (lambda sim, it: it.forward_dynamics([1]), "30 numbers"),
    "negative ticks": (lambda sim, it: sim.step(-1), "zero or more"),
    "seconds for ticks": (lambda sim, it: sim.step(0.5), "whole number"),
    "missing scene": (lambda sim, it: sim.from_file("nowhere.toml"), "nowhere.toml"),
}


@pytest.mark.parametrize(("mistake", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_explained_and_changes_nothing(mistake, message):
    (sim, robot), (twin, _) = falling_humanoid(), falling_humanoid()
    with pytest.raises(rtsim.Error, match=message):
        mistake(sim, robot)
    sim.step(2)
    twin.step(2)
    assert sim.state_hash == twin.state_hash


def test_a_fixed_base_cannot_be_given_a_velocity():
    with pytest.raises(rtsim.Error, match="fixed"):
        with_robot(rotor())[1].velocity = [1, 0, 0]


def peak_bytes(function, *arguments):
    function(*arguments)
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_the_measure_sees_what_compiled_code_allocates():
    assert peak_bytes(numba.njit(lambda size: np.ones(size)[-1]), 1) > 0


@each_model
def test_a_step_allocates_nothing(contact):
    thrown = {**BRICK, "position": [0, 0, 3], "velocity": [1, 0, 0], "angular_velocity": [5, 9, 2]}
    sim, brick = with_object(thrown, {"restitution": 0.4, "rolling_friction": 0.001}, contact=contact)
    sim.step()
    assert peak_bytes(sim.step, 700) == 0
    assert brick.position[2] < 1  # it hit the floor while it was measured


def test_a_collection_while_a_scene_is_read_does_not_crash():
    load = "import gc, rtsim.scene.loading as s, rtsim.scene.builtin as b; gc.set_threshold(1)\n"
    load += "s.load_scene(b.find_scene('biped'))"
    assert subprocess.run([sys.executable, "-c", load]).returncode == 0
