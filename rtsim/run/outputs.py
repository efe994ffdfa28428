"""The reports of a run, as files."""

import importlib.util
from dataclasses import dataclass
from pathlib import Path

from rtsim.base.console import note
from rtsim.run.files import check_writable, require_apart, write_file, write_report
from rtsim.run.reports.account import Account
from rtsim.run.summary import ENDINGS, figures, summarize


@dataclass(frozen=True)
class Outputs:
    title: str = ""
    report: Path | None = None
    html: Path | None = None
    junit: Path | None = None
    html_if_failed: bool = False

    def check(self, recording: Path | None, *inputs: str | Path | None) -> None:
        """Refuse now what could not be written at the end, or would replace an input or another output."""
        paths = {"--report": self.report, "--record": recording, "--html": self.html, "--junit": self.junit}
        for option, path in paths.items():
            if path is not None:
                check_writable(path, option)
                require_apart(option, path, *inputs)
                inputs += (path,)
        if self.html is not None and not self.html_if_failed and not importlib.util.find_spec("matplotlib"):
            note('warning: the page will have no plots; in rtsim\'s folder, run: pip install ".[plots]"')

    def write_json(self, account: Account) -> None:
        if self.report is not None:
            write_report(account.report, self.report)

    def write_pages(self, account: Account) -> None:
        """JUnit and HTML, whose plots take seconds for each failure."""
        report = account.report
        if self.junit is not None:
            from rtsim.run.reports.junit import junit

            write_file(junit(account, summarize(report)), self.junit)
        if self.html is not None and not (self.html_if_failed and report["passed"]):
            from rtsim.run.reports.page import page

            write_file(page(account, ENDINGS[report["end_reason"]], figures(report)), self.html)
