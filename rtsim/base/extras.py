"""Libraries that are installed only on request."""

import importlib.util
from typing import Any

from rtsim.base.errors import FileError


def _missing(module: str, extra: str, purpose: str, cause: object) -> FileError:
    command = f'pip install ".[{extra}]"'
    return FileError(f"{purpose} needs {module} ({cause}); in rtsim's folder, run: {command}")


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Import an optional library, or raise an error that says which extra `purpose` needs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise _missing(module, extra, purpose, error) from None


def require_extra(module: str, extra: str, purpose: str) -> None:
    """As `import_extra`, but only check that the library is there, for another process to import."""
    if importlib.util.find_spec(module) is None:
        raise _missing(module, extra, purpose, "it is not installed")
