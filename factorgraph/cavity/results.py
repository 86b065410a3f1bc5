"""What a solver on the ensemble returns."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from factorgraph.cavity.marginal_law import MarginalLaw
from factorgraph.cavity.method import Means, Solution
from factorgraph.errors import InputError
from factorgraph.estimates import Estimate
from factorgraph.instance import above_chance
from factorgraph.results import Result, energy_of


class EnsembleResult(Result, by_value=False):
    """A solution as N → ∞. Each figure is an `Estimate`, per variable; those of a signal are None without one."""

    model: Any
    ansatz: Any
    inference: Any = None
    prior_ansatz: Any = None
    """That of a planted model's prior, with its Parisi parameter if it has one."""
    prior_doubts: tuple[str, ...] = ()
    sweeps: int
    inverse_temperature: float = 1.0
    free_entropy: Estimate
    """ln Z / N, without a likelihood's normaliser."""
    entropy: Estimate | None = None
    mean_log_weight: Estimate
    term_means: dict[str, Estimate]
    """Each term's mean log-weight."""
    q: Estimate
    """The overlap of two samples from one state (eq. 58)."""
    magnetisation: Estimate
    """The mean value of a variable."""
    overlap: Estimate | None = None
    """Of the signal with each variable's likeliest value (eq. 60)."""
    q_planted: Estimate | None = None
    """Of the signal with a sample (eq. 59)."""
    prior_overlap: Estimate | None = None
    """Of the signal with each variable's likeliest value under the prior alone (eq. 9)."""
    gain: Estimate | None = None
    """`overlap` less `prior_overlap`, with the error of that difference."""
    log_evidence: Estimate | None = None
    """ln P(observations) / N. It is None under mismatched inference, and so is the mutual information."""
    mutual_information: Estimate | None = None
    observables: dict[str, Estimate]
    solution: Solution | None = None
    """The messages, to continue from."""

    shown: ClassVar[tuple[str, ...]] = (
        "sweeps",
        "free_entropy",
        "entropy",
        "q",
        "overlap",
        "q_planted",
        "prior_overlap",
    )

    @property
    def energy(self) -> Estimate:
        """Minus the mean log-weight, over the inverse temperature."""
        return self.mean_log_weight * energy_of(1.0, self.inverse_temperature)

    @cached_property
    def marginal_law(self) -> MarginalLaw:
        """The law of a variable's marginal."""
        if self.solution is None:
            raise InputError("this result holds no messages: solve the model again")
        return self.solution.marginal_law()

    def continuation(self) -> dict[str, Any]:
        return {} if self.solution is None else {"remains": self.solution.remains()}

    def order_parameters(self) -> list[Estimate]:
        """Figures that tell solutions apart, and that no symmetry of the model changes."""
        return [self.q, self.q_planted or self.q, self.mean_log_weight]

    def doubts(self) -> list[str]:
        negative = self.entropy is not None and self.entropy.sign(1e-7) < 0
        return [*super().doubts(), *self.prior_doubts] + [
            f"its entropy is negative, {self.entropy}"
        ] * negative


def first_trouble(solutions: Iterable[Solution | None]) -> str | None:
    return next((each.trouble for each in solutions if each is not None and each.trouble), None)


def figures(solution: Solution, free_entropy: Any = None, prior: Solution | None = None) -> dict[str, Any]:
    """The fields of an `EnsembleResult`. `free_entropy` is a function of the means, if not the Bethe one."""
    tower, estimate = solution.tower, solution.estimate
    problem, layer = tower.problem, int(tower.observed)
    free_entropy = free_entropy or (lambda means: means["bethe"][layer])
    names = [*problem.assumed_terms, *problem.assumed_channels]

    def log_weight(means: Means) -> float:
        return float(sum(means["terms"].values()))

    def listed(kind: str, name: str) -> Estimate:
        return estimate(lambda means: means[kind].get(name, 0.0))

    found = {
        "solver": None,
        "model": problem.model,
        "inference": problem.inference,
        "solution": solution,
        "sweeps": solution.sweeps,
        "inverse_temperature": 1.0 if tower.observed else problem.base.inverse_temperature,
        "free_entropy": estimate(free_entropy),
        "entropy": estimate(lambda means: free_entropy(means) - log_weight(means)),
        "mean_log_weight": estimate(log_weight),
        "term_means": {name: listed("terms", name) for name in names},
        "q": estimate(lambda means: means["q"][-1]),
        "magnetisation": estimate(lambda means: means["marginal"] @ problem.ensemble.values),
        "observables": {name: listed("observables", name) for name in problem.observables},
    }
    return found | (_signal_figures(solution, free_entropy, prior) if tower.observed else {})


def _signal_figures(solution: Solution, free_entropy: Any, prior: Solution | None) -> dict[str, Estimate]:
    problem, estimate = solution.tower.problem, solution.estimate
    states, labels = (
        np.arange(problem.ensemble.q),
        problem.symmetry.best_relabelling(solution.mean("sampled")),
    )

    def overlap(means: Means, name: str) -> Any:
        return above_chance(
            means[name][states, states if name == "prior_guessed" else labels].sum(), len(states)
        )

    found = {"q_planted": estimate(lambda means: overlap(means, "sampled"))}
    if not problem.brief:
        found["overlap"] = estimate(lambda means: overlap(means, "guessed"))
        found["prior_overlap"] = estimate(lambda means: overlap(means, "prior_guessed"))
        found["gain"] = estimate(lambda means: overlap(means, "guessed") - overlap(means, "prior_guessed"))
    if problem.is_matched:
        families = problem.ensemble.families
        left_out = sum(
            family.degree / family.arity * family.channel.left_out for family in families if family.channel
        )

        # Surveys don't measure their prior. Layers do, on the same samples, which cancels some noise.
        apart = prior.estimate(lambda means: means["bethe"][0]) if prior and solution.tower.surveys else None

        def evidence(means: Means) -> Any:
            return free_entropy(means) - (0.0 if apart else means["bethe"][0])

        def information(means: Means) -> Any:
            return sum(means["terms"].get(name, 0.0) for name in problem.channels) - evidence(means)

        found["log_evidence"] = estimate(evidence) - (apart or 0.0) - left_out
        found["mutual_information"] = estimate(information) + (apart or 0.0)
    return found
