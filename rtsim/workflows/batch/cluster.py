"""Jobs on a Dask cluster: one on this machine, or one at an address."""

import asyncio
import contextlib
import logging
import queue
import tempfile
import time
import uuid
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack
from typing import Any

import dask.config
import distributed

from rtsim.base.errors import Error, UsageError
from rtsim.workflows.batch import worker
from rtsim.workflows.batch.jobs import Bundle, Result, RunOrder, without_verdict

_LOOPBACK = "127.0.0.1"
_SECONDS_TO_ANSWER = 10.0
_LOCAL_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.worker-ttl": None,  # they share a process, which Ctrl-Z may stop
    "distributed.admin.tick.interval": "500ms",
}
_dask: Any = distributed  # few of its functions have types


def connect(address: str | None, workers: int, stack: ExitStack) -> Any:
    """Return a Dask client, which ends with the stack."""
    logging.disable()  # what matters to a sweep comes back as an exception
    warnings.filterwarnings("ignore", "Sending large graph")
    if address is not None:
        try:
            return stack.enter_context(_dask.Client(address, timeout=_SECONDS_TO_ANSWER))
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise UsageError(f"--scheduler {address}: {error}") from None
    stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
    cluster = _dask.LocalCluster(
        n_workers=1,
        threads_per_worker=workers,
        processes=False,  # each thread has its simulator's process
        host=_LOOPBACK,
        protocol="tls",
        security=_dask.Security.temporary(),  # whoever reaches a scheduler or a worker can run code there
        dashboard_address=None,
        # Even with no dashboard it serves HTTP, by default on port 8787 of every interface.
        scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0", "dashboard": False},
        memory_limit=None,
        silence_logs=False,
        local_directory=stack.enter_context(tempfile.TemporaryDirectory(prefix="rtsim-")),
    )
    client = stack.enter_context(_dask.Client(stack.enter_context(cluster)))
    client.sync(_stop_http, cluster.scheduler, *cluster.workers.values())
    return client


async def _stop_http(*nodes: Any) -> None:
    """TLS does not cover these servers, and no setting leaves them out. Until now they had no routes."""
    for node in nodes:
        node.http_server.stop()
        await node.http_server.close_all_connections()


class Cluster:
    """Hands runs to a Dask client's workers, and gives back their results as they come."""

    def __init__(self, client: Any, bundle: Bundle) -> None:
        self._client, self._name = client, uuid.uuid4().hex
        self._bundle = client.submit(worker.keep, bundle, key=f"rtsim-files-{self._name}")
        self._pending: dict[Any, int] = {}
        self._done = queue.SimpleQueue[Any]()
        self._count = 0
        self._patience, self._heard_at = bundle.timeout + _SECONDS_TO_ANSWER, time.monotonic()
        self._had_workers = False

    def has_workers(self) -> bool:
        return bool(self._client.nthreads())

    def submit(self, order: RunOrder) -> int:
        """Return its ticket."""
        self._count += 1
        arguments, key = (self._name, self._bundle, order), (f"rtsim-run-{self._name}", self._count)
        with self._explaining():
            future = self._client.submit(worker.run, *arguments, key=key, priority=-self._count)
        self._pending[future] = self._count
        future.add_done_callback(self._done.put)
        return self._count

    def next(self, seconds: float) -> tuple[int, Result] | None:
        """A ticket with its result, if one comes in time."""
        try:
            future = self._done.get(timeout=seconds)
        except queue.Empty:
            if self._client.status != "running":
                raise Error("the scheduler is gone") from None
            if time.monotonic() - self._heard_at > self._patience:
                self._drop_stopped_workers()
            return None
        self._heard_at, self._had_workers = time.monotonic(), True
        with self._explaining():
            try:
                answer: Result | Error = future.result(timeout=_SECONDS_TO_ANSWER)
            except TimeoutError:  # its worker died with the result, and Dask makes it again
                future.add_done_callback(self._done.put)
                return None
            except distributed.KilledWorker:
                answer = without_verdict("each worker that took this run died")
        if isinstance(answer, Error):
            raise answer
        return self._pending.pop(future), answer

    def _drop_stopped_workers(self) -> None:
        """Dask then gives their runs to the others. A cluster that has yet to get a worker is waited for."""
        client = self._client

        async def answers(address: str) -> bool:
            try:
                await asyncio.wait_for(client.run(worker.ping, workers=[address]), _SECONDS_TO_ANSWER)
            except (TimeoutError, OSError):
                await client.scheduler.unregister(address=address, stimulus_id=f"rtsim-{time.time()}")
                return False
            return True

        async def call_the_roll() -> list[bool]:
            return await asyncio.gather(*map(answers, await client.scheduler.ncores()))

        try:
            with self._explaining():
                present = client.sync(lambda: asyncio.wait_for(call_the_roll(), 3 * _SECONDS_TO_ANSWER))
        finally:
            self._heard_at = time.monotonic()
        self._had_workers |= bool(present)
        if self._had_workers and not any(present):
            raise Error("the cluster has no worker left that answers")

    def close(self) -> None:
        """Dask cannot stop a task that has begun, so the workers are told to end their simulators."""

        async def dismiss() -> None:
            await self._client.cancel([*self._pending, self._bundle])
            await self._client.run(worker.dismiss, self._name, on_error="ignore")

        with contextlib.suppress(Exception):  # a simulator that is not told ends when it has been idle
            self._client.sync(lambda: asyncio.wait_for(dismiss(), _SECONDS_TO_ANSWER))

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._client.status != "running" or isinstance(error, CancelledError):
                raise Error("the scheduler is gone, or has dropped the runs") from None
            if isinstance(error, TimeoutError):
                raise Error("the scheduler does not answer") from None
            raise Error(
                f"the cluster failed ({type(error).__name__}: {error}); "
                "its scheduler and workers need the same rtsim[sweep] as this machine"
            ) from None
