"""What Franka calls Control: the robot's own controller, with its modes, its motions and its reflexes."""

from collections import deque
from collections.abc import Callable

import numpy as np

from rtsim.base.arrays import Array
from rtsim.hardware.franka import generators, protocol
from rtsim.hardware.franka.arm import Arm
from rtsim.hardware.franka.channel import Call
from rtsim.hardware.franka.dynamics import Dynamics, displacement, peak, solve_gram
from rtsim.hardware.franka.generators import DT, Reflex, Trajectory
from rtsim.hardware.franka.protocol import Command, Controller, Generator, Mode, MoveStatus, Request
from rtsim.hardware.franka.sensing import Sensing
from rtsim.hardware.franka.settings import JOINT_STIFFNESS, ArmSettings

MAX_LOST = 20  # commands in a row
LOST = "communication_constraints_violation"
_GENERATORS: dict[int, Callable[[Trajectory], generators.MotionGenerator]] = {
    Generator.JOINT_POSITION: generators.JointPositions,
    Generator.JOINT_VELOCITY: generators.JointVelocities,
    Generator.POSE: generators.Poses,
    Generator.TWIST: generators.Twists,
}
_CALMING_CYCLES = 100  # from a reflex to a recovery, so that a blow has left the estimate of forces
_MAX_WAITING = 16  # requests
_TORQUE_ROUNDING = 1e-5  # of the last torque in the state
_ACCELERATING = 0.5  # rad/s², above which the thresholds for acceleration hold
# Franka does not publish how its controllers damp. These are near critical for such masses and inertias.
_JOINT_INERTIA = np.array([1.0, 1.5, 1.0, 0.8, 0.1, 0.1, 0.08])
_TIP_INERTIA = np.repeat([5.0, 0.08], 3)
_ELBOW_KP, _ELBOW_KD = 100.0, 10.0  # in the null space of Cartesian impedance


def joint_damping(stiffness: Array) -> Array:
    damping: Array = 2 * np.sqrt(stiffness * _JOINT_INERTIA)
    return damping


class Motion:
    """One Move request, from its start until the arm stands still."""

    def __init__(self, call: Call, path: Trajectory) -> None:
        self.call = call
        self.controller, self.kind, *_, is_asynchronous = call.values[:9]
        self.generator = _GENERATORS[self.kind](path) if self.kind in _GENERATORS else None
        if is_asynchronous:
            self.generator = generators.JointTargets(path, np.array(call.values[9:]))
        self.is_periodic = self.generator is None or self.generator.is_periodic
        self.has_heard = False  # lost commands count from the first that came, even if it was late
        self.has_begun = False
        self.ending: MoveStatus | None = None  # while it brakes
        self.tau = np.zeros(7)
        self.lost_in_a_row = 0
        self._lost = deque[bool](maxlen=100)

    @property
    def success_rate(self) -> float:
        return 1 - self._lost.count(True) / len(self._lost) if self._lost else 0.0

    def step(self, command: Command | None, q: Array) -> None:
        """Raises `Reflex`, with nothing of the command in force."""
        if self.is_periodic and self.has_heard:
            self._lost.append(command is None)
            self.lost_in_a_row = self.lost_in_a_row + 1 if command is None else 0
            if self.lost_in_a_row >= MAX_LOST:
                raise Reflex(LOST)
        tau = command.tau if command is not None and self.controller == Controller.EXTERNAL else self.tau
        if peak(tau - self.tau) > protocol.MAX_TORQUE_STEP + _TORQUE_ROUNDING:
            raise Reflex("controller_torque_discontinuity")
        if self.generator is not None:
            if self.has_begun:
                self.generator.step(command)
            elif command is not None:
                self.generator.begin(command, q)
            if command is not None and command.is_last:
                self.generator.finish()
        self.tau, self.has_begun = tau, self.has_begun or command is not None


class Control:
    """Each cycle is one `sense` and one `step`. `answer` replies to a request, and `tell` names a reflex."""

    def __init__(
        self,
        arm: Arm,
        gravity: Array,
        q: Array,
        answer: Callable[..., None],
        tell: Callable[[tuple[str, ...]], None],
    ) -> None:
        self._arm, self._answer, self._tell = arm, answer, tell
        self.settings, self.dynamics = ArmSettings(arm), Dynamics(arm, gravity)
        self.sensing, self.path = Sensing(arm, self.dynamics), Trajectory(arm, q, self.settings.ee_mount)
        self.sensing.update(q, np.zeros(7), np.zeros(7), self.settings.k_mount)
        self._urdf = arm.urdf()
        self.motion: Motion | None = None
        self.errors: tuple[str, ...] = ()  # until the recovery
        self.last_errors: tuple[str, ...] = ()  # of the last motion
        self.collision = np.zeros(13, bool)
        self.is_stopped = False  # by rtsim's operator or limits, which stand for the user stop
        self._calming = 0
        self._waiting: list[Call] = []  # for the arm to stand still

    @property
    def mode(self) -> Mode:
        if self.is_stopped:
            return Mode.USER_STOPPED
        return Mode.REFLEX if self.errors else Mode.IDLE if self.motion is None else Mode.MOVE

    @property
    def is_at_rest(self) -> bool:
        return self.path.is_at_rest and not self._calming

    @property
    def running(self) -> Motion | None:
        """The motion, unless it is braking."""
        return self.motion if self.motion is not None and self.motion.ending is None else None

    def serve(self, call: Call) -> bool:
        """Return false for a request with a NaN or an infinity, which is refused."""
        values = np.array(call.values, float)
        is_finite = bool(np.isfinite(values).all())
        if call.request == Request.GET_MODEL:
            self._answer(call, protocol.SUCCESS, self._urdf)
        elif call.request == Request.MOVE:
            self._answer(call, self._start(call) if is_finite else MoveStatus.INVALID)
        elif call.request == Request.RECOVER and (self.motion is not None or self.is_stopped):
            self._answer(call, protocol.NOT_POSSIBLE)
        elif call.request in (Request.STOP_MOVE, Request.RECOVER):
            self._end(MoveStatus.PREEMPTED)
            if len(self._waiting) < _MAX_WAITING:
                self._waiting.append(call)
                self._answer_if_at_rest()
            else:
                self._answer(call, protocol.NOT_POSSIBLE)
        elif self.motion is not None:
            self._answer(call, protocol.NOT_POSSIBLE)
        elif is_finite and self.settings.change(call.request, values):
            self.dynamics.set_load(self.settings.load)
            self.path.mount = self.settings.ee_mount
            self.path.jump(self.path.q, self.path.dq)
            self._answer(call, protocol.SUCCESS)
        else:
            self._answer(call, protocol.INVALID_ARGUMENT)
        return is_finite

    def _start(self, call: Call) -> MoveStatus:
        controller, kind, *_, is_asynchronous = call.values[:9]
        if (
            controller > Controller.EXTERNAL
            or kind > Generator.NONE
            or (kind == Generator.NONE and controller != Controller.EXTERNAL)
            or (is_asynchronous and (kind != Generator.JOINT_POSITION or min(call.values[9:]) <= 0))
        ):
            return MoveStatus.INVALID
        if self.mode != Mode.IDLE or not self.path.is_at_rest:
            return MoveStatus.NOT_POSSIBLE
        if kind in (Generator.POSE, Generator.TWIST) and self.path.is_singular:
            return MoveStatus.SINGULAR
        self.motion, self.last_errors = Motion(call, self.path), ()
        return MoveStatus.STARTED

    def _end(self, status: MoveStatus) -> None:
        """Begin to brake. A program's own controller may have left the arm anywhere."""
        if (motion := self.running) is not None:
            motion.ending = status
            is_own = motion.controller != Controller.JOINT_IMPEDANCE and motion.has_begun
            if is_own or status == MoveStatus.REFLEX:
                self.path.jump(self.sensing.q, self.sensing.dq)

    def _abort(self, status: MoveStatus) -> None:
        if self.motion is not None:
            self._end(status)
            self._answer(self.motion.call, status)
            self.motion = None

    def reflex(self, errors: tuple[str, ...]) -> None:
        self.errors = self.last_errors = errors
        self._calming = _CALMING_CYCLES
        self.collision = self.sensing.collision
        self._abort(MoveStatus.REFLEX)
        self._tell(errors)

    def lose_program(self) -> None:
        """A real robot would miss its commands for 20 cycles more, which lockstep could not wait for."""
        if (motion := self.running) is not None and motion.is_periodic:
            self.reflex((LOST,))
        self._abort(MoveStatus.ABORTED)
        self._waiting.clear()

    def sense(self, q: Array, dq: Array, tau: Array, is_stopped: bool) -> None:
        self.sensing.update(q, dq, tau, self.settings.k_mount)
        is_nominal = peak(self.path.ddq) < _ACCELERATING
        errors = self.sensing.errors(self.settings.thresholds[int(is_nominal)])
        if is_stopped or self.is_stopped:
            self._abort(MoveStatus.EMERGENCY)
            self.path.jump(q, np.zeros(7))
        self.is_stopped = is_stopped
        if errors and (motion := self.running) is not None and motion.has_begun:
            self.reflex(tuple(errors))

    def step(self, command: Command | None, rows: Array) -> None:
        """Take this cycle's command, or its loss, and fill in the drives' tau, q, dq, kp and kd."""
        if (motion := self.running) is not None:
            try:
                motion.step(command, self.sensing.q)
            except Reflex as reflex:
                self.reflex(reflex.args)
            if command is not None and command.is_last:
                self._end(MoveStatus.SUCCESS)
        if self.running is None:
            self._brake()
        self._drive(rows)

    def _brake(self) -> None:
        self._calming = max(self._calming - 1, 0)
        if not self.path.is_at_rest:
            self.path.approach(np.zeros(7))
        self._answer_if_at_rest()

    def _answer_if_at_rest(self) -> None:
        if not self.is_at_rest:
            return
        self.path.follow_joints()
        if self.motion is not None and self.motion.ending is not None:
            self._abort(self.motion.ending)
        for call in self._waiting:
            if call.request == Request.RECOVER:
                self.errors, self.collision = (), np.zeros(13, bool)
            self._answer(call, protocol.SUCCESS)
        self._waiting.clear()

    def _drive(self, rows: Array) -> None:
        motion, path, sensing, dynamics = self.running, self.path, self.sensing, self.dynamics
        rows[:] = 0.0
        rows[0] = dynamics.load_weight()  # the physics carries the robot's own weight
        if motion is not None and motion.has_begun and motion.controller == Controller.EXTERNAL:
            rows[0] += motion.tau
            return
        rows[0] += dynamics.torques(path.dq, path.ddq, with_gravity=False) + sensing.armature * path.ddq
        if motion is not None and motion.has_begun and motion.controller == Controller.CARTESIAN_IMPEDANCE:
            rows[0] += self._cartesian_impedance()
            return
        is_tracking = motion is not None and motion.controller == Controller.JOINT_IMPEDANCE
        stiffness = self.settings.joint_stiffness if is_tracking else JOINT_STIFFNESS
        # The drive compares this with the position before its step, and the velocity after it.
        rows[1:] = path.q - path.dq * DT, path.dq, stiffness, joint_damping(stiffness)

    def _cartesian_impedance(self) -> Array:
        path, sensing, stiffness = self.path, self.sensing, self.settings.cartesian_stiffness
        jacobian, axes, lag = sensing.jacobian, sensing.frame[:3, :3], path.dq - sensing.dq
        error = displacement(sensing.frame, path.pose @ self.settings.EE_T_K) - jacobian @ path.dq * DT
        in_k = (np.array([error, jacobian @ lag]).reshape(4, 3) @ axes).reshape(2, 6)
        wrench = stiffness * in_k[0] + 2 * np.sqrt(stiffness * _TIP_INERTIA) * in_k[1]
        wrench = (wrench.reshape(2, 3) @ axes.T).ravel()
        elbow = _ELBOW_KP * (path.q - sensing.q) + _ELBOW_KD * lag
        wrench -= solve_gram(jacobian, jacobian @ elbow, 1e-6)[0]
        tau: Array = jacobian.T @ wrench + elbow
        return tau
