"""A back end and a controller whose every move a test dictates, for a loop on a fake clock."""

import time

from wire_support import FakeBackend, pack, wait_until


def stalling(clock, stalls, *robots, step_time=10e-6):
    """A back end whose steps take time; `stalls` gives the long ones by step number."""

    def on_step(steps):
        clock.time += stalls.get(steps, step_time)

    return FakeBackend(*robots, on_step=on_step)


class Script:
    """A controller that acts only while the loop waits, as one in another process mostly does.

    `answer` is given the newest sensor packet, and returns the commands to send.
    """

    def __init__(self, run, clock, answer):
        self.sensors, self.errors = [], []
        self._run, self._answer, self._peer = run, answer, run.peer(rcvhwm=0)
        self._peer.send("hello", protocol=1)
        self._deliver()
        self._pings = 0
        clock.on_wait = self._act

    def _deliver(self):
        port = self._run.ports[0]
        wait_until(lambda: port.tend() or port.readable())

    def _settle(self):
        """Return once the robot has read all that was sent to it, and we all that it sent."""
        self._peer.send("ping", id=0)
        while True:
            if self._run.read_one():
                continue
            if self._peer.socket.poll(0):
                packet = self._peer.receive()
                if packet["type"] == "pong":
                    return
                {"sensor": self.sensors, "error": self.errors}.get(packet["type"], []).append(packet)
            else:
                time.sleep(0)

    def _act(self):
        self._settle()
        if self.sensors:
            for command in self._answer(self.sensors[-1]):
                self._peer.send("command", **command)
            self._settle()


def always(sensor):
    return [{"seq": sensor["seq"], "tau": pack(sensor["seq"], 0)}]
