"""What is measured on the laws of a grid."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from factorgraph.arrays import Array
from factorgraph.cavity.density import SATURATED, Density, Equations, grid_size
from factorgraph.cavity.grids import beliefs_of, log_cosh
from factorgraph.cavity.krylov import eigenvalues
from factorgraph.cavity.marginal_law import MarginalLaw, likeliest, score, self_overlap
from factorgraph.cavity.points import coherent_modes
from factorgraph.results import Stability

NAMES = (
    "bethe",
    "q",
    "terms",
    "marginal",
    "complexity",
    "sampled",
    "guessed",
    "prior_guessed",
    "observables",
)
FINE_STEPS = 8


class DensityMeans(Mapping[str, Any]):
    """The averages of a solution, each computed when first asked for. The fine grid has about `fine` points."""

    def __init__(self, density: Density, fine: int) -> None:
        self.density, self.fine = density, fine
        self.equations, self.laws, self.tower = density.equations, density.laws, density.equations.tower
        self.below = density.below and DensityMeans(density.below, fine)

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter(NAMES)

    def __len__(self) -> int:
        return len(NAMES)

    @cached_property
    def _spectra(self) -> list[Array]:
        return [self.equations.spectrum(index, law) for index, law in enumerate(self.laws)]

    @cached_property
    def _cavities(self) -> list[Array]:
        return self.equations.cavities(self.laws)

    @cached_property
    def _site(self) -> Array:
        """The law (columns, points) of the whole field at a variable."""
        law = _weighted(self.equations, self.equations.summed(self._spectra, None))
        return np.asarray(law / law.sum())

    @cached_property
    def _beliefs(self) -> Array:
        return _beliefs(self.equations)

    def _edge(self, index: int, weights: Any = None) -> Array:
        """The law of the whole field at the end of an edge, each factor on the edge counting its `weights`."""
        equations, cavity = self.equations, self._cavities[index]
        plain = equations.send(index, cavity)
        sent = plain if weights is None else equations.send(index, cavity, equations.operator(index, weights))
        spectrum = equations.spectrum(index, sent / plain.sum(axis=(1, 2), keepdims=True))
        return _weighted(equations, spectrum * equations.summed(self._spectra, index))

    @cached_property
    def bethe(self) -> Array:
        """Φ = ⟨ln 2 cosh H⟩ + Σ (c/k) ⟨ln N⟩ - c (1 - 1/k) ⟨ln 2 cosh H⟩ on an edge, over the families."""
        logs = log_cosh(self.equations.grid.fields)
        bethe = (self._site @ logs).sum()
        for index, family in enumerate(self.equations.families):
            edge, factors = self._edge(index), self._edge(index, self.equations.heard(index)[1])
            bethe += (
                family.degree
                / family.arity
                * (factors.sum() - (family.arity - 1) * (edge @ logs).sum())
                / edge.sum()
            )
        return np.append(self.below.bethe if self.below else [], bethe)

    @cached_property
    def complexity(self) -> float:
        """Of a reweighted root: (Σ c - 1) D_i - Σ (c/k) D_a, where D is the divergence that z^x causes."""
        if self.below:
            return self.below.complexity
        equations, x = self.equations, self.tower.parisi_x
        fields, site = equations.grid.fields, equations.law_of(equations.summed(self._spectra, None)).ravel()
        complexity = (sum(family.degree for family in equations.families) - 1) * _divergence(
            site, x * log_cosh(fields)
        )[0]
        for index, family in enumerate(equations.families):
            cavity, (biases, logs, _) = (
                equations.law_of(equations.summed(self._spectra, index)).ravel(),
                equations.heard(index),
            )
            # By the chain rule over the field that the factor hears. All that saturate it send the same bias.
            heard, limit = (
                cavity if family.arity == 2 else np.ones(1),
                equations.links[index].reach + SATURATED,
            )
            _, rows, alike = np.unique(
                fields[: len(heard)].clip(-limit, limit), return_index=True, return_inverse=True
            )
            within, gains = _divergence(cavity, x * log_cosh(np.add.outer(biases[0][rows], fields)))
            between, gain = _divergence(heard, exponents := x * logs[0] + gains[alike])
            tilted = heard / heard.sum() * np.exp(exponents - gain)
            complexity -= family.degree / family.arity * (between + tilted @ within[alike])
        return float(complexity)

    @cached_property
    def terms(self) -> dict[str, float]:
        means = {}
        for index, (family, link) in enumerate(
            zip(self.equations.families, self.equations.links, strict=True)
        ):
            up, mass = self.equations.heard(index)[2], self._edge(index).sum()
            for name, term in link.terms.items():
                given = term[:, :, :1] * (1 - up) + term[:, :, 1:] * up
                mean = sum((self._edge(index, given[:, s]) * self._beliefs[:, s]).sum() for s in range(2))
                means[name] = family.degree / family.arity * mean / mass
        return means

    @cached_property
    def _hidden(self) -> Array:
        return _hidden(self.equations, self.laws) if self.tower.observed else self._site

    @cached_property
    def q(self) -> Array:
        return np.append(self.below.q if self.below else [], self_overlap(self._beliefs, self._hidden))

    @cached_property
    def marginal(self) -> Array:
        return np.asarray(np.einsum("csn,cn->s", self._beliefs, self._site))

    @cached_property
    def sampled(self) -> Array:
        return (
            self.below.sampled if self.below and self.tower.layers > 1 else score(self._beliefs, self._hidden)
        )

    @cached_property
    def guessed(self) -> Array:
        if self.below and self.tower.layers > 1:
            return self.below.guessed
        equations, laws = self._refined
        return score(likeliest(_beliefs(equations)), _hidden(equations, laws))

    @cached_property
    def prior_guessed(self) -> Array:
        """A point, or a glass that does not know its state, makes the same guess everywhere."""
        if self.below and self.tower.layers > 1:
            return self.below.prior_guessed
        guess = likeliest(self._site.sum(axis=1).round(9).reshape(1, 2, 1))[0, :, 0]
        return np.outer(self._hidden.sum(axis=1) / self._hidden.sum(), guess)

    @cached_property
    def observables(self) -> dict[str, float]:
        return self.marginal_law().means(self.tower.problem.observables)

    def marginal_law(self) -> MarginalLaw:
        equations, laws = self._refined
        law = _weighted(
            equations, equations.summed([equations.spectrum(*each) for each in enumerate(laws)], None)
        )
        return MarginalLaw.of_columns(
            equations.ensemble.values, _beliefs(equations), law / law.sum(), self.tower.observed
        )

    @cached_property
    def _refined(self) -> tuple[Equations, list[Array]]:
        """A few last steps on a fine grid with positive weights, for averages that are not smooth."""
        coarse = self.equations
        widest = coarse.grid.length * coarse.grid.spacing
        points = min(
            self.fine // (8 if coarse.root else 1),
            200 * self.fine / max(1, sum(link.chances.size for link in coarse.links)),
        )
        grid = grid_size(coarse.ensemble, coarse.links, min(coarse.grid.spacing / 3, widest / points), 2)[0]
        fine = Equations(self.tower, coarse.ensemble, coarse.links, grid, coarse.root)
        laws = [
            fine.normalised(index, fine.send(index, cavity, fine.operator(index, fields=coarse.grid.fields)))
            for index, cavity in enumerate(self._cavities)
        ]
        if (point := self.tower.points[-1]) is not None:
            return fine, point_laws(fine, point.incoming)
        for _ in range(FINE_STEPS // (2 if coarse.root else 1)):
            laws = fine.update(laws, bounded=True)
        return fine, laws

    def stability(self) -> Stability:
        """A shift δ of the field that a factor hears shifts its bias by u'(h) δ, and its variance by u'(h)²."""
        equations, flat, growth = self.equations, self.equations.flat(self.laws), []
        masses = [equations.send(*each).sum(axis=(1, 2), keepdims=True) for each in enumerate(self._cavities)]
        by_column = 2.0 ** np.arange(equations.columns).reshape(
            -1, 1, 1
        )  # so that it holds a part of every mode
        first = equations.flat([law * by_column for law in self.laws])
        for power in 1, 2:
            slopes = [
                np.diff(equations.heard(index)[2], axis=1)[:, 0] ** power for index in range(len(masses))
            ]
            operators = [equations.operator(*each) for each in enumerate(slopes)]

            def step(shifts: Array, operators: list[Any] = operators) -> Array:
                moved = equations.cavities(equations.split(flat + 1e-7 * shifts))
                changes = [
                    (after - before) / 1e-7 for after, before in zip(moved, self._cavities, strict=True)
                ]
                return equations.flat(
                    [equations.send(i, changes[i], operators[i]) / masses[i] for i in range(len(masses))]
                )

            growth.append(eigenvalues(step, first, 12))
        modes = coherent_modes(growth[0]) | {"spin_glass": float(growth[1].real.max())}
        return Stability(modes, dict.fromkeys(modes, 1e-6))


def point_laws(equations: Equations, incoming: Array) -> list[Array]:
    """The laws of a top measure whose messages are all the same."""
    laws = []
    for index, (message, link) in enumerate(zip(incoming, equations.links, strict=True)):
        bias = np.clip([[(message[1] - message[0]) / 2]], -link.reach, link.reach)
        root = equations.root.laws[index].ravel() if equations.root else np.ones(1)
        laws.append(
            np.tile(
                np.outer(root, equations.grid.deposit(index, bias, np.ones((1, 1))) @ np.ones(1)),
                (equations.columns, 1, 1),
            )
        )
    return laws


def _beliefs(equations: Equations) -> Array:
    return np.broadcast_to(beliefs_of(equations.grid.fields), (equations.columns, 2, equations.grid.length))


def _weighted(equations: Equations, spectrum: Array) -> Array:
    return np.asarray((equations.law_of(spectrum) * equations.site_weights).sum(axis=1))


def _hidden(equations: Equations, laws: list[Array]) -> Array:
    """The law of the whole field, without the variables that a site factor pins."""
    spectra = []
    for index, (law, link) in enumerate(zip(laws, equations.links, strict=True)):
        if (pins := link.tables[:, :, 0].min(axis=1, keepdims=True) == -np.inf).any():
            kept = equations.send(index, law, equations.operator(index, ~pins))
            law = kept / equations.send(index, law).sum(axis=(1, 2), keepdims=True)
        spectra.append(equations.spectrum(index, law))
    return _weighted(equations, equations.summed(spectra, None))


def _divergence(law: Array, exponents: Array) -> tuple[Array, Array]:
    """Σ w ln(w / p) for w ∝ p e^y, without cancellation when y hardly varies, and ln Σ p e^y: for each row of y."""
    law = law / law.sum()
    mean = exponents @ law
    centred = exponents - mean[..., np.newaxis]
    excess = np.expm1(centred)
    gain = (excess - centred) @ law
    return (excess * centred) @ law / (1 + gain) - np.log1p(gain), mean + np.log1p(gain)
