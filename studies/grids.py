"""The points of a sweep, and the work that one of them is."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any

import attrs

from factorgraph.errors import InputError
from factorgraph.fingerprints import fingerprint
from factorgraph.frozen import Frozen
from factorgraph.instance import PlantedInstance
from factorgraph.io.stored import from_content, to_content
from factorgraph.model import Declaration
from factorgraph.solver import Solver
from factorgraph.solvers import BeliefPropagation, draw_instance
from factorgraph.solvers.choice import run_on_ensemble
from factorgraph.solvers.ensemble_solver import EnsembleSolver


@attrs.frozen
class Job:
    """All that decides one point's result. `after` is the key of the point that it continues from."""

    model: Any
    solver: Any
    ansatz: Any
    n: int | None
    start: Any
    seed: int
    options: Mapping[str, Any]
    measure: Callable[..., Mapping[str, Any]] | None
    keep: bool
    after: str | None = None

    def run(self, previous: Any) -> dict[str, Any]:
        """The content to store."""
        start = from_content(previous) if previous else self.start
        solver = self.solver and self.solver.replace(seed=self.seed)
        if isinstance(solver, EnsembleSolver) or (solver is None and self.n is None):
            result = run_on_ensemble(
                solver, self.model, self.ansatz, start=start, seed=self.seed, **self.options
            )
            extra = self.measure(result) if self.measure else {}
        else:
            result, extra = self._on_instance(solver or BeliefPropagation(seed=self.seed), start)
        content = to_content(result, self.keep)
        content["figures"] |= extra
        return content

    def _on_instance(self, solver: Any, start: Any) -> tuple[Any, dict[str, Any]]:
        options = dict(self.options)
        drawing = {name: options.pop(name) for name in ("sampler", "inference") if name in options}
        instance: Any = draw_instance(self.model, self.n, seed=self.seed, **drawing)
        planted = isinstance(instance, PlantedInstance)
        if planted and isinstance(start, str) and start in ("informed", "uninformed"):
            start = instance.informed_start() if start == "informed" else None
        options |= {
            name: value for name, value in (("ansatz", self.ansatz), ("start", start)) if value is not None
        }
        result, extra = solver.solve(instance.graph, **options), {}
        if planted and (hasattr(result, "marginals") or hasattr(result, "map")):
            extra = {name: getattr(instance, name)(result) for name in ("overlap", "q", "q_planted")}
        elif hasattr(result, "configuration"):
            extra = {"overlap": instance.overlap(result.configuration)} if planted else {}
            extra["log_weight"] = instance.graph.log_weight(result.configuration)
        return result, extra | dict(self.measure(result, instance) if self.measure else {})


@attrs.frozen(eq=False)
class Point:
    """A row's `labels`, and its `job`, or the `error` that its parameters caused."""

    labels: dict[str, Any]
    job: Job | None
    key: str
    error: str | None = None


def _changed(job: Job, name: str, value: Any) -> Job:
    owner, _, rest = name.partition(".")
    if owner == "n" and not hasattr(job.model, "n"):
        return attrs.evolve(job, n=value)
    if owner in ("solver", "ansatz") and not hasattr(job.model, owner):
        return attrs.evolve(
            job, **{owner: Frozen.replace(getattr(job, owner), **{rest: value}) if rest else value}
        )
    return attrs.evolve(job, model=job.model.replace(**{name: value}))


def _listed(values: Any, name: str) -> list[Any]:
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    if not listed:
        raise InputError(f"{name} has no values to sweep over")
    return [
        value.item() if hasattr(value, "item") and not getattr(value, "ndim", 0) else value
        for value in listed
    ]


def chains(
    base: Job, grid: Mapping[str, Any], starts: Any, seeds: Any, along: str | None
) -> list[list[tuple[int, Point]]]:
    """Numbered points. Each in a chain continues from the one before; without `along`, a chain is one point."""
    if not isinstance(base.model, Declaration) or not isinstance(grid, Mapping):
        raise InputError('a sweep takes a model and a dict, as in sweep(model, {"beta": [0.5, 1.0]})')
    if not isinstance(base.solver, Solver | None):
        raise InputError(f"a solver is an object such as PopulationDynamics(), not {base.solver!r}")
    axes = {name: _listed(values, name) for name, values in grid.items()}
    for name in axes:
        owner, _, rest = name.partition(".")
        if owner in ("solver", "ansatz") and not hasattr(base.model, owner):
            _ = rest and Frozen.parameter(getattr(base, owner), rest)
        elif name != "n":
            base.model.parameter(name)
    if isinstance(base.solver, EnsembleSolver) and (base.n or ("n" in axes and not hasattr(base.model, "n"))):
        raise InputError(f"{type(base.solver).__name__} solves the ensemble, which has no size n")
    if along is not None and along not in axes:
        raise InputError(f"along must be one of the swept parameters {list(axes)}, not {along!r}")
    if (along or starts) and base.solver and "start" not in inspect.signature(base.solver.solve).parameters:
        raise InputError(
            f"{type(base.solver).__name__} takes no start, so it has neither starts nor warm ones"
        )
    named = starts if isinstance(starts, Mapping) else {str(each): each for each in _listed(starts, "starts")}
    combinations = [
        *axes.values(),
        list(named),
        _listed(range(seeds) if isinstance(seeds, int) else seeds, "seeds"),
    ]
    found: dict[Any, list[tuple[int, Point]]] = {}
    for number, places in enumerate(product(*(range(len(values)) for values in combinations))):
        *values, start, seed = (each[place] for each, place in zip(combinations, places, strict=True))
        labels = dict(zip(axes, values, strict=True)) | ({"start": start} if starts else {}) | {"seed": seed}
        line = tuple(place for name, place in zip([*axes, "", ""], places, strict=True) if name != along)
        chain = found.setdefault(line, [])
        job = attrs.evolve(base, start=named[start], seed=seed, after=chain[-1][1].key if chain else None)
        try:
            for name in axes:
                job = _changed(job, name, labels[name])
            chain.append((number, Point(labels, job, fingerprint(job))))
        except InputError as error:
            chain.append((number, Point(labels, None, fingerprint([job, labels]), str(error))))
    return list(found.values())
