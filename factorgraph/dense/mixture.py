"""Reads a dense model's declaration into the two polynomials that its ensemble depends on."""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from factorgraph.arrays import Array, numbers
from factorgraph.cavity.disorder import Quadrature
from factorgraph.cavity.problem import Problem
from factorgraph.channels import Spike
from factorgraph.couplings import coupling_of
from factorgraph.dense.sites import STRONGEST, require_weak
from factorgraph.ensembles import Complete, Sites
from factorgraph.errors import UnsupportedError
from factorgraph.laws import DenseNormal
from factorgraph.model import Term


class Part(NamedTuple):
    """A term's log-weight per variable has the mean `mean` · m^p, and the covariance `variance` · q^p / N."""

    arity: int
    mean: float
    variance: float


class Mixture:
    """ξ(q) and μ(m) sum the `parts`. Site terms give the `fields` (terms, rows), each row with its `chances`.

    A planted signal is turned to point along all ones, so that m is the overlap with it.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.parts = problem, dict[str, Part]()
        if problem.planted and problem.terms:
            raise UnsupportedError("a dense planted model needs a prior without terms")
        for name, assumed in problem.assumed_channels.items():
            true, place = problem.channels[name], problem.places[name]
            if not (isinstance(true, Spike) and isinstance(assumed, Spike)) or (
                place != Sites() and place.arity == 1
            ):
                raise UnsupportedError(
                    f"StateEvolution needs {name!r} to be a fg.Spike, on all sites if on sites"
                )
            p = place.arity
            self.parts[name] = Part(p, (true.snr * assumed.snr) ** 0.5 / p, assumed.snr / p)
        self.names, self.fields, self.chances = list[str](), np.zeros((0, 1)), np.ones(1)
        for name, term in problem.terms.items():
            if (place := problem.places[name]).arity > 1:
                self.parts[name] = _part(name, term, place.arity)
            elif isinstance(place, Sites):
                self._add_field(name, term, place.fraction)
            else:
                raise UnsupportedError(
                    f"{name!r} sits on a fixed graph: solve model.draw() with BeliefPropagation"
                )
        self.objections: tuple[str, ...] = ()
        for name in self.parts:
            self._check_degree(name)
        parts, zero = self.parts.values(), Polynomial([0.0])
        self.xi = sum((part.variance * Polynomial.basis(part.arity) for part in parts), zero)
        self.mu = sum((part.mean * Polynomial.basis(part.arity) for part in parts), zero)

    def _add_field(self, name: str, term: Term, fraction: float) -> None:
        (values, chances), _ = Quadrature().rows([law.on(1, 1.0) for law in term.disorder.values()])
        fields = coupling_of(
            name, term.factor, 1, _constants(name, term) | dict(zip(term.disorder, values, strict=True))
        )
        if fraction < 1:
            fields, chances = np.append(fields, 0.0), np.append(fraction * chances, 1 - fraction)
        self.fields = np.vstack(
            [np.repeat(self.fields, len(fields), axis=1), np.tile(fields, len(self.chances))]
        )
        self.chances = np.outer(self.chances, chances).ravel()
        self.names.append(name)

    def _check_degree(self, name: str) -> None:
        place, part = self.problem.places[name], self.parts[name]
        if place.arity > 1 and not isinstance(place, Complete):
            degree = float((law := place.degree_law()) @ np.arange(len(law)))
            require_weak(name, typical := part.arity * part.variance / max(degree, 1e-300))
            if typical > STRONGEST / 50:
                self.objections += (
                    f"it is the limit of infinite degree, and {name!r} has the degree {degree:.4g}",
                )


def _constants(name: str, term: Term) -> dict[str, Array]:
    constants: dict[str, Any] = {key: numbers(value, key).ravel() for key, value in term.constants.items()}
    if any(len(values) != 1 for values in constants.values()):
        raise UnsupportedError(f"{name!r} has one value per factor: the ensemble needs its law")
    return constants


def _part(name: str, term: Term, arity: int) -> Part:
    if len(term.disorder) == 1 and isinstance(law := next(iter(term.disorder.values())), DenseNormal):
        probe = dict.fromkeys(term.disorder, np.array([1.0, -2.0]))
        strength, doubled = np.broadcast_to(
            coupling_of(name, term.factor, arity, _constants(name, term) | probe), 2
        )
        if np.isclose(doubled, -2 * strength):
            return Part(arity, strength * law.mean / arity, strength**2 * law.variance / 2)
    raise UnsupportedError(
        f"StateEvolution needs {name!r} to be proportional to one coupling from fg.DenseNormal: "
        "on a sparse graph use PopulationDynamics"
    )
