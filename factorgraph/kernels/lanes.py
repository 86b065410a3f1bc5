"""A number type for compiled code that holds WIDTH independent numbers, its *lanes*.

Code written for one number runs on lanes unchanged, as vector instructions, if it selects with `where` in
place of `if`. A comparison gives 1 or 0 in each lane, and a plain number stands for itself in every lane.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    overload,
    register_model,
    type_callable,
)
from numba.np.arrayobj import populate_array

from factorgraph.kernels.jit import inline, view, window

WIDTH = 32

_VECTOR, _BITS = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(64), WIDTH)
_PLAIN = (types.Float, types.Integer, types.Boolean)


class _Lanes(types.Type):
    def can_convert_from(self, _: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, _PLAIN) else None

    def unify(self, _: Any, other: Any) -> Any:
        return self if isinstance(other, _PLAIN) else None


LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, type: models.PrimitiveModel(manager, type, _VECTOR))


def spread(builder: Any, value: Any, count: int = WIDTH) -> Any:
    """The code for a vector of `count` copies of a value."""
    first = builder.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), count)(None))


def _broadcast(context: Any, builder: Any, source: Any, _: Any, value: Any) -> Any:
    return spread(builder, context.cast(builder, value, source, types.float64))


for _type in _PLAIN:
    lower_cast(_type, _Lanes)(_broadcast)


def _define(function: Any, arity: int, generate: Callable[..., Any], result: Any = LANES) -> None:
    """Let `function` take lanes, with `generate(builder, *arguments)` as its code."""

    def typed(*arguments: Any) -> Any:
        return result(*[LANES] * arity) if LANES in arguments else None

    typers = [lambda a: typed(a), lambda a, b: typed(a, b), lambda a, b, c: typed(a, b, c)]
    type_callable(function)(lambda _: typers[arity - 1])
    lower_builtin(function, *[_Lanes] * arity)(lambda _, builder, __, values: generate(builder, *values))


def _nonzero(builder: Any, value: Any) -> Any:
    return builder.fcmp_unordered("!=", value, _VECTOR(None))


def _ones(builder: Any, mask: Any) -> Any:
    return builder.select(mask, _VECTOR(1.0), _VECTOR(None))


def _builtin(name: str) -> Callable[..., Any]:
    def generate(builder: Any, value: Any) -> Any:
        prototype = ir.FunctionType(_VECTOR, [_VECTOR])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, prototype, f"llvm.{name}.v{WIDTH}f64"), [value]
        )

    return generate


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _function in getattr(operator, _name), getattr(operator, f"i{_name}"):
        _define(_function, 2, lambda b, x, y, name=_instruction: getattr(b, name)(x, y, flags=["contract"]))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), 2, lambda b, x, y, sign=_sign: _ones(b, b.fcmp_ordered(sign, x, y)))
_define(max, 2, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
_define(min, 2, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
_define(abs, 1, _builtin("fabs"))
_define(math.floor, 1, _builtin("floor"))


def where(condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no`, lane by lane."""
    return yes if condition else no


def _plain_where(_: Any, builder: Any, __: Any, values: Any) -> Any:
    return builder.select(*values)


_define(where, 3, lambda b, condition, yes, no: b.select(_nonzero(b, condition), yes, no))
_PLAIN_WHERE = types.float64(types.boolean, types.float64, types.float64)
type_callable(where)(lambda _: lambda a, b, c: None if LANES in (a, b, c) else _PLAIN_WHERE)
lower_builtin(where, types.Boolean, types.Float, types.Float)(_plain_where)


def any_lane(condition: Any) -> bool:
    """Whether a condition holds in some lane."""
    return bool(condition)


def lane_sum(value: Any) -> Any:
    """The sum over the lanes."""


def ramp(value: Any) -> Any:
    """`value` plus the number of each lane, from 0."""


def _sum(builder: Any, value: Any) -> Any:
    prototype = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), _VECTOR])
    function = cgutils.get_or_insert_function(
        builder.module, prototype, f"llvm.vector.reduce.fadd.v{WIDTH}f64"
    )
    return builder.call(function, [ir.DoubleType()(0), value], fastmath=["reassoc"])


_define(lane_sum, 1, _sum, types.float64)
type_callable(ramp)(lambda _: lambda value: LANES(LANES))
lower_builtin(ramp, _Lanes)(
    lambda _, builder, __, values: builder.fadd(values[0], _VECTOR(list(range(WIDTH))))
)


def _exponent(value: Any) -> Any:
    """floor(log2(value))."""


def _power_of_two(exponent: Any) -> Any:
    """2^exponent, for a whole exponent."""


def _any(builder: Any, condition: Any) -> Any:
    mask = ir.IntType(WIDTH)
    return builder.icmp_unsigned("!=", builder.bitcast(_nonzero(builder, condition), mask), mask(0))


_define(any_lane, 1, _any, types.boolean)
type_callable(any_lane)(lambda _: lambda a: types.boolean(a) if a == types.boolean else None)
lower_builtin(any_lane, types.Boolean)(lambda _, __, ___, values: values[0])
# Added to 2^52, a whole number fills the lowest bits. Vector units before AVX-512 have no such conversion.
_WHOLE = 2.0**52


def _generate_exponent(builder: Any, value: Any) -> Any:
    bits = builder.or_(builder.lshr(builder.bitcast(value, _BITS), _BITS(52)), _BITS(0x433 << 52))
    return builder.fsub(builder.bitcast(bits, _VECTOR), _VECTOR(_WHOLE + 1023))


def _generate_power(builder: Any, exponent: Any) -> Any:
    bits = builder.bitcast(builder.fadd(exponent, _VECTOR(_WHOLE + 1023)), _BITS)
    return builder.bitcast(builder.shl(bits, _BITS(52)), _VECTOR)


_define(_exponent, 1, _generate_exponent)
_define(_power_of_two, 1, _generate_power)

_LN2_HIGH = float.fromhex("0x1.62e42fp-1")  # so short that its multiples are exact
_LN2_LOW = math.log(2) - _LN2_HIGH


def _exp(x: Any) -> Any:
    """2^n e^r with |r| < 0.35, and e^r from its series."""
    bounded = min(max(x, -708.0), 709.0)
    n = math.floor(bounded * (1 / math.log(2)) + 0.5)
    r, series = bounded - n * _LN2_HIGH - n * _LN2_LOW, 1.0
    for order in range(13, 0, -1):
        series = 1 + series * (r * (1 / order))
    return where(x < -708.0, 0.0, series * _power_of_two(n))


def _log(x: Any) -> Any:
    """n ln 2 + ln m with m within √2 of 1, and ln m = 2 atanh((m - 1) / (m + 1)) from its series."""
    n = _exponent(x * math.sqrt(2))
    m = x * _power_of_two(0 - n)
    z, series = (m - 1) / (m + 1), 0.0
    for order in range(21, 0, -2):
        series = 2 / order + series * (z * z)
    return where(x > 0, n * math.log(2) + z * series, -math.inf)


def _log1p(x: Any) -> Any:
    return math.log(1 + x)


def _implement(function: Any, implementation: Any) -> None:
    implementation.__annotations__ = {}  # numba compares the two signatures
    overload(function, jit_options={"error_model": "numpy"})(lambda x: implementation if x == LANES else None)


for _function, _implementation in (math.exp, _exp), (math.log, _log), (math.log1p, _log1p):
    _implement(_function, _implementation)


def _from_bits(_: Any, bits: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        own = _BITS([1 << lane for lane in range(WIDTH)])
        chosen = builder.and_(spread(builder, builder.zext(values[0], ir.IntType(64))), own)
        return _ones(builder, builder.icmp_unsigned("==", chosen, own))

    return LANES(types.uint32), generate


from_bits = intrinsic(_from_bits)
"""Each bit of a number in its own lane, from the lowest."""


def _reinterpreted(element: Any, count: Callable[[Any, Any], Any]) -> Any:
    def typed(_: Any, array: Any) -> Any:
        result = types.Array(element, 1, "C", aligned=element != LANES)

        def generate(context: Any, builder: Any, __: Any, values: Any) -> Any:
            old, new = (
                context.make_array(array)(context, builder, values[0]),
                context.make_array(result)(context, builder),
            )
            size = context.get_constant(types.intp, 8 * WIDTH if element == LANES else 8)
            data, shape = builder.bitcast(old.data, new.data.type), [count(builder, old.nitems)]
            populate_array(new, data=data, shape=shape, strides=[size], itemsize=size, meminfo=None)
            return new._getvalue()

        return result(array), generate

    return intrinsic(typed)


as_lanes = _reinterpreted(LANES, lambda builder, count: builder.udiv(count, count.type(WIDTH)))
"""A contiguous array of floats, seen as an array of lanes."""

as_floats = _reinterpreted(types.float64, lambda builder, count: builder.mul(count, count.type(WIDTH)))
"""An array of lanes, seen as an array of floats."""


@view
def lanes_at(numbers: Any, start: Any) -> Any:
    """The WIDTH numbers from `start` on, as an array that holds one value in lanes."""
    return as_lanes(window(numbers, start, WIDTH))


def _take(_: Any, numbers: Any, start: Any, places: Any) -> Any:
    def generate(context: Any, builder: Any, __: Any, values: Any) -> Any:
        first = builder.gep(context.make_array(numbers)(context, builder, values[0]).data, [values[1]])
        lanes = cgutils.alloca_once_value(builder, values[2])
        builder.call(_gather(builder.module), [first, builder.bitcast(lanes, first.type)])
        return builder.load(lanes)

    return LANES(numbers, types.int64, LANES), generate


def _gather(module: Any) -> Any:
    """A function that replaces each lane by the number at that place. Inlined, it would be run speculatively."""
    pointer, word = ir.DoubleType().as_pointer(), ir.IntType(64)
    function = cgutils.get_or_insert_function(
        module, ir.FunctionType(ir.VoidType(), [pointer] * 2), "factorgraph_gather"
    )
    if function.is_declaration:
        function.linkage = "internal"
        function.attributes.add("noinline")
        builder, (numbers, lanes) = ir.IRBuilder(function.append_basic_block()), function.args
        with cgutils.for_range(builder, word(WIDTH)) as loop:
            lane = builder.gep(lanes, [loop.index])
            builder.store(
                builder.load(builder.gep(numbers, [builder.fptosi(builder.load(lane), word)])), lane
            )
        builder.ret_void()
    return function


take = intrinsic(_take)
"""`take(numbers, start, places)` has numbers[start + place] in each lane."""


@inline
def select(array: Any, start: int, stride: int, index: Any, count: int) -> Any:
    """array[start + index · stride] in each lane, for an index below `count`."""
    result = array[np.uint64(start)]
    for candidate in range(1, count):
        result = where(index == candidate, array[np.uint64(start + candidate * stride)], result)
    return result


@inline
def look_up(numbers: Any, start: int, stride: int, index: Any, count: int) -> Any:
    if count == 1:
        return numbers[np.uint64(start)]
    if count == 2:
        return select(numbers, start, stride, index, 2)
    return (
        select(numbers, start, stride, index, count) if count <= 8 else take(numbers, start, index * stride)
    )


def either(pair: Any, second: Any) -> Any:
    """pair[second], for 0 or 1. On one number `where` would be a branch, which the processor can't foresee."""


def _compiled_either(pair, second):  # type: ignore[no-untyped-def]  # numba compares the two signatures
    if second == LANES:
        return lambda pair, second: where(second, pair[1], pair[0])
    return lambda pair, second: pair[np.uint64(second)]


overload(either, jit_options={"forceinline": True, "_nrt": False})(_compiled_either)
