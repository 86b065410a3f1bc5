"""Log-weights in the form that kernels read: a bank of distinct rows, and the factors that index it."""

from collections.abc import Mapping
from functools import cached_property
from math import prod

import attrs
import numpy as np

from factorgraph.arrays import Array, read_only, row_wise
from factorgraph.kernels.rules import PARITY, TABLE, find_entries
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

    @cached_property
    def tables(self) -> Array:
        """The log-weights written out, of shape (rows, q1, ..., qk)."""
        if self.rule == TABLE:
            return self.log_weights.reshape(len(self.log_weights), *self.shape)
        require_tables(len(self.log_weights), self.shape)
        states = np.indices(self.shape, np.int32).reshape(len(self.shape), -1).T.copy()
        entries = self.entries(states, np.arange(max(self.shape), dtype=np.int32))
        return np.asarray(self.log_weights[:, entries.reshape(self.shape)])

    def take(self, rows: Array) -> "Bank":
        return attrs.evolve(self, log_weights=self.log_weights[rows])

    def tabulated(self) -> "Bank":
        return Bank.of_tables(self.tables)

    def entries(self, scopes: Array, states: Array) -> Array:
        """The entry that `states` select in a factor on each of `scopes`."""
        entries = np.empty(len(scopes), np.int64)
        find_entries(self.rule, np.array(self.shape, np.int64), read_only(scopes.view()), states, entries)
        return entries

    @cached_property
    def largest(self) -> Array:
        """Each row's largest log-weight."""
        return row_wise(np.maximum, self.log_weights)

    @cached_property
    def span(self) -> float:
        """The widest gap between two finite log-weights of one row."""
        finite = np.where(self.log_weights > -np.inf, self.log_weights, np.inf)
        return float((self.largest - row_wise(np.minimum, finite)).max(initial=0.0))

    def small_likeness(self) -> "Bank":
        """A bank with the same symmetries under a relabelling of the states, and tables that fit in memory."""
        if self.rule == PARITY:
            return attrs.evolve(self, shape=self.shape[: 2 - len(self.shape) % 2])
        return self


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
        entries = self.bank.entries(self.scopes, states)
        entries += self.rows * np.int64(self.bank.log_weights.shape[1])
        return float(self.bank.log_weights.take(entries).sum())

    def times(self, other: "Block") -> "Block":
        """The product, factor by factor, with a block on the same scopes."""
        mine, theirs = self.bank, other.bank
        if mine.rule != theirs.rule:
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
    for values in parameters.values():
        if len(values) <= 1:
            continue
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
