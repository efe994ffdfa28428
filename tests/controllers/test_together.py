"""`rtsim control` in a process of its own, and a user on the interaction channel."""

import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
from cli_support import REAL
from controller_helpers import ROBOTS
from interaction_support import served
from wire_support import wait_until

from rtsim.controllers.base import rotation


@contextmanager
def driven(scene, controller):
    with served(ROBOTS / f"{scene}.toml", lockstep=True) as server:
        command = [*REAL, "control", controller, "--endpoint", server.endpoint]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                yield server.attach()
                assert server.stop()["commands"]["rejected"] == 0
                _, said = process.communicate(timeout=60)
            finally:
                process.kill()
    assert process.returncode == 0
    assert len(said.splitlines()) == 1, said  # that it is connecting


def after(run, seconds):
    end = run.frame().health.time + seconds
    wait_until(lambda: run.frame().health.time >= end)
    return run.frame().world


def test_the_head_finds_the_probe_and_then_the_hand_that_the_user_leads():
    with driven("guide", "look") as run:
        head = run.manifest.models[0].links.index("head")

        def miss():
            world = run.frame().world
            turn = rotation(world.models["humanoid"].orientations[head])
            way = world.hands[0].position - world.models["humanoid"].positions[head] - turn @ [0.01, 0, 0.11]
            return np.arccos(turn[:, 0] @ way / np.linalg.norm(way))

        with run.probe([0.8, 0.6, 1.8], feel=False):
            assert miss() > 0.5
            wait_until(lambda: miss() < 0.01)
        with run.grab("humanoid", link="right_hand", max_force=30, feel=False) as hand:
            goal = after(run, 0.01).hands[0].position + np.array([0.0, -0.1, 0.15])
            hand.move(goal)
            held = after(run, 1.5).hands[0]
            assert held.position == pytest.approx(goal, abs=0.002)
            assert np.linalg.norm(held.force) < 1
            wait_until(lambda: miss() < 0.01)


def test_the_board_rises_level_when_the_user_snatches_up_its_far_end():
    with driven("carry", "carry") as run:
        after(run, 1.7)
        with run.grab("board", position=[0.5, 0, 0], feel=False) as hand:
            hand.move([1.57, 0, 0.9])
            board = after(run, 1.5).models["board"]
        assert board.positions[0, 2] > 0.85
        assert board.orientations[0] == pytest.approx([1, 0, 0, 0], abs=0.005)
