"""An MJCF file's geoms: their shapes, their friction, and which of them collide."""

import itertools

import numpy as np
from numpy.typing import NDArray

from rtsim.base.arrays import Array
from rtsim.importers.mesh.shapes import triangle_shapes
from rtsim.importers.mjcf.model import Compiled
from rtsim.importers.mjcf.parts import Part
from rtsim.importers.options import MAX_HEIGHTS, ImportOptions
from rtsim.mechanism import solids
from rtsim.mechanism.finishes import Finish, Friction, Pairs
from rtsim.mechanism.transforms import Transform
from rtsim.mechanism.tree import Geometry, HeightField

SLAB = 200.0, 200.0, 1.0  # m; stands for a plane other than z = 0
MAX_PAIRED = 2000  # geoms


def geom_shapes(file: Compiled, geom: int, options: ImportOptions) -> list[Geometry]:
    """A geom's shapes, in its own frame."""
    size = file.model.geom_size[geom].tolist()
    match file.kind("geom", geom):
        case "sphere":
            return [solids.sphere(size[0]).shape]
        case "capsule":
            return [solids.capsule(size[0], 2 * size[1]).shape]
        case "cylinder":
            return [solids.cylinder(size[0], 2 * size[1]).shape]
        case "box":
            return [solids.box(*(2 * half for half in size)).shape]
        case "ellipsoid":
            return [solids.ellipsoid(np.array(size))]
        case "plane":
            return [solids.box(*SLAB).shape.moved(Transform(position=np.array([0.0, 0.0, -SLAB[2] / 2])))]
        case "hfield":
            return [_height_field(file, file.model.geom_dataid[geom])]
    mesh = file.model.geom_dataid[geom]
    name = f"{file.place}: mesh {file.name('mesh', mesh)!r}"
    mode = options.mesh_mode(file.name("body", file.model.geom_bodyid[geom]))
    return list(triangle_shapes(*mesh_triangles(file, mesh), name, mode))


def mesh_triangles(file: Compiled, mesh: int) -> tuple[Array, NDArray[np.int64]]:
    """A mesh's vertices, and its faces as indices into them."""
    m = file.model
    vertices = m.mesh_vert[m.mesh_vertadr[mesh] :][: m.mesh_vertnum[mesh]].astype(np.float64)
    return vertices, m.mesh_face[m.mesh_faceadr[mesh] :][: m.mesh_facenum[mesh]].astype(np.int64)


def _height_field(file: Compiled, index: int) -> HeightField:
    m = file.model
    rows, columns = int(m.hfield_nrow[index]), int(m.hfield_ncol[index])
    if min(rows, columns) < 2 or rows * columns > MAX_HEIGHTS:
        name = file.name("hfield", index)
        raise file.place.error(f"hfield {name!r} needs from 2 x 2 to {MAX_HEIGHTS} heights")
    half_x, half_y, height, _ = m.hfield_size[index].tolist()
    shares = m.hfield_data[m.hfield_adr[index] :][: rows * columns].reshape(rows, columns)
    return HeightField(np.ascontiguousarray(shares.T, np.float64) * height, (2 * half_x, 2 * half_y))


class Contacts:
    """MuJoCo's rules for these parts, as the finishes of shapes and the pairs of links that never meet."""

    def __init__(self, file: Compiled, parts: list[Part]) -> None:
        m, self._file, self._pairs = file.model, file, Pairs()
        self._welds = m.body_weldid.tolist()
        self._above = m.body_weldid[m.body_parentid[m.body_weldid]].tolist()
        self._excluded = {frozenset(divmod(int(each), 1 << 16)) for each in m.exclude_signature}
        self._paired = {frozenset(each) for each in m.geom_bodyid[np.c_[m.pair_geom1, m.pair_geom2]].tolist()}
        # One link's shapes are kept from another's as a whole, but only within a model and without a pair.
        owners = {body: number for number, part in enumerate(parts) for body in part.geoms}
        for bodies in self._excluded | self._paired:
            a, b = min(bodies), max(bodies)
            if self._is_filtered(a, b) and (bodies in self._paired or owners.get(a) != owners.get(b)):
                own, other = (
                    np.flatnonzero((m.geom_bodyid == body) & file.collides).tolist() for body in (a, b)
                )
                self._pairs.frictions.update(dict.fromkeys(itertools.product(own, other)))
        for index, (a, b) in enumerate(zip(m.pair_geom1.tolist(), m.pair_geom2.tolist(), strict=True)):
            sliding, _, twisting, rolling, _ = m.pair_friction[index].tolist()
            self._pairs.frictions.pop((b, a), None)
            self._pairs.frictions[a, b] = Friction(sliding, twisting, rolling, int(m.pair_dim[index]))
        self._named = {geom for pair in self._pairs.frictions for geom in pair}
        if len(self._named) > MAX_PAIRED:
            raise file.place.error(f"its pairs and excludes name more than the limit of {MAX_PAIRED} geoms")

    def _is_filtered(self, a: int, b: int) -> bool:
        welds, above = self._welds, self._above
        neighbours = welds[a] and welds[b] and (above[a] == welds[b] or above[b] == welds[a])
        if neighbours and not self._file.disables("FILTERPARENT"):
            return True
        return welds[a] == welds[b] or frozenset((a, b)) in self._excluded

    def finish(self, geom: int) -> Finish:
        m = self._file.model
        sliding, twisting, rolling = m.geom_friction[geom].tolist()
        if not all(0 <= each < np.inf for each in (sliding, twisting, rolling)):
            name = self._file.name("geom", geom)
            raise self._file.place.error(f"the friction of geom {name!r} must be finite and not negative")
        return Finish(
            Friction(sliding, twisting, rolling, int(m.geom_condim[geom])),
            int(m.geom_priority[geom]),
            int(m.geom_contype[geom]),
            int(m.geom_conaffinity[geom]),
            self._pairs,
            geom if geom in self._named else None,
        )

    def never_collide(self, part: Part) -> frozenset[frozenset[str]]:
        m = self._file.model
        types, affinities = m.body_contype.tolist(), m.body_conaffinity.tolist()
        names, never = {body: self._file.name("body", body) for body in part.bodies}, set()
        for a, b in itertools.combinations(part.bodies, 2):
            matches = types[a] & affinities[b] or types[b] & affinities[a]
            if (not matches or self._is_filtered(a, b)) and frozenset((a, b)) not in self._paired:
                never.add(frozenset((names[a], names[b])))
        return frozenset(never)
