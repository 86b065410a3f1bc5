"""The layout for binary variables with soft pair factors, on which kernels run as vector code.

Variables of one colour and one degree form *tiles*. Slot k of a tile's variable i is at
`tile.slot + k * tile.count + i`, so that a kernel's loops run along the variables of a tile.
"""

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from factorgraph.arrays import Array, Segments
from factorgraph.kernels.jit import inline, kernel
from factorgraph.kernels.wiring import Wiring, slots_of
from factorgraph.layout import Layout

SATURATION = 1e100
"""Ratios are cut off here. Through a table of WIDEST_TABLE that changes a message by less than 1e-40."""

WIDEST_TABLE = np.log(1e30)
WIDEST_PRODUCT = np.log(1e300)
LOOKAHEAD = 256
"""How many slots ahead a kernel asks for the messages that it will read."""

TILE = np.dtype([(name, np.int64) for name in ("variable", "count", "degree", "slot")])
"""A tile's first variable and first slot. A variable alone in its tile has its products rescaled."""


def suits_pairs(layout: Layout) -> bool:
    """Whether the graph is binary and pairwise, with no zero in a pair factor and no huge finite weight."""
    if layout.states.width != 2 or any(block.arity != 2 for block in layout.blocks):
        return False
    return (
        not layout.has_constraints and layout.span <= WIDEST_TABLE and layout.site_span <= np.log(SATURATION)
    )


class PairLayout:
    """Variables renumbered by colour and degree, with weights as ratios of state 1 to state 0.

    A factor turns the ratio r of the variable at its far end into the ratio (a + b r) / (1 + c r).
    """

    def __init__(self, layout: Layout) -> None:
        colours, degrees = layout.colours, layout.degrees
        kinds = colours * (int(degrees.max()) + 1) + degrees
        self.order = np.argsort(kinds.astype(np.min_scalar_type(kinds.max())), kind="stable")
        self.tiles = _tiles(kinds[self.order], degrees[self.order], layout)
        self.stages = Segments(np.bincount(colours[self.order[self.tiles["variable"]]])).starts
        self.sites = np.exp(layout.sites[1::2] - layout.sites[::2])[self.order]
        self.largest_tile = int((self.tiles["count"] * np.maximum(self.tiles["degree"], 1)).max())

        half_edges = len(layout.wiring.variables)
        self.slot_of = np.empty(half_edges, np.uint32)  # by half-edge
        self.rows = np.empty(half_edges, np.uint32)  # by slot: the row of `maps`
        self.sources = np.zeros(half_edges + LOOKAHEAD, np.uint32)  # by slot: the slot at the far end
        _lay_out(layout.wiring, self.order, self.tiles, self.slot_of, self.rows, self.sources)
        tables = [block.bank.log_weights for block in layout.blocks]
        odds = np.concatenate([np.empty((0, 3)), *(each[:, 1:] - each[:, :1] for each in tables)])
        chosen = np.arange(2 * len(odds), dtype=np.uint32)
        if len(chosen) > 4096:  # too many to stay in the cache, so put them in the order of use
            chosen, self.rows = self.rows, np.arange(half_edges, dtype=np.uint32)
        self.maps = np.empty((len(chosen), 3))
        _fill_maps(np.exp(odds, out=odds), chosen, self.maps)

    @cached_property
    def neighbours(self) -> Array:
        """By slot: the variable at the far end."""
        slots = Segments(self.tiles["count"] * self.tiles["degree"])
        owners = slots.spread(self.tiles["variable"]) + slots.columns() % slots.spread(self.tiles["count"])
        return np.asarray(owners.astype(np.uint32)[self.sources[: len(self.rows)]])

    @cached_property
    def ratios(self) -> Array:
        """At 2 · row + s: what a factor sends if the variable at its far end is in state s."""
        return np.stack([self.maps[:, 0], self.maps[:, 1] / self.maps[:, 2]], axis=1).ravel()

    def by_variable(self, values: Array) -> Array:
        """From this layout's order of the variables back to the graph's."""
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored


_layouts: WeakKeyDictionary[Layout, PairLayout] = WeakKeyDictionary()


def pair_layout(layout: Layout) -> PairLayout:
    """Built once for each graph."""
    if layout not in _layouts:
        _layouts[layout] = PairLayout(layout)
    return _layouts[layout]


def _tiles(kinds: Array, degrees: Array, layout: Layout) -> Array:
    """Cut each run of equal `kinds` into tiles of about 1024 slots."""
    starts = np.flatnonzero(np.diff(kinds, prepend=-1))
    lengths, degree = np.diff(starts, append=len(kinds)), degrees[starts]
    alone = (degree * layout.span + layout.site_span > WIDEST_PRODUCT) | (lengths < 4)
    width = np.where(alone, 1, np.maximum(16, 1024 // np.maximum(degree, 1) // 16 * 16))
    runs = Segments(-(-lengths // width))
    tiles = np.empty(runs.total, TILE)
    tiles["variable"] = runs.spread(starts) + runs.columns() * runs.spread(width)
    tiles["count"] = np.diff(tiles["variable"], append=len(kinds))
    tiles["degree"] = runs.spread(degree)
    tiles["slot"] = Segments(tiles["count"] * tiles["degree"]).starts[:-1]
    return tiles


@kernel
def _fill_maps(odds: Array, chosen: Array, maps: Array) -> None:
    """(a, b, c) for each 2t + axis in `chosen`, from the later entries of table t over its first, `odds[t]`."""
    for row in range(len(maps)):
        own, axis = odds[chosen[row] >> 1], chosen[row] & 1
        maps[row, 0], maps[row, 1], maps[row, 2] = own[1 - axis], own[2], own[axis]


@kernel
def _lay_out(wiring: Wiring, order: Array, tiles: Any, slot_of: Array, rows: Array, sources: Array) -> None:
    for tile in tiles:
        for member in range(tile.count):
            place = tile.slot + member
            for slot in slots_of(wiring, order[tile.variable + member]):
                port = wiring.ports[slot.port]
                slot_of[port.first_half_edge + 2 * slot.factor + port.axis] = place
                rows[place] = port.first_weight // 2 + 2 * slot.row + port.axis
                place += tile.count
    for half_edge in range(len(slot_of)):
        sources[slot_of[half_edge]] = slot_of[half_edge ^ 1]


@inline
def multiply_tile(tile: Any, sites: Array, incoming: Array, totals: Array) -> None:
    """totals[i] = sites[i] Π_k incoming[k, i] for the variables of one tile. It may be 0 or inf."""
    if tile.count == 1:
        totals[0] = _rescaled_product(sites[0], incoming[: tile.degree])
        return
    for member in range(tile.count):
        totals[member] = sites[member]
    for number in range(tile.degree):
        ratios = incoming[number * tile.count :]
        for member in range(tile.count):
            totals[member] *= ratios[member]


@inline
def _rescaled_product(total: float, ratios: Array) -> float:
    """A product whose partial results may be far out of range, as at a hub with couplings of both signs."""
    power = 0
    for start in range(0, len(ratios), 4):
        part = 1.0
        for ratio in ratios[start : start + 4]:
            part *= ratio
        total *= part
        if total > 1e150:
            total, power = total * 1e-150, power + 1
        elif total < 1e-150:
            total, power = total * 1e150, power - 1
    for _ in range(min(abs(power), 5)):
        total *= 1e150 if power > 0 else 1e-150
    return total
