"""One step of replica symmetry breaking."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from factorgraph.ansatz.base import Ansatz, Iterate, Sweeper, SweptResult
from factorgraph.ansatz.glass import Earlier, Glasses, OneRSBResult
from factorgraph.ansatz.parisi import ParisiSearch
from factorgraph.ansatz.rs import RS
from factorgraph.ansatz.rs_ensemble import solve_posterior, solve_root
from factorgraph.ansatz.survey_sweeps import SurveySweeper
from factorgraph.cavity.method import Method, Solution
from factorgraph.cavity.problem import Problem
from factorgraph.errors import UnsupportedError
from factorgraph.estimates import Estimate
from factorgraph.frozen import number
from factorgraph.graph import FactorGraph
from factorgraph.results import Result


class OneRSB(Ansatz):
    """Many pure states, each weighted by its partition function to the power `x`.

    By default x is the physical one: 1 if the complexity is not negative there, and else where it vanishes.
    Surveys of binary variables with soft pair factors are quadratures. All others are populations of
    `inner` messages, by default 256; giving `inner` makes them so for any model and any x.

    A `start` sets the messages averaged over the states, and each state starts certain of a value drawn from
    them. If that average is uniform, the surveys keep the model's symmetry, and q0 = 0. By default
    the average is the RS solution, or on a graph where that does not converge, uniform.
    """

    x: float | None = attrs.field(default=None, validator=number(1e-6, 1))
    inner: int | None = attrs.field(default=None, validator=number(2, 2**20, whole=True))

    def on_graph(
        self,
        graph: FactorGraph,
        start: Any,
        rng: np.random.Generator,
        *,
        maximise: bool = False,
        threads: int = 1,
    ) -> Sweeper:
        if maximise or self.x is None:
            raise UnsupportedError(
                "surveys need a Parisi parameter, and have no max-product form: use fg.RS() for that"
            )
        return SurveySweeper(graph, self.x, self.inner, start, rng)

    def tuned(self, iterate: Iterate, start: Any) -> SweptResult:
        if start is None:
            average = iterate(RS(), None)
            start = average if average.converged else "uniform"
        if self.x is not None:
            return iterate(self, start)
        return at_physical_x(lambda x, earlier: iterate(self.replace(x=x), earlier or start))

    def on_ensemble(
        self, problem: Problem, method: Method, start: Any, prior: Solution | None
    ) -> OneRSBResult:
        state = start.continuation() if isinstance(start, Result) else {}
        earlier = (
            Earlier(state["remains"], state["kind"], state["x"])
            if {"remains", "kind"} <= state.keys()
            else None
        )
        average = (
            solve_root(problem, method, start)
            if prior is None
            else solve_posterior(problem, method, start, prior)
        )
        glasses = Glasses(method, average, prior, self.inner)
        if self.x is not None:
            result = glasses.result(glasses.at(self.x, earlier), Estimate(self.x, 0), self)
        else:
            x, search = glasses.physical(earlier.x if earlier and earlier.x < 1 else None)
            neighbour = search.glassy.get(search.nearest(x.value, 2 * x.error) or 0) if x.error else None
            glass = search.glassy.get(search.nearest(x.value) or 0)
            if glass is None or glass.x != x.value or glass.solution.tower.surveys:
                glass = glasses.at(x.value, glass)
            result = glasses.result(glass, x, self, neighbour)
        return result.replace(average=average)


def at_physical_x(solve: Callable[[float, Any], SweptResult]) -> SweptResult:
    """The result on one graph at which the complexity vanishes. `solve(x, earlier)` runs at one x."""
    search = ParisiSearch[Any](
        solve, lambda result: Estimate(result.complexity, result.noise) if result.is_glassy else None
    )
    result: SweptResult = search.solve(search.find(0.3, 1e-3).value)
    return result
