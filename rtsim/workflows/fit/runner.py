"""A fit, from its files to its verdict."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from rtsim.base.console import note, say, warn, warnings_so_far
from rtsim.base.errors import Error, FileError, UsageError
from rtsim.base.names import one_of
from rtsim.base.signals import Interrupts
from rtsim.run.files import each_by_itself, write_file, write_report
from rtsim.run.reports.account import printable
from rtsim.scene.builtin import find_scene
from rtsim.scene.models import Scene, SceneModel
from rtsim.scene.schema import RobotSpec
from rtsim.workflows.batch.terminal import columns, progress
from rtsim.workflows.batch.variants import Variants
from rtsim.workflows.fit import result
from rtsim.workflows.fit.fitting import Fitting
from rtsim.workflows.fit.parameters import free_parameter
from rtsim.workflows.logs.log import LogOptions
from rtsim.workflows.logs.reading import read_log


@dataclass(frozen=True)
class FitOptions:
    out: Path
    report: Path | None = None
    html: Path | None = None
    free: Sequence[str] = ()
    keep: Sequence[str] = ()
    only: bool = False
    payload: str | None = None
    workers: int | None = None
    scheduler: str | None = None
    logs: LogOptions = field(default_factory=LogOptions)


class _InterruptedError(Error):
    pass


def run_fit(
    scene: str | Path, logs: Sequence[Path], options: FitOptions, interrupts: Interrupts | None = None
) -> dict[str, Any]:
    """Write the scene, the report and the page, print the result, and return the report."""
    variants = Variants(find_scene(scene))
    model = _model_of(variants.base, options.logs.robot)
    free = list(
        {each.key: each for each in (free_parameter(text, variants) for text in options.free)}.values()
    )
    if not free and (options.only or not isinstance(model.spec, RobotSpec)):
        raise UsageError("there is nothing to fit; name a number, as in --free ground.friction")
    if free:  # to say what is wrong with one before any work
        variants.load({each.key: each.start for each in free})
    partial, failures = options.out.with_name(f"{options.out.name}.partial"), []
    status, is_judging = (0, 100, "reading"), False

    def save() -> None:
        """So that even a kill loses only the step that is under way."""
        draft = partial.with_name(f"{partial.name}.{os.getpid()}")
        write_file(result.scene_text(variants, fitting.estimate, partial), draft)
        draft.replace(partial)

    def on_progress(stage: str, share: float) -> None:
        nonlocal status
        status = round(100 * share), 100, stage
        show()
        if interrupts and interrupts.received and not is_judging:
            raise _InterruptedError("it was interrupted")

    with ExitStack() as stack:
        show = progress(lambda: status, stack)
        read = []
        for path in logs:
            with interrupts.raising() if interrupts else nullcontext():
                read.append(read_log(path, model, options.logs))
            on_progress("reading", len(read) / len(logs))
        cores = options.workers or len(
            getattr(os, "sched_getaffinity", lambda _: range(os.cpu_count() or 1))(0)
        )
        fitting, client = Fitting(variants, model, read, cores, on_progress), None
        if free:
            fitting.check_rollouts()
        if options.scheduler is not None:
            from rtsim.workflows.batch.cluster import connect

            client = connect(options.scheduler, cores, stack)
        stack.enter_context(
            threadpool_limits(1)
        )  # the work is shared out already, and its matrices are small
        try:
            if read[0].joints and not options.only and isinstance(model.spec, RobotSpec):
                fitting.regress(options.payload, options.keep, save)
            fitting.shoot(free, client, save)
        except (FileError, UsageError):
            raise
        except Error as error:
            if not fitting.estimate.parameters:
                raise
            failures.append(f"{error}, so this is the best so far; to go on, fit the scene that it wrote")
        is_judging = True
        every = fitting.judge(result.final_values(fitting.estimate, variants.base.spec.dt))

    parameters, correlation = result.describe_parameters(fitting.estimate, variants.base.spec.dt)
    for doubt in result.doubts(every, parameters):
        warn(doubt)
    is_written = result.helps(every) or bool(failures)
    if not result.helps(every):
        failures.append("the fit does not help: the scene is right already, or what is wrong was not fitted")
    before, after = every[0].overall()
    report = {"passed": not failures, "failures": failures, "error_before": before, "error_after": after}
    report |= {
        "error_signal": every[0].signal,
        "errors": result.describe_errors(every),
        "parameters": parameters,
    }
    report |= {"correlation": correlation, "warnings": warnings_so_far()}
    verdict = (
        f"{'FAILED' if failures else 'FITTED'}: on the part that was not fitted, {result.change_of(every[0])}"
    )
    with each_by_itself() as attempt:
        if is_written:
            write_file(result.scene_text(variants, fitting.estimate, options.out), options.out)
        partial.unlink(missing_ok=True)
        if options.report is not None:
            attempt(write_report, report, options.report)
        changed = result.parameter_rows(parameters, is_whole=len(parameters) == len(free))
        lines = [columns(changed), ""] * (len(changed) > 1) + [*result.tally(parameters), ""]
        lines += [columns(result.error_rows(every)), "", verdict, *(f"  - {text}" for text in failures)]
        say(printable("\n".join(lines)))
        note(f"the fitted scene is {options.out}" if is_written else f"{options.out} was not written")
        if options.html is not None:
            from rtsim.workflows.fit.page import page

            attempt(write_file, page(verdict, report, every), options.html)
            note(f"the curves and all the numbers are in {options.html}")
    return report


def _model_of(scene: Scene, name: str | None) -> SceneModel:
    """The one of this name; else the only robot; else the only object that can move."""
    models = {model.spec.name: model for model in scene.models}
    moving = [key for key, model in models.items() if model.mechanism.floats or model.joints]
    robots = [robot.name for robot in scene.spec.robots]
    return models[one_of("robot or object", name, robots or moving if name is None else moving)]
