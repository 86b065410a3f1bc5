"""Times the library beside its peers and beside loops written for one model: `python -m benchmarks [NAME ...]`."""

import argparse
import platform

from benchmarks import dense, ensemble, files, floors, harness, one_graph, structured, survey  # noqa: F401

# Importing a module registers its benchmarks.
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", help=f"any of {', '.join(harness.BENCHMARKS)}; by default all")
for peer in "pgmax", "graph-tool", "dwave":
    parser.add_argument(
        f"--{peer}", metavar="PYTHON", help=f"an interpreter that has {peer}; by default it is left out"
    )
options = parser.parse_args()
if unknown := set(options.names) - set(harness.BENCHMARKS):
    parser.error(f"there is no benchmark {unknown.pop()!r}")
harness.PEERS.update(pgmax=options.pgmax, graph_tool=options.graph_tool, dwave=options.dwave)
print(platform.platform(), "Python", platform.python_version())
for name in options.names or harness.BENCHMARKS:
    print(f"\n{name}: {harness.BENCHMARKS[name].__doc__}")
    harness.BENCHMARKS[name]()
