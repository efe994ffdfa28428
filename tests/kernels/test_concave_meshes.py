"""A concave mesh meets a convex body by its true surface."""

import math
from pathlib import Path

import numpy as np
import pytest
import trimesh
from pytest import approx
from scenes import (
    RIGID,
    G,
    contacts_of,
    each_model,
    each_rigid_model,
    joint,
    limit,
    link,
    random_orientation,
    robot_of,
    shape,
    simulate,
    slope,
    with_robot,
    write_scene,
)

import rtsim
from rtsim.interaction.packets import Move, Probe
from rtsim.kernels.collision.mesh_search import FULL_DETAIL
from rtsim.scene.loading import load_scene
from rtsim.server.channel.physical import PhysicalActions
from rtsim.server.simulated import SimulatedBackend

RING = {"name": "ring", "mesh": Path(__file__).with_name("cases") / "ring.stl", "position": [0, 0, 0.02]}
FIXED_RING = RING | {"fixed": True}  # its hole has a radius of 10.25 mm
PEG = {"name": "it", "cylinder": [0.01, 0.08], "mass": 0.1, "position": [0, 0, 0.085]}


def saved(mesh, folder, name="mesh"):
    mesh.export(folder / f"{name}.stl")
    return folder / f"{name}.stl"


def blocks(*bounds):
    return trimesh.util.concatenate([trimesh.creation.box(bounds=each) for each in bounds])


@pytest.fixture
def tray(tmp_path):
    """Its floor, at z = 0, is cut into many triangles."""
    tray = blocks([[-0.5, -0.2, -0.05], [0.5, 0.2, 0]], [[0.5, -0.2, -0.05], [0.55, 0.2, 0.2]])
    return {"name": "tray", "mesh": saved(tray.subdivide().subdivide().subdivide(), tmp_path), "fixed": True}


@each_model
@pytest.mark.parametrize("order", [1, -1])
def test_a_peg_drops_through_a_hole(contact, order):
    sim = simulate(object=[FIXED_RING, PEG][::order], ground={}, contact=contact)
    sim.step(500)
    assert sim["it"].position[2] == approx(0.04, abs=1e-6 if contact in RIGID else 2e-3)


@pytest.mark.parametrize("height", [0.0805, 0.081, 0.084, 0.088, 0.1, 0.12, 0.15, 0.2, 0.3])
def test_it_does_from_any_height(height):
    sim = simulate(object=[FIXED_RING, PEG | {"position": [0, 0, height]}], ground={})
    for _ in range(400):
        sim.step()
        assert not sim["ring"].contact_force.any()
    assert sim["it"].position[2] == approx(0.04, abs=1e-6)


@pytest.mark.parametrize("speed", [0.02, 0.1])
def test_a_robot_puts_it_in_slowly_and_feels_nothing(speed):
    peg = link("peg", 1.0, shapes=shape('<cylinder radius="0.01" length="0.08"/>'))
    slide = joint("j", "base", "peg", "prismatic", xyz=(0, 0, 0.085), axis=(0, 0, -1), extra=limit(-1, 1))
    sim, arm = with_robot(robot_of(link("base"), peg, slide), object=[FIXED_RING])
    while sim.time < 0.015 / speed:
        arm.command(q=speed * sim.time, dq=speed, kp=5000, kd=100, tau=-G)
        sim.step()
        assert not sim["ring"].contact_force.any()
    assert arm.q == approx([0.015], abs=1e-3)


@pytest.mark.parametrize(("ring", "peg"), [({"meshes": "hull"}, {}), ({}, {"cylinder": [0.0105, 0.08]})])
def test_it_stands_on_a_hull_and_on_a_hole_that_is_too_small(ring, peg):
    sim = simulate(object=[FIXED_RING | ring, PEG | peg], ground={})
    sim.step(500)
    assert sim["it"].position == approx([0, 0, 0.08], abs=1e-5)


@each_rigid_model
@pytest.mark.parametrize("heading", [0, 17, 200])
def test_the_wall_of_the_hole_holds_the_peg(contact, heading):
    peg, gravity = PEG | {"position": [0, 0, 0.04]}, slope(60, heading)
    sim = simulate(object=[FIXED_RING, peg], ground={"friction": 0}, gravity=gravity, contact=contact)
    sim.step(500)
    assert 2e-4 < np.linalg.norm(sim["it"].position[:2]) < 3e-4
    assert sim["it"].contact_force == approx(-0.1 * np.array(gravity), abs=1e-3)


def test_a_loose_ring_falls_over_a_post():
    post = PEG | {"fixed": True, "position": [0, 0, 0.04]}
    sim = simulate(object=[RING | {"position": [0, 0, 0.11]}, post], ground={})
    sim.step(500)
    assert sim["ring"].position == approx([0, 0, 0.02], abs=1e-6)


@each_rigid_model
def test_a_box_slides_over_the_triangles_as_over_a_plane_and_stops_at_the_wall(contact, tray):
    box = {"name": "it", "box": [0.1, 0.1, 0.05], "position": [-0.4, 0, 0.025], "friction": 0.2}
    sim = simulate(object=[tray, box], gravity=slope(30), contact=contact)
    sim.step(500)
    assert sim["it"].velocity == approx([G * (0.5 - 0.2 * math.sqrt(0.75)) * 0.5, 0, 0], abs=1e-3)
    sim.step(1500)
    assert sim["it"].position[[0, 2]] == approx([0.45, 0.025], abs=1e-5)


@pytest.mark.parametrize(("solid", "share"), [({"sphere": 0.03}, 5 / 7), ({"cylinder": [0.03, 0.05]}, 2 / 3)])
def test_round_bodies_roll_over_them(tray, solid, share):
    body = {"name": "it", "position": [-0.4, 0.01, 0.03], "orientation": [1, 1, 0, 0], **solid}
    sim = simulate(object=[tray, body], gravity=slope(20))
    assert max((sim.step(), abs(sim["it"].velocity[2]))[1] for _ in range(700)) < 1e-3
    assert sim["it"].velocity[0] == approx(share * G * math.sin(math.radians(20)) * 0.7, rel=0.005)


def test_a_box_rests_on_more_triangles_than_a_search_may_visit(tmp_path):
    floor = blocks([[-0.1, -0.1, -0.05], [0.1, 0.1, 0]])
    for _ in range(7):
        floor = floor.subdivide()
    floor.update_faces(floor.face_normals[:, 2] > 0.5)
    mesh = saved(floor + blocks([[0.1, -0.1, -0.05], [0.15, 0.1, 0.1]]), tmp_path)
    box = {"name": "it", "box": [0.18, 0.18, 0.02], "mass": 1.0, "position": [0, 0, 0.0105]}
    sim = simulate(object=[{"name": "tray", "mesh": mesh, "fixed": True}, box], gravity=slope(10))
    sim.step(20)
    landed = sim["it"].position
    sim.step(30)
    assert sim["it"].position == approx([*landed[:2], 0.01], abs=1e-6)
    assert sim["it"].contact_force == approx(-np.array(slope(10)), abs=1e-3)
    assert (
        FULL_DETAIL < sim._engine.world["collider"]["search"]["opened"] < 6 * FULL_DETAIL
    )  # of 16 times as many


def test_a_fast_ball_does_not_pass_through(tray):
    ball = {"name": "it", "sphere": 0.01, "position": [0, 0, 0.1], "velocity": [60, 0, 0]}
    sim = simulate(object=[tray, ball], gravity=[0, 0, 0])
    sim.step(50)
    assert sim["it"].position == approx([0.49, 0, 0.1], abs=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_bodies_that_are_thrown_into_a_bowl_stay_in_it_and_gain_no_energy(seed, tmp_path):
    """The bowl is half of a sphere's surface, with no thickness."""
    sphere, rng = trimesh.creation.icosphere(4, 0.2), np.random.default_rng(seed)
    sphere.update_faces(sphere.triangles_center[:, 2] < 0)
    solid = [
        {"box": [0.05, 0.04, 0.03]},
        {"sphere": 0.02},
        {"cylinder": [0.02, 0.05]},
        {"capsule": [0.015, 0.04]},
    ]
    body = {"name": "it", "position": [*rng.uniform(-0.07, 0.07, 2), -0.08], **solid[seed % 4]}
    body |= {"orientation": random_orientation(rng), "friction": 0.4}
    sim = simulate(object=[{"name": "bowl", "mesh": saved(sphere, tmp_path), "fixed": True}, body])
    for _ in range(1500):
        sim.step()
        position, velocity = sim["it"].position, sim["it"].velocity
        assert np.linalg.norm(position) < 0.186
        assert G * (position[2] + 0.08) + velocity @ velocity / 2 < 1e-3
        assert contacts_of(sim)[1]["gap"].min(initial=0) > -3e-4


def jaws(folder):
    """Two hooks whose tips close on a cube. Their hulls fill the space that it stands in."""
    hook = blocks([[0.03, -0.01, 0], [0.04, 0.01, 0.1]], [[0, -0.01, 0.09], [0.04, 0.01, 0.1]])
    mesh = f'<mesh filename="{saved(hook, folder)}"/>'
    return robot_of(
        link("base"),
        link("left", 0.1, shapes=shape(mesh)),
        link("right", 0.1, shapes=shape(mesh, rpy=(0, 0, math.pi))),
        joint("left", "base", "left", "prismatic", (1, 0, 0), (0.03, 0, 0.001), extra=limit()),
        joint("right", "base", "right", "prismatic", (-1, 0, 0), (-0.03, 0, 0.001), extra=limit()),
    )


@pytest.mark.parametrize(
    ("meshes", "shove"), [("surface", 0), ({"left": "hull"}, -1), ({"*": "hull", "l*": "surface"}, 1)]
)
def test_a_jaw_does_not_shove_what_it_clears_unless_its_link_is_set_to_a_hull(meshes, shove, tmp_path):
    cube = {"name": "cube", "box": [0.04, 0.02, 0.07], "mass": 0.05, "position": [0, 0, 0.035]}
    sim, robot = with_robot(jaws(tmp_path), {"meshes": meshes}, object=[cube], ground={"friction": 0.1})
    robot.command(q=-0.028, kp=500, kd=100)
    sim.step(1500)
    assert np.sign(sim["cube"].position[0].round(4)) == shove


def test_meshes_names_only_links_that_exist(tmp_path):
    with pytest.raises(rtsim.Error, match=r"meshes: no link 'lefts'"):
        with_robot(jaws(tmp_path), {"meshes": {"lefts": "hull"}})


def test_of_two_concave_meshes_the_smaller_counts_as_its_hull(tray):
    sim = simulate(object=[RING | {"position": [0.4, 0, 0.03]}, tray])
    sim.step(500)
    assert sim["ring"].position == approx([0.4, 0, 0.02], abs=1e-5)


@pytest.mark.parametrize(
    "floor",
    [
        {"ground": {}},
        {"object": [{"name": "table", "box": [1, 1, 1], "fixed": True, "position": [0, 0, -0.5]}]},
    ],
)
def test_a_hoop_twists_on_its_rim(floor, tmp_path):
    hoop = saved(trimesh.creation.annulus(0.098, 0.1, 0.02), tmp_path)
    urdf = robot_of(link("it", shapes=shape(f'<mesh filename="{hoop}"/>')))
    sim, body = with_robot(
        urdf, {"base": "floating", "position": [0, 0, 0.01], "angular_velocity": [0, 0, 20]}, **floor
    )
    sim.step(100)
    assert 0.01 * (20 - body.angular_velocity[2]) / 0.1 == approx(G * 0.099, rel=0.02)


def test_a_probe_reaches_into_a_hole_and_stops_at_its_wall(tmp_path):
    backend = SimulatedBackend(load_scene(write_scene(tmp_path, object=[FIXED_RING])), lambda: None)
    do = PhysicalActions(backend).apply
    do(Probe(position=(0.0, 0.0, 0.06), radius=0.005))
    for target in [(0.0, 0.0, 0.02), (0.01, 0.0, 0.02)]:
        do(Move(position=target))
        backend.sim.step(300)
    assert backend.sim._engine.arrays["hands"]["ball"]["position"][0] == approx([0.00525, 0, 0.02], abs=3e-4)


@each_rigid_model
@pytest.mark.parametrize("x", [0.5, 0.4771186440677966])
def test_a_ring_that_lands_on_many_facets_of_a_bowl_gains_no_energy(tmp_path, contact, x):
    """Its points cannot all be clamped, and trying that must not wind their loads up."""
    half = trimesh.creation.icosphere(2, 1.0)
    half.update_faces(half.triangles_center[:, 2] < 0)
    bowl = {"name": "bowl", "mesh": saved(half, tmp_path, "bowl"), "fixed": True, "position": [0, 0, 0.8]}
    ring = saved(trimesh.creation.annulus(0.05, 0.1, 0.05), tmp_path)
    sim = simulate(contact=contact, object=[{"name": "it", "mesh": ring, "position": [x, 0, 0.3]}, bowl])
    for _ in range(70):
        sim.step(10)
        assert sim["it"].velocity @ sim["it"].velocity / 2 + G * sim["it"].position[2] <= G * 0.3 + 1e-3
