"""Links, Jacobians, the mass matrix and contacts, against Pinocchio and statics."""

import numpy as np
import pytest
from oracle import Oracle, speeds
from pytest import approx
from scenes import G, random_orientation, random_tree, simulate, with_g1, with_robot
from scipy.spatial.transform import Rotation
from stock_scenes import built_in

import rtsim


def assert_equals_pinocchio(model, oracle, floating):
    """Pinocchio's fixed root is at the origin."""
    turn = Rotation.from_quat([1, 0, 0, 0] if floating else model.orientation, scalar_first=True).as_matrix()
    assert model.mass_matrix() == approx(oracle.mass_matrix, abs=1e-10, rel=0)
    for name in model.link_names:
        state, (rotation, position) = model.link(name), oracle.frame(name)
        angular, linear = np.split(oracle.jacobian(name, position), 2)
        jacobian = np.vstack([turn @ linear, turn @ angular])
        assert model.jacobian(name) == approx(jacobian, abs=1e-10, rel=0)
        assert state.position == approx(position if floating else model.position + turn @ position, abs=1e-10)
        assert Rotation.from_quat(state.orientation, scalar_first=True).as_matrix() == approx(turn @ rotation)
        assert [*state.velocity, *state.angular_velocity] == approx(jacobian @ oracle.speeds, abs=1e-10)


def stir(sim, model, rng, floating):
    model.position, model.orientation = rng.normal(0, 3, 3), random_orientation(rng)
    model.q, model.dq = rng.uniform(-0.5, 0.5, (2, len(model.q)))
    if floating:
        model.velocity, model.angular_velocity = rng.normal(size=(2, 3))
    sim.step(5)


@pytest.mark.parametrize("floating", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_random_trees_equal_pinocchios(seed, floating):
    rng = np.random.default_rng(seed)
    urdf = random_tree(rng, 12)
    order = rng.permutation(with_robot(urdf)[1].joint_names).tolist()
    robot = {"base": "floating" if floating else "fixed", "armature": 0.03, "joints": order}
    sim, model = with_robot(urdf, robot, object=[{"name": "ball", "sphere": 0.1, "position": [99, 0, 0]}])
    stir(sim, model, rng, floating)
    assert_equals_pinocchio(model, Oracle(urdf, model, floating, 0.03), floating)


def test_the_g1_equals_pinocchios(unitree):
    sim, g1 = with_g1(unitree, robot={"armature": 0.01})
    stir(sim, g1, np.random.default_rng(0), True)
    urdf = (unitree / "g1" / "g1_29dof_rev_1_0.urdf").read_text()
    assert_equals_pinocchio(g1, Oracle(urdf, g1, True, 0.01), True)


def test_a_follower_moves_in_its_leaders_column():
    arm = rtsim.Simulation.from_file("arm")["arm"]
    arm.dq = np.linspace(-1, 1, 8)
    state = arm.link("right_finger")
    assert arm.jacobian("right_finger") @ arm.dq == approx([*state.velocity, *state.angular_velocity])
    change = arm.forward_dynamics(np.arange(8.0)) - arm.forward_dynamics(0)
    assert arm.mass_matrix() @ change == approx(np.arange(8.0), abs=1e-8)


def test_a_later_model_and_its_payload_have_their_own_mass_matrix():
    sim = simulate(**built_in("grasp"))
    can = sim["can"]
    can.position, can.velocity, can.angular_velocity = [2, 0, 1], [1, 2, 3], [0, 0, 4]
    assert speeds(can) @ can.mass_matrix() @ speeds(can) == approx(0.35 * (14 + 16 * 0.033**2 / 2))
    sim.start_fault("payload", object="can", mass=2.0)
    sim.step()
    assert can.mass_matrix()[:3, :3] == approx(2.35 * np.eye(3))


def test_an_unknown_link_is_named():
    arm = rtsim.Simulation.from_file("arm")["arm"]
    for ask in (arm.link, arm.jacobian):
        with pytest.raises(rtsim.Error, match="'tool'"):
            ask("toll")


@pytest.fixture
def stack():
    low = {"name": "low", "box": [0.4, 0.4, 0.2], "mass": 3.0, "position": [1, 2, 0.1]}
    top = {"name": "top", "sphere": 0.1, "mass": 2.0, "position": [1.1, 2, 0.3]}
    sim = simulate(object=[top, low], ground={})
    assert not len(sim.contacts()["force"])
    sim.step(100)
    return sim


def test_contacts_balance_the_weights_and_their_moments(stack):
    contacts = stack.contacts()
    on_ground = contacts["other_model"] == -1
    assert contacts["model"].tolist() == on_ground.tolist()
    assert contacts["other_link"].tolist() == (-1 * on_ground).tolist()
    assert contacts["position"][~on_ground] == approx(np.array([[1.1, 2, 0.2]]), abs=1e-6)
    assert contacts["force"][~on_ground] == approx(np.array([[0, 0, 2 * G]]), abs=1e-5)
    moment = np.cross(contacts["position"][on_ground], contacts["force"][on_ground]).sum(axis=0)
    assert moment == approx([2 * 5 * G, -(3 + 2.2) * G, 0], abs=1e-4)
    assert stack["low"].link("low").contact_force == approx([0, 0, 3 * G], abs=1e-5)


@pytest.mark.parametrize("name", ["top", "low"])
def test_a_placed_model_forgets_its_contacts_and_a_snapshot_brings_them_back(stack, name):
    before, snapshot = stack.contacts(), stack.snapshot()
    stack[name].position = [5, 5, 5]
    assert stack.contacts()["other_model"].tolist() == ([-1] * 4 if name == "top" else [])
    assert not stack[name].link(name).contact_force.any()
    stack.step(3)
    stack.restore(snapshot)
    assert all(np.array_equal(values, before[key]) for key, values in stack.contacts().items())
