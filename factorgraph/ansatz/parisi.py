"""The physical Parisi parameter: the one at which the complexity vanishes."""

from collections.abc import Callable
from typing import Generic, TypeVar

from factorgraph.errors import SolverError
from factorgraph.estimates import Estimate
from factorgraph.roots import find_end_of_positive

Outcome = TypeVar("Outcome")
SMALLEST = 1e-4


class ParisiSearch(Generic[Outcome]):
    """`solve(x, earlier)` may continue from an earlier outcome. `complexity` is None for one that is RS.

    The search follows Σ / x², which is nearly linear in x. An RS outcome means that x is too small.
    """

    def __init__(
        self,
        solve: Callable[[float, Outcome | None], Outcome],
        complexity: Callable[[Outcome], Estimate | None],
    ) -> None:
        self._solve, self._complexity = solve, complexity
        self.glassy: dict[float, Outcome] = {}
        self._scaled: dict[float, Estimate | None] = {}

    def nearest(self, x: float, apart: float = 0.0) -> float | None:
        """The closest x with a glassy outcome, among those that are more than `apart` away."""
        return min(
            (other for other in self.glassy if abs(other - x) >= apart),
            key=lambda other: abs(other - x),
            default=None,
        )

    def solve(self, x: float) -> Outcome:
        return self._solve(x, None if (nearest := self.nearest(x)) is None else self.glassy[nearest])

    def _at(self, x: float) -> Estimate | None:
        if x not in self._scaled:
            complexity = self._complexity(outcome := self.solve(x))
            self._scaled[x] = None if complexity is None else complexity / x**2
            if complexity is not None:
                self.glassy[x] = outcome
        return self._scaled[x]

    def _too_large(self, x: float) -> bool:
        return (scaled := self._at(x)) is not None and scaled.value < 0

    def find(self, first: float, tolerance: float) -> Estimate:
        """It is 1 if the complexity is nowhere negative."""
        low = high = first
        while not self._too_large(high):
            if high == 1:
                return Estimate(1, 0)
            low, high = high, min(1.0, 2 * high)
        while self._too_large(low):
            if low < SMALLEST:
                raise SolverError(
                    f"the complexity is negative down to x = {low:.1g}, so no pure state exists"
                )
            low, high = low / 2, low
        return find_end_of_positive(self._at, low, high, tolerance * high, "the complexity")
