"""What the pytest fixture does: a run, with its evidence in a folder."""

import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import pytest

from rtsim.base.errors import Error, UsageError
from rtsim.run.api import Controller, DeadlineError, File, options_for, run_beside
from rtsim.run.controller import tail
from rtsim.run.outputs import Outputs
from rtsim.run.report import Report
from rtsim.run.summary import summarize
from rtsim.run.vendor import vendor_of

_MAX_OUTPUT_BYTES = 20_000


class Runner:
    """The value of the fixture `rtsim_run`."""

    def __init__(self, test_folder: Path, make_folder: Callable[[], Path]) -> None:
        self._test_folder, self._make_folder = test_folder, make_folder

    def _find(self, file: File) -> str:
        beside_test = self._test_folder / file
        return str(beside_test if beside_test.is_file() else file)

    def __call__(
        self,
        scene: File,
        controller: Controller = None,
        *,
        duration: float,
        period: float | None = None,
        lockstep: bool = True,
        timeout: float = 600.0,
        as_: str | None = None,
        interface: File | None = None,
        domain: int | None = None,
        config: File | None = None,
        shared: bool = False,
        check: bool = True,
    ) -> Report:
        """Return the run's report. With `check`, a run that fails fails the test."""
        __tracebackhide__ = True
        folder, name = self._make_folder(), self._find(scene)
        page = folder / "report.html" if check else None
        outputs = Outputs(name, folder / "report.json", page, html_if_failed=True)
        with tempfile.NamedTemporaryFile() as log:
            try:
                options = options_for(controller, duration, lockstep, outputs, folder / "run.mcap")
                vendor = vendor_of(as_, interface, domain, config and self._find(config), is_shared=shared)
            except UsageError as error:
                outcome: Report | Error = error
            else:
                outcome = run_beside(name, options, controller, period, timeout, log, vendor)
            output = tail(Path(log.name), _MAX_OUTPUT_BYTES)
        if isinstance(outcome, Error):
            cause = (
                outcome if isinstance(outcome, DeadlineError) else f"rtsim could not run {scene}: {outcome}"
            )
            pytest.fail(f"{cause}\n{output}", pytrace=False)
        output += summarize(outcome)
        if check and not outcome["passed"]:
            reasons = "; ".join(outcome["failures"])
            pytest.fail(f"{reasons}\n\n{output}\nThe recording and the page are in {folder}", pytrace=False)
        print(output)
        for name in (each["name"] for each in outcome["checks"] if each["skipped"]):
            warnings.warn(
                f"rtsim skipped the check {name!r}: this kind of run lacks its signals", stacklevel=2
            )
        return outcome
