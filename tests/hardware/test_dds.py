"""Whom DDS finds on loopback, and where it listens."""

import re
import socket
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from dds_support import run_privately
from hardware_support import new_domain
from wire_support import wait_until

from rtsim.hardware import dds
from rtsim.hardware.dds_log import DropLog
from rtsim.hardware.unitree.messages import HG_IMU, Message


def udp_sockets():
    return {each.fd for each in psutil.Process().net_connections("udp")}


def test_every_socket_is_bound_to_the_interface_and_is_closed_with_the_last_participant():
    domain, before = 101 + new_domain() % 10, udp_sockets()
    first, second = dds.Participant("lo", domain), dds.Participant("lo", domain)
    own = udp_sockets() - before
    assert len(own) >= 2
    for descriptor in own:
        with socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_DGRAM) as copy:
            assert copy.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) == b"lo\0"
    first.close()
    assert own <= udp_sockets()
    second.close()
    assert not own & udp_sockets()


def test_a_topic_is_made_once_in_a_domain_and_a_close_takes_only_its_own_readers(monkeypatch):
    """To make it again while Cyclone frees the last one would crash, once in some hundred times."""
    made, topic, domain = [], dds.Topic, 101 + new_domain() % 10
    monkeypatch.setattr(dds, "Topic", lambda *given: made.append(given[1]) or topic(*given))
    with closing(dds.Participant("lo", domain)) as staying:
        publication = dds.Publication(staying, "rt/imu", HG_IMU)
        for _ in range(3):
            with closing(dds.Participant("lo", domain)) as passing:
                subscription = dds.Subscription(passing, "rt/imu", HG_IMU)
                assert publication.write(Message(HG_IMU).pack()) and subscription.take()
            wait_until(lambda: not publication.reader_count())
    assert made == ["rt/imu"]


def test_a_sender_is_known_until_it_leaves():
    with closing(dds.Participant("lo", new_domain())) as participant:
        subscription = dds.Subscription(participant, "rt/imu", HG_IMU)
        for _ in range(30):  # handles are random, and half of them have the sign bit
            publication = dds.Publication(participant, "rt/imu", HG_IMU)
            assert not subscription.has_sender()
            assert publication.write(Message(HG_IMU).pack()) and subscription.take()
            assert subscription.has_sender()
            del publication
            wait_until(lambda: not subscription.has_sender())


def test_peers_are_counted_though_the_binding_fails_to_list_them(monkeypatch):
    """It raises if one joins between its count and its list."""
    with closing(dds.Participant("lo", new_domain())) as participant:
        publication = dds.Publication(participant, "rt/imu", HG_IMU)
        subscription = dds.Subscription(participant, "rt/imu", HG_IMU)
        assert publication.write(Message(HG_IMU).pack()) and subscription.take()
        monkeypatch.setattr(dds.DataReader, "get_matched_publications", lambda self: [][0])
        monkeypatch.setattr(dds.DataWriter, "get_matched_subscriptions", lambda self: [][0])
        assert subscription.has_sender() and subscription.writer_count() == publication.reader_count() == 1


def test_on_loopback_there_is_no_other_peer_and_multicast_cannot_leave():
    configuration = dds.configuration("lo")
    assert "<MulticastTimeToLive>0<" in configuration
    assert configuration.count("<Peer ") == configuration.count('<Peer Address="127.0.0.1"') == 1
    assert """name='a"&lt;b'""" in dds.configuration('a"<b')


@pytest.mark.parametrize("interface", ["lo", "eth0"])
def test_the_type_objects_of_fast_dds_are_ignored(interface):
    """Otherwise no node of ROS 2 Kilted matches."""
    assert "<IgnoreTypeInformation>1.15<" in dds.configuration(interface)


def test_the_log_of_dropped_messages_is_counted_by_topic_and_stays_small():
    log, line = (
        DropLog(),
        "1.5 [7] recv: data(application, vendor 1.15): 1:2 #3: deserialization {}/a::B_ failed (x)\n",
    )
    path = Path(re.search("<OutputFile>(.*)</OutputFile>", log.configuration)[1])
    with path.open("a", buffering=1) as file:
        for _ in range(100):
            file.write(line.format("rt/a/b") * 30 + line.format("rt/c") + "another warning\n")
            assert (log.take("rt/a/b"), log.take("rt/a/b")) == (30, 0)
        assert log.take("rt/c") == 100 and path.stat().st_size < 1 << 16


def test_on_lo_peers_with_and_without_multicast_find_rtsim():
    """The first peer is set up as Unitree's SDK sets itself up where lo has multicast."""
    assert run_privately(__file__, multicast="on").split() == ["true", "false"]


if __name__ == "__main__":
    from cyclonedds.sub import DataReader
    from cyclonedds.topic import Topic
    from dds_support import cyclone_peer

    publication = dds.Publication(dds.Participant("lo", 0), "rt/imu", HG_IMU)
    for setting in ("true", "false"):
        peer = cyclone_peer(0, setting)
        reader = DataReader(peer, Topic(peer, "rt/imu", dds.raw_type(HG_IMU)))
        wait_until(lambda reader=reader: publication.write(Message(HG_IMU).pack()) and reader.take())
        print(setting)
