"""The reports of a run, as files."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rtsim.base.console import warn, warnings_so_far
from rtsim.run.files import (
    check_writable,
    each_by_itself,
    require_apart,
    withdraw_report,
    write_file,
    write_report,
)
from rtsim.run.report import Report
from rtsim.run.reports.account import Account
from rtsim.run.summary import ENDINGS, figures, summarize


@dataclass(frozen=True)
class Outputs:
    """Which reports to write, and where."""

    title: str = ""
    report: Path | None = None
    html: Path | None = None
    junit: Path | None = None
    html_if_failed: bool = False

    def withdraw(self) -> None:
        """Remove what an earlier run wrote under these names. Call it before anything can be refused."""
        for option, path in (("--report", self.report), ("--html", self.html), ("--junit", self.junit)):
            if path is not None:
                withdraw_report(path, option)

    def check(self, recording: Path | None, *inputs: str | Path | None) -> None:
        """Refuse now what could not be written at the end, or would replace an input or another output."""
        paths = {"--report": self.report, "--record": recording, "--html": self.html, "--junit": self.junit}
        for option, path in paths.items():
            if path is not None:
                require_apart(option, path, *inputs)
                check_writable(path, option)
                inputs += (path,)
        if self.html is not None and not self.html_if_failed and not importlib.util.find_spec("matplotlib"):
            warn('the page will have no plots; in rtsim\'s folder, run: pip install ".[plots]"')

    def write(self, account: Account, on_verdict: Callable[[Report], None]) -> None:
        """`on_verdict` is called before the page is made, whose plots take seconds for each failure."""
        report = account.report
        report["warnings"] = warnings_so_far()
        with each_by_itself() as attempt:
            if self.report is not None:
                attempt(write_report, report, self.report)
            on_verdict(report)
            if self.junit is not None:
                from rtsim.run.reports.junit import junit

                attempt(write_file, junit(account, summarize(report)), self.junit)
            if self.html is not None and not (self.html_if_failed and report["passed"]):
                from rtsim.run.reports.page import page

                attempt(write_file, page(account, ENDINGS[report["end_reason"]], figures(report)), self.html)
