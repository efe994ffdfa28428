"""A worker's simulator: a process that makes one run after another, so that it starts only once."""

import contextlib
import gc
import os
import queue
import shlex
import shutil
import sys
import threading
import time
import warnings
from collections.abc import Sequence
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from rtsim.base import embedded
from rtsim.base.console import forget_warnings, keep_warnings_quiet, show_warning
from rtsim.base.errors import Error, FileError, UsageError
from rtsim.base.signals import Interrupts, inbox_of
from rtsim.protocol.endpoints import choose_transport
from rtsim.recording.settings import RecordingSettings
from rtsim.run.controller import parse_command, tail
from rtsim.run.emulation import source_for
from rtsim.run.options import RunOptions
from rtsim.run.report import Report
from rtsim.run.run import Run
from rtsim.run.source import Source
from rtsim.scene.loading import load_scene
from rtsim.server.endings import LOST_PACE
from rtsim.tick.timing import Timing
from rtsim.workflows.batch.arguments import filled
from rtsim.workflows.batch.jobs import Bundle, Result, RunOrder, code_digest, without_verdict

_IDLE_SECONDS = 60.0  # then it ends, for a command that was killed tells a cluster nothing
_SECONDS_BETWEEN_BEATS = 1.0
_MAX_OUTPUT_BYTES = 2000
_ATTEMPTS = 5
_MAX_LATENESS_US = 20_000  # the period of a walking policy


def _was_disturbed(report: Report) -> bool:
    has_lost_pace = any(each.startswith(LOST_PACE) for each in report["failures"])
    return has_lost_pace or report["lateness_us"]["max"] > _MAX_LATENESS_US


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
        """A failure in real time counts only if this machine kept the time."""
        for attempt in range(_ATTEMPTS):
            result = self._attempt(order)
            report = result.report
            if self._bundle.lockstep or self._interrupts.received:
                return result
            if report["passed"] or not _was_disturbed(report):
                report["disturbed_attempts"] = attempt
                return result
        return without_verdict(
            f"this machine did not hold real time in {_ATTEMPTS} attempts, which says nothing of the "
            f"controller: in the last, a tick was {report['lateness_us']['max'] / 1e3:.0f} ms late"
        )

    def _attempt(self, order: RunOrder) -> Result:
        bundle = self._bundle
        files = embedded.Files(bundle.files.contents | {bundle.scene: order.scene}, bundle.files.answers)

        def open_source() -> Source:
            with embedded.reading_from(files):
                source = source_for(load_scene(Path(bundle.scene)), bundle.vendor, lockstep=bundle.lockstep)
            return replace(source, files=files)

        options = RunOptions(
            timing=Timing(bundle.duration, lockstep=bundle.lockstep, ends_at_a_fall=bundle.ends_at_a_fall),
            controller=self._command and filled(self._command, order.arguments or {}),
            controller_log=self._output,
            timeout=bundle.timeout,
            recording=RecordingSettings(self._recording) if order.record else None,
            transport=choose_transport(None, "memory"),
            has_channel=self._command is not None,
            interactive=bundle.interactive,
            quiet=True,
        )
        forget_warnings()
        try:
            with warnings.catch_warnings():  # so that each run's report has its own
                report = Run(open_source, options, self._interrupts).execute()
        except FileError as error:
            return without_verdict(str(error))
        if report["passed"] or self._interrupts.received:
            return Result(report)
        if self._command is not None:
            report["controller_output"] = tail(self._output, _MAX_OUTPUT_BYTES)
        return Result(report, self._recording.read_bytes() if order.record else None)


def _beat(worker: Connection, sending: threading.Lock) -> None:
    """By this the worker tells a long run from a process that has been stopped."""
    with contextlib.suppress(OSError):
        while True:
            time.sleep(_SECONDS_BETWEEN_BEATS)
            with sending:
                worker.send(None)


def _work(worker: Connection, folder: Path, interrupts: Interrupts) -> None:
    inbox, sending = inbox_of(worker), threading.Lock()
    threading.Thread(target=_beat, args=(worker, sending), daemon=True).start()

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
            with sending:
                worker.send(result)
            gc.collect()
    except Error as error:
        with sending:
            worker.send(error)


def main() -> None:
    warnings.showwarning = show_warning
    keep_warnings_quiet()  # the command has shown those of the scene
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
