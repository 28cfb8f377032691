"""Every kind of file gives the graph that the plain CSV files give."""

import gzip
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import io, sparse
from test_reading import assert_is_the_sample

import spectral_ssnc as ssnc

IDS = ["007", "NA", "9007199254740993123", "René", "alone"]
EDGES = pd.DataFrame(
    {"source": np.take(IDS, [0, 1, 1, 3]), "target": np.take(IDS, [1, 2, 2, 0]), "weight": [1.5, 2, 1, 1]}
)
NODES = pd.DataFrame(
    {
        "id": IDS,
        "topic": ["x", None, "-1", "x", None],
        "size": [1.25, None, 3, 4, 5],
        "town": ["Ayr", "Ely", "Ayr", None, "Ely"],
    }
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    EDGES.to_csv("edges.csv", index=False)
    NODES.to_csv("nodes.csv", index=False)


def test_parquet():
    EDGES.astype({"source": "category"}).to_parquet("edges.parquet")
    NODES.set_index("id").rename_axis(None).to_parquet("nodes.parquet")
    assert_is_the_sample(*ssnc.read_graph("edges.parquet", "nodes.parquet", label="Topic"))


def test_parquet_keeps_its_types():
    big, days = 2**62 + 1, pd.to_datetime(["2024-02-01", None, "2024-01-02"], utc=True)
    pd.DataFrame({"a": [big, 7], "b": [7.0, 8.0]}).to_parquet("edges.parquet")
    columns = {"id": [big, 7, 8], "y": [1, np.nan, 1], "day": days, "flag": [True, False, None]}
    pd.DataFrame(columns | {"v": [[0.5, 1], None, [2.0, 3]]}).to_parquet("nodes.parquet")
    graph, labels = ssnc.read_graph("edges.parquet", "nodes.parquet", label="y")
    assert labels.fillna("?").to_dict() == {str(big): "1", "7": "?", "8": "1"} and graph.n_edges == 2
    assert graph.features.day.tolist() == days.tolist() and graph.features.flag[:2].tolist() == ["true", "false"]
    np.testing.assert_array_equal(graph.features[["v_0", "v_1"]], [[0.5, 1], [np.nan, np.nan], [2, 3]])


def test_workbooks():
    EDGES.to_excel("edges.xlsx", index=False, startrow=2, startcol=1)
    assert_is_the_sample(*ssnc.read_graph("edges.xlsx", "nodes.csv", label="topic"))
    with pd.ExcelWriter("book.xlsx") as book:
        NODES.to_excel(book, sheet_name="People", index=False, startrow=2)
        book.sheets["People"]["A1"] = "All our people"
        EDGES.to_excel(book, sheet_name="Edges", index=False)
    assert_is_the_sample(*ssnc.read_graph("book.xlsx", label="topic", node_sheet="people"))
    with pytest.raises(ValueError, match=r"'People', 'Edges'.*Give the node sheet"):
        ssnc.read_graph("book.xlsx", label="topic")
    pd.DataFrame({"source": [9007199254740993123], "target": [1]}).to_excel("edges.xlsx", index=False)
    with pytest.raises(ValueError, match="rounded"):
        ssnc.read_graph("edges.xlsx")


@pytest.mark.parametrize("name", ["g.graphml", "g.gml", "g.GML.gz"])
def test_graph_files(name):
    network = nx.MultiDiGraph()
    network.add_nodes_from((id, row.dropna().to_dict()) for id, row in NODES.set_index("id").iterrows())
    network.add_weighted_edges_from(EDGES[:3].to_numpy())
    network.add_edge("René", "007")
    (nx.write_graphml if "graphml" in name else nx.write_gml)(network, name)
    assert_is_the_sample(*ssnc.read_graph(name, label="topic"))
    assert_is_the_sample(*ssnc.read_graph(name, "nodes.csv", label="topic"))


def test_undirected_gml_with_a_repeated_edge_and_label_as_the_class():
    nodes = "".join(f'node [ id {i} label "{c}" graphics [ x 1 ] ]\n' for i, c in enumerate("aab"))
    Path("g.gml").write_text(f'Creator "me"\ngraph\n[\n{nodes}' + "edge [ source 0 target 1 ]\n" * 2 + "]")
    graph, labels = ssnc.read_graph("g.gml", label="label")
    assert graph.adjacency.toarray().tolist() == [[0, 2, 0], [2, 0, 0], [0, 0, 0]] and graph.features is None
    assert labels.to_dict() == {"0": "a", "1": "a", "2": "b"}


def test_matrix_market():
    io.mmwrite("g.mtx", matrix := sparse.coo_array([[0, 2, 0], [2, 0, 0], [0, 0, 0]]), symmetry="symmetric")
    Path("labels.txt").write_text("1 a\n2 a\n")
    graph, labels = ssnc.read_graph("g.mtx", labels="labels.txt")
    assert (graph.adjacency != matrix).nnz == 0 and labels.fillna("?").to_dict() == {"1": "a", "2": "a", "3": "?"}
    Path("labels.txt").write_text("0 a\n1 a\n")
    with pytest.raises(ValueError, match="numbered from 1"):
        ssnc.read_graph("g.mtx", labels="labels.txt")
    Path("g.mtx").write_text("%%MatrixMarket matrix coordinate real general\n3 3 2\n1 2 1.1E-")
    with pytest.raises(ValueError, match="cannot be read as a Matrix Market file"):
        ssnc.read_graph("g.mtx")
    io.mmwrite("g.mtx", sparse.coo_array([[0, -2], [0, 0]]))
    with pytest.raises(ValueError, match="row 1, column 2: the weight is -2"):
        ssnc.read_graph("g.mtx", weight="weight")
    io.mmwrite("g.mtx", sparse.coo_array([[0, -2], [3, 0]]))
    assert ssnc.read_graph("g.mtx")[0].relations["link"].columns.weight.tolist() == [-2, 3]


@pytest.mark.parametrize(
    ("columns", "header", "label"),
    [
        (["id", "topic"], True, None),
        (["topic", "id"], True, "topic"),
        (["size", "id", "topic"], True, "TOPIC"),
        (["id", "topic"], False, "topic"),
    ],
)
def test_a_file_of_labels_whose_column_is_never_a_feature(columns, header, label):
    NODES.dropna(subset="topic")[columns].to_csv("labels.csv", index=False, header=header)
    assert_is_the_sample(*ssnc.read_graph("edges.csv", "nodes.csv", labels="labels.csv", label=label))


def test_labels_of_unknown_nodes():
    Path("labels.csv").write_text("id,y\n007,a\nnew,a\n")
    graph, labels = ssnc.read_graph("edges.csv", labels="labels.csv")
    assert labels["new"] == "a" and graph.adjacency.shape == (5, 5)
    Path("labels.csv").write_text("id,y\n7,a\nnew,a\n")
    with pytest.raises(ValueError, match="share only 0 ids"):
        ssnc.read_graph("edges.csv", labels="labels.csv")


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.graphml", "a.gml", "a.mtx", "a.csv.gz", "a.xls", "a.json"])
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 no <graph [", gzip.compress(b"a,b\n" * 99)[:-9]])
def test_a_damaged_file_is_named(name, content):
    Path(name).write_bytes(content)
    with pytest.raises(ValueError, match=name):
        ssnc.read_graph(name)


TEXT = st.text("aB01é=+-@'\",;#% \t\n漢", min_size=1, max_size=6).map(str.strip).filter(len)


@pytest.mark.parametrize("kind", ["csv", "tsv", "parquet"])
@example(ids=["0", "1", "é漢", "007"])
@example(ids=[",", ";", "@", "0\t0"])
@given(ids=st.lists(TEXT | st.sampled_from(IDS), min_size=4, max_size=8, unique=True))
def test_ids_and_labels_survive_a_round_trip(tmp_path_factory, kind, ids):
    labels, folder = [ids[i % 2] for i in range(len(ids))], tmp_path_factory.mktemp("trip")
    ssnc.write_table(pd.DataFrame({"source": ids[1:], "target": ids[:-1]}), edges := folder / f"edges.{kind}")
    ssnc.write_table(pd.DataFrame({"id": ids, "label": labels}), nodes := folder / f"nodes.{kind}")
    graph, found = ssnc.read_graph(edges, nodes, label="label", exact_labels=True)
    assert graph.ids.tolist() == ids and found.tolist() == labels


@pytest.mark.parametrize("kinds", [("int64", "int64"), ("uint64", "uint64"), ("int16", "int64"), ("float64", "int8")])
def test_whole_numbers_in_parquet_are_the_ids_that_they_spell(kinds):
    edges = pd.DataFrame({"source": [7, 0, 7, 3, 100], "target": [0, 7, 3, 3, 7], "directed": False})
    edges.to_csv("edges.csv", index=False)
    edges.astype(dict(zip(("source", "target"), kinds, strict=True))).to_parquet("edges.parquet")
    graph, _ = ssnc.read_graph("edges.parquet")
    assert graph.ids.equals(ssnc.read_graph("edges.csv")[0].ids) and graph.ids.tolist() == ["7", "0", "3", "100"]
    assert graph.adjacency.toarray().tolist() == [[0, 2, 1, 1], [2, 0, 0, 0], [1, 0, 1, 0], [1, 0, 0, 0]]
    assert not graph.directed and graph.adjacency.indices.dtype == np.int32


def test_a_gap_among_whole_ends_is_refused():
    pd.DataFrame({"source": [1, 2], "target": [2, None]}, dtype="Int64").to_parquet("edges.parquet")
    with pytest.raises(ValueError, match="row 2: the id in 'target' is empty"):
        ssnc.read_graph("edges.parquet")


def test_single_precision_features_are_not_widened():
    NODES.astype({"size": np.float32}).to_parquet("nodes.parquet")
    graph, _ = ssnc.read_graph("edges.csv", "nodes.parquet", label="topic")
    pd.testing.assert_series_equal(graph.features["size"], NODES["size"].astype(np.float32), check_index=False)


@pytest.mark.parametrize(
    "text",
    ["```\n007\nRené\n```\n", "\n```text\r\n007\r\nRené\r\n```", "~~~csv\nid\n007\nRené\n~~~\n\n", "```\n007\nRené"],
)
def test_a_code_fence_is_no_id(text):
    Path("known.txt").write_bytes(text.encode())
    graph, labels = ssnc.read_graph("edges.csv", labels="known.txt")
    assert labels.dropna().index.tolist() == ["007", "René"] and len(graph) == 4


def test_a_code_fence_keeps_the_numbers_of_the_lines_and_stays_inside_a_cell():
    Path("edges.txt").write_text("\n```csv\nsource,target\na,b\nc,d,e\nf,g\n```\n")
    with pytest.raises(ValueError, match="line 5: 3 cells"):
        ssnc.read_graph("edges.txt")
    NODES.assign(town="```\ncode\n```").to_csv("nodes.csv", index=False)
    assert ssnc.read_graph("edges.csv", "nodes.csv", label="topic")[0].features.town.iloc[-1] == "```\ncode\n```"


def test_half_an_emoji_is_named_with_its_place():
    notes = pd.Series(["whole 😀", None, "cut \ud83d", "x"], dtype=object)
    nodes = NODES[:4].assign(note=notes)
    network = nx.path_graph(4)
    nx.set_node_attributes(network, notes.to_dict(), "note")
    for build in (
        lambda: ssnc.Graph(np.eye(4), nodes),
        lambda: ssnc.Graph.from_edges(EDGES, nodes),
        lambda: ssnc.Graph.from_edges(EDGES.assign(note=notes)),
        lambda: ssnc.Graph.from_tables({"a": nodes}, {"link": ("a", "a", EDGES)}),
        lambda: ssnc.Graph.from_networkx(network, "note"),
    ):
        with pytest.raises(ValueError, match="Row 2 of the column 'note' has half a character"):
            build()
