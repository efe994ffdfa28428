"""The controller's own arguments: `--set controller.NAME=A,B` fills each `{NAME}` in its command."""

import json
import re
from collections.abc import Mapping, Sequence

from rtsim.base.errors import UsageError

PREFIX = "controller."

Arguments = dict[str, str]  # by name


def is_argument(key: str) -> bool:
    return key.startswith(PREFIX)


def arguments_of(changes: Mapping[str, object]) -> Arguments:
    return {key.removeprefix(PREFIX): word_of(value) for key, value in changes.items() if is_argument(key)}


def word_of(value: object) -> str:
    """A whole number has no point, so that the values of a range also suit a program that wants integers."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str).removesuffix(".0")


def require_places(words: Sequence[str], arguments: Arguments) -> None:
    """An argument that the controller never got would make all runs the same, in silence."""
    for name in arguments:
        if not any(f"{{{name}}}" in word for word in words[1:]):
            raise UsageError(
                f"--set {PREFIX}{name}: write {{{name}}} in --controller, where the value is to go"
            )


def filled(words: Sequence[str], arguments: Arguments) -> list[str]:
    """Other braces stay, as a script or JSON needs them. A value never becomes more than one word."""
    return [
        words[0],
        *(
            re.sub(r"\{([^{}]+)\}", lambda found: arguments.get(found[1], found[0]), word)
            for word in words[1:]
        ),
    ]
