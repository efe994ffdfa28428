"""Whatever bytes arrive, decoding gives a packet or a PacketError."""

import math

import msgpack
import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from wire_support import FakeRobot, pack

from rtsim.protocol import packets
from rtsim.server.unpacking import Unpacker

seeded = settings(derandomize=True, max_examples=200, deadline=None, suppress_health_check=list(HealthCheck))

ROWS = ["tau", "q", "dq", "kp", "kd"]
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text() | st.binary(), inner, max_size=3),
    max_leaves=5,
)
maps = st.fixed_dictionaries(
    {"type": st.sampled_from(["hello", "command", "bye", "ping", "sensor"])},
    optional=dict.fromkeys(["seq", "protocol", "period", "name", "id", "other", *ROWS], values),
)
VALID = msgpack.packb({"seq": 3, "q": pack(1, 2), "extra": {"a": ["b", 1.5]}, "type": "command"})
damaged = st.builds(
    lambda at, byte: VALID[:at] + byte + VALID[at + 1 :], st.integers(0, len(VALID)), st.binary(max_size=2)
)


@seeded
@given(st.binary() | damaged | values.map(msgpack.packb) | maps.map(msgpack.packb))
def test_any_bytes_decode_or_are_refused(data):
    try:
        packet = packets.decode_from_controller(data)
    except packets.PacketError as error:
        assert msgpack.unpackb(packets.encode(packets.Refusal(error.code, str(error))))["code"] == "malformed"
    else:
        assert isinstance(packet, packets.FromController)


@seeded
@given(st.dictionaries(st.sampled_from(ROWS), st.lists(st.floats(), min_size=1, max_size=3)))
def test_a_command_passes_exactly_when_the_rules_say(arrays):
    valid = (
        all(len(row) == 2 and all(map(math.isfinite, row)) for row in arrays.values())
        and all(gain >= 0 for gain in arrays.get("kp", []) + arrays.get("kd", []))
        and ("kp" not in arrays or "q" in arrays)
    )
    data = msgpack.packb({name: pack(*row) for name, row in arrays.items()} | {"seq": 0, "type": "command"})
    try:
        rows = Unpacker(FakeRobot().description)(packets.decode_from_controller(data))
    except packets.PacketError:
        assert not valid
    else:
        assert valid
        assert np.array_equal(rows, [arrays.get(name, [0, 0]) for name in ROWS])
