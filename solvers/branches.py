"""The solutions that different starts lead to: which one dominates, where two cross, and where one ends."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs

from factorgraph.ansatz import Ansatz
from factorgraph.cavity.results import EnsembleResult
from factorgraph.domains import SPINS
from factorgraph.errors import InputError
from factorgraph.estimates import Estimate
from factorgraph.model import Model
from factorgraph.planted import PlantedModel
from factorgraph.roots import find_zero
from factorgraph.solvers.choice import run_on_ensemble
from factorgraph.solvers.ensemble_solver import EnsembleSolver
from factorgraph.solvers.lines import Line, Parameter, converged
from factorgraph.starts import Polarised

SAME_ORDER, SAME_FREE_ENTROPY = 1e-3, 1e-5
"""Solutions that differ by less, or by less than their errors allow, count as one."""


def same_branch(one: EnsembleResult, other: EnsembleResult) -> bool:
    """Whether two results are one solution, up to the model's symmetry."""
    orders = zip(one.order_parameters(), other.order_parameters(), strict=True)
    differs = any((mine - theirs).sign(SAME_ORDER) for mine, theirs in orders)
    return not (differs or (one.free_entropy - other.free_entropy).sign(SAME_FREE_ENTROPY))


@attrs.frozen(repr=False, eq=False)
class Branches(Mapping[str, EnsembleResult]):
    """The result of each named start."""

    results: Mapping[str, EnsembleResult]

    @property
    def distinct(self) -> list[list[str]]:
        """The names of the starts, grouped by the solution that they reach."""
        groups: list[list[str]] = []
        for name, result in self.items():
            if home := next((group for group in groups if same_branch(self[group[0]], result)), None):
                home.append(name)
            else:
                groups.append([name])
        return groups

    @property
    def dominant(self) -> EnsembleResult:
        """The solution of largest free entropy among those that are in no doubt, or among all if each is."""
        return max(self.values(), key=lambda result: (not result.doubts(), result.free_entropy.value))

    def __getitem__(self, name: str) -> EnsembleResult:
        return self.results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __repr__(self) -> str:
        lines = [f"Branches of {self.dominant.model}"]
        for names in self.distinct:
            result = self[names[0]]
            notes = ["dominant"] * same_branch(result, self.dominant) + ["NOT CONVERGED"] * (
                not result.converged
            )
            figures = [f"free entropy {result.free_entropy}", f"q {result.q}", *notes, *result.doubts()]
            lines.append(f"  {', '.join(names)}: {'; '.join(figures)}")
        return "\n".join(lines)


def default_starts(model: Any) -> dict[str, Any]:
    if not isinstance(model, Model):
        return {"uninformed": "uninformed", "informed": "informed"}
    values = getattr(model.domain, "values", SPINS.values)
    return {
        "uniform": "uniform",
        "highest": Polarised(values.max().item()),
        "lowest": Polarised(values.min().item()),
    }


def find_branches(
    model: Any,
    starts: Mapping[str, Any] | None = None,
    *,
    solver: EnsembleSolver | None = None,
    ansatz: Ansatz | None = None,
    **options: Any,
) -> Branches:
    """Solve from each named start. `options` go to the solver's `solve`.

    The default starts are "uninformed" and "informed" for a planted model. For any other they are "uniform",
    and polarised on the "highest" and on the "lowest" value.
    """
    starts = default_starts(model) if starts is None else starts
    if not isinstance(starts, Mapping) or not starts:
        raise InputError(f'starts must be a dict such as {{"informed": "informed"}}, not {starts!r:.60}')
    results = {
        name: run_on_ensemble(solver, model, ansatz, start=at, **options) for name, at in starts.items()
    }
    for result in results.values():
        if not result.converged:
            result.warn()
    return Branches(results)


def _two_branches(
    line: Line, starts: Any, ansatz: Ansatz | None, options: Any
) -> Callable[[EnsembleSolver | None, float], list[EnsembleResult]]:
    """From a solver and a value on the line to the results of two starts."""
    pair = list(default_starts(line(line.low)).values())[:2] if starts is None else starts
    if isinstance(pair, str | Mapping) or len(pair) != 2:
        raise InputError(f'starts must be a pair such as ("uninformed", "informed"), not {starts!r:.60}')
    known: dict[str, Any] = {}  # the prior of the last model, and its ansatz, so that its x is sought once

    def results(solver: EnsembleSolver | None, value: float) -> Iterator[EnsembleResult]:
        model = line(value)
        prior = model.prior() if isinstance(model, PlantedModel) else None
        for start in pair:
            same = {"prior": known["ansatz"]} if prior is not None and known.get("prior") == prior else {}
            yield (
                result := run_on_ensemble(solver, model, ansatz, start=start, brief=True, **same | options)
            )
            known.update(prior=prior, ansatz=result.prior_ansatz)

    return lambda solver, value: list(results(solver, value))


def find_crossing(
    model: Any,
    parameter: Parameter,
    between: tuple[float, float],
    starts: tuple[Any, Any] | None = None,
    *,
    solver: EnsembleSolver | None = None,
    ansatz: Ansatz | None = None,
    tolerance: float | None = None,
    **options: Any,
) -> Estimate:
    """Where the solutions from two `starts` have the same free entropy: a first-order transition.

    They must be distinct all the way `between` the two values; `find_spinodal` tells how far they are.
    """
    line = Line(model, parameter, between)
    pair = _two_branches(line, starts, ansatz, options)

    def difference(value: float) -> Estimate:
        one, other = map(converged, pair(solver, value))
        if same_branch(one, other) and not (one.magnetisation - other.magnetisation).sign(SAME_ORDER):
            raise InputError(f"at {value:g} both starts reach one solution: search between the spinodals")
        gap: Estimate = one.free_entropy - other.free_entropy
        return gap

    return find_zero(
        difference, line.low, line.high, line.tolerance(tolerance, 1e-6), "the gap in free entropy"
    )


def find_spinodal(
    model: Any,
    parameter: Parameter,
    between: tuple[float, float],
    starts: tuple[Any, Any] | None = None,
    *,
    solver: EnsembleSolver | None = None,
    ansatz: Ansatz | None = None,
    tolerance: float | None = None,
    **options: Any,
) -> Estimate:
    """Where two `starts` cease to reach distinct solutions, because one of them ends.

    The search bisects, by default down to 1/500 of the interval.
    With populations it runs again, at another size, and the error includes the bias that this shows.
    """
    line = Line(model, parameter, between)
    return line.edge(
        _two_branches(line, starts, ansatz, options),
        lambda one, other: not same_branch(one, other),
        solver,
        line.tolerance(tolerance, 2e-3),
        "the starts reach distinct solutions",
        "the starts reach one solution",
    )
