"""Runs kernels on several cores.

Kernels release the interpreter lock, so plain threads suffice. Unlike numba's threading layers they
survive a fork, and they cost no compile time.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numba
import numpy as np

from factorgraph.arrays import Array

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


def thread_count(requested: int | None) -> int:
    """As requested; by default the cores that this process may use, or NUMBA_NUM_THREADS if that is set."""
    return requested or int(numba.config.NUMBA_NUM_THREADS)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process, because a forked child inherits none of its parent's threads."""
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix=f"factorgraph-{process}")


class _QuietLinearAlgebra:
    """While any thread is inside, BLAS uses no threads of its own. Idle, they would spin on the cores of ours."""

    _limits: Any

    def __init__(self) -> None:
        self._inside = 0
        self.start_afresh()

    def start_afresh(self) -> None:
        """As a forked child must, which has none of the threads that were inside."""
        if self._inside:
            self._limits.restore_original_limits()
        self._lock, self._inside = threading.Lock(), 0

    def __enter__(self) -> None:
        from threadpoolctl import threadpool_limits

        with self._lock:
            if not self._inside:
                self._limits = threadpool_limits(1, "blas")
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside = max(0, self._inside - 1)
            if not self._inside:
                self._limits.restore_original_limits()


one_blas_thread = _QuietLinearAlgebra()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=one_blas_thread.start_afresh)


def in_parallel(work: Callable[[Job], Outcome], jobs: Sequence[Job]) -> list[Outcome]:
    """`work` on every job at once, the first of them on the calling thread."""
    others = [_pool(os.getpid()).submit(work, job) for job in jobs[1:]]
    return [work(jobs[0]), *(other.result() for other in others)]


def in_threads(work: Callable[[Job], Outcome], jobs: Sequence[Job], threads: int) -> list[Outcome]:
    """`work` on every job, on at most so many threads, each of which takes a run of them."""
    count = min(threads, len(jobs))
    shares = [jobs[len(jobs) * share // count : len(jobs) * (share + 1) // count] for share in range(count)]
    return [outcome for done in in_parallel(lambda share: list(map(work, share)), shares) for outcome in done]


def share_out(stages: Array, cost: Array, threads: int, grain: int) -> list[list[tuple[int, int]]]:
    """Cut a row of items into rounds, each a list of ranges that may run at the same time.

    Items `stages[c]:stages[c + 1]` are independent of each other. `cost[i]` is the work before item i,
    and a thread is worth waking for `grain` of it. Stages too small to share join into one range.
    """
    rounds: list[list[tuple[int, int]]] = []
    for first, last in zip(stages[:-1].tolist(), stages[1:].tolist(), strict=True):
        parts = min(threads, int(cost[last] - cost[first]) // grain)
        if parts > 1:
            cuts = np.searchsorted(cost, np.linspace(cost[first], cost[last], parts + 1)[1:-1]).tolist()
            rounds.append(list(zip([first, *cuts], [*cuts, last], strict=True)))
        elif rounds and len(rounds[-1]) == 1:
            rounds[-1] = [(rounds[-1][0][0], last)]
        else:
            rounds.append([(first, last)])
    return rounds
