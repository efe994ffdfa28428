"""The bridge's device, through libfranka, on the emulation. The conformance suite has the whole chain."""

import time
from contextlib import closing

import numpy as np
import pytest
from franka_support import PATIENCE, emulated, fault, new_host, write_scene
from franka_support import apart as apart

from rtsim.base.errors import Error
from rtsim.hardware import Address, State
from rtsim.hardware.device import Expected
from rtsim.hardware.franka.device import Franka
from rtsim.hardware.franka.servo import limited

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
    expected = Expected((*names, "fr3_finger_joint1"), prismatic=("fr3_finger_joint1",))
    with (
        emulated(write_scene(tmp_path, tables=hit)) as franka,
        closing(Franka(Address("franka", franka.host, expected=expected))) as device,
    ):
        assert device.aliases == dict(zip(names, device.joints, strict=True))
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


def test_a_robot_that_is_not_there_is_named_in_libfrankas_words():
    with pytest.raises(Error, match="Connection to FCI refused"):
        Franka(Address("franka", new_host()))
