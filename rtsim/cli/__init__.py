"""The command line."""

import argparse
import atexit
import gc
import sys
import warnings
from pathlib import Path

from rtsim.base.console import note, show_warning
from rtsim.base.errors import Error, FileError, UsageError

_WITH_REPORTS = ("run", "demo", "hardware", "soak", "sweep", "margin", "replay", "compare", "fit", "doctor")


def _withdraw_earlier_reports() -> None:
    """Before the options are parsed in earnest, so that not even a misspelt one leaves an old PASSED."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for option in ("--report", "--html", "--junit"):
        parser.add_argument(option, nargs="?", type=Path)
    paths = vars(parser.parse_known_args()[0])
    if any(paths.values()) and sys.argv[1] in _WITH_REPORTS and "--help" not in sys.argv:
        from rtsim.run.outputs import Outputs

        Outputs(**paths).withdraw()


def main() -> None:
    """Exit with 2 for what could not start, and with 1 for any other error."""
    warnings.showwarning = show_warning
    atexit.register(gc.freeze)  # a last collection would walk all of Numba
    try:
        _withdraw_earlier_reports()
        from rtsim.cli.app import app  # here, so that a Ctrl-C during the imports is caught too

        app(prog_name="rtsim")
    except Error as error:
        note(f"error: {error}")
        sys.exit(2 if isinstance(error, FileError | UsageError) else 1)
    except KeyboardInterrupt:
        sys.exit(1)
