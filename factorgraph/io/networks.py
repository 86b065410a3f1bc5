"""Networks with named nodes and weighted edges, and the graph formats that igraph reads."""

import re
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from factorgraph.arrays import Array
from factorgraph.domains import SPINS
from factorgraph.errors import InputError
from factorgraph.factors import Product
from factorgraph.graph import FactorGraph, FactorGroup
from factorgraph.io.text import PathLike, read_bytes
from factorgraph.limits import require_room
from factorgraph.scopes import repeated, scope_keys

FORMATS = {"gml": "gml", "graphml": "graphml", "net": "pajek", "pajek": "pajek"}


@attrs.frozen(eq=False, repr=False)
class Network:
    """The nodes' `names` and `attributes`, `edges` (M, 2) that number them from 0, and `weights` if any."""

    names: Any
    edges: Array
    weights: Array | None = None
    attributes: Mapping[str, list[Any]] = attrs.field(factory=dict)
    is_cut: bool = False
    """Whether it was read from a Gset file, whose weights reward a cut."""

    @property
    def couplings(self) -> Array:
        return np.ones(len(self.edges)) if self.weights is None else self.weights

    def ising(self, beta: float = 1.0) -> FactorGraph:
        """P(s) ∝ exp β Σ w_ij s_i s_j."""
        groups = {"bond": FactorGroup(Product(beta), self.edges, J=self.couplings)}
        return FactorGraph(len(self.names), SPINS, groups, inverse_temperature=beta, names=self.names)

    @classmethod
    def of(cls, graph: FactorGraph) -> "Network":
        """The couplings of an Ising model without fields."""
        edges, couplings, signs = [np.empty((0, 2), int)], [np.empty(0)], np.array([[1, -1], [-1, 1]])
        for name, block in graph.blocks.items():
            tables = block.bank.tables
            if (
                block.bank.shape == (2, 2)
                and np.isfinite(tables).all()
                and (tables == tables[:, :1, :1] * signs).all()
            ):
                edges.append(block.scopes)
                couplings.append(tables[block.rows, 0, 0])
            elif tables.any() or graph.states.width != 2:
                raise InputError(
                    f"this format holds only couplings between two spins, unlike {name!r}: write .uai"
                )
        names = range(graph.n) if graph.names is None else graph.names
        return cls(names, np.concatenate(edges), np.concatenate(couplings)).without_repeats("sum", str)

    def without_repeats(self, repeats: str | None, place: Callable[[int], str]) -> "Network":
        """A list that has every edge both ways is halved. Other `repeats` need "sum" or "once". `place` names a row."""
        if repeats not in (None, "sum", "once"):
            raise InputError(f'repeats is "sum" or "once", not {repeats!r}')
        edges, weights = self.edges.astype(np.int32, copy=False), self.couplings
        if (loops := np.flatnonzero(edges[:, 0] == edges[:, 1])).size:
            raise InputError(f"{place(loops[0])} joins {str(self.names[edges[loops[0], 0]])!r} to itself")
        if not len(twins := repeated(keys := scope_keys(edges))):
            return self
        _, first, which, counts = np.unique(
            keys[twins], return_index=True, return_inverse=True, return_counts=True
        )
        earlier = twins[first][which]
        later, differs = twins != earlier, weights[twins] != weights[earlier]
        mirrored = (edges[twins, 0] != edges[earlier, 0]) & (counts[which] == 2) & ~differs
        if repeats == "sum":
            weights = weights.copy()
            weights[twins[first]] = np.bincount(which, weights[twins])
        elif differs.any() or not (repeats or (len(twins) == len(edges) and mirrored[later].all())):
            at = differs.argmax() if differs.any() else (later & ~mirrored).argmax() or later.argmax()
            raise InputError(
                f"{place(twins[at])} repeats the edge of {place(earlier[at])}"
                + (" with another weight" if differs[at] else ", though not every edge is listed both ways")
                + ': set repeats to "sum" to add them up'
                + ', or to "once"' * (not differs.any())
            )
        kept = np.delete(np.arange(len(edges)), twins[later])
        plain = self.weights is None and repeats != "sum"
        return attrs.evolve(self, edges=edges[kept], weights=None if plain else weights[kept])

    def __repr__(self) -> str:
        return f"Network({len(self.names):,} nodes, {len(self.edges):,} edges)"


def read_with_igraph(path: PathLike, form: str, repeats: str | None) -> Network:
    """Parallel edges of an undirected graph add up."""
    import igraph

    data = read_bytes(path)
    for claim in re.findall(rb"(?i)\*vertices\s+(\d{1,30})", data):
        require_room(int(claim))
    try:
        with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
            (copy := Path(folder) / "graph").write_bytes(data)
            graph = igraph.Graph.Read(str(copy), format=FORMATS[form])
    except igraph.InternalError as error:
        raise InputError(re.sub(r"^Error at \S+ ", "", str(error))) from None
    attributes = {name: graph.vs[name] for name in graph.vs.attributes()}
    candidates = [attributes[key] for key in ("name", "label", "id") if key in attributes]
    names = next((each for each in candidates if len(set(each)) == len(each)), range(graph.vcount()))
    names = [int(name) if isinstance(name, float) and name.is_integer() else name for name in names]
    key = next((key for key in graph.es.attributes() if key.lower() in ("weight", "value", "sign")), None)
    weights = (
        None if key is None else np.array([w if isinstance(w, float) else np.nan for w in graph.es[key]])
    )
    if weights is not None and not np.isfinite(weights).all():
        raise InputError(f"edge {np.isfinite(weights).argmin()} has no number as its {key}")
    network = Network(names, np.array(graph.get_edgelist(), np.int32).reshape(-1, 2), weights, attributes)
    return network.without_repeats(repeats or (None if graph.is_directed() else "sum"), "edge {}".format)


def write_with_igraph(network: Network, form: str) -> Iterator[bytes]:
    import igraph

    graph = igraph.Graph(
        len(network.names), network.edges.tolist(), edge_attrs={"weight": network.couplings.tolist()}
    )
    graph.vs["label" if form == "gml" else "name"] = list(map(str, network.names))
    with tempfile.TemporaryDirectory() as folder:
        graph.write(str(copy := Path(folder) / "graph"), format=FORMATS[form])
        yield copy.read_bytes()
