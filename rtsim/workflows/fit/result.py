"""What a fit hands back: a scene, a report, and the words and tables that the terminal and the page share."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from rtsim.base.arrays import Array
from rtsim.base.names import some
from rtsim.base.place import Place
from rtsim.workflows.batch.keys import Tables
from rtsim.workflows.batch.variants import Variants
from rtsim.workflows.fit.comparison import Curves
from rtsim.workflows.fit.estimates import Estimate
from rtsim.workflows.fit.parameters import KEPT, changes_of

HELPS, HARMS = 0.9, 1.05  # of the error before
UNEXPLAINED = 0.3  # of a signal's own variation
DETERMINED, COMBINED, UNDETERMINED = "determined", "combined", "undetermined"


def final_values(estimate: Estimate, dt: float) -> Array:
    """With delays in whole ticks, as a scene takes them."""
    is_delay = (
        np.array([each.key.endswith(".delay") for each in estimate.parameters], bool) & estimate.is_fitted
    )
    return np.where(is_delay, np.round(estimate.values / dt) * dt, estimate.values)


def _short(value: float) -> float:
    return float(f"{value:.6g}") + 0.0


def scene_text(variants: Variants, estimate: Estimate, path: Path) -> bytes:
    """The whole scene with the fitted numbers, for a file at this path."""
    changes = changes_of(estimate.parameters, final_values(estimate, variants.base.spec.dt))
    tables = variants.tables({key: _short(value) for key, value in changes.items()})
    _move_paths(tables, Place(variants.path), path.parent)
    return b"# Fitted by rtsim to a robot's log.\n\n" + tomli_w.dumps(tables).encode()


def _move_paths(tables: Tables, place: Place, folder: Path) -> None:
    def move(table: dict[str, Any], *keys: str) -> None:
        for key in keys:
            if isinstance(text := table.get(key), str) and not text.startswith(("/", "~/")):
                file = place.file(text)
                file, target = file.parent.resolve() / file.name, folder.resolve()
                is_near = Path(os.path.commonpath([file, target])) != Path(file.anchor)
                table[key] = os.path.relpath(file, target) if is_near else str(file)

    if place.path.parent.resolve() != folder.resolve():
        move(tables, "world")
        for model in (*tables.get("robot", ()), *tables.get("object", ())):
            move(model, "urdf", "mjcf", "mesh")
            move(model.get("terrain", {}), "heights")
            move(model.get("packages", {}), *model.get("packages", {}))


def describe_parameters(estimate: Estimate, dt: float) -> tuple[dict[str, dict[str, Any]], list[list[float]]]:
    """The report's `parameters`, in the scene's own terms, and their `correlation`."""
    shown = [k for k, each in enumerate(estimate.parameters) if each.key and each.spread != KEPT]
    sizes, values = np.sqrt(np.diag(estimate.covariance)), final_values(estimate, dt)
    correlation = estimate.covariance / np.maximum(np.outer(sizes, sizes), 1e-300)
    intervals, described = estimate.intervals, {}
    others = [k for k in shown if not estimate.is_fitted[k]]
    for k in shown:
        each, value, size = estimate.parameters[k], values[k], sizes[k]
        status = DETERMINED if estimate.is_fitted[k] else UNDETERMINED
        strength = np.abs(correlation[k, others])
        nearest = np.argsort(-strength)[: (strength > 0.3).sum()].tolist()
        partners = [estimate.parameters[others[place]].key for place in nearest]
        if status == DETERMINED and partners and size > max(each.spread, abs(value - each.initial)) / 2:
            status = COMBINED
        low, high = (_short(each.written(float(end))) for end in intervals[k])
        step = each.written(value + size) - each.written(value)
        own = each.own if each.kind == "free" else each.written(each.initial)
        own = own and _short(own)
        described[each.key] = {
            "status": status,
            "value": own if status == UNDETERMINED else _short(each.written(value)),
            "initial": own,
            "interval": None if status == UNDETERMINED else [low, high],
            "sd": _short(step),
            "unit": each.unit,
            "confounded_with": [] if status == UNDETERMINED else partners,
            "range": [each.written(end) if abs(end) < np.inf else None for end in (each.lower, each.upper)],
        }
    return described, correlation[np.ix_(shown, shown)].round(6).tolist()


def describe_errors(every: Sequence[Curves]) -> dict[str, dict[str, dict[str, float]]]:
    return {
        curves.signal: {
            name: {"before": float(before), "after": float(after)}
            for name, (before, after) in zip(curves.names, curves.errors().T, strict=True)
        }
        for curves in every
    }


def change_of(curves: Curves) -> str:
    before, after = curves.overall()
    units = " or ".join(dict.fromkeys(curves.units))
    return f"the error in {curves.signal} went from {before:.3g} to {after:.3g} {units}"


def helps(every: Sequence[Curves]) -> bool:
    overall = [curves.overall() for curves in every]
    return any(after < HELPS * before for before, after in overall) and overall[0][1] <= HARMS * overall[0][0]


def doubts(every: Sequence[Curves], parameters: dict[str, dict[str, Any]]) -> list[str]:
    """What a user should look into, even if the fit has helped."""
    found = []
    for curves in every:
        variation = curves.measured.std(axis=0)
        is_off = (curves.errors()[1] > UNEXPLAINED * variation) & (variation > 0.02 * variation.max())
        if curves.signal in ("tau", "q") and is_off.any():
            names = some(name for name, off in zip(curves.names, is_off, strict=True) if off)
            found.append(
                f"the fitted model still misses over {UNEXPLAINED:.0%} of {curves.signal} at {names}; "
                "look for a wrong sign, unit or order of joints, a contact, or an effect that the scene lacks"
            )
    masses = {key: each for key, each in parameters.items() if key.endswith((".mass", ".mass_scale"))}
    far = [key for key, x in masses.items() if x["initial"] and not 0.5 < x["value"] / x["initial"] < 2]
    if len(far) > 1:  # one alone may be a tool
        found.append(
            f"masses changed more than twofold, so check that tau is in N m at the joint: {some(far)}"
        )
    if ends := [
        key
        for key, each in parameters.items()
        if each["interval"]
        and not key.endswith((".mass", ".mass_scale", ".rotor_inertia"))
        and each["value"]
        and each["value"] in [end and _short(end) for end in each["range"]]
    ]:
        found.append(f"at the end of the range that is searched: {some(ends)}")
    return found


def error_rows(every: Sequence[Curves]) -> list[list[str]]:
    rows = [["error", "before", "after", ""]]
    for curves in every:
        for name, errors, unit in zip(curves.names, curves.errors().T, curves.units, strict=True):
            rows.append([f"{curves.signal}.{name}", *(f"{each:.3g}" for each in errors), unit])
    return rows


def parameter_rows(parameters: dict[str, dict[str, Any]], *, is_whole: bool) -> list[list[str]]:
    """Unless `is_whole`, only those that were changed."""
    rows = [["parameter", "before", "after", "95% interval", "", ""]]
    for key, each in parameters.items():
        ends = each["interval"]
        if is_whole or each["value"] != each["initial"]:
            remark = "" if each["status"] == DETERMINED else each["status"]
            remark += f" with {some(each['confounded_with'][:3])}" if each["status"] == COMBINED else ""
            interval = f"{ends[0]:.4g} to {ends[1]:.4g}" if ends else ""
            values = ("" if each[name] is None else f"{each[name]:.4g}" for name in ("initial", "value"))
            rows.append([key, *values, interval, each["unit"], remark])
    return rows


def tally(parameters: dict[str, dict[str, Any]]) -> list[str]:
    unknown = [key for key, each in parameters.items() if each["status"] == UNDETERMINED]
    known = len(parameters) - len(unknown)
    lines = [f"The log determines {known} of {len(parameters)} numbers, alone or combined."]
    return lines + [f"Undetermined, and left as they were: {some(unknown)}."] * bool(unknown)
