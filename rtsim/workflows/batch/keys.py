"""Dotted keys, followed through a scene's tables as its schema describes them."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from msgspec import NODEFAULT, inspect

from rtsim.base.errors import UsageError
from rtsim.base.names import no_such
from rtsim.base.values import ORIGIN
from rtsim.scene.description import loose_joints
from rtsim.scene.inertias import entries_of
from rtsim.scene.models import Scene, SceneModel
from rtsim.scene.schema import SceneSpec
from rtsim.workflows.batch.arguments import is_argument

Kinds = Sequence[inspect.Type]
Tables = dict[str, Any]

_SCENE = inspect.type_info(SceneSpec)
_SEQUENCES = (inspect.CollectionType, inspect.TupleType)
_SELECTORS = {"body": "links", "drive": "joints", "encoder": "joints", "torque_sensor": "joints"}


class Slot(NamedTuple):
    """Where a key's value goes."""

    holder: Any
    path: tuple[str | int, ...]  # the same for each way to spell the key
    kinds: Kinds
    default: object = None

    def get(self) -> Any:
        index = self.path[-1]
        return self.holder.get(index, self.default) if isinstance(self.holder, dict) else self.holder[index]

    def put(self, value: object) -> None:
        self.holder[self.path[-1]] = value

    def takes(self, kind: type[inspect.Type]) -> bool:
        return any(isinstance(each, kind) for each in self.kinds)


def locate(scene: Tables, key: str, base: Scene) -> Slot:
    """Tables on the way are added to `scene`. `base` is the scene as its file has it."""
    if is_argument(key):
        return Slot({}, (key,), ())  # it is no part of the scene, and takes any value
    words = key.split(".")
    try:
        slot = _field(scene, (), [_SCENE], words)
        while words:
            node = _opened(slot, _model_at(slot.path, base))
            slot.put(node)
            if slot.takes(inspect.StructType):
                slot = _field(node, slot.path, slot.kinds, words)
            elif isinstance(node, dict):
                table = next(each for each in slot.kinds if isinstance(each, inspect.DictType))
                slot, words = Slot(node, (*slot.path, ".".join(words)), _options(table.value_type)), []
            else:
                slot = _item(node, slot, words)
    except UsageError as error:
        raise UsageError(f"--set {key}: {error}") from None
    return slot


def undoes(scene: Tables, later: Slot, earlier: tuple[str | int, ...]) -> bool:
    """Whether a value in this slot would leave one at the `earlier` path without effect."""
    match earlier, later.path:
        case _ if earlier[: len(later.path)] == later.path:
            return True
        case (kind, model, str(key), int(first), field, *_), (_, _, _, int(second), _, *_) if (
            key in _SELECTORS
        ):
            if later.path[:5] == (kind, model, key, second, field) and first < second:
                tables = scene[str(kind)][model][key]
                name, pattern = (tables[index].get(_SELECTORS[key], "*") for index in (first, second))
                return fnmatchcase(str(name), str(pattern))
    return False


def _options(kind: inspect.Type) -> Kinds:
    return kind.types if isinstance(kind, inspect.UnionType) else (kind,)


def _model_at(path: tuple[str | int, ...], base: Scene) -> SceneModel | None:
    match path:
        case ("robot", int(index), *_) if index < len(base.spec.robots):
            return base.models[index]
        case ("object", int(index), *_) if index < len(base.spec.objects):
            return base.models[len(base.spec.robots) + index]
    return None


def _opened(slot: Slot, model: SceneModel | None) -> Any:
    """The slot's value as a table or a list, with the meaning that it had."""
    node, name = slot.get(), slot.path[-1]
    is_number = isinstance(node, int | float)
    if slot.takes(inspect.StructType) or slot.takes(inspect.DictType):
        if is_number and slot.takes(inspect.DictType):
            if model is None:
                raise UsageError(f"{name} is one number here, so set the whole of it")
            loose = loose_joints(model) if "limits" in slot.path else set()
            return {each.name: node for each in model.joints if not (each.passive or each.name in loose)}
        return node if isinstance(node, dict) else {}
    sequence = _sequence(slot)
    if sequence is None:
        raise UsageError(f"{name} is a single value, with no keys of its own")
    if isinstance(node, list | tuple):
        return list(node)
    if is_number and getattr(sequence, "min_length", None) == 3:
        return [node] * 3
    if _holds_tables(sequence):
        return []
    if name in ("force", "center_of_mass_offset", "velocity", "angular_velocity"):
        return list(ORIGIN)
    if model is not None and name in ("center_of_mass", "inertia", "payload_position"):
        for link in model.mechanism.links:
            if slot.holder.get("links") in (link.name, [link.name]):
                return entries_of(link.inertia) if name == "inertia" else link.inertia.center.tolist()
    if model is not None and slot.path[2:] == ("position",):  # the model's file may place it
        return model.mechanism.position.tolist()
    raise UsageError(f"the scene gives no list for {name}, so set the whole of it")


def _sequence(slot: Slot) -> inspect.CollectionType | inspect.TupleType | None:
    return next((each for each in slot.kinds if isinstance(each, _SEQUENCES)), None)


def _holds_tables(kind: inspect.Type) -> bool:
    return isinstance(kind, inspect.ListType) and isinstance(_options(kind.item_type)[0], inspect.StructType)


def _field(table: Tables, path: tuple[str | int, ...], kinds: Kinds, words: list[str]) -> Slot:
    if indexed := re.fullmatch(r"(\w+)\[(\d+)\]", words[0]):  # as in the messages about a scene
        words[:1] = indexed.groups()
    word = words.pop(0)
    structs = {each.tag: each for each in kinds if isinstance(each, inspect.StructType)}
    tag_field = next(iter(structs.values())).tag_field
    if word == tag_field:
        return Slot(table, (*path, word), [inspect.StrType()])
    tag = None if tag_field is None else str(table.get(tag_field))
    if tag not in structs:
        raise UsageError(f"first set its {tag_field} to one of {', '.join(map(str, structs))}")
    fields = {field.encode_name: field for field in structs[tag].fields}
    if word not in fields:
        raise UsageError(no_such("key", word, fields))
    default = fields[word].default
    return Slot(table, (*path, word), _options(fields[word].type), None if default is NODEFAULT else default)


def _item(items: list[Any], slot: Slot, words: list[str]) -> Slot:
    sequence = _sequence(slot)
    assert sequence is not None
    kinds = _options(
        sequence.item_types[0] if isinstance(sequence, inspect.TupleType) else sequence.item_type
    )
    if _holds_tables(sequence):
        return Slot(items, (*slot.path, _table_index(items, str(slot.path[-1]), kinds, words)), kinds)
    letters = {3: "xyz", 4: "wxyz"}.get(len(items), "") if isinstance(kinds[0], inspect.FloatType) else ""
    indices = {name: i for names in (letters, map(str, range(len(items)))) for i, name in enumerate(names)}
    if (word := words.pop(0)) not in indices:
        raise UsageError(no_such("element", word, indices))
    return Slot(items, (*slot.path, indices[word]), kinds)


def _table_index(tables: list[Any], what: str, kinds: Kinds, words: list[str]) -> int:
    """By name, by place, or a fault by its kind. The place after the last, or a new kind, adds a table."""
    names = {
        str(each["name"]): i for i, each in enumerate(tables) if isinstance(each, dict) and "name" in each
    }
    for length in range(len(words), 0, -1):  # a name may have dots
        if (name := ".".join(words[:length])) in names:
            del words[:length]
            return names[name]
    if (selector := _SELECTORS.get(what)) and not words[0].isdigit():
        return _selecting_index(tables, selector, kinds[0], words)
    word = words.pop(0)
    tags = [str(each.tag) for each in kinds if isinstance(each, inspect.StructType) and each.tag]
    places = [str(i) for i in range(len(tables) + 1)]
    if word in tags:
        alike = [i for i, each in enumerate(tables) if isinstance(each, dict) and each.get("kind") == word]
        if len(alike) > 1:
            raise UsageError(f"the scene has several; name one of {', '.join(f'{what}.{i}' for i in alike)}")
        if alike:
            return alike[0]
        tables.append({"kind": word})
        return len(tables) - 1
    if word not in places:
        raise UsageError(no_such(what, word, [*names, *tags] or places))
    if int(word) == len(tables):
        tables.append({})
    return int(word)


def _selecting_index(tables: list[Any], selector: str, kind: inspect.Type, words: list[str]) -> int:
    """By the link, joint or pattern that a table selects. One that no table has adds a table."""
    assert isinstance(kind, inspect.StructType)
    keys = {field.encode_name for field in kind.fields}
    length = next((i for i, word in enumerate(words) if i and word in keys), 1)  # a name may have dots
    name = ".".join(words[:length])
    del words[:length]
    # An earlier table would be overridden by a later one that has the same key.
    for index in reversed(range(len(tables))):
        table = tables[index]
        if isinstance(table, dict) and table.get(selector, "*") in (name, [name]):
            return index
        if isinstance(table, dict) and words and words[0] in table:
            break
    tables.append({selector: name})
    return len(tables) - 1
