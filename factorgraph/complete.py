"""The scopes of a complete hypergraph, which are implied and not stored, and the loops over either kind of scopes."""

from functools import cached_property
from itertools import pairwise
from math import comb
from typing import TypeAlias

import numpy as np

from factorgraph.arrays import Array, read_only
from factorgraph.errors import TooLargeError
from factorgraph.kernels.jit import inline, kernel, summing, window
from factorgraph.limits import require_memory, require_room
from factorgraph.threads import in_threads

SHARES, SMALLEST_SHARE = 16, 2**18
"""Sums are taken in at most this many parts, however many threads there are, so that they round alike."""


class AllScopes:
    """Every set of `arity` among n variables, in lexicographic order."""

    def __init__(self, n: int, arity: int) -> None:
        if min(arity, n - arity) > 64 or comb(n, arity) >= 2**63:
            raise TooLargeError(f"a complete graph of arity {arity} on {n:,} variables has over 2^63 factors")
        self.n, self.shape = n, (comb(n, arity), arity)

    def __len__(self) -> int:
        return self.shape[0]

    @cached_property
    def parts(self) -> tuple[list[slice], list[int]]:
        """Ranges of factors that are about equally long, and the first variable of each."""
        starts = np.cumsum([0] + [comb(self.n - 1 - first, self.shape[1] - 1) for first in range(self.n)])
        firsts = np.searchsorted(starts, [part.start for part in parts_of(len(self))] + [len(self)])
        return [slice(*ends) for ends in pairwise(starts[firsts].tolist())], firsts.tolist()

    @cached_property
    def listed(self) -> Array:
        """As an array (M, k)."""
        require_room(self.n, self.shape[0] * self.shape[1])
        scopes = np.arange(self.n, dtype=np.int32)[:, np.newaxis]
        for _ in range(self.shape[1] - 1):
            later = self.n - 1 - scopes[:, -1]
            last = np.arange(later.sum()) - np.repeat(np.cumsum(later) - self.n, later)
            scopes = np.column_stack([np.repeat(scopes, later, axis=0), last.astype(np.int32)])
        return read_only(scopes)


Scopes: TypeAlias = Array | AllScopes


def require_couplings(count: int) -> None:
    require_memory(8.0 * count, f"{count:.3g} couplings")


def nominal_degree(scopes: Scopes, n: int) -> float:
    """The mean number of factors per variable. On a complete graph, its leading order n^(k-1) / (k-1)!."""
    if isinstance(scopes, AllScopes):
        return float(np.prod(n / np.arange(1, scopes.shape[1])))
    return scopes.size / n


def parts_of(count: int) -> list[slice]:
    cuts = (
        np.linspace(0, count, 1 + min(SHARES, 2 ** (count // SMALLEST_SHARE).bit_length()))
        .astype(np.int64)
        .tolist()
    )
    return [slice(*ends) for ends in pairwise(cuts)]


@inline
def _next_row(prefix: Array, n: int) -> None:
    """The next set of k - 1 variables that leaves room for a later one."""
    axis = len(prefix) - 1
    while axis > 0 and prefix[axis] == n - 1 - len(prefix) + axis:
        axis -= 1
    prefix[axis] += 1
    for later in range(axis + 1, len(prefix)):
        prefix[later] = prefix[later - 1] + 1


@inline
def _product(variables: Array, values: Array, without: int) -> float:
    product = 1.0
    for axis in range(len(variables)):
        product *= values[np.uint32(variables[axis])] if axis != without else 1.0
    return product


@summing
def _contract_row(couplings: Array, squared: bool, values: Array, product: float, sums: Array) -> float:
    total = 0.0
    for last in range(len(couplings)):
        coupling = couplings[last] * couplings[last] if squared else couplings[last]
        total += coupling * values[last]
        sums[last] += coupling * product
    return total


@kernel
def _contract_rows(prefix: Array, couplings: Array, squared: bool, values: Array, sums: Array) -> None:
    """A *row* holds the factors that share all variables but the last. `couplings` start at that of `prefix`."""
    done, n = 0, len(values)
    while done < len(couplings):
        first = prefix[-1] + 1
        row, later = window(couplings, done, n - first), window(values, first, n - first)
        total = _contract_row(
            row, squared, later, _product(prefix, values, -1), window(sums, first, n - first)
        )
        for axis in range(len(prefix)):
            sums[prefix[axis]] += total * _product(prefix, values, axis)
        done += len(row)
        _next_row(prefix, n)


@kernel
def _contract_scopes(scopes: Array, couplings: Array, squared: bool, values: Array, sums: Array) -> None:
    for factor in range(len(scopes)):
        scope, coupling = scopes[factor], couplings[factor] ** 2 if squared else couplings[factor]
        for axis in range(len(scope)):
            sums[np.uint32(scope[axis])] += coupling * _product(scope, values, axis)


def contract(
    scopes: Scopes, couplings: Array, values: Array, threads: int = 1, squared: bool = False
) -> Array:
    """Σ_{a ∋ i} J_a Π_{j ∈ a, j ≠ i} values_j for each variable i, or the same with J²."""
    n, arity = len(values), scopes.shape[1]
    parts, firsts = scopes.parts if isinstance(scopes, AllScopes) else (parts_of(len(scopes)), [])
    sums, values = np.zeros((len(parts), n + 8)), np.array(values, float)

    def work(each: int) -> None:
        shared = couplings[parts[each]], squared, values, sums[each]
        if isinstance(scopes, AllScopes):
            _contract_rows(np.arange(arity - 1) + firsts[each], *shared)
        else:
            _contract_scopes(scopes[parts[each]], *shared)

    in_threads(work, range(len(parts)), threads)
    return np.asarray(sums[:, :n].sum(axis=0))


@kernel
def _add_to_rows(prefix: Array, scale: float, values: Array, couplings: Array) -> None:
    done, n = 0, len(values)
    while done < len(couplings):
        first, product = prefix[-1] + 1, scale * _product(prefix, values, -1)
        row, later = window(couplings, done, n - first), window(values, first, n - first)
        for last in range(len(row)):
            row[last] += product * later[last]
        done += len(row)
        _next_row(prefix, n)


def add_products(scopes: Scopes, scale: float, values: Array, couplings: Array) -> None:
    """J_a += scale · Π_{i ∈ a} values_i, in place."""
    if isinstance(scopes, AllScopes):
        _add_to_rows(np.arange(scopes.shape[1] - 1), scale, np.array(values, float), couplings)
    else:
        couplings += scale * values[scopes].prod(axis=1)
