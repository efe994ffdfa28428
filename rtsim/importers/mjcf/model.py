"""A compiled MJCF file, at the keyframe where it starts."""

from typing import Any

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.place import Place
from rtsim.mechanism.transforms import Transform, rotation_from_quaternion

SHAPES = ("sphere", "capsule", "cylinder", "box", "ellipsoid", "mesh")
SURROUNDINGS = ("plane", "hfield")
_TYPES = {
    "geom": ("geom_type", "mjtGeom"),
    "joint": ("jnt_type", "mjtJoint"),
    "eq": ("eq_type", "mjtEq"),
    "sensor": ("sensor_type", "mjtSensor"),
    "transmission": ("actuator_trntype", "mjtTrn"),
    "dynamics": ("actuator_dyntype", "mjtDyn"),
    "gain": ("actuator_gaintype", "mjtGain"),
    "bias": ("actuator_biastype", "mjtBias"),
}
_LIMITS = ("jnt_limited", "tendon_limited")
_FRICTIONS = ("dof_frictionloss", "tendon_frictionloss")
# The flags that switch something off, and the arrays that say the same when they are zero
SWITCHES = {
    "CONSTRAINT": ("eq_active0", *_LIMITS, *_FRICTIONS),
    "EQUALITY": ("eq_active0",),
    "FRICTIONLOSS": _FRICTIONS,
    "LIMIT": _LIMITS,
    "SPRING": ("jnt_stiffness", "tendon_stiffness"),
    "DAMPER": ("dof_damping", "tendon_damping"),
    "CLAMPCTRL": ("actuator_ctrllimited",),
    "GRAVITY": ("body_gravcomp",),
}


def frame_of(quaternion: Array, position: Array) -> Transform:
    return Transform(rotation_from_quaternion(quaternion), position.copy())


class Compiled:
    """MuJoCo's compiled `model`, and its `data` at the keyframe.

    No `keyframe` means "home", else the first. An empty one means the pose that the file draws.
    """

    def __init__(self, mujoco: Any, model: Any, place: Place, keyframe: str | None = "") -> None:
        self.mujoco, self.model, self.place = mujoco, model, place
        for switch, arrays in SWITCHES.items():
            for array in arrays if self.disables(switch) else ():
                getattr(model, array)[:] = 0
        if self.disables("SPRING") and self.disables("DAMPER"):  # together, they stop all passive forces
            model.body_gravcomp[:] = 0
        self.collides = (model.geom_contype | model.geom_conaffinity) != 0
        self.collides[model.pair_geom1] = self.collides[model.pair_geom2] = True
        if self.disables("CONTACT") or self.disables("CONSTRAINT"):
            self.collides[:] = False
        self.key, self.data = self._key(keyframe), mujoco.MjData(model)
        if self.key is not None:
            mujoco.mj_resetDataKeyframe(model, self.data, self.key)
        mujoco.mj_normalizeQuat(model, self.data.qpos)
        mujoco.mj_kinematics(model, self.data)

    def _key(self, wanted: str | None) -> int | None:
        names = [self.name("key", index) for index in range(self.model.nkey)]
        if wanted is None:
            return names.index("home") if "home" in names else 0 if names else None
        self.place.require_known("keyframe", filter(None, [wanted]), names)
        return names.index(wanted) if wanted else None

    def disables(self, flag: str) -> bool:
        return bool(
            self.model.opt.disableflags & int(getattr(self.mujoco.mjtDisableBit, f"mjDSBL_{flag}", 0))
        )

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
        """The type of a "geom", a "joint" or another key of `_TYPES`, in lower case, such as "hinge"."""
        array, enum = _TYPES[of]
        name: str = getattr(self.mujoco, enum)(getattr(self.model, array)[index]).name
        return name.partition("_")[2].lower()

    def slot(self, addresses: str, actuator: int) -> int:
        """In newer releases of MuJoCo, an actuator can have several inputs and outputs."""
        return int(getattr(self.model, addresses)[actuator]) if hasattr(self.model, addresses) else actuator

    def geoms_of(self, body: int, kinds: tuple[str, ...] = SHAPES) -> list[int]:
        """The geoms of this body that become collision shapes."""
        geoms = np.flatnonzero((self.model.geom_bodyid == body) & self.collides).tolist()
        return [geom for geom in geoms if self.kind("geom", geom) in kinds]

    def joints_of(self, body: int) -> range:
        return range(
            self.model.body_jntadr[body], self.model.body_jntadr[body] + self.model.body_jntnum[body]
        )

    def is_free(self, body: int) -> bool:
        return any(self.kind("joint", joint) == "free" for joint in self.joints_of(body))

    def is_still(self, body: int) -> bool:
        while body and not self.model.body_jntnum[body]:
            body = self.model.body_parentid[body]
        return not body

    def placement(self, body: int) -> Transform:
        """Where the body starts in the world."""
        return frame_of(self.data.xquat[body], self.data.xpos[body])

    def terms(self, tendon: int) -> dict[int, float]:
        """A fixed tendon's coefficients by joint. A spatial tendon has none."""
        m, terms = self.model, dict[int, float]()
        for wrap in range(m.tendon_adr[tendon], m.tendon_adr[tendon] + m.tendon_num[tendon]):
            if m.wrap_type[wrap] == int(self.mujoco.mjtWrap.mjWRAP_JOINT):
                joint = int(m.wrap_objid[wrap])
                terms[joint] = terms.get(joint, 0.0) + float(m.wrap_prm[wrap])
        return terms

    def ends(self, equality: int) -> list[tuple[int, Transform]]:
        """The two bodies of a connect or a weld, each with the frame in it that is held to the other's."""
        m = self.model
        first, second = int(m.eq_obj1id[equality]), int(m.eq_obj2id[equality])
        if m.eq_objtype[equality] == int(self.mujoco.mjtObj.mjOBJ_SITE):
            return [(int(m.site_bodyid[s]), frame_of(m.site_quat[s], m.site_pos[s])) for s in (first, second)]
        data = m.eq_data[equality].copy()
        if self.kind("eq", equality) == "connect":
            return [(first, Transform(position=data[:3])), (second, Transform(position=data[3:6]))]
        return [(first, frame_of(data[6:10], data[3:6])), (second, Transform(position=data[:3]))]

    def is_rigid(self, equality: int) -> bool:
        """Whether it is a weld that holds the orientation too."""
        return self.kind("eq", equality) == "weld" and bool(self.model.eq_data[equality, 10])

    def equalities(self, *kinds: str) -> list[int]:
        """The active ones of these kinds."""
        return [i for i in np.flatnonzero(self.model.eq_active0).tolist() if self.kind("eq", i) in kinds]
