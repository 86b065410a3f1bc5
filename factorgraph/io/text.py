"""Files as streams of numbers, with errors that name the line."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NoReturn

import numpy as np

from factorgraph.arrays import Array
from factorgraph.errors import InputError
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
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"byte {error.start} is not UTF-8 text: save the file as UTF-8") from None
    if "\0" in text:
        raise InputError("it holds zero bytes, so it is not UTF-8 text: save the file as UTF-8")
    return text.encode()


def without_comments(data: bytes, marks: bytes) -> bytes:
    """Empties the lines that start with one of `marks`, so that the others keep their numbers."""
    end = max(data.rfind(mark) for mark in (marks[each : each + 1] for each in range(len(marks))))
    end = data.find(b"\n", end) + 1 or len(data) if end >= 0 else 0
    return re.sub(rb"(?m)^[ \t]*[" + re.escape(marks) + rb"].*", b"", data[:end]) + data[end:]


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


class Numbers:
    """The numbers in `data`, between white space, and a `position` among them."""

    def __init__(self, data: bytes) -> None:
        self.data, self.position = data, 0
        others = data.translate(None, b"0123456789 \t\n")
        count = np.count_nonzero(self._firsts)
        self.values: Array = np.empty(0)
        with warnings.catch_warnings(action="ignore"):
            try:
                whole = not others.strip(b"-") and not re.search(rb"-(?!\d)", data if others else b"")
                self.values = (
                    np.fromstring(data, np.int64 if whole else float, sep=" ") if count else self.values
                )
                if whole and count and np.abs(self.values).max() > 2**62:
                    self.values = np.fromstring(data, float, sep=" ")
            except ValueError:
                pass
        if (
            len(self.values) != count
            or others.translate(None, b"+-.eE")
            or not np.isfinite(self.values).all()
        ):
            for index, token in enumerate(data.split()):
                if not (_NUMBER.fullmatch(token) and np.isfinite(float(token))):
                    self.fail(index, "a finite number")
            self.values = np.array(data.split(), float)

    @cached_property
    def _firsts(self) -> Array:
        """Which bytes start a token."""
        codes = np.frombuffer(b" " + self.data, np.uint8)
        blank = (codes == 32) | (codes - np.uint8(9) < 5)
        return np.asarray(blank[:-1] & ~blank[1:])

    def fail(self, index: int, wanted: str) -> NoReturn:
        offsets = np.flatnonzero(self._firsts)
        if index >= len(offsets):
            last = self.data.rstrip().count(b"\n") + 1
            raise InputError(f"the file ends at line {last}, before {wanted}")
        offset = int(offsets[index])
        line, token = self.data.count(b"\n", 0, offset) + 1, self.data[offset : offset + 40].split()[0]
        raise InputError(f"line {line} has {token.decode(errors='replace')!r} in place of {wanted}")

    def whole(self, places: Array, what: str, low: float = 0, high: float | Array = 2**62) -> Array:
        """The numbers at `places`, which must be whole and lie from `low` to `high`."""
        values = self.values[places]
        wrong = (values < low) | (values > high)
        if (wrong := wrong | (values != np.floor(values)) if values.dtype == float else wrong).any():
            top = np.broadcast_to(high, wrong.shape)[wrong][0]
            self.fail(int(places[wrong][0]), f"{what}, from {low:.0f}" + f" to {top:.0f}" * bool(top < 2**62))
        return np.asarray(values, np.int64)

    def take(self, count: int, what: str, low: float = 0, high: float | Array = 2**62) -> Array:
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
        self.position = _walk(self.values.astype(float, copy=False), self.position, np.array(strides), starts)
        if self.position < 0:
            self.fail(-1 - self.position, f"the length of a {what} that fits in the rest of the file")
        return starts

    def end(self) -> None:
        if self.position < len(self.values):
            self.fail(self.position, "the end of the file")


def lines_of(*columns: Array, before: str = "", after: str = "") -> Iterator[bytes]:
    """Columns of numbers (rows,) or (rows, k) as lines of text, with every digit that a float needs."""
    flat = [column for each in columns for column in (each.T if each.ndim == 2 else [each])]
    pattern = before + " ".join(["%r"] * len(flat)) + after + "\n"
    for first in range(0, len(columns[0]), 2**16):
        rows = zip(*(column[first : first + 2**16].tolist() for column in flat), strict=True)
        yield "".join([pattern % row for row in rows]).encode()
