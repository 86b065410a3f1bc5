"""Reads scopes, the variables of each factor, from the forms in which users hold graphs."""

from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from factorgraph.arrays import Array, integers, private, read_only, row_wise
from factorgraph.errors import InputError
from factorgraph.kernels.wiring import hash_scopes
from factorgraph.limits import require_room


class Edges(NamedTuple):
    scopes: Array  # (M, k)
    n: int  # the number of variables, as far as the source tells
    weights: Array | None = None  # (M,) if the source has any


def as_scopes(scopes: Any, arity: int = 1) -> Array:
    """A private, read-only (M, k) array. A flat list is a list of sites; an empty one gets `arity`."""
    array = integers(scopes, "scopes")
    if array.ndim == 1:
        array = array.reshape(len(array), 1 if len(array) else arity)
    if array.ndim != 2:
        raise InputError(f"scopes must have shape (factors, arity), not {array.shape}")
    if array.size:
        if array.min() < 0:
            raise InputError(f"variables are numbered from 0, but a scope holds {array.min()}")
        require_room(int(array.max()) + 1, array.size)
    return private(array) if array.dtype == np.int32 else read_only(array.astype(np.int32, order="C"))


def read_edges(graph: Any) -> Edges:
    """From an (M, k) array, an undirected igraph.Graph, or a scipy.sparse adjacency matrix."""
    if hasattr(graph, "get_edgelist"):
        weights = np.array(graph.es["weight"], float) if graph.is_weighted() else None
        return Edges(as_scopes(graph.get_edgelist(), arity=2), graph.vcount(), weights)
    if hasattr(graph, "tocoo"):
        return _read_adjacency(graph)
    scopes = as_scopes(graph, arity=2)
    return Edges(scopes, int(scopes.max(initial=-1)) + 1)


def _read_adjacency(matrix: Any) -> Edges:
    """One edge per non-zero pair of a matrix that is symmetric or triangular, ordered by rows."""
    from scipy import sparse

    if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"an adjacency matrix must be square, not of shape {matrix.shape}")
    matrix = sparse.csr_array(matrix, dtype=float)
    if (loops := np.flatnonzero(matrix.diagonal())).size:
        raise InputError(f"the adjacency matrix joins variable {loops[0]} to itself")
    upper, lower = (sparse.triu(half, format="csr") for half in (matrix, matrix.T))
    if upper.count_nonzero() and lower.count_nonzero() and (unequal := (upper != lower).tocoo()).nnz:
        row, column = unequal.row[0], unequal.col[0]
        raise InputError(f"the adjacency matrix is not symmetric: see entries ({row}, {column}) and back")
    half = upper if upper.count_nonzero() else lower
    half.eliminate_zeros()
    half.sort_indices()
    edges = half.tocoo()
    return Edges(as_scopes(np.stack([edges.row, edges.col], axis=1)), matrix.shape[0], edges.data)


def repeats_a_variable(scopes: Array) -> Array:
    """Which scopes hold some variable twice."""
    if scopes.shape[1] < 2:
        return np.zeros(len(scopes), bool)
    if scopes.shape[1] <= 6:
        return np.asarray(reduce(np.logical_or, (a == b for a, b in combinations(scopes.T, 2))))
    ordered = np.sort(scopes, axis=1)
    return row_wise(np.logical_or, ordered[:, 1:] == ordered[:, :-1])


def scope_keys(scopes: Array) -> Array:
    """A 64-bit key per scope. Equal sets of variables have equal keys, and others hardly ever."""
    keys = np.empty(len(scopes), np.uint64)
    hash_scopes(read_only(scopes.view()), keys)
    return keys


def repeated(keys: Array) -> Array:
    """The positions of the keys that occur more than once."""
    ordered = np.sort(keys)
    twice = ordered[1:][ordered[1:] == ordered[:-1]]
    return np.flatnonzero(np.isin(keys, twice)) if len(twice) else np.empty(0, np.int64)


def later_twins(scopes: Array) -> Array:
    """The scopes whose set of variables has occurred before."""
    keys = scope_keys(scopes)
    twins = repeated(keys)
    return np.delete(twins, np.unique(keys[twins], return_index=True)[1])
