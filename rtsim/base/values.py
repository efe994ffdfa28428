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


def looks_like_degrees(*angles: float) -> bool:
    """Whole numbers of more than two turns, and at most 360. Turns in radians are never whole."""
    reach = max(map(abs, angles))
    is_placeholder = reach == 100  # for no limit
    return 15 <= reach <= 360 and not is_placeholder and all(float(angle).is_integer() for angle in angles)


class Table(Struct, kw_only=True, forbid_unknown_fields=True):
    """The base of every table of a scene file. An unknown key is an error."""
