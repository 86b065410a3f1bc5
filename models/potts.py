"""Potts models and graph colouring, plain and planted, and the stochastic block model."""

from typing import Any

import numpy as np

import factorgraph as fg


class Potts(fg.Model):
    """P(s) ∝ exp β Σ J_ij δ(s_i, s_j), on q colours. `coupling` is a number, a law, or one value per edge."""

    q: int
    coupling: Any = 1.0
    beta: float = 1.0
    graphs: fg.Graphs = fg.RandomRegular(3)

    @property
    def domain(self) -> fg.Finite:
        return fg.Finite(*range(self.q))

    def terms(self) -> dict[str, fg.Term]:
        return {"bond": fg.Term(self.graphs, fg.Potts(self.beta), J=self.coupling)}


class Colouring(Potts):
    """The uniform measure on the proper colourings with q colours."""

    coupling: Any = -np.inf


class StochasticBlockModel(fg.PlantedModel):
    """q equal groups. Two variables are joined with probability `c_in` / N within a group, and `c_out` / N if not."""

    q: int
    c_in: float
    c_out: float

    def prior(self) -> fg.Model:
        return fg.Uniform(domain=fg.Finite(*range(self.q)))

    def observations(self) -> dict[str, fg.Observe]:
        return {
            "edge": fg.Observe(fg.Complete(2), fg.Edges(lambda s, t: np.where(s == t, self.c_in, self.c_out)))
        }


class PlantedPotts(fg.PlantedModel):
    """A random graph of mean `degree`, whose edges favour a hidden colouring by the factor exp(coupling · δ(s, t))."""

    q: int
    degree: float
    coupling: float

    def prior(self) -> fg.Model:
        return fg.Uniform(domain=fg.Finite(*range(self.q)))

    def observations(self) -> dict[str, fg.Observe]:
        c_out = self.degree * self.q / (np.exp(self.coupling) + self.q - 1)
        return StochasticBlockModel(q=self.q, c_in=c_out * np.exp(self.coupling), c_out=c_out).observations()


class PlantedColouring(PlantedPotts):
    """A random graph of mean `degree` that a hidden colouring colours properly."""

    coupling: float = -np.inf
