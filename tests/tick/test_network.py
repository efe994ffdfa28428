"""Delay, jitter, loss and reordering between a robot and its controller, and faults of the link."""

import ctypes
import itertools
import math
import random
import shlex
import statistics
import time
import tracemalloc

import numba
import numpy as np
import pytest
from cli_support import REAL, Command
from controller_helpers import g1_scene_file, g1_settings
from hypothesis import given
from hypothesis import strategies as st
from tick_twins import Direction
from wire_scenes import converse, sensors_in, serving_scene, wheel_scene
from wire_support import DT, pack, unpack

import rtsim
from rtsim.base.errors import FileError
from rtsim.compiler.jit import EXACT_OPTIONS
from rtsim.compiler.records import Array, numba_type
from rtsim.scene.description import warn_of_no_server
from rtsim.scene.faults.network import SensorLoss
from rtsim.scene.loading import load_scene
from rtsim.scene.network import DirectionSpec, NetworkSpec
from rtsim.scene.schedule import Schedule, Timed
from rtsim.tick.compiled import network as compiled
from rtsim.tick.mirror import memory_of
from rtsim.tick.network import Network

EVERYTHING = """
[robot.link]
sensor = { delay = 0.002, jitter = 0.003, loss = 0.1, burst = 0.003, reorder = 0.1 }
command = { delay = 0.001, jitter = 0.002, loss = 0.1, reorder = 0.1 }
[[fault]]
kind = "sensor-loss"
duration = 0.01
mean_interval = 0.05
"""


def fault(kind, **keys):
    return f'[[fault]]\nkind = "{kind}"\n' + "".join(f"{key} = {value!r}\n" for key, value in keys.items())


def echo_seq(sensor):
    return {"tau": pack(sensor["seq"])}


def in_lockstep(folder, text, duration, answer=echo_seq, top=""):
    with serving_scene(wheel_scene(folder, text, top), lockstep=True, duration=duration) as run:
        return converse(run, answer), run.join()


@numba.njit(**EXACT_OPTIONS)
def _carry(networks, first, end, period, burst, trips):
    way, count = networks[0].sensor, 0
    for tick in range(first, end):
        compiled.advance(way, tick)
        for _ in range(burst * (tick % period == 0)):
            if not compiled.loses_next(way):
                compiled.send(way).seq = tick
        while compiled.has_arrival(way):
            trips[count, 0], trips[count, 1] = compiled.take(way).seq, tick
            count += 1
    return count


def carry(ticks, period=1, seed="s", burst_size=1, outages=(), **spec):
    """Send each tick's number through a channel. Return it, and the pairs of sending and arrival tick."""
    network = Network(NetworkSpec(sensor=DirectionSpec(**spec)), outages, DT, seed)
    kinds = numba_type(Array[compiled.Network]), *[numba.int64] * 4, numba.int64[:, ::1]
    run, room, trips = _carry.compile(kinds), np.zeros((2000, 2), np.int64), []
    records = memory_of(network.record).view(f"V{len(memory_of(network.record))}")
    for first in range(0, ticks, 500):
        for address, data in network.plan(first):
            ctypes.memmove(address, data, len(data))
        count = run(records, first, min(first + 500, ticks), period, burst_size, room)
        trips += map(tuple, room[:count].tolist())
    return network.record.sensor, trips


@pytest.mark.parametrize("seed", range(30))
def test_the_compiled_link_agrees_with_its_twin(seed):
    draw = random.Random(seed)
    spec = {key: draw.choice([0, 1, 7]) * DT for key in ("delay", "jitter")}
    spec |= {"loss": draw.choice([0, 0.2]), "reorder": draw.choice([0, 0.3])}
    spec |= {"burst": draw.choice([0, 4 * DT]) * bool(spec["loss"])}
    faults = [
        SensorLoss(robot="bot", duration=0.02, mean_interval=0.2),
        SensorLoss(robot="bot", start=1.9, duration=0.3),
    ]

    def outages():
        return [(fault, Schedule(fault, DT, seed, index)) for index, fault in enumerate(faults[: seed % 3])]

    twin, expected = (
        Direction(DirectionSpec(**spec), [each for _, each in outages()], DT, f"{seed}/sensor"),
        [],
    )
    for tick in range(5000):
        twin.advance(tick)
        if not twin.loses_next():
            twin.put(tick)
        while twin.has_arrival:
            expected.append((twin.take(), tick))
    channel, trips = carry(5000, seed=str(seed), outages=outages(), **spec)
    assert (trips, channel.lost, channel.reordered) == (expected, twin.lost, twin.reordered)


@pytest.mark.parametrize(("sensor", "command"), [(0, 0), (3, 0), (0, 5), (2, 7)])
def test_delays_are_whole_ticks(tmp_path, sensor, command):
    text = f"link = {{ sensor.delay = {sensor * DT}, command.delay = {command * DT} }}"
    with serving_scene(wheel_scene(tmp_path, text), lockstep=True, duration=0.04) as run:
        ages = []
        heard = converse(
            run, lambda packet: ages.append(run.loop.statistics.ticks - packet["seq"]) or echo_seq(packet)
        )
    assert ages == [0] + [sensor] * (39 - sensor)
    for packet in heard[1:]:
        acting = max(packet["seq"] - 1 - sensor - command, 0)
        assert (packet["ack"], unpack(packet["tau"]), packet["time"]) == (
            acting,
            [acting],
            packet["seq"] * DT,
        )


def test_jitter_is_uniform_in_whole_ticks():
    _, trips = carry(200_000, period=10, delay=0.002, jitter=0.004)
    delays = [arrival - sent for sent, arrival in trips]
    assert set(delays) == {2, 3, 4, 5, 6}
    assert [delays.count(each) / len(delays) for each in range(2, 7)] == pytest.approx([0.2] * 5, abs=0.012)


@pytest.mark.parametrize(("burst", "mean_run"), [(0.0, 1 / 0.8), (0.001, 1.0), (0.02, 20.0)])
def test_loss_has_its_share_and_its_length_of_burst(burst, mean_run):
    channel, trips = carry(200_000, loss=0.2, burst=burst)
    runs = [b - a - 1 for (a, _), (b, _) in itertools.pairwise(trips) if b - a > 1]
    assert channel.lost / 200_000 == pytest.approx(0.2, abs=0.016 if burst > DT else 0.004)
    assert statistics.mean(runs) == pytest.approx(mean_run, rel=4 / math.sqrt(len(runs)))


def test_a_reordered_packet_arrives_one_tick_after_its_successor():
    channel, trips = carry(100_000, period=5, reorder=0.1)
    late = [(sent, arrival) for sent, arrival in trips if sent != arrival]
    assert {arrival - sent for sent, arrival in late} == {6}
    assert len(late) == channel.reordered == pytest.approx(20_000 * 0.1 / 1.1, rel=0.08)


@given(
    st.integers(0, 9), st.integers(0, 9), st.floats(0, 0.9), st.floats(0, 0.9), st.integers(1, 4), st.text()
)
def test_no_packet_is_early_doubled_or_lost_uncounted(delay, jitter, loss, reorder, period, seed):
    channel, trips = carry(
        240, period, seed, delay=delay * DT, jitter=jitter * DT, loss=loss, reorder=reorder
    )
    order = [sent for sent, _ in trips]
    assert len(set(order)) == len(order)
    assert all(arrival - sent >= delay for sent, arrival in trips)
    assert 0 <= 240 // period - channel.lost - len(trips) <= delay + jitter + 2
    if not reorder:
        assert order == sorted(order)
        assert all(arrival - sent <= delay + jitter for sent, arrival in trips)


def test_a_flood_cannot_fill_the_link():
    channel, _ = carry(1, burst_size=10_000, delay=0.01)
    assert channel.lost > 9800


def test_a_seed_repeats_a_run_whatever_the_controller_does_with_overtaken_packets(tmp_path):
    def spring(sensor):
        return {"tau": pack(5 - 100 * unpack(sensor["q"])[0] + sensor["seq"] % 7)}

    heard, first = in_lockstep(tmp_path, EVERYTHING, 0.4, spring)
    with serving_scene(wheel_scene(tmp_path, EVERYTHING), lockstep=True, duration=0.4) as run:
        seen = []
        with rtsim.connect(run.endpoint) as robot:
            for sensors in robot:
                seen.append(sensors.seq)
                time.sleep(0.002 * (sensors.seq % 50 == 0))
                robot.send(tau=5 - 100 * sensors.q[0] + sensors.seq % 7)
        second = run.join()
    sent = [packet["seq"] for packet in sensors_in(heard)]
    assert sent != sorted(sent)
    assert seen == sorted(set(itertools.accumulate(sent, max)))
    assert (first["passed"], first["ticks"]) == (True, 400)
    assert first["state_hash"] == second["state_hash"]
    assert first["robots"]["wheel"]["link"] == second["robots"]["wheel"]["link"]
    assert all(count for way in first["robots"]["wheel"]["link"].values() for count in way.values())
    assert in_lockstep(tmp_path, EVERYTHING, 0.4, spring, "seed = 1")[1]["state_hash"] != first["state_hash"]


def test_lost_commands_are_read_and_discarded(tmp_path):
    text = fault("command-loss", start=0.01, duration=0.005) + fault("sensor-loss", start=9.0)
    heard, report = in_lockstep(tmp_path, text, 0.02)
    assert [packet["ack"] for packet in heard] == [*range(-1, 10), *[9] * 5, *range(15, 19)]
    assert report["commands"] == {"received": 15, "rejected": 0, "late": 0}
    assert report["faults"] == [
        {"index": 0, "kind": "command-loss", "robot": "wheel", "time": 0.01, "count": 1}
    ]
    assert report["robots"]["wheel"]["link"]["command"]["lost"] == 5


def test_lost_sensor_packets_are_not_waited_for(tmp_path):
    heard, report = in_lockstep(
        tmp_path, fault("sensor-loss", start=0.01, duration=0.005, robot="wheel"), 0.02
    )
    assert [packet["seq"] for packet in heard] == [*range(10), *range(15, 20)]
    assert report["passed"]


def test_a_controller_that_is_cut_off_for_good_can_still_end_a_lockstep_run(tmp_path):
    with serving_scene(wheel_scene(tmp_path, fault("sensor-loss")), lockstep=True) as run:
        peer = run.peer()
        peer.hello()
        peer.send("command", seq=peer.expect("sensor")["seq"])
        peer.send("bye")
        report = run.join()
    assert (report["end_reason"], report["watchdog_trips"]) == ("bye", 1)


def test_a_command_still_on_its_way_cannot_undo_a_bye(tmp_path):
    with serving_scene(wheel_scene(tmp_path, "watchdog = 60.0\nlink.command.delay = 0.05")) as run:
        peer = run.peer()
        peer.hello()
        peer.send("command", seq=peer.drive_until("active")["seq"], tau=pack(9))
        peer.send("bye")
        left = peer.expect("sensor", mode="safe")["seq"]
        assert {peer.expect("sensor")["mode"] for _ in range(100)} == {"safe"}
        assert peer.expect("sensor")["seq"] > left + 50


@pytest.mark.parametrize(("loss", "status", "trips"), [(0.04, 0, 0), (0.5, 1, 1)])
def test_the_walking_g1_survives_a_short_loss_of_commands_but_not_a_long(
    tmp_path, unitree, loss, status, trips
):
    scene = g1_scene_file(tmp_path, unitree)
    scene.write_text(scene.read_text() + fault("command-loss", start=2.0, duration=loss))
    (tmp_path / "g1.toml").write_text(g1_settings(unitree))
    controller = shlex.join([*REAL, "control", "policy", "--config", "g1.toml"])
    command = Command(REAL, tmp_path)
    options = ["--endpoint", "ipc://s", "--lockstep", "--duration", "4", "--report", "report.json"]
    result = command("run", str(scene), "--controller", controller, *options)
    report = command.report()
    assert (result.returncode, report["watchdog_trips"], report["ticks"]) == (status, trips, 4000)
    assert "1 command-loss" in result.stdout
    forward, _, height = report["models"]["g1"]["position"]
    assert (forward > 1.6 and height > 0.7) == (status == 0)


def test_random_faults_recur_at_their_mean_interval_in_constant_memory():
    schedule = Schedule(Timed(start=1.0, duration=0.01, mean_interval=0.2, until=1500.0), DT, 7, 0)
    tracemalloc.start()
    count, total, squares, end = 0, 0, 0, 1000
    while (window := schedule.window).begin <= 1_500_000:
        assert not schedule.is_active(window.begin - 1) and schedule.is_active(window.begin)
        assert schedule.is_active(window.begin + 9) and not schedule.is_active(window.begin + 10)
        pause, end = window.begin - end, window.end
        count, total, squares = count + 1, total + pause, squares + pause**2
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000
    assert total / count == pytest.approx(200, rel=0.04)
    assert math.sqrt(squares / count) == pytest.approx(200 * math.sqrt(2), rel=0.05)  # as an exponential's
    assert not schedule.is_active(10**15)
    assert schedule.report(5_000_000)["count"] == count


def test_each_seed_and_each_fault_has_its_own_times():
    timed = Timed(duration=0.01, mean_interval=100.0)
    firsts = [Schedule(timed, DT, seed, index).first for seed, index in [(0, 0), (0, 0), (1, 0), (0, 1)]]
    assert firsts[0] == firsts[1] and len(set(firsts)) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (fault("comand-loss"), r"fault\[0\].kind: .*nearest is 'command-loss'"),
        ("[[fault]]\nstart = 1.0", r"fault\[0\]: missing the key kind"),
        (fault("sensor-loss", robot="whel"), r"fault\[0\].robot: no robot 'whel'"),
        (fault("sensor-loss", durration=1.0), "nearest is 'duration'"),
        (fault("sensor-loss", start=-1.0), r"fault\[0\].start"),
        (fault("sensor-loss", mean_interval=1.0), "needs a duration"),
        (fault("sensor-loss", until=1.0), "goes with mean_interval"),
        ('[[robot]]\nname = "b"\nurdf = "wheel.urdf"\n' + fault("sensor-loss"), "missing the key robot"),
        ("link.sensor.loss = 5", "link.sensor.loss"),
        ("link.sensor.delay = 20", "link.sensor.delay"),
        ("link.command.burst = 0.1", "needs a loss"),
        ("link.command = { loss = 0.9, burst = 0.002 }", "at least 0.009"),
    ],
)
def test_a_bad_link_or_fault_is_refused_at_load(tmp_path, text, message):
    with pytest.raises(FileError, match=message):
        load_scene(wheel_scene(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "message"),
    [("link.sensor.delay = 0.0024", "acts as 0.002 s"), ("link.command.delay = 0.1", "will trip")],
)
def test_a_doubtful_link_gets_a_warning(tmp_path, text, message):
    with pytest.warns(rtsim.ModelWarning, match=message):
        load_scene(wheel_scene(tmp_path, text))


def test_what_only_a_server_does_is_named_to_those_who_step_from_python(tmp_path):
    scene = load_scene(wheel_scene(tmp_path, "limits.speed = 1\nremote = {}\n" + EVERYTHING))
    with pytest.warns(rtsim.ModelWarning, match=r"fault\[0\], robot\[0\].link, robot\[0\].remote"):
        warn_of_no_server(scene)
