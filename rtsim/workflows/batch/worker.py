"""The tasks that Dask runs. A thread hands each run to a simulator in a process of its own.

So any cluster will do: its threads do not share an interpreter lock, a crash takes no worker with it, and a
daemonic worker may start such a program.
"""

import asyncio
import contextlib
import multiprocessing
import shutil
import socket
import subprocess
import tempfile
import threading
from collections import defaultdict

from rtsim.base.errors import Error
from rtsim.base.processes import reap, start_module
from rtsim.workflows.batch.jobs import Bundle, Result, RunOrder, without_verdict

_ATTEMPTS = 3
_SECONDS_TO_START = 10.0
_SECONDS_TO_END = 5.0


class _Simulator:
    def __init__(self, bundle: Bundle) -> None:
        self._unsent, self._patience = [bundle], bundle.timeout + _SECONDS_TO_START
        self._folder = tempfile.mkdtemp(prefix="rtsim-")
        self._pipe, far_end = multiprocessing.Pipe()
        with far_end:
            pipe = far_end.fileno()
            self.process = start_module(
                "rtsim.workflows.batch.simulator",
                pipe,
                self._folder,
                stdin=subprocess.DEVNULL,
                descriptors=[pipe],
                private=bundle.vendor.private if bundle.vendor else None,
            )

    def run(self, order: RunOrder) -> Result | Error | None:
        """None if it has ended, or was ended for showing no sign of life."""
        with contextlib.suppress(OSError):  # its answer may say why it no longer listens
            if self._unsent:
                self._pipe.send(self._unsent.pop())
            self._pipe.send(order)
        try:
            while self._pipe.poll(self._patience):
                answer: Result | Error | None = self._pipe.recv()
                if answer is not None:  # else it is a heartbeat
                    return answer
        except (EOFError, OSError):
            return None
        self.process.kill()
        return None

    def wait(self) -> int:
        status = reap(self.process, _SECONDS_TO_END)
        shutil.rmtree(self._folder, ignore_errors=True)
        return status


class _Team:
    """The simulators of one sweep on this worker, by the thread that each serves."""

    def __init__(self) -> None:
        self.simulators: dict[int, _Simulator] = {}
        self.is_dismissed = False


_teams = defaultdict[str, _Team](_Team)
_lock = threading.Lock()


def ping() -> None:
    """Only a worker that is not stopped can return from it."""


def keep(bundle: Bundle) -> Bundle:
    """Dask can make a task's result again when a worker dies, which it cannot do for scattered data."""
    return bundle


def run(sweep: str, bundle: Bundle, order: RunOrder) -> Result | Error:
    """An error is one that every run would meet. It is returned, since Dask would log one that is raised."""
    thread, status = threading.get_ident(), 0
    for _ in range(_ATTEMPTS):
        with _lock:
            team = _teams[sweep]
            if team.is_dismissed:
                break
            if thread not in team.simulators:
                team.simulators[thread] = _Simulator(bundle)
            simulator = team.simulators[thread]
        answer = simulator.run(order)
        if isinstance(answer, Error):
            return type(answer)(f"on the worker {socket.gethostname()}: {answer}")
        if answer is not None:
            return answer
        with _lock:
            team.simulators.pop(thread, None)
        status = simulator.wait()
    return without_verdict(f"the simulator's process ended {_ATTEMPTS} times, at last with status {status}")


async def dismiss(sweep: str) -> None:
    with _lock:
        team = _teams[sweep]
        simulators, team.simulators, team.is_dismissed = list(team.simulators.values()), {}, True
    for simulator in simulators:
        simulator.process.terminate()
    for simulator in simulators:
        await asyncio.to_thread(simulator.wait)  # this runs in the worker's event loop
