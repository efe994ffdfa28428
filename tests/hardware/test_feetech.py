"""Feetech's STS3215 in both directions. Addresses and frames are spelled out here, from the maker's table."""

import math
import struct

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from servo_support import STEP, TWO, bench, loaded, wheels

from rtsim.base.errors import UsageError

# Rhoban/bam, feetech_sts3215_7_4V, model m1
VOLTS, KT, OHMS, ARMATURE, DRY, VISCOUS, GAIN = 7.4, 1.21164, 2.67617, 0.028403, 0.052393, 0.059085, 0.166
STALL = VOLTS * KT / OHMS
SLOW = "rate = 10\n"


def frame(servo, code, *data):
    body = [servo, len(data) + 2, code, *data]
    return bytes([255, 255, *body, 255 - sum(body) % 256])


def put(made, address, value, size=2, servo=1):
    return made.send(frame(servo, 3, address, *value.to_bytes(size, "little")))


def get(made, address, size=2, servo=1):
    return int.from_bytes(made.send(frame(servo, 2, address, size))[5:-1], "little")


@pytest.fixture
def made(tmp_path):
    with bench("feetech", wheels(tmp_path), SLOW + TWO) as made:
        yield made


def test_it_answers_as_the_protocols_own_examples_show(made):
    assert made.send(bytes.fromhex("ff ff 01 02 01 fb")).hex(" ") == "ff ff 01 02 00 fc"
    assert made.send(bytes.fromhex("ff ff 01 04 02 38 02 be")) == frame(1, 0, 0x00, 0x08)
    assert made.send(frame(254, 1)) == frame(1, 0) + frame(2, 0)
    assert made.send(frame(3, 1)) == b""
    assert get(made, 3) == 777
    both = frame(2, 0, *struct.pack("<H", 2048 + round(0.5 / STEP))) + frame(1, 0, 0x00, 0x08)
    assert made.send(frame(254, 0x82, 56, 2, 2, 1)) == both
    assert not made.loop.has_begun and made.counts == {}


def test_goals_switch_the_torque_on_and_wait_for_an_action(made):
    assert made.send(frame(254, 0x83, 42, 2, 1, *struct.pack("<H", 2348), 2, *struct.pack("<H", 2048))) == b""
    made.run(0.6)
    assert made.model.q == pytest.approx([300 * STEP, 0.5], abs=0.004) and get(made, 40, 1) == 1
    made.send(frame(1, 4, 42, 0, 8), 0.1)
    assert made.model.q[0] > 0.4 and get(made, 64, 1) == 1
    made.send(frame(254, 5), 0.6)
    assert made.model.q[0] == pytest.approx(0, abs=0.004)


def test_a_step_follows_the_published_model(made):
    def bam(time, state):
        q, dq = state
        duty = np.clip((min(3400 * STEP * time, 700 * STEP) - q) * 32 * GAIN, -0.97, 0.97)
        torque = duty * STALL - KT**2 / OHMS * dq - VISCOUS * dq - DRY * math.tanh(dq / 1e-3)
        return dq, torque / (ARMATURE + 0.01)

    expected = solve_ivp(bam, (0, 0.7), (0, 0), "LSODA", dense_output=True, max_step=2e-3).sol
    put(made, 42, 2748)
    for _ in range(30):
        made.run(0.02)
        assert made.model.q[0] == pytest.approx(expected(made.robot.time)[0], abs=0.012)


@pytest.mark.parametrize("network", ["", "link = { sensor = { delay = 0.2 }, command = { delay = 0.2 } }"])
def test_its_loop_is_as_stiff_as_its_p_coefficient_whatever_the_network_does(tmp_path, network):
    with bench("feetech", loaded(tmp_path, -1.0, network, "watchdog = 1.0"), TWO) as made:
        put(made, 21, 16, 1)
        put(made, 40, 1, 1)
        made.run(1.0)
        assert made.model.dq[0] == pytest.approx(0, abs=1e-4)
        assert -made.model.q[0] * 16 * GAIN * STALL == pytest.approx(1.0, abs=DRY + 0.01)
        assert get(made, 60) == pytest.approx(1000 / STALL, abs=20)
        assert get(made, 69) == pytest.approx(1 / KT / 0.0065, abs=8)


def test_speed_acceleration_and_position_are_limited_by_their_registers(made):
    put(made, 11, 2848)
    made.send(frame(1, 3, 41, 10, *struct.pack("<3H", 4000, 0, 500)), 0.3)  # 1000 steps/s², 500 steps/s
    assert get(made, 58) == pytest.approx(270, abs=15)
    made.run(0.6)
    assert (get(made, 58), get(made, 66, 1)) == (pytest.approx(500, abs=3), 1)
    made.run(1.5)
    assert (get(made, 56), get(made, 66, 1)) == (pytest.approx(2848, abs=2), 0)


def test_a_blocked_servo_keeps_to_its_torque_limit_and_then_protects_itself(tmp_path):
    with bench("feetech", wheels(tmp_path, "drive = [{ dry_friction = 9.0 }]"), TWO) as made:
        put(made, 48, 500)
        put(made, 42, 3000)
        made.run(0.3)
        assert made.model.tau[0] == pytest.approx(0.5 * STALL, rel=1e-3)
        put(made, 35, 30, 1)
        put(made, 48, 1000)
        assert made.model.tau[0] == pytest.approx(0.97 * STALL, rel=1e-3)
        made.run(0.35)
        assert made.model.tau[0] == pytest.approx(0.2 * STALL, rel=1e-3)
        assert made.send(frame(1, 1)) == frame(1, 32)
        assert put(made, 42, 2048) == frame(1, 0)


def test_calibration_moves_the_count_and_not_the_joint(made):
    put(made, 31, 1 << 11 | 100)
    assert get(made, 56) == 2148
    put(made, 42, 2148)
    put(made, 40, 128, 1, servo=2)
    made.run(0.2)
    assert (get(made, 56, servo=2), get(made, 31, servo=2)) == (2048, round(0.5 / STEP))
    assert made.model.q == pytest.approx([0, 0], abs=1e-6)
    assert put(made, 5, 9, 1) == frame(1, 0) and made.send(frame(9, 1)) == frame(9, 0)


def test_a_wheel_turns_at_its_speed_until_the_watchdog_trips(tmp_path):
    with bench("feetech", wheels(tmp_path, "watchdog = 0.7"), TWO) as made:
        put(made, 33, 1, 1)
        put(made, 46, 1 << 15 | 1000)
        made.run(0.68)
        assert made.model.dq[0] == pytest.approx(-1000 * STEP, rel=0.01)
        made.run(0.03)
        assert (made.robot.mode, made.failures) == ("safe", ["watchdog"])


def test_the_bridge_reads_in_the_joints_frame_and_switches_on_only_to_drive(tmp_path):
    with bench("feetech", loaded(tmp_path, -1.0, "pose = { a = 1.0, b = -0.3 }"), SLOW + TWO) as made:
        driven = made.device()
        assert driven.state.q == pytest.approx([1.0, -0.3], abs=STEP)
        assert list(driven.state.temperature) == [25, 25] and not made.loop.has_begun
        state = driven.drive(0.1, q=[1.0, 0.3], kp=1.0)
        assert state.dq[1] == pytest.approx(made.model.dq[1], rel=0.05) and state.dq[1] > 2
        state = driven.drive(0.9, q=[1.0, 0.3], kp=1.0)
        assert made.model.q == pytest.approx([1 - 1 / (32 * GAIN * STALL), 0.3], abs=0.005)
        assert state.tau == pytest.approx(made.model.tau, abs=0.01)
        driven.device.release()
        assert all(servo.is_on for servo in made.servos)


def test_a_servo_that_is_too_hot_or_has_restarted_is_trouble(made):
    driven = made.device()
    driven.drive(kp=1.0)
    put(made, 40, 0, 1)
    assert driven.read().trouble == "servo-1-stopped"
    put(made, 13, 20, 1, servo=2)
    state = driven.drive(0.03, kp=1.0)
    assert (state.trouble, list(state.error)) == ("servo-2-error", [0, 4])
    assert [servo.is_on for servo in made.servos] == [True, False]
    with pytest.raises(UsageError, match=r"of b reports an error \(overheating\)"):
        made.device()


@pytest.mark.parametrize(
    ("address", "value", "size", "cause"),
    [(33, 1, 1, "a is in operating mode 1"), (9, 2200, 2, "stands at 2048, outside its own limits")],
)
def test_the_bridge_refuses_a_servo_that_would_run_or_leap(made, address, value, size, cause):
    put(made, address, value, size)
    with pytest.raises(UsageError, match=cause):
        made.device()
    assert not made.loop.has_begun
