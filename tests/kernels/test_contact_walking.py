"""Unitree's G1 and its published policy, which nobody tuned to rtsim, under every contact model."""

import msgspec
import pytest
from controller_helpers import g1_scene_file, g1_settings
from in_process import Loop
from scenes import RIGID, SOFT, assert_legal

from rtsim.controllers.policy import Config, Policy, load_network


@pytest.mark.parametrize(
    ("contact", "friction"), [*((contact, 1.0) for contact in RIGID + SOFT), ("one-step", 0.45)]
)
def test_the_g1_walks_as_far_under_every_model(tmp_path, unitree, contact, friction):
    scene = g1_scene_file(tmp_path, unitree, friction)
    scene.write_text(f'contact = "{contact}"\n{scene.read_text()}')
    config = msgspec.toml.decode(g1_settings(unitree), type=Config)
    loop = Loop(scene, lambda robot: Policy(config, robot, load_network(config, tmp_path)), config.period)
    for _ in loop.ticks(20.0):
        assert_legal(loop.sim, friction)
    forward, _, height = loop.model.position
    assert forward == pytest.approx(9.1, abs=0.05 * 9.1 if contact == "one-step" else 0.6)
    assert height == pytest.approx(0.771, abs=0.015)
    solves = loop.sim.contact_solves
    assert solves["repaired"] < 0.01 * 20_000
    assert solves["unconverged"] < 20
    if contact == "one-step":  # without selection, every new state would need a repair
        assert forward == pytest.approx(9.05, rel=0.01)
        assert solves["selected"] > max(200, 9 * solves["repaired"])
