"""Building the C client. Import the fixture `c_build` to get the folder with `trot` and `librtsim.a`."""

import functools
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from wire_support import PATIENCE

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


@functools.cache
def build_program(folder, name):
    """One of the C++ programs beside this file."""
    source = Path(__file__).with_name("c") / f"{name}.cpp"
    command = ["c++", f"-I{SOURCES}", source, folder / "librtsim.a", *LIBRARIES, "-o", folder / name]
    subprocess.run(command, check=True)
    return folder / name


@contextmanager
def started(endpoint, *command, **variables):
    environment = os.environ | {"RTSIM_ENDPOINT": endpoint} | {k: str(v) for k, v in variables.items()}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def finished(endpoint, *command, **variables):
    with started(endpoint, *command, **variables) as process:
        out, errors = process.communicate("\n", timeout=PATIENCE)
    return process.returncode, out.splitlines(), errors
