"""What solvers return. A result says how it was made, and whether it can be trusted."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar, Self, overload

import attrs
import numpy as np

from factorgraph.arrays import Array, Ragged, expectation
from factorgraph.errors import ConvergenceWarning, InputError, StabilityWarning
from factorgraph.frozen import Frozen
from factorgraph.graph import FactorGraph
from factorgraph.messages import Categorical
from factorgraph.version import VERSION

SUSPECT_GROWTH = 1.2
"""A sampled mode above this never counts as stable. In a cold glass a few huge responses swamp its error."""


@attrs.frozen(repr=False)
class Stability(Mapping[str, float]):
    """The factor by which each mode of perturbation grows per step, and the `errors` of those that were sampled."""

    growth: Mapping[str, float]
    errors: Mapping[str, float] = attrs.field(factory=dict)

    @property
    def unstable(self) -> list[str]:
        """The names of the modes that grow, beyond doubt."""
        return [mode for mode, growth in self.items() if growth > 1 + 3 * self.errors.get(mode, 1e-12)]

    @property
    def stable(self) -> bool:
        """Whether no mode grows, or seems to by far, but "modulation", which can order only a bipartite graph."""
        suspect = [mode for mode, growth in self.items() if growth > SUSPECT_GROWTH]
        return {*self.unstable, *suspect} <= {"modulation"}

    def __getitem__(self, mode: str) -> float:
        return self.growth[mode]

    def __iter__(self) -> Iterator[str]:
        return iter(self.growth)

    def __len__(self) -> int:
        return len(self.growth)

    def __repr__(self) -> str:
        rates = ", ".join(f"{mode} {growth:.4g}" for mode, growth in self.items())
        verdict = "stable unless the graph is bipartite" if self.unstable else "stable"
        if not self.stable:
            verdict = "UNSTABLE" if set(self.unstable) - {"modulation"} else "probably UNSTABLE"
        return f"{verdict} ({rates})"


FIGURES = (
    *("free_entropy", "log_partition", "energy", "entropy", "mean_log_weight", "term_means", "log_weight"),
    *("q", "q0", "q1", "x", "complexity", "internal_free_entropy", "magnetisation", "multiplier"),
    *("overlap", "q_planted", "prior_overlap", "gain", "log_evidence", "mutual_information", "observables"),
    *("sweeps", "stability", "converged", "trouble"),
)


class Result(Frozen, by_value=False):
    """The `solver` with its settings, the `seed` that it used, and the library's `version`.

    `trouble` says why the run did not converge and what to change. `stability` is None if it was not tested.
    """

    solver: Any
    seed: int | None = None
    version: str = VERSION
    trouble: str | None = None
    stability: Stability | None = None

    shown: ClassVar[tuple[str, ...]] = ()
    """The attributes that printing lists."""

    @property
    def converged(self) -> bool:
        return self.trouble is None

    def doubts(self) -> list[str]:
        """The signs that the ansatz does not describe the model here."""
        return [f"it is {self.stability}"] if self.stability is not None and not self.stability.stable else []

    def summary(self) -> dict[str, Any]:
        """Every figure that this result has, by name."""
        figures = {}
        for name in dict.fromkeys((*self.shown, *FIGURES)):
            with suppress(InputError):  # there is no energy at inverse temperature 0
                if (value := getattr(self, name, None)) is not None:
                    figures[name] = value
        return figures | {"doubts": "; ".join(self.doubts())}

    def origin(self) -> dict[str, Any]:
        """How it was made, in words."""
        made = {name: getattr(self, name, None) for name in ("model", "inference", "ansatz", "solver")}
        described = {name: repr(value) for name, value in made.items() if value is not None}
        return {"solver": None} | described | {"seed": self.seed, "version": self.version}

    def continuation(self) -> dict[str, Any]:
        """What a solver needs to go on from here. A `Stored` result has the same entries."""
        return {}

    def warn(self) -> Self:
        """Warn the solver's caller if the result is unconverged or in doubt."""
        if self.trouble:
            warnings.warn(self.trouble, ConvergenceWarning, stacklevel=3)
        for doubt in self.doubts() * self.claims_the_model:
            warnings.warn(
                f"this solution does not describe the model: {doubt}", StabilityWarning, stacklevel=3
            )
        return self

    @property
    def claims_the_model(self) -> bool:
        """False for a solution that was asked for as a mere step, whose doubts print but don't warn."""
        return True

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} of {self.solver}"]
        lines += [f"  NOT CONVERGED: {self.trouble}"] * (not self.converged)
        lines += [f"  NOT VALID: {doubt}" for doubt in self.doubts()]
        for name in (*self.shown, "stability"):
            if (value := getattr(self, name)) is not None:
                lines.append(f"  {name}: {value:.10g}" if isinstance(value, float) else f"  {name}: {value}")
        return "\n".join(lines)


class Stored(Result, by_value=False):
    """A result that was loaded. Its `figures` and `arrays` are its attributes; its model and solver are text."""

    described: Mapping[str, Any]
    figures: Mapping[str, Any]
    arrays: Mapping[str, Any]
    state: Mapping[str, Any]

    def __getattr__(self, name: str) -> Any:
        for part in "figures", "arrays", "described", "state":
            if name in (entries := vars(self).get(part, {})):
                return entries[name]
        raise AttributeError(f"this stored result has no {name!r}")

    def doubts(self) -> list[str]:
        return [self.figures["doubts"]] if self.figures["doubts"] else []

    def summary(self) -> dict[str, Any]:
        return dict(self.figures) | ({"stability": self.stability} if self.stability else {})

    def origin(self) -> dict[str, Any]:
        return dict(self.described)

    def continuation(self) -> dict[str, Any]:
        return dict(self.state)

    def __repr__(self) -> str:
        figures = (f"\n  {name}: {value}" for name, value in self.figures.items() if name in FIGURES[:-3])
        return super().__repr__() + "".join(figures)


class GraphResult(Result, by_value=False):
    """A result on one `graph`."""

    graph: FactorGraph

    @property
    def model(self) -> Any:
        return self.graph.model


class MarginalResult(GraphResult, by_value=False):
    """A result that knows each variable's marginal."""

    beliefs: Categorical

    @property
    def marginals(self) -> Array | Ragged:
        """`marginals[i]` is the law of variable i. They form an (n, q) array if all have q states."""
        return self.beliefs.probabilities

    @cached_property
    def mmo(self) -> Array:
        """Each variable's likeliest value: the estimator of maximum mean overlap. It is not the joint MAP."""
        return self.graph.domain.to_values(self.beliefs.rows.argmax(self.beliefs.log_weights))

    @property
    def magnetisations(self) -> Array:
        """Each variable's mean value."""
        rows = self.beliefs.rows
        return rows.reduce(
            np.add, self.beliefs.flat_probabilities * self.graph.domain.to_values(rows.columns())
        )


def energy_of(log_weight: float, inverse_temperature: float) -> float:
    if not inverse_temperature:
        raise InputError(
            "at inverse temperature 0 the log-weights hold no energy: use a small one, such as 1e-9"
        )
    return -log_weight / inverse_temperature


class Energetics:
    """For a result on a `graph` that knows its `free_entropy` and its `term_means`."""

    @property
    def energy(self: Any) -> float:
        """Per variable: minus the mean log-weight, over the inverse temperature."""
        return energy_of(sum(self.term_means.values()), self.graph.inverse_temperature)

    @property
    def entropy(self: Any) -> float:
        """Per variable."""
        return float(self.free_entropy - sum(self.term_means.values()))


class ThermodynamicResult(MarginalResult, Energetics, by_value=False):
    """A result that knows ln Z and the factors' marginals. Each figure is computed when first asked for."""

    @cached_property
    def log_partition(self) -> float:
        """ln Z."""
        raise NotImplementedError

    @cached_property
    def term_means(self) -> dict[str, float]:
        """Each term's mean log-weight, per variable."""
        return {
            name: self._mean_log_weight(name) / self.graph.n if len(group) else 0.0
            for name, group in self.graph.groups.items()
        }

    @property
    def free_entropy(self) -> float:
        """ln Z per variable."""
        return self.log_partition / self.graph.n

    @overload
    def factor_marginals(self) -> list[Array]: ...

    @overload
    def factor_marginals(self, term: str) -> Array: ...

    def factor_marginals(self, term: str | None = None) -> Array | list[Array]:
        """The joint laws (M, q1, ..., qk) on one term's factors, or a list for all factors in their order."""
        graph = self.graph
        if term is None:
            listed = {
                number: table
                for name, numbers in graph.numbering.items()
                for number, table in zip(numbers.tolist(), self._factor_marginals(name), strict=True)
            }
            others = [name for name in graph.blocks if name not in graph.numbering]
            return [listed[number] for number in sorted(listed)] + [
                table for name in others for table in self._factor_marginals(name)
            ]
        if term not in graph.blocks:
            raise InputError(f"the graph has factors of {list(graph.blocks)}, and none of {term!r}")
        return self._factor_marginals(term)

    def _factor_marginals(self, term: str) -> Array:
        block = self.graph.blocks[term]
        if block.arity > 1:
            return self._joint_marginals(term)
        if block.arity == 0:
            return np.ones(len(block.rows))
        return self.beliefs.flat_probabilities[self.beliefs.rows.entries(block.scopes[:, 0])].reshape(
            len(block.rows), -1
        )

    def _joint_marginals(self, term: str) -> Array:
        """The factor marginals of a term on two variables or more."""
        raise NotImplementedError

    def _mean_log_weight(self, term: str) -> float:
        block = self.graph.blocks[term]
        return expectation(self._factor_marginals(term), block.bank.tables[block.rows])
