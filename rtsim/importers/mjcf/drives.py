"""What an MJCF file's actuators say about its joints."""

from typing import Any, NamedTuple

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.names import some
from rtsim.importers.mjcf.model import Compiled


class Drives(NamedTuple):
    """What the actuators add to the joints. The arrays go by MuJoCo's joint index."""

    effort: Array
    armature: Array
    damping: Array
    powered: set[str]


def read_drives(file: Compiled) -> Drives:
    """Sum the actuators of each joint, and warn of those that are not plain motors."""
    m, mujoco = file.model, file.mujoco
    ranges, armature, damping = np.zeros((m.njnt, 2)), np.zeros(m.njnt), np.zeros(m.njnt)
    powered, servos, others = set(), [], []
    on_joints = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))
    for index, (transmission, joint) in enumerate(
        zip(m.actuator_trntype, m.actuator_trnid[:, 0], strict=True)
    ):
        name = file.name("actuator", index)
        if transmission == int(mujoco.mjtTrn.mjTRN_TENDON):
            powered.update(_joints_of_tendon(file, joint))
        if transmission not in on_joints or file.kind("joint", joint) not in ("hinge", "slide"):
            others.append(name)
            continue
        powered.add(file.name("joint", joint))
        if not _is_motor(m, index) or m.actuator_dyntype[index]:
            servos.append(name)
        if gear := m.actuator_gear[_slot(m, "actuator_outadr", index), 0]:
            ranges[joint] += np.sort(gear * _force_range(m, index))
        if hasattr(m, "actuator_armature"):
            armature[joint] += gear**2 * m.actuator_armature[index]
            damping[joint] += gear**2 * m.actuator_damping[index]
    ranges[~ranges.any(axis=1)] = -np.inf, np.inf
    capped = m.jnt_actfrclimited.astype(bool)
    ranges[capped] = np.clip(ranges[capped], m.jnt_actfrcrange[capped, :1], m.jnt_actfrcrange[capped, 1:])
    uneven = [
        file.name("joint", joint)
        for joint in range(m.njnt)
        if not np.isclose(-ranges[joint, 0], ranges[joint, 1])
    ]
    if servos:
        file.place.warn(
            f"the gains and dynamics of actuators {some(servos)} are not simulated; send gains instead"
        )
    if others:
        file.place.warn(f"actuators {some(others)} are not on a hinge or a slide, so they are not simulated")
    if uneven:
        file.place.warn(
            f"the force ranges of joints {some(uneven)} are uneven; the larger side holds for both"
        )
    return Drives(np.abs(ranges).max(axis=1), armature, damping, powered)


def _slot(m: Any, addresses: str, index: int) -> int:
    """In newer releases of MuJoCo, an actuator can have several inputs and outputs."""
    return int(getattr(m, addresses)[index]) if hasattr(m, addresses) else index


def _is_motor(m: Any, index: int) -> bool:
    return not m.actuator_gaintype[index] and not m.actuator_biastype[index]


def _force_range(m: Any, index: int) -> Array:
    force, control = np.array([-np.inf, np.inf]), _slot(m, "actuator_ctrladr", index)
    if _is_motor(m, index) and not m.actuator_dyntype[index] and m.actuator_ctrllimited[control]:
        force = np.sort(m.actuator_gainprm[index, 0] * m.actuator_ctrlrange[control])
    return np.clip(force, *m.actuator_forcerange[index]) if m.actuator_forcelimited[index] else force


def _joints_of_tendon(file: Compiled, tendon: int) -> list[str]:
    m = file.model
    wraps = range(m.tendon_adr[tendon], m.tendon_adr[tendon] + m.tendon_num[tendon])
    on_joint = int(file.mujoco.mjtWrap.mjWRAP_JOINT)
    return [file.name("joint", m.wrap_objid[wrap]) for wrap in wraps if m.wrap_type[wrap] == on_joint]
