"""How contact solves are counted."""

import numpy as np
import pytest
from scenes import BRICK, each_model, problem_of, simulate, with_object, write_scene

from rtsim.scene.loading import load_scene
from rtsim.sim.plant import Plant


@each_model
def test_each_island_counts_once_in_each_tick_and_a_body_at_rest_keeps_its_solution(contact):
    bricks = [{**BRICK, "name": str(x), "position": [x, 0, z]} for x, z in enumerate([0.025, 0.025, 100])]
    sim = simulate(object=bricks, ground={}, contact=contact)
    sim.step(2000)
    before = sim.contact_solves
    assert list(before) == ["kept", "selected", "repaired", "unconverged"]
    assert sum(before.values()) == 2 * 2000
    sim.step(100)
    assert sim.contact_solves == before | {"kept": before["kept"] + 200}


def test_the_counts_go_back_with_a_snapshot():
    sim, _ = with_object(BRICK)
    sim.step(10)
    snapshot, counts = sim.snapshot(), sim.contact_solves
    sim.step(10)
    sim.restore(snapshot)
    assert sim.contact_solves == counts


def test_a_heavy_body_that_sinks_through_too_few_sweeps_makes_a_streak_which_ends_with_it(tmp_path):
    heavy = {**BRICK, "name": "heavy", "mass": 1000, "position": [0, 0, 0.075]}
    keys = {"object": [BRICK, heavy], "ground": {}, "contact": "gauss-seidel", "gauss-seidel": {"sweeps": 2}}
    plant = Plant(load_scene(write_scene(tmp_path, **keys)), lambda: None)
    plant.sim.step(20)
    assert plant.sim["heavy"].velocity[2] < -0.01
    assert (
        plant.sim._engine.world["unconverged_streak"]
        == plant.results()["contact_solves"]["unconverged"]
        == 20
    )
    plant.sim["heavy"].position = [0, 0, 10]
    plant.sim.step(20)
    assert plant.sim._engine.world["unconverged_streak"] == 0


@pytest.mark.parametrize("dt", [2.5e-4, 1e-3])
def test_the_work_of_a_solve_stops_at_a_budget_that_follows_the_time_step(dt):
    """A block of boxes of very different masses, thrown at each other, is more than any budget solves."""
    rng = np.random.default_rng(0)
    boxes = [
        {"name": str(place), "box": [0.1] * 3, "position": 0.1 * np.array(place) + [0, 0, 0.05]}
        | {"velocity": rng.normal(0, 0.5, 3), "mass": 10 ** rng.uniform(-1, 2)}
        for place in np.ndindex(3, 2, 3)
    ]
    sim, budget = simulate(object=boxes, ground={}, dt=dt), 5e8 * dt
    work = max((sim.step(), problem_of(sim)["work"])[1] for _ in range(20))
    assert budget < work < budget + 300_000  # the first solve and a few sweeps are always made
