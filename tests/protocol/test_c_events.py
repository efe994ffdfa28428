"""The C client's three ways to read, on both wires."""

import time

import pytest
from c_support import build_program, c_build, finished, started  # noqa: F401
from memory_robot import COUNT, NOTICES, ROBOT_SLEEPS, WELCOME, memory_robot, sensor_packet
from wire_support import PATIENCE, pack, wait_until

WAYS = ("read", "try", "poll")


@pytest.fixture(scope="module")
def events(c_build):  # noqa: F811
    return build_program(c_build, "events")


def line_of(seq):
    values = (seq + place for place in (1, 3, 5, 15, 21, 22, 26, 27))
    return f"{seq} 0.5 3 2 stop -1 5 1 {' '.join(map(str, values))}\n"


def answer_over_zmq(mock, seq):
    while (packet := mock.receive())["type"] != "command":
        if packet["type"] == "ping":
            mock.send({"type": "pong", "id": packet["id"], "seq": seq})
    return packet


@pytest.mark.parametrize("way", WAYS)
def test_packets_and_named_sensors_over_zmq_when_no_memory_is_given(events, way):
    with (
        memory_robot() as mock,
        started(mock.endpoint, events, way, "far", "2", RTSIM_TRANSPORT="memory") as process,
    ):
        assert len(mock.receive()["memory"]) == 32
        mock.send(WELCOME)
        assert process.stdout.readline() == "zmq far:rays:2 sole:contact_sensor:3\n"
        for seq in (5, 6):
            mock.send(sensor_packet(seq))
            assert answer_over_zmq(mock, seq) == {"type": "command", "seq": seq, "tau": pack(seq, 0)}
            assert process.stdout.readline() == line_of(seq)
        mock.send({"type": "bye"})
        assert process.wait(PATIENCE) == 0


@pytest.mark.parametrize("way", WAYS)
def test_whole_frames_are_read_and_answered(events, way):
    with (
        memory_robot() as mock,
        started(mock.endpoint, events, way, "far", "2", RTSIM_TRANSPORT="memory") as process,
    ):
        mock.welcome()
        assert process.stdout.readline().startswith("memory ")
        for seq, hellos in ((6, 1), (7, 2)):
            mock.words[ROBOT_SLEEPS] = seq == 7
            mock.begin_frame(seq)
            mock.ring()
            time.sleep(0.01)  # in which it must not take the half
            mock.end_frame(seq)
            mock.ring()
            said, given, rows = mock.command(seq)
            assert (said, given, rows[0]) == (hellos, 1, [seq, 0])
            assert process.stdout.readline() == line_of(seq)
        assert mock.bell.recv(9) == b"\0"
        mock.words[NOTICES] += 1
        mock.ring()
        time.sleep(0.01)  # the packet comes after its ring
        mock.send({"type": "bye"})
        assert process.wait(PATIENCE) == 0


def test_no_torn_frame_gets_through_from_a_robot_that_never_pauses(events, tmp_path):
    script = f'exec "{events}" read far 2 > "{tmp_path}/out"'
    with (
        memory_robot() as mock,
        started(mock.endpoint, "sh", "-c", script, RTSIM_TRANSPORT="memory") as process,
    ):
        mock.welcome()
        for seq in range(10, 30_000):
            mock.begin_frame(seq)
            mock.end_frame(seq)
            if seq % 100 == 0:
                mock.answer_pings(seq)
                mock.ring()
        mock.ring()
        mock.command(seq)
        mock.notify({"type": "bye"})
        assert process.wait(PATIENCE) == 0
    lines = (tmp_path / "out").read_text().splitlines(keepends=True)[1:-1]
    assert lines and lines == [line_of(int(line.split()[0])) for line in lines]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("hangs_up", "message"), [(True, "without a bye"), (False, "does not answer")])
def test_a_robot_that_dies_or_freezes_is_reported(events, way, hangs_up, message):
    with (
        memory_robot() as mock,
        started(mock.endpoint, events, way, RTSIM_TRANSPORT="memory", PATIENCE=0.6) as process,
    ):
        mock.welcome()
        process.stdout.readline()
        if hangs_up:
            mock.bell.close()
        wait_until(lambda: process.poll() is not None)
        in_vain = int(process.stdout.read())
        assert (process.returncode, message in process.stderr.read()) == (1, True)
    assert way != "poll" or in_vain < 30  # the descriptor does not stay readable


@pytest.mark.parametrize(
    ("flaw", "message"),
    [
        ({"magic": b"rtsimSM2"}, "another format"),
        ({"size": 64}, "another format"),
        ({"size": 1096}, "does not fit"),
        ({"count": COUNT - 1}, "does not fit"),
        ({"count": -8}, "does not fit"),
        ({"seals": 0}, "not sealed"),
        ({"delivers": False}, "no descriptor"),
    ],
)
def test_broken_memory_is_refused(events, flaw, message):
    with memory_robot() as mock, started(mock.endpoint, events, "read", RTSIM_TRANSPORT="memory") as process:
        mock.welcome(**flaw)
        assert message in process.communicate(timeout=PATIENCE)[1]
        assert process.returncode == 1


@pytest.mark.parametrize(
    ("asked", "message"), [(("near", "2"), "no sensor named near"), (("far", "3"), "far has 2 values, not 3")]
)
def test_a_wrong_name_or_size_of_a_sensor_is_an_error(events, asked, message):
    with (
        memory_robot() as mock,
        started(mock.endpoint, events, "try", *asked, RTSIM_TRANSPORT="zmq") as process,
    ):
        mock.receive()
        mock.send(WELCOME)
        mock.send(sensor_packet(0))
        assert message in process.communicate(timeout=PATIENCE)[1]


def test_an_unknown_transport_is_refused(events):
    with memory_robot() as mock:
        status, _, errors = finished(mock.endpoint, events, "read", RTSIM_TRANSPORT="shm")
    assert (status, errors) == (1, "the transport must be zmq or memory, not shm\n")
