"""A refusal as a sentence. The run words its own for programs, and names keys as they are on the wire."""

import re

_TYPES = {
    "float": "a number",
    "int": "a whole number",
    "str": "a text in quotes",
    "bool": "true or false",
    "array": "a list in square brackets",
    "table": "a table",
    "object": "a table",
}
_BOUNDS = {">": "above", ">=": "at least", "<": "below", "<=": "at most"}
_ACTIONS = {"push": "The push", "start-fault": "The fault", "grab": "The grab", "gantry": "The gantry's move"}
_EXPECTED = re.compile(
    r"expected ([\w |]+?)(?: of length (?:([<>]=?) )?(\d+))?(?: ([<>]=?) (\S+))?(?:, got .*)?", re.I
)


def _requirement(cause: str) -> str | None:
    """Of a cause in msgspec's words."""
    if not (found := _EXPECTED.fullmatch(cause)):
        return None
    types, length_bound, length, bound, limit = found.groups()
    text = " or ".join(_TYPES.get(each, each) for each in types.split(" | ") if each != "null")
    if length:
        text += f", of length {f'{_BOUNDS[length_bound]} ' if length_bound else ''}{length}"
    return f"must be {text}" + (f" that is {_BOUNDS[bound]} {float(limit):g}" if bound else "")


def sentence(refusal: str) -> str:
    action, _, cause = refusal.partition(": ")
    if action in _ACTIONS:
        cause, _, key = cause.replace("`", "").partition(" - at $.")
        if not key and (keyed := re.fullmatch(r"([\w.\[\]]+): (.*)", cause, re.DOTALL)):
            key, cause = keyed.groups()
        key, cause = key.partition("[")[0], _requirement(cause) or cause
        if re.match("(must|cannot|needs|takes) ", cause):
            cause = f"its {key} {cause}" if key else f"it {cause}"
        else:
            cause = re.sub("^missing ", "it lacks ", re.sub("^unknown ", "it has no ", cause))
            cause = re.sub("^no ", "there is no ", cause)
        refusal = f"{_ACTIONS[action]} was refused, because {cause}"
    return refusal[:1].upper() + refusal[1:] + "." * (not refusal.endswith((".", "?")))
