"""Variable elimination on log-weights. It shares no kernel with belief propagation, and so can check it."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from factorgraph.arrays import Array
from factorgraph.errors import ContradictionError
from factorgraph.graph import FactorGraph
from factorgraph.solvers.elimination_order import elimination_order


class Potential(NamedTuple):
    """A table with one axis per variable."""

    variables: tuple[int, ...]
    table: Array

    def on(self, variables: tuple[int, ...]) -> Array:
        """The table arranged to broadcast over `variables`, which include its own."""
        places = [variables.index(variable) for variable in self.variables]
        shape = [1] * len(variables)
        for place, size in zip(places, self.table.shape, strict=True):
            shape[place] = size
        return self.table.transpose(sorted(range(len(places)), key=places.__getitem__)).reshape(shape)

    def summed_to(self, variables: tuple[int, ...]) -> Array:
        """The sum over all other variables, with axes in the order of `variables`."""
        axes = [self.variables.index(variable) for variable in variables]
        return np.asarray(np.einsum(self.table, range(len(self.variables)), axes))


class Elimination:
    """The chain rule P(s) = Π_i P(s_i | the variables of its clique that are eliminated later).

    Variables with only one possible state are `pinned` to it, and appear in no clique.
    """

    def __init__(self, graph: FactorGraph, max_entries: int) -> None:
        self.graph, self.sites = graph, graph.states.rows(graph.site_log_weights)
        possible = graph.states.reduce(np.add, np.isfinite(graph.site_log_weights).astype(np.int32))
        best = graph.states.argmax(graph.site_log_weights)
        self.pinned = {int(variable): int(best[variable]) for variable in np.flatnonzero(possible == 1)}
        sizes = {i: size for i, size in enumerate(graph.cardinalities.tolist()) if i not in self.pinned}
        self.blocks = [block for block in graph.blocks.values() if block.arity != 1]
        scopes = (self.free(scope) for block in self.blocks for scope in block.scopes.tolist())
        cliques = elimination_order(sizes, scopes, max_entries)
        self.rank = {clique[0]: rank for rank, clique in enumerate(cliques)}
        self.cliques = [tuple(sorted(clique, key=self.rank.__getitem__)) for clique in cliques]

    def free(self, scope: list[int]) -> tuple[int, ...]:
        return tuple(variable for variable in scope if variable not in self.pinned)

    def restriction(self, scope: list[int]) -> tuple[int | slice, ...]:
        """The index that leaves only the free axes of a table on `scope`."""
        return tuple(self.pinned.get(variable, slice(None)) for variable in scope)

    def first(self, variables: tuple[int, ...]) -> int:
        """The rank of the clique that holds all of `variables`, or -1 if there are none."""
        return min(map(self.rank.__getitem__, variables), default=-1)

    def eliminate(self, maximise: bool) -> tuple[float, list[Array]]:
        """ln Z and each clique's conditional law; or the largest log-weight and each clique's best states."""
        buckets = defaultdict(list)
        for block in self.blocks:
            for scope, row in zip(block.scopes.tolist(), block.rows.tolist(), strict=True):
                free = self.free(scope)
                buckets[self.first(free)].append(
                    Potential(free, block.bank.tables[row, *self.restriction(scope)])
                )
        terms = [self.sites[variable][state] for variable, state in self.pinned.items()]
        sizes, kept = self.graph.cardinalities.tolist(), []
        for rank, clique in enumerate(self.cliques):
            table = np.empty([sizes[variable] for variable in clique])
            table.T[...] = self.sites[clique[0]]
            for potential in buckets.pop(rank, ()):
                table += potential.on(clique)
            message, conditional = (
                (table.max(axis=0), table.argmax(axis=0)) if maximise else _sum_first(table)
            )
            terms.append(top := message.max())
            if top == -np.inf:
                raise ContradictionError(
                    f"the constraints and evidence leave no value for variable {clique[0]}"
                )
            kept.append(conditional)
            buckets[self.first(clique[1:])].append(Potential(clique[1:], message - top))
        total = float(np.sum(terms + [potential.table for potential in buckets[-1]]))
        if total == -np.inf:
            raise ContradictionError("a factor forbids the values that the evidence gives to its variables")
        return total, kept

    def joint_laws(self, conditionals: list[Array]) -> list[Potential]:
        """The law of each clique, from the last to be eliminated back to the first. They overwrite `conditionals`."""
        laws: dict[int, Potential] = {}
        for rank, clique in reversed(list(enumerate(self.cliques))):
            given = laws[self.first(clique[1:])].summed_to(clique[1:]) if clique[1:] else 1.0
            conditionals[rank] *= given
            laws[rank] = Potential(clique, conditionals[rank])
        return [laws[rank] for rank in range(len(laws))]

    def marginal(self, laws: list[Potential], scope: list[int]) -> Array:
        """The law of the variables of one factor."""
        free, marginal = self.free(scope), np.zeros(self.graph.cardinalities[scope])
        marginal[self.restriction(scope)] = laws[self.first(free)].summed_to(free) if free else 1.0
        return marginal

    def descend(self, tables: list[Array], count: int, choose: Callable[[Array], Array]) -> Array:
        """States (count, n), each variable chosen from its table at the states of the later ones."""
        states = np.empty((self.graph.n, count), np.int32)
        for variable, state in self.pinned.items():
            states[variable] = state
        for clique, table in zip(reversed(self.cliques), reversed(tables), strict=True):
            states[clique[0]] = choose(table[..., *states[list(clique[1:])]])
        return states.T


def _sum_first(table: Array) -> tuple[Array, Array]:
    """ln Σ exp over the first axis, and the conditional law along it. The table is overwritten."""
    top = np.maximum(table.max(axis=0), np.finfo(float).min)
    table -= top
    total = np.exp(table, out=table).sum(axis=0)
    table /= np.maximum(total, 1.0)  # a total is 0, or at least 1
    with np.errstate(divide="ignore"):
        return np.log(total) + top, table
