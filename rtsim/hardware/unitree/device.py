"""A real G1, H1-2, Go2 or H1."""

import math
import time
import warnings
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Annotated

import msgspec
import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import Error, UsageError
from rtsim.base.settings import load_settings
from rtsim.hardware.dds import LOOPBACK, Participant, Publication, Subscription, wait_for
from rtsim.hardware.device import Address, Device, State
from rtsim.hardware.unitree import identity, robots
from rtsim.hardware.unitree.health import MotorHealth
from rtsim.hardware.unitree.messages import MEASURED, Message
from rtsim.hardware.unitree.switcher import SwitcherClient
from rtsim.protocol.robot import COMMAND_ROWS

if TYPE_CHECKING:
    from rtsim.scene.models import SceneModel

_SECONDS_TO_DISCOVER = 5.0
_SECONDS_TO_ANSWER = 3.0
_SECONDS_OF_LISTENING = 0.15  # several commands of a program that sends at 50 Hz
_SECONDS_TO_RESTART = 0.5  # at the least; an older tick after less silence is only a late message
_SECONDS_TO_LOSE_REMOTE = 3.0  # of nothing but zeros, as in Unitree's SDK
_NO_REMOTE = bytes(40)


class UnitreeSettings(msgspec.Struct, forbid_unknown_fields=True):
    """--config, for the bridge and the emulation alike."""

    check_crc: bool = True
    assume_released: bool = False
    assume_kind: bool = False
    needs_remote: bool = True
    ignored_errors: Annotated[int, msgspec.Meta(ge=0, le=0xFFFFFFFF)] = 0  # bits of the motors' error words
    mode_machine: Annotated[int, msgspec.Meta(ge=0, le=255)] | None = None


def settings_of(address: Address) -> UnitreeSettings:
    return load_settings(address.config, UnitreeSettings) if address.config else UnitreeSettings()


class Unitree(Device):
    dt = robots.STATE_INTERVAL
    aliases = robots.ALIASES
    imus = ("imu",)
    axes, buttons = robots.AXES, robots.BUTTONS
    stop_buttons, rearm_buttons = robots.STOP_BUTTONS, robots.REARM_BUTTONS
    shared_reading = has_temperatures = has_errors = True

    def __init__(self, address: Address) -> None:
        self._model = model = robots.MODELS[address.kind]
        self._settings, self._is_local = settings_of(address), address.interface == LOOPBACK
        self._state, self._command = Message(model.state), Message(model.command)
        self._counts = dict.fromkeys(("bad_crc", "malformed", "unsent"), 0)
        self._participant = Participant(address.interface, address.domain, robots.USUAL_DOMAIN)
        with ExitStack() as stack:
            stack.enter_context(closing(self._participant))
            self._states = Subscription(self._participant, robots.STATE_TOPIC, model.state)
            if not wait_for(self._receive, _SECONDS_TO_DISCOVER):
                raise UsageError(self._why_no_state())
            self._lay_out(identity.slots_of(model, self._variant()))
            stack.pop_all()

    def _variant(self) -> int:
        if self._settings.mode_machine is not None:
            return self._settings.mode_machine
        if self._model.name != "g1":
            return identity.SIMULATOR
        number = int(self._state.fields["mode_machine"])
        if number == identity.SIMULATOR and not self._is_local:
            raise identity.unknown_variant(number)
        return number

    def _lay_out(self, slots: dict[str, int]) -> None:
        model, state, command = self._model, self._state.fields, self._command.fields
        self.joints = tuple(slots)
        self._slots = used = list(slots.values())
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
        self._health = MotorHealth(model, self._state, slots, self._settings.ignored_errors)
        self._remote = state["wireless_remote"].data
        self._last_remote: tuple[float, ...] = ()
        self._remote_heard_at = math.inf  # a simulator may never have one
        self._commanded = self._command.motor_indices("motor_cmd", COMMAND_ROWS, used)
        self._last_numbers = self._encoded = b""
        self._tick, self._tick_index = 0, self._state.index("tick")
        self._heard_at = math.inf

    def _receive(self) -> bool:
        self._counts["malformed"] += self._states.dropped()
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
            return f"{where} is cut off, or not encoded as little-endian XCDR1"
        return (
            self._states.mismatch(robots.ADVICE_ON_TYPES)
            or f"no {self._model.name} publishes {where}; check the kind, the interface and the domain"
        )

    def verify(self, state: State, model: "SceneModel | None") -> None:
        motors, name = self._state.fields["motor_state"], self._model.name
        doubt = identity.doubt_about(self._model, set(self._slots), motors, is_local=self._is_local)
        if doubt and not self._settings.assume_kind:
            raise UsageError(
                f"this may not be a {name}: {doubt}. Check KIND, and the joints with --read-only; if they "
                "are right, set assume_kind = true"
            )
        if model and (other := identity.other_kind_of(self._model, model.mechanism)):
            raise UsageError(f"the scene's robot has the joints of a {other}, and this is a {name}")
        needs_remote = self._settings.needs_remote and not self._is_local
        if needs_remote and not wait_for(lambda: self.read(state) and self._has_remote(), _SECONDS_TO_ANSWER):
            raise UsageError(
                "the remote, which has the stop button, is not heard; switch it on, or set "
                "needs_remote = false"
            )

    def _has_remote(self) -> bool:
        return bool(self._remote.tobytes() != _NO_REMOTE)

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
        if self._settings.needs_remote and self._has_remote():
            self._remote_heard_at = now
        is_remote_lost = now - self._remote_heard_at > _SECONDS_TO_LOSE_REMOTE
        state.trouble = self._health.read(state) or ("remote-lost" if is_remote_lost else None)
        return True

    def write(self, command: Array) -> None:
        if (numbers := command.tobytes()) != self._last_numbers:  # most controllers are slower than the robot
            self._command.floats.put(self._commanded, command)
            self._last_numbers, self._encoded = numbers, self._command.encode()
        if not self._commands.write(self._encoded):
            self._counts["unsent"] += 1

    def close(self) -> None:
        self._participant.close()

    def counts(self) -> dict[str, int]:
        return self._counts
