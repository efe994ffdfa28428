"""The command line."""

import sys
import warnings

from rtsim.base.console import note, show_warning
from rtsim.base.errors import Error, FileError, UsageError


def main() -> None:
    warnings.showwarning = show_warning
    try:
        from rtsim.cli.app import app  # here, so that a Ctrl-C during the imports is caught too

        app(prog_name="rtsim")
    except Error as error:
        note(f"error: {error}")
        sys.exit(2 if isinstance(error, FileError | UsageError) else 1)
    except KeyboardInterrupt:
        sys.exit(1)
