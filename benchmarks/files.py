"""Readers, on a million edges or factors."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import factorgraph as fg
from benchmarks.harness import benchmark, best, report
from factorgraph.models import KSAT, Colouring, Ising

MILLION = 10**6


@benchmark
def readers():
    """From a file to a graph, beside pandas.read_csv on the same numbers, three to a row"""
    signs, normal = (
        Ising(coupling=law, graphs=fg.RandomRegular(4)) for law in (fg.Choice([-1, 1]), fg.Normal())
    )
    cases = [
        *((ending, signs.draw(MILLION // 2, 0), {}) for ending in ("csv", "gset", "uai", "fg")),
        ("tsv", normal.draw(MILLION // 2, 0), {}),
        ("cnf", KSAT(k=3, alpha=4.0).draw(MILLION // 4, 0), {}),
        ("col", Colouring(q=3, graphs=fg.ErdosRenyi(4)).draw(MILLION // 2, 0), {"colours": 3}),
    ]
    with tempfile.TemporaryDirectory() as folder:
        for ending, graph, options in cases:
            fg.write(path := Path(folder) / f"graph.{ending}", graph)
            words = path.read_bytes().replace(b",", b" ").replace(b"\ne ", b" ").split()[4:]
            words = words[2:] if ending in ("csv", "tsv") else words
            rows = np.array(words[: len(words) // 3 * 3], object).reshape(-1, 3)
            (plain := Path(folder) / "plain.csv").write_bytes(b"\n".join(map(b",".join, rows)))
            ours = best(lambda path=path, options=options: fg.read(path, **options), 3)
            report(
                f".{ending}, {rows.size:,} numbers",
                ours,
                "s",
                pandas=best(lambda plain=plain: pd.read_csv(plain), 3),
            )
