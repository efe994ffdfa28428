"""The rules of the tree: what may import what, and that the quick tier and the tools still work."""

import ast
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
# Each is added to a copy of the source, with the words in which the linter must report it.
OFFENCES = [
    ("base/plain.py", "import rtsim.cli", "rtsim.base.plain -> rtsim.cli"),
    ("tick/relative.py", "from .. import server", "rtsim.tick.relative -> rtsim.server"),
    ("sim/typed.py", "if TYPE_CHECKING:\n    import rtsim.run", "rtsim.sim.typed -> rtsim.run"),
    ("scene/late.py", "def late():\n    from rtsim import sim", "rtsim.scene.late -> rtsim.sim"),
    ("view/sideways.py", "import rtsim.workflows", "rtsim.view.sideways -> rtsim.workflows"),
    ("server/deep.py", "import rtsim.kernels.step", "rtsim.server.deep -> rtsim.kernels.step"),
    ("loose.py", "", "rtsim.loose"),
]


def test_the_linter_reports_each_import_that_breaks_the_layers(tmp_path):
    shutil.copytree(PROJECT / "rtsim", tmp_path / "rtsim", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(PROJECT / "pyproject.toml", tmp_path)
    recipe = (PROJECT / "Makefile").read_text().partition("\nlint:")[2].partition("\n\n")[0]
    (line,) = (line for line in recipe.splitlines() if "lint-imports" in line)
    command = [word.replace("$(BIN)", str(Path(sys.executable).parent)) for word in shlex.split(line)]

    def lint():
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert (result := lint()).returncode == 0, result.stdout
    for name, text, _ in OFFENCES:
        (tmp_path / "rtsim" / name).write_text(f"from typing import TYPE_CHECKING\n{text}\n")
    assert (result := lint()).returncode == 1
    assert [report for *_, report in OFFENCES if report not in result.stdout] == []


def sources(*folders):
    return [path for folder in folders for path in (PROJECT / folder).rglob("*.py")]


def imports_of(path):
    """The first part of each name that it imports, wherever in the file."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module.partition(".")[0]


def names_in(folder):
    """Under which its modules could be imported."""
    return {folder} | {path.stem for path in (PROJECT / folder).iterdir() if path.suffix in ("", ".py")}


TEST_MODULES = [path.stem for path in sources("tests") if path.name.startswith("test_")]
OF_TESTS = {"tests", "conftest", *TEST_MODULES} | names_in("tests/support")


@pytest.mark.parametrize(
    ("folders", "barred"),
    [
        (["tests"], names_in("tools") | {"tests", "conftest", *TEST_MODULES}),
        (["tools"], OF_TESTS),
        (["lab"], OF_TESTS | names_in("tools")),
        (["rtsim", "controllers"], OF_TESTS | names_in("tools") | names_in("lab")),
    ],
    ids=["tests", "tools", "lab", "product"],
)
def test_only_lab_is_shared_by_tests_and_tools(folders, barred):
    found = [(path, name) for path in sources(*folders) for name in imports_of(path)]
    assert found and [(path, name) for path, name in found if name in barred] == []


def test_the_quick_tier_names_real_tests_of_every_package():
    entries = [line.partition("::") for line in (PROJECT / "tests/quick.txt").read_text().splitlines()]
    assert [file for file, *_ in entries if not (PROJECT / file).exists()] == []
    assert [
        test for file, _, test in entries if test and f"def {test}(" not in (PROJECT / file).read_text()
    ] == []
    packages = {path.parent.name for path in (PROJECT / "rtsim").glob("*/__init__.py")} | {"controllers"}
    tested = packages & {path.parent.name for path in sources("tests")}
    assert tested - {Path(file).parts[1] for file, *_ in entries} == set()


def tool(name, *arguments):
    command = [sys.executable, PROJECT / "tools" / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_every_benchmark_loads_and_is_listed():
    result = tool("benchmark.py")
    assert result.returncode == 0, result.stderr
    listed = {line.split()[0] for line in result.stdout.splitlines() if line.startswith("  ")}
    assert listed == {path.stem.replace("_", "-") for path in (PROJECT / "tools/benchmarks").glob("[!_]*.py")}


def test_a_benchmark_has_options_of_its_own_and_a_wrong_name_is_refused():
    result = tool("benchmark.py", "loop", "--rounds=0")
    assert result.returncode == 2 and "benchmark.py loop: error: argument --rounds" in result.stderr
    result = tool("benchmark.py", "lop")
    assert result.returncode == 2 and "no benchmark named 'lop'" in result.stderr


@pytest.mark.parametrize("name", ["experiments.py", "picture.py", "vendor_robots.py"])
def test_the_other_tools_start(name):
    result = tool(name, "--help")
    assert result.returncode == 0 and result.stdout.startswith(f"usage: {name}"), result.stderr
