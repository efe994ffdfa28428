"""Concave meshes as convex parts, by CoACD."""

import warnings

import numpy as np
from numpy.typing import NDArray

from rtsim.base.arrays import Array
from rtsim.base.errors import ModelWarning
from rtsim.base.extras import import_extra
from rtsim.importers.mesh.cache import cached
from rtsim.importers.mesh.hulls import volume_of_hull

SETTINGS = {"threshold": 0.05, "max_convex_hull": 64, "mcts_iterations": 60, "mcts_max_depth": 2, "seed": 0}


def convex_parts(vertices: Array, faces: NDArray[np.int64], name: str) -> list[Array]:
    if volume_of_hull(vertices) == 0:
        return [vertices]
    return cached(b"parts" + vertices.tobytes() + faces.tobytes(), lambda: _cut(vertices, faces, name))


def _cut(vertices: Array, faces: NDArray[np.int64], name: str) -> list[Array]:
    coacd = import_extra("coacd", "decompose", 'meshes = "decompose"')
    warnings.warn(
        f"{name}: cutting it into convex parts, once; this can take minutes", ModelWarning, stacklevel=1
    )
    coacd.set_log_level("off")
    welded, index = np.unique(vertices, axis=0, return_inverse=True)  # else it is remeshed, and swells
    parts = coacd.run_coacd(coacd.Mesh(welded, index.ravel()[faces]), **SETTINGS)
    return [points for points, _ in parts] or [vertices]
