"""A run's report, as a summary for people."""

from collections import Counter

from rtsim.run.report import Report

ENDINGS = {
    "duration": "the duration was reached",
    "interrupted": "interrupted",
    "controller-exit": "the controller's program ended",
    "bye": "the controller said bye",
    "disconnected": "the controller disconnected",
    "overrun": "a tick overran",
    "divergence": "the simulation diverged",
    "error": "stopped by an error",
    "check": "a check failed",
    "fall": "a robot fell",
    "timeout": "the controller was silent",
    "max-failures": "too many episodes failed",
}
_LATENCIES = {"lateness_us": "lateness", "step_us": "physics step", "round_trip_us": "round trip"}


def summarize(report: Report) -> str:
    """The verdict, its reasons and the main counts, as lines of text."""
    lines = [f"{'PASSED' if report['passed'] else 'FAILED'}: {ENDINGS[report['end_reason']]}"]
    lines += reasons(report)
    if not report["ticks"]:
        return "\n".join([*lines, "  No tick was run."])
    lines += [f"  {label:<14}{text}" for label, text in figures(report).items()]
    for name, robot in report["robots"].items():
        stops = [event["time"] for event in robot["events"] if event["event"] == "stop"]
        if stops and not any("stopped" in failure for failure in report["failures"]):
            lines.append(f"  {name:<13} was stopped by the operator at {stops[0]:.3f} s")
        if name in report["models"]:
            x, y, z = report["models"][name]["position"]
            lines.append(f"  {name:<13} ended at x {x:.3f}, y {y:.3f}, z {z:.3f} m")
    return "\n".join(lines)


def reasons(report: Report) -> list[str]:
    """A line for each failure. Time starts again at a reset, so one that comes after names its episode."""
    episodes = {each["failure"]: each["episode"] for each in report.get("chain", ())[::-1]}
    return [
        f"  - episode {number}: {text.removeprefix(f'episode {number}: ')}"
        if (number := episodes.get(text))
        else f"  - {text}"
        for text in report["failures"]
    ]


def verdict_of(check: Report) -> str:
    """Of an entry of a report's `checks`."""
    if not check["judged"]:
        return "skipped" if check["skipped"] else "never judged"
    return "passed" if check["passed"] else "failed"


def figures(report: Report) -> dict[str, str]:
    """The measured rows of the summary, by label."""
    real = "hardware" in report
    verb = "driven" if real else "simulated"
    rows = {
        "time": f"{report['sim_time']:.3f} s {verb} in {report['wall_time']:.3f} s",
        "ticks": f"{report['ticks']}, with {report['overruns']} overruns"
        + ("" if real else f" and {report['contact_repairs']} contact repairs"),
    }
    if report["robots"]:
        rows["commands"] = "{received} received, {late} late, {rejected} rejected".format(
            **report["commands"]
        )
    if episodes := report.get("episodes"):
        rows["episodes"] = f"{len(episodes)}, of which {sum(not each['passed'] for each in episodes)} failed"
    verdicts = Counter(verdict_of(check) for check in report["checks"])
    if verdicts:
        rows["checks"] = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
    if unjudged := [trend["name"] for trend in report.get("health", {}).values() if not trend["judged"]]:
        rows["growth"] = f"skipped, for lack of samples after the warm-up: {', '.join(unjudged)}"
    acted = Counter[str]()
    for fault in report["faults"]:
        acted[fault["kind"]] += fault["count"]
    if acted:
        rows["faults"] = ", ".join(f"{count} {kind}" for kind, count in acted.items())
    if touched := report.get("interactions"):
        rows["interactions"] = ", ".join(f"{count} {kind}" for kind, count in touched.items())
    for key, label in (_LATENCIES | ({"step_us": "bridge's work"} if real else {})).items():
        if report[key]["max"]:
            rows[label] = "{p50:.1f} us median, {p99:.1f} p99, {p999:.1f} p99.9, {max:.1f} max".format(
                **report[key]
            )
    if files := report.get("recording", {}).get("files"):
        rows["recording"] = ", ".join(files) if len(files) < 4 else f"{len(files)} files, from {files[0]} on"
    return rows
