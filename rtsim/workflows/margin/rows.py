"""One margin under one contact model, as a row of the table."""

from dataclasses import dataclass

from rtsim.run.report import Report
from rtsim.workflows.margin.search import Failure, Margin
from rtsim.workflows.margin.stresses import Stress

HEADS = ("", "contact", "survives", "fails", "how", "recording")


@dataclass
class MarginRow:
    contact: str
    stress: Stress | None  # None is the base case
    margin: Margin | None = None  # until it is known
    recording: str | None = None
    recorded: Report | None = None  # of the run that made the recording
    remark: str = ""

    @property
    def name(self) -> str:
        return self.stress.name if self.stress else "base"

    @property
    def failure(self) -> Failure | None:
        return self.margin.failure if self.margin else None

    def cells(self) -> list[str]:
        """One for each of HEADS."""
        stress, failure = self.stress, self.failure
        if self.margin is None:
            return [self.name, self.contact, "?", "?", "not finished", ""]
        survives = amount(stress, self.margin.survives) if stress else "-"
        if failure is None:
            return [self.name, self.contact, survives, "-", "nothing fails up to this limit", ""]
        fails = f"{amount(stress, failure.value)} {failure.label}".rstrip() if stress else "as it is"
        return [self.name, self.contact, survives, fails, _how(failure.report), self.recording or ""]


def amount(stress: Stress, value: float) -> str:
    return f"{value:g} {stress.unit}".rstrip()


def _how(report: Report) -> str:
    """The first thing that went wrong, which a fall often only follows."""
    causes = [(check["time"], f"'{check['name']}'") for check in report["checks"] if not check["passed"]]
    events = (event for robot in report["robots"].values() for event in robot["events"])
    causes += [(each["time"], each["event"]) for each in events if each["event"] in ("watchdog", "limit")]
    causes += [
        (each["fell_at"], "a fall") for each in report["robots"].values() if each["fell_at"] is not None
    ]
    when, what = min(causes, default=(None, report["failures"][0]))
    return what if when is None else f"{what} at {when:.3f} s"
