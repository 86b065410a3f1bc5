"""Tables of text as people save them: any separator, a title, a header or none, empty rows, decimal commas."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from factorgraph.arrays import Array
from factorgraph.errors import InputError
from factorgraph.io.scanning import scan_table

SAMPLE = 200
"""The layout is told from this many lines."""

_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|[-+−]")
_FORMULA = r"'*[=+\-@\t\r#%]"


def as_text(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula, and a reader from skipping it."""
    risky = isinstance(value, str) and re.match(_FORMULA, value) and not re.fullmatch(r"-\d+", value)
    return f"'{value}" if risky else value


def write_sheet(columns: Any, separator: str = ",") -> Iterator[bytes]:
    """From a dict of columns or a pandas table."""
    import pandas as pd

    table = pd.DataFrame(columns).rename(columns=as_text)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map(as_text)
    yield table.to_csv(index=False, sep=separator, lineterminator="\n").encode()


def _fields(line: str, separator: str) -> list[str]:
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
        separator: np.bincount([len(_fields(line, separator)) for line in lines]) for separator in "\t;|, "
    }
    if widths[best := max(widths, key=lambda separator: widths[separator][2:].max(initial=0))][2:].any():
        return best
    raise InputError(f"no separator splits lines such as {later[0][:40]!r} into columns")


class Sheet:
    """A table's `columns`, the `lines` that its rows are on, and its `header` if it has one.

    A first row is a header if it holds no number, and either has one of the `headings` or stands above a number.
    """

    def __init__(self, data: bytes, headings: set[str], header: bool | None = None) -> None:
        lines = enumerate(line.decode().rstrip("\n") for line in io.BytesIO(data))
        head = list(islice(((at, line) for at, line in lines if line.strip(' \t,;|"')), SAMPLE))
        comments = [(at, line.lstrip()[1:]) for at, line in head if line.lstrip()[0] in "#%"]
        head = [(at, line) for at, line in head if line.lstrip()[0] not in "#%"]
        if not head:
            raise InputError("the file holds no rows")
        self.separator = _separator([line for _, line in head])
        rows = [(at, _fields(line, self.separator)) for at, line in head]
        width = int(np.bincount([len(fields) for _, fields in rows[len(rows) // 2 :]]).argmax())
        while len(rows) > 1 and _is_title(rows[0][1], rows[1][1], width, headings):
            rows.pop(0)
        (first, top), words = rows[0], not any(map(_NUMBER.fullmatch, rows[0][1]))
        above_numbers = len(rows) > 1 and any(map(_NUMBER.fullmatch, rows[1][1][:2]))
        sure = words and (_has_heading(top, headings) or above_numbers)
        self.header: list[str] | None = top if header or (header is None and sure) else None
        self._read(data, first + bool(self.header), max(width, len(top)))
        if header is None and words and not sure:
            self._settle_first_row(top)
        above = [_fields(line, self.separator) for at, line in comments if at == first - 1]
        if (
            not self.header
            and above
            and len(above[0]) == width
            and all(_key(each) in headings for each in above[0])
        ):
            self.header = above[0]

    def _read(self, data: bytes, skipped: int, width: int) -> None:
        import pandas as pd

        body = data[sum(map(len, islice(io.BytesIO(data), skipped))) :]
        if len(body) > 2**20 and (tidy := scan_table(body, self.separator, width)) is not None:
            self.lines: Array = np.arange(skipped + 1, skipped + 1 + len(tidy))
            self.columns = [pd.Series(column, copy=False) for column in tidy.T]
            return
        if (b"#" in body or b"%" in body) and re.search(comment := rb"(?m)^[ \t]*[#%].*", body):
            body = re.sub(comment, b"", body)
        if not re.search(rb"\S", body):
            raise InputError("the file holds no rows below its header")
        blank = self.separator == " "
        options: Any = {"sep": r"\s+" if blank else self.separator, "skipinitialspace": True, "header": None}
        options |= {
            "keep_default_na": False,
            "na_values": [""],
            "skip_blank_lines": False,
            "low_memory": False,
        }
        first = io.BytesIO(body).readline().decode()
        options["names"] = range(
            max(width + blank, 0 if blank else len(next(csv.reader([first], delimiter=self.separator), [])))
        )
        try:
            table = pd.read_csv(io.BytesIO(body), index_col=False, **options)
            exact = [
                each.dtype.kind == "i" or (each.dtype.kind == "f" and not each.abs().max() > 2**53)
                for _, each in table.items()
            ]
            if not all(exact):
                table = pd.read_csv(io.BytesIO(body), dtype=object, index_col=False, **options)
                table = table.apply(
                    lambda column: column.str.strip() if column.notna().any() else column
                ).replace("", None)
        except (pd.errors.ParserError, pd.errors.ParserWarning, OverflowError) as error:
            reason = re.sub(
                r"(line|row) (\d+)", lambda at: f"line {int(at[2]) + skipped + (at[1] == 'row')}", str(error)
            )
            raise InputError(reason.removeprefix("Error tokenizing data. C error: ").strip()) from None
        if table[0].hasnans:
            table = table.dropna(how="all")
        self.lines = table.index.to_numpy() + skipped + 1
        for extra in table.columns[width:]:
            if (filled := table[extra].notna().to_numpy()).any():
                raise InputError(
                    f"line {self.lines[filled][0]} has more than the {width} columns of the others"
                )
        self.columns = [table[each] for each in range(width)]
        while len(self.columns) > 1 and self.columns[0].isna().all():  # the table starts further right
            self.columns.pop(0)
            self.header = self.header and self.header[1:]

    def _settle_first_row(self, top: list[str]) -> None:
        """A row of words is data if one of them occurs again, and a header if it stands above numbers."""
        if any((column.iloc[1:].isin(top[:2])).any() for column in self.columns[:2]) or len(self.lines) == 1:
            return
        if not _NUMBER.fullmatch(str(self.columns[-1].iloc[1])):
            raise InputError(f"line {self.lines[0]} may be a header or a row: set header to true or false")
        self.header, self.lines, self.columns = (
            top,
            self.lines[1:],
            [column.iloc[1:] for column in self.columns],
        )

    def find(self, headings: set[str]) -> list[int]:
        """The columns that have one of these headings."""
        return [index for index, name in enumerate(self.header or []) if _key(name) in headings]

    def _filled(self, index: int, what: str) -> Any:
        if (empty := self.columns[index].isna().to_numpy()).any():
            raise InputError(f"line {self.lines[empty][0]} has no {what}")
        return self.columns[index]

    def names(self, indices: Sequence[int], what: str) -> Array:
        """(rows, columns): whole numbers if all are written as such, and else text."""
        import pandas as pd

        cells = np.column_stack([self._filled(index, what) for index in indices])
        if cells.dtype == object:
            codes, distinct = pd.factorize(cells.ravel())
            if all(re.fullmatch(r"[-+]?\d{1,18}(\.0*)?", name) for name in distinct):
                return np.array([int(name.split(".")[0]) for name in distinct])[codes].reshape(cells.shape)
            plain = [name[1:] if re.match(f"'{_FORMULA}", name) else name for name in distinct]
            return np.array(plain, object)[codes].reshape(cells.shape)
        if (broken := cells != (whole := cells.astype(np.int64, copy=False))).any():
            raise InputError(f"line {self.lines[broken.any(axis=1)][0]} has {cells[broken][0]} as a {what}")
        return whole

    def numbers(self, index: int, what: str) -> Array:
        """A lone sign counts as ±1."""
        import pandas as pd

        column = self._filled(index, what)
        codes, distinct = pd.factorize(column) if column.dtype == object else (None, column)
        if codes is None:
            values = column.to_numpy(float)
        else:
            commas = [text for text in distinct if "," in text and _NUMBER.fullmatch(text)]
            grouped = self.separator != ";" and all(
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
            values = np.array([float(text) if _NUMBER.fullmatch(text) else np.nan for text in plain])[codes]
        if not (finite := np.isfinite(values)).all():
            raise InputError(
                f"line {self.lines[~finite][0]} has {column.iloc[finite.argmin()]!r} in place of a {what}"
            )
        return np.asarray(values)


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _has_heading(fields: list[str], headings: set[str]) -> bool:
    """Single letters may well be names, so they count only if all the fields are headings."""
    keys = [_key(field) for field in fields if field]
    known = [key for key in keys if key in headings]
    return any(len(key) > 1 for key in known) or (len(known) == len(keys) and len(keys) > 1)


def _is_title(fields: list[str], below: list[str], width: int, headings: set[str]) -> bool:
    """Words that don't fill the table's width, or that stand above a header."""
    if not fields or _NUMBER.fullmatch(fields[0]):
        return not fields
    above_header = _has_heading(below, headings) and not any(map(_NUMBER.fullmatch, below))
    misfit = len(fields) != width and not (len(fields) > width and _has_heading(fields, headings))
    return above_header or (misfit and (len(fields) == 1 or not set(fields) & set(below)))
