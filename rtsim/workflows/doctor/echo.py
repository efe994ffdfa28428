"""A second process that answers pings as a robot would."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rtsim.base.processes import start_module
from rtsim.protocol import packets
from rtsim.protocol.endpoints import ANY_FREE_PORT
from rtsim.server.port import Port
from rtsim.tick.clock import SystemClock

_TEND_SECONDS = 0.02


@contextmanager
def local_echo() -> Iterator[str]:
    """Start it, and yield its address."""
    with start_module(__name__, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        try:
            yield process.stdout.readline().decode().strip()
        finally:
            process.kill()


def _echo() -> None:
    clock, parent = SystemClock(), sys.stdin.fileno()
    with Port(ANY_FREE_PORT) as port:
        print(port.endpoint, flush=True)
        while True:
            while port.readable():
                message = port.receive()
                if message and isinstance(ping := packets.decode_from_controller(message.data), packets.Ping):
                    port.send(message.peer, packets.encode(packets.Pong(ping.id, -1)))
            if not clock.sleep(_TEND_SECONDS, (port.descriptor, parent)):
                port.tend()
            if not port.readable() and clock.sleep(0.0, [parent]):  # closed, so the doctor is gone
                return


if __name__ == "__main__":
    _echo()
