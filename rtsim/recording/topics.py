"""The messages of a recording. A later release may add fields and topics, but changes none."""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from rtsim.protocol.manifest import (
    BY_JOINT,
    CONTACTS,
    EVENTS,
    INTERACTIONS,
    MODES,
    SNAPSHOTS,
    STATE,
    TIMING,
    Manifest,
    ModelFacts,
    RobotFacts,
)
from rtsim.protocol.robot import COMMAND_ROWS
from rtsim.recording.codec import Shape, identifiers, schema

DOUBLE, FLOAT, INTEGER, INDEX = "<f8", "<f4", "<i8", "<i4"


class Topic(NamedTuple):
    encoding: str
    schema_name: str
    schema_encoding: str
    schema: bytes


def depth_of(topic: str) -> int:
    """How many levels of fields down a topic's columns are; see `Codec`."""
    return 2 if topic in (STATE, CONTACTS) else 1


def _each(names: Iterable[str], shape: Shape = DOUBLE) -> dict[str, Shape]:
    return dict.fromkeys(names, shape)


_VECTOR, _QUATERNION = _each("xyz"), _each("wxyz")
_TIMING = _each(("episode", "tick"), INTEGER) | {"wall_time": DOUBLE} | _each(("lateness", "step"), FLOAT)
_CONTACT = _each(("model", "link", "other_model", "other_link"), INDEX)
_CONTACT |= _each(("position", "force"), _each("xyz", FLOAT))


def _state(model: ModelFacts) -> dict[str, Shape]:
    root = {"position": _VECTOR, "orientation": _QUATERNION}
    return (
        root
        | _each(("velocity", "angular_velocity", "contact_force"), _VECTOR)
        | _each(BY_JOINT, _each(model.joints))
    )


def _sensors(robot: RobotFacts) -> dict[str, Shape]:
    kinds: dict[str, dict[str, Shape]] = {}
    for row in robot.sensors:
        channels = {name: _each(channel.parts) for name, channel in row.channels.items()}
        kinds.setdefault(row.group, {})[row.name] = channels
    return {
        **_each(("seq", "ack"), INTEGER),
        "mode": MODES,
        "buttons": "<u8",
        **_each(("q", "dq", "tau"), _each(robot.joints)),
        "imu": kinds.pop("imu", {}),
        "wrench": kinds.pop("wrench", {}),
        "axes": _each(robot.axes),
        **kinds,
        "inputs": INTEGER,
    }


def _commands(robot: RobotFacts) -> dict[str, Shape]:
    return {"tick": INTEGER, "seq": INTEGER, "round_trip": FLOAT, **_each(COMMAND_ROWS, _each(robot.joints))}


def _without_empty(shape: Mapping[str, Shape]) -> dict[str, Shape]:
    return {
        key: _without_empty(member) if isinstance(member, Mapping) else member
        for key, member in shape.items()
        if member
    }


def _protobuf(package: str, name: str, shape: Mapping[str, Shape], list_of: str | None = None) -> Topic:
    definition = schema(package, name, _without_empty(shape), list_of)
    return Topic("protobuf", f"{package}.{name}", "protobuf", definition)


def _json(name: str, **types: str) -> Topic:
    properties: dict[str, object] = {key: {"type": kind} for key, kind in types.items()}
    if "data" in properties:
        properties["data"] = {"type": "string", "contentEncoding": "base64"}
    return Topic(
        "json", name, "jsonschema", json.dumps({"type": "object", "properties": properties}).encode()
    )


def topics_of(manifest: Manifest) -> dict[str, Topic]:
    """The schema of every topic that a recording of this run has, by the topic's name."""
    when = {"episode": "integer", "tick": "integer"}
    topics = {
        TIMING: _protobuf("rtsim", "Timing", _TIMING | {"overruns": INTEGER, "fair_share": DOUBLE}),
        EVENTS: _json("rtsim.Event", **when, event="string", text="string", robot="string"),
        INTERACTIONS: _json("rtsim.Interaction", type="string"),
    }
    if manifest.scene is not None:
        topics[SNAPSHOTS] = _json("rtsim.Snapshot", **when, seed="integer", data="string")
    if manifest.models:
        topics[STATE] = _protobuf("rtsim", "State", {model.name: _state(model) for model in manifest.models})
        topics[CONTACTS] = _protobuf("rtsim", "Contacts", _CONTACT, list_of="points")
    for word, robot in zip(identifiers(each.name for each in manifest.robots), manifest.robots, strict=True):
        package = f"rtsim.robots.{word}"
        topics[robot.topic("sensors")] = _protobuf(package, "Sensors", _sensors(robot))
        topics[robot.topic("commands")] = _protobuf(package, "Command", _commands(robot))
        topics[robot.topic("overruled")] = topics[robot.topic("commands")]
        topics[robot.topic("answers")] = _protobuf(package, "Answer", {"seq": INTEGER})
    return topics
