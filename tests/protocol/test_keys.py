"""CURVE keys. Every socket here is on loopback."""

import stat
import sys

import pytest
import zmq
from cli_support import ANSWER, FAKE, Command, python
from wire_support import Peer, pack, serving

import rtsim
from rtsim.base.errors import FileError, UsageError
from rtsim.cli import main
from rtsim.protocol import keys, operator
from rtsim.protocol.endpoints import ANY_FREE_PORT, is_local
from rtsim.run.access import access
from rtsim.server.port import Port


@pytest.fixture
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("keys")
    (made / "allowed").mkdir()
    for name in ("robot", "allowed/good", "bad"):
        keys.make_keys(made / name)
    return made


@pytest.fixture
def run(folder):
    with serving(access=access(folder / "robot.key_secret", [folder / "allowed"], False)) as made:
        yield made


def test_an_allowed_key_drives_by_argument_and_by_environment(run, folder, monkeypatch):
    own, robot = folder / "allowed/good.key_secret", folder / "robot.key"
    with rtsim.connect(run.endpoint, key=own, robot_key=robot) as connection:
        while next(connection).mode != "active":
            connection.send(tau=1.0)
    monkeypatch.setenv("RTSIM_KEY", str(own))
    monkeypatch.setenv("RTSIM_ROBOT_KEY", str(robot))
    assert operator.stop(run.endpoint).latched


@pytest.mark.parametrize("own", ["bad", None])
def test_a_wrong_key_or_none_gets_no_packet_and_moves_nothing(run, folder, own):
    options = {"linger": 0, "sndtimeo": 0}
    if own:
        options["curve_secretkey"] = keys.read_secret(folder / f"{own}.key_secret")
        options["curve_publickey"] = keys.read_public(folder / f"{own}.key")
        options["curve_serverkey"] = keys.read_public(folder / "robot.key")
    intruder = Peer(run.endpoint, **options)
    try:
        for packet in ("hello", "stop", "ping", "command"):
            try:
                intruder.send(packet, protocol=1, id=0, seq=1, tau=pack(9, 9))
            except zmq.Again:  # it has been thrown out already
                break
        # An allowed peer that comes later is served, so the other has had its turn.
        assert not operator.rearm(
            run.endpoint, folder / "allowed/good.key_secret", folder / "robot.key"
        ).latched
        assert not intruder.socket.poll(200)
    finally:
        intruder.close()
    assert (run.loop.sessions[0].mode, run.backend.steps) == ("waiting", 0)


@pytest.mark.parametrize(
    ("own", "robot", "message"),
    [("bad", "robot", "does not allow this key"), ("allowed/good", "bad", "another key")],
)
def test_the_client_says_which_key_is_wrong(run, folder, own, robot, message):
    files = {"key": folder / f"{own}.key_secret", "robot_key": folder / f"{robot}.key"}
    for call in (rtsim.connect, operator.stop):
        with pytest.raises(UsageError, match=message):
            call(run.endpoint, **files)


def test_a_client_with_no_keys_is_told_of_them(run, caplog):
    with pytest.raises(rtsim.Error) as error:
        rtsim.connect(run.endpoint, timeout=2.0)
    assert "RTSIM_ROBOT_KEY" in str(error.value) + caplog.text


def test_a_client_with_keys_never_talks_to_a_robot_without(folder):
    with serving() as run, pytest.raises(UsageError, match="or none"):
        rtsim.connect(run.endpoint, key=folder / "bad.key_secret", robot_key=folder / "robot.key")


def test_the_controller_that_a_run_starts_gets_a_key_of_its_own(folder):
    options = ["--key", "robot.key_secret", "--allow", "allowed/good.key", "--endpoint", ANY_FREE_PORT]
    result = Command(FAKE, folder)("run", "x", "--duration", "0.05", *options, *python(ANSWER))
    assert result.returncode == 0, result.stderr


@pytest.fixture
def binds(monkeypatch):
    """The network addresses that would have been bound. None ever is."""
    asked, bind = [], zmq.Socket.bind

    def refuse(socket, address):
        if address.startswith("inproc://"):
            return bind(socket, address)
        asked.append(address)
        raise zmq.ZMQError(zmq.EINVAL)

    monkeypatch.setattr(zmq.Socket, "bind", refuse)
    return asked


@pytest.mark.parametrize("endpoint", ["tcp://*:*", "tcp://0.0.0.0:*", "tcp://[::]:*", "tcp://127.invalid:*"])
def test_listening_beyond_loopback_needs_keys_or_the_flag(binds, folder, endpoint):
    with pytest.raises(UsageError, match="--insecure"):
        Port(endpoint)
    assert binds == []
    for given in (access(None, None, True), access(folder / "robot.key_secret", [folder / "bad.key"], False)):
        with pytest.raises(UsageError, match="cannot listen"):
            Port(endpoint, given)
    assert binds == [endpoint] * 2


def test_the_command_line_refuses_before_it_binds(binds, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["rtsim", "run", "humanoid", "--endpoint", "tcp://*:*"])
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    with pytest.raises(SystemExit, match="2"):
        main()
    assert ("--insecure" in capsys.readouterr().err, binds) == (True, [])


def test_what_counts_as_this_machine():
    assert all(map(is_local, ["ipc://s", "tcp://127.0.0.1:1", "tcp://127.9.9.9:*", "tcp://[::1]:1"]))


def test_keygen_keeps_the_secret_private_and_overwrites_nothing(tmp_path):
    command = Command(FAKE, tmp_path)
    assert command("keygen", "lab.1").returncode == 0
    secret = tmp_path / "lab.1.key_secret"
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    assert zmq.curve_public(keys.read_secret(secret)) == keys.read_public(tmp_path / "lab.1.key")
    for name, message in (("lab.1", "exists already"), ("missing/lab", "cannot write")):
        with pytest.raises(UsageError, match=message):
            keys.make_keys(tmp_path / name)


def test_a_key_file_survives_a_trip_through_windows(folder):
    path = folder / "robot.key_secret"
    before = keys.read_secret(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert keys.read_secret(path) == before


@pytest.mark.parametrize(
    ("key", "allow", "message"),
    [
        ("robot.key", "allowed", "only a public key"),
        ("missing", "allowed", "cannot read it"),
        ("robot.key_secret", "short", "not a key file"),
        ("robot.key_secret", "empty", "no .key file"),
        ("robot.key_secret", None, "go together"),
    ],
)
def test_bad_key_options_are_refused(folder, key, allow, message):
    (folder / "empty").mkdir()
    (folder / "short").write_text('curve\n    public-key = "abc"\n')
    with pytest.raises((FileError, UsageError), match=message):
        access(folder / key, allow and [folder / allow], False)
