"""Population dynamics: the cavity equations on the ensemble, by sampling."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from factorgraph.cavity.layered import LayeredPopulation
from factorgraph.cavity.marginal_law import MarginalLaw
from factorgraph.cavity.method import Means, Method, Solution, Tower
from factorgraph.cavity.population import Population
from factorgraph.cavity.survey_population import SurveyPopulation
from factorgraph.cavity.twins import population_stability
from factorgraph.errors import InputError
from factorgraph.estimates import Estimate
from factorgraph.frozen import number
from factorgraph.results import Stability
from factorgraph.solvers.density_evolution import DensityEvolution
from factorgraph.solvers.ensemble_solver import SparseSolver
from factorgraph.solvers.relaxation import Relaxation, Schedule
from factorgraph.starts import Mixture
from factorgraph.threads import thread_count


class PopulationDynamics(SparseSolver):
    """Represents the law of the messages by `size` of them, for any model with finite variables.

    It sweeps until the population is in equilibrium and the errors can be told, which takes 512 sweeps or
    more; with an `error`, until those of the free entropy and the overlaps are that small. It gives up at
    `max_sweeps`. With `sweeps` it makes just that many. `progress` shows a bar: by default, on a terminal
    once a run has taken two seconds. The result is the same for any number of `threads`.
    """

    size: int = attrs.field(default=100_000, validator=number(1, 2**31, whole=True))
    sweeps: int | None = attrs.field(default=None, validator=number(1, whole=True))
    error: float | None = attrs.field(default=None, validator=number(0, strict=True))
    max_sweeps: int = attrs.field(default=20_000, validator=number(1, whole=True))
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


class Sampling(Method):
    def __init__(self, settings: PopulationDynamics, rng: np.random.Generator) -> None:
        self.settings, self.rng, self.threads = settings, rng, thread_count(settings.threads)

    def noise_free(self) -> Method:
        return DensityEvolution().method(self.rng)

    def relax(self, start: Callable[[], Population], final: bool = True) -> Relaxation:
        """Bring a population to equilibrium, and measure it. `start` may be called again to start over."""
        settings = self.settings
        schedule = Schedule(settings.sweeps, settings.error, settings.max_sweeps, final, settings.progress)
        return Relaxation(start, schedule)

    def solve(
        self, tower: Tower, start: Mixture | Solution, below: Solution | None = None, *, final: bool = True
    ) -> Solution:
        def layered() -> Population:
            population = LayeredPopulation(tower, self.settings.size, self.rng, self.threads)
            if isinstance(start, Solution):
                population.resume(_population_of(start))
            else:
                lower = below is not None and (None in below.tower.points or not tower.layers)
                population.start(start, _population_of(below) if lower else None)
            return population

        def surveys() -> Population:
            population = SurveyPopulation(tower, self.settings.size, self.rng, self.threads)
            earlier = start.relaxation.population if isinstance(start, SampledSolution) else None
            if not (isinstance(earlier, SurveyPopulation) and population.resume(earlier)):
                population.start(_population_of(below))
            return population

        solution = SampledSolution(tower, lambda: self.relax(surveys if tower.surveys else layered, final))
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
        self.tower, self._relax = tower, relax

    @cached_property
    def relaxation(self) -> Relaxation:
        relaxation = self._relax()
        del self._relax
        return relaxation

    @property
    def sweeps(self) -> int:
        return self.relaxation.sweeps if None in self.tower.points else 0

    @property
    def trouble(self) -> str | None:
        return self.relaxation.trouble if None in self.tower.points else None

    def mean(self, name: str) -> Any:
        return np.mean([record[name] for record in self.relaxation.records], axis=0)

    def estimate(self, function: Callable[[Means], Any]) -> Estimate:
        return self.relaxation.estimate(function)

    def stability(self) -> Stability:
        return population_stability(_population_of(self), self.relaxation.share)

    def marginal_law(self) -> MarginalLaw:
        return self.relaxation.population.marginal_law()
