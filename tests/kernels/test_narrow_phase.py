"""Gaps, normals and points between random shapes, against the Coal library."""

import itertools

import coal
import numpy as np
import pytest
import trimesh
from scenes import contacts_of, random_orientation, simulate
from scipy.spatial.transform import Rotation

from rtsim.kernels.collision.records import BAND

KINDS = ["box", "sphere", "cylinder", "capsule", "mesh"]
POSES = 30
SQUARE_TURNS = Rotation.create_group("O")
SPECK = coal.Sphere(1e-9)


class Solid:
    def __init__(self, name, kind, rng, folder):
        sides = rng.uniform(0.02, 0.3, 3)
        radius, length = sides[0] / 2, sides[1]
        if kind == "mesh":
            hull = trimesh.convex.convex_hull(rng.uniform(-0.5, 0.5, (30, 3)) * sides)
            size = folder / f"{name}.obj"
            hull.export(size, digits=15)
            points, triangles = coal.StdVec_Vec3s(), coal.StdVec_Triangle()
            points.extend(np.array(hull.vertices))
            triangles.extend([coal.Triangle(*face) for face in hull.faces.tolist()])
            self.oracle = coal.Convex(points, triangles)
        elif kind == "box":
            size, self.oracle = sides, coal.Box(*sides)
        elif kind == "sphere":
            size, self.oracle = radius, coal.Sphere(radius)
        else:
            size, self.oracle = [radius, length], getattr(coal, kind.title())(radius, length)
        self.keys = {"name": name, kind: size}
        self.orientation, self.position = np.array([1.0, 0, 0, 0]), np.zeros(3)

    @property
    def rotation(self):
        return Rotation.from_quat(self.orientation, scalar_first=True).as_matrix()

    @property
    def placed(self):
        return self.oracle, coal.Transform3s(self.rotation, self.position)


def distance(first, second):
    """Signed, with the normal from the second to the first."""
    request, result = coal.DistanceRequest(), coal.DistanceResult()
    request.gjk_tolerance = request.epa_tolerance = 1e-10
    request.gjk_max_iterations, request.epa_max_iterations = 1000, 500
    return coal.distance(*first, *second, request, result), -np.array(result.normal)


def off_surface(point, solid):
    if "cylinder" in solid.keys:  # from just under a cap, Coal measures to the side
        (radius, length), (x, y, z) = solid.keys["cylinder"], solid.rotation.T @ (point - solid.position)
        return abs(max(np.hypot(x, y) - radius, abs(z) - length / 2))
    return abs(distance((SPECK, coal.Transform3s(np.eye(3), point)), solid.placed)[0])


def nearly_square(rng):
    """Faces and edges that are parallel, or almost, are the hard cases."""
    tilt = Rotation.from_rotvec(rng.normal(size=3) * rng.choice([0, 1e-7, 1e-4, 1e-2]))
    return (tilt * SQUARE_TURNS[int(rng.integers(len(SQUARE_TURNS)))]).as_quat(scalar_first=True)


def encounters(kinds, folder, gaps, seed=0):
    """Two shapes at rest in many poses, each with the touches and points of one tick.

    They are brought to one of the `gaps` along the line between their nearest points.
    """
    rng = np.random.default_rng([seed, *map(KINDS.index, kinds)])
    a, b = (Solid(name, kind, rng, folder) for name, kind in zip("ab", kinds, strict=True))
    sim = simulate(object=[a.keys, b.keys], gravity=[0, 0, 0])
    start = sim.snapshot()
    for turn in [random_orientation, nearly_square] * (POSES // 2):
        a.orientation, b.orientation, a.position = turn(rng), turn(rng), rng.normal(size=3) * [0.1, 0.1, 0]
        a.position[2] = 0.5
        gap, normal = distance(a.placed, b.placed)
        wanted = rng.choice(gaps)
        a.position -= normal * (gap - wanted)
        sim.restore(start)
        sim["a"].position, sim["a"].orientation = a.position, a.orientation
        sim["b"].orientation = b.orientation
        sim.step()
        yield a, b, wanted, *contacts_of(sim)


each_pair = pytest.mark.parametrize(
    "kinds", list(itertools.combinations_with_replacement(KINDS, 2)), ids="-".join
)


@each_pair
def test_shapes_that_nearly_touch_have_the_true_gap_normal_and_points(kinds, tmp_path):
    for a, b, gap, (touch,), points in encounters(kinds, tmp_path, [2e-4, 0.9 * BAND]):
        normal = distance(a.placed, b.placed)[1]
        assert points["gap"].min() == pytest.approx(gap, abs=3e-6)
        assert touch["frame"][2][:3] == pytest.approx(normal, abs=2e-3)
        for point in points:
            on_b = a.position + point["position"][:3]
            assert off_surface(on_b, b) < 2e-4
            assert off_surface(on_b + point["gap"] * normal, a) < 2e-4


@each_pair
def test_the_gap_and_normal_of_shapes_that_touch_or_overlap_would_part_them(kinds, tmp_path):
    """Near a corner it need not be the shortest way out, but it is no longer than the way in."""
    for a, b, way_in, (touch,), points in encounters(kinds, tmp_path, [1e-5, 0, -1e-5, -3e-4]):
        gap = points["gap"].min()
        assert gap > way_in - 3e-6
        a.position += touch["frame"][2][:3] * (1e-4 - gap)
        assert distance(a.placed, b.placed)[0] == pytest.approx(1e-4, rel=0.05)
