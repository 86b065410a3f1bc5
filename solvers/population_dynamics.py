"""Population dynamics: the cavity equations on the ensemble, by sampling."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from factorgraph.cavity.layered import LayeredPopulation
from factorgraph.cavity.marginal_law import MarginalLaw
from factorgraph.cavity.method import Means, Method, Remains, Solution, Tower
from factorgraph.cavity.population import Population
from factorgraph.cavity.survey_population import SurveyPopulation
from factorgraph.cavity.twins import population_stability
from factorgraph.errors import InputError
from factorgraph.estimates import Estimate
from factorgraph.fingerprints import fingerprint
from factorgraph.frozen import number
from factorgraph.io.text import PathLike
from factorgraph.results import Stability
from factorgraph.solvers.density_evolution import DensityEvolution
from factorgraph.solvers.ensemble_solver import SparseSolver
from factorgraph.solvers.relaxation import STILL, Checkpoint, Relaxation, Schedule
from factorgraph.starts import Mixture
from factorgraph.threads import thread_count


class PopulationDynamics(SparseSolver):
    """Represents the law of the messages by `size` of them, for any model with finite variables.

    It sweeps until the population is in equilibrium and the errors can be told, which takes 512 sweeps or
    more; with an `error`, until those of the free entropy and the overlaps are that small. It gives up at
    `max_sweeps`. With `sweeps` it makes just that many. `progress` shows a bar: by default, on a terminal
    once a run has taken two seconds. The result is the same for any number of `threads`.
    With a `checkpoint` folder it saves its state every `checkpoint_seconds`, and the same call goes on from there.
    """

    size: int = attrs.field(default=100_000, validator=number(1, 2**31, whole=True))
    sweeps: int | None = attrs.field(default=None, validator=number(1, whole=True))
    error: float | None = attrs.field(default=None, validator=number(0, strict=True))
    max_sweeps: int = attrs.field(default=20_000, validator=number(1, whole=True))
    checkpoint: PathLike | None = attrs.field(default=None, eq=False, repr=False)
    checkpoint_seconds: float = attrs.field(default=60.0, validator=number(0), eq=False, repr=False)
    progress: bool | None = attrs.field(default=None, eq=False, repr=False)
    threads: int | None = attrs.field(
        default=None, validator=number(1, 256, whole=True), eq=False, repr=False
    )

    def method(self, rng: np.random.Generator) -> "Sampling":
        if self.sweeps and self.error:
            raise InputError(
                "ask for a number of sweeps or for an error, not for both; max_sweeps bounds the second"
            )
        return Sampling(self, rng)

    def resized(self) -> "list[tuple[PopulationDynamics, float]]":
        """Noise of variance 1 / size throws a population off its branch at a distance size^(-2/3) from the end."""
        return [
            (self.replace(size=round(max(self.size, 256) * factor), error=None), factor ** (-2 / 3))
            for factor in ((1 / 8, 8) if self.size >= 4096 else (8,))
        ]


class Sampling(Method):
    def __init__(self, settings: PopulationDynamics, rng: np.random.Generator) -> None:
        self.settings, self.rng, self.threads = settings, rng, thread_count(settings.threads)
        self._lineage = ""

    def noise_free(self) -> Method:
        return DensityEvolution().method(self.rng)

    def relax(
        self, start: Callable[[], Population], final: bool, checkpoint: Checkpoint | None
    ) -> Relaxation:
        """Bring a population to equilibrium, and measure it. `start` may be called again to start over."""
        settings = self.settings
        schedule = Schedule(settings.sweeps, settings.error, settings.max_sweeps, final, settings.progress)
        return Relaxation(start, schedule, checkpoint)

    def _checkpoint(self, tower: Tower, start: Mixture | Remains, final: bool) -> Checkpoint | None:
        """Each population of a run has a file, whose name depends on all that led to it."""
        if self.settings.checkpoint is None:
            return None
        problem, shape = tower.problem, (tower.points, tower.observed, tower.parisi_x, tower.surveys)
        own = problem.model, problem.inference, problem.observables, self.settings, shape, start, final
        self._lineage = fingerprint([self._lineage, *own])
        path = Path(self.settings.checkpoint) / f"{self._lineage}.npz"
        return Checkpoint(path, self.settings.checkpoint_seconds, self.rng)

    def solve(
        self, tower: Tower, start: Mixture | Remains, below: Solution | None = None, *, final: bool = True
    ) -> Solution:
        def layered() -> Population:
            population = LayeredPopulation(tower, self.settings.size, self.rng, self.threads)
            if isinstance(start, Remains):
                population.resume(start)
            else:
                lower = below is not None and (None in below.tower.points or not tower.layers)
                population.start(start, _population_of(below) if lower else None)
            return population

        def surveys() -> Population:
            population = SurveyPopulation(tower, self.settings.size, self.rng, self.threads)
            if (
                isinstance(start, Remains)
                and np.shape(start.arrays.get("surveys", 0)) == population.surveys.shape
            ):
                population.restore(start.arrays)
            else:
                population.start(_population_of(below))
            return population

        checkpoint = self._checkpoint(tower, start, final) if None in tower.points else None
        solution = SampledSolution(
            tower, lambda: self.relax(surveys if tower.surveys else layered, final, checkpoint)
        )
        if None in tower.points:
            solution.relaxation  # noqa: B018  # a point is measured only if someone asks
        return solution


def _population_of(solution: Solution | None) -> LayeredPopulation:
    if not isinstance(solution, SampledSolution) or not isinstance(
        solution.relaxation.population, LayeredPopulation
    ):
        raise InputError(
            "PopulationDynamics continues only from its own results under the same kind of ansatz"
        )
    return solution.relaxation.population


class SampledSolution(Solution):
    def __init__(self, tower: Tower, relax: Callable[[], Relaxation]) -> None:
        self.tower = tower
        self._run: Relaxation | Callable[[], Relaxation] = relax

    @property
    def relaxation(self) -> Relaxation:
        """Run when first asked for. A cached_property of Python 3.11 would lock out all other threads meanwhile."""
        if not isinstance(self._run, Relaxation):
            self._run = self._run()
        return self._run

    @property
    def sweeps(self) -> int:
        return self.relaxation.sweeps if None in self.tower.points else 0

    @property
    def trouble(self) -> str | None:
        return self.relaxation.trouble if None in self.tower.points else None

    def mean(self, name: str) -> Any:
        return np.mean([record[name] for record in self.relaxation.records], axis=0)

    def estimate(self, function: Callable[[Means], Any]) -> Estimate:
        found = self.relaxation.estimate(function)
        return found + Estimate(0, self._unseen) if found.error < STILL else found

    @cached_property
    def _unseen(self) -> float:
        """What factors too rare to have been drawn may add to a figure that has no scatter to tell of them."""
        ensemble, observed = self.tower.problem.ensemble, self.tower.observed
        if not ensemble.exact:
            return 0.0
        least = 5 / (self.relaxation.population.size * len(self.relaxation.records))
        return sum(
            family.degree / family.arity * family.chance_below(least, observed) * (1 + family.span(observed))
            for family in ensemble.families
        )

    def stability(self) -> Stability:
        return population_stability(_population_of(self), self.relaxation.share)

    def marginal_law(self) -> MarginalLaw:
        return self.relaxation.population.marginal_law()

    def arrays(self) -> dict[str, Any]:
        return self.relaxation.population.arrays()

    @property
    def history(self) -> dict[str, Any]:
        records = self.relaxation.history
        found = {
            name: [record[key][-1] for record in records]
            for name, key in (("q", "q"), ("free_entropy", "bethe"))
        }
        return {"sweeps": np.linspace(0, self.relaxation.sweeps, len(records) + 1)[1:]} | found
