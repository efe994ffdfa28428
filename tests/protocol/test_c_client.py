"""The C client, from C++, and the C controller on the built-in quadruped."""

import platform
import signal

import msgpack
import pytest
import zmq
from c_support import build_program, c_build, finished, started  # noqa: F401
from controller_helpers import heading, scene_file
from wire_scenes import serving_scene
from wire_support import PATIENCE, FakeBackend, FakeRobot, pack, serving, skip_without_ipv6, wait_until

from rtsim.protocol import keys
from rtsim.protocol.endpoints import ANY_FREE_PORT
from rtsim.run.access import access


@pytest.fixture(scope="module")
def trot(c_build):  # noqa: F811
    return c_build / "trot"


@pytest.fixture(scope="module")
def probe(c_build):  # noqa: F811
    if platform.libc_ver()[0] != "glibc":
        pytest.skip("counting allocations needs glibc")
    return build_program(c_build, "probe")


@pytest.mark.usefixtures("both_wires")
def test_cpp_reads_and_sends_packets_and_its_loop_allocates_nothing(probe):
    with serving(FakeBackend(FakeRobot(joints=40)), lockstep=True, duration=2.5) as run:
        status, lines, _ = finished(run.endpoint, probe, "600")
        report = run.join()
    assert (status, lines[0]) == (0, "bot j1 0.001 2 9 9 0 3")
    while_starting, in_the_loop = map(int, lines[-1].split())
    assert (while_starting > 0, in_the_loop) == (True, 0)
    assert report["commands"] == {"received": 2500, "rejected": 0, "late": 0}
    assert run.backend.robots[0].readings.dq[0] == pytest.approx(sum(range(2500)) * 0.001)


@pytest.mark.usefixtures("both_wires")
def test_after_a_pause_the_next_packet_is_the_newest(probe):
    with (
        serving(FakeBackend(FakeRobot(joints=100)), speed=10) as run,
        started(run.endpoint, probe, "50") as process,
    ):
        process.stdout.readline()
        paused_at = int(process.stdout.readline())
        wait_until(lambda: run.backend.steps > 8000)  # more than all the queues hold
        print(file=process.stdin, flush=True)
        assert paused_at < 8000 <= int(process.stdout.readline())


@pytest.mark.parametrize(
    ("own", "robot", "message"),
    [
        ("good", "robot", ""),
        ("bad", "robot", "does not allow"),
        ("good", "bad", "another key"),
        (None, None, "RTSIM_KEY"),
    ],
)
def test_only_the_right_keys_get_in(probe, tmp_path, own, robot, message):
    for name in ("robot", "good", "bad"):
        keys.make_keys(tmp_path / name)
    files = {"RTSIM_KEY": tmp_path / f"{own}.key_secret", "RTSIM_ROBOT_KEY": tmp_path / f"{robot}.key"}
    given = access(tmp_path / "robot.key_secret", [tmp_path / "good.key"], False)
    with serving(lockstep=True, duration=0.1, access=given) as run:
        status, _, errors = finished(run.endpoint, probe, "1", **(files if own else {}))
    assert (status, run.backend.steps, message in errors) == ((1, 0, True) if message else (0, 100, True))


WELCOME = {"type": "robot", "protocol": 1, "name": "r", "dt": 0.001, "period": 0.001, "joints": ["a", "b"]}
WELCOME |= {key: [] for key in ("imus", "force_sensors", "axes", "buttons")}
WELCOME |= {key: pack(0, 0) for key in ("lower", "upper", "effort")}


@pytest.mark.parametrize(
    ("replies", "message"),
    [
        ([msgpack.packb(WELCOME)[:-3]], "malformed"),
        ([b"\xdf\x80\x00\x00\x00"], "malformed"),
        ([b"\x81\xa1x\xdd\xff\xff\xff\xff"], "malformed"),
        ([msgpack.packb(WELCOME | {"x": bytes(1 << 20)})], "too large"),
        ([msgpack.packb(WELCOME | {"joints": ["j"] * 129})], "RTSIM_MOST_NAMES"),
        ([msgpack.packb(WELCOME | {"protocol": 2})], "another protocol"),
        ([msgpack.packb({"type": "error", "code": "busy", "message": "%s taken"})], "refuses: %s taken"),
        ([msgpack.packb(WELCOME), msgpack.packb({"type": "sensor", "seq": 0, "q": pack(1)})], "does not fit"),
        ([msgpack.packb(WELCOME | {"new": {"keys": [1]}})], "without a bye"),
    ],
    ids=range(9),
)
def test_a_broken_robot_gives_an_error(probe, replies, message):
    with zmq.Context() as context, context.socket(zmq.ROUTER) as socket:
        socket.bind(ANY_FREE_PORT)
        with started(socket.last_endpoint.decode(), probe, "1") as process:
            peer, _ = socket.recv_multipart()
            for reply in replies:
                socket.send_multipart([peer, reply])
            socket.close(linger=5000)
            errors = process.communicate(timeout=PATIENCE)[1]
    assert (process.returncode, message in errors) == (1, True), errors


def test_it_connects_over_ipv6(probe):
    skip_without_ipv6()
    with serving(
        FakeBackend(FakeRobot(joints=40)), endpoint="tcp://[::1]:*", lockstep=True, duration=0.01
    ) as run:
        assert finished(run.endpoint, probe, "600")[0] == 0
        assert run.join()["commands"]["received"] == 10


def trotted(trot, folder, text, duration, *arguments):
    scene = scene_file(folder, "quadruped")
    scene.write_text(scene.read_text() + text)
    with serving_scene(scene, lockstep=True, duration=duration) as run:
        assert finished(run.endpoint, trot, *arguments)[0] == 0
        report = run.join()
    assert report["passed"] and report["models"]["quadruped"]["position"][2] == pytest.approx(0.33, abs=0.02)
    return report["models"]["quadruped"]


@pytest.mark.parametrize(
    "link",
    ["", "[robot.link]\nsensor.delay = 0.005\ncommand = { jitter = 0.005, loss = 0.2 }"],
    ids=["ideal", "poor"],
)
def test_the_c_controller_trots_straight(trot, tmp_path, link):
    model = trotted(trot, tmp_path, link, 5.0)
    assert model["position"][:2] == pytest.approx([0.3 * 4.5, 0.0], abs=0.25)


def test_the_c_controller_steers_by_the_remote(trot, tmp_path):
    model = trotted(trot, tmp_path, "[[robot.remote.event]]\ntime = 1.0\naxes.rx = -0.5", 4.0)
    assert heading(model["orientation"]) == pytest.approx(0.4 * 3, abs=0.1)


def test_the_c_controller_says_bye_at_a_signal_and_refuses_another_robot(trot, tmp_path):
    with (
        serving_scene(scene_file(tmp_path, "quadruped"), lockstep=True) as run,
        started(run.endpoint, trot) as process,
    ):
        wait_until(lambda: run.loop.statistics.ticks > 100)
        process.send_signal(signal.SIGTERM)
        assert (process.wait(PATIENCE), run.join()["end_reason"]) == (0, "bye")
    with serving() as run:
        assert finished(run.endpoint, trot) == (2, [], "trot: bot has no joint named FL_hip_joint\n")
        assert finished(run.endpoint, trot, "--speed", "nan")[0] == 2
