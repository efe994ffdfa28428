"""The friction, masks and pairs of the models' files, as records."""

from typing import Any

import numpy as np

from rtsim.kernels.collision import records as k
from rtsim.mechanism.finishes import Finish, Friction, Pairs
from rtsim.sim.layout.builder import Builder


class Finishes:
    def __init__(self) -> None:
        self._files: dict[Pairs, int] = {}
        self._paired: dict[tuple[Pairs, int], int] = {}

    def fields(self, finish: Finish) -> dict[str, Any]:
        file = paired = k.NONE
        if finish.pairs is not None:
            file = self._files.setdefault(finish.pairs, len(self._files))
            if finish.number is not None:
                paired = self._paired.setdefault((finish.pairs, finish.number), len(self._paired))
        masks = {"contype": finish.contype, "conaffinity": finish.conaffinity}
        return (
            finish.friction._asdict() | masks | {"priority": finish.priority, "file": file, "paired": paired}
        )

    def tables(self, builder: Builder) -> dict[str, Any]:
        """Those of the collider, once all surfaces are added."""
        frictions, pairings = [Friction()], np.full((len(self._paired),) * 2, k.BY_MASKS, np.int64)
        for pairs in self._files:
            for numbers, friction in pairs.frictions.items():
                a, b = (self._paired.get((pairs, number)) for number in numbers)
                if a is not None and b is not None:
                    pairings[a, b] = pairings[b, a] = k.NONE if friction is None else len(frictions)
                    frictions += [] if friction is None else [friction]
        finishes = builder.table_of(k.Finish, [friction._asdict() for friction in frictions])
        return {"pairings": pairings, "pair_finishes": finishes}
