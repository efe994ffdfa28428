"""Bodies against each other: stacks, impacts, friction, terrain."""

import itertools
import math

import numpy as np
import pytest
from pytest import approx
from scenes import (
    BALL,
    BRICK,
    RIGID,
    G,
    assert_legal,
    contacts_of,
    each_model,
    each_rigid_model,
    joint,
    link,
    random_orientation,
    robot_of,
    simulate,
    slope,
    with_robot,
)
from stock_scenes import boxes_over_a_bin

import rtsim

WEIGHTLESS = [0, 0, 0]
SLAB = {"name": "slab", "box": [20, 20, 0.2], "position": [0, 0, -0.1], "fixed": True}
FLAT = {"name": "slab", "terrain": {"size": [20, 20], "heights": np.zeros((41, 41)).tolist()}}
each_floor = pytest.mark.parametrize("floor", [SLAB, FLAT], ids=["slab", "terrain"])
ON_ITS_SIDE = [math.sqrt(0.5), math.sqrt(0.5), 0, 0]
SHAPES = [{"box": [0.1, 0.14, 0.08]}, {"sphere": 0.05}, {"cylinder": [0.05, 0.1]}, {"capsule": [0.04, 0.1]}]


def cube(name, position, **keys):
    return {"name": str(name), "box": [0.1, 0.1, 0.1], "position": position, **keys}


def yaw(angle):
    return [math.cos(angle / 2), 0, 0, math.sin(angle / 2)]


def positions(sim):
    return np.array([sim[name].position for name in sim])


def drift(sim, ticks):
    start = positions(sim)
    sim.step(ticks)
    return np.abs(positions(sim) - start).max()


MANY_SWEEPS = {"gauss-seidel": {"sweeps": 2000}}  # they pass a load down a stack slowly


@each_rigid_model
@pytest.mark.parametrize("disorder", [0.0, 1.0], ids=["aligned", "askew"])
def test_a_tower_of_ten_stands(contact, disorder):
    shifts = np.random.default_rng(0).uniform(-1, 1, (10, 3)) * disorder
    tower = [
        cube(i, [x / 100, y / 100, 0.05 + 0.1 * i], orientation=yaw(a)) for i, (x, y, a) in enumerate(shifts)
    ]
    sim = simulate(ground={}, object=tower, contact=contact, **MANY_SWEEPS)
    assert drift(sim, 10_000) < (1e-4 if contact == "gauss-seidel" else 1e-6)
    assert sim["0"].contact_force == approx([0, 0, G], abs=1e-3)
    assert sim.contact_repairs <= 5


@each_rigid_model
def test_a_hundred_kilograms_rest_on_one(contact):
    sim = simulate(
        ground={},
        object=[cube("light", [0, 0, 0.05]), cube("heavy", [0, 0, 0.15], mass=100)],
        contact=contact,
        **MANY_SWEEPS,
    )
    assert drift(sim, 10_000) < (1e-4 if contact == "gauss-seidel" else 1e-6)
    assert sim["heavy"].contact_force == approx([0, 0, 100 * G], abs=0.01)


def test_a_tonne_that_is_dropped_on_a_kilogram_stays_on_it():
    sim = simulate(ground={}, object=[cube("light", [0, 0, 0.05]), cube("heavy", [0.01, 0, 0.25], mass=1000)])
    sim.step(2000)
    assert positions(sim) == approx(np.array([[0, 0, 0.05], [0.01, 0, 0.15]]), abs=1e-5)


def test_a_pyramid_stands():
    rows = [(row, k) for row in range(6) for k in range(6 - row)]
    sim = simulate(
        ground={}, object=[cube((row, k), [0.1 * k + 0.05 * row, 0, 0.05 + 0.1 * row]) for row, k in rows]
    )
    assert drift(sim, 2000) < 1e-5


@pytest.mark.parametrize("contact", ["linearized-penalty", "spring-damper"])
def test_soft_models_carry_a_stack(contact):
    sim = simulate(object=[SLAB, cube("low", [0, 0, 0.05]), cube("high", [0.02, 0, 0.15])], contact=contact)
    assert drift(sim, 4000) < 1e-3
    assert sim["slab"].contact_force == approx([0, 0, -2 * G], abs=1e-3)


@each_model
@pytest.mark.parametrize("fixed", [True, False])
@pytest.mark.parametrize("start", [-1.0, -1.013, -1.047])
def test_a_fast_ball_is_stopped_by_a_thin_wall(contact, fixed, start):
    wall = {"name": "wall", "box": [0.005, 2, 2], "fixed": fixed, "mass": 1000}
    ball = {"name": "ball", "sphere": 0.01, "mass": 0.03, "position": [start, 0.1, 0], "velocity": [60, 0, 0]}
    sim = simulate(object=[wall, ball], gravity=WEIGHTLESS, contact=contact)
    for _ in range(100):
        sim.step()
        assert sim["ball"].position[0] - sim["wall"].position[0] < -0.0025


@pytest.mark.parametrize("start", np.linspace(-1, -1.05, 8))
@pytest.mark.parametrize("speed", [30, 60])
def test_a_ball_that_is_knocked_into_a_wall_does_not_pass_it(start, speed):
    wall = {"name": "wall", "box": [0.005, 2, 2], "fixed": True}
    resting = {"name": "resting", "sphere": 0.01, "position": [-0.02, 0, 0]}
    hammer = cube("hammer", [start, 0, 0], mass=100, velocity=[speed, 0, 0])
    sim = simulate(object=[wall, resting, hammer], gravity=WEIGHTLESS)
    sim.step(100)
    assert positions(sim)[1:, 0] == approx([-0.0125, -0.0725], abs=1e-5)


def test_a_fast_ball_that_misses_is_not_deflected():
    ball = {**BALL, "position": [-1.01, 0.103, 0], "velocity": [60, 0, 0]}
    sim = simulate(object=[cube("post", [0, 0, 0], fixed=True), ball], gravity=WEIGHTLESS)
    sim.step(50)
    assert sim["it"].velocity == approx([60, 0, 0], abs=1e-12)


@each_rigid_model
@pytest.mark.parametrize("restitution", [0.0, 0.5, 1.0])
def test_two_balls_collide_as_newton_says(contact, restitution):
    first = {**BALL, "mass": 3, "velocity": [2, 0, 0], "restitution": restitution}
    sim = simulate(
        object=[first, {**BALL, "name": "hit", "position": [0.3011, 0, 0.05]}],
        gravity=WEIGHTLESS,
        contact=contact,
    )
    sim.step(300)
    speeds = [sim[name].velocity[0] for name in sim]
    assert speeds == approx([1.5 - 0.5 * restitution, 1.5 + 1.5 * restitution], abs=1e-5)


@each_model
@pytest.mark.parametrize("shapes", list(itertools.combinations_with_replacement(range(4), 2)), ids=str)
def test_any_two_shapes_collide_and_keep_their_momentum(contact, shapes):
    rng = np.random.default_rng(shapes)
    items = [
        {"name": str(side), **SHAPES[shape], "mass": 2 + side, "orientation": random_orientation(rng)}
        | {"position": [0.2 * side, 0.01 * side, 0], "velocity": [-side, 0, 0], "restitution": 0.3}
        for side, shape in zip((-1, 1), shapes, strict=True)
    ]
    sim = simulate(object=items, gravity=WEIGHTLESS, contact=contact)
    for _ in range(400):
        sim.step()
        assert_legal(sim, 1.0)
        assert contacts_of(sim)[1]["gap"].min(initial=0) > (-1e-4 if contact in RIGID else -5e-3)
    assert sim["-1"].velocity + 3 * sim["1"].velocity == approx([-2, 0, 0], abs=1e-3)
    assert sim["-1"].velocity[0] < 0.5


@each_floor
@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: next(iter(shape)))
def test_a_floor_of_shapes_acts_as_the_ground_does(floor, shape):
    item = {"name": "it", **shape, "position": [0.01, 0.02, 0.2], "velocity": [1, 0.4, 0], "friction": 0.4}
    item["orientation"] = random_orientation(np.random.default_rng(1))
    on_ground, on_floor = simulate(object=[item], ground={}), simulate(object=[floor, item])
    on_ground.step(400)
    on_floor.step(400)
    assert on_floor["it"].position == approx(on_ground["it"].position, abs=1e-3)


@each_floor
@each_rigid_model
def test_a_brick_slides_and_sticks_on_other_bodies(floor, contact):
    sim = simulate(object=[floor, {**BRICK, "friction": 0.5}], gravity=slope(35, 30), contact=contact)
    sim.step(2000)
    assert sim["it"].position == approx([3.218 * math.sqrt(0.75), 3.218 / 2, 0.025], rel=0.003)
    sim = simulate(object=[floor, {**BRICK, "friction": 0.5}], gravity=slope(26, 30), contact=contact)
    assert drift(sim, 5000) < 1e-6


@each_floor
@pytest.mark.parametrize(("shape", "share"), [({"sphere": 0.05}, 5 / 7), ({"cylinder": [0.05, 0.2]}, 2 / 3)])
def test_round_things_roll_on_other_bodies(floor, shape, share):
    item = {"name": "it", **shape, "position": [0, 0.02, 0.05], "orientation": ON_ITS_SIDE}
    sim = simulate(object=[floor, item], gravity=slope(20))
    sim.step(2000)
    assert sim["it"].velocity == approx([2 * share * G * math.sin(math.radians(20)), 0, 0], abs=2e-3)


@pytest.mark.parametrize("item", [BRICK, BALL], ids=["brick", "ball"])
@pytest.mark.parametrize("speed", [0.3, 5.0])
def test_the_seams_between_tiles_catch_nothing(item, speed):
    tiles = [
        {"name": str(i), "box": [0.3, 1, 0.1], "position": [0.3 * i, 0, -0.05], "fixed": True}
        for i in range(6)
    ]
    sim = simulate(object=[*tiles, {**item, "velocity": [speed, 0, 0], "friction": 0}])
    sim.step(round(1200 / speed))
    assert sim["it"].velocity == approx([speed, 0, 0], abs=1e-3)


@pytest.mark.parametrize(("overhang", "falls"), [(-0.001, False), (0.001, True)])
def test_a_brick_falls_off_an_edge_only_once_its_centre_is_past_it(overhang, falls):
    sim = simulate(object=[SLAB, {**BRICK, "position": [10 + overhang, 0, 0.025]}])
    moved = drift(sim, 2000)
    assert moved > 1 if falls else moved < 1e-6


def test_a_rod_lies_on_two_crossed_rods():
    def rod(name, position, **keys):
        return {"name": name, "cylinder": [0.02, 0.4], "position": position, **keys}

    rails = [rod(str(x), [x, 0, 0], orientation=ON_ITS_SIDE, fixed=True) for x in (-0.1, 0.15)]
    sim = simulate(object=[*rails, rod("it", [0, 0, 0.04], orientation=[0.5**0.5, 0, 0.5**0.5, 0])])
    assert drift(sim, 1000) < 1e-5
    assert [sim[name].contact_force[2] for name in sim] == approx([-0.6 * G, -0.4 * G, G], abs=1e-3)


def test_friction_drags_what_lies_underneath():
    board = {"name": "board", "box": [2, 1, 0.1], "mass": 3, "position": [0, 0, 0.05], "friction": 0.5}
    sim = simulate(object=[board, cube("top", [0, 0, 0.15], velocity=[1, 0, 0])], ground={"friction": 0})
    sim.step(100)
    assert sim["top"].velocity[0] == approx(1 - 0.05 * G, abs=1e-5)
    sim.step(400)
    assert [sim[name].velocity[0] for name in sim] == approx([0.25, 0.25], abs=1e-5)


def test_materials_meet_between_bodies():
    items = [{**SLAB, "material": "ice"}, {**BRICK, "material": "steel", "velocity": [1, 0, 0]}]
    sim = simulate(object=items, pair=[{"materials": ["steel", "ice"], "friction": 0.02}])
    sim.step(1000)
    assert sim["it"].velocity[0] == approx(1 - 0.02 * G, abs=1e-5)


def test_a_ball_rolls_down_sloping_terrain():
    ramp = {
        "name": "ramp",
        "terrain": {"size": [4, 2], "heights": [[-0.2 * x] * 9 for x in np.linspace(-2, 2, 17)]},
    }
    angle = math.atan(0.2)
    sim = simulate(object=[ramp, {**BALL, "position": [0, 0.03, 0.05 / math.cos(angle)]}])
    sim.step(1000)
    downhill = np.array([math.cos(angle), 0, -math.sin(angle)])
    assert sim["it"].velocity == approx(downhill * 5 / 7 * G * math.sin(angle), abs=2e-3)


@pytest.mark.parametrize("height", [0.3, -0.02], ids=["dropped", "buried"])
def test_a_box_comes_to_rest_on_rough_terrain(height):
    rough = {"name": "rough", "terrain": {"size": [2, 2], "cell": 0.05, "roughness": 0.02, "seed": 3}}
    sim = simulate(object=[rough, {**BRICK, "position": [0.01, 0, height]}])
    sim.step(2500)
    assert 0.035 < sim["it"].position[2] < 0.046
    assert drift(sim, 500) < 1e-6
    assert sim["it"].contact_force == approx([0, 0, G], abs=1e-3)


def dropped_heap(seed):
    rng = np.random.default_rng(seed)
    heap = [
        {"name": str(i), **SHAPES[i % 4], "position": [*rng.uniform(-0.05, 0.05, 2), 0.1 + 0.2 * i]}
        | {"orientation": random_orientation(rng), "rolling_friction": 0.005, "twisting_friction": 0.005}
        for i in range(12)
    ]
    walls = [
        {"name": f"wall {k}", "box": [0.01, 0.4, 3], "fixed": True, "orientation": yaw(k * math.pi / 2)}
        | {"position": [0.19 * math.cos(k * math.pi / 2), 0.19 * math.sin(k * math.pi / 2), 1.5]}
        for k in range(4)
    ]
    sim = simulate(object=heap + walls, ground={})
    for _ in range(2000):
        sim.step()
        assert_legal(sim, 1.0)
    sim.step(6000)
    assert np.abs(positions(sim)[:12, :2]).max() < 0.15
    return -contacts_of(sim)[1]["gap"].min(), drift(sim, 500)


@pytest.mark.parametrize("seed", range(3, 8))
def test_a_heap_settles_without_overlap(seed):
    overlap, creep = dropped_heap(seed)
    assert overlap < 1e-6
    assert creep < 1e-6


@pytest.mark.parametrize(("count", "seed"), [(12, 0), (12, 1), (12, 2), (12, 3), (20, 9), (20, 10)])
def test_boxes_come_to_rest_in_a_bin(count, seed):
    sim = simulate(**boxes_over_a_bin(count, seed))
    sim.step(5000)
    repairs = sim.contact_repairs
    assert drift(sim, 500) < 1e-6
    assert sim.contact_repairs == repairs


@pytest.mark.parametrize(
    "peg", [{"cylinder": [0.01, 0.08]}, {"sphere": 0.01}, {"capsule": [0.01, 0.06]}], ids=str
)
@pytest.mark.parametrize("side", [{"box": [0.04] * 3}, {"cylinder": [0.02, 0.04]}, {"sphere": 0.02}], ids=str)
def test_a_fast_peg_drops_through_a_narrow_slot_untouched(peg, side):
    sides = [{"name": str(x), **side, "fixed": True, "position": [x * 0.03025, 0, 0]} for x in (-1, 1)]
    for speed in (0.5, 1, 2, 4, 8):
        sim = simulate(
            object=[*sides, {"name": "it", **peg, "position": [0, 0, 0.1], "velocity": [0, 0, -speed]}]
        )
        while sim["it"].position[2] > -0.1:
            sim.step()
            assert not sim["1"].contact_force.any(), speed


def test_a_far_body_changes_nothing():
    pair = [cube("low", [0, 0, 0.06]), cube("high", [0.07, 0, 0.3], orientation=yaw(1))]
    alone, together = (simulate(object=pair + others, ground={}) for others in ([], [cube("far", [5, 0, 1])]))
    alone.step(1000)
    together.step(1000)
    assert (positions(alone) == positions(together)[:2]).all()


def test_a_long_chain_with_friction_in_every_joint_needs_max_contacts_for_its_paths():
    hinge = {"axis": (0, 1, 0), "xyz": (0.1, 0, 0), "extra": '<dynamics friction="1e-6"/>'}
    parts = [link(f"l{i}") + joint(f"j{i}", f"l{i - 1}", f"l{i}", **hinge) for i in range(1, 451)]
    urdf = robot_of(link("l0"), *parts)
    sim, chain = with_robot(urdf)
    chain.dq = 1e-4
    with pytest.raises(rtsim.Error, match="set max_contacts = 2 or more"):
        sim.step()
    sim, chain = with_robot(urdf, max_contacts=2)
    chain.dq = 1e-4
    sim.step()
    assert np.isfinite(chain.dq).all()


def test_running_out_of_room_is_an_error_that_keeps_the_state():
    sim = simulate(
        object=[cube("low", [0, 0, 0.05]), cube("high", [0, 0, 0.2], orientation=yaw(0.5))],
        ground={},
        max_contacts=11,
    )
    with pytest.raises(rtsim.Error, match=r"no room for more contacts at t = 0\.\d+ s.*max_contacts = 22"):
        sim.step(1000)
    assert sim["high"].position[2] == approx(0.15, abs=0.004)


@pytest.mark.parametrize("floor", [None, {**SLAB, "box": [20, 20, 0.005], "position": [0, 0, -0.0025]}, FLAT])
@pytest.mark.parametrize(
    "shape", [{"cylinder": [0.012, 0.002]}, {"box": [0.06, 0.003, 0.003]}], ids=["coin", "nail"]
)
def test_a_fast_thin_body_does_not_swing_through_the_floor(floor, shape):
    item, rng = {"name": "it", **shape, "mass": 0.01}, np.random.default_rng(0)
    sim = simulate(
        gravity=WEIGHTLESS, **({"object": [floor, item]} if floor else {"object": [item], "ground": {}})
    )
    it, start = sim["it"], sim.snapshot()
    for _ in range(20):
        sim.restore(start)
        it.position, it.orientation = [0, 0, rng.uniform(0.1, 0.12)], random_orientation(rng)
        it.velocity = [0, rng.normal(0, 3), -20]
        for _ in range(30):
            sim.step()
            assert it.position[2] > -0.005


@each_model
@pytest.mark.parametrize("speed", [0.3, 5.0])
def test_a_rolling_cylinder_crosses_a_flush_seam(contact, speed):
    tiles = [
        {"name": f"tile{x}", "box": [2, 1, 0.1], "fixed": True, "position": [x, 0, -0.05]} for x in (-1, 1)
    ]
    wheel = {
        "name": "it",
        "cylinder": [0.1, 0.08],
        "position": [-0.2013 * speed, 0, 0.1],
        "orientation": [1, 1, 0, 0],
    }
    rolling = {"velocity": [speed, 0, 0], "angular_velocity": [0, speed / 0.1, 0]}
    sim = simulate(object=[*tiles, wheel | rolling], contact=contact)
    sim.step(150)
    assert max((sim.step(), sim["it"].velocity[2])[1] for _ in range(100)) < 2e-3
    assert sim["it"].position[0] > 0
    assert sim["it"].velocity[0] == approx(speed, rel=1e-3)
