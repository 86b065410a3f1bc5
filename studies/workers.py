"""Runs jobs in this process, in local ones that are replaced if they die, or on a user's executor or cluster."""

import traceback
import warnings
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from typing import Any, NamedTuple

from factorgraph.errors import FactorGraphError, InputError, SolverError
from factorgraph.threads import one_blas_thread, thread_count

STRIKES = 3
"""A job fails if this many workers died while it ran. From the second try on it runs alone."""


class Task(NamedTuple):
    label: Any
    job: Any
    previous: Any
    strikes: int = 0


def _attempt(job: Any, previous: Any) -> Any:
    """The job's content, or the text of its error. One thread of linear algebra rounds alike everywhere."""
    try:
        with warnings.catch_warnings(action="ignore"), one_blas_thread:
            return job.run(previous)
    except Exception as error:
        return (
            str(error)
            if isinstance(error, FactorGraphError)
            else traceback.format_exception_only(error)[-1].strip()
        )


def _attempt_packed(packed: bytes) -> Any:
    """Only the sweep's own process makes these bytes. They carry classes that a worker could not import."""
    import cloudpickle

    return _attempt(*cloudpickle.loads(packed))


class Workers:
    """Add tasks to `waiting`, also while iterating over (label, outcome) pairs."""

    def __init__(self, executor: Any, count: int) -> None:
        self.given = executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor
        if not isinstance(self.given, Executor | None):
            raise InputError(
                f"an executor is one of concurrent.futures or a dask.distributed Client, not {executor!r}"
            )
        self.count, self.waiting = count, deque[Task]()

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        while self.waiting and self.given is None and self.count == 1:
            task = self.waiting.popleft()
            yield task.label, _attempt(task.job, task.previous)
        while self.waiting:
            executor, running = self.given or self._local(), dict[Future[Any], Task]()
            try:
                yield from self._until_broken(executor, running)
            finally:
                for future in running:
                    future.cancel()
                if self.given is None:
                    executor.shutdown(kill_workers=True)  # type: ignore[call-arg]
            if self.waiting and self.given is not None:
                raise SolverError(
                    "the executor lost a worker and broke. Run the sweep again: stored points are kept"
                )

    def _local(self) -> Executor:
        from loky import ProcessPoolExecutor

        threads = str(max(1, thread_count(None) // self.count))
        environment = {"NUMBA_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": "1"}
        executor: Executor = ProcessPoolExecutor(self.count, env=environment, timeout=20)
        return executor

    def _until_broken(
        self, executor: Executor, running: dict[Future[Any], Task]
    ) -> Iterator[tuple[Any, Any]]:
        import cloudpickle

        broken = False
        while running or (self.waiting and not broken):
            while self.waiting and not broken and self._has_room(running):
                task = self.waiting[0]
                try:
                    running[
                        executor.submit(_attempt_packed, cloudpickle.dumps((task.job, task.previous)))
                    ] = task
                    self.waiting.popleft()
                except BrokenExecutor:
                    broken = True
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                task, error = running.pop(future), future.exception()
                broken |= isinstance(error, BrokenExecutor)
                if isinstance(error, BrokenExecutor) and task.strikes + 1 < STRIKES:
                    self.waiting.appendleft(task._replace(strikes=task.strikes + 1))
                else:
                    yield (
                        task.label,
                        f"its worker died or failed: {error!r:.200}" if error else future.result(),
                    )

    def _has_room(self, running: dict[Future[Any], Task]) -> bool:
        suspects = self.waiting[0].strikes or any(task.strikes for task in running.values())
        return self.given is not None or len(running) < (1 if suspects else self.count)
