"""Dynamixel servos, through the unmodified SDK and a pseudo-terminal."""

import math
import signal
from contextlib import closing, contextmanager
from importlib.resources import files

import numpy as np
import pytest
from cli_support import is_running
from dynamixel_support import ITEMS, PING, PULSE, TORQUE_PER_UNIT, XL430_W250, Servo, chain, packet
from hardware_support import bridge, write_robot
from wire_support import Peer, pack, wait_until

from rtsim.base.errors import Error, FileError, UsageError
from rtsim.hardware import Address, State
from rtsim.hardware.bridge import Bridge
from rtsim.hardware.dynamixel import table
from rtsim.hardware.dynamixel.device import Dynamixel
from rtsim.hardware.wiring import Wiring
from rtsim.scene.loading import load_scene

SERVOS = 'rate = 20\nservo = [{ joint = "a", id = 1 }, { joint = "b", id = 2, reverse = true, zero = 0.5 }]'


def address(folder, path, text=SERVOS):
    (folder / "servos.toml").write_text(text)
    return Address("dynamixel", path, None, folder / "servos.toml")


@contextmanager
def connected(folder, **angles):
    a, b = Servo(angle=angles.get("a", 0.0)), Servo(angle=angles.get("b", 0.0))
    with chain({1: a, 2: b}) as servos, closing(Dynamixel(address(folder, servos.path))) as device:
        device.claim(1.2)
        state = State(device)

        def cycle(tau=0.0, q=0.0, kp=0.0, kd=0.0):
            wait_until(lambda: device.read(state))
            device.write(np.array([np.full(2, row) for row in (tau, q, 0.0, kp, kd)]))
            wait_until(lambda: device.read(state))

        yield device, state, cycle, a, b


def test_the_emulated_servos_frame_a_ping_as_the_manual_does():
    assert packet(1, bytes([PING])).hex(" ") == "ff ff fd 00 01 03 00 01 19 4e"


def test_the_table_agrees_with_robotis_model_files():
    folder = files("dynamixel_easy_sdk") / "control_table"
    file_of = dict(line.split() for line in (folder / "dynamixel.model").read_text().splitlines() if line)
    items = {
        "Operating Mode": table.OPERATING_MODE,
        "Current Limit": table.CURRENT_LIMIT,
        "Torque Enable": table.TORQUE_ENABLE,
        "Hardware Error Status": table.HARDWARE_ERROR,
        "Bus Watchdog": table.BUS_WATCHDOG,
        "Goal Current": table.GOAL_CURRENT,
        "Goal Position": table.GOAL_POSITION,
        "Present Current": ITEMS["current"],
        "Present Velocity": ITEMS["velocity"],
        "Present Position": ITEMS["position"],
    }
    for number, model in table.MODELS.items():
        assert file_of[str(number)] == f"{model.name.lower().replace('-', '_')}.model"
        rows = [line.split() for line in (folder / file_of[str(number)]).read_text().splitlines()]
        for name, (place, layout) in items.items():
            assert [str(place), str(np.dtype(layout).itemsize), *name.split()] in rows, (model.name, name)


def test_readings_are_in_the_joints_frame_and_nothing_is_written_to_get_them(tmp_path):
    with connected(tmp_path, a=math.pi / 2, b=-1.0) as (device, state, _, a, b):
        a.interval = b.interval = 0.0
        a.speed = b.speed = 2.0
        wait_until(lambda: device.read(state))
    assert state.q == pytest.approx([math.pi / 2, 1.5], abs=PULSE)
    assert state.dq == pytest.approx([2.0, -2.0], abs=0.024)
    assert device.effort == pytest.approx([1193 * TORQUE_PER_UNIT] * 2)
    assert a.writes == b.writes == []


def test_a_torque_becomes_a_current_within_the_limit_and_starts_from_none(tmp_path):
    with connected(tmp_path) as (_, state, cycle, a, b):
        cycle(tau=1.0)
        assert (a["mode"], a["torque"], a["watchdog"]) == (0, 1, 120)
        assert (a["goal_current"], b["goal_current"]) == (209, -209)  # 1 / (4.1 / 2.3) / 0.00269
        assert state.tau == pytest.approx([1.0, 1.0], abs=TORQUE_PER_UNIT)
        cycle(tau=-100.0)
        assert (a["goal_current"], b["goal_current"]) == (-1193, 1193)
    assert a.strongest_start == b.strongest_start == 0


def test_a_servo_that_is_not_heard_gets_no_current(tmp_path):
    with connected(tmp_path) as (device, state, cycle, _, b):
        cycle(tau=1.0)
        b.is_connected = False
        assert not any(device.read(state) for _ in range(3))
        b.is_connected = True
        device.write(np.ones((5, 2)))
        wait_until(lambda: device.read(state))
    assert b["goal_current"] == 0


def test_a_change_of_mode_that_fails_leaves_no_current_on(tmp_path):
    with connected(tmp_path) as (device, state, cycle, a, b):
        cycle(tau=1.0, kp=1.0)
        b.is_connected = False
        with pytest.raises(Error, match="ID 2 does not answer"):
            device.release()
        device.read(state)
    assert a["goal_current"] == 0


def test_a_servos_error_or_restart_is_trouble(tmp_path):
    with connected(tmp_path) as (device, state, cycle, _, b):
        cycle(kd=0.1)
        b["error"], b["torque"] = 1 << 5, 0
        cycle(kd=0.1)
        assert state.trouble == "servo-2-error"
        with pytest.raises(UsageError, match=r"of b reports an error \(overload\)"):
            device.claim(0.1)
        b.restart()
        wait_until(lambda: device.read(state) and state.trouble == "servo-2-stopped")
        cycle(kd=0.1)
        assert state.trouble is None and b["torque"] == 1


def test_at_the_end_a_held_joint_keeps_its_place_and_the_others_go_limp(tmp_path):
    with connected(tmp_path, a=1.0) as (device, _, cycle, a, b):
        cycle(q=1.0, kp=[5.0, 0.0], kd=0.1)
        device.release()
    assert (a["mode"], a["torque"], a["watchdog"], a["goal_position"]) == (5, 1, 0, a["position"])
    assert b["torque"] == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('servo = [{ joint = "a", id = 9 }]', "ID 9, does not answer at 1000000 baud"),
        ('servo = [{ joint = "a", id = 2 }]', "model number 1060"),
        ('servo = [{ joint = "a", id = 1 }, { joint = "b", id = 1 }]', "the id '1' is given twice"),
        ('baud = 57600\nservo = [{ joint = "a", id = 1 }]', "allow 71 Hz at the most"),
        ('baud = 1234567\nservo = [{ joint = "a", id = 1 }]', "does not support 1234567 baud"),
        ('servo = [{ joint = "a", id = 1, revers = true }]', "nearest is 'reverse'"),
    ],
)
def test_wrong_settings_are_refused(tmp_path, text, cause):
    with (
        chain({1: Servo(), 2: Servo(XL430_W250)}) as servos,
        pytest.raises((UsageError, FileError), match=cause),
    ):
        Dynamixel(address(tmp_path, servos.path, text))


def test_a_sliding_joint_is_not_taken_for_a_servos_angle(tmp_path):
    scene, urdf = write_robot(tmp_path, ["a"], "watchdog = 1.0"), tmp_path / "robot.urdf"
    urdf.write_text(urdf.read_text().replace("revolute", "prismatic"))
    with connected(tmp_path) as (device, *_), pytest.raises(FileError, match="a is prismatic"):
        Wiring("dynamixel", device, load_scene(scene).models[0], False)


def test_a_missing_port_is_refused(tmp_path):
    with pytest.raises(UsageError, match="could not open port"):
        Bridge(address(tmp_path, str(tmp_path / "tty")), read_only=True)


@pytest.mark.parametrize("ending", ["killed", "unplugged"])
def test_the_guard_brakes_the_servos_and_a_lost_port_is_reported(tmp_path, ending):
    a, b = Servo(), Servo()
    a.friction = 0.0
    scene = write_robot(tmp_path, ["a"], "watchdog = 1.0")
    with chain({1: a, 2: b}) as servos:
        wire = "--interface", servos.path, "--config", address(tmp_path, servos.path).config
        with (
            bridge(tmp_path, "dynamixel", *wire, "--scene", scene) as server,
            closing(Peer(server.endpoint)) as peer,
        ):
            peer.hello()
            assert a.writes == []
            while a.speed < 1.0:
                peer.send("command", seq=peer.expect("sensor")["seq"], tau=pack(1.0))
            if ending == "killed":
                server.process.send_signal(signal.SIGKILL)
                wait_until(lambda: not is_running(server.children[0]))
                assert abs(a.speed) < 0.25 and a["torque"] == b["torque"] == 0
            else:
                servos.unplug()
                failures = server.finish()["failures"]
                assert "lost the robot" in failures[0] and "may not have been damped" in failures[-1]
