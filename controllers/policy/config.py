"""The keys of `rtsim control policy --config`."""

from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta

from ..base import Gain, Number
from .terms import AnyTerm, Frames, Seconds, check_length, known_sizes

Positive = Annotated[float, Meta(gt=0, le=1e9)]


class History(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """How past observations are stacked. `by` has no default, since either layout fits the network's size."""

    by: Literal["term", "frame"]
    length: Frames = 1
    first: Literal["oldest", "newest"] = "oldest"
    fill: Literal["repeat", "zeros"] = "repeat"


class Bounds(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    min: Number | list[Number]
    max: Number | list[Number]

    def check(self, key: str, size: int) -> None:
        check_length(f"`min` of `{key}`", self.min, size)
        check_length(f"`max` of `{key}`", self.max, size)
        if np.greater(self.min, self.max).any():
            raise ValueError(f"`min` of `{key}` is above its `max`")


class Config(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    onnx: str
    joints: Annotated[list[str], Meta(min_length=1)]
    observation: Annotated[list[AnyTerm], Meta(min_length=1)]
    kp: Gain | list[Gain]
    kd: Gain | list[Gain]
    rest: Number | list[Number] = 0.0
    action_scale: Number | list[Number] = 1.0
    action_offset: Number | list[Number] | None = None  # None: `rest`
    history: History = msgspec.field(default_factory=lambda: History(by="term"))
    clip_observation: Positive | None = None
    clip_actions: Positive | None = None
    clip_targets: Literal["range"] | Bounds | None = None
    clip_velocity: Bounds | None = None
    period: Seconds = 0.02
    every_tick: bool = False
    velocity: tuple[Number, Number, Number] = (0.0, 0.0, 0.0)
    stick_velocity: tuple[Number, Number, Number] = (0.5, 0.3, 0.5)  # what a full stick adds to it
    state: dict[str, str] = {}

    def __post_init__(self) -> None:
        count = len(self.joints)
        if len(set(self.joints)) != count:
            raise ValueError("`joints` names a joint twice")
        for key in ("kp", "kd", "rest", "action_scale", "action_offset"):
            check_length(f"`{key}`", getattr(self, key), count)
        known_sizes(self.observation, count)
        if self.history.by == "frame" and set(self.lengths()) != {self.history.length}:
            raise ValueError("in a history by frame, every term has the `length` of `history`")
        if isinstance(self.clip_targets, Bounds):
            self.clip_targets.check("clip_targets", count)
        if (bounds := self.clip_velocity) is not None:
            bounds.check("clip_velocity", 3)
            if (np.clip(self.velocity, bounds.min, bounds.max) != self.velocity).any():
                raise ValueError(f"`velocity` is outside the policy's range, {bounds.min} to {bounds.max}")

    def lengths(self) -> list[int]:
        """How many frames of each term the network gets."""
        return [term.history or self.history.length for term in self.observation]
