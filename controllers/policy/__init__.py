"""Run an ONNX locomotion policy, set up from a TOML file. docs/policies.md describes the keys."""

from .config import Config
from .deploy import expand
from .runner import Policy, load_network, run
from .terms import Moment

__all__ = ["Config", "Moment", "Policy", "expand", "load_network", "run"]
