"""The kernel of the scene's contact model, and its workspace."""

import importlib
from typing import get_type_hints

from rtsim.kernels.contact.problem import Workspace
from rtsim.scene.contact_models import python_name, table_of
from rtsim.scene.schema import SceneSpec
from rtsim.sim.layout.builder import Builder


class ContactSolver:
    def __init__(self, builder: Builder, spec: SceneSpec, points: int) -> None:
        self.solve = importlib.import_module(f"rtsim.kernels.contact.{python_name(spec.contact)}").solve
        self.record: type[Workspace] = get_type_hints(self.solve)["workspace"]
        scratch = {name: builder.pointer(array) for name, array in self.record.scratch(points).items()}
        self.workspace = builder.table_of(
            self.record, [table_of(spec, spec.contact).settings(spec.dt) | scratch]
        )
