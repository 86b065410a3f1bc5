"""Log-weights in the form that kernels read: a bank of distinct rows, and the factors that index it."""

from collections.abc import Callable, Mapping
from functools import cached_property, reduce
from math import prod

import attrs
import numpy as np
from numpy.typing import ArrayLike

from factorgraph.arrays import Array, read_only, row_wise
from factorgraph.kernels.rules import CLAUSE, PARITY, POTTS, TABLE, sum_entries
from factorgraph.limits import require_memory

FEW = 256
"""A parameter with at most this many values is tabulated once per value, and not once per factor."""


def require_tables(rows: int, shape: tuple[int, ...]) -> None:
    require_memory(24.0 * rows * prod(map(float, shape)), f"{rows:,} tables on {len(shape)} variables")


@attrs.frozen(eq=False, slots=False)
class Bank:
    """Rows of log-weights (rows, entries) for factors on variables with `shape` states, under one rule."""

    rule: int
    shape: tuple[int, ...]
    log_weights: Array

    @classmethod
    def of_tables(cls, tables: Array) -> "Bank":
        """From log-weights of shape (rows, q1, ..., qk)."""
        shape = tables.shape[1:]
        return cls(TABLE, shape, np.ascontiguousarray(tables, float).reshape(len(tables), prod(shape)))

    @classmethod
    def parity(cls, arity: int, even: ArrayLike, odd: ArrayLike) -> "Bank":
        """On binary variables: one log-weight if an even number of them are in their second state, one if not."""
        return cls(PARITY, (2,) * arity, _columns(even, odd))._if_it_pays()

    @classmethod
    def potts(cls, q: int, same: ArrayLike, different: ArrayLike) -> "Bank":
        """On two variables of q states: one log-weight if they are the same, and one if not."""
        return cls(POTTS, (q, q), _columns(same, different))._if_it_pays()

    @classmethod
    def clause(cls, false_states: Array, broken: ArrayLike, satisfied: ArrayLike) -> "Bank":
        """On binary variables: one log-weight if they are in the `false_states` (rows, k), and one if not."""
        weights = _columns(broken, satisfied, np.zeros(len(false_states)))[:, :2]
        marks = np.where(false_states, weights[:, :1], weights[:, 1:])
        return cls(CLAUSE, (2,) * marks.shape[1], np.hstack([weights, marks]))._if_it_pays()

    def _if_it_pays(self) -> "Bank":
        return self if prod(self.shape) > 4 else self.tabulated()

    def structured(self) -> "Bank":
        """The same log-weights under a faster rule, if the tables all follow one."""
        weights, shape = self.log_weights, self.shape
        if self.rule != TABLE or weights.shape[1] <= 4 or len(set(shape)) > 1:
            return self
        guesses: list[Callable[[Array], Bank]] = []
        if len(shape) == 2:
            guesses = [lambda rows: Bank.potts(shape[0], rows[:, 0], rows[:, 1])]
        elif shape[0] == 2:
            guesses = [lambda rows: Bank.parity(len(shape), rows[:, 0], rows[:, 1]), _nearest_clause]
        for guess in guesses:
            if all(
                np.array_equal(guess(rows).tables.reshape(rows.shape), rows)
                for rows in (weights[:1], weights)
            ):
                return guess(weights)
        return self

    @cached_property
    def tables(self) -> Array:
        """The log-weights written out, of shape (rows, q1, ..., qk)."""
        weights = self.log_weights
        if self.rule == TABLE:
            return weights.reshape(len(weights), *self.shape)
        require_tables(len(weights), self.shape)
        states = np.indices(self.shape, np.uint8 if self.shape[0] == 2 else np.int32, sparse=True)
        if self.rule != CLAUSE:
            return np.asarray(weights.take(reduce(np.bitwise_xor, states) != 0, axis=1, mode="clip"))
        false_states = np.expand_dims((weights[:, 2:] == weights[:, :1]).T, tuple(range(2, 2 + len(states))))
        second = reduce(np.logical_or, map(np.not_equal, states, false_states))
        return np.where(second, *(weights[:, entry].reshape(-1, *[1] * len(states)) for entry in (1, 0)))

    def turns(self) -> Array:
        """For each axis, the order of the entries that puts it first. All axes must have equally many states."""
        k, entries = len(self.shape), np.arange(self.log_weights.shape[1])
        if self.rule == TABLE:
            return np.array([np.moveaxis(entries.reshape(self.shape), axis, 0).ravel() for axis in range(k)])
        marks = [
            [2 + axis, *np.delete(entries[2:], axis)] if self.rule == CLAUSE else [] for axis in range(k)
        ]
        return np.array([[0, 1, *each] for each in marks])

    def adds_to(self, other: "Bank") -> bool:
        """Whether the two banks' rows can be added entry by entry."""
        return self.rule == other.rule != CLAUSE

    def take(self, rows: Array) -> "Bank":
        return attrs.evolve(self, log_weights=self.log_weights[rows])

    def tabulated(self) -> "Bank":
        return Bank.of_tables(self.tables)

    @cached_property
    def largest(self) -> Array:
        """Each row's largest log-weight."""
        return row_wise(np.maximum, self.log_weights)

    @cached_property
    def span(self) -> float:
        """The widest gap between two finite log-weights of one row."""
        weights = self.log_weights
        finite = np.where(weights > -np.inf, weights, np.inf) if self.has_zeros else weights
        return float((self.largest - row_wise(np.minimum, finite)).max(initial=0.0))

    @cached_property
    def has_zeros(self) -> bool:
        return bool(self.log_weights.min(initial=0.0) == -np.inf)

    def small_likeness(self) -> "Bank":
        """A bank with the same symmetries under a relabelling of the states, and tables that fit in memory."""
        if self.rule == PARITY:
            return attrs.evolve(self, shape=self.shape[: 2 - len(self.shape) % 2])
        if self.rule == CLAUSE:
            return Bank.of_tables(self.log_weights[:, :2])
        if self.rule == POTTS:
            return self.take(np.array([0]))
        return self


def _columns(*columns: ArrayLike) -> Array:
    return np.stack(np.broadcast_arrays(*(np.ravel(column).astype(float) for column in columns)), axis=1)


def _nearest_clause(rows: Array) -> Bank:
    usual = np.median(rows[:, :3], axis=1)
    odd_one = (rows != usual[:, np.newaxis]).argmax(axis=1)
    false_states = np.transpose(np.unravel_index(odd_one, (2,) * int(np.log2(rows.shape[1]))))
    return Bank.clause(false_states, rows[np.arange(len(rows)), odd_one], usual)


@attrs.frozen(eq=False)
class Block:
    """Factors that share a bank: factor a sits on `scopes[a]` and has the log-weights of row `rows[a]`."""

    bank: Bank
    scopes: Array
    rows: Array

    @property
    def arity(self) -> int:
        return len(self.bank.shape)

    def log_weight(self, states: Array) -> float:
        """The sum of the factors' log-weights in one configuration."""
        bank, scopes = self.bank, read_only(self.scopes.view())
        weights = read_only(bank.log_weights.view())
        return sum_entries(bank.rule, np.array(bank.shape, np.int64), weights, self.rows, scopes, states)

    def times(self, other: "Block") -> "Block":
        """The product, factor by factor, with a block on the same scopes."""
        mine, theirs = self.bank, other.bank
        if not mine.adds_to(theirs):
            mine, theirs = mine.tabulated(), theirs.tabulated()
        count = len(theirs.log_weights)
        if len(mine.log_weights) * count <= len(self.rows):
            left, right = np.divmod(np.arange(len(mine.log_weights) * count), count)
            rows = self.rows * np.int32(count) + other.rows
        else:
            left, right, rows = self.rows, other.rows, np.arange(len(self.rows), dtype=np.int32)
        log_weights = mine.log_weights[left] + theirs.log_weights[right]
        return Block(attrs.evolve(mine, log_weights=log_weights), self.scopes, rows)


def distinct_rows(parameters: Mapping[str, Array], count: int) -> tuple[dict[str, Array], Array]:
    """Parameters for a bank's rows, and the row of each of `count` factors.

    Each parameter has one value for all factors, or one per factor. Repeated combinations share a row.
    """
    rows, chosen = np.zeros(count, np.int32), np.zeros(min(count, 1), np.int64)
    varying = [values for values in parameters.values() if len(values) > 1]
    for values in (column for each in varying for column in (each.T if each.ndim == 2 else [each])):
        few = values.ndim == 1 and len(np.unique(values[: 4 * FEW])) <= FEW
        if not few or len(levels := np.unique(values)) * len(chosen) > FEW**2:
            rows, chosen = np.arange(count, dtype=np.int32), np.arange(count)
            break
        codes = rows * len(levels) + np.searchsorted(levels, values)
        holder = np.full(len(chosen) * len(levels), -1)
        holder[codes] = np.arange(count)
        rows, chosen = (np.cumsum(holder >= 0, dtype=np.int32) - 1)[codes], holder[holder >= 0]
    columns = {name: np.broadcast_to(v, (count, *v.shape[1:])) for name, v in parameters.items()}
    return {name: column[chosen] for name, column in columns.items()}, rows
