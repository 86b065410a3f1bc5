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
from factorgraph.kernels.rules import PARITY


class Factor(ABC):
    """A kind of factor: a log-weight of some variables' values and of named parameters."""

    @abstractmethod
    def log_weight(self, *values: Array, **parameters: Array) -> Any:
        """The log-weight, elementwise on arrays that broadcast together. -inf forbids a configuration."""

    def bank(self, axes: Sequence[Array], parameters: Mapping[str, Array]) -> Bank:
        """The log-weights for each row of `parameters`, on variables that take the values in `axes`.

        The default writes out tables. A structured factor returns a bank with a rule of its own.
        """
        rows = max(map(len, parameters.values()), default=1)
        shape = (rows, *map(len, axes))
        require_tables(rows, shape[1:])
        grid = [values[np.newaxis] for values in np.meshgrid(*axes, indexing="ij", sparse=True)]
        columns = {name: column.reshape(rows, *[1] * len(axes)) for name, column in parameters.items()}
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
        if len(axes) <= 2 or any(len(values) != 2 or values[0] != -values[1] for values in axes):
            return super().bank(axes, parameters)
        even = np.atleast_1d(self.log_weight(*(values[0] for values in axes), **parameters)).astype(float)
        return Bank(PARITY, (2,) * len(axes), np.stack([even, -even], axis=1))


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
