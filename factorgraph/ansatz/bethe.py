"""What a fixed point of belief propagation tells: the Bethe free entropy, and the factors' marginals."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from factorgraph.ansatz.base import SweptResult
from factorgraph.arrays import Array, Segments, expectation
from factorgraph.banks import Bank, require_tables
from factorgraph.errors import ContradictionError
from factorgraph.kernels.jit import kernel
from factorgraph.kernels.local import Scratch, Weights, factor_message
from factorgraph.kernels.rules import weigh_entries
from factorgraph.kernels.semiring import Log, Ring, add
from factorgraph.kernels.wiring import Wiring, message_of, slots_of, states_of
from factorgraph.merging import Part
from factorgraph.messages import Categorical
from factorgraph.results import ThermodynamicResult


@kernel
def bethe_terms(
    ring: Ring, wiring: Wiring, weights: Weights, messages: Array, scratch: Scratch, terms: Array
) -> None:
    """Each variable's share of ln Z = Σ_i ln z_i - Σ_a (k_a - 1) ln z_a (eq. 18 of the planted paper).

        z_i = Σ_s φ_i(s) Π_a m_{a→i}(s)        z_a = Σ_s m_{a→i}(s) ν_{i→a}(s), for any i in a

    Dividing each m by its z_a keeps the product in range, and leaves ln z_a / k_a to add.
    """
    for variable in range(len(terms)):
        site = states_of(wiring, variable, weights.sites)
        belief, factors = scratch.running[: len(site)], 0.0
        for state in range(len(site)):
            belief[state] = site[state]
        for slot in slots_of(wiring, variable):
            factor_message(ring, wiring, weights.factors, slot, messages, scratch.work)
            incoming, outgoing, log_z = scratch.work, message_of(wiring, slot, messages), ring.zero
            for state in range(len(site)):
                log_z = add(ring, log_z, incoming[state] + outgoing[state])
            for state in range(len(site)):
                belief[state] += incoming[state] - log_z
            factors += log_z / wiring.ports[slot.port].arity
        log_z = ring.zero
        for state in range(len(site)):
            log_z = add(ring, log_z, belief[state])
        terms[variable] = log_z + factors


class BeliefResult(SweptResult, ThermodynamicResult, by_value=False):
    """A run of sum-product belief propagation. Its figures are Bethe's, and so exact on a tree."""

    shown = ("sweeps", "free_entropy")

    @cached_property
    def messages(self) -> Categorical:
        """The cavity marginals ν_{i→a}, one per half-edge."""
        messages = self.sweeper.messages()
        assert isinstance(messages, Categorical)
        return messages

    @cached_property
    def log_partition(self) -> float:
        layout, terms = self.graph.layout, np.empty(self.graph.n)
        bethe_terms(Log(), layout.wiring, layout.log_weights, self.messages.relative, layout.scratch(), terms)
        if not np.isfinite(terms).all():
            variable = np.isfinite(terms).argmin()
            raise ContradictionError(f"the messages around variable {variable} leave no configuration")
        return float(terms.sum()) + layout.constant

    def _joint_marginals(self, term: str) -> Array:
        own = self.graph.blocks[term]
        require_tables(len(own.rows), own.bank.shape)
        marginals = np.empty((len(own.rows), *own.bank.shape))
        for part, bank, rows, cavities in self._hosts(term):
            tables = _entry_laws(bank.tabulated(), rows, cavities).reshape(-1, *bank.shape)
            marginals[part.members] = tables.transpose(0, *np.argsort(part.axes) + 1) if part.axes else tables
        return marginals

    def _mean_log_weight(self, term: str) -> float:
        own, hosts = self.graph.blocks[term], list(self._hosts(term))
        if len(hosts) != 1 or hosts[0][0].axes or hosts[0][1].rule != own.bank.rule:
            return super()._mean_log_weight(term)
        return expectation(_entry_laws(*hosts[0][1:]), own.bank.log_weights[own.rows])

    def _hosts(self, term: str) -> Iterator[tuple[Part, Bank, Array, Array]]:
        """For each merged block with factors of the term: their bank, their rows, and their messages."""
        layout = self.graph.layout
        for (block, parts), cavities in zip(
            layout.merged, layout.by_block(self.messages.relative), strict=True
        ):
            for part in parts:
                if part.name == term:
                    yield part, block.bank, block.rows[part.places], cavities[part.places]


def _entry_laws(bank: Bank, rows: Array, cavities: Array) -> Array:
    """The probability (M, entries) of each entry: b_a ∝ ψ_a Π_i ν_{i→a}."""
    count, entries = len(rows), bank.log_weights.shape[1]
    weights = np.empty((count, entries))
    weigh_entries(bank.rule, np.array(bank.shape), np.array(cavities), np.empty(entries), weights)
    weights += bank.log_weights[rows]
    return np.asarray(Categorical(weights.ravel(), Segments(np.broadcast_to(entries, count))).probabilities)
