"""Models that exercise what the built-in ones don't."""

import numpy as np
from scipy import stats

import factorgraph as fg
from factorgraph.models import Ising


class HardCore(fg.Model):
    fugacity: float
    graphs: fg.Graphs = fg.RandomRegular(3)
    domain = fg.Finite(0, 1)

    def terms(self):
        return {
            "exclusion": fg.Term(self.graphs, lambda s, t: np.log(1 - s * t)),
            "particles": fg.Term(fg.Sites(), lambda s: np.log(self.fugacity) * s),
        }


class Lopsided(fg.Model):
    """Two graphs, and a factor that tells its two variables apart."""

    strength: float = 1.0

    def terms(self):
        couplings = fg.Choice([0.3, -0.5, 0.6])
        return {
            "bond": fg.Term(
                fg.ErdosRenyi(2.5),
                lambda s, t, J: self.strength * (J * s * t + 0.3 * s - 0.1 * t),
                J=couplings,
            ),
            "ring": fg.Term(fg.RandomRegular(2), lambda s, t: 0.1 * s * t),
        }


class ThreeStates(fg.Model):
    """Pairs and triples of spins -1, 0, 1, with Gaussian disorder."""

    strength: float = 1.0
    domain = fg.Finite(-1, 0, 1)

    def terms(self):
        return {
            "bond": fg.Term(
                fg.DegreeLaw({1: 1, 4: 1}), lambda s, t, J: self.strength * J * s * t, J=stats.norm(0.2, 0.5)
            ),
            "triple": fg.Term(fg.ErdosRenyi(1.5, 3), lambda s, t, u: 0.4 * s * t * u**2),
            "site": fg.Term(fg.Sites(0.5), lambda s: 0.5 * s),
        }


class Labelled(fg.PlantedModel):
    kappa: float
    beta: float
    graphs: fg.Graphs = fg.ErdosRenyi(3)

    def prior(self):
        return Ising(coupling=self.kappa, graphs=self.graphs)

    def observations(self):
        return {
            "sign": fg.Observe(
                "bond", lambda s, t: fg.Choice([-1, 1], log_weight=lambda y: self.beta * y * s * t)
            ),
            "label": fg.Observe(fg.Sites(0.05), fg.Reveal()),
        }


class GaussianChannels(fg.PlantedModel):
    def prior(self):
        return Ising(coupling=0.2, field=0.1)

    def observations(self):
        return {
            "pair": fg.Observe("bond", lambda s, t: stats.norm(s * t + 0.2 * s, 1.2)),
            "site": fg.Observe(fg.Sites(0.3), lambda s: stats.norm(s, 2)),
        }


class PlantedThreeStates(fg.PlantedModel):
    def prior(self):
        return ThreeStates()

    def observations(self):
        return {
            "same": fg.Observe("bond", lambda s, t: fg.Choice([0, 1], [0.2, 0.8] if s == t else [0.8, 0.2]))
        }


class NoisyParities(fg.PlantedModel):
    """Noisy products of three spins: the informed start alone finds the signal."""

    beta: float

    def prior(self):
        return Ising(coupling=0.0)

    def observations(self):
        def parity(s, t, u):
            return fg.Choice([-1, 1], log_weight=lambda y: self.beta * y * s * t * u)

        return {"parity": fg.Observe(fg.RandomRegular(4, 3), parity)}
