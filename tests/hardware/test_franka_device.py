"""The bridge's device, through libfranka, on the emulation. The conformance suite has the whole chain."""

import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from franka_support import (
    AROUND_THE_BLOCK,
    PATIENCE,
    Connection,
    emulated,
    fault,
    new_host,
    wait_until,
    write_scene,
)
from franka_support import apart as apart

from rtsim.base.errors import Error
from rtsim.hardware import Address, State
from rtsim.hardware.device import Expected
from rtsim.hardware.franka import hand_client
from rtsim.hardware.franka.device import Franka
from rtsim.hardware.franka.hand_client import HandClient
from rtsim.hardware.franka.protocol import HAND_STATE, HandRequest, HandStatus
from rtsim.hardware.franka.servo import limited
from rtsim.scene.loading import load_scene

pytest.importorskip("pylibfranka")


def rows(tau=0.0, q=0.0, kp=0.0, kd=0.0):
    return np.array([np.broadcast_to(row, 7) for row in (tau, q, 0.0, kp, kd)], float)


def cycle_until(device, state, command, condition):
    deadline = time.monotonic() + PATIENCE
    while not (device.read(state) and condition()):
        assert time.monotonic() < deadline, device._report["reflex"]
        if command is not None:
            device.write(command)
        time.sleep(0.001)


def test_a_torque_stays_within_what_the_robot_takes():
    gravity, last = np.array([0, -40, 0, 20, 0, 2, 0.0]), np.array([0, -45, 0, 0, 0, 9.5, 3])
    tau, was_cut = limited(np.array([0.5, -80, 5, -5, 0, 12, 3]), last, gravity)
    assert tau == pytest.approx([0.5, -45.26, 0.99, -0.99, 0, 9.76, 3]) and was_cut
    assert not limited(last + 0.2, last, gravity)[1]


def test_it_eases_a_step_names_a_reflex_and_leaves_the_robot_holding(tmp_path):
    hit = fault("push", link="hand", force=[0.0, 0.0, -60.0], start=0.5, duration=0.02)
    names = tuple(f"fr3_joint{number}" for number in range(1, 8))
    finger = ("fr3_finger_joint1",)
    expected = Expected((*names, *finger), prismatic=finger, held=finger)
    with (
        emulated(write_scene(tmp_path, tables=hit)) as franka,
        closing(Franka(Address("franka", franka.host, expected=expected))) as device,
    ):
        assert device.aliases == dict(zip(names, device.joints, strict=True))
        assert not franka.emulator._channels[1].is_connected  # the hand is free for another program
        state, control = State(device), franka.emulator._control
        device.claim(PATIENCE)
        cycle_until(device, state, None, lambda: True)
        assert state.q == pytest.approx(franka.model.q[:7]) and state.gravity[3] > 20
        assert state.tau == pytest.approx(0, abs=1e-4) and not franka.loop.has_begun

        step, safe = rows(5.0 * np.eye(7)[0], state.q, 100.0, 15.0), rows(kd=15.0)
        cycle_until(device, state, step, lambda: state.trouble)
        assert state.trouble == "cartesian_reflex" and "at 0.50" in franka.failures[0]
        assert state.q[0] > 0.03 and device.counts()["rate_limited"] >= 4  # 5 N m, in steps of 0.99

        device.write(safe)
        until = time.monotonic() + 0.1
        cycle_until(device, state, safe, lambda: time.monotonic() > until)
        assert state.trouble is None and control.errors  # only a controller's return ends the reflex
        cycle_until(device, state, step, lambda: state.inputs[0] == 1)
        device.release()
        assert control.motion is None and not control.errors and device.counts()["reflexes"] == 1

        # A bridge that hangs, with nobody to kill it
        cycle_until(device, state, step, lambda: state.inputs[0] == 1)
        device.claim(0.01)
        device.write(step)
        cycle_until(device, state, None, lambda: state.trouble == "bridge-stalled")
        assert control.motion is None and not control.errors

        franka.stop()
        franka.emulator.close()
        with pytest.raises(Error, match="libfranka"):
            cycle_until(device, state, None, lambda: False)


def test_the_hand_stops_in_safe_mode_grips_what_is_in_its_way_and_keeps_it(tmp_path, monkeypatch):
    monkeypatch.setattr(hand_client, "_SECONDS_TO_STALL", 0.25)
    scene = write_scene(tmp_path, pose=AROUND_THE_BLOCK)
    model = load_scene(scene).models[0]
    weak = replace(
        model, joints=(*model.joints[:7], replace(model.joints[7], effort=60.0), *model.joints[8:])
    )
    expected = Expected((*Franka.joints, "finger_joint1"), prismatic=("finger_joint1",))
    with (
        emulated(scene) as franka,
        closing(Franka(Address("franka", franka.host, expected=expected))) as device,
    ):
        state, hand = State(device), franka.emulator._hand
        device.verify(state, weak)
        device.claim(PATIENCE)
        cycle_until(device, state, None, lambda: True)
        arm = rows(0.0, state.q[:7], 100.0, 15.0)

        def drive(finger, condition=None):
            until = franka.loop.tick + 100
            command = np.column_stack([arm, [0.0, finger, 0.0, 4000.0, 0.0]])
            cycle_until(device, state, command, condition or (lambda: franka.loop.tick > until))

        def force():
            return abs(franka.model.link("left_finger").contact_force[1])

        assert state.q[7] == pytest.approx(0.04) and list(device.position_only) == ["finger_joint1"]
        drive(0.0, lambda: state.q[7] < 0.038)
        assert state.dq[7] < 0
        drive(here := state.q[7], lambda: hand.call is None and abs(state.q[7] - here) < 0.001)
        assert force() == 0

        drive(0.01, lambda: device._hand._is_gripping)
        drive(state.q[7])
        # As in the scene, where this spring's force is shared by the two fingers
        assert force() == pytest.approx(4000 * 0.01 / 2, rel=0.05)
        assert state.q[7] == pytest.approx(0.02, abs=5e-4)

        drive(0.025, lambda: state.q[7] > 0.0245)
        assert force() == 0 and franka.counts()["blocked"] == 1

        drive(0.0, lambda: device._hand._is_gripping)  # at once, and within the joint's effort
        assert force() == pytest.approx(60 / 2, rel=0.05) and franka.counts()["blocked"] == 1
        assert device.counts()["hand_failures"] == 0
        device.release()
    assert not franka.failures


def test_a_hand_that_refuses_cannot_open_or_ignores_a_stop_is_trouble(monkeypatch):
    with emulated() as franka, closing(HandClient(franka.host)) as hand:
        real = franka.emulator._hand

        def await_trouble(target, trouble):
            wait_until(lambda: hand.follow(target, 1000.0) or hand.read() == trouble)

        real.serve = lambda call: real._answer(call, HandStatus.FAIL) or True
        await_trouble(0.05, "hand-failed")
        real.serve = lambda call: real._answer(call, HandStatus.UNSUCCESSFUL) or True
        real.encode = lambda milliseconds: HAND_STATE.pack(milliseconds, 0.02, 0.08, False, 30)
        wait_until(lambda: hand.read() or hand.width == 0.02)
        await_trouble(0.04, "hand-failed")
        real.serve = lambda call: True
        monkeypatch.setattr(hand_client, "_SECONDS_TO_STALL", 0.01)
        wait_until(lambda: hand.follow(0.06, 1000.0) or hand.read() or len(hand._open) == 2)
        monkeypatch.setattr(hand_client, "_SECONDS_TO_ANSWER", 0.05)
        await_trouble(0.06, "hand-stuck")
        assert hand.failures == 2 and list(hand._open.values()) == [HandRequest.MOVE, HandRequest.STOP]


def test_states_from_before_a_move_do_not_make_it_look_blocked():
    with emulated() as franka, closing(HandClient(franka.host)) as hand:
        franka.stop()
        for later in (0, 2000):
            franka.emulator._channels[1].publish(franka.emulator._hand.encode(10**6 + later))
        for _ in range(2):
            hand.follow(0.05, 1000.0)
            assert hand.read() is None
        assert list(hand._open.values()) == [HandRequest.MOVE]


def test_a_hand_that_is_taken_or_gone_is_an_error():
    with emulated() as franka:
        with Connection(franka.host, 1338), pytest.raises(Error, match="another program has it"):
            HandClient(franka.host)
        wait_until(lambda: not franka.emulator._channels[1].is_connected)
        hand = HandClient(franka.host)
    with closing(hand), pytest.raises(Error, match="lost the hand"):
        wait_until(hand.read)


def test_a_robot_that_is_not_there_is_named_in_libfrankas_words():
    with pytest.raises(Error, match="Connection to FCI refused"):
        Franka(Address("franka", new_host()))
