"""Names what an MJCF file asks for and rtsim does not simulate.

It walks the fields of the compiled model. One that is neither read nor known to be idle must have the value
that MuJoCo gives it by default, so what a later release of MuJoCo adds is named too.
"""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from rtsim.base.names import some
from rtsim.importers.mjcf.drives import is_enabled, law_of, transmission
from rtsim.importers.mjcf.model import SWITCHES, Compiled
from rtsim.importers.mjcf.parts import Part
from rtsim.mechanism.tree import Mechanism

Finding = tuple[str, str, Iterable[int]]  # what is not simulated, and the kind and indices of its elements

_PLAIN = """<mujoco><worldbody><geom name="a" size="1"/>
    <body name="b"><joint name="j"/><geom name="b" size="1"/><site/></body></worldbody>
    <contact><pair geom1="a" geom2="b"/></contact><equality><joint joint1="j"/></equality>
    <tendon><fixed><joint joint="j" coef="1"/></fixed></tendon><actuator><motor joint="j"/></actuator>
    <sensor><jointpos joint="j"/></sensor></mujoco>"""
# By the prefix of an array: the kind of its rows, and the fields that are read or follow from those that are
_READ = {
    "body": (
        "body",
        "pos quat ipos iquat mass inertia gravcomp contype conaffinity margin subtreemass simple sameframe",
    ),
    "jnt": ("joint", "type pos axis limited range stiffness actfrclimited actfrcrange actgravcomp group"),
    "dof": ("joint", "armature damping frictionloss length M0"),
    "geom": (
        "geom",
        "type pos quat size contype conaffinity condim priority friction aabb rbound sameframe group "
        "castshadow fluid",
    ),
    "pair": ("pair", "geom1 geom2 signature dim friction"),
    "sensor": ("sensor", "type objtype reftype datatype needstage dim cutoff noise intprm plugin"),
    "eq": ("equality", "type objtype active0 data"),
    "tendon": (
        "tendon",
        "type limited range stiffness damping frictionloss armature lengthspring length0 actfrclimited "
        "actfrcrange group width",
    ),
    "actuator": (
        "actuator",
        "trntype dyntype gaintype biastype dynprm gainprm biasprm gear group ctrllimited ctrlrange ctrlspec "
        "forcelimited forcerange armature damping acc0 length0 lengthrange cranklength plugin",
    ),
}
_BOOKKEEPING = re.compile(r"(id|adr|num|user|rgba|invweight0)$")
_SOFTNESS = re.compile(r"_sol(ref|imp|mix)")
_READ_OPTIONS = {
    "timestep",
    "gravity",
    "integrator",
    "disableflags",
    "enableflags",
    "disableactuator",
    "magnetic",
}
_SOLVER = re.compile(r"iterations|tolerance|^(solver|jacobian|cone|impratio|solmix|sdf_initpoints)$|^o_")
# Flags that are obeyed, or that change only how MuJoCo finds its result
_READ_FLAGS = {*SWITCHES, "CONTACT", "FILTERPARENT", "ACTUATION"}
_IDLE_FLAGS = {"WARMSTART", "MIDPHASE", "AUTORESET", "ISLAND", "ENERGY", "FWDINV", "INVDISCRETE"}
_SOLVER_FLAGS = {"REFSAFE", "EULERDAMP", "NATIVECCD", "MULTICCD"}


@functools.cache
def _plain(mujoco: Any) -> Any:
    return mujoco.MjModel.from_xml_string(_PLAIN)


def warn_of_unsupported(
    file: Compiled,
    parts: list[Part],
    mechanisms: Iterable[Mechanism],
    *,
    is_world: bool,
    floor: int | None = None,
) -> None:
    """`floor` is the geom that became the ground."""
    geoms = {geom for part in parts for own in part.geoms.values() for geom in own} | {floor} - {None}
    kept = {0, *(body for part in parts for body in part.bodies)}
    fields = list(_fields(file, geoms))
    findings = [*_left_out(file, kept, geoms), *_elements(file, parts, geoms), *_actuators(file)]
    read = {gauge.name for mechanism in mechanisms for gauge in mechanism.gauges}
    sensors = [index for index in range(file.model.nsensor) if file.name("sensor", index) not in read]
    findings += [("sensors", "sensor", sensors)]
    findings += [finding for finding in fields if not _SOFTNESS.search(finding[0])]
    said, options = [], list(_options(file, is_world))
    for what, kind, indices in findings:
        if names := [file.name(kind, index) for index in indices]:
            said.append(f"{what} ({some(names)})")
    if said := said + [option for option, is_of_solver in options if not is_of_solver]:
        file.place.warn(f"not simulated: {'; '.join(said)}")
    soft = [field for field, _, _ in fields if _SOFTNESS.search(field)]
    if settings := soft + [option for option, is_of_solver in options if is_of_solver]:
        file.place.warn(
            "rtsim has its own solver, with rigid limits, couplings and contacts, "
            f"so these settings do nothing: {', '.join(settings)}"
        )


def _rows(array: Any) -> list[int]:
    rows: list[int] = np.unique(np.nonzero(array)[0]).tolist()
    return rows


def _fields(file: Compiled, geoms: set[Any]) -> Iterator[Finding]:
    m, plain = file.model, _plain(file.mujoco)
    for array in dir(m):
        prefix, _, field = array.partition("_")
        if prefix not in _READ or field in _READ[prefix][1].split() or _BOOKKEEPING.search(field):
            continue
        if not isinstance(values := getattr(m, array), np.ndarray):
            continue
        rows = _rows(values != getattr(plain, array)[-1])
        if prefix == "dof":
            rows = list(dict.fromkeys(m.dof_jntid[rows].tolist()))
        if rows := [row for row in rows if prefix != "geom" or row in geoms]:
            yield array, _READ[prefix][0], rows


def _left_out(file: Compiled, kept: set[int], geoms: set[Any]) -> Iterator[Finding]:
    m = file.model
    outside = [body for body in range(1, m.nbody) if body not in kept and m.body_parentid[body] == 0]
    yield "bodies apart from the model, which `world` would take", "body", outside
    unused = [geom for geom in _rows(file.collides) if m.geom_bodyid[geom] in kept and geom not in geoms]
    fields = [
        geom for geom in unused if file.kind("geom", geom) == "sdf" or not file.is_still(m.geom_bodyid[geom])
    ]
    yield "distance fields, and terrain that moves", "geom", fields
    yield "floors and surroundings, which `world` would take", "geom", sorted(set(unused) - set(fields))


def _elements(file: Compiled, parts: list[Part], geoms: set[Any]) -> Iterator[Finding]:
    m = file.model
    ellipsoids = [geom for geom in sorted(geoms) if file.kind("geom", geom) == "ellipsoid"]
    yield "the roundness of ellipsoids, which become hulls of 222 points", "geom", ellipsoids
    yield "spatial tendons", "tendon", [tendon for tendon in range(m.ntendon) if not file.terms(tendon)]
    slack = np.ptp(m.tendon_lengthspring, axis=1) * m.tendon_stiffness
    yield "the slack of a tendon's spring", "tendon", _rows(slack)
    yield "flexes", "flex", range(m.nflex)
    yield "plugins", "plugin", range(m.nplugin)
    known = file.equalities("connect", "weld", "joint", "tendon")
    yield "equalities of flexes", "equality", sorted(set(_rows(m.eq_active0)) - set(known))
    uneven = (m.pair_friction[:, 0] != m.pair_friction[:, 1]) & (m.pair_dim >= 3)
    uneven |= (m.pair_friction[:, 3] != m.pair_friction[:, 4]) & (m.pair_dim >= 6)
    yield "friction that depends on the direction", "pair", _rows(uneven)
    capped = m.jnt_actgravcomp & m.jnt_actfrclimited
    yield "the share of gravcomp in a joint's actuatorfrcrange", "joint", _rows(capped)
    resisted = {
        *m.dof_jntid[_rows(m.dof_damping + m.dof_armature + m.dof_frictionloss)],
        *_rows(m.jnt_stiffness),
    }
    free = [int(m.body_jntadr[part.bodies[0]]) for part in parts if part.floats]
    yield "the spring, damping, friction and armature of a free joint", "joint", sorted(resisted & set(free))


def _actuators(file: Compiled) -> Iterator[Finding]:
    m = file.model
    placed = [index for index in range(len(m.actuator_trnid)) if transmission(file, index)]
    others = sorted(set(range(len(m.actuator_trnid))) - set(placed))
    yield "actuators that are not on a hinge, a slide or a fixed tendon", "actuator", others
    working = [index for index in placed if is_enabled(file, index)]
    lawless = [index for index in working if not law_of(file, index)]
    yield "the controls of actuators that are neither motors nor servos", "actuator", lawless
    lagging = [index for index in working if index not in lawless and m.actuator_dyntype[index]]
    yield "the lag of actuators", "actuator", lagging


def _options(file: Compiled, is_world: bool) -> Iterator[tuple[str, bool]]:
    """Each option that is not obeyed, and whether it is a setting of MuJoCo's solver."""
    mujoco, option, plain = file.mujoco, file.model.opt, _plain(file.mujoco).opt
    for name in dir(option):
        value = getattr(option, name)
        if name.startswith("_") or np.array_equal(value, getattr(plain, name)):
            continue
        if name not in _READ_OPTIONS:
            yield name, bool(_SOLVER.search(name))
        elif name in ("timestep", "gravity") and not is_world:
            yield f"{name} {np.asarray(value).tolist()}, as the scene's applies", False
    if (integrator := mujoco.mjtIntegrator(option.integrator).name[6:]) not in ("EULER", "IMPLICITFAST"):
        yield f"integrator {integrator}", True
    if file.disables("GRAVITY") and not is_world:
        yield 'the flag gravity="disable", as the scene\'s gravity applies', False
    for bits, flags in (
        (option.disableflags, mujoco.mjtDisableBit),
        (option.enableflags, mujoco.mjtEnableBit),
    ):
        for name, bit in flags.__members__.items():
            flag = name.partition("_")[2]
            if flag and bits & int(bit) and flag not in _READ_FLAGS | _IDLE_FLAGS:
                yield f"the flag {flag.lower()}", flag in _SOLVER_FLAGS
