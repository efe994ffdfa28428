"""Pinocchio's dynamics of a URDF, in the speeds of rtsim's API: root velocity, root spin, then joints."""

import numpy as np
import pinocchio
from scipy.linalg import block_diag


def speeds(model, floating=True):
    return np.concatenate([model.velocity, model.angular_velocity, model.dq]) if floating else model.dq


def skew(vector):
    return np.cross(np.eye(3), vector)


class Oracle:
    """It holds the state that `model` had at the last `update`."""

    def __init__(self, urdf, model, floating=True, armature=0.0):
        root = [pinocchio.JointModelFreeFlyer()] if floating else []
        self._rtsim, self._floating = model, floating
        self._model = pinocchio.buildModelFromXML(urdf, *root)
        self._data = self._model.createData()
        self._joints = [self._model.joints[self._model.getJointId(name)].idx_v for name in model.joint_names]
        self._model.armature[self._joints] = armature
        self.update()

    def update(self):
        ours, model = self._rtsim, self._model
        rotation = pinocchio.Quaternion(*ours.orientation).matrix()
        angles = np.zeros(model.nv)
        angles[self._joints] = ours.q
        self._q = pinocchio.integrate(model, pinocchio.neutral(model), angles)
        self._to_theirs = np.eye(model.nv)[:, self._joints]
        if self._floating:
            self._q[:7] = [*ours.position, *np.roll(ours.orientation, -1)]
            root = np.eye(model.nv, 6) @ block_diag(rotation.T, rotation.T)
            self._to_theirs = np.hstack([root, self._to_theirs])
        else:
            model.gravity.linear = rotation.T @ [0, 0, -9.81]
        self.speeds = speeds(ours, self._floating)
        self._v = self._to_theirs @ self.speeds
        pinocchio.framesForwardKinematics(model, self._data, self._q)

    def _torques(self, tau):
        torques = np.zeros(self._model.nv)
        torques[self._joints] = tau
        return torques

    def joint_accelerations(self, tau):
        return pinocchio.aba(self._model, self._data, self._q, self._v, self._torques(tau))[self._joints]

    def accelerations(self, tau=0.0):
        """The rates of `speeds` without contact."""
        theirs = pinocchio.aba(self._model, self._data, self._q, self._v, self._torques(tau))
        rates = self._to_theirs.T @ theirs
        if self._floating:
            rates[:3] += np.cross(self.speeds[3:6], self.speeds[:3])
        return rates

    @property
    def mass_matrix(self):
        return self._to_theirs.T @ pinocchio.crba(self._model, self._data, self._q) @ self._to_theirs

    def kinetic_energy(self, velocities):
        return 0.5 * velocities @ self.mass_matrix @ velocities

    @property
    def center_of_mass(self):
        return pinocchio.centerOfMass(self._model, self._data, self._q).copy()

    def frame(self, link):
        """The link's rotation and position."""
        pinocchio.framesForwardKinematics(self._model, self._data, self._q)
        placement = self._data.oMf[self._model.getFrameId(link, pinocchio.BODY)]
        return placement.rotation.copy(), placement.translation.copy()

    def point(self, link, local):
        rotation, position = self.frame(link)
        return position + rotation @ local

    def jacobian(self, link, point):
        """To the link's spin, then the velocity of its point that is at `point`, in world axes."""
        index, axes = self._model.getFrameId(link, pinocchio.BODY), pinocchio.LOCAL_WORLD_ALIGNED
        both = pinocchio.computeFrameJacobian(self._model, self._data, self._q, index, axes) @ self._to_theirs
        linear, angular = both[:3], both[3:]
        return np.vstack([angular, linear - skew(point - self.frame(link)[1]) @ angular])
