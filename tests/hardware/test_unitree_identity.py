"""Which robot the bridge takes a state for, and what it makes of its health."""

import itertools
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from dds_support import closed_participants  # noqa: F401
from hardware_support import StandIn, address, write_robot
from wire_support import wait_until

from rtsim.base.errors import UsageError
from rtsim.hardware import Address, State
from rtsim.hardware.bridge import Bridge
from rtsim.hardware.family import family_of
from rtsim.hardware.unitree import device, identity
from rtsim.hardware.unitree.device import Unitree
from rtsim.hardware.unitree.messages import Message
from rtsim.hardware.unitree.robots import MODELS
from rtsim.hardware.wiring import Wiring
from rtsim.scene.loading import load_scene

G1 = MODELS["unitree-g1"]
WAIST = {"waist_roll_joint", "waist_pitch_joint"}
WRISTS = {f"{side}_wrist_{axis}_joint" for side in ("left", "right") for axis in ("pitch", "yaw")}
BODY = {
    joint for joint in G1.slots if "hip" in joint or "knee" in joint or "ankle" in joint or "waist" in joint
}
# From the table and the URDF files of unitree_ros's g1_description: what it lacks, and the efforts of the
# hip's pitch, the hip's roll and the wrist's pitch.
VARIANTS = {
    1: (WAIST | WRISTS, 88, 88, None),
    2: (set(), 88, 88, 5),
    3: (WAIST, 88, 88, 5),
    4: (WAIST | WRISTS, 88, 139, None),
    5: (set(), 88, 139, 5),
    6: (WAIST, 88, 139, 5),
    9: (BODY, None, None, 5),
    10: (WAIST | WRISTS, 139, 139, None),
    11: (set(), 139, 139, 5),
    12: (WAIST, 139, 139, 5),
    13: (set(), 88, 139, 13.4),
    14: (WAIST, 88, 139, 13.4),
    15: (set(), 139, 139, 13.4),
    16: (WAIST, 139, 139, 13.4),
}


def connected(robot, config=None):
    with robot:
        return Unitree(address(robot, config))


def settings(folder, text):
    (folder / "config.toml").write_text(text)
    return folder / "config.toml"


def test_each_g1_offers_only_its_own_joints_and_an_unknown_one_is_refused(tmp_path, monkeypatch):
    with StandIn("unitree-g1") as robot:
        for number, (lacks, *_) in VARIANTS.items():
            robot.state.fields["mode_machine"] = number
            wait_until(lambda lacks=lacks: set(G1.slots) - set(Unitree(address(robot)).joints) == lacks)
    for number in (7, 8, 17, 255):
        robot.state.fields["mode_machine"] = number
        with pytest.raises(UsageError, match=f"mode_machine {number} is no G1"):
            connected(robot)
    unitree = connected(robot, settings(tmp_path, "mode_machine = 6"))
    with robot:
        unitree.claim(0.1)
        wait_until(lambda: unitree.write(np.ones((5, 27))) or robot.heard)
    assert robot.command()["mode_machine"] == 255 and not robot.rows()[:, 13:15].any()

    robot.state.fields["mode_machine"] = 0
    assert len(connected(robot).joints) == 29
    monkeypatch.setattr(device, "LOOPBACK", "another")  # DDS itself stays on loopback
    with pytest.raises(UsageError, match="mode_machine 0 is no G1"):
        connected(robot)


@pytest.mark.parametrize("number", VARIANTS)
def test_a_model_is_known_by_its_joints_and_their_efforts(number):
    lacks, *given = VARIANTS[number]
    efforts = dict(zip(("hip_pitch", "hip_roll", "wrist_pitch"), given, strict=True))
    joints = [
        SimpleNamespace(name=name, passive=False, effort=efforts.get(name.partition("_")[2][:-6], 25))
        for name in G1.slots
        if name not in lacks
    ]
    assert identity.variant_of(G1, SimpleNamespace(joints=joints)) == number


def motors_in(model, slots, *members):
    motors = Message(model.state).fields["motor_state"]
    for member in members:
        motors[member][list(slots)] = 30
    return motors


def test_no_robot_is_taken_for_another_that_has_its_messages():
    robots = [(G1, identity.slots_of(G1, number)) for number in (5, 4, 6, 9)]
    robots += [(model, model.slots) for model in MODELS.values() if model is not G1]
    for (real, has), (claimed, expects) in itertools.product(robots, repeat=2):
        if real.state is claimed.state:
            motors = motors_in(real, has.values(), "temperature", "q")
            doubt = identity.doubt_about(claimed, set(expects.values()), motors, is_local=False)
            is_locked_waist = real is claimed and set(has) - set(expects) == WAIST and len(has) == 29
            assert (doubt is None) == (has == expects or is_locked_waist), (real.name, claimed.name, doubt)


@pytest.mark.parametrize("pair", [("unitree-g1", "unitree-h1-2"), ("unitree-go2", "unitree-h1")])
def test_a_simulator_without_temperatures_is_known_by_the_joints_that_move(pair):
    for real, claimed in itertools.product(map(MODELS.get, pair), repeat=2):
        motors, slots = motors_in(real, real.slots.values(), "q"), set(claimed.slots.values())
        assert (identity.doubt_about(claimed, slots, motors, is_local=True) is None) == (real is claimed)
        assert "no motor's temperature" in identity.doubt_about(claimed, slots, motors, is_local=False)


@pytest.mark.parametrize(
    ("real", "claimed", "cause"),
    [
        ("unitree-g1", "unitree-h1-2", r"may not be a h1-2: it also has motors in the slots \[27, 28\]"),
        ("unitree-go2", "unitree-h1", r"may not be a h1: it has no motor in the slots \[12, 13"),
    ],
)
def test_the_bridge_refuses_the_wrong_kind_and_sends_nothing(real, claimed, cause, tmp_path):
    with StandIn(real) as robot:
        with pytest.raises(UsageError, match=cause):
            Bridge(Address(claimed, "lo", robot.domain))
        config = settings(tmp_path, "assume_kind = true")
        with closing(Unitree(Address(claimed, "lo", robot.domain, config))) as unitree:
            unitree.verify(State(unitree), None)
    assert not robot.heard


def test_a_scene_of_a_g1s_legs_does_not_drive_an_h1_2(tmp_path):
    unitree, legs = connected(StandIn("unitree-h1-2")), 'joints = ["left_knee_joint"]'
    of_h1_2, of_g1 = (
        load_scene(write_robot(tmp_path, ["left_knee_joint", waist], legs)).models[0]
        for waist in ("torso_joint", "waist_yaw_joint")
    )
    unitree.verify(State(unitree), of_h1_2)
    with pytest.raises(UsageError, match="has the joints of a g1, and this is a h1-2"):
        unitree.verify(State(unitree), of_g1)


@pytest.mark.parametrize(("kind", "kd"), [("g1", 8), ("h1-2", 8), ("h1", 8), ("go2", 2)])
def test_humanoids_are_damped_as_unitree_damps_them(kind, kd, tmp_path):
    kind, unitree = f"unitree-{kind}", connected(StandIn(f"unitree-{kind}"))
    model = load_scene(write_robot(tmp_path, unitree.joints[:1])).models[0]
    assert family_of(kind).gains.get("safe_kd", 2) == kd
    for scene in (None, model):
        assert set(Wiring(kind, unitree, scene, False).gains["safe_kd"]) == {kd}


def reader(robot, config=None):
    unitree = connected(robot, config)
    state = State(unitree)

    def read():
        robot.cycle()
        assert unitree.read(state)
        return state

    return read


def test_a_hot_or_faulty_motor_of_a_g1_is_trouble_and_is_passed_on():
    read = reader(robot := StandIn("unitree-g1"))
    for temperatures, trouble in [
        ((85, 120), None),
        ((86, 30), "hot"),
        ((30, 121), "hot"),
        ((-20, -20), None),
    ]:
        robot.motors["temperature"][18] = temperatures
        assert read().trouble == (trouble and f"left_elbow_joint-{trouble}")
        assert read().temperature[18] == temperatures[1]
    robot.motors["motorstate"][31] = 0x200  # no motor of this robot
    assert read().trouble is None
    robot.motors["motorstate"][3] = 0x80000000
    assert (read().trouble, read().error[3]) == ("left_knee_joint-error", 0x80000000)


def test_ignored_bits_of_an_error_word_are_passed_on_and_hide_no_others(tmp_path):
    read = reader(robot := StandIn("unitree-g1"), settings(tmp_path, "ignored_errors = 0x40000000"))
    for word, trouble in [(0x40000000, None), (0x40000001, "left_knee_joint-error")]:
        robot.motors["motorstate"][3] = word
        assert (read().trouble, read().error[3]) == (trouble, word)


def test_a_hot_or_faulty_motor_of_a_go2_is_trouble():
    read = reader(robot := StandIn("unitree-go2"))
    robot.motors["reserve"][:12, 1], robot.motors["lost"][:12] = 602, 5  # a rate and a count, not errors
    for byte, degrees, trouble in [(85, 85, None), (86, 86, "FL_hip_joint-hot"), (251, -5, None)]:
        robot.motors["temperature"][3] = byte
        assert (read().trouble, read().temperature[0]) == (trouble, degrees)
    robot.motors["reserve"][0, 0] = 4
    assert (read().trouble, read().error[3]) == ("FR_hip_joint-error", 4)


def test_a_remote_that_reads_zeros_for_three_seconds_is_lost(monkeypatch, tmp_path):
    robot = StandIn("unitree-g1")
    read, careless = reader(robot), reader(robot, settings(tmp_path, "needs_remote = false"))
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(device, "time", SimpleNamespace(monotonic=lambda: clock.now))
    for clock.now, head, trouble in [
        (0.0, 0, None),
        (9.0, 0, None),  # a simulator that has never had one
        (10.0, 0x55, None),
        (12.9, 0, None),
        (13.1, 0, "remote-lost"),
        (13.2, 0x55, None),
    ]:
        robot.state.fields["wireless_remote"][0] = head
        assert (read().trouble, careless().trouble) == (trouble, None)


def test_on_a_network_it_does_not_start_without_the_remote(monkeypatch):
    monkeypatch.setattr(device, "LOOPBACK", "another")
    with StandIn("unitree-go2") as robot:
        unitree = Unitree(address(robot))
        with monkeypatch.context() as patch, pytest.raises(UsageError, match="stop button"):
            patch.setattr(device, "_SECONDS_TO_ANSWER", 0.05)
            unitree.verify(State(unitree), None)
        robot.state.fields["wireless_remote"][:2] = 0x55, 0x51
        unitree.verify(State(unitree), None)
