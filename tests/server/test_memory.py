"""The robot's end of shared memory, against a controller that writes whatever it likes there."""

import fcntl
import os
import stat

import numpy as np
import pytest
from wire_scenes import converse, sensors_in, serving_scene, wheel_scene
from wire_support import PEERS, pack, serving, unpack, wait_until

LOSSY = """
link.sensor = { delay = 0.002, jitter = 0.003, loss = 0.1, reorder = 0.1 }
link.command = { delay = 0.001, jitter = 0.002, loss = 0.1, burst = 0.003, reorder = 0.1 }
"""


@pytest.mark.parametrize("link", ["", LOSSY])
@pytest.mark.parametrize("period", [0.001, 0.003])
def test_lockstep_gives_the_same_run_on_both_wires(tmp_path, link, period):
    def spring(sensor):
        return {"tau": pack(5 - 100 * unpack(sensor["q"])[0] + sensor["seq"] % 7), "kd": pack(1.0)}

    reports, packets = [], []
    for wire in PEERS:
        with serving_scene(wheel_scene(tmp_path, link), lockstep=True, duration=0.3) as run:
            packets.append(sensors_in(converse(run, spring, wire, period=period)))
            reports.append(run.join())
        assert reports[-1]["passed"] and reports[-1]["robots"]["wheel"]["transport"] == wire
    assert reports[0]["state_hash"] == reports[1]["state_hash"]
    assert [each for each in packets[0] if each in packets[1]] == packets[1]  # less those that were overtaken
    assert link or packets[0] == packets[1]


def joined(run):
    peer = run.peer(wire="memory")
    peer.hello()
    return peer, peer.expect("sensor")["seq"], peer.words[peer.words[2] :]


def test_a_half_written_frame_moves_nothing_until_it_is_whole():
    with serving(lockstep=True) as run:
        peer, seq, frame = joined(run)
        frame[:6] = 1, seq, 1, 1, *np.array([5.0, 5.0]).view(np.int64)
        for number in range(3):
            peer.send("ping", id=number)
            peer.expect("pong", id=number)
        assert run.backend.steps == 0 and not run.backend.robots[0].command.any()
        frame[0] = 2
        assert unpack(peer.expect("sensor")["tau"]) == [5, 5]


def test_a_command_waits_for_the_hello_that_came_before_it():
    with serving(lockstep=True) as run:
        peer, seq, frame = joined(run)
        frame[:4] = 2, seq, 2, 0
        peer.send("ping", id=1)
        assert peer.expect("pong") and run.backend.steps == 0
        peer.hello()
        assert peer.expect("sensor")["seq"] == seq + 1


def test_garbage_in_all_of_the_memory_never_becomes_a_command_that_breaks_the_rules():
    draw, commands = np.random.default_rng(3), []
    with serving() as run:
        run.backend.robots[0].drive = lambda command: commands.append(command.copy())
        peer, _, frame = joined(run)
        for turn in range(1, 300):
            heard = run.loop.sessions[0].record.counts.heard
            garbage = draw.integers(-(2**63), 2**63, len(peer.words))
            garbage[-len(frame)] = 2 * turn - 1
            peer.words[:] = garbage
            frame[1:3] = run.loop.sessions[0].record.newest, 0
            frame[0] += 1
            wait_until(lambda: run.loop.sessions[0].record.counts.heard > heard, interval=0)  # noqa: B023
        report = run.stop()
    assert 0 < len(commands) < 290 and all(
        np.isfinite(each).all() and (each[3:] >= 0).all() for each in commands
    )
    assert not report["passed"] and any("invalid command" in each for each in report["failures"])


def test_the_memory_has_no_name_is_its_owners_alone_and_cannot_be_shrunk():
    with serving(lockstep=True) as run:
        peer = joined(run)[0]
        facts = os.fstat(peer.descriptor)
        assert (facts.st_nlink, stat.S_IMODE(facts.st_mode), facts.st_uid) == (0, 0o600, os.geteuid())
        for change in (
            lambda: os.ftruncate(peer.descriptor, 8),
            lambda: fcntl.fcntl(peer.descriptor, fcntl.F_ADD_SEALS, 8),
        ):
            with pytest.raises(PermissionError):
                change()


@pytest.mark.parametrize("token", ["0" * 32, "../x", "", "é" * 32, "0" * 5000])
def test_a_controller_that_cannot_have_memory_goes_on_over_zeromq(token):
    with serving(lockstep=True) as run:
        peer = run.peer()
        assert peer.hello(memory=token).get("transport", "zmq") == "zmq"
        peer.drive_until("active")


def test_a_listener_of_another_user_gets_no_memory(monkeypatch):
    monkeypatch.setattr("rtsim.server.memory.user_of_unix_peer", lambda connection: os.geteuid() + 1)
    with serving(lockstep=True) as run:
        peer = run.peer(wire="memory")
        peer.send("hello", protocol=1)
        assert b"memory" not in peer.socket.recv()
        with peer.listener.accept()[0] as doorbell:
            assert doorbell.recv(1) == b""
