"""The C client as a user of the wheel builds it, with the manual's examples."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from c_support import LIBRARIES, SOURCES, c_build, finished  # noqa: F401
from wire_support import serving

PROJECT = Path(__file__).parents[2]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
PLUGIN = """cmake_minimum_required(VERSION 3.16)
project(user CXX)
add_library(my_controller SHARED damp.cpp)
target_link_options(my_controller PRIVATE -Wl,-z,defs)
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def example(language, index=0):
    return re.findall(rf"```{language}\n(.*?)```", (PROJECT / "docs/c-client.md").read_text(), re.DOTALL)[
        index
    ]


def assert_damps(program):
    with serving(lockstep=True, duration=0.01) as served:
        assert finished(served.endpoint, program)[0] == 0
        assert served.join()["commands"] == {"received": 5, "rejected": 0, "late": 0}


@pytest.fixture(scope="module")
def site(c_build, tmp_path_factory):  # noqa: F811
    """An unpacked wheel. To save time, it lacks all that the C client does not need."""
    if not (shutil.which("cmake") and shutil.which("pkg-config")):
        pytest.skip("needs cmake and pkg-config")
    tree, site = tmp_path_factory.mktemp("tree"), tmp_path_factory.mktemp("site")
    for folder in ("controllers", "rtsim/base"):
        shutil.copytree(
            PROJECT / folder, tree / folder, ignore=shutil.ignore_patterns("build", "__pycache__")
        )
    (tree / "robots").mkdir()
    for name in ("pyproject.toml", "README.md", "rtsim/__init__.py"):
        shutil.copy(PROJECT / name, tree / name)
    run(sys.executable, "-c", "from setuptools import build_meta; build_meta.build_wheel('dist')", cwd=tree)
    with zipfile.ZipFile(next(tree.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
    return site


def build(source, folder, *options, **variables):
    environment = os.environ | variables
    run("cmake", "-S", source, "-B", folder, "-DCMAKE_BUILD_TYPE=None", *options, env=environment)
    run("cmake", "--build", folder)


def user_project(folder, lines):
    folder.mkdir()
    (folder / "damp.cpp").write_text(example("c"))
    (folder / "CMakeLists.txt").write_text(PLUGIN + lines)
    return folder


def test_a_plugin_builds_with_the_wheels_sources_as_a_subdirectory(site, tmp_path):
    project = user_project(tmp_path / "user", example("cmake"))
    build(project, tmp_path / "build", f"-DPython_EXECUTABLE={sys.executable}", PYTHONPATH=str(site))
    assert f"rtsim_SOURCE_DIR:STATIC={site}" in (tmp_path / "build/CMakeCache.txt").read_text()
    library = tmp_path / "build/libmy_controller.so"  # `main` is in it
    run("c++", library, f"-Wl,-rpath,{library.parent}", "-o", tmp_path / "damp")
    assert_damps(tmp_path / "damp")


def test_an_installed_client_is_found_by_cmake_and_by_pkg_config(site, tmp_path):
    build(site / "rtsim/controllers/c", tmp_path / "rtsim")
    run("cmake", "--install", tmp_path / "rtsim", "--prefix", prefix := tmp_path / "prefix")
    lines = "find_package(rtsim REQUIRED)\ntarget_link_libraries(my_controller PRIVATE rtsim::client)"
    build(user_project(tmp_path / "user", lines), tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")

    environment = os.environ | {"PKG_CONFIG_PATH": str(next(prefix.rglob("pkgconfig")))}
    version = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["version"]
    assert run("pkg-config", "--modversion", "rtsim", env=environment).strip() == version
    flags = run("pkg-config", "--cflags", "--libs", "rtsim", env=environment).split()
    (tmp_path / "damp.c").write_text(example("c"))
    run("cc", *STRICT, tmp_path / "damp.c", *flags, "-o", tmp_path / "damp")
    assert_damps(tmp_path / "damp")


def test_the_examples_compile_as_cpp_and_the_archive_goes_into_a_shared_library(c_build, tmp_path):  # noqa: F811
    start, _, rest = example("c").partition("    while (")
    polling = (
        f"#include <poll.h>\n{start}{example('c', 1)}{rest[rest.index('    if (status == RTSIM_ERROR') :]}"
    )
    (tmp_path / "damp.c").write_text(example("c"))
    (tmp_path / "polling.c").write_text(polling)
    cpp = ["c++", "-std=c++11", *STRICT, f"-I{SOURCES}", "-x", "c++"]
    run(*cpp, "-fsyntax-only", SOURCES / "trot.c", tmp_path / "damp.c")
    archive = ["-x", "none", c_build / "librtsim.a", *LIBRARIES]
    run(*cpp, "-shared", "-fPIC", tmp_path / "polling.c", *archive, "-o", tmp_path / "libpolling.so")
    run("c++", tmp_path / "libpolling.so", "-o", tmp_path / "polling")
    assert_damps(tmp_path / "polling")
