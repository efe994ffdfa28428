"""The numbers of Python's `random.Random.random`, which are promised to be the same in every version."""

from rtsim.compiler.jit import exact
from rtsim.compiler.records import Array

_WORDS, _MIDDLE = 624, 397


class Stream:
    """MT19937 (Matsumoto and Nishimura, 1998), with its state as `getstate` gives it."""

    words: Array[int]
    place: int


@exact
def _next_word(stream: Stream) -> int:
    words = stream.words
    if stream.place == _WORDS:
        stream.place = 0
        for k in range(_WORDS):
            joined = words[k] & 0x80000000 | words[(k + 1) % _WORDS] & 0x7FFFFFFF
            words[k] = words[(k + _MIDDLE) % _WORDS] ^ joined >> 1 ^ (joined & 1) * 0x9908B0DF
    word = words[stream.place]
    stream.place += 1
    word ^= word >> 11
    word ^= word << 7 & 0x9D2C5680
    word ^= word << 15 & 0xEFC60000
    return word ^ word >> 18


@exact
def draw(stream: Stream) -> float:
    """From 0 to just below 1."""
    high = _next_word(stream) >> 5
    return (high << 26 | _next_word(stream) >> 6) / (1 << 53)
