"""The decorators behind all compiled code.

Compiled code allocates nothing, so it needs no reference counts: callers pass in scratch arrays.
"""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, is_jitted
from numba.np.arrayobj import populate_array

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True, "_nrt": False}

FEW_STATES = 0b111
"""A mask of bits, and so one less than a power of two."""


@cache
def _fingerprint(module: str) -> str:
    """A digest of a module's source, of each module whose compiled functions it imports, and of this folder."""
    namespace = vars(sys.modules[module])
    imported = {value.py_func.__module__ for value in namespace.values() if is_jitted(value)} - {module}
    digest = hashlib.sha256(Path(namespace["__file__"]).read_bytes() + _shared_source())
    digest.update("".join(map(_fingerprint, sorted(imported))).encode())
    return digest.hexdigest()[:10]


@cache
def _shared_source() -> bytes:
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    # numba notices edits to the function's own file only, but it files its cache under the qualified name.
    function.__qualname__ += "_" + _fingerprint(function.__module__)
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # nowhere to write a cache
        return cast(Function, numba.njit(nogil=True, **_OPTIONS)(function))


def inline(function: Function) -> Function:
    """Compile a function into the kernels that call it. Python itself must not call it."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def summing(function: Function) -> Function:
    """Like `inline`, for a loop whose sums may be taken in another order, as vector code needs."""
    options = _OPTIONS | {"fastmath": {"contract", "reassoc"}}
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **options)(function))


def view(function: Function) -> Function:
    """Like `inline`, for a short function that returns part of an array, which numba allows no call to do here."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def _window(_: Any, array: Any, start: Any, length: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole, part = (
            context.make_array(array)(context, builder, arguments[0]),
            context.make_array(array)(context, builder),
        )
        data, size = builder.gep(whole.data, [arguments[1]]), whole.itemsize
        populate_array(part, data=data, shape=[arguments[2]], strides=[size], itemsize=size, meminfo=None)
        return part._getvalue()

    return array(array, numba.int64, numba.int64), generate


window = intrinsic(_window)
"""`window(array, start, length)` is a slice of a flat, contiguous array, without a slice's costly tests of range."""


def _known_or(_: Any, width: Any, states: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given = arguments[1]
        if isinstance(width, numba.types.Boolean):
            return builder.and_(given, given.type(FEW_STATES))
        return given.type(len(width)) if isinstance(width, numba.types.UniTuple) else given

    return numba.int64(width, numba.int64), generate


known_or = intrinsic(_known_or)
"""`known_or(width, states)` is a constant, the length of `width`, if that is a tuple, and else `states`.

A loop unrolls only if the function that it is written in knows its length, so `width` is passed all the way down.
A `width` of True promises at most FEW_STATES, which spares a loop the prologue of vector code.
"""


def _registers(_: Any, width: Any, scratch: Any, states: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(scratch)(context, builder, arguments[1])
        data, size = array.data, arguments[2].type(8)
        if isinstance(width, numba.types.UniTuple):
            data = builder.bitcast(
                cgutils.alloca_once(builder, ir.ArrayType(ir.DoubleType(), len(width))), data.type
            )
        populate_array(array, data=data, shape=[arguments[2]], strides=[size], itemsize=size, meminfo=None)
        return array._getvalue()

    return scratch(width, scratch, numba.int64), generate


registers = intrinsic(_registers)
"""`registers(width, scratch, states)` is room for `states` floats: on the stack if `width` is a tuple of as many."""


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(2), word(1)])  # to read; second-level cache; data

    return numba.void(array, numba.int64), generate


prefetch = intrinsic(_prefetch)
"""`prefetch(array, index)` asks the processor to start loading an element that is needed soon."""
