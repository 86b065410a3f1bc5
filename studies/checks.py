"""Checks that a user's new model is what they meant, against independent answers."""

from collections.abc import Callable
from math import lcm, prod
from typing import Any, NamedTuple

import attrs
import numpy as np

from factorgraph.cavity.problem import Problem
from factorgraph.domains import Sphere
from factorgraph.errors import ContradictionError, FactorGraphError, InputError, UnsupportedError
from factorgraph.estimates import Estimate
from factorgraph.factors import Factor
from factorgraph.graph import FactorGraph, FactorGroup
from factorgraph.model import Declaration
from factorgraph.solvers import BeliefPropagation, Exact, PopulationDynamics, draw_instance
from factorgraph.solvers.belief_propagation import AMP
from factorgraph.solvers.choice import run_on_ensemble

INSTANCES = 6


class Check(NamedTuple):
    name: str
    verdict: str  # "passed", "FAILED" or "skipped"
    detail: str


@attrs.frozen(repr=False)
class Report:
    """The `checks` of a `model`. It is true if none failed, so `assert check_model(model)` makes a test."""

    model: Any
    checks: list[Check]

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if check.verdict == "FAILED"]

    def __bool__(self) -> bool:
        return not self.failures

    def __repr__(self) -> str:
        return "\n".join(
            [f"Checks of {self.model}", *(f"  {c.verdict:8}{c.name}: {c.detail}" for c in self.checks)]
        )


class _MismatchError(Exception):
    pass


class _Checker:
    """Each method returns what it saw, raises `UnsupportedError` if it does not apply, or raises what is wrong."""

    def __init__(self, model: Any, n: int | None, seed: int) -> None:
        self.model, self.n, self.seed, self.rng = model, n, seed, np.random.default_rng(seed)

    def declaration(self) -> str:
        self.problem = problem = Problem(self.model)
        step = lcm(*(place.arity for place in problem.places.values()))
        widest = max([2, *(place.arity for place in problem.places.values())])
        size = self.n or (min(1000, round(3e6 ** (1 / widest))) if problem.is_dense else 10_000)
        fixed = [place.n for place in problem.places.values() if hasattr(place, "n")]
        self.n = max(fixed) if fixed else -(-size // step) * step
        self.instance = draw_instance(self.model, self.n, seed=self.seed)
        self.graph = self.instance.graph
        if isinstance(self.graph.domain, Sphere):
            self.graph.log_weight(np.ones(self.n))
        else:
            _ = self.graph.site_log_weights, self.graph.banks
        return repr(self.graph)

    def _few(self, group: FactorGroup, count: int) -> dict[str, Any]:
        rows = self.rng.integers(len(group), size=count)
        return {name: values[rows % len(values)] for name, values in group.parameters.items()}

    def rules(self) -> str:
        for name, group in self.graph.groups.items():
            axes = self.graph.domain.axes(np.zeros((1, group.arity), int))
            if len(group) and prod(map(len, axes)) <= 2**16 and type(group.factor).__name__ != "Table":
                parameters = self._few(group, 8)
                fast, plain = np.broadcast_arrays(
                    group.factor.bank(axes, parameters).tables,
                    Factor.bank(group.factor, axes, parameters).tables,
                )
                if (wrong := np.argwhere(~np.isclose(fast, plain, rtol=1e-9, atol=1e-12))).size:
                    at = tuple(wrong[0])
                    values = [axis[state].item() for axis, state in zip(axes, at[1:], strict=True)]
                    raise _MismatchError(
                        f"in {name!r}, bank() gives the values {values} the log-weight {fast[at]:.6g}, but "
                        f"log_weight() gives {plain[at]:.6g}. Solvers use the first, so mend whichever is wrong"
                    )
        return "each factor's fast rule equals its log-weight"

    def _tree(self) -> FactorGraph:
        """Three factors of each term on several variables, and each site term on about half of the variables."""
        groups, n, own = {}, 1, {name: group for name, group in self.graph.groups.items() if len(group)}
        for name, group in own.items():
            if group.arity > 1 and int(self.graph.cardinalities[0]) ** group.arity <= 2**16:
                scopes = []
                for _ in range(3):
                    scopes.append(
                        self.rng.permutation([self.rng.integers(n), *range(n, n + group.arity - 1)])
                    )
                    n += group.arity - 1
                groups[name] = FactorGroup(group.factor, np.array(scopes), **self._few(group, 3))
        for name, group in own.items():
            if group.arity == 1:
                sites = self.rng.permutation(n)[: n // 2 + 1]
                groups[name] = FactorGroup(group.factor, sites, **self._few(group, len(sites)))
        return FactorGraph(n, self.graph.domain, groups)

    def trees(self) -> str:
        worst, solved = 0.0, 0
        for _ in range(10):
            try:
                exact = Exact().solve(tree := self._tree())
            except ContradictionError:
                continue
            result, solved = BeliefPropagation().solve(tree), solved + 1
            worst = max(
                worst, abs(result.log_partition - exact.log_partition) / (1 + abs(exact.log_partition))
            )
            worst = max(worst, float(np.abs(result.marginals - exact.marginals).max()))
        if not solved:
            raise UnsupportedError("the constraints left no configuration on any of ten random trees")
        if not worst < 1e-9:
            raise _MismatchError(
                f"belief propagation is off by {worst:.2g} on a tree, where it must be exact"
            )
        return f"belief propagation equals Exact on {solved} trees, to {worst:.0e}"

    def ensemble(self) -> str:
        solver: Any = (
            None
            if self.problem.is_dense
            else PopulationDynamics(size=10_000, seed=self.seed, max_sweeps=3000)
        )
        start = "informed" if self.problem.planted else None
        self.theory = theory = run_on_ensemble(solver, self.model, start=start)
        if theory.trouble or (theory.stability and not theory.stability.stable):
            raise UnsupportedError(
                f"the RS solution does not hold here ({theory.trouble or theory.stability})"
            )
        found = []
        for seed in range(INSTANCES):
            instance: Any = draw_instance(self.model, self.n, seed=self.seed + seed)
            solver = (AMP if self.problem.is_dense else BeliefPropagation)(seed=seed, damping=0.2)
            result = solver.run(instance.graph, start=instance.informed_start() if start else None)
            if not result.converged:
                raise UnsupportedError(f"message passing does not converge on an instance: {result.trouble}")
            found.append(result.free_entropy)
        mean = Estimate(np.mean(found), np.std(found, ddof=1) / INSTANCES**0.5)
        slack = (1 + abs(mean.value)) * 10 / self.graph.n
        if abs((gap := mean - theory.free_entropy).value) > 6 * gap.error + slack:
            raise _MismatchError(
                f"instances have the free entropy {mean}, and the ensemble {theory.free_entropy}. Does terms() or a "
                "channel draw random numbers itself, or does sampler() draw from another measure than the prior?"
            )
        return f"the free entropy is {mean} on instances, and {theory.free_entropy} on the ensemble"

    def nishimori(self) -> str:
        """The signal is a sample of the posterior, so no single variable's marginal may be over- or underconfident."""
        if not self.problem.planted:
            raise UnsupportedError("nothing is planted")
        instance: Any = self.instance
        solver = (AMP if self.problem.is_dense else BeliefPropagation)(seed=self.seed, damping=0.2)
        if not (result := solver.run(self.graph, start=instance.informed_start())).converged:
            raise UnsupportedError("message passing does not converge")
        q, planted = instance.q(result), instance.q_planted(result)
        if abs(q - planted) > 8 / self.graph.n**0.5:
            raise _MismatchError(
                f"two samples overlap by {q:.3f}, but a sample and the signal by {planted:.3f}. So the data "
                "don't follow the model: check that each law's sample() matches its log_probability(), and sampler()"
            )
        return f"q = {q:.3f}, and q_planted = {planted:.3f}"


def check_model(model: Any, n: int | None = None, seed: int = 0) -> Report:
    """Check the declaration, its fast rules, belief propagation on trees, the ensemble, and Nishimori.

    Instances have about `n` variables: by default 10,000, or fewer on a complete graph.
    """
    if not isinstance(model, Declaration):
        raise InputError(
            f"check_model takes an instance of a model, such as MyModel(beta=1.0), not {model!r:.60}"
        )
    checker, checks = _Checker(model, n, seed), list[Check]()
    steps: list[Callable[[], str]] = [
        checker.declaration,
        checker.rules,
        checker.trees,
        checker.ensemble,
        checker.nishimori,
    ]
    for step in steps:
        try:
            if any(check.verdict != "passed" for check in checks[:1]):
                raise UnsupportedError("it needs a sound declaration")
            checks.append(Check(step.__name__, "passed", step()))
        except UnsupportedError as error:
            checks.append(Check(step.__name__, "skipped" if checks else "FAILED", str(error)))
        except (FactorGraphError, _MismatchError) as error:
            checks.append(Check(step.__name__, "FAILED", str(error)))
        except Exception as error:  # in the user's own code
            checks.append(Check(step.__name__, "FAILED", f"{type(error).__name__}: {error}"))
    return Report(model, checks)
