"""Entry points: compiled once, and from then on loaded from the cache."""

import contextlib
import functools
import gc
import hashlib
import pickle
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import event
from numba.core.errors import NumbaError

from rtsim.base import cache
from rtsim.compiler.jit import EXACT_OPTIONS, OPTIONS

# By package: the files that its compiled code is made from
_SOURCES = {"kernels": ["kernels/**/*.py"], "tick": ["tick/compiled/*.py", "protocol/memory.py"]}
_SOURCES["sim"] = ["sim/playback.py", "tick/compiled/system.py"]
_SOURCES["hardware.franka"] = ["hardware/franka/compiled.py", "tick/compiled/*.py"]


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
    return next((name for name in _SOURCES if function.__module__.startswith(f"rtsim.{name}.")), "kernels")


def _path_of(function: Callable[..., Any], *details: object) -> Path:
    key = repr((function.__module__, function.__qualname__, *details))
    name = f"{function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    return cache_folder(_package_of(function)) / name


class _Entry:
    """One function's machine code, for one signature and processor, in place of Numba's cache.

    It loads much faster, but rests on private parts of Numba.
    """

    def __init__(self, dispatcher: Any, argument_types: tuple[object, ...]) -> None:
        processor = dispatcher.targetctx.codegen().magic_tuple()
        self.path = _path_of(dispatcher.py_func, argument_types, processor)
        self.was_used = False

    def load_overload(self, signature: object, context: object) -> Any:
        from numba.core.compiler import CompileResult

        rebuild, data = CompileResult._rebuild, cache.read(self.path)
        self.was_used = data is not None
        return None if data is None else rebuild(context, *pickle.loads(data))

    def save_overload(self, signature: object, result: Any) -> None:
        from numba.core.serialize import dumps

        if not result.library.has_dynamic_globals:  # addresses, which hold only in this process
            cache.write(self.path, dumps(result._reduce()))
        self.was_used = True


def _through_entry(jit: Any, function: Callable[..., Any], argument_types: tuple[object, ...]) -> Any:
    """The compiled dispatcher, or None if this Numba cannot work with an `_Entry`."""
    dispatcher = jit()(function)
    try:
        dispatcher._cache = entry = _Entry(dispatcher, argument_types)
        dispatcher.compile(argument_types)
    except NumbaError:
        raise
    except Exception:  # any fault of the function's own is raised again on the other way
        return None
    return dispatcher if entry.was_used else None


def _through_numbas_cache(
    jit: Any, function: Callable[..., Any], argument_types: tuple[object, ...], archive: Path
) -> Any:
    """The compiled dispatcher, by public means alone.

    Numba's cache overlooks edits to callees and runs damaged code. So it only sees a temporary folder, which
    is filled from an archive that has a checksum and is named after all the sources.
    """
    with contextlib.ExitStack() as stack:
        usual = numba.config.CACHE_DIR
        try:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rtsim-")))
            for name, data in pickle.loads(cache.read(archive) or pickle.dumps({})).items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(data)
            numba.config.CACHE_DIR = str(folder)
            dispatcher = jit(cache=True)(function)
            is_cached = Path(dispatcher.stats.cache_path).is_relative_to(folder)
        except (OSError, RuntimeError):  # no folder to write to, or no source file
            is_cached = False
        finally:
            numba.config.CACHE_DIR = usual
        if not is_cached:
            dispatcher = jit()(function)
        dispatcher.compile(argument_types)
        if is_cached and dispatcher.stats.cache_misses:
            files = {
                str(path.relative_to(folder)): path.read_bytes()
                for path in folder.rglob("*")
                if path.is_file()
            }
            cache.write(archive, pickle.dumps(files))
    return dispatcher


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
    jit = functools.partial(numba.njit, **(EXACT_OPTIONS if _package_of(function) == "tick" else OPTIONS))
    archive = _path_of(function, argument_types)  # it exists once an `_Entry` has failed
    was_collecting = gc.isenabled()
    gc.disable()  # the compiler makes millions of objects, and keeps most
    try:
        with cache.in_turn(archive):
            dispatcher = None if cache.read(archive) else _through_entry(jit, function, argument_types)
            return dispatcher or _through_numbas_cache(jit, function, argument_types, archive)
    finally:
        if was_collecting:
            gc.enable()


def entry_point(function: Callable[..., Any], *argument_types: object) -> Callable[..., Any]:
    """Load or compile `function` now. The result skips type dispatch, so it can never compile again."""
    return cast(Callable[..., Any], _compiled(function, *argument_types).get_overload(argument_types))


def stage_address(function: Callable[..., object], *record_types: object) -> int:
    """Load or compile `function` now, for `run_stage` to call."""
    result = _compiled(function, *record_types).overloads[record_types]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))
