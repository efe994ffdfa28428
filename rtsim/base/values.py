"""What the tables of a scene file are made of."""

from typing import Annotated

from msgspec import Meta, Struct

LARGEST = 1e9  # keeps every product of these numbers finite

Number = Annotated[float, Meta(ge=-LARGEST, le=LARGEST)]
Positive = Annotated[float, Meta(gt=0, le=LARGEST)]
NonNegative = Annotated[float, Meta(ge=0, le=LARGEST)]
Name = Annotated[str, Meta(min_length=1, max_length=200)]
Vector = tuple[Number, Number, Number]
Quaternion = tuple[Number, Number, Number, Number]
ByJoint = NonNegative | dict[str, NonNegative]

ORIGIN = (0.0, 0.0, 0.0)
IDENTITY_QUATERNION = (1.0, 0.0, 0.0, 0.0)


class Table(Struct, kw_only=True, forbid_unknown_fields=True):
    """The base of every table of a scene file. An unknown key is an error."""
