"""Requests of a tick that is on a thread of its own."""

import signal
import threading
import time
from contextlib import contextmanager

from tick_twins import Guarded
from wire_support import DT, FakeRobot


def test_a_signal_does_not_break_off_the_wait_for_a_request():
    safety, main = Guarded(FakeRobot(), DT), threading.get_ident()
    core = safety.core

    @contextmanager
    def signalling():
        while core.t.asked.value == core.t.served.value:
            time.sleep(0.001)
        for _ in range(20):
            signal.pthread_kill(main, signal.SIGUSR1)
            time.sleep(0.001)
        yield

    before = signal.signal(signal.SIGUSR1, lambda *_: None)
    core.t.ticks_to_go = 1
    core.start(signalling)
    try:
        safety.stop()
    finally:
        core._thread.join()
        signal.signal(signal.SIGUSR1, before)
    core.halt()
    assert safety.latched
