"""The base of models, solvers and results: declare annotated fields, get a frozen, validated class."""

from collections.abc import Callable
from functools import reduce
from math import inf
from numbers import Integral, Real
from typing import Any, Self, dataclass_transform

import attrs
import numpy as np

from factorgraph.errors import InputError


def _comparable(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, value.tobytes()
    if isinstance(value, dict):
        return {key: _comparable(each) for key, each in value.items()}
    return tuple(map(_comparable, value)) if isinstance(value, list | tuple) else value


def _comparing_arrays(_: type, fields: list[Any]) -> list[Any]:
    """`==` on arrays has no truth value, and a model's parameter may be one."""
    return [field.evolve(eq_key=field.eq_key or _comparable) for field in fields]


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(attrs.field,))
class Frozen:
    """Each subclass's annotated attributes become keyword arguments that can't be changed afterwards."""

    def __init_subclass__(cls, *, by_value: bool = True) -> None:
        """`by_value=False` leaves comparing and printing to the class, as one that holds large arrays should."""
        options: Any = {"slots": False, "kw_only": True, "auto_attribs": True, "auto_detect": True}
        attrs.frozen(cls, eq=by_value, repr=by_value, field_transformer=_comparing_arrays, **options)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. A name such as "graphs.degree" reaches into a field."""
        fields: dict[str, Any] = {}
        for path, value in changes.items():
            name, _, rest = path.partition(".")
            inner = fields.get(name, _field(self, name))
            fields[name] = Frozen.replace(inner, **{rest: value}) if rest else value
        return attrs.evolve(self, **fields)  # type: ignore[misc]

    def parameter(self, path: str) -> Any:
        """The value of a field, or of one inside it, as in "graphs.degree"."""
        return reduce(_field, path.split("."), self)


def _field(owner: Any, name: str) -> Any:
    names = list(attrs.fields_dict(type(owner))) if attrs.has(type(owner)) else []
    if name not in names:
        raise InputError(f"{owner!r:.80} has no parameter {name!r}: it has {', '.join(names) or 'none'}")
    return getattr(owner, name)


def check_number(
    name: str, value: Any, low: float = -inf, high: float = inf, *, whole: bool = False, strict: bool = False
) -> None:
    """Refuse anything but a number in [low, high]; `strict` leaves the ends out."""
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if is_number and (low < value < high if strict else low <= value <= high):
        return
    bounds = [f"{'above' if strict else 'at least'} {low:g}"] * (low > -inf)
    bounds += [f"{'below' if strict else 'at most'} {high:g}"] * (high < inf)
    wanted = f"{'a whole number' if whole else 'a number'} {' and '.join(bounds)}".rstrip()
    raise InputError(f"{name} must be {wanted}, not {value!r}")


def switch(_: Any, field: Any, value: Any) -> None:
    """A field's validator: True, False, or its default."""
    if value not in (True, False, field.default):
        raise InputError(f"{field.name} must be True or False, not {value!r}")


def number(
    low: float = -inf, high: float = inf, *, whole: bool = False, strict: bool = False
) -> Callable[[Any, Any, Any], None]:
    """A field's validator, after `check_number`. None passes where it is the field's default."""

    def validate(_: Any, field: Any, value: Any) -> None:
        if value is not None or field.default is not None:
            check_number(field.name, value, low, high, whole=whole, strict=strict)

    return validate
