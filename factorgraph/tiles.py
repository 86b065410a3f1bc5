"""The layout for variables that all have q states, on which WIDTH of them are updated at once, as vector code.

Variables of one colour and of similar degrees form a *tile*. Each *step* of a tile holds one factor of one block for
each of its variables, turned so that the variable is on the first axis. A variable that has run out of such factors
gets one whose weights are all one, and which hears a spare message that no thread writes. The place of a message is
WIDTH · step + the variable's lane, and the spare one comes last.
"""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from factorgraph.arrays import Array, Segments, aligned
from factorgraph.banks import Bank
from factorgraph.kernels.jit import kernel
from factorgraph.kernels.lanes import WIDTH
from factorgraph.kernels.wiring import Wiring, slots_of
from factorgraph.layout import Layout

SMALLEST, MOST_BLOCKS, MOST_ENTRIES = 5000, 8, 128
"""A graph with fewer half-edges is not worth a kernel of its own. Weights are copied for each half-edge."""

MOST_COPIES = 2**26

LOOKAHEAD = 4 * WIDTH
"""How many sources ahead a kernel asks for the messages that it will read."""

STEP = np.dtype([(name, np.int64) for name in ("rule", "arity", "entries", "source", "weights", "packed")])
"""Where its sources and its weights start. If each entry has one value besides 1, the block is *packed*: an
entry is then that value, and a number whose bits say which lanes have 1 instead.
"""


class Tiles(NamedTuple):
    first_step: Array  # (tiles + 1,)
    steps: Array  # STEP
    sources: Array  # by step, other axis and lane: the place of the message from that axis
    weights: Array  # by step, entry and lane, unless packed
    sites: Array  # (tiles, q, WIDTH)
    shape: Array  # q, as often as the largest arity


class TileLayout:
    """`lanes` has each variable's number in the tiles, and `places` each half-edge's place, once it is `filled`."""

    def __init__(self, layout: Layout) -> None:
        counts = np.array([np.bincount(block.scopes.ravel(), minlength=layout.n) for block in layout.blocks])
        order = np.lexsort((*-counts, layout.colours))
        colours = Segments(np.bincount(layout.colours))
        self.stages = Segments(-(-colours.sizes // WIDTH)).starts
        numbers = colours.columns() + colours.spread(self.stages[:-1]) * WIDTH
        self.lanes = np.empty(layout.n, np.int64)
        self.lanes[order] = numbers
        self._lengths = np.maximum.reduceat(counts[:, order], np.flatnonzero(numbers % WIDTH == 0), axis=1).T
        self.size = WIDTH * int(self._lengths.sum())

    def filled(self, layout: Layout) -> "TileLayout":
        blocks, q, tiles = layout.blocks, layout.states.width or 0, len(self._lengths)
        owners = np.repeat(np.tile(np.arange(len(blocks)), tiles), self._lengths.ravel())
        firsts = Segments(self._lengths.ravel()).starts
        steps = np.empty(len(owners), STEP)
        for name, values in ("rule", [b.bank.rule for b in blocks]), ("arity", [b.arity for b in blocks]):
            steps[name] = np.take(values, owners)
        sources = Segments(WIDTH * (steps["arity"] - 1))
        steps["source"] = sources.starts[:-1]
        self.places, rows = np.empty(len(layout.wiring.variables), np.uint32), np.zeros(self.size, np.uint32)
        of_port = np.repeat(np.arange(len(blocks)), [block.arity for block in blocks])
        _place(layout.wiring, self.lanes, firsts[:-1].reshape(tiles, -1), of_port, self.places, rows)
        heard, banks, first = (
            np.full(sources.total + LOOKAHEAD, self.size, np.uint32),
            list[Array](),
            0,
        )
        by_step = rows.reshape(-1, WIDTH)
        for number, block in enumerate(blocks):
            _connect(
                self.places[first : (first := first + block.scopes.size)].reshape(-1, block.arity),
                steps,
                heard,
            )
            own = owners == number
            weights = _turned_weights(block.bank, by_step[own])
            steps["entries"][own], steps["packed"][own] = weights.shape[1], weights.shape[2] < WIDTH
            steps["weights"][own] = sum(map(len, banks)) + np.arange(len(weights)) * weights[0].size
            banks.append(weights.ravel())
        weights = np.concatenate(banks, out=aligned(sum(map(len, banks)))) if len(banks) > 1 else banks[0]
        sites = np.ones((tiles, WIDTH, q))
        sites.reshape(-1, q)[self.lanes] = np.exp(layout.relative_sites).reshape(-1, q)
        self.tiles = Tiles(
            firsts[:: len(blocks)].copy(),
            steps,
            heard,
            weights,
            sites.swapaxes(1, 2).copy(),
            np.full(steps["arity"].max(), q),
        )
        return self


def _turned_weights(bank: Bank, rows: Array) -> Array:
    """The weights (steps, entries, WIDTH or 2) of steps with these `rows` (steps, WIDTH)."""
    relative = np.exp(bank.log_weights - bank.largest.clip(-1e300)[:, np.newaxis])
    turns = bank.turns()
    low = relative.min(axis=0)[turns].min(axis=0)
    if not all(
        ((each == low) | (each == 1)).all() for each in (relative.take(turn, axis=1) for turn in turns)
    ):
        weights = aligned(rows.size * relative.shape[1]).reshape(len(rows), -1, WIDTH)
        _turn(relative, turns, rows, weights)
        return weights
    ones = (np.append(True, relative[:, entries] == 1)[rows] for entries in turns.T)
    bits = [np.packbits(each, axis=1, bitorder="little").view("<u4")[:, 0] for each in ones]
    return np.stack(np.broadcast_arrays(low, np.transpose(bits)), axis=-1)


@kernel
def _turn(relative: Array, turns: Array, rows: Array, weights: Array) -> None:
    for step in range(len(rows)):
        for lane in range(WIDTH):
            row, axis = divmod(np.int64(max(rows[step, lane], 1)) - 1, len(turns))
            for entry, source in enumerate(turns[axis]):
                weights[step, entry, lane] = relative[row, np.uint64(source)] if rows[step, lane] else 1.0


@kernel
def _place(wiring: Wiring, lanes: Array, firsts: Array, of_port: Array, places: Array, rows: Array) -> None:
    """`firsts` (tiles, blocks) has the first step of each. Row 0 is that of all ones."""
    for variable in range(len(lanes)):
        tile, lane = divmod(lanes[variable], WIDTH)
        block, step = -1, 0
        for slot in slots_of(wiring, variable):
            port = wiring.ports[slot.port]
            step = step + 1 if of_port[slot.port] == block else firsts[tile, of_port[slot.port]]
            block, place = of_port[slot.port], step * WIDTH + lane
            places[port.first_half_edge + slot.factor * port.arity + port.axis] = place
            rows[place] = 1 + slot.row * port.arity + port.axis


@kernel
def _connect(places: Array, steps: Any, sources: Array) -> None:
    for own in places:
        for axis in range(len(own)):
            step, lane = divmod(np.int64(own[axis]), WIDTH)
            for other in range(len(own) - 1):
                sources[steps[step].source + other * WIDTH + lane] = own[other + (other >= axis)]


_layouts: WeakKeyDictionary[Layout, TileLayout | None] = WeakKeyDictionary()


def tile_layout(layout: Layout) -> TileLayout | None:
    """Built once for each graph that it suits: a large one with few blocks, whose tiles would be mostly full."""
    if layout not in _layouts:
        half_edges, _layouts[layout] = len(layout.wiring.variables), None
        small = all(block.bank.log_weights.shape[1] <= MOST_ENTRIES for block in layout.blocks)
        copies = sum(block.scopes.size * block.bank.log_weights.shape[1] for block in layout.blocks)
        small &= copies <= max(MOST_COPIES, 2 * layout.messages.total)
        if layout.states.width and small and half_edges >= SMALLEST and len(layout.blocks) <= MOST_BLOCKS:
            tiled = TileLayout(layout)
            _layouts[layout] = tiled.filled(layout) if tiled.size < min(3 * half_edges, 2**32) else None
    return _layouts[layout]
