"""A recording's checkpoints: what the tick copies for one, and what Python makes of that copy."""

import itertools
import pickle
from collections.abc import Sequence

import msgspec

from rtsim.protocol.manifest import Checkpoint
from rtsim.server.backend import Backend
from rtsim.server.exchange import Exchange
from rtsim.tick.copying import Gather, Part


class Checkpoints:
    def __init__(self, backend: Backend, sessions: Sequence[Exchange]) -> None:
        self._plant, self._checks, self._sessions = backend.plant, backend.checks, sessions
        groups: list[Sequence[Part]] = []
        if backend.plant is not None and backend.scene is not None:
            self._seed, self._faults = backend.scene.spec.seed, msgspec.to_builtins(backend.scene.spec.fault)
            groups = [backend.plant.state_parts(), backend.checks.parts() if backend.checks else []]
            groups += [session.safety.parts() for session in sessions]
        self._sizes = [len(group) for group in groups]
        self.gather = Gather([part for group in groups for part in group])

    def encode(self, episode: int, tick: int, data: bytes) -> bytes:
        """For the recorder's process, which does the compressing. The start of an episode is in the scene."""
        if self._plant is None:
            return b""
        checkpoint, copied = Checkpoint(episode, tick, self._seed, self._faults, b"", b""), None
        if tick:
            copies = iter(self.gather.split(data))
            state, checks, *safeties = (list(itertools.islice(copies, size)) for size in self._sizes)
            safety = {
                each.name: each.safety.state(parts)
                for each, parts in zip(self._sessions, safeties, strict=True)
            }
            checkpoint.checks = self._checks.snapshot(checks) if self._checks else b""
            copied = self._plant.copied_state(state, {"checks": "", "safety": safety})
        return pickle.dumps((checkpoint, copied))
