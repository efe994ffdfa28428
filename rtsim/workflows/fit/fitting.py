"""The stages of a fit: which of them a log allows, and in what order."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.console import warn
from rtsim.base.errors import FileError, UsageError
from rtsim.base.names import no_such, some
from rtsim.scene.inertias import BodySpec
from rtsim.scene.models import SceneModel
from rtsim.scene.units import Units
from rtsim.workflows.batch.keys import Tables
from rtsim.workflows.batch.variants import Variants
from rtsim.workflows.fit import parameters as tables
from rtsim.workflows.fit.comparison import Curves
from rtsim.workflows.fit.dynamics import Chain
from rtsim.workflows.fit.equations import Balance, still_joints
from rtsim.workflows.fit.estimates import Estimate, bounds_of, initial_of, unfitted
from rtsim.workflows.fit.parameters import KEPT, Parameter, changes_of
from rtsim.workflows.fit.regression import Regression
from rtsim.workflows.fit.rollouts import Job, signals_of, windows_of
from rtsim.workflows.fit.root import has_pose, imu_of
from rtsim.workflows.fit.shooting import Shooting
from rtsim.workflows.fit.signals import Span, divided
from rtsim.workflows.fit.workers import Workers
from rtsim.workflows.logs.log import Log

# The seconds of one rollout. A robot that balances soon parts from any log, and so does one without feedback.
SERVO_WINDOW, UNSTABLE_WINDOW, OBJECT_WINDOW = 1.0, 0.1, 0.5
FITTED_SECONDS, FEWEST_SECONDS, JUDGED_SECONDS = 200.0, 8.0, 60.0  # the first is shared among the numbers
MIN_WINDOWS = 6


def _without_unmeasured(log: Log) -> Log:
    """Drivers leave a torque at zero where they measure none."""
    if log.tau is None or log.commands is None:
        return log
    is_blank = ~log.tau.any(axis=0) & log.commands.is_driven
    if not is_blank.any():
        return log
    names = some(compress(log.joints, np.asarray(is_blank)))
    warn(f"{log.path}: tau is always 0 at {names}, in spite of the commands, so the fit uses no torques")
    return replace(log, tau=None)


class Fitting:
    """`estimate` is the best so far at any moment."""

    def __init__(
        self,
        variants: Variants,
        model: SceneModel,
        logs: list[Log],
        cores: int,
        on_progress: Callable[[str, float], None],
    ) -> None:
        """`on_progress` gets a stage and the share of it that is done. It may raise, to end the fit."""
        logs = list(map(_without_unmeasured, logs))
        self._variants, self._logs, self._cores, self._on_progress = variants, logs, cores, on_progress
        self._bodies, self._stage = tables.bodies_of(model), "reading"
        self.chain = Chain(model, logs[0].joints)
        self._has_tau = all(log.tau is not None for log in logs)
        self._has_commands = all(log.commands is not None for log in logs)
        self._fitted, self._held_out = divided(logs)
        self._regression: Regression | None = None
        self.estimate, self.has_rollouts = unfitted([]), False
        self._check()

    def _check(self) -> None:
        chain, path, scene = self.chain, self._logs[0].path, self._variants.base
        for log in self._logs:
            if log.joints != self._logs[0].joints:
                raise FileError(f"{log.path} and {path} do not have the same joints")
        if chain.joints and not (self._has_tau or self._has_commands):
            raise FileError(
                f"{path}: a fit needs torques or commands: tau.JOINT, or command.q.JOINT and its gains"
            )
        knows_root = all(has_pose(log) or imu_of(chain, log) for log in self._logs)
        has_gantry = getattr(chain.model.spec, "gantry", None) is not None
        if not chain.size:
            raise UsageError(f"{chain.model.spec.name!r} cannot move, so no log says anything of it")
        if chain.base and not knows_root and not has_gantry:
            raise FileError(
                f"{path}: {chain.model.spec.name!r} floats, so the log needs its position and orientation, "
                "or the orientation, gyro and accel of the scene's first IMU"
            )
        if chain.base and not knows_root:
            warn(f"{path} has no IMU of the scene's, so the robot is taken to hang still on its gantry")
        stands = not has_gantry and scene.spec.ground is not None and any(link.shapes for link in chain.links)
        self._can_roll_out = not chain.base or all(map(has_pose, self._logs)) or (knows_root and stands)
        names = [joint.name for joint in chain.model.joints[: chain.model.visible]]
        if absent := [name for name in names if name not in self._logs[0].joints]:
            warn(f"{path} does not have {some(absent)}, so each is taken to stay at its pose in the scene")
        if looped := [chain.joints[column].name for column in chain.in_loops()]:
            warn(
                f"a loop or a tendon shares the load of {some(looped)}, so only --free can fit their numbers"
            )
        if scene.spec.fault:
            warn("the scene's faults play no part in the fit, and stay in the fitted scene")

    def _show(self, share: float = 0.0) -> None:
        self._on_progress(self._stage, share)

    def regress(self, payload: str | None, keep: Sequence[str], on_estimate: Callable[[], None]) -> None:
        """Fit the numbers that every robot has, but for those that match `keep`."""
        chain, scene = self.chain, self._variants.base
        self._check_torques()
        has = {"has_tau": self._has_tau, "has_commands": self._has_commands}
        carriers = self._carriers(payload)
        loaded = [chain.index[name] for name, body in self._bodies.items() if body.payload]
        balance = Balance(scene, chain, [*carriers, *loaded], self._logs)
        regression = self._regression = Regression(balance, self._logs, self._cores, self._show)
        found = tables.joint_parameters(
            chain, scene.spec.dt, max(log.period for log in self._logs), **has
        ) + tables.link_parameters(chain, self._bodies)
        for link in loaded:
            found += tables.payload_parameters(chain, link, self._bodies[chain.links[link].name])
        keys = [each.key for each in found if each.key] + [
            each.key for link in carriers for each in tables.payload_parameters(chain, link, BodySpec())
        ]
        for pattern in keep:
            if not any(fnmatchcase(key, pattern) for key in keys):
                raise UsageError(f"--keep: {no_such('parameter', pattern, keys)}")

        def is_kept(each: Parameter) -> bool:
            return any(fnmatchcase(each.key, pattern) for pattern in keep)

        def marked(parameters: list[Parameter]) -> list[Parameter]:
            return [replace(each, spread=KEPT) if is_kept(each) else each for each in parameters]

        self._stage, values = "regression, pass 1", initial_of(found)
        if (rows := regression.rows(self._fitted, found, values)) is None:
            raise FileError(
                f"{self._logs[0].path}: it is too short or too broken by gaps; a fit needs a few seconds"
            )
        if carriers and not (loaded and payload is None):
            link, mass, position = regression.best_load(rows, marked(found), carriers)
            if mass < 0:
                found = [replace(each, is_tool=(each.kind, each.index) == ("mass", link)) for each in found]
                values = values + mass * np.array([each.is_tool for each in found])
            added = tables.payload_parameters(
                chain, link, self._bodies.get(chain.links[link].name, BodySpec())
            )
            if mass >= 0 and link not in loaded and not is_kept(added[0]):
                # Where there is no mass yet, its place has no effect, and the search would never move it.
                found, values = (
                    found + added,
                    np.append(values, np.clip([mass, *position], *bounds_of(added))),
                )
        found = marked(found)
        passes = regression.passes(
            self._fitted, found, np.where(list(map(is_kept, found)), initial_of(found), values), rows
        )
        del rows
        for count, self.estimate in enumerate(passes, 2):
            self._stage = f"regression, pass {count}"
            on_estimate()

    def _check_torques(self) -> None:
        """Without any, a robot of no mass would explain the log best."""
        path, is_driven = self._logs[0].path, np.zeros(len(self.chain.joints), bool)
        for log in self._logs:
            if log.tau is not None:
                is_driven |= log.tau.any(axis=0)
            elif log.commands is not None:
                is_driven |= log.commands.is_driven
        if not is_driven.any():
            raise FileError(
                f"{path}: every torque is 0; if the robot did swing freely, name numbers with --only --free"
            )
        if idle := list(compress(self._logs[0].joints, ~is_driven & ~still_joints(self.chain, self._logs))):
            warn(f"{path}: the torque is always 0 at {some(idle)}, so each is taken to swing freely")

    def _carriers(self, named: str | None) -> list[int]:
        """The links that may carry a payload: of those that move as one, the last that has a fair mass."""
        chain = self.chain
        if named is not None:
            if named not in chain.index:
                raise UsageError(f"--payload: {no_such('link', named, chain.index)}")
            if not chain.moves(chain.index[named]):
                raise UsageError(f"--payload: none of the log's joints moves {named!r}")
            return [chain.index[named]]
        groups: dict[tuple[int, ...], list[int]] = {}
        is_still = still_joints(chain, self._logs)
        rigid = {name for name, (column, _, _) in chain.leaders.items() if is_still[column]}
        turning = {k for k, link in enumerate(chain.links) if link.joint and link.joint.name not in rigid}
        for index in filter(chain.moves, range(len(chain.links))):
            groups.setdefault(tuple(k for k in chain.paths[index] if k in turning), []).append(index)
        masses = [link.inertia.mass for link in chain.links]
        return sorted(
            max(k for k in group if masses[k] >= 0.3 * max(masses[each] for each in group))
            for group in groups.values()
        )

    def _job(self, spans: list[Span], seconds: float, shortened: float = 1.0) -> Job:
        chain, variants = self.chain, self._variants
        length = OBJECT_WINDOW if not chain.joints else UNSTABLE_WINDOW
        length = shortened * SERVO_WINDOW if self._is_servoed else length
        windows = windows_of(chain, self._logs, spans, length, seconds)
        path = Path(os.path.abspath(variants.path))  # noqa: PTH100
        return Job(
            path, variants.files, chain.model.spec.name, self._logs[0].joints, windows, self._has_commands
        )

    @property
    def _is_servoed(self) -> bool:
        gains = (log.commands.rows[:, 3].any(axis=0).all() for log in self._logs if log.commands)
        return self._has_commands and not self.chain.base and all(gains)

    def _tables(self, parameters: Sequence[Parameter], values: Array) -> Tables:
        return self._variants.tables(changes_of(parameters, values))

    def check_rollouts(self) -> None:
        if not self._can_roll_out:
            raise UsageError(
                "--free needs rollouts, and for those the log must have this robot's position and orientation"
            )

    def shoot(self, free: Sequence[Parameter], client: Any, on_estimate: Callable[[], None]) -> None:
        """Fit these numbers too. An arm's others move with them, since the regression had to do without."""
        earlier, added = self.estimate, {each.key: each for each in free}
        parameters, values, count = list(earlier.parameters), earlier.values.copy(), len(earlier.values)
        for k, each in enumerate(parameters):
            if each.key in added:
                found = values[k] if earlier.is_fitted[k] else None
                parameters[k], values[k] = tables.reopened(each, added.pop(each.key), found)
        parameters += added.values()
        values = np.append(values, [each.start for each in added.values()])
        if not (is_named := np.array([each.is_named for each in parameters], bool)).any():
            return
        felt = [not self.chain.base and each.kind not in ("timing", "bias") for each in earlier.parameters]
        is_changed = earlier.values != initial_of(earlier.parameters)
        active = np.pad(is_changed & np.array(felt, bool), (0, len(added))) | is_named
        job = self._job(self._fitted, max(FITTED_SECONDS / active.sum(), FEWEST_SECONDS), 0.25)
        if len(job.windows) < MIN_WINDOWS:
            raise FileError(
                f"{self._logs[0].path}: it is too short for the {MIN_WINDOWS} rollouts that a fit needs"
            )
        measured = np.concatenate([window.measured for window in job.windows])
        wanted, done = signals_of(self.chain, self._logs, measured, measured), [0]

        def errors(sets: Sequence[Array]) -> list[dict[str, Array] | None]:
            self._stage = f"rollouts, {done[0]} scenes tried"
            done[0] += len(sets)
            results = workers.run([self._tables(parameters, values) for values in sets])
            found = (
                None if rows is None else signals_of(self.chain, self._logs, rows, measured)
                for rows in results
            )
            return [each and {key: each[key] - wanted[key] for key in wanted} for each in found]

        def keep(found: Estimate) -> None:
            covariance = found.covariance * np.outer(found.is_fitted | is_named, found.is_fitted | is_named)
            covariance[:count, :count] += earlier.covariance * np.outer(~is_named, ~is_named)[:count, :count]
            is_fitted = np.where(is_named, found.is_fitted, np.pad(earlier.is_fitted, (0, len(added))))
            self.estimate = replace(found, is_fitted=is_fitted, covariance=covariance)
            self.has_rollouts = True
            on_estimate()

        self._variants.load(changes_of(parameters, values))  # to say why, if they make no valid scene
        with ExitStack() as stack:
            workers = Workers(job, self._cores, client, stack, self._show)
            Shooting(parameters, errors, [len(window.times) for window in job.windows]).estimate(
                values, active, keep
            )

    def _names_and_units(self, signal: str) -> tuple[list[str], list[str]]:
        if signal != "q":
            return list("xyz"), ["m" if signal == "position" else "rad"] * 3
        unit_of, joints = Units(self._variants.base).of_joint, self._logs[0].joints
        return joints, [unit_of(self.chain.model.spec.name, signal, name) for name in joints]

    def judge(self, values: Array) -> list[Curves]:
        """On the part that was held out. The first is the one that tells most."""
        parameters, self._stage = self.estimate.parameters, "judging"
        sets, torques, motions = (initial_of(parameters), values), [], []
        if self._regression and (curves := self._regression.curves(self._held_out, parameters, *sets)):
            torques.append(curves)
        if self._can_roll_out and (self._has_commands or self.has_rollouts):
            job = self._job(self._held_out, JUDGED_SECONDS)
            results = [job.run(self._tables(parameters, each)) for each in sets] if job.windows else [None]
            if all(rows is not None for rows in results):
                measured = np.concatenate([window.measured for window in job.windows])
                wanted, *simulated = (
                    signals_of(self.chain, self._logs, rows, measured)
                    for rows in (measured, *results)
                    if rows is not None
                )
                times = [window.times for window in job.windows]
                for signal, table in wanted.items():
                    tried = [each[signal] for each in simulated]
                    motions.append(Curves(signal, *self._names_and_units(signal), times, table, tried))
        if not torques and not motions:
            raise FileError(
                f"{self._logs[0].path}: it is too short to hold a part out, and judge the fit by that"
            )
        return motions + torques if self._is_servoed or self.has_rollouts else torques + motions
