"""Many ticks under given commands in one compiled call, with what the joints measured and the root did."""

from collections.abc import Mapping, Sequence

import numpy as np

from rtsim.base.arrays import Array as Numbers
from rtsim.compiler.loading import entry_point
from rtsim.compiler.machine import load_float, store_float
from rtsim.compiler.records import Array, Grid, numba_type
from rtsim.sim.simulation import Simulation
from rtsim.tick.compiled.system import step_physics

_ARGUMENTS = (int, Array[int], Array[int], Grid[float], Array[int], Grid[float])
_POSE = ("position", "quaternion_w", "quaternion_v")


def _play(
    step: int,
    worlds: Array[int],
    targets: Array[int],
    inputs: Grid[float],
    sources: Array[int],
    outputs: Grid[float],
) -> int:
    """`targets` and `sources` are addresses. Returns the ticks that were taken."""
    for tick in range(len(inputs)):
        for k in range(len(targets)):
            store_float(targets[k], inputs[tick, k])
        if step_physics(step, worlds, 1):
            return tick
        for k in range(len(sources)):
            outputs[tick, k] = load_float(sources[k])
    return len(inputs)


def _addresses(view: Numbers) -> Numbers:
    offsets = np.tensordot(view.strides, np.indices(view.shape), 1)
    return np.asarray(view.ctypes.data + offsets, np.int64)


class Playback:
    """Of one model in a scene without faults, and of these of its joints. Its others are held."""

    def __init__(self, sim: Simulation, name: str, joints: Sequence[str]) -> None:
        self._sim, self._engine, self._model = sim, sim._engine, sim[name]
        model, self._start = self._model, sim.snapshot()
        self._chosen = [model.joint_names.index(joint) for joint in joints]
        self._tree = self._engine.arrays["trees"][model._index :][:1]
        measured = (_addresses(getattr(model._readings, key))[self._chosen] for key in ("q", "tau"))
        self._sources = np.concatenate([*measured, *(_addresses(self._tree[key]).ravel() for key in _POSE)])
        self._targets = _addresses(model._command)[:, self._chosen].ravel()
        self._held = np.zeros(model._command.shape)
        scene_model = self._engine.layout.trees[model._index].model
        self._held[1] = model.q
        self._held[3:] = [scene_model.by_joint(key)[: scene_model.visible] for key in ("hold_kp", "hold_kd")]
        self._play = entry_point(_play, *map(numba_type, _ARGUMENTS))

    def run(self, tick: int, state: Mapping[str, Numbers], commands: Numbers) -> Numbers:
        """Start at this tick of the gantry's moves, from `q`, `dq`, `tau` and any of the root's state.

        `commands` has the five rows for each tick. The result has a row after each tick: the measured `q` and
        `tau`, and the root's position and orientation. It ends early if the simulation fails.
        """
        engine, model = self._engine, self._model
        self._sim.restore(self._start)
        if len(engine.arrays["bands"]):
            engine.world["tick"] = tick
            engine.commit(engine.call_for_events)
        model._command[:] = self._held
        model._q[self._chosen], model._dq[self._chosen] = state["q"], state["dq"]
        for key in state.keys() & {"position", "velocity", "angular_velocity"}:
            self._tree[key] = state[key]
        if "orientation" in state:
            self._tree["quaternion_w"], self._tree["quaternion_v"] = np.split(state["orientation"], [1])
        engine.state_was_assigned(model._index)
        engine.arrays["tau"][model._visible][self._chosen] = state["tau"]  # a drive's lag starts from it
        inputs = np.ascontiguousarray(commands.reshape(len(commands), len(self._targets)), np.float64)
        outputs = np.empty((len(commands), len(self._sources)))
        worlds = np.frombuffer(engine.worlds.data, np.int64)[:1]
        return outputs[
            : self._play(engine.step_address, worlds, self._targets, inputs, self._sources, outputs)
        ]
