"""Which fields of a record are its model, its state and its scratch.

The model is what a scene lays out, and what faults set. The state is all else that one tick leaves for the
next, or for its readers, and is what a snapshot copies. The scratch is worked out again in each tick.

A record lists its model first, and marks each field of its state with `State[...]`. All after the first mark
that is not state is scratch; in a record without state, that mark is `Scratch[...]`. An array that is marked
as state is so as a whole. The elements of any other table have the roles that their own record gives them.
"""

import functools
from typing import Annotated, NamedTuple, TypeAlias, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")
State: TypeAlias = Annotated[T, "state"]
Scratch: TypeAlias = Annotated[T, "scratch"]


class Roles(NamedTuple):
    model: list[str]
    state: list[str]
    scratch: list[str]


@functools.cache
def roles_of(record: type) -> Roles:
    roles = Roles([], [], [])
    for name, hint in get_type_hints(record, include_extras=True).items():
        is_marked = get_origin(hint) is Annotated
        if is_marked and get_args(hint)[1] == "state":
            roles.state.append(name)
        else:
            (roles.scratch if is_marked or roles.state or roles.scratch else roles.model).append(name)
    return roles
