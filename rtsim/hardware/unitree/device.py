"""A real G1, H1-2, Go2 or H1."""

import math
import time
import warnings

import msgspec
import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import Error, UsageError
from rtsim.base.settings import load_settings
from rtsim.hardware.device import Address, Device, State
from rtsim.hardware.unitree import robots
from rtsim.hardware.unitree.dds import LOOPBACK, Participant, Publication, Subscription, wait_for
from rtsim.hardware.unitree.messages import MEASURED, Message
from rtsim.hardware.unitree.switcher import SwitcherClient
from rtsim.protocol.robot import COMMAND_ROWS

_SECONDS_TO_DISCOVER = 5.0
_SECONDS_TO_ANSWER = 3.0
_SECONDS_OF_LISTENING = 0.15  # several commands of a program that sends at 50 Hz
_SECONDS_TO_RESTART = 0.5  # at the least; an older tick after less silence is only a late message
# The slots that a G1 lacks, by its mode_machine: the 23-joint robots, and those with a locked waist.
_G1_LACKS = {**dict.fromkeys((1, 4), (13, 14, 20, 21, 27, 28)), **dict.fromkeys((3, 6), (13, 14))}


class UnitreeSettings(msgspec.Struct, forbid_unknown_fields=True):
    check_crc: bool = True
    assume_released: bool = False


class Unitree(Device):
    dt = robots.STATE_INTERVAL
    aliases = robots.ALIASES
    imus = ("imu",)
    axes, buttons = robots.AXES, robots.BUTTONS
    stop_buttons, rearm_buttons = ("Select",), ("L1", "Start")
    shared_reading = True

    def __init__(self, address: Address) -> None:
        self._model = model = robots.MODELS[address.kind]
        self._settings = (
            load_settings(address.config, UnitreeSettings) if address.config else UnitreeSettings()
        )
        self._is_local = address.interface == LOOPBACK
        self._participant = Participant(address.interface, address.domain)
        self._states = Subscription(self._participant, robots.STATE_TOPIC, model.state)
        self._state, self._command = Message(model.state), Message(model.command)
        self._counts = dict.fromkeys(("bad_crc", "malformed", "unsent"), 0)
        if not wait_for(self._receive, _SECONDS_TO_DISCOVER):
            raise UsageError(self._why_no_state())

        state, command = self._state.fields, self._command.fields
        lacking = _G1_LACKS.get(int(state["mode_machine"]), ()) if model.name == "g1" else ()
        slots = {joint: slot for joint, slot in model.slots.items() if slot not in lacking}
        self.joints = tuple(slots)
        used = list(slots.values())
        command["motor_cmd"]["mode"][used] = [0x0A if slot < model.geared_slots else 0x01 for slot in used]
        if model.is_hg:
            command["mode_machine"] = state["mode_machine"]
            if state["mode_pr"]:
                message = "the robot is in AB mode: ankles and waist read as motor angles until it is driven"
                warnings.warn(message, stacklevel=2)
        else:
            command["head"], command["level_flag"] = robots.GO_HEAD, robots.GO_LOW_LEVEL
        joints = self._state.motor_indices("motor_state", MEASURED, used)
        self._measured = np.append(joints, self._state.index("imu_state") + np.arange(10))
        self._remote = state["wireless_remote"].data
        self._last_remote: tuple[float, ...] = ()
        self._commanded = self._command.motor_indices("motor_cmd", COMMAND_ROWS, used)
        self._last_numbers = self._encoded = b""
        self._tick, self._tick_index = 0, self._state.index("tick")
        self._heard_at = math.inf

    def _receive(self) -> bool:
        data = self._states.take()
        if data is None:
            return False
        if not self._state.decode(data):
            self._counts["malformed"] += 1
            return False
        if not self._state.has_valid_crc():
            self._counts["bad_crc"] += 1
            return not self._settings.check_crc
        return True

    def _why_no_state(self) -> str:
        where = f"{robots.STATE_TOPIC} on {self._participant.place}"
        if self._counts["bad_crc"]:
            return f"every {where} has a wrong CRC; if it comes from a simulator, set check_crc = false"
        if self._counts["malformed"]:
            return f"{where} is not encoded as little-endian XCDR1"
        return f"no {self._model.name} publishes {where}; check the kind, the interface and the domain"

    def claim(self, watchdog: float) -> None:
        """Get ready to write, unless the robot's own motion service or another program commands it."""
        rivals = Subscription(self._participant, robots.COMMAND_TOPIC, self._model.command)
        listening_until = time.monotonic() + _SECONDS_OF_LISTENING
        service = SwitcherClient(self._participant).active_service(_SECONDS_TO_ANSWER)
        if service:
            raise UsageError(
                f"the robot's own motion service {service!r} is active. Hang the robot up or lay it down, "
                "then release the service; rtsim never does, because a standing robot would fall"
            )
        if service is None and not self._settings.assume_released:
            doubt = "the robot does not say whether its own motion service is active"
            if not self._is_local:  # on loopback it is a simulator, and Unitree's own has no such service
                raise UsageError(f"{doubt}; if you have released it by hand, set assume_released = true")
            warnings.warn(doubt, stacklevel=2)
        if wait_for(rivals.take, listening_until - time.monotonic()):
            raise UsageError(f"another program is sending {robots.COMMAND_TOPIC} to the robot")
        self._commands = Publication(self._participant, robots.COMMAND_TOPIC, self._model.command)
        if not wait_for(self._commands.reader_count, _SECONDS_TO_DISCOVER):
            raise UsageError(f"the robot does not listen to {robots.COMMAND_TOPIC}")

    def read(self, state: State) -> bool:
        if not self._receive():
            return False
        tick = self._state.words[self._tick_index]
        if tick and tick == self._tick:  # a robot whose clock has stopped is repeating itself
            return False
        now = time.monotonic()
        has_restarted = tick < self._tick and now - self._heard_at > _SECONDS_TO_RESTART
        self._tick, self._heard_at = tick, now
        if has_restarted:
            raise Error("the robot has restarted, and its own motion service may be active again")
        state.numbers[: len(self._measured)] = self._state.floats.take(self._measured)
        remote = robots.REMOTE.unpack_from(self._remote)
        if remote != self._last_remote:
            self._last_remote = remote
            state.buttons, lx, rx, ry, ly = remote
            state.axes[:] = [0.0 if math.isnan(x) else max(-1.0, min(x, 1.0)) for x in (lx, ly, rx, ry)]
        return True

    def write(self, command: Array) -> None:
        if (numbers := command.tobytes()) != self._last_numbers:  # most controllers are slower than the robot
            self._command.floats.put(self._commanded, command)
            self._last_numbers, self._encoded = numbers, self._command.encode()
        if not self._commands.write(self._encoded):
            self._counts["unsent"] += 1

    def counts(self) -> dict[str, int]:
        return self._counts
