"""The options of every command that reads a log."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from rtsim.base.errors import UsageError
from rtsim.base.names import no_such

if TYPE_CHECKING:
    from rtsim.workflows.logs.log import LogOptions


def _option(metavar: str, text: str, name: str) -> Any:
    return Option(name, metavar=metavar, help=text, rich_help_panel="Logs")


Columns = Annotated[
    list[str] | None,
    _option("NAME=COLUMN", "What a CSV column holds, as in J1=q.elbow. Repeatable.", "--column"),
]
TimeUnit = Annotated[str | None, _option("s|ms|us|ns", "Of a CSV file's time.", "--time-unit")]
AngleUnit = Annotated[str | None, _option("rad|deg", "Of a CSV file's angles and speeds.", "--angle-unit")]
Topic = Annotated[str | None, _option("NAME", "A bag's topic of joint states.", "--topic")]


def parsed(
    robot: str | None,
    columns: list[str] | None,
    time_unit: str | None,
    angle_unit: str | None,
    topic: str | None,
) -> "LogOptions":
    from rtsim.workflows.logs.log import ANGLE_UNITS, TIME_UNITS, LogOptions

    for option, unit, units in (("time", time_unit, TIME_UNITS), ("angle", angle_unit, ANGLE_UNITS)):
        if unit is not None and unit not in units:
            raise UsageError(f"--{option}-unit: {no_such('unit', unit, units)}")
    meanings = {}
    for text in columns or ():
        name, equals, meaning = text.rpartition("=")
        if not equals:
            raise UsageError(f"--column takes NAME=COLUMN, such as J1=q.elbow, not {text!r}")
        meanings[name.strip()] = meaning.strip()
    return LogOptions(robot, meanings, time_unit, angle_unit, topic)
