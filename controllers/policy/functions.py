"""A user's Python function as a term."""

import functools
import importlib.util
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import numpy as np

import rtsim

from ..base import Array


def load_function(path: Path, name: str) -> Callable[[object], Array]:
    """The function `name` of a file. Whatever goes wrong in it becomes an rtsim.Error that gives the line."""
    path = path.absolute()
    module = _load_module(path)
    function = getattr(module, name, None)
    if not callable(function):
        own = [
            key for key, item in vars(module).items() if getattr(item, "__module__", "") == module.__name__
        ]
        raise rtsim.Error(f"{path} has no function {name}; it has {', '.join(own) or 'none'}")

    def call(argument: object) -> Array:
        try:
            result = function(argument)
        except Exception as error:
            raise _explained(path, error) from error
        try:
            values = np.asarray(result)
        except ValueError:  # parts of different lengths
            values = np.empty(0)
        if values.dtype.kind not in "biuf" or values.size == 0:
            raise rtsim.Error(f"{path}: {name} must return a number or an array of them, not {result!r:.100}")
        return values.astype(np.float64).ravel()

    return call


@functools.cache
def _load_module(path: Path) -> ModuleType:
    # The path as its name keeps a file such as `random.py` from replacing a library's module.
    spec = importlib.util.spec_from_file_location(str(path), path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise rtsim.Error(f"{path}: no such Python file; `file` is relative to the config file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # so that it can import the modules beside it
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise _explained(path, error) from error
    return module


def _explained(path: Path, error: Exception) -> rtsim.Error:
    lines = [
        frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
    ]
    place = f"{path}, line {lines[-1]}" if lines else path
    return rtsim.Error(f"{place}: {type(error).__name__}: {error}")
