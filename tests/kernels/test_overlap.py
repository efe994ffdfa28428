"""Overlap, and constraints that conflict: they neither throw a body nor appear as a force."""

import math
import tomllib
import warnings
from pathlib import Path

import numpy as np
import pytest
from internals import depth, normal_forces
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
    words,
    write_scene,
)

import rtsim
from rtsim.scene.builtin import builtin_folder

CASES = Path(__file__).with_name("cases")
WEIGHTLESS = [0, 0, 0]


def case(name, contact, **more):
    keys = tomllib.loads((CASES / f"{name}.toml").read_text())
    for robot in keys.get("robot", []):
        robot |= {key: CASES / robot[key] for key in ("urdf", "mjcf") if key in robot}
    return simulate(**keys, contact=contact, **more)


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


@each_rigid_model
def test_one_that_starts_on_the_floor_sinks_half_a_millimetre_at_most(contact):
    ball = link("ball", 1.0, shapes=shape('<sphere radius="0.02"/>'))
    slide = joint("j", "base", "ball", "prismatic", xyz=(0, 0, 0.02), axis=(1, 0, -0.009), extra=limit(-9, 9))
    sim, slider = with_robot(robot_of(link("base"), ball, slide), ground={"friction": 1.0}, contact=contact)
    slider.command(tau=10.0, kd=20.0)
    sim.step(2000)
    assert slider.dq == approx([0], abs=1e-6)
    assert slider.q * 0.009 < 5.1e-4


@each_model
def test_a_press_fit_has_a_steady_force(contact):
    sim = case("tight-fit", contact)
    sim.step(1000)
    force = sim["wall"].contact_force
    sim.step(59_000)
    assert sim["wall"].contact_force == approx(force, abs=1e-3)
    assert np.linalg.norm(force) < 10 * 0.1 * G
    assert sim["peg"].position == approx(0, abs=1e-5)
    assert sim["peg"].contact_force == approx([0, 0, 0.1 * G], abs=1e-3)


@each_model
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


@pytest.mark.parametrize("mass", [0.01, 1, 100])
@pytest.mark.parametrize("damping", [100, 1e3])
def test_springs_do_not_throw_a_buried_brick(mass, damping):
    brick = {
        **BRICK,
        "mass": mass,
        "position": [0, 0, 0.005],
        "orientation": [1, 0.02, 0, 0] / np.hypot(1, 0.02),
    }
    sim, brick = with_object(brick, contact="spring-damper", **{"spring-damper": {"damping": damping}})
    for _ in range(3000):
        sim.step()
        assert brick.position[2] < 0.02501
    assert 0.025 - brick.position[2] == approx(mass * G / 4e5, rel=0.01)


@pytest.mark.parametrize("contact", [*RIGID, "linearized-penalty"])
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
@pytest.mark.parametrize("dt", [1e-3, 5e-3])
def test_what_is_gripped_stays_put_on_a_curved_path(contact, dt):
    sim = case("swung-grip", contact, dt=dt)
    arm, cube = sim["r"], sim["cube"]
    for _ in range(2000):
        swing = 1 - math.cos(math.pi * sim.time)
        arm.command(q=[swing, 0, 0], tau=[0, 50, 50], kp=[2000, 1e4, 1e4], kd=[100, 50, 50])
        sim.step(round(5e-3 / dt))
        angle = arm.q[0]
        assert math.dist(cube.position, [0.5 * math.cos(angle), 0.5 * math.sin(angle), 0]) < 1e-4


def seven_joint_arm(rng):
    """Its axes take turns, so upright it is singular: two joints can turn while the hand stands still."""
    parts = [link("l0")]
    for i in range(1, 8):
        sides = [*rng.uniform(0.05, 0.1, 2), 0.15]
        geometry = (
            f'<box size="{words(sides)}"/>' if i % 2 else f'<cylinder radius="{sides[0] / 2}" length="0.15"/>'
        )
        axis, center = (0, 1 - i % 2, i % 2), (0, 0, 0.075)
        parts += [
            link(f"l{i}", 2.0, center=center, shapes=shape(geometry, center)),
            joint(
                f"j{i}", f"l{i - 1}", f"l{i}", "revolute", axis, (0, 0, 0.15), extra=limit(-2, 2, effort=80)
            ),
        ]
    return robot_of(*parts)


def among_obstacles(rng, contact, overlaps):
    """A random tree among boxes, or an arm beside small cubes. With `overlaps`, they start deep in it."""
    robot = {"name": "it", "urdf": "robot.urdf", "armature": 0.01, "friction": rng.choice([0.0, 0.5, 1.0])}
    robot["restitution"], is_arm, obstacles = rng.choice([0.0, 0.8]), rng.random() < 0.5, []
    kinds = ["revolute", "revolute", "prismatic"]
    urdf = seven_joint_arm(rng) if is_arm else random_tree(rng, 5, True, kinds, limit(-1, 1))
    for n in range(6):
        direction = rng.normal(size=3) * [1, 1, not is_arm]
        direction /= np.linalg.norm(direction)
        if is_arm:
            sides, position = (
                [0.06] * 3,
                direction * (0.04 if overlaps else 0.13) + [0, 0, rng.uniform(0.2, 1.2)],
            )
        else:
            sides, position = rng.uniform(0.05, 0.3, 3), direction * (0.2 if overlaps else 0.42)
        obstacles.append(
            {"name": str(n), "box": sides, "fixed": True, "position": position}
            | {"orientation": random_orientation(rng)}
        )
    return urdf, simulate(urdf, robot=[robot], object=obstacles, contact=contact, gravity=WEIGHTLESS)


@pytest.mark.parametrize("contact", MODELS)
@pytest.mark.parametrize("overlaps", [False, True], ids=["apart", "overlapping"])
def test_the_drives_explain_every_force_and_speed_of_a_random_robot_among_obstacles(contact, overlaps):
    """The forces are those of the drives at a lever of 5 mm, and of stopping the robot within a tick."""
    torque, lever, loaded = 10.0, 0.005, 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        urdf, sim = among_obstacles(rng, contact, overlaps)
        robot = sim["it"]
        oracle, work, kinetic, forces = Oracle(urdf, robot, armature=0.01), 0.0, 0.0, []
        for tick in range(450):
            if tick % 150 == 0:
                robot.command(tau=(tau := rng.uniform(-torque, torque, len(robot.q))))
            before = robot.dq
            sim.step()
            work += max(tau @ (before + robot.dq) / 2, 0) * sim.dt
            stopping = math.sqrt(2 * kinetic * robot.mass) / sim.dt
            oracle.update()
            kinetic = oracle.kinetic_energy(speeds(robot))
            assert kinetic < 1.1 * work + (1e-3 if contact == "spring-damper" else 1e-6), (seed, tick)
            forces.append(normal_forces(sim).max(initial=0))
            assert forces[-1] < len(tau) * torque / lever + 20 * stopping, (seed, tick)
        assert np.percentile(forces, 90) < len(tau) * torque / lever, seed
        loaded += np.count_nonzero(forces)
    assert loaded > 1000


@each_model
@pytest.mark.parametrize("seed", range(4))
def test_a_stiff_arm_that_starts_centimetres_inside_cubes_is_not_wedged_under_absurd_forces(contact, seed):
    rng = np.random.default_rng(seed)
    cubes = [
        {"name": str(n), "box": [0.06] * 3, "fixed": True, "orientation": random_orientation(rng)}
        | {"position": [*rng.normal(0, 0.03, 2), rng.uniform(0.3, 1.0)]}
        for n in range(3)
    ]
    sim, arm = with_robot(seven_joint_arm(rng), {"armature": 0.1}, object=cubes, contact=contact)
    forces = []
    for tick in range(500):
        arm.command(q=np.array([1, 0, 0, 0.1, 0, 0, 0]) * math.sin(3 * sim.time), kp=2000.0, kd=50.0)
        sim.step()
        assert tick > 0 or depth(sim) > 0.02
        forces.append(normal_forces(sim).sum())
    assert max(forces) < 1e5  # an impact that stops 14 kg at 1 m/s within a tick, at a leverage of seven
    assert np.percentile(forces, 90) < 1.5e4  # 80 N m at a lever of 5 mm


@each_rigid_model
def test_a_true_wedge_holds_a_hundred_times_the_force_that_drives_it(contact):
    ball = link("ball", 1.0, shapes=shape('<sphere radius="0.02"/>'))
    slide = joint(
        "j", "base", "ball", "prismatic", xyz=(0, 0, 0.0201), axis=(1, 0, -0.01), extra=limit(-9, 9)
    )
    sim, slider = with_robot(robot_of(link("base"), ball, slide), ground={"friction": 0.0}, contact=contact)
    slider.command(tau=100.0, kd=200.0)
    sim.step(3000)
    assert slider.dq * 0.01 == approx([0], abs=1e-6)
    assert slider.contact_force[2] == approx(100 / 0.01 + G, rel=1e-3)
    assert depth(sim) < 2e-4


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
