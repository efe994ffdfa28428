"""Options, signals, the controller's process and the status line, on a fake back end."""

import os
import pty
import signal
import termios

import pytest
from cli_support import ANSWER, FAKE, Command, is_running, python
from wire_support import PATIENCE, wait_until

from rtsim.server.port import Port

REPORT = ["--report", "report.json"]
STUBBORN_FAMILY = """
import os, signal, subprocess, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
print(os.getpid(), subprocess.Popen(["sleep", "300"]).pid, flush=True)
time.sleep(300)
"""


@pytest.fixture
def rtsim(tmp_path_factory):
    return Command(FAKE, tmp_path_factory.mktemp("cli"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--duration", "nan"], "above zero"),
        (["--duration", "0"], "above zero"),
        (["--speed", "-1"], "above zero"),
        (["--speed", "inf"], "above zero"),
        (["--speed", "2", "--lockstep"], "no clock"),
        (["--overrun", "ignore"], "catch-up"),
        (["--priority", "100"], "--priority"),
        (["--report", "missing/report.json"], "cannot write"),
        (["--report", "."], "cannot write"),
        (["--report", "scene"], "overwrite"),
        (["--controller", "no-such-program --flag"], "no-such-program"),
        (["--controller", "'unclosed"], "quotation"),
        (["--controller", " "], "needs a command"),
        (["--endpoint", "nowhere"], "neither"),
        (["--endpoint", "ipc://missing/folder/s"], "cannot listen"),
    ],
)
def test_a_bad_option_exits_2_before_anything_loads(rtsim, options, message):
    result = rtsim("run", "scene", *options)
    assert result.returncode == 2
    assert message in result.stderr
    assert "loading" not in result.stderr


def test_an_address_in_use_exits_2_before_anything_loads(rtsim):
    with Port(rtsim.endpoint):
        result = rtsim("run", "scene", *REPORT)
    assert (result.returncode, "in use" in result.stderr, "loading" in result.stderr) == (2, True, False)
    assert not list(rtsim.folder.iterdir())


@pytest.mark.parametrize("pace", [["--lockstep"], ["--speed", "2", "--endpoint", "tcp://127.0.0.1:*"]])
def test_a_run_with_a_controller_passes_and_reports(rtsim, pace):
    result = rtsim("run", "scene", "--duration", "0.25", *pace, *python(ANSWER), *REPORT)
    report = rtsim.report()
    assert (result.returncode, report["passed"], report["end_reason"]) == (0, True, "duration")
    assert (report["ticks"], report["sim_time"], report["checks"]) == (250, 0.25, [])
    assert report["robots"]["bot"]["commands"] == report["commands"]
    for key in ("lateness_us", "step_us", "round_trip_us"):
        assert list(report[key]) == ["p50", "p99", "p999", "max"]
        assert list(report[key].values()) == sorted(report[key].values())
    assert "PASSED" in result.stdout
    assert "\x1b" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("code", "options", "status"),
    [
        ("pass", [], 1),
        (ANSWER.replace("            told = True", "            break"), [], 0),
        ("pass", ["--duration", "5"], 1),
        ("raise SystemExit(3)", [], 1),
        ("import rtsim; rtsim.connect().close(); raise SystemExit(3)", ["--lockstep"], 1),
    ],
)
def test_the_run_ends_when_the_controller_does(rtsim, code, options, status):
    result = rtsim("run", "scene", *options, *python(code), *REPORT)
    assert (result.returncode, rtsim.report()["passed"]) == (status, status == 0)
    assert ("status 3" in result.stdout) == ("3" in code)


@pytest.mark.parametrize(
    ("number", "options", "status"),
    [(signal.SIGINT, [], 0), (signal.SIGTERM, ["--duration", "500"], 1), (signal.SIGHUP, ["--lockstep"], 0)],
)
def test_a_signal_ends_the_run_cleanly(rtsim, number, options, status):
    with rtsim.started("run", "scene", *options, *python(ANSWER), *REPORT) as process:
        assert process.stdout.readline() == "driving\n"
        process.send_signal(number)
        _, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, rtsim.report()["end_reason"]) == (status, "interrupted")
    assert rtsim.report()["ticks"] > 0
    assert "Traceback" not in errors


def test_an_interrupt_while_loading_still_writes_the_report(rtsim):
    with rtsim.started("run", "slow", *REPORT) as process:
        assert process.stderr.readline() == "loading\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE)[1] == ""
    assert (process.returncode, rtsim.report()["ticks"], rtsim.report()["passed"]) == (1, 0, False)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_controller_and_its_children_never_outlive_the_run(rtsim, number):
    with rtsim.started("run", "scene", *python(STUBBORN_FAMILY)) as process:
        family = process.stdout.readline().split()
        assert [is_running(pid) for pid in family] == [True, True]
        process.send_signal(number)
        wait_until(lambda: not any(map(is_running, family)))


def test_closed_output_does_not_change_the_verdict(rtsim):
    quiet = ANSWER.replace("print(", "dict(a=")
    with rtsim.started("run", "scene", "--lockstep", "--duration", "0.01", *python(quiet)) as process:
        process.stdout.close()
        assert process.wait(PATIENCE) == 0


def test_refused_real_time_settings_are_a_note_and_the_run_goes_on(rtsim):
    result = rtsim("run", "scene", "--cpu", "8000", "--lockstep", "--duration", "0.01", *python(ANSWER))
    assert (result.returncode, "cannot pin" in result.stderr) == (0, True)


def test_the_status_line_shows_on_a_terminal_and_a_blocked_one_stalls_nothing(rtsim):
    screen, terminal = pty.openpty()
    # This controller ends the run 1,000 ticks after it sees the file, however the terminal is doing.
    controller = """
import os, rtsim
with rtsim.connect() as robot:
    left = 1000
    for sensors in robot:
        robot.send(tau=0)
        if not (left := left - os.path.exists("blocked")):
            break
"""
    with rtsim.started("run", "scene", *python(controller), *REPORT, stderr=terminal) as process:
        shown = b""
        while b"active" not in shown:
            shown += os.read(screen, 1000)
        termios.tcflow(terminal, termios.TCOOFF)  # as Ctrl-S does
        (rtsim.folder / "blocked").touch()
        assert process.wait(PATIENCE) == 0
    os.close(screen)
    os.close(terminal)
    assert rtsim.report()["ticks"] >= 1000
