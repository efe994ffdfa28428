"""Rollouts of many scenes at a time: here, in a process for each core, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any

from rtsim.base.arrays import Array
from rtsim.base.errors import Error
from rtsim.workflows.batch.keys import Tables
from rtsim.workflows.fit.rollouts import Job

SECONDS_TO_START = 3.0  # work that is done sooner is not worth a process
_POLL_SECONDS = 0.02
_job: list[Job] = []  # in a process of the pool


def _start(job: Job) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _job.append(job)

    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _run(tables: Tables) -> Array | None:
    return _job[0].run(tables)


def _submit(pool: ProcessPoolExecutor, tables: Tables) -> Any:
    return pool.submit(_run, tables)


class Workers:
    def __init__(
        self, job: Job, count: int, client: Any, stack: ExitStack, on_wait: Callable[[], None]
    ) -> None:
        """`client` is Dask's, or None. `on_wait` is called often, and may raise."""
        self._job, self._count, self._stack, self._on_wait = job, count, stack, on_wait
        self._submit: Callable[[Tables], Any] | None = None
        self._spent = 0.0
        if client is not None:
            shared = client.submit(_kept, job, key=f"rtsim-fit-{uuid.uuid4().hex}")
            self._submit = lambda tables: client.submit(Job.run, shared, tables, pure=False)

    def run(self, scenes: Sequence[Tables]) -> list[Array | None]:
        results: list[Array | None] = []
        while self._submit is None and len(results) < len(scenes):
            if self._count > 1 and self._spent > SECONDS_TO_START:
                pool = ProcessPoolExecutor(
                    self._count, multiprocessing.get_context("spawn"), _start, (self._job,)
                )
                self._stack.callback(pool.shutdown, cancel_futures=True)
                self._submit = partial(_submit, pool)
                break
            began = time.monotonic()
            results.append(self._job.run(scenes[len(results)]))
            self._spent += time.monotonic() - began
            self._on_wait()
        try:
            for future in [self._submit(each) for each in scenes[len(results) :]] if self._submit else ():
                while not future.done():
                    time.sleep(_POLL_SECONDS)
                    self._on_wait()
                results.append(future.result())
        except Error:
            raise
        except Exception as error:  # a worker died, the scheduler is gone, or the cluster has another rtsim
            raise Error(f"the workers failed ({type(error).__name__}: {error})") from None
        return results


def _kept(job: Job) -> Job:
    return job
