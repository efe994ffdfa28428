"""Dynamixel servos in both directions, through ROBOTIS's unmodified SDK and a pseudo-terminal."""

import math
import signal
from contextlib import ExitStack, closing
from importlib.resources import files
from unittest.mock import Mock

import dynamixel_sdk as sdk
import numpy as np
import pytest
from cli_support import is_running
from hardware_support import bridge, started
from servo_support import STEP, TWO, address_of, bench, loaded, wheels
from wire_support import Peer, pack, wait_until

from rtsim.base.errors import Error, FileError, UsageError
from rtsim.hardware.bridge import Bridge
from rtsim.hardware.dynamixel import table
from rtsim.hardware.dynamixel.factory import FACTORY
from rtsim.hardware.dynamixel.models import MODELS, NUMBERS, Winding
from rtsim.hardware.servos.registers import Item
from rtsim.hardware.wiring import Wiring
from rtsim.scene.loading import load_scene

TORQUE_PER_UNIT = 0.00269 * 4.1 / 2.3
SLOW = "rate = 10\n"
BLOCKED = "drive = [{ dry_friction = 9.0 }]"
PATIENT = "watchdog = 9.0"


def two(keys):
    """With more keys for servo 1."""
    return SLOW + TWO.replace("id = 1", f"id = 1, {keys}")


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:
        yield lambda config=SLOW + TWO, scene=None: stack.enter_context(
            bench("dynamixel", scene or wheels(tmp_path, PATIENT), config)
        )


def values(made, item):
    made.run(0.005)
    return [servo.registers[item] for servo in made.servos]


class Client:
    def __init__(self, made):
        self.port, self.protocol = sdk.PortHandler(made.address.interface), sdk.PacketHandler(2.0)
        self.port.getCurrentTime = lambda: 1000 * made.clock.time
        self.port.setBaudRate(1_000_000)

    def put(self, address, size, value, servo=1):
        data = list(value.to_bytes(size, "little", signed=value < 0))
        result, error = self.protocol.writeTxRx(self.port, servo, address, size, data)
        assert result == sdk.COMM_SUCCESS
        return error

    def get(self, address, size, servo=1):
        data, result, _ = self.protocol.readTxRx(self.port, servo, address, size)
        assert result == sdk.COMM_SUCCESS
        return int.from_bytes(bytes(data), "little", signed=True)


def test_the_table_agrees_with_robotis_model_files():
    folder = files("dynamixel_easy_sdk") / "control_table"
    file_of = dict(line.split() for line in (folder / "dynamixel.model").read_text().splitlines() if line)
    items = {name: item for name, item in vars(table).items() if isinstance(item, Item) and name != "PRESENT"}
    for number, model in MODELS.items():
        assert file_of[str(number)] == f"{model.name.lower().replace('-', '_')}.model"
        text = (folder / file_of[str(number)]).read_text().upper().replace("(SHADOW)", "")
        rows = [line.split() for line in text.splitlines()]
        for name, item in items.items():
            is_expected = "CURRENT" not in name or model.amperes_per_unit > 0
            assert ([str(item.address), str(item.size), *name.split("_")] in rows) == is_expected, (
                model,
                name,
            )


def test_the_emulation_answers_a_ping_as_the_manual_does(start):
    made = start(two('model = "XM430-W210"'))
    made.servos[0].registers[table.FIRMWARE_VERSION] = 0x26
    reply = made.send(bytes.fromhex("ff ff fd 00 01 03 00 01 19 4e"))
    assert reply.hex(" ") == "ff ff fd 00 01 07 00 55 00 06 04 26 65 5d"


def test_the_emulation_refuses_what_the_manual_says(start):
    client = Client(start())
    assert client.put(20, 4, -0x20001) == 0 and client.get(20, 4) == -0x20001  # FF FF FD is stuffed
    assert client.put(11, 1, 2) == sdk.ERRNUM_DATA_RANGE
    assert client.put(116, 2, 0) == sdk.ERRNUM_DATA_LENGTH
    assert client.put(116, 4, 4096) == client.put(102, 2, 1194) == sdk.ERRNUM_DATA_LIMIT
    assert client.put(64, 1, 1) == 0
    assert client.put(11, 1, 0) == client.put(132, 4, 0) == sdk.ERRNUM_ACCESS
    assert client.protocol.reboot(client.port, 1) == (sdk.COMM_SUCCESS, 0) and client.get(64, 1) == 0


@pytest.mark.parametrize(
    ("name", "gain", "current", "speed"),
    [("XC330-M288", 1100, 2352, 350), ("XC330-T181", 900, 910, 510), ("XH430-W350", 900, 648, 130)],
)
def test_a_new_servo_has_the_manuals_gain_and_limits(start, name, gain, current, speed):
    client = Client(start(two(f'model = "{name}"')))
    assert [client.get(84, 2), client.get(38, 2), client.get(44, 4)] == [gain, current, speed]
    assert [client.put(38, 2, current + more) for more in (0, 1)] == [0, sdk.ERRNUM_DATA_RANGE]
    assert FACTORY.keys() == NUMBERS.keys()


def test_bulk_and_indirect_access_move_a_servo_on_its_profile(start):
    made = start()
    client = Client(made)
    for index in range(4):
        client.put(168 + 2 * index, 2, 116 + index)
    client.put(112, 4, 50)
    client.put(64, 1, 1)
    writer, reader = (each(client.port, client.protocol) for each in (sdk.GroupBulkWrite, sdk.GroupBulkRead))
    writer.addParam(1, 224, 4, list((2548).to_bytes(4, "little")))
    writer.txPacket()
    made.run(0.4)
    assert made.model.dq[0] == pytest.approx(50 * 0.229 * math.tau / 60, rel=0.01)
    made.run(0.7)
    reader.addParam(1, 132, 4)
    reader.addParam(2, 146, 1)
    assert reader.txRxPacket() == sdk.COMM_SUCCESS
    assert (reader.getData(1, 132, 4), reader.getData(2, 146, 1)) == (2548, 25)


def test_a_timed_profile_takes_its_milliseconds_and_reverse_turns_the_other_way(start):
    made = start()
    client = Client(made)
    for address, size, value in ((10, 1, 13), (112, 4, 800), (108, 4, 200), (116, 4, 2448)):
        assert client.put(address, size, value) == 0
    made.run(0.4)
    assert client.get(140, 4) == pytest.approx(2248, abs=4)
    made.run(0.8)
    assert made.model.q[0] == pytest.approx(-400 * STEP, abs=STEP)


def test_the_bus_watchdog_stops_a_wheel_and_locks_its_goal(start):
    made = start()
    client = Client(made)
    for address, size, value in ((11, 1, 1), (64, 1, 1), (98, 1, 20), (104, 4, 50)):
        client.put(address, size, value)
    made.run(0.39)
    assert made.model.dq[0] == pytest.approx(50 * 0.229 * math.tau / 60, rel=0.01)
    made.run(0.4)
    assert abs(made.model.dq[0]) < 0.01 and client.get(98, 1) == -1
    assert client.put(104, 4, 50) == sdk.ERRNUM_DATA_RANGE
    assert client.put(98, 1, 0) == client.put(104, 4, 50) == 0


def test_a_current_is_not_left_on_by_a_silent_program(start, tmp_path):
    made = start(scene=wheels(tmp_path))
    client = Client(made)
    for address, size, value in ((11, 1, 0), (102, 2, 20), (64, 1, 1)):
        client.put(address, size, value)
    made.run(0.09)
    assert made.model.tau[0] == pytest.approx(20 * TORQUE_PER_UNIT)
    made.run(0.02)
    assert (made.robot.mode, made.failures) == ("safe", ["watchdog"])


def test_readings_are_in_the_joints_frame_and_nothing_is_written_to_get_them(start, tmp_path):
    made = start(scene=wheels(tmp_path, "pose = { a = 1.5, b = -1.0 }"))
    settings = [bytes(servo.registers.memory[:120]) for servo in made.servos]
    made.model.dq = 2.0
    state = made.device().state
    assert state.q == pytest.approx([1.5, -1.0], abs=STEP)
    assert state.dq == pytest.approx([2.0, 2.0], abs=0.024) and list(state.temperature) == [25, 25]
    assert Client(made).get(132, 4, servo=2) == 2048 + round(1.5 / STEP)
    assert settings == [servo.registers.memory[:120] for servo in made.servos]


def test_a_torque_becomes_a_current_that_starts_from_none_and_stays_within_the_stall_torque(start, tmp_path):
    made = start(scene=wheels(tmp_path, PATIENT, BLOCKED))
    Client(made).put(38, 2, 100, servo=2)
    driven, strongest, run = made.device(), [], made.run
    made.run = lambda seconds: (run(seconds), strongest.append(abs(made.model.tau[0])))
    state = driven.drive(tau=[1.0, 0.3])
    assert max(strongest) < 1.01
    assert values(made, table.GOAL_CURRENT) == [209, -63]  # 1 / (4.1 / 2.3) / 0.00269
    assert values(made, table.BUS_WATCHDOG) == [100, 100]
    assert state.tau == pytest.approx([1.0, 0.3], abs=TORQUE_PER_UNIT)
    driven.drive(tau=-100.0)
    assert driven.device.effort == pytest.approx([4.1, 100 * TORQUE_PER_UNIT])  # its limit would give 5.7
    assert values(made, table.GOAL_CURRENT) == [-855, 100]


@pytest.mark.parametrize("offset", [1500, -1500, 1024, 5000])
def test_a_homing_offset_moves_nothing_when_the_mode_changes(start, offset):
    made = start()
    Client(made).put(20, 4, offset)
    driven, guard = made.device(), made.device()
    here = driven.state.q.copy()
    assert here == pytest.approx([offset * STEP, 0], abs=STEP)
    assert driven.drive(0.1, q=here, kp=5.0, kd=0.3).q == pytest.approx(here, abs=STEP)
    assert guard.read().q == pytest.approx(here, abs=STEP)
    guard.drive(0.1, q=here, kp=5.0, kd=0.3)
    guard.device.release()
    made.run(0.2)
    assert made.model.q == pytest.approx([0, 0], abs=2 * STEP)


@pytest.mark.parametrize("name", ["XL330-M288", "XC330-T288"])
def test_a_servo_that_measures_its_supply_gets_the_current_for_the_torque(start, tmp_path, name):
    made = start(two(f'model = "{name}"'), wheels(tmp_path, PATIENT, BLOCKED))
    driven, model = made.device(), MODELS[NUMBERS[name]]
    for share in (0.01, 0.1, -0.5):
        state = driven.drive(tau=[share * model.stall_torque, 0])
        # At rest, all the supply's power heats the winding: V i = R i_w², and R is V / stall current.
        supplied = values(made, table.GOAL_CURRENT)[0] / 1000
        in_winding = math.copysign(math.sqrt(abs(supplied) * model.stall_current), supplied)
        assert in_winding / model.stall_current == pytest.approx(share, abs=0.0101)
        assert [state.tau[0], made.model.tau[0]] == pytest.approx(
            [share * model.stall_torque] * 2, abs=0.0101
        )


def test_a_turning_servos_supply_also_pays_for_the_work():
    model = MODELS[NUMBERS["XL330-M288"]]
    winding, speed = Winding(model, None), 0.5 * model.motor.no_load_speed
    assert winding.units(0.2 * 0.52, speed) == round(1470 * (0.2**2 + 0.2 * 0.5))
    assert winding.units(-0.8 * 0.52, speed) == -round(1470 * (0.8**2 - 0.8 * 0.5))
    assert [winding.units(share * 0.52, speed) for share in (-0.1, -0.4)] == [0, -1]


def test_the_rate_allows_for_each_servos_return_delay(start, tmp_path):
    joints = [f"j{number}" for number in range(1, 7)]
    servos = ", ".join(f'{{ joint = "{name}", id = {name[1]} }}' for name in joints)
    made = start(f"rate = 200\nservo = [{servos}]", wheels(tmp_path, joints=joints))
    with pytest.raises(UsageError, match=r"3 ms of Return Delay Time in all, allow 140 Hz"):
        made.device()  # 412 bytes take 4.12 ms
    client = Client(made)
    for servo in range(1, 7):
        client.put(9, 1, 0, servo)
    assert made.device().device.dt == 0.005


def test_a_servo_without_current_control_follows_a_position_beside_one_with(start, tmp_path):
    made = start(two('model = "XL430-W250", max_position = 2500'))
    driven = made.device()
    assert driven.device.position_only == ["a"]
    driven.drive(0.8, q=0.3, kp=5.0, kd=0.5)
    assert made.model.q == pytest.approx([0.3, 0.3], abs=0.005)
    assert values(made, table.OPERATING_MODE) == [3, 0]
    driven.drive(0.05, q=2.0, kp=[5.0, 0.0])
    driven.device.release()
    assert values(made, table.GOAL_POSITION)[0] == 2500 and values(made, table.TORQUE_ENABLE) == [1, 0]


@pytest.mark.parametrize(
    ("mode", "highest", "left_in"),
    [(3, 4095, 3), (4, 4095, 4), (5, 4095, 5), (1, 4095, 1), (0, 4095, 5), (3, 1000, 4)],
)
def test_at_the_end_an_arm_stays_up_and_each_servo_has_its_mode_back(start, tmp_path, mode, highest, left_in):
    made = start(two(f"max_position = {highest}"), loaded(tmp_path, -0.3, PATIENT))
    Client(made).put(11, 1, mode)
    driven = made.device()
    gains = driven.device.gains
    driven.drive(0.3, kp=gains["hold_kp"] * [1, 0], kd=gains["hold_kd"])
    driven.device.release()
    made.run(0.5)
    assert values(made, table.OPERATING_MODE) == [left_in, 3]
    assert values(made, table.TORQUE_ENABLE) == [1, 0] and values(made, table.BUS_WATCHDOG) == [0, 0]
    assert made.model.q[0] == pytest.approx(0, abs=0.07) and abs(made.model.dq[0]) < 0.01


@pytest.mark.parametrize(
    ("keys", "load", "sag"),
    [
        ("reverse = true", -1.6, 0.0),
        ('model = "XC330-T288"', 0.3, 0.06),
    ],
)
def test_a_loaded_joint_keeps_its_place_when_its_servo_takes_over(start, tmp_path, keys, load, sag):
    """An emulated XC330 has half the manual's gain, and so keeps half its sag."""
    made = start(two(keys), loaded(tmp_path, load, PATIENT))
    driven = made.device()
    gains = driven.device.gains
    driven.drive(0.8, kp=gains["hold_kp"], kd=gains["hold_kd"])
    held = made.model.q[0]
    driven.device.release()
    made.run(0.6)
    assert made.model.q[0] - held == pytest.approx(sag, abs=0.015)


def test_a_servo_that_is_not_heard_gets_no_current_and_the_others_still_hold(start):
    made = start("rate = 100\n" + TWO)
    driven = made.device()
    driven.drive(tau=0.1, kp=1.0)
    made.servos[0].registers[table.STATUS_RETURN_LEVEL] = 0
    made.servos[1].registers[table.STATUS_RETURN_LEVEL] = 0
    assert not any(driven.device.read(driven.state) for _ in range(3))
    driven.device.write(np.ones((5, 2)))
    assert values(made, table.GOAL_CURRENT) == [0, 0]
    made.servos[1].registers[table.STATUS_RETURN_LEVEL] = 2
    with pytest.raises(Error, match="ID 1 did not"):
        driven.device.release()
    assert values(made, table.TORQUE_ENABLE) == [0, 1]


def test_a_servos_error_or_restart_is_trouble(start):
    made = start()
    driven, client = made.device(), Client(made)
    driven.drive(kd=0.1)
    made.servos[1].registers[table.TEMPERATURE_LIMIT] = 20
    state = driven.drive(kd=0.1)
    assert (state.trouble, list(state.error)) == ("servo-2-error", [0, 4])
    with pytest.raises(UsageError, match=r"of b reports an error \(overheating\)"):
        made.device()
    made.servos[1].registers[table.TEMPERATURE_LIMIT] = 80
    client.protocol.reboot(client.port, 2)
    assert driven.read().trouble == "servo-2-stopped"
    assert driven.drive(kd=0.1).trouble is None and values(made, table.TORQUE_ENABLE) == [1, 1]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (two('model = "XL330-M288"'), "is an XM430-W350, not an XL330-M288"),
        (two('model = "XL330"'), "no model 'XL330'"),
        ("baud = 1234567\n" + TWO, "does not support 1234567 baud"),
        ("", "needs a scene with joints, or a --config"),
    ],
)
def test_wrong_settings_are_refused(start, config, cause):
    with pytest.raises((UsageError, FileError), match=cause):
        start().device(config)


def test_an_unknown_model_and_a_sliding_joint_are_refused(start, tmp_path):
    made, urdf = start(), tmp_path / "robot.urdf"
    urdf.write_text(urdf.read_text().replace("revolute", "prismatic"))
    scene = load_scene(tmp_path / "scene.toml")
    with pytest.raises(FileError, match="a is prismatic"):
        Wiring("dynamixel", made.device().device, scene.models[0], False)
    with pytest.raises(FileError, match="a is prismatic"):
        made.emulation.adapt(made.address, scene)
    made.servos[0].registers[table.MODEL_NUMBER] = 311
    with pytest.raises(UsageError, match="model number 311"):
        made.device()


def test_a_missing_port_is_refused(tmp_path):
    with pytest.raises(UsageError, match="could not open port"):
        Bridge(address_of("dynamixel", tmp_path, TWO), read_only=True)


def test_an_unplugged_port_is_reported(start, monkeypatch):
    made = start("rate = 30\n" + TWO)
    monkeypatch.setattr("rtsim.hardware.bridge.Guard", lambda *_: Mock(is_stalled=lambda: False))
    monkeypatch.setattr("rtsim.hardware.guard._MAX_SETTLING_SECONDS", 0.1)
    with closing(Bridge(made.address, read_only=False)) as backend:
        while not backend.results()["hardware"]["commands"]:
            backend.set_mode("active", "")
            backend.step()
        made.emulation.close()
        with pytest.raises(Error, match="lost the robot"):
            backend.step()
    assert "may not have been damped" in backend.results()["failures"][0]


def test_the_guard_parks_the_servos(tmp_path):
    scene = wheels(tmp_path, "watchdog = 1.0", inertia=0.2)
    address = address_of("dynamixel", tmp_path, "rate = 20")
    wire = "--interface", address.interface, "--config", address.config
    with (
        started(tmp_path, "run", "run", scene, "--as", "dynamixel", *wire),
        bridge(tmp_path, "dynamixel", *wire, "--scene", scene) as server,
        closing(Peer(server.endpoint)) as peer,
    ):
        peer.hello()
        while (sensor := peer.expect("sensor"))["time"] < 0.3:
            peer.send("command", seq=sensor["seq"], tau=pack(0.1, 0.0))
        server.process.send_signal(signal.SIGKILL)
        wait_until(lambda: not is_running(server.children[0]))
        port, protocol = sdk.PortHandler(address.interface), sdk.PacketHandler(2.0)
        port.setBaudRate(1_000_000)
        port.isPacketTimeout = lambda: False
        assert [protocol.read1ByteTxRx(port, 1, item)[0] for item in (11, 64, 98)] == [3, 1, 0]
