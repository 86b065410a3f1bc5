"""Reads tables of text as people save them: with empty rows, comments, decimal commas and stray spaces."""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from factorgraph.arrays import Array
from factorgraph.errors import InputError
from factorgraph.io.scanning import scan_table
from factorgraph.io.sheet_layout import NUMBER, fields_of, find_layout, heading_key
from factorgraph.io.sheet_writing import FORMULA

_COMMENT = re.compile(rb"(?m)^[ \t]*[#%].*")
_WHOLE = re.compile(r"(0|-?[1-9]\d{0,17})(\.0+)?")


class Sheet:
    """A table's `columns`, the `lines` that its rows are on, and its `header` if it has one."""

    def __init__(self, data: bytes, headings: set[str], header: bool | None = None) -> None:
        import pandas as pd

        self.layout = layout = find_layout(data, headings, header)
        self.header, self._guessed = layout.header, header is None and layout.header is None
        end = len(data) - len(data[-999:]) + len(data[-999:].rstrip(b"\n")) + 1
        start = sum(map(len, islice(io.BytesIO(data), layout.first)))
        self._text = memoryview(data)[start:end]
        if (
            end - start > 2**20
            and (tidy := scan_table(data, start, end, layout.separator, layout.width)) is not None
        ):
            self.lines: Array = np.arange(layout.first + 1, layout.first + 1 + len(tidy))
            self.columns: list[Any] = [pd.Series(column, copy=False) for column in tidy.T]
        else:
            self._read_as_text()
        while len(self.columns) > 1 and self.columns[0].isna().all():  # the table starts further right
            self.columns.pop(0)
            self.header = self.header and self.header[1:]

    @cached_property
    def _body(self) -> bytes:
        return bytes(self._text)

    def _read_as_text(self) -> None:
        import pandas as pd

        separator, width, _, skipped, _ = self.layout
        body = _COMMENT.sub(b"", self._body) if b"#" in self._body or b"%" in self._body else self._body
        if not re.search(rb"\S", body):
            raise InputError("the file holds no rows below its header")
        first = next(csv.reader([io.BytesIO(body).readline().decode()], delimiter=separator), [])
        options: Any = {
            "sep": r"\s+" if separator == " " else separator,
            "names": range(max(width + 1, len(first))),
        }
        options |= {
            "keep_default_na": False,
            "na_values": [""],
            "skip_blank_lines": False,
            "skipinitialspace": True,
        }
        try:
            table = pd.read_csv(io.BytesIO(body), header=None, dtype=object, index_col=False, **options)
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            reason = re.sub(
                r"(line|row) (\d+)", lambda at: f"line {int(at[2]) + skipped + (at[1] == 'row')}", str(error)
            )
            raise InputError(reason.removeprefix("Error tokenizing data. C error: ").strip()) from None
        if separator != " " and (b" " in body or b"\t" in body or not body.isascii()):
            table = table.apply(lambda cells: cells.str.strip() if cells.notna().any() else cells).replace(
                "", None
            )
        table = table.dropna(how="all")
        self.lines = table.index.to_numpy() + skipped + 1
        for extra in table.columns[width:]:
            if (filled := table[extra].notna().to_numpy()).any():
                raise InputError(
                    f"line {self.lines[filled][0]} has more than the {width} columns of the others"
                )
        if not len(table):
            raise InputError("the file holds no rows below its header")
        self.columns = [table[each] for each in range(width)]

    def find(self, headings: set[str]) -> list[int]:
        """The columns that have one of these headings."""
        return [index for index, name in enumerate(self.header or []) if heading_key(name) in headings]

    def _filled(self, index: int, what: str) -> Any:
        if (empty := self.columns[index].isna().to_numpy()).any():
            raise InputError(f"line {self.lines[empty][0]} has no {what}")
        return self.columns[index]

    def names(self, indices: Sequence[int], what: str) -> Array:
        """(rows, columns): whole numbers if all are written plainly as such, and else text."""
        import pandas as pd

        cells = np.column_stack([self._filled(index, what) for index in indices])
        if cells.dtype != object:
            if (broken := cells != (whole := cells.astype(np.int64))).any():
                raise InputError(
                    f"line {self.lines[broken.any(axis=1)][0]} has {cells[broken][0]} as a {what}"
                )
            return whole
        codes, distinct = pd.factorize(cells.ravel())
        if all(map(_WHOLE.fullmatch, distinct)):
            return np.array([int(name.partition(".")[0]) for name in distinct])[codes].reshape(cells.shape)
        if not self.header and all(map(NUMBER.fullmatch, distinct)) and not all(map(str.isdigit, distinct)):
            odd = next(name for name in distinct if not _WHOLE.fullmatch(name))
            raise InputError(
                f"line {self.lines[(cells == odd).any(axis=1)][0]} has {odd} as a {what}: add a header if it is one"
            )
        plain = [
            unicodedata.normalize("NFC", name[1:] if re.match(f"'{FORMULA}", name) else name)
            for name in distinct
        ]
        _warn_of_near_twins(plain)
        return np.array(plain, object)[codes].reshape(cells.shape)

    def confirm_layout(self, nodes: Array) -> None:
        """Hold the guesses of what is no row against the `nodes` (rows, 2) of the rows."""
        if nodes.dtype != object:
            return
        known, unsure = set(nodes[1:].ravel()), []
        for line, fields in self.layout.passed:
            if 1 < len(fields) <= self.layout.width and {*known, *nodes[0]} & set(fields[:2]):
                if len(fields) < self.layout.width:
                    raise InputError(
                        f"line {line} has {len(fields)} columns, and the others have {self.layout.width}"
                    )
                unsure.append(line)
        numbered = (
            len(nodes) > 1 and all(map(NUMBER.fullmatch, known)) and not all(map(NUMBER.fullmatch, nodes[0]))
        )
        strangers = len(nodes) > 1 and len(self.columns) == 2 and not known & set(nodes[0])
        if unsure := unsure + [self.lines[0]] * (self._guessed and (numbered or strangers)):
            raise InputError(f"line {unsure[0]} may be a header or a row: set header to true or false")
        if any(str(name).startswith(("#", "%")) for name in self.columns[1]):
            for found in _COMMENT.finditer(self._body):
                if len(fields_of(found[0].decode(), self.layout.separator)) == self.layout.width:
                    line = self.layout.first + 1 + self._body.count(b"\n", 0, found.start())
                    raise InputError(
                        f"line {line} may be a comment or a row: put a name that starts with # or % in quotes"
                    )

    def numbers(self, index: int, what: str) -> Array:
        """A lone sign counts as ±1."""
        import pandas as pd

        column = self._filled(index, what)
        codes, distinct = pd.factorize(column) if column.dtype == object else (None, column)
        if codes is None:
            values = column.to_numpy(float)
        else:
            commas = [text for text in distinct if "," in text and NUMBER.fullmatch(text)]
            grouped = self.layout.separator != ";" and all(
                re.fullmatch(r"[-+−]?[1-9]\d{0,2},\d{3}", text) for text in commas
            )
            if commas and (grouped or any("." in text for text in distinct)):
                line = self.lines[(column == commas[0]).to_numpy()][0]
                raise InputError(
                    f"line {line} has {commas[0]!r}, whose comma may mark decimals or thousands: use points"
                )
            plain = (
                re.sub(r"^([-+])$", r"\g<1>1", text.replace("−", "-").replace(",", ".")) for text in distinct
            )
            values = np.array([float(text) if NUMBER.fullmatch(text) else np.nan for text in plain])[codes]
        if not (finite := np.isfinite(values)).all():
            raise InputError(
                f"line {self.lines[~finite][0]} has {column.iloc[finite.argmin()]!r} in place of a {what}"
            )
        return np.asarray(values)


def _warn_of_near_twins(names: list[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        likeness = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if (other := seen.setdefault(likeness.lstrip("0") if likeness.isdigit() else likeness, name)) != name:
            warnings.warn(f"{other!r} and {name!r} are taken as two different names", stacklevel=2)
            return
