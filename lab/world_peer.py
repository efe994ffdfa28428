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
        if model.nkey:
            home = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_KEY, "home")
            mujoco.mj_resetDataKeyframe(model, self.data, max(home, 0))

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

    def differences(self) -> tuple[Difference, Difference]:
        """The largest in angle and in distance, over all joints and floating models."""
        own, kinds = self.q(), mujoco.mjtJoint
        angles, distances = [Difference(0.0, "")], [Difference(0.0, "")]
        for index in range(self.model.njnt):
            joint, q = self.model.joint(index), self.data.joint(index).qpos
            name, body = joint.name or f"joint#{index}", int(joint.bodyid[0])
            if joint.type[0] == kinds.mjJNT_BALL.value:
                turn = Rotation.from_euler("XYZ", [own[f"{name}:r{axis}"] for axis in "xyz"])
                angles.append(Difference(_angle(turn, q), name))
            elif joint.type[0] != kinds.mjJNT_FREE.value:
                found = distances if joint.type[0] == kinds.mjJNT_SLIDE.value else angles
                found.append(Difference(abs(own[name] - q[0]), name))
            elif (
                name := self.model.body(body).name or f"body#{body}"
            ) in self.sim and f"{joint.name}:x" not in own:
                model = self.sim[name]
                distances.append(Difference(float(np.linalg.norm(model.position - q[:3])), name))
                angles.append(
                    Difference(_angle(Rotation.from_quat(np.roll(model.orientation, -1)), q[3:]), name)
                )
        return max(angles), max(distances)


def _angle(turn: Rotation, quaternion: ArrayLike) -> float:
    return float((turn.inv() * Rotation.from_quat(np.roll(quaternion, -1))).magnitude())
