"""Twisting and rolling resistance, and which coefficients a pair of surfaces uses."""

import numpy as np
import pytest
from pytest import approx
from scenes import (
    BALL,
    BRICK,
    G,
    each_model,
    joint,
    link,
    robot_of,
    shape,
    simulate,
    slope,
    with_object,
    with_robot,
)

RADIUS = BALL["sphere"]


def settled(item, ground, **keys):
    sim, body = with_object(item, ground, **keys)
    sim.step(5000)
    return sim, body


@each_model
def test_twisting_resistance_slows_a_spinning_ball_evenly_and_stops_it(contact):
    sim, ball = settled(BALL, {"twisting_friction": 0.002}, contact=contact)
    ball.angular_velocity = [0, 0, 10]
    sim.step(300)
    assert ball.angular_velocity == approx([0, 0, 10 - 0.3 * 0.002 * G / (0.4 * RADIUS**2)], abs=1e-3)
    sim.step(300)
    assert ball.angular_velocity == approx(0, abs=1e-6)


@each_model
def test_rolling_resistance_slows_a_ball_along_a_straight_line_and_stops_it(contact):
    sim, ball = settled(BALL, {"rolling_friction": 0.005}, contact=contact)
    heading, lever = np.array([0.8, 0.6, 0]), ball.position[2]
    deceleration = 0.005 * G / lever / (1 + 0.4 * (RADIUS / lever) ** 2)
    ball.velocity, ball.angular_velocity = heading, np.cross([0, 0, 1], heading) / lever
    sim.step(1000)
    assert ball.velocity == approx((1 - deceleration) * heading, abs=1e-3)
    sim.step(1000)
    assert ball.velocity == approx(0, abs=1e-6)
    assert ball.position[:2] == approx(heading[:2] / (2 * deceleration), rel=0.003)


@each_model
@pytest.mark.parametrize("degrees", [5.5, 10])  # it holds up to atan(0.005 / 0.05) = 5.7 degrees
def test_rolling_resistance_holds_a_ball_on_a_gentle_slope_only(contact, degrees):
    sim, ball = settled(BALL, {"rolling_friction": 0.005}, gravity=slope(degrees), contact=contact)
    before = ball.velocity[0]
    sim.step(1000)
    downhill, _, down = slope(degrees)
    lever = ball.position[2]  # a soft floor meets the ball above its lowest point
    expected = max(downhill + 0.005 / lever * down, 0) / (1 + 0.4 * (RADIUS / lever) ** 2)
    assert ball.velocity[0] - before == approx(expected, abs=1e-3)
    assert (abs(ball.velocity[0]) < 1e-6) == (degrees == 5.5)


@each_model
def test_each_resistance_leaves_the_other_motion_alone(contact):
    for key, spin in [("rolling_friction", [0, 0, 10]), ("twisting_friction", [0, 10, 0])]:
        sim, ball = settled(BALL, {key: 0.01}, contact=contact)
        ball.velocity, ball.angular_velocity = [spin[1] * ball.position[2], 0, 0], spin
        sim.step(1000)
        assert ball.angular_velocity == approx(spin, abs=1e-3)


def felt_friction(sim, body):
    body.velocity = [5, 0, 0]
    sim.step(200)
    return (5 - body.velocity[0]) / (0.2 * G)


ICE, RUBBER = {"material": "ice", "friction": 0.7}, {"material": "rubber", "friction": 0.9}
PAIR = {"materials": ["rubber", "ice"], "friction": 0.15}


@pytest.mark.parametrize(
    ("ground", "brick", "pairs", "expected"),
    [
        ({}, {}, [], 1.0),
        ({"friction": 1.5}, {}, [], 1.5),
        ({}, {"friction": 0.3}, [], 0.3),
        (ICE, RUBBER, [], 0.7),
        (RUBBER, ICE, [], 0.7),
        ({"friction": 0.9, "kinetic_friction": 0.8}, {"friction": 0.4}, [], 0.4),
        (ICE, RUBBER, [PAIR], 0.15),
        (RUBBER, ICE, [PAIR], 0.15),
        (ICE, ICE, [PAIR], 0.7),
        (ICE, RUBBER, [{**PAIR, "friction": 1.2}], 1.2),
        (ICE, RUBBER, [{**PAIR, "kinetic_friction": 0.1}], 0.1),
        (ICE, ICE, [PAIR, {"materials": ["ice", "ice"], "friction": 0.03}], 0.03),
    ],
)
def test_a_pair_of_materials_wins_and_else_the_smaller_friction(ground, brick, pairs, expected):
    other = {"name": "other", "sphere": 0.1, "fixed": True, "position": [0, 9, 1], **RUBBER}
    sim = simulate(ground=ground, object=[{**BRICK, **brick}, other], pair=pairs)
    assert felt_friction(sim, sim["it"]) == approx(expected, rel=1e-4)


@pytest.mark.parametrize(("pair", "expected"), [({}, 0.6), ({"restitution": 0.1}, 0.1)])
def test_a_pair_of_materials_wins_and_else_the_larger_restitution(pair, expected):
    thrown = {**BALL, **RUBBER, "restitution": 0.6, "velocity": [0, 0, -1]}
    sim, ball = with_object(thrown, {**ICE, "restitution": 0.3}, pair=[PAIR | pair], gravity=[0, 0, 0])
    sim.step(10)
    assert ball.velocity[2] == approx(expected, rel=1e-4)


def test_links_of_one_body_keep_their_own_materials():
    ski = shape('<box size="1 1e-5 0.002"/>')  # so narrow that each carries half of the weight
    side = joint("j", "left", "right", "fixed", xyz=(0, -0.2, 0))
    urdf = robot_of(link("left", moments=(1, 1e6, 1e6), shapes=ski), link("right", shapes=ski), side)
    keys = {"base": "floating", "position": [0, 0, 0.001], "materials": {"left": "rubber"}}
    sim, sledge = with_robot(urdf, keys, ground=ICE, pair=[PAIR])
    assert felt_friction(sim, sledge) == approx((0.15 + 0.7) / 2, rel=1e-3)
