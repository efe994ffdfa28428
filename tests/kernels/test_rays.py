"""Rays, of a sensor and from Python, against MuJoCo's and closed forms."""

import mujoco
import numpy as np
import pytest
import trimesh
from pytest import approx
from scenes import joint, link, random_orientation, robot_of, shape, simulate, with_object, with_robot
from scipy.spatial.transform import Rotation

import rtsim

GEOM = mujoco.mjtGeom
BALL = shape('<sphere radius="0.05"/>')


def clutter(rng, folder):
    """One object of each kind of shape, at random, and the same in MuJoCo."""
    spec, heights = mujoco.MjSpec(), rng.uniform(0, 0.5, (9, 6))
    heights[0, :2] = 0.0, 0.5
    spec.add_hfield(name="field", size=[1, 0.7, 0.5, 1], nrow=6, ncol=9, userdata=heights.T.ravel())
    meshes = {"ring": trimesh.creation.torus(0.6, 0.2), "gem": trimesh.creation.icosphere(1, 0.5)}
    for name, mesh in meshes.items():
        mesh.export(folder / f"{name}.stl")
        spec.add_mesh(name=name, file=str(folder / f"{name}.stl"))
    kinds = [
        ({"box": [0.4, 0.8, 1.2]}, {"type": GEOM.mjGEOM_BOX, "size": [0.2, 0.4, 0.6]}),
        ({"sphere": 0.5}, {"type": GEOM.mjGEOM_SPHERE, "size": [0.5, 0, 0]}),
        ({"cylinder": [0.4, 0.8]}, {"type": GEOM.mjGEOM_CYLINDER, "size": [0.4, 0.4, 0]}),
        ({"capsule": [0.3, 0.8]}, {"type": GEOM.mjGEOM_CAPSULE, "size": [0.3, 0.4, 0]}),
        *(
            ({"mesh": folder / f"{name}.stl"}, {"type": GEOM.mjGEOM_MESH, "meshname": name})
            for name in meshes
        ),
        (
            {"terrain": {"size": [2, 1.4], "heights": heights.tolist()}},
            {"type": GEOM.mjGEOM_HFIELD, "hfieldname": "field"},
        ),
    ]
    objects = []
    for k, (ours, theirs) in enumerate(kinds):
        at, turn = [3 * np.cos(0.9 * k), 3 * np.sin(0.9 * k), 2], random_orientation(rng)
        objects.append({"name": f"o{k}", "fixed": True, "position": at, "orientation": turn, **ours})
        spec.worldbody.add_geom(pos=at, quat=turn, **theirs)
    spec.worldbody.add_geom(type=GEOM.mjGEOM_PLANE, size=[0, 0, 1])
    data = mujoco.MjData(compiled := spec.compile())
    mujoco.mj_forward(compiled, data)

    def cast(origin, direction):
        geom = np.zeros(1, np.int32)
        distance = mujoco.mj_ray(
            compiled, data, origin, direction / np.linalg.norm(direction), None, 1, -1, geom
        )
        return (np.inf if distance < 0 else distance), (-1 if geom[0] == len(kinds) else geom[0])

    return objects, cast


@pytest.mark.parametrize("seed", range(3))
def test_they_meet_every_kind_of_shape_where_mujocos_do(seed, tmp_path):
    rng = np.random.default_rng(seed)
    objects, in_mujoco = clutter(rng, tmp_path)
    origins = rng.uniform([-0.7, -0.7, 0.1], [0.7, 0.7, 4], (2000, 3))
    directions = (
        rng.choice([each["position"] for each in objects], 2000) + rng.normal(0, 0.5, (2000, 3)) - origins
    )
    hits = simulate(object=objects, ground={}).cast_rays(origins, directions)
    distances, models = zip(*map(in_mujoco, origins, directions), strict=True)
    assert hits.distance == approx(distances, abs=1e-4)  # MuJoCo's meshes are in single precision
    assert hits.model.tolist() == list(models)
    assert np.bincount(hits.model + 1).min() > 30


def test_a_sensor_casts_them_in_its_own_frame_up_to_its_range(tmp_path):
    rng = np.random.default_rng(3)
    objects, in_mujoco = clutter(rng, tmp_path)
    directions, offset, turn = rng.normal(size=(500, 3)), [0.1, 0.2, 0.3], random_orientation(rng)
    rays = {"name": "it", "link": "hull", "directions": directions, "range": 3.0}
    robot = {"rays": [{"position": offset, "orientation": turn, **rays}], "position": [0, 0, 2]}
    _, model = with_robot(robot_of(link("hull", shapes=BALL)), robot, object=objects, ground={})
    model.orientation = random_orientation(rng)
    hull, mount = Rotation.from_quat([model.orientation, turn], scalar_first=True)
    origin = model.position + hull.apply(offset)
    expected = [min(in_mujoco(origin, each)[0], 3.0) for each in (hull * mount).apply(directions)]
    assert model.sensor("it") == approx(expected, abs=1e-4)
    assert 50 < expected.count(3.0) < 450


def test_a_sensor_sees_the_robots_limbs_and_not_its_housing():
    urdf = robot_of(
        link("hull", shapes=shape('<sphere radius="0.05"/>', xyz=(0, 0.5, 0))),
        link("arm", shapes=BALL + shape('<box size="0.2 0.2 0.2"/>', xyz=(1, 0, 0))),
        joint("swing", "hull", "arm"),
    )
    rays = {"name": "it", "link": "hull", "directions": [[2, 0, 0], [0, 1, 0]], "range": 5.0}
    _, model = with_robot(urdf, {"rays": [rays]})
    assert model.sensor("it") == approx([0.9, 5.0])
    model.q = [np.pi / 2]
    assert model.sensor("it") == approx([5.0, 0.9])


def test_none_slips_through_a_seam_of_a_mesh_or_of_terrain(tmp_path):
    ring = trimesh.creation.annulus(0.5, 1.0, 0.5)
    ring.export(tmp_path / "ring.stl")
    ring = trimesh.load(tmp_path / "ring.stl")
    sim, _ = with_object({"name": "it", "mesh": tmp_path / "ring.stl", "fixed": True, "position": [0, 0, 0]})
    seams = np.vstack([ring.vertices, ring.vertices[ring.edges_unique].mean(axis=1)])
    seams = seams[(seams[:, 2] > 0.2) & (np.hypot(*seams.T[:2]) > 0.55)]
    assert sim.cast_rays([0, 0, 3], seams - [0, 0, 3]).distance == approx(
        np.linalg.norm(seams - [0, 0, 3], axis=1)
    )

    heights = np.random.default_rng(0).uniform(0, 0.1, (5, 5))
    sim, _ = with_object(
        {"name": "it", "terrain": {"size": [4, 4], "heights": heights.tolist()}, "position": [0, 0, 0]}
    )
    nodes = np.dstack([*np.mgrid[-1:2, -1:2], heights[1:4, 1:4]])
    for origin in ([0, 0, 1], [-2, -2, 1], [5, 0, 2]):
        assert sim.cast_rays(origin, nodes - origin).distance == approx(
            np.linalg.norm(nodes - origin, axis=2)
        )


def test_a_flat_sole_is_hit_only_within_its_outline():
    sole = {"link": "foot", "outline": [[0, 0], [1, 0], [0, 1]]}
    sim, _ = with_robot(robot_of(link("foot")), {"sole": [sole], "position": [0, 0, 1]})
    assert sim.cast_rays([[0.4, 0.4, 3], [0.6, 0.6, 3]], [0, 0, -1]).distance.tolist() == [2.0, np.inf]


def test_they_follow_a_moving_object_which_can_be_ignored():
    sim, ball = with_object({"name": "it", "sphere": 0.1, "position": [0, 0, 2]}, ground={})
    sim.step(300)
    assert sim.cast_rays([0, 0, 3], [0, 0, -2]) == approx((2.9 - ball.position[2], 0, 0))
    assert sim.cast_rays([0, 0, 3], [0, 0, -2], ignore=["it"]) == (3.0, -1, -1)
    assert sim.cast_rays([0, 0, 3], [0, 0, 1]) == (np.inf, -1, -1)
    assert sim.cast_rays([ball.position, [0, 0, -1]], [1, 0, 0]).distance.tolist() == [0.0, 0.0]


@pytest.mark.parametrize(
    ("origins", "directions"),
    [
        ([0, 0], [0, 0, 1]),
        (0, [0, 0, 1]),
        ([0, 0, 0], [0, 0, 0]),
        ([np.nan, 0, 0], [0, 0, 1]),
        (np.eye(3), np.eye(2, 3)),
    ],
)
def test_bad_rays_are_refused(origins, directions):
    with pytest.raises(rtsim.UsageError, match="origins and directions must"):
        with_object({"name": "it", "sphere": 0.1})[0].cast_rays(origins, directions)


def test_a_sensor_with_a_zero_direction_is_refused():
    rays = {"name": "it", "link": "hull", "directions": [[0, 0, 0]], "range": 5.0}
    with pytest.raises(rtsim.Error, match="a direction cannot be zero"):
        with_robot(robot_of(link("hull")), {"rays": [rays]})
