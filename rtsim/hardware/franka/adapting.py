"""The scene's robot with the physics of a Franka."""

from dataclasses import replace

import msgspec

from rtsim.base.place import Place
from rtsim.hardware.emulation import only_robot, with_wired_joints
from rtsim.hardware.franka.arm import Arm
from rtsim.hardware.franka.control import joint_damping
from rtsim.hardware.franka.generators import DT
from rtsim.hardware.franka.hand import HOLD_KD, HOLD_KP
from rtsim.hardware.franka.settings import JOINT_STIFFNESS
from rtsim.scene.models import Scene, SceneModel

_ARMATURE = (0.2, 0.2, 0.2, 0.2, 0.08, 0.08, 0.08)  # an estimate


def as_franka(scene: Scene) -> Scene:
    """The arm's joints are driven, and then the fingers. Its weight is carried, whatever the program does."""
    ticks = DT / scene.spec.dt
    if abs(ticks - round(ticks)) > 1e-6:
        raise (Place(scene.path) / "dt").error(
            f"it must divide a Franka's cycle; give dt = {DT:g} in a scene file"
        )
    model = only_robot(scene)
    arm, names = Arm(model), [joint.name for joint in model.joints]
    wired = [joint.name for joint in (*arm.joints, *arm.fingers)]
    model = _holding_in_safe_mode(_with_rotors(model, arm), wired)
    links = tuple(replace(link, gravcomp=1.0) for link in model.mechanism.links)
    model = replace(model, mechanism=replace(model.mechanism, links=links))
    return with_wired_joints(replace(scene, models=(model, *scene.models[1:])), list(map(names.index, wired)))


def _with_rotors(model: SceneModel, arm: Arm) -> SceneModel:
    """Most URDFs have no armature, and the gains that suit a real Franka would shake such a wrist apart."""
    rotors = zip(arm.joints, _ARMATURE, strict=True)
    changed = {joint.name: replace(joint, armature=rotor) for joint, rotor in rotors if not joint.armature}
    joints = tuple(changed.get(joint.name, joint) for joint in model.joints)
    return replace(model, joints=joints, mechanism=model.mechanism.with_joints(changed))


def _holding_in_safe_mode(model: SceneModel, wired: list[str]) -> SceneModel:
    """With the gains of a Franka that nothing drives, whatever the scene gives a controller of rtsim's."""
    kp = zip(wired, [*JOINT_STIFFNESS.tolist(), HOLD_KP, HOLD_KP], strict=False)
    kd = zip(wired, [*joint_damping(JOINT_STIFFNESS).tolist(), HOLD_KD, HOLD_KD], strict=False)
    return replace(model, spec=msgspec.structs.replace(model.spec, safe_kp=dict(kp), safe_kd=dict(kd)))
