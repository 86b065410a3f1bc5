"""Graphs of tables: the UAI format with its evidence, and libDAI's .fg."""

import re
from collections.abc import Iterator
from math import prod

import numpy as np

from factorgraph.arrays import Array, Segments, log, read_only
from factorgraph.banks import require_tables
from factorgraph.domains import Mixed
from factorgraph.errors import InputError
from factorgraph.factors import Table
from factorgraph.graph import FactorGraph, FactorGroup
from factorgraph.io.text import Numbers, lines_of, without_comments


def _by_shape(
    sizes: Array, arities: Array, variables: Array
) -> Iterator[tuple[tuple[int, ...], Array, Array]]:
    """Each shape, the factors that have it, and their scopes. `variables` holds all scopes end to end."""
    starts = np.cumsum(arities) - arities
    for arity in np.flatnonzero(np.bincount(arities)):
        members = np.flatnonzero(arities == arity)
        scopes = variables[starts[members, np.newaxis] + np.arange(arity)]
        if not arity or np.ptp(sizes) == 0:
            yield (int(sizes[0]),) * arity, members, scopes
            continue
        shapes = sizes[scopes]
        order = np.lexsort(shapes.T)
        for own in np.split(order, np.flatnonzero(np.diff(shapes[order], axis=0).any(axis=1)) + 1):
            yield tuple(shapes[own[0]].tolist()), members[own], scopes[own]


def _weights(numbers: Numbers, places: Array) -> Array:
    if (negative := (weights := numbers.values[places]) < 0).any():
        numbers.fail(int(places[negative][0]), "a weight, 0 or more")
    return np.asarray(weights)


def _graph(sizes: Array, parts: list[tuple[Array, Array, Array]], names: Array | None = None) -> FactorGraph:
    """From the numbers, scopes and weights of the factors of each shape."""
    groups, numbering = {}, {}
    for members, scopes, weights in parts:
        name = "x".join(map(str, weights.shape[1:])) or "constant"
        groups[name], numbering[name] = (
            FactorGroup(Table(), scopes, log_table=read_only(log(weights))),
            members,
        )
    return FactorGraph(len(sizes), Mixed(sizes), groups, numbering=numbering, names=names)


def _after(starts: Array, lengths: Array, stride: int = 1) -> Array:
    """The places of `lengths[i]` numbers, `stride` apart, after each of `starts`."""
    runs = Segments(lengths)
    return np.asarray(
        np.repeat(starts + 1 - stride * runs.starts[:-1], lengths) + stride * np.arange(runs.total)
    )


def read_uai(data: bytes) -> FactorGraph:
    data = without_comments(data, b"c#")
    if not (kind := re.match(rb"(\s*)(MARKOV|BAYES)\s", data, re.IGNORECASE)):
        raise InputError(
            f"a UAI model starts with MARKOV or BAYES, not with {data.strip()[:20].decode(errors='replace')!r}"
        )
    numbers = Numbers(kind[1] + data[kind.end(2) :])
    n = numbers.one("the number of variables", 1)
    sizes = Mixed(numbers.take(n, f"the numbers of states of all {n:,} variables", 1)).sizes
    count = numbers.one("the number of factors")
    starts = numbers.records(count, (1,), "scope")[:, 0]
    arities = numbers.whole(starts, "the number of variables in a scope", 0, 31)
    variables = numbers.whole(_after(starts, arities), "a variable", 0, n - 1)
    starts, parts = numbers.records(count, (1,), "table")[:, 0], []
    for shape, members, scopes in _by_shape(sizes, arities, variables):
        if (wrong := numbers.values[starts[members]] != (size := prod(shape))).any():
            numbers.fail(
                int(starts[members[wrong][0]]), f"{size}, the size of the table of factor {members[wrong][0]}"
            )
        weights = _weights(numbers, starts[members, np.newaxis] + np.arange(1, size + 1))
        parts.append((members, scopes, weights.reshape(-1, *shape)))
    numbers.end()
    return _graph(sizes, parts)


def with_evidence(graph: FactorGraph, data: bytes) -> FactorGraph:
    """Pairs of a variable and its state, after their number, and in the older form after a number of samples."""
    numbers = Numbers(without_comments(data, b"c#"))
    if len(numbers.values) % 2 == 0 and len(numbers.values) and numbers.one("the number of samples") > 1:
        numbers.fail(0, "the number of observed variables, or 1 for one sample")
    if not len(numbers.values):
        return graph
    count, first = numbers.one("the number of observed variables"), numbers.position
    numbers.take(2 * count, f"all {count} observed variables and their states")
    if numbers.position < len(numbers.values):
        numbers.fail(numbers.position, "the end of the evidence, which may hold one sample")
    variables = numbers.whole(places := first + 2 * np.arange(count), "a variable", 0, graph.n - 1)
    states = numbers.whole(places + 1, "a state")
    if (wrong := states >= graph.cardinalities[variables]).any():
        numbers.fail(int(places[wrong][0]) + 1, f"one of the states of variable {variables[wrong][0]}")
    evidence = dict(zip(variables.tolist(), graph.domain.to_values(states).tolist(), strict=True))
    if len(set(zip(variables.tolist(), states.tolist(), strict=True))) > len(evidence):
        raise InputError("the evidence gives one variable two different states")
    return graph.condition(evidence)


def read_fg(data: bytes) -> FactorGraph:
    """The variables are numbered in the order of their labels, which become their names."""
    numbers = Numbers(without_comments(data, b"#"))
    heads, tails = numbers.records(numbers.one("the number of factors", 1), (2, 2), "factor").T
    numbers.end()
    arities, listed = (
        numbers.whole(heads, "the number of variables in a factor", 0, 31),
        numbers.whole(tails, "a count"),
    )
    places = _after(heads, arities)
    labels, variables = dense_numbers(numbers.whole(places, "a variable's label"))
    claimed, sizes = (
        numbers.whole(places := places + np.repeat(arities, arities), "a number of states", 1),
        np.ones_like(labels),
    )
    sizes[variables[::-1]] = claimed[::-1]
    if (wrong := claimed != sizes[variables]).any():
        numbers.fail(
            int(places[wrong][0]), f"{sizes[variables[wrong][0]]}, the number of states given before"
        )
    if not len(labels):
        raise InputError("no factor has a variable")
    parts = []
    for shape, members, scopes in _by_shape(sizes, arities, variables):
        require_tables(len(members), shape)
        weights, places = np.zeros((len(members), prod(shape))), _after(tails[members], listed[members], 2)
        entries = numbers.whole(places, "the index of an entry", 0, prod(shape) - 1)
        weights[np.repeat(np.arange(len(members)), listed[members]), entries] = _weights(numbers, places + 1)
        parts.append((members, scopes, weights.reshape(len(members), *shape, order="F")))
    return _graph(sizes, parts, labels)


def dense_numbers(labels: Array) -> tuple[Array, Array]:
    """The distinct whole numbers in increasing order, and the place of each among them."""
    if not labels.size or labels.min() < 0 or labels.max() > 8 * labels.size:
        distinct, places = np.unique(labels, return_inverse=True)
        return distinct, places.reshape(labels.shape)
    present = np.zeros(labels.max() + 1, bool)
    present[labels] = True
    return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[labels]


def _plain_tables(graph: FactorGraph) -> Iterator[tuple[Array, Array]]:
    for name, block in graph.blocks.items():
        require_tables(len(block.rows), block.bank.shape)
        finite = block.bank.log_weights[np.isfinite(block.bank.log_weights)]
        if (extreme := np.abs(finite).max(initial=0)) > 708:
            raise InputError(
                f"{name!r} has a log-weight of size {extreme:.4g}, whose weight no file of floats holds"
            )
        weights = np.exp(block.bank.tables)
        if len(weights) < len(block.rows):  # so that the digits of a shared weight are found once
            weights = np.array(list(map(repr, weights.ravel().tolist())), object).reshape(weights.shape)
        yield block.scopes, weights[block.rows]


def write_uai(graph: FactorGraph) -> Iterator[bytes]:
    parts = list(_plain_tables(graph))
    sizes, count = " ".join(map(str, graph.cardinalities.tolist())), sum(len(scopes) for scopes, _ in parts)
    yield f"MARKOV\n{graph.n}\n{sizes}\n{count}\n".encode()
    for scopes, _ in parts:
        yield from lines_of(np.full(len(scopes), scopes.shape[1]), scopes)
    for _, tables in parts:
        yield from lines_of(tables.reshape(len(tables), -1), before=f"\n{tables[:1].size}\n")


def write_fg(graph: FactorGraph) -> Iterator[bytes]:
    """The format knows a variable only through a factor, so one that has none gets a factor of ones."""
    parts, alone = list(_plain_tables(graph)), np.ones(graph.n, bool)
    for scopes, _ in parts:
        alone[scopes] = False
    for size in np.unique(graph.cardinalities[alone]):
        own = np.flatnonzero(alone & (graph.cardinalities == size))
        parts.append((own[:, np.newaxis], np.ones((len(own), size))))
    yield f"{sum(len(scopes) for scopes, _ in parts)}\n".encode()
    for scopes, tables in parts:
        sizes, entries = (
            " ".join(map(str, tables.shape[1:])),
            "".join(f"{i} %s\n" for i in range(tables[:1].size)),
        )
        pattern = f"\n{scopes.shape[1]}\n{' '.join(['%r'] * scopes.shape[1])}\n{sizes}\n{tables[:1].size}\n{entries}"
        for scope, table in zip(
            scopes.tolist(), tables.reshape(len(tables), -1, order="F").tolist(), strict=True
        ):
            yield (pattern % (*scope, *table)).encode()
