"""Logs as people save them give the numbers of a clean one, or a message that names the cause."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recording_support import record, sled_scene
from scenes import joint, limit, link, robot_of, write_scene

import rtsim
from rtsim.recording import read
from rtsim.scene.loading import load_scene
from rtsim.workflows.logs.headers import column_of
from rtsim.workflows.logs.log import LogOptions
from rtsim.workflows.logs.reading import read_log

TIME = np.arange(200) * 0.01
Q = np.column_stack([np.sin(3 * TIME), 0.5 * np.cos(2 * TIME)])
DQ = np.column_stack([3 * np.cos(3 * TIME), -np.sin(2 * TIME)])
TAU = 2 * Q + 1
HEAD = ["time", "q.hip", "q.knee", "dq.hip", "dq.knee", "tau.hip", "tau.knee"]
ROWS = np.column_stack([TIME, Q, DQ, TAU])
DEGREES = ROWS * [1, *[180 / np.pi] * 4, 1, 1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("logs")


@pytest.fixture(scope="module")
def leg(folder):
    hinge = {"kind": "revolute", "extra": limit(-2, 2)}
    urdf = robot_of(*map(link, "abc"), joint("hip", "a", "b", **hinge), joint("knee", "b", "c", **hinge))
    return load_scene(write_scene(folder, urdf, robot=[{"name": "leg", "urdf": "robot.urdf"}])).models[0]


def text_of(head=HEAD, rows=ROWS, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in [head, *rows.tolist()])


def from_text(folder, text, model=None, **options):
    (folder / "log.csv").write_bytes(text.encode())
    return read_log(folder / "log.csv", model, LogOptions(**options))


def assert_clean(log):
    assert log.joints == ["hip", "knee"]
    np.testing.assert_allclose(np.column_stack([log.time, log.q, log.dq, log.tau]), ROWS, atol=1e-6)


def named(*patterns, time="t", joints=("hip", "knee")):
    return [time, *(pattern.format(name) for pattern in patterns for name in joints)]


FORMS = {
    "decimal commas": text_of(separator=";").replace("0.", "0,").replace("1.", "1,").replace("2.", "2,"),
    "title": "\ufeffTime trial, leg 2\r\n\r\n" + text_of().replace("\n", "\r\n,,,\r\n"),
    "numpy": "# " + text_of(separator="  "),
    "suffixes": text_of(named("{}_pos", "{} Velocity", "/joint_states/{}/effort", time="__time")),
    "units": text_of(named("q_{} [deg]", "vel_{} (deg/s)", "torque_{} (N·m)", time="Time (s)"), DEGREES),
    "row of units": text_of(rows=DEGREES).replace("\n", "\ns,deg,deg,deg/s,deg/s,Nm,Nm\n", 1),
    "epoch": text_of(["time_ms", *HEAD[1:]], ROWS * [1000, *[1] * 6] + [1.7e12, *[0] * 6]),
    "cut short": text_of() + "2.0,0.1",
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("has_scene", [False, True])
def test_a_file_as_people_save_it_reads_as_a_clean_one(folder, leg, form, has_scene):
    assert_clean(from_text(folder, FORMS[form], leg if has_scene else None))


@settings(max_examples=15)
@given(st.permutations(range(7)), st.sampled_from([",", ";", "\t", ", ", "|"]))
def test_the_order_of_columns_and_the_separator_do_not_matter(folder, leg, order, separator):
    assert_clean(from_text(folder, text_of([HEAD[i] for i in order], ROWS[:, order], separator), leg))


def test_a_joints_name_may_be_written_as_words():
    assert column_of("Left Knee Torque", ["knee", "left_knee"]).key == ("tau", "left_knee")


def test_numbered_and_renamed_columns(folder, leg):
    assert_clean(from_text(folder, text_of(named("q{}", "dq{}", "tau{}", joints="12")), leg))
    columns = dict(zip("ABCDEFG", HEAD, strict=True))
    assert_clean(from_text(folder, text_of(list(columns)), leg, columns=columns))


@pytest.mark.parametrize(
    ("text", "cause", "cure"),
    [
        (text_of(rows=DEGREES), "degrees", {"angle_unit": "deg"}),
        (text_of(rows=ROWS * [1000, *[1] * 6]), "milliseconds", {"time_unit": "ms"}),
        (text_of(rows=ROWS * [1, 1, 1, 57.3, 57.3, 1, 1]), "is dq in degrees", None),
        (text_of(rows=ROWS[[0, 1, 3, 2, 4]]), "line 5: the time goes back", None),
        (text_of(rows=ROWS.round(1)), "more digits", None),
        (text_of().replace("\n0.02,", "\n0.02x,"), "line 4: '0.02x' in the column 'time'", None),
        (text_of().replace("\n0.02,", "\n#DIV/0!,"), "line 4: '#DIV/0!' in the column 'time'", None),
        (text_of().replace("\n0.02,", "\n#N/A,"), "line 4 has no time", None),
        (text_of().replace("\n0.02,", "\n0,02,"), "line 4 has 8 cells", None),
        (text_of().replace("tau.knee", "pos_knee"), "both stand for q.knee", None),
        (text_of().replace("tau.knee", "volts"), "tau for some, but not for knee", None),
        (text_of().replace("tau.knee", "tau.knee [A]"), "the unit 'A'", None),
        (text_of(list("ABCDEFG")), "--column", None),
        (text_of(named("q.{}", "dq.{}", "tau.{}", joints="ab")), "the scene's are hip, knee", None),
        (text_of(rows=ROWS[:0]), "fewer than two rows", None),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_what_is_ambiguous_or_wrong_is_named(folder, leg, text, cause, cure):
    with pytest.raises(rtsim.Error, match=cause):
        from_text(folder, text, leg)
    if cure:
        assert_clean(from_text(folder, text, leg, **cure))


def test_speeds_that_were_left_at_zero_come_from_the_positions(folder, leg):
    log = from_text(folder, text_of(rows=ROWS * [1, 1, 1, 0, 0, 1, 1]), leg)
    np.testing.assert_allclose(log.speeds()[1:-1], DQ[1:-1], atol=1e-3)


def test_holes_are_bridged_gaps_are_not_and_commands_hold(folder, leg):
    rows = np.column_stack([TIME, Q, Q + 1])
    rows[10, 2] = rows[100:150, 2] = rows[1::2, 3:] = np.nan
    log = from_text(folder, text_of(named("q.{}", "command.q.{}"), rows).replace("nan", ""), leg)
    assert log.stretches == [slice(0, 100), slice(100, 150)] and log.time[100] == 1.5
    np.testing.assert_allclose(log.q[:100], Q[:100], atol=1e-3)
    np.testing.assert_allclose(log.speeds()[101:-1], DQ[151:-1], atol=1e-3)
    assert log.commands.at(TIME[3:4])[0].tolist() == [[0, 0], list(Q[2] + 1), [0, 0], [100, 100], [2, 2]]


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
def test_a_bag_is_read_by_name_on_the_clock_of_its_stamps(tmp_path, leg, storage):
    rosbag2, typesys = pytest.importorskip("rosbags.rosbag2"), pytest.importorskip("rosbags.typesys")
    store, kind = typesys.get_typestore(typesys.Stores.LATEST), "sensor_msgs/msg/JointState"

    def message(stamp, order, *fields):
        stamp = store.types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
        header, names = store.types["std_msgs/msg/Header"](stamp, ""), [("hip", "knee")[i] for i in order]
        fields = [np.zeros(0) if each is None else each[order] for each in fields]
        return store.serialize_cdr(store.types[kind](header, names, *fields), kind)

    with rosbag2.Writer(tmp_path / "bag", version=9, storage_plugin=rosbag2.StoragePlugin[storage]) as bag:
        states = bag.add_connection("/joint_states", kind, typestore=store)
        commands = bag.add_connection("/robot_joint_commands", kind, typestore=store)
        for row in range(len(TIME)):
            stamp, receipt = 5 * 10**9 + row * 10**7, 17 * 10**17 + row * 10**7
            order = [row % 2, 1 - row % 2]
            bag.write(
                states, receipt + 10**6 * (row % 7 == 0), message(stamp, order, Q[row], DQ[row], TAU[row])
            )
            bag.write(commands, receipt + 2 * 10**6, message(0, order, None, None, TAU[row]))
    (file,) = (path for path in (tmp_path / "bag").iterdir() if path.suffix != ".yaml")
    for path in (tmp_path / "bag", file):
        assert_clean(log := read_log(path, leg))
        np.testing.assert_allclose(log.commands.time, TIME + 0.002, atol=1e-6)
        assert (log.commands.rows[:, 0] == TAU).all() and not log.commands.rows[:, 1:].any()
    assert read_log(file, leg, LogOptions(columns={"knee": ""})).joints == ["hip"]
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(rtsim.Error, match="cannot read it as a ROS 2 bag"):
        read_log(tmp_path / "bag")


def test_a_recording_has_its_commands_when_they_were_sent(tmp_path):
    record(sled_scene(tmp_path, {"link": {"command": {"delay": 0.004}}}), tmp_path / "run.mcap", 0.1)
    log, run = read_log(tmp_path / "run.mcap"), read(tmp_path / "run.mcap")
    assert (log.q == run.sensors["sled"]["q"]).all()
    assert (log.vectors["imu.gyro"] == run.sensors["sled"]["imu"][:, 4:7]).all()
    np.testing.assert_allclose(log.commands.time, run.commands["sled"]["time"] - 0.004, atol=1e-12)


def test_a_released_recording_of_hardware_is_a_log():
    log = read_log(Path(__file__).parents[1] / "released/hardware-1.mcap")
    assert log.q.shape == log.tau.shape == (len(log.time), len(log.joints)) and "position" not in log.vectors
