"""Xacro files. The library expands them in a process of its own, where a runaway macro can be stopped."""

# Unlike Path, os.path does not raise on a name that is too long or forbidden.
# ruff: noqa: PTH100, PTH110

import json
import os
import re
import resource
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.dom import minidom

from lxml import etree

from rtsim.base import embedded
from rtsim.base.errors import FileError
from rtsim.base.names import no_such
from rtsim.base.place import Place
from rtsim.base.processes import start_module
from rtsim.base.reading import read_bytes
from rtsim.importers.packages import Packages, no_package
from rtsim.importers.xml import MAX_MIB, Element

MAX_SECONDS = 10  # of processor time
MAX_MEMORY_MIB = 2048
# Declared by <xacro:arg>, or read by $(arg NAME) or arg('NAME').
_ARGUMENT = re.compile(
    r"""\barg(?:(?<=:arg)\s[^<>]*?\bname="|\s+(?=[^\s=)]+\s*\))|\(\s*(?:['"]|&quot;))([^\s'"&)]+)"""
)


def is_xacro(root: Element) -> bool:
    return root.path.suffix.lower() == ".xacro" or any(
        node.prefix == "xacro" or node.tag.startswith("xacro:") for node in root.node.iter()
    )


def expand(packages: Packages, arguments: Mapping[str, str]) -> Element:
    """Expand the model's file with these arguments. While a recording is read, take its stored result."""
    question = ["expansion", dict(arguments), packages.folders_given()]
    text = embedded.answer(packages.model, [*question], lambda: _expansion(packages, arguments))
    root = Element.from_bytes(packages.model, text.encode())
    for node in root.node.iter():
        node.sourceline = 0  # type: ignore[assignment]  # its lines are not the file's
    return root


def _expansion(packages: Packages, arguments: Mapping[str, str]) -> str:
    place, given = Place(packages.model), packages.folders_given()
    request = json.dumps([os.path.abspath(packages.model), given, dict(arguments), MAX_SECONDS])
    with start_module(
        __name__, stdout=subprocess.PIPE, stderr=subprocess.PIPE, variables={"PYTHONUTF8": "1"}
    ) as process:
        try:
            output, errors = process.communicate(request.encode())
        finally:
            process.kill()
    said = " ".join(errors.decode(errors="replace").split())[-1000:]
    if process.returncode in (-signal.SIGXCPU, -signal.SIGKILL):
        raise place.error(f"expanding it takes more than the limit of {MAX_SECONDS} s")
    if process.returncode:
        raise place.error(f"xacro: {said}")
    if said:
        place.warn(f"xacro: {said}")
    if len(output) > MAX_MIB << 20:
        raise place.error(f"it expands to more than the limit of {MAX_MIB} MiB")
    text, _, includes = output.decode().rpartition("\n")
    if embedded.is_collecting():
        for name in filter(os.path.exists, json.loads(includes)):
            read_bytes(Path(name), MAX_MIB)
    return text


def _advice(error: str, defaults: Mapping[str, str]) -> str:
    """Names the argument that is missing, or whose default is a placeholder that leads to no file."""
    names = re.findall(r"Undefined substitution argument (\S+)", error)
    names += [name for name, default in defaults.items() if default and f"/{default}/" in error][-1:]
    if not names:
        return ""
    return (
        f'; give the argument {names[0]!r} as xacro_args = {{ {names[0]} = "VALUE" }} in a scene, '
        f"or as --xacro-arg {names[0]}=VALUE to `check` and `init`"
    )


def _serve() -> None:
    import xacro
    from xacro import substitution_args

    file, given, arguments, seconds = json.load(sys.stdin)
    packages = Packages(Path(file), {name: Path(folder) for name, folder in given.items()})
    own_parse, known, defaults = xacro.parse, set[str](), dict[str, str]()

    def find(name: str) -> str:
        if (folder := packages.folder(name)) is None:
            raise substitution_args.SubstitutionException(no_package(name))
        return str(folder)

    def parse(source: None, filename: str) -> Any:
        if not os.path.exists(filename):
            return own_parse(source, filename)  # an optional include expects the library's own error
        root = Element.parse(Path(filename))
        defaults.update(
            {each.node.get("name", ""): each.node.get("default", "") for each in root.children("arg")}
        )
        text = etree.tostring(root.node, encoding="unicode")
        known.update(_ARGUMENT.findall(text))
        return minidom.parseString(text)

    substitution_args._eval_find = substitution_args._eval_dict["find"] = find
    xacro.parse = parse
    for limit, value in (
        (resource.RLIMIT_CPU, seconds),
        (resource.RLIMIT_DATA, MAX_MEMORY_MIB << 20),
        (resource.RLIMIT_CORE, 0),
    ):
        hard = resource.getrlimit(limit)[1]
        resource.setrlimit(limit, (value if hard == resource.RLIM_INFINITY else min(value, hard), hard))
    try:
        result = xacro.process_file(file, mappings=dict(arguments)).toxml("utf-8")
    except RecursionError:
        sys.exit("its macros or includes call each other without end")
    except MemoryError:
        sys.exit(f"expanding it takes more than the limit of {MAX_MEMORY_MIB} MiB")
    except FileError as error:
        sys.exit(str(error))
    except Exception as error:  # an expression in the file can raise anything
        unset = {name: default for name, default in defaults.items() if name not in arguments}
        sys.exit(f"{error} (in {(xacro.filestack or [file])[-1]}){_advice(str(error), unset)}")
    for name in arguments:
        if name not in known:
            sys.exit(f"it has {no_such('argument', name, sorted(known))}")
    sys.stdout.buffer.write(result + b"\n" + json.dumps(xacro.all_includes).encode())


if __name__ == "__main__":
    _serve()
