"""Every solver, reader and command, on a small input and on one ten times as large, each in a fresh process."""

import json
import tempfile
import warnings
from functools import partial

import numpy as np

import factorgraph as fg
from benchmarks.harness import benchmark, fresh, peak_megabytes, seconds
from factorgraph import models, solvers

BP, MC = solvers.BeliefPropagation(seed=0), solvers.MonteCarlo(seed=0, sweeps=256)
PLANTED, GLASS = models.PlantedSpinGlass(kappa=0.4, beta=1.2), models.Ising(coupling=-1.2)
BROKEN = fg.GaussianDense(fg.OneRSB(x=0.3))


def lattice(n, width=None):
    sites = np.arange(n // (width := width or round(n**0.5)) * width).reshape(-1, width)
    edges = np.concatenate(
        [np.column_stack([each[:-1].ravel(), each[1:].ravel()]) for each in (sites, sites.T)]
    )
    return fg.FactorGraph.ising(edges, np.random.default_rng(0).normal(0, 0.3, len(edges)), 0.1)


def hubs(n):
    graphs = fg.DegreeLaw({degree: degree**-2.3 for degree in range(1, 1000)})
    return models.Ising(coupling=fg.Normal(0, 0.01), field=0.2, graphs=graphs).draw(n, 0)


def mixed(n):
    rng = np.random.default_rng(0)
    sizes, edges, groups = rng.integers(2, 6, n), fg.ErdosRenyi(3).draw(n, 0), {}
    for shape in np.ndindex(6, 6):
        if len(own := edges[(sizes[edges] == shape).all(axis=1)]):
            groups[str(shape)] = fg.FactorGroup(
                fg.Table(), own, log_table=rng.normal(0, 0.5, (len(own), *shape))
            )
    return fg.FactorGraph(n, fg.Mixed(sizes), groups)


def arity_six(n):
    scopes = fg.ErdosRenyi(3, 6).draw(n, 0)
    tables = np.random.default_rng(0).normal(0, 0.5, (len(scopes), *[2] * 6))
    return fg.FactorGraph(n, fg.Finite(0, 1), {"six": fg.FactorGroup(fg.Table(), scopes, log_table=tables)})


def drawn(model):
    return lambda n: solvers.draw_instance(model, n, seed=0).graph


def dense(model):
    """The size counts couplings."""
    return lambda size: model.draw(round((size * np.prod(range(1, model.p + 1))) ** (1 / model.p)), 0)


def population(model, *arguments, **options):
    return lambda size: solvers.PopulationDynamics(size=size, seed=0).run(model, *arguments, **options)


def grid(model, *arguments):
    """The size is one over the spacing."""
    return lambda size: solvers.DensityEvolution(spacing=1 / size).run(model, *arguments)


def on_file(ending, make, **options):
    def written(n):
        fg.write(f"input.{ending}", make(n))
        return f"input.{ending}"

    return written, lambda path: fg.read(path, **options)


def command(line, make=None):
    def prepare(n):
        if make:
            fg.write("input.csv", make(n))
        return line.format(n=n).split()

    def run(arguments):
        from click.testing import CliRunner

        from factorgraph.cli import main

        assert CliRunner().invoke(main, arguments).exit_code == 0

    return prepare, run


def signs(n):
    return fg.Network(range(n), *solvers.draw_instance(PLANTED, n, seed=0).observations["sign"])


COUPLED, SAT = drawn(models.Ising(coupling=fg.Normal(0, 0.1))), drawn(models.KSAT(k=3, alpha=3.0))
RANDOM_FIELD = models.Ising(coupling=0.3, field=fg.Normal(), graphs=fg.ErdosRenyi(4))
SPHERE = dense(models.SphericalPSpin(p=3, beta=2.5, field=0.2))

# The small size, what makes the input from a size, and what is timed on it.
CASES = {
    "BP, lattice": (10**5, lattice, BP.run),
    "BP, hubs": (10**5, hubs, BP.run),
    "BP, mixed cardinalities": (10**4, mixed, BP.run),
    "BP, tables of arity 6": (10**4, arity_six, BP.run),
    "BP, Potts q = 20": (
        10**4,
        drawn(models.Potts(q=20, coupling=fg.Normal(), graphs=fg.ErdosRenyi(5))),
        BP.run,
    ),
    "BP, hard zeros (LDPC)": (3 * 10**4, drawn(models.LDPC(noise=0.07)), BP.run),
    "BP, block model": (10**4, drawn(models.StochasticBlockModel(q=4, c_in=30.0, c_out=4.0)), BP.run),
    "BP, max-product": (10**4, drawn(RANDOM_FIELD), BP.replace(max_product=True).run),
    "BP, tiny graphs in a row": (
        100,
        int,
        lambda count: [BP.run(lattice(9)).free_entropy for _ in range(count)],
    ),
    "BP, 1RSB surveys": (10**3, drawn(GLASS), lambda graph: BP.run(graph, fg.OneRSB(x=0.4), start="uniform")),
    "BP, Gaussian 1RSB": (10**5, SPHERE, lambda graph: BP.run(graph, BROKEN)),
    "AMP, RS": (10**6, dense(models.SherringtonKirkpatrick(beta=0.8, field=0.3)), solvers.AMP(seed=0).run),
    "AMP, 1RSB": (10**6, SPHERE, lambda graph: solvers.AMP(seed=0).run(graph, BROKEN)),
    "Exact, strip of width 10": (10**3, partial(lattice, width=10), solvers.Exact().solve),
    "Monte Carlo, lattice": (10**4, lattice, MC.solve),
    "Monte Carlo, mixed cardinalities": (10**3, mixed, MC.solve),
    "tempering, glass": (100, drawn(GLASS), MC.replace(tempering=True).sample),
    "decimation, lattice": (10**4, lattice, solvers.DecimationSampler(seed=0).sample),
    "search, 3-SAT": (10**4, SAT, solvers.DecimationSearch(seed=0).solve),
    "learning": (
        10**4,
        signs,
        lambda net: solvers.MaximumLikelihood(seed=0).solve(
            PLANTED, {"sign": (net.edges, net.weights)}, ["kappa", "beta"]
        ),
    ),
    "draw_instance, planted": (10**5, int, drawn(PLANTED)),
    "population, Gaussian couplings": (
        10**4,
        int,
        population(models.Ising(coupling=fg.Normal(), beta=0.7, field=0.3)),
    ),
    "population, Potts q = 20": (
        10**3,
        int,
        population(models.Potts(q=20, coupling=3.0, graphs=fg.ErdosRenyi(5))),
    ),
    "population, LDPC": (10**4, int, population(models.LDPC(noise=0.09))),
    "population, x = 1": (10**4, int, population(models.DilutedPSpin(beta=1.45), fg.OneRSB(x=1))),
    "population, surveys": (
        10**3,
        int,
        population(PLANTED.replace(kappa=-1.2), fg.OneRSB(x=0.14), start="uniform"),
    ),
    "density evolution, RS": (5, int, grid(PLANTED.replace(graphs=fg.ErdosRenyi(4), kappa=0.2))),
    "density evolution, 1RSB": (5, int, grid(GLASS, fg.OneRSB())),
    "state evolution, 1RSB (size: 2β)": (
        4,
        int,
        lambda size: solvers.StateEvolution().run(
            models.IsingPSpin(p=3, beta=size / 2, field=0.1), fg.OneRSB()
        ),
    ),
    **{
        f"read .{each}": (3 * 10**4, *on_file(each, COUPLED))
        for each in ("uai", "fg", "csv", "gset", "graphml")
    },
    "read .cnf": (3 * 10**4, *on_file("cnf", SAT)),
    "read .col": (3 * 10**4, *on_file("col", drawn(models.Colouring(q=3)), colours=3)),
    "solve": (3 * 10**4, *command("solve input.csv -o out.csv", COUPLED)),
    "sample": (3 * 10**4, *command("sample input.csv -o out.csv", COUPLED)),
    "infer": (10**4, *command("infer input.csv -o out.csv", signs)),
    "generate": (3 * 10**4, *command("generate Ising -n {n} -o out.uai")),
    "cavity": (10**4, *command("cavity KSAT -p k=3 -p alpha=3 --solver population -s size={n}")),
    "sweep": (10, *command("sweep PlantedSpinGlass -p kappa=0.4 --over beta=1:2:{n}")),
}


def prepared(name, scale):
    """The input of a case, after a run at the small size, which loads its kernels."""
    size, make, run = CASES[name]
    warnings.simplefilter("ignore")
    run(make(size))
    return make(size * scale)


def in_fresh_process(module, *arguments, **environment):
    """What a module's `measure` prints, in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        code = f"from benchmarks.{module} import measure; import os; os.chdir({folder!r}); measure(*{arguments!r})"
        return fresh(code, **environment)[1]


def measure(name, scale):
    given, run, outcomes = prepared(name, scale), CASES[name][2], []
    taken = seconds(lambda: outcomes.append(run(given)))
    print(
        json.dumps(
            {
                "seconds": taken,
                "megabytes": peak_megabytes(),
                "converged": getattr(outcomes[0], "converged", True),
            }
        )
    )


@benchmark
def everything():
    """Seconds to a converged answer at a size and at ten times it, and the peak memory of the second process"""
    for name, (size, *_) in CASES.items():
        small, large = (in_fresh_process("survey", name, scale) for scale in (1, 10))
        figures = (
            f"{small['seconds']:8.3f} s{large['seconds']:8.3f} s{large['seconds'] / small['seconds']:6.1f}x"
        )
        flag = "" if small["converged"] and large["converged"] else "  not converged"
        print(f"  {name:<36}{size:>10,}{figures}{large['megabytes']:7.0f} MB{flag}", flush=True)
