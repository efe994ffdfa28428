"""A bus of real drives, each of which closes its own loop and answers every frame with its state."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.console import warn
from rtsim.base.errors import Error, UsageError
from rtsim.hardware.device import Address, Device, State
from rtsim.hardware.mit_can import settings
from rtsim.hardware.mit_can.drive import float_of
from rtsim.hardware.mit_can.frames import Frame
from rtsim.hardware.mit_can.makers import HOST, TIMED_OUT, TIMEOUT_UNIT
from rtsim.hardware.mit_can.ports import MAX_BATCH, Adapter
from rtsim.protocol.robot import COMMAND_ROWS

_TRIES, _SECONDS_TO_ANSWER = 5, 0.2
_SECONDS_OF_LISTENING = 0.1
_MIN_TIMEOUT = 0.5  # a guard must have time to open the adapter before the drives go limp
_SAME_ANGLE = 3.0  # rad that a fast drive may turn between two questions
_MAX_BATCHES = 8  # in one read


@dataclass
class _Unit:
    """What is known of one drive."""

    drive: settings.Drive
    timeout: int = 0  # its register
    first_angle: float = math.nan  # from a register, which does not wrap round
    status: int | None = None
    measured: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)  # tau, q, dq and °C, at its shaft
    is_fresh: bool = False
    enabled_at: float = -math.inf  # when it was last told to
    is_running: bool = False  # it has been seen to run since
    has_stopped: bool = False  # by itself, and has not run since
    is_out_of_range: bool = False


class CanDrives(Device):
    exclusive = parks = has_temperatures = has_errors = True

    def __init__(self, address: Address) -> None:
        expected = address.expected
        maker, given, drives = settings.load(address, expected.joints if expected else None)
        settings.require_capacity(maker, given, len(drives))
        self.dt, self.joints = 1 / given.rate, [drive.joint for drive in drives]
        self.prismatic = expected.prismatic if expected else ()
        self._protocol, self._is_fd = maker.protocols[0], given.data_bitrate is not None
        self._layouts = dict(self._protocol.requests)
        self._state = self._protocol.replies["state"]
        self._units = [_Unit(drive) for drive in drives]
        self._by_reply = {self._reply_key(u.drive.reply_id, u.drive.id): u for u in self._units}
        self._ids = {drive.id for drive in drives}
        self._words: dict[tuple[int, int], int] = {}
        self._counts = dict.fromkeys(("malformed", "missed_replies", "unsent", "clipped", "foreign"), 0)
        self._is_guard, self._has_asked, self._watchdog = address.is_guard, False, 0.0
        self._port = Adapter(address.interface, given)
        try:
            self._identify(address.interface)
        except BaseException:
            self._port.close()
            raise
        drives = [unit.drive for unit in self._units]
        self.effort = np.array([drive.ranges.tau * abs(drive.ratio) for drive in drives])
        gains = [drive.ranges.gains(drive.ratio) for drive in drives]
        self.gains = {key: np.array([each[key] for each in gains]) for key in gains[0]}

    def _reply_key(self, host: int, number: int) -> tuple[int, int]:
        return 0 if self._state.is_extended else host, number & self._state.largest("id")

    def _identify(self, interface: str) -> None:
        """Take each drive's ranges from the drive itself if it tells them, since a user can change them."""
        units = self._units
        for key in (key for key in ("mode", "timeout", "q", "dq", "tau") if key in self._protocol.registers):
            answers = list(zip(units, self._get(key, units), strict=True))
            units = [unit for unit, word in answers if word is not None]
            for unit, word in answers:
                cause = f"does not answer on {interface}; check its power and its IDs"
                if word is not None:
                    cause = self._learn(unit, key, word)
                if cause and not self._is_guard:
                    raise UsageError(f"the drive of {unit.drive.joint}, ID {unit.drive.id}, {cause}")
        for unit, word in zip(units, self._get("position", units), strict=True):
            unit.first_angle = math.nan if word is None else float_of(word)
        for unit in self._units:  # an answer to a dead bridge may have come before these were known
            unit.status, unit.is_fresh = None, False

    def _learn(self, unit: _Unit, key: str, word: int) -> str:
        """Return what is wrong with the register, if anything."""
        if key == "timeout":
            unit.timeout = word
        elif key == "mode":
            return "" if word == self._protocol.mit_mode else "is not in MIT mode; use its maker's tool"
        elif 0 < float_of(word) < math.inf:
            unit.drive = replace(unit.drive, ranges=unit.drive.ranges._replace(**{key: float_of(word)}))
        else:
            return f"has {float_of(word)} as its range of {key}"
        return ""

    def _get(self, key: str, units: list[_Unit]) -> list[int | None]:
        register = self._protocol.registers[key]
        self._words.clear()
        wanted = {(unit.drive.id, register): unit for unit in units}
        # A guard gives up soon on a dead drive, since the others are waiting to be damped.
        for _ in range(1 if self._is_guard else _TRIES):
            for unit in (unit for place, unit in wanted.items() if place not in self._words):
                self._send("read", unit, register=register)
            deadline = time.monotonic() + _SECONDS_TO_ANSWER / (4 if self._is_guard else 1)
            while wanted.keys() - self._words.keys() and (rest := deadline - time.monotonic()) > 0:
                self._port.wait(rest)
                self._take()
        return [self._words.get(place) for place in wanted]

    def _send(self, name: str, unit: _Unit, **codes: int) -> None:
        frame = self._layouts[name].build({"id": unit.drive.id, "host": HOST} | codes, is_fd=self._is_fd)
        deadline = time.monotonic() + self.dt / len(self._units)
        while not self._port.send(frame):  # SocketCAN's queue holds ten frames by default
            if time.monotonic() > deadline:
                self._counts["unsent"] += 1
                return
            time.sleep(0.0001)

    def _take(self) -> None:
        for _ in range(_MAX_BATCHES):
            frames = self._port.take()
            for frame in frames:
                self._note(frame)
            if len(frames) < MAX_BATCH:
                return

    def _note(self, frame: Frame | None) -> None:
        if frame is None:
            self._counts["malformed"] += 1
            return
        # A Damiao's answer about a register has the identifier of its state, and must not be taken for one.
        for name, layout in self._protocol.replies.items():
            if (codes := layout.match(frame)) is None:
                continue
            unit = self._by_reply.get(self._reply_key(codes.get("host", 0), codes["id"]))
            if unit and name == "state":
                return self._note_state(unit, codes)
            if unit and codes["id"] == unit.drive.id:
                if name == "read" and not codes.get("failed"):
                    self._words[unit.drive.id, codes["register"]] = codes["value"]
                return None
        if (codes := self._layouts["command"].match(frame)) and codes["id"] in self._ids:
            self._counts["foreign"] += 1
        elif len(frame.data) != 8 and self._state.match(frame._replace(data=bytes(8))):
            self._counts["malformed"] += 1
        return None

    def _note_state(self, unit: _Unit, codes: dict[str, int]) -> None:
        ranges = unit.drive.ranges
        tau, q, dq = (self._state.value_of(key, codes[key], ranges) for key in ("tau", "q", "dq"))
        span = 2 * ranges.q  # the angle wraps round at the ends of its range
        if unit.status is not None:
            q += span * round((unit.measured[1] - q) / span)
        elif abs((unit.first_angle - q + ranges.q) % span - ranges.q) < _SAME_ANGLE:
            q += span * round((unit.first_angle - q) / span)
        unit.measured = tau, q, dq, codes["winding"] * self._protocol.degrees_per_unit
        unit.status, unit.is_fresh = codes["status"], True
        if unit.status == self._protocol.enabled:
            unit.is_running, unit.has_stopped = unit.enabled_at > -math.inf, False
        elif unit.is_running:
            unit.is_running, unit.has_stopped, unit.enabled_at = False, True, -math.inf

    def _fault_of(self, unit: _Unit) -> str | None:
        """One that a person must look into. A drive that has only timed out is started again."""
        if unit.status in (None, 0, self._protocol.enabled, self._protocol.faults.get(TIMED_OUT)):
            return None
        names = {code: name for name, code in self._protocol.faults.items()}
        assert unit.status is not None
        return names.get(unit.status) or names.get(unit.status & ~self._protocol.enabled, "fault")

    def claim(self, watchdog: float) -> None:
        """Refuse if a drive has a fault, or if another computer commands one."""
        self._watchdog = watchdog
        if self._is_guard:
            return
        time.sleep(_SECONDS_OF_LISTENING)
        self._take()
        if self._counts["foreign"]:
            raise UsageError("another program is commanding these drives")
        for unit in self._units:
            if fault := self._fault_of(unit):
                raise UsageError(f"the drive of {unit.drive.joint} reports a fault ({fault}); restart it")

    def read(self, state: State) -> bool:
        if not self._has_asked:
            for unit in self._units:
                if "poll" in self._layouts:
                    self._send("poll", unit)
                else:  # this changes nothing, and is answered with the state
                    self._set_timeout(unit, unit.timeout)
        self._has_asked, deadline = False, time.monotonic() + self.dt / 2
        self._take()
        while not all(unit.is_fresh for unit in self._units) and (rest := deadline - time.monotonic()) > 0:
            self._port.wait(rest)
            self._take()
        state.trouble = next(filter(None, map(self._trouble_of, self._units)), None)
        if missing := sum(not unit.is_fresh for unit in self._units):
            self._counts["missed_replies"] += missing
            return False
        for index, unit in enumerate(self._units):
            tau, q, dq, state.temperature[index] = unit.measured
            state.tau[index], state.q[index], state.dq[index], _, _ = unit.drive.to_joint(tau, q, dq)
            state.error[index] = 0 if unit.status == self._protocol.enabled else unit.status
            unit.is_fresh = False
        return True

    def _trouble_of(self, unit: _Unit) -> str | None:
        cause = self._fault_of(unit)
        if cause is None and (unit.has_stopped or unit.is_out_of_range):
            cause = "stopped" if unit.has_stopped else "out-of-range"
        return cause and f"drive-{unit.drive.id}-{cause}"

    def write(self, command: Array) -> None:
        now = time.monotonic()
        for unit, column in zip(self._units, command.T.tolist(), strict=True):
            if not unit.is_running and now - unit.enabled_at > self._watchdog and not self._fault_of(unit):
                unit.has_stopped |= unit.enabled_at > -math.inf  # it did not obey the last time
                self._enable(unit, now)
            self._command(unit, *column)
        self._has_asked = True

    def _enable(self, unit: _Unit, now: float) -> None:
        self._set_timeout(unit, math.ceil(max(2 * self._watchdog, _MIN_TIMEOUT) / TIMEOUT_UNIT))
        if unit.status != self._protocol.enabled:
            if unit.status:
                self._send("clear", unit)
            self._command(unit, 0.0, 0.0, 0.0, 0.0, 0.0)  # or it might start with an earlier program's
            self._send("enable", unit)
        unit.enabled_at = now

    def _set_timeout(self, unit: _Unit, word: int) -> None:
        unit.timeout = min(word, 0xFFFFFFFF)
        self._send("write", unit, register=self._protocol.registers["timeout"], value=unit.timeout)

    def _command(self, unit: _Unit, *column: float) -> None:
        layout, ranges = self._layouts["command"], unit.drive.ranges
        values = dict(zip(COMMAND_ROWS, unit.drive.to_drive(*column), strict=True))
        # Past the end of the range no target can be named, and the nearest one would pull the joint back.
        unit.is_out_of_range = values["kp"] > 0 and max(abs(values["q"]), abs(unit.measured[1])) > ranges.q
        if unit.is_out_of_range:
            values["kp"] = values["tau"] = values["dq"] = 0.0
        for key in ("kp", "kd", "dq", "tau"):
            if abs(values[key]) > getattr(ranges, key) * (1 + 1e-9):
                if not self._counts["clipped"]:
                    warn(
                        f"the drive of {unit.drive.joint} takes a {key} of {getattr(ranges, key):g} at the "
                        f"most, and gets that in place of {values[key]:.4g}"
                    )
                self._counts["clipped"] += 1
        codes = {key: layout.code_of(key, value, ranges) for key, value in values.items()}
        codes["q"] = min(codes["q"], layout.largest("q") - 1)  # all ones can spell "set zero" or "disable"
        self._send("command", unit, **codes)

    def release(self) -> None:
        """Each drive goes on holding or damping by itself, which its timeout would end."""
        running = self._units
        for _ in range(_TRIES):
            for unit in running:
                self._set_timeout(unit, 0)
            words = self._get("timeout", running)
            running = [unit for unit, word in zip(running, words, strict=True) if word != 0]
            if not running or None in words:
                break
        if running:
            raise Error(f"the drive of {running[0].drive.joint} does not answer, and may go limp")

    def close(self) -> None:
        self._port.close()

    def counts(self) -> dict[str, int]:
        return self._counts
