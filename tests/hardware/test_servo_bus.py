"""What holds for both servo buses: timing, bad input, a program that is gone, and the scene."""

import importlib
import os
import random
import struct
from contextlib import closing
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import serial
from hypothesis import given, settings
from hypothesis import strategies as st
from servo_support import SO_101, TWO, address_of, bench, loaded, so_101, wheels

from rtsim.base.errors import FileError, UsageError
from rtsim.hardware.device import Expected
from rtsim.hardware.dynamixel import packets as dynamixel
from rtsim.hardware.family import device_class, emulation_class
from rtsim.hardware.feetech import packets as feetech
from rtsim.hardware.servos.firmware import Profile
from rtsim.hardware.servos.packets import Splitter
from rtsim.hardware.servos.registers import Item
from rtsim.hardware.terminal import Terminal
from rtsim.scene.loading import load_scene

FRAMINGS = {"feetech": feetech.FRAMING, "dynamixel": dynamixel.FRAMING}
pytestmark = pytest.mark.parametrize("kind", FRAMINGS)


def goal(kind, steps):
    data = struct.pack("<BH", 42, steps) if kind == "feetech" else struct.pack("<Hi", 116, steps)
    return FRAMINGS[kind].encode(1, 3, data)


def switch_on(kind, made):
    made.send(FRAMINGS[kind].encode(254, 3, b"\x28\x01" if kind == "feetech" else b"\x40\x00\x01"))


def ping(kind):
    return FRAMINGS[kind].encode(1, 1)


@pytest.mark.parametrize("baud", [9600, 57600])
def test_a_reply_takes_the_time_of_its_bytes(kind, tmp_path, baud):
    with bench(kind, wheels(tmp_path)) as made:
        serial.Serial(made.address.interface, baud).close()
        began, reply = made.clock.time, made.send(ping(kind), 0)
        while not reply:
            reply = made.send(b"", 0.001)
        size, delay = (12, 0) if kind == "feetech" else (24, 500e-6)
        assert len(ping(kind) + reply) == size
        assert 0 < made.clock.time - began - (10 * size / baud + delay) < 0.0015


def test_servos_with_a_baud_rate_hear_no_other(kind, tmp_path):
    with bench(kind, wheels(tmp_path), "baud = 115200") as made:
        assert made.send(ping(kind))
        serial.Serial(made.address.interface, 1_000_000).close()
        assert made.send(ping(kind)) == b"" and made.counts == {"wrong_baud": 1}


def test_they_answer_on_a_port_that_exists(kind, tmp_path):
    near, far = os.openpty()
    (tmp_path / "tty").symlink_to(os.ttyname(far))
    with bench(kind, wheels(tmp_path)) as made:
        os.write(near, ping(kind))
        made.run(0.05)
        assert os.read(near, 100).startswith(FRAMINGS[kind].header + b"\x01")
    assert (tmp_path / "tty").exists()
    os.close(near)
    os.close(far)


def test_a_killed_runs_link_is_replaced_and_a_file_is_not(kind, tmp_path):
    near, far = os.openpty()
    (tmp_path / "tty").symlink_to(os.ttyname(far))
    os.utime(tmp_path / "tty", (0, 0), follow_symlinks=False)  # that terminal is newer, so it is another's
    with closing(Terminal(tmp_path / "tty")) as terminal:
        assert terminal.is_pseudo and str((tmp_path / "tty").readlink()) != os.ttyname(far)
    (tmp_path / "tty").write_text("mine")
    with pytest.raises(OSError, match="configure port"):
        Terminal(tmp_path / "tty")
    assert (tmp_path / "tty").read_text() == "mine"
    os.close(near)
    os.close(far)


@pytest.mark.parametrize("cause", ["bad_checksum", "cut", "malformed", "noise", "unsupported", "refused"])
def test_bad_input_moves_nothing_and_is_counted(kind, tmp_path, cause):
    good, encode, narrow = goal(kind, 3000), FRAMINGS[kind].encode, kind == "feetech"
    bad = {
        "bad_checksum": good[:-1] + bytes([good[-1] ^ 1]),
        "cut": good[:-2],
        # A sync write whose first servo's part is whole
        "malformed": encode(254, 0x83, b"*\2\1\0\x0c\2" if narrow else b"t\0\4\0\1\0\x0c\0\0\2"),
        "noise": b"AT\r\n",
        "unsupported": encode(1, 0x77),
        "refused": encode(1, 3, b"\x38\0\x0c" if narrow else b"\x84\0\0\x0c\0\0"),
    }[cause]
    with bench(kind, wheels(tmp_path)) as made:
        switch_on(kind, made)
        made.send(bad, 0.05)
        assert made.counts == {cause: 1} and made.loop.statistics.robots["bot"].rejected == 1
        assert made.failures == ["invalid"] * (cause in ("bad_checksum", "malformed", "unsupported"))
        assert not made.model.q.any()
        assert made.send(good, 0.05) and made.model.q[0] > 0.001


def test_a_flood_is_dropped_and_the_bus_recovers(kind, tmp_path):
    with bench(kind, wheels(tmp_path), "baud = 19200") as made:
        switch_on(kind, made)
        made.run(0.02)
        made.send(goal(kind, 3000) * 250, 0.1)
        assert made.counts == {"flood": 1} and not made.model.q.any()
        assert made.send(ping(kind), 0.03)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(data=st.data())
def test_any_bytes_split_alike_however_they_come_and_a_packet_survives(kind, data):
    framing = FRAMINGS[kind]
    awkward = st.lists(
        st.sampled_from([b"\xff", b"\xfd", b"\0", b"\3", framing.header, ping(kind)]), max_size=20
    )
    stream, parameters = (data.draw(awkward.map(b"".join) | st.binary(max_size=60))[:250] for _ in range(2))
    whole, piecewise = Splitter(framing), Splitter(framing)
    found = [each for index in range(len(stream)) for each in piecewise.split(stream[index : index + 1])]
    assert found == list(whole.split(stream))
    whole.cut()
    assert [each[:3] for each in whole.split(framing.encode(7, 3, parameters))] == [(7, 3, parameters)]


def test_no_well_framed_nonsense_breaks_a_servo(kind, tmp_path):
    draw, framing = random.Random(1), FRAMINGS[kind]
    table = vars(importlib.import_module(f"rtsim.hardware.{kind}.table")).values()
    items = [each for each in table if isinstance(each, Item) and each.address > 7]  # not the ID
    with bench(kind, wheels(tmp_path, "watchdog = 9.0"), TWO) as made:
        for count in range(700):
            if count % 200 == 100:
                switch_on(kind, made)
            code = draw.choice([1, 2, 4, 5, 8, 0x82, 0x83, 0x92, 0x93, draw.randrange(256), *[3] * 20])
            item = draw.choice(items)
            size = item.size if draw.random() < 0.8 else draw.randrange(9)
            values = [draw.choice([0, 0, 0, 1, 1, 4, 255, draw.randrange(256)]) for _ in range(size)]
            data = item.address.to_bytes(framing.width, "little") + bytes(values)
            made.send(framing.encode(draw.choice([1, 2, 254]), code, data), 0.001)
        made.run(0.1)
        assert made.send(ping(kind)) and "invalid" not in made.counts and made.loop.has_begun


def test_a_program_may_sleep_but_one_that_is_gone_leaves_the_arm_held(kind, tmp_path):
    with bench(kind, loaded(tmp_path, -1.0)) as made:
        switch_on(kind, made)
        made.send(goal(kind, 2348), 1.1)
        assert (made.robot.mode, made.failures) == ("active", [])
        made.emulation.conclude(had_duration=True)
        assert made.failures == ["left"]
        held = made.model.q[0]
        made.hang_up()
        made.run(0.6)
        assert (made.robot.mode, made.robot.safety.reason) == ("safe", "bye")
        assert (
            made.model.q[0] == pytest.approx(held, abs=0.005) and held > 0.35 and abs(made.model.dq[0]) < 0.01
        )
        assert made.send(ping(kind)) and made.robot.mode == "active"


@pytest.mark.parametrize(
    ("has_closed", "had_duration", "silence", "fails"),
    [
        (False, False, 1.1, True),
        (True, False, 1.1, False),
        (True, True, 0.2, True),
        (False, True, 0.2, False),
    ],
)
def test_a_program_that_hangs_or_leaves_early_fails(kind, tmp_path, has_closed, had_duration, silence, fails):
    with bench(kind, wheels(tmp_path)) as made:
        switch_on(kind, made)
        made.run(silence)
        if has_closed:
            made.hang_up()
        made.emulation.conclude(had_duration=had_duration)
        assert made.failures == ["left"] * fails


def test_a_bridge_that_is_held_up_in_a_write_keeps_its_port(kind, tmp_path):
    with bench(kind, wheels(tmp_path), TWO) as made:
        driven = made.device()
        driven.drive(kp=1.0)
        with patch.object(serial.Timeout, "expired", lambda _: True):
            driven.device.write(np.ones((5, 2)))
            driven.device.read(driven.state)
        made.run(0.03)
        assert driven.read().dq.min() > 0.1


def test_a_stop_holds_the_servos_which_still_answer(kind, tmp_path):
    with bench(kind, wheels(tmp_path)) as made:
        switch_on(kind, made)
        made.robot.safety.stop()
        assert made.send(goal(kind, 3000), 0.1) and made.send(ping(kind))
        made.robot.refresh()
        assert not made.model.q.any() and made.counts == {"latched": 1}


def test_the_simulated_network_delays_and_loses_packets(kind, tmp_path):
    with bench(kind, wheels(tmp_path, "link = { command = { delay = 0.05, loss = 0.5 } }")) as made:
        switch_on(kind, made)
        assert 10 < sum(bool(made.send(ping(kind))) for _ in range(50)) < 40
        while not made.send(goal(kind, 3000)):
            made.run(0.06)
            assert not made.model.q.any()
        made.run(0.04)
        assert not made.model.q.any()
        made.run(0.05)
        assert made.model.q[0] > 0.001


def test_the_scenes_own_drive_keys_override_the_servos(kind, tmp_path):
    keys = 'drive = [{ joints = "a", gear_ratio = 100, peak_torque = 0.01 }]', "armature = { a = 0.5 }"
    address = address_of(kind, tmp_path, None)
    a, b = emulation_class(kind).adapt(address, load_scene(wheels(tmp_path, *keys))).models[0].joints
    assert (a.effort, a.armature) == (1.0, 0.5)
    assert (b.effort, b.armature) == pytest.approx(
        (3.25, 0.0284) if kind == "feetech" else (4.1, 0.0145), 0.01
    )


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ('servo = [{ joint = "a", id = 1 }, { joint = "b", id = 1 }]', "the id '1' is given twice"),
        ('servo = [{ joint = "a", id = 1, revers = true }]', "nearest is 'reverse'"),
        ('servo = [{ joint = "a", id = 1 }]', "no joint 'b'"),
        ('servo = [{ joint = "c", id = 1 }]', "no joint with a drive 'c'"),
        ('servo = [{ joint = "a", id = 1, homing_offset = 2000000 }]', "homing_offset is at most"),
    ],
)
def test_wrong_settings_are_refused(kind, tmp_path, config, cause):
    with pytest.raises((FileError, UsageError), match=cause):
        emulation_class(kind).adapt(address_of(kind, tmp_path, config), load_scene(wheels(tmp_path)))


def test_ids_are_not_guessed_for_a_file_that_lists_the_gripper_first(kind, tmp_path):
    scene, urdf = so_101(tmp_path), tmp_path / "so101.urdf"
    names = tuple(row[0] for row in SO_101)
    outward = load_scene(scene).models[0]
    head, *parts = urdf.read_text().removesuffix("</robot>").split("<link ")
    urdf.write_text("<link ".join([head, *parts[::-1]]) + "</robot>")
    cause = "lists shoulder_lift before shoulder_pan, .* IDs 5 and 6"
    with pytest.warns(UserWarning, match=cause), bench(kind, scene) as made:
        opener, address = device_class(kind), made.address
        with closing(opener(replace(address, expected=Expected(names)))) as device:
            device.verify(None, outward)
        inward = opener(replace(address, expected=Expected(names[::-1])))
        with closing(inward), pytest.raises(UsageError, match=cause):
            inward.verify(None, load_scene(scene).models[0])


def test_the_bridge_names_the_factorys_baud_rate_when_nothing_answers(kind, tmp_path):
    factory = 1_000_000 if kind == "feetech" else 57600
    with (
        bench(kind, wheels(tmp_path), "baud = 115200") as made,
        pytest.raises(UsageError, match=f"ID 1, does not answer at 1000000 baud.* {factory} baud"),
    ):
        made.device(TWO)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(way=st.floats(-2, 2), speed=st.floats(2, 9), acceleration=st.floats(5, 500))
def test_a_profile_arrives_in_the_least_time_without_passing_its_goal(kind, way, speed, acceleration):
    profile, ticks = Profile(0.0), 0
    profile.goal, profile.max_speed, profile.max_acceleration = way, speed, acceleration
    top = min(speed, (abs(way) * acceleration) ** 0.5)
    while not profile.has_arrived:
        profile.approach(0.001)
        ticks += 1
        assert abs(profile.angle) <= abs(way) + 1e-4 and ticks < 2000
    assert ticks / 1000 == pytest.approx(top and abs(way) / top + top / acceleration, abs=0.004)
