"""The kernels do not check their indices. Here they are compiled once more, with Numba's checks on."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]


@pytest.mark.timeout(900)
def test_no_index_leaves_its_array_in_any_stage():
    command = [sys.executable, PROJECT / "tests" / "support" / "varied_scenes.py"]
    environment = os.environ | {
        "NUMBA_BOUNDSCHECK": "1",
        "NUMBA_OPT": "0",
        "PYTHONPATH": str(PROJECT / "lab"),
    }
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
