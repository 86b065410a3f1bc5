"""A line of models along which a transition is sought."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from factorgraph.cavity.problem import Problem
from factorgraph.errors import InputError, SolverError
from factorgraph.estimates import Estimate
from factorgraph.frozen import Frozen, check_number
from factorgraph.results import Result
from factorgraph.roots import find_edge

Parameter = str | Callable[[float], Any]
"""The name of a model's parameter, such as "beta" or "graphs.degree", or a function from a value to a model."""


class Line:
    def __init__(self, model: Any, parameter: Parameter, between: tuple[float, float]) -> None:
        if not callable(parameter) and not (isinstance(model, Frozen) and isinstance(parameter, str)):
            raise InputError(
                f"give a model and the name of one of its parameters, not {model!r:.60} and {parameter!r}"
            )
        if not hasattr(between, "__len__") or len(between) != 2 or between[0] == between[1]:
            raise InputError(f"between must be two different values of the parameter, not {between!r}")
        for end in between:
            check_number("each end of between", end, -1e300, 1e300)
        self.model, self.parameter = model, parameter
        self.low, self.high = sorted(map(float, between))

    def __call__(self, value: float) -> Any:
        return (
            self.parameter(value)
            if callable(self.parameter)
            else self.model.replace(**{self.parameter: value})
        )

    def ends(self, holds: Callable[[float], bool], at_both: str, at_neither: str) -> tuple[float, float]:
        """The end at which a property holds, and then the other. The texts say what is so if the two are alike."""
        if (at_low := holds(self.low)) == holds(self.high):
            raise InputError(
                f"{at_both if at_low else at_neither} at both ends of ({self.low:g}, {self.high:g})"
            )
        return (self.low, self.high) if at_low else (self.high, self.low)

    def edge(
        self,
        solve: Callable[[Any, float], Sequence[Any]],
        holds: Callable[..., bool],
        solver: Any,
        tolerance: float,
        *refusals: str,
    ) -> Estimate:
        """Bisects for where a property of the results `solve(solver, value)` ceases to hold.

        If the solver samples, a second search at another size tells its bias, which joins the error.
        """
        used = []

        def holds_at(solver: Any, value: float) -> bool:
            results = solve(solver, value)
            used.append(results[0].solver)
            return holds(*results)

        ends = self.ends(partial(holds_at, solver), *refusals)
        edge = find_edge(partial(holds_at, solver), *ends, tolerance)
        bias = 0.0
        for resized, ratio in used[-1].resized():
            other = find_edge(partial(holds_at, resized), *ends, tolerance)
            bias = max(bias, abs((other.value - edge.value) / (ratio - 1)))
            if min(abs(other.value - end) for end in ends) > 2 * other.error:  # else its edge may lie beyond
                break
        return edge + Estimate(0, bias)

    def tolerance(self, given: float | None, share: float) -> float:
        """As given, or a share of the line's length. A dense model is so cheap that its share is tiny."""
        if given is not None:
            check_number("tolerance", given, 0, strict=True)
        return given or (min(share, 1e-10) if Problem(self(self.low)).is_dense else share) * (
            self.high - self.low
        )


def converged(result: Result) -> Any:
    if result.trouble:
        raise SolverError(f"{getattr(result, 'model', 'a model')} was not solved: {result.trouble}")
    return result
