"""Every Numba option, in one place."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.extending import register_jitable

from rtsim.compiler.callees import CalleeCompiler

F = TypeVar("F", bound=Callable[..., Any])

OPTIONS = {
    # Without `nnan` and `ninf`, which would compile the divergence check away.
    "fastmath": {"afn", "arcp", "contract", "nsz", "reassoc"},
    "error_model": "numpy",
    # No reference counting, and any allocation is a compile error.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
# For the tick around the physics, which must round as Python does, and lets other threads run
EXACT_OPTIONS = OPTIONS | {"fastmath": False, "nogil": True}


def exact(function: F) -> F:
    """A kernel whose arithmetic is IEEE's, to the bit."""
    return cast(F, register_jitable(pipeline_class=CalleeCompiler, **EXACT_OPTIONS)(function))


def kernel(function: F) -> F:
    """Make a function callable from compiled code. It is compiled only if an entry point reaches it."""
    # Unless it is set, Numba would pass an inlined caller's `forceinline` on to this function.
    return cast(F, register_jitable(pipeline_class=CalleeCompiler, forceinline=False, **OPTIONS)(function))


def inline(function: F) -> F:
    """A kernel that is copied into its callers."""
    return cast(F, register_jitable(pipeline_class=CalleeCompiler, forceinline=True, **OPTIONS)(function))
