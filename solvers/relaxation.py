"""Iterates a population: damps it if it oscillates, tells when it is in equilibrium, and averages over it."""

import warnings
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from factorgraph.arrays import Array
from factorgraph.cavity.method import Means
from factorgraph.cavity.population import Population
from factorgraph.errors import InputError
from factorgraph.estimates import Estimate, autocorrelation_time, mean_of
from factorgraph.io.archive import read_archive, write_archive
from factorgraph.progress import progress_bar
from factorgraph.threads import one_blas_thread

INTERVAL = 4
"""Sweeps between two measurements."""

STILL = 1e-9
"""An average that moves by less has converged."""

SMALLEST_SHARE = 1 / 64


class Schedule(NamedTuple):
    sweeps: int | None
    error: float | None
    max_sweeps: int
    final: bool
    progress: bool | None


class Checkpoint:
    """A file that holds a run's state, and the generator that it draws from."""

    def __init__(self, path: Path, seconds: float, rng: np.random.Generator) -> None:
        self.path, self.seconds, self.rng, self._last = path, seconds, rng, monotonic()

    def load(self) -> Any:
        """None if there is none, or if it is damaged."""
        try:
            return read_archive(self.path, "checkpoint")
        except InputError:
            return None

    def save(self, state: Callable[[], dict[str, Any]], now: bool = False) -> None:
        if now or monotonic() - self._last >= self.seconds:
            try:
                write_archive(self.path, "checkpoint", state() | {"generator": self.rng.bit_generator.state})
            except OSError as error:
                warnings.warn(f"no checkpoint was saved in {self.path.parent}: {error}", stacklevel=2)
            self._last = monotonic()


class Relaxation:
    """A finished run: the `population`, the `records` of its equilibrium, and the `share` renewed at a time."""

    def __init__(
        self, start: Callable[[], Population], schedule: Schedule, checkpoint: Checkpoint | None
    ) -> None:
        saved = checkpoint and checkpoint.load()
        self.schedule, self.share, self._checkpoint = schedule, saved["share"] if saved else 1.0, checkpoint
        with (
            one_blas_thread,
            progress_bar(schedule.progress, total=schedule.sweeps, unit=" sweeps") as self._bar,
        ):
            while not self._run(start(), saved):
                self.share, saved = self.share / 2, None
        if checkpoint:
            checkpoint.save(self._state, now=True)
        del self._bar

    def _state(self) -> dict[str, Any]:
        names = "share", "sweeps", "history", "_centres", "_review"
        return {name: getattr(self, name) for name in names} | {"population": self.population.arrays()}

    def _run(self, population: Population, saved: Any) -> bool:
        """False if the population oscillates, which renewing less of it at a time cures."""
        self.population, self.sweeps, schedule = population, 0, self.schedule
        last = (schedule.sweeps if schedule.final else None) or schedule.max_sweeps
        interval, least = max(1, min(INTERVAL, last // 128)), 128 if schedule.final else 32
        self.share = max(SMALLEST_SHARE, min(self.share, population.safe_share()))
        self._interval, self._review = interval, 8  # the number of records at which the run is judged next
        self.history: list[Means] = []
        self._centres: list[Array] = []
        if saved and self._checkpoint:
            population.restore(saved.pop("population"))
            self._checkpoint.rng.bit_generator.state = saved.pop("generator")
            vars(self).update({name: saved[name] for name in ("sweeps", "history", "_centres", "_review")})
        history, centres = self.history, self._centres
        while True:
            while len(history) < self._review and self.sweeps < last:
                steps = min(interval, last - self.sweeps)
                for _ in range(round(steps / self.share)):
                    population.renew(self.share)
                    if (min(self._review * interval, last) - self.sweeps - steps) / self.share < 8:
                        centres.append(population.centre())
                self.sweeps += steps
                self._bar(steps)
                history.append(population.measure())
                if self._checkpoint:
                    self._checkpoint.save(self._state)
            if (swinging := _oscillates(np.array(centres[-8:]), population)) and self.share > SMALLEST_SHARE:
                return False
            series = np.array(
                [np.concatenate([record[name] for name in ("bethe", "q", "marginal")]) for record in history]
            ).T
            first = None if swinging else _equilibrium(series)
            self.records = history[len(history) // 2 if first is None else first :]
            error = max(mean_of(row[-len(self.records) :]).error for row in series)
            frozen = len(history) > 1 and not np.ptp(series[:, len(history) // 2 :], axis=1).max() > 1e-14
            precise = not schedule.final or error <= (schedule.error or np.inf)
            done = first is not None and precise and (len(history) >= least or frozen)
            if self.sweeps >= last or (done and not (schedule.sweeps and schedule.final)):
                self.trouble = self._trouble(first is not None, precise, error) or population.trouble()
                return True
            self._review = max(32, self._review + 2 ** int(np.log2(self._review) - 1))
            centres.clear()

    def _trouble(self, settled: bool, precise: bool, error: float) -> str | None:
        setting = "sweeps" if self.schedule.sweeps and self.schedule.final else "max_sweeps"
        if not settled:
            return (
                f"after {self.sweeps} sweeps the population still drifts, or its averages stay correlated for too "
                f"long to tell their errors, as near a threshold: raise {setting}"
            )
        return (
            None
            if precise
            else f"after {self.sweeps} sweeps the error is still {error:.2g}: raise max_sweeps or size"
        )

    def estimate(self, function: Callable[[Means], Any]) -> Estimate:
        """The error has two parts: the scatter of the measurements, and the bias of a finite population.

        The bias is of the order of one member's scatter, times the correlation time, over the size.
        """
        series = np.array([function(record) for record in self.records], float)
        bias = series.std() * self._interval * autocorrelation_time(series) / np.sqrt(self.population.size)
        return mean_of(series) + Estimate(0, max(bias, self.population.bias * (abs(series[0]) + 0.01)))


def _oscillates(centres: Array, population: Population) -> bool:
    """Whether the centre jumps back and forth by more than noise, and no less at the end than before."""
    steps = np.diff(centres, axis=0)
    if len(steps) < 6 or not steps.size:
        return False
    lengths, turns = np.linalg.norm(steps, axis=1), (steps[1:] * steps[:-1]).sum(axis=1)
    lasting = (
        np.abs(steps[-2:]).max() > np.clip(8 * population.spread() / np.sqrt(population.size), 1e-7, 0.2)
        and lengths[-2:].sum() > lengths[:2].sum() / 2
    )
    return bool(lasting and turns.sum() < -0.3 * (lengths[1:] * lengths[:-1]).sum())


def _equilibrium(series: Array) -> int | None:
    """The first record to average, if all monitors (monitors, records) have been stationary since well before it."""
    eighth = len(series[0]) // 8
    for start in (eighth, 2 * eighth, 4 * eighth) if eighth else ():
        if all(_is_stationary(row[start:]) for row in series):
            return start + eighth
    return None


def _is_stationary(series: Array) -> bool:
    if np.ptp(series) < STILL:
        return True
    early, late = map(mean_of, np.array_split(series, 2))
    drift = early - late
    return len(series) >= max(16, 15 * autocorrelation_time(series)) and abs(drift.value) <= 3 * drift.error
