"""Watching and touching a run from another program. `attach` imports neither Numba nor the simulator."""

from rtsim.interaction.client import Attachment, Hand, attach
from rtsim.interaction.frames import Frame

__all__ = ["Attachment", "Frame", "Hand", "attach"]
