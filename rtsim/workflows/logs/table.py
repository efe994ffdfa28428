"""A log in a CSV file, as programs and spreadsheets save it."""

import csv
import itertools
import math
import re
from array import array
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.console import warn
from rtsim.base.errors import FileError, UsageError
from rtsim.base.names import no_such, some
from rtsim.mechanism.tree import Joint
from rtsim.workflows.logs.headers import TIME, Column, column_of
from rtsim.workflows.logs.log import ANGLE_UNITS, MAX_NUMBERS, TIME_UNITS, Log, LogOptions
from rtsim.workflows.logs.series import Series, log_of

MAX_TITLE_LINES, MAX_LINE = 100, 1 << 18
LONGEST_PERIOD = 0.25  # s; rows that seem further apart have another unit of time
MAX_REPEATED = 0.2  # the share of rows that may repeat a time stamp
_HOLES = {"", "na", "n/a", "#n/a", "null", "none", "-"}
_COMMENT = re.compile(r"#(?!(N/A|[A-Z/0]+[!?])$)")  # and not a spreadsheet's error, such as #DIV/0!
_DEGREE = ANGLE_UNITS["deg"]
_SECONDS = TIME_UNITS | {"sec": 1.0, "seconds": 1.0, "msec": 1e-3, "µs": 1e-6, "μs": 1e-6}
_LENGTHS = {
    "rad": 1.0,
    "radians": 1.0,
    "m": 1.0,
    "mm": 1e-3,
    "deg": _DEGREE,
    "degrees": _DEGREE,
    "°": _DEGREE,
}
_SPEEDS = {f"{unit}/s": factor for unit, factor in _LENGTHS.items()} | {"rpm": math.pi / 30}
_TORQUES = {"nm": 1.0, "n": 1.0}
_UNITS = {"time": _SECONDS, "tau": _TORQUES, "accel": {"m/s2": 1.0, "m/s²": 1.0, "g": 9.80665}}
_UNITS |= {"kp": {"nm/rad": 1.0, "n/m": 1.0}, "kd": {"nms/rad": 1.0, "ns/m": 1.0}, "orientation": {}}
_UNITS |= dict.fromkeys(("q", "position"), _LENGTHS)
_UNITS |= dict.fromkeys(("dq", "velocity", "angular_velocity", "gyro"), _SPEEDS)


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]
    columns: dict[int, Column]  # those that are of use, by their place


def read_table(path: Path, joints: Sequence[Joint] | None, options: LogOptions) -> Log:
    names = None if joints is None else [joint.name for joint in joints]
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = _lines(path, iter(lambda: file.readline(MAX_LINE), ""))
            header = _find_header(path, lines, names or [], options)
            numbers, line_numbers = _read_rows(path, lines, header)
    except UnicodeDecodeError:
        raise FileError(f"{path}: not a recording, a ROS 2 bag or UTF-8 text; save CSV as UTF-8") from None
    except csv.Error as error:
        raise FileError(f"{path}: not CSV: {error}") from None
    slides = {joint.name for joint in joints or () if joint.kind == "prismatic"}
    columns = {}
    for values, (place, column) in zip(numbers.T, header.columns.items(), strict=True):
        if column.key == TIME and len(values):
            values -= values[0]
        values *= _factor(path, header.names[place], column, column.key[1] in slides, options)
        columns[column.key] = values
    has_unit = options.time_unit or any(each.unit for each in header.columns.values() if each.key == TIME)
    _check_time(path, time := columns.pop(TIME), line_numbers, bool(has_unit))
    return log_of(path, {key: Series(time, values) for key, values in columns.items()}, names)


def _lines(path: Path, lines: Iterator[str]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if len(line) == MAX_LINE:
            raise FileError(f"{path}: line {number} is longer than the limit of {MAX_LINE:,} characters")
        yield line


def _cells(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        return (line.lstrip("#%").split() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _find_header(path: Path, lines: Iterator[str], joints: list[str], options: LogOptions) -> _Header:
    """The first line that names the time and something else."""
    widest: list[str] = []
    for number, line in enumerate(itertools.islice(lines, MAX_TITLE_LINES), 1):
        for separator in ",;\t| ":
            names = [name.strip() for name in next(_cells(iter([line]), separator), [])]
            if len(names) < 2 or not any(re.match(r"\W*[^\W\d]", name) for name in names):
                continue
            widest = names if len(names) > len(widest) and (separator != " " or not widest) else widest
            meant = [options.columns.get(name, name)[:200] for name in names]
            if not any((found := column_of(name, ())) and found.key == TIME for name in meant):
                continue
            columns = {place: found for place, name in enumerate(meant) if (found := column_of(name, joints))}
            if any(each.key[0] in ("q", "position") for each in columns.values()):
                header = _Header(number, separator, names, _in_order(path, columns, joints))
                _check_header(path, header, options)
                return header
    seen = f"; its columns seem to be {some(name[:40] for name in widest)}" if widest else ""
    raise FileError(
        f"{path}: no header names the columns time and q.JOINT{seen}. "
        "Say what a column holds with --column NAME=time or --column NAME=q.JOINT"
    )


def _in_order(path: Path, columns: dict[int, Column], joints: list[str]) -> dict[int, Column]:
    """q1 to q7 are the robot's joints in turn, if it has seven."""
    parts = sorted(
        (each.key[1] for each in columns.values() if each.key[0] == "q"), key=lambda x: (len(x), x)
    )
    counts = [[str(first + index) for index in range(len(joints))] for first in (0, 1)]
    if not parts or parts not in counts or set(parts) & set(joints):
        return columns
    warn(f"{path}: its joints {parts[0]} to {parts[-1]} are taken to be {some(joints)}, in that order")
    name_of = dict(zip(parts, joints, strict=True))
    return {
        place: Column((key[0], name_of.get(key[1], key[1])), unit) for place, (key, unit) in columns.items()
    }


def _check_header(path: Path, header: _Header, options: LogOptions) -> None:
    for name, meaning in options.columns.items():
        if name not in header.names:
            raise UsageError(f"--column: {path} has {no_such('column', name, header.names)}")
        if meaning and header.names.index(name) not in header.columns:
            raise UsageError(f"--column: {meaning!r} is none of a log's columns, such as time or tau.JOINT")
    places: dict[object, int] = {}
    for place, column in header.columns.items():
        if (first := places.setdefault(column.key, place)) != place:
            raise FileError(
                f"{path}: the columns {header.names[first]!r} and {header.names[place]!r} both stand for "
                f"{'.'.join(filter(None, column.key))}; leave one out with --column NAME="
            )
    unused = [name for place, name in enumerate(header.names) if name and place not in header.columns]
    if unused := [name for name in unused if name not in options.columns]:
        warn(f"{path}: these columns are not used: {some(unused)}; --column NAME=... says what one holds")


def _number(cell: str, separator: str) -> float:
    cell = cell.strip().replace("\N{MINUS SIGN}", "-")
    if cell.lower() in _HOLES:
        return math.nan
    if separator == "," and re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell):
        raise ValueError  # a thousand, or one
    try:
        return float(cell if "." in cell else cell.replace(",", "."))
    except ValueError:
        moment = datetime.fromisoformat(cell)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _read_rows(path: Path, lines: Iterator[str], header: _Header) -> tuple[Array, Sequence[int]]:
    """The columns that are of use, and each row's line. A row of units goes into the header."""
    numbers, line_numbers, places = array("d"), array("q"), list(header.columns)
    clock = [each.key for each in header.columns.values()].index(TIME)
    width, cut = len(header.names), None
    for line, cells in enumerate(_cells(lines, header.separator), header.line + 1):
        if not "".join(cells).strip() or _COMMENT.match(cells[0]) or cells == header.names:
            continue
        if cut is not None:
            raise cut
        if len(cells) <= places[-1] or any(cell.strip() for cell in cells[width:]):
            cut = FileError(f"{path}: line {line} has {len(cells)} cells, but the header has {width}")
            continue
        try:
            row = [float(cells[place]) for place in places]
        except ValueError:
            if not numbers and not any(re.match(r"\s*[-+.,]*\d", cells[place]) for place in places):
                for place, column in header.columns.items():
                    header.columns[place] = Column(column.key, column.unit or cells[place].strip("()[] -"))
                continue
            row = [_explained(path, line, header, place, cells[place]) for place in places]
        if not math.isfinite(row[clock]):
            raise FileError(f"{path}: line {line} has no time")
        numbers.extend(row)
        line_numbers.append(line)
        if len(numbers) > MAX_NUMBERS:
            raise FileError(f"{path}: it has more than the limit of {MAX_NUMBERS:,} numbers")
    if cut is not None:
        warn(f"{cut}; as it is the last, it is left out")
    return np.frombuffer(numbers).reshape(-1, len(places)), line_numbers


def _explained(path: Path, line: int, header: _Header, place: int, cell: str) -> float:
    try:
        return _number(cell, header.separator)
    except ValueError:
        cause = f"{cell[:40]!r} in the column {header.names[place]!r} is not a plain number"
        raise FileError(f"{path}: line {line}: {cause}") from None


def _factor(path: Path, name: str, column: Column, is_slide: bool, options: LogOptions) -> float:
    quantity = column.key[0].rpartition(".")[2]
    if unit := re.sub(r"[\s·*.^-]", "", column.unit.lower()).replace("_", "/"):
        if unit not in _UNITS[quantity]:
            known = some(_UNITS[quantity]) or "none"
            raise FileError(f"{path}: the column {name!r} has the unit {column.unit!r} (known: {known})")
        return _UNITS[quantity][unit]
    if column.key == TIME:
        return TIME_UNITS[options.time_unit or "s"]
    is_angle = quantity in ("q", "dq", "gyro", "angular_velocity") and not is_slide
    return ANGLE_UNITS[options.angle_unit or "rad"] if is_angle else 1.0


def _check_time(path: Path, time: Array, lines: Sequence[int], has_unit: bool) -> None:
    steps = np.diff(time)
    if not (steps > 0).any() and not (steps < 0).any():
        raise FileError(f"{path}: it has fewer than two rows with different times")
    if (steps < 0).any():
        line = lines[int(np.argmax(steps < 0)) + 1]
        raise FileError(
            f"{path}: line {line}: the time goes back; sort the rows, or give each run its own file"
        )
    if (share := float(np.mean(steps == 0))) > MAX_REPEATED:
        raise FileError(f"{path}: {share:.0%} of its rows repeat a time; save the time with more digits")
    if not has_unit and (period := float(np.median(steps[steps > 0]))) > LONGEST_PERIOD:
        unit = "ms" if period < 250 else "us" if period < 250e3 else "ns"
        word = {"ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}[unit]
        raise FileError(
            f"{path}: its rows are {period:g} apart, so its time may be in {word}; "
            f"say which with --time-unit {unit} or --time-unit s"
        )
