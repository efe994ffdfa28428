"""A worker's simulator: a process that makes one run after another, so that it starts only once."""

import gc
import os
import queue
import shlex
import shutil
import sys
import warnings
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from rtsim.base import embedded
from rtsim.base.errors import Error, FileError, UsageError
from rtsim.base.signals import Interrupts, inbox_of
from rtsim.recording.settings import RecordingSettings
from rtsim.run.controller import parse_command, tail
from rtsim.run.options import RunOptions
from rtsim.run.run import ENDED_BY_CONTROLLER, Run
from rtsim.run.source import Source, source_of
from rtsim.scene.loading import load_scene
from rtsim.server.loop import Timing
from rtsim.workflows.batch.jobs import Bundle, Result, RunOrder, code_digest, without_verdict

_IDLE_SECONDS = 60.0  # then it ends, for a command that was killed tells a cluster nothing
_MAX_OUTPUT_BYTES = 2000


class Simulator:
    def __init__(self, bundle: Bundle, folder: Path, interrupts: Interrupts) -> None:
        if bundle.code != code_digest():
            raise UsageError("its rtsim differs from this one; install the same on every machine")
        self._bundle, self._interrupts = bundle, interrupts
        self._output, self._recording = folder / "output", folder / "run.mcap"
        self._command: Sequence[str] | None = None
        if bundle.program is not None:
            os.chdir(bundle.program.unpack(folder / "files"))
            self._command = parse_command(shlex.join(bundle.program.words))

    def run(self, order: RunOrder) -> Result:
        bundle = self._bundle
        files = embedded.Files(bundle.files.contents | {bundle.scene: order.scene}, bundle.files.answers)

        def open_source() -> Source:
            with embedded.reading_from(files):
                return source_of(load_scene(Path(bundle.scene)), files)

        options = RunOptions(
            timing=Timing(bundle.duration, lockstep=True),
            controller=self._command,
            controller_log=self._output,
            timeout=bundle.timeout,
            recording=RecordingSettings(self._recording) if order.record else None,
            has_channel=False,
            quiet=True,
        )
        try:
            report = Run(open_source, options, self._interrupts).execute()
        except FileError as error:
            return without_verdict(str(error))
        if report["end_reason"] in ENDED_BY_CONTROLLER and report["passed"] and not report["ticks"]:
            report |= {"passed": False, "failures": ["the controller ended before the first tick"]}
        if report["passed"] or self._interrupts.received:
            return Result(report)
        if self._command is not None:
            report["controller_output"] = tail(self._output, _MAX_OUTPUT_BYTES)
        return Result(report, self._recording.read_bytes() if order.record else None)


def _work(worker: Connection, folder: Path, interrupts: Interrupts) -> None:
    inbox = inbox_of(worker)

    def next_message() -> Any:
        with interrupts.raising():
            return inbox.get(timeout=_IDLE_SECONDS)

    try:
        simulator = Simulator(next_message(), folder, interrupts)
        gc.freeze()  # so that the collection after each run need not look at all of Numba
        while True:
            result = simulator.run(next_message())
            if interrupts.received:
                return
            worker.send(result)
            gc.collect()
    except Error as error:
        worker.send(error)


def main() -> None:
    warnings.simplefilter("ignore")  # the command has shown those of the scene
    worker, folder, interrupts = Connection(int(sys.argv[1])), Path(sys.argv[2]), Interrupts()
    try:
        _work(worker, folder, interrupts)
    except (queue.Empty, ConnectionError):
        pass
    except BaseException:
        if not interrupts.received:  # inside the compiler, an interrupt can come out as any exception
            raise
    finally:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
