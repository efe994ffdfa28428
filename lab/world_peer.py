"""An MJCF file in rtsim, as a world, and in MuJoCo, side by side."""

from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

import rtsim


class Difference(NamedTuple):
    size: float
    where: str


class WorldPeer:
    """Both start at the keyframe "home", else the first, else the file's zero."""

    def __init__(self, path: Path) -> None:
        self.sim = rtsim.Simulation.from_file(path)
        model = self.model = mujoco.MjModel.from_xml_path(str(path))
        self.data = mujoco.MjData(model)
        self._reset()
        self._start = self.data.qpos.copy()

    def _reset(self) -> None:
        model = self.model
        mujoco.mj_resetData(model, self.data)
        if model.nkey:
            home = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_KEY, "home")
            mujoco.mj_resetDataKeyframe(model, self.data, max(home, 0))

    def harden(self) -> None:
        """Start MuJoCo again, with a short step and constraints that are nearly rigid."""
        model, option = self.model, self.model.opt
        option.timestep, option.iterations, option.ls_iterations = min(option.timestep, 5e-4), 100, 50
        option.cone, option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
        for kind in ("geom", "pair", "jnt", "dof", "eq"):
            getattr(model, f"{kind}_solref")[:] = 4 * option.timestep, 1
            getattr(model, f"{kind}_solimp")[:, :3] = 0.999, 0.999, 0.001
        self._reset()
        # Hard constraints would throw a body that starts inside the floor, where rtsim lifts it.
        mujoco.mj_forward(model, self.data)
        if model.njnt and model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE.value:
            on_floor = model.geom_bodyid[self.data.contact.geom1] == 0
            self.data.qpos[2] -= self.data.contact.dist[on_floor].min(initial=0.0)

    def step_mujoco(self, duration: float) -> None:
        mujoco.mj_step(self.model, self.data, round(duration / self.model.opt.timestep))

    def actuate(self, controls: ArrayLike) -> None:
        self.sim.actuate(controls)
        self.data.ctrl = controls

    def step(self, ticks: int) -> None:
        self.sim.step(ticks)
        mujoco.mj_step(self.model, self.data, ticks)

    def q(self) -> dict[str, float]:
        """Of all of rtsim's joints, also those that are not in the packets."""
        engine = self.sim._engine
        return {
            name: engine.arrays["q"][j] for tree in engine.layout.trees for name, j in tree.joints.items()
        }

    def differences(self) -> tuple[Difference, Difference, Difference]:
        """The largest of joints' angles, of slides' and free bodies' positions, and of their orientations."""
        own, kinds = self.q(), mujoco.mjtJoint
        angles, distances, turns = ([Difference(0.0, "")] for _ in range(3))
        for index in range(self.model.njnt):
            joint, q = self.model.joint(index), self.data.joint(index).qpos
            name, body = joint.name or f"joint#{index}", int(joint.bodyid[0])
            if joint.type[0] == kinds.mjJNT_BALL.value:
                turn = Rotation.from_euler("XYZ", [own[f"{name}:r{axis}"] for axis in "xyz"])
                angles.append(Difference(_angle(turn, q), name))
            elif joint.type[0] != kinds.mjJNT_FREE.value:
                found = distances if joint.type[0] == kinds.mjJNT_SLIDE.value else angles
                found.append(Difference(abs(own[name] - q[0]), name))
            elif f"{name}:x" in own:  # it is tied to something, so it has slides from where it started
                start = self._start[joint.qposadr[0] :][:7]
                moved = Rotation.from_quat(np.roll(start[3:], -1)).apply([own[f"{name}:{x}"] for x in "xyz"])
                distances.append(Difference(float(np.linalg.norm(start[:3] + moved - q[:3])), name))
            elif (name := self.model.body(body).name or f"body#{body}") in self.sim:
                model = self.sim[name]
                distances.append(Difference(float(np.linalg.norm(model.position - q[:3])), name))
                turns.append(
                    Difference(_angle(Rotation.from_quat(np.roll(model.orientation, -1)), q[3:]), name)
                )
        return max(angles), max(distances), max(turns)


def _angle(turn: Rotation, quaternion: ArrayLike) -> float:
    return float((turn.inv() * Rotation.from_quat(np.roll(quaternion, -1))).magnitude())
