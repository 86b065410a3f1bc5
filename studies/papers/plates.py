"""What the studies share: a table and its picture, and one look for all pictures."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from factorgraph.estimates import Estimate
from factorgraph.io import write
from factorgraph.io.answers import flat
from factorgraph.io.atomic import replacing

BLUE, ORANGE, GREEN, RED, PURPLE, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#8E5EA2", "#666666"
COLOURS = BLUE, ORANGE, GREEN, RED, PURPLE
STYLE: Any = {
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.markersize": 4,
    "errorbar.capsize": 1.5,
    "mathtext.fontset": "dejavusans",
}

Row = Mapping[str, Any]


class Study(NamedTuple):
    """`rows(full)` computes, in a quick or a full setting. `draw(table)` makes the picture, if there is one."""

    rows: Callable[[bool], Iterable[Row]]
    draw: Callable[[pd.DataFrame], Figure] | None

    def save(self, stem: str | Path, full: bool = False) -> pd.DataFrame:
        """Write `stem`.csv and `stem`.png, and return the table."""
        table = pd.DataFrame([flat(row) for row in self.rows(full)])
        write(f"{stem}.csv", table)
        self.save_picture(table, stem)
        return table

    def save_picture(self, table: pd.DataFrame, stem: str | Path) -> None:
        if self.draw:
            with matplotlib.rc_context(STYLE), replacing(f"{stem}.png") as file:
                self.draw(table).savefig(file, format="png", dpi=170)


def figures_of(result: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(result, name) for name in names}


def averages(samples: Sequence[Row]) -> dict[str, Estimate]:
    """The mean of each figure over independent instances."""
    columns = {name: np.array([sample[name] for sample in samples], float) for name in samples[0]}
    return {
        name: Estimate(values.mean(), values.std() / max(len(values) - 1, 1) ** 0.5)
        for name, values in columns.items()
    }


def panels(rows: int, columns: int, title: str | None = None) -> tuple[Figure, Any]:
    figure = Figure(figsize=(3.3 * columns, 2.8 * rows + 0.2), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False).ravel()
    for letter, each in zip("abcdefgh", axes, strict=False):
        each.set_title(f"({letter})", loc="left", fontweight="bold")
    if title:
        figure.suptitle(title)
    return figure, axes


def points(axes: Any, table: pd.DataFrame, x: str, y: str, style: str = "o", **options: Any) -> None:
    axes.errorbar(table[x], table[y], table.get(f"{y}_error"), fmt=style, **options)


@contextmanager
def labelled(axes: Any, x: str, y: str, **options: Any) -> Iterator[Any]:
    yield axes
    axes.set(xlabel=x, ylabel=y, **options)
    if axes.get_legend_handles_labels()[0]:
        axes.legend()
