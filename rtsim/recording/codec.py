"""Protobuf messages of numbers, to and from arrays.

Every field is always written, in order and at a fixed width. All messages of a type then have one layout,
and thousands are converted in a few NumPy calls, while any Protobuf library can still read them.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from numpy.typing import NDArray

# A NumPy type, the names of an enumeration's values, or a message. Its names may be any text.
Shape: TypeAlias = "str | tuple[str, ...] | Mapping[str, Shape]"
Columns = dict[tuple[str, ...], NDArray[Any]]

MAX_FIELDS = 200_000
_TYPES = {"<f8": Field.TYPE_DOUBLE, "<f4": Field.TYPE_FLOAT, "<i8": Field.TYPE_SFIXED64}
_TYPES |= {"<i4": Field.TYPE_SFIXED32, "<u8": Field.TYPE_FIXED64}
_DTYPES = {kind: np.dtype(name) for name, kind in (_TYPES | {"u1": Field.TYPE_ENUM}).items()}
_WIRE_TYPES = {1: 0, 8: 1, 4: 5}  # by width
_LENGTH_DELIMITED = 2


def identifiers(names: Iterable[str]) -> list[str]:
    """Turn names into distinct ones that Protobuf allows, changing them as little as possible."""
    found, taken = list[str](), set[str]()
    for name in names:
        word = re.sub(r"^(?![A-Za-z])", "n", re.sub(r"\W", "_", name, flags=re.ASCII))
        while (plain := word.replace("_", "").lower()) in taken:
            word += f"_{len(found)}"
        taken.add(plain)
        found.append(word)
    return found


def schema(package: str, name: str, shape: Mapping[str, Shape], list_of: str | None = None) -> bytes:
    """A serialised FileDescriptorSet for a message of this shape.

    With `list_of`, the message is one repeated field of that name, whose items have the shape.
    """
    file = FileDescriptorProto(name=f"{package}.{name}.proto", package=package)

    def define(type_name: str, members: Mapping[str, Shape]) -> DescriptorProto:
        message = file.message_type.add(name=type_name)
        for number, (key, member) in enumerate(zip(identifiers(members), members.values(), strict=True), 1):
            field = message.field.add(name=key, number=number, label=Field.LABEL_OPTIONAL)
            if isinstance(member, str):
                field.type = _TYPES[member]
                continue
            inner = f"{name}{len(file.message_type) + len(file.enum_type)}"
            field.type_name = f".{package}.{inner}"
            if isinstance(member, tuple):
                field.type, values = Field.TYPE_ENUM, file.enum_type.add(name=inner).value
                for index, label in enumerate(member):
                    values.add(name=label, number=index)
            else:
                field.type = Field.TYPE_MESSAGE
                define(inner, member)
        return message

    top = define(name, shape if list_of is None else {list_of: shape})
    if list_of is not None:
        top.field[0].label = Field.LABEL_REPEATED
    return FileDescriptorSet(file=[file]).SerializeToString()


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


class Codec:
    """Converts between the messages of one schema and columns of numbers.

    A column is all the numbers under one field, `depth` levels down. A list's items count as messages.
    """

    def __init__(self, schema: bytes, depth: int = 1) -> None:
        file = FileDescriptorSet.FromString(schema).file[0]
        self._types = {f".{file.package}.{each.name}": each for each in file.message_type}
        self._fields_left = MAX_FIELDS
        self.name = f"{file.package}.{file.message_type[0].name}"
        template, leaves = self._lay_out(file.message_type[0])
        self.size = len(template)
        self._template = np.frombuffer(template, np.uint8)
        self._is_framing = np.ones(self.size, bool)
        grouped: dict[tuple[str, ...], list[tuple[int, np.dtype[Any], bool]]] = {}
        for path, offset, dtype in leaves:
            grouped.setdefault(path[:depth], []).append((offset, dtype, len(path) <= depth))
        self._columns = {}
        for path, group in grouped.items():
            _, dtype, is_scalar = group[0]
            places = np.add.outer([leaf[0] for leaf in group], np.arange(dtype.itemsize)).ravel()
            self._is_framing[places] = False
            self._columns[path] = (places, dtype, is_scalar)

    def _lay_out(
        self, message: DescriptorProto
    ) -> tuple[bytes, list[tuple[tuple[str, ...], int, np.dtype[Any]]]]:
        template, leaves = bytearray(), []
        for field in message.field:
            self._fields_left -= 1
            if self._fields_left < 0:
                raise ValueError(f"a message has more than the limit of {MAX_FIELDS} fields")
            if field.type == Field.TYPE_MESSAGE:
                body, inner = self._lay_out(self._types[field.type_name])
                template += _varint(field.number << 3 | _LENGTH_DELIMITED) + _varint(len(body))
                leaves += [((field.name, *path), len(template) + at, dtype) for path, at, dtype in inner]
                template += body
            else:
                dtype = _DTYPES[field.type]
                template += _varint(field.number << 3 | _WIRE_TYPES[dtype.itemsize])
                leaves.append(((field.name,), len(template), dtype))
                template += bytes(dtype.itemsize)
        return bytes(template), leaves

    def encode(self, columns: Columns, count: int) -> bytes:
        """Encode `count` rows, and return the messages end to end. Each is `size` bytes long."""
        rows = np.tile(self._template, (count, 1))
        for path, (places, dtype, _) in self._columns.items():
            values = np.ascontiguousarray(columns[path], dtype).reshape(count, len(places) // dtype.itemsize)
            rows[:, places] = values.view(np.uint8)
        return rows.tobytes()

    def decode(self, messages: Sequence[bytes]) -> Columns:
        """The columns of these messages. Raises ValueError if they are not laid out as `encode` does it."""
        rows = np.frombuffer(b"".join(messages), np.uint8).reshape(-1, self.size)
        if (rows[:, self._is_framing] != self._template[self._is_framing]).any():
            raise ValueError(f"a message of {self.name} is not laid out as rtsim writes it")
        columns = {}
        for path, (places, dtype, is_scalar) in self._columns.items():
            values = rows.take(places, axis=1).view(dtype)
            columns[path] = values[:, 0] if is_scalar else values
        return columns
