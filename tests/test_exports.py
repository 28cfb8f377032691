"""One small graph, as many programs export it: each is read as that graph, or refused with the cause."""

import json
import lzma
import uuid
import zipfile
from csv import field_size_limit
from pathlib import Path

import duckdb
import igraph
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from pyarrow import parquet
from scipy import io, sparse
from torch_geometric.data import Data
from torch_geometric.transforms import ToSparseTensor
from typer.testing import CliRunner

import spectral_ssnc as ssnc
from spectral_ssnc.cli import app
from spectral_ssnc.cli.console import need_unlabelled
from spectral_ssnc.io.reading import read_tables

N = 40
RNG = np.random.default_rng(0)
PAIRS = np.array([(i, (i + step) % N) for i in range(N) for step in (1, 7)])[RNG.permutation(2 * N)]
WEIGHTS = RNG.integers(1, 6, len(PAIRS))
AGES = RNG.integers(18, 70, N)
TOPICS = [("red", "blue")[i % 2] if i % 3 == 0 else None for i in range(N)]
ID_KINDS = {
    "text": [f"u{i}" for i in RNG.permutation(N)],
    "shuffled": (RNG.permutation(N) + 1).tolist(),
    "counting": list(range(N)),
}


class World:
    def __init__(self, ids):
        self.ids = np.array(ids)
        self.edges = pd.DataFrame({"source": self.ids[PAIRS[:, 0]], "target": self.ids[PAIRS[:, 1]]})
        self.weighted = self.edges.assign(weight=WEIGHTS)
        self.unusual = self.edges.set_axis(["payer", "payee"], axis=1)
        self.nodes = pd.DataFrame({"id": self.ids, "age": AGES, "topic": TOPICS})
        self.labels = self.nodes.dropna()[["id", "topic"]]
        self.edges.to_csv("edges.csv", index=False)
        self.nodes.to_csv("nodes.csv", index=False)
        self.labels.to_csv("labels.csv", index=False)

    def network(self, kind=nx.DiGraph):
        network = kind()
        for id, age, topic in zip(self.ids.tolist(), AGES.tolist(), TOPICS, strict=True):
            network.add_node(id, age=age, **{"topic": topic} if topic else {})
        network.add_weighted_edges_from(self.weighted.astype(object).to_numpy().tolist())
        return network

    def matrix(self, weighted=True):
        return sparse.coo_array((WEIGHTS if weighted else np.ones(len(PAIRS)), tuple(PAIRS.T)), shape=(N, N))

    def check_graph(self, graph, weighted=False, directed=True, features=("age",)):
        order = graph.loc[self.ids.tolist()].positions
        expected = self.matrix(weighted).toarray()
        assert len(graph) == N
        np.testing.assert_array_equal(
            graph.adjacency.toarray()[np.ix_(order, order)], expected if directed else expected + expected.T
        )
        assert list(getattr(graph.features, "columns", ())) == list(features)
        if features:
            assert graph.features[features[0]].iloc[order].tolist() == AGES.tolist()

    def check(self, edges="edges.csv", nodes="nodes.csv", options=None, **expected):
        reading = read_tables(edges, nodes, **{"label": "topic"} if options is None else options)
        self.check_graph(reading.graph, **expected)
        assert reading.labels.dropna().to_dict() == dict(
            zip(self.labels.id.astype(str), self.labels.topic, strict=True)
        )
        return reading


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=ID_KINDS)
def world(request, folder):
    return World(ID_KINDS[request.param])


@pytest.fixture
def named(folder):
    return World(ID_KINDS["text"])


@pytest.fixture
def counted(folder):
    return World(ID_KINDS["counting"])


def as_r_writes(table, sep=",", corner='"",'):
    def cell(value):
        return "NA" if pd.isna(value) else f'"{value}"' if isinstance(value, str) else str(value)

    rows = [sep.join(map(cell, [str(i + 1), *row])) for i, row in enumerate(table.astype(object).to_numpy())]
    return corner + sep.join(map(cell, table.columns)) + "\n" + "\n".join(rows) + "\n"


def csv(table, **options):
    return table.to_csv(**{"index": False} | options)


def before(table, **columns):
    return pd.concat([pd.DataFrame(columns, index=table.index), table], axis=1)


EDGE_FILES = {
    "pandas' index": lambda w: w.unusual.to_csv(),
    "pandas' index, twice": lambda w: before(w.unusual, **{"Unnamed: 0": range(2 * N)}).to_csv(),
    "pandas' index, filtered": lambda w: w.unusual.set_axis(np.arange(2 * N) * 3 // 2).to_csv(),
    "pandas' index, no header": lambda w: w.unusual.to_csv(header=False),
    "pandas' index and default names": lambda w: pd.DataFrame(w.edges.to_numpy()).to_csv(),
    "reset_index": lambda w: csv(w.unusual.reset_index()),
    "an edge id": lambda w: csv(before(w.unusual, id=range(1, 2 * N + 1))),
    "a time first": lambda w: csv(before(w.unusual, time=1_700_000_000 + np.arange(2 * N) * 60)),
    "a rating first": lambda w: csv(before(w.unusual, stars=WEIGHTS)),
    "a rating last, no header": lambda w: csv(w.weighted, header=False, sep=" "),
    "a type between": lambda w: csv(w.unusual.assign(kind="pays")[["payer", "kind", "payee"]], header=False, sep="\t"),
    "two types first": lambda w: csv(before(w.unusual, a_kind=["p", "q"] * N, b_kind=["q", "p"] * N)),
    "two dates first": lambda w: csv(
        before(w.unusual, start=pd.date_range("2020", periods=2 * N), end=pd.date_range("2020-01-03", periods=2 * N))
    ),
    "a source of the data": lambda w: csv(w.unusual.assign(source=["BioGRID", "IntAct"] * N)),
    "a target to predict": lambda w: csv(before(w.edges.set_axis(["src", "dst"], axis=1), target=[0, 1] * N)),
    "write.csv": lambda w: as_r_writes(w.unusual),
    "write.table": lambda w: as_r_writes(w.edges.set_axis(["V1", "V2"], axis=1), " ", ""),
    "write.table, unquoted": lambda w: as_r_writes(w.edges, "\t", "").replace('"', ""),
    "Spark": lambda w: csv(w.edges.set_axis(["_c0", "_c1"], axis=1)),
    "Neptune": lambda w: csv(
        before(w.edges.set_axis(["~from", "~to"], axis=1), **{"~id": range(2 * N), "~label": "k"})
    ),
    "Neo4j": lambda w: csv(w.edges.iloc[:, ::-1].set_axis([":END_ID(P)", ":START_ID(P)"], axis=1)),
    "ArangoDB": lambda w: csv(before(w.edges.set_axis(["_from", "_to"], axis=1), _key=range(2 * N))),
    "SNAP": lambda w: "# Directed graph\n# FromNodeId\tToNodeId\n" + csv(w.edges, header=False, sep="\t"),
    "a separator after each row": lambda w: "source,target\n" + csv(w.edges, header=False).replace("\n", ",\n"),
    "a long comment": lambda w: "# a line of the licence\n" * 150 + csv(w.edges),
    "Cytoscape": lambda w: csv(
        pd.DataFrame({"SUID": range(2 * N), "name": [f"{a} (interacts with) {b}" for a, b in w.edges.to_numpy()]})
    ),
}


@pytest.mark.parametrize("form", EDGE_FILES)
def test_edges(world, form):
    Path("edges.csv").write_text(EDGE_FILES[form](world))
    world.check()
    world.check(nodes=None, options={"labels": "labels.csv"}, features=())


NODE_FILES = {
    "pandas' index": lambda w: w.nodes.rename(columns={"id": "user"}).to_csv(),
    "pandas' index as the id": lambda w: w.nodes.set_index("id").rename_axis(None).to_csv(),
    "the id last": lambda w: csv(w.nodes.rename(columns={"id": "user"}).iloc[:, ::-1]),
    "write.csv": lambda w: as_r_writes(w.nodes.rename(columns={"id": "name"})),
    "write.csv, read and written again": lambda w: as_r_writes(before(w.nodes, X=range(1, N + 1))),
    "write.table": lambda w: as_r_writes(w.nodes, " ", ""),
    "a database's own id": lambda w: csv(before(w.nodes.rename(columns={"id": "code"}), id=np.arange(N) * 3 + 900)),
    "Cytoscape": lambda w: csv(
        before(w.nodes.rename(columns={"id": "name"}), SUID=np.arange(N) * 2 + 99, selected=False).assign(
            **{"shared name": w.ids}
        )
    ),
    "Gephi": lambda w: csv(w.nodes.assign(Label=w.ids, X=AGES / 7, Y=AGES / 9, Size=10, Color="#c0c0c0")),
    "Neo4j": lambda w: csv(w.nodes.set_axis(["key:ID(P)", "age", "topic:string"], axis=1).assign(**{"x:IGNORE": 1})),
    "a comment for a header": lambda w: "# " + csv(w.nodes.rename(columns={"id": "user"})),
    "NULL": lambda w: csv(w.nodes, na_rep="NULL"),
    "MySQL": lambda w: csv(w.nodes, na_rep="\\N", sep="\t"),
    "Weka": lambda w: csv(w.nodes, na_rep="?"),
    "scikit-learn": lambda w: csv(w.nodes, na_rep="-1"),
}


@pytest.mark.parametrize("form", NODE_FILES)
@pytest.mark.parametrize("edges", ["edges", "unusual"])
def test_nodes(world, form, edges):
    Path("edges.csv").write_text(csv(getattr(world, edges).assign(stars=WEIGHTS)))
    Path("nodes.csv").write_text(NODE_FILES[form](world))
    world.check()


LABEL_FILES = {
    "no header": lambda w: csv(w.labels, header=False, sep=" "),
    "the label first": lambda w: csv(w.labels.iloc[:, ::-1], header=False),
    "unusual names": lambda w: csv(w.labels.set_axis(["payer", "kind"], axis=1)),
    "a Series": lambda w: pd.Series(w.labels.topic.to_numpy(), w.labels.id.to_numpy()).to_csv(),
    "pandas' index": lambda w: w.labels.set_axis(["user", "kind"], axis=1).to_csv(),
    "pandas' default names": lambda w: csv(pd.DataFrame(w.labels.to_numpy())),
    "write.csv": lambda w: as_r_writes(w.nodes[["id", "topic"]].set_axis(["name", "kind"], axis=1)),
    "a JSON object": lambda w: json.dumps(dict(w.labels.to_numpy().tolist())),
    "JSON records": lambda w: w.labels.to_json(orient="records", indent=1),
}


@pytest.mark.parametrize("form", LABEL_FILES)
def test_labels(world, form):
    Path("edges.csv").write_text(csv(world.unusual))
    Path("labels.csv").write_text(LABEL_FILES[form](world))
    world.check(nodes=None, options={"labels": "labels.csv"}, features=())


def zipped(name, text):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("export/table.csv", text)
        archive.writestr("__MACOSX/export/._table.csv", "")


def in_parts(name, table, write):
    Path(name).mkdir()
    Path(name, "_SUCCESS").touch()
    for number in range(3):
        write(table[number::3], f"{name}/part-0000{number}-{uuid.UUID(int=number)}-c000{Path(name).suffix}")


TABLE_WRITERS = {
    "t.csv.zip": lambda table, name: zipped(name, csv(table)),
    "t.csv.xz": lambda table, name: Path(name).write_bytes(lzma.compress(csv(table).encode())),
    "t.jsonl": lambda table, name: table.to_json(name, orient="records", lines=True),
    "lines.json.gz": lambda table, name: table.to_json(name, orient="records", lines=True),
    "records.json": lambda table, name: table.to_json(name, orient="records"),
    "split.json": lambda table, name: table.to_json(name, orient="split"),
    "columns.json": lambda table, name: table.to_json(name),
    "t.feather": lambda table, name: table.to_feather(name),
    "t.xlsx": lambda table, name: table.to_excel(name),
    "index.parquet": lambda table, name: table.set_index(table.columns[0]).to_parquet(name),
    "polars.parquet": lambda table, name: pl.from_pandas(table).write_parquet(name),
    "polars.arrow": lambda table, name: pl.from_pandas(table).write_ipc(name),
    "misnamed.snappy": lambda table, name: table.to_parquet(name),
    "parts.parquet": lambda table, name: in_parts(name, table, lambda part, file: part.to_parquet(file, index=False)),
    "parts.csv": lambda table, name: in_parts(name, table, lambda part, file: part.to_csv(file, index=False)),
    "parts.json": lambda table, name: in_parts(
        name, table, lambda part, file: part.to_json(file, orient="records", lines=True)
    ),
    "hive": lambda table, name: in_parts(name, table, lambda part, file: part.to_parquet(file, index=False)),
    "partitioned": lambda table, name: table.to_parquet(name, partition_cols=[table.columns[-1]]),
}


@pytest.mark.parametrize("name", TABLE_WRITERS)
def test_containers_of_tables(world, name):
    TABLE_WRITERS[name](world.weighted, f"edges-{name}")
    TABLE_WRITERS[name](world.nodes, f"nodes-{name}")
    world.check(f"edges-{name}", f"nodes-{name}", weighted=True)


def dump(document, name):
    Path(name).write_text(json.dumps(document))


def as_igraph(network):
    converted = igraph.Graph.from_networkx(network, vertex_attr_hashable="name")
    converted.vs["name"] = list(map(str, converted.vs["name"]))
    converted.vs["topic"] = [topic or "" for topic in converted.vs["topic"]]
    return converted


GRAPH_WRITERS = {
    "g.gexf": nx.write_gexf,
    "v13.gexf": lambda network, name: nx.write_gexf(network, name, version="1.3"),
    "g.graphml": nx.write_graphml,
    "g.xml": nx.write_graphml,
    "g.gml": nx.write_gml,
    "g.json": lambda network, name: dump(nx.node_link_data(network, edges="links"), name),
    "g.cyjs": lambda network, name: dump(nx.cytoscape_data(network), name),
}


@pytest.mark.parametrize("name", GRAPH_WRITERS)
@pytest.mark.parametrize("kind", [nx.DiGraph, nx.Graph])
def test_whole_graphs(world, name, kind):
    GRAPH_WRITERS[name](world.network(kind), name)
    world.check(name, None, weighted=True, directed=kind is nx.DiGraph)
    world.check(name, weighted=True, directed=kind is nx.DiGraph)


@pytest.mark.parametrize(
    ("name", "write", "weighted"),
    [
        ("g.net", lambda network, name: nx.write_pajek(nx.DiGraph(network.edges(data=True)), name), True),
        ("g.adjlist", nx.write_adjlist, False),
        ("g.txt", nx.write_edgelist, True),
        ("g.csv", lambda network, name: nx.write_edgelist(network, name, delimiter=","), True),
        ("g.csv", lambda network, name: nx.to_pandas_adjacency(network).to_csv(name), True),
        ("g.xlsx", lambda network, name: nx.to_pandas_adjacency(network).replace(0, None).to_excel(name), True),
        ("g.graphml", lambda network, name: as_igraph(network).write_graphml(name), True),
    ],
)
def test_graphs_beside_a_node_table(world, name, write, weighted):
    write(world.network(), name)
    world.check(name, weighted=weighted)


def test_sif_with_several_targets_and_a_lone_node(named):
    lines = [f"{id} pp {' '.join(targets)}" for id, targets in named.edges.groupby("source").target]
    Path("g.sif").write_text("\n".join(lines))
    named.check("g.sif")
    Path("g.sif").write_text("gene a\tpp\tgene b\nalone\n")
    assert ssnc.read_graph("g.sif")[0].ids.tolist() == ["gene a", "gene b", "alone"]


def test_matrices_and_arrays(counted):
    sparse.save_npz("g.npz", counted.matrix().tocsr())
    counted.check("g.npz", weighted=True)
    np.savetxt("g.txt", counted.edges)
    counted.check("g.txt")
    np.savetxt("g.txt", counted.edges.T, "%d")
    counted.check("g.txt")
    np.savetxt("g.txt", counted.weighted.iloc[:, ::-1], "%d", header="weight target source")
    counted.check("g.txt", weighted=True)
    from_one = World(range(1, N + 1))
    io.savemat("g.mat", {"network": from_one.matrix().tocsc(), "group": np.ones((N, 2))})
    from_one.check("g.mat", weighted=True)
    with pytest.raises(ValueError, match=r"numbered from 0\. Subtract 1"):
        from_one.check("g.npz")


def test_pandas_default_header_over_ids_from_one():
    world = World(range(1, N + 1))
    Path("edges.csv").write_text(csv(pd.DataFrame(world.edges.to_numpy())))
    world.check()


def test_two_spellings_of_a_number_are_one_id():
    world = World(np.arange(N) + 99_990)
    Path("edges.csv").write_text(csv(world.edges).replace("100000", "1e+05"))
    assert "1e+05 and 100000" in world.check().assumed[0]
    Path("edges.csv").write_text(csv(world.edges.astype({"target": float})))
    world.check(nodes=None, options={"labels": "labels.csv"}, features=())
    Path("edges.csv").write_text("1,1.0\n1.0,1.10\n")
    Path("nodes.csv").write_text("id\n1\n1.0\n1.1\n1.10\n")
    assert len(ssnc.read_graph("edges.csv", "nodes.csv")[0]) == 4


@pytest.mark.parametrize(
    ("first_line", "weighted", "directed"),
    [("% sym unweighted", False, False), ("% asym posweighted", True, True), ("# Undirected graph: x", False, False)],
)
def test_what_a_file_says_of_its_direction(world, first_line, weighted, directed):
    table = world.weighted if weighted else world.edges
    Path("out.demo").write_text(f"{first_line}\n% 80 40 40\n" + csv(table, header=False, sep=" "))
    world.check("out.demo", weighted=weighted, directed=directed)


@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(16)] if hasattr(pa, "uuid") else [pa.binary(16)])
def test_uuid_ids(kind):
    world = World([str(uuid.UUID(bytes=RNG.bytes(16))) for _ in range(N)])
    edges = {end: pa.array([uuid.UUID(id).bytes for id in ids], kind) for end, ids in world.edges.items()}
    parquet.write_table(pa.table(edges), "edges.parquet")
    world.check("edges.parquet")
    duckdb.sql("copy (select id::uuid as id, age, topic from 'nodes.csv') to 'nodes.parquet'")
    world.check("edges.parquet", "nodes.parquet")


def test_nested_graphml_is_merged_or_refused():
    def graphml(content):
        Path("g.graphml").write_text(f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{content}</graphml>')

    inner = '<graph edgedefault="directed"><node id="b"/><node id="c"/><edge source="b" target="c"/></graph>'
    graphml(f'<graph edgedefault="directed"><node id="a">{inner}</node><edge source="a" target="b"/></graph>')
    assert ssnc.read_graph("g.graphml")[0].adjacency.toarray().tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 0]]
    graphml(inner * 2)
    with pytest.raises(ValueError, match="several graphs"):
        ssnc.read_graph("g.graphml")


@pytest.mark.parametrize(
    ("name", "text", "links"),
    [
        ("g.gml", 'graph [ node [ id 1 label "a 3e-07" ] edge [ source 1 target 1 weight 25e-2 ] ]', [[0.25]]),
        ("g.net", "*Vertices 2\n*Arcs\n*Edges\n1 2\n", [[0, 1], [1, 0]]),
        ("g.paj", '% hi\n*Network g\n*vertices 2\n 1 "a"\n 2 "b"\n*arcs\n2 1 3\n*edges\n1 2\n', [[0, 1], [4, 0]]),
        (
            "g.json",
            '{"nodes": [{"name": "a"}, {"name": "b"}], "links": [{"source": 1, "target": 0}]}',
            [[0, 0], [1, 0]],
        ),
        ("g.json", '{"nodes": [{"id": 5}, {"id": 6}], "edges": [{"from": 6, "to": 5}]}', [[0, 0], [1, 0]]),
        ("g.json", '[["a", "b"], ["b", "a"], ["a", "b"]]', [[0, 2], [1, 0]]),
        ("g.txt", "a b {}\nb a {'weight': np.float64(0.5)}\n", [[0, 1], [0.5, 0]]),
    ],
)
def test_small_graph_files(name, text, links):
    Path(name).write_text(text)
    assert ssnc.read_graph(name)[0].adjacency.toarray().tolist() == links


VECTORS = np.round(RNG.normal(size=(N, 30)), 3)
VECTOR_CELLS = {
    "a list": lambda row: str(row.tolist()),
    "NumPy's str": str,
    "NumPy's repr": lambda row: repr(row.astype(np.float32)),
    "a tuple": lambda row: str(tuple(row.tolist())),
    "R": lambda row: f"c{tuple(row.tolist())}",
    "PostgreSQL": lambda row: "{" + ",".join(map(str, row)) + "}",
    "Neo4j": lambda row: ";".join(map(str, row)),
    "commas": lambda row: ",".join(map(str, row)),
    "spaces": lambda row: " ".join(map(str, row)),
}


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("form", VECTOR_CELLS)
def test_a_vector_in_a_cell(named, form, separator):
    cells = [None, *map(VECTOR_CELLS[form], VECTORS[1:])]
    Path("nodes.csv").write_text(csv(named.nodes.assign(v=cells), sep=separator))
    features = named.check(features=["age", *(f"v_{i}" for i in range(30))]).graph.features
    np.testing.assert_allclose(features.iloc[1:, 1:], VECTORS[1:])
    assert features.iloc[0, 1:].isna().all()


def test_entries_of_a_vector_can_be_chosen(named):
    named.nodes.assign(v=np.arange(3 * N).reshape(N, 3).tolist()).to_parquet("nodes.parquet")
    for options, features in [
        ({"features": ["age", "V_0", "v_2"]}, ["age", "v_0", "v_2"]),
        ({"ignore": "v_1"}, ["age", "v_0", "v_2"]),
        ({"ignore": "v"}, ["age"]),
        ({"categorical": "v"}, ["age", "v"]),
    ]:
        named.check(nodes="nodes.parquet", options={"label": "topic"} | options, features=features)
    with pytest.raises(ValueError, match="no column 'v_3'"):
        named.check(nodes="nodes.parquet", options={"features": ["v_0", "v_3"]})


@pytest.mark.parametrize(
    ("header", "cells", "values"),
    [
        ("x;y", ["1.500;0,5", "820;2"], [1500, 820]),
        ("x;y", ["1.500;0.5", "820;2"], [1.5, 820]),
        ("x,y", ['"1,500",0.5', "820,2"], [1500, 820]),
        ("x,y", ["1.500,1", "820,2"], [1.5, 820]),
        ("x;y", ["1.234.567;a", "1.500;b"], [1234567, 1500]),
        ("x,y", ['"$1,200.50",1', "$3.00,2"], [1200.5, 3]),
        ("x;y", ["12,5 %;1", "3 %;2"], [12.5, 3]),
    ],
)
def test_numbers(header, cells, values):
    separator = header[1]
    Path("edges.csv").write_text("a,b\nb,a\n")
    Path("nodes.csv").write_text("\n".join(map(separator.join, zip(["id", "a", "b"], [header, *cells], strict=True))))
    assert ssnc.read_graph("edges.csv", "nodes.csv")[0].features.x.tolist() == values


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["555 123 4567", "555 987 6543"], None),
        (["[3, 14, 15]", "[9, 26]"], None),
        (["521,92,111,7", "18,4,700"], None),
        (["521,92,111,77", "18,700"], None),
        (
            ["2024-03-01 10:15:00 UTC", "2024-03-01T11:15:00+01:00[Europe/Paris]"],
            [pd.Timestamp("2024-03-01 10:15Z")] * 2,
        ),
    ],
)
def test_what_is_no_vector(cells, values):
    Path("edges.csv").write_text("a,b\nb,a\n")
    pd.DataFrame({"id": ["a", "b"], "x": cells}).to_csv("nodes.csv", index=False)
    assert ssnc.read_graph("edges.csv", "nodes.csv")[0].features.x.tolist() == (values or cells)


def test_placeholders_are_classes_while_something_is_left_to_predict(named):
    for classes in (["NA", "EU"], ["-1", "0"]):
        named.labels.assign(topic=classes * 7).to_csv("labels.csv", index=False)
        reading = read_tables("edges.csv", labels="labels.csv")
        assert set(reading.labels.dropna()) == set(classes) and "--unlabelled" in reading.assumed[0]
    named.nodes.assign(topic=[-1, 1] * 20).to_csv("nodes.csv", index=False)
    assert read_tables("edges.csv", "nodes.csv", label="topic").labels.count() == N
    named.nodes.fillna("NA").to_csv("nodes.csv", index=False)
    assert read_tables("edges.csv", "nodes.csv", label="topic").unlabelled == ["NA"]
    assert read_tables("edges.csv", "nodes.csv", label="topic", exact_labels=True).labels.count() == N


def test_an_optional_label(named):
    def count(*files, **options):
        return read_tables(*files, label="topic", label_optional=True, **options).labels.count()

    assert count("edges.csv", "nodes.csv") == 14 and count("edges.csv") == 0
    for topics, expected in ((None, 0), ("NA", 0), ("red", N), (list(map(str, range(N))), N)):
        named.nodes.assign(topic=topics).to_csv("nodes.csv", index=False)
        assert count("edges.csv", "nodes.csv", features=["age"]) == expected
    named.nodes.drop(columns="topic").to_csv("nodes.csv", index=False)
    assert count("edges.csv", "nodes.csv") == 0
    named.edges.to_excel("book.xlsx", index=False, sheet_name="edges")
    assert count("book.xlsx") == 0
    with pd.ExcelWriter("book.xlsx", mode="a") as book:
        named.nodes.to_excel(book, sheet_name="nodes", index=False)
    assert count("book.xlsx") == 14


def test_a_path_with_a_rating_is_never_read_from_the_rating():
    pd.DataFrame({"a": range(99), "b": range(1, 100), "stars": np.arange(99) % 5}).to_csv("edges.csv", index=False)
    Path("labels.csv").write_text("id,topic\n" + "".join(f"{id},{id % 2}\n" for id in range(0, 100, 3)))
    with pytest.raises(ValueError, match="not clear which two columns"):
        read_tables("edges.csv", labels="labels.csv")


def test_a_node_that_only_the_first_rows_mention():
    Path("edges.txt").write_text("al bo\nbo cy\ncy di\ndi ed\n")
    Path("labels.txt").write_text("al x\ncy y\n")
    assert ssnc.read_graph("edges.txt", labels="labels.txt")[1].dropna().to_dict() == {"al": "x", "cy": "y"}


def test_evidence_comes_from_all_over_a_long_table():
    rng = np.random.default_rng(0)
    sources = np.append(np.zeros(50_000, int), np.sort(rng.integers(200_000, size=100_000)))
    edges = pd.DataFrame(
        {"stars": rng.integers(1, 6, len(sources)), "a": sources, "b": rng.permutation(200_000)[:150_000]}
    )
    edges.to_csv("edges.csv", index=False)
    pd.DataFrame({"user": sources[-1::-1000], "kind": "x"}).drop_duplicates().to_csv("labels.csv", index=False)
    roles = read_tables("edges.csv", labels="labels.csv").roles
    assert roles == {"source": "a", "target": "b", "id": "user", "label": "kind"}


REFUSED = {
    "like an adjacency matrix": ("edges.csv", lambda w: csv(pd.DataFrame(w.matrix().toarray()), header=False)),
    "like an adjacency matrix or an edge_index": ("edges.csv", lambda w: w.edges.T.to_csv()),
    "an adjacency list, name the file": ("edges.csv", lambda w: "0 1 2\n1 2\n2 3 4 5\n3 4 5 6 7\n4 5 6\n"),
    "any of 'payer', 'payee', 'agent'. Name them with --source": (
        "edges.csv",
        lambda w: csv(w.unusual.assign(agent=w.edges.source[::-1].to_numpy())),
    ),
    "'kind' in edges.csv has only the values": (
        "edges.csv",
        lambda w: csv(w.unusual[["payer"]].assign(kind=["p", "q"] * N)),
    ),
    "'target' in edges.csv has only the values": (
        "edges.csv",
        lambda w: csv(w.edges.assign(other=w.edges.target, target=[0, 1] * N)),
    ),
    "'target' in edges.csv are no nodes, and those of 'other' are": (
        "edges.csv",
        lambda w: csv(w.edges.assign(other=w.edges.target, target=[f"t{i}" for i in range(2 * N)])),
    ),
    "line 2: this looks like a second header": ("edges.csv", lambda w: "Who,,What\n" + csv(w.unusual.assign(weight=1))),
    "The ids are missing from nodes.csv": ("nodes.csv", lambda w: w.nodes[["topic"]][:12].to_csv()),
    "line 82: this row repeats the header": ("edges.csv", lambda w: csv(w.weighted) * 2),
    "line 42: this row repeats the header": ("nodes.csv", lambda w: csv(w.nodes) * 2),
    "line 82: an end of this edge is missing, 'NA'": ("edges.csv", lambda w: csv(w.edges) + "3,NA\n"),
    "bipartite KONECT": ("edges.csv", lambda w: "% bip unweighted\n" + csv(w.edges, header=False)),
    "give that column a name": ("edges.csv", lambda w: "source,target\n" + w.edges.to_csv(header=False)),
    "No column of nodes.csv holds the ids": ("nodes.csv", lambda w: csv(w.nodes.drop(columns="id").assign(town="Ayr"))),
    "The ids are missing": ("nodes.csv", lambda w: as_r_writes(w.nodes[["topic"]])),
    "in each of 'a', 'b'. Name it with --id": (
        "nodes.csv",
        lambda w: csv(w.nodes.drop(columns="id").assign(a=w.ids[::-1], b=np.roll(w.ids, 3))),
    ),
    "2 rows have a missing id": ("nodes.csv", lambda w: csv(w.nodes) + "NA,30,red\nNA,31,blue\n"),
    "if that is several, give --separator": ("nodes.csv", lambda w: csv(w.nodes, sep="|")),
    "line 2: 1.500 in 'x' may have a decimal mark": ("nodes.csv", lambda w: csv(w.nodes.assign(x="1.500"), sep=";")),
    "line 2: .* is no whole list": ("nodes.csv", lambda w: csv(w.nodes.assign(v=str(np.linspace(0, 1, 2000))))),
    "line 41: .* does not have 2 entries": (
        "nodes.csv",
        lambda w: csv(w.nodes.assign(v=["[0.5, 1]"] * (N - 1) + ["[0.5, 1, 2]"])),
    ),
    "Pajek file with two modes, or with sections": ("edges.csv", lambda w: "*Vertices 3\n*Arcslist\n1 2 3\n"),
    "different labels": ("edges.csv", lambda w: '*Vertices 2\n1 "a"\n2 "a"\n*Arcs\n1 2\n'),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_names_the_cause(counted, message):
    name, text = REFUSED[message]
    Path(name).write_text(text(counted))
    with pytest.raises(ValueError, match=message):
        counted.check()


def test_what_is_not_one_table(named):
    with zipfile.ZipFile("both.zip", "w") as archive:
        archive.write("edges.csv")
        archive.write("nodes.csv")
    Path("delta/_delta_log").mkdir(parents=True)
    Path("g.rds").touch()
    np.savez("g.npz", edges=PAIRS)
    for name, message in {
        "both.zip": "holds 2 files",
        ".": "not the parts of one table",
        "delta": "Delta table",
        "g.rds": "R data file",
        "g.npz": "holds the arrays",
    }.items():
        with pytest.raises(ValueError, match=message):
            ssnc.read_graph(name)


def test_row_numbers_are_ids_if_they_cover_the_ends(counted):
    counted.nodes.drop(columns="id").to_csv("nodes.csv")
    counted.check()
    Path("edges.csv").write_text(csv(counted.edges) + "40,3\n")
    assert read_tables("edges.csv", "nodes.csv", label="topic").only_in["edges"] == 1


def test_a_workbook_with_notes_and_typed_numbers(named):
    with pd.ExcelWriter("nodes.xlsx") as book:
        pd.DataFrame({"Read me": ["Made on Monday"]}).to_excel(book, sheet_name="Notes", index=False)
        named.nodes.assign(visits="1.500", score="0,5").to_excel(book, index=False)
    assert named.check(nodes="nodes.xlsx", features=["age", "visits", "score"]).graph.features.visits.iloc[0] == 1500
    named.nodes.assign(length=1.125, score="0,5").to_excel("nodes.xlsx", index=False)
    assert named.check(nodes="nodes.xlsx", features=["age", "length", "score"]).graph.features.length.iloc[0] == 1.125


def test_json_lines_as_python_writes_them(named):
    rows = named.nodes.assign(town="NaN", size=[np.nan, 1.5] * 20).to_dict("records")
    Path("nodes.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    features = named.check(nodes="nodes.jsonl", features=["age", "town", "size"]).graph.features
    assert features["size"].sum() == 30


def test_the_summary_says_what_was_assumed(named):
    Path("edges.csv").write_text(EDGE_FILES["a rating first"](named))
    Path("nodes.csv").write_text(NODE_FILES["write.csv"](named))
    result = CliRunner().invoke(app, ["classify", "edges.csv", "nodes.csv", "--label", "topic", "--model", "kernel"])
    assumed = [line.partition(":")[2].strip() for line in result.stderr.splitlines() if line.startswith("Assumed")]
    assert result.exit_code == 0 and assumed == [
        "edges.csv: the first row is a header",
        "edges.csv: the ends are 'payer', 'payee', whose values are nodes",
        "nodes.csv: the id is 'name', whose values are the ends of the edges",
        "nodes.csv: the label 'NA' means unlabelled; if it is a class, give --exact-labels",
    ]
    with pytest.raises(ValueError, match=r"none to predict.*--unlabelled"):
        need_unlabelled(read_tables("edges.csv", "nodes.csv", label="topic", exact_labels=True))


def test_the_csv_module_is_never_given_more_than_a_long_of_32_bits(named):
    Path("nodes.csv").write_text(csv(named.nodes.assign(note=["x" * 200_000] + ["y"] * (N - 1))))
    named.check(features=["age", "note"])
    assert field_size_limit() == 2**31 - 1


def test_a_size_alone_is_no_drawing(named):
    named.nodes.assign(x=AGES / 3, y=AGES / 7, size=AGES % 4).to_csv("nodes.csv", index=False)
    named.check(features=["age", "x", "y", "size"])
    named.nodes.assign(x=AGES / 3, y=AGES / 7, size=1, r=0, g=0, b=9).to_csv("nodes.csv", index=False)
    assert named.check().unused == ["x", "y", "size", "r", "g", "b"]
    named.check(options={"label": "topic", "features": ["age", "x"]}, features=["age", "x"])


LIBRARIES = {
    "pandas": lambda table: table,
    "polars": pl.from_pandas,
    "lazy polars": lambda table: pl.from_pandas(table).lazy(),
    "Arrow": lambda table: pa.Table.from_pandas(table, preserve_index=False),
    "DuckDB": lambda table: duckdb.connect().from_arrow(pa.Table.from_pandas(table, preserve_index=False)),
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_tables_in_python_go_by_id(world, library):
    convert = LIBRARIES[library]
    shuffled = world.nodes.drop(columns="topic").sample(frac=1, random_state=0)
    world.check_graph(ssnc.Graph.from_edges(convert(world.weighted), convert(shuffled)), weighted=True)
    world.check_graph(ssnc.Graph(world.matrix(), convert(shuffled), ids=world.ids), weighted=True)
    world.check_graph(ssnc.Graph.from_edges(convert(before(world.unusual, stars=WEIGHTS)), convert(shuffled)))


def test_ids_in_an_index_or_under_another_name(world):
    shuffled = world.nodes.drop(columns="topic").sample(frac=1, random_state=0)
    for table in (shuffled.set_index("id"), shuffled.set_index("id").rename_axis(None)):
        world.check_graph(ssnc.Graph.from_edges(world.edges, table))
        world.check_graph(ssnc.Graph(world.matrix(), table, ids=world.ids), weighted=True)
    users = shuffled.rename(columns={"id": "user"}).reset_index(drop=True)
    world.check_graph(ssnc.Graph.from_edges(world.edges, users, id="user"))
    if world.ids.tolist() == list(range(N)):
        with pytest.raises(ValueError, match="Both the index of the features and their column 'user'"):
            ssnc.Graph.from_edges(world.edges, users)
    else:
        world.check_graph(ssnc.Graph.from_edges(world.edges, users))


def test_a_table_without_ids_goes_by_position_or_is_refused(named):
    ages = named.nodes[["age"]]
    named.check_graph(ssnc.Graph(named.matrix(), ages, ids=named.ids), weighted=True)
    filtered = named.nodes.set_axis(np.arange(N) * 2)
    named.check_graph(ssnc.Graph(named.matrix(), filtered[["age"]], ids=filtered.id), weighted=True)
    for table, ids, message in [
        (filtered[["age"]], named.ids, "has no row in the features"),
        (named.nodes[1:], named.ids, "has no row in the features"),
        (ages[1:].reset_index(drop=True), named.ids, "39 rows of features for 40 nodes"),
        (ages, np.arange(N)[::-1], "ids in another order"),
    ]:
        with pytest.raises(ValueError, match=message):
            ssnc.Graph(named.matrix(), table, ids=ids)


def test_a_matrix_that_carries_ids(world):
    matrix = pd.DataFrame(world.matrix().toarray(), world.ids, world.ids).iloc[::-1]
    ages = world.nodes.set_index("id")[["age"]]
    world.check_graph(ssnc.Graph(matrix, ages), weighted=True)
    world.check_graph(ssnc.Graph(matrix, ages, ids=np.roll(world.ids, 1)), weighted=True)


@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_coo])
def test_pyg_s_transposed_adjacency(counted, layout):
    data = Data(torch.eye(N), torch.tensor(PAIRS.T), edge_weight=torch.tensor(WEIGHTS, dtype=torch.float))
    graph = ssnc.Graph.from_pyg(ToSparseTensor(layout=layout)(data))
    assert np.array_equal(graph.adjacency.toarray(), counted.matrix().toarray())


def test_edge_columns_in_python(world):
    three = world.unusual.assign(agent=world.edges.source[::-1].to_numpy(), calls=WEIGHTS)
    with pytest.raises(ValueError, match="not clear which two columns"):
        ssnc.Graph.from_edges(three)
    graph = ssnc.Graph.from_edges(three, source="Payer", target=2, weight="calls")
    world.check_graph(graph, weighted=True, features=())
    world.check_graph(ssnc.Graph.from_edges(world.edges.assign(Type="Undirected")), directed=False, features=())


def test_vectors_in_a_table_in_python(named):
    table = pl.DataFrame({"id": named.ids, "age": AGES, "v": VECTORS[:, :2]})
    graph = ssnc.Graph.from_edges(named.edges, table)
    named.check_graph(graph, features=["age", "v_0", "v_1"])
    np.testing.assert_array_equal(graph.features.v_1, VECTORS[:, 1])


@pytest.mark.parametrize("kind", [nx.DiGraph, nx.Graph])
def test_igraph(named, kind):
    network = as_igraph(named.network(kind))
    named.check_graph(ssnc.Graph.from_igraph(network, "age"), weighted=True, directed=kind is nx.DiGraph)
    assert ssnc.Graph.from_igraph(network).features is None and not ssnc.Graph.from_igraph(igraph.Graph(2)).has_ids
    with pytest.raises(ValueError, match="from_igraph"):
        ssnc.Graph(network)
