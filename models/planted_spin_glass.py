"""The planted spin glass with an Ising prior, of Dell'Abate and Budzynski."""

import factorgraph as fg
from factorgraph.models.ising import Ising


class PlantedSpinGlass(fg.PlantedModel):
    """A signal from P(s) ∝ exp(κ Σ s_i s_j), seen through one sign per edge: P(J | s) ∝ exp(β J s_i s_j)."""

    kappa: float
    beta: float
    graphs: fg.Graphs = fg.RandomRegular(3)

    def prior(self) -> Ising:
        return Ising(coupling=self.kappa, graphs=self.graphs)

    def observations(self) -> dict[str, fg.Observe]:
        return {"sign": fg.Observe("bond", self.noisy_sign)}

    def noisy_sign(self, s: int, t: int) -> fg.Choice:
        return fg.Choice([-1, 1], log_weight=lambda sign: self.beta * sign * s * t)
