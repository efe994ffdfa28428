"""Unitree's messages, against the vendor's own bytes and against the DDS binding's serializer."""

import json

import numpy as np
import pytest
from cyclonedds.idl import IdlStruct
from hypothesis import given, settings
from hypothesis import strategies as st

from rtsim.hardware import dds
from rtsim.hardware.unitree import messages
from rtsim.hardware.unitree.messages import Message, crc

KINDS = {
    "hg LowCmd": messages.HG_COMMAND,
    "hg LowState": messages.HG_STATE,
    "go LowCmd": messages.GO_COMMAND,
    "go LowState": messages.GO_STATE,
}


def plain(value):
    if value.dtype.names and not value.shape:
        return {name: plain(value[name]) for name in value.dtype.names}
    return [plain(item) for item in value] if value.shape else value.item()


def fill(target, fields):
    for name, value in fields.items():
        if isinstance(value, dict):
            fill(target[name], value)
        elif isinstance(value, list) and isinstance(value[0], dict):
            for item, item_fields in zip(target[name], value, strict=True):
                fill(item, item_fields)
        else:
            target[name] = value


def test_the_vendors_ten_messages_encode_and_decode_byte_for_byte(unitree):
    vectors = json.loads((unitree / "vectors.json").read_text())["vectors"]
    assert len(vectors) == 10
    for vector in vectors:
        kind, wire = KINDS[f"{vector['family']} {vector['type']}"], bytes.fromhex(vector["cdr_hex"])
        assert kind.metadata["name"].replace(".", "::") == vector["type_name"]
        sent, received = Message(kind), Message(kind)
        fill(sent.fields, vector["fields"] | {"crc": 0})
        assert sent.encode() == wire
        assert sent.image.hex() == vector["struct_hex"]
        assert received.decode(wire) and received.has_valid_crc()
        assert plain(received.fields) == vector["fields"]


@pytest.mark.parametrize(
    ("name", "size", "crc_of_zeros", "type_hash"),
    [
        ("hg LowCmd", 1004, 0xFE172F9F, "6569fc15f0d47aa8600b9e91fbbc"),
        ("hg LowState", 2092, 0xD64BB04A, "2f38296b52aa0230b92d378b1e39"),
        ("go LowCmd", 812, 0x4B5A4880, "832876ceec9737d69f6ed62a3f63"),
        ("go LowState", 1180, 0x85F11EA6, "853a99e23d0daa1610b65c526b40"),
    ],
)
def test_size_crc_and_type_hash_are_the_vendors(name, size, crc_of_zeros, type_hash):
    wire = Message(KINDS[name]).encode()
    assert (len(wire), int.from_bytes(wire[-4:], "little")) == (size, crc_of_zeros)
    idl = dds.raw_type(KINDS[name]).__idl__
    idl.populate()
    idl.fill_type_data()
    assert idl._xt_bytedata[0][21:35].hex() == type_hash


@given(st.lists(st.integers(0, 2**32 - 1), max_size=8))
def test_the_crc_equals_the_division_done_bit_by_bit(words):
    expected = 0xFFFFFFFF
    for word in words:
        expected ^= word
        for _ in range(32):
            expected = (expected << 1 ^ (0x04C11DB7 if expected >> 31 else 0)) & 0xFFFFFFFF
    assert crc(np.array(words, "<u4").tobytes()) == expected


def randomize(target, random):
    for name in target.dtype.names:
        member = target.dtype[name].base
        if member.names:
            randomize(target[name], random)
        else:
            target[name] = random.integers(1, 120, np.shape(target[name])).astype(member)


def attributes(value):
    if isinstance(value, IdlStruct):
        return {name: attributes(item) for name, item in vars(value).items()}
    return [attributes(item) for item in value] if isinstance(value, list | bytes) else value


@pytest.mark.parametrize("name", KINDS)
@settings(max_examples=5)
@given(st.integers(0, 2**32))
def test_the_bindings_own_decoder_reads_the_same_fields(name, seed):
    message = Message(KINDS[name])
    randomize(message.fields, np.random.default_rng(seed))
    wire = message.encode()
    assert attributes(dds.raw_type(KINDS[name]).__idl__.deserialize(wire)) == plain(message.fields)


@pytest.mark.parametrize("name", KINDS)
def test_a_damaged_message_is_noticed(name):
    message = Message(KINDS[name])
    wire = message.encode()
    for other in (b"", wire[:-4], wire + bytes(8), b"\0\7" + wire[2:], b"\0\0" + wire[2:]):
        assert not message.decode(other)
    assert message.decode(
        wire[:-9] + b"\1" + wire[-8:] if name.startswith("hg") else wire[:4] + b"\1" + wire[5:]
    )
    assert not message.has_valid_crc()


@pytest.mark.parametrize(
    ("kind", "type_hash"),
    [
        (messages.SPORT_STATE, "9fa6ccdc5cafdeaab8a762e31044"),
        (messages.WIRELESS_CONTROLLER, "d8dc69fff5d75961cd0e3fc049cb"),
        (messages.HG_IMU, "fc687176651206558473df442280"),
        (messages.HG_BATTERY, "4b98d809a63f63c7cb31a818506b"),
    ],
)
def test_the_other_topics_have_the_vendors_types(kind, type_hash):
    """The hashes are those of unitree_sdk2_python on cyclonedds 0.10.2."""
    message, idl = Message(kind), dds.raw_type(kind).__idl__
    idl.fill_type_data()
    assert idl._xt_bytedata[0][21:35].hex() == type_hash
    randomize(message.fields, np.random.default_rng(0))
    assert attributes(idl.deserialize(message.pack())) == plain(message.fields)
