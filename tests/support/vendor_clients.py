"""The environments in which `make clients` has installed vendors' own client libraries."""

from pathlib import Path

import pytest

CLIENTS = Path(__file__).parents[2] / ".clients"


def client_python(name):
    """The interpreter that has the packages of tools/clients/NAME.txt. The test is skipped without it."""
    if not (CLIENTS / name / "installed").exists():
        pytest.skip(f"the {name} client is not installed; run `make clients`")
    return str(CLIENTS / name / "bin" / "python")
