"""Control's state, as the packet that a program gets in each cycle."""

import numpy as np

from rtsim.hardware.franka.control import Control
from rtsim.hardware.franka.generators import elbow_of
from rtsim.hardware.franka.protocol import ERRORS, STATE, Controller
from rtsim.mechanism.tree import Inertia


class StateWriter:
    def __init__(self, control: Control, tool: Inertia) -> None:
        self._control, self._packet = control, np.zeros((), STATE)
        self._fields = {name: self._packet[name] for name in STATE.names or ()}
        self._put(m_ee=tool.mass, F_x_Cee=tool.center, I_ee=tool.moments.ravel(), O_ddP_O=(0, 0, -9.81))
        self.note_settings()

    def _put(self, **values: object) -> None:
        fields = self._fields
        for name, value in values.items():
            fields[name][...] = value

    def note_settings(self) -> None:
        settings = self._control.settings
        frames = "F_T_EE", "F_T_NE", "NE_T_EE", "EE_T_K"
        self._put(**{name: getattr(settings, name).ravel("F") for name in frames})
        load = settings.load
        self._put(m_load=load.mass, F_x_Cload=load.center, I_load=load.moments.ravel("F"))

    def encode(self, message_id: int) -> bytes:
        control = self._control
        sensing, path, motion = control.sensing, control.path, control.motion
        is_external = motion is not None and motion.controller == Controller.EXTERNAL
        elbow = elbow_of(path.q)
        self._put(
            message_id=message_id,
            q=sensing.q,
            dq=sensing.dq,
            theta=sensing.q,
            dtheta=sensing.dq,
            tau_J=sensing.tau,
            dtau_J=sensing.tau_rate,
            tau_J_d=motion.tau if motion is not None and is_external else 0.0,
            O_T_EE=control.dynamics.pose(path.mount).ravel("F"),
            elbow=elbow_of(sensing.q),
            q_d=path.q,
            dq_d=path.dq,
            ddq_d=path.ddq,
            O_T_EE_d=path.pose.ravel("F"),
            O_dP_EE_d=path.twist,
            elbow_d=elbow,
            O_T_EE_c=path.commanded_pose.ravel("F"),
            O_dP_EE_c=path.twist,
            O_ddP_EE_c=path.twist_rate,
            elbow_c=elbow,
            delbow_c=(path.dq[2], 0.0),
            ddelbow_c=(path.ddq[2], 0.0),
            tau_ext_hat_filtered=sensing.external,
            O_F_ext_hat_K=sensing.wrench,
            K_F_ext_hat_K=(sensing.wrench.reshape(2, 3) @ sensing.frame[:3, :3]).ravel(),
            joint_contact=sensing.contact[:7],
            cartesian_contact=sensing.contact[7:],
            joint_collision=control.collision[:7],
            cartesian_collision=control.collision[7:],
            motion_generator_mode=0 if motion is None else motion.kind + 1,
            controller_mode=int(Controller.JOINT_IMPEDANCE) if motion is None else motion.controller,
            robot_mode=int(control.mode),
            control_command_success_rate=0.0 if motion is None else motion.success_rate,
            errors=0,
            reflex_reason=0,
        )
        for field, names in (("errors", control.errors), ("reflex_reason", control.last_errors)):
            for name in names:
                self._fields[field][ERRORS[name]] = 1
        return self._packet.tobytes()
