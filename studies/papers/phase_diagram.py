"""Figure 1 of the planted paper, for any degree, with the comparison of branches below x = 1 beside it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import factorgraph as fg
from factorgraph.frozen import check_number
from factorgraph.models import Ising, PlantedSpinGlass
from factorgraph.solvers import DensityEvolution, PopulationDynamics, find_crossing, find_threshold
from factorgraph.studies.papers.plates import BLUE, COLOURS, GREEN, GREY, RED, Row, Study, labelled, points

DEEPEST = 2.27
"""The diagram reaches this multiple of the prior's spin-glass threshold."""


def crossing_at_x_one(model: PlantedSpinGlass) -> fg.Estimate:
    """β_rsb: where the informative branch and the glassy one at x = 1 have the same free entropy."""
    return find_crossing(
        model, "beta", (0.02 * -model.kappa, 0.7 * -model.kappa), ("informed", "uniform"), tolerance=1e-5
    )


def compare_branches(model: PlantedSpinGlass, sampler: PopulationDynamics, own_x: bool) -> Row:
    """Φ of the informative branch less that of the glassy one: at x = 1, and at its `own_x` or the prior's.

    The glassy Φ is smallest at its own x, so the prior's x gives a lower bound on the gap.
    """
    theory = DensityEvolution()
    informative = theory.run(model, start="informed")
    prior = informative.prior_ansatz
    at_one = theory.run(model, start="uniform", prior=prior, brief=True)
    glassy = sampler.run(model, fg.OneRSB() if own_x else prior, start="uniform", prior=prior, brief=True)
    return {
        "kappa": model.kappa,
        "beta": model.beta,
        "prior_x": prior.x,
        "x": glassy.x,
        "informative": informative.free_entropy,
        "gap_at_x_one": informative.free_entropy - at_one.free_entropy,
        "gap": informative.free_entropy - glassy.free_entropy,
        "spin_glass_growth": informative.stability["spin_glass"],
        "overlap": informative.overlap,
        "converged": glassy.converged,
    }


def _rows(degree: int, full: bool) -> Iterator[Row]:
    graphs = fg.RandomRegular(degree)
    ferro = find_threshold(Ising(graphs=graphs), "coupling", (0, 2), "ferromagnetic").value
    glass = find_threshold(Ising(graphs=graphs), "coupling", (-2, 0), "spin_glass").value
    model, shared = PlantedSpinGlass(kappa=0.0, beta=1.0, graphs=graphs), {"degree": degree}
    for kappa in glass + (ferro - glass) * (1 - np.cos(np.linspace(0, np.pi, 61)[1:-1])) / 2:
        found = find_threshold(model.replace(kappa=kappa), "beta", (1e-4, 3), "kesten_stigum")
        yield shared | {"line": "kesten_stigum", "kappa": kappa, "beta": found}
    yield shared | {"line": "prior_spin_glass", "kappa": glass}
    yield shared | {"line": "prior_ferromagnetic", "kappa": ferro}
    for kappa in (
        ferro,
        -1.25 * glass,
    ):  # below β = κ no coupling is negative, so the likeliest spins are the prior's
        yield shared | {"line": "no_negative_coupling", "kappa": kappa, "beta": kappa}
    sampler, depths = (
        PopulationDynamics(size=40_000 if full else 5000, seed=0),
        np.linspace(0, 1, 17 if full else 7)[1:],
    )
    for number, kappa in enumerate(glass * (1 + (DEEPEST - 1) * depths**2), 1):
        crossing = crossing_at_x_one(deep := model.replace(kappa=kappa))
        yield shared | {"line": "crossing_at_x_one", "kappa": kappa, "beta": crossing}
        if 2 * number in (len(depths), 2 * len(depths)) or 4 * number == 3 * len(depths):
            for share in (0.25, 0.5, 0.75, 1.0) if full else (0.35, 0.7, 1.0):
                row = compare_branches(deep.replace(beta=share * crossing.value), sampler, own_x=full)
                yield shared | {"line": "branches"} | dict(row)


def _draw(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(9.4, 4.3), layout="constrained")
    diagram, gaps = figure.subplots(1, 2, width_ratios=[1.65, 1])
    lines = dict(tuple(table.groupby("line")))
    glass, ferro = (float(lines[name].kappa.iloc[0]) for name in ("prior_spin_glass", "prior_ferromagnetic"))
    detection, crossing, equal = (
        lines["kesten_stigum"],
        lines["crossing_at_x_one"],
        lines["no_negative_coupling"],
    )
    left, right, peak = crossing.kappa.min(), equal.kappa.max(), detection.beta.max()
    top = 1.4 * max(peak, crossing.beta.max())
    curves: list[tuple[Any, Any, str, str, str]] = [
        ([glass, *detection.kappa, ferro], [0, *detection.beta, 0], GREEN, "-", r"$\beta_c$: Kesten–Stigum"),
        (equal.kappa, equal.beta, BLUE, "-", r"$\beta = \kappa$"),
        (
            [glass, *crossing.kappa],
            [0, *crossing.beta],
            RED,
            "o--",
            r"$\beta_{\rm rsb}$: crossing at $x = 1$",
        ),
    ]
    with labelled(
        diagram, r"prior coupling $\kappa$", r"signal strength $\beta$", xlim=(left, right), ylim=(0, top)
    ):
        for (kappas, betas, colour, style, label), prior in zip(
            curves, ("paramagnetic", "ferro.", "glassy"), strict=True
        ):
            diagram.axvspan(min(kappas), max(kappas), color=colour, alpha=0.07, linewidth=0)
            diagram.fill_between(kappas, betas, color=colour, alpha=0.2, linewidth=0)
            diagram.plot(kappas, betas, style, color=colour, label=label, markersize=3)
            diagram.text(
                (min(kappas) + max(kappas)) / 2,
                0.96 * top,
                f"{prior} prior",
                color=colour,
                ha="center",
                va="center",
            )
    diagram.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    middle, far, deep = (glass + ferro) / 2, (ferro + right) / 2, (left + glass) / 2
    for kappa, beta, text in (
        (middle + 0.05 * ferro, 0.4 * peak, "1\nimpossible"),
        (middle, 0.82 * top, "2\neasy"),
        (far, 0.45 * ferro, "3\nno better\nthan the\nprior"),
        (ferro + 0.35 * (right - ferro), 0.84 * top, "4\neasy"),
        (
            left + 0.38 * (glass - left),
            0.3 * crossing.beta.max(),
            "5\nglassy at $x = 1$;\ninformative at $x < 1$",
        ),
        (deep, 0.78 * top, "6\neasy"),
    ):
        diagram.text(kappa, beta, text, ha="center", va="center")
    with labelled(gaps, r"$\beta$", r"$\Phi_{\rm informative} - \Phi_{\rm glassy}$"):
        gaps.axhline(0, color=GREY, linewidth=0.6)
        for (kappa_value, rows), colour in zip(lines["branches"].groupby("kappa"), COLOURS[1:], strict=False):
            points(gaps, rows, "beta", "gap", "o-", color=colour, label=rf"$\kappa = {kappa_value:.2f}$")
            gaps.plot(rows.beta, rows.gap_at_x_one, "s--", color=colour, markerfacecolor="none")
    gaps.set_title("Inside region 5. Solid: $x < 1$. Dashed: $x = 1$")
    figure.suptitle(f"The planted spin glass with an Ising prior, on random {table.degree[0]}-regular graphs")
    return figure


def phase_diagram(degree: int = 3) -> Study:
    check_number("degree", degree, 3, 30, whole=True)
    return Study(partial(_rows, degree), _draw)
