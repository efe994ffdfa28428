"""What the benchmarks and the plots share: tick times, options and Markdown tables."""

import argparse
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from rtsim.controllers.base import Array

RTSIM = [sys.executable, "-m", "rtsim"]


def timed(step: Callable[[], None]) -> float:
    """Microseconds."""
    start = time.perf_counter()
    step()
    return (time.perf_counter() - start) * 1e6


def least_of(run: Callable[[], Any], repeats: int = 3) -> Array:
    """A run repeats exactly, so each tick's least time is its cost without the system's interruptions."""
    return np.min([run() for _ in range(repeats)], axis=0)


def print_table(head: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    head = list(head)
    for row in [head, ["---"] * len(head), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def count(text: str) -> int:
    """The type of an option that counts rounds or runs."""
    if (value := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return value


def parse_repeats(parser: argparse.ArgumentParser) -> int:
    parser.add_argument("--repeats", type=count, default=5, help="rounds in which the rivals take turns")
    return parser.parse_args().repeats


def parse_with_rest(parser: argparse.ArgumentParser) -> tuple[argparse.Namespace, list[str]]:
    """The benchmark's own options, and the words after `--`, which it passes on to rtsim."""
    words = [*sys.argv[1:], "--"]
    split = words.index("--")
    return parser.parse_args(words[:split]), words[split + 1 : -1]
