"""The immutable factor graph: variables with a domain, and factors in named groups."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from math import prod
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from factorgraph.arrays import Array, Segments, integers, log, numbers, read_only
from factorgraph.banks import Block, distinct_rows
from factorgraph.domains import SPINS, Domain, Mixed
from factorgraph.errors import ContradictionError, InputError
from factorgraph.factors import Factor, Product, Table, as_factor, checked_bank
from factorgraph.frozen import check_number
from factorgraph.layout import Layout
from factorgraph.limits import require_room
from factorgraph.scopes import as_scopes, read_edges, repeats_a_variable


class FactorGroup:
    """Factors of one kind on `scopes` (M, k). Each parameter has one value for all, or one per factor."""

    def __init__(self, factor: Factor | Callable[..., Any], scopes: ArrayLike, /, **parameters: ArrayLike):
        self.factor, self.scopes = as_factor(factor), as_scopes(scopes)
        self.parameters = {
            name: read_only(np.array(numbers(values, name), ndmin=1)) for name, values in parameters.items()
        }
        for name, values in self.parameters.items():
            if len(values) not in (1, len(self)):
                raise InputError(f"{name} has {len(values)} values for {len(self)} factors")

    def __len__(self) -> int:
        return len(self.scopes)

    def __repr__(self) -> str:
        return f"FactorGroup({len(self)} factors of arity {self.scopes.shape[1]}, {self.factor})"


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
    blocks: Mapping[str, Block] = attrs.field(init=False)
    """The log-weights of each group that has any factors."""

    def __attrs_post_init__(self) -> None:
        check_number("the number of variables", self.n, 1, whole=True)
        require_room(self.n, sum(group.scopes.size for group in self.groups.values()))
        self.domain.cardinalities(self.n)
        blocks = {name: self._tabulate(name, group) for name, group in self.groups.items() if len(group)}
        object.__setattr__(self, "blocks", blocks)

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
        values = numbers(configuration, "a configuration")
        if values.shape != (self.n,):
            raise InputError(
                f"a configuration needs one value per variable, {self.n}, not shape {values.shape}"
            )
        return self.domain.to_states(values, np.arange(self.n)).astype(np.int32)

    def log_weight(self, configuration: ArrayLike) -> float:
        """ln Π_a ψ_a of a configuration of values."""
        states = self.to_states(configuration)
        return float(sum(block.log_weight(states) for block in self.blocks.values()))

    @cached_property
    def site_log_weights(self) -> Array:
        """The sum of the one-variable factors, over all states. It raises on a contradiction in plain sight."""
        total = np.zeros(self.states.total)
        for name, block in self.blocks.items():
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

    def _tabulate(self, name: str, group: FactorGroup) -> Block:
        """Check one group, and turn it into log-weights."""
        if group.scopes.max(initial=0) >= self.n:
            factor = self.describe(name, int(group.scopes.max(axis=1).argmax()))
            raise InputError(f"{factor} lies outside the graph, whose variables are 0 to {self.n - 1}")
        if (twice := repeats_a_variable(group.scopes)).any():
            raise InputError(f"{self.describe(name, int(twice.argmax()))} holds a variable twice")
        parameters, rows = distinct_rows(group.parameters, len(group))
        bank = checked_bank(name, group.factor, self.domain.axes(group.scopes), parameters)
        if (invalid := ~(bank.largest < np.inf)).any():
            factor = self.describe(name, int(invalid[rows].argmax()))
            raise InputError(f"{factor} has a weight that is NaN or infinite")
        return Block(bank, group.scopes, rows)

    def __getstate__(self) -> dict[str, Any]:
        """What a worker process is sent: the graph without its caches."""
        return {field.name: getattr(self, field.name) for field in attrs.fields(type(self))}

    def __repr__(self) -> str:
        groups = "".join(f", {name}: {len(group):,}" for name, group in self.groups.items())
        return f"FactorGraph({self.n:,} variables in {self.domain}{groups})"
