import fcntl
import os
import resource
import signal
import time

import pytest

from rtsim.tick.clock import SystemClock


@pytest.fixture
def high_pipe():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limits[1] < 2048:
        pytest.skip("no descriptor can be that high")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
    low, writing = os.pipe()
    high = fcntl.fcntl(low, fcntl.F_DUPFD_CLOEXEC, 1500)
    yield high, writing
    for descriptor in (low, high, writing):
        os.close(descriptor)
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_descriptor_past_1024_ends_a_sleep(high_pipe):
    reading, writing = high_pipe
    assert not SystemClock().sleep(0.0003, [reading])
    os.write(writing, b"x")
    assert SystemClock().sleep(30.0, [reading])


def test_a_signal_does_not_cut_a_sleep_short():
    caught = []
    handler = signal.signal(signal.SIGALRM, lambda *_: caught.append(True))
    timer = signal.setitimer(signal.ITIMER_REAL, 0.01)
    try:
        began = time.monotonic()
        assert not SystemClock().sleep(0.05, [])
        assert caught and time.monotonic() - began >= 0.05
    finally:
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, *timer)
