"""Packs an ensemble into the flat arrays that the population kernels read."""

from typing import Any

import numpy as np

from factorgraph.arrays import Array, aligned, log
from factorgraph.cavity.families import Ensemble, Family
from factorgraph.cavity.method import Tower
from factorgraph.cavity.population_kernels import FAMILY, WEAKEST_MESSAGE, WEAKEST_PRODUCT, Plan, Scratch
from factorgraph.kernels.lanes import WIDTH
from factorgraph.kernels.rules import TABLE
from factorgraph.kernels.semiring import Linear, Log, Ring
from factorgraph.limits import require_memory
from factorgraph.rings import to_ring


def ring_for(ensemble: Ensemble, observed: bool) -> Ring:
    """The linear ring if no soft factor can drive a weight to saturation, and the logarithmic one otherwise."""
    spans = [family.span(observed) for family in ensemble.families]
    product = sum(
        span * (len(family.degrees) - 1) for span, family in zip(spans, ensemble.families, strict=True)
    )
    fits = max(spans, default=0.0) < -np.log(WEAKEST_MESSAGE) / 2 and product < -np.log(WEAKEST_PRODUCT)
    return Linear(0.0, 0.0) if fits else Log()


class Packing:
    """A `plan`, and for each family the `shifts` that its terms' log-weights were stored less."""

    def __init__(self, tower: Tower, ensemble: Ensemble, ring: Ring) -> None:
        self.ensemble, self.ring, self.observed = ensemble, ring, tower.observed
        self._numbers: list[Array] = []
        self._terms: list[int] = []
        self.shifts: list[dict[str, float]] = []
        self.scales: list[tuple[float, float]] = []
        """For each family, the logarithm of what the root's weights and the posterior's were divided by."""
        families = np.array([self._family(family) for family in ensemble.families], FAMILY)
        owners = [*range(len(families)), None]
        degrees = [[self._degrees(law) for law in ensemble.degree_laws(own)] for own in owners]
        self.plan = Plan(
            families,
            np.array(degrees, np.int64).reshape(len(owners), -1, 3),
            np.concatenate([np.empty(0), *self._numbers]),
            np.array(self._terms, np.int64),
            sum(ensemble.q**layer for layer in range(tower.layers + 1)),
            tower.observed,
        )
        self.shapes = [
            shape
            if (shape := family.truth.shape) == (2, 2) and family.truth.rule == TABLE
            else np.array(shape)
            for family in ensemble.families
        ]

    def _place(self, numbers: Array) -> int:
        self._numbers.append(numbers.ravel())
        return sum(map(len, self._numbers[:-1]))

    def _law(self, chances: Array) -> int:
        if np.ptp(chances) == 0:
            return -1
        cumulative = np.cumsum(chances, axis=-1)
        return self._place(cumulative / cumulative[..., -1:])

    def _degrees(self, law: Array) -> tuple[int, int, int]:
        possible = np.flatnonzero(law)
        return possible[0], possible[-1], self._place(np.cumsum(law))

    def _weights(self, log_weights: Array) -> tuple[int, Array]:
        """Each row less its largest entry, so that none overflows."""
        largest = log_weights.max(axis=1, keepdims=True).clip(-1e300)
        return self._place(to_ring(self.ring, log_weights - largest)), largest

    def _family(self, family: Family) -> tuple[Any, ...]:
        channel = family.channel if self.observed else None
        first_term, terms = len(self._terms), {**family.terms, **(channel.terms if channel else {})}
        self.shifts.append(
            {name: float(term.min(initial=0, where=term > -np.inf)) for name, term in terms.items()}
        )
        for name, term in terms.items():
            self._terms.append(self._place(to_ring(self.ring, log((term - self.shifts[-1][name]).clip(0)))))
        (truth, top), (assumed, assumed_top) = map(
            self._weights, (family.truth.log_weights, family.assumed.log_weights)
        )
        seen: tuple[int, ...] = (0,) * 6
        if channel:
            likelihood = channel.likelihood.log_weights
            place = self._place(to_ring(self.ring, likelihood - likelihood.max()))
            assumed_top = assumed_top + likelihood.max()
            seen = (
                *channel.chances.shape,
                self._law(channel.chances),
                channel.shared,
                len(likelihood),
                place,
            )
        self.scales.append((float(family.chances @ top[:, 0]), float(family.chances @ assumed_top[:, 0])))
        rows, entries = family.truth.log_weights.shape
        own = family.truth.rule, entries, rows, self._law(family.chances), truth, assumed, family.orientations
        return *own, *seen, first_term, len(family.terms), len(terms)

    def scratch(self) -> Scratch:
        """Working space for one thread, each array starting on a cache line."""
        q, columns, families = self.ensemble.q, self.plan.columns, self.ensemble.families
        k = max((family.arity for family in families), default=1)
        entries, seen = max([q, *self.plan.families["entries"]]), q * self.observed
        sizes = [k * columns * q, columns * k, columns * k * q, (2 + seen) * entries, 1 + seen]
        sizes += [columns * q, columns, columns * q, k * q, entries]
        require_memory(8.0 * WIDTH * sum(sizes), f"population dynamics on factors of {entries:,} entries")
        return Scratch(*np.split(aligned(WIDTH * sum(sizes)), WIDTH * np.cumsum(sizes))[:-1])
