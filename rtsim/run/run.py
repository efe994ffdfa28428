"""The one place where a run is assembled, served, judged and reported."""

import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rtsim.base import embedded, private
from rtsim.base.console import note, warn
from rtsim.base.errors import Error
from rtsim.base.names import some
from rtsim.base.signals import Interrupts
from rtsim.protocol.endpoints import ENDPOINT_VARIABLE, SCENE_VARIABLE, TRANSPORT_VARIABLE
from rtsim.recording.settings import SECONDS_AROUND_FAILURE, RecordingSettings
from rtsim.run.access import admit_child
from rtsim.run.controller import ControllerProcess
from rtsim.run.coverage import began_before_a_reset, untested
from rtsim.run.listening import announce, controller_endpoint, listen, listen_for_peers
from rtsim.run.options import RunOptions
from rtsim.run.report import Report, add_failures, build_report
from rtsim.run.reports.account import Account, episodes_of, explain
from rtsim.run.source import Source
from rtsim.run.status import StatusLine
from rtsim.run.supervisor import Supervisor
from rtsim.run.verdict import failures_of
from rtsim.run.viewer import viewer
from rtsim.server.backend import Backend
from rtsim.server.channel.service import Channel
from rtsim.server.exchange import ForeignExchange
from rtsim.server.loop import Loop
from rtsim.server.port import Port
from rtsim.server.recorder import Recorder
from rtsim.tick.clock import SystemClock
from rtsim.tick.core import load_tick
from rtsim.tick.statistics import RunStatistics
from rtsim.tick.timing import End, Timing

ENDED_BY_CONTROLLER = ("bye", "disconnected", "controller-exit")


class Served(NamedTuple):
    """What is left of a loop that has ended."""

    end: End
    statistics: RunStatistics


class Run:
    """`execute` makes a whole run. A soak takes the same steps itself, and serves one episode after another.

    `open_source` loads what is to be served. It is called once an interrupt can be told from a fault.
    """

    backend: Backend  # the first; it exists once the run is assembled
    endpoint: str  # where the controller connects

    def __init__(
        self, open_source: Callable[[], Source], options: RunOptions, interrupts: Interrupts
    ) -> None:
        self.options, self._open_source, self._interrupts = options, open_source, interrupts
        self.recorder: Recorder | None = None
        self._channel: Channel | None = None
        self._ports: Mapping[str, Port | ForeignExchange] = {}
        self._variables: dict[str, str] = {}  # for the environment of the controller and the view
        self._closing = ExitStack()  # it closes the back end
        self._episode = self._seq = 0

    def execute(
        self,
        on_ready: Callable[[str], None] = lambda endpoint: None,
        on_verdict: Callable[[Report], None] = lambda report: None,
    ) -> Report:
        """Return the report of a run that started; raise if it could not."""
        with self._recording_for_the_page() as recording:
            with self.assembled(recording) as is_ready:
                if is_ready:
                    on_ready(self.endpoint)
                    account = self._serve_once()
                else:
                    report = build_report(
                        End("interrupted", "interrupted before the run began"), None, RunStatistics(), {}
                    )
                    account = Account(self.options.outputs.title, report, RunStatistics(), [])
            if self.options.recording is None:
                account.report.pop("recording", None)
            self.options.outputs.write(account, on_verdict)
        return account.report

    def _serve_once(self) -> Account:
        """The view outlasts the loop, so that it can show the verdict."""
        view, channel = self.options.view, self._channel
        with viewer(view, self._variables, "run", channel.endpoint) if view and channel else nullcontext():
            account = self._account_of(self.serve(self.backend, self.options.timing))
            if channel is not None:
                channel.tell_verdict(account.report)
        return account

    @contextmanager
    def assembled(self, recording: RecordingSettings | None) -> Iterator[bool]:
        """Open the ports, the back end and the recorder. It yields false if an interrupt came first."""
        with ExitStack() as stack, self._closing:
            is_ready = False
            try:
                with self._interrupts.raising(), embedded.collecting() as files:
                    self._assemble(stack, files, recording)
                is_ready = True
            except BaseException:
                # Inside the compiler, an interrupt can come out as any exception.
                if not self._interrupts.received:
                    raise
            if is_ready and not self.options.quiet:
                announce(
                    self._ports,
                    self.backend.dt,
                    self._channel.endpoint if self._channel else None,
                    self.options,
                )
            yield is_ready

    def serve(
        self,
        backend: Backend,
        timing: Timing,
        prepare: Callable[[Loop, int | None], None] = lambda loop, pid: None,
    ) -> Served:
        """Start the controller, and run one loop. `prepare` gets it first, and the controller's pid."""
        options, clock, is_first = self.options, SystemClock(), self._episode == 0
        if backend is not self.backend:
            self._ports = {**self._ports, **self._source.open_exchanges(backend)}
        with ExitStack() as stack:
            child = status = None
            if options.controller:
                stack.callback(private.end_strays)
                child = stack.enter_context(
                    ControllerProcess(options.controller, self._variables, options.controller_log)
                )
            if options.status_line and sys.stderr and sys.stderr.isatty():
                status = stack.enter_context(StatusLine())
            loop = Loop(
                backend,
                [self._ports[robot.description.name] for robot in backend.robots],
                timing,
                clock,
                Supervisor(
                    timing, clock, self._interrupts, child, status, options.timeout if child else None
                ),
                episode=self._episode,
                seq=self._seq,
                recorder=self.recorder,
                channel=self._channel,
            )
            prepare(loop, child.pid if child else None)
            if backend.checks is not None and (signals := backend.checks.unwatched()):
                warn(f"these signals are skipped, since they are not checked here: {some(signals)}")
            try:
                end = loop.run(partial(self._real_time, warns=is_first))
            finally:
                trouble = self._close_backend()  # before the wait for the controller, which takes seconds
            if child is not None:
                end = end._replace(exit_failure=self._exit_failure(child, loop, end))
        if trouble is not None:
            end = end._replace(failure=trouble if end.failure is None else f"{end.failure}; {trouble}")
        self._episode, self._seq = self._episode + 1, loop.seq + 1
        return Served(end, loop.statistics)

    @contextmanager
    def _real_time(self, *, warns: bool) -> Iterator[None]:
        with self.options.real_time.applied() as refusals:
            for refusal in refusals if warns else ():
                warn(refusal)
            yield

    def _assemble(
        self, stack: ExitStack, collected: embedded.Files, recording: RecordingSettings | None
    ) -> None:
        """Whatever can be refused is refused before the kernels compile."""
        options = self.options
        source = self._source = self._open_source()
        stack.callback(source.close)
        source.require_testable(options.timing.duration)
        access, files, lockstep = options.access, source.files or collected, options.timing.lockstep
        if options.controller or options.view:
            access, self._variables = admit_child(access, stack)
        ports = listen(source, options.endpoint, access, stack)
        channel_port = listen_for_peers(options, ports, access, stack) if options.has_channel else None
        self._variables[SCENE_VARIABLE] = "" if source.scene is None else str(source.scene.absolute())
        if options.transport is not None:
            self._variables[TRANSPORT_VARIABLE] = options.transport
        self.endpoint = self._variables[ENDPOINT_VARIABLE] = controller_endpoint(source, ports, options)
        load_tick(lambda: note("compiling the loop, which takes about 20 s and is then cached"))
        backend = self.backend = source.load()
        self._closing.callback(backend.close)
        if channel_port is not None:
            modes = {"interactive": options.interactive, "lockstep": lockstep}
            self._channel = Channel(channel_port, backend, SystemClock(), files, source.scene, **modes)
        self._ports = {**ports, **source.open_exchanges(backend)}
        if recording is not None:
            self.recorder = stack.enter_context(Recorder(recording, backend, files, lockstep=lockstep))

    def _exit_failure(self, child: ControllerProcess, loop: Loop, end: End) -> str | None:
        """A vendor's interface has no bye, so how its program takes the robot's silence does not count."""
        got_bye = all(isinstance(port, Port) for port in self._ports.values())
        if got_bye and end.reason != "timeout" and not child.let_finish():
            for session in loop.sessions:
                session.tend()
            # One that has disconnected has understood the bye, and may be judging the run for itself.
            is_finishing = not any(session.is_connected for session in loop.sessions)
            has_failed = failures_of(end, loop.timing.duration, loop.statistics, ())
            patience = self.options.timeout if is_finishing and not has_failed else 0.0
            if not child.let_finish(patience, lambda: not self._interrupts.received):
                warn("the controller had not exited after the robot's bye, and was ended")
        return child.failure()

    def _account_of(self, served: Served) -> Account:
        backend, statistics = self.backend, served.statistics
        report = build_report(served.end, self.options.timing.duration, statistics, backend.results())
        scene = backend.scene.spec if backend.scene else None
        if report["passed"]:  # what a failed run did not come to is no news
            earlier = began_before_a_reset(scene, statistics.resets) if scene else set()
            add_failures(report, untested(report, scene.fault if scene else (), earlier))
        episodes = episodes_of(report, statistics, scene, backend.checks.traces() if backend.checks else [])
        report["chain"] = explain(served.end, statistics, episodes)
        if self.recorder is not None:
            self.recorder.finish(report)
        return Account.of(self.options.outputs.title, report, statistics, episodes)

    @contextmanager
    def _recording_for_the_page(self) -> Iterator[RecordingSettings | None]:
        """The page's plots are drawn from a recording, so a run that asks for none gets a temporary one."""
        if self.options.recording is not None or self.options.outputs.html is None:
            yield self.options.recording
            return
        with tempfile.TemporaryDirectory(prefix="rtsim-") as folder:
            yield RecordingSettings(Path(folder, "run.mcap"), black_box=SECONDS_AROUND_FAILURE)

    def _close_backend(self) -> str | None:
        try:
            self._closing.close()
        except Error as error:
            return str(error)
        return None
