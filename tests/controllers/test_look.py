"""The humanoid's head follows a target. Pinocchio says where it looks."""

import numpy as np
import pytest
from controller_helpers import assert_stands_still, link_frame, rewound
from in_process import Loop

from rtsim.controllers.look import Config, Look

EYES, PALM = np.array([0.01, 0, 0.11]), np.array([0, 0, -0.09])


def miss(humanoid, point):
    """The angle between the gaze and the way to a point."""
    head = link_frame(humanoid, "head")
    way = point - head.act(EYES)
    return np.arccos(head.rotation[:, 0] @ way / np.linalg.norm(way))


def neck(humanoid):
    return humanoid.q[-2:]


@pytest.mark.parametrize("point", [(1.0, 0.8, 1.9), (0.6, -0.9, 0.9)])
def test_it_looks_at_a_point(point):
    loop = Loop(rewound("guide"), lambda robot: Look(Config(target=point), robot))
    loop.run(1.0)
    assert miss(loop.model, point) < 0.005
    assert_stands_still(loop.model)


def test_it_watches_its_own_hand_being_led_away():
    loop = Loop(rewound("guide"), lambda robot: Look(Config(target="left_hand"), robot))
    humanoid = loop.model
    loop.run(0.6)
    before = neck(humanoid)
    humanoid.apply_force([0, -4, 6], link="left_hand")
    for _ in range(6):
        loop.run(0.2)
        assert miss(humanoid, link_frame(humanoid, "left_hand").act(PALM)) < 0.05
    assert np.abs(neck(humanoid) - before).min() > 0.2


def test_it_turns_as_far_as_it_may_toward_a_user_behind_it_and_back_when_they_leave():
    seen = [np.array([-1.0, 0.1, 3.0]), None]
    loop = Loop(rewound("guide"), lambda robot: Look(Config(), robot, lambda: seen[0]))
    assert max(np.abs(loop.model.dq).max() for _ in loop.ticks(1.0)) < 3.0
    assert neck(loop.model) == pytest.approx([1.3, -0.5], abs=0.005)
    del seen[0]
    loop.run(1.0)
    assert neck(loop.model) == pytest.approx([0, 0], abs=0.005)


def test_the_sticks_turn_it_left_and_up():
    loop = Loop(rewound("guide"), lambda robot: Look(Config(target="ahead"), robot))
    loop.controller.steer(forward=0.5, left=0.5, turn=0.0)
    loop.run(0.8)
    gaze = link_frame(loop.model, "head").rotation[:, 0]
    assert [np.arctan2(gaze[1], gaze[0]), np.arcsin(gaze[2])] == pytest.approx([0.6, 0.25], abs=0.005)
