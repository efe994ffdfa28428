"""What the bridges to both makers' servos have in common."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Generic

import numpy as np
from numpy.typing import NDArray

from rtsim.base.arrays import Array
from rtsim.base.errors import Error, UsageError
from rtsim.hardware.device import Address, Device, State
from rtsim.hardware.servos.bus import Bus
from rtsim.hardware.servos.packets import BITS_PER_BYTE
from rtsim.hardware.servos.registers import CENTER_STEP, RADIANS_PER_STEP, RETURN_DELAY_UNIT, Item
from rtsim.hardware.servos.settings import DEFAULT_BAUD, S, load_chain

if TYPE_CHECKING:  # a guard has no use for the scene
    from rtsim.scene.models import SceneModel

BLIND_CYCLES = 3  # missed readings after which a servo is not driven: old feedback would be a steady push
_MAX_LEAP = 0.1  # radians by which a servo may stand outside its own limits

Steps = NDArray[np.int_]
Mask = NDArray[np.bool_]


class Chain(Device, Generic[S]):
    """A subclass opens the bus and, in `survey`, learns what is on it without writing."""

    has_temperatures = has_errors = parks = True
    factory_baud: int

    def __init__(self, address: Address, kind: type[S]) -> None:
        settings = self._settings = load_chain(
            address, kind, address.expected.joints if address.expected else ()
        )
        self.servos, self.baud, self.dt = settings.servo, settings.baud or DEFAULT_BAUD, 1 / settings.rate
        self.joints, self.ids = [each.joint for each in self.servos], [each.id for each in self.servos]
        self.sign = np.array([servo.sign for servo in self.servos])
        self.zero = np.array([servo.zero for servo in self.servos])
        self.missed = np.full(len(self.ids), BLIND_CYCLES)
        self.failed_reads, self.is_guard = 0, address.is_guard
        self.bus = self.open_bus(address.interface, self.baud)
        self.bus.patience += self.dt
        try:
            self.survey()
        except BaseException:
            self.bus.close()
            raise

    @abstractmethod
    def open_bus(self, path: str, baud: int) -> Bus: ...

    @abstractmethod
    def survey(self) -> None: ...

    def verify(self, state: State, model: "SceneModel | None") -> None:
        if model is not None and (doubt := self._settings.doubt(model)):
            raise UsageError(doubt)

    def each(self, item: Item, which: Mask | None = None) -> Steps:
        ids = self.ids if which is None else list(self.by_id(0, which))
        return np.array(list(self.bus.get(item, ids).values()), int)

    def is_whole(self, replies: int, trouble: str | None, state: State) -> bool:
        """Whether every servo has answered. Only then is an earlier trouble known to be over."""
        is_whole = replies == len(self.ids)
        self.failed_reads += not is_whole
        if is_whole or trouble:
            state.trouble = trouble
        return is_whole

    def by_id(self, values: Steps | int, which: Mask) -> dict[int, int]:
        every = np.broadcast_to(values, which.shape)
        return {self.ids[index]: int(every[index]) for index in np.flatnonzero(which)}

    def identify(self, item: Item, servo: S, known: Collection[int], names: str) -> int:
        which = f"the servo of {servo.joint}, ID {servo.id},"
        try:
            number = self.bus.get(item, [servo.id])[servo.id]
        except Error:
            raise UsageError(
                f"{which} does not answer at {self.baud} baud; check its power, its ID and `baud` in "
                f"--config. A new servo has ID 1 and {self.factory_baud} baud"
            ) from None
        if number not in known:
            raise UsageError(f"{which} has the model number {number}; rtsim can drive only the {names}")
        return number

    def require_rate(self, size: int, return_delay: Item) -> None:
        """`size` is the bytes in one cycle."""
        delay = float(self.each(return_delay).sum()) * RETURN_DELAY_UNIT
        most = 1 / (size * BITS_PER_BYTE / self.baud + delay)
        if self.dt * most < 1:
            cause = f", with {1000 * delay:.3g} ms of Return Delay Time in all," if delay else ""
            raise UsageError(
                f"at {self.baud} baud these servos{cause} allow {int(most)} Hz at the most; "
                f"lower `rate` in --config from {1 / self.dt:g}"
            )

    def require_no_error(self, item: Item, causes: Mapping[int, str], cure: str) -> None:
        for joint, error in zip(self.joints, self.each(item).tolist(), strict=True):
            if error and not self.is_guard:
                named = ", ".join(name for bit, name in causes.items() if error >> bit & 1)
                raise UsageError(f"the servo of {joint} reports an error ({named or error}); {cure}")

    def require_within(self, steps: Steps, lowest: Steps, highest: Steps) -> None:
        """Its first goal would be the nearest limit."""
        for joint, step, low, high in zip(self.joints, steps, lowest, highest, strict=True):
            if max(low - step, step - high) * RADIANS_PER_STEP > _MAX_LEAP and not self.is_guard:
                raise UsageError(
                    f"the servo of {joint} stands at {step}, outside its own limits of {low} to {high}, "
                    "and would leap there; turn it back, or calibrate it"
                )

    def angles(self, steps: Steps) -> Array:
        return np.asarray(self.sign * ((steps - CENTER_STEP) * RADIANS_PER_STEP - self.zero))

    def steps(self, angles: Array) -> Steps:
        return np.asarray(np.rint(CENTER_STEP + (self.zero + self.sign * angles) / RADIANS_PER_STEP), int)

    def close(self) -> None:
        self.bus.close()

    def counts(self) -> dict[str, int]:
        return {"failed_reads": self.failed_reads}
