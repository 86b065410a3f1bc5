"""Reading and writing files."""

import json
import re
import zipfile
from unicodedata import normalize

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import forests, loopy_graphs, run_python

import factorgraph as fg
from factorgraph import models
from factorgraph.io.scanning import scan_table
from factorgraph.io.text import Numbers
from factorgraph.solvers import (
    AMP,
    BeliefPropagation,
    DensityEvolution,
    Exact,
    PopulationDynamics,
    StateEvolution,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="module")
def saved(folder):
    def save(name, text):
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return folder / name

    return save


def assert_same_measure(one, other):
    one, other = Exact().solve(one), Exact().solve(other)
    assert one.log_partition == pytest.approx(other.log_partition, abs=1e-10)
    assert np.concatenate(list(one.marginals)) == pytest.approx(
        np.concatenate(list(other.marginals)), abs=1e-10
    )


@pytest.mark.parametrize("ending", ["uai", "fg"])
@given(tables=loopy_graphs() | forests())
def test_tables_survive_writing(folder, ending, tables):
    fg.write(path := folder / f"graph.{ending}", tables.graph)
    assert_same_measure(fg.read(path), tables.graph)


@given(loopy_graphs(states=(2, 2)))
def test_constraints_survive_as_clauses(folder, tables):
    graph = fg.FactorGraph.from_tables(
        tables.cardinalities, [(scope, table > 0) for scope, table in tables.factors]
    )
    fg.write(path := folder / "graph.cnf", graph)
    assert_same_measure(fg.read(path), graph)


@given(st.integers(4, 9), st.integers(0, 99))
def test_formulas_and_colourings_survive_writing(folder, n, seed):
    for ending, model, options in (
        ("cnf", models.KSAT(k=3, alpha=1.0), {}),
        ("col", models.Colouring(q=4, graphs=fg.ErdosRenyi(2)), {"colours": 4}),
    ):
        fg.write(path := folder / f"graph.{ending}", graph := model.draw(n, seed))
        assert_same_measure(fg.read(path, **options), graph)


@pytest.mark.parametrize("ending", ["csv", "tsv", "txt", "gset", "gml", "graphml", "net"])
@given(seed=st.integers(0, 99))
def test_couplings_survive_writing(folder, ending, seed):
    graph = models.Ising(coupling=fg.Normal()).draw(8, seed)
    fg.write(path := folder / f"graph.{ending}", graph)
    assert_same_measure(fg.read(path), graph)


NAME = st.text(st.characters(codec="utf-8", exclude_categories=["Cc", "Zl", "Zp"]), min_size=1, max_size=6)


@pytest.mark.filterwarnings("ignore:.*two different names")
@pytest.mark.parametrize("ending", ["csv", "tsv"])
@given(
    names=st.lists(
        NAME.filter(lambda name: name == normalize("NFC", name.strip())), min_size=3, max_size=3, unique=True
    )
)
@example(names=["source", "target", "weight"])
def test_names_survive_writing(folder, ending, names):
    names = ["=1+1", *(name for name in names if name != "=1+1")]
    network = fg.Network(
        names, np.array([[i, i + 1] for i in range(len(names) - 1)]), np.arange(1.0, len(names))
    )
    fg.write(path := folder / f"names.{ending}", network)
    assert list(fg.read_network(path).names) == names
    assert path.read_text().splitlines()[1].startswith("'=1+1")


@given(forests())
def test_answers_survive_writing(folder, tables):
    result = Exact().solve(tables.graph)
    for ending in "MAR", "PR", "json", "csv":
        fg.write(folder / f"answer.{ending}", result)
    expected = [law.tolist() for law in result.marginals]
    assert [law.tolist() for law in fg.read(folder / "answer.MAR")] == expected
    assert json.loads((folder / "answer.json").read_text())["marginals"] == expected
    assert fg.read(folder / "answer.PR") == pytest.approx(result.log_partition)
    rows = (folder / "answer.csv").read_text().splitlines()[1:]
    assert [[float(cell) for cell in row.split(",")[1:] if cell] for row in rows] == expected


def test_the_order_of_entries_and_the_quirks_of_each_format(saved):
    table = np.arange(1.0, 7).reshape(3, 2)
    uai = saved("a.UAI", "c by hand\r\nBAYES\r\n3\r\n2\t3 1\r\n1\r\n2 1 0\r\n\r\n6 1 2e0 3\r\n4.0 5 +6")
    libdai = saved("a.fg", "# by hand\n1\n\n2\n70 5\n3 2\n6\n0 1\n1 3\n2 5\n5 6\n4 4\n3 2\n")
    for path in uai, libdai:
        assert Exact().solve(fg.read(path)).factor_marginals()[0] == pytest.approx(table / 21)
    assert fg.read(libdai).names.tolist() == [5, 70]
    for evidence in "1 1 2", "1\n1 1 2\n":
        assert Exact().solve(fg.read(uai, evidence=saved("a.evid", evidence))).log_partition == pytest.approx(
            np.log(11)
        )
    formula = fg.read(saved("a.cnf", "c x\np cnf 3  4 \n 1 -2\n0 2 2 3 0\n1 -1 0\n-3 0\n%\n0\n"))
    assert Exact().solve(formula).map.tolist() == [1, 1, -1]
    triangle = fg.read(saved("a.col", "p edge 4 6\ne 1 2\ne 2 1\ne 2 3\ne 3 2\ne 1 3\ne 3 1\n"), colours=3)
    assert Exact().solve(triangle).log_partition == pytest.approx(np.log(18))
    cut = Exact().solve(fg.read(saved("G0.txt", "3 2 J\r\n1 2 1\r\n2 3 -1\r\n"))).map
    assert cut[0] != cut[1] == cut[2]
    with pytest.raises(fg.ContradictionError):
        Exact().solve(fg.read(saved("b.cnf", "p cnf 1 2\n1 0\n0\n")))


@pytest.mark.parametrize(
    "text",
    [
        "0,1,0.5\n1,2,-1\n0,3,2",
        "\ufeffSource,Target,Weight\r\n1,2,0.5\r\n2,3,-1\r\n1,4,2\r\n",
        "Edges, as of March\n\nvon;nach;Gewicht\n1;2;0,5\n;;\n2;3;−1\n1;4;2\n\n",
        "sep=;\na;b;0,5\nb;c;-1\na;d;2\n",
        "My signed network of four\n1 2   0,5\n 2 3 -1 \n\n1 4 +2\n",
        "# FromNodeId\tToNodeId\tSign\n10\t20\t0.5\n20\t30\t-\n# the last\n10\t40\t2\n",
        '"Ann Lee","Bo, Jr.","0,5"\n"Bo, Jr.",Cy,-1\n"Ann Lee", Di ,2\n',
        ",weight,source,target\n0,0.5,a,b\n1,-1,b,c\n2,2,a,d\n",
        "0,1,0.5\r1,0,0.5\r1,2,-1\r0,3,2\r2,1,-1\r3,0,2\r",
        "person,friend,trust,\na,b,0.5,\nb,c,-1,\na,d,2,\n",
        ",,,\n,u,v,w\n,1,2,0.5\n,2,3,-1\n,1,4,2\n",
        "i|j|J\n1.0|2.0|5e-1\n2|3|-1\n1|4|2\n",
    ],
)
def test_an_edge_list_as_people_save_it(saved, text):
    network = fg.read_network(saved("edges.csv", text))
    assert network.edges.tolist() == [[0, 1], [1, 2], [0, 3]]
    assert network.weights.tolist() == [0.5, -1, 2]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.csv", "1,2,1\n2,3,x\n", "line 2 has 'x' in place of a weight"),
        ("a.csv", "1,2,x\n2,3,1\n", "line 1 has 'x'"),
        ("a.csv", "a,b,n/a\nb,c,1\na,c,1\n", "line 1 may be a header"),
        ("a.csv", "1,2,1\n\n2,3\n3,4,1\n4,5,1\n", "line 3 has no weight"),
        ("a.csv", "1,2,1\n2,3,0,5\n3,4,1\n4,5,1\n", "line 2"),
        ("a.csv", "1,2,0,5\n2,3,1,5\n", "4 columns"),
        ("a.csv", "1,2,1\n3,3,1\n", "line 2 joins '3' to itself"),
        ("a.csv", "1,2,1\n2,1,-1\n", "line 2 repeats the edge of line 1 with another weight"),
        ("a.csv", "1,2,1\n2,1,1\n2,3,1\n", "not every edge is listed both ways"),
        ("a.csv", "cat,dog\nant,bee\nbee,fly\n", "line 1 may be a header"),
        ("a.csv", "arm,neck\nneck,head\nleg,arm\nfoot,leg\n", "line 1 may be a header"),
        ("a.csv", "Friends, 2024\n1,2\n2,3\n", "line 1 may be a header"),
        ("a.txt", "Survey of 2024\n1 2 1\n2 3 1\n", "line 1 may be a header"),
        ("a.csv", "ann,bob\ncy,dan,1\ndan,ann,-1\n", "line 1 has 2 columns"),
        ("a.csv", "ai,ml,1\nml,#data,-1\n#data,ai,1\n", "line 3 may be a comment"),
        ("a.csv", "source,target,timestamp\n1,2,1600000000\n", "'timestamp' may hold weights"),
        ("a.csv", "0.5,1,2\n1.5,2,3\n", "0.5 as a node"),
        ("a.txt", "%%MatrixMarket matrix\n3 3 1\n1 2 1\n", "MatrixMarket"),
        ("a.tsv", "1\t2\t1,000\n2\t3\t5\n", "decimals or thousands"),
        ("a.csv", "1;2;1.5\n2;3;2,5\n", "decimals or thousands"),
        ("a.csv", "1,2,1\n".encode("utf-16"), "UTF-8"),
        ("a.csv", "\n\n", "no rows"),
        ("a.txt", "3 3\n1 2 1\n2 3 1\n", "announces 3 edges"),
        ("a.uai", "MARKOV\n1\n2\n1\n1 0\n2\n0.5 o.5\n", "line 7 has 'o.5'"),
        ("a.uai", "MARKOV\n1\n2\n1\n1 1\n2 1 1\n", "line 5 has '1' in place of a variable"),
        ("a.uai", "MARKOV\n1\n2\n1\n1 0\n2 1 -1\n", "line 6 has '-1' in place of a weight"),
        ("a.uai", "MARKOV\n1\n2\n1\n1 0\n2 1\n", "line 6"),
        ("a.uai", "MARKOV\n1\n2\n1\n1 0\n2 1 1 1\n", "the end of the file"),
        ("a.fg", "2\n1\n0\n2\n0\n1\n0\n3\n0\n", "line 8 has '3'"),
        ("a.cnf", "p cnf 2 1\n1 3 0\n", "line 2 has '3' in place of a literal"),
        ("a.cnf", "p cnf 2 2\n1 2 0\n", "announces 2 clauses"),
        ("a.cnf", "p cnf 2 1\n1 - 2 0\n", "line 2 has '-'"),
        ("a.col", "p edge 2 1\ne 1 2\n", "set colours"),
        ("a.gml", "graph [ node [ id 0 ] edge [", "line 1"),
        ("a.pickle", "", "none of those"),
    ],
)
def test_a_malformed_file_names_its_fault(saved, name, text, words):
    with pytest.raises(fg.InputError) as caught:
        fg.read(saved(name, text))
    assert name in str(caught.value)
    assert words in str(caught.value)


SAMPLES = {
    "a.uai": "MARKOV\n2\n2 3\n2\n1 0\n2 1 0\n2\n0.5 1e-1\n6 1 2 3 4 5 0\n",
    "a.fg": "2\n\n1\n0\n2\n1\n1 0.5\n\n2\n0 4\n2 2\n2\n0 1\n3 2\n",
    "a.cnf": "c\np cnf 3 2\n1 -2 3 0\n-1 0\n",
    "a.col": "p edge 3 2\ne 1 2\ne 2 3\n",
    "a.txt": "3 2\n1 2 1\n2 3 -1\n",
    "a.csv": "source,target,weight\na,b,0.5\nb,c,-1\n",
    "b.csv": "1;2\n2;3\n",
    "a.MAR": "MAR\n2 2 0.5 0.5 1 1\n",
}
PIECES = [
    "",
    " ",
    "\n",
    "0",
    "7",
    "-",
    "-1",
    ".",
    "e",
    "1e999",
    "9" * 13,
    "9" * 25,
    ",",
    ";",
    '"',
    "#",
    "%",
    "é",
    "nan",
    "\t",
]


@pytest.mark.filterwarnings("ignore:.*two different names", "ignore:.*starts like a Gset")
@pytest.mark.parametrize("name", SAMPLES)
@given(
    edits=st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 4), st.sampled_from(PIECES)), min_size=1, max_size=4
    )
)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(saved, name, edits):
    text = SAMPLES[name]
    for where, length, piece in edits:
        text = text[: (at := int(where * len(text)))] + piece + text[at + length :]
    try:
        read = fg.read(saved(name, text), **({"colours": 3} if name == "a.col" else {}))
    except fg.FactorGraphError as error:
        read = str(error)
    assert (
        name in read or "GB" in read or "limit" in read
        if isinstance(read, str)
        else len(getattr(read, "cardinalities", read))
    )


def test_a_header_that_claims_too_much_is_refused_in_little_memory(tmp_path):
    huge = 10**12
    texts = {
        "uai": f"MARKOV {huge} 2",
        "cnf": f"p cnf {huge} 1 1 0",
        "col": f"p edge {huge} 0",
        "fg": f"{huge} 1 0 2 0",
    }
    texts |= {"gset": f"{huge} 1\n1 2 1", "net": f"*Vertices {huge}", "MAR": f"MAR {huge} 2"}
    for ending, text in texts.items():
        (tmp_path / f"a.{ending}").write_text(text)
    (tmp_path / "b.fg").write_text(f"1 1 0 {huge} 0")
    code = """
import pathlib, resource
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
import factorgraph as fg
for path in sorted(pathlib.Path().iterdir()):
    try:
        fg.read(path, **({"colours": 3} if path.suffix == ".col" else {}))
    except fg.FactorGraphError:
        print("refused")
"""
    assert run_python(code, cwd=tmp_path).split() == ["refused"] * 8


def test_a_format_that_would_lose_something_refuses_and_keeps_the_old_file(saved):
    graph = models.Ising(field=0.5).draw(4, 0)
    for name in "kept.csv", "kept.cnf", "kept.col":
        with pytest.raises(fg.InputError, match=r"write \.uai"):
            fg.write(path := saved(name, "old"), graph)
        assert path.read_text() == "old"
    assert not list(path.parent.glob(".*"))


PLANTED, GLASS = models.PlantedSpinGlass(kappa=0.4, beta=1.2), models.Ising(coupling=-1.2)


@pytest.mark.parametrize(
    ("solver", "subject", "ansatz"),
    [
        (PopulationDynamics(size=2000, seed=0), PLANTED, None),
        (PopulationDynamics(size=2000, seed=0), GLASS, fg.OneRSB(x=0.5)),
        (DensityEvolution(), PLANTED, None),
        (DensityEvolution(), PLANTED.replace(kappa=-1.2), None),
        (StateEvolution(), models.SphericalPSpin(p=3, beta=3.0, field=0.2), fg.OneRSB()),
        (BeliefPropagation(seed=0), models.KSAT(k=3, alpha=2.0).draw(200, 0), None),
        (BeliefPropagation(seed=0), GLASS.draw(20, 0), fg.OneRSB(x=0.5)),
        (AMP(seed=0), models.SphericalPSpin(p=2, beta=0.5, field=1.0).draw(50, 0), None),
    ],
)
def test_a_stored_result_has_the_same_figures_and_continues_the_same_way(tmp_path, solver, subject, ansatz):
    result = solver.run(subject, ansatz)
    fg.save(tmp_path / "result.npz", result)
    loaded = fg.load(tmp_path / "result.npz")
    assert loaded.summary() == result.summary()
    assert (loaded.free_entropy, loaded.seed, loaded.solver) == (
        result.free_entropy,
        result.seed,
        repr(solver),
    )
    assert "free_entropy" in repr(loaded)
    first, second = (solver.run(subject, ansatz, start=start).free_entropy for start in (result, loaded))
    assert float(first) == pytest.approx(float(second), abs=1e-6)


def test_a_stored_file_runs_no_code_and_names_its_version(tmp_path):
    np.savez(tmp_path / "pickled.npz", document=np.array([print], object))
    with pytest.raises(fg.InputError, match="damaged"):
        fg.load(tmp_path / "pickled.npz")
    future = json.dumps({"format": "factorgraph result", "version": 99}).encode()
    np.savez(tmp_path / "future.npz", document=np.frombuffer(future, np.uint8))
    with pytest.raises(fg.InputError, match="format 99"):
        fg.load(tmp_path / "future.npz")
    fg.save(tmp_path / "whole.npz", DensityEvolution().solve(PLANTED))
    assert all(name.endswith(".npy") for name in zipfile.ZipFile(tmp_path / "whole.npz").namelist())


def test_an_interrupted_population_goes_on_from_its_checkpoint(tmp_path, monkeypatch):
    from factorgraph.cavity.layered import LayeredPopulation

    model, renew, calls = PLANTED.replace(graphs=fg.ErdosRenyi(3), kappa=0.5), LayeredPopulation.renew, []
    solver = PopulationDynamics(size=2000, sweeps=128, seed=0)
    undisturbed = solver.run(model)

    def counted(population, share):
        calls.append(population.tower.layers)
        if sum(calls) == 100 and calls[-1]:
            raise KeyboardInterrupt
        renew(population, share)

    monkeypatch.setattr(LayeredPopulation, "renew", counted)
    careful = solver.replace(checkpoint=tmp_path, checkpoint_seconds=0.0)
    with pytest.raises(KeyboardInterrupt):
        careful.run(model)
    assert careful.run(model).summary() == undisturbed.summary()
    assert sum(calls) == 128 + 1  # only the interrupted sweep is made twice
    assert careful.run(model.replace(beta=1.0)).q != undisturbed.q


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=20),
    st.sampled_from(["%r", "%.3e", "%+.25f", "%d"]),
)
def test_numbers_are_read_as_python_reads_them(numbers, pattern):
    words = [pattern % number for number in numbers if abs(number) < 1e308]
    assert Numbers("\t \n".join(words).encode()).values == pytest.approx(
        list(map(float, words)), rel=3e-16 * (pattern != "%r"), abs=0
    )


def test_a_large_edge_list_reads_alike_whether_it_is_tidy_or_not(saved):
    fg.write(path := saved("large.csv", ""), models.Ising(coupling=fg.Normal()).draw(30_000, 0))
    tidy, untidy = fg.read_network(path), fg.read_network(saved("untidy.csv", path.read_text() + ",,\n"))
    assert np.array_equal(tidy.edges, untidy.edges)
    assert tidy.weights == pytest.approx(untidy.weights, rel=1e-12)
    with pytest.raises(fg.InputError, match="line 45002 has no weight"):
        fg.read_network(saved("short.csv", path.read_text() + "1,2,\n"))


def test_names_and_signs_are_kept_as_the_file_has_them(saved):
    assert list(fg.read_network(saved("a.csv", ",a,b\n0,01,02\n1,02,03\n")).names) == ["01", "02", "03"]
    with pytest.warns(UserWarning, match="'Ann' and 'ann' are taken as two"):
        fg.read_network(saved("a.csv", "Ann,Bo,1\nBo,ann,1\n"))
    counted = saved("counted.txt", "3 2\n1 2 1\n2 3 -1\n")
    assert fg.read_network(counted).weights.tolist() == [1, -1]
    with pytest.warns(UserWarning, match="minus its weights"):
        fg.read(counted)
    network = fg.read_network(saved("a.csv", "a,b\nb,c\nc,d\n"))
    for text in "a,red\nd,blue\n", "person;side\na;red\nd;blue\n", "label,node\nred,a\nblue,d\n":
        assert fg.read_labels(saved("labels.csv", text), network) == {0: "red", 3: "blue"}


@given(st.text("07.-,\n ", max_size=24), st.integers(1, 3))
@example("7,0\n0,70", 2)
@example("7,0\n0,07", 2)
@example("7,0,0\n7", 2)
def test_the_fast_path_takes_just_the_tidy_tables(text, width):
    rows = [line.split(",") for line in text.removesuffix("\n").split("\n")]
    cell = re.compile(r"(?!0\d)-?(\d{1,15}\.?\d*|\.\d+)")
    tidy = all(len(row) == width and all(map(cell.fullmatch, row)) for row in rows)
    found = scan_table(b"title\n" + text.removesuffix("\n").encode() + b"\n", 6, 99, ",", width)
    if tidy:
        np.testing.assert_array_equal(found, [list(map(float, row)) for row in rows])
    else:
        assert found is None or re.search(r"\d{16}", text)


@pytest.mark.parametrize("names", [[(0, 0), (0, 1)], [np.int64(4), np.int64(7)], np.array([4, 7])], ids=repr)
def test_names_that_are_no_text_are_written_as_they_are(folder, names):
    result = Exact().solve(fg.Network(names, np.array([[0, 1]])).ising())
    fg.write(folder / "named.json", result)
    fg.write(folder / "named.csv", result)
    assert json.loads((folder / "named.json").read_text())["variables"] == np.array(names).tolist()
    assert len((folder / "named.csv").read_text().splitlines()) == 3
