"""A compiled MJCF file, and the part of it that is the model."""

from typing import Any

import numpy as np

from rtsim.base.place import Place

SHAPES = ("sphere", "capsule", "cylinder", "box", "ellipsoid", "mesh")
_TYPES = {"geom": ("geom_type", "mjtGeom"), "joint": ("jnt_type", "mjtJoint"), "eq": ("eq_type", "mjtEq")}


class Compiled:
    """MuJoCo's compiled model, with the `bodies` that rtsim takes from it."""

    def __init__(self, mujoco: Any, model: Any, place: Place) -> None:
        self.mujoco, self.model, self.place = mujoco, model, place
        self.collides = (model.geom_contype | model.geom_conaffinity) != 0
        self.collides[model.pair_geom1] = self.collides[model.pair_geom2] = True
        if model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_CONTACT):
            self.collides[:] = False
        self.bodies = self._chosen_bodies()
        self.floats = self._is_free(self.bodies[0])

    def name(self, kind: str, index: int) -> str:
        """The name of a body, joint or other element. One without a name gets one such as `joint#2`."""
        known = getattr(self.mujoco.mjtObj, f"mjOBJ_{kind.upper()}")
        try:
            return self.mujoco.mj_id2name(self.model, known, index) or f"{kind}#{index}"
        except UnicodeDecodeError:
            raise self.place.error(
                f"the name of a {kind} is not UTF-8 text; save the file as UTF-8"
            ) from None

    def kind(self, of: str, index: int) -> str:
        """The type of a "geom", "joint" or "eq" in lower case, such as "hinge"."""
        array, enum = _TYPES[of]
        name: str = getattr(self.mujoco, enum)(getattr(self.model, array)[index]).name
        return name.partition("_")[2].lower()

    def geoms_of(self, body: int) -> list[int]:
        """The geoms of this body that become collision shapes."""
        geoms = np.flatnonzero((self.model.geom_bodyid == body) & self.collides).tolist()
        return [geom for geom in geoms if self.kind("geom", geom) in SHAPES]

    def _is_free(self, body: int) -> bool:
        return (
            bool(self.model.body_jntnum[body]) and self.kind("joint", self.model.body_jntadr[body]) == "free"
        )

    def _chosen_bodies(self) -> list[int]:
        """The tree with the most joints if it floats; else all that is attached to the world."""
        m = self.model
        tops = [body for body in range(1, m.nbody) if m.body_parentid[body] == 0 and m.body_mocapid[body] < 0]
        attached = [top for top in tops if not self._is_free(top)]
        joints, freedoms = (np.bincount(m.body_rootid, counts) for counts in (m.body_jntnum, m.body_dofnum))
        main = max(tops, key=lambda top: (joints[top] - self._is_free(top), freedoms[top]), default=0)
        if self._is_free(main):
            chosen = [main]
        elif len(attached) == 1 and not m.body_jntnum[main] and not self.geoms_of(0):
            chosen = attached
        else:
            chosen = [0, *attached]
        bodies: list[int] = np.flatnonzero(np.isin(m.body_rootid, chosen)).tolist()
        return bodies
