"""Thresholds of the built-in models that have published values, from the generic solvers."""

from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

import factorgraph as fg
from factorgraph.models import (
    KSAT,
    LDPC,
    XORSAT,
    Colouring,
    DilutedPSpin,
    Ising,
    PlantedColouring,
    StochasticBlockModel,
)
from factorgraph.solvers import (
    PopulationDynamics,
    find_condensation,
    find_dynamical,
    find_phase,
    find_spinodal,
    find_threshold,
)
from factorgraph.studies.papers.plates import Row, Study


def _bethe_glass(solver: PopulationDynamics) -> dict[str, Any]:
    glass = solver.solve(
        Ising(coupling=fg.Choice([-1, 1]), beta=1.25, graphs=fg.RandomRegular(6)), fg.OneRSB()
    )
    return {"F": -glass.free_entropy / 1.25, "U": glass.energy, "q0": glass.q0, "q1": glass.q1, "x": glass.x}


def _search(
    name: str, find: Any, line: Callable[[float], Any], low: float, high: float
) -> Callable[[Any], dict[str, Any]]:
    return lambda solver: {name: find(None, line, (low, high), solver=solver, tolerance=high / 700)}


def _three_spin(temperature: float) -> fg.Model:
    return DilutedPSpin(beta=1 / temperature)


def _five_colours(degree: float) -> fg.Model:
    return Colouring(q=5, graphs=fg.ErdosRenyi(degree))


def _block_model(gap: float) -> fg.PlantedModel:
    return StochasticBlockModel(q=3, c_in=9 + 2 * gap / 3, c_out=9 - gap / 3)


# A title, the population's size in the full setting, and the computation.
ENTRIES: list[tuple[str, int, Callable[[PopulationDynamics], dict[str, Any]]]] = [
    ("±J glass, degree 6, T = 0.8", 100_000, _bethe_glass),
    ("±J 3-spin, degree 4", 100_000, _search("T_d", find_dynamical, _three_spin, 0.6, 0.9)),
    ("±J 3-spin, degree 4", 100_000, _search("T_K", find_condensation, _three_spin, 0.55, 0.72)),
    ("3-XORSAT", 100_000, _search("alpha_d", find_dynamical, lambda a: XORSAT(k=3, alpha=a), 0.7, 1.0)),
    ("3-XORSAT", 100_000, _search("alpha_s", find_condensation, lambda a: XORSAT(k=3, alpha=a), 0.7, 1.0)),
    ("4-SAT", 50_000, _search("alpha_d", find_dynamical, lambda a: KSAT(k=4, alpha=a), 9.0, 9.8)),
    ("4-SAT", 150_000, _search("alpha_c", find_condensation, lambda a: KSAT(k=4, alpha=a), 9.0, 10.0)),
    ("5-colouring", 20_000, _search("c_d", find_dynamical, _five_colours, 11.0, 14.0)),
    ("5-colouring", 60_000, _search("c_c", find_condensation, _five_colours, 12.0, 14.0)),
    (
        "(3,6) LDPC",
        100_000,
        _search("erasure", find_spinodal, lambda p: LDPC(noise=p, channel="erasure"), 0.3, 0.48),
    ),
    ("(3,6) LDPC", 100_000, _search("bit flip", find_spinodal, lambda p: LDPC(noise=p), 0.05, 0.1)),
    ("block model, q = 3, c = 9", 1, lambda _: {"c_in - c_out": find_threshold(None, _block_model, (1, 20))}),
    (
        "planted 5-colouring, c = 14.5",
        30_000,
        lambda solver: {"verdict": find_phase(PlantedColouring(q=5, degree=14.5), solver=solver).verdict},
    ),
]


def _rows(full: bool) -> Iterator[Row]:
    for model, size, compute in ENTRIES:
        started = perf_counter()
        found = compute(PopulationDynamics(size=size if full else max(2000, size // 10), seed=0))
        for quantity, value in found.items():
            yield {
                "model": model,
                "quantity": quantity,
                "value": value,
                "seconds": round(perf_counter() - started),
            }


STUDIES = {"thresholds": Study(_rows, None)}
