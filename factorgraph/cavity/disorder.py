"""Turns laws of disorder into finitely many rows: all values if they are few, else a quadrature or a sample."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import erfc, prod, sqrt

import attrs
import numpy as np

from factorgraph.arrays import Array
from factorgraph.errors import UnsupportedError
from factorgraph.laws import Law

MOST_ROWS = 2**12
Rows = tuple[list[Array], Array]
"""Each law's value in each row, and the rows' probabilities."""


class Discretisation(ABC):
    def rows(self, laws: Sequence[Law], budget: int = MOST_ROWS) -> tuple[Rows, bool]:
        """Rows for independent laws, and whether they are exact. A sample has `budget` rows."""
        supports = [support for law in laws if (support := law.support()) is not None]
        if len(supports) == len(laws) and prod(len(values) for values, _ in supports) <= MOST_ROWS:
            return _product(supports), True
        return self._approximate(laws, budget), False

    @abstractmethod
    def _approximate(self, laws: Sequence[Law], budget: int) -> Rows: ...


@attrs.frozen
class Quadrature(Discretisation):
    """The trapezoidal rule in the normal variable that has the same quantiles, with this `step`."""

    step: float = 0.2

    def _approximate(self, laws: Sequence[Law], budget: int) -> Rows:
        if 13 / self.step > 4 * MOST_ROWS:
            raise UnsupportedError("the disorder is too strong for a quadrature: use PopulationDynamics")
        normal = self.step * np.arange(-round(6.5 / self.step), round(6.5 / self.step) + 1)
        levels, weights = np.array([erfc(-z / sqrt(2)) / 2 for z in normal]), np.exp(-(normal**2) / 2)
        supports = []
        for law in laws:
            if (support := law.support()) is None and (values := law.quantiles(levels)) is not None:
                support = values, weights / weights.sum()
            if support is None:
                raise UnsupportedError(
                    f"{law} has no quantiles to build a quadrature on: use PopulationDynamics"
                )
            supports.append(support)
        if prod(len(values) for values, _ in supports) > 4 * MOST_ROWS:
            raise UnsupportedError(
                "a factor has too many random parameters for a quadrature: use PopulationDynamics"
            )
        return _product(supports)


@attrs.frozen
class Sample(Discretisation):
    """A Latin hypercube sample: each law gives one value from each of `budget` equally likely ranges."""

    rng: np.random.Generator

    def _approximate(self, laws: Sequence[Law], budget: int) -> Rows:
        columns = []
        for law in laws:
            values = law.quantiles((self.rng.permutation(budget) + self.rng.random(budget)) / budget)
            columns.append(law.sample(budget, self.rng) if values is None else values)
        return columns, np.full(budget, 1 / budget)


def _product(supports: list[tuple[Array, Array]]) -> Rows:
    places = np.indices([len(values) for values, _ in supports]).reshape(len(supports), -1 if supports else 1)
    chances = np.ones(places.shape[1])
    for (_, probabilities), place in zip(supports, places, strict=True):
        chances *= probabilities[place]
    return [values[place] for (values, _), place in zip(supports, places, strict=True)], chances
