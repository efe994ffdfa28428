"""The bridge's device on emulated drives. tests/conformance runs the whole bridge."""

import math
import random
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from types import SimpleNamespace

import can
import numpy as np
import pytest
from can_support import drives
from pytest import approx
from wire_support import wait_until

from rtsim.base.errors import Error, UsageError
from rtsim.hardware.device import Address, Expected, State
from rtsim.hardware.mit_can.device import CanDrives
from rtsim.hardware.mit_can.makers import MAKERS

both = pytest.mark.parametrize("kind", MAKERS)
CHANNEL = "virtual:can-bridge"


class Host:
    def __init__(self, bus, **changes):
        self.device = CanDrives(replace(bus.address, expected=Expected(("a", "b")), **changes))
        self.state, self.command = State(self.device), None
        self.troubles = set()

    def cycle(self):
        is_fresh = self.device.read(self.state)
        self.troubles.add(self.state.trouble)
        if self.command is not None:
            self.device.write(self.command)
        time.sleep(0.002)
        return is_fresh

    def until(self, condition=lambda: True):
        wait_until(lambda: self.cycle() and condition())

    def drive(self, tau=0.0, q=0.0, dq=0.0, kp=0.0, kd=0.0):
        self.command = np.array([np.broadcast_to(row, 2) for row in (tau, q, dq, kp, kd)], float)

    def close(self):
        self.device.close()


@contextmanager
def hosted(folder, kind="damiao", config="", **changes):
    with drives(folder, kind, config, interface=CHANNEL) as bus, bus, closing(Host(bus, **changes)) as host:
        host.until()
        host.device.claim(30.0)
        yield bus, host


@both
def test_it_moves_nothing_before_a_command_and_leaves_the_joints_held(tmp_path, kind):
    config = 'drive = [{joint = "a", id = 3, zero = 1.0, reverse = true, ratio = 2}, {joint = "b", id = 9}]'
    with hosted(tmp_path, kind, config) as (bus, host):
        assert bus.robot.mode == "waiting" and host.state.q == approx(0, abs=1e-3)
        assert list(host.state.temperature) == [25, 25] and not host.state.error.any()
        host.drive(tau=[1.0, 0.0], q=[0.3, -0.2], kp=100.0, kd=4.0)
        host.until(lambda: host.state.q == approx([0.31, -0.2], abs=2e-3))
        assert bus.model.q == approx([0.31, -0.2], abs=0.03) and host.state.trouble is None
        assert [each.timeout for each in bus.emulation._drives.values()] == approx([60, 60])
        host.device.release()
        assert [each.timeout for each in bus.emulation._drives.values()] == [0, 0]
        wait_until(lambda: bus.robot.safety.record.is_passive)
        assert bus.command[3] == approx([100, 100], abs=0.5) and not bus.counts and not bus.failures


def test_a_damiao_is_believed_about_its_own_ranges(tmp_path):
    emulated = drives(tmp_path, config='model = "DM8009"', interface=CHANNEL)
    with emulated as bus, bus, closing(Host(bus, config=None)) as host:
        host.drive(tau=3.0, kd=5.0)
        host.until(lambda: bus.robot.mode == "active" and bus.command[0][1] > 1)
        assert list(host.device.effort) == [54, 54] and bus.command[0] == approx([3, 3], abs=0.014)


def test_the_largest_command_is_clipped_and_never_spells_a_special_frame(tmp_path):
    with hosted(tmp_path) as (bus, host):
        host.drive(tau=10 - 20 / 4095, q=12.5, dq=99.0, kp=999.0, kd=9.0)  # as all ones it would set the zero
        host.until(lambda: bus.robot.mode == "active" and bus.command[3][1] > 0)
        assert [row[0] for row in bus.command] == approx([9.995, 12.5, 30, 500, 5], abs=1e-3)
        assert host.device.counts()["clipped"] >= 6
        host.drive(q=13.0, kp=10.0, kd=1.0)
        host.until(lambda: host.state.trouble == "drive-1-out-of-range" and bus.command[3] == [0, 0])


def test_an_angle_goes_on_past_the_end_of_its_range(tmp_path, monkeypatch):
    def identify_after_a_stray_state(device, interface, identify=CanDrives._identify):
        device._send("poll", device._units[0])
        identify(device, interface)

    config = 'drive = [{joint = "a", id = 1, zero = 12.45}, {joint = "b", id = 2}]'
    with hosted(tmp_path, config=config) as (bus, host):
        host.drive(dq=[2.0, 0.0], kd=5.0)
        host.until(lambda: host.state.q[0] > 0.1)
        assert host.state.q[0] < 1 and host.state.trouble is None
        host.drive(kd=5.0)
        host.until(lambda: abs(host.state.dq[0]) < 0.02)
        monkeypatch.setattr(CanDrives, "_identify", identify_after_a_stray_state)
        with closing(Host(bus)) as guard:  # a newcomer must not pull the joint back by two turns
            guard.until()
            assert guard.state.q[0] == approx(bus.model.q[0], abs=0.1)
            guard.drive(q=guard.state.q, kp=10.0, kd=1.0)
            guard.until(lambda: bus.command[3][1] > 0)
            assert bus.command[3][0] == 0


@both
def test_a_drive_that_timed_out_is_trouble_and_is_then_damped_again(tmp_path, kind):
    with hosted(tmp_path, kind) as (bus, host):
        host.drive(kd=2.0)
        host.until(lambda: host.device._units[1].is_running)
        bus.emulation._drives[2].timeout = 0.001
        wait_until(lambda: bus.failures)
        host.until(lambda: "drive-2-stopped" in host.troubles)
        host.until(lambda: host.state.trouble is None and bus.command[4] == approx([2, 2], abs=0.01))


@both
def test_a_fault_is_trouble_stays_and_bars_the_next_bridge(tmp_path, kind):
    fault = 'fault = [{time = 0.01, kind = "overcurrent"}]'
    config = f'drive = [{{joint = "a", id = 1}}, {{joint = "b", id = 2, {fault}}}]'
    with hosted(tmp_path, kind, config) as (bus, host):
        host.drive(kd=2.0)
        host.until(lambda: host.state.error[1] == {"damiao": 0xA, "robstride": 2}[kind])
        assert host.state.trouble == "drive-2-overcurrent" and bus.command[4] == approx([2, 0], abs=0.01)
        with pytest.raises(UsageError, match=r"drive of b reports a fault \(overcurrent"):
            host.device.claim(1.0)


def test_another_commander_is_refused_and_noise_changes_no_reading(tmp_path):
    draw = random.Random(2)
    with hosted(tmp_path) as (bus, host), can.Bus(CHANNEL.split(":")[1], "virtual") as other:

        def send(identifier, data):
            other.send(can.Message(arbitration_id=identifier, is_extended_id=False, data=data))

        bus.__exit__()  # so that only these frames come
        host.cycle()
        for identifier in (0x11, 0x12):
            send(identifier, bytes([identifier & 15, 0, 0x33, 21, 0, 0, 0, 0]))  # a register, not -12.48 rad
            for _ in range(50):
                send(identifier, draw.randbytes(draw.choice([0, 1, 5, 7, 12])))
                send(draw.randrange(0x20, 0x7FF), draw.randbytes(8))
        assert not any(host.cycle() for _ in range(3)) and host.device.counts()["malformed"] == 100
        send(2, bytes(8))
        with pytest.raises(UsageError, match="another program"):
            host.device.claim(1.0)


@pytest.mark.parametrize(("kind", "highest"), [("damiao", 1e6 / 270 / 8), ("robstride", 1e6 / 320 / 8)])
def test_a_rate_that_the_bus_cannot_carry_is_refused(tmp_path, kind, highest):
    (tmp_path / "drives.toml").write_text("rate = 500")
    address = Address(kind, CHANNEL, config=tmp_path / "drives.toml", expected=Expected(tuple("abcdefgh")))
    with pytest.raises(UsageError, match=f"at most {math.floor(highest)} "):
        CanDrives(address)


def test_a_missing_drive_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("rtsim.hardware.mit_can.device._TRIES", 1)
    with pytest.raises(Error, match="drive of a, ID 1, does not answer"):
        CanDrives(Address("damiao", CHANNEL, expected=Expected(("a",))))
    with pytest.raises(UsageError, match="needs --scene"):
        CanDrives(Address("damiao", CHANNEL))


def test_multicast_is_refused_beside_a_network(monkeypatch):
    network = {"eth0": SimpleNamespace(isup=True, flags="up,multicast")}
    monkeypatch.setattr("psutil.net_if_stats", lambda: network)
    monkeypatch.setattr(can, "Bus", None)  # so that nothing opens if the check fails
    with pytest.raises(UsageError, match="every network"):
        CanDrives(Address("damiao", "udp_multicast:239.74.163.2", expected=Expected(("a",))))
