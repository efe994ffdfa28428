"""The observation: its terms, read, conditioned and stacked with their past."""

import numpy as np

import rtsim

from ..base import Array
from .config import Config
from .terms import Moment, Setting


class Observation:
    def __init__(self, config: Config, setting: Setting) -> None:
        self._config = config
        self._terms = config.observation
        self._readers = [term.reader(setting) for term in self._terms]
        self._widths: list[int] = []
        self._past: list[Array] = []  # for each term, a row for each frame, the oldest first

    def measure(self, now: Moment) -> list[int]:
        """Read each term on trial, and return its size. This comes before the first `observe`."""
        widths = [read(now).size for read in self._readers]
        try:
            sizes = [term.size(width) for term, width in zip(self._terms, widths, strict=True)]
        except ValueError as error:
            raise rtsim.Error(str(error)) from None
        self._widths = widths
        return sizes

    def forget(self) -> None:
        self._past = []

    def observe(self, now: Moment) -> Array:
        """The network's input. This advances the history."""
        history, frame = self._config.history, self._frame(now)
        if not self._past:
            weight = 1.0 if history.fill == "repeat" else 0.0
            lengths = self._config.lengths()
            self._past = [np.tile(weight * new, (n, 1)) for new, n in zip(frame, lengths, strict=True)]
        for past, new in zip(self._past, frame, strict=True):
            past[:-1] = past[1:]
            past[-1] = new
        blocks = self._past if history.first == "oldest" else [past[::-1] for past in self._past]
        stacked = np.concatenate(blocks, axis=None if history.by == "term" else 1).ravel()
        if (limit := self._config.clip_observation) is not None:
            stacked = stacked.clip(-limit, limit)
        # A network can turn an infinite input into a finite action, which would hide it.
        if not np.isfinite(stacked).all():
            bad = [t.label for t, new in zip(self._terms, frame, strict=True) if not np.isfinite(new).all()]
            raise rtsim.Error(f"the term {', '.join(bad)} is not finite at {now.packet.time:.3f} s")
        return stacked

    def _frame(self, now: Moment) -> list[Array]:
        frame = []
        for term, read, width in zip(self._terms, self._readers, self._widths, strict=True):
            values = read(now)
            if values.size != width:
                raise rtsim.Error(
                    f"the term {term.label} has {values.size} values at {now.packet.time:.3f} s, "
                    f"and had {width} at the start"
                )
            frame.append(term.condition(values))
        return frame
