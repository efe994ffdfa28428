"""X-series servos on a pseudo-terminal, written from ROBOTIS's e-Manual and sharing no code with rtsim."""

import math
import os
import select
import struct
import threading
import time
import tty
from contextlib import contextmanager

HEADER = b"\xff\xff\xfd\x00"
PING, READ, WRITE, STATUS, SYNC_READ, SYNC_WRITE = 0x01, 0x02, 0x03, 0x55, 0x82, 0x83
RANGE_ERROR, ACCESS_ERROR, ALERT = 4, 7, 0x80
ITEMS = {
    "model": (0, "<H"),
    "mode": (11, "B"),
    "current_limit": (38, "<H"),
    "torque": (64, "B"),
    "error": (70, "B"),
    "watchdog": (98, "b"),
    "goal_current": (102, "<h"),
    "goal_position": (116, "<i"),
    "current": (126, "<h"),
    "velocity": (128, "<i"),
    "position": (132, "<i"),
}
WRITABLE = ("mode", "current_limit", "torque", "watchdog", "goal_current", "goal_position")
XM430_W350, XL430_W250 = 1020, 1060
TORQUE_PER_UNIT = 0.00269 * 4.1 / 2.3
PULSE = math.tau / 4096


def crc16(data):
    crc = 0
    for byte in data:
        crc ^= byte << 8
        for _ in range(8):
            crc = (crc << 1 ^ (0x8005 if crc & 0x8000 else 0)) & 0xFFFF
    return crc


def packet(servo_id, body):
    body = body.replace(HEADER[:3], HEADER[:3] + b"\xfd")
    data = HEADER + struct.pack("<BH", servo_id, len(body) + 2) + body
    return data + struct.pack("<H", crc16(data))


class Servo:
    """Its time passes by `interval` at each reading of its position, so a busy machine changes nothing."""

    inertia, friction, interval = 0.03, 0.2, 0.01

    def __init__(self, model=XM430_W350, angle=0.0):
        self.memory = bytearray(256)
        self.angle, self.speed = angle, 0.0
        self.is_connected = True
        self.writes = []  # of (item, value)
        self.strongest_start = 0  # the goal current at which the torque came on in current control
        self.heard_at = time.monotonic()
        self["model"], self["mode"], self["current_limit"] = model, 3, 1193
        self.move()

    def __getitem__(self, name):
        return struct.unpack_from(ITEMS[name][1], self.memory, ITEMS[name][0])[0]

    def __setitem__(self, name, value):
        struct.pack_into(ITEMS[name][1], self.memory, ITEMS[name][0], value)

    def restart(self):
        self["torque"] = self["watchdog"] = self["goal_current"] = self["error"] = 0

    def hear(self):
        now = time.monotonic()
        if self["torque"] and 0 < self["watchdog"] * 0.02 < now - self.heard_at:
            self["watchdog"], self["goal_current"] = -1, 0
        self.heard_at = now

    def move(self):
        self["current"] = self["goal_current"] if self["torque"] and self["mode"] == 0 else 0
        torque = self["current"] * TORQUE_PER_UNIT - self.friction * self.speed
        self.speed += self.interval * torque / self.inertia
        self.angle += self.interval * self.speed
        self["position"] = 2048 + round(self.angle / PULSE)
        self["velocity"] = round(self.speed * 60 / math.tau / 0.229)

    def read(self, address, size):
        if address <= 132 < address + size:
            self.move()
        return bytes(self.memory[address : address + size])

    def write(self, address, data):
        name = next((name for name in WRITABLE if ITEMS[name][0] == address), None)
        if name is None or len(data) != struct.calcsize(ITEMS[name][1]):
            return ACCESS_ERROR
        (value,) = struct.unpack(ITEMS[name][1], data)
        self.writes.append((name, value))
        if address < 64 and self["torque"]:
            return ACCESS_ERROR
        if name.startswith("goal") and self["watchdog"] < 0:
            return RANGE_ERROR
        if name == "goal_current" and abs(value) > self["current_limit"]:
            return RANGE_ERROR
        if name == "watchdog" and self["watchdog"] < 0 and value != 0:
            return RANGE_ERROR
        if name == "torque" and value and self["error"]:
            return ACCESS_ERROR
        if name == "mode":
            self["goal_current"] = self["current_limit"]
        if name == "torque" and value and not self["torque"] and self["mode"] == 0:
            self.strongest_start = max(self.strongest_start, abs(self["goal_current"]))
        self[name] = value
        return 0


class Chain:
    def __init__(self, servos):
        self.servos = servos
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self.path = os.ttyname(self._slave)
        self._stop = False
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def unplug(self):
        if not self._stop:
            self._stop = True
            self._thread.join()
            os.close(self._master)
            os.close(self._slave)

    def _serve(self):
        data = b""
        while not self._stop:
            if select.select([self._master], [], [], 0.02)[0]:
                data += os.read(self._master, 4096)
            while (start := data.find(HEADER)) >= 0 and len(data) >= start + 7:
                end = start + 7 + int.from_bytes(data[start + 5 : start + 7], "little")
                if len(data) < end:
                    break
                whole, data = data[start:end], data[end:]
                if crc16(whole[:-2]) == int.from_bytes(whole[-2:], "little"):
                    parameters = whole[8:-2].replace(HEADER[:3] + b"\xfd", HEADER[:3])
                    self._obey(whole[4], whole[7], parameters)

    def _obey(self, addressee, instruction, parameters):
        servos = {servo_id: servo for servo_id, servo in self.servos.items() if servo.is_connected}
        for servo in servos.values():
            servo.hear()
        address, size = struct.unpack("<HH", parameters[:4].ljust(4, b"\0"))
        if instruction == SYNC_READ:
            for servo_id in parameters[4:]:
                if servo_id not in servos:
                    break  # each waits for the one before it
                self._reply(servo_id, 0, servos[servo_id].read(address, size))
        elif instruction == SYNC_WRITE:
            for start in range(4, len(parameters), size + 1):
                if parameters[start] in servos:
                    servos[parameters[start]].write(address, parameters[start + 1 : start + 1 + size])
        elif addressee not in servos:
            pass
        elif instruction == PING:
            self._reply(addressee, 0, servos[addressee].read(0, 2) + b"\x2d")
        elif instruction == READ:
            self._reply(addressee, 0, servos[addressee].read(address, size))
        elif instruction == WRITE:
            self._reply(addressee, servos[addressee].write(address, parameters[2:]), b"")

    def _reply(self, servo_id, error, data):
        error |= ALERT if self.servos[servo_id]["error"] else 0
        os.write(self._master, packet(servo_id, bytes([STATUS, error]) + data))


@contextmanager
def chain(servos):
    made = Chain(servos)
    try:
        yield made
    finally:
        made.unplug()
