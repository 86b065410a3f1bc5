"""Declaring a model: a domain and named terms."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import attrs
import numpy as np

from factorgraph.arrays import Array, read_only
from factorgraph.complete import Scopes, nominal_degree, require_couplings
from factorgraph.domains import SPINS, Finite, Sphere
from factorgraph.ensembles import FixedGraph, Graphs
from factorgraph.errors import InputError
from factorgraph.factors import Factor, as_factor
from factorgraph.frozen import Frozen, check_number
from factorgraph.graph import FactorGraph, FactorGroup
from factorgraph.laws import as_law

if TYPE_CHECKING:
    from factorgraph.solver import Sampler


class Placed:
    """Something that sits on an ensemble of graphs, on a fixed graph, or on the factors of a named term.

    Things given the same `Graphs` object share one graph. Two equal objects give two independent graphs.
    """

    def __init__(self, where: Any) -> None:
        if isinstance(where, type | int | float | None) or callable(where):
            raise InputError(
                f"first say where it sits: on graphs such as fg.RandomRegular(3) or fg.Sites(), not on {where!r}"
            )
        self.where: Graphs | str = where if isinstance(where, Graphs | str) else FixedGraph(where)


class Term(Placed):
    """One sum in a model's log-weight: where it sits, the log-weight of each factor, and its parameters.

    A parameter is a number, an array with one number per factor, or a law (`Choice`, or from scipy.stats)
    from which each factor draws its own value.
    """

    def __init__(self, where: Any, log_weight: Factor | Callable[..., Any], /, **parameters: Any) -> None:
        super().__init__(where)
        self.factor = as_factor(log_weight)
        self.disorder = {name: law for name, value in parameters.items() if (law := as_law(value))}
        self.constants = {name: value for name, value in parameters.items() if name not in self.disorder}

    def draw_disorder(self, scopes: Scopes, n: int, rng: np.random.Generator) -> dict[str, Array]:
        require_couplings(len(scopes) * len(self.disorder))
        laws = {
            name: law.on(scopes.shape[1], nominal_degree(scopes, n)) for name, law in self.disorder.items()
        }
        return {name: read_only(law.sample(len(scopes), rng)) for name, law in laws.items()}

    def group(self, scopes: Scopes, disorder: Mapping[str, Array]) -> FactorGroup:
        """The term's factors on these scopes, with these values of its disorder."""
        return FactorGroup(self.factor, scopes, **self.constants, **disorder)


class Declaration(Frozen):
    """What models have in common: parameters, declared as annotated attributes."""

    def __attrs_post_init__(self) -> None:
        for field in attrs.fields(type(self)):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            if field.type in (float, "float", int, "int") and value is not None and as_law(value) is None:
                check_number(field.name, value, whole=field.type in (int, "int"))


class Model(Declaration):
    """A measure on a random or fixed graph. Subclass it, annotate its parameters, and define `terms`.

    Variables are spins ±1 unless the subclass sets `domain`.
    """

    @cached_property  # unlike a property, it gives way to a parameter of the same name
    def domain(self) -> Finite | Sphere:
        return SPINS

    @cached_property
    def inverse_temperature(self) -> float:
        """What turns log-weights into energies: the parameter `beta` if there is one, and 1 otherwise."""
        return getattr(self, "beta", 1.0)

    def terms(self) -> Mapping[str, Term]:
        """The terms of the log-weight, by name."""
        raise InputError(
            f"{type(self).__name__} must define terms(self), which returns named fg.Term objects"
        )

    def sampler(self) -> "Sampler | None":
        """An exact sampler of the model's own, if it has one."""
        return None

    def draw(self, n: int | None = None, seed: int | np.random.Generator | None = None) -> FactorGraph:
        """One instance on n variables. A model on a fixed graph needs no n."""
        rng, terms = np.random.default_rng(seed), checked_terms(self)
        n = fixed_size(terms.values()) if n is None else n
        check_number("n", n, 1, whole=True)
        scopes = draw_scopes(terms, n, rng)
        disorder = {name: term.draw_disorder(scopes[name], n, rng) for name, term in terms.items()}
        groups = {name: term.group(scopes[name], disorder[name]) for name, term in terms.items()}
        return FactorGraph(n, self.domain, groups, inverse_temperature=self.inverse_temperature, model=self)


class Uniform(Model):
    """No terms: the prior of a signal that has no structure."""

    domain: Finite | Sphere = SPINS

    def terms(self) -> Mapping[str, Term]:
        return {}


Part = TypeVar("Part", bound=Placed)


def checked_parts(parts: Any, kind: type[Part], source: str) -> dict[str, Part]:
    """What a model's method returned, if that is a mapping from names to `kind`."""
    if not isinstance(parts, Mapping) or not all(isinstance(part, kind) for part in parts.values()):
        raise InputError(f"{source} must return a dict from names to fg.{kind.__name__}, not {parts!r:.80}")
    return dict(parts)


def checked_terms(model: Model) -> dict[str, Term]:
    if not isinstance(model.domain, Finite | Sphere):
        raise InputError(
            f"a model's domain must be like fg.Finite(-1, 1), or fg.Sphere(), not {model.domain!r}"
        )
    return checked_parts(model.terms(), Term, f"{type(model).__name__}.terms()")


def resolve_places(parts: Mapping[str, Placed]) -> dict[str, Graphs]:
    """The ensemble under each part. Parts that share a graph get the very same object."""
    places: dict[str, Graphs] = {}
    for name, part in parts.items():
        if isinstance(part.where, str) and part.where not in places:
            raise InputError(
                f"{name!r} sits on {part.where!r}, which is not among those before it: {list(places)}"
            )
        places[name] = places[part.where] if isinstance(part.where, str) else part.where
    return places


def draw_scopes(
    parts: Mapping[str, Placed], n: int, rng: np.random.Generator, known: Mapping[str, Scopes] | None = None
) -> dict[str, Scopes]:
    """The scopes of each part, drawn once per graph unless some part on that graph has `known` ones."""
    places = resolve_places(parts)
    drawn = {id(places[name]): scopes for name, scopes in (known or {}).items()}
    for graphs in places.values():
        if id(graphs) not in drawn:
            drawn[id(graphs)] = graphs.place(n, rng)
    return {name: drawn[id(graphs)] for name, graphs in places.items()}


def fixed_size(parts: Iterable[Placed]) -> int:
    """The number of variables that the fixed graphs among `parts` imply."""
    sizes = [part.where.n for part in parts if isinstance(part.where, FixedGraph)]
    if not sizes:
        raise InputError("give n, the number of variables: this model has no fixed graph to take it from")
    return max(sizes)
