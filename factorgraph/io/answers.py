"""Results as files for people and for other programs: CSV, JSON, and the .MAR and .PR of UAI."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from factorgraph.arrays import Array, Ragged, Segments
from factorgraph.domains import Sphere
from factorgraph.errors import InputError
from factorgraph.estimates import Estimate
from factorgraph.io.sheet_writing import write_sheet
from factorgraph.io.text import Numbers
from factorgraph.results import GraphResult, Result


def flat(figures: Mapping[str, Any]) -> dict[str, Any]:
    """One plain value per name: an estimate becomes `name` and `name_error`, and a mapping `name.key`."""
    row: dict[str, Any] = {}
    for name, value in figures.items():
        if isinstance(value, Estimate):
            row |= {name: value.value, f"{name}_error": value.error}
        elif isinstance(value, Mapping):
            row |= flat({f"{name}.{key}": each for key, each in value.items()})
        else:
            row[name] = value.item() if isinstance(value, np.generic) else value
    return row


def as_json(value: Any) -> str:
    """Strict JSON, in which a number that is not finite is null."""

    def plain(value: Any) -> Any:
        if isinstance(value, Estimate):
            return plain({"value": value.value, "error": value.error})
        if isinstance(value, Mapping):
            return {str(key): plain(each) for key, each in value.items()}
        if isinstance(value, np.ndarray | np.generic):
            return (
                value.tolist()
                if value.dtype.kind != "f" or np.isfinite(value).all()
                else plain(value.tolist())
            )
        if isinstance(value, list | tuple | range | Ragged):
            return [plain(each) for each in value]
        return None if isinstance(value, float) and not np.isfinite(value) else value

    return json.dumps(plain(value), default=str, ensure_ascii=False)


def per_variable(result: Result) -> dict[str, Any]:
    """The arrays of a result on one graph, by name."""
    names = ["marginals"] if hasattr(result, "marginals") else ["map", "configuration"]
    found = {name: getattr(result, name, None) for name in names * isinstance(result, GraphResult)}
    found["solution"] = getattr(result, "solution", None) if isinstance(result, GraphResult) else None
    return {name: value for name, value in found.items() if value is not None}


def variable_names(graph: Any) -> Array | list[Any]:
    """Whole numbers stay an array, which is written faster."""
    names = np.arange(graph.n) if graph.names is None else graph.names
    numbered = isinstance(names, np.ndarray) and names.ndim == 1 and names.dtype.kind in "iu"
    return names if numbered else np.array(list(names), object).tolist()


def write_json(result: Result) -> Iterator[bytes]:
    names = {"variables": variable_names(result.graph)} if isinstance(result, GraphResult) else {}
    yield as_json(result.origin() | result.summary() | names | per_variable(result)).encode() + b"\n"


def write_csv(result: Result, separator: str) -> Iterator[bytes]:
    """A row for each variable, or one row of figures for a result on the ensemble."""
    if not isinstance(result, GraphResult):
        return write_sheet({name: [value] for name, value in flat(result.summary()).items()}, separator)
    graph = result.graph
    columns: dict[str, Any] = {"variable": variable_names(graph)} | per_variable(result)
    if (marginals := columns.pop("marginals", None)) is not None and isinstance(graph.domain, Sphere):
        columns |= {"mean": marginals[:, 0], "variance": marginals[:, 1]}
    elif marginals is not None:
        table = np.full((graph.n, graph.cardinalities.max()), np.nan)
        table[np.arange(table.shape[1]) < graph.cardinalities[:, np.newaxis]] = getattr(
            marginals, "flat", None
        )
        columns |= {
            f"P({value})": table[:, state]
            for state, value in enumerate(graph.domain.to_values(np.arange(table.shape[1])))
        }
    return write_sheet(columns, separator)


def _figure(result: Result, name: str) -> Any:
    if not hasattr(result, name):
        raise InputError(f"a result of {type(result.solver).__name__} has no {name}: write .csv or .json")
    return getattr(result, name)


def write_mar(result: Any) -> Iterator[bytes]:
    rows = zip(result.graph.cardinalities.tolist(), _figure(result, "marginals"), strict=True)
    laws = " ".join(" ".join(map(repr, [size, *law.tolist()])) for size, law in rows)
    yield f"MAR\n{result.graph.n} {laws}\n".encode()


def write_pr(result: Result) -> Iterator[bytes]:
    yield f"PR\n{float(_figure(result, 'log_partition') / np.log(10))!r}\n".encode()


def _after(word: str, data: bytes) -> Numbers:
    if not (found := re.match(rb"(\s*)" + word.encode() + rb"\b", data, re.IGNORECASE)):
        raise InputError(f"line 1 should start with {word}")
    return Numbers(found[1] + data[found.end() :])


def read_mar(data: bytes) -> Array | Ragged:
    numbers = _after("MAR", data)
    starts = numbers.records(numbers.one("the number of variables", 1), (1,), "marginal")[:, 0]
    numbers.end()
    rows = Segments(numbers.whole(starts, "a number of states", 1))
    return rows.rows(np.delete(numbers.values, [0, *starts]).astype(float))


def read_pr(data: bytes) -> float:
    """ln Z. The file holds its decimal logarithm."""
    numbers = _after("PR", data)
    if len(numbers.values) != 1:
        numbers.fail(min(1, len(numbers.values)), "the end of the file, after one number")
    return float(numbers.values[0] * np.log(10))
