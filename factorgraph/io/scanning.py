"""Turns text into numbers, on all cores. numpy's readers take several times as long as the rest of a load."""

from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from factorgraph.arrays import Array, read_only
from factorgraph.kernels.jit import inline, kernel, window
from factorgraph.threads import in_parallel, thread_count

REACH = 280
"""Powers of ten up to this size are tabulated. Python reads the rare number beyond."""


def _fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    return types.float64(*[types.float64] * 3), lambda _, builder, __, values: builder.fma(*values)


_fused = intrinsic(_fma)
"""a · b + c, rounded once."""


@cache
def _powers() -> Array:
    """Each power of ten as the sum of two floats."""
    exact = [Fraction(10) ** power for power in range(-REACH, REACH + 1)]
    return np.array([(float(each), float(each - Fraction(float(each)))) for each in exact]).ravel()


@inline
def _digit(codes: Array, at: Any) -> Any:
    return np.uint64(codes[np.uint64(at)]) - np.uint64(48)


@inline
def _number(codes: Array, at: int, powers: Array) -> tuple[float, int]:
    """The value of the token that starts `at`, or NaN, and where it ends."""
    sign = 1 - 2 * (codes[np.uint64(at)] == 45)
    at += codes[np.uint64(at)] == 45 or codes[np.uint64(at)] == 43
    mantissa, power, first, limit = np.uint64(0), 0, at, np.uint64(9 * 10**17)
    while _digit(codes, at) < 10 and mantissa < limit:
        mantissa, at = mantissa * np.uint64(10) + _digit(codes, at), at + 1
    if codes[np.uint64(at)] <= 32 and at > first:
        return sign * np.float64(np.int64(mantissa)), at
    digits = at - first
    if codes[np.uint64(at)] == 46:
        at += 1
        while _digit(codes, at) < 10:
            if mantissa < limit:
                mantissa, power = mantissa * np.uint64(10) + _digit(codes, at), power - 1
            at, digits = at + 1, digits + 1
    if codes[np.uint64(at)] | 32 == 101:
        direction, exponent = -1 if codes[at + 1] == 45 else 1, 0
        at = first = at + 1 + (codes[at + 1] == 45 or codes[at + 1] == 43)
        while _digit(codes, at) < 10 and exponent < 9999:
            exponent, at = 10 * exponent + int(np.int64(_digit(codes, at))), at + 1
        power, digits = power + direction * exponent, digits * (at > first)
    if codes[np.uint64(at)] > 32 or not digits or abs(power) > REACH:
        while codes[np.uint64(at)] > 32:
            at += 1
        return np.nan, at
    high, scale = float(np.int64(mantissa)), window(powers, 2 * (power + REACH), 2)
    low = float(np.int64(mantissa) - np.int64(high))
    return sign * _fused(high, scale[0], high * scale[1] + low * scale[0]), at


@kernel
def _count(codes: Array) -> int:
    """The tokens in a text that ends with white space."""
    count = 0
    for at in range(len(codes) - 1):
        count += (codes[at] > 32) & (codes[at + 1] <= 32)
    return count


@inline
def _starts_badly(first: Any, second: Any) -> Any:
    """Whether a cell is empty, or a name such as 007."""
    return (first <= 32) | ((first == 48) & (second >= 48) & (second <= 57))


@kernel
def _blank_table(codes: Array, separator: int, width: int, blanked: Array) -> bool:
    """Whether each line has `width` tokens, with one separator and nothing else between them.

    `blanked` gets the text with spaces for separators.
    """
    wrong, column, mark = False, 0, np.uint8(separator)
    for at in range(len(codes)):  # it looks only at neighbours, and so is vector code
        blanked[at] = np.uint8(32) if codes[at] == mark else codes[at]
        wrong |= (codes[at] <= 32) & (codes[at] != mark) & (codes[at] != 10)
    for at in range(len(codes) - 2):
        wrong |= (blanked[at] <= 32) & _starts_badly(blanked[at + 1], blanked[at + 2])
    for code in codes:
        column += (code == mark) - (code == 10) * (width - 1)
        wrong |= (code == 10) & (column != 0)
    if len(codes):
        wrong |= _starts_badly(blanked[0], blanked[min(1, len(codes) - 1)])
        wrong |= blanked[max(0, len(codes) - 2)] <= 32
    return not wrong


@kernel
def _scan(codes: Array, powers: Array, values: Array) -> None:
    at = 0
    for index in range(len(values)):
        while codes[np.uint64(at)] <= 32:
            at += 1
        values[index], at = _number(codes, at, powers)


def _pieces(data: bytes, start: int = 0, end: int | None = None) -> list[Array]:
    """Whole lines of `data[start:end]` for each thread."""
    data = data if data.endswith(b"\n") else data + b"\n"
    codes = np.frombuffer(data, np.uint8)[start:end]
    parts = min(thread_count(None), 1 + len(codes) // 2**18)
    return np.split(
        codes, [data.find(b"\n", start + len(codes) * part // parts) + 1 - start for part in range(1, parts)]
    )


def scan_table(data: bytes, start: int, end: int, separator: str, width: int) -> Array | None:
    """The numbers (rows, width), if the lines `data[start:end]` are nothing but a tidy table of them."""
    jobs = [(piece, np.empty_like(piece)) for piece in _pieces(data, start, end)]
    if not all(in_parallel(lambda job: _blank_table(job[0], ord(separator), width, job[1]), jobs)):
        return None
    values = _scan_pieces([read_only(blanked) for _, blanked in jobs])
    return values.reshape(-1, width) if values.min() > -(2**53) and values.max() < 2**53 else None


def scan(data: bytes) -> Array:
    """A float for each token between white space. It is NaN for one that is no plain number of a usual size."""
    return _scan_pieces(_pieces(data))


def _scan_pieces(pieces: list[Array]) -> Array:
    powers = _powers()
    counts = in_parallel(_count, pieces)
    values = np.empty(sum(counts))
    in_parallel(
        lambda job: _scan(job[0], powers, job[1]),
        list(zip(pieces, np.split(values, np.cumsum(counts)), strict=False)),
    )
    return values
