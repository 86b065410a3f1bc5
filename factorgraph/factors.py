"""Kinds of factor. One vectorised log-weight makes a working factor."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

import attrs
import numpy as np

from factorgraph.arrays import Array, numbers
from factorgraph.banks import Bank, require_tables
from factorgraph.errors import InputError
from factorgraph.frozen import number


class Factor(ABC):
    """A kind of factor: a log-weight of some variables' values and of named parameters."""

    @abstractmethod
    def log_weight(self, *values: Array, **parameters: Array) -> Any:
        """The log-weight, elementwise on arrays that broadcast together. -inf forbids a configuration.

        A parameter with one number per variable of the factor has those along its first axis.
        """

    def bank(self, axes: Sequence[Array], parameters: Mapping[str, Array]) -> Bank:
        """The log-weights for each row of `parameters`, on variables that take the values in `axes`.

        The default writes out tables. A structured factor returns a bank with a rule of its own.
        """
        rows = max(map(len, parameters.values()), default=1)
        shape = (rows, *map(len, axes))
        require_tables(rows, shape[1:])
        grid = [values[np.newaxis] for values in np.meshgrid(*axes, indexing="ij", sparse=True)]
        columns = {
            name: column.T.reshape(*column.shape[1:], rows, *[1] * len(axes))
            for name, column in parameters.items()
        }
        with np.errstate(divide="ignore", invalid="ignore"):  # log 0 is welcome; the graph refuses NaN
            tables = numbers(self.log_weight(*grid, **columns), "a log-weight")
        if tables.dtype == bool:
            raise InputError("a log-weight is True or False: write a constraint as np.where(ok, 0, -np.inf)")
        fits = tables.ndim == len(shape) and all(
            a in (1, b) for a, b in zip(tables.shape, shape, strict=True)
        )
        if tables.ndim and not fits:
            raise InputError(f"a log-weight must work elementwise, but it turned {shape} into {tables.shape}")
        return Bank.of_tables(np.broadcast_to(tables, shape))


@attrs.frozen
class Function(Factor):
    """A factor given by a function, as in `lambda s, t, J: J * s * t`."""

    function: Callable[..., Any]

    def log_weight(self, *values: Array, **parameters: Array) -> Any:
        try:
            return self.function(*values, **parameters)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"a log-weight failed on {len(values)} arrays of values and the parameters "
                f"{list(parameters)}: {error}. It must take just those, and use numpy "
                "(np.where in place of `if`, np.log in place of math.log)"
            ) from error


@attrs.frozen
class Table(Factor):
    """A factor written out. Its parameter `log_table` has shape (M, q1, ..., qk), or (1, ...) if shared."""

    def log_weight(self, *values: Array, **parameters: Array) -> Any:
        """Each table at the states `values`."""
        return np.moveaxis(parameters["log_table"], 0, -1)[values].T

    def bank(self, axes: Sequence[Array], parameters: Mapping[str, Array]) -> Bank:
        tables, shape = parameters["log_table"], tuple(map(len, axes))
        if tables.shape[1:] != shape:
            raise InputError(f"tables of shape {tables.shape[1:]} don't fit variables with {shape} states")
        return Bank.of_tables(tables)


@attrs.frozen
class Product(Factor):
    """The log-weight strength · J · s1 s2 ... sk, where J is the product of the parameters, if any.

    On spins ±1 a message costs O(k), and the table of 2^k entries is never built.
    """

    strength: float = attrs.field(default=1.0, validator=number())

    def log_weight(self, *values: Array, **parameters: Array) -> Any:
        return self.strength * prod(parameters.values()) * prod(values)

    def bank(self, axes: Sequence[Array], parameters: Mapping[str, Array]) -> Bank:
        if not _are_signs(axes):
            return super().bank(axes, parameters)
        even = self.log_weight(*(values[0] for values in axes), **parameters)
        return Bank.parity(len(axes), even, -even)


@attrs.frozen
class Parity(Factor):
    """The constraint s1 s2 ... sk = J on spins, where J is the product of the parameters, or 1.

    Breaking it costs the log-weight `penalty`. A message costs O(k).
    """

    penalty: float = attrs.field(default=np.inf, validator=number())

    def log_weight(self, *values: Array, **parameters: Array) -> Any:
        return np.where(prod(parameters.values()) * prod(values) > 0, 0.0, -self.penalty)

    def bank(self, axes: Sequence[Array], parameters: Mapping[str, Array]) -> Bank:
        if not _are_signs(axes):
            raise InputError("a Parity needs variables that take the values -1 and +1")
        first = np.prod([values[:1] for values in axes], axis=0)
        return Bank.parity(len(axes), *(self.log_weight(sign * first, **parameters) for sign in (1, -1)))


@attrs.frozen
class Clause(Factor):
    """The constraint that some spin has the sign that the parameter `signs` (one per variable) gives it.

    Breaking it costs the log-weight `penalty`. A message costs O(k).
    """

    penalty: float = attrs.field(default=np.inf, validator=number())

    def log_weight(self, *values: Array, **parameters: Array) -> Any:
        true = sum(value * sign > 0 for value, sign in zip(values, parameters["signs"], strict=True))
        return np.where(true, 0.0, -self.penalty)

    def bank(self, axes: Sequence[Array], parameters: Mapping[str, Array]) -> Bank:
        signs = parameters.get("signs", np.empty(0))
        if not axes:
            return Bank.of_tables(np.full(1, -self.penalty))
        if not _are_signs(axes) or signs.shape[1:] != (len(axes),) or not signs.all():
            raise InputError(
                "a Clause needs variables that take the values -1 and +1, and a sign for each, "
                "as in signs=fg.PerVariable(fg.Choice([-1, 1]))"
            )
        return Bank.clause(signs * [values[0] for values in axes] > 0, -self.penalty, 0.0)


@attrs.frozen
class Potts(Factor):
    """The log-weight strength · J if two variables are equal and 0 if not, where J is the product of the parameters.

    A strength of -inf forbids equal values. A message costs O(q).
    """

    strength: float = attrs.field(default=1.0, validator=number())

    def log_weight(self, *values: Array, **parameters: Array) -> Any:
        return np.where(values[0] == values[1], self.strength * prod(parameters.values()), 0.0)

    def bank(self, axes: Sequence[Array], parameters: Mapping[str, Array]) -> Bank:
        if len(axes) != 2:
            raise InputError(f"a Potts factor sits on two variables, not on {len(axes)}")
        if not np.array_equal(axes[0], axes[1]):
            return super().bank(axes, parameters)
        return Bank.potts(len(axes[0]), self.strength * prod(parameters.values()), 0.0)


def _are_signs(axes: Sequence[Array]) -> bool:
    return bool(axes) and all(len(values) == 2 and values[0] == -values[1] for values in axes)


def as_factor(factor: Factor | Callable[..., Any]) -> Factor:
    if isinstance(factor, Factor):
        return factor
    if not callable(factor) or isinstance(factor, type):
        raise InputError(f"a factor must be a function or an instance of Factor, not {factor!r}")
    return Function(factor)


def checked_bank(name: str, factor: Factor, axes: Sequence[Array], parameters: Mapping[str, Array]) -> Bank:
    """The factor's bank. An error in it says which term it belongs to."""
    try:
        return factor.bank(axes, parameters)
    except InputError as error:
        raise InputError(f"in {name!r}, {error}") from error.__cause__
