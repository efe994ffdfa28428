"""A scene's limits in a simulation that is stepped from Python."""

import pytest
from wire_scenes import converse, serving_scene, wheel_scene
from wire_support import pack

import rtsim


def limited(tmp_path, limits="limits.speed = 0.305"):
    sim = rtsim.Simulation.from_file(wheel_scene(tmp_path, limits))
    return sim, sim["wheel"]


def test_a_breach_damps_the_robot_on_the_same_tick_as_in_a_run(tmp_path):
    sim, wheel = limited(tmp_path)
    wheel.command(tau=10)
    with pytest.raises(
        rtsim.LimitError, match=r"breached the speed limit of axle \(0.31, past 0.305\) at 0.031 s"
    ) as caught:
        sim.step(5000)
    assert sim.time == pytest.approx(0.032) and wheel.tau == pytest.approx(-2 * wheel.dq, rel=0.01)
    sim.step(28)
    with serving_scene(tmp_path / "scene.toml", lockstep=True, duration=0.06) as run:
        converse(run, lambda sensor: {"tau": pack(10)})
        report = run.join()
    assert (report["state_hash"], report["failures"]) == (sim.state_hash, [str(caught.value)])


def test_commands_are_refused_until_a_rearm_and_no_watchdog_runs(tmp_path):
    sim, wheel = limited(tmp_path, "limits.torque = 5")
    wheel.command(tau=6)
    with pytest.raises(rtsim.LimitError, match="commanded torque"):
        sim.step()
    assert wheel.dq == 0
    with pytest.raises(rtsim.LimitError, match="rearm"):
        wheel.command(tau=1)
    sim.rearm("wheel")
    wheel.command(tau=0.01)
    sim.step(3000)
    assert wheel.dq == pytest.approx(0.03)
    with pytest.raises(rtsim.Error, match="no robot or object 'whel'"):
        sim.rearm("whel")


def test_a_snapshot_holds_the_latch_and_the_last_torque(tmp_path):
    sim, wheel = limited(tmp_path, "limits.torque_rate = 900")
    wheel.command(tau=50)
    sim.step(5)
    driving = rtsim.Snapshot.from_bytes(sim.snapshot().to_bytes())
    for _ in range(2):
        sim.restore(driving)
        wheel.command(tau=51)
        with pytest.raises(
            rtsim.LimitError, match=r"torque rate limit of axle \(1000, past 900\) at 0.005 s"
        ):
            sim.step()
    other, its_wheel = limited(tmp_path, "limits.torque_rate = 900")
    other.restore(sim.snapshot())
    with pytest.raises(rtsim.LimitError, match="safe mode"):
        its_wheel.command(tau=0)


def test_a_snapshot_of_the_scene_without_limits_goes_on_under_them(tmp_path):
    free, wheel = limited(tmp_path, "")
    wheel.command(tau=10)
    free.step(20)
    sim, _ = limited(tmp_path)
    sim.restore(free.snapshot())
    with pytest.raises(rtsim.LimitError, match=r"at 0\.031 s"):
        sim.step(100)
