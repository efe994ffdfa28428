"""Lines and faces resist twisting as an even load does, and not as their corners would."""

import math
import warnings
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scenes import G, each_model, each_rigid_model, joint, limit, link, robot_of, shape, simulate, with_robot
from scipy.optimize import fsolve

import rtsim

CASES = Path(__file__).with_name("cases")
MU = 0.5
SQUARE = (math.sqrt(2) + math.asinh(1)) / 6  # the mean distance from the centre of a unit square
FOOTPRINTS = {
    "disk": (shape('<cylinder radius="0.1" length="0.04"/>'), 2 / 3 * 0.1),
    "square": (shape('<box size="0.2 0.2 0.04"/>'), SQUARE * 0.2),
    "line": (shape('<cylinder radius="0.02" length="0.2"/>', rpy=(math.pi / 2, 0, 0)), 0.2 / 4),
    "four feet": (
        "".join(shape('<sphere radius="0.02"/>', (x, y, 0)) for x in (-0.06, 0.06) for y in (-0.08, 0.08)),
        0.1,
    ),
}
TABLE = {"name": "table", "box": [1, 1, 0.1], "fixed": True, "position": [0, 0, -0.05], "friction": MU}
FLOORS = {"ground": {"ground": {"friction": MU}}, "table": {"object": [TABLE]}}


def case(name, contact, folder, change=lambda text: text):
    for file in CASES.glob(f"{name}.*"):
        (folder / file.name).write_text(change(file.read_text()))
    scene = folder / f"{name}.toml"
    scene.write_text(f'contact = "{contact}"\n{scene.read_text()}')
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rtsim.ModelWarning)
        return rtsim.Simulation.from_file(scene)


def lying(shapes, center=(0, 0, 0), **keys):
    urdf = robot_of(link("it", center=center, shapes=shapes))
    sim, body = with_robot(urdf, {"base": "floating", "position": [0, 0, 0.02]}, **keys)
    sim.step(200)
    return sim, body


def braking_lever(sim, body):
    body.angular_velocity = [0, 0, 5]
    sim.step(30)
    before = body.angular_velocity[2]
    sim.step(30)
    return 0.01 * (before - body.angular_velocity[2]) / 0.03 / (MU * G)


@each_model
@pytest.mark.parametrize("floor", FLOORS)
@pytest.mark.parametrize("name", FOOTPRINTS)
def test_a_spinning_body_is_braked_by_its_mean_lever(contact, floor, name):
    shapes, lever = FOOTPRINTS[name]
    assert braking_lever(*lying(shapes, contact=contact, **FLOORS[floor])) == approx(lever, rel=0.025)


@each_rigid_model
@pytest.mark.parametrize("name", FOOTPRINTS)
def test_it_breaks_loose_at_that_torque(contact, name):
    shapes, lever = FOOTPRINTS[name]
    sim, body = lying(shapes, contact=contact, **FLOORS["ground"])
    for share in np.linspace(0.1, 0.95, 18):
        body.apply_force([0, 0, 0], torque=[0, 0, share * MU * G * lever])
        sim.step(50)
    assert abs(body.orientation[3]) < 1e-4
    body.apply_force([0, 0, 0], torque=[0, 0, 1.05 * MU * G * lever])
    sim.step(200)
    assert body.angular_velocity[2] > 0.02 * MU * G * lever / 0.01 * 0.2


@pytest.mark.parametrize("seed", range(6))
def test_a_sole_that_is_loaded_off_centre_has_the_lever_of_an_elastic_mat(seed):
    rng = np.random.default_rng(seed)
    sides = rng.uniform(0.08, 0.25, 2)
    center = sides * rng.uniform(-0.3, 0.3, 2)
    cells = (
        np.stack(np.meshgrid(*[np.linspace(-0.4975, 0.4975, 200)] * 2), -1).reshape(-1, 2) * sides - center
    )

    def pressure(slope):
        return np.maximum(1 + cells @ slope, 0)

    slope = fsolve(lambda slope: pressure(slope) @ cells / pressure(slope).sum(), [0.0, 0.0])
    lever = np.average(np.linalg.norm(cells, axis=1), weights=pressure(slope))
    sim, body = lying(shape(f'<box size="{sides[0]} {sides[1]} 0.04"/>', (*-center, 0)), **FLOORS["ground"])
    assert braking_lever(sim, body) == approx(lever, rel=0.1)


def test_a_disk_stops_sliding_and_spinning_together():
    """Spin weakens the friction against sliding, and sliding that against spin."""
    puck = {"name": "it", "cylinder": [0.1, 0.01], "position": [0, 0, 0.005]}
    sim = simulate(
        object=[puck | {"velocity": [0.5, 0, 0], "angular_velocity": [0, 0, 20]}], **FLOORS["ground"]
    )
    speeds = np.array(
        [(sim.step(), sim["it"].velocity[0], sim["it"].angular_velocity[2])[1:] for _ in range(600)]
    )
    slides, spins = (np.abs(speeds) > 1e-4).sum(axis=0)
    assert 250 < spins < 500
    assert slides == approx(spins, rel=0.05)


@each_model
def test_a_force_sensor_feels_the_torque_that_the_sole_has(contact):
    urdf = robot_of(
        *(link("base"), link("leg"), link("sole", shapes=FOOTPRINTS["disk"][0])),
        joint("turn", "base", "leg", xyz=(0, 0, 0.02)),
        joint("press", "leg", "sole", "prismatic", extra=limit()),
    )
    sensor = {"force_sensor": [{"name": "ankle", "link": "sole"}]}
    sim, robot = with_robot(urdf, sensor, contact=contact, **FLOORS["ground"])
    robot.command(dq=[1, 0], kd=[50, 0])
    sim.step(500)
    assert -robot.wrench("ankle")[5] == approx(robot.tau[0], rel=1e-3)


@each_model
@pytest.mark.parametrize("half_width", [0.04, 0.02])
def test_a_two_wheeler_turns_as_its_odometry_says(contact, half_width, tmp_path):
    sim = case("two-wheeler", contact, tmp_path, lambda text: text.replace(".1 .04", f".1 {half_width}"))
    robot = sim["r"]
    wheels = np.array([{"left": -1, "right": 1}.get(name, 0) for name in robot.joint_names])
    robot.command(dq=4 * wheels, kd=50 * np.abs(wheels))
    sim.step(2000)
    rates = [
        (sim.step(10), robot.angular_velocity[2] / (wheels @ robot.dq * 0.1 / 0.4))[1] for _ in range(100)
    ]
    assert np.mean(rates) == approx(0.98, abs=0.03)


@each_model
def test_a_peg_does_not_pivot_between_two_pads(contact, tmp_path):
    sim, turns = case("peg-grip", contact, tmp_path), []
    for _ in range(3000):
        x = 0.02 * (1 - math.cos(6 * max(sim.time - 0.3, 0)))
        sim["r"].command(tau=[0, 0, -80], q=[x, 0.001, 0], kp=[2000, 50, 0], kd=[100, 1, 200])
        sim.step()
        turns.append(2 * math.asin(np.linalg.norm(sim["peg"].orientation[1:])))
    assert math.degrees(max(turns)) < 1
    assert sim["peg"].position[2] == approx(-0.02, abs=2e-3)
