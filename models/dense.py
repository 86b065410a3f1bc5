"""Dense models: the spherical p-spin, its relatives, and the spiked tensor."""

from collections.abc import Mapping
from typing import Any

import factorgraph as fg


class SphericalPSpin(fg.Model):
    """P(s) ∝ exp β (Σ_a J_a Π_{i ∈ a} s_i + Σ h_i s_i), on the sphere Σ s_i² = N.

    The couplings are normal with ⟨J²⟩ = p! / (2 N^(p-1)). Their mean gives the energy -`ferromagnetic` · m^p / p.
    With a `degree` they sit on a random hypergraph, and are stronger in proportion. `field` is a number or a law.
    """

    p: int
    beta: float
    field: Any = 0.0
    ferromagnetic: float = 0.0
    degree: float | None = None
    domain: Any = fg.Sphere()

    def terms(self) -> dict[str, fg.Term]:
        graphs = fg.Complete(self.p) if self.degree is None else fg.ErdosRenyi(self.degree, self.p)
        return {
            "bond": fg.Term(graphs, fg.Product(self.beta), J=fg.DenseNormal(mean=self.ferromagnetic)),
            "field": fg.Term(fg.Sites(), fg.Product(self.beta), h=self.field),
        }


class IsingPSpin(SphericalPSpin):
    """The same on spins ±1."""

    domain: Any = fg.Finite(-1, 1)


class SherringtonKirkpatrick(IsingPSpin):
    """Spins in pairs, with ⟨J²⟩ = 1 / N."""

    p: int = 2


class MixedPSpin(fg.Model):
    """A sum of independent p-spin models. `variances` maps each p to its weight, as in {3: 1.0, 4: 1.0}."""

    variances: Mapping[int, float]
    beta: float
    field: Any = 0.0
    domain: Any = fg.Sphere()

    def terms(self) -> dict[str, fg.Term]:
        if not isinstance(self.variances, Mapping):
            raise fg.InputError(f"variances must be a dict such as {{3: 1, 4: 1}}, not {self.variances!r}")
        bonds = {
            f"{p}-spin": fg.Term(fg.Complete(p), fg.Product(self.beta), J=fg.DenseNormal(variance=variance))
            for p, variance in self.variances.items()
        }
        return bonds | {"field": fg.Term(fg.Sites(), fg.Product(self.beta), h=self.field)}


class SpikedTensor(fg.PlantedModel):
    """A uniform signal seen through Y = √(snr (p-1)! / N^(p-1)) s ⊗ ... ⊗ s + noise, and y = √side s + noise."""

    p: int
    snr: float
    side: float = 0.0
    domain: Any = fg.Sphere()

    def prior(self) -> fg.Model:
        return fg.Uniform(domain=self.domain)

    def observations(self) -> dict[str, fg.Observe]:
        tensor = {"tensor": fg.Observe(fg.Complete(self.p), fg.Spike(self.snr))}
        return tensor | ({"side": fg.Observe(fg.Sites(), fg.Spike(self.side))} if self.side else {})
