"""1RSB solutions on the ensemble, above an RS solution for the messages averaged over the pure states."""

from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

import attrs

from factorgraph.ansatz.parisi import ParisiSearch
from factorgraph.ansatz.rs_ensemble import solve_posterior, stability_of
from factorgraph.cavity.method import Means, Method, Remains, Solution, Surveys, Tower
from factorgraph.cavity.results import EnsembleResult, figures, first_trouble
from factorgraph.errors import UnsupportedError
from factorgraph.estimates import Estimate
from factorgraph.instance import above_chance
from factorgraph.starts import Mixture

FROZEN: Mixture = {"signal": 1.0}

NO_BREAKING = 1e-6
"""A solution is RS if q1 - q0 is below this, or within its errors of zero."""


class OneRSBResult(EnsembleResult, by_value=False):
    """`free_entropy` is Φ = φ + Σ / x, and `q` is `q1`. The overlaps with a signal use state-averaged marginals."""

    kind: str
    """"replica-symmetric", "x = 1" (eq. 98), "factorised" (eq. 78), "symmetric surveys" or "surveys" (eqs. 77, 89)."""
    x: Estimate
    q0: Estimate
    """The overlap of samples from two different pure states."""
    complexity: Estimate
    """Σ: the logarithm of the number of pure states, per variable."""
    internal_free_entropy: Estimate
    """φ: that of one pure state."""
    average: Solution | None = None
    """The RS solution for the messages averaged over the states."""

    shown: ClassVar[tuple[str, ...]] = (
        "kind",
        "x",
        "q0",
        "q1",
        "complexity",
        "free_entropy",
        "entropy",
        "overlap",
        "q_planted",
    )

    @property
    def q1(self) -> Estimate:
        """The overlap of two samples from one pure state."""
        return self.q

    @property
    def replicated_free_entropy(self) -> Estimate:
        """x Φ = Σ + x φ (eq. 82)."""
        return self.free_entropy * self.x.value

    @property
    def is_glassy(self) -> bool:
        return self.kind != "replica-symmetric"

    def continuation(self) -> dict[str, Any]:
        average = {} if self.average is None else {"average": self.average.remains()}
        return super().continuation() | average | {"kind": self.kind, "x": self.x.value}

    def order_parameters(self) -> list[Estimate]:
        return [*super().order_parameters(), self.q0]

    def doubts(self) -> list[str]:
        negative = self.complexity.sign(1e-12) < 0
        return super().doubts() + [f"its complexity is negative, {self.complexity}"] * negative

    @property
    def claims_the_model(self) -> bool:
        """Whoever fixes x knows that its states may not exist."""
        return self.ansatz.x is None or not self.is_glassy


class Glass(NamedTuple):
    """A solution at one `x`, whose averages are read according to its `kind`."""

    solution: Solution
    kind: str
    x: float

    def complexity(self, means: Means) -> Any:
        if self.kind == "x = 1":
            return means["bethe"][-2] - means["bethe"][-1]
        return 0.0 if self.kind == "replica-symmetric" else means["complexity"]

    def free_entropy(self, means: Means) -> Any:
        if self.kind == "factorised":
            return means["bethe"][-1] + means["complexity"] / self.x
        return means["bethe"][-2 if self.kind == "x = 1" else -1]

    def q0(self, means: Means) -> Any:
        if self.kind == "factorised":
            return above_chance((means["marginal"] ** 2).sum(), len(means["marginal"]))
        return means["q"][-1 if self.kind == "replica-symmetric" else -2]

    def complexity_if_glassy(self) -> Estimate | None:
        breaking = self.solution.estimate(lambda means: means["q"][-1] - self.q0(means))
        return self.solution.estimate(self.complexity) if breaking.sign(NO_BREAKING) > 0 else None


class Earlier(NamedTuple):
    """A glass to continue from."""

    remains: Remains
    kind: str
    x: float

    @classmethod
    def of(cls, glass: "Glass | Earlier | None") -> "Earlier | None":
        return cls(glass.solution.remains(), glass.kind, glass.x) if isinstance(glass, Glass) else glass


class Glasses:
    """The 1RSB solutions above one `average`, at any x."""

    def __init__(
        self,
        method: Method,
        average: Solution,
        prior: Solution | None,
        inner: int | None = None,
        *,
        final: bool = True,
    ) -> None:
        self.method, self.average, self.prior, self.inner, self.final = method, average, prior, inner, final
        self.problem, point = average.tower.problem, average.tower.points[-1]
        self.factorised = (
            prior is None and point is not None and self.problem.ensemble.is_homogeneous and not inner
        )
        symmetry = self.problem.symmetry
        self.symmetric = point is not None and not symmetry.is_trivial and symmetry.preserves(point.cavities)

    @cached_property
    def is_unstable(self) -> bool:
        """Whether the average is unstable towards a spin glass."""
        stability = stability_of(self.average)
        return stability is not None and "spin_glass" in stability.unstable

    @cached_property
    def at_one(self) -> Glass:
        return self.at(1.0)

    @property
    def is_condensed(self) -> bool:
        """Whether the complexity at x = 1 is negative, so that RS has the wrong free entropy."""
        return self.is_unstable or (self.at_one.complexity_if_glassy() or Estimate(0, 0)).sign(1e-12) < 0

    def at(self, x: float, earlier: Glass | Earlier | None = None, *, rough: bool = False) -> Glass:
        """Surveys are costly, so a `rough` one, for a search, is measured only briefly."""
        if self.problem.ensemble.has_one_state:
            return Glass(self.average, "replica-symmetric", x)
        earlier = Earlier.of(earlier)
        if x == 1 and not self.inner:
            return self._at_one(earlier)
        if self.factorised:
            tower, kind = Tower(self.problem, parisi_x=x), "factorised"
        else:
            tower = attrs.evolve(
                self.average.tower.without_top_point(), surveys=Surveys(x, self.inner, self.symmetric)
            )
            kind = "symmetric surveys" if self.symmetric else "surveys"
        start = earlier.remains if earlier and earlier.kind == kind else FROZEN
        final = self.final and not (rough and tower.surveys)
        return Glass(self.method.solve(tower, start, self.average, final=final), kind, x)

    def _at_one(self, earlier: Earlier | None) -> Glass:
        start = earlier.remains if earlier and earlier.kind == "x = 1" else FROZEN
        try:
            return Glass(
                self.method.solve(self.average.tower.with_layer(), start, self.average, final=self.final),
                "x = 1",
                1.0,
            )
        except UnsupportedError:
            # Nishimori: a matched signal is itself a sample, so the informed start tells what the layer would.
            if self.prior is None or not self.problem.is_matched:
                raise
            informed = solve_posterior(self.problem, self.method, "informed", self.prior)
            if abs(informed.mean("q")[-1] - self.average.mean("q")[-1]) > NO_BREAKING:
                raise
            return Glass(self.average, "replica-symmetric", 1.0)

    def physical(self, first: float | None = None) -> tuple[Estimate, ParisiSearch[Glass]]:
        """The Parisi parameter, and the search that found it."""
        search = ParisiSearch[Glass](partial(self.at, rough=True), Glass.complexity_if_glassy)
        if not self.is_condensed:
            search.glassy[1.0] = self.at_one
            return Estimate(1, 0), search
        strength = sum(
            family.span(self.prior is not None) * family.degree for family in self.problem.ensemble.families
        )
        first = first or (self.prior.tower.parisi_x if self.prior else None)
        return search.find(first or min(0.3, 8 / max(strength, 1)), 1e-7), search

    def result(self, glass: Glass, x: Estimate, ansatz: Any, neighbour: Glass | None = None) -> OneRSBResult:
        """The error of `x` enters those of the figures through their slopes towards a `neighbour`."""
        trouble = first_trouble([self.prior, self.average, glass.solution])
        if glass.complexity_if_glassy() is None:
            glass = Glass(self.average, "replica-symmetric", glass.x)
        found = self._figures(glass)
        if neighbour is not None and glass.kind != "replica-symmetric":
            others, share = self._figures(neighbour), x.error / (neighbour.x - glass.x)
            for name in "q", "q0", "mean_log_weight", "entropy", "internal_free_entropy", "complexity":
                found[name] += Estimate(0, share * float(others[name] - found[name]))
        stability = stability_of(self.average) if glass.kind == "replica-symmetric" and not trouble else None
        return OneRSBResult(
            ansatz=ansatz, kind=glass.kind, x=x, trouble=trouble, stability=stability, **found
        )

    def _figures(self, glass: Glass) -> dict[str, Any]:
        estimate = glass.solution.estimate
        return figures(glass.solution, glass.free_entropy, self.prior) | {
            "q0": estimate(glass.q0),
            "complexity": estimate(glass.complexity),
            "internal_free_entropy": estimate(
                lambda means: glass.free_entropy(means) - glass.complexity(means) / glass.x
            ),
        }
