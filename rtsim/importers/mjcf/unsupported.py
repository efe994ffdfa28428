"""Names what an MJCF file asks for and rtsim does not simulate."""

from collections.abc import Iterable, Iterator

import numpy as np

from rtsim.base.names import some
from rtsim.importers.mjcf.model import Compiled

# By array of MuJoCo's model: what it lists, and the attribute. Releases differ in which they have.
_UNLESS_ZERO = {
    "body_gravcomp": ("body", "gravcomp"),
    "jnt_stiffnesspoly": ("joint", "nonlinear stiffness"),
    "jnt_springyield": ("joint", "yielding springs"),
    "jnt_margin": ("joint", "margin"),
    "geom_margin": ("geom", "margin"),
    "geom_adhesion": ("geom", "adhesion"),
    "geom_surfacevel": ("geom", "surface velocity"),
    "actuator_delay": ("actuator", "delay"),
    "actuator_dampingpoly": ("actuator", "nonlinear damping"),
}
_SWITCHES = ("CONSTRAINT", "EQUALITY", "FRICTIONLOSS", "LIMIT", "SPRING", "DAMPER", "GRAVITY", "ACTUATION")


def warn_of_unsupported(file: Compiled) -> None:
    for what, kind, indices in _named(file):
        if names := [file.name(kind, index) for index in indices]:
            file.place.warn(f"not simulated: {what} ({some(names)})")
    if options := list(_options(file)):
        file.place.warn(f"not simulated: {', '.join(options)}")


def _rows(array: np.ndarray) -> list[int]:
    rows: list[int] = np.unique(np.nonzero(array)[0]).tolist()
    return rows


def _named(file: Compiled) -> Iterator[tuple[str, str, Iterable[int]]]:
    m, kept = file.model, set(file.bodies)
    geoms = [geom for body in file.bodies for geom in file.geoms_of(body)]
    outside = [body for body in range(1, m.nbody) if body not in kept and m.body_parentid[body] == 0]
    yield "bodies apart from the model; make each an object of the scene", "body", outside
    unused = [geom for geom in _rows(file.collides) if m.geom_bodyid[geom] in {0} | kept]
    yield (
        "floors and other geoms of the surroundings; the scene has its own",
        "geom",
        sorted(set(unused) - set(geoms)),
    )
    yield (
        "the roundness of ellipsoids, which become hulls of 222 points",
        "geom",
        [g for g in geoms if file.kind("geom", g) == "ellipsoid"],
    )
    yield (
        "the friction of geoms; the scene's applies",
        "geom",
        [g for g in geoms if m.geom_friction[g, 0] != 1 or m.geom_condim[g] != 3],
    )
    yield (
        "soft contact (solref, solimp); the scene's contact model applies",
        "geom",
        [g for g in geoms if _is_tuned(file, g)],
    )
    yield "tendons", "tendon", range(m.ntendon)
    yield "flexes", "flex", range(m.nflex)
    yield "keyframes; the scene's `pose` applies", "key", range(m.nkey)
    yield "plugins", "plugin", range(m.nplugin)
    yield "the settings of contact pairs", "pair", range(m.npair)
    yield "sensors; declare IMUs and force sensors in the scene", "sensor", range(m.nsensor)
    if file.floats:
        joint = m.body_jntadr[file.bodies[0]]
        dof = m.jnt_dofadr[joint]
        has_any = (
            m.jnt_stiffness[joint] or m.dof_damping[dof] or m.dof_armature[dof] or m.dof_frictionloss[dof]
        )
        yield (
            "the spring, damping, friction and armature of a free joint",
            "joint",
            [joint] if has_any else [],
        )
    for array, (kind, what) in _UNLESS_ZERO.items():
        rows = _rows(getattr(m, array, np.zeros(0)))
        yield what, kind, sorted(set(rows) & set(geoms)) if kind == "geom" else rows
    yield "nonlinear damping", "joint", m.dof_jntid[_rows(getattr(m, "dof_dampingpoly", np.zeros(0)))]


def _is_tuned(file: Compiled, geom: int) -> bool:
    given = [*file.model.geom_solref[geom], *file.model.geom_solimp[geom, :3]]
    return not np.allclose(given, [0.02, 1, 0.9, 0.95, 0.001])


def _options(file: Compiled) -> Iterator[str]:
    option = file.model.opt
    if not np.allclose(option.gravity, [0, 0, -9.81]):
        yield f"gravity {option.gravity.tolist()}, as the scene's applies"
    if option.density or option.viscosity:
        yield "the fluid's density and viscosity"
    for switch in _SWITCHES:
        if option.disableflags & int(getattr(file.mujoco.mjtDisableBit, f"mjDSBL_{switch}", 0)):
            yield f'the flag {switch.lower()}="disable"'
