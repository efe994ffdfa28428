"""What follows the = of a --set."""

import contextlib
import math
import re
import tomllib
from dataclasses import dataclass

from msgspec import inspect

from rtsim.base.errors import UsageError
from rtsim.workflows.batch.arguments import is_argument, word_of
from rtsim.workflows.batch.keys import Slot

MAX_RUNS = 100_000
_MAX_DEPTH = 10
_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_RANGE = re.compile(rf"({_NUMBER})\s*\.\.\s*({_NUMBER})(?:\s*:\s*(\d{{1,18}}))?")
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|.""", re.DOTALL)


@dataclass(frozen=True)
class Range:
    """To draw from. Its ends are integers if the key takes only those."""

    low: float
    high: float

    def at(self, share: float) -> float:
        span = self.high - self.low
        if isinstance(span, int):
            return self.low + min(int(share * (span + 1)), span)
        digits = 5 - math.floor(math.log10(span))  # short enough to type into a scene
        return min(max(round(self.low + share * span, digits), self.low), self.high)


def parse_values(text: str, slot: Slot) -> list[object] | Range:
    is_text = slot.takes(inspect.StrType) and not slot.takes(inspect.FloatType)
    is_whole = slot.takes(inspect.IntType) and not slot.takes(inspect.FloatType)
    values: list[object] = []
    items = _split(text)
    for item in items:
        if not (found := _RANGE.fullmatch(item)) or is_text:
            value = _value(item, is_text)
            # A controller gets a word as it was typed. It counts as a number only if that writes it alike.
            is_reworded = is_argument(str(slot.path[0])) and item[0] not in "\"'" and word_of(value) != item
            values.append(item if is_reworded else value)
            continue
        low, high = _ends(found[1], found[2], is_whole)
        if found[3] is not None:
            values += _spaced(low, high, int(found[3]), MAX_RUNS - len(values))
        elif len(items) > 1 or low >= high:
            raise UsageError("a range to draw from stands alone, and goes from low to high")
        else:
            return Range(low, high)
    return values


def _ends(first: str, last: str, is_whole: bool) -> tuple[float, float]:
    if not math.isfinite(float(last) - float(first)):
        raise UsageError(f"{first}..{last} is not a finite range")
    try:
        return (int(first), int(last)) if is_whole else (float(first), float(last))
    except ValueError:
        raise UsageError("this key takes whole numbers") from None


def _spaced(first: float, last: float, count: int, most: int) -> list[float]:
    if not 2 <= count <= most:
        raise UsageError(f"a range takes from 2 to {MAX_RUNS:,} values in all, not {count:,}")
    span, steps = last - first, count - 1
    if isinstance(span, int):
        if span % steps:
            raise UsageError(f"{count} values from {first} to {last} would not be whole numbers")
        return [first + span // steps * i for i in range(count)]
    digits = 12 - math.floor(math.log10(abs(span) or 1.0))  # so that 0.3 is the 0.3 of a scene file
    return [first, *(round(first + span * i / steps, digits) + 0.0 for i in range(1, steps)), last]


def _split(text: str) -> list[str]:
    """At the commas that are in no bracket or quote."""
    items, depth, start = [], 0, 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if depth > _MAX_DEPTH:
            raise UsageError("nested too deeply")
        if token[0] == "," and not depth:
            items.append(text[start : token.start()].strip())
            start = token.end()
    items.append(text[start:].strip())
    if depth:
        raise UsageError("its brackets do not match")
    if not all(items):
        raise UsageError("a value is empty")
    return items


def _value(text: str, is_text: bool = False) -> object:
    """As in TOML, but text needs no quotes, and a number no digit before its point."""
    if text[0] == "[" and text[-1] == "]":
        inside = text[1:-1].strip().removesuffix(",")
        return [_value(item) for item in _split(inside)] if inside else []
    if text[0] in "{\"'":
        try:
            (value,) = tomllib.loads(f"value = {text}").values()
        except ValueError:
            raise UsageError(f"{text} is not valid TOML") from None
        return value
    if is_text:
        return text
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return {"true": True, "false": False}.get(text, text)
