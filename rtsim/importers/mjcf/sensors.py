"""An MJCF file's sensors, as gauges."""

from collections.abc import Iterator
from typing import Any, get_args

from rtsim.importers.mjcf.couplings import leader_of, tendon_name
from rtsim.importers.mjcf.drives import powered
from rtsim.importers.mjcf.model import Compiled
from rtsim.importers.mjcf.parts import Part
from rtsim.mechanism.gauges import Gauge, Quantity
from rtsim.mechanism.tree import Joint

_QUANTITIES: dict[str, Any] = {name: name for name in get_args(Quantity)} | {
    "jointactfrc": "jointactuatorfrc",
    "tendonpos": "jointpos",
    "tendonvel": "jointvel",
}
_UNCUT = ("framequat", "framexaxis", "frameyaxis", "framezaxis")


def gauges_of(file: Compiled, part: Part, joints: dict[str, Joint]) -> Iterator[Gauge]:
    """Those of the file's sensors that are on this part, and that a gauge can stand for."""
    m, unlike = file.model, _unlike_their_drives(file, joints)
    for index in range(m.nsensor):
        quantity, target = _QUANTITIES.get(file.kind("sensor", index)), int(m.sensor_objid[index])
        if quantity is None or m.sensor_refid[index] >= 0:
            continue
        name, kind = file.name("sensor", index), file.mujoco.mju_type2Str(m.sensor_objtype[index])
        cutoff = float(m.sensor_cutoff[index]) or None if quantity not in _UNCUT else None
        if kind in ("joint", "tendon"):
            joint = joints.get(file.name(kind, target) if kind == "joint" else tendon_name(file, target))
            if joint and not (joint.name in unlike and quantity == "jointactuatorfrc"):
                yield Gauge(name, quantity, joint.name, joint.parent, cutoff=cutoff)
        elif (frame := _frame(file, kind, target)) and frame[0] in part.geoms:
            body, position, orientation = frame
            if not (quantity in ("force", "torque") and part.floats and body == part.bodies[0]):
                of, link = file.name(kind.removeprefix("x"), target), file.name("body", body)
                yield Gauge(name, quantity, of, link, tuple(position), tuple(orientation), cutoff)


def _unlike_their_drives(file: Compiled, joints: dict[str, Joint]) -> set[str]:
    """The joints on which MuJoCo's actuator force is not the torque of the joint's own drive."""
    pulled = [joint for tendon in powered(file, "tendon") for joint in file.terms(tendon)]
    lifted = file.model.jnt_actgravcomp.nonzero()[0].tolist()
    followers = {name for name, joint in joints.items() if joint.mimic}
    actuated = {file.name("joint", joint) for joint in (*powered(file, "joint"), *pulled)}
    leaders = {leader_of(name, joints).leader for name in followers & actuated}
    return followers | leaders | {file.name("joint", joint) for joint in (*pulled, *lifted)}


def _frame(file: Compiled, kind: str, index: int) -> tuple[int, Any, Any] | None:
    """Its body, and its position and orientation in that body."""
    m = file.model
    if kind == "xbody":
        return index, (0.0, 0.0, 0.0), (1.0, 0.0, 0.0, 0.0)
    if kind == "body":
        return index, m.body_ipos[index].tolist(), m.body_iquat[index].tolist()
    if kind not in ("site", "geom"):
        return None
    body, position, orientation = (
        getattr(m, f"{kind}_{key}")[index].tolist() for key in ("bodyid", "pos", "quat")
    )
    return body, position, orientation
