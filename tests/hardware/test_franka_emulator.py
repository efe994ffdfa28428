"""The emulated Franka over its real sockets: its physics, its reflexes, and what it does with bad input."""

import math
import random
import socket
import struct
import time
from contextlib import contextmanager, suppress

import numpy as np
import pinocchio
import pytest
from franka_support import (
    AROUND_THE_BLOCK,
    SMOOTH,
    Client,
    Connection,
    command_packet,
    emulated,
    errors_of,
    fault,
    new_host,
    wait_until,
    write_scene,
)
from scipy.spatial.transform import Rotation

from rtsim.base.errors import Error
from rtsim.hardware import Address
from rtsim.hardware.franka import emulator, protocol
from rtsim.hardware.franka.arm import Arm
from rtsim.hardware.franka.dynamics import Dynamics, displaced, displacement
from rtsim.hardware.franka.emulator import Emulator
from rtsim.hardware.franka.protocol import (
    Controller,
    Generator,
    HandRequest,
    HandStatus,
    Mode,
    MoveStatus,
    Request,
)
from rtsim.scene.builtin import builtin_folder
from rtsim.scene.loading import load_scene

FIRST, FOURTH = np.eye(7)[[0, 3]]


@contextmanager
def connected(folder, keys="", tables="", **options):
    with emulated(write_scene(folder, keys, tables), **options) as franka, Client(franka.host) as client:
        yield franka, client


@pytest.fixture
def client(tmp_path):
    with connected(tmp_path) as (_, made):
        yield made


def pose_of(state, name="O_T_EE_c"):
    return state[name].reshape(4, 4).T.astype(float)


def eased(cycles):
    """From 0 to 1, and then a short rest."""
    x = np.minimum(np.arange(cycles + 30) / cycles, 1)
    return 10 * x**3 - 15 * x**4 + 6 * x**5


def finish(client, **command):
    client.answer(**command, is_last=True)
    assert client.reply() == MoveStatus.SUCCESS


def test_the_model_agrees_with_pinocchio():
    model = pinocchio.buildModelFromUrdf(str(builtin_folder() / "fr3.urdf"))
    dynamics = Dynamics(Arm(load_scene(builtin_folder() / "fr3.toml").models[0]), np.array([0, 0, -9.81]))
    for q, dq, ddq in np.random.default_rng(0).uniform(-2, 2, (20, 3, 7)):
        whole = np.append(q, [0.04, 0.04]), np.append(dq, [0, 0]), np.append(ddq, [0, 0])
        dynamics.place(q)
        expected = pinocchio.rnea(model, model.createData(), *whole)[:7]
        assert dynamics.torques(dq, ddq, with_gravity=True) == pytest.approx(expected, abs=1e-9)
        start, step = dynamics.pose(np.eye(4)), 0.8 * dq[:6]
        end = displaced(start, step)
        assert end[:3, :3] == pytest.approx(Rotation.from_rotvec(step[3:]).as_matrix() @ start[:3, :3])
        assert displacement(start, end) == pytest.approx(step)


def test_no_torque_holds_the_arm_and_a_load_that_is_set_is_carried(tmp_path):
    load = fault("payload", link="hand", mass=1.0, position=[0.0, 0.0, 0.05])
    with connected(tmp_path, SMOOTH, load) as (franka, client):
        assert client.ask(Request.SET_LOAD, "13d", 1.0, 0, 0, 0.05, *[0.0] * 9) == 0
        start = client.start()
        end = client.follow([{}] * 200)[-1]
        assert end["q"] == pytest.approx(start["q"], abs=1e-5)
        assert end["tau_ext_hat_filtered"] == pytest.approx(0, abs=1e-3)
        reach = pose_of(end, "O_T_EE")[0, 3]  # the hand points down
        assert end["tau_J"][1] - start["tau_J"][1] == pytest.approx(-9.81 * reach, rel=1e-3)
        finish(client)
        assert client.ask(Request.SET_LOAD, "13d", *[0.0] * 13) == 0
        client.start()
        assert pose_of(client.follow([{}] * 100)[-1], "O_T_EE")[2, 3] < pose_of(end, "O_T_EE")[2, 3] - 0.005
        assert not franka.failures


def test_a_push_is_estimated_and_the_cartesian_spring_gives_way_until_the_reflex(tmp_path):
    pushes = fault("push", link="hand_tcp", position=[0.0] * 3, force=[0.0, 10.0, 0.0])
    pushes += fault("push", link="hand_tcp", position=[0.0] * 3, force=[0.0, 0.0, -25.0], start=0.9)
    with connected(tmp_path, SMOOTH, pushes) as (franka, client):
        assert client.ask(Request.SET_CARTESIAN_IMPEDANCE, "6d", 3000, 1000, 3000, 300, 300, 300) == 0
        torques, forces = [10.0] * 7 + [50.0] * 7, [5.0] * 6 + [20.0] * 6
        assert client.ask(Request.SET_COLLISION_BEHAVIOR, "52d", *torques * 2, *forces * 2) == 0
        start = pose_of(client.start(Generator.TWIST, Controller.CARTESIAN_IMPEDANCE))
        states = client.follow([{}] * 1000)
        pushed, hit = states[890], states[-1]
        # What the robot exerts is positive, and the hand's y and z point against the base's.
        assert pushed["O_F_ext_hat_K"] == pytest.approx([0, -10, 0, 0, 0, 0], abs=0.02)
        assert pushed["K_F_ext_hat_K"] == pytest.approx([0, 10, 0, 0, 0, 0], abs=0.02)
        assert pose_of(pushed, "O_T_EE")[:3, 3] - start[:3, 3] == pytest.approx([0, 0.01, 0], abs=2e-4)
        assert pushed["cartesian_contact"].tolist() == [0, 1, 0, 0, 0, 0]
        assert not pushed["cartesian_collision"].any() and 900 < len(states) < 920
        assert hit["cartesian_collision"].tolist() == [0, 0, 1, 0, 0, 0]
        assert errors_of(hit, "errors") == client.recover() == {"cartesian_reflex"}
        assert not client.state["cartesian_collision"].any() and not client.state["errors"].any()

        assert client.ask(Request.SET_COLLISION_BEHAVIOR, "52d", *[5.0] * 28, *[99.0] * 24) == 0
        client.start(Generator.JOINT_VELOCITY)
        assert client.follow([{}] * 100)[-1]["joint_collision"][3] and client.recover() == {"joint_reflex"}
        assert "had the reflex cartesian_reflex at 0.9" in franka.failures[0]


def test_each_generator_is_followed(client):
    share, speed = eased(250), np.gradient(eased(250)) / 0.001
    step = np.array([0.01, -0.01, 0.02, 0.03, 0.02, -0.05])

    start = client.start(Generator.JOINT_POSITION)["q_d"].astype(float)
    states = client.follow({"q": start + 0.05 * each} for each in share)
    assert states["q_d"] == pytest.approx(start + 0.05 * share[:, None], abs=1e-6)
    assert states["q"] == pytest.approx(states["q_d"], abs=3e-4)
    assert np.abs(states["tau_ext_hat_filtered"]).max() < 0.3  # the dry friction
    finish(client, q=start + 0.05)

    client.start(Generator.JOINT_VELOCITY)
    assert client.follow({"dq": -0.05 * each} for each in speed)[-1]["q"] == pytest.approx(start, abs=3e-4)
    finish(client)

    state = client.start(Generator.POSE)
    start, (elbow, flip) = pose_of(state), state["elbow_c"]
    commands = [{"pose": displaced(start, x * step), "elbow": (elbow + 0.02 * x, flip)} for x in share]
    end = client.follow(commands)[-1]
    assert not errors_of(end), end["ddq_d"]
    assert displacement(start, pose_of(end, "O_T_EE")) == pytest.approx(step, abs=3e-4)
    assert end["elbow"] == pytest.approx([elbow + 0.02, -1], abs=3e-4)
    finish(client, **commands[-1])

    client.start(Generator.TWIST)
    assert pose_of(client.follow({"twist": -x * step} for x in speed)[-1], "O_T_EE") == pytest.approx(
        start, abs=3e-4
    )
    finish(client)


def ramp(key, rate, cycles=400):
    """After a first command at rest, the value grows at this rate, which is reached in 10 ms."""
    values = np.cumsum(np.minimum(np.arange(cycles) / 10, 1)) * 0.001
    return lambda state: [{key: value * rate} for value in values]


def joints(*offsets):
    return lambda state: [{"q": state["q_d"] + offset * FIRST} for offset in offsets]


def poses(*offsets, elbow=None):
    return lambda state: [{"pose": pose_of(state) + x * np.eye(4, k=3), "elbow": elbow} for x in offsets]


JOINT, CARTESIAN = "joint_motion_generator_", "cartesian_motion_generator_"
JUMP = "velocity_discontinuity", "acceleration_discontinuity"
X = np.eye(6)[0]


@pytest.mark.parametrize(
    ("generator", "commands", "errors"),
    [
        (Generator.NONE, lambda _: [{"tau": -1.001 * FOURTH}], {"controller_torque_discontinuity"}),
        (Generator.JOINT_POSITION, joints(0.05), {"joint_position_motion_generator_start_pose_invalid"}),
        (Generator.JOINT_POSITION, joints(0, 7e-6), {JOINT + JUMP[1]}),
        (Generator.JOINT_POSITION, joints(0, 1e-3), {JOINT + each for each in JUMP}),
        (Generator.JOINT_VELOCITY, ramp("dq", 10.5 * FIRST), {JOINT + JUMP[0]}),
        (Generator.JOINT_VELOCITY, ramp("dq", -9.5 * FIRST), {JOINT + "velocity_limits_violation"}),
        (
            Generator.JOINT_VELOCITY,
            lambda _: [{"dq": 0.004 * k * FIRST, "is_last": k == 20} for k in range(21)],
            {JOINT + each for each in JUMP},
        ),
        (Generator.POSE, poses(0.05), {"cartesian_position_motion_generator_start_pose_invalid"}),
        (Generator.POSE, poses(0, 1e-3), {CARTESIAN + each for each in JUMP}),
        (Generator.POSE, poses(0, elbow=(0.5, -1)), {CARTESIAN + "start_elbow_invalid"}),
        (Generator.POSE, poses(0, elbow=(0, 1)), {"start_elbow_sign_inconsistent"}),
        (
            Generator.POSE,
            lambda state: [{"pose": pose_of(state).T}],
            {"cartesian_position_motion_generator_invalid_frame_flag"},
        ),
        (Generator.TWIST, ramp("twist", 8 * X), {CARTESIAN + "joint_" + JUMP[0]}),
    ],
)
def test_a_breach_ends_in_the_reflex_that_names_it(client, generator, commands, errors):
    client.follow(commands(client.start(generator)))
    assert client.recover() == errors


def test_only_a_reflex_that_is_allowed_leaves_the_run_passing(tmp_path):
    (config := tmp_path / "franka.toml").write_text('allowed_reflexes = ["controller_torque_discontinuity"]')
    with connected(tmp_path, config=config) as (franka, client):
        client.start()
        client.follow([{"tau": 2.0}])
        assert client.recover() and not franka.failures and franka.counts()["reflex"] == 1
        client.follow(joints(0.05)(client.start(Generator.JOINT_POSITION)))
        assert client.recover() and "start_pose_invalid" in franka.failures[0]
    config.write_text('allowed_reflexes = ["cartesian"]')
    with pytest.raises(Error, match="no error 'cartesian'"), emulated(config=config):
        pass


def test_the_torque_sensors_have_a_range(tmp_path):
    with connected(tmp_path, tables=fault("push", link="hand", torque=[0.0, 0.0, 13.0])) as (_, client):
        assert client.ask(Request.SET_COLLISION_BEHAVIOR, "52d", *[100.0] * 52) == 0
        client.start(Generator.JOINT_VELOCITY)
        client.follow([{}] * 100)
        assert client.recover() == {"tau_J_range_violation"}


def test_the_speed_limit_falls_near_the_end_of_a_range(tmp_path):
    with connected(tmp_path, SMOOTH) as (_, client):
        client.start()
        last = client.follow({"tau": -min(0.9 * k, 5) * FOURTH} for k in range(2000))[-1]
        assert client.recover() == {"joint_velocity_violation"}
        limit = math.sqrt(8.0 * (3.0481 + last["q"][3])) - 0.3  # as libfranka's rate_limiting.h has it
        assert -last["dq"][3] == pytest.approx(limit + 0.05, abs=0.02) and limit < 2.0
        assert client.state["q"][3] > -3.0481 + 0.01


@pytest.mark.parametrize("kind", ["command-loss", "sensor-loss"])
def test_19_lost_packets_are_made_up_and_counted_and_20_end_the_motion(tmp_path, kind):
    outages = fault(kind, start=0.12, duration=0.019) + fault(kind, start=0.3, duration=0.02)
    with connected(tmp_path, tables=outages) as (franka, client):
        first = client.start(Generator.JOINT_VELOCITY)
        states = [client.follow([{}])[-1]]
        began = int(states[0]["message_id"]) - 1
        while states[-1]["robot_mode"] == Mode.MOVE:  # an even acceleration, by the robot's clock
            states.append(client.answer(dq=0.001 * (int(client.state["message_id"]) - began) * FIRST))
        states = np.array(states)
        assert errors_of(states[-1]) == {"communication_constraints_violation"}
        assert first["control_command_success_rate"] == 0
        rates = states["control_command_success_rate"][:-1].tolist()
        assert rates[100] == 1 and rates[170] == pytest.approx(0.81) and rates[260] == 1
        assert states["ddq_d"][1:-1, 0] == pytest.approx(1, abs=1e-3)
    assert franka.counts()["lost"] == 39 and "at 0.319 s" in franka.failures[0]


def test_a_command_that_is_a_cycle_late_is_dropped(tmp_path):
    with connected(tmp_path, "link.command.delay = 0.001") as (_, client):
        client.start()
        states = client.follow([{}] + [{"tau": 0.5}] * 100)
        assert len(states) == 21 and not states["tau_J_d"].any()
        assert client.recover() == {"communication_constraints_violation"}


def test_in_real_time_a_silent_program_loses_the_arm(tmp_path):
    with connected(tmp_path, lockstep=False) as (franka, client):
        client.start()
        client.answer()
        while client.read()["robot_mode"] == Mode.MOVE:
            pass
        assert client.recover() == {"communication_constraints_violation"}
    assert franka.counts()["lost"] == 20


def test_a_limit_of_the_scene_acts_as_the_user_stop(tmp_path):
    with connected(tmp_path, "limits.speed = 0.1") as (_, client):
        client.start()
        assert client.follow([{"tau": 0.9 * FIRST}] * 1000)[-1]["robot_mode"] == Mode.USER_STOPPED
        assert client.reply() == MoveStatus.EMERGENCY and client.request_move() == MoveStatus.NOT_POSSIBLE
        assert client.ask(Request.RECOVER) == protocol.NOT_POSSIBLE
        wait_until(lambda: abs(client.fresh()["dq"][0]) < 0.01)


def test_a_stop_brakes_before_it_answers(client):
    start = client.start(Generator.JOINT_VELOCITY)["q_d"][0]
    moving = client.follow(ramp("dq", 5 * FIRST, 100)(None))[-1]
    assert client.ask(Request.SET_JOINT_IMPEDANCE, "7d", *[100.0] * 7) == protocol.NOT_POSSIBLE
    assert client.ask(Request.STOP_MOVE) == MoveStatus.PREEMPTED and client.reply() == 0
    end = client.fresh()
    assert end["robot_mode"] == Mode.IDLE and moving["q_d"][0] > start + 0.02
    assert end["q_d"][0] - moving["q_d"][0] == pytest.approx(moving["dq_d"][0] ** 2 / 20, rel=0.05)


def test_in_lockstep_a_run_does_not_depend_on_how_quick_the_program_is(monkeypatch):
    monkeypatch.setattr(emulator, "_SECONDS_TO_THINK", math.inf)

    def run(pause):
        with emulated() as franka:
            with Client(franka.host) as client:
                for torque in (0.5, -0.5):
                    time.sleep(pause)
                    client.start()
                    client.follow([{"tau": torque}] * 30 + [{"tau": 9.0}])
                    time.sleep(pause)
                    client.recover()
            wait_until(lambda: franka.robot.mode == "safe")
        return franka.loop.tick, franka.model.q.tolist()

    assert run(0.0) == run(0.05)


def test_the_hand_moves_grasps_nothing_and_stops():
    with emulated() as franka, Connection(franka.host, 1338) as hand:

        def state():
            hand.drain()
            return protocol.HAND_STATE.unpack(hand.udp.recv(100))[1:4]

        assert hand.greeting == (0, struct.pack("<H", 3))
        assert hand.ask(HandRequest.MOVE, "2d", 0.07, 0.1) == HandStatus.SUCCESS
        assert state() == pytest.approx((0.07, 0.08, False), abs=2e-4)
        assert hand.ask(HandRequest.MOVE, "2d", 0.09, 0.1) == HandStatus.FAIL
        hand.request(HandRequest.MOVE, "2d", 0.0, 0.001)
        assert hand.ask(HandRequest.STOP) == HandStatus.ABORTED and hand.reply() == HandStatus.SUCCESS
        assert hand.ask(HandRequest.GRASP, "5d", 0.04, 0.005, 0.005, 0.1, 20) == HandStatus.UNSUCCESSFUL
        assert state() == pytest.approx((0, 0.08, False), abs=2e-4)


def test_a_move_of_the_hand_that_meets_something_is_slow_to_give_up(tmp_path, monkeypatch):
    monkeypatch.setattr("rtsim.hardware.franka.hand._BLOCKED_CYCLES", 200)
    scene = write_scene(tmp_path, pose=AROUND_THE_BLOCK)
    with emulated(scene) as franka, Connection(franka.host, 1338) as hand:
        assert hand.ask(HandRequest.MOVE, "2d", 0.0, 0.1) == HandStatus.UNSUCCESSFUL
        assert franka.robot.time > 0.04 / 0.1 + 0.2 and franka.counts() == {"blocked": 1}


def test_it_serves_one_program_of_its_own_version_at_its_own_address():
    with emulated() as franka:
        for port, wrong, right in ((1337, 9, 10), (1338, 2, 3)):
            with Connection(franka.host, port, wrong) as old:
                assert (
                    old.greeting == (protocol.INCOMPATIBLE, struct.pack("<H", right)) and old.reply() is None
                )
        with Client(franka.host) as first, Client(franka.host) as second:
            assert (first.greeting[0], second.greeting[0]) == (0, None)
            assert first.ask(Request.GET_MODEL) == 0
            first.read()
            assert first.peer[0] == franka.host
        socket.create_server((new_host(), 1337)).close()  # which a listener on every address would prevent
    assert franka.counts() == {"version": 2, "busy": 1}


def test_bad_commands_move_nothing_and_are_counted(tmp_path):
    with connected(tmp_path) as (franka, client), socket.socket(type=socket.SOCK_DGRAM) as stranger:
        start = client.start()["q"]
        number = int(client.follow([{}])[-1]["message_id"])
        good, late = command_packet(number, tau=0.9), franka.counts().get("late", 0)
        stranger.bind((franka.host, 0))
        stranger.sendto(good, client.peer)
        for packet in (b"", good[:-1], good + b"\0", *[command_packet(number - 1, tau=0.9)] * 50):
            client.udp.sendto(packet, client.peer)
        for value in (math.nan, math.inf):
            assert not client.answer(tau=value * np.ones(7))["tau_J_d"].any()
        assert client.answer()["q"] == pytest.approx(start, abs=1e-9)
        assert franka.counts().get("late") - late == 50
        assert [franka.counts()[cause] for cause in ("malformed", "invalid")] == [3, 2] and franka.failures
        client.answer(tau=1e308)
        assert client.recover() == {"controller_torque_discontinuity"}


def test_random_requests_and_commands_are_survived(tmp_path):
    chance = random.Random(0)
    values = [0.0, 1.0, -1.0, 0.04, 1e308, -1e308, 5e-324, math.nan, math.inf, 100.0]

    def noise(size):
        if chance.random() < 0.3:
            return chance.randbytes(size)
        return struct.pack(
            f"<{size // 8}d", *chance.choices(values[: chance.randint(1, 10)], k=size // 8)
        ).ljust(size, b"\1")

    with emulated(write_scene(tmp_path)) as franka:
        for service in (protocol.ARM, protocol.HAND) * 20:  # streams that are cut, or make no sense
            with Connection(franka.host, service.port) as peer:
                request, size = chance.randrange(14), chance.choice([0, 11, 4000, 2**32 - 1])
                peer.tcp.sendall((service.header.pack(request, 0, size) + noise(9))[: chance.randint(1, 20)])
                with suppress(OSError):  # the robot may have hung up first
                    peer.tcp.shutdown(socket.SHUT_WR)
                assert peer.reply() is None
        assert franka.counts() == {"malformed": 40} and not franka.loop.has_begun

        with Client(franka.host) as client, Connection(franka.host, 1338) as hand:
            for _ in range(60):
                request = chance.choice([HandRequest.GRASP, HandRequest.MOVE])
                hand.request(request, f"{(size := protocol.HAND.bodies[request].size)}s", noise(size))
                request = chance.choice([Request.MOVE, *range(3, 10)])
                client.request(request, f"{(size := protocol.ARM.bodies[request].size)}s", noise(size))
                if (client.reply(), request) == (MoveStatus.STARTED, Request.MOVE):
                    assert client.ask(Request.STOP_MOVE) == MoveStatus.PREEMPTED and client.reply() == 0
            for _ in range(20):
                number = int(client.start(chance.choice(list(Generator)))["message_id"])
                client.udp.sendto(
                    struct.pack("<Q", number) + noise(304) + b"\1\0" + noise(56) + b"\0", client.peer
                )
                client.read()
                client.ask(Request.STOP_MOVE), client.reply()
                assert client.ask(Request.RECOVER) == 0
            assert all(np.isfinite(client.fresh()[name]).all() for name in protocol.STATE.names)
        assert franka.counts()["invalid"] > 10


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"joint3"', '"elbow"', "ends in 'joint3'"),
        ("0 -0.316 0", "0 -0.4 0", "joint3 is not a Franka's"),
        ('<axis xyz="0 0 1"/>', '<axis xyz="0 0 -1"/>', "joint1 is not a Franka's"),
    ],
)
def test_another_robot_is_refused(tmp_path, old, new, words):
    (tmp_path / "a.urdf").write_text((builtin_folder() / "fr3.urdf").read_text().replace(old, new))
    (tmp_path / "a.toml").write_text(
        '[[robot]]\nname = "a"\nurdf = "a.urdf"\nbase = "fixed"\npose.joint1 = 0.0'
    )
    with pytest.raises(Error, match=words):
        Emulator.adapt(Address("franka", "lo"), load_scene(tmp_path / "a.toml"))
