"""The options with which `rtsim check` and `rtsim init` read a model's file."""

from pathlib import Path
from typing import Annotated

from typer import Option

from rtsim.base.errors import UsageError

Packages = Annotated[
    list[str] | None, Option(metavar="NAME=PATH", help="A ROS package's folder. Repeatable.")
]
XacroArguments = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="An argument of a xacro file. Repeatable.")
]


def parsed(packages: list[str] | None, arguments: list[str] | None) -> tuple[dict[str, Path], dict[str, str]]:
    """From --package and --xacro-arg."""
    folders = {name: Path(path).expanduser() for name, path in _pairs("--package", packages).items()}
    for name, folder in folders.items():
        if not folder.is_dir():
            raise UsageError(f"--package {name}: there is no folder {folder}")
    return folders, _pairs("--xacro-arg", arguments)


def _pairs(option: str, words: list[str] | None) -> dict[str, str]:
    pairs = {}
    for word in words or ():
        name, equals, value = word.partition("=")
        if not (name and equals):
            raise UsageError(f"{option} takes NAME=VALUE, not {word!r}")
        pairs[name.removesuffix(":")] = value  # xacro's own command takes NAME:=VALUE
    return pairs
