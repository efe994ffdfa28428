"""Short simulations that each start from a measured state, and how far they end up from the log."""

import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import structs

from rtsim.base import embedded
from rtsim.base.arrays import Array
from rtsim.base.errors import Error
from rtsim.scene.drives import by_joint
from rtsim.scene.loading import scene_of
from rtsim.scene.models import Scene
from rtsim.scene.schema import RobotSpec
from rtsim.sim.playback import Playback
from rtsim.sim.simulation import Simulation
from rtsim.workflows.batch.keys import Tables
from rtsim.workflows.fit.dynamics import Chain
from rtsim.workflows.fit.lateness import hidden_delay
from rtsim.workflows.fit.root import has_pose, root_states, rotations
from rtsim.workflows.fit.signals import Span, mean_commands, rows_of
from rtsim.workflows.logs.log import Commands, Log

SAMPLES = 25  # that are compared in a window
LEAD = 0.02  # s on each side of a start, over which an arm's state is smoothed
_HISTORY = 0.6  # s of commands before a window, for any delay


class Window(NamedTuple):
    start: float
    state: dict[str, Array]
    commands: Commands | None
    times: Array
    measured: Array  # at `times`: q, tau, the root's position and its orientation


def windows_of(
    chain: Chain, logs: list[Log], spans: list[Span], length: float, seconds: float
) -> list[Window]:
    """Evenly spread ones of about this length, which together last at most `seconds`."""
    parts = [part for span in spans for part in span.split(max(length, 12 * logs[span.log].period))]
    share = seconds / max(sum(part.end - part.begin for part in parts), seconds)
    chosen = np.unique(np.linspace(0, len(parts) - 1, round(share * len(parts))).round().astype(int))
    found = (_window(chain, logs[parts[index].log], parts[index]) for index in chosen)
    return [window for window in found if window is not None]


def _window(chain: Chain, log: Log, span: Span) -> Window | None:
    rows = rows_of(log, span.begin, span.end)
    first = 0 if chain.base else max(round(LEAD / log.period), 2)
    time, q = log.time[rows], log.q[rows]
    if len(time) < 2 * first + 4:
        return None
    tau, pose = np.zeros_like(q) if log.tau is None else log.tau[rows], np.zeros((len(time), 7))
    if chain.base:
        dq = np.gradient(q, time, axis=0) if log.dq is None else log.dq[rows]
        root = root_states(chain, log, rows, dq)
        pose = np.hstack([root["position"], root["orientation"]])
        state = {key: table[0] for key, table in (root | {"q": q, "dq": dq}).items()}
    else:
        near = slice(2 * first + 1)
        terms = np.polynomial.polynomial.polyfit(time[near] - time[first], q[near], 3)
        state = {"q": terms[0], "dq": terms[1]}
    commands = None
    if log.commands is not None:
        begin, end = np.searchsorted(log.commands.time, [time[0] - _HISTORY, time[-1]], "right")
        commands = Commands(*(table[max(begin - 1, 0) : max(end, 1)] for table in log.commands))
    elif log.tau is not None:
        commands = Commands(time[:-1], tau[1:, None] * np.eye(5, 1))
    if log.tau is not None:
        state["tau"] = tau[first]
    kept = np.unique(np.linspace(first, len(time) - 1, SAMPLES + 1).round().astype(int))[1:]
    return Window(float(time[first]), state, commands, time[kept], np.hstack([q, tau, pose])[kept])


@dataclass(frozen=True)
class Job:
    """All that a worker needs, but for a scene's tables."""

    path: Path
    files: embedded.Files = field(repr=False)
    model: str
    joints: list[str]
    windows: list[Window] = field(repr=False)
    is_commanded: bool  # if not, the measured torques drive it

    def run(self, tables: Tables) -> Array | None:
        """A row like `measured` for each sample of each window. None if the tables are no valid scene."""
        with embedded.reading_from(self.files), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the scene as it was given has had its say
            try:
                scene = scene_of(self.path, tables)
            except Error:
                return None
            chain = Chain(next(each for each in scene.models if each.spec.name == self.model), self.joints)
            link = getattr(chain.model.spec, "link", None)
            delay = (
                link.command.delay + hidden_delay(chain, scene.spec.dt) if link and self.is_commanded else 0.0
            )
            playback = Playback(Simulation(self._calm(scene)), self.model, self.joints)
        offsets = [_offsets(chain, key) for key in ("encoder", "torque_sensor")]
        return np.concatenate(
            [self._played(playback, each, scene.spec.dt, delay, *offsets) for each in self.windows]
        )

    def _calm(self, scene: Scene) -> Scene:
        """Without what is random, counted or late in its sensors, and without faults."""
        models = []
        for model in scene.models:
            spec = model.spec
            if isinstance(spec, RobotSpec):
                prompt = {"rate": None, "delay": None, "bandwidth": None}
                encoders = [structs.replace(each, resolution=None, **prompt) for each in spec.encoder]
                sensors = [structs.replace(each, noise=None, **prompt) for each in spec.torque_sensor]
                ideal = {} if self.is_commanded else {"lag": None, "torque_scale": None}
                drives = [structs.replace(each, **ideal) for each in spec.drive]
                spec = structs.replace(spec, encoder=encoders, torque_sensor=sensors, drive=drives)
            models.append(replace(model, spec=spec))
        return replace(scene, spec=structs.replace(scene.spec, fault=[], check=[]), models=tuple(models))

    def _played(
        self, playback: Playback, window: Window, dt: float, delay: float, offset: Array, bias: Array
    ) -> Array:
        ticks = (window.times - window.start) / dt
        edges = window.start - delay + dt * np.arange(max(int(np.ceil(ticks[-1] - 1e-6)), 1) + 1)
        commands = (
            np.zeros((len(edges) - 1, 5, 0))
            if window.commands is None
            else mean_commands(window.commands, edges)
        )
        if not self.is_commanded:
            commands[:, 0] -= bias
        (tau, q, dq, kp, kd), state = commands[0], window.state
        given = (
            state["tau"] - bias if "tau" in state else tau + kp * (q - state["q"]) + kd * (dq - state["dq"])
        )
        rows = playback.run(
            round(window.start / dt), state | {"q": state["q"] - offset, "tau": given}, commands
        )
        if not len(rows):  # one that fails stays where it was, which counts against it
            return np.tile(window.measured[0], (len(ticks), 1))
        place = np.clip(ticks - 1, 0, len(rows) - 1)
        before, share = place.astype(int), (place % 1)[:, None]
        return np.asarray(rows[before] * (1 - share) + rows[np.minimum(before + 1, len(rows) - 1)] * share)


def _offsets(chain: Chain, key: str) -> Array:
    model = chain.model
    tables = by_joint(model.place, key, getattr(model.spec, key, ()), model.joints)
    return np.array([getattr(tables.get(joint.name), "offset", None) or 0.0 for joint in chain.joints])


def signals_of(chain: Chain, logs: list[Log], rows: Array, measured: Array) -> dict[str, Array]:
    """The signals that the logs have, from rows like `measured`. An orientation is the turn from that one."""
    count = len(chain.joints)
    signals = {"q": rows[:, :count]} if count else {}
    if chain.base and all(map(has_pose, logs)):
        signals["position"] = rows[:, -7:-4]
    if chain.base:
        signals["orientation"] = (rotations(rows[:, -4:]) * rotations(measured[:, -4:]).inv()).as_rotvec()
    return signals
