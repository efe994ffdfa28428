"""Who gets in at a port, and how much a peer can make it hold."""

import contextlib
import os
import socket
import threading
import time
import uuid
from contextlib import ExitStack, closing

import pytest
from users import OWNER, STRANGER, as_user, needs_root
from wire_support import Peer, serving, skip_without_ipv6, wait_until

import rtsim
from rtsim.protocol import keys, operator
from rtsim.server.port import Port
from rtsim.server.users import Users, owners

CLIENT = "rtsim.protocol.client, rtsim.protocol.operator, zmq.utils.monitor"
MIB = 1 << 20


@pytest.fixture(params=["tcp://127.0.0.1:*", "tcp://[::1]:*", "ipc://@"])
def endpoint(request):
    if "::" in request.param:
        skip_without_ipv6()
    return request.param.replace("@", f"@rtsim-{uuid.uuid4()}")


def drive(endpoint, options=""):
    return f"next(rtsim.connect({endpoint!r}, timeout=20{options})).mode"


@needs_root
def test_only_the_owner_gets_in_and_a_stranger_learns_why(endpoint):
    with serving(endpoint=endpoint) as run:
        attempts = drive(run.endpoint), f"rtsim.protocol.operator.stop({run.endpoint!r}).mode"
        first, second = as_user(STRANGER, CLIENT, *attempts)
        assert "you are user 65534" in first and "you are user 65534" in second
        assert as_user(OWNER, CLIENT, *attempts) == ["waiting", "safe"]


@needs_root
def test_the_owner_need_not_be_root(monkeypatch):
    monkeypatch.setenv("SUDO_UID", str(STRANGER))
    with serving() as run:
        assert as_user(STRANGER, CLIENT, drive(run.endpoint)) == ["waiting"]
        assert "you are user 54321" in as_user(54321, CLIENT, drive(run.endpoint))[0]
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert owners() == {0, 1000}  # only sudo to root is believed


@needs_root
def test_keys_or_insecure_admit_another_user(tmp_path):
    robot, friend = keys.make_keys(tmp_path / "robot"), keys.make_keys(tmp_path / "friend")
    pair = keys.read_secret(friend[1]), keys.read_public(robot[0])
    with (
        serving(access=keys.Access(keys.read_secret(robot[1]), keys.read_allowed([friend[0]]))) as keyed,
        serving(access=keys.Access(insecure=True)) as insecure,
    ):
        dealer = f"rtsim.protocol.dealer.Dealer({keyed.endpoint!r}, {pair})"
        status = f"rtsim.protocol.operator.ask({dealer}, rtsim.protocol.packets.Status(), '').mode"
        assert as_user(STRANGER, CLIENT, status, drive(insecure.endpoint)) == ["waiting", "waiting"]


@needs_root
def test_strangers_who_come_with_the_owner_neither_slip_in_nor_keep_the_owner_out(endpoint):
    crowd = f"""(kept := [(
        each := zmq.Context.instance().socket(zmq.DEALER), each.set(zmq.IPV6, {"::" in endpoint}),
        each.set(zmq.LINGER, 0), each.set(zmq.RECONNECT_IVL, 1), each.connect(ENDPOINT),
        [each.send(rtsim.protocol.packets.encode(rtsim.protocol.packets.Stop())) for _ in range(50)],
    ) for _ in range(20)]) and time.sleep(1)"""
    with serving(endpoint=endpoint) as run:
        said, attempt = [], crowd.replace("ENDPOINT", repr(run.endpoint))
        strangers = threading.Thread(
            target=lambda: said.extend(as_user(STRANGER, f"time, {CLIENT}", attempt))
        )
        strangers.start()
        while strangers.is_alive():
            with closing(Peer(run.endpoint, ipv6="::" in endpoint)) as peer:
                peer.send("status")
                assert peer.receive()["mode"] == "waiting"
        assert said == ["None"] and operator.stop(run.endpoint).mode == "safe"


def test_a_user_that_the_system_does_not_name_is_refused(monkeypatch):
    monkeypatch.setattr(Users, "of_peer", lambda self, connection: None)
    with serving() as run, pytest.raises(rtsim.Error, match="does not say who you are"):
        rtsim.connect(run.endpoint)


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_INET6])
def test_a_peer_is_known_from_any_address_but_not_once_it_has_closed(family):
    prefix = "::ffff:" * (family == socket.AF_INET6)
    if prefix:
        skip_without_ipv6()
    with socket.create_server(("127.0.0.1", 0)) as listener, closing(Users()) as users, ExitStack() as stack:
        peer = stack.enter_context(socket.socket(family))
        peer.bind((f"{prefix}127.0.0.9", 0))
        peer.connect((f"{prefix}127.0.0.1", listener.getsockname()[1]))
        connection = stack.enter_context(listener.accept()[0])
        assert users.of_peer(connection) == os.geteuid()
        peer.close()  # what remains of its socket is root's
        assert users.of_peer(connection) is None


def dial(port):
    """A plain socket that has been through ZeroMQ's handshake."""
    place = port.endpoint.partition("://")[2]
    if place.startswith("@"):
        peer = socket.socket(socket.AF_UNIX)
        peer.connect(place.replace("@", "\0"))
    else:
        host, _, number = place.rpartition(":")
        peer = socket.create_connection((host.strip("[]"), int(number)))
    peer.sendall(b"\xff" + bytes(8) + b"\x7f\x03\x00NULL" + bytes(48))
    peer.sendall(b"\x04\x1c\x05READY\x0bSocket-Type\x00\x00\x00\x06DEALER")
    peer.setblocking(False)
    heard = bytearray()

    def is_ready():
        port.tend()
        with contextlib.suppress(BlockingIOError):
            heard.extend(peer.recv(1000))
        return b"READY" in heard

    wait_until(is_ready)
    peer.settimeout(30)
    return peer


def frame(size, more):
    return bytes([2 + more]) + size.to_bytes(8, "big") + bytes(size)


@pytest.mark.parametrize("size", [1000, MIB])
def test_a_message_without_end_is_cut_off(endpoint, size):
    with Port(endpoint) as port, dial(port) as peer, dial(port) as bystander:
        with pytest.raises(ConnectionError):
            for _ in range(64):
                peer.sendall(frame(size, more=True) * (MIB // size))
                port.tend()
                time.sleep(0.001)
        bystander.sendall(frame(5, more=False))
        wait_until(port.readable)
        assert len(port.receive().data) == 5


def test_packets_that_are_read_add_up_to_no_cut(endpoint):
    with Port(endpoint) as port, dial(port) as peer:
        for _ in range(40):
            peer.sendall(frame(MIB, more=False))
            wait_until(port.readable)
            port.tend()
            assert port.connection_of(port.receive()).open


def test_a_port_keeps_no_descriptor(endpoint):
    def use():
        with Port(endpoint) as port, dial(port):
            pass
        return len(os.listdir("/proc/self/fd"))  # noqa: PTH208

    assert use() >= use()
