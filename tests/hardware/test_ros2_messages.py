"""rtsim's CDR, against the DDS binding's own serializer and against damaged bytes."""

import struct
from contextlib import suppress

import numpy as np
import pytest
from cyclonedds.idl import Endianness
from hypothesis import given, settings
from hypothesis import strategies as st

from rtsim.hardware.ros2 import cdr, messages

NAMES = st.lists(st.text("a_/é関", max_size=9), max_size=4)
ARRAYS = st.tuples(*[st.lists(st.floats(allow_nan=False), max_size=4)] * 3)
IDL = messages.JOINT_STATE.idl
GOOD = cdr.encode_joint_state(5, ("hip", "knee"), (np.ones(2), None, np.ones(2)))


@settings(max_examples=60, derandomize=True)
@given(st.integers(0, 2**31 * 10**9 - 1), NAMES, ARRAYS, st.sampled_from(Endianness))
def test_a_joint_state_is_what_the_binding_reads_and_writes(nanoseconds, names, arrays, order):
    theirs = IDL.__idl__.deserialize(
        cdr.encode_joint_state(nanoseconds, tuple(names), list(map(np.array, arrays)))
    )
    assert (theirs.header.stamp.sec, theirs.header.stamp.nanosec) == divmod(nanoseconds, 10**9)
    assert (theirs.name, theirs.position, theirs.velocity, theirs.effort) == (names, *arrays)
    theirs.header.frame_id = "".join(names)
    ours = cdr.decode_joint_state(IDL.__idl__.serialize(theirs, endianness=order, use_version_2=False))
    assert (ours.nanoseconds, ours.names) == (nanoseconds, tuple(names))
    assert tuple(array.tolist() for array in ours.arrays) == arrays


@pytest.mark.parametrize("kind", messages.SENSORS)
@pytest.mark.parametrize("frame", ["", "a", "link", "a_long_link"])
def test_a_sensors_message_is_what_the_binding_reads_and_writes(kind, frame):
    message = messages.SENSORS[kind]
    numbers, idl = np.arange(float(message.size)), message.type.idl.__idl__
    theirs = idl.deserialize(cdr.encode_stamped(7, (frame,) * message.frames, numbers))
    assert (theirs.header.frame_id, theirs.header.stamp.nanosec) == (frame, 7)
    data = idl.serialize(theirs, use_version_2=False)
    assert cdr.decode_stamped(data, message.frames, message.size).tolist() == numbers.tolist()


def test_a_cut_a_huge_and_a_foreign_message_are_refused_and_padding_is_not():
    assert cdr.decode_joint_state(GOOD + bytes(8)).names == ("hip", "knee")
    endless = GOOD[:20] + struct.pack("<I", 2**32 - 1) + GOOD[24:]
    huge = cdr.encode_joint_state(0, (), (np.zeros(cdr.MAX_BYTES // 8), None, None))
    for data in (
        *(GOOD[:end] for end in range(len(GOOD))),
        b"\0\7" + GOOD[2:],
        endless,
        huge,
    ):
        with pytest.raises(cdr.MalformedError):
            cdr.decode_joint_state(data)


def test_damaged_bytes_give_a_message_or_a_refusal_and_nothing_else():
    random, outcomes = np.random.default_rng(0), 0
    for _ in range(5000):
        data = np.frombuffer(GOOD + random.bytes(random.integers(9)), np.uint8).copy()
        places = random.integers(len(data), size=random.integers(1, 5))
        data[places] = random.choice([0, 1, 2, 8, 127, 255], len(places))
        with suppress(cdr.MalformedError):
            assert len(cdr.decode_stamped(data.tobytes(), 2, 6)) == 6
        with suppress(cdr.MalformedError):
            message = cdr.decode_joint_state(data.tobytes())
            assert sum(array.nbytes for array in message.arrays) + 5 * len(message.names) < len(data)
            outcomes += 1
    assert 500 < outcomes < 4900
