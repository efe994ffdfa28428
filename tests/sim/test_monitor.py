"""What counts as a fall, and as physics that is not sound."""

import functools
import math

import pytest
from in_process import Loop
from scenes import joint, link, robot_of, shape, write_scene
from stock_scenes import built_in

from rtsim.base.settings import load_settings
from rtsim.controllers import keyframes, motion_file, squat
from rtsim.scene.builtin import find_scene
from rtsim.scene.loading import load_scene
from rtsim.sim.plant import Plant
from rtsim.tick.compiled import requests
from rtsim.tick.core import Core

ON_ITS_BACK = [math.sqrt(0.5), 0, -math.sqrt(0.5), 0]
ON_ITS_SIDE = [math.sqrt(0.5), math.sqrt(0.5), 0, 0]


def plant_of(folder, name, robot=None, **changes):
    scene = {key: value for key, value in built_in(name, **changes).items() if value is not None}
    scene["robot"][0] |= robot or {}
    return Plant(load_scene(write_scene(folder, **scene)), lambda: None)


@functools.lru_cache(1)
def _tick_of(plant):
    return Core(plant.sim.dt, [], plant.physics, None)


def look(plant):
    """As the tick does every 20 ms, and at the end."""
    _tick_of(plant).request(requests.CONCLUDE)
    return plant.monitor.findings(plant.tick)


def findings(plant, seconds, kp=2000.0, kd=50.0):
    """With every joint held where it starts."""
    model, found = plant.sim[next(iter(plant.sim))], []
    model.command(q=model.q, kp=kp, kd=kd)
    for _ in range(round(seconds / 0.02)):
        plant.sim.step(20)
        found += look(plant)
    return [each.sentence for each in found]


@pytest.mark.parametrize("name", ["humanoid", "quadruped"])
@pytest.mark.parametrize("direction", [(1, 0), (-1, 0), (0, 1)])
def test_a_robot_that_is_knocked_over_has_fallen(tmp_path, name, direction):
    plant = plant_of(tmp_path, name)
    assert findings(plant, 0.3) == []
    x, y = direction
    plant.sim[name].angular_velocity, plant.sim[name].velocity = [-9 * y, 9 * x, 0], [2 * x, 2 * y, 1]
    (sentence,) = findings(plant, 3)
    assert sentence.startswith(f"{name} fell at")


@pytest.mark.parametrize("name", ["humanoid", "quadruped"])
def test_a_robot_that_goes_limp_has_fallen(tmp_path, name):
    assert len(findings(plant_of(tmp_path, name), 3, kp=0.0, kd=0.1)) == 1
    assert findings(plant_of(tmp_path, name, {"may_fall": True}), 1.5, kp=0.0, kd=0.1) == []


def test_a_robot_with_nothing_below_it_has_fallen_unless_nothing_pulls_or_a_gantry_holds(tmp_path):
    (sentence,) = findings(plant_of(tmp_path, "humanoid", ground=None), 0.5)
    assert "nothing below it" in sentence
    assert findings(plant_of(tmp_path, "humanoid", ground=None, gravity=[0, 0, 0]), 0.5) == []
    gantry = {"gantry": {"move": [{"time": 0.1, "lift": -1.5, "duration": 2.0}]}}
    assert findings(plant_of(tmp_path, "humanoid", gantry, ground=None), 2.5) == []


@pytest.mark.parametrize("name", ["humanoid", "quadruped"])
@pytest.mark.parametrize("orientation", [ON_ITS_BACK, ON_ITS_SIDE])
@pytest.mark.parametrize("kp", [0.0, 500.0])
def test_one_that_starts_lying_down_has_not(tmp_path, name, orientation, kp):
    if name == "quadruped" and orientation is ON_ITS_BACK:
        orientation = [0, 1, 0, 0]
    plant = plant_of(tmp_path, name, {"position": [0, 0, 0.35], "orientation": orientation})
    assert findings(plant, 2, kp=kp, kd=1.0) == []


def test_one_whose_up_is_not_its_z_axis_can_fall_too(tmp_path):
    urdf = robot_of(link("pole", 2.0, shapes=shape('<box size="0.1 1 0.1"/>')))
    pole = {"name": "pole", "urdf": "robot.urdf", "base": "floating", "position": [0, 0, 0.5]}
    scene = write_scene(tmp_path, urdf, robot=[pole | {"orientation": ON_ITS_SIDE}], ground={})
    plant = Plant(load_scene(scene), lambda: None)
    assert findings(plant, 0.2) == []
    plant.sim["pole"].apply_force([30, 0, 0], position=[0, 0.5, 0], duration=0.1)
    assert "tipped over" in findings(plant, 2)[0]


def test_a_solve_that_stays_unconverged_is_no_result(tmp_path):
    brick = {"name": "brick", "box": [4, 4, 4], "position": [0, 0, 2]}
    heavy = brick | {"name": "heavy", "mass": 1000, "position": [0, 0, 6]}
    keys = {"ground": {}, "contact": "gauss-seidel", "gauss-seidel": {"sweeps": 1}}
    plant = Plant(load_scene(write_scene(tmp_path, object=[brick, heavy], **keys)), lambda: None)
    assert "has not converged for 1 s" in findings(plant, 1.1)[0]


@pytest.mark.parametrize("lean", [0.3, 0.6, 0.95])
def test_one_that_starts_leaning_and_ends_flat_has_fallen(tmp_path, lean):
    urdf = robot_of(link("pole", 2.0, shapes=shape('<box size="0.1 0.1 1"/>')))
    pose = {"position": [0, 0, 0.55], "orientation": [math.cos(lean / 2), 0, math.sin(lean / 2), 0]}
    pole = {"name": "pole", "urdf": "robot.urdf", "base": "floating"} | pose
    plant = Plant(load_scene(write_scene(tmp_path, urdf, robot=[pole], ground={})), lambda: None)
    assert "tipped over" in findings(plant, 2)[0]


@pytest.mark.filterwarnings("ignore::rtsim.ModelWarning")
def test_one_that_drops_through_the_ground_has_fallen(tmp_path):
    ghost = {"name": "ghost", "urdf": "robot.urdf", "base": "floating", "position": [0, 0, 0.5]}
    scene = write_scene(tmp_path, robot_of(link("body", 2.0)), robot=[ghost], ground={})
    assert "nothing below it" in findings(Plant(load_scene(scene), lambda: None), 1)[0]


def test_one_that_jumps_down_a_long_way_has_not(tmp_path):
    assert findings(plant_of(tmp_path, "quadruped", {"position": [0, 0, 1.5]}), 1.5, kp=100, kd=5) == []


@pytest.mark.parametrize("name", ["sit", "lean", "squat"])
def test_one_that_sits_leans_or_crouches_has_not(name):
    plant = Plant(load_scene(find_scene("humanoid" if name == "squat" else name)), lambda: None)
    if name == "squat":
        loop = Loop(plant.sim, lambda robot: squat.Squat(squat.Config(), robot))
    else:
        config = load_settings(motion_file(name), keyframes.Config)
        loop = Loop(plant.sim, lambda robot: keyframes.Keyframes(config, robot))
    assert [each for _ in loop.ticks(6.0) if plant.tick % 20 == 0 for each in look(plant)] == []


def test_a_rover_on_its_side_has_fallen_though_it_is_no_lower(tmp_path):
    wheels = {"fl": (0.2, 0.3), "fr": (0.2, -0.3), "rl": (-0.2, 0.3), "rr": (-0.2, -0.3)}
    parts = [link("hull", 5.0, shapes=shape('<box size="0.4 0.3 0.05"/>'))]
    for name, (x, y) in wheels.items():
        parts += (
            link(name, 0.5, shapes=shape('<box size="0.2 0.05 0.2"/>')),
            joint(name, "hull", name, xyz=(x, y, 0)),
        )
    rover = {"name": "rover", "urdf": "robot.urdf", "base": "floating", "position": [0, 0, 0.1]}
    plant = Plant(load_scene(write_scene(tmp_path, robot_of(*parts), robot=[rover], ground={})), lambda: None)
    assert findings(plant, 0.2, kp=10, kd=1) == []
    plant.sim["rover"].position, plant.sim["rover"].orientation = [0, 0, 0.33], ON_ITS_SIDE
    assert "tipped over" in findings(plant, 0.5, kp=10, kd=1)[0]


@pytest.mark.parametrize(("force", "is_sound"), [(1e5, True), (1e8, False)])
def test_an_absurd_force_on_a_single_tick_is_no_result(tmp_path, force, is_sound):
    brick = {"name": "brick", "box": [0.1, 0.1, 0.1], "position": [0, 0, 0.05]}
    blow = {"kind": "push", "object": "brick", "force": [0, 0, -force], "start": 0.005, "duration": 0.001}
    plant = Plant(load_scene(write_scene(tmp_path, ground={}, object=[brick], fault=[blow])), lambda: None)
    found = findings(plant, 0.04)
    assert found == [] if is_sound else "a contact force of 1e+08 N acted on the link 'brick'" in found[0]
