"""The balance of forces in a piece of a log, as a matrix over *features* that are linear in it.

Each coordinate has a mechanical equation: what the model needs, less what the drive gave. With both torques
and commands, each joint also has its drive's: what the commands ask for, less what was measured. Forces that
no log has are projected out: the ground's, the gantry's, and those of a joint that sticks or is at a limit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.signal import lfilter

from rtsim.base.arrays import Array
from rtsim.scene.models import Scene
from rtsim.workflows.fit.dynamics import ENTRIES, INERTIALS, Chain, Motion
from rtsim.workflows.fit.lateness import hidden_delay, joint_lateness
from rtsim.workflows.fit.parameters import Parameter
from rtsim.workflows.fit.root import root_motion, supports
from rtsim.workflows.fit.signals import Piece, mean_commands, throughout
from rtsim.workflows.logs.log import Log

BY_JOINT = ("armature", "viscous", "dry", "bias", "offset", "lag", "scale")
LEAST_TRAVEL = 0.04  # rad; a joint that moves less has only flexed
SLOWEST, NEAR_LIMIT = 0.02, 0.005  # rad/s and rad; a tenth of all three for a slide, in metres
_SETTLING = 3  # samples, for the filter to forget a change of direction
_NUDGE = 1e-6  # rad or m


class Equations(NamedTuple):
    matrix: Array  # by sample, equation and feature
    weights: Array  # by sample and equation: 0 where it says nothing
    torques: Array  # measured, or else commanded
    is_stuck: NDArray[np.bool_]  # by sample and joint
    states: Array  # by sample: q and dq of the joints that move


def _units(chain: Chain) -> Array:
    return np.array([0.1 if joint.kind == "prismatic" else 1.0 for joint in chain.joints])


def still_joints(chain: Chain, logs: Sequence[Log]) -> NDArray[np.bool_]:
    return np.asarray(np.max([np.ptp(log.q, axis=0) for log in logs], axis=0) < LEAST_TRAVEL * _units(chain))


class Balance:
    """The features are each link's INERTIALS, each of BY_JOINT for each joint, three timings, a delay and 1.

    Before that 1, each link with gravity compensation has its payload's mass and first moment once more.
    """

    def __init__(self, scene: Scene, chain: Chain, carriers: Sequence[int], logs: Sequence[Log]):
        self.scene, self.chain, self.has_tau = scene, chain, all(log.tau is not None for log in logs)
        self.has_commands = all(log.commands is not None for log in logs)
        self._is_still = still_joints(chain, logs)
        heavy = [k for k, link in enumerate(chain.links) if link.inertia.mass or link.inertia.moments.any()]
        self.links = sorted(k for k in {*heavy, *carriers} if chain.moves(k))
        count = self.count = len(chain.joints)
        first = self.inertials = INERTIALS * len(self.links)
        self.columns = {kind: first + k * count + np.arange(count) for k, kind in enumerate(BY_JOINT)}
        last = first + len(BY_JOINT) * count
        self.columns |= {
            "timing": last + np.arange(2),
            "delay": np.array([last + 2]),
            "phase": np.array([last + 3]),
        }
        lifted = [link for link in self.links if chain.links[link].gravcomp]
        self._lifted = {link: last + 4 + 4 * place + np.arange(4) for place, link in enumerate(lifted)}
        self.size, self.equations = (
            last + 5 + 4 * len(lifted),
            chain.size + count * (self.has_tau and self.has_commands),
        )
        self._units = _units(chain)
        self._tau_delay = joint_lateness(chain, "torque_sensor", scene.spec.dt) - joint_lateness(
            chain, "encoder", scene.spec.dt
        )
        self._hidden_delay, self._in_loops = hidden_delay(chain, scene.spec.dt), chain.in_loops()

    def features(self, parameters: Sequence[Parameter], values: Array) -> Array:
        """For each row of `values`."""
        inertias, sets = [link.inertia for link in self.chain.links], len(values)
        own = np.array([each.mass for each in inertias])
        tables = {"mass": np.tile(own, (sets, 1)), "payload": np.zeros((sets, len(own)))}
        tables |= {kind: np.zeros((sets, 3 * len(own))) for kind in ("center", "payload_position")}
        features = np.zeros((sets, self.size))
        features[:, self.columns["scale"]] = features[:, -1] = 1.0
        for each, value in zip(parameters, values.T, strict=True):
            if each.kind in tables:
                tables[each.kind][:, each.index] = value - each.initial * (each.kind == "center")
            elif each.kind in self.columns:
                features[:, self.columns[each.kind][each.index]] = value
        center = tables["center"].reshape(sets, -1, 3) + [each.center for each in inertias]
        inertials = _of_point(tables["mass"], center)
        inertials += (
            payloads := _of_point(tables["payload"], tables["payload_position"].reshape(sets, -1, 3))
        )
        for link, columns in self._lifted.items():
            features[:, columns] = payloads[:, link, :4]
        scale = np.divide(tables["mass"], own, out=np.ones((sets, len(own))), where=own > 0)
        inertials[..., 4:] += scale[..., None] * [each.moments[ENTRIES] for each in inertias]
        features[:, : self.inertials] = inertials[:, self.links].reshape(sets, -1)
        return features

    def of_payload(self, matrix: Array, link: int) -> Array:
        """The columns for the mass and the first moment of a payload on this link."""
        columns = matrix[:, INERTIALS * self.links.index(link) + np.arange(4)]
        return columns + matrix[:, self._lifted[link]] if link in self._lifted else columns

    def of(self, piece: Piece, features: Array, *, has_slopes: bool = True) -> Equations:
        """Exact at these features, and to the first order in the offsets, lags and delay around them."""
        chain, dt, now = self.chain, self.scene.spec.dt, {k: features[at] for k, at in self.columns.items()}
        encoders = piece.even(piece.log.q)
        q, dq, ddq = piece.derivatives(encoders)
        q = q - now["offset"]
        root, turn = root_motion(self.scene, chain, piece, q, dq, ddq)
        gravity, motions = np.array(self.scene.spec.gravity) @ turn, chain.motions(root, q, dq, ddq)
        matrix = np.zeros((len(q), self.equations, self.size))
        for place, link in enumerate(self.links):
            carrying, block = chain.regressor(motions, link, gravity)
            matrix[:, carrying, INERTIALS * place : INERTIALS * (place + 1)] = block
            if link in self._lifted:
                weight = (chain.regressor(motions, link, 0 * gravity)[1] - block)[..., :4]
                matrix[np.ix_(range(len(q)), carrying, self._lifted[link].tolist())] = weight
        rows, at = chain.base + np.arange(self.count), self.columns
        speed = dq + dt / 2 * ddq  # friction and damping act on the speed at the end of a tick
        sliding = piece.smooth(np.sign(piece.rate(piece.filtered(encoders))))
        matrix[:, rows, at["armature"]], matrix[:, rows, at["viscous"]] = ddq, speed
        matrix[:, rows, at["dry"]], matrix[:, rows, -1] = sliding, self._unfitted(q, speed, ddq, sliding)
        if has_slopes and not chain.base:  # a floating robot's offsets also move its contact forces
            self._add_offsets(matrix, features, root, gravity, q, dq, ddq)
        torques = self._add_drives(matrix, features, piece, encoders, ddq)

        # Slow sliding is where real friction departs most from a constant and a slope.
        slowest = np.maximum(SLOWEST * self._units, 0.1 * np.sqrt(np.mean(dq**2, axis=0)))
        near = NEAR_LIMIT * self._units
        lower, upper = np.array([(joint.lower, joint.upper) for joint in chain.joints]).T
        is_clear = (np.abs(q - lower) > near) & (np.abs(q - upper) > near)
        is_clear[:, self._in_loops] = False
        is_clear[:, self._is_still] = False
        slides = throughout((dq > slowest) & is_clear, _SETTLING) | throughout(
            (dq < -slowest) & is_clear, _SETTLING
        )
        is_stuck, weights = ~slides, np.ones(matrix.shape[:2])
        if chain.base:
            weights[:, : chain.size] = self._project(matrix, piece, motions, turn, is_stuck)
        else:  # a weight with sharp edges would let the encoders' noise through
            weights[:, rows] = uniform_filter1d(
                throughout(slides, 2).astype(float), 5, axis=0, mode="nearest"
            )
        return Equations(
            matrix, weights, torques, is_stuck, np.hstack([q, dq])[:, np.tile(~self._is_still, 2)]
        )

    def _unfitted(self, q: Array, dq: Array, ddq: Array, sliding: Array) -> Array:
        """Springs, and the armature and friction of joints that follow another."""
        torques = np.zeros_like(q)
        for joint in self.chain.model.joints:
            if joint.name in self.chain.leaders:
                k, ratio, offset = self.chain.leaders[joint.name]
                torques[:, k] += ratio * joint.stiffness * (ratio * q[:, k] + offset - joint.rest)
                if joint.mimic:
                    torques[:, k] += ratio**2 * (joint.armature * ddq[:, k] + joint.damping * dq[:, k])
                    torques[:, k] += abs(ratio) * joint.friction * sliding[:, k]
        return torques

    def _add_offsets(
        self, matrix: Array, features: Array, root: Motion, gravity: Array, *joints: Array
    ) -> None:
        """Their slopes change slowly, so every eighth sample will do."""
        chain, count, inertials = self.chain, self.count, features[: self.inertials].reshape(-1, INERTIALS)
        some = np.unique([*range(0, len(gravity), 8), len(gravity) - 1])
        again = np.tile(some, count + 1)
        q, dq, ddq = (each[again] for each in joints)
        q += _NUDGE * np.repeat(np.eye(count + 1, count), len(some), axis=0)
        motions = chain.motions(Motion(*(each[again] for each in root)), q, dq, ddq)
        torques = np.zeros((len(q), count))
        for link, own in zip(self.links, inertials, strict=True):
            rows, block = chain.regressor(motions, link, gravity[again])
            torques[:, rows] += block @ own
        nudged = torques.reshape(count + 1, len(some), count)
        between = np.array([np.interp(range(len(gravity)), some, row) for row in np.eye(len(some))])
        slopes = np.einsum("kn,jki->nij", between, nudged[-1] - nudged[:-1], optimize=True) / _NUDGE
        slopes[:, range(count), range(count)] -= [joint.stiffness for joint in chain.joints]
        matrix[:, :count, self.columns["offset"]] = slopes
        matrix[:, :count, -1] -= slopes @ features[self.columns["offset"]]

    def _add_drives(self, matrix: Array, features: Array, piece: Piece, encoders: Array, ddq: Array) -> Array:
        at, rows = self.columns, self.chain.base + np.arange(self.count)
        if self.has_tau:
            assert piece.log.tau is not None  # a row has the torque of the tick that ended there
            torques, rate, _ = piece.derivatives(
                piece.even(piece.log.tau, self.scene.spec.dt + self._tau_delay)
            )
            for own in (rows, rows + self.count) if self.has_commands else (rows,):
                matrix[:, own, -1] -= torques
                matrix[:, own, at["bias"]], matrix[:, own, at["timing"][0]] = 1.0, rate
            if not self.has_commands:
                return torques
        delay, lag, scale = (features[at[kind]] for kind in ("delay", "lag", "scale"))
        given, kd = self._commanded(piece, encoders, delay[0], lag, scale)
        nudge = piece.step / 2
        by_delay = (self._commanded(piece, encoders, delay[0] + nudge, lag, scale)[0] - given) / nudge
        by_lag = -self._lagged(np.diff(given, axis=0, prepend=given[:1]) / piece.step, lag, piece.step)
        given, by_delay, by_lag = map(piece.smooth, (given, by_delay, by_lag))
        if self.has_tau:
            matrix[:, rows, at["phase"][0]] = matrix[:, rows + self.count, at["phase"][0]] = by_delay
            rows, sign, by_scale = rows + self.count, 1.0, given / scale
            matrix[:, rows, at["timing"][1]] = kd * ddq
        else:  # by the model's torque, or shrinking the whole robot would seem to shrink the error
            torques, sign, by_scale = given, -1.0, matrix[:, rows] @ features / scale
            by_scale = given / scale if self.chain.base else by_scale  # there the ground carries a part of it
        matrix[:, rows, at["delay"][0]], matrix[:, rows, at["lag"]] = sign * by_delay, sign * by_lag
        matrix[:, rows, at["scale"]] = sign * by_scale
        matrix[:, rows, -1] += sign * (given - by_delay * delay - by_lag * lag - by_scale * scale)
        return torques

    def _commanded(
        self, piece: Piece, q: Array, delay: float, lag: Array, scale: Array
    ) -> tuple[Array, Array]:
        """The torque that the drives gave, on the fine clock; and their mean damping."""
        assert piece.log.commands is not None
        dt, step = self.scene.spec.dt, piece.step
        edges = np.append(piece.fine, piece.fine[-1] + step) + (dt - step) / 2 - delay - self._hidden_delay
        tau, q_wanted, dq_wanted, kp, kd = mean_commands(piece.log.commands, edges).transpose(1, 0, 2)
        kp_scale, kd_scale, effort = np.array(
            [(j.kp_scale, j.kd_scale, j.effort) for j in self.chain.joints]
        ).T
        kp, kd, steps = kp * kp_scale, kd * kd_scale, np.diff(q, axis=0) / step
        dq = np.concatenate([steps, steps[-1:]]) * (0.5 + dt / step / 2)
        dq += np.concatenate([steps[:1], steps]) * (0.5 - dt / step / 2)
        demand = scale * (tau + kp * (q_wanted - q) + kd * (dq_wanted - dq))
        calm = demand + scale * kd * (dq - gaussian_filter1d(dq, 2, axis=0))  # noise alone must not saturate
        return self._lagged(demand - calm + np.clip(calm, -effort, effort), lag, step), kd.mean(axis=0)

    @staticmethod
    def _lagged(signals: Array, mean_delays: Array, step: float) -> Array:
        result = signals.copy()
        for k in np.flatnonzero(mean_delays):
            kept, own = mean_delays[k] / (mean_delays[k] + step), signals[:, k]
            result[:, k] = lfilter([1 - kept], [1, -kept], own, zi=[kept * own[:5].mean()])[0]
        return result

    def _project(
        self, matrix: Array, piece: Piece, motions: list[Motion], turn: Array, is_stuck: NDArray[np.bool_]
    ) -> Array:
        """Keep what no unknown force can explain. Returns 1 for each equation of which something is left."""
        chain = self.chain
        reach = np.zeros(
            (len(matrix), chain.size, chain.size)
        )  # its range is what the unknown forces explain
        joints = chain.base + np.arange(self.count)
        reach[:, joints, joints] = is_stuck
        for link, acts in supports(self.scene, chain, piece, motions, turn).items():
            rows, jacobian = chain.jacobian(motions, link)
            reach[np.ix_(np.flatnonzero(acts).tolist(), rows, rows)] += jacobian[acts] @ jacobian[
                acts
            ].transpose(0, 2, 1)
        sizes, directions = np.linalg.eigh(reach)
        free = directions * (sizes < 1e-11)[:, None, :]
        projector = free @ free.transpose(0, 2, 1)
        matrix[:, : chain.size] = projector @ matrix[:, : chain.size]
        return np.asarray(np.einsum("nii->ni", projector) > 1e-6, float)


def _of_point(mass: Array, place: Array) -> Array:
    second = (place**2).sum(axis=-1, keepdims=True) * np.eye(3)[ENTRIES] - place[..., ENTRIES[0]] * place[
        ..., ENTRIES[1]
    ]
    return np.asarray(
        mass[..., None] * np.concatenate([np.ones_like(mass)[..., None], place, second], axis=-1)
    )
