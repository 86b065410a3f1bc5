"""Progress bars, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def progress_bar(wanted: bool | None, **options: Any) -> Iterator[Callable[[int], Any]]:
    """A function to report steps to. By default a bar shows on a terminal or in a notebook, after two seconds."""
    if not (wanted or (wanted is None and (sys.stderr.isatty() or "ipykernel" in sys.modules))):
        yield lambda steps: None
        return
    from tqdm import tqdm

    with tqdm(delay=0 if wanted else 2, leave=False, **options) as bar:
        yield bar.update
