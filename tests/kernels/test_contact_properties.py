"""What rigid contact never does, whatever falls on the floor."""

import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from internals import MAX_CANDIDATES, copy_expectations, dofs_of, states_tested
from oracle import Oracle, speeds
from scenes import assert_legal, each_rigid_model, limit, random_orientation, random_tree, with_robot

STATE = ["q", "dq", "position", "orientation", "velocity", "angular_velocity"]
grounds = st.fixed_dictionaries(
    {
        "friction": st.sampled_from([0.0, 0.13, 0.5, 1.0, 2.0]),
        "restitution": st.sampled_from([0.0, 0.5, 1.0]),
        "twisting_friction": st.sampled_from([0.0, 0.01]),
        "rolling_friction": st.sampled_from([0.0, 0.003]),
    }
)


def thrown(rng):
    return {
        "base": "floating",
        "armature": 0.01,
        "position": [0, 0, 0.8],
        "orientation": random_orientation(rng),
        "velocity": [*rng.normal(0, 1, 2), -2],
        "angular_velocity": rng.normal(0, 3, 3),
    }


@each_rigid_model
@settings(max_examples=25, phases=[Phase.generate])  # a seed has nothing to shrink to
@given(seed=st.integers(0, 2**32), links=st.integers(1, 4), ground=grounds)
def test_contact_never_pulls_leaves_the_cone_or_adds_energy(contact, seed, links, ground):
    rng = np.random.default_rng(seed)
    urdf, keys = random_tree(rng, links, shapes=True, kinds=["revolute", "fixed"]), thrown(rng)
    sim, model = with_robot(urdf, keys, ground=ground, contact=contact)
    empty, twin = with_robot(urdf, keys, contact=contact)
    oracle, touches = Oracle(urdf, twin, armature=0.01), 0
    start = oracle.kinetic_energy(oracle.speeds)
    for _ in range(700):
        state, dofs = [getattr(model, name) for name in STATE], dofs_of(sim)
        sim.step()
        if model.contact_force.any():
            touches += 1
            assert_legal(sim, ground["friction"])
            # The same tick with no floor gives the energy that the contact had to work with.
            for name, value in zip(STATE, state, strict=True):
                setattr(twin, name, value)
            copy_expectations(dofs, empty)
            oracle.update()
            empty.step()
            gain = oracle.kinetic_energy(speeds(model)) - oracle.kinetic_energy(speeds(twin))
            assert gain < 1e-6 * start, f"at {sim.time}"
    assert touches


def test_the_exact_search_ends_with_legal_forces_even_where_it_finds_no_valid_state():
    repairs = most_tested = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        urdf = random_tree(rng, 8, shapes=True, kinds=["revolute"], extra=limit(-1, 1))
        # Friction this high jams a sliding point, as in Painlevé's paradox.
        sim, model = with_robot(urdf, thrown(rng), ground={"friction": 5}, contact="exact-search")
        for _ in range(1000):
            sim.step()
            assert_legal(sim, 5)
            most_tested = max(most_tested, states_tested(sim))
        assert model.position[2] > -0.2
        repairs += sim.contact_repairs
    assert repairs > 0
    assert 2 < most_tested <= MAX_CANDIDATES + 1
