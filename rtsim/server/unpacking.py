"""The tick's rules for a command's arrays, for a program that has no robot to drive."""

import numpy as np

from rtsim.base.arrays import Array
from rtsim.protocol import packets
from rtsim.protocol.robot import Description, Readings
from rtsim.server.refusals import refusal
from rtsim.server.validator import plain_command
from rtsim.tick.compiled import refusals, requests
from rtsim.tick.core import Core
from rtsim.tick.robot import Robot


class Unpacker(Robot):
    def __init__(self, description: Description) -> None:
        self.description = description
        self.readings = Readings._make(np.zeros((len(Readings._fields), len(description.joints))))
        self._core = Core(1.0, [self], None, None)

    def drive(self, command: Array) -> None:
        raise NotImplementedError

    def __call__(self, command: packets.Command) -> Array:
        """Its arrays as rows. Raises PacketError for an invalid one."""
        record, packet = self._core.records[0], plain_command(command)
        self._core.request(requests.DECODE, data=packet)
        cause = self._core.request(requests.UNPACK)
        if cause != refusals.TAKEN:
            raise refusal(cause, record.refusal.number, record.refusal.size, self.description)
        return np.array(record.incoming)
