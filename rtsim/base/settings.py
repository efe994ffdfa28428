"""TOML files, checked against a msgspec Struct."""

import functools
import math
import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec
from msgspec import inspect

from rtsim.base.errors import FileError
from rtsim.base.names import no_such
from rtsim.base.reading import read_text

S = TypeVar("S")
MAX_MIB = 4
MAX_DOTS = 32  # in one key; tomllib's memory grows with their square
_LONG_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_DOTS + 1}}}"""
)
# What other simulators call a key, in lower case and without underscores.
_SYNONYMS = {
    "timestep": "dt",
    "step": "dt",
    "stepsize": "dt",
    "xyz": "position",
    "quat": "orientation",
    "quaternion": "orientation",
    "rpy": "orientation",
    "euler": "orientation",
    "rotation": "orientation",
    "mu": "friction",
    "com": "center_of_mass",
    "floor": "ground",
}

# Cached, because it takes milliseconds, and a fault may have to be checked between two ticks.
type_info: Callable[[Any], inspect.Type] = functools.cache(inspect.type_info)


def load_settings(path: Path, kind: type[S]) -> S:
    """Read a TOML file into `kind`. A FileError names the file, the key and what would be right."""
    text = read_text(path, MAX_MIB)
    if long_key := _LONG_KEY.search(text):
        line = text.count("\n", 0, long_key.start()) + 1
        raise FileError(f"{path}: line {line}: a key has more than the limit of {MAX_DOTS} dots")
    try:
        return cast(S, convert_settings(path, tomllib.loads(text), kind))
    except RecursionError:
        raise FileError(f"{path}: nested too deeply") from None
    except ValueError as error:
        raise FileError(f"{path}: not valid TOML: {error}{_quoted_line(text, error)}") from None


def convert_settings(path: Path, data: object, kind: Any) -> Any:
    """As `load_settings`, for data that is parsed already. `path` is only for the messages."""
    try:
        _check(path, data, type_info(kind), "", {})
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$")
        cause = re.sub(
            r"`([^`]*)`", lambda name: name[1].replace(" | null", "").replace("object", "table"), cause
        )
        cause = cause.replace("Object missing required field", "missing the key")
        raise _error(path, place.rstrip("`"), cause[0].lower() + cause[1:]) from None


def _quoted_line(text: str, error: ValueError) -> str:
    """With escapes, since the fault is often a character that does not show."""
    line = re.search(r"\(at line (\d+), ", str(error))
    return ": " + repr(text.replace("\r\n", "\n").split("\n")[int(line[1]) - 1][:100]) if line else ""


def _error(path: Path, place: str, cause: str) -> FileError:
    return FileError(": ".join(filter(None, [str(path), place.lstrip("."), cause])))


def _unknown_key(key: str, fields: Collection[str], outer: Mapping[str, str]) -> str:
    meant = _SYNONYMS.get(key.lower().replace("_", ""), key)
    if meant in fields:
        return f"unknown key {key!r}; rtsim calls it {meant!r}"
    if meant in outer:  # in TOML, a key belongs to the last header above it
        where = f"under the header of {outer[meant]}" if outer[meant] else "at the top of the file"
        return f"unknown key {key!r} in this table; {meant!r} belongs {where}, before any other header"
    return no_such("key", key, fields).replace("no key", "unknown key", 1)


def _check(
    path: Path, value: object, expected: inspect.Type | None, place: str, outer: dict[str, str]
) -> None:
    """What msgspec lets through, or refuses without saying what would be right.

    `outer` has the keys of the enclosing tables, each with its table's place.
    """
    options = expected.types if isinstance(expected, inspect.UnionType) else (expected,)
    if isinstance(value, float) and not math.isfinite(value):
        raise _error(path, place, f"{value} is not a finite number")
    if isinstance(value, str):
        for option in options:
            if isinstance(option, inspect.LiteralType) and value not in option.values:
                raise _error(path, place, no_such("choice", value, map(str, option.values)))
    elif isinstance(value, list):
        item_type = next((o.item_type for o in options if isinstance(o, inspect.CollectionType)), None)
        for index, item in enumerate(value):
            _check(path, item, item_type, f"{place}[{index}]", outer)
    elif isinstance(value, dict):
        structs = [option for option in options if isinstance(option, inspect.StructType)]
        struct = _chosen(path, value, structs, place)
        fields = {field.encode_name: field.type for field in struct.fields} if struct else {}
        if any(isinstance(getattr(option, "item_type", None), inspect.StructType) for option in options):
            raise _error(path, place, "this is a list of tables; write its header in double brackets")
        known = outer | dict.fromkeys(fields, place.lstrip("."))
        for key, item in value.items():
            if struct and key not in fields and key != struct.tag_field:
                raise _error(path, place, _unknown_key(key, fields, outer))
            _check(path, item, fields.get(key), f"{place}.{key}", known)


def _chosen(
    path: Path, table: dict[str, object], structs: list[inspect.StructType], place: str
) -> inspect.StructType | None:
    """The struct that a table is meant to be. Of several, a key such as `kind` says which."""
    if not structs or (key := structs[0].tag_field) is None:
        return structs[0] if structs else None
    by_tag = {str(struct.tag): struct for struct in structs}
    if key not in table:
        raise _error(path, place, f"missing the key {key} (valid: {', '.join(by_tag)})")
    if (tag := str(table[key])) not in by_tag:
        raise _error(path, f"{place}.{key}", no_such("choice", tag, by_tag))
    return by_tag[tag]
