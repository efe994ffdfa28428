"""MuJoCo on an rtsim scene, behind the few calls that the benchmarks make."""

import functools
from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np
from lxml import etree
from stock_scenes import Scene

from rtsim.controllers.base import Array

VERSION = f"MuJoCo {mujoco.__version__}"
_KINDS = mujoco.mjtGeom


def _robot(keys: dict[str, Any]) -> tuple[mujoco.MjSpec, list[str]]:
    """With a drive on each of the joints returned."""
    urdf = etree.parse(keys["urdf"])
    leaders = {mimic.getparent().get("name"): mimic.get("joint") for mimic in urdf.xpath("//mimic")}
    for element in urdf.xpath("//mujoco | //visual | //mimic | //collision[geometry/mesh]"):
        element.getparent().remove(element)
    spec = mujoco.MjSpec.from_string(etree.tostring(urdf, encoding="unicode"))
    spec.compiler.fusestatic = True
    armature = keys.get("armature", 0.0)
    for joint in spec.joints:
        joint.armature = armature.get(joint.name, 0.0) if isinstance(armature, dict) else armature
        if joint.name in leaders:
            follows = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=joint.name)
            follows.name2, follows.data[:2] = leaders[joint.name], [0, 1]
        else:
            spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT).set_to_position(kp=1)
    for geom in spec.geoms:
        geom.conaffinity = 0  # no self-collision, as in the scene
    if keys.get("base") == "floating":
        spec.worldbody.first_body().pos = keys["position"]
        spec.worldbody.first_body().add_freejoint()
    keys["pose"] = (pose := keys.get("pose", {})) | {key: pose.get(lead, 0) for key, lead in leaders.items()}
    return spec, [actuator.target for actuator in spec.actuators]


def _add_solid(spec: mujoco.MjSpec, keys: dict[str, Any]) -> list[mujoco.MjsGeom]:
    if "box" in keys:
        shape = {"type": _KINDS.mjGEOM_BOX, "size": np.array(keys["box"]) / 2}
    elif "cylinder" in keys:
        shape = {"type": _KINDS.mjGEOM_CYLINDER, "size": [keys["cylinder"][0], keys["cylinder"][1] / 2, 0]}
    else:
        shape = {"type": _KINDS.mjGEOM_SPHERE, "size": [keys["sphere"], 0, 0]}
    place = {"pos": keys["position"], "quat": keys.get("orientation", [1, 0, 0, 0])}
    if keys.get("fixed"):
        return [spec.worldbody.add_geom(**shape, **place)]
    body = spec.worldbody.add_body(name=keys["name"], **place)
    body.add_freejoint()
    return [body.add_geom(mass=keys["mass"], **shape)]


def _add_mechanism(spec: mujoco.MjSpec, keys: dict[str, Any]) -> list[mujoco.MjsGeom]:
    """An object with passive joints."""
    model, first = mujoco.MjSpec.from_file(str(keys["urdf"])), len(spec.geoms)
    frame = spec.worldbody.add_frame(pos=keys["position"])
    root = frame.attach_body(model.worldbody.first_body(), f"{keys['name']}/", "")
    root.name = keys["name"]
    root.add_freejoint()
    return spec.geoms[first:]


class _Root:
    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, body: int) -> None:
        self._pose = data.qpos[model.jnt_qposadr[model.body_jntadr[body]] :][:7]
        self._speeds, self._reaction = (
            each[model.body_dofadr[body] :][:6] for each in (data.qvel, data.qfrc_constraint)
        )
        self.joint_names: list[str] = []

    position = property(lambda self: self._pose[:3].copy())
    velocity = property(lambda self: self._speeds[:3].copy())
    contact_force = property(lambda self: self._reaction[:3].copy())


class _Robot(_Root):
    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, keys: dict[str, Any], joints: list[str]):
        super().__init__(model, data, 1)
        self._model, self._data, self.name, self.joint_names = model, data, keys["name"], joints
        ids = [model.joint(name).id for name in joints]
        self._places, self._dofs = model.jnt_qposadr[ids], model.jnt_dofadr[ids]
        self._own_damping = model.dof_damping[self._dofs]
        (self.lower, self.upper), self.effort = model.jnt_range[ids].T, model.jnt_actfrcrange[ids, 1]
        self.imu_names, self.force_sensor_names = [imu["name"] for imu in keys.get("imu", [])], []
        self.sensor_names: list[str] = []
        for name, angle in keys["pose"].items():
            data.joint(name).qpos = angle

    def command(self, *, q: Any, kp: Any, kd: Any, tau: Any = 0.0, dq: Any = 0.0) -> None:
        self._model.actuator_biasprm[:, 1] = -kp
        self._model.dof_damping[self._dofs] = self._own_damping + kd  # implicit, as in rtsim
        self._data.ctrl = tau + kp * q + kd * dq

    q = property(lambda self: self._data.qpos[self._places])
    dq = property(lambda self: self._data.qvel[self._dofs])

    def encoders(self) -> tuple[Array, Array]:
        return self.q, self.dq

    def imu(self, name: str) -> tuple[Array, Array, Array]:
        """On the root, and with no accelerometer."""
        return self._pose[3:].copy(), self._speeds[3:].copy(), np.zeros(3)


class Mujoco:
    """A robot at most, and any objects. `strict` turns on elliptic cones and the no-slip pass."""

    dt = 0.001

    def __init__(self, scene: Scene, strict: bool = False) -> None:
        robots = [dict(keys) for keys in scene.get("robot", [])]
        spec, joints = _robot(*robots) if robots else (mujoco.MjSpec(), [])
        if "ground" in scene:
            spec.worldbody.add_geom(type=_KINDS.mjGEOM_PLANE, size=[0, 0, 1])
        for keys in scene.get("object", []):
            for geom in (_add_mechanism if "urdf" in keys else _add_solid)(spec, keys):
                if "friction" in keys:
                    geom.friction[0], geom.priority = keys["friction"], 1
        spec.option.timestep, spec.option.gravity = self.dt, scene.get("gravity", [0, 0, -9.81])
        if strict:
            spec.option.cone, spec.option.noslip_iterations = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
        model = spec.compile()
        model.geom_friction[model.geom_priority == 0, 0] = scene.get("ground", {}).get("friction", 1.0)
        data = self._data = mujoco.MjData(model)
        self._models: dict[str, _Root] = {keys["name"]: _Robot(model, data, keys, joints) for keys in robots}
        for keys in scene.get("object", []):
            if not keys.get("fixed"):
                self._models[keys["name"]] = _Root(model, data, model.body(keys["name"]).id)
        self.step = functools.partial(mujoco.mj_step, model, data)

    def __getitem__(self, name: str) -> Any:
        return self._models[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._models)

    @property
    def time(self) -> float:
        return round(self._data.time / self.dt) * self.dt

    @property
    def depth(self) -> float:
        return float(-self._data.contact.dist.min(initial=0.0))
