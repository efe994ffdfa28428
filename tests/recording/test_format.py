"""What is in a recording, as other tools and later versions see it."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.records import Footer, SummaryOffset
from mcap.stream_reader import StreamReader
from mcap.writer import Writer
from recording_support import record, replayed, rewrite, sled_scene, swing
from scenes import BRICK, G, write_scene

import rtsim
from rtsim.recording import read, writer
from rtsim.recording.codec import Codec, identifiers, schema
from rtsim.recording.topics import Topic
from rtsim.tick.ring import Ring, shared_memory

KEPT = Path(__file__).parents[1] / "released" / "format-1.mcap"


@pytest.fixture(scope="module")
def sled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sled")
    scene = sled_scene(folder)
    report = record(scene, folder / "run.mcap", 0.3, lambda seq, n: None if seq % 5 else swing(seq, n))
    return folder / "run.mcap", scene, report


def message_class(definition, name):
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(definition).file:
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def test_the_arrays_are_what_the_python_api_shows_on_every_tick(sled):
    path, scene, report = sled
    run, sim = read(path), rtsim.Simulation.from_file(scene)
    robot, state, sensors = sim["sled"], run.state["sled"], run.sensors["sled"]
    assert report["recording"] == {"files": [str(path)], "ticks": 301, "lost": 0, "failures": []}
    assert run.joints == {"sled": ["yaw", "wrist"]}
    assert run.commands["sled"]["tick"].tolist() == list(range(0, 300, 5))
    assert run.commands["sled"]["q"][7].tolist() == swing(35, 2)[1].tolist()
    for tick in range(301):
        assert state["time"][tick] == sim.time
        for key in ("position", "orientation", "velocity", "angular_velocity", "contact_force", "q", "dq"):
            assert state[key][tick].tolist() == getattr(robot, key).tolist(), (tick, key)
        assert sensors["imu"][tick].tolist() == np.concatenate(robot.imu("imu")).tolist()
        assert sensors["wrench"][tick].tolist() == robot.wrench("wrist").tolist()
        if tick % 5 == 0:
            robot.command(q=swing(tick, 2)[1], kp=20, kd=1)
        sim.step()


def test_a_span_of_time_is_read_alone(sled):
    assert read(sled[0], 0.1, 0.2).timing["tick"].tolist() == list(range(100, 201))
    assert read(sled[0], 5, 6).sensors["sled"]["q"].shape == (0, 2)


def test_any_mcap_and_protobuf_library_reads_it_by_name(sled):
    run, seen = read(sled[0]), {}
    with sled[0].open("rb") as file:
        for definition, channel, message in make_reader(file, validate_crcs=True).iter_messages():
            assert (definition.encoding, channel.message_encoding) in (
                ("protobuf",) * 2,
                ("jsonschema", "json"),
            )
            if definition.encoding == "jsonschema":
                assert json.loads(definition.data)["type"] == "object"
                assert json.loads(message.data)["episode"] == 0
            elif message.log_time == 250_000_000:
                seen[channel.topic] = message_class(definition.data, definition.name).FromString(message.data)
                assert seen[channel.topic].SerializeToString() == message.data
    sensors = seen["/sled/sensors"]
    assert (sensors.seq, sensors.mode) == (250, 1)
    assert sensors.q.wrist == run.sensors["sled"]["q"][250, 1] != 0
    assert sensors.imu.imu.accel.z == run.sensors["sled"]["imu"][250, 9]
    assert seen["/sled/commands"].kp.yaw == 20
    assert seen["/state"].sled.orientation.z == run.state["sled"]["orientation"][250, 3] != 0
    assert sum(point.force.z for point in seen["/contacts"].points) == pytest.approx(3.7 * G, rel=1e-3)


def test_contacts_are_where_and_what_statics_says(tmp_path):
    lid = {"name": "lid", "sphere": 0.05, "mass": 2.0, "position": [1.03, 0, 0.1]}
    scene = write_scene(tmp_path, ground={}, object=[BRICK | {"position": [1, 0, 0.025]}, lid])
    record(scene, tmp_path / "run.mcap", 0.05)
    points = read(tmp_path / "run.mcap", 0.05, 0.05).contacts
    floor = points["other_model"] == -1
    assert points["force"][floor].sum(axis=0) == pytest.approx([0, 0, 3 * G], abs=1e-3)
    weights = points["force"][floor, 2]
    assert weights @ points["position"][floor] / weights.sum() == pytest.approx([1.02, 0, 0], abs=1e-4)
    ((position,), (force,), (model,)) = (points[key][~floor] for key in ("position", "force", "model"))
    assert position == pytest.approx([1.03, 0, 0.05], abs=1e-4)
    assert force == pytest.approx([0, 0, 2 * G if model == 1 else -2 * G], abs=1e-3)


@settings(max_examples=40)
@given(st.lists(st.text(max_size=6), min_size=1, max_size=20, unique=True), st.data())
def test_any_names_and_numbers_pass_through_protobuf(names, data):
    values = np.array([data.draw(st.lists(st.floats(), min_size=len(names), max_size=len(names)))])
    definition = schema("rtsim", "Test", {"q": dict.fromkeys(names, "<f8")})
    encoded = Codec(definition).encode({("q",): values}, 1)
    message = message_class(definition, "rtsim.Test").FromString(encoded)
    np.testing.assert_array_equal([getattr(message.q, word) for word in identifiers(names)], values[0])
    assert Codec(definition).decode([encoded])["q",].tobytes() == values.tobytes()


@settings(max_examples=40)
@given(st.lists(st.binary(max_size=90) | st.none(), max_size=60))
def test_the_ring_gives_back_in_order_all_that_it_took(steps):
    with open(shared_memory(128 + 256), "rb") as memory:  # noqa: PTH123
        writer, reader = Ring(memory.fileno()), Ring(memory.fileno())
    held = []
    for payload in [*steps, None]:
        if payload is None:
            assert list(reader.take()) == held
            held = []
        elif writer.put(1, len(held), payload):
            held.append((1, len(held), payload))
        else:  # no record wraps, which wastes less than its own length
            assert sum(len(each) + 31 for _, _, each in held) + 2 * 112 > 256


def test_a_recording_of_format_1_opens_for_ever(tmp_path):
    """Never make this file again: a new format gets a file of its own."""
    run = read(shutil.copy(KEPT, tmp_path))
    ticks = np.arange(21)
    assert (run.dt, run.joints) == (0.001, {"wheel": ["axle"], "ball": []})
    assert run.commands["wheel"]["tick"].tolist() == [0, 10]
    assert run.commands["wheel"]["tau"].tolist() == [[2.0], [2.0]]
    assert run.sensors["wheel"]["dq"][:, 0] == pytest.approx(2 * 0.001 * ticks)
    assert run.sensors["wheel"]["imu"][-1, 9] == pytest.approx(G)
    assert run.state["wheel"]["q"][:, 0] == pytest.approx(1e-6 * ticks * (ticks + 1))
    assert run.contacts["force"][-1] == pytest.approx([0, 0, G])
    assert [event["event"] for event in run.events] == ["episode", "end"]
    # Another CPU or release may round otherwise.
    again = replayed(KEPT)
    assert again.steps == 20
    assert again.backend.sim["wheel"].q == pytest.approx([420e-6], rel=1e-12)


def test_what_is_not_a_recording_is_refused(sled, tmp_path):
    path, whole = tmp_path / "bad.mcap", sled[0].read_bytes()
    middle = len(whole) // 2
    for content, cause in (
        (b"", "not an MCAP file"),
        (b"dt = 0.001\n", "not an MCAP file"),
        (whole[:8], "not a recording that rtsim wrote"),
        (whole[:middle] + bytes(64) + whole[middle + 64 :], "damaged"),
        (rewrite(sled[0], path, format="3").read_bytes(), "format 3"),
    ):
        path.write_bytes(content)
        with pytest.raises(rtsim.Error, match=cause):
            read(path)
    with pytest.raises(rtsim.Error, match="No such file"):
        read(tmp_path / "missing.mcap")


@settings(max_examples=150)
@given(st.integers(0, KEPT.stat().st_size - 1), st.integers(0, 255), st.booleans())
def test_a_damaged_recording_raises_only_rtsims_errors(tmp_path, place, byte, cut):
    content = bytearray(KEPT.read_bytes())
    content[place : None if cut else place + 1] = [byte]
    (tmp_path / "bad.mcap").write_bytes(content)
    try:
        run = read(tmp_path / "bad.mcap")
    except rtsim.Error as error:
        assert "bad.mcap" in str(error)
    else:
        assert run.timing["tick"].tolist() in ([], list(range(21)))


def test_the_file_has_the_records_that_the_mcap_library_would_write(monkeypatch):
    topics, draw = {name: Topic("json", name, "jsonschema", b"{}") for name in "ab"}, np.random.default_rng(0)
    monkeypatch.setattr(writer, "_LEVEL", 3)
    ours, theirs = io.BytesIO(), io.BytesIO()
    own, library = writer.Writer(ours.write, "it", topics), Writer(theirs, chunk_size=1 << 40)
    library.start(library="it")
    library.add_metadata("m", {"k": "v"}), own.add_metadata("m", {"k": "v"})
    library.add_attachment(0, 0, "f", "text/plain", b"x"), own.add_attachment("f", "text/plain", b"x")
    for number in [library.register_schema(name, "jsonschema", b"{}") for name in topics]:
        library.register_channel("ab"[number - 1], "json", number)
    for chunk in range(3):
        for batch in range(2):
            channels, times = (
                np.array([1, 2, *draw.integers(1, 3, 20)]),
                np.arange(22) + 100 * chunk + 30 * batch,
            )
            payloads, order = (
                [draw.bytes(size) + b"\0" for size in draw.integers(0, 9, 22)],
                draw.permutation(22),
            )
            own.add(writer.lay_out(channels[order], times[order], [payloads[each] for each in order]))
            for channel, time, payload in zip(channels.tolist(), times.tolist(), payloads, strict=True):
                library.add_message(channel, time, payload, time)
        own.flush(), library.flush()
    own.finish(), library.finish()

    def records_of(file):
        found = StreamReader(io.BytesIO(file.getvalue()), emit_chunks=True, validate_crcs=True).records
        return sorted(repr(each) for each in found if not isinstance(each, Footer | SummaryOffset))

    assert records_of(ours) == records_of(theirs)
    summary = make_reader(io.BytesIO(ours.getvalue()), validate_crcs=True).get_summary()
    assert (summary.statistics.message_count, len(summary.chunk_indexes)) == (132, 3)
