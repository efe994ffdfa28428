"""The interaction channel of `rtsim run`, from another process."""

import signal
from contextlib import closing

import numpy as np
import pytest
from cli_support import ANSWER, FAKE, LONGEST_RUN, REAL, Command, python
from interaction_support import WALL
from recording_support import replayed, sled_scene
from scenes import BRICK, DT, G, write_scene
from wire_support import Peer, wait_until

import rtsim
from rtsim.interaction import attach


def drag(device, speed, press):
    """It speaks the documented packets, and shares no code with rtsim. Returns every reaction."""
    device.send("hello", protocol=1, timeout=60)
    device.send("grab", model="it", stiffness=2000)
    reactions = [device.expect("reaction")]
    while (time := reactions[-1]["time"] - reactions[0]["time"]) < 1.5:
        if not device.socket.poll(0):
            device.send("move", position=[speed * time, press, 0.025], velocity=[speed, 0, 0])
        reactions.append(device.expect("reaction"))
    return (np.array([each[key] for each in reactions]) for key in ("seq", "force", "position"))


def test_a_device_drags_a_box_along_a_wall_and_feels_what_mechanics_predicts(tmp_path):
    path = write_scene(tmp_path, object=[BRICK, WALL], ground={"friction": 0.5})
    command, channel = Command(REAL, tmp_path), f"ipc://{tmp_path}/channel"
    options = ["--interactive", "--channel", channel, "--record", "run.mcap", "--report", "report.json"]
    with command.started("run", path, *options) as process:
        with closing(Peer(channel, rcvtimeo=1000 * LONGEST_RUN, linger=0)) as device:
            seq, force, position = drag(device, speed=0.2, press=0.01)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=LONGEST_RUN)
    assert (np.diff(seq) == 1).all() and np.abs(force).max() < 60
    assert np.abs(position[:, 1:] - [0, 0.025]).max() < 1e-3
    # A device that the machine stalls jerks the box, so the friction is taken from the work that it does.
    steps, force = np.diff(position[:, 0])[500:], force[501:]
    energy = 0.5 * (steps[[0, -1]] / DT) ** 2
    friction = (-force[:, 0] @ steps - np.diff(energy)[0]) / np.abs(steps).sum()
    assert np.median(force[:, 1]) == pytest.approx(-2000 * 0.01, rel=0.01)
    assert friction == pytest.approx(0.5 * G + 0.3 * 2000 * 0.01, rel=0.02)
    report = command.report()
    assert report["passed"] and replayed(tmp_path / "run.mcap").backend.sim.state_hash == report["state_hash"]


def test_a_failure_after_a_reset_reaches_the_page(tmp_path):
    check = {"signal": "sled.position.x", "max": 0.2}
    path, command = sled_scene(tmp_path, {"watchdog": 600.0}, check=[check]), Command(REAL, tmp_path)
    options = ["--interactive", "--html", "page.html", "--report", "report.json", *python(ANSWER)]
    with command.started("run", path, *options) as process:
        with attach(command.endpoint, timeout=LONGEST_RUN) as run:
            wait_until(lambda: run.frame().health.time > 0.1)
            run.reset()
            run.push("sled", [100, 0, 0], duration=5)
        out, err = process.communicate(timeout=LONGEST_RUN)
    assert process.returncode == 1 and "Traceback" not in err and "1 reset, 1 push" in out
    report = command.report()
    assert report["end_reason"] == "check" and report["sim_time"] > report["checks"][0]["time"] + 0.1
    assert "sled.position.x" in (tmp_path / "page.html").read_text()


def test_a_plain_run_is_found_from_its_endpoint_and_a_killed_one_is_missed(tmp_path):
    command = Command(FAKE, tmp_path)
    with command.started("run", "scene") as process, attach(command.endpoint, timeout=LONGEST_RUN) as run:
        assert run.endpoint.startswith("ipc://") and run.frame().robots["bot"].mode == "waiting"
        process.kill()
        process.wait()
        with pytest.raises(rtsim.Error, match="was lost"):
            run.frame()
    with pytest.raises(rtsim.Error, match="no run answers"):
        attach(command.endpoint, timeout=0.1)


def test_the_channel_is_not_opened_to_the_network_without_keys(tmp_path):
    result = Command(FAKE, tmp_path)("run", "scene", "--channel", "tcp://lo:*")
    assert result.returncode == 2 and "--key" in result.stderr
