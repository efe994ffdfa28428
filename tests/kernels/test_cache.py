"""The cache of machine code, with a kernel that compiles in a moment."""

import functools
import os
import pickle
import random
import subprocess
import sys

import numba
import pytest
from numba.core import codegen, compiler

from rtsim.base import cache
from rtsim.compiler import callees, loading
from rtsim.compiler.jit import kernel


def triple(x):
    return 3 * x


def compiles(kind=numba.int64, value=14):
    """Load it as a new process would, and return whether it had to be compiled."""
    announced = []
    with loading.announcing_compilation(lambda: announced.append(True)):
        dispatcher = loading._compiled.__wrapped__(triple, kind)
    assert dispatcher.get_overload((kind,))(value) == 3 * value
    return bool(announced)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "cache_folder", lambda package: tmp_path / "cache")
    return tmp_path / "cache"


def test_each_signature_is_compiled_once(folder):
    assert compiles() and compiles(numba.float64, 0.5)
    assert not compiles() and not compiles(numba.float64, 0.5)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-99], lambda data: data.replace(b"ELF", b"ELG")]
)
def test_a_damaged_entry_is_rebuilt(folder, damage):
    compiles()
    for file in folder.iterdir():
        file.write_bytes(damage(file.read_bytes()))
    assert compiles() and not compiles()


CHANGES = {
    "a missing method": lambda patch: patch.delattr(loading._Entry, "load_overload"),
    "other arguments": lambda patch: patch.setattr(loading._Entry, "save_overload", lambda self: None),
    "a missing class": lambda patch: patch.setattr(loading._Entry, "__init__", lambda *_: compiler.Gone),
    "an unused cache": lambda patch: patch.setattr(
        loading._Entry, "was_used", property(lambda _: False, lambda *_: None), raising=False
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_numbas_public_cache_takes_over_when_its_private_parts_change(folder, monkeypatch, change):
    CHANGES[change](monkeypatch)
    assert compiles() and compiles(numba.float64, 0.5)
    assert not compiles() and not compiles(numba.float64, 0.5)
    for file in folder.iterdir():
        file.write_bytes(file.read_bytes().replace(b"ELF", b"ELG"))
    assert compiles() and not compiles()


def test_an_entry_that_can_be_saved_but_not_loaded_is_given_up(folder):
    assert compiles()
    for file in folder.glob("triple-" + "?" * 16):
        cache.write(file, pickle.dumps(("another", "form")))
    assert compiles() and not compiles()


@pytest.mark.parametrize("change", [None, "missing", "broken"])
def test_helpers_are_compiled_as_usual_when_linking_alone_fails(folder, monkeypatch, change):
    made = []

    def library(*arguments):
        made.append(arguments[1])
        return real(*arguments) if change is None else object()

    def helper(x):
        return 2 * x

    real = callees._link_only_library()
    monkeypatch.setattr(
        callees, "_link_only_library", lambda: codegen.Gone if change == "missing" else library
    )
    monkeypatch.setattr(callees, "can_link_only", functools.cache(callees.can_link_only.__wrapped__))
    kernel(helper)
    assert loading.entry_point(lambda x: helper(x) + x, numba.int64)(14) == 42
    assert (helper.__qualname__ in made) == callees.can_link_only() == (change is None)


def test_no_flipped_bit_goes_unnoticed(tmp_path):
    chance, path = random.Random(1), tmp_path / "entry"
    cache.write(path, data := chance.randbytes(100))
    whole = path.read_bytes()
    assert cache.read(path) == data
    assert cache.read(path.rename(tmp_path / "other")) is None
    for index in range(len(whole)):
        path.write_bytes(
            whole[:index] + bytes([whole[index] ^ 1 << chance.randrange(8)]) + whole[index + 1 :]
        )
        assert cache.read(path) is None


def test_a_folder_that_cannot_be_made_only_costs_time(folder):
    folder.write_text("not a folder")
    assert compiles() and compiles()
    assert folder.read_text() == "not a folder"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become a user with no home")
def test_a_user_with_no_home_needs_none_and_leaves_nothing(tmp_path):
    program = """
import os, numba
from rtsim.compiler.loading import entry_point
numba.njit(lambda: 0)()  # its imports, which the user may not be allowed to read
os.setuid(54321)
print(entry_point(lambda x: 3 * x, numba.int64)(14))
"""
    tmp_path.chmod(0o777)
    unset = ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")
    variables = {name: value for name, value in os.environ.items() if name not in unset}
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=variables, capture_output=True)
    assert (done.stdout, done.stderr, list(tmp_path.iterdir())) == (b"42\n", b"", [])
