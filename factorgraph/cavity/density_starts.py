"""The first laws on a grid: from a named start, or from a solution on another grid."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from factorgraph.arrays import Array
from factorgraph.cavity.density import Density, Equations
from factorgraph.cavity.grids import beliefs_of
from factorgraph.cavity.starting import FAINT, polarised
from factorgraph.errors import InputError
from factorgraph.starts import Mixture, Polarised


def started(equations: Equations, mixture: Mixture, below: Density | None) -> list[Array]:
    """What the factors send when they hear the start's messages."""
    laws = []
    for index in range(len(equations.links)):
        law = np.zeros(equations.shapes[index])
        for kind, share in mixture.items():
            fields, cavity = _heard(equations, index, kind, below)
            law += share * equations.normalised(
                index, equations.send(index, cavity, equations.operator(index, fields=fields))
            )
        laws.append(law)
    return laws


def _heard(
    equations: Equations, index: int, kind: str | Polarised, below: Density | None
) -> tuple[Array, Array]:
    """Fields, and their law (columns, root's points, fields)."""
    tower, columns = equations.tower, equations.columns
    fields, law = np.zeros(1), np.ones((1, 1, 1))
    if below is not None and equations.families[index].arity == 2:
        if (point := below.equations.tower.points[-1]) is not None:
            fields = np.diff(point.cavities[index]) / 2
        else:
            fields, law = below.equations.grid.fields, below.equations.cavities(below.laws)[index]
    root = np.ones((1, 1, 1))
    if equations.root and equations.families[index].arity == 2:
        root = equations.root.equations.cavities(equations.root.laws)[index].reshape(1, -1, 1)
    match kind:
        case "prior":
            law = np.diag(root.ravel())[np.newaxis] if root.size > 1 and len(fields) > 1 else root * law
            return fields, np.broadcast_to(law, (columns, *law.shape[1:]))
        case "signal":
            states = (
                np.eye(2)[np.arange(columns) % 2]
                if tower.layers
                else (beliefs_of(fields) @ law.ravel())[np.newaxis]
            )
            return np.array([FAINT, -FAINT]), root * states[:, np.newaxis]
        case Polarised():
            fields = np.diff(polarised(kind, equations.ensemble.values))
        case "random":
            fields = np.arctanh(np.linspace(-1, 1, 33)[1::2])
        case _:
            fields = np.zeros(1)
    return fields, root * np.full((columns, 1, len(fields)), 1 / len(fields))


def as_arrays(density: Density) -> dict[str, Any]:
    """The laws, the biases along their two axes, and the same for the tower below."""
    equations, families = density.equations, range(len(density.laws))
    return {
        "laws": density.laws,
        "columns": equations.columns,
        "biases": [equations.grid.biases(index) for index in families],
        "root": equations.root and [equations.root.equations.grid.biases(index) for index in families],
        "below": density.below and as_arrays(density.below),
    }


def regridded(equations: Equations, names: list[str], old: Mapping[str, Any]) -> list[Array]:
    """The laws of the families that have the same `names` as some `old` ones, moved to this grid."""
    while old["columns"] > equations.columns and old["below"]:
        old = old["below"]
    if old["columns"] != equations.columns:
        raise InputError("this earlier result comes from another kind of model or another ansatz")
    laws = started(equations, {"uniform": 1.0}, None)
    for index, family in enumerate(equations.families):
        if family.name in names and bool(old["root"]) == bool(equations.root):
            source = names.index(family.name)
            law = _moved(old["laws"][source], old["biases"][source], equations, index)
            if equations.root:
                law = _moved(
                    law.swapaxes(1, 2), old["root"][source], equations.root.equations, index
                ).swapaxes(1, 2)
            laws[index] = equations.normalised(index, law)
    return laws


def _moved(law: Array, biases: Array, new: Equations, index: int) -> Array:
    matrix = new.grid.deposit(index, biases[np.newaxis], np.ones((1, len(biases))))
    return np.array([(matrix @ column.T).T for column in law])
