"""Lists of edges, with weights or without, and lists of known labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from factorgraph.errors import InputError
from factorgraph.io.networks import Network
from factorgraph.io.sheets import Sheet, write_sheet
from factorgraph.io.tables import dense_numbers
from factorgraph.io.text import PathLike, about, read_bytes

ENDS = {"source", "target", "from", "to", "src", "dst", "u", "v", "i", "j", "head", "tail"}
ENDS |= {stem + end for stem in ("node", "vertex", "id", "spin") for end in "12abij"} | {
    "fromnodeid",
    "tonodeid",
}
WEIGHTS = {
    "weight",
    "weights",
    "w",
    "sign",
    "coupling",
    "jij",
    "value",
    "y",
    "observation",
    "rating",
    "score",
}
NODES, LABELS = (
    {"node", "name", "id", "vertex", "variable"},
    {"label", "group", "class", "value", "spin", "community"},
)


def read_edge_list(data: bytes, header: bool | None, repeats: str | None) -> Network:
    """Numbered nodes come in increasing order, whatever number they start from, and named ones as they appear."""
    import pandas as pd

    sheet = Sheet(data, ENDS | WEIGHTS, header)
    count, ends, weights = len(sheet.columns), sheet.find(ENDS), sheet.find(WEIGHTS)
    if len(ends) != 2:
        ends = (
            [index for index in range(count) if index not in weights[:1]]
            if count == 3
            else list(range(count))
        )
        ends = ends[:2] if count <= 3 else []
    others = [
        index
        for index in range(count)
        if index not in ends and (not sheet.header or sheet.header[index:][:1] != [""])
    ]
    weights = [index for index in weights if index in others] or others
    if len(ends) != 2 or len(weights) > 1:
        raise InputError(
            f"line {sheet.lines[0]} has {count} columns. An edge list has two nodes and perhaps a weight, or else a "
            "header that names source, target and weight"
        )
    cells = sheet.names(ends, "node")
    edges, names = pd.factorize(cells.ravel()) if cells.dtype == object else dense_numbers(cells)[::-1]
    network = Network(names, edges.reshape(-1, 2), sheet.numbers(weights[0], "weight") if weights else None)
    return network.without_repeats(repeats, lambda row: f"line {sheet.lines[row]}")


def write_edge_list(network: Network, separator: str) -> Iterator[bytes]:
    source, target = np.array(list(network.names), object)[network.edges].T
    weights = {} if network.weights is None else {"weight": network.weights}
    return write_sheet({"source": source, "target": target} | weights, separator)


def read_labels(path: PathLike, network: Network, header: bool | None = None) -> dict[int, Any]:
    """From rows of a node's name and its label: the label of each such node, by its number in the `network`."""
    with about(path):
        sheet = Sheet(read_bytes(path), NODES | LABELS, header)
        if len(sheet.columns) != 2:
            raise InputError(
                f"line {sheet.lines[0]} has {len(sheet.columns)} columns, not a node and its label"
            )
        first = int(sheet.find(NODES) == [1])
        numbers, labels = {str(name): number for number, name in enumerate(network.names)}, dict[int, Any]()
        columns = (
            sheet.names([first], "node")[:, 0].tolist(),
            sheet.names([1 - first], "label")[:, 0].tolist(),
        )
        for line, name, label in zip(sheet.lines, *columns, strict=True):
            if str(name) not in numbers:
                raise InputError(f"line {line} labels {str(name)!r}, which is on no edge")
            if labels.setdefault(numbers[str(name)], label) != label:
                raise InputError(f"line {line} gives {str(name)!r} a second label")
        return labels
