"""Experiments on one body: the bouncing ball, the brick on a ramp and the pull test."""

import numpy as np
import scenes
from contact_experiments import LOADS, ball_heights, brick_motion, pull_test
from measuring import print_table
from plots import THEORY, Plot
from scenes import MODELS, G
from scipy.stats import linregress
from stock_scenes import built_in


def bounce() -> Plot:
    plot = Plot(
        ("Rigid models, restitution 0.5", "time, s", "height, m"),
        ("linearized-penalty, kv = 500", "time, s", "height, m"),
    )
    rigid, soft = plot.panels
    rows = []
    for contact, width in zip(scenes.RIGID, (5, 3, 1), strict=True):
        time, height = ball_heights(contact=contact)
        rigid.plot(time, height, label=contact, linewidth=width)
        rows.append([f"`{contact}`", f"{height[500:].max():.4f}", f"{height[-1]:.0e}"])
    rigid.axhline(0.25, label="e² of the drop", **THEORY)
    for kp in (500, 100_000, 400_000):
        gains = {"linearized-penalty": {"kp": kp, "kv": 500}}
        soft.plot(*ball_heights(contact="linearized-penalty", **gains), label=f"kp = {kp:,}")
    print_table(["", "First bounce, m", "Height after 1.5 s, m"], rows)
    return plot


def ramp() -> Plot:
    plot = Plot(("Speed", "time, s", "m/s"), ("Friction", "time, s", "N"))
    downhill, _, down = built_in("ramp")["gravity"]
    sliding, rows = -0.5 * down, []
    for contact, width in zip(MODELS, (6, 4, 2, 1, 1), strict=True):
        time, (distance, speed, friction) = brick_motion(contact)
        plot.panels[0].plot(time, speed, label=contact, linewidth=width)
        plot.panels[1].plot(time, friction, linewidth=width)
        rows.append([f"`{contact}`", f"{distance[-1]:.4f}", f"{friction[-1]:.4f}"])
    speed = np.maximum(1 - (sliding - downhill) * time, 0)
    plot.panels[0].plot(time, speed, label="mechanics", **THEORY)
    plot.panels[1].plot(time, np.where(speed > 0, sliding, downhill), **THEORY)
    plot.panels[1].set_ylim(2, 6)
    rows.append(["Mechanics", f"{0.5 / (sliding - downhill):.4f}", f"{downhill:.4f}"])
    print_table(["", "Stops after, m", "Friction at rest, N"], rows)
    return plot


def pull() -> Plot:
    plot = Plot(("One pull, 4 kg", "time, s", "friction, N"), ("Regression", "load, N", "pull at slip, N"))
    weights, rows = np.array(LOADS) * G, []
    for friction in (0.13, 0.45):
        for contact in reversed(scenes.RIGID):
            tests = [pull_test(contact, friction, load) for load in LOADS]
            fit = linregress(weights, [test[2] for test in tests])
            rows.append([friction, f"`{contact}`", f"{fit.slope:.4f}", f"{fit.rvalue**2:.5f}"])
        time, force, _ = tests[2]
        plot.panels[0].plot(time[:1300], force[:1300], label=f"friction {friction}")
        plot.panels[1].plot(weights, [test[2] for test in tests], "o", label=f"slope {fit.slope:.3f}")
        plot.panels[1].plot(weights, fit.intercept + fit.slope * weights, **THEORY)
    print_table(["Friction set", "", "Recovered", "r²"], rows)
    return plot
