"""The solutions of a dense model from each start, at the physical x, and the one that dominates."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from factorgraph.ansatz.glass import OneRSBResult
from factorgraph.ansatz.parisi import ParisiSearch
from factorgraph.arrays import Array
from factorgraph.cavity.krylov import Map, Settled
from factorgraph.dense.evolution import Equations, Point
from factorgraph.dense.mixture import Mixture
from factorgraph.dense.starts import STRONG, Start, read_start
from factorgraph.errors import InputError
from factorgraph.estimates import Estimate
from factorgraph.results import Result

Iteration = Callable[[Map, Array], tuple[Settled, str | None]]
"""A solver's run from a state: where it ended, and why that is no fixed point."""

KICK = 1e-3


class StateResult(OneRSBResult, by_value=False):
    """A dense model's solution. `kind` is "replica-symmetric" or "1RSB", and the entropy of a sphere is negative."""

    multiplier: Estimate | None = None
    """λ of the spherical constraint."""
    state: Any = None
    """(m, √q0, √(q1 - q0)), to continue from."""
    objections: tuple[str, ...] = ()
    branches: tuple["StateResult", ...] = ()
    """The distinct solutions from the default starts, the dominant one first."""
    shown: ClassVar[tuple[str, ...]] = (*OneRSBResult.shown, "magnetisation")

    def continuation(self) -> dict[str, Any]:
        return {"dense": self.state}

    def doubts(self) -> list[str]:
        signs = Result.doubts(self) if self.multiplier is not None else super().doubts()
        negative = self.multiplier is not None and self.complexity.sign(1e-9) < 0
        return [*signs, *[f"its complexity is negative, {self.complexity}"] * negative, *self.objections]


class Phases:
    """The solutions of one `mixture` under one `ansatz`."""

    def __init__(self, ansatz: Any, mixture: Mixture, iterate: Iteration) -> None:
        self.ansatz, self.mixture, self.iterate = ansatz, mixture, iterate

    def dominant(self) -> StateResult:
        """Discard the branches that are unstable or have too few states, and only then compare Φ."""
        mixture, planted = self.mixture, self.mixture.problem.planted
        tilt = KICK if mixture.mu.coef.any() else 0.0
        downhill = (mixture.fields @ mixture.chances).sum() < 0
        results = [self.solve(Start(-tilt if downhill else tilt, KICK))]
        for sign in (1, -1)[: 1 if planted else 2] * bool(mixture.mu.coef[2:].any()):
            found = self.solve(Start(sign * STRONG, STRONG * planted))
            known, m = [0.0, *(result.magnetisation.value for result in results)], found.magnetisation.value
            mirrors = [each for each in results if not (each.free_entropy - found.free_entropy).sign(1e-9)]
            known += [-each.magnetisation.value for each in mirrors]
            if np.abs(np.subtract(known, m)).min() > 1e-5:
                results.append(found)
        results.sort(
            key=lambda each: (
                not each.converged,
                len(each.doubts()) > len(mixture.objections),
                not (each.stability and each.stability.stable),
                -round(each.free_entropy.value, 10),
            )
        )
        return results[0].replace(branches=tuple(results))

    def solve(self, start: Any) -> StateResult:
        first = start.continuation().get("dense") if isinstance(start, Result) else start
        if first is None:
            raise InputError("StateEvolution continues only from its own results")
        first = first if isinstance(first, Start | np.ndarray) else read_start(first)
        self._troubles: dict[Point, str | None] = {}
        if self.ansatz.x is not None:
            return self._result(self._at(self.ansatz.x, first, True), Estimate(self.ansatz.x, 0))
        average = self._at(1.0, first, False)
        at_one = self._at(1.0, np.append(average.state[:2], np.sqrt(max(0.0, 1 - average.q0))), True)
        negative = at_one.is_glassy and at_one.complexity < -1e-13
        if not self.ansatz.breaks:
            reason = f"its complexity at x = 1 is {at_one.complexity:.3g}: use GaussianDense(OneRSB())"
            return self._result(average, Estimate(1, 0), *[reason] * (negative and average.stability.stable))
        if not (negative or "spin_glass" in average.stability.unstable):
            return self._result(at_one if at_one.is_glassy else average, Estimate(1, 0))
        search = ParisiSearch[Point](
            lambda x, _: self._at(x, first, True),
            lambda point: Estimate(point.complexity, 1e-15) if point.is_glassy else None,
        )
        x = search.find(min(0.3, 1 / float(self.mixture.xi.deriv()(1.0)) ** 0.5), 1e-11)
        return self._result(point if (point := search.solve(x.value)).is_glassy else average, x)

    def _at(self, x: float, start: Start | Array, broken: bool) -> Point:
        equations = Equations(self.mixture, x)
        if isinstance(start, Start):
            start = equations.first(start)
        state = np.append(start[:2], (start[2] or np.sqrt(max(1 - start[1] ** 2, 0.1))) * broken)
        settled, trouble = self.iterate(equations.update, state)
        point = Point(equations, *settled)
        self._troubles[point] = trouble
        return point

    def _result(self, point: Point, x: Estimate, *objections: str) -> StateResult:
        problem, error = self.mixture.problem, max(point.distance, 1e-11)
        stable, trouble = point.stability.stable, self._troubles[point]
        if self.ansatz.x is None and stable and not (objections or trouble) and (q := point.better_overlap()):
            needed = "1RSB is not enough" if self.ansatz.breaks else "replica symmetry is not enough"
            objections = (f"{needed}, since weight at the overlap {q:.3g} would lower its free entropy",)
        means, complexity = point.term_means, point.complexity * point.is_glassy
        log_weight = sum(means.values())
        figures = {
            "free_entropy": point.free_entropy,
            "internal_free_entropy": point.free_entropy - complexity / point.x,
            "entropy": point.free_entropy - log_weight,
            "mean_log_weight": log_weight,
            "complexity": complexity,
            "q": point.q1,
            "q0": point.q0,
            "magnetisation": point.m,
        }
        if point.site.spherical:
            figures["multiplier"] = point.site.multiplier
        if problem.planted:
            figures |= {
                "q_planted": point.m,
                "overlap": point.overlap,
                "gain": point.overlap,
                "prior_overlap": 0.0,
            }
        if problem.planted and problem.is_matched:
            evidence = point.free_entropy - np.log(2) * (not point.site.spherical)
            figures["mutual_information"] = float(self.mixture.xi(1.0)) - evidence
        found: dict[str, Any] = {
            name: Estimate(value, error * (1 + abs(value))) for name, value in figures.items()
        }
        return StateResult(
            solver=None,
            model=problem.model,
            inference=problem.inference,
            ansatz=self.ansatz,
            kind="1RSB" if point.is_glassy else "replica-symmetric",
            x=x,
            sweeps=point.sweeps,
            trouble=trouble,
            stability=point.stability,
            objections=objections + self.mixture.objections,
            state=point.state,
            inverse_temperature=1.0 if problem.planted else problem.base.inverse_temperature,
            term_means={name: Estimate(value, error * (1 + abs(value))) for name, value in means.items()},
            observables={},
            **found,
        )
