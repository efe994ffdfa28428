"""The recorder's process. It drains the ring until its input closes, as it does however the run ends."""

import contextlib
import os
import pickle
import signal
import sys
import time

from rtsim.base.processes import lower_priority
from rtsim.base.waiting import wait_for_input
from rtsim.recording.claim import Claim
from rtsim.recording.encoder import MessageEncoder
from rtsim.recording.merging import Merger
from rtsim.recording.plan import Outcome, RecorderSetup
from rtsim.recording.store import Store
from rtsim.tick.ring import Ring

_POLL_SECONDS, _HURRIED_SECONDS = 0.05, 0.001
_FLUSH_SECONDS = 0.4
_NICENESS = 2  # which leaves it 39% of a busy core; at 10 kHz a humanoid's ticks take about 30%


def _cannot_write(plan: RecorderSetup, error: OSError) -> str:
    return f"cannot write {error.filename or plan.settings.path}: {error.strerror}"


def _tell(outcome: Outcome) -> None:
    with contextlib.suppress(BrokenPipeError), open(sys.stdout.fileno(), "wb", closefd=False) as pipe:
        pickle.dump(outcome, pipe)


def _has_ended(seconds: float) -> bool:
    return wait_for_input([sys.stdin.fileno()], seconds)


def _record(ring: Ring, merger: Merger, encoder: MessageEncoder, store: Store) -> None:
    ticks, flushed_at, has_ended = 0, time.monotonic(), False
    while not has_ended:
        has_ended = _has_ended(_HURRIED_SECONDS if ring.is_half_full else _POLL_SECONDS)
        merger.read_notes(has_ended=has_ended)
        while True:
            for batch in encoder.batches(records := merger.take()):
                store.add(batch)
                ticks += batch.ticks
            if time.monotonic() - flushed_at >= _FLUSH_SECONDS:
                store.flush()
                ring.saved, flushed_at = ticks, time.monotonic()
            if not records:
                break
    store.close()
    ring.saved = ticks


def _discard(merger: Merger) -> None:
    """Empty the rings after a failure, so that a lockstep run does not wait for room."""
    while not _has_ended(_POLL_SECONDS):
        merger.read_notes(has_ended=True)
        while merger.take():
            pass


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTTOU):
        signal.signal(number, signal.SIG_IGN)
    ring, notes = (Ring(int(descriptor)) for descriptor in sys.argv[1:])
    try:
        plan: RecorderSetup = pickle.load(sys.stdin.buffer)
    except (EOFError, pickle.UnpicklingError):
        return
    with contextlib.ExitStack() as stack:
        try:
            stack.callback((claim := Claim(plan.settings)).release)
            store, encoder = Store(plan, claim), MessageEncoder(plan)
        except OSError as error:
            outcome = Outcome(_cannot_write(plan, error))
        else:
            _tell(Outcome())
            outcome = _record_to_the_end(plan, ring, Merger(ring, notes), encoder, store)
    _tell(outcome)


def _record_to_the_end(
    plan: RecorderSetup, ring: Ring, merger: Merger, encoder: MessageEncoder, store: Store
) -> Outcome:
    lower_priority(_NICENESS)
    trouble = None
    try:
        _record(ring, merger, encoder, store)
    except OSError as error:
        trouble = _cannot_write(plan, error)
        with contextlib.suppress(OSError):
            os.write(
                sys.stderr.fileno(), os.fsencode(f"rtsim: error: the recording has stopped: {trouble}\n")
            )
        _discard(merger)
    return store.outcome(trouble)


if __name__ == "__main__":
    main()
