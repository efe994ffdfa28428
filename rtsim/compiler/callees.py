"""A Numba pipeline for functions that only compiled code calls.

Numba optimizes each function, and makes its machine code, together with all that it calls; so a helper five
calls deep is compiled six times. Here that happens once, in the entry point that links them all.

That rests on private parts of Numba, and only shortens the first start. So it is tried on a small function
first, and if that fails, helpers are compiled as Numba always does.
"""

import functools
from typing import Any

import numba
from numba.extending import register_jitable

try:
    from numba.core.compiler import Compiler
except ImportError:
    Compiler = object


class _NoEnvironment:
    def set_env(self, name: str, environment: object) -> None:
        """Only Python objects need one, and kernels have none."""


@functools.cache
def _link_only_library() -> type:
    from numba.core.codegen import JITCodeLibrary

    class LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
        codegen = _NoEnvironment()

        def _optimize_functions(self, module: Any) -> None:
            module.data_layout = self._codegen._data_layout

        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalized = True

    return LinkOnlyLibrary


class _LinkOnlyCompiler(Compiler):  # type: ignore[misc]
    def links_only(self) -> bool:
        return True

    def compile_extra(self, function: Any, *more: Any, **named: Any) -> Any:
        if self.links_only():
            self.state.library = _link_only_library()(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function, *more, **named)


@functools.cache
def can_link_only() -> bool:
    """Whether the shortcut works with this Numba."""

    def helper(x: int) -> int:
        return 3 * x

    try:
        register_jitable(pipeline_class=_LinkOnlyCompiler, no_cfunc_wrapper=True, _nrt=False)(helper)
        return bool(numba.njit("int64(int64)", _nrt=False)(lambda x: helper(x))(14) == 42)
    except Exception:
        return False


class _CheckedCompiler(_LinkOnlyCompiler):
    def links_only(self) -> bool:
        return can_link_only()


CalleeCompiler = None if Compiler is object else _CheckedCompiler  # None is Numba's own pipeline
