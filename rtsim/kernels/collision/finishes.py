"""Which shapes of a model's file collide, and with what friction. The rules are MuJoCo's."""

from rtsim.compiler.jit import inline
from rtsim.kernels.collision.records import BY_MASKS, NONE, Collider, Finish


@inline
def _pairing(c: Collider, a: Finish, b: Finish) -> int:
    return BY_MASKS if min(a.paired, b.paired) == NONE else c.pairings[a.paired, b.paired]


@inline
def may_touch(c: Collider, surface: int, other_surface: int) -> bool:
    a, b = c.surfaces[surface].finish, c.surfaces[other_surface].finish
    if a.file == NONE or a.file != b.file:
        return True
    pairing = _pairing(c, a, b)
    if pairing == BY_MASKS:
        return (a.contype & b.conaffinity) | (b.contype & a.conaffinity) != 0
    return pairing != NONE


@inline
def _larger(a: Finish, b: Finish) -> tuple[float, float, float]:
    dimensions = max(a.dimensions, b.dimensions)
    return (
        max(a.sliding, b.sliding) if dimensions >= 3 else 0.0,
        max(a.twisting, b.twisting) if dimensions >= 4 else 0.0,
        max(a.rolling, b.rolling) if dimensions >= 6 else 0.0,
    )


@inline
def friction_between(c: Collider, a: Finish, b: Finish) -> tuple[float, float, float]:
    """Sliding, twisting and rolling: the pair's, else those of the higher priority, else the larger."""
    if a.file == NONE and b.file == NONE:
        return 1.0, 0.0, 0.0
    pairing = _pairing(c, a, b)
    if pairing > BY_MASKS:
        return _larger(c.pair_finishes[pairing], c.pair_finishes[pairing])
    if a.priority == b.priority:
        return _larger(a, b)
    return _larger(a, a) if a.priority > b.priority else _larger(b, b)
