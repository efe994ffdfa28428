"""Packets in flight on the simulated network. It counts in ticks and draws from seeded streams."""

import math

from rtsim.compiler.jit import exact
from rtsim.compiler.records import Array
from rtsim.tick.compiled.streams import Stream, draw

NEVER = 1 << 62  # a tick
NONE = -1


class Parcel:
    arrival: int
    order: int  # of sending
    next_free: int
    payload: int  # an address
    # What the sender notes
    owner: int
    seq: int
    figure: float
    is_passive: bool


class Direction:
    """One way, with its delay, loss and reordering."""

    delay: int
    jitter: int
    loss: float
    reorder: float
    recovery: float  # the chance that a burst ends on a tick; zero without bursts
    capacity: int
    payloads: int
    payload_bytes: int

    # The ticks on which outages begin and end, in turn. Python plans them up to `Network.planned_until`.
    outage_changes: Array[int]
    changes_passed: int

    packets: Stream
    bursts: Stream  # a chain of two states in time, so they are as long at any period of the controller
    in_burst: bool
    next_burst_change: int
    tick: int
    parcels: Array[Parcel]
    used: int  # parcels are reused newest first, so only as many are touched as are in flight
    first_free: int
    queue: Array[int]  # a ring of parcels, in the order of their arrival
    taken: int
    queued: int
    sent: int
    last_arrival: int
    held: int  # the parcel that the next one is to overtake
    lost: int
    reordered: int


class Network:
    sensor: Direction
    command: Direction
    planned_until: int


@exact
def _stay(way: Direction) -> int:
    """The ticks until a burst ends or the next begins, which are geometrically distributed."""
    chance = way.recovery if way.in_burst else way.recovery * way.loss / (1 - way.loss)
    uniform = draw(way.bursts)
    if chance >= 1:
        return 1
    return 1 + int(min(math.log1p(-uniform) / math.log1p(-chance), NEVER)) if chance > 0 else NEVER


@exact
def advance(way: Direction, tick: int) -> None:
    way.tick = tick
    if way.recovery and not way.next_burst_change:
        way.in_burst = draw(way.bursts) < way.loss
        way.next_burst_change = _stay(way)
    while way.recovery and tick >= way.next_burst_change:
        way.in_burst = not way.in_burst
        way.next_burst_change += _stay(way)


@exact
def loses_next(way: Direction) -> bool:
    """Decide whether the next packet is lost. Call it once for each packet, and `send` one that is not."""
    changes = way.outage_changes
    while way.changes_passed < len(changes) and changes[way.changes_passed] <= way.tick:
        way.changes_passed += 1
    by_chance = way.in_burst if way.recovery else way.loss > 0 and draw(way.packets) < way.loss
    is_lost = by_chance or way.changes_passed % 2 == 1 or way.queued - way.taken >= way.capacity
    way.lost += is_lost
    return is_lost


@exact
def _enqueue(way: Direction, slot: int, arrival: int) -> None:
    queue, parcel, place = way.queue, way.parcels[slot], way.queued
    parcel.arrival = arrival
    while place > way.taken:
        before = way.parcels[queue[(place - 1) % len(queue)]]
        if before.arrival < arrival or (before.arrival == arrival and before.order < parcel.order):
            break
        queue[place % len(queue)] = queue[(place - 1) % len(queue)]
        place -= 1
    queue[place % len(queue)] = slot
    way.queued += 1


@exact
def send(way: Direction) -> Parcel:
    """Put a parcel on its way, for the caller to fill."""
    slot = way.first_free
    if slot == NONE:
        slot = way.used
        way.used += 1
    else:
        way.first_free = way.parcels[slot].next_free
    parcel = way.parcels[slot]
    way.sent += 1
    parcel.order, parcel.payload = way.sent, way.payloads + slot * way.payload_bytes
    if way.held == NONE and way.reorder > 0 and draw(way.packets) < way.reorder:
        way.held = slot
        return parcel
    jitter = int(draw(way.packets) * (way.jitter + 1)) if way.jitter else 0
    way.last_arrival = max(way.tick + way.delay + jitter, way.last_arrival)
    _enqueue(way, slot, way.last_arrival)
    if way.held != NONE:
        _enqueue(way, way.held, way.last_arrival + 1)
        way.held = NONE
        way.reordered += 1
    return parcel


@exact
def has_arrival(way: Direction) -> bool:
    return way.taken < way.queued and way.parcels[way.queue[way.taken % len(way.queue)]].arrival <= way.tick


@exact
def take(way: Direction) -> Parcel:
    """The next parcel, once `has_arrival`. It is valid until the next `send`."""
    slot = way.queue[way.taken % len(way.queue)]
    way.taken += 1
    way.parcels[slot].next_free, way.first_free = way.first_free, slot
    return way.parcels[slot]
