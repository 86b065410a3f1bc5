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
from factorgraph.kernels.rules import CLAUSE, TABLE, rule_message
from factorgraph.kernels.semiring import Log, Ring, add
from factorgraph.kernels.wiring import Known, Wiring, message_of, slots_of, states_of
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
        belief, incoming, factors = scratch.running[: len(site)], scratch.message[: len(site)], 0.0
        for state in range(len(site)):
            belief[state] = site[state]
        for slot in slots_of(wiring, variable):
            factor_message(
                ring, Known(0, 0, 0), wiring, weights.factors, slot, messages, scratch.work, incoming
            )
            outgoing, log_z = message_of(wiring, slot, messages), ring.zero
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
        laws = _entry_laws(*hosts[0][1:])
        return expectation(laws, own.bank.log_weights[own.rows, : laws.shape[1]])

    def _hosts(self, term: str) -> Iterator[tuple[Part, Bank, Array, Array]]:
        """For each merged block with factors of the term: their bank, their rows, and their messages."""
        layout = self.graph.layout
        for (block, parts), cavities in zip(
            layout.merged, layout.by_block(self.messages.relative), strict=True
        ):
            for part in parts:
                if part.name == term:
                    yield part, block.bank, block.rows[part.places], cavities[part.places]


@kernel
def _weigh_entries(
    ring: Ring, rule: int, shape: Array, weights: Array, cavities: Array, work: Array, totals: Array
) -> None:
    """totals[a] = Σ_s ψ_a(s) Π_j ν_{j→a}(s_j), for factors with `weights` (M, entries)."""
    for factor in range(len(cavities)):
        rule_message(ring, rule, shape, 0, weights[factor], cavities[factor], work)
        totals[factor] = ring.zero
        for state in range(shape[0]):
            totals[factor] = add(ring, totals[factor], work[state] + cavities[factor, state])


def _entry_laws(bank: Bank, rows: Array, cavities: Array) -> Array:
    """The probability (M, entries) of each entry: b_a ∝ ψ_a Π_i ν_{i→a}."""
    count, weights = len(rows), bank.log_weights[rows]
    if bank.rule == TABLE:
        tables = weights.reshape(count, *bank.shape)
        for axis, cavity in enumerate(np.split(cavities, np.cumsum(bank.shape)[:-1], axis=1)):
            tables += np.expand_dims(cavity, [1 + other for other in range(len(bank.shape)) if other != axis])
    else:
        totals, work = np.empty((2, count)), np.empty(max(bank.shape))
        for entry, total in enumerate(totals):
            alone = np.where(np.arange(weights.shape[1]) == entry, 0.0, np.full_like(weights, -np.inf))
            if bank.rule == CLAUSE:
                alone[:, 2:] = np.where(weights[:, 2:] == weights[:, :1], alone[:, :1], alone[:, 1:2])
            _weigh_entries(Log(), bank.rule, np.array(bank.shape), alone, np.array(cavities), work, total)
        weights = weights[:, :2] + totals.T
    laws = Categorical(weights.ravel(), Segments(np.broadcast_to(weights.shape[1], count)))
    return np.asarray(laws.probabilities)
