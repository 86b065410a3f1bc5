"""Results that outlive their process."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from factorgraph.arrays import Ragged, Segments
from factorgraph.cavity.method import Remains
from factorgraph.cavity.points import Point
from factorgraph.errors import InputError
from factorgraph.io.answers import per_variable
from factorgraph.io.archive import read_archive, write_archive
from factorgraph.io.text import PathLike
from factorgraph.messages import Categorical, Gaussian, Message, Numeric, ReplicatedGaussian, Survey
from factorgraph.results import Result, Stability, Stored
from factorgraph.symmetry import Symmetry

_NUMERIC = {kind.__name__: kind for kind in (Numeric, Gaussian, ReplicatedGaussian)}


def _packed(messages: Any) -> Any:
    """What continues a run, as arrays."""
    if isinstance(messages, Categorical):
        return {"kind": "Categorical", "numbers": messages.log_weights, "sizes": messages.rows.sizes}
    if isinstance(messages, Survey):
        symmetry = messages.symmetry and messages.symmetry.generators
        return {
            "kind": "Survey",
            "numbers": messages.numbers,
            "smooth": messages.smooth,
            "symmetry": symmetry,
        }
    if isinstance(messages, Message):
        return {"kind": type(messages).__name__, "numbers": getattr(messages, "numbers", None)}
    if isinstance(messages, Remains):
        return {
            "kind": "Remains",
            "names": messages.names,
            "points": messages.points,
            "arrays": messages.arrays,
        }
    return messages


def _unpacked(packed: Any) -> Any:
    match packed:
        case {"kind": "Categorical", "numbers": numbers, "sizes": sizes}:
            return Categorical(numbers, Segments(sizes))
        case {"kind": "Survey", "numbers": numbers, "smooth": smooth, "symmetry": symmetry}:
            return Survey(numbers, smooth, symmetry and Symmetry.from_generators(*symmetry))
        case {"kind": "Remains", "names": names, "points": points, "arrays": arrays}:
            return Remains(names, tuple(point and Point(*point) for point in points), arrays)
        case {"kind": kind, "numbers": numbers}:
            return None if numbers is None else _NUMERIC.get(kind, Numeric)(numbers)
    return packed


def to_content(result: Result, arrays: bool = True) -> dict[str, Any]:
    """Without `arrays`, only the figures: no marginals, and nothing to continue from."""
    found = (result.arrays if isinstance(result, Stored) else per_variable(result)) if arrays else {}
    found = {
        name: [each.flat, each.starts] if isinstance(each, Ragged) else each for name, each in found.items()
    }
    if arrays and getattr(result, "overlaps", None) is not None:
        found["overlaps"] = getattr(result, "overlaps", None)
    return {
        "origin": result.origin(),
        "figures": {name: value for name, value in result.summary().items() if name != "stability"},
        "stability": result.stability and attrs.asdict(result.stability),
        "arrays": found,
        "continuation": {name: _packed(each) for name, each in result.continuation().items()}
        if arrays
        else {},
    }


def from_content(content: Mapping[str, Any]) -> Stored:
    origin, stability = content["origin"], content["stability"]
    return Stored(
        solver=origin["solver"],
        seed=origin["seed"],
        version=origin["version"],
        trouble=content["figures"].get("trouble"),
        stability=stability and Stability(**stability),
        described=origin,
        figures=content["figures"],
        arrays={
            name: Ragged(*each) if isinstance(each, list) else np.asarray(each)
            for name, each in content["arrays"].items()
        },
        state={name: _unpacked(each) for name, each in content["continuation"].items()},
    )


def save(path: PathLike, result: Result) -> None:
    """Store a result with its model, settings and seed, and with its messages or population."""
    if not isinstance(result, Result):
        raise InputError(
            f"save(path, result) stores a solver's result, not {result!r:.60}: a graph goes to fg.write"
        )
    write_archive(path, "result", to_content(result))


def load(path: PathLike) -> Stored:
    """A stored result. It has the figures of the original, and serves as a `start` for the same kind of solver."""
    return from_content(read_archive(path, "result"))
