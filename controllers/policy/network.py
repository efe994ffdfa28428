"""An ONNX policy network with its recurrent state."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

import rtsim

from ..base import Array


class PolicyNetwork:
    """Maps an observation to actions.

    `state` names, for each recurrent input, the output that feeds it. The observation goes to the one other
    input, and the actions are the first other output.
    """

    def __init__(self, path: Path, state: dict[str, str], actions: int) -> None:
        self._path = path
        self._session = _open(path)
        inputs = {node.name: _shape(node) for node in self._session.get_inputs()}
        outputs = [node.name for node in self._session.get_outputs()]
        for kind, wanted, offered in (("input", state, inputs), ("output", state.values(), outputs)):
            if missing := [name for name in wanted if name not in offered]:
                raise rtsim.Error(
                    f"{path}: no {kind} named {', '.join(missing)}, which `state` asks for; "
                    f"its {kind}s are {', '.join(offered)}"
                )
        free_inputs = [name for name in inputs if name not in state]
        free_outputs = [name for name in outputs if name not in state.values()]
        if len(free_inputs) != 1 or not free_outputs:
            raise rtsim.Error(
                f"{path}: `state` must pair every input but the observation with an output, and leave one "
                f"for the actions; the inputs are {', '.join(inputs)} and the outputs {', '.join(outputs)}"
            )
        self._input, self._input_shape = free_inputs[0], inputs[free_inputs[0]]
        self._outputs = [free_outputs[0], *state.values()]
        self._blank_state = {name: np.zeros(inputs[name], np.float32) for name in state}
        self.observations = int(np.prod(self._input_shape))

        # The first call is slow, and the second shows whether the state fits: both belong before the start.
        self.forget()
        for _ in range(2):
            if (size := self.infer(np.zeros(self.observations)).size) != actions:
                raise rtsim.Error(
                    f"{path} gives {size} actions, but `joints` has {actions} names; "
                    f"name the {size} joints that it drives, in its own order"
                )
        self.forget()

    def forget(self) -> None:
        """Set the recurrent state back to zeros."""
        self._state = self._blank_state

    def infer(self, observation: Array) -> Array:
        """The actions for one observation. This advances the recurrent state."""
        feed = {self._input: observation.astype(np.float32).reshape(self._input_shape), **self._state}
        try:
            actions, *state = self._session.run(self._outputs, feed)
        except Exception as error:  # onnxruntime's exceptions share no narrower base
            raise rtsim.Error(f"{self._path} cannot be run: {error}") from error
        self._state = dict(zip(self._state, state, strict=True))
        return np.asarray(actions, dtype=np.float64).ravel()


def _open(path: Path) -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise rtsim.Error("policies need onnxruntime: pip install 'rtsim[policy]'") from None
    if not path.is_file():
        raise rtsim.Error(f"{path}: no such file; `onnx` must name the policy, relative to the config file")
    options = onnxruntime.SessionOptions()
    # A thread pool spins between calls, on cores that the simulator needs.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    try:
        return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    except Exception as error:
        if zipfile.is_zipfile(path):
            raise rtsim.Error(
                f"{path} looks like a file of PyTorch; export it to ONNX, as docs/policies.md shows"
            ) from error
        raise rtsim.Error(f"{path} is not a usable ONNX model: {error}") from error


def _shape(node: Any) -> tuple[int, ...]:
    """A dimension that the model leaves open is the batch."""
    return tuple(size if isinstance(size, int) else 1 for size in node.shape)
