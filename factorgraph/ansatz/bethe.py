"""What a fixed point of belief propagation tells: the Bethe free entropy, and the factors' marginals."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from factorgraph.ansatz.base import SweptResult
from factorgraph.arrays import Array, Segments, expectation
from factorgraph.banks import Bank, require_tables
from factorgraph.errors import ContradictionError
from factorgraph.kernels.jit import kernel, registers, window
from factorgraph.kernels.lanes import where
from factorgraph.kernels.local import AHEAD, CACHED, HUB, Scratch, Weights, factor_message, fetch_factors
from factorgraph.kernels.rules import CLAUSE, TABLE, rule_message
from factorgraph.kernels.semiring import Linear, Log, Ring, add, logarithm, normalise, times
from factorgraph.kernels.wiring import Known, Wiring, count_states, port_of, slots_of, states_of
from factorgraph.layout import Layout
from factorgraph.merging import Part
from factorgraph.messages import Categorical
from factorgraph.results import ThermodynamicResult
from factorgraph.rings import fastest_ring, messages_in, weights_in


@kernel
def bethe_terms(
    ring: Ring,
    known: Known,
    wiring: Wiring,
    weights: Weights,
    messages: Array,
    scratch: Scratch,
    terms: Array,
) -> bool:
    """Each variable's share of ln Z = Σ_i ln z_i - Σ_a (k_a - 1) ln z_a (eq. 18 of the planted paper).

        z_i = Σ_s φ_i(s) Π_a m_{a→i}(s)        z_a = Σ_s m_{a→i}(s) ν_{i→a}(s), for any i in a

    It returns False if a weight left the ring's range.
    """
    smallest = ring.one
    for variable in range(len(terms)):
        if len(messages) > CACHED and variable + AHEAD < len(terms):
            fetch_factors(known, wiring, weights.factors, variable + AHEAD, messages)
        states, slots, term = count_states(known, wiring, variable), slots_of(wiring, variable), 0.0
        belief = registers(known.states, scratch.running, states)
        incoming = registers(known.states, scratch.message, states)
        for state in range(states):
            belief[state] = states_of(wiring, variable, weights.sites)[state]
        for slot in slots:
            factor_message(ring, known, wiring, weights.factors, slot, messages, scratch.work, incoming)
            port, z = port_of(known, wiring, slot), ring.zero
            outgoing = window(messages, port.start + port.offset, states)
            for state in range(states):
                z = add(ring, z, times(ring, incoming[state], outgoing[state]))
                belief[state] = times(ring, belief[state], incoming[state])
                for weight in incoming[state], belief[state]:
                    smallest = min(smallest, where(weight == ring.zero, ring.one, weight))
            term -= (1 - 1 / port.arity) * logarithm(ring, z)
            if len(slots) > HUB:
                term += logarithm(ring, normalise(ring, known.states, belief, False))
        z = ring.zero
        for state in range(states):
            z = add(ring, z, belief[state])
        terms[variable] = term + logarithm(ring, z)
    return smallest >= ring.floor


def bethe_log_partition(layout: Layout, messages: Categorical) -> float:
    """Bethe's ln Z at any messages. At a fixed point it is stationary in them."""
    terms = np.empty(layout.n)
    for ring in fastest_ring(layout, messages), Log():
        moving = messages_in(ring, messages), layout.scratch(), terms
        in_range = bethe_terms(ring, layout.known, layout.wiring, weights_in(ring, layout), *moving)
        if not isinstance(ring, Linear) or (in_range and np.isfinite(terms).all()):
            break
    if not np.isfinite(terms).all():
        variable = np.isfinite(terms).argmin()
        raise ContradictionError(f"the messages around variable {variable} leave no configuration")
    return float(terms.sum()) + layout.constant + (layout.linear_scale if isinstance(ring, Linear) else 0.0)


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
        return bethe_log_partition(self.graph.layout, self.messages)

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
    laws = Categorical(weights.ravel(), Segments.even(*weights.shape))
    return np.asarray(laws.probabilities)
