"""Figures 2 to 7 of the planted paper: theory, with belief propagation on instances."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import factorgraph as fg
from factorgraph.models import Ising, PlantedSpinGlass
from factorgraph.solvers import BeliefPropagation, DensityEvolution, complexity_curve, draw_instance
from factorgraph.studies.papers.plates import (
    BLUE,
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

THEORY, BP, BETA = DensityEvolution(), BeliefPropagation(seed=0), r"$\beta$"


def _recovery(kappa: float, full: bool) -> Iterator[Row]:
    names = "overlap", "prior_overlap", "q", "q_planted", "free_entropy"
    for beta in np.linspace(0.02, 1.5, 75 if full else 20):
        result = THEORY.run(PlantedSpinGlass(kappa=kappa, beta=beta))
        yield {"kappa": kappa, "beta": beta, "source": "theory"} | figures_of(result, *names)
    prior = PlantedSpinGlass(kappa=kappa, beta=0.0)
    signals = [draw_instance(prior, 10_000 if full else 1000, seed=seed) for seed in range(24 if full else 3)]
    guesses = [BP.run(signal.prior) for signal in signals]
    for beta in np.linspace(0.1, 1.5, 15 if full else 8):
        samples = []
        for seed, (signal, guess) in enumerate(zip(signals, guesses, strict=True)):
            instance = draw_instance(prior.replace(beta=beta), seed=seed, signal_of=signal)
            result = BP.run(instance.graph)
            found = (
                instance.overlap(result),
                instance.overlap(guess),
                instance.q(result),
                instance.q_planted(result),
            )
            samples.append(dict(zip(names, (*found, result.free_entropy), strict=True)))
        yield {"kappa": kappa, "beta": beta, "source": "instances", "n": signals[0].graph.n} | averages(
            samples
        )


def _draw_recovery(table: pd.DataFrame) -> Figure:
    theory, instances = table[table.source == "theory"], table[table.source == "instances"]
    title = (
        rf"$\kappa = {table.kappa[0]:g}$. Lines: cavity method. Points: BP at $N = {instances.n.max():.0f}$"
    )
    figure, (first, second, third) = panels(1, 3, title)
    for axes, label, curves in (
        (first, "overlap with the signal", {"overlap": "posterior (MMO)", "prior_overlap": "prior alone"}),
        (
            second,
            "overlap of a sample",
            {"q": "$q$, with another sample", "q_planted": "$q_p$, with the signal"},
        ),
        (third, r"free entropy $\Phi$", {"free_entropy": None}),
    ):
        with labelled(axes, BETA, label):
            for (name, legend), colour, line, mark in zip(
                curves.items(), (BLUE, ORANGE), ("-", "--"), "ox", strict=False
            ):
                axes.plot(theory.beta, theory[name], line, color=colour, label=legend)
                points(axes, instances, "beta", name, mark, color=colour)
    return figure


def _branches(kappa: float, full: bool) -> Iterator[Row]:
    for beta in np.linspace(0.05, 0.65 * abs(kappa), 15 if full else 4):
        model = PlantedSpinGlass(kappa=kappa, beta=beta)
        informative, glassy = (
            THEORY.run(model, start="informed"),
            THEORY.run(model, fg.OneRSB(x=1), start="uniform"),
        )
        shared, both = {"kappa": kappa, "beta": beta}, ("free_entropy", "overlap", "q_planted")
        ordinary = {"q0": informative.q, "q1": informative.q, "complexity": 0.0}
        yield shared | {"branch": "informative"} | ordinary | figures_of(informative, *both)
        yield shared | {"branch": "glassy"} | figures_of(glassy, "q0", "q1", "complexity", *both)


def _draw_branches(table: pd.DataFrame) -> Figure:
    figure, axes = panels(2, 2, rf"The two solutions at $x = 1$, $\kappa = {table.kappa[0]:g}$")
    informative, glassy = (table[table.branch == name] for name in ("informative", "glassy"))
    with labelled(axes[0], BETA, "overlaps"):
        axes[0].plot(informative.beta, informative.q1, "o-", color=ORANGE, label="informative: $q_0 = q_1$")
        axes[0].plot(glassy.beta, glassy.q1, "o-", color=BLUE, label="glassy: $q_1$")
        axes[0].plot(glassy.beta, glassy.q0, "s--", color=BLUE, label="glassy: $q_0$")
    for each, name, label in (
        (axes[1], "complexity", r"complexity $\Sigma$"),
        (axes[3], "overlap", "overlap with the signal"),
    ):
        with labelled(each, BETA, label):
            each.plot(informative.beta, informative[name], "o-", color=ORANGE, label="informative")
            each.plot(glassy.beta, glassy[name], "o-", color=BLUE, label="glassy")
    with labelled(axes[2], BETA, r"$\Phi_{\rm informative} - \Phi_{\rm glassy}(x = 1)$"):
        gap = informative.free_entropy.to_numpy() - glassy.free_entropy.to_numpy()
        axes[2].plot(glassy.beta, gap, "o-", color=GREEN)
        axes[2].axhline(0, color=GREY, linewidth=0.6)
    return figure


def _near_threshold(kappa: float, full: bool) -> Iterator[Row]:
    prior = PlantedSpinGlass(kappa=kappa, beta=0.0)
    signals = [draw_instance(prior, 10_000 if full else 300, seed=seed) for seed in range(10 if full else 3)]
    links = [{"link": each.prior.log_weight(each.signal) / (1.5 * kappa * each.graph.n)} for each in signals]
    cavity = THEORY.run(prior.prior(), fg.OneRSB()).term_means["bond"] / (1.5 * kappa)
    shared = {"kappa": kappa, "n": signals[0].graph.n, "cavity_link": cavity} | averages(links)
    blind = [each.overlap(BP.run(each.prior)) for each in signals]
    for beta in [0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.8, 1.0, 1.2] if full else [0.1, 0.4, 1.0]:
        model = prior.replace(beta=beta)
        for assumed in kappa, 0.0:
            samples = []
            for seed, index in enumerate(np.repeat(range(len(signals)), 3 if full else 1)):
                instance = draw_instance(
                    model, seed=seed, signal_of=signals[index], inference=model.replace(kappa=assumed)
                )
                overlap = instance.overlap(result := BP.run(instance.graph))
                samples.append(
                    {"converged": result.converged, "overlap": overlap, "gain": overlap - blind[index]}
                )
            theory = THEORY.run(model).overlap if assumed else np.nan
            yield shared | {"beta": beta, "assumed_kappa": assumed, "theory": theory} | averages(samples)


def _draw_near_threshold(table: pd.DataFrame) -> Figure:
    first = table.iloc[0]
    energy = rf"$\langle s_i s_j \rangle = {first.link:.4f} \pm {first.link_error:.4f}$"
    energy += f", cavity value ${first.cavity_link:.4f}$"
    figure, axes = panels(
        1, 3, rf"BP at $\kappa = {first.kappa:g}$, $N = {first.n:.0f}$. Signals by tempering: {energy}"
    )
    matched, naive = table[table.assumed_kappa != 0], table[table.assumed_kappa == 0]
    axes[1].plot(matched.beta, matched.theory, color=GREY, linewidth=1, label="cavity method")
    labels = {
        "converged": "share converged in 1000 sweeps",
        "overlap": "overlap with the signal",
        "gain": "overlap less the prior's",
    }
    for each, (name, label) in zip(axes, labels.items(), strict=True):
        with labelled(each, BETA, label):
            points(each, matched, "beta", name, "o", color=BLUE, label="matched")
            points(
                each,
                naive,
                "beta",
                name,
                "s",
                color=ORANGE,
                markerfacecolor="none",
                label=r"$\kappa_{\rm inf} = 0$",
            )
    return figure


def _complexity_near_threshold(full: bool) -> Iterator[Row]:
    for kappa in np.linspace(-1.5, -0.9, 13 if full else 4):
        glassy = THEORY.run(PlantedSpinGlass(kappa=kappa, beta=0.1), fg.OneRSB(x=1), start="uniform")
        yield {"kappa": kappa, "beta": 0.1} | figures_of(glassy, "complexity", "q1")


def _draw_complexity_near_threshold(table: pd.DataFrame) -> Figure:
    figure, axes = panels(1, 2, r"The glassy solution at $x = 1$, $\beta = 0.1$")
    for each, name, label in (axes[0], "complexity", r"complexity $\Sigma$"), (axes[1], "q1", "$q_1$"):
        with labelled(each, r"$\kappa$", label):
            each.plot(table.kappa, table[name], "o-", color=BLUE)
    return figure


def _prior_complexity(full: bool) -> Iterator[Row]:
    prior = Ising(coupling=-1.2)
    physical = THEORY.solve(prior, fg.OneRSB()).x
    xs = np.append(np.linspace(0.005, 0.17, 34 if full else 12), np.linspace(0.2, 1, 17 if full else 5))
    for result in complexity_curve(prior, xs).results:
        yield {"kappa": -1.2, "x0": physical} | figures_of(result, "x", "complexity", "internal_free_entropy")


def _draw_prior_complexity(table: pd.DataFrame) -> Figure:
    figure, axes = panels(1, 3, rf"The prior at $\kappa = {table.kappa[0]:g}$: $x_0 = {table.x0[0]:.6f}$")
    near, sigma = table[table.x < 0.19], r"$\Sigma_0 \times 10^6$"
    with labelled(axes[0], "$x$", r"complexity $\Sigma_0$"):
        axes[0].plot(table.x, table.complexity, color=BLUE)
    with labelled(axes[1], "$x$", sigma):
        axes[1].plot(near.x, 1e6 * near.complexity, color=BLUE)
        axes[1].plot(table.x0[0], 0, "o", color=ORANGE, label="$x_0$")
    cusp, base = int(near.complexity.to_numpy().argmax()), near.internal_free_entropy.min()
    with labelled(axes[2], rf"$(\phi - {base:.6f}) \times 10^6$", sigma):
        for part, style, label in (
            (near[cusp:], "-", "physical branch"),
            (near[: cusp + 1], "--", "unphysical branch"),
        ):
            axes[2].plot(
                1e6 * (part.internal_free_entropy - base),
                1e6 * part.complexity,
                style,
                color=BLUE,
                label=label,
            )
    for each in axes:
        each.axhline(0, color=GREY, linewidth=0.6)
    return figure


def _at(name: str, rows: Any, draw: Any, *kappas: float) -> dict[str, Study]:
    """The paper's own κ comes first, under the plain name."""
    names = [name, *(f"{name}-kappa{kappa:+g}" for kappa in kappas[1:])]
    return {each: Study(partial(rows, kappa), draw) for each, kappa in zip(names, kappas, strict=True)}


STUDIES = (
    _at("figure-2", _recovery, _draw_recovery, 0.4, 0.0, -0.7)
    | _at("figure-3", _recovery, _draw_recovery, 0.6, 0.7, 0.9)
    | _at("figure-4", _branches, _draw_branches, -1.2, -1.0, -1.5)
    | _at("figure-5", _near_threshold, _draw_near_threshold, -0.9)
    | {"figure-6": Study(_complexity_near_threshold, _draw_complexity_near_threshold)}
    | {"figure-7": Study(_prior_complexity, _draw_prior_complexity)}
)
