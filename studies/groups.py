"""Recovers two groups from signed observations on a user's own network."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

import factorgraph as fg
from factorgraph.models import PlantedSpinGlass
from factorgraph.solvers import BeliefPropagation, MaximumLikelihood


class Groups(NamedTuple):
    """A `table` of each node's likeliest group and its probability, the `parameters`, and the solver's `result`."""

    table: dict[str, Any]
    parameters: dict[str, fg.Estimate]
    result: fg.Result


def infer_groups(
    network: fg.Network,
    *,
    kappa: float | None = None,
    beta: float | None = None,
    labels: Mapping[int, Any] | None = None,
    seed: int = 0,
) -> Groups:
    """Under `PlantedSpinGlass`, with the weights ±1 as its signs. It learns κ and β unless they are given.

    `labels` maps some nodes' numbers to one of two labels, which then name the groups.
    """
    if network.weights is None or not np.isin(network.weights, (-1, 1)).all():
        odd = (
            "no weights"
            if network.weights is None
            else f"the weight {network.weights[np.abs(network.weights) != 1][0]:g}"
        )
        raise fg.InputError(
            f"each edge needs the sign +1 for 'same group' or -1 for 'different', and there is {odd}"
        )
    labels, n = labels or {}, len(network.names)
    names = sorted(set(labels.values()), key=str)
    if len(names) > 2:
        raise fg.InputError(f"the labels name {len(names)} groups, and there can be two: {names!s:.80}")
    names = [*names, "other"][:2] if names else ["A", "B"]
    data: dict[str, Any] = {"sign": (network.edges, network.weights)}
    data["label"] = list(labels), [1 if label == names[1] else -1 for label in labels.values()]
    given = {name: value for name, value in (("kappa", kappa), ("beta", beta)) if value is not None}
    model = PlantedSpinGlass(kappa=0.0, beta=1.0).replace(**given)
    parameters = {name: fg.Estimate(value, 0) for name, value in given.items()}
    solver = BeliefPropagation(seed=seed, damping=0.2, tolerance=1e-5, max_sweeps=500)
    if unknown := [name for name in ("kappa", "beta") if name not in given]:
        result: Any = MaximumLikelihood(seed=seed, propagation=solver).solve(model, data, unknown, n)
        parameters, marginals = parameters | result.parameters, result.posterior.marginals
    else:
        marginals = (result := solver.solve(model.posterior(data, n))).marginals
    groups = np.array(names, object)[marginals.argmax(axis=1)]
    table = {
        "node": np.array(list(network.names), object),
        "group": groups,
        "probability": marginals.max(axis=1),
    }
    return Groups(table, parameters, result)
