"""Array types, conversions of users' arrays, and rows of unequal length."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from factorgraph.errors import InputError

Array: TypeAlias = NDArray[Any]


def read_only(array: Array) -> Array:
    array.setflags(write=False)
    return array


def private(array: Array) -> Array:
    """A read-only copy with at least one axis, unless the array is such a one already."""
    frozen = array.ndim and array.flags.owndata and array.flags.c_contiguous and not array.flags.writeable
    return array if frozen else read_only(np.array(array, ndmin=1, order="C"))


def aligned(size: int) -> Array:
    """Zeros that start on a cache line."""
    space = np.zeros(size + 8)
    return space[-space.ctypes.data // 8 % 8 :][:size]


def numbers(values: ArrayLike, what: str) -> Array:
    """`values` as a rectangular array of real numbers, copied only if it must be."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{what} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must be real numbers, not {values!r:.60}")
    return array


def integers(values: ArrayLike, what: str) -> Array:
    """`values` as an integer array. Floats are accepted where they are whole."""
    array = numbers(values, what)
    if array.dtype.kind in "iu":
        return array
    whole = np.isfinite(array) & (array == np.round(array))
    if not whole.all():
        raise InputError(f"{what} must be whole numbers, not {array[~whole][0]}")
    return array.astype(np.int64)


def log(weights: ArrayLike) -> Array:
    """The logarithm, which is -inf at zero without a warning."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.asarray(weights, float)))


def log_sum_exp(log_weights: Array) -> Array:
    """ln Σ exp over the last axis."""
    top = log_weights.max(axis=-1, keepdims=True).clip(-1e300)
    return np.asarray(log(np.exp(log_weights - top).sum(axis=-1)) + top[..., 0])


def expectation(probabilities: Array, values: Array) -> float:
    """Σ p·value, in which a value of zero probability counts nothing even if it is infinite."""
    return float((probabilities * np.where(probabilities > 0, values, 0.0)).sum())


def row_wise(operation: np.ufunc, rows: Array) -> Array:
    """Reduce each row of a 2-D array. Short rows go column by column, which numpy does much faster."""
    if 0 < rows.shape[1] <= 8 < len(rows):
        reduced = rows[:, 0].copy()
        for column in rows.T[1:]:
            operation(reduced, column, out=reduced)
        return reduced
    return np.asarray(operation.reduce(rows, axis=1))


def resample(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """For each row of `weights`, `count` columns in increasing order, drawn in proportion and evenly spread."""
    cumulative = np.cumsum(weights, axis=1)
    reached = np.floor(cumulative / cumulative[:, -1:] * count + rng.random((len(weights), 1)) * (1 - 1e-9))
    copies = np.diff(reached.astype(np.int64), axis=1, prepend=0)
    return np.repeat(np.tile(np.arange(weights.shape[1]), len(weights)), copies.ravel()).reshape(-1, count)


class Segments:
    """The division of a flat array into consecutive rows, row i having `sizes[i]` >= 1 entries."""

    def __init__(self, sizes: Array) -> None:
        self.sizes = sizes
        self.total = int(sizes.sum())
        widest = int(sizes.max(initial=1))
        self.width = widest if widest * len(sizes) == self.total else None

    @classmethod
    def even(cls, count: int, width: int) -> "Segments":
        return cls(np.broadcast_to(np.int64(width), count))

    @cached_property
    def starts(self) -> Array:
        """Where each row starts, and where the last one ends."""
        starts = np.zeros(len(self.sizes) + 1, np.int64)
        np.cumsum(self.sizes, out=starts[1:])
        return starts

    def reduce(self, operation: np.ufunc, flat: Array) -> Array:
        """One value per row."""
        if self.width:
            return row_wise(operation, flat.reshape(-1, self.width))
        return np.asarray(operation.reduceat(flat, self.starts[:-1]))

    def spread(self, values: Array) -> Array:
        """Each row's value, repeated over the row."""
        if self.width and self.width <= 4 < len(values):  # numpy repeats one element at a time
            return np.stack([values] * self.width, axis=1).ravel()
        return np.repeat(values, self.width or self.sizes)

    def columns(self) -> Array:
        """Each entry's place in its row."""
        return np.asarray(np.arange(self.total) - self.spread(self.starts[:-1]))

    def entries(self, rows: Array) -> Array:
        """The flat positions of the chosen rows' entries, row after row."""
        chosen = Segments(self.sizes[rows])
        return np.asarray(chosen.spread(self.starts[rows]) + chosen.columns())

    def argmax(self, flat: Array) -> Array:
        """The column of each row's first largest entry."""
        is_largest = flat == self.spread(self.reduce(np.maximum, flat))
        return self.reduce(np.minimum, np.where(is_largest, self.columns(), self.total))

    def rows(self, flat: Array) -> "Array | Ragged":
        """A 2-D array if all rows are equally long, and a sequence of rows otherwise."""
        return flat.reshape(-1, self.width) if self.width else Ragged(flat, self.starts)


class Ragged:
    """Rows of unequal length, held in one flat array."""

    def __init__(self, flat: Array, starts: Array) -> None:
        self.flat, self.starts = flat, starts

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, row: int) -> Array:
        row = range(len(self))[row]
        return self.flat[self.starts[row] : self.starts[row + 1]]

    def __iter__(self) -> Iterator[Array]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        return f"Ragged({len(self)} rows, {len(self.flat)} entries)"
