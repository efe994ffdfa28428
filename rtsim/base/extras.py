"""Libraries that are installed only on request."""

import importlib.util
from typing import Any

from rtsim.base.errors import FileError


def _missing(module: str, extra: str, purpose: str, cause: object) -> FileError:
    command = f'pip install ".[{extra}]"'
    return FileError(f"{purpose} needs {module} ({cause}); in rtsim's folder, run: {command}")


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise _missing(module, extra, purpose, error) from None


def require_extra(module: str, extra: str, purpose: str) -> None:
    """For a library that another process will import."""
    if importlib.util.find_spec(module) is None:
        raise _missing(module, extra, purpose, "it is not installed")
