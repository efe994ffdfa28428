"""The motors' temperatures and error words."""

import numpy as np

from rtsim.hardware.device import State
from rtsim.hardware.unitree.messages import Message
from rtsim.hardware.unitree.robots import UnitreeModel

MAX_CASING, MAX_WINDING = 85, 120  # °C, from terminations.hpp of unitree_sdk2


class MotorHealth:
    """Reads them from a LowState. They seldom change, so most cycles only compare their bytes."""

    def __init__(self, model: UnitreeModel, message: Message, slots: dict[str, int], ignored: int) -> None:
        self._heeded = ~np.uint32(ignored)
        self._joints, self._slots = list(slots), list(slots.values())
        motors = message.fields["motor_state"]
        if model.is_hg:
            self._casing, self._winding = motors["temperature"].T
            self._error = motors["motorstate"]
        else:  # One temperature, which is signed. The lower limit is the safe one for it.
            self._casing = self._winding = motors["temperature"].view(np.int8)
            self._error = motors["reserve"][:, 0]
        self._image = np.frombuffer(message.image, np.uint8)
        self._bytes = message.motor_bytes(
            ("temperature", "motorstate" if model.is_hg else "reserve"), self._slots
        )
        self._last: tuple[bytes, State] | None = None
        self._trouble: str | None = None

    def read(self, state: State) -> str | None:
        """Fill in `state`, and return the trouble of the first motor that has any."""
        if (current := (self._image.take(self._bytes).tobytes(), state)) != self._last:
            self._last, self._trouble = current, None
            state.temperature[:], state.error[:] = self._winding[self._slots], self._error[self._slots]
            is_hot = (self._casing[self._slots] > MAX_CASING) | (state.temperature > MAX_WINDING)
            has_error = (self._error[self._slots] & self._heeded) != 0
            for index in np.flatnonzero(is_hot | has_error)[:1]:
                self._trouble = f"{self._joints[index]}-{'hot' if is_hot[index] else 'error'}"
        return self._trouble
