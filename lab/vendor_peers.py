"""A robot file's mass and joint accelerations by Pinocchio and by MuJoCo, and rtsim's error against them."""

from pathlib import Path

import mujoco
import numpy as np
import pinocchio
from lxml import etree

import rtsim


class PinocchioPeer:
    """With a fixed base. A mimic joint enters as the projection of the dynamics onto its leader."""

    def __init__(self, file: Path) -> None:
        self._model = pinocchio.buildModelFromUrdf(str(file))
        self.mass = sum(inertia.mass for inertia in self._model.inertias)  # with what is bolted to the world
        self._mimics = {
            mimic.getparent().get("name"): (
                mimic.get("joint"),
                float(mimic.get("multiplier", 1)),
                float(mimic.get("offset", 0)),
            )
            for mimic in etree.parse(file, etree.XMLParser(recover=True)).findall("joint/mimic")
        }

    def accelerations(self, names: list[str], q: np.ndarray, dq: np.ndarray, tau: np.ndarray) -> np.ndarray:
        model, data = self._model, self._model.createData()
        coupling, offsets = np.zeros((model.nv, len(names))), np.zeros(model.nv)
        for name, joint in list(zip(model.names, model.joints, strict=True))[1:]:
            factor = 1.0
            while name in self._mimics:
                name, multiplier, offset = self._mimics[name]
                offsets[joint.idx_v] += factor * offset
                factor *= multiplier
            if name in names:
                coupling[joint.idx_v, names.index(name)] = factor
        position = pinocchio.integrate(model, pinocchio.neutral(model), coupling @ q + offsets)
        bias = pinocchio.nonLinearEffects(model, data, position, coupling @ dq).copy()
        inertia = pinocchio.crba(model, data, position)
        # Where a joint moves no mass there is no answer. rtsim's manual gives such a joint this armature.
        inertia = inertia + np.diag(1e-6 * (np.diag(inertia) == 0))
        return np.linalg.solve(coupling.T @ inertia @ coupling, tau - coupling.T @ bias)


def _add_slides(model: mujoco.MjModel, tendon: int) -> None:
    """Give a fixed tendon the small inertia of the slides that rtsim builds it of, as the manual says."""
    wraps = slice(model.tendon_adr[tendon], model.tendon_adr[tendon] + model.tendon_num[tendon])
    inertia = 1e-3 / model.tendon_invweight0[tendon] / (model.tendon_num[tendon] + 1)
    model.tendon_armature[tendon] += inertia
    model.dof_armature[model.jnt_dofadr[model.wrap_objid[wraps]]] += inertia * model.wrap_prm[wraps] ** 2


class MujocoPeer:
    """Of the file's first tree, with no forces but gravity and the joints' springs."""

    def __init__(self, file: Path) -> None:
        mujoco.set_mju_user_warning(lambda message: None)  # else it writes a log into the working folder
        model = self._model = mujoco.MjModel.from_xml_path(str(file))
        model.opt.gravity = 0.0, 0.0, -9.81  # in rtsim it is the scene's
        model.tendon_stiffness = 0.0
        for tendon in set(model.eq_obj1id[model.eq_type == mujoco.mjtEq.mjEQ_TENDON.value]):
            _add_slides(model, tendon)
        self.mass = float(model.body_subtreemass[model.body_rootid[model.dof_bodyid[0]]])

    def accelerations(self, names: list[str], q: np.ndarray, dq: np.ndarray, tau: np.ndarray) -> np.ndarray:
        model, data = self._model, mujoco.MjData(self._model)
        joints = [model.joint(name) for name in names]
        dofs = [joint.dofadr[0] for joint in joints]
        data.qpos[[joint.qposadr[0] for joint in joints]], data.qvel[dofs] = q, dq
        mujoco.mj_forward(model, data)
        force, result = (data.qfrc_spring - data.qfrc_bias)[None], np.zeros((1, model.nv))
        force[0, dofs] += tau
        mujoco.mj_solveM(model, data, result, force)
        return result[0, dofs]


def dynamics_error(scene: Path, peer: PinocchioPeer | MujocoPeer) -> float:
    """At random positions, speeds and torques, relative to each acceleration plus 1 rad/s^2."""
    robot, random = rtsim.Simulation.from_file(scene)["it"], np.random.default_rng(0)
    worst, count = 0.0, len(robot.joint_names)
    for _ in range(3 if count else 0):
        robot.q = np.clip(random.uniform(-1, 1, count), robot.lower, robot.upper)
        robot.dq, tau = random.uniform(-1, 1, (2, count))
        expected = peer.accelerations(robot.joint_names, robot.q, robot.dq, tau)
        worst = np.max([worst, *np.abs(robot.forward_dynamics(tau) - expected) / (np.abs(expected) + 1)])
    return float(worst)
