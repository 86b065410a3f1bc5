"""Quick pictures of results, sweeps, convergence and complexity curves. Each returns its matplotlib axes."""

from typing import Any

import numpy as np

from factorgraph.cavity.results import EnsembleResult
from factorgraph.errors import InputError
from factorgraph.solvers import ComplexityCurve


def _axes(axes: Any) -> Any:
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1] if axes is None else axes


def _literal(text: Any) -> str:
    """Users' names are not mathematics."""
    return str(text).replace("$", r"\$")


def plot_result(result: Any, axes: Any = None) -> Any:
    """The law of a variable's mean value; for a run of tempering, P(q)."""
    weights, label = None, "mean value of a variable"
    if getattr(result, "overlaps", None) is not None:
        values, label = result.overlaps, "overlap $q$"
    elif isinstance(result, EnsembleResult):
        values, weights = result.marginal_law.magnetisations, result.marginal_law.weights
    elif hasattr(result, "magnetisations"):
        values = result.magnetisations
    else:
        raise InputError(f"{type(result).__name__} has no marginals to plot")
    low, high = float(values.min()), float(values.max())
    axes = _axes(axes)
    axes.hist(
        values, 61, range=(low - 1e-3, high + 1e-3), weights=weights, density=True, histtype="stepfilled"
    )
    axes.set(xlabel=label, ylabel="density")
    return axes


def plot_convergence(result: Any, axes: Any = None) -> Any:
    """The change in each sweep on a graph, or a population's overlap on its way to equilibrium."""
    if isinstance(result, EnsembleResult) and result.solution is not None:
        history, axes = result.solution.history, _axes(axes)
        axes.plot(history["sweeps"], history["q"])
        axes.set(xlabel="sweep", ylabel="overlap $q$")
    elif hasattr(result, "changes"):
        axes = _axes(axes)
        axes.semilogy(np.arange(1, len(result.changes) + 1), np.maximum(result.changes, 1e-17))
        axes.set(xlabel="sweep", ylabel="largest change")
    else:
        raise InputError(f"{type(result).__name__} keeps no history of sweeps")
    return axes


def plot_complexity(curve: ComplexityCurve, axes: Any = None) -> Any:
    """Σ(φ), with the unphysical branch dashed."""
    axes, cusp = _axes(axes), int(curve.physical.argmax())
    line = axes.plot(curve.internal_free_entropy[cusp:], curve.complexity[cusp:])[0]
    axes.plot(
        curve.internal_free_entropy[: cusp + 1], curve.complexity[: cusp + 1], "--", color=line.get_color()
    )
    axes.axhline(0, color="grey", linewidth=0.6)
    axes.set(xlabel=r"internal free entropy $\phi$", ylabel=r"complexity $\Sigma$")
    return axes


def plot_sweep(table: Any, x: str, y: str, axes: Any = None) -> Any:
    """`y` against `x`, averaged over the seeds, with a curve for each value of the other parameters and starts.

    Points that are unconverged or in doubt are crossed.
    """
    if missing := [name for name in (x, y, "seed") if name not in table]:
        raise InputError(f"the table has no column {missing[0]!r}: it has {', '.join(table)}")
    axes, names = _axes(axes), list(table)
    others = [name for name in names[: names.index("seed")] if name != x and table[name].nunique() > 1]
    for values, rows in table.groupby(others, sort=False) if others else [((), table)]:
        groups = rows.groupby(x, sort=False)
        means, errors = groups[y].mean(), groups[y].sem()
        errors = errors.fillna(groups[f"{y}_error"].mean() if f"{y}_error" in rows else 0)
        label = ", ".join(f"{name} = {value}" for name, value in zip(others, values, strict=True))
        axes.errorbar(means.index, means, errors, fmt="o-", markersize=3, label=" " + _literal(label))
        flagged = rows[(rows.trouble.fillna("") != "") | (rows.doubts.fillna("") != "")]
        axes.plot(flagged[x], flagged[y], "kx")
    axes.set(xlabel=_literal(x), ylabel=_literal(y))
    if others:
        axes.legend(frameon=False)
    return axes
