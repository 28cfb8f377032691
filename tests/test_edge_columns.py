"""The edges' own columns in files, and ends of two types."""

import io
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import spectral_ssnc as ssnc
from spectral_ssnc.cli import app

RNG = np.random.default_rng(0)
N = 60
ENDS = RNG.integers(1, N + 1, (2, 300))
OWN = pd.DataFrame(
    {
        "amount": RNG.normal(size=300).round(2),
        "day": pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(RNG.integers(300, size=300), "D"),
        "channel": RNG.choice(["7", "web", "shop"], 300),
    }
)
EDGES = OWN.assign(source=ENDS[0], target=ENDS[1], row=range(300), paymentId=[f"t{i}" for i in range(300)])
NODES = pd.DataFrame({"id": range(N, 0, -1), "age": RNG.integers(18, 80, N), "kind": ["a", "b", None] * (N // 3)})
CLASSIFY = ["classify", "edges.csv", "nodes.csv", "--label", "kind"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    EDGES.to_csv("edges.csv")
    NODES.to_csv("nodes.csv", index=False)


def run(*arguments, status=0):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def table_of(result):
    return pd.read_csv(io.StringIO(result.stdout), index_col="id")


def read(edges, **options):
    edges.to_csv("edges.csv", index=False)
    return ssnc.read_graph("edges.csv", "nodes.csv", label="kind", **options)[0]


@pytest.mark.parametrize("file", ["edges.csv", "edges.parquet", "edges.jsonl"])
def test_each_edge_keeps_its_columns(file):
    EDGES.to_parquet("edges.parquet")
    EDGES.to_json("edges.jsonl", orient="records", lines=True, date_format="iso")
    graph, _ = ssnc.read_graph(file, "nodes.csv", label="kind")
    links = graph.relations["link"]
    assert np.array_equal(graph.ids.astype(int).to_numpy()[links.ends], ENDS)
    assert links.columns.to_dict("list") == OWN.to_dict("list")


def test_a_graph_file_s_attributes_are_columns():
    network = nx.Graph([("a", "b", {"since": 1999, "weight": 2}), ("b", "c", {"since": 2004, "weight": 3})])
    nx.write_graphml(network, "g.graphml")
    links = ssnc.read_graph("g.graphml")[0].relations["link"]
    assert links.columns.to_dict("list") == {"since": [1999, 2004], "weight": [2, 3]} and not links.directed


def test_signs_stray_cells_and_ignored_columns():
    signed = EDGES.rename(columns={"amount": "weight"})
    graph = read(signed, ignore=["DAY", "channel", "age"])
    assert graph.adjacency.sum() == 300 and graph.features is None
    assert graph.relations["link"].columns.to_dict("list") == {"weight": OWN.amount.tolist()}
    with pytest.raises(ValueError, match="do not name the column as the weight"):
        read(signed, weight="weight")
    assert not read(EDGES[["source", "target"]].assign(weight=1)).has_tables

    read(EDGES.assign(amount=["12 kg", *OWN.amount[1:]]))
    assert "'amount' is text, because of line 2: '12 kg'" in run(*CLASSIFY, "--model", "bp").stderr


def test_signs_stay_signs_in_a_later_file():
    signed = EDGES.rename(columns={"amount": "weight"})
    signed.to_csv("edges.csv")
    run(*CLASSIFY, "--save", "m.ssnc")
    signed[signed.weight > 0].to_csv("edges.csv")
    assert "weight = " not in run("predict", "m.ssnc", "edges.csv", "nodes.csv").stderr


def test_predict_reads_the_model_s_kinds():
    first = run(*CLASSIFY, "--save", "m.ssnc")
    assert "On edges: numbers: amount; dates: day; categories or text: channel" in first.stderr
    later = ["predict", "m.ssnc", "edges.csv", "nodes.csv"]
    pd.testing.assert_frame_equal(table_of(run(*later)), table_of(first))
    EDGES.assign(channel=7, note="new").to_csv("edges.csv")
    assert "text: channel\n" in run(*later).stderr
    EDGES.drop(columns="day").to_csv("edges.csv")
    assert "fitted with the column 'day'" in run(*later, status=2).stderr


@pytest.mark.parametrize("names", [("user_id", "movie_id"), ("userId", "itemId"), ("wasp_id", "flower_id")])
def test_two_types_do_not_merge(names):
    ratings = pd.DataFrame({names[0]: ENDS[0], names[1]: RNG.integers(1, 2 * N, 300), "stars": ENDS[1] % 5})
    with pytest.raises(ValueError, match="--two-types"):
        read(ratings, source=1, target=2)
    with pytest.raises(ValueError, match="from_tables"):
        ssnc.Graph.from_edges(ratings.iloc[:, :2], NODES)
    assert len(read(ratings, source=1, target=2, one_type=True)) == len(
        ssnc.Graph.from_edges(ratings.iloc[:, :2], NODES, one_type=True)
    )

    graph = read(ratings, source=1, target=2, two_types=True)
    links = graph.relations["link"]
    for name, node_type, end in zip(names, links[:2], links.ends, strict=True):
        assert graph.node_types[node_type].ids[end].astype(int).tolist() == ratings[name].tolist()
    assert graph.node_types[links.source_type].features.age.tolist() == NODES.age.tolist()


def test_the_commands_on_two_types():
    ratings = {"movie_id": RNG.integers(1, 2 * N, 300), "user_id": ENDS[0], "stars": ENDS[1] % 5}
    pd.DataFrame(ratings).to_csv("edges.csv", index=False)
    assert "--two-types" in run(*CLASSIFY, status=2).stderr
    first = table_of(run(*CLASSIFY, "--two-types", "--save", "m.ssnc", "--report", "r.html"))
    assert first.index.tolist() == NODES.id.tolist()
    assert "60 nodes of the type" in Path("r.html").read_text(encoding="utf-8")
    pd.testing.assert_frame_equal(table_of(run("predict", "m.ssnc", "edges.csv", "nodes.csv")), first)


@pytest.mark.parametrize(
    "names",
    [
        "follower_id followee_id",
        "citing cited",
        "user_id friend_id",
        "paper_id reference_id",
        "sender_id recipient_id",
        "user_id target_user_id",
        "account_id counterparty_id",
        "id1 id2",
    ],
)
def test_a_crawl_of_one_type_is_not_refused(names):
    crawl = pd.DataFrame(np.column_stack([ENDS[0], np.arange(300) % (2 * N) + 1]), columns=names.split())
    assert len(read(crawl)) == len(ssnc.Graph.from_edges(crawl, NODES)) == 2 * N
