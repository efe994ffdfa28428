"""The sensors of a model's file, as tables of its robot."""

from typing import Any

from msgspec import structs

from rtsim.base.names import some
from rtsim.base.place import Place
from rtsim.mechanism.gauges import BORROWED, OF_JOINTS
from rtsim.mechanism.tree import Mechanism
from rtsim.scene.schema import RobotSpec
from rtsim.scene.sensors import ForceSensorSpec, GaugeSpec, ImuSpec, sensors_in


def with_file_sensors(
    place: Place, spec: RobotSpec, mechanism: Mechanism, *, is_of_world: bool = False
) -> RobotSpec:
    """The table with a gauge for each sensor of the file, after its own, which win by name.

    A site with a gyro or an accelerometer also gets an IMU, and one with a force or a torque a force sensor.
    Outside a world, a table that lists such sensors has fixed the size of their array in its packets.
    """
    closed, left_out = (
        {kind for kind in ("imu", "force_sensor") if getattr(spec, kind) and not is_of_world},
        [],
    )
    added: dict[str, list[Any]] = {
        kind: list(getattr(spec, kind)) for kind in ("imu", "force_sensor", "gauge")
    }
    given, in_file = {each.name for each in sensors_in(spec)}, {each.name for each in mechanism.gauges}
    for gauge in mechanism.gauges:
        if gauge.name in given:
            continue
        mount: Any = {"link": gauge.link, "position": gauge.position, "orientation": gauge.orientation}
        of = gauge.of if gauge.quantity in OF_JOINTS else None
        if gauge.quantity in (*BORROWED, "gyro"):
            table = ImuSpec if gauge.quantity in ("gyro", "accelerometer") else ForceSensorSpec
            name = f"{gauge.of}:{table.kind}" if gauge.of in in_file else gauge.of
            is_missing = all(each.name != name for each in added[table.kind])
            if is_missing and table.kind not in closed:
                added[table.kind].append(table(name=name, **mount))
            elif is_missing and gauge.quantity in BORROWED:
                left_out.append(gauge.name)
                continue
            of = name if gauge.quantity in BORROWED else None
        added["gauge"].append(
            GaugeSpec(name=gauge.name, quantity=gauge.quantity, of=of, cutoff=gauge.cutoff, **mount)
        )
    if left_out:
        place.warn(f"its own IMUs or force sensors replace the file's, so {some(left_out)} are left out")
    return structs.replace(spec, **added)


def check_gauges(place: Place, spec: RobotSpec, mechanism: Mechanism) -> None:
    for index, gauge in enumerate(spec.gauge):
        here = place / f"gauge[{index}].of"
        if gauge.of is not None and gauge.quantity in OF_JOINTS:
            here.require_known("moving joint", [gauge.of], [joint.name for joint in mechanism.joints])
        elif gauge.of is not None:
            kind = BORROWED[gauge.quantity][0]
            here.require_known(kind, [gauge.of], [each.name for each in getattr(spec, kind)])
