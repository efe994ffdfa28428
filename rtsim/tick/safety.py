"""One robot's mode. Every command reaches the robot through here, whatever protocol brought it."""

import numpy as np

from rtsim.base.arrays import Array
from rtsim.protocol.packets import PacketError
from rtsim.protocol.robot import ACTIVE, COMMAND_ROWS, SAFE, WAITING
from rtsim.tick.limits import Breach, LimitCheck
from rtsim.tick.robot import Robot
from rtsim.tick.statistics import RobotStatistics

ROUNDING = 1e-6  # ticks


class Safety:
    """The state machine of waiting, active and safe mode, with the watchdog, the limits and the latch."""

    def __init__(self, robot: Robot, dt: float, statistics: RobotStatistics) -> None:
        self.mode, self.reason = WAITING, ""
        self.latched = False  # in safe mode until an operator re-arms
        self.was_driven = False
        self.time = self.safe_since = 0.0
        # The watchdog's own clock: ticks in which the controller could have answered.
        self.fair_ticks = 0.0
        self.watchdog_ticks = robot.description.watchdog / dt
        self.rearms = 0
        self.command = np.zeros((len(COMMAND_ROWS), len(robot.description.joints)))  # the one in force
        self.drives = 0  # how many commands have been put in force
        self._robot = robot
        self._description = description = robot.description
        self._statistics = statistics
        self._fed_at = 0.0
        limits, readings = description.limits, robot.with_held or robot.readings
        self._limits = None if limits is None else LimitCheck(description, limits, readings, dt)
        self._was_rearmed = False
        self._stop_mask, self._rearm_mask = (
            sum(1 << description.buttons.index(name) for name in set(chord))
            for chord in (description.stop_buttons, description.rearm_buttons)
        )
        self._buttons = 0
        self._trouble: str | None = None

    def require_armed(self) -> None:
        """Raise PacketError if the robot is read-only or latched, and so takes no command."""
        if self._description.read_only:
            raise PacketError("read-only", f"{self._description.name} is served read-only")
        if self.latched:
            raise PacketError(
                "latched", f"safe mode ({self.reason}) holds until an operator runs `rtsim rearm`"
            )

    def drive(self, command: Array) -> None:
        """Put a valid command in force, and feed the watchdog. Raises PacketError if none is taken now."""
        self.require_armed()
        if self._limits is not None:
            self._limits.command[...] = command
        self._put_in_force(command)
        self.feed()
        if self.mode != ACTIVE:
            self.mode, self.reason, self.was_driven = ACTIVE, "", True
            if self._limits is not None:
                self._limits.restart(recovering=self._was_rearmed)
            self._was_rearmed = False
            self._robot.set_mode(ACTIVE, "")

    def _put_in_force(self, command: Array) -> None:
        self._robot.drive(command)
        self.command[...] = command
        self.drives += 1

    def feed(self) -> None:
        """Restart the watchdog."""
        self._fed_at = self.fair_ticks

    def check_inputs(self) -> None:
        """React to the back end's trouble and the remote's buttons. Call it on every tick, from the first."""
        robot = self._robot
        if robot.trouble != self._trouble:
            self._trouble = robot.trouble
            if self._trouble is not None:
                self._fail(self._trouble, f"had the trouble {self._trouble}")
        if robot.buttons != self._buttons:
            before, self._buttons = self._buttons, robot.buttons
            if _holds(self._buttons, self._stop_mask):
                self.stop()
            elif _holds(self._buttons, self._rearm_mask) and not _holds(before, self._rearm_mask):
                self.rearm()

    def check_command(self) -> None:
        """Enter safe mode if the watchdog has run out or a limit is breached. Call it before each step."""
        if self.mode != ACTIVE:
            return
        silence = self.fair_ticks - self._fed_at
        if silence >= self.watchdog_ticks - ROUNDING and silence > 0:
            self._statistics.watchdog_trips += 1
            self._statistics.fail(self.time, "watchdog", f"the watchdog of {self._description.name} tripped")
            self.release("watchdog")
        elif self._limits is not None and (breach := self._limits.breach()):
            self._statistics.limit_breaches += 1
            self._fail("limit", _describe(breach), **breach._asdict())

    def release(self, reason: str) -> None:
        """Enter safe mode because the controller is gone. Only a real robot is latched by that."""
        if self.mode == ACTIVE:
            self._enter_safe_mode(reason, latch=not self._description.simulated)

    def stop(self) -> None:
        """The operator's stop: enter safe mode, and latch it."""
        if not self.latched:
            self._enter_safe_mode("stop", latch=True)

    def rearm(self) -> str | None:
        """Let a new hello and a command end safe mode. Return the cause if that is refused."""
        if not self.latched:
            return None
        if self._robot.trouble is not None:
            return f"the robot still has the trouble {self._robot.trouble}"
        if _holds(self._robot.buttons, self._stop_mask):
            return "the remote's stop is still held"
        if self._limits is not None and (tilt := self._limits.tilt_breach()):
            return f"the robot is still tilted by {tilt.value:.3g} rad, past the limit of {tilt.bound:g}"
        self.latched, self._was_rearmed = False, True
        self.rearms += 1
        self._statistics.note(self.time, "rearm")
        return None

    def reset(self) -> None:
        """A simulated robot is back at its start, where nothing drives it."""
        self.mode, self.reason, self.time, self._buttons = WAITING, "", 0.0, 0
        self.latched = self.was_driven = self._was_rearmed = False
        self.command[...] = 0.0

    def finish(self) -> bool:
        """The run is over. Return whether a real robot needs one more step, which carries the safe gains."""
        if self._description.simulated or not self.was_driven:
            return False
        if self.mode == ACTIVE:
            self._drive_safely("end")
        return True

    def _fail(self, reason: str, what: str, **details: object) -> None:
        self._statistics.fail(self.time, "safety", f"{self._description.name} {what} at {self.time:.6g} s")
        self._enter_safe_mode(reason, latch=True, **details)

    def _enter_safe_mode(self, reason: str, *, latch: bool, **details: object) -> None:
        if self.mode == ACTIVE:
            self._drive_safely(reason)
        self.mode, self.reason, self.latched, self.safe_since = SAFE, reason, latch, self.time
        self._statistics.note(self.time, reason, **details)

    def _drive_safely(self, reason: str) -> None:
        command = np.zeros((len(COMMAND_ROWS), len(self._description.joints)))
        command[COMMAND_ROWS.index("kd")] = self._description.safe_kd
        known = np.isfinite(self._robot.readings.q)  # a joint whose position is unknown is only damped
        command[COMMAND_ROWS.index("q"), known] = self._robot.readings.q[known]
        command[COMMAND_ROWS.index("kp"), known] = self._description.safe_kp[known]
        self._put_in_force(command)
        self._robot.set_mode(SAFE, reason)


def _holds(buttons: int, mask: int) -> bool:
    return mask != 0 and buttons & mask == mask


def _describe(breach: Breach) -> str:
    where = "" if breach.joint is None else f" of {breach.joint}"
    return f"breached the {breach.limit} limit{where} ({breach.value:.6g}, past {breach.bound:.6g})"
