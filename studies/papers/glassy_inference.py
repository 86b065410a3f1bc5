"""Inference under a glassy prior: which branch dominates, and what finite instances say."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from factorgraph.models import PlantedSpinGlass
from factorgraph.solvers import (
    BeliefPropagation,
    DensityEvolution,
    Exact,
    MonteCarlo,
    PopulationDynamics,
    draw_instance,
)
from factorgraph.studies.papers.phase_diagram import compare_branches, crossing_at_x_one
from factorgraph.studies.papers.plates import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    ORANGE,
    RED,
    Row,
    Study,
    averages,
    labelled,
    panels,
    points,
)

TESTED = PlantedSpinGlass(kappa=-1.2, beta=0.3)
"""Well inside the region where the glassy branch has the larger free entropy at x = 1."""

BINS = np.linspace(0, 1, 11) + np.append(np.full(10, -1e-9), 1e-9)


def _ensemble(full: bool) -> Iterator[Row]:
    sampler = PopulationDynamics(size=20_000 if full else 1000, seed=0)
    for kappa in (-0.9, -1.0, -1.2, -1.5, -2.0) if full else (-1.5,):
        crossing = crossing_at_x_one(model := TESTED.replace(kappa=kappa)).value
        for share in (0.25, 0.5, 1.0) if full else (1.0,):
            # Close to the prior's threshold the complexity drowns in noise, and x can't be sought.
            row = compare_branches(
                model.replace(beta=share * crossing), sampler, own_x=full and kappa < -0.95
            )
            yield {"part": "ensemble", "share": share} | dict(row)


def _predictions(full: bool) -> Row:
    """The mutual information that each branch implies."""
    information = DensityEvolution().run(TESTED, start="informed").mutual_information
    row = compare_branches(TESTED, PopulationDynamics(size=20_000 if full else 1000, seed=0), own_x=full)
    found = {"informative": 0.0, "glassy": row["gap"], "glassy_at_x_one": row["gap_at_x_one"]}
    q = DensityEvolution().run(TESTED, start="informed").q
    return {"part": "prediction", "q": q} | {
        f"information_{name}": information + gap for name, gap in found.items()
    }


def _histograms(n: int, between: list[float], planted: list[float]) -> Iterator[Row]:
    laws = (np.histogram(np.abs(each), BINS, density=True)[0] for each in (between, planted))
    for centre, one, other in zip((BINS[1:] + BINS[:-1]) / 2, *laws, strict=True):
        yield {"part": "law", "n": n, "q": centre, "between_samples": one, "with_signal": other}


def _small(n: int, count: int) -> Iterator[Row]:
    """ln P(y | s) - ln P(y) from exact partition functions, and overlaps of exact samples."""
    samples, between, planted = [], [], []
    for seed in range(count):
        instance = draw_instance(TESTED, n, seed=seed, sampler=Exact())
        gain = instance.graph.log_weight(instance.signal) - instance.prior.log_weight(instance.signal)
        evidence = Exact().solve(instance.graph).log_partition - Exact().solve(instance.prior).log_partition
        drawn = Exact(seed=seed).sample(instance.graph, 40)
        between += list((drawn[::2] * drawn[1::2]).mean(axis=1))
        planted += list((drawn[::2] * instance.signal).mean(axis=1))
        overlaps = {"q": np.abs(between[-20:]).mean(), "q_planted": np.abs(planted[-20:]).mean()}
        samples.append({"information": (gain - evidence) / n} | overlaps)
    yield {"part": "exact", "n": n, "instances": count} | averages(samples)
    yield from _histograms(n, between, planted)


def _tempered(n: int, count: int) -> Iterator[Row]:
    samples, between, planted = [], [], []
    for seed in range(count):
        instance = draw_instance(TESTED, n, seed=seed, sampler=MonteCarlo(tempering=True))
        drawn = MonteCarlo(seed=seed, tempering=True).sample(instance.graph, 40)
        between += list((drawn[::2] * drawn[1::2]).mean(axis=1))
        planted += list((drawn[::2] * instance.signal).mean(axis=1))
        samples.append({"q": np.abs(between[-20:]).mean(), "q_planted": np.abs(planted[-20:]).mean()})
    yield {"part": "tempering", "n": n, "instances": count} | averages(samples)
    yield from _histograms(n, between, planted)


def _propagated(kappa: float, n: int, count: int, betas: list[float]) -> Iterator[Row]:
    solver, prior = BeliefPropagation(seed=0, max_sweeps=3000, tolerance=1e-5), TESTED.replace(kappa=kappa)
    signals = [
        draw_instance(prior, n, seed=seed, sampler=MonteCarlo(tempering=True)) for seed in range(count)
    ]
    for beta in betas:
        model, samples = prior.replace(beta=beta), []
        for seed in range(3 * count):
            instance = draw_instance(model, seed=seed, signal_of=signals[seed % count])
            informed, blind = (
                solver.run(instance.graph, start=at) for at in (instance.informed_start(), None)
            )
            overlaps = {"informed": instance.overlap(informed), "uninformed": instance.overlap(blind)}
            samples.append(
                overlaps | {"informed_converged": informed.converged, "uninformed_converged": blind.converged}
            )
        theory = DensityEvolution().run(model, start="informed").overlap
        yield {"part": "propagation", "kappa": kappa, "beta": beta, "n": n, "overlap": theory} | averages(
            samples
        )


def _rows(full: bool) -> Iterator[Row]:
    yield from _ensemble(full)
    yield _predictions(full)
    for n, count in ((20, 1500), (40, 800), (80, 400)) if full else ((12, 10), (20, 10)):
        yield from _small(n, count)
    for n, count in ((200, 40), (500, 24), (1000, 16)) if full else ((60, 2),):
        yield from _tempered(n, count)
    betas = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9] if full else [0.2, 0.7]
    yield from _propagated(TESTED.kappa, 2000 if full else 100, 10 if full else 1, betas)


def _draw(table: pd.DataFrame) -> Figure:
    parts = dict(tuple(table.groupby("part")))
    title = rf"Inference under a glassy prior, degree 3. (c, d): $\kappa = {TESTED.kappa}$, $\beta = {TESTED.beta}$"
    figure, axes = panels(2, 3, title + rf". (e, f): $\kappa = {TESTED.kappa}$")
    share, prediction = r"$\beta / \beta_{\rm rsb}$", parts["prediction"].iloc[0]
    for (kappa, rows), colour in zip(parts["ensemble"].groupby("kappa"), COLOURS, strict=False):
        points(axes[0], rows, "share", "gap", "o-", color=colour, label=rf"$\kappa = {kappa:g}$")
        axes[1].plot(rows.share, rows.spin_glass_growth, "o-", color=colour)
    with labelled(axes[0], share, r"$\Phi_{\rm informative} - \Phi_{\rm glassy}$ at $x < 1$"):
        axes[0].set_yscale("symlog", linthresh=1e-4)
        axes[0].axhline(0, color=GREY, linewidth=0.6)
    axes[0].legend(ncols=3, loc="upper center", columnspacing=0.8, handlelength=1, fontsize=7)
    axes[0].set_ylim(top=1.5)
    with labelled(axes[1], share, "spin-glass growth (informative)"):
        axes[1].axhline(1, color=GREY, linewidth=0.6)
    with labelled(axes[2], "$1 / N$", "mutual information per spin"):
        points(
            axes[2],
            parts["exact"].assign(inverse=1 / parts["exact"].n),
            "inverse",
            "information",
            color="k",
            label="exact",
        )
        for name, label, colour in (
            ("informative", "informative", ORANGE),
            ("glassy", "glassy, own $x$", BLUE),
            ("glassy_at_x_one", "glassy, $x = 1$", RED),
        ):
            axes[2].axhline(prediction[f"information_{name}"], color=colour, label=label)
        axes[2].set(xlim=(0, None), ylim=(0.5 * prediction.information_informative, None))
    axes[2].legend(ncols=2, loc="lower center", columnspacing=0.8, handlelength=1)
    sizes = sorted(set(parts["law"].n))
    with labelled(axes[3], "$|q|$", "$P(|q|)$ (lines), $P(|q^*|)$ (points)"):
        for n, colour in zip(sizes[1::2] or sizes, (GREY, GREEN, BLUE), strict=False):
            rows = parts["law"][parts["law"].n == n]
            axes[3].plot(rows.q, rows.between_samples, color=colour, label=f"$N = {n:.0f}$")
            axes[3].plot(rows.q, rows.with_signal, "o", color=colour)
        axes[3].axvline(prediction.q, color=ORANGE, label="informative")
    runs = parts["propagation"]
    axes[4].plot(runs.beta, runs.overlap, color=ORANGE, label="informative")
    for each, suffix, label in (
        (axes[4], "", "overlap of BP"),
        (axes[5], "_converged", "share converged"),
    ):
        with labelled(each, r"$\beta$", f"{label}, $N = {runs.n.max():.0f}$"):
            points(each, runs, "beta", f"informed{suffix}", "o", color=BLUE, label="informed start")
            points(
                each,
                runs,
                "beta",
                f"uninformed{suffix}",
                "s",
                color=GREEN,
                markerfacecolor="none",
                label="uninformed start",
            )
    return figure


STUDIES = {"glassy-inference": Study(_rows, _draw)}
