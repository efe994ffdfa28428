"""The two soft models against the closed forms of their laws."""

import math

import numpy as np
import pytest
from pytest import approx
from scenes import BALL, BRICK, SOFT, G, assert_legal, slope, with_object


def under(contact, item, gains=None, ground=None, **keys):
    return with_object(item, ground, contact=contact, **{contact: gains or {}}, **keys)


@pytest.mark.parametrize("contact", SOFT)
def test_a_sliding_brick_that_the_slope_can_hold_comes_to_rest(contact):
    rest = (
        0.025 - {"linearized-penalty": 3e-4, "spring-damper": G * math.cos(math.radians(20)) / 4e5}[contact]
    )
    pushed = {**BRICK, "position": [0, 0, rest], "velocity": [1, 0, 0]}
    sim, brick = under(contact, pushed, ground={"friction": 0.5}, gravity=slope(20))
    sim.step(2000)
    stop = brick.position
    downhill, _, down = slope(20)
    assert stop[0] == approx(0.5 / (-0.5 * down - downhill), rel=0.01)
    sim.step(10_000)
    assert brick.position == approx(stop, abs=1e-5)


@pytest.mark.parametrize("contact", SOFT)
def test_a_brick_slides_straight_down_a_steep_slope(contact):
    sim, brick = under(contact, BRICK, ground={"friction": 0.5}, gravity=slope(35, 30))
    sim.step(2000)
    x, y, _ = brick.position
    assert math.hypot(x, y) == approx(3.218, rel=0.01)
    assert math.degrees(math.atan2(y, x)) == approx(30, abs=0.1)


@pytest.mark.parametrize("item", [BALL, BRICK], ids=["ball", "brick"])
@pytest.mark.parametrize("mass", [0.001, 1, 1000])
@pytest.mark.parametrize("depth", [1e-4, 2e-3])
def test_the_linearized_penalty_rests_at_its_depth_whatever_the_mass(item, mass, depth):
    sim, body = under("linearized-penalty", {**item, "mass": mass}, {"depth": depth})
    sim.step(20_000)
    assert item["position"][2] - body.position[2] == approx(depth, rel=1e-3)
    assert body.contact_force[2] == approx(mass * G)


@pytest.mark.parametrize("mass", [0.01, 100])
def test_the_linearized_penalty_bounces_more_as_kp_grows_against_kv(mass):
    kv, rebounds = 200, []
    for kp in [0, 2e4, 1e5, 1e6, 1e8]:
        ball = {**BALL, "mass": mass, "velocity": [0, 0, -1]}
        sim, ball = under(
            "linearized-penalty", ball, {"kp": kp, "kv": kv, "depth": 0}, gravity=[0, 0, 0], dt=1e-6
        )
        sim.step(30_000)
        rebounds.append(ball.velocity[2])
        if kp:  # damped on the way in, and undamped on the way out
            zeta = kv / (2 * math.sqrt(kp))
            assert rebounds[-1] == approx(
                math.exp(-zeta * math.acos(zeta) / math.sqrt(1 - zeta**2)), rel=0.005
            )
    assert rebounds == sorted(rebounds)
    assert rebounds[0] == approx(0, abs=0.003) and rebounds[-1] > 0.98


@pytest.mark.parametrize(("item", "points"), [(BALL, 1), (BRICK, 4)], ids=["ball", "brick"])
@pytest.mark.parametrize("mass", [0.001, 1, 100])
def test_springs_sink_by_their_load(item, points, mass):
    sim, body = under("spring-damper", {**item, "mass": mass})
    sim.step(5000)
    assert item["position"][2] - body.position[2] == approx(mass * G / (points * 1e5), rel=1e-3)


def test_a_ball_let_go_on_a_spring_rings_down():
    sim, ball = under("spring-damper", BALL, {"stiffness": 1e3, "damping": 10}, dt=1e-5)
    decay, frequency, sag = 5, math.sqrt(1e3 - 25), G / 1e3
    for _ in range(50):
        sim.step(1000)
        angle = frequency * sim.time
        ring = math.exp(-decay * sim.time) * (math.cos(angle) + decay / frequency * math.sin(angle))
        assert 0.05 - ball.position[2] == approx(sag * (1 - ring), abs=0.002 * sag)


def test_the_damper_lets_go_instead_of_pulling():
    thrown = {**BALL, "velocity": [0, 0, -1]}
    sim, ball = under("spring-damper", thrown, {"stiffness": 1e4, "damping": 100}, gravity=[0, 0, 0], dt=1e-5)
    for _ in range(4000):
        sim.step()
        assert_legal(sim, 1.0)
    zeta = 0.5  # a damper that pulled would return 0.163 of the speed, not 0.298
    assert ball.velocity[2] == approx(
        math.exp(-2 * zeta * math.acos(zeta) / math.sqrt(1 - zeta**2)), rel=0.005
    )


def test_tangential_springs_hold_a_brick_without_creep():
    tile = {**BRICK, "box": [0.2, 0.2, 0.002], "position": [0, 0, 0.001]}
    sim, brick = under("spring-damper", tile, {"stiffness": 1e4, "damping": 100}, gravity=slope(10))
    sim.step(60_000)
    assert brick.position - tile["position"] == approx(np.array(slope(10)) / 4e4, rel=0.01, abs=1e-9)
