"""Finds the order in which variable elimination builds the smallest tables."""

import heapq
from collections.abc import Iterable, Iterator
from math import inf, log2, prod

from factorgraph.errors import TooWideError

PATIENCE = 3_000_000
"""The work spent, once a graph is known to be too wide, on finding out how wide."""


def elimination_order(
    sizes: dict[int, int], scopes: Iterable[Iterable[int]], max_entries: int
) -> list[tuple[int, ...]]:
    """One clique per variable: the variable, then its neighbours at the time that it is eliminated.

    `sizes` are the variables' numbers of states. The cliques' tables may hold `max_entries` in all.
    """
    cliques, entries, width, work = [], 0, 0, 0
    for clique in _greedy(sizes, scopes, max_entries):
        cliques.append(clique)
        entries += prod(sizes[variable] for variable in clique)
        width = max(width, len(clique) - 1)
        work += len(clique) ** 2 if entries > max_entries else 0
        if work > PATIENCE or (width >= len(sizes) - len(cliques) and entries > max_entries):
            break
    if entries > max_entries:
        known = width >= len(sizes) - len(cliques)
        error = TooWideError(
            f"the graph is too wide for Exact: its elimination order has width {'' if known else 'at least '}{width}, "
            f"and needs over 2^{int(log2(entries))} table entries where max_entries is {max_entries:,}. "
            "Use BeliefPropagation or MonteCarlo"
        )
        error.width = width
        raise error
    return cliques


def _greedy(
    sizes: dict[int, int], scopes: Iterable[Iterable[int]], max_entries: int
) -> Iterator[tuple[int, ...]]:
    """Always eliminate the variable that joins the fewest new pairs; among hopeless ones, the least joined."""
    neighbours: dict[int, set[int]] = {variable: set() for variable in sizes}
    for scope in map(set, scopes):
        for variable in scope:
            neighbours[variable] |= scope
    for variable, others in neighbours.items():
        others.discard(variable)
    widest = log2(max_entries)

    def score(variable: int) -> tuple[float, int, int]:
        others = neighbours[variable]
        if len(others) > widest:
            return inf, len(others), variable
        fill = sum(len(others - neighbours[other]) - 1 for other in others)
        return fill, prod(sizes[other] for other in others), variable

    scores = {variable: score(variable) for variable in sizes}
    heap = sorted(scores.values())
    while heap:
        best = heapq.heappop(heap)
        if scores.get(variable := best[2]) != best:
            continue
        del scores[variable]
        others = neighbours.pop(variable)
        yield (variable, *others)
        touched = set(others)
        for other in others:
            neighbours[other].discard(variable)
            added = others - neighbours[other] - {other}
            if best[0] < inf:  # a new edge also lowers the fill of the common neighbours of its ends
                touched.update(*(neighbours[other] & neighbours[end] for end in added))
            neighbours[other] |= added
        for other in touched - {variable}:
            if (new := score(other)) != scores[other]:
                scores[other] = new
                heapq.heappush(heap, new)
