"""Experiments on two feet: false impacts, the fall over the toes, hip sway, squats and the jump."""

import numpy as np
from benchmarks import soles
from contact_experiments import TOES, against_mechanics, corner_forces, fall
from measuring import print_table
from plots import THEORY, Plot
from scenes import DT, MODELS
from scipy.signal import butter, sosfiltfilt
from stock_scenes import built_in

LOW_PASS = butter(5, 20, fs=1 / DT, output="sos")


def false_impacts() -> Plot:
    depths, rows = (0.0, 1e-6, 1e-4, 3e-4), []
    plot = Plot(*((f"depth = {depth:g} m", "time, s", "floor force, N") for depth in depths))
    for panel, depth in zip(plot.panels, depths, strict=True):
        time, force, corners = corner_forces(depth)
        panel.plot(time, force, linewidth=0.5)
        panel.set_ylim(-20, 650)
        walking = time > 0.6  # it has sunk to its depth by then
        landings = np.maximum(np.diff(corners[walking]), 0).sum()
        rows.append([f"{depth:g}", f"{landings:.0f}", f"{force[walking].min():.0f}"])
    print_table(["`depth`, m", "Landings of corners", "Least floor force, N"], rows)
    return plot


def toes() -> Plot:
    plot = Plot(
        ("Centre of pressure", "time, s", "m ahead of the ankle"),
        ("Floor force", "time, s", "N"),
        ("Corners that bear load", "time, s", ""),
        ("Extra states tested", "time, s", "total so far"),
    )
    rows = []
    for rule, width in ((True, 3), (False, 1)):
        time, (center, force, loaded, tested), repairs = fall(rule)
        label = "with the rule" if rule else "without"
        for panel, values in zip(plot.panels, (center, force, loaded, np.cumsum(tested - 1)), strict=True):
            panel.plot(time, values, linewidth=width, label=label if panel is plot.panels[0] else None)
        tips = time[np.flatnonzero(loaded > 4)[-1]]
        rows.append([label, f"{tips:.3f}", f"{(tested - 1).sum():.0f}", repairs])
    plot.panels[0].axhline(TOES, label="toes", **THEORY)
    print_table(["", "Heels leave at, s", "Extra states tested", "Repairs"], rows)
    return plot


def sway() -> Plot:
    plot = Plot(("Up", "time, s", "N"), ("Leftward", "time, s", "N"), ("Forward", "time, s", "N"))
    time, force, expected, feet = against_mechanics(built_in("humanoid"), "sway", 5.7)
    settled = (time > 0.4) & (time < 5.5)
    for panel, axis in zip(plot.panels, (2, 1, 0), strict=True):
        curves = {"left sensor": feet[axis], "right sensor": feet[3 + axis], "floor": force[axis]}
        for label, values in curves.items():
            panel.plot(
                time[settled], sosfiltfilt(LOW_PASS, values)[settled], label=label if axis == 2 else None
            )
        mechanics = sosfiltfilt(LOW_PASS, expected[axis])[settled]
        panel.plot(time[settled], mechanics, label="m (g + a)" if axis == 2 else None, **THEORY)
    top = np.searchsorted(time, 3.0)
    error = np.abs(force - expected)[:, settled].max()
    row = [f"{feet[2, top]:.1f}", f"{feet[5, top]:.1f}", f"{error:.3f}"]
    print_table(["Left sensor at 3 s, N", "Right sensor, N", "Worst error, N"], [row])
    return plot


def squats() -> Plot:
    plot = Plot(("Floor force, filtered", "time, s", "N"), ("Floor force less m (g + a)", "time, s", "N"))
    rows = []
    for contact, width in zip(MODELS, (5, 3.5, 2, 1, 1), strict=True):
        time, *forces, _ = against_mechanics(built_in("humanoid", contact=contact), "squats", 3.3)
        shown = (time > 0.4) & (time < 3.2)
        force, expected = (sosfiltfilt(LOW_PASS, each[2])[shown] for each in forces)
        plot.panels[0].plot(time[shown], force, label=contact, linewidth=width)
        plot.panels[1].plot(time[shown], force - expected, linewidth=width)
        figures = f"{force.min():.1f}", f"{force.max():.1f}", f"{np.abs(force - expected).max():.2f}"
        rows.append([f"`{contact}`", *figures])
    plot.panels[0].plot(time[shown], expected, label="m (g + a)", **THEORY)
    plot.panels[0].set_xlim(right=4.4)  # room for the legend
    print_table(["", "Least, N", "Most, N", "Worst error, N"], rows)
    return plot


def jump() -> Plot:
    plot = Plot(
        ("Each tick, 64 vertices", "time, s", "µs"),
        ("Mean", "vertices of each sole", "µs"),
        ("99.9th percentile", "vertices of each sole", "µs"),
    )
    each, mean, tail = plot.panels
    for contact, times in reversed(soles.measure().items()):
        each.semilogy(DT * np.arange(times.shape[1]), times[-1], linewidth=0.6)
        mean.plot(soles.VERTICES, times.mean(axis=1), "o-", label=contact)
        tail.plot(soles.VERTICES, np.percentile(times, 99.9, axis=1), "o-")
    for panel in (mean, tail):
        panel.set(xticks=soles.VERTICES, ylim=(0, None))
    return plot
