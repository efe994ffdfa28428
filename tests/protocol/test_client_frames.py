"""The Python client against a scripted robot: frames as the manual lays them out, and broken ones."""

import math
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_robot import (
    CONTROLLER_SLEEPS,
    COUNT,
    NOTICES,
    ROBOT_SLEEPS,
    WELCOME,
    memory_robot,
    sensor_packet,
)
from wire_support import PATIENCE, pack, wait_until

import rtsim
from rtsim.protocol import client, mailbox
from rtsim.protocol.commands import RowPacker


@pytest.fixture(autouse=True)
def no_catching_up(monkeypatch):
    """A scripted robot does not answer pings, however long a busy machine makes a test pause."""
    monkeypatch.setattr(client, "_LONG_GAP_SECONDS", math.inf)


@contextmanager
def connected(transport="memory", welcome=None, **flaws):
    with memory_robot() as mock, ThreadPoolExecutor(1) as pool:
        pending = pool.submit(rtsim.connect, mock.endpoint, transport=transport, timeout=PATIENCE)
        if transport == "memory" and welcome is None:
            mock.welcome(**flaws)
        else:
            mock.receive()
            mock.send(welcome or WELCOME)
        with pending.result() as robot:
            try:
                yield mock, robot, pool
            finally:
                if mock.words is not None:
                    mock.bell.close()


@pytest.mark.parametrize(("transport", "weak"), [("zmq", False), ("memory", False), ("memory", True)])
def test_a_packet_is_the_same_on_both_wires_and_never_changes(transport, weak, monkeypatch):
    monkeypatch.setattr(mailbox, "WEAKLY_ORDERED", weak)
    with connected(transport) as (mock, robot, _):
        assert (robot.transport, robot.sensors) == (transport, {"far": "rays", "sole": "contact_sensor"})
        seen = []
        for seq in (100, 200):
            mock.publish(seq) if transport == "memory" else mock.send(sensor_packet(seq))
            seen.append(next(robot))
            robot.send(tau=0)
    seen[1].q[:] = seen[1]["far"][:] = 0
    for first in (seen[0], pickle.loads(pickle.dumps(seen[0]))):
        head = first.seq, first.time, first.episode, first.mode, first.reason, first.ack, first.buttons
        assert (*head, first.latched) == (100, 0.5, 3, "safe", "stop", -1, 5, True)
        assert (first.imu.shape, first.wrench.shape) == ((1, 10), (1, 6))
        arrays = first.q, first.dq, first.tau, first.imu[0], first.wrench[0], first.axes
        assert np.concatenate([*arrays, first["sole"], first.sensors["far"]]).tolist() == [
            *range(100, 100 + COUNT)
        ]
    assert (list(first.sensors), "far" in first, "near" in first) == (["far", "sole"], True, False)
    with pytest.raises(KeyError, match="no sensor 'near'; it has far, sole"):
        first["near"]


def test_an_old_robot_has_neither_memory_nor_a_table():
    old = {key: value for key, value in WELCOME.items() if key != "sensors"}
    with connected(welcome=old) as (mock, robot, _):
        mock.send({key: value for key, value in sensor_packet(7).items() if key != "sensors"})
        assert (robot.transport, dict(next(robot).sensors)) == ("zmq", {})
        robot.send(tau=1)
        assert mock.receive() == {"type": "command", "seq": 7, "tau": pack(1, 1)}


@pytest.mark.parametrize("flaw", [{"q": pack(1), "dq": pack(1, 2, 3)}, {"sensors": pack(1)}])
def test_a_packet_that_does_not_fit_is_not_misread(flaw, caplog):
    with connected("zmq") as (mock, robot, _):
        mock.send(sensor_packet(9) | flaw)
        mock.send(sensor_packet(1))
        assert next(robot).seq == 1
    assert "do not fit" in caplog.text


def test_a_command_frame_counts_hellos_and_rings_a_sleeping_robot():
    with connected() as (mock, robot, _):
        mock.publish(4)
        next(robot)
        robot.send(q=[1, 2], kp=3, kd=np.array([4.0, 5.0]))
        hellos, rows_given, rows = mock.command(4)
        assert (hellos, rows_given, rows[1], rows[3:]) == (1, 0b11010, [1, 2], [[3, 3], [4, 5]])
        robot.resume()
        mock.words[ROBOT_SLEEPS] = 1
        robot.send(tau=-1.0)
        assert mock.command(4)[:2] == (2, 1)
        assert mock.bell.recv(9) == b"\0"


def test_a_half_written_frame_is_waited_out_asleep():
    with connected() as (mock, robot, pool):
        mock.begin_frame(5)
        pending = pool.submit(next, robot)
        mock.ring()
        wait_until(lambda: mock.words[CONTROLLER_SLEEPS] or pending.done())
        mock.end_frame(5)
        mock.ring()
        assert pending.result().q.tolist() == [5, 6]


def test_a_frame_that_is_replaced_while_it_is_copied_is_dropped(monkeypatch):
    unpack = mailbox._unpack_sensor_head

    def overtaken(*arguments):
        head = unpack(*arguments)
        if head[0] == 5:
            mock.publish(6)
        return head

    monkeypatch.setattr(mailbox, "_unpack_sensor_head", overtaken)
    with connected() as (mock, robot, _):
        mock.publish(5)
        packet = next(robot)
    assert (packet.seq, packet.q[0]) == (6, 6)


def test_a_packet_on_its_way_holds_up_no_frame_and_needs_no_second_ring():
    with connected() as (mock, robot, pool):
        mock.words[NOTICES] = 1
        mock.publish(1)
        assert next(robot).seq == 1
        pending = pool.submit(next, robot, "ended")
        mock.send({"type": "bye"})
        assert pending.result() == "ended"


@pytest.mark.parametrize(
    ("flaw", "message"),
    [
        ({"magic": b"rtsimSM2"}, "another format"),
        ({"size": 64}, "another format"),
        ({"size": 1096}, "does not fit"),
        ({"count": COUNT - 1}, "does not fit"),
        ({"seals": 0}, "not sealed"),
        ({"delivers": False}, "no descriptor"),
    ],
)
def test_broken_memory_is_refused(flaw, message):
    with pytest.raises(rtsim.Error, match=message), connected(**flaw):
        pass


def test_memory_from_another_user_is_refused(monkeypatch):
    other = os.geteuid() + 1
    monkeypatch.setattr(os, "geteuid", lambda: other)
    with pytest.raises(rtsim.Error, match="cannot be used"), connected():
        pass


def test_an_unknown_transport_is_refused(monkeypatch):
    with pytest.raises(rtsim.UsageError, match="transport must be"):
        rtsim.connect(transport="shm")
    monkeypatch.setenv("RTSIM_TRANSPORT", "shm")
    with pytest.raises(rtsim.UsageError, match="RTSIM_TRANSPORT must be"):
        rtsim.connect()


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.floats(), min_size=3, max_size=3), st.booleans(), st.sampled_from("alsbr"))
def test_a_row_is_packed_exactly_if_the_robot_would_accept_it(numbers, is_gain, form):
    forms = {
        "a": np.array(numbers),
        "l": numbers,
        "s": numbers[0],
        "b": np.array(numbers, ">f8"),
        "r": np.array(numbers[::-1])[::-1],
    }
    numbers = numbers[:1] * 3 if form == "s" else numbers
    packer = RowPacker("r", 3)
    if all(math.isfinite(number) and not (is_gain and number < 0) for number in numbers):
        assert packer.pack("row", forms[form], is_gain) == pack(*numbers)
    else:
        with pytest.raises(rtsim.UsageError):
            packer.pack("row", forms[form], is_gain)
