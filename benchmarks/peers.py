"""What the peers run, each in its own environment: `python -m benchmarks.peers TASK INPUT.npz`."""

import json
import sys
from time import perf_counter

import numpy as np

from benchmarks.harness import best, peak_megabytes, seconds


def _time_pgmax(graph, started, messages, sweeps):
    import jax
    from pgmax import infer

    solver = infer.build_inferer(graph.bp_state, backend="bp")
    state = solver.init()

    def run(state, sweeps=sweeps):
        return solver.run(state, num_iters=sweeps, damping=0.0, temperature=1.0).ftov_msgs

    run(state, 1).block_until_ready()
    first = {"first": perf_counter() - started, "megabytes": peak_megabytes()}
    fastest = min(best(lambda form=form: form(state).block_until_ready(), 2) for form in (run, jax.jit(run)))
    return first | {"message": 1e9 * fastest / (sweeps * messages)}


def pgmax_pairs(edges, tables, sweeps):
    from pgmax import fgraph, fgroup, infer, vgroup  # noqa: F401  (imports are not timed)

    started = perf_counter()
    variables = vgroup.NDVarArray(num_states=tables.shape[-1], shape=(int(edges.max()) + 1,))
    graph, names = fgraph.FactorGraph(variable_groups=variables), variables[:]
    scopes = [[names[i], names[j]] for i, j in edges.tolist()]
    graph.add_factors(fgroup.PairwiseFactorGroup(variables_for_factors=scopes, log_potential_matrix=tables))
    return _time_pgmax(graph, started, edges.size, int(sweeps))


def pgmax_clauses(scopes, signs, sweeps):
    from pgmax import fgraph, fgroup, infer, vgroup  # noqa: F401

    started, arity = perf_counter(), scopes.shape[1]
    variables = vgroup.NDVarArray(num_states=2, shape=(int(scopes.max()) + 1,))
    graph, names = fgraph.FactorGraph(variable_groups=variables), variables[:]
    states = np.indices([2] * arity).reshape(arity, -1).T
    for pattern in states:
        chosen = scopes[((signs < 0) == pattern).all(axis=1)]
        allowed = states[(states != pattern).any(axis=1)]
        members = [[names[i] for i in scope] for scope in chosen.tolist()]
        graph.add_factors(fgroup.EnumFactorGroup(variables_for_factors=members, factor_configs=allowed))
    return _time_pgmax(graph, started, scopes.size, int(sweeps))


def _graph_tool_graph(edges, couplings):
    import graph_tool

    graph = graph_tool.Graph(directed=False)
    graph.add_edge_list(edges)
    return graph, graph.new_edge_property("double", vals=couplings)


def graph_tool_sweeps(edges, couplings):
    from graph_tool.dynamics import IsingBPState

    graph, weights = _graph_tool_graph(edges, couplings)
    state = IsingBPState(graph, x=weights, converge=False)
    fastest = min(best(lambda on=on: state.iterate(niter=3, parallel=on), 1) for on in (False, True))
    return {"message": 1e9 * fastest / (3 * edges.size)}


def graph_tool_sample(edges, couplings):
    from graph_tool.dynamics import IsingBPState

    graph, weights = _graph_tool_graph(edges, couplings)
    return {"seconds": seconds(IsingBPState(graph, x=weights).sample)}


def dwave_sweeps(edges, couplings, sweeps):
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler

    n = int(edges.max()) + 1
    model = dimod.BinaryQuadraticModel.from_numpy_vectors(np.zeros(n), (*edges.T, -couplings), 0, "SPIN")

    def run(count):
        schedule = {"beta_schedule_type": "custom", "beta_schedule": [1.0], "num_sweeps_per_beta": count}
        return best(lambda: SimulatedAnnealingSampler().sample(model, **schedule), 2)

    return {"update": 1e9 * (run(int(sweeps) + 1) - run(1)) / (n * int(sweeps))}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**np.load(sys.argv[2]))))
