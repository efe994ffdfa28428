"""The bridge's end of the bus, through ROBOTIS's SDK."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

from rtsim.base.errors import UsageError
from rtsim.hardware.servos.bus import Bus, Reply, sync_data
from rtsim.hardware.servos.registers import Item

try:
    from dynamixel_sdk import COMM_SUCCESS, PacketHandler, PortHandler
except ImportError:
    raise UsageError('Dynamixel servos need dynamixel-sdk: run pip install ".[dynamixel]"') from None


class DynamixelBus(Bus):
    def __init__(self, path: str, baud: int) -> None:
        self._handler, self._protocol = PortHandler(path), PacketHandler(2.0)
        if not self._handler.setBaudRate(baud):
            raise UsageError(f"dynamixel-sdk does not support {baud} baud")
        super().__init__(self._handler.ser)

    def read(self, item: Item, ids: Sequence[int], seconds: float) -> dict[int, Reply]:
        replies = {}
        with self.talking():
            self._protocol.syncReadTx(self._handler, item.address, item.size, list(ids), len(ids), False)
            self._handler.setPacketTimeoutMillis(1000 * seconds)
            for servo in ids:
                data, result, error = self._protocol.readRx(self._handler, servo, item.size)
                if result != COMM_SUCCESS or len(data) != item.size:
                    break
                replies[servo] = Reply(error, item.unpack(bytes(data)))
        return replies

    def write(self, item: Item, values: Mapping[int, int]) -> None:
        if data := list(sync_data(item, values)):
            with self.talking():
                self._protocol.syncWriteTxOnly(self._handler, item.address, item.size, data, len(data))

    @contextlib.contextmanager
    def talking(self) -> Iterator[None]:
        try:
            with super().talking():
                yield
        finally:
            self._handler.is_using = False  # after an exception, the SDK would refuse the port for ever
