"""Adding a duration to a histogram."""

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import address_of, load_word
from rtsim.compiler.records import Array


class Histogram:
    """A bin is a float's exponent and the first bits of its mantissa; see `statistics.Latency`."""

    last: float
    longest: float
    shift: int
    first_bin: int
    counts: Array[int]


@exact
def add_sample(histogram: Histogram, seconds: float) -> None:
    histogram.last, histogram.longest = seconds, max(histogram.longest, seconds)
    bits = load_word(address_of(histogram))  # of `last`
    place = (bits >> histogram.shift) - histogram.first_bin
    histogram.counts[min(max(place, 0), len(histogram.counts) - 1)] += 1
