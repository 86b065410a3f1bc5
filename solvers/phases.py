"""Whether a planted signal can be recovered, and whether belief propagation does it."""

from typing import Any

import attrs

from factorgraph.errors import InputError
from factorgraph.planted import PlantedModel
from factorgraph.solvers.branches import Branches, find_branches, same_branch
from factorgraph.solvers.ensemble_solver import EnsembleSolver

NO_OVERLAP = 1e-5


@attrs.frozen(repr=False, eq=False)
class Phase:
    """A `verdict`, and the `branches` that it rests on.

    "impossible"                no estimator beats a blind guess
    "no better than the prior"  the prior alone gives an overlap, and the observations add nothing to it
    "hard"                      the best estimator gains from them, and an uninformed start does not reach it
    "easy"                      an uninformed start reaches the best estimator
    """

    verdict: str
    branches: Branches

    def __repr__(self) -> str:
        return f"Phase: {self.verdict}\n{self.branches}"


def find_phase(model: PlantedModel, *, solver: EnsembleSolver | None = None, prior: Any = None) -> Phase:
    """The phase of Bayes-optimal inference, from the informed and the uninformed solution."""
    if not isinstance(model, PlantedModel):
        raise InputError(f"only an instance of fg.PlantedModel has a signal to recover, not {model!r:.60}")
    branches = find_branches(model, solver=solver, prior=prior)
    best = branches.dominant.warn()
    assert best.gain is not None
    assert best.prior_overlap is not None
    assert best.q_planted is not None
    knows_nothing = best.q_planted.sign(NO_OVERLAP) <= 0  # then the likeliest values follow mere noise
    if best.gain.sign(NO_OVERLAP) > 0 and not knows_nothing:
        return Phase("easy" if same_branch(best, branches["uninformed"]) else "hard", branches)
    return Phase(
        "no better than the prior" if best.prior_overlap.sign(NO_OVERLAP) > 0 else "impossible", branches
    )
