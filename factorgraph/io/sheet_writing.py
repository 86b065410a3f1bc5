"""Writes tables in which text stays text."""

import re
from collections.abc import Iterator
from typing import Any

FORMULA = r"'*[=+\-@\t\r#%]"


def as_text(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula, and a reader from skipping it."""
    risky = isinstance(value, str) and re.match(FORMULA, value) and not re.fullmatch(r"-\d+", value)
    return f"'{value}" if risky else value


def write_sheet(columns: Any, separator: str = ",") -> Iterator[bytes]:
    """From a dict of columns or a pandas table."""
    import pandas as pd

    table = pd.DataFrame(columns).rename(columns=as_text)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map(as_text)
    yield table.to_csv(index=False, sep=separator, lineterminator="\n").encode()
