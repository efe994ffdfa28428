"""A Numba pipeline for functions that only compiled code calls.

Numba optimizes each function, and makes its machine code, together with all that it calls; so a helper five
calls deep is compiled six times. Here that happens once, in the entry point that links them all.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _NoEnvironment:
    def set_env(self, name: str, environment: object) -> None:
        """Only Python objects need one, and kernels have none."""


class _LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
    codegen = _NoEnvironment()

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class CalleeCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
