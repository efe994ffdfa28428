"""What a sweep and a search for margins share: the scene, the controller, the cluster and the journal."""

import fcntl
import hashlib
import os
import shlex
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from dask.system import CPU_COUNT

from rtsim.base.console import note, warn
from rtsim.base.errors import Error, UsageError
from rtsim.base.names import some
from rtsim.base.signals import Interrupts
from rtsim.run.controller import parse_command
from rtsim.run.coverage import require_testable
from rtsim.run.emulation import allows_lockstep, check_emulated
from rtsim.run.files import check_writable, require_apart, write_file
from rtsim.run.report import Report
from rtsim.run.reports.account import printable
from rtsim.run.vendor import Vendor
from rtsim.scene.builtin import find_scene
from rtsim.workflows.batch.arguments import PREFIX, arguments_of, filled, require_places
from rtsim.workflows.batch.cluster import Cluster, connect
from rtsim.workflows.batch.controller import ControllerFiles, digests
from rtsim.workflows.batch.jobs import Bundle, Result, RunOrder, code_digest
from rtsim.workflows.batch.journal import Journal
from rtsim.workflows.batch.terminal import progress
from rtsim.workflows.batch.variants import Changes, Variants

_MAX_QUEUED = 2000
_MAX_WARNINGS = 10
_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class BatchOptions:
    scene: str
    controller: str | None
    duration: float | None
    timeout: float
    workers: int | None
    scheduler: str | None
    ship: Sequence[Path]
    report: Path | None
    resume: bool = False
    ends_at_a_fall: bool = False
    interactive: bool = False
    vendor: Vendor | None = None
    needs_lockstep: bool = False


class RunRequest(NamedTuple):
    name: str  # in the journal
    changes: Changes
    recording: Path | None = None  # written if the run fails


Job = Generator[RunRequest, Report, None]  # it asks for one run after another


class Batch:
    """Checks the runs, makes them on a cluster, and keeps their reports in a journal."""

    def __init__(self, name: str, options: BatchOptions) -> None:
        self.name, self.options = name, options
        self.trouble: str | None = None  # why it stopped early
        self._interrupts = Interrupts()
        self._controller: ControllerFiles | None = None
        self._journal: Journal | None = None
        self._warned, self._resuming = set[str](), ""
        self._at_once = _MAX_QUEUED
        if options.controller is not None:
            program = parse_command(options.controller)[0]
            self._controller = ControllerFiles(shlex.split(options.controller), program, options.ship)
        elif options.ship:
            raise UsageError("--ship goes with --controller")
        with self._loading():
            self.variants = Variants(find_scene(options.scene))
            self.lockstep = options.needs_lockstep or allows_lockstep(options.vendor)
        if options.vendor is not None and options.vendor.takes_turns:
            self._at_once = 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        if (journal := self._journal) is not None:
            journal.close(keep=kind is not None or self.trouble is not None)
            if journal.path.exists():
                note(
                    f"the results so far are in {journal.path}; "
                    f"the same command{self._resuming} goes on from there"
                )

    @property
    def journal(self) -> Journal:
        assert self._journal is not None
        return self._journal

    @contextmanager
    def _loading(self, warns: bool = True) -> Iterator[None]:
        with self._interrupts.raising(), warnings.catch_warnings(record=True) as caught:
            yield
        for text in (str(each.message) for each in caught if warns):
            if text not in self._warned and len(self._warned) < _MAX_WARNINGS:
                self._warned.add(text)
                warn(printable(text))

    def check(self, runs: Sequence[Changes], *, warns: bool = True) -> None:
        """Refuse what could not run, and gather the files of what can."""
        self._check_arguments(runs)
        with self._loading(warns):
            for scene in self.variants.load_telling(runs):
                robots = scene.spec.robots
                require_testable(scene, self.options.duration)
                if (vendor := self.options.vendor) is not None:
                    with self.variants.gathering():
                        check_emulated(scene, vendor.address, lockstep=self.lockstep)
                if robots and self._controller is None:
                    raise UsageError(f"{self.name} needs --controller, since it starts one for each run")
                if not robots and self._controller is not None:
                    raise UsageError("the scene has no robot for --controller to drive")
                if not robots and self.options.duration is None:
                    raise UsageError(f"{self.name} needs --duration, or its first run would never end")
                if self._at_once > 1 and any(each.endpoint and each.endpoint[-1] != "*" for each in robots):
                    note("the scene gives a robot a fixed endpoint, so the runs go one at a time")
                    self._at_once = 1

    def _check_arguments(self, runs: Sequence[Changes]) -> None:
        if not runs or not (names := arguments_of(runs[0])):
            return
        if self._controller is None:
            raise UsageError(f"--set {PREFIX}{next(iter(names))} goes with --controller")
        words = self._controller.words
        require_places(words, names)
        # A value may name a file, such as a policy's weights.
        self._controller.add_files_of(
            {word for run in runs for word in filled(words, arguments_of(run))} - {*words, "-m"}
        )

    def check_outputs(self, **outputs: Path | None) -> None:
        others = [*self.variants.files.contents, *(self._controller.files if self._controller else ())]
        for option, path in outputs.items():
            if path is not None:
                check_writable(path, f"--{option}")
                require_apart(f"--{option}", path, *others)
                others.append(path)

    def open_journal(self, plan: object) -> None:
        """Its name stands for all that decides the results, but for the controller's files."""
        options, files, controller = self.options, self.variants.files, self._controller
        contents = {path: hashlib.sha256(content).digest() for path, content in files.contents.items()}
        program = controller and (controller.in_place(), options.ship)
        how = options.duration, options.interactive, options.vendor
        identity = repr((code_digest(), contents, files.answers, program, how, plan))
        report = options.report
        folder = report.parent if report and (report.is_file() or not report.exists()) else Path()
        path = folder / f"{self.name}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.partial"
        may_resume = options.resume or controller is None or controller.is_known
        journal = Journal(path, digests(controller.files if controller else ()), may_resume=may_resume)
        self._journal, self._resuming = (
            journal,
            "" if controller is None or controller.is_known else " with --resume",
        )
        if journal.set_aside is not None:
            note(
                "starting afresh, since rtsim cannot see all that the controller depends on. To go on "
                f"from the earlier results, stop this, move {journal.set_aside} back to {path}, "
                "and add --resume"
            )
        elif journal.outdated_by:
            note(f"starting afresh, since {some(journal.outdated_by)} changed")
        elif len(journal):
            note(f"going on from {path}, which has {len(journal)} of the runs")
        elif others := [str(each) for each in folder.glob(f"{self.name}-*.partial") if each != path]:
            note(f"not going on from {some(others)}: the scene, the options or rtsim differ")

    def run(self, stages: Sequence[Iterator[Job]], status: Callable[[], tuple[int, int, str]]) -> None:
        """One stage after another. `status` gives how much is done, of how much, and a text."""
        try:
            with ExitStack() as stack:
                with self._interrupts.raising():
                    cluster = self._connect(stack)
                show = progress(status, stack)
                for jobs in stages:
                    self._drive(cluster, jobs, show)
        except KeyboardInterrupt:
            self.trouble = "interrupted"
        except Error as error:
            if isinstance(error, UsageError) and not len(self.journal):
                raise
            self.trouble = str(error)
        if changed := self.journal.changed_files():
            warn(f"the controller's {some(changed)} changed while the runs were made")

    def _connect(self, stack: ExitStack) -> Cluster:
        options, controller = self.options, self._controller
        program = None
        if controller is not None:
            program = controller.in_place() if options.scheduler is None else controller.packed()
        if program and program.copies:
            note(f"the workers get the controller's {some(os.path.relpath(each) for each in program.copies)}")
        scene = os.path.abspath(self.variants.path)  # noqa: PTH100
        bundle = Bundle(
            scene,
            self.variants.files,
            program,
            options.duration,
            options.timeout,
            code_digest(),
            options.ends_at_a_fall,
            options.interactive,
            options.vendor,
            self.lockstep,
        )
        if not self.lockstep:
            note("this interface has no lockstep, so the runs are made in real time: keep the machine quiet")
        workers = options.workers or (CPU_COUNT if self.lockstep else 1)
        cluster = Cluster(connect(options.scheduler, workers, stack), bundle)
        stack.callback(cluster.close)
        if not cluster.has_workers():
            note("waiting for the cluster to get a worker")
        return cluster

    def _drive(self, cluster: Cluster, jobs: Iterator[Job], show: Callable[[], None]) -> None:
        waiting: dict[int, tuple[Job, RunRequest]] = {}

        def advance(job: Job, report: Report | None) -> None:
            try:
                request = next(job) if report is None else job.send(report)
                while self._is_kept(request):
                    request = job.send(self.journal[request.name])
            except StopIteration:
                return
            order = RunOrder(
                self.variants.text(request.changes),
                request.recording is not None,
                arguments_of(request.changes),
            )
            waiting[cluster.submit(order)] = job, request

        while not self._interrupts.received:
            job = next(jobs, None) if len(waiting) < self._at_once else None
            if job is not None:
                advance(job, None)
            elif not waiting:
                return
            if (finished := cluster.next(0.0 if job else _POLL_SECONDS)) is not None:
                job, request = waiting.pop(finished[0])
                self._keep(request, finished[1])
                advance(job, finished[1].report)
            show()
        raise KeyboardInterrupt

    def _is_kept(self, request: RunRequest) -> bool:
        if request.name not in self.journal:
            return False
        if request.recording is None or (report := self.journal[request.name])["passed"]:
            return True
        return (
            report.get("recording", {}).get("files") == [str(request.recording)]
            and request.recording.exists()
        )

    def _keep(self, request: RunRequest, result: Result) -> None:
        report, recording = result.report, result.report.pop("recording", None)
        if request.recording is not None and result.recording is not None:
            write_file(result.recording, request.recording)
            failures = [failure | {"file": str(request.recording)} for failure in recording["failures"]]
            report["recording"] = recording | {"files": [str(request.recording)], "failures": failures}
        self.journal[request.name] = report
        pass_on_warnings(report)


def pass_on_warnings(report: Report) -> None:
    """Those of one run that loading its scene has not shown."""
    for sentence in report["warnings"]:
        if sentence.startswith("the controller"):
            warn(printable(sentence))
    if names := [check["name"] for check in report["checks"] if check["skipped"]]:
        warn(printable(f"these checks are skipped, since lockstep lacks their signals: {some(names)}"))


def recordings_folder(folder: Path, is_resumed: bool) -> None:
    """Make it, and keep other commands out of it for as long as this process lives."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"--record: another command is recording into {folder}") from None
        if not is_resumed and any(folder.glob("*.mcap")):
            raise UsageError(f"--record: {folder} has recordings already; move them, or name another folder")
    except OSError as error:
        raise UsageError(f"--record: cannot use {folder}: {error.strerror}") from None
    check_writable(folder / "run.mcap", "--record")
