"""Any solver over a grid of any model's parameters."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from factorgraph.errors import InputError
from factorgraph.frozen import check_number
from factorgraph.io.answers import flat
from factorgraph.io.archive import read_archive, write_archive
from factorgraph.io.stored import from_content
from factorgraph.io.text import PathLike, about
from factorgraph.progress import progress_bar
from factorgraph.studies.grids import Job, Point, chains
from factorgraph.studies.workers import Task, Workers
from factorgraph.threads import thread_count

if TYPE_CHECKING:
    import pandas as pd


class _Store:
    """A folder with one result per point, named by its key. A failure is recorded beside them, and tried again."""

    def __init__(self, folder: PathLike | None) -> None:
        self.folder, self.unsaved = None if folder is None else Path(folder), list[str]()
        if self.folder:
            with about(self.folder):
                self.folder.mkdir(parents=True, exist_ok=True)

    def get(self, point: Point) -> Any:
        with suppress(InputError):  # missing or damaged
            return read_archive(self.folder / f"{point.key}.npz", "result") if self.folder else None
        return None

    def put(self, point: Point, outcome: Any) -> None:
        if self.folder is None:
            return
        labels, failure = _plain(point.labels), self.folder / f"{point.key}.failed.npz"
        try:
            if isinstance(outcome, str):
                write_archive(failure, "failure", {"labels": labels, "error": outcome})
            else:
                write_archive(self.folder / f"{point.key}.npz", "result", outcome | {"labels": labels})
                failure.unlink(missing_ok=True)
        except (OSError, TypeError) as error:
            self.unsaved.append(str(error))


def _plain(labels: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value if isinstance(value, int | float | str | None) else repr(value)
        for name, value in labels.items()
    }


def _row(labels: Mapping[str, Any], outcome: Any) -> dict[str, Any]:
    """A figure that has the name of a parameter, such as q, gets the prefix "result."."""
    if isinstance(outcome, str):
        return _plain(labels) | {"converged": False, "error": outcome}
    figures = from_content(outcome).summary()
    return _plain(labels) | flat(
        {"result." * (name in labels) + name: value for name, value in figures.items()}
    )


def _table(rows: Iterable[Mapping[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame(list(rows))
    last = ["converged", "trouble", "doubts", "error"]
    table = table.reindex(columns=[*(name for name in table if name not in last), *last])
    return table.assign(**{name: table[name].astype(object).fillna("") for name in last[1:]})


def sweep(
    model: Any,
    grid: Mapping[str, Any],
    *,
    solver: Any = None,
    ansatz: Any = None,
    n: int | None = None,
    starts: Any = None,
    seeds: int | Iterable[int] | None = None,
    along: str | None = None,
    measure: Callable[..., Mapping[str, Any]] | None = None,
    store: PathLike | None = None,
    keep: bool = False,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> "pd.DataFrame":
    """A table with a row for each combination of the values in `grid`, the `starts` and the `seeds`.

    The keys of `grid` are parameters of the model, nested ones such as "graphs.degree", "n", "solver.<setting>" or
    "ansatz.<setting>". With `n` or a solver for one graph, each point draws an instance. `starts` is a list or a
    dict of them, and `seeds` a list or a count. Points continue from each other `along` one parameter, in the order
    given. `measure(result)`, or `measure(result, instance)`, returns more figures. `options` go to `solve`.

    Each point is saved in the folder `store`, with its messages if `keep`, and is not computed again. Points run
    in `workers` local processes, or on an `executor` of concurrent.futures or a dask.distributed Client. A point that
    fails has its `error` in the table.
    """
    if workers is not None:
        check_number("workers", workers, 1, 4096, whole=True)
    seeds = [getattr(solver, "seed", None) or 0] if seeds is None else seeds
    base = Job(model, solver, ansatz, n, None, 0, options, measure, keep or along is not None)
    lines, storage, rows = (
        chains(base, grid, starts, seeds, along),
        _Store(store),
        dict[int, dict[str, Any]](),
    )
    pool = Workers(executor, 1)

    def advance(chain: list[tuple[int, Point]], first: int, previous: Any, sound: bool) -> int:
        """Pass the points that are known, queue the next one, and return how many were passed.

        After a failure a chain is not `sound`: its points start cold, and so are not what their keys promise.
        """
        for place in range(first, len(chain)):
            number, point = chain[place]
            if (known := point.error or storage.get(point)) is None:
                pool.waiting.append(
                    Task((chain, place, sound), point.job, None if isinstance(previous, str) else previous)
                )
                return place - first
            rows[number], previous = _row(point.labels, known), known
        return len(chain) - first

    with progress_bar(progress, total=sum(map(len, lines)), unit=" points") as bar:
        bar(sum(advance(chain, 0, None, True) for chain in lines))
        pool.count = workers or max(1, min(thread_count(None), len(pool.waiting)))
        for (chain, place, sound), outcome in pool:
            number, point = chain[place]
            if sound:
                storage.put(point, outcome)
            rows[number] = _row(point.labels, outcome)
            bar(1 + advance(chain, place + 1, outcome, sound and not isinstance(outcome, str)))
    table = _table(rows[number] for number in sorted(rows))
    failed, flagged = table.error[table.error != ""], (table.trouble != "") | (table.doubts != "")
    for count, what in (
        (len(failed), f"failed, as the column 'error' tells: {' '.join(failed[:1])}"),
        (flagged.sum(), "are unconverged or in doubt, as the columns 'trouble' and 'doubts' tell"),
        (len(storage.unsaved), f"are in the table, but could not be stored: {' '.join(storage.unsaved[:1])}"),
    ):
        if count:
            warnings.warn(f"{count} of {len(table)} points {what}", stacklevel=2)
    return table


def load_sweep(store: PathLike) -> "pd.DataFrame":
    """Every point in a sweep's folder, of whatever run, with its model, solver and file. Damaged ones say so."""
    rows = []
    if not Path(store).is_dir():
        raise InputError(f"{store} is no folder")
    for path in sorted(Path(store).glob("*.npz")):
        try:
            content = read_archive(path, "failure" if path.stem.endswith(".failed") else "result")
            row = _row(content.get("labels", {}), content.get("error", content)) | content.get("origin", {})
        except InputError as error:
            row = _row({}, str(error))
        rows.append(row | {"file": path.name})
    return _table(rows)
