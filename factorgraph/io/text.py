"""Files as streams of numbers, with errors that name the line."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NoReturn

import numpy as np

from factorgraph.arrays import Array
from factorgraph.errors import InputError
from factorgraph.io.scanning import scan
from factorgraph.kernels.jit import kernel
from factorgraph.limits import require_memory

PathLike = str | os.PathLike[str]

_NUMBER = re.compile(rb"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


@contextmanager
def about(path: PathLike) -> Iterator[None]:
    """An error inside names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


def read_bytes(path: PathLike) -> bytes:
    """The file's UTF-8 text, with plain line ends."""
    require_memory(10.0 * Path(path).stat().st_size, f"reading {path}")
    data = Path(path).read_bytes()
    try:
        data = data if data.isascii() else data.decode("utf-8-sig").encode()
    except UnicodeDecodeError as error:
        raise InputError(f"byte {error.start} is not UTF-8 text: save the file as UTF-8") from None
    if b"\0" in data:
        raise InputError("it holds zero bytes, so it is not UTF-8 text: save the file as UTF-8")
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def without_comments(data: bytes, marks: bytes) -> bytes:
    """Empties the lines that start with one of `marks`, so that the others keep their numbers."""
    end = max(data.rfind(mark, 0, None if data.find(mark, 2**14) >= 0 else 2**14) for mark in marks)
    end = data.find(b"\n", end) + 1 or len(data) if end >= 0 else 0
    return (
        re.sub(rb"(?m)^[ \t]*[" + re.escape(marks) + rb"].*", b"", data[:end]) + data[end:] if end else data
    )


@kernel
def _walk(values: Array, position: int, strides: Array, starts: Array) -> int:
    """Fill `starts` (records, fields), and return where they end, or minus one less where they fail."""
    for record in range(len(starts)):
        for field in range(len(strides)):
            if position >= len(values):
                return -1 - position
            length = values[position]
            if not (0 <= length * strides[field] < len(values) - position and length == int(length)):
                return -1 - position
            starts[record, field], position = position, position + 1 + int(length) * strides[field]
    return position


@kernel
def _convert(values: Array, places: Array, low: int, high: int, found: Array) -> int:
    """Fill `found`, and return the first that is out of range or not whole, or -1."""
    for each in range(len(places)):
        value = values[np.uint64(places[each])]
        if not (low <= value <= high and value == np.int64(value)):
            return each
        found[each] = np.int64(value)
    return -1


class Numbers:
    """The numbers in `data`, between white space, and a `position` among them."""

    def __init__(self, data: bytes) -> None:
        self.data, self.position, self.values = data, 0, scan(data)
        for index in np.flatnonzero(np.isnan(self.values)).tolist():
            token = self._token(index)
            if not (_NUMBER.fullmatch(token) and np.isfinite(float(token))):
                self.fail(index, "a finite number")
            self.values[index] = float(token)

    @cached_property
    def _spans(self) -> Array:
        """Where each token starts and ends."""
        return np.flatnonzero(
            np.diff(np.frombuffer(self.data, np.uint8) > 32, prepend=False, append=False)
        ).reshape(-1, 2)

    def _token(self, index: int) -> bytes:
        return self.data[slice(*self._spans[index])]

    def fail(self, index: int, wanted: str) -> NoReturn:
        if index >= len(self.values):
            last = self.data.rstrip().count(b"\n") + 1
            raise InputError(f"the file ends at line {last}, before {wanted}")
        line = self.data.count(b"\n", 0, self._spans[index, 0]) + 1
        raise InputError(
            f"line {line} has {self._token(index)[:40].decode(errors='replace')!r} in place of {wanted}"
        )

    def whole(self, places: Array, what: str, low: int = 0, high: int = 2**53) -> Array:
        """The numbers at `places`, which must be whole and lie from `low` to `high`."""
        flat, found = places.ravel(), np.empty(places.shape, np.int32 if high < 2**31 else np.int64)
        if (wrong := _convert(self.values, flat, low, high, found.ravel())) >= 0:
            self.fail(int(flat[wrong]), f"{what}, from {low}" + f" to {high}" * (high < 2**53))
        return found

    def take(self, count: int, what: str, low: int = 0, high: int = 2**53) -> Array:
        """The next `count` whole numbers."""
        if count > len(self.values) - self.position:
            self.fail(len(self.values), what)
        self.position += count
        return self.whole(np.arange(self.position - count, self.position), what, low, high)

    def one(self, what: str, low: int = 0) -> int:
        return int(self.take(1, what, low)[0])

    def records(self, count: int, strides: tuple[int, ...], what: str) -> Array:
        """Where each field (count, fields) of the next records starts: a length, and `stride` times as many numbers."""
        if count > len(self.values) - self.position:
            self.fail(len(self.values), f"all {count:,} {what}s")
        starts = np.empty((count, len(strides)), np.int64)
        self.position = _walk(self.values, self.position, np.array(strides), starts)
        if self.position < 0:
            self.fail(-1 - self.position, f"the length of a {what} that fits in the rest of the file")
        return starts

    def end(self) -> None:
        if self.position < len(self.values):
            self.fail(self.position, "the end of the file")


def lines_of(*columns: Array, before: str = "", after: str = "") -> Iterator[bytes]:
    """Columns of numbers (rows,) or (rows, k) as lines of text, with every digit that a float needs."""
    flat = [column for each in columns for column in (each.T if each.ndim == 2 else [each])]
    pattern = before + " ".join(["%s"] * len(flat)) + after + "\n"
    for first in range(0, len(columns[0]), 2**16):
        rows = zip(*(column[first : first + 2**16].tolist() for column in flat), strict=True)
        yield "".join([pattern % row for row in rows]).encode()
