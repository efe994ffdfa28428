"""Experiments whose answers mechanics gives."""

import math

import numpy as np
import pytest
from pytest import approx
from scenes import (
    BALL,
    BRICK,
    DT,
    G,
    assert_legal,
    contacts_of,
    each_model,
    each_rigid_model,
    slope,
    with_g1,
    with_object,
)

import rtsim
from rtsim.scene.builtin import find_scene

ON_ITS_SIDE = [math.sqrt(0.5), math.sqrt(0.5), 0, 0]


def tilt(model):
    _, x, y, _ = model.orientation
    return math.degrees(2 * math.asin(min(math.hypot(x, y), 1)))


@each_rigid_model
@pytest.mark.parametrize("degrees", [20, 26.5])
def test_a_brick_inside_the_cone_does_not_creep(contact, degrees):
    sim, brick = with_object(BRICK, {"friction": 0.5}, gravity=slope(degrees, 17), contact=contact)
    sim.step(60_000)
    assert np.linalg.norm(brick.position - BRICK["position"]) < 1e-5


@each_rigid_model
def test_a_brick_slides_straight_downhill(contact):
    sim, brick = with_object(BRICK, {"friction": 0.5}, gravity=slope(35, 30), contact=contact)
    sim.step(2000)
    x, y, z = brick.position
    assert math.hypot(x, y) == approx(3.218, rel=0.003)
    assert math.degrees(math.atan2(y, x)) == approx(30, abs=0.1)
    assert z == approx(0.025, abs=1e-6)
    assert sim.contact_repairs <= 2


@each_rigid_model
def test_static_friction_holds_what_kinetic_friction_cannot_stop(contact):
    sim, brick = with_object(
        BRICK, {"friction": 0.6, "kinetic_friction": 0.4}, gravity=slope(28), contact=contact
    )
    sim.step(2000)
    assert abs(brick.position[0]) < 1e-5
    brick.velocity = [0.01, 0, 0]
    sim.step(1000)
    assert brick.velocity[0] - 0.01 == approx(1.141, rel=0.001)


@each_rigid_model
def test_static_friction_returns_when_sliding_ends(contact):
    thrown_uphill = {**BRICK, "velocity": [-1, 0, 0]}
    ground = {"friction": 0.6, "kinetic_friction": 0.4}
    sim, brick = with_object(thrown_uphill, ground, gravity=slope(20), contact=contact)
    sim.step(1000)
    deceleration = G * (math.sin(math.radians(20)) + 0.4 * math.cos(math.radians(20)))
    assert brick.position[0] == approx(-0.5 / deceleration, rel=0.01)
    assert brick.velocity == approx(0, abs=1e-7)
    assert contacts_of(sim)[1]["mu"] == approx(0.6)


@each_rigid_model
def test_a_spinning_brick_stops(contact):
    sim, brick = with_object({**BRICK, "angular_velocity": [0, 0, 10]}, {"friction": 0.5}, contact=contact)
    sim.step(500)
    w, _, _, z = brick.orientation
    # The load is even. Speeds are those at the end of each tick, which costs half a tick.
    deceleration = 0.5 * G * 0.1 * (math.sqrt(2) + math.asinh(1)) / 3 / (0.08 / 12)
    assert 2 * math.atan2(z, w) == approx(50 / deceleration - 5 * DT, rel=0.001)
    assert 0.47 <= 2 * math.atan2(z, w) <= 0.90
    assert brick.angular_velocity == approx(0, abs=1e-6)
    assert brick.position == approx(BRICK["position"], abs=1e-5)


@each_rigid_model
@pytest.mark.parametrize("shape", [{"box": [0.1, 0.1, 0.4]}, {"cylinder": [0.05, 0.4]}], ids=["box", "round"])
@pytest.mark.parametrize(("degrees", "final_tilt"), [(13, 0), (15, 90)])
def test_a_post_topples_only_past_its_base(contact, shape, degrees, final_tilt):
    post = {"name": "it", **shape, "position": [0, 0, 0.2]}
    sim, model = with_object(post, {"friction": 1.0}, gravity=slope(degrees), contact=contact)
    sim.step(2500)
    assert tilt(model) == approx(final_tilt, abs=0.01)


@each_rigid_model
@pytest.mark.parametrize(
    ("shape", "share"),
    [({"sphere": 0.05}, 5 / 7), ({"cylinder": [0.05, 0.2]}, 2 / 3), ({"capsule": [0.05, 0.2]}, 1 / 1.475)],
    ids=["ball", "cylinder", "capsule"],
)
def test_round_things_roll_without_slipping(contact, shape, share):
    item = {"name": "it", **shape, "position": [0, 0, 0.05], "orientation": ON_ITS_SIDE}
    sim, model = with_object(item, gravity=slope(20), contact=contact)
    sim.step(2000)
    assert model.velocity[0] / 2 == approx(share * G * math.sin(math.radians(20)), rel=0.0005)
    assert model.angular_velocity[1] * 0.05 == approx(model.velocity[0], rel=1e-5)
    assert model.position[2] == approx(0.05, abs=1e-6)


@each_rigid_model
def test_a_rolling_ball_weighs_the_same_on_every_tick(contact):
    sim, ball = with_object({**BALL, "velocity": [1, 0, 0], "angular_velocity": [0, 20, 0]}, contact=contact)
    for _ in range(500):
        sim.step()
        assert ball.contact_force == approx([0, 0, G], abs=1e-5)


@each_rigid_model
@pytest.mark.parametrize("item", [BALL, BRICK], ids=["ball", "brick"])
@pytest.mark.parametrize("drop", [1.0, 1.001, 1.002, 1.003, 1.004])  # each lands at another phase of a tick
def test_a_dropped_body_bounces_and_comes_to_rest(contact, item, drop):
    rest = item["position"][2]
    sim, body = with_object({**item, "position": [0, 0, rest + drop]}, {"restitution": 0.5}, contact=contact)
    heights = []
    for _ in range(2000):
        sim.step()
        heights.append(body.position[2] - rest)
    assert max(heights[500:]) == approx(0.25 * drop, rel=0.02)
    assert min(heights) > -1e-6
    assert heights[-1] == approx(0, abs=1e-6)
    assert body.velocity == approx(0, abs=1e-6)


@each_rigid_model
def test_the_standing_g1_is_carried_exactly(contact, unitree):
    sim, g1 = with_g1(unitree, ground={}, contact=contact)
    g1.command(q=0, kp=500, kd=100)
    sim.step(20_000)
    assert g1.contact_force == approx([0, 0, g1.mass * G], abs=1e-6 * g1.mass * G)
    assert contacts_of(sim)[1]["gap"] == approx(0, abs=1e-6)


@each_rigid_model
def test_a_buried_body_rises_without_taking_off(contact):
    sim, brick = with_object({**BRICK, "position": [0, 0, 0.005]}, contact=contact)
    for _ in range(800):
        sim.step()
        assert brick.position[2] < 0.025 + 1e-6
    assert brick.position[2] == approx(0.025, abs=1e-6)


@each_model
def test_a_fast_body_does_not_pass_through_the_floor(contact):
    sim, ball = with_object({**BALL, "position": [0, 0, 1], "velocity": [0, 0, -100]}, contact=contact)
    sim.step(5000)
    assert ball.position[2] > 0.049


@each_model
def test_a_limp_humanoid_lies_down_and_comes_to_rest(contact, tmp_path):
    source = find_scene("humanoid")
    scene = tmp_path / "scene.toml"
    text = source.read_text().replace('"humanoid.urdf"', repr(str(source.with_suffix(".urdf"))))
    scene.write_text(f'contact = "{contact}"\n{text}')
    sim = rtsim.Simulation.from_file(scene)
    robot = sim["humanoid"]
    robot.velocity = [0.4, 0.2, 0]
    robot.command(kd=0.5)
    for _ in range(3000):
        sim.step()
        assert_legal(sim, 1.0)
        assert (robot.q > robot.lower - 2e-3).all() and (robot.q < robot.upper + 2e-3).all()
    sim.step(27_000)
    assert 0.03 < robot.position[2] < 0.45
    assert np.abs(robot.dq).max() < 0.01 and np.abs(robot.velocity).max() < 1e-3
    assert robot.contact_force[2] == approx(robot.mass * G, rel=0.002)
