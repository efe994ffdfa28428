"""The arm carries a board with a user, whose hand is the interaction channel's spring on the far end."""

import dataclasses
import math

import numpy as np
import pytest
from controller_helpers import ROBOTS, link_frame, rewound
from in_process import Loop
from interaction_support import world_of
from scipy.spatial.transform import Rotation

from rtsim.controllers.base import ease
from rtsim.controllers.carry import Carry, Config
from rtsim.interaction.packets import Grab, Move, Release
from rtsim.scene.loading import load_scene
from rtsim.server.channel.physical import PhysicalActions
from rtsim.server.simulated import SimulatedBackend

G = 9.81
HAND_MASS = 0.96


class Together(Loop):
    def __init__(self, scene=ROBOTS / "carry.toml", grip=0.5):
        backend = SimulatedBackend(load_scene(scene), lambda: None)
        super().__init__(backend.sim, lambda robot: Carry(Config(), robot))
        self.board, self.grip, self.act = self.sim["board"], (grip, 0.0, 0.0), PhysicalActions(backend).apply
        self.world = world_of(self.sim, backend.manifest())
        self.run(1.7)

    def take_hold(self, angular_stiffness=0.0):
        self.act(Grab(model="board", position=self.grip, angular_stiffness=angular_stiffness))
        self.target = self.held()
        return self

    def turn(self):
        return Rotation.from_quat(self.board.orientation, scalar_first=True).as_matrix()

    def held(self):
        return self.board.position + self.turn() @ self.grip

    def slope(self):
        return math.acos(min(self.turn()[2, 2], 1.0))

    def in_hand(self):
        return link_frame(self.model, "palm").actInv(self.board.position)

    def lead(self, by, duration, rest=1.0):
        """Move the user's hand, and return the board's steepest slope on the way."""
        start, steepest = self.target, 0.0
        for time in np.arange(0, duration + rest, 0.02):
            done, speed, _ = ease(time, duration)
            self.target = start + done * np.array(by)
            self.act(Move(position=tuple(self.target), velocity=tuple(speed * np.array(by))))
            self.run(0.02)
            steepest = max(steepest, self.slope())
        return steepest


def with_board_of(mass, folder):
    text = (ROBOTS / "carry.toml").read_text().replace("mass = 2.0", f"mass = {mass}")
    (folder / "scene.toml").write_text(text.replace('urdf = "', f'urdf = "{ROBOTS.as_posix()}/'))
    return folder / "scene.toml"


@pytest.mark.parametrize(("mass", "grip"), [(2.0, 0.5), (3.0, 0.25)])
def test_it_bears_the_share_that_the_lever_rule_gives(tmp_path, mass, grip):
    team = Together(with_board_of(mass, tmp_path), grip).take_hold()
    team.lead([0, 0, 0.2], 1.0, rest=1.5)
    wrist = link_frame(team.model, "wrist").translation[0]
    share = grip / (team.held()[0] - wrist) * mass * G
    felt = link_frame(team.model, "palm").rotation @ team.model.wrench("wrist")[:3]
    assert -felt[2] - HAND_MASS * G == pytest.approx(share, rel=0.01)
    assert -team.world().hands[0].force[2] == pytest.approx(mass * G - share, rel=0.01)
    assert team.slope() < 0.003
    assert not team.sim["table"].contact_force.any()


@pytest.mark.parametrize(("angular_stiffness", "heading"), [(0.0, math.atan2(0.45, 1.44)), (None, 0.0)])
def test_it_follows_the_user_and_keeps_the_board_level_and_in_its_grip(angular_stiffness, heading):
    """A loose hold lets the board point away from the arm. A firm one keeps its own heading."""
    team = Together().take_hold(angular_stiffness)
    grasp = team.in_hand()
    team.lead([0, 0, 0.2], 1.5)
    for way in ([0.12, 0, 0], [-0.25, 0.45, 0], [0, 0, -0.1]):
        assert team.lead(way, 1.5) < 0.05
        assert np.linalg.norm(team.world().hands[0].force[:2]) < 10
        assert team.slope() < 0.005
    assert team.held()[:2] == pytest.approx([1.44, 0.45], abs=0.025)
    assert math.atan2(*team.turn()[1::-1, 0]) == pytest.approx(heading, abs=0.1)
    assert team.in_hand() == pytest.approx(grasp, abs=0.003)


def test_when_the_user_lets_go_it_lays_the_board_on_the_table():
    team = Together().take_hold()
    team.lead([0, 0, 0.2], 1.0)
    team.act(Release())
    team.run(2.0)
    assert team.board.position[2] == pytest.approx(0.71, abs=0.002)
    assert team.slope() < 0.005
    team.take_hold().lead([0, 0, 0.2], 1.0)
    assert team.board.position[2] > 0.85
    assert team.slope() < 0.005


def test_after_safe_mode_it_goes_on_without_opening_its_hand():
    team = Together().take_hold()
    team.lead([0, 0, 0.15], 1.0)
    team.controller.command(dataclasses.replace(team.sense(), mode="safe"))
    assert team.lead([0, 0, 0.05], 1.0) < 0.03
    assert team.model.q[-1] == pytest.approx(0.01, abs=5e-4)
    assert team.slope() < 0.005


def test_a_hand_that_closes_on_nothing_stays_where_it_is():
    loop = Loop(rewound("carry"), lambda robot: Carry(Config(), robot))
    loop.sim["board"].position = [1.3, 0.0, 0.71]
    loop.run(2.0)
    before = link_frame(loop.model, "wrist").translation
    loop.model.apply_force([5, 0, 0], link="palm")
    loop.run(1.0)
    assert link_frame(loop.model, "wrist").translation == pytest.approx(before, abs=0.005)
