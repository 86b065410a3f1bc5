"""Lists of edges, with weights or without, and lists of known labels."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from factorgraph.errors import InputError
from factorgraph.io.networks import Network
from factorgraph.io.sheet_writing import write_sheet
from factorgraph.io.sheets import Sheet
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


def _columns(sheet: Sheet) -> tuple[list[int], list[int]]:
    """Those of the two nodes, and that of the weight if any. A header's unnamed first column numbers the rows."""
    first = int(bool(sheet.header) and (sheet.header or [])[0] == "")
    columns, ends, weights = list(range(first, len(sheet.columns))), sheet.find(ENDS), sheet.find(WEIGHTS)
    if by_place := len(ends) != 2:
        ends = [index for index in columns if len(columns) < 3 or index not in weights[:1]][:2]
    others = [index for index in columns if index not in ends]
    if (
        len(ends) < 2
        or len(weights := [index for index in weights if index in others]) > 1
        or (by_place and len(others) > 1)
    ):
        raise InputError(
            f"line {sheet.lines[0]} has {len(columns)} columns. An edge list has two nodes and perhaps a weight, or "
            "else a header that names source, target and weight"
        )
    if others and not (weights or by_place):
        heading = [*(sheet.header or []), *[""] * len(sheet.columns)][others[0]]
        raise InputError(
            f'the column {heading!r} may hold weights or something else: name it "weight", or remove it'
        )
    return ends, weights or others


def read_edge_list(data: bytes, header: bool | None, repeats: str | None) -> Network:
    """Numbered nodes come in increasing order, whatever number they start from, and named ones as they appear."""
    import pandas as pd

    sheet = Sheet(data, ENDS | WEIGHTS, header)
    ends, weights = _columns(sheet)
    sheet.confirm_layout(cells := sheet.names(ends, "node"))
    edges, names = pd.factorize(cells.ravel()) if cells.dtype == object else dense_numbers(cells)[::-1]
    network = Network(names, edges.reshape(-1, 2), sheet.numbers(weights[0], "weight") if weights else None)
    return network.without_repeats(repeats, lambda row: f"line {sheet.lines[row]}")


def write_edge_list(network: Network, separator: str) -> Iterator[bytes]:
    source, target = np.array(list(network.names), object)[network.edges].T
    weights = {} if network.weights is None else {"weight": network.weights}
    return write_sheet({"source": source, "target": target} | weights, separator)


def read_labels(path: PathLike, network: Network) -> dict[int, Any]:
    """From rows of a node's name and its label: the label of each such node, by its number in the `network`."""
    numbers, labels, strangers = (
        {str(name): at for at, name in enumerate(network.names)},
        dict[int, Any](),
        [],
    )
    with about(path):
        sheet = Sheet(data := read_bytes(path), NODES | LABELS)
        top = str(sheet.columns[0].iloc[0])
        if not sheet.header and len(sheet.lines) > 1 and top.isalpha() and top not in numbers:
            sheet = Sheet(data, NODES | LABELS, header=True)
        elif sheet.header and sheet.header[0] in numbers:
            sheet = Sheet(data, NODES | LABELS, header=False)
        if len(sheet.columns) != 2:
            raise InputError(
                f"line {sheet.lines[0]} has {len(sheet.columns)} columns, not a node and its label"
            )
        first = int(sheet.find(NODES) == [1])
        columns = (
            sheet.names([first], "node")[:, 0].tolist(),
            sheet.names([1 - first], "label")[:, 0].tolist(),
        )
        for line, name, label in zip(sheet.lines, *columns, strict=True):
            if str(name) not in numbers:
                strangers.append(f"line {line} labels {str(name)!r}, which is on no edge")
            elif labels.setdefault(numbers[str(name)], label) != label:
                raise InputError(f"line {line} gives {str(name)!r} a second label")
        if not labels:
            raise InputError(strangers[0])
    if strangers:
        warnings.warn(f"{path}: {len(strangers)} labels are left out: {strangers[0]}", stacklevel=2)
    return labels
