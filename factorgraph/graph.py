"""The immutable factor graph: variables with a domain, and factors in named groups."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from math import prod
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from factorgraph.arrays import Array, Segments, integers, log, numbers, private
from factorgraph.banks import Bank, Block, distinct_rows
from factorgraph.complete import AllScopes, Scopes
from factorgraph.couplings import Couplings
from factorgraph.domains import SPINS, Domain, Mixed, Sphere
from factorgraph.errors import ContradictionError, InputError
from factorgraph.factors import Factor, Product, Table, as_factor, checked_bank
from factorgraph.frozen import check_number
from factorgraph.layout import Layout
from factorgraph.limits import require_room
from factorgraph.scopes import as_scopes, read_edges, repeats_a_variable

MANY, WEAK = 2000, 0.1
"""Factors on a complete graph are a mean field if they are this many, and their log-weights differ by this little."""


class FactorGroup:
    """Factors of one kind on `scopes` (M, k). Each parameter has one value for all, or one per factor."""

    def __init__(
        self, factor: Factor | Callable[..., Any], scopes: ArrayLike | AllScopes, /, **parameters: ArrayLike
    ) -> None:
        self.factor = as_factor(factor)
        self.where: Scopes = scopes if isinstance(scopes, AllScopes) else as_scopes(scopes)
        self.parameters = {name: private(numbers(values, name)) for name, values in parameters.items()}
        for name, values in self.parameters.items():
            if len(values) not in (1, len(self)):
                raise InputError(f"{name} has {len(values)} values for {len(self)} factors")

    @property
    def scopes(self) -> Array:
        """(M, k). Those of a complete graph are listed only when asked for."""
        return self.where.listed if isinstance(self.where, AllScopes) else self.where

    @property
    def arity(self) -> int:
        return int(self.where.shape[1])

    def __len__(self) -> int:
        return len(self.where)

    def __repr__(self) -> str:
        return f"FactorGroup({len(self)} factors of arity {self.arity}, {self.factor})"


def _copy(groups: Mapping[str, FactorGroup]) -> Mapping[str, FactorGroup]:
    return dict(groups)


@attrs.frozen(eq=False, repr=False, slots=False)
class FactorGraph:
    """The measure P(s) ∝ Π_a ψ_a(s_a) on n variables.

    Build one with `ising`, with `from_tables`, from a model, or from named groups of factors.
    """

    n: int
    domain: Domain
    groups: Mapping[str, FactorGroup] = attrs.field(converter=_copy)
    inverse_temperature: float = attrs.field(default=1.0, kw_only=True)
    model: Any = attrs.field(default=None, kw_only=True)
    """The model that the graph was drawn from, if any."""
    numbering: Mapping[str, Array] = attrs.field(factory=dict, kw_only=True)
    """For a graph made from a list of factors, each group's places in that list."""
    names: Any = attrs.field(default=None, kw_only=True)
    """What a file calls each variable."""

    _listed: Mapping[str, Block] = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        check_number("the number of variables", self.n, 1, whole=True)
        listed = {
            name: group for name, group in self.groups.items() if not isinstance(group.where, AllScopes)
        }
        require_room(self.n, sum(group.scopes.size for group in listed.values()))
        for name, group in self.groups.items():
            self._check_scopes(name, group)
        blocks = {}
        if not isinstance(self.domain, Sphere):
            self.domain.cardinalities(self.n)
            blocks = {name: self._tabulate(name, group) for name, group in listed.items() if len(group)}
        object.__setattr__(self, "_listed", blocks)

    @cached_property
    def blocks(self) -> Mapping[str, Block]:
        """The log-weights of each group that has any factors."""
        groups = self.groups.items()
        return {
            name: self._listed.get(name) or self._tabulate(name, group)
            for name, group in groups
            if len(group)
        }

    @cached_property
    def banks(self) -> Mapping[str, Bank]:
        """The distinct log-weights of each group. Of a complete graph's, only the first few."""
        banks = {name: block.bank for name, block in self._listed.items()}
        for name, group in self.groups.items():
            if isinstance(group.where, AllScopes):
                few = distinct_rows(
                    {key: values[:8] for key, values in group.parameters.items()}, min(8, len(group))
                )
                axes = self.domain.axes(np.arange(group.arity)[np.newaxis])
                banks[name] = checked_bank(name, group.factor, axes, few[0])
        return banks

    @cached_property
    def mean_fields(self) -> list[str]:
        """The groups that put one soft and weak factor on every set of k variables."""
        return [
            name
            for name, group in self.groups.items()
            if isinstance(group.where, AllScopes)
            and all(len(values) == 1 for values in group.parameters.values())
            and np.isfinite(self.banks[name].log_weights).all()
            and self.banks[name].span <= WEAK
            and len(group) >= MANY
        ]

    @property
    def without_mean_fields(self) -> "FactorGraph":
        return self._sparse_part if self.mean_fields else self

    @cached_property
    def _sparse_part(self) -> "FactorGraph":
        groups = {name: group for name, group in self.groups.items() if name not in self.mean_fields}
        return attrs.evolve(self, groups=groups)

    @classmethod
    def ising(
        cls, edges: Any, couplings: ArrayLike | None = None, fields: ArrayLike = 0.0, *, n: int | None = None
    ) -> "FactorGraph":
        """P(s) ∝ exp(Σ K_ij s_i s_j + Σ h_i s_i), with states in the order (-1, +1).

        `edges` is an (M, k) array, an igraph.Graph or a scipy.sparse matrix. The couplings default to the
        edges' weights, or 1. `n` defaults to what the edges and fields show. The terms are named "bond"
        and "field".
        """
        scopes, known, weights = read_edges(edges)
        fields = numbers(fields, "fields")
        if n is None:
            n = len(fields) if fields.ndim else known
        check_number("the number of variables", n, 1, whole=True)
        require_room(n)
        if couplings is None:
            couplings = 1.0 if weights is None else weights
        groups = {"bond": FactorGroup(Product(), scopes, J=couplings)}
        groups["field"] = FactorGroup(Product(), np.arange(n if fields.any() or fields.ndim else 0), h=fields)
        return cls(n, SPINS, groups)

    @classmethod
    def from_tables(
        cls,
        cardinalities: ArrayLike,
        factors: Iterable[tuple[ArrayLike, ArrayLike]],
        *,
        logarithms: bool = False,
    ) -> "FactorGraph":
        """From pairs (scope, weights), on variables that take the values 0, 1, ...

        A table has one axis per variable of its scope, or is flat with the last variable changing fastest.
        With `logarithms`, the tables hold log-weights.
        """
        domain = Mixed(cardinalities)
        sizes = domain.sizes.tolist()
        by_shape: dict[tuple[int, ...], list[tuple[int, list[int], Array]]] = defaultdict(list)
        for number, (scope, weights) in enumerate(factors):
            variables = integers(scope, f"the scope of factor {number}").ravel().tolist()
            if not all(0 <= variable < len(sizes) for variable in variables):
                raise InputError(
                    f"factor {number} is on {variables}, but the variables are 0 to {len(sizes) - 1}"
                )
            shape, table = (
                tuple(sizes[i] for i in variables),
                numbers(weights, f"the table of factor {number}"),
            )
            if table.shape not in (shape, (prod(shape),)):
                raise InputError(f"factor {number} has a table of shape {table.shape} on {shape} states")
            by_shape[shape].append((number, variables, table.reshape(shape)))
        groups, numbering = {}, {}
        for shape, members in by_shape.items():
            name = "x".join(map(str, shape)) or "constant"
            numbering[name], scopes, tables = map(np.array, zip(*members, strict=True))
            if not logarithms and (negative := np.argwhere(tables < 0)).size:
                raise InputError(f"factor {numbering[name][negative[0, 0]]} has a negative weight")
            groups[name] = FactorGroup(Table(), scopes, log_table=tables if logarithms else log(tables))
        return cls(len(sizes), domain, groups, numbering=numbering)

    def condition(self, evidence: Mapping[int, float]) -> "FactorGraph":
        """A new graph in which each given variable has the given value. Its Z counts only such configurations."""
        variables = as_scopes(list(evidence)).ravel()
        if (variables >= self.n).any():
            raise InputError(f"the evidence names variable {variables.max()}, but there are only {self.n}")
        states = self.domain.to_states(list(evidence.values()), variables)
        groups, sizes = dict(self.groups), self.cardinalities[variables]
        for size in np.unique(sizes):
            name = "evidence"
            while name in groups:
                name += "'"
            tables = log(states[sizes == size, np.newaxis] == np.arange(size))
            groups[name] = FactorGroup(Table(), variables[sizes == size], log_table=tables)
        return attrs.evolve(self, groups=groups)

    @property
    def cardinalities(self) -> Array:
        return self.domain.cardinalities(self.n)

    @cached_property
    def states(self) -> Segments:
        """The division by variable of an array over all states."""
        return Segments(self.cardinalities)

    def to_states(self, configuration: ArrayLike) -> Array:
        """The states (n,) of a configuration of values."""
        return self.domain.to_states(self._one_each(configuration), np.arange(self.n)).astype(np.int32)

    def _one_each(self, configuration: ArrayLike) -> Array:
        values = numbers(configuration, "a configuration")
        if values.shape != (self.n,):
            raise InputError(
                f"a configuration needs one value per variable, {self.n}, not shape {values.shape}"
            )
        return values

    def log_weight(self, configuration: ArrayLike) -> float:
        """ln Π_a ψ_a of a configuration of values."""
        if isinstance(self.domain, Sphere):
            values = self._one_each(configuration)
            terms = (Couplings.of(name, group) for name, group in self.groups.items() if len(group))
            return float(sum(term.log_weight(values) for term in terms))
        states = self.to_states(configuration)
        return float(sum(block.log_weight(states) for block in self.blocks.values()))

    @cached_property
    def site_log_weights(self) -> Array:
        """The sum of the one-variable factors, over all states. It raises on a contradiction in plain sight."""
        total = np.zeros(self.states.total)
        for name, block in self._listed.items():
            if (forbidding := block.bank.largest == -np.inf).any():
                factor = self.describe(name, int(forbidding[block.rows].argmax()))
                raise ContradictionError(f"{factor} gives weight zero to every configuration")
            if block.arity == 1:
                entries = self.states.entries(block.scopes[:, 0])
                total += np.bincount(entries, block.bank.log_weights[block.rows].ravel(), len(total))
        if (impossible := self.states.reduce(np.maximum, total) == -np.inf).any():
            raise ContradictionError(
                f"the site factors and evidence on variable {impossible.argmax()} forbid all of its values"
            )
        return total

    @cached_property
    def layout(self) -> Layout:
        """The graph as kernels read it."""
        return Layout(self.states, self.site_log_weights, self.blocks)

    def describe(self, name: str, index: int) -> str:
        """How a message names one factor of a group."""
        scope = self.groups[name].scopes[index].tolist()
        if name in self.numbering:
            return f"factor {self.numbering[name][index]} (on variables {scope})"
        return f"factor {index} of {name!r} (on variables {scope})"

    def _check_scopes(self, name: str, group: FactorGroup) -> None:
        if isinstance(group.where, AllScopes):
            if group.where.n != self.n:
                raise InputError(
                    f"{name!r} is complete on {group.where.n} variables, and the graph has {self.n}"
                )
        elif group.scopes.max(initial=0) >= self.n:
            factor = self.describe(name, int(group.scopes.max(axis=1).argmax()))
            raise InputError(f"{factor} lies outside the graph, whose variables are 0 to {self.n - 1}")
        elif (twice := repeats_a_variable(group.scopes)).any():
            raise InputError(f"{self.describe(name, int(twice.argmax()))} holds a variable twice")

    def _tabulate(self, name: str, group: FactorGroup) -> Block:
        """Turn one group into log-weights."""
        axes = self.domain.axes(group.scopes)
        parameters, rows = distinct_rows(group.parameters, len(group))
        bank = checked_bank(name, group.factor, axes, parameters)
        if (invalid := ~(bank.largest < np.inf)).any():
            factor = self.describe(name, int(invalid[rows].argmax()))
            raise InputError(f"{factor} has a weight that is NaN or infinite")
        return Block(bank.structured(), group.scopes, rows)

    def __getstate__(self) -> dict[str, Any]:
        """What a worker process is sent: the graph without its caches."""
        return {field.name: getattr(self, field.name) for field in attrs.fields(type(self))}

    def __repr__(self) -> str:
        groups = "".join(f", {name}: {len(group):,}" for name, group in self.groups.items())
        return f"FactorGraph({self.n:,} variables in {self.domain}{groups})"
