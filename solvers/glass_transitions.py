"""Where a measure splits into pure states, where few of them come to dominate, and how many there are."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import attrs
import numpy as np

from factorgraph.ansatz import OneRSB
from factorgraph.ansatz.glass import OneRSBResult
from factorgraph.arrays import Array
from factorgraph.errors import InputError
from factorgraph.estimates import Estimate
from factorgraph.roots import find_end_of_positive
from factorgraph.solvers.choice import run_on_ensemble
from factorgraph.solvers.ensemble_solver import EnsembleSolver
from factorgraph.solvers.lines import Line, Parameter


def _at_one(solver: EnsembleSolver | None, model: Any, options: Any) -> OneRSBResult:
    result: OneRSBResult = run_on_ensemble(solver, model, OneRSB(x=1.0), brief=True, **options)
    return result


def find_dynamical(
    model: Any,
    parameter: Parameter,
    between: tuple[float, float],
    *,
    solver: EnsembleSolver | None = None,
    tolerance: float | None = None,
    **options: Any,
) -> Estimate:
    """Where the 1RSB equations at x = 1 gain a solution with q1 > q0: the clustering threshold.

    The search bisects, by default down to 1/200 of the interval. `options` go to the solver's `solve`.
    With populations it runs again, at another size, and the error includes the bias that this shows.
    """
    line = Line(model, parameter, between)
    return line.edge(
        lambda solver, value: [_at_one(solver, line(value), options)],
        lambda result: result.is_glassy,
        solver,
        line.tolerance(tolerance, 5e-3),
        "the model has many pure states",
        "the model has one pure state",
    )


def find_condensation(
    model: Any,
    parameter: Parameter,
    between: tuple[float, float],
    *,
    solver: EnsembleSolver | None = None,
    tolerance: float | None = None,
    **options: Any,
) -> Estimate:
    """Where the complexity at x = 1 turns negative: the Kauzmann transition, beyond which RS is wrong."""
    line = Line(model, parameter, between)

    @cache
    def complexity(value: float) -> Estimate | None:
        result = _at_one(solver, line(value), options)
        return result.complexity if result.is_glassy else None

    ends = line.ends(
        lambda value: float(complexity(value) or 0) >= 0,
        "the complexity is not negative",
        "the complexity is negative",
    )
    return find_end_of_positive(complexity, *ends, line.tolerance(tolerance, 1e-3), "the complexity")


@attrs.frozen(eq=False, repr=False)
class ComplexityCurve:
    """Σ(φ), traced by the Parisi parameter: one of `results` for each x that has many pure states."""

    results: list[Any]

    def _values(self, name: str) -> Array:
        return np.array([float(getattr(result, name)) for result in self.results])

    @property
    def x(self) -> Array:
        return self._values("x")

    @property
    def complexity(self) -> Array:
        return self._values("complexity")

    @property
    def internal_free_entropy(self) -> Array:
        return self._values("internal_free_entropy")

    @property
    def physical(self) -> Array:
        """Which points lie on the concave branch, from the cusp at the largest complexity upwards in x."""
        return np.arange(len(self.results)) >= self.complexity.argmax()

    def __repr__(self) -> str:
        rows = zip(self.x, self.internal_free_entropy, self.complexity, strict=True)
        return "\n".join(
            [f"{'x':>8}{'φ':>16}{'Σ':>16}", *(f"{x:8.4f}{phi:16.9f}{sigma:16.6e}" for x, phi, sigma in rows)]
        )


def complexity_curve(
    model: Any, xs: Iterable[float] | None = None, *, solver: EnsembleSolver | None = None, **options: Any
) -> ComplexityCurve:
    """Solve under `OneRSB` at each of `xs`: by default at 40 values up to 1, which crowd towards 0."""
    xs = np.linspace(0, 1, 41)[1:] ** 1.5 if xs is None else xs
    results = [run_on_ensemble(solver, model, OneRSB(x=x), **options).warn() for x in sorted(map(float, xs))]
    if not (glassy := [result for result in results if result.is_glassy]):
        raise InputError(f"{model} has one pure state at each of these x, and so no complexity")
    return ComplexityCurve(glassy)
