"""Laying a robot out in the tick's records."""

import numpy as np

from rtsim.base.arrays import Array
from rtsim.protocol import memory
from rtsim.protocol.robot import COMMAND_ROWS, Description, Limits, Readings
from rtsim.tick.compiled import records
from rtsim.tick.compiled.decoding import Row
from rtsim.tick.compiled.latency import Histogram
from rtsim.tick.compiled.limits import LimitCheck
from rtsim.tick.compiled.records import NONE
from rtsim.tick.copying import spans_of
from rtsim.tick.mirror import fill, new, several
from rtsim.tick.robot import Robot
from rtsim.tick.statistics import Latency

SUCCESS_PERIODS = 100
_MAX_ANSWERS = 256  # between two steps, for a recording


def count_into(histogram: Histogram, latency: Latency) -> None:
    fill(histogram, counts=latency.counts, shift=latency.SHIFT, first_bin=latency.FIRST_BIN)


def _floats(values: object) -> Array:
    return np.array(values, np.float64)


def _limit_check(robot: Description, limits: Limits, readings: Readings, dt: float) -> LimitCheck:
    bounds = {"lower": limits.lower, "upper": limits.upper, "lowest": limits.lower, "highest": limits.upper}
    bounds |= {"max_speed": limits.speed, "max_torque": limits.torque, "max_rate": limits.torque_rate}
    return new(
        LimitCheck,
        dt=dt,
        **{name: getattr(readings, name) for name in ("q", "dq", "tau", "imu")},
        **{name: _floats(values) for name, values in bounds.items()},
        effort=_floats(robot.effort),
        max_tilt=limits.tilt or 0.0,
        watches_commands=bool(np.isfinite([limits.torque, limits.torque_rate]).any()),
        commanded=np.zeros(len(robot.joints)),
        rate=np.zeros(len(robot.joints)),
    )


def _mask(robot: Description, chord: tuple[str, ...]) -> int:
    return sum(1 << robot.buttons.index(name) for name in set(chord))


def lay_out(record: records.Robot, number: int, robot: Robot, dt: float) -> Array:
    """Its commands come from the caller until an exchange says otherwise. Return its sensor frame."""
    description, readings = robot.description, robot.readings
    frame = np.zeros(memory.READINGS + sum(map(len, readings)))
    commands = np.zeros((3, len(COMMAND_ROWS), len(description.joints)))
    fill(
        record,
        number=number,
        source=records.CALLER,
        is_simulated=description.simulated,
        always_latches=not description.simulated or description.stand_in is not None,
        cycle=description.cycle,
        is_read_only=description.read_only,
        watchdog_ticks=description.watchdog / dt,
        stop_mask=_mask(description, description.stop_buttons),
        rearm_mask=_mask(description, description.rearm_buttons),
        safe_kp=_floats(description.safe_kp),
        safe_kd=_floats(description.safe_kd),
        q=readings.q,
        readings=spans_of(readings),
        frame=frame.ctypes.data,
        frame_bytes=frame.nbytes,
        **dict(zip(("command", "incoming", "overruled"), commands, strict=True)),
        **dict.fromkeys(("newest", "reset_at", "ack"), NONE),
        answers=np.zeros(_MAX_ANSWERS, np.int64),
    )
    if robot.drives is not None:
        fill(record, drives=robot.drives.ctypes.data, drive_stride=robot.drives.strides[0])
    with_held = robot.with_held or readings
    if description.limits is not None:
        fill(
            record, limits=[_limit_check(description, description.limits, with_held, dt * description.cycle)]
        )
    if (real := description.stand_in) is not None:
        gains = {key: _floats(getattr(real, key)) for key in ("hold_kp", "hold_kd", "safe_kp", "safe_kd")}
        bridged = new(records.Bridged, q=with_held.q, is_position_only=real.is_position_only, **gains)
        fill(record, bridged=[bridged])
    fill(record.wire.decoder, rows=several(Row, len(COMMAND_ROWS)))
    fill(record.success, rate=1.0, missed=np.zeros(SUCCESS_PERIODS, np.int64))
    record.controller.lost_at = record.wire.descriptor = NONE
    return frame
