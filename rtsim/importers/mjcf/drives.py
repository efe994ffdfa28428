"""An MJCF file's actuators, as the drives of joints."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.names import some
from rtsim.importers.mjcf.couplings import leader_of, tendon_name
from rtsim.importers.mjcf.model import Compiled
from rtsim.mechanism.actuators import UNLIMITED, Actuator
from rtsim.mechanism.tree import Joint


def transmission(file: Compiled, index: int) -> tuple[str, int] | None:
    """The hinge or slide ("joint") or the fixed "tendon" that an actuator moves, if it is on one."""
    kind, target = file.kind("transmission", index), int(file.model.actuator_trnid[index, 0])
    if kind in ("joint", "jointinparent") and file.kind("joint", target) in ("hinge", "slide"):
        return "joint", target
    return ("tendon", target) if kind == "tendon" and file.terms(target) else None


def gear_of(file: Compiled, index: int) -> float:
    return float(file.model.actuator_gear[file.slot("actuator_outadr", index), 0])


def is_enabled(file: Compiled, index: int) -> bool:
    group = int(file.model.actuator_group[index])
    is_off = 0 <= group <= 30 and file.model.opt.disableactuator >> group & 1
    return not (is_off or file.disables("ACTUATION")) and gear_of(file, index) != 0


def powered(file: Compiled, kind: str) -> list[int]:
    """The joints or the tendons that a working actuator moves, in the order of the actuators."""
    targets = (transmission(file, i) for i in range(len(file.model.actuator_trnid)) if is_enabled(file, i))
    return [target[1] for target in targets if target and target[0] == kind]


def law_of(file: Compiled, index: int) -> Actuator | None:
    """The actuator on no joint yet, or None if a PD drive cannot give its force."""
    m, control = file.model, file.slot("actuator_ctrladr", index)
    gain_kind, bias_kind = file.kind("gain", index), file.kind("bias", index)
    if gain_kind not in ("fixed", "affine") or bias_kind not in ("none", "affine"):
        return None
    if file.kind("dynamics", index) not in ("none", "filter", "filterexact") or m.actuator_plugin[index] >= 0:
        return None
    gain = m.actuator_gainprm[index, :3] * ([1, 1, 1] if gain_kind == "affine" else [1, 0, 0])
    bias = m.actuator_biasprm[index, :3] * (bias_kind == "affine")
    controls = tuple(m.actuator_ctrlrange[control].tolist()) if m.actuator_ctrllimited[control] else UNLIMITED
    feedback = np.outer(np.clip(controls, -1e9, 1e9), gain[1:]) + bias[1:]
    if (feedback > 0).any():
        return None
    return Actuator(control, "", 1.0, 0.0, gain, bias, controls, _force_limits(file, index))


def _force_limits(file: Compiled, index: int) -> tuple[float, float]:
    m = file.model
    return tuple(m.actuator_forcerange[index].tolist()) if m.actuator_forcelimited[index] else UNLIMITED


def _force_range(file: Compiled, index: int, law: Actuator | None) -> Array:
    force = np.array(UNLIMITED)
    if law and law.is_motor:
        force = np.sort(law.gain[0] * np.array(law.controls)) if law.gain[0] else np.zeros(2)
        force += law.bias[0]
    return np.asarray(np.clip(force, *_force_limits(file, index)))


def _shares(file: Compiled, kind: str, target: int, joints: dict[str, Joint]) -> dict[str, float]:
    """The joints that get an actuator's force, each with its factor. None do if they are of another model."""
    name = file.name("joint", target) if kind == "joint" else tendon_name(file, target)
    if name in joints or kind == "joint":
        return {name: 1.0} if name in joints else {}
    terms = {file.name("joint", joint): factor for joint, factor in file.terms(target).items() if factor}
    return terms if terms.keys() <= joints.keys() else {}


def _caps(file: Compiled) -> dict[str, Array]:
    m = file.model
    caps = {file.name("joint", j): m.jnt_actfrcrange[j] for j in np.flatnonzero(m.jnt_actfrclimited).tolist()}
    return caps | {
        tendon_name(file, t): m.tendon_actfrcrange[t] for t in np.flatnonzero(m.tendon_actfrclimited).tolist()
    }


def add_drives(file: Compiled, joints: dict[str, Joint]) -> tuple[list[Actuator], list[str]]:
    """Give `joints` their efforts and gains. Returns the actuators, and the powered joints in their order.

    The force on a follower passes to its leader, since only that has a drive.
    """
    m, caps, actuators = file.model, _caps(file), []
    ranges = defaultdict[str, Array](lambda: np.zeros(2))
    for index in range(len(m.actuator_trnid)):
        if not (target := transmission(file, index)) or not (shares := _shares(file, *target, joints)):
            continue
        gear, law = gear_of(file, index), law_of(file, index)
        leaders = {name: leader_of(name, joints) for name in shares}
        names = {mimic.leader for mimic in leaders.values()}
        ratio = gear * sum(shares[name] * mimic.multiplier for name, mimic in leaders.items())
        offset = gear * sum(shares[name] * mimic.offset for name, mimic in leaders.items())
        if len(names) == 1 and hasattr(m, "actuator_armature"):
            joint = joints[min(names)]
            joints[joint.name] = replace(
                joint,
                armature=joint.armature + ratio**2 * float(m.actuator_armature[index]),
                damping=joint.damping + ratio**2 * float(m.actuator_damping[index]),
            )
        if not is_enabled(file, index):
            continue
        force = gear * _force_range(file, index, law)
        if target[0] == "tendon":
            force = np.clip(force, *caps.get(tendon_name(file, target[1]), UNLIMITED))
        for name, share in shares.items():
            ranges[name] += np.sort(share * force)
        if law and len(names) == 1:
            actuators.append(replace(law, joint=min(names), gear=ratio, offset=offset))
    totals = defaultdict[str, Array](lambda: np.zeros(2))
    for name, torques in ranges.items():
        if (mimic := leader_of(name, joints)).multiplier:
            totals[mimic.leader] += np.sort(mimic.multiplier * np.clip(torques, *caps.get(name, UNLIMITED)))
    for name, joint in joints.items():
        laws = [actuator.law(0.0) for actuator in actuators if actuator.joint == name]
        kp, kd = (float(sum(law[part] for law in laws)) + 0.0 for part in (1, 2))
        effort = float(np.abs(totals.get(name, caps.get(name, np.array(UNLIMITED)))).max())
        joints[name] = replace(joint, effort=effort, servo=(kp, kd) if kp or kd else None)
    _warn_of_limits(file, actuators, totals)
    return actuators, list(totals)


def _warn_of_limits(file: Compiled, actuators: list[Actuator], totals: dict[str, Array]) -> None:
    if uneven := [name for name, (low, high) in totals.items() if not np.isclose(-low, high)]:
        file.place.warn(
            f"the force ranges of joints {some(uneven)} are uneven; the larger side holds for both"
        )
    counts = Counter(actuator.joint for actuator in actuators)
    limited = (each.joint for each in actuators if not each.is_motor and each.forces != UNLIMITED)
    if shared := list(dict.fromkeys(name for name in limited if counts[name] > 1)):
        file.place.warn(f"joints {some(shared)} have several actuators, of which only the sum is limited")
