"""The planted spin glass with an Ising prior, of Dell'Abate and Budzynski, and the extensions that they propose."""

from math import prod

import numpy as np

import factorgraph as fg
from factorgraph.models.ising import Ising


class PlantedSpinGlass(fg.PlantedModel):
    """A signal from P(s) ∝ exp(κ Σ s_i s_j), seen through one sign per edge: P(J | s) ∝ exp(β J s_i s_j).

    The signs sit on the prior's `graphs`, unless `observed` gives them a graph of their own, of any arity.
    A share `revealed` of the spins is seen outright.
    """

    kappa: float
    beta: float
    graphs: fg.Graphs = fg.RandomRegular(3)
    observed: fg.Graphs | None = None
    revealed: float = 0.0

    def prior(self) -> Ising:
        return Ising(coupling=self.kappa, graphs=self.graphs)

    def observations(self) -> dict[str, fg.Observe]:
        return {
            "sign": fg.Observe(self.observed or "bond", self.noisy_sign),
            "label": fg.Observe(fg.Sites(self.revealed), fg.Reveal()),
        }

    def noisy_sign(self, *spins: int) -> fg.Choice:
        return fg.Choice([-1, 1], log_weight=lambda sign: self.beta * sign * prod(spins))


class IsingBlockModel(fg.PlantedModel):
    """The same signal, seen through a second graph: equal spins are joined at the rate `c_in`, others at `c_out`."""

    kappa: float
    c_in: float
    c_out: float
    graphs: fg.Graphs = fg.RandomRegular(3)

    def prior(self) -> Ising:
        return Ising(coupling=self.kappa, graphs=self.graphs)

    def observations(self) -> dict[str, fg.Observe]:
        return {
            "edge": fg.Observe(fg.Complete(2), fg.Edges(lambda s, t: np.where(s == t, self.c_in, self.c_out)))
        }
