"""Height scans against MuJoCo's rays and closed forms."""

import mujoco
import numpy as np
import pytest
import trimesh
from pytest import approx
from scenes import link, random_orientation, robot_of, shape, with_robot
from scipy.spatial.transform import Rotation

import rtsim

PROBE = robot_of(link("hull", shapes=shape('<sphere radius="0.05"/>')))
GRID = np.array([(x, y) for y in np.linspace(-0.5, 0.5, 11) for x in np.linspace(-0.8, 0.8, 17)])
STEPS = [([1.0 + 0.3 * k, 0, 0.085 * (k + 1)], [0.3, 2.0, 0.17 * (k + 1)]) for k in range(6)]


def scanning(objects, ground=True, **keys):
    scan = {"name": "scan", "link": "hull", "size": [1.6, 1.0], "cell": 0.1, **keys}
    robot = {"base": "floating", "position": [0, 0, 5], "height_scan": [scan]}
    return with_robot(PROBE, robot, object=objects, **({"ground": {}} if ground else {}))


def boxes(parts):
    return [
        {"name": f"box{k}", "box": size, "position": center, "fixed": True}
        for k, (center, size) in enumerate(parts)
    ]


def as_mesh(parts, path):
    moves = trimesh.transformations.translation_matrix
    trimesh.util.concatenate([trimesh.creation.box(size, moves(at)) for at, size in parts]).export(path)
    return [{"name": "mesh", "mesh": str(path), "fixed": True}]


def grid_of(model):
    yaw = Rotation.from_quat(model.orientation, scalar_first=True).as_euler("ZYX")[0]
    return model.position + Rotation.from_euler("z", yaw).apply(np.pad(GRID, ((0, 0), (0, 1))))


def from_above(spec, points):
    """The points' heights over what MuJoCo's rays hit from the sky."""
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    data = mujoco.MjData(compiled := spec.compile())
    mujoco.mj_forward(compiled, data)
    up = np.array([0.0, 0.0, 1.0])
    return [mujoco.mj_ray(compiled, data, at + 20 * up, -up, None, 1, -1, None) - 20 for at in points]


@pytest.mark.parametrize("form", ["boxes", "mesh"])
def test_on_stairs_it_equals_mujocos_rays_also_where_they_rise_above_it(form, tmp_path):
    _, model = scanning(boxes(STEPS) if form == "boxes" else as_mesh(STEPS, tmp_path / "stairs.stl"))
    rng, points, heights = np.random.default_rng(0), [], []
    for _ in range(30):
        model.position, model.orientation = rng.uniform([0, -1, 0.3], [3, 1, 1.5]), random_orientation(rng)
        points += list(grid_of(model))
        heights += list(model.sensor("scan"))
    spec = mujoco.MjSpec()
    for center, size in STEPS:
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, pos=center, size=np.divide(size, 2))
    assert heights == approx(from_above(spec, points), abs=1e-6)
    assert min(heights) < -0.3


@pytest.mark.parametrize("tilt", [0.0, 0.2])
def test_on_rough_terrain_it_equals_mujocos_rays(tilt):
    rng = np.random.default_rng(1)
    heights = rng.uniform(0, 0.3, (14, 9))
    heights[0, :2] = 0.0, 0.3
    pose = {"position": [0.3, -0.2, 0.5], "orientation": [1, tilt / 2, 0, 0.3]}
    _, model = scanning([{"name": "field", "terrain": {"size": [3, 2], "heights": heights.tolist()}, **pose}])
    points, found = [], []
    for _ in range(20):
        model.position, model.orientation = rng.uniform([-1, -1, 0.6], [2, 1, 1.5]), random_orientation(rng)
        points += list(grid_of(model))
        found += list(model.sensor("scan"))
    spec = mujoco.MjSpec()
    spec.add_hfield(name="field", size=[1.5, 1, 0.3, 1], nrow=9, ncol=14, userdata=heights.T.ravel())
    spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_HFIELD, hfieldname="field", pos=pose["position"], quat=pose["orientation"]
    )
    assert found == approx(from_above(spec, points), abs=1e-6)


def test_x_runs_fastest_from_the_corner_and_the_robot_is_left_out():
    ramp = {"name": "ramp", "terrain": {"size": [4, 4], "heights": [[0, 0.04], [0.4, 0.44]]}}
    _, model = scanning([ramp], position=[0, 0, 0.5])
    assert model.sensor("scan") == approx(5.5 - (0.22 + GRID @ [0.1, 0.01]), abs=1e-12)


@pytest.mark.parametrize("form", ["boxes", "mesh"])
def test_it_sees_under_a_roof_and_up_through_a_stack(form, tmp_path):
    parts = [([0.5, 0, 0.125 + 0.25 * k], [0.25, 3, 0.25]) for k in (4, 3, 2, 1, 0)] + [
        ([0, 0, 2], [3, 3, 0.1])
    ]
    _, model = scanning(boxes(parts) if form == "boxes" else as_mesh(parts, tmp_path / "room.stl"))
    model.position = [0, 0, 0.4]
    assert model.sensor("scan") == approx(np.where(abs(GRID[:, 0] - 0.5) < 0.125, -0.85, 0.4), abs=1e-6)


def test_over_nothing_it_reads_its_range_without_noise():
    ledge = boxes([([1.05, 0, 3], [2, 3, 1])])
    sim, model = scanning(ledge, ground=False, range=7.0, height_noise=0.01)
    sim.step()
    heights, is_over = model.sensor("scan"), GRID[:, 0] > 0.05
    assert (heights[~is_over] == 7.0).all()
    assert (heights[is_over].mean(), heights[is_over].std()) == approx((1.5, 0.01), abs=0.003)


@pytest.mark.parametrize("keys", [{}, {"delay": 0.007}, {"bandwidth": 30.0}])
def test_at_its_own_rate_it_samples_what_it_would_read_in_every_tick(keys):
    timely = {key: value for key, value in keys.items() if key != "delay"}
    runs = []
    for sim, model in (scanning([], rate=50, **keys), scanning([], **timely)):
        runs.append([model.sensor("scan")[0], *((sim.step(), model.sensor("scan")[0])[1] for _ in range(99))])
    sampled = np.maximum(np.arange(100) - round(keys.get("delay", 0) / 0.001), 0) // 20 * 20
    assert runs[0] == [runs[1][tick] for tick in sampled]


def test_between_its_samples_it_is_not_computed():
    sim, _ = scanning([], rate=50)
    truths = {(sim.step(), sim._engine.arrays["truth"][-1])[1] for _ in range(100)}
    assert len(truths) == 6


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"cell": 0.3}, "a size of 1.6 is no whole number of cells of 0.3"),
        ({"cell": 0.01}, "limit of 4096 points"),
        ({"cell": 1e-320}, "limit of 4096 points"),
    ],
)
def test_a_bad_grid_is_refused(keys, cause):
    with pytest.raises(rtsim.Error, match=cause):
        scanning([], **keys)
