"""What every emulation gets from the run behind it, shown on a made-up family."""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
import toy_family
from cli_support import REAL, Command, is_running
from pytest import approx
from wire_scenes import wheel_scene

import rtsim
from rtsim.base.errors import UsageError
from rtsim.hardware import Address
from rtsim.hardware.emulated import Emulated
from rtsim.recording.reader import Reader
from rtsim.run.controller import parse_command
from rtsim.run.emulation import emulated_robot
from rtsim.run.options import RunOptions, recording
from rtsim.run.run import Run
from rtsim.run.vendor import Vendor, kept_apart
from rtsim.scene.loading import load_scene
from rtsim.tick.timing import Timing
from rtsim.workflows.replay.simulate import Replay

SLOW = '[[check]]\nname = "slow"\nsignal = "wheel.dq.axle"\nmax = 0.1001'


def has_private_networks():
    code = "import rtsim.base.private as p; exit(bool(p.why_not_private()))"
    return not subprocess.run([sys.executable, "-m", "rtsim.base.private", "lo", "-c", code]).returncode


@pytest.fixture(scope="session")
def private():
    if not has_private_networks():
        pytest.skip("this machine gives no private network")


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", toy_family.install(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)


@pytest.fixture
def real_robot():
    """It has the very port that the program wants, on this machine's own network."""
    with socket.socket(type=socket.SOCK_DGRAM) as robot:
        robot.bind(("127.0.0.1", 0))
        robot.setblocking(False)
        yield "{}:{}".format(*robot.getsockname())
        with pytest.raises(BlockingIOError):
            robot.recv(64)


def make_run(scene, *deeds, lockstep=True, config=None, record=None):
    address = Address("toy", toy_family.free_interface(), config=config)
    options = RunOptions(
        timing=Timing(0.2, lockstep),
        interactive=True,
        controller=parse_command(toy_family.program(address.interface, *deeds)),
        recording=recording(record, None, None),
    )
    calm = SimpleNamespace(received=False, raising=nullcontext)
    return Run(lambda: emulated_robot(load_scene(scene), address, lockstep=lockstep), options, calm)


def angle(report):
    return report["models"]["wheel"]["q"][0]


def after(seconds, acceleration=2.0, coasting=0.0):
    """The wheel's angle, by semi-implicit Euler."""
    return approx(acceleration * seconds * ((seconds + 0.001) / 2 + coasting))


def test_lockstep_waits_for_each_answer_and_delays_it_by_the_link(tmp_path):
    link = "link = { command = { delay = 0.03 }, sensor = { delay = 0.02 } }"
    scene = wheel_scene(tmp_path, link)
    first, again = (make_run(scene).execute() for _ in range(2))
    assert first["passed"] and first["state_hash"] == again["state_hash"]
    # The first command starts time. The answers to the states of the last 0.05 s are still in flight.
    assert first["commands"]["received"] == 1 + 14
    assert angle(first) == after(0.2)


def test_a_tick_that_changes_the_robots_rate_is_told_of(tmp_path):
    warnings = make_run(wheel_scene(tmp_path, top="dt = 0.004")).execute()["warnings"]
    assert "the toy's cycle of 0.01 s is no multiple of dt, so it acts as 0.008 s" in warnings


def test_real_time_counts_each_cause_in_the_report(tmp_path):
    report = make_run(wheel_scene(tmp_path, "watchdog = 10"), "cut", lockstep=False).execute()
    assert report["robots"]["wheel"]["emulation"] == {"invalid": 0, "latched": 0, "cut": 2, "odd": 0}
    assert report["failures"][0].startswith("commands for wheel were cut short, the first at")
    assert "2 commands were cut short" in report["warnings"]
    assert report["wall_time"] >= 0.199 and angle(report) == after(0.2)


def test_a_cause_that_a_plugin_has_no_words_for_counts_all_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(toy_family.Toy, "causes", {})
    report = make_run(wheel_scene(tmp_path), "cut", "odd").execute()
    assert report["robots"]["wheel"]["emulation"] == {"invalid": 0, "latched": 0, "cut": 2, "odd": 2}
    assert report["failures"][0].startswith("commands for wheel had the fault 'cut', the first at")
    assert "2 commands had the fault 'odd'" in report["warnings"]


@pytest.mark.parametrize(("rows", "passes"), [([[2], [0], [0], [0], [0]], True), ([2.0], False)])
def test_a_plugins_command_is_not_spread_over_rows_or_joints(tmp_path, monkeypatch, rows, passes):
    command = Emulated.command
    monkeypatch.setattr(Emulated, "command", lambda robot, given: command(robot, rows))
    report = make_run(wheel_scene(tmp_path)).execute()
    assert report["passed"] == passes
    assert angle(report) == after(0.2) if passes else "shape (1,), not (5, 1)" in report["failures"][0]


def test_a_program_that_leaves_is_damped_and_replays_with_the_emulations_physics(tmp_path):
    scene = wheel_scene(tmp_path, "safe_kd = 0")
    (config := tmp_path / "toy.toml").write_text("armature = 1.0")
    report = make_run(scene, "leave", config=config, record=tmp_path / "run.mcap").execute()
    assert report["failures"] == ["the controller of wheel said bye at 0.05 s, and no other took over"]
    assert angle(report) == after(0.05, 2.0 / (1.0 + 1.0), coasting=0.15)
    config.unlink()
    replay = Replay(Reader(tmp_path / "run.mcap"), None, lambda: None)
    assert replay.run() and replay.difference is None and replay.steps == 200


def test_a_command_in_flight_is_void_once_its_program_has_left(tmp_path):
    scene = wheel_scene(tmp_path, "safe_kd = 0\nlink = { command = { delay = 0.03 } }")
    assert angle(make_run(scene, "leave").execute()) == after(0.05, coasting=0.15)


def test_the_firmwares_own_commands_hide_no_dead_program_and_replay(tmp_path):
    file = tmp_path / "run.mcap"
    report = make_run(wheel_scene(tmp_path, "safe_kd = 0"), "firmware", record=file).execute()
    assert report["failures"] == ["the watchdog of wheel tripped"]
    assert angle(report) == after(0.04 + 0.1, coasting=0.06)
    replay = Replay(Reader(file), None, lambda: None)
    assert replay.run() and replay.difference is None


def test_a_reset_starts_the_emulation_again(tmp_path):
    run = make_run(wheel_scene(tmp_path))

    def reset_once(loop):
        if loop.tick == 50 and not loop.statistics.resets:
            loop.reset()
            loop.ticks_to_go = 1000

    def prepare(loop, pid):
        loop.supervisors.append(reset_once)
        loop.ticks_to_go = 50

    with run.assembled(None):
        end, statistics = run.serve(run.backend, run.options.timing, prepare)
        assert end.reason == "duration" and statistics.resets == [approx(0.05)]
        assert run.backend.sim["wheel"].dq[0] == approx(2 * 0.15)


def test_a_soak_serves_each_episode_in_a_private_network(tmp_path, private, real_robot):
    (tmp_path / "toy.toml").write_text("armature = 1.0")
    result = Command(REAL, tmp_path)(
        *("soak", wheel_scene(tmp_path), "--as", "toy", "--interface", real_robot, "--config", "toy.toml"),
        *("--controller", toy_family.program(real_robot, "odd"), "--lockstep", "--report", "report.json"),
        *("--duration", "0.3", "--episode", "0.1"),
    )
    report = json.loads((tmp_path / "report.json").read_text())
    assert result.returncode == 0, result.stdout + result.stderr
    assert [angle(each) for each in report["episodes"]] == [after(0.1, 1.0)] * 3
    assert report["robots"]["wheel"]["emulation"]["odd"] == 6 and "6 commands were odd" in result.stderr


def test_margins_in_lockstep_on_two_workers_that_want_one_port(tmp_path, private, real_robot):
    command, scene = Command(REAL, tmp_path), wheel_scene(tmp_path, "watchdog = 0.05\nsafe_kd = 0")
    (tmp_path / "toy.toml").write_text("armature = 1.0")
    result = command(
        *("margin", scene, "--config", "toy.toml", "--as", "toy", "--interface", real_robot),
        *("--controller", toy_family.program(real_robot), "--duration", "0.2", "--workers", "2"),
        *("--search", "delay", "--contact", "one-step,gauss-seidel", "--report", "report.json"),
        *("--tolerance", "0.001"),
    )
    assert result.returncode == 0, result.stdout + result.stderr
    # The second command is sent at 0.01 s, and must come by the watchdog's time.
    found = [(row["survives"], row["fails"], row["remark"]) for row in command.report()["margins"]]
    assert found == [(0.04, 0.041, "")] * 2
    # The torque is off for the one tick from the trip to the second command.
    assert angle(command.report()["margins"][0]["run"]) == approx(1.0 * 0.2**2 / 2, rel=0.02)


def test_a_failure_in_real_time_counts_only_if_the_machine_kept_the_time(tmp_path, private, real_robot):
    command = Command(REAL, tmp_path)
    (stalls := tmp_path / "stalls").write_text("6")
    command.environment["STALLS"] = str(stalls)
    result = command(
        *(
            "sweep",
            wheel_scene(tmp_path, "watchdog = 10", SLOW),
            "--as",
            "toy-free",
            "--interface",
            real_robot,
        ),
        *("--controller", toy_family.program(real_robot), "--duration", "0.1", "--report", "report.json"),
        *("--set", "seed=1,2"),
    )
    assert "in real time" in result.stderr
    unjudged, judged = sorted(command.report()["runs"], key=lambda run: run["state_hash"] is not None)
    assert unjudged["state_hash"] is None and "did not hold real time in 5" in unjudged["failures"][0]
    if judged["state_hash"] is not None:  # unless this machine stalls as often by itself
        assert judged["disturbed_attempts"] >= 1 and "the check 'slow' failed" in judged["failures"][0]


def test_pytest_gives_a_program_the_address_that_it_has_built_in_and_ends_its_strays(
    rtsim_run, tmp_path, private
):
    scene, place = wheel_scene(tmp_path, "watchdog = 10"), "192.0.2.1:1337"
    (stray := tmp_path / "pid").touch()
    program = toy_family.program(place, "stray", str(stray))
    report = rtsim_run(scene, program, duration=0.1, as_="toy", interface=place)
    assert angle(report) == after(0.1) and report["lateness_us"]["max"] == 0
    assert not is_running(int(stray.read_text()))


def test_what_could_reach_a_real_robot_is_refused(tmp_path, monkeypatch):
    def enter(interface, **options):
        with kept_apart(Vendor(Address("toy", str(interface)), **options)):
            pass

    with pytest.raises(UsageError, match=r"no private network .*--shared"):
        enter("lo")
    monkeypatch.setenv("RTSIM_PRIVATE", f"{os.getpid()}:")
    (port := tmp_path / "ttyUSB0").touch()
    for interface in (port, f"slcan:{port}", "pcan:PCAN_USBBUS1"):
        with pytest.raises(UsageError, match="may lead to a real robot"):
            enter(interface)
    enter(port, is_shared=True)
    monkeypatch.chdir(tmp_path)
    enter("slcan:new")
    with pytest.raises(UsageError, match="needs a program"):
        rtsim.run_scene("arm", lambda robot, sensors: {}, duration=1, as_="toy", interface="lo")
    with pytest.raises(UsageError, match="go with --as"):
        rtsim.run_scene("arm", "true", duration=1, interface="lo")


def test_runs_on_one_path_take_turns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    order, waits = [], threading.Event()
    monkeypatch.setattr("rtsim.run.vendor.note", lambda text: waits.set())

    def second():
        with kept_apart(Vendor(Address("toy", "slcan:./bus"), is_shared=True)):
            order.append("second")

    with kept_apart(Vendor(Address("toy", str(Path.cwd() / "bus")), is_shared=True)):
        (thread := threading.Thread(target=second)).start()
        assert waits.wait(30)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]
