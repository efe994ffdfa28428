"""The room for contacts and their solution. It grows in proportion to the scene."""

from typing import NamedTuple

import numpy as np

from rtsim.compiler.records import Table, table
from rtsim.kernels import world as k
from rtsim.kernels.collision import records as collision
from rtsim.kernels.contact import problem
from rtsim.kernels.contact.skyline import TILE
from rtsim.scene.schema import SceneSpec
from rtsim.sim.layout.builder import Builder
from rtsim.sim.layout.meshes import mesh_buffers
from rtsim.sim.layout.shapes import Shapes

MANIFOLDS_PER_SHAPE = 8
POINTS_PER_MANIFOLD = 8
SPARE_MANIFOLDS = 64
MAX_TERRAIN_MANIFOLDS = 20_000
SKYLINE_WIDTH = 22  # tiles, on average over its rows; a wider island is solved by sweeps
MEAN_PATH = 64  # dofs from a constraint to its root, on average; `max_contacts` lifts this limit


class Room(NamedTuple):
    manifolds: int
    points: int


def contact_room(builder: Builder, shapes: Shapes, spec: SceneSpec) -> Room:
    """With the ground alone, it is enough for every point at once."""
    if spec.max_contacts is not None:
        return Room(spec.max_contacts, spec.max_contacts)
    moving = [body["shapes"] for body in builder[k.Body] if body["last_dof"] != k.NONE]
    ground = Room(sum(span.stop > span.start for span in moving) + 1, shapes.feature_count + 1)
    if not shapes.can_meet:
        return ground
    reaches = np.array(
        [shape["reach"] for span in moving for shape in builder[collision.Shape][span.start : span.stop]]
    )
    triangles = 0.0
    for terrain in builder[collision.Terrain]:
        along_x, along_y = (
            np.minimum(2 * reaches / terrain[f"cell_{x}"] + 3, terrain[f"cells_{x}"]) for x in "xy"
        )
        triangles += 2 * along_x @ along_y
    manifolds = SPARE_MANIFOLDS + MANIFOLDS_PER_SHAPE * builder.count(collision.Shape)
    if builder.count(collision.Mesh):
        manifolds += (collision.MESH_MANIFOLDS - MANIFOLDS_PER_SHAPE) * len(reaches)
    manifolds += int(min(triangles, MAX_TERRAIN_MANIFOLDS))
    return Room(ground.manifolds + manifolds, 2 * ground.points + POINTS_PER_MANIFOLD * manifolds)


def collision_buffers(builder: Builder, shapes: Shapes, room: Room) -> dict[str, Table]:
    corners = 2 * shapes.max_corners + 8  # of the overlap of two faces
    vertices = max(
        (shape["vertices"].stop - shape["vertices"].start for shape in builder[collision.Shape]), default=0
    )
    return {
        "manifold_store": table(collision.Manifold, 2, room.manifolds),
        "point_store": table(collision.Point, 2, room.points),
        "simplex": table(collision.Corner, 4),
        "outlines": table(collision.Vertex, 4, corners),
        "found_points": table(collision.Point, corners + 2 * vertices + 1),
        "footprint": table(collision.Vertex, len(collision.COMPASS)),
    } | mesh_buffers()


def _coupling_basis(builder: Builder) -> Table:
    """Room for the rows of the largest tree that has loops."""
    rows = columns = 0
    for tree in builder[k.Tree]:
        mimics, loops = (tree[key].stop - tree[key].start for key in ("mimics", "loops"))
        if loops:
            rows, columns = max(rows, mimics + 3 * loops), max(columns, tree["end_dof"] - tree["first_dof"])
    return np.zeros((rows, columns))


def solver_buffers(builder: Builder, shapes: Shapes, room: Room, spec: SceneSpec) -> dict[str, Table]:
    depths: list[int] = []
    for dof in builder[k.Dof]:
        depths.append(1 if dof["parent"] == k.NONE else depths[dof["parent"]] + 1)
    dofs, joints = len(depths), builder.count(k.Joint)
    couplings = builder.count(k.Mimic) + 3 * builder.count(k.LoopClosure)
    mean_path = MEAN_PATH if spec.max_contacts is None else dofs
    deepest, paths = max(depths, default=0), min(sum(depths), dofs * mean_path)
    patch_steps = (1 + shapes.can_meet) * room.manifolds * min(deepest, mean_path)
    row_steps = 3 * paths + 2 * couplings * deepest
    height = -(-dofs // TILE)
    spare = 2 * dofs  # a path is traced only where the longest would fit
    return {
        "contacts": table(problem.Contact, room.points),
        "patches": table(problem.Patch, room.manifolds),
        "rows": table(problem.Row, 3 * joints + couplings),
        "responses": table(problem.Response, patch_steps + spare),
        "row_responses": table(problem.RowResponse, row_steps + spare),
        "solves": np.zeros(problem.UNCONVERGED + 1, np.int64),
        "tick_solves": np.zeros(problem.UNCONVERGED + 1, np.int64),
        "island": np.zeros(builder.count(k.Tree), np.int64),
        "inverse_inertia": np.zeros(dofs),
        "estimate": np.zeros(dofs),
        "changes": np.zeros(dofs),
        "shifts": np.zeros(dofs),
        "coupling_basis": _coupling_basis(builder),
        "unknowns": table(problem.Unknown, dofs),
        "tiles": table(problem.Tile, height * min(height, 2 * SKYLINE_WIDTH + 1)),
        "tile_rows": table(problem.TileRow, height),
        "units": table(problem.Unit, TILE),
        "panels": table(problem.Panel, 2 * min(deepest, height)),
    }
