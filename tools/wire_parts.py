"""What the benchmarks of the wires share: the guarded G1, two controllers that hold it, and the floors."""

import ctypes
import json
import mmap
import multiprocessing
import shlex
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numba
import numpy as np
import zmq
from stock_scenes import G1_URDFS, unitree

from rtsim.compiler.machine import acquire, call, copy, release
from rtsim.tick.libraries import address_of_function

SENSOR_BYTES, COMMAND_BYTES = 900, 1300  # about the packets of 29 joints
LINK = """
link.sensor = { delay = 0.0002, jitter = 0.0002, loss = 0.01, burst = 0.003, reorder = 0.01 }
link.command = { delay = 0.0002, jitter = 0.0002, loss = 0.01, reorder = 0.01 }
"""
CHECKS = {
    "position.z": "min = 0.5",
    "tilt": "max = 0.5",
    "velocity.x": "max = 1.0\nwindow = 0.1",
    "angular_velocity": "max = 5.0",
    "contact_force.z": "max = 1e5",
    "dq.*": "min = -20.0\nmax = 20.0",
    "tau.left_knee_joint": "max = 200.0",
    "imu.imu.gyro": "max = 5.0",
    "link.left_wrist_yaw_link.position.z": "min = 0.2",
    "link.left_ankle_roll_link.contact_force": "max = 1e5",
}
HOLD_PYTHON = """
import rtsim
with rtsim.connect() as robot:
    pose = None
    for sensors in robot:
        pose = sensors.q if pose is None else pose
        robot.send(q=pose, kp=500.0, kd=10.0)
"""
HOLD_C = """
#include <string.h>
#include "rtsim.h"
int main(void) {
    static rtsim_sensors sensors;
    static double pose[RTSIM_MOST_NAMES], kp[RTSIM_MOST_NAMES], kd[RTSIM_MOST_NAMES];
    rtsim_options options = {0};
    rtsim_command command = {.q = pose, .kp = kp, .kd = kd};
    rtsim_connection *robot;
    for (int j = 0; j < RTSIM_MOST_NAMES; j++) kp[j] = 500.0, kd[j] = 10.0;
    rtsim_status status = rtsim_connect(&robot, &options);
    for (int count = 0; status == RTSIM_OK && (status = rtsim_read(robot, &sensors)) == RTSIM_OK; count = 1) {
        if (!count) memcpy(pose, sensors.q, sizeof pose);
        status = rtsim_send(robot, &command);
    }
    rtsim_close(robot);
    return status == RTSIM_ERROR;
}
"""
PYTHON_HOLDER = shlex.join([sys.executable, "-c", HOLD_PYTHON])


def guarded_g1(folder: Path, rate: int, *, robot: str = "", tables: str = "", guarded: bool = True) -> Path:
    """The standing G1, with every kind of limit and ten checks."""
    limits = "limits = { position_margin = -0.1, speed = 30, torque = 1000, torque_rate = 1e9, tilt = 1.0 }"
    checks = "".join(f'[[check]]\nsignal = "g1.{name}"\n{bounds}\n' for name, bounds in CHECKS.items())
    path = folder / "g1.toml"
    path.write_text(f"""
        dt = {1 / rate}
        [ground]
        [[robot]]
        name = "g1"
        urdf = {json.dumps(str(unitree() / "g1" / G1_URDFS[29]))}
        base = "floating"
        meshes = "ignore"
        position = [0.0, 0.0, 0.793]
        armature = 0.01
        imu = [{{ name = "imu", link = "pelvis" }}]
        {limits * guarded}
        {robot}
        {checks * guarded}
        {tables}
    """)
    return path


def c_holder(folder: Path) -> str:
    sources, program = Path(str(files("rtsim.controllers"))) / "c", folder / "hold"
    subprocess.run(["make", "-s", "-C", sources, f"BUILD={folder}", f"{folder}/librtsim.a"], check=True)
    build = ["cc", "-O2", f"-I{sources}", "-xc", "-", f"-L{folder}", "-lrtsim", "-lzmq", "-lmsgpuck", "-lm"]
    subprocess.run([*build, "-o", program], input=HOLD_C, text=True, check=True)
    return shlex.quote(str(program))


@numba.njit
def _nanoseconds(clock, time):
    call(clock, (1, time.ctypes.data))
    return time[0] * 10**9 + time[1]


@numba.njit
def _exchange(functions, socket, memory, period, trips):
    """It never sleeps. A packet begins with its number, and a trip stays zero if its answer comes late."""
    clock, send, receive, give_way = functions
    time, packet = np.zeros(2, np.int64), np.zeros(COMMAND_BYTES, np.int64)
    due = _nanoseconds(clock, time)
    for number in range(1, len(trips) + 1):
        packet[0], sent_at = number, _nanoseconds(clock, time)
        due = max(due + period, sent_at + period // 2)
        if socket:
            call(send, (socket, packet.ctypes.data, SENSOR_BYTES, 1))
        else:
            copy(memory + 8, packet.ctypes.data, SENSOR_BYTES)
            release(memory, number)
        packet[0] = 0
        while _nanoseconds(clock, time) < due:
            if socket:
                call(receive, (socket, packet.ctypes.data, COMMAND_BYTES, 1))
            answered = packet[0] if socket else acquire(memory + 4096)
            if answered == number and not trips[number - 1]:
                trips[number - 1] = _nanoseconds(clock, time) - sent_at
            if socket:
                call(give_way, (0,))


def _echo_packets(endpoint: str) -> None:
    socket = zmq.Context().socket(zmq.DEALER)
    socket.connect(endpoint)
    socket.send(b"")
    while True:
        socket.send(socket.recv()[:8].ljust(COMMAND_BYTES))


def _echo_memory(memory: mmap.mmap) -> None:
    words, values, seen = memoryview(memory).cast("q"), np.frombuffer(memory), 0
    words[512] = -1
    while True:
        if words[0] != seen:
            seen, values[513:625] = words[0], values[1:113].copy()
            words[512] = seen


def floor(wire: str, rate: int, seconds: float) -> tuple[float, float]:
    """The median round trip in µs, and the percentage of late answers, with no physics and no encoding.

    A compiled loop exchanges bytes with a Python echo, which sleeps on ZeroMQ and spins on memory.
    """
    names = "clock_gettime", "zmq_send", "zmq_recv", "sched_yield"
    functions, trips = tuple(map(address_of_function, names)), np.zeros(round(rate * seconds), np.int64)
    memory = mmap.mmap(-1, 8192)
    _exchange(functions, 0, 0, 0, trips[:0])
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger, port = 0, socket.bind_to_random_port("tcp://127.0.0.1")
        target, argument = (
            (_echo_packets, f"tcp://127.0.0.1:{port}") if wire == "zmq" else (_echo_memory, memory)
        )
        echo = multiprocessing.get_context("fork").Process(target=target, args=[argument], daemon=True)
        echo.start()
        while not (socket.poll(10) if wire == "zmq" else memory[4096]):
            pass
        address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        _exchange(functions, socket.underlying if wire == "zmq" else 0, address, 10**9 // rate, trips)
        echo.kill()
        echo.join()
    return float(np.median(trips[trips > 0])) / 1e3, 100 * float(np.mean(trips == 0))
