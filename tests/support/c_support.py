"""Building the C client. Import the fixture `c_build` to get the folder with `trot` and `librtsim.a`."""

import functools
import shutil
import subprocess
from pathlib import Path

import pytest

SOURCES = Path(__file__).parents[2] / "controllers" / "c"
LIBRARIES = ["-lzmq", "-lmsgpuck", "-lm"]


@functools.cache
def _build(folder):
    headers = "#include <zmq.h>\n#include <msgpuck.h>\n"
    if not all(map(shutil.which, ("make", "cc", "c++"))) or (
        subprocess.run(["cc", "-E", "-"], input=headers, capture_output=True, text=True).returncode
    ):
        pytest.skip("the C client needs make, cc, c++, libzmq3-dev and libmsgpuck-dev")
    subprocess.run(["make", "-s", "-C", SOURCES, f"BUILD={folder}"], check=True)
    return folder


@pytest.fixture(scope="session")
def c_build(tmp_path_factory):
    return _build(tmp_path_factory.getbasetemp() / "c")
