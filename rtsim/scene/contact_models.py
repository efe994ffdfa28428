"""The contact models that a scene can choose, and the table of settings of each.

To add one, write `rtsim/kernels/contact/NAME.py` with a `solve(problem, workspace)`, and list it in
CONTACT_MODELS. `Workspace`, in `rtsim/kernels/contact/problem.py`, says how the settings reach it.
"""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from msgspec import Meta, defstruct, field
from msgspec.structs import asdict

from rtsim.base.place import Place
from rtsim.base.values import NonNegative, Positive, Table


class ContactSpec(Table, kw_only=True):
    """The keys of a contact model's table. A model that has none uses this class itself."""

    is_soft: ClassVar[bool] = False  # its own gains decide how deep bodies rest, and how they bounce

    def settings(self, dt: float) -> dict[str, float]:
        """The values of the fields of the kernel's workspace."""
        return asdict(self)

    def check(self, place: Place, dt: float) -> None:
        """Raise an error if the keys do not suit this time step."""


class ExactSearchSpec(ContactSpec, kw_only=True):
    center_of_pressure: bool = True


class GaussSeidelSpec(ContactSpec, kw_only=True):
    sweeps: Annotated[int, Meta(ge=1, le=100_000)] = 100
    tolerance: NonNegative = 1e-7


class LinearizedPenaltySpec(ContactSpec, kw_only=True):
    is_soft: ClassVar[bool] = True

    kp: NonNegative | None = None
    kv: NonNegative | None = None
    depth: NonNegative = 3e-4

    def settings(self, dt: float) -> dict[str, float]:
        """The default gains act over the same number of ticks whatever the time step."""
        return {
            "kp": 5e-4 / dt**2 if self.kp is None else self.kp,
            "kv": 0.5 / dt if self.kv is None else self.kv,
            "depth": self.depth,
        }

    def check(self, place: Place, dt: float) -> None:
        for key, limit in (("kp", 1 / dt**2), ("kv", 1 / dt)):
            if (gain := self.settings(dt)[key]) > limit * (1 + 1e-9):
                raise (place / key).error(
                    f"{gain:g} would overshoot within one tick; at this dt the most is {limit:g}"
                )


class SpringDamperSpec(ContactSpec, kw_only=True):
    is_soft: ClassVar[bool] = True

    stiffness: Positive = 1e5
    damping: NonNegative = 1e3


CONTACT_MODELS: dict[str, type[ContactSpec]] = {
    "one-step": ContactSpec,
    "exact-search": ExactSearchSpec,
    "gauss-seidel": GaussSeidelSpec,
    "linearized-penalty": LinearizedPenaltySpec,
    "spring-damper": SpringDamperSpec,
}


def python_name(model: str) -> str:
    """The name of a model's kernel module, and of the scene's attribute that holds its table."""
    return model.replace("-", "_")


if TYPE_CHECKING:  # a type checker cannot follow types that are made from a dictionary
    ContactModel = str
    ContactTables = Table
else:
    ContactModel = Literal[*CONTACT_MODELS]
    ContactTables = defstruct(
        "ContactTables",
        [
            (python_name(name), kind, field(default_factory=kind, name=name))
            for name, kind in CONTACT_MODELS.items()
            if kind is not ContactSpec
        ],
        bases=(Table,),
        module=__name__,
        kw_only=True,
    )


def table_of(scene: ContactTables, model: str) -> ContactSpec:
    """A scene's settings of one model, whether or not the scene has chosen it."""
    return ContactSpec() if CONTACT_MODELS[model] is ContactSpec else getattr(scene, python_name(model))
