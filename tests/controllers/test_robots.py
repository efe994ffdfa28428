"""The built-in humanoid and biped."""

import warnings

import mujoco
import numpy as np
import pinocchio
import pytest
from controller_helpers import ROBOTS
from scipy.spatial.transform import Rotation

import rtsim

both = pytest.mark.parametrize("name", ["humanoid", "biped"])


@pytest.mark.parametrize(("name", "joints", "mass"), [("humanoid", 30, 48.9), ("biped", 14, 39.6)])
def test_other_tools_read_the_same_robot(name, joints, mass):
    path = str(ROBOTS / f"{name}.urdf")
    with warnings.catch_warnings():
        warnings.simplefilter("error", rtsim.ModelWarning)
        ours = rtsim.Simulation.from_file(name)[name]
    theirs = pinocchio.buildModelFromUrdf(path, pinocchio.JointModelFreeFlyer())
    assert len(ours.joint_names) == theirs.nv - 6 == mujoco.MjModel.from_xml_path(path).nv == joints
    assert ours.mass == pytest.approx(mass)
    assert pinocchio.computeTotalMass(theirs) == pytest.approx(mass)


@both
def test_the_soles_start_on_the_floor(name):
    model = rtsim.Simulation.from_file(name)[name]
    oracle = pinocchio.buildModelFromUrdf(str(ROBOTS / f"{name}.urdf"))
    data = oracle.createData()
    q = np.array([model.q[list(model.joint_names).index(joint)] for joint in oracle.names[1:]])
    pinocchio.framesForwardKinematics(oracle, data, q)
    for foot in ("left_foot", "right_foot"):
        placement = data.oMf[oracle.getFrameId(foot)]
        assert placement.rotation == pytest.approx(np.eye(3), abs=1e-12)
        assert model.position[2] + placement.translation[2] - 0.07 == pytest.approx(0, abs=1e-9)


@both
@pytest.mark.parametrize("lean", [(0, 0.4, 0), (0, -0.4, 0), (0.4, 0, 0)], ids=["forward", "back", "side"])
def test_a_robot_that_falls_lies_on_the_floor(name, lean):
    sim = rtsim.Simulation.from_file(name)
    model = sim[name]
    model.position = model.position + np.array([0, 0, 0.1])
    model.orientation = Rotation.from_rotvec(lean).as_quat(scalar_first=True)
    model.command(q=model.q, kp=np.full_like(model.q, 30.0), kd=np.full_like(model.q, 3.0))
    sim.step(6000)
    assert 0.05 < model.position[2] < 0.35
    assert np.linalg.norm(model.velocity) < 0.01
    assert model.contact_force[2] == pytest.approx(model.mass * 9.81, rel=0.01)
