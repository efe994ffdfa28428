"""A family in both directions: a one-motor board that speaks UDP.

The board answers an empty datagram with q, dq and tau, and takes five doubles as a command.
"""

import socket
import struct

import numpy as np

import rtsim
from rtsim.hardware import Device, Emulation, Family

WHEEL = Family(device="udp_wheel:Wheel", emulation="udp_wheel:Board", dt=0.005)
STATE, COMMAND = struct.Struct("<3d"), struct.Struct("<5d")


def host_and_port(address):
    host, _, port = address.interface.partition(":")
    if not (port.isdecimal() and int(port) < 1 << 16):
        raise rtsim.UsageError("--interface must be HOST:PORT, such as 127.0.0.1:9000")
    return host, int(port)


class Wheel(Device):
    """`rtsim hardware udp-wheel` drives the board."""

    dt = WHEEL.dt
    joints = ("axle",)
    effort = 3.0

    def __init__(self, address):
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.connect(host_and_port(address))
        self.socket.settimeout(self.dt)

    def read(self, state):
        self.socket.send(b"")
        try:
            state.q[0], state.dq[0], state.tau[0] = STATE.unpack(self.socket.recv(STATE.size))
        except TimeoutError:
            return False
        return True

    def write(self, command):
        self.socket.send(COMMAND.pack(*command[:, 0]))

    def close(self):
        self.socket.close()


class Board(Emulation):
    """`rtsim run --as udp-wheel` stands in for the board."""

    dt = WHEEL.dt
    causes = {"length": "were rejected for their length"}  # noqa: RUF012

    def __init__(self, address, scene):
        robot = scene.models[0]
        if [joint.name for joint in robot.joints[: robot.visible]] != ["axle"]:
            raise rtsim.UsageError("the board drives one joint, named axle")
        self.scene, self.place, self.state = scene, address.interface, None
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind(host_and_port(address))
        self.socket.setblocking(False)
        self.descriptor = self.socket.fileno()

    def send(self, sensed):
        readings = sensed.readings
        self.state = STATE.pack(readings.q[0], readings.dq[0], readings.tau[0])

    def receive(self):
        try:
            data, sender = self.socket.recvfrom(COMMAND.size + 1)
        except BlockingIOError:
            return False
        if len(data) == COMMAND.size:
            tau, _, dq, kp, _ = values = COMMAND.unpack(data)
            # The protocol has no bye, so a program leaves by damping the wheel.
            self.robot.command(np.reshape(values, (5, 1)), needs_watchdog=bool(tau or dq or kp))
        elif data:
            self.robot.reject("length")
        elif self.state is not None:
            self.socket.sendto(self.state, sender)
        return True

    def close(self):
        self.socket.close()
