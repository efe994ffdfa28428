"""Overlap, and constraints that conflict: they neither throw a body nor appear as a force."""

import math
import tomllib
import warnings
from pathlib import Path

import numpy as np
import pytest
from internals import depth, gaps, normal_forces
from oracle import Oracle, speeds
from pytest import approx
from scenes import (
    BRICK,
    MODELS,
    RIGID,
    G,
    each_model,
    each_rigid_model,
    joint,
    limit,
    link,
    random_orientation,
    random_tree,
    robot_of,
    shape,
    simulate,
    with_object,
    with_robot,
    write_scene,
)

import rtsim
from rtsim.scene.builtin import builtin_folder

CASES = Path(__file__).with_name("cases")
WEIGHTLESS = [0, 0, 0]
# A spring that is pressed in pushes back: that is the spring-damper's law.
each_model_without_springs = pytest.mark.parametrize("contact", [*RIGID, "linearized-penalty"])


def case(name, contact):
    keys = tomllib.loads((CASES / f"{name}.toml").read_text())
    for robot in keys.get("robot", []):
        robot |= {key: CASES / robot[key] for key in ("urdf", "mjcf") if key in robot}
    return simulate(**keys, contact=contact)


@each_model
def test_a_turret_that_is_drawn_into_the_floor_stays_still_and_turns_freely(contact):
    sim = case("mount", contact)
    turret = sim["r"]
    turret.command(q=0.0, kp=100.0, kd=1.0)
    for _ in range(200):
        sim.step()
        assert np.abs([*turret.q, *turret.dq]).max() < 1e-9
        assert np.linalg.norm(turret.contact_force) < G
    turret.command(tau=0.02)
    sim.step(1000)
    assert turret.dq == approx([0.02 / 0.002], rel=1e-6)


@each_model
@pytest.mark.parametrize("angle", [0.002, 0.009, 0.02])
def test_a_link_that_nears_the_floor_at_a_slight_angle_is_stopped_by_it(contact, angle):
    ball = link("ball", 1.0, shapes=shape('<sphere radius="0.02"/>'))
    slide = joint(
        "j", "base", "ball", "prismatic", xyz=(0, 0, 0.0205), axis=(1, 0, -angle), extra=limit(-9, 9)
    )
    sim, slider = with_robot(robot_of(link("base"), ball, slide), ground={"friction": 1.0}, contact=contact)
    slider.command(tau=10.0, kd=20.0)
    sim.step(10_000)  # the penalty takes seconds to sink to its depth
    assert slider.dq == approx([0], abs=1e-3)
    sunk = 3e-4 if contact == "linearized-penalty" else 0.0
    assert slider.q * angle == approx([0.0005 + sunk], abs=5e-4 if contact == "spring-damper" else 1e-5)


@each_model
def test_a_press_fit_has_a_steady_force(contact):
    sim = case("tight-fit", contact)
    sim.step(1000)
    force = sim["wall"].contact_force
    sim.step(59_000)
    assert sim["wall"].contact_force == approx(force, abs=1e-3)
    assert np.linalg.norm(force) < 10 * 0.1 * G
    if contact != "linearized-penalty":  # which yields by more than this interference
        assert sim["peg"].position == approx(0, abs=1e-5)
        assert sim["peg"].contact_force == approx([0, 0, 0.1 * G], abs=1e-3)


@each_model_without_springs
@pytest.mark.parametrize("interference", [1e-3, 1e-2])
def test_a_box_that_is_too_wide_for_its_slot_feels_no_great_force(contact, interference):
    walls = [
        {
            "name": str(side),
            "box": [0.1, 1, 1],
            "fixed": True,
            "position": [side * (0.15 - interference), 0, 0],
        }
        for side in (-1, 1)
    ]
    box = {**BRICK, "position": [1e-4, 0, 0], "velocity": [0.1, 0, 0]}
    sim = simulate(object=[*walls, box], contact=contact, gravity=WEIGHTLESS)
    for _ in range(500):
        sim.step()
        assert normal_forces(sim).sum() < 2 * 0.1 / sim.dt + 20 * G
        assert np.linalg.norm(sim["it"].velocity) < 0.101


@each_model_without_springs
def test_a_buried_brick_rises_without_speed_under_its_weight_alone(contact):
    sim, brick = with_object({**BRICK, "position": [0, 0, 0.005]}, contact=contact)
    for _ in range(410):
        sim.step()
        if brick.position[2] < 0.024:
            assert brick.velocity == approx(0, abs=1e-5)
            assert brick.contact_force == approx([0, 0, G], abs=1e-2)
    sim.step(100)
    assert brick.position == approx([0, 0, 0.025 if contact in RIGID else 0.0247], abs=1e-5)
    assert depth(sim) < (1e-6 if contact in RIGID else 3.01e-4)


@each_model
def test_a_joint_past_its_limit_returns_without_speed(contact):
    urdf = robot_of(link("base"), link("arm"), joint("j", "base", "arm", "revolute", extra=limit(-1, 1)))
    sim, arm = with_robot(urdf, contact=contact)
    arm.q = [1.1]
    sim.step(200)
    assert (arm.q, arm.dq) == (approx([1], abs=1e-7), approx([0], abs=1e-9))


def four_bar(tilt, points):
    """Cranks of 0.3 m. The right one's axis is out of true, and its pin is made of these points."""
    y = (0, 1, 0)
    urdf = robot_of(
        link("base"),
        *(link(crank, 1.0, (0.002,) * 3, (0, 0, -0.15)) for crank in ("left", "right")),
        link("coupler", 2.0, center=(0.2, 0, 0)),
        joint("a", "base", "left", axis=y),
        joint("b", "left", "coupler", axis=y, xyz=(0, 0, -0.3)),
        joint("c", "base", "right", axis=(tilt, 1, tilt), xyz=(0.4, 0, 0)),
    )
    loops = [{"links": ["coupler", "right"], "points": [[0.4, at, 0], [0, at, -0.3]]} for at in points]
    return urdf, {"loop": loops, "force_sensor": [{"name": "right", "link": "right"}]}


@each_model
@pytest.mark.parametrize("points", [[0], [-0.05, 0.05]], ids=["ball", "hinge"])
@pytest.mark.parametrize("tilt", [1e-5, 2e-3])
def test_a_linkage_that_is_a_little_out_of_true_swings_as_the_true_one(contact, points, tilt):
    (sim, linkage), (twin, true) = (
        with_robot(*four_bar(tilt, points), contact=contact),
        with_robot(*four_bar(0, [0])),
    )
    linkage.dq = true.dq = [4, -4, 4]
    for _ in range(1500):
        sim.step()
        assert np.linalg.norm(linkage.wrench("right")[:3]) < 100
    twin.step(1500)
    assert linkage.q == approx(true.q, abs=0.01)


@each_model
def test_a_loop_that_is_open_closes_without_speed(contact):
    sim, linkage = with_robot(*four_bar(0, [0]), contact=contact, gravity=WEIGHTLESS)
    linkage.q = [0.0, 0.0, 0.1]
    sim.step(500)
    assert linkage.q == approx(linkage.q[0] * np.array([1, -1, 1]), abs=1e-6)
    assert linkage.dq == approx(0, abs=1e-9)


@each_rigid_model
def test_what_is_gripped_stays_put_on_a_curved_path(contact):
    sim = case("swung-grip", contact)
    arm, cube = sim["r"], sim["cube"]
    for _ in range(2000):
        swing = 1 - math.cos(math.pi * sim.time)
        arm.command(q=[swing, 0, 0], tau=[0, 50, 50], kp=[2000, 1e4, 1e4], kd=[100, 50, 50])
        sim.step(5)
        angle = arm.q[0]
        assert math.dist(cube.position, [0.5 * math.cos(angle), 0.5 * math.sin(angle), 0]) < 1e-4


def among_obstacles(rng, contact, overlaps):
    urdf = random_tree(rng, 5, shapes=True, kinds=["revolute", "revolute", "prismatic"], extra=limit(-1, 1))
    robot = {"name": "it", "urdf": "robot.urdf", "armature": 0.01, "friction": rng.choice([0.0, 0.5, 1.0])}
    robot["restitution"] = rng.choice([0.0, 0.8])
    obstacles = []
    for n in range(6):
        direction = rng.normal(size=3)
        position = direction / np.linalg.norm(direction) * (0.2 if overlaps else 0.42)
        obstacles.append(
            {"name": str(n), "box": rng.uniform(0.05, 0.3, 3), "fixed": True, "position": position}
            | {"orientation": random_orientation(rng)}
        )
    return urdf, simulate(urdf, robot=[robot], object=obstacles, contact=contact, gravity=WEIGHTLESS)


@pytest.mark.parametrize("contact", MODELS)
@pytest.mark.parametrize("overlaps", [False, True], ids=["apart", "overlapping"])
def test_the_drives_explain_every_force_and_speed_of_a_random_robot_among_obstacles(contact, overlaps):
    """For a moment a linkage near a dead centre can multiply a force a hundredfold, but not for long."""
    torque, lever, loaded = 10.0, 0.002, 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        urdf, sim = among_obstacles(rng, contact, overlaps)
        robot = sim["it"]
        oracle, energy, spring_force = Oracle(urdf, robot, armature=0.01), 0.0, 0.0
        excesses = []
        for tick in range(600):
            if tick % 200 == 0:
                robot.command(tau=(tau := rng.uniform(-torque, torque, 4)))
            before = robot.dq
            sim.step()
            if contact == "spring-damper":
                pressed = np.minimum(gaps(sim), 0)
                spring_force = 1e5 * -pressed.sum()
                energy += 0.5e5 * pressed @ pressed if tick == 0 else 0.0
            energy += max(tau @ (before + robot.dq) / 2, 0) * sim.dt
            oracle.update()
            assert oracle.kinetic_energy(speeds(robot)) < 1.1 * energy + 1e-6, (seed, tick)
            stopping = math.sqrt(2 * energy * robot.mass) / sim.dt
            force = normal_forces(sim).max(initial=0)
            assert force < 4 * torque / lever + 100 * stopping + spring_force, (seed, tick)
            excesses.append(force - spring_force)
            loaded += force > 0
        assert np.percentile(excesses, 90) < 4 * torque / lever, seed
    assert loaded > 200


def warnings_of(path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rtsim.Simulation.from_file(path)
    return [str(each.message).split(": ")[-1] for each in caught if " mm inside " in str(each.message)]


def test_loading_warns_of_overlap(tmp_path):
    assert warnings_of(CASES / "mount.toml") == ["link 'turret' of 'r' starts 0.148 mm inside the ground"]
    assert [" 0.005 mm inside link" in each for each in warnings_of(CASES / "tight-fit.toml")] == [True, True]
    for sunk, count in [(0.0, 0), (0.002, 1)]:
        scene = write_scene(tmp_path, ground={}, object=[{**BRICK, "position": [0, 0, 0.025 - sunk]}])
        assert len(warnings_of(scene)) == count


def test_no_built_in_scene_starts_in_overlap():
    assert [text for path in builtin_folder().glob("*.toml") for text in warnings_of(path)] == []
