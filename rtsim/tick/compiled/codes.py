"""The numbers that the tick shares with programs which have no use for Numba."""

PREFIX = (
    16  # bytes before a ring's record: its kind and size, then its index. Records begin at multiples of it.
)
PADDING = 255  # the kind of record that fills a ring's end, so that none wraps

TICK, COMMAND, ANSWER, OVERRULED = range(4)  # the kinds of record that the tick gives a recorder

ERRORS_PER_SECOND = 10  # of each code, to one peer
ROUNDING = 1e-6  # ticks

# The columns of a connection's account: the bytes that were read, and what went to Python and was dealt with.
# Its later packets wait for those that are ORDERED, which are all but pings.
TAKEN_BYTES, HANDED, HANDED_BYTES, ORDERED, ORDERED_DONE, DONE, DONE_BYTES = range(7)
HAS_MORE_FRAMES, IS_ORDERED, HAS_STOPPED = 1, 2, 4  # what the tick says of a packet that it hands over
FRAMING_BYTES = (
    48  # at most, around a packet. Surplus frames stay on the account, so that they add up to a cut.
)
FRAMES_PER_READ = 16  # of the surplus ones
