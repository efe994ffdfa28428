"""Which sensor packets went out and when, for judging the commands that answer them."""

from array import array

from rtsim.protocol.packets import PacketError

_CAPACITY = 1 << 16  # ticks; an answer to anything older is stale whatever the watchdog


class SentPackets:
    def __init__(self) -> None:
        self.newest = -1
        self._seq = array("q", [-1]) * _CAPACITY
        self._wall_time = array("d", [0.0]) * _CAPACITY
        self._fair_ticks = array("d", [0.0]) * _CAPACITY
        self._overtaken = bytearray(_CAPACITY)

    def add(self, seq: int, wall_time: float, fair_ticks: float) -> None:
        slot = seq % _CAPACITY
        self._overtaken[slot] = seq < self.newest
        self.newest = max(self.newest, seq)
        self._seq[slot] = seq
        self._wall_time[slot] = wall_time
        self._fair_ticks[slot] = fair_ticks

    def was_overtaken(self, seq: int) -> bool:
        """Whether it left after a newer one, as on a link that reorders."""
        slot = seq % _CAPACITY
        return bool(self._overtaken[slot]) and self._seq[slot] == seq

    def sent_at(self, seq: int, oldest_fair_ticks: float) -> float:
        """The wall time at which a packet left. Refuses one that never did, or that is too old."""
        slot = seq % _CAPACITY
        known = seq >= 0 and self._seq[slot] == seq
        if not known and not 0 <= seq <= self.newest - _CAPACITY:
            raise PacketError("unsent", f"no sensor packet {seq} has been sent; the newest is {self.newest}")
        if not known or self._fair_ticks[slot] < oldest_fair_ticks:
            raise PacketError("stale", f"sensor packet {seq} is older than the watchdog time")
        return self._wall_time[slot]
