"""Tells from a table's first lines how it was saved: its separator, its title and its header."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from factorgraph.errors import InputError

SAMPLE = 200
NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|[-+−]")


class SheetLayout(NamedTuple):
    separator: str
    width: int
    header: list[str] | None
    first: int  # the number of lines above the rows
    passed: list[tuple[int, list[str]]]  # the titles and the header that were guessed, by line


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def fields_of(line: str, separator: str) -> list[str]:
    line = line.strip().replace("\t", " ") if separator == " " else line
    try:
        fields = [
            field.strip()
            for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        ]
    except csv.Error as error:
        raise InputError(f"the line that starts {line[:20]!r} is no row of a table: {error}") from None
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _separator(lines: Sequence[str]) -> str:
    """The one that splits most lines into equally many columns."""
    later = lines[len(lines) // 2 :]
    if all(re.fullmatch(r"\s*[^\s,;]+ +[^\s,;]+ +[-+−]?\d+(,\d+)?\s*", line) for line in later):
        return " "
    widths = {
        separator: np.bincount([len(fields_of(line, separator)) for line in lines]) for separator in "\t;|, "
    }
    if widths[best := max(widths, key=lambda separator: widths[separator][2:].max(initial=0))][2:].any():
        return best
    raise InputError(f"no separator splits lines such as {later[0][:40]!r} into columns")


def _has_heading(fields: list[str], headings: set[str]) -> bool:
    """Single letters may well be names, so they count only if all the fields are headings."""
    keys = [heading_key(field) for field in fields if field]
    known = [key for key in keys if key in headings]
    return any(len(key) > 1 for key in known) or (len(known) == len(keys) and len(keys) > 1)


def _is_words(fields: list[str]) -> bool:
    return not any(map(NUMBER.fullmatch, fields))


def _is_title(fields: list[str], below: list[str], width: int, headings: set[str]) -> bool:
    """Words that don't fill the table's width, or that stand above a header."""
    if not fields or NUMBER.fullmatch(fields[0]):
        return not fields
    too_wide = len(fields) > width and not _has_heading(fields, headings)
    return len(fields) < width or too_wide or (_has_heading(below, headings) and _is_words(below))


def find_layout(data: bytes, headings: set[str], header: bool | None) -> SheetLayout:
    """Unless `header` says, a first row of words is one if it has some of the `headings`, or stands above a number."""
    lines = enumerate((line.decode().rstrip("\n") for line in io.BytesIO(data)), 1)
    head = list(islice(((at, line) for at, line in lines if line.strip(' \t,;|"')), SAMPLE))
    comments = {at: line.lstrip()[1:] for at, line in head if line.lstrip().startswith(("#", "%"))}
    if comments.get(1, "").startswith("%MatrixMarket"):
        raise InputError(
            "it is a MatrixMarket file: read it with scipy.io.mmread, and pass that to fg.FactorGraph.ising"
        )
    if not (head := [(at, line) for at, line in head if at not in comments]):
        raise InputError("the file holds no rows")
    separator = _separator([line for _, line in head])
    rows, passed = [(at, fields_of(line, separator)) for at, line in head], []
    width = int(np.bincount([len(fields) for _, fields in rows[len(rows) // 2 :]]).argmax())
    while len(rows) > 1 and _is_title(rows[0][1], rows[1][1], width, set() if header is False else headings):
        passed.append(rows.pop(0))
    (at, top), below = rows[0], rows[1][1] if len(rows) > 1 else []
    width = max(width, len(top))
    if header or (
        header is None and _is_words(top) and (_has_heading(top, headings) or not _is_words(below))
    ):
        sure = header or (len(top) > 2 and all(heading_key(each) in headings for each in top))
        return SheetLayout(separator, width, top, at, passed + [(at, top)] * (not sure))
    above = fields_of(comments.get(at - 1, ""), separator)
    named = len(above) == width and all(heading_key(each) in headings for each in above)
    return SheetLayout(separator, width, above if named else None, at - 1, passed)
