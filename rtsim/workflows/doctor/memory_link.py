"""Measuring shared memory, between this process as a robot and a second one as its controller.

A running robot cannot be the other end, since it shares its memory only with whoever takes control.
"""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import numpy as np
import zmq

from rtsim.base.errors import Error
from rtsim.base.processes import start_module
from rtsim.protocol import memory, packets
from rtsim.protocol.commands import RowPacker
from rtsim.protocol.fence import fence
from rtsim.protocol.mailbox import Listener
from rtsim.protocol.readings import Layout
from rtsim.server.memory import SharedMemory
from rtsim.tick.clock import SPIN_SECONDS, Clock, Pacer
from rtsim.workflows.doctor.measure import LAST_ANSWER_SECONDS, Cycles

_JOINTS = 30
_START_SECONDS = 30.0


def _layout() -> Layout:
    joints = [str(number) for number in range(_JOINTS)]
    return Layout(
        packets.Welcome(packets.PROTOCOL, "", True, 0.0, 0.0, joints, [], [], [], [], b"", b"", b"", True)
    )


@contextmanager
def local_controller(clock: Clock) -> Iterator[SharedMemory]:
    """Start the second process, and yield the memory once it answers."""
    with start_module(__name__, stdout=subprocess.PIPE) as process:
        assert process.stdin is not None and process.stdout is not None
        try:
            token = process.stdout.readline().decode().strip()
            with closing(SharedMemory(token, _layout().count, _JOINTS)) as shared:
                process.stdin.close()
                if not np.isfinite(_round_trip(shared, clock, 0, _START_SECONDS)):
                    raise Error("the doctor's second process does not answer")
                yield shared
        finally:
            process.kill()


def measure_memory(shared: SharedMemory, clock: Clock, rate: float, count: int) -> Cycles:
    """Send frames at the rate. There is one slot, so each waits for the last answer, and is then late."""
    cycles, pacer = Cycles(np.zeros(count), np.full(count, np.inf)), Pacer(1 / rate, 1.0, clock.now())
    for index in range(count):
        if (rest := pacer.deadline - SPIN_SECONDS - clock.now()) > 0:
            clock.sleep(rest, ())
        cycles.lateness[index] = clock.spin_until(pacer.deadline) - pacer.deadline
        cycles.round_trip[index] = _round_trip(shared, clock, index + 1, LAST_ANSWER_SECONDS)
        if cycles.round_trip[index] == np.inf:
            break
        pacer.advance()
    return cycles


def _round_trip(shared: SharedMemory, clock: Clock, seq: int, patience: float) -> float:
    words, start = shared.words.data, clock.now()
    answered = words[memory.COMMAND_AT] + memory.COMMAND_SEQ
    words[answered] = -1
    words[memory.SENSOR_AT] += 1
    fence()
    words[memory.SENSOR_AT + memory.SEQ] = seq
    fence()
    words[memory.SENSOR_AT] += 1
    fence()
    if words[memory.CONTROLLER_SLEEPS]:
        with suppress(OSError):
            shared.doorbell.send(b"\0", socket.MSG_NOSIGNAL)
    while words[answered] != seq:
        if clock.now() - start > patience:
            return np.inf
        os.sched_yield()
    return clock.now() - start


def _control() -> None:
    """Answer as the Python client would, until the doctor hangs up."""
    with closing(Listener()) as listener:
        print(listener.token, flush=True)
        os.read(0, 1)  # it is closed once the memory is on its way
        mailbox = listener.accept(_layout(), _JOINTS)
    pack = RowPacker("", _JOINTS).pack
    with zmq.Context() as context, context.socket(zmq.DEALER) as unconnected:
        while not mailbox.hung_up:
            if (packet := mailbox.read()) is None:
                mailbox.wait(unconnected, 1000)
            else:
                gain = pack("kp", 1.0, True)
                mailbox.write(packet.seq, None, pack("q", packet.q, False), None, gain, gain)


if __name__ == "__main__":
    _control()
