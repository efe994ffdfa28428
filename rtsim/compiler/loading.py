"""Entry points: compiled once, and from then on loaded from the cache."""

import functools
import gc
import hashlib
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import event, serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from rtsim.base import cache
from rtsim.compiler.jit import EXACT_OPTIONS, OPTIONS

# By package: the files that its compiled code is made from
_SOURCES = {"kernels": ["kernels/**/*.py"], "tick": ["tick/compiled/*.py", "protocol/memory.py"]}


@functools.cache
def cache_folder(package: str = "kernels") -> Path:
    """Its name covers all that shapes the package's machine code, which this file does not."""
    versions = sys.implementation.cache_tag, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
    digest, root = hashlib.sha256(repr(versions).encode()), Path(__file__).parents[1]
    for pattern in ("compiler/*.py", *_SOURCES[package]):
        for source in sorted(set(root.glob(pattern)) - {Path(__file__)}):
            digest.update(source.read_bytes())
    return Path(numba.config.CACHE_DIR or cache.user_folder()) / "rtsim" / digest.hexdigest()[:16]


def _package_of(function: Callable[..., Any]) -> str:
    return "tick" if function.__module__.startswith("rtsim.tick.") else "kernels"


class _Entry(NullCache):  # type: ignore[misc]
    """One function's machine code, for one signature and processor.

    Numba's own cache overlooks edits to callees, runs damaged code, and fails without a folder to write to.
    """

    def __init__(self, dispatcher: Any, argument_types: tuple[object, ...]) -> None:
        function, processor = dispatcher.py_func, dispatcher.targetctx.codegen().magic_tuple()
        key = repr((function.__module__, function.__qualname__, argument_types, processor))
        folder = cache_folder(_package_of(function))
        self.path = folder / f"{function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"

    def load_overload(self, signature: object, context: object) -> Any:
        data = cache.read(self.path)
        return None if data is None else CompileResult._rebuild(context, *pickle.loads(data))

    def save_overload(self, signature: object, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # addresses, which hold only in this process
            cache.write(self.path, serialize.dumps(result._reduce()))


class _FirstCompile(event.Listener):  # type: ignore[misc]
    def __init__(self, announce: Callable[[], None]) -> None:
        self._pending = [announce]

    def on_start(self, _: object) -> None:
        if self._pending:
            self._pending.pop()()

    def on_end(self, _: object) -> None:
        pass


def announcing_compilation(announce: Callable[[], None]) -> Any:
    """A context that calls `announce` once, when something in it is not found in the cache."""
    return event.install_listener("numba:compile", _FirstCompile(announce))


@functools.cache
def _compiled(function: Callable[..., Any], *argument_types: object) -> Any:
    """The cache also keeps the dispatcher alive, which owns the machine code."""
    dispatcher = numba.njit(**(EXACT_OPTIONS if _package_of(function) == "tick" else OPTIONS))(function)
    dispatcher._cache = entry = _Entry(dispatcher, argument_types)
    was_collecting = gc.isenabled()
    gc.disable()  # the compiler makes millions of objects, and keeps most
    try:
        with cache.in_turn(entry.path):
            dispatcher.compile(argument_types)
    finally:
        if was_collecting:
            gc.enable()
    return dispatcher


def entry_point(function: Callable[..., Any], *argument_types: object) -> Callable[..., Any]:
    """Load or compile `function` now. The result skips type dispatch, so it can never compile again."""
    return cast(Callable[..., Any], _compiled(function, *argument_types).get_overload(argument_types))


def stage_address(function: Callable[..., None], *record_types: object) -> int:
    """Load or compile `function` now, for `run_stage` to call."""
    result = _compiled(function, *record_types).overloads[record_types]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))
