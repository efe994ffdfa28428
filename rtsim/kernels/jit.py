"""Every Numba option, and the cache, in one place."""

import contextlib
import fcntl
import functools
import gc
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event
from numba.extending import register_jitable

from rtsim.kernels.callees import CalleeCompiler

F = TypeVar("F", bound=Callable[..., Any])

OPTIONS = {
    # Without `nnan` and `ninf`, which would compile the divergence check away.
    "fastmath": {"afn", "arcp", "contract", "nsz", "reassoc"},
    "error_model": "numpy",
    # No reference counting, and any allocation is a compile error.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def kernel(function: F) -> F:
    """Make a function callable from compiled code. It is compiled only if an entry point reaches it."""
    return cast(F, register_jitable(pipeline_class=CalleeCompiler, **OPTIONS)(function))


def inline(function: F) -> F:
    """A kernel that is copied into its callers."""
    return cast(F, register_jitable(pipeline_class=CalleeCompiler, forceinline=True, **OPTIONS)(function))


@functools.cache
def cache_folder() -> Path:
    """Numba overlooks edits to callees and changed options, so the folder's name covers them."""
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir())
    return root / "rtsim" / digest.hexdigest()[:16]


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


@contextlib.contextmanager
def _in_turn(name: str) -> Iterator[None]:
    """One process on a machine compiles a function. The others wait, and then find it in the cache."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # a cache that cannot be written is not shared either
            cache_folder().mkdir(parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context((cache_folder() / f"{name}.lock").open("w")), fcntl.LOCK_EX)
        yield


@functools.cache
def _compiled(function: Callable[..., Any], *argument_types: object) -> Any:
    """The cache also keeps the dispatcher alive, which owns the machine code."""
    dispatcher = numba.njit(**OPTIONS)(function)
    folder, users_setting = str(cache_folder()), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = folder
    try:
        dispatcher.enable_caching()
    finally:
        numba.config.CACHE_DIR = users_setting
    # A cache hit would first import all that Numba needs to compile, which is a third of a warm start.
    dispatcher._cache.load_overload = dispatcher._cache._load_overload
    was_collecting = gc.isenabled()
    gc.disable()  # the compiler makes millions of objects, and keeps most
    try:
        with _in_turn(function.__module__ + function.__name__):
            dispatcher.compile(argument_types)
    finally:
        if was_collecting:
            gc.enable()
    return dispatcher


def entry_point(function: Callable[..., Any], *argument_types: object) -> Callable[..., Any]:
    """Load or compile `function` now. The result skips type dispatch, so it can never compile again."""
    return cast(Callable[..., Any], _compiled(function, *argument_types).get_overload(argument_types))


def stage_address(function: Callable[[Any], None], record_type: object) -> int:
    """Load or compile `function` now, for `run_stage` to call."""
    result = _compiled(function, record_type).overloads[record_type,]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))
