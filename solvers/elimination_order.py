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


class _Neighbourhoods:
    """A graph that loses variables. `bits` measures the table on each one's neighbours, in whole units."""

    def __init__(self, sizes: dict[int, int], scopes: Iterable[Iterable[int]]) -> None:
        self.neighbours: dict[int, set[int]] = {variable: set() for variable in sizes}
        for scope in map(set, scopes):
            for variable in scope:
                self.neighbours[variable] |= scope
        for variable, others in self.neighbours.items():
            others.discard(variable)
        self._own_bits = {variable: round(log2(size) * 2**20) for variable, size in sizes.items()}
        self.bits = {
            each: sum(map(self._own_bits.__getitem__, others)) for each, others in self.neighbours.items()
        }
        self._links: dict[int, int] = {}

    def fill(self, variable: int) -> int:
        """The pairs of its neighbours that are not yet joined. Links are counted when first asked for."""
        others = self.neighbours[variable]
        if variable not in self._links:
            self._links[variable] = sum(len(others & self.neighbours[other]) for other in others) // 2
        return len(others) * (len(others) - 1) // 2 - self._links[variable]

    def eliminate(self, variable: int, recount: bool) -> set[int]:
        """Join its neighbours and remove it. It returns them, and if it is to `recount`, all whose fill fell."""
        others, links = self.neighbours[variable], self._links
        touched = set(others)
        if not recount:
            for one in others:
                links.pop(one, None)
        for one in others:
            for end in others - self.neighbours[one] - {one}:
                common = self.neighbours[one] & self.neighbours[end] if recount else set()
                touched |= common
                for each in common & links.keys():
                    links[each] += 1
                for here, there in (one, end), (end, one):
                    self.neighbours[here].add(there)
                    self.bits[here] += self._own_bits[there]
                    if here in links:
                        links[here] += len(common)
        for one in self.neighbours.pop(variable):
            self.neighbours[one].remove(variable)
            self.bits[one] -= self._own_bits[variable]
            if one in links:
                links[one] -= len(others) - 1
        return touched - {variable}


def _greedy(
    sizes: dict[int, int], scopes: Iterable[Iterable[int]], max_entries: int
) -> Iterator[tuple[int, ...]]:
    """Always eliminate the variable that joins the fewest new pairs; among hopeless ones, the least joined."""
    graph, widest = _Neighbourhoods(sizes, scopes), log2(max_entries)

    def score(variable: int) -> tuple[float, int, int]:
        degree = len(graph.neighbours[variable])
        return (
            (inf, degree, variable)
            if degree > widest
            else (graph.fill(variable), graph.bits[variable], variable)
        )

    scores = {variable: score(variable) for variable in sizes}
    heap = sorted(scores.values())
    while heap:
        best = heapq.heappop(heap)
        if scores.get(variable := best[2]) != best:
            continue
        del scores[variable]
        yield (variable, *graph.neighbours[variable])
        for other in graph.eliminate(variable, recount=best[0] < inf):
            if (new := score(other)) != scores[other]:
                scores[other] = new
                heapq.heappush(heap, new)
