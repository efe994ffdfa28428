"""Emulations on DDS that a test steps, and peers that reach them through real sockets."""

import itertools
import math
import os
import subprocess
import sys
import time

import pytest
from cli_support import LONGEST_RUN
from cyclonedds.domain import Domain, DomainParticipant
from hardware_support import Cycling, new_domain

from rtsim.hardware import Address, dds
from rtsim.hardware.emulated import Emulated
from rtsim.hardware.family import emulation_class
from rtsim.scene.loading import load_scene
from rtsim.server.loop import Loop
from rtsim.server.simulated import SimulatedBackend
from rtsim.tick.clock import SystemClock
from rtsim.tick.timing import Timing

_SPARE_DOMAINS = itertools.cycle(range(120, 230))


@pytest.fixture(autouse=True)
def closed_participants(monkeypatch):
    """For a file that imports it. Garbage in a cycle never leaves DDS, and domains are used again."""
    made, construct = [], dds.Participant.__init__
    monkeypatch.setattr(
        dds.Participant, "__init__", lambda self, *given: construct(self, *given) or made.append(self)
    )
    yield
    for participant in made:
        participant.close()


class Stepped(Cycling):
    """Stepped by the test, or by a thread within `with`. DDS delivers at once within a process."""

    def __init__(self, scene, kind, **options):
        self.domain = new_domain()
        self.participant = dds.Participant("lo", self.domain)
        self.emulation = emulation_class(kind)(Address(kind, "lo", self.domain, **options), load_scene(scene))
        self.backend = SimulatedBackend(self.emulation.scene, lambda: None)
        self.emulator = Emulated(self.emulation, self.backend)
        self._loop = Loop(
            self.backend, [self.emulator], Timing(lockstep=True), SystemClock(), lambda loop: None
        )

    def tick(self, count=2):
        for _ in range(count):
            while self.emulator.read_one():
                pass
            t = self._loop.core.t
            t.calls_each_tick, t.next_tend = True, math.inf
            self._loop.core.run()
            self._loop.attend()
            self._loop.core.plan_ahead()
            self.emulator.refresh()

    def cycle(self):
        self.emulator.tend()
        self.tick()
        time.sleep(0.002)


def cyclone_peer(domain, multicast="false"):
    """A participant with a stack and sockets of its own, on loopback. Its multicast is Cyclone's setting."""
    peers = '<ParticipantIndex>auto</ParticipantIndex><Peers><Peer Address="127.0.0.1"/></Peers>'
    number = next(_SPARE_DOMAINS)
    own = Domain(
        number,
        f"""<CycloneDDS><Domain Id="any">
        <General><Interfaces><NetworkInterface name="lo" multicast="{multicast}"/></Interfaces></General>
        <Discovery><ExternalDomainId>{domain}</ExternalDomainId>{peers * (multicast == "false")}</Discovery>
        </Domain></CycloneDDS>""",
    )
    participant = DomainParticipant(number)
    participant.own_domain = own
    return participant


def in_private_network(*command, multicast="off"):
    """The command, changed to run with loopback alone and a /dev/shm of its own. The test may be skipped."""
    setup = f'ip link set lo up multicast {multicast} && mount -t tmpfs tmpfs /dev/shm && exec "$@"'
    start = ["unshare", "-rnm", "sh", "-c", setup, "sh"]
    if sys.platform != "linux" or subprocess.run([*start, "true"], capture_output=True).returncode:
        pytest.skip("this machine gives no private network")
    return [*start, *map(str, command)]


def run_privately(*arguments, multicast="off"):
    """Run a file of the tests as a program in a private network, and return what it prints."""
    command = in_private_network(sys.executable, *arguments, multicast=multicast)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=LONGEST_RUN)
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout
