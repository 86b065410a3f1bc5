"""The DIMACS formats for formulas (.cnf) and for graphs to colour (.col), and the Gset format for max-cut."""

import re
from collections.abc import Iterator

import numpy as np

from factorgraph.arrays import Array
from factorgraph.domains import SPINS, Finite
from factorgraph.errors import InputError
from factorgraph.factors import Clause, Potts
from factorgraph.frozen import check_number
from factorgraph.graph import FactorGraph, FactorGroup
from factorgraph.io.networks import Network
from factorgraph.io.text import Numbers, lines_of, without_comments
from factorgraph.kernels.rules import CLAUSE
from factorgraph.limits import require_room
from factorgraph.scopes import later_twins, repeats_a_variable


def _after_header(data: bytes, pattern: bytes, form: str) -> tuple[int, int, bytes]:
    """The two counts on the first line, and the rest with its line numbers kept."""
    if not (header := re.match(rb"(\s*)" + pattern, data, re.IGNORECASE)):
        line = data.count(b"\n", 0, len(data) - len(data.lstrip())) + 1
        raise InputError(
            f"line {line} should read {form!r}, not {data.lstrip()[:40].decode(errors='replace')!r}"
        )
    check_number("the number of variables", n := int(header[2]), 1)
    require_room(n)
    return n, int(header[3]), header[1] + data[header.end() :]


def read_cnf(data: bytes) -> FactorGraph:
    """Variable i of the file is spin i - 1, and true is +1."""
    form = rb"p[ \t]+cnf[ \t]+(\d{1,30})[ \t]+(\d{1,30})\b"
    n, count, body = _after_header(without_comments(data, b"cC"), form, "p cnf VARIABLES CLAUSES")
    numbers = Numbers(re.sub(rb"%\s*0?\s*\Z", b"", body) if b"%" in body else body)
    literals = numbers.take(len(numbers.values), "a literal", -n, n)
    ends = np.flatnonzero(np.append(literals, 0) == 0)[: None if len(literals) and literals[-1] else -1]
    if len(ends) != count:
        raise InputError(f"the header announces {count:,} clauses, and the file holds {len(ends):,}")
    if count and ends[-1] == len(literals):
        numbers.fail(len(literals), "the 0 that ends the last clause")
    lengths, clauses = np.diff(ends, prepend=-1) - 1, dict[int, list[Array]]()
    for length in np.flatnonzero(np.bincount(lengths)).tolist():
        own = literals[ends[lengths == length, np.newaxis] - np.arange(length, 0, -1)]
        twice = repeats_a_variable(np.abs(own))
        clauses.setdefault(length, []).append(own[~twice] if twice.any() else own)
        for distinct in map(set, own[twice].tolist()):
            if not any(-literal in distinct for literal in distinct):  # else the clause always holds
                clauses.setdefault(len(distinct), []).append(np.array([sorted(distinct)]))
    joined = {length: np.concatenate(parts) for length, parts in sorted(clauses.items())}
    groups = {
        f"{length}-clause": FactorGroup(Clause(), np.abs(own) - 1, signs=np.sign(own).astype(np.int8))
        for length, own in joined.items()
    }
    return FactorGraph(n, SPINS, groups, names=range(1, n + 1))


def _require_hard(graph: FactorGraph, form: str) -> None:
    for name, block in graph.blocks.items():
        if not np.isin(block.bank.log_weights, (0, -np.inf)).all():
            raise InputError(
                f"{form} holds only constraints, and {name!r} has weights besides 0 and 1: write .uai"
            )


def write_cnf(graph: FactorGraph) -> Iterator[bytes]:
    """One clause for each configuration that a factor forbids."""
    _require_hard(graph, "a .cnf file")
    if graph.states.width != 2:
        raise InputError("a .cnf file holds only variables with two states: write .uai")
    parts = []
    for block in graph.blocks.values():
        weights = block.bank.log_weights[block.rows]
        if block.bank.rule == CLAUSE and (weights[:, :2] == [-np.inf, 0]).all():
            scopes, false_states = block.scopes, weights[:, 2:] < 0
        else:
            forbidden = np.argwhere(block.bank.tables[block.rows] < 0)
            scopes, false_states = block.scopes[forbidden[:, 0]], forbidden[:, 1:] > 0
        parts.append(
            np.column_stack([np.where(false_states, -1 - scopes, 1 + scopes), np.zeros(len(scopes), int)])
        )
    yield f"p cnf {graph.n} {sum(map(len, parts))}\n".encode()
    for part in parts:
        yield from lines_of(part)


def _pairs(numbers: Numbers, n: int, width: int) -> Array:
    """The edges (M, 2), from 0, in the first two columns of rows of `width` numbers."""
    if len(numbers.values) % width:
        numbers.fail(len(numbers.values), "the rest of the last edge")
    places = np.arange(len(numbers.values)).reshape(-1, width)[:, :2].copy()
    edges = numbers.whole(places, "a vertex", 1, n) - 1
    if (loops := edges[:, 0] == edges[:, 1]).any():
        numbers.fail(int(places[loops][0, 1]), "a second vertex that differs from the first")
    return np.asarray(edges)


def read_col(data: bytes) -> Network:
    """An edge that is listed twice counts once."""
    form = rb"p[ \t]+(?:edges?|col)[ \t]+(\d{1,30})[ \t]+(\d{1,30})\b"
    n, count, body = _after_header(without_comments(data, b"cC"), form, "p edge VERTICES EDGES")
    edges = _pairs(Numbers(body.translate(bytes.maketrans(b"eE", b"  "))), n, 2)
    if len(edges) != np.count_nonzero(np.frombuffer(body, np.uint8) > 57):
        for line, text in enumerate(body.lower().split(b"\n"), 1):
            if text.strip() and not re.fullmatch(rb"\s*e\s*\d+\s+\d+\s*", text):
                raise InputError(f"line {line} should read 'e VERTEX VERTEX', not {text[:40].decode()!r}")
    later = later_twins(edges.astype(np.int32))
    distinct = np.delete(edges, later, axis=0) if len(later) else edges
    if count not in (len(edges), len(distinct)):
        raise InputError(f"the header announces {count:,} edges, and the file holds {len(edges):,}")
    return Network(range(1, n + 1), distinct)


def colouring(network: Network, colours: int) -> FactorGraph:
    check_number("colours", colours, 1, 2**12, whole=True)
    groups = {"edge": FactorGroup(Potts(-np.inf), network.edges)}
    return FactorGraph(len(network.names), Finite(*range(colours)), groups, names=network.names)


def write_col(graph: FactorGraph) -> Iterator[bytes]:
    for name, block in graph.blocks.items():
        if (
            block.arity != 2
            or not (
                block.bank.tables == np.where(np.eye(block.bank.shape[0], block.bank.shape[1]), -np.inf, 0)
            ).all()
        ):
            raise InputError(
                f"a .col file holds only constraints that two variables differ, unlike {name!r}: write .uai"
            )
    edges = np.concatenate([np.empty((0, 2), int), *(block.scopes for block in graph.blocks.values())])
    edges = np.unique(np.sort(edges, axis=1), axis=0)
    yield f"p edge {graph.n} {len(edges)}\n".encode()
    yield from lines_of(edges + 1, before="e ")


GSET_HEADER = rb"(\d{1,30})[ \t]+(\d{1,30})(?:[ \t]+[a-z]\S*)?[ \t]*(?=\n|\Z)"


def looks_like_gset(data: bytes) -> bool:
    """Two counts, and then three numbers on a line, where an edge list would go on as it began."""
    return bool(re.match(rb"\s*" + GSET_HEADER + rb"\s+\d+[ \t]+\d+[ \t]+[-+.\d]", data[:999], re.IGNORECASE))


def read_gset(data: bytes) -> Network:
    n, count, body = _after_header(data, GSET_HEADER, "VERTICES EDGES")
    edges = _pairs(numbers := Numbers(body), n, 3)
    if len(edges) != count:
        raise InputError(f"the header announces {count:,} edges, and the file holds {len(edges):,}")
    return Network(range(1, n + 1), edges, numbers.values[2::3].copy(), is_cut=True)


def write_gset(network: Network) -> Iterator[bytes]:
    weights = network.couplings
    yield f"{len(network.names)} {len(weights)}\n".encode()
    yield from lines_of(
        network.edges + 1,
        weights.astype(int)
        if (weights.round(0) == weights).all() and np.abs(weights).max(initial=0) < 1e15
        else weights,
    )
