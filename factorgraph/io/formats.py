"""`read` and `write`: a file's ending chooses its format."""

import re
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from factorgraph.errors import InputError
from factorgraph.graph import FactorGraph
from factorgraph.io import answers, dimacs, edge_lists, networks, tables
from factorgraph.io.atomic import replacing
from factorgraph.io.networks import Network
from factorgraph.io.sheet_writing import write_sheet
from factorgraph.io.text import PathLike, about, read_bytes
from factorgraph.results import Result

LISTS = {"csv": ",", "tsv": "\t", "txt": " ", "edges": " ", "edgelist": " ", "dat": " "}
NETWORKS = "col", "gset", *LISTS, *networks.FORMATS
READERS: dict[str, Any] = {"uai": tables.read_uai, "fg": tables.read_fg, "cnf": dimacs.read_cnf}
WRITERS = {"uai": tables.write_uai, "fg": tables.write_fg, "cnf": dimacs.write_cnf, "col": dimacs.write_col}
ANSWERS = {"json": answers.write_json, "mar": answers.write_mar, "pr": answers.write_pr}


def format_of(path: PathLike, given: str | None, known: Iterable[str]) -> str:
    form, known = (given or Path(path).suffix).lower().lstrip("."), list(dict.fromkeys(known))
    if form not in known:
        raise InputError(f"the format {form!r} is none of those that fit here: {', '.join(known)}")
    return form


def read_network(
    path: PathLike, *, format: str | None = None, header: bool | None = None, repeats: str | None = None
) -> Network:
    """The nodes, edges and weights of an edge list, a Gset or .col file, or a GML, GraphML or Pajek file.

    `header` says whether an edge list has one, where that can't be told. An edge that is listed again is an error,
    unless every edge is listed both ways, or `repeats` is "sum" or "once".
    """
    with about(path):
        form = format_of(path, format or (None if Path(path).suffix else "txt"), NETWORKS)
        if form in networks.FORMATS:
            return networks.read_with_igraph(path, form, repeats)
        data = read_bytes(path)
        if form == "col":
            return dimacs.read_col(data)
        if form == "gset" or (format is None and dimacs.looks_like_gset(data)):
            return dimacs.read_gset(data)
        return edge_lists.read_edge_list(data, header, repeats)


def _model_on(network: Network, colours: int | None, beta: float) -> FactorGraph:
    if colours is None:
        return (attrs.evolve(network, weights=-network.couplings) if network.is_cut else network).ising(beta)
    if beta != 1:
        raise InputError("a colouring problem has no temperature: set colours or beta, and not both")
    return dimacs.colouring(network, colours)


def read(
    path: PathLike,
    *,
    format: str | None = None,
    evidence: PathLike | Mapping[int, float] | None = None,
    colours: int | None = None,
    beta: float = 1.0,
    header: bool | None = None,
    repeats: str | None = None,
) -> Any:
    """The `FactorGraph` in a file, the marginals in a .MAR file, or ln Z in a .PR file.

    .uai, .fg and .cnf hold their own factors. A network, as in `read_network`, becomes an Ising model at inverse
    temperature `beta`, or with `colours` a colouring problem. `evidence` is a UAI evidence file, or a dict.
    """
    with about(path):
        form = format_of(
            path, format or (None if Path(path).suffix else "txt"), [*READERS, *NETWORKS, "mar", "pr"]
        )
        if form in ("mar", "pr"):
            return (answers.read_mar if form == "mar" else answers.read_pr)(read_bytes(path))
        if form in READERS and (colours is not None or beta != 1):
            raise InputError(f"a .{form} file holds its own factors, and takes neither colours nor beta")
        if form == "col" and colours is None:
            raise InputError("a .col file does not say how many colours to use: set colours")
        graph = READERS[form](read_bytes(path)) if form in READERS else None
    if graph is None:
        network = read_network(path, format=format, header=header, repeats=repeats)
        with about(path):
            graph = _model_on(network, colours, beta)
        if (
            network.is_cut
            and colours is None
            and form != "gset"
            and not re.fullmatch(r"[Gg]\d+", Path(path).stem)
        ):
            warnings.warn(
                f'{path} starts like a Gset file, so its couplings are minus its weights: set format to "gset" if it '
                "is a max-cut problem, and else remove its first line",
                stacklevel=2,
            )
    if evidence is None or isinstance(evidence, Mapping):
        return graph.condition(evidence) if evidence else graph
    with about(evidence):
        return tables.with_evidence(graph, read_bytes(evidence))


def _text(thing: Any, path: PathLike, given: str | None) -> Iterable[bytes]:
    if isinstance(thing, Result):
        form = format_of(path, given, [*ANSWERS, "csv", "tsv"])
        return ANSWERS[form](thing) if form in ANSWERS else answers.write_csv(thing, LISTS[form])
    if isinstance(thing, Mapping) or hasattr(thing, "to_csv"):
        form = format_of(path, given, ["csv", "tsv", "json"])
        plain = thing if isinstance(thing, Mapping) else thing.to_dict("records")
        return (
            [answers.as_json(plain).encode() + b"\n"] if form == "json" else write_sheet(thing, LISTS[form])
        )
    if not isinstance(thing, FactorGraph | Network):
        raise InputError(f"a graph, a network, a result or a table can be written, and not {thing!r:.60}")
    form = format_of(path, given, [*WRITERS, *NETWORKS])
    if form in WRITERS:
        if isinstance(thing, Network):
            thing = dimacs.colouring(thing, 3) if form == "col" else thing.ising()
        return WRITERS[form](thing)
    network = thing if isinstance(thing, Network) else Network.of(thing)
    if form == "gset":
        return dimacs.write_gset(
            network if network is thing else attrs.evolve(network, weights=-network.couplings)
        )
    if form not in LISTS:
        return networks.write_with_igraph(network, form)
    if alone := len(network.names) - np.count_nonzero(np.bincount(network.edges.ravel())):
        if network is not thing:
            raise InputError(
                "an edge list would lose the variables that are on no edge: write .graphml or .uai"
            )
        warnings.warn(f"{path} leaves out the {alone:,} nodes that are on no edge", stacklevel=3)
    return edge_lists.write_edge_list(network, LISTS[form])


def write(path: PathLike, thing: Any, *, format: str | None = None) -> None:
    """Write a graph, a network, a result or a table. The file is replaced only once it is complete.

    A format that can't hold all of a graph's measure refuses it.
    """
    with about(path):
        parts = _text(thing, path, format)
        with replacing(path) as file:
            file.writelines(parts)
