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
from rtsim.kernels.jit import OPTIONS


@functools.cache
def cache_folder() -> Path:
    """Its name covers every kernel and option, but not this file, which shapes no machine code."""
    versions = sys.implementation.cache_tag, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
    digest = hashlib.sha256(repr(versions).encode())
    for source in sorted(set(Path(__file__).parent.rglob("*.py")) - {Path(__file__)}):
        digest.update(source.read_bytes())
    return Path(numba.config.CACHE_DIR or cache.user_folder()) / "rtsim" / digest.hexdigest()[:16]


class _Entry(NullCache):  # type: ignore[misc]
    """One function's machine code, for one signature and processor.

    Numba's own cache overlooks edits to callees, runs damaged code, and fails without a folder to write to.
    """

    def __init__(self, dispatcher: Any, argument_types: tuple[object, ...]) -> None:
        function, processor = dispatcher.py_func, dispatcher.targetctx.codegen().magic_tuple()
        key = repr((function.__module__, function.__qualname__, argument_types, processor))
        self.path = cache_folder() / f"{function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"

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
    dispatcher = numba.njit(**OPTIONS)(function)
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
