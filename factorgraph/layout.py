"""A finite factor graph as kernels read it: merged factors, flat arrays, and orders in which to visit."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from factorgraph.arrays import Array, Segments
from factorgraph.banks import Block
from factorgraph.errors import ContradictionError
from factorgraph.kernels.jit import FEW_STATES
from factorgraph.kernels.local import Scratch, Weights
from factorgraph.kernels.wiring import (
    PORT,
    SLOT,
    Known,
    Wiring,
    colour_greedily,
    fill_slots,
    search_breadth_first,
)
from factorgraph.merging import merge


class Layout:
    """One-variable factors are folded into `sites`, and factors on the same variables into one."""

    def __init__(self, states: Segments, sites: Array, groups: Mapping[str, Block]) -> None:
        self.n, self.states, self.sites = len(states.sizes), states, sites
        self.constant = sum(
            float(block.bank.log_weights[block.rows].sum()) for block in groups.values() if block.arity == 0
        )
        self.merged = merge(groups)
        self.blocks = [merged.block for merged in self.merged]
        for block in self.blocks:
            if (forbidding := block.bank.largest == -np.inf).any() and forbidding[block.rows].any():
                scope = block.scopes[forbidding[block.rows].argmax()].tolist()
                raise ContradictionError(
                    f"the factors on variables {scope} together forbid every configuration"
                )
        variables = _joined([block.scopes for block in self.blocks], np.int32)
        self.degrees = np.bincount(variables, minlength=self.n)
        first_slot = Segments(self.degrees).starts
        slots, free, first_port = np.empty(len(variables), SLOT), first_slot[:-1].copy(), 0
        for block in self.blocks:
            fill_slots(block.scopes, block.rows, first_port, free, slots)
            first_port += block.arity
        ports = self._ports()
        self.wiring = Wiring(first_slot, slots, ports, ports["states"].copy(), variables, states.starts)

    def _ports(self) -> Array:
        ports, half_edges, messages, weights = [], 0, 0, 0
        for block in self.blocks:
            shape, log_weights = block.bank.shape, block.bank.log_weights
            common = (
                block.bank.rule,
                block.arity,
                log_weights.shape[1],
                sum(shape),
                half_edges,
                messages,
                weights,
            )
            ports += [(*common, axis, size, sum(shape[:axis])) for axis, size in enumerate(shape)]
            half_edges += block.scopes.size
            messages += len(block.rows) * sum(shape)
            weights += log_weights.size
        return np.array(ports, PORT)

    @cached_property
    def messages(self) -> Segments:
        """The division by half-edge of an array over all messages' states."""
        if self.states.width:
            return Segments.even(len(self.wiring.variables), self.states.width)
        return Segments(self.states.sizes[self.wiring.variables])

    def by_block(self, messages: Array) -> list[Array]:
        """An array over all messages' states, as one view (M, Σ shape) per block."""
        ends = np.cumsum([len(block.rows) * sum(block.bank.shape) for block in self.blocks], dtype=np.int64)
        pieces = zip(self.blocks, np.split(messages, ends), strict=False)
        return [piece.reshape(len(block.rows), -1) for block, piece in pieces]

    @cached_property
    def colours(self) -> Array:
        """A colour per variable, such that variables of one colour share no factor and can move together."""
        colours = np.empty(self.n, np.int32)
        colour_greedily(self.wiring, np.full(self.n + 1, -1, np.int32), colours)
        return colours

    @cached_property
    def sweep_order(self) -> Array:
        """By colour, and among neighbours in memory by size, so that the processor foresees each loop's end."""
        keys = self.colours.astype(np.int64) * self.n + np.arange(self.n) // 4096
        for size in self.states.sizes, self.degrees:
            keys = (keys << 5) + size.clip(max=31)
        return np.argsort(keys, kind="stable")

    @cached_property
    def _search(self) -> tuple[Array, int]:
        order = np.empty(self.n, np.int64)
        return order, search_breadth_first(self.wiring, np.zeros(self.n, bool), order)

    @property
    def outward_order(self) -> Array:
        """The variables in breadth-first order: on a tree, each after its parent."""
        return self._search[0]

    @cached_property
    def is_forest(self) -> bool:
        links = sum(len(block.rows) * (block.arity - 1) for block in self.blocks)
        return links < self.n and links == self.n - self._search[1]

    @cached_property
    def span(self) -> float:
        """The widest gap between two finite log-weights of one factor."""
        return max((block.bank.span for block in self.blocks), default=0.0)

    @cached_property
    def has_constraints(self) -> bool:
        """Whether a factor on several variables has a zero."""
        return any(block.bank.has_zeros for block in self.blocks)

    @cached_property
    def relative_sites(self) -> Array:
        """The site log-weights, each variable's largest being 0."""
        return np.asarray(self.sites - self.states.spread(self.states.reduce(np.maximum, self.sites)))

    @cached_property
    def site_span(self) -> float:
        """The widest gap between two finite site log-weights of one variable."""
        return -float(self.relative_sites.min(initial=0.0, where=self.relative_sites > -np.inf))

    @cached_property
    def log_weights(self) -> Weights:
        return Weights(_joined([block.bank.log_weights for block in self.blocks], float), self.sites)

    @cached_property
    def linear_weights(self) -> Weights:
        """The weights, each factor's and each site's largest being 1."""
        banks = [block.bank for block in self.blocks]
        lowest = np.finfo(float).min  # keeps an unused row of zeros from becoming NaN
        relative = [bank.log_weights - np.maximum(bank.largest, lowest)[:, np.newaxis] for bank in banks]
        factors = _joined(relative, float)
        return Weights(np.exp(factors, out=factors), np.exp(self.relative_sites))

    @cached_property
    def linear_scale(self) -> float:
        """The logarithm of all that `linear_weights` were divided by."""
        factors = sum(block.bank.largest[block.rows].sum() for block in self.blocks)
        return float(factors + self.states.reduce(np.maximum, self.sites).sum())

    @cached_property
    def known(self) -> Known:
        """Each answer is compiled apart, which pays only for a large graph."""
        q, first = self.states.width or 0, self.wiring.ports[:1]
        if len(self.wiring.variables) < 5000:
            return Known()
        if not 2 <= q <= 8:
            return Known(True) if self.states.sizes.max() <= FEW_STATES else Known()
        if len(self.blocks) > 1 or first["arity"][0] > 8:
            return Known((0,) * q)
        return Known((0,) * q, (0,) * first["arity"][0], (0,) * (first["rule"][0] + 1))

    @cached_property
    def _scratch_sizes(self) -> tuple[int, ...]:
        products = int(((self.degrees + 1) * self.states.sizes).max())
        entries = max((block.bank.log_weights.shape[1] for block in self.blocks), default=0)
        states = int(self.states.sizes.max())
        return products, products, states, states, states, max(states, entries)

    def scratch(self) -> Scratch:
        """Working space for one thread, padded so that no two threads write to one cache line."""
        return Scratch(*(np.empty(size + 32)[16:] for size in self._scratch_sizes))


def _joined(arrays: list[Array], dtype: type) -> Array:
    return np.concatenate([np.empty(0, dtype), *(array.ravel() for array in arrays)])
