"""Multiplies factors on the same variables into one, so that message passing sees no loop of length two."""

from collections import defaultdict
from collections.abc import Mapping
from math import prod
from typing import NamedTuple

import numpy as np

from factorgraph.arrays import Array, read_only
from factorgraph.banks import Bank, Block
from factorgraph.kernels.rules import TABLE
from factorgraph.scopes import repeated, scope_keys

LARGEST_EXPANSION = 2**12
"""Structured factors are written out for merging only if their tables have at most this many entries."""


class Part(NamedTuple):
    """Where some factors of a named group went: `members` of the group are in `places` of a merged block."""

    name: str
    members: Array | slice = slice(None)
    places: Array | slice = slice(None)
    axes: tuple[int, ...] | None = None  # the group's axis behind each axis of the block, if they differ


class Merged(NamedTuple):
    block: Block
    parts: list[Part]


def merge(blocks: Mapping[str, Block]) -> list[Merged]:
    """Blocks of arity two and more in which no set of variables occurs twice."""
    by_arity: dict[int, list[Merged]] = defaultdict(list)
    for name, block in blocks.items():
        if block.arity < 2:
            continue
        peers = by_arity[block.arity]
        for index, (other, parts) in enumerate(peers):
            compatible = other.bank.adds_to(block.bank) or (_expands(other.bank) and _expands(block.bank))
            if compatible and np.array_equal(other.scopes, block.scopes):
                peers[index] = Merged(other.times(block), [*parts, Part(name)])
                break
        else:
            peers.append(Merged(block, [Part(name)]))
    result = []
    for peers in by_arity.values():
        result += [peer for peer in peers if not _expands(peer.block.bank)]
        result += _merge_stray_twins([peer for peer in peers if _expands(peer.block.bank)])
    return result


def _expands(bank: Bank) -> bool:
    return bank.rule == TABLE or len(bank.shape) == 2 or prod(bank.shape) <= LARGEST_EXPANSION


class _Twins(NamedTuple):
    """Factors taken out of a block, with their variables put in increasing order."""

    scopes: Array
    tables: Array
    parts: list[Part]


def _merge_stray_twins(peers: list[Merged]) -> list[Merged]:
    """Move the factors whose variables occur elsewhere too into new blocks, one for each shape."""
    if not peers or not len(twins := repeated(np.concatenate([scope_keys(p.block.scopes) for p in peers]))):
        return peers
    result, by_shape, start = [], defaultdict(list), 0
    for block, parts in peers:
        count = len(block.rows)
        taken = twins[(twins >= start) & (twins < start + count)] - start
        start += count
        if len(kept := np.delete(np.arange(count), taken)):
            rest = Block(block.bank, read_only(block.scopes[kept]), block.rows[kept])
            result.append(Merged(rest, [Part(part.name, kept) for part in parts]))
        orders, which = np.unique(np.argsort(block.scopes[taken], axis=1), axis=0, return_inverse=True)
        for index, axes in enumerate(map(tuple, orders.tolist())):
            members = taken[which.ravel() == index]
            tables = block.bank.tables[block.rows[members]].transpose(0, *np.add(axes, 1))
            moved = [Part(part.name, members, axes=axes) for part in parts]
            by_shape[tables.shape[1:]].append(_Twins(block.scopes[members][:, axes], tables, moved))
    return result + [_multiply(twins) for twins in by_shape.values()]


def _multiply(twins: list[_Twins]) -> Merged:
    scopes, places = np.unique(np.concatenate([each.scopes for each in twins]), axis=0, return_inverse=True)
    tables, parts = np.zeros((len(scopes), *twins[0].tables.shape[1:])), []
    ends = np.cumsum([len(each.scopes) for each in twins])
    for each, own in zip(twins, np.split(places.ravel(), ends[:-1]), strict=True):
        np.add.at(tables, own, each.tables)
        parts += [part._replace(places=own) for part in each.parts]
    rows = np.arange(len(scopes), dtype=np.int32)
    return Merged(Block(Bank.of_tables(tables), read_only(np.ascontiguousarray(scopes)), rows), parts)
