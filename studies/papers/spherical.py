"""The spherical p-spin model: the cavity method on instances beside the replica values, and the 1RSB solution."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import factorgraph as fg
from factorgraph.models import SphericalPSpin
from factorgraph.solvers import (
    BeliefPropagation,
    StateEvolution,
    complexity_curve,
    find_threshold_states,
)
from factorgraph.studies.papers.plates import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    ORANGE,
    Row,
    Study,
    averages,
    figures_of,
    labelled,
    panels,
    points,
)

BROKEN = fg.GaussianDense(fg.OneRSB())
CASES = {
    "RS, $T = 0.8$": SphericalPSpin(p=3, beta=1 / 0.8),
    "RS, $T = 0.8$, $h = 0.5$": SphericalPSpin(p=3, beta=1 / 0.8, field=0.5),
    "1RSB, $T = 0.3$": SphericalPSpin(p=3, beta=1 / 0.3),
    "1RSB, $T = 0.3$, $h = 0.3$": SphericalPSpin(p=3, beta=1 / 0.3, field=0.3),
}


def deviations(model: SphericalPSpin, n: int, seeds: int) -> dict[str, fg.Estimate]:
    """Belief propagation on instances less the replica values: of q0 and q1, and relatively of the free entropy."""
    replica = StateEvolution().solve(model.replace(degree=None), BROKEN)
    ansatz = fg.GaussianDense(fg.OneRSB(x=replica.x.value) if replica.is_glassy else fg.RS())
    samples = []
    for seed in range(seeds):
        cavity = BeliefPropagation(seed=seed, tolerance=2e-3).run(model.draw(n, seed), ansatz)
        overlaps = {"q0": cavity.q0 - replica.q0.value, "q1": cavity.q1 - replica.q1.value}
        excess = cavity.free_entropy / replica.free_entropy.value - 1
        samples.append(overlaps | {"free_entropy": excess, "converged": cavity.converged})
    return averages(samples)


def _instances(full: bool) -> Iterator[Row]:
    for case, model in CASES.items():
        seeds = (48 if model.field else 8) if full else 2
        for n in (50, 100, 200) if full else (40, 80):
            yield {"case": case, "n": n, "degree": np.nan} | deviations(model, n, seeds)
        for degree in (1500, 3000, 6000) if full else (1500, 3000):
            n = 300 if full else 120
            yield {"case": case, "n": n, "degree": degree} | deviations(
                model.replace(degree=degree), n, min(seeds, 12)
            )


def _draw_instances(table: pd.DataFrame) -> Figure:
    diluted = table[table.degree.notna()]
    title = f"Cavity less replica values, $p = 3$: complete graphs (a–c), diluted at $N = {diluted.n.max()}$ (d–f)"
    figure, axes = panels(2, 3, title)
    labels = {"q0": r"$\Delta q_0$", "q1": r"$\Delta q_1$", "free_entropy": r"$\Delta \Phi / \Phi$"}
    for row, rows, size in (axes[:3], table[table.degree.isna()], "n"), (axes[3:], diluted, "degree"):
        for each, (name, label) in zip(row, labels.items(), strict=True):
            for (case, own), colour in zip(rows.groupby("case", sort=False), COLOURS, strict=False):
                points(each, own, size, name, "o-", color=colour, label=case)
            each.axhline(0, color=GREY, linewidth=0.6)
            each.set(xlabel="$N$" if size == "n" else "degree", ylabel=label, xscale="log")
            each.set_xticks(ticks := sorted(set(rows[size])), [f"{tick:.0f}" for tick in ticks])
            each.minorticks_off()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def _solution(full: bool) -> Iterator[Row]:
    for temperature in np.linspace(0.02, 0.8, 79 if full else 14):
        model = SphericalPSpin(p=3, beta=1 / temperature)
        result, threshold = StateEvolution().solve(model, BROKEN), find_threshold_states(model)
        found = figures_of(result, "q1", "x", "energy") | {
            "threshold": threshold.energy if result.is_glassy else np.nan
        }
        yield {"part": "temperature", "temperature": temperature} | found
    for result in complexity_curve(
        SphericalPSpin(p=3, beta=1 / 0.3), np.linspace(0.1, 0.4, 61 if full else 16)
    ).results:
        found = figures_of(result, "x", "complexity", "internal_free_entropy")
        yield {
            "part": "complexity",
            "temperature": 0.3,
            "replicon": 1 - result.stability["spin_glass"],
        } | found


def _draw_solution(table: pd.DataFrame) -> Figure:
    figure, axes = panels(1, 3, "The spherical 3-spin model in zero field")
    line, curve = table[table.part == "temperature"], table[table.part == "complexity"]
    with labelled(axes[0], "$T$", "order parameters"):
        glassy = line[line.q1 > 1e-6]
        axes[0].plot(glassy.temperature, glassy.q1, color=BLUE, label="$q_1$")
        axes[0].plot(line.temperature, line.x, color=ORANGE, label="$x$")
    with labelled(axes[1], "$T$", "energy"):
        axes[1].plot(line.temperature, line.energy, color=BLUE, label="equilibrium")
        axes[1].plot(line.temperature, line.threshold, "--", color=GREEN, label="threshold states")
    with labelled(axes[2], r"internal free entropy $\phi$", r"complexity $\Sigma$ at $T = 0.3$"):
        for part, style, label in (
            (curve[curve.replicon >= 0], "-", "stable"),
            (curve[curve.replicon < 0], "--", "unstable"),
        ):
            axes[2].plot(part.internal_free_entropy, part.complexity, style, color=BLUE, label=label)
        axes[2].axhline(0, color=GREY, linewidth=0.6)
    return figure


STUDIES = {"p-spin-instances": Study(_instances, _draw_instances), "p-spin": Study(_solution, _draw_solution)}
