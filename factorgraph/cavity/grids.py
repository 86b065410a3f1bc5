"""Laws of a binary message's field h = ½ ln ν(1)/ν(0), as weights on evenly spaced points.

Fields add at a variable, which is a product of Fourier transforms. A factor maps a field to a *bias* that
falls between the points, and is shared among the nearest with Lagrange's weights. Some of those are
negative, but averages of smooth functions come out right to high order.
"""

from collections.abc import Sequence
from functools import cache
from math import ceil, factorial
from typing import Any

import numpy as np

from factorgraph.arrays import Array


def log_cosh(fields: Array) -> Array:
    """ln 2 cosh h."""
    return np.asarray(np.abs(fields) + np.log1p(np.exp(-2 * np.abs(fields))))


def beliefs_of(fields: Array) -> Array:
    """The probabilities (2, ...) of the two states."""
    return np.asarray((1 + np.multiply.outer([-1, 1], np.tanh(fields))) / 2)


def as_pairs(tables: Array, filler: float) -> Array:
    """2 x 2 tables as they are, and those of sites with a second column of `filler`."""
    return tables if tables.ndim == 3 else np.stack([tables, np.full_like(tables, filler)], axis=-1)


def through(tables: Array, fields: Array) -> tuple[Array, Array]:
    """For 2 x 2 `tables` of log-weights: ln m(s) = ln Σ_t ψ(s, t) e^{±h} and P(t = 1 | s), both (tables, 2, fields)."""
    down, up = tables[:, :, 0, np.newaxis] - fields, tables[:, :, 1, np.newaxis] + fields
    messages = np.logaddexp(down, up)
    return messages, np.exp(up - messages.clip(-1e300))


@cache
def _denominators(order: int) -> Array:
    return np.array(
        [(-1) ** (order - 1 - i) * factorial(i) * factorial(order - 1 - i) for i in range(order)], float
    )


class Grid:
    """Points `spacing` apart. Family f's biases take the middle 2 · `halves[f]` + 1; sums take `length`."""

    def __init__(self, spacing: float, order: int, reaches: Sequence[float], degrees: Sequence[int]) -> None:
        self.spacing, self.order = spacing, order
        self.halves = [ceil(reach / spacing) + order // 2 for reach in reaches]
        needed = 2 * sum(half * degree for half, degree in zip(self.halves, degrees, strict=True)) + 1
        self.length = min(odd * 2 ** max(0, ceil(np.log2(needed / odd))) for odd in (1, 3, 5, 9, 15))

    @property
    def fields(self) -> Array:
        """In the order of a Fourier transform: zero, the positive ones, the negative ones."""
        return np.asarray(np.fft.fftfreq(self.length, 1 / (self.length * self.spacing)))

    def biases(self, family: int) -> Array:
        return np.asarray(self.spacing * np.arange(-self.halves[family], self.halves[family] + 1))

    def phases(self, family: int, frequencies: int) -> Array:
        """What centres the transform of a law of biases that was padded at its end."""
        return np.asarray(
            np.exp(2j * np.pi / self.length * (np.arange(frequencies) * self.halves[family] % self.length))
        )

    def stencil(self, family: int, biases: Array) -> tuple[Array, Array]:
        """The points (..., order) that share each bias, and their shares."""
        half, order = self.halves[family], self.order
        places = (biases / self.spacing + half).clip(order // 2 - 1, 2 * half - order // 2 + 1)
        first = np.minimum(places.astype(np.int32) - (order // 2 - 1), 2 * half + 1 - order)
        gaps = (places - first) - np.arange(order).reshape(-1, *[1] * biases.ndim)
        shares = np.ones_like(gaps)
        for point in range(1, order):
            shares[point] = shares[point - 1] * gaps[point - 1]
        later: Any = 1.0
        for point in reversed(range(order)):
            shares[point] *= later / _denominators(order)[point]
            later = later * gaps[point]
        return first[..., np.newaxis] + np.arange(order, dtype=np.int32), np.moveaxis(shares, 0, -1)

    def deposit(self, family: int, biases: Array, weights: Array) -> Any:
        """The matrix (points, n) that takes column j to Σ_case weights[case, j] at biases[case, j]."""
        return self.matrix(family, *self.stencil(family, biases), weights)

    def matrix(self, family: int, points: Array, shares: Array, weights: Array) -> Any:
        """`deposit` from a stencil. The matrix is sparse if it is large."""
        rows, (cases, columns, order) = 2 * self.halves[family] + 1, points.shape
        entries = shares * weights[..., np.newaxis]
        if rows <= 30 * cases * order:
            places = points * np.int64(columns) + np.arange(columns)[:, np.newaxis]
            return np.bincount(places.ravel(), entries.ravel(), rows * columns).reshape(rows, columns)
        from scipy.sparse import csc_array

        by_column = entries.swapaxes(0, 1).ravel(), points.swapaxes(0, 1).ravel()
        return csc_array(
            (*by_column, np.arange(columns + 1, dtype=np.int32) * (cases * order)), (rows, columns)
        )
