"""Emulated Damiao and RobStride drives. The frames here are worked out by hand from the makers' manuals."""

import json
import random
import struct
import subprocess
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import can
import pytest
from can_support import Program, drives
from cli_support import LONGEST_RUN, REAL
from hardware_support import write_robot
from hypothesis import given, settings
from hypothesis import strategies as st
from lerobot_support import lerobot_command
from pytest import approx

from rtsim.base.errors import Error
from rtsim.hardware.mit_can.frames import Frame, seconds_on_bus
from rtsim.hardware.mit_can.makers import MAKERS

ENABLE, DISABLE, ZERO, CLEAR = (f"t001 8 FFFFFFFFFFFFFF {last}" for last in ("FC", "FD", "FE", "FB"))
POLL = "t7FF 8 0100 CC 0000000000"
# q = 0x8A3D/0xFFFF * 25 - 12.5 = 1, dq = 0, kp = 0x0A4/0xFFF * 500 = 20, kd = 0x999/0xFFF * 5 = 3, tau = 0
GO_TO_1 = "t001 8 8A3D 800 0A4 999 800"
DAMP = "t001 8 8000 7FF 000 999 7FF"


@contextmanager
def talking(folder, *arguments, **options):
    with drives(folder, *arguments, **options) as bus, closing(Program(bus)) as program:
        yield bus, program


def state(line):
    """A Damiao's reply: its status, q, dq and tau."""
    assert line[:5] == "t0118" and line[6] == "1"
    q, dq, tau = int(line[7:11], 16), int(line[11:14], 16), int(line[14:17], 16)
    return int(line[5], 16), q / 65535 * 25 - 12.5, dq / 4095 * 60 - 30, tau / 4095 * 20 - 10


def test_a_damiao_is_enabled_commanded_zeroed_and_disabled(tmp_path):
    with talking(tmp_path) as (bus, program):
        assert program.ask("C", "S8", "", "O", POLL) == ["t011801" + "8000" + "800800" + "1919"]
        assert state(*program.ask(GO_TO_1))[0] == 0 and bus.robot.mode == "waiting"
        assert state(*program.ask(ENABLE))[0] == 1 and bus.robot.mode == "waiting"
        program.ask("t001 8 8A3D 900 0A4 999 C00")
        exact = [0xC00 / 4095 * 20 - 10, 0x8A3D / 65535 * 25 - 12.5, 0x900 / 4095 * 60 - 30, 20.024420, 3.0]
        assert [row[0] for row in bus.command] == approx(exact) and not any(row[1] for row in bus.command)
        program.ask(GO_TO_1)
        bus.tick(1200)
        assert state(*program.ask(POLL)) == approx((1, 1.0, 0.0, 0.0), abs=0.01)
        assert state(*program.ask(DAMP, ZERO)[1:])[1] == approx(0.0, abs=4e-4)
        program.ask(GO_TO_1)
        assert bus.command[1][0] == approx(2.0, abs=0.01)
        assert state(*program.ask(DISABLE))[0] == 0 and not any(map(any, bus.command))
        assert bus.counts == {"disabled": 1} and not bus.failures


def test_registers_give_the_ranges_and_change_them(tmp_path):
    twenty, five = (struct.pack("<f", value).hex().upper() for value in (20.0, 5.0))
    with talking(tmp_path, config='model = "DM6006"') as (bus, program):
        assert program.ask("t7FF 4 0200 33 17") == ["t0128" + "02003317" + twenty]
        assert program.ask("t7FF 8 0100 55 17" + five) == ["t0118" + "01005517" + five]
        program.ask(ENABLE, "t001 8 8000 800 000 000 FFF")
        assert bus.command[0][0] == 5.0
        assert program.ask("t7FF 8 0100 55 17 0000C07F", "t7FF 8 0100 55 0A 02000000") == []  # NaN; a mode
        assert program.ask("t101 8 0000803F 0000803F", "t7FF 8 0100 33 51 00000000") == []
        assert bus.command[0][0] == 5.0 and bus.counts == {"invalid": 1, "other_mode": 2, "register": 1}


def test_a_drive_that_hears_nothing_times_out_until_it_is_cleared(tmp_path):
    with talking(tmp_path) as (bus, program):
        program.ask("t7FF 8 0100 55 09 E8030000", ENABLE, GO_TO_1)  # 1000 x 50 µs
        for _ in range(3):
            bus.tick(40)
            assert state(*program.ask(POLL))[0] == 1
        bus.tick(55)
        assert not any(map(any, bus.command)) and "drive of a stopped" in bus.failures[0]
        assert [state(line)[0] for line in program.ask(ENABLE, CLEAR, ENABLE)] == [0xD, 0, 1]


def test_a_dead_program_leaves_the_safe_gains_and_no_stale_torque(tmp_path):
    with talking(tmp_path, keys=["safe_kd = 1.5"]) as (bus, program):
        program.ask(ENABLE, ENABLE.replace("t001", "t002"), GO_TO_1, GO_TO_1.replace("t001", "t002"))
        bus.tick(110)
        assert bus.robot.mode == "safe" and bus.command[3:] == [[0, 0], [1.5, 1.5]]
        program.ask(POLL)
        assert bus.robot.mode == "safe" and "watchdog" in bus.failures[0]
        program.ask(GO_TO_1)
        assert bus.robot.mode == "active" and bus.command[3] == approx([20.02, 0], abs=0.01)


def test_a_program_that_damps_may_fall_silent(tmp_path):
    with talking(tmp_path, keys=[]) as (bus, program):
        program.ask(ENABLE, GO_TO_1, DAMP)
        bus.tick(150)
        assert not bus.failures
        bus.robot.conclude(had_duration=True, was_awaited=True)
        assert "left at" in bus.failures[0]


def test_faults_come_from_the_config_and_from_heat(tmp_path):
    config = '[[drive]]\njoint = "b"\nid = 2\nfault = [{ time = 0.02, kind = "undervoltage" }]\n'
    heat = "drive = [{ joints = ['a'], rated_torque = 1, thermal_time = 0.2, rated_temperature = 140, max_temperature = 200 }]"  # noqa: E501
    config += '[[drive]]\njoint = "a"\nid = 1'
    with talking(tmp_path, config=config, keys=["watchdog = 4", heat]) as (bus, program):
        program.ask(ENABLE, ENABLE.replace("t001", "t002"), "t001 8 8000 800 000 000 A00")
        bus.tick(25)
        assert program.ask(POLL.replace("0100", "0200"))[0][:7] == "t012892" and not bus.failures
        bus.tick(30)
        bus.robot.tend()
        (reply,) = program.ask(POLL)
        assert state(reply)[0] == 0xC and int(reply[-2:], 16) >= 100 and "overtemperature" in bus.failures[0]


def test_zero_reverse_and_ratio_keep_the_law(tmp_path):
    config = 'drive = [{joint = "a", id = 1, zero = 0.5, reverse = true, ratio = 2}, {joint = "b", id = 2}]'
    with talking(tmp_path, config=config) as (bus, program):
        assert state(*program.ask(ENABLE))[1] == approx(0.5, abs=4e-4)
        program.ask("t001 8 8A3D 900 0A4 999 C00")
        assert [row[0] for row in bus.command] == approx([-10.0, -0.25, -1.88, 80.1, 12.0], abs=0.01)


def test_a_robstride_answers_in_both_of_its_protocols(tmp_path):
    with talking(tmp_path, "robstride", 'model = "RS03"') as (bus, program):
        assert program.ask("T0300FD01 8 0000000000000000") == ["T028001FD8" + "8000" * 3 + "00FA"]
        program.ask("T01 9000 01 8 8A2F A000 0106 07AE")
        assert [row[0] for row in bus.command] == approx([7.5, 1.0, 5.0, 20.0, 3.0], abs=0.02)
        assert program.ask("T1100AA01 8 2870 000000000000") == ["T110001AA8" + "2870" + "0" * 12]
        assert program.ask("T1100AA01 8 9999 000000000000")[0].startswith("T110101AA")
        assert program.ask("T0400FD01 8 0000000000000000")[0].startswith("T020001FD")
        assert program.ask(ENABLE.replace("t001", "t002")) == ["t0FD802" + "8000" + "800800" + "00FA"]
        program.ask("t002 8 8A2F 800 010 07B 900")
        assert [row[1] for row in bus.command] == approx([7.5, 1.0, 0.0, 19.5, 3.0], abs=0.05)


@pytest.mark.parametrize(
    "line", ["t001 8 8A3D80", "t001 7 8A3D8000A49998", "t001 8 8A3D8000A499980G", "t00", "\xff"]
)
def test_a_bad_frame_moves_nothing_and_fails_the_run(tmp_path, line):
    with talking(tmp_path) as (bus, program):
        program.ask(ENABLE, DAMP)
        before = bus.command
        assert program.ask(line, "t123 2 0102", "T00000001 8 8A3D8000A4999800") == []  # and two for others
        assert bus.command == before and bus.counts == {"malformed": 1} and "cut" in bus.failures[0]


def test_a_flood_is_dropped_and_a_slow_bus_delays_the_replies(tmp_path):
    with talking(tmp_path, config="bitrate = 10000") as (bus, program):  # 11 ms for each frame
        began = time.monotonic()
        bus.tick()
        replies = program.ask(ENABLE)
        while not replies:
            replies = program.ask()
        assert time.monotonic() - began > 0.015
        program.write((GO_TO_1.replace(" ", "") + "\r").encode() * 60)
        bus.tick()
        assert bus.counts == {"overload": 60} and bus.robot.mode == "waiting" and "faster" in bus.failures[0]


@pytest.fixture
def clock(monkeypatch):
    """The bus's, which only the test moves."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("rtsim.hardware.mit_can.emulator.time", clock)
    return clock


def test_a_frame_acts_only_when_the_bus_has_carried_it(tmp_path, clock):
    with talking(tmp_path, config="bitrate = 10000") as (bus, program):
        program.ask(ENABLE, GO_TO_1)
        for clock.now, mode in ((0.019, "waiting"), (0.021, "active")):  # two frames take 22.2 ms
            bus.tick(2)
            assert bus.robot.mode == mode


def test_the_start_of_a_flood_moves_nothing_either(tmp_path, clock):
    with talking(tmp_path, config="bitrate = 250000") as (bus, program):  # 112 frames in 50 ms
        program.ask(ENABLE, DAMP)
        before = bus.command
        assert program.ask(*[GO_TO_1] * 180) == []
        clock.now = 1.0
        assert program.ask() == [] and bus.command == before and bus.counts == {"overload": 180}


def test_a_lost_frame_stays_lost_when_another_drive_gets_one(tmp_path):
    with talking(tmp_path, keys=["watchdog = 4", "link.command.loss = 0.5"]) as (bus, program):
        program.ask(ENABLE, ENABLE.replace("t001", "t002"), DAMP)
        obeyed = []
        for code in range(0x8001, 0x8029):
            replies = program.ask(f"t001 8 {code:X} 800 0A4 999 800", *[DAMP.replace("t001", "t002")] * 3)
            obeyed.append(bus.command[1][0] == approx(code / 65535 * 25 - 12.5))
            assert obeyed[-1] == any(line.startswith("t011") for line in replies)
        assert 10 <= sum(obeyed) <= 30


def test_a_lost_reply_never_comes(tmp_path):
    with talking(tmp_path, keys=["watchdog = 4", "link.sensor.loss = 0.5"]) as (_, program):
        program.ask(ENABLE, DAMP)
        assert 25 <= sum(len(program.ask(*[DAMP] * 4)) for _ in range(20)) <= 55


def test_a_drive_times_out_and_goes_limp_during_an_outage(tmp_path):
    outage = '[[fault]]\nkind = "command-loss"\nrobot = "bot"\nstart = 0.01\nduration = 1'
    with talking(tmp_path, config="timeout = 0.02", keys=["watchdog = 4", outage]) as (bus, program):
        for _ in range(15):
            replies = program.ask(ENABLE, GO_TO_1)
        assert not replies and not any(map(any, bus.command)) and "drive of a stopped" in bus.failures[0]


def test_it_falls_silent_beside_a_real_drive(tmp_path):
    with talking(tmp_path) as (bus, program):
        assert program.ask("t011 8 11 8000 800800 1919", POLL) == [] and "real drive" in bus.failures[0]


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("has_adapter", [False, True])
def test_random_input_raises_nothing(tmp_path, kind, has_adapter):
    """Through rtsim's own end of slcan, and through python-can's."""
    from rtsim.hardware.terminal import Terminal

    draw = random.Random(1)
    seeds = [
        ENABLE,
        POLL,
        GO_TO_1,
        "t7FF 8 0100 55 15 0000803F",
        "T1200FD01 8 2870000001000000",
        "t401 8 2870000001000000",
    ]
    with closing(Terminal(tmp_path / "wire")) as wire:
        interface = f"slcan:{tmp_path / 'wire'}" if has_adapter else None
        with drives(tmp_path, kind, "bitrate = 1000000", interface=interface) as bus:
            program = wire if has_adapter else Program(bus)
            for _ in range(400):
                line = bytearray(draw.choice(seeds).replace(" ", "").encode())
                for _ in range(draw.randrange(3)):
                    at = draw.randrange(len(line))
                    line[at : at + 1] = draw.choice([b"", draw.randbytes(1), b"%X" % draw.randrange(16)] * 2)
                wire.read(4096)
                program.write(bytes(line) + b"\r")
                bus.tick()
            program.close()
            assert bus.counts["malformed"] > 20 and abs(bus.model.q).max() < 4


LAYOUTS = [
    layout
    for maker in MAKERS.values()
    for protocol in maker.protocols
    for layout in (*dict(protocol.requests).values(), *protocol.replies.values())
]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 2**29 - 1), st.binary(max_size=12), st.integers(0, 2**64 - 1))
def test_every_layout_reads_what_it_builds_and_takes_any_frame(identifier, data, bits):
    for layout in LAYOUTS:
        layout.match(
            Frame(identifier if layout.is_extended else identifier & 0x7FF, data, layout.is_extended)
        )
        codes = {
            name: bits >> n & layout.largest(name) for n, name in enumerate(layout.match(layout.build({})))
        }
        assert layout.match(layout.build(codes)) == codes


def test_a_frame_takes_the_bits_of_the_standard():
    for is_extended, fewest, most in ((False, 111, 135), (True, 131, 160)):
        times = [seconds_on_bus(Frame(0, bytes(8), is_extended), 1, None, stuffed=s) for s in (False, True)]
        assert times == [fewest, most]


def test_it_serves_any_interface_of_python_can(tmp_path):
    with drives(tmp_path, interface="virtual:rtsim") as bus, can.Bus("rtsim", "virtual") as board:
        board.send(
            can.Message(arbitration_id=2, is_extended_id=False, is_fd=True, data=b"\xff" * 7 + b"\xfc")
        )
        bus.tick(2)
        reply = board.recv(5)
        assert (reply.arbitration_id, reply.data[0], reply.is_fd) == (0x12, 0x12, True)


@pytest.mark.parametrize(
    ("config", "interface", "cause"),
    [
        ("", "can0", "INTERFACE:CHANNEL"),
        ("", "sockecan:can0", "socketcan"),
        ('model = "DM431"', None, "DM4310"),
        ('drive = [{joint = "a", id = 1}]', None, "no drive for b"),
        ('drive = [{joint = "a", id = 1}, {joint = "c", id = 2}]', None, "'c'"),
        ('drive = [{joint = "a", id = 1}, {joint = "b", id = 1}]', None, "twice"),
        ('drive = [{joint = "a", id = 1}, {joint = "b", id = 17}]', None, "both an id and a reply_id"),
        (
            'drive = [{joint = "a", id = 1, reply_id = 0}, {joint = "b", id = 17, reply_id = 0}]',
            None,
            "apart",
        ),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, config, interface, cause):
    with pytest.raises(Error, match=cause), drives(tmp_path, config=config, interface=interface):
        pass


LEROBOT = """
import sys, time
from lerobot.motors import Motor, MotorNormMode
from lerobot.motors.damiao import DamiaoMotorsBus
from lerobot.motors.robstride import RobstrideMotorsBus

port, kind = sys.argv[1:]
Bus, model, offset = (DamiaoMotorsBus, "dm4310", 16) if kind == "damiao" else (RobstrideMotorsBus, "O0", 0)
motors = {
    name: Motor(n, model, MotorNormMode.DEGREES, motor_type_str=model, recv_id=n + offset)
    for n, name in ((1, "a"), (2, "b"))
}
bus = Bus(port, motors, can_interface="slcan")
bus.connect(handshake=kind == "damiao")  # RobStride's waits 1 ms for each reply, which no busy machine meets
bus.enable_torque()
bus.sync_write("Kd", {"a": 2.0, "b": 2.0})
goal, settled, deadline = {"a": 40.0, "b": -25.0}, 0, time.monotonic() + 100
while settled < 10:
    assert time.monotonic() < deadline
    bus.sync_write("Goal_Position", goal)
    time.sleep(0.025)
    seen = bus.sync_read("Present_Position")
    settled = settled + 1 if all(abs(seen[name] - goal[name]) < 0.2 for name in goal) else 0
bus.disconnect()
"""


def test_lerobots_buses_move_the_joints_to_their_goals(tmp_path):
    (tmp_path / "program.py").write_text(LEROBOT)
    checks = [
        f'[[check]]\nsignal = "bot.q.{joint}"\nat = "end"\nmin = {goal - 0.02}\nmax = {goal + 0.02}'
        for joint, goal in (("a", 0.698), ("b", -0.436))
    ]
    friction = "drive = [{ joints = ['*'], viscous_friction = 0.2 }]"  # the wheels coast once disabled
    scene = write_robot(tmp_path, ["a", "b"], "watchdog = 60", friction, *checks, effort=10)
    runs = {}
    for kind in MAKERS:  # together, since python-can sleeps for 2 s when it opens a port
        port = tmp_path / kind
        program = subprocess.list2cmdline(lerobot_command(tmp_path / "program.py", port, kind))
        options = ["--interface", f"slcan:{port}", "--controller", program, "--report", f"{port}.json"]
        runs[kind] = subprocess.Popen([*REAL, "run", scene, "--as", kind, *options], stderr=subprocess.PIPE)
    for kind, run in runs.items():
        output = run.communicate(timeout=LONGEST_RUN)[1].decode()
        report = json.loads((tmp_path / f"{kind}.json").read_text())
        assert run.returncode == 0 and report["passed"], output
        assert [check["passed"] for check in report["checks"]] == [True, True]
