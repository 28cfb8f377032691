import pickle
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from torch_geometric.data import Data

import spectral_ssnc as ssnc
from spectral_ssnc.estimators.features import FeatureEncoder
from spectral_ssnc.graphs import graph as graph_module

LINKS = np.array([[0, 2.0, 0], [0.1, 1, 0], [3, 0, 0]])


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        sparse.coo_matrix,
        sparse.csc_array,
        sparse.lil_array,
        torch.tensor,
        lambda a: torch.tensor(a).to_sparse(),
    ],
)
def test_any_container_gives_the_same_graph(convert):
    graph = ssnc.Graph(convert(LINKS), convert(LINKS))
    assert graph.directed and np.array_equal(graph.adjacency.toarray(), LINKS)
    assert np.array_equal(sparse.csr_array(graph.features).toarray(), LINKS)


def test_direction():
    assert not ssnc.Graph(LINKS + LINKS.T).directed and ssnc.Graph(LINKS + LINKS.T, directed=True).directed
    graph = ssnc.Graph(LINKS, directed=False)
    assert np.array_equal(graph.adjacency.toarray(), np.maximum(LINKS, LINKS.T)) and graph.n_edges == 3


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pd.DataFrame])
def test_is_immutable(container):
    links, features, ids = sparse.csr_array(LINKS), container(LINKS), np.array([7, 8, 9])
    graph = ssnc.Graph(links, features, ids)
    links.data[:], ids[:] = 9, 0
    features *= 0
    for copy in (graph, pickle.loads(pickle.dumps(graph))):
        with pytest.raises(ValueError, match="read-only"):
            copy.adjacency.data[0] = 5
        with pytest.raises(AttributeError):
            copy.features = None
        handed_out = copy.features
        if container is pd.DataFrame:
            handed_out.iloc[0, 1] = 5
        else:
            with pytest.raises(ValueError, match="read-only"):
                handed_out *= 5
        assert np.array_equal(copy.adjacency.toarray(), LINKS) and copy.ids.tolist() == [7, 8, 9]
        assert np.array_equal(sparse.csr_array(copy.features).toarray(), LINKS)


def test_cache_is_bounded_and_not_pickled(monkeypatch):
    monkeypatch.setattr(graph_module, "CACHE_BYTES", 2000)
    graph = ssnc.Graph(LINKS)
    for key in "abac":
        graph.cached(key, lambda: np.zeros(100))
    graph.cached("huge", lambda: np.zeros(1000))
    assert list(graph.cached.entries) == ["a", "c"]
    assert not pickle.loads(pickle.dumps(graph)).cached.entries


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([np.ones((3, 2))], "must be square"),
        ([np.ones((0, 0))], "no nodes"),
        ([[[0, np.inf], [0, 0]]], r"adjacency\[0, 1\] is inf"),
        ([[[0, 0], [np.nan, 0]]], r"adjacency\[1, 0\] is nan"),
        ([[[0, -1], [0, 0]]], "not negative"),
        ([LINKS, np.ones((2, 2))], "2 rows of features for 3 nodes"),
        ([LINKS, [[0], [-np.inf], [0]]], r"features\[1, 0\] is infinite"),
        ([LINKS, sparse.csr_array([[0], [np.inf], [0]])], r"features\[1, 0\] is infinite"),
        ([LINKS, pd.DataFrame({"age": [0, np.inf, 0]})], "'age' in row 1 is infinite"),
        ([LINKS, ["a", "b", "c"]], "pass a DataFrame"),
        ([LINKS, None, ["a", "b"]], "2 ids for 3 nodes"),
        ([LINKS, None, ["a", "b", "a"]], "'a' occurs twice"),
        ([LINKS, None, ["a", "b", None]], "is missing"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        ssnc.Graph(*arguments)


def test_selections():
    graph = ssnc.Graph(LINKS, ids=["35", "007", "x"])
    assert graph[[True, False, True]][::-1].ids.tolist() == ["x", "35"]
    assert graph[torch.tensor([2, 1])].loc["007"].positions.tolist() == [1]
    assert graph.loc[35].shape == (1,) and len(graph[[]]) == 0
    with pytest.raises(KeyError, match="No node has the id 7"):
        graph.loc[[7]]
    with pytest.raises(IndexError, match=r"use \.loc"):
        graph[["x"]]
    with pytest.raises(IndexError, match="2 entries for 3 nodes"):
        graph[[True, False]]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), st.integers(1, 4)), min_size=1))
def test_edges_add_up(edges):
    graph = ssnc.Graph.from_edges(pd.DataFrame(edges, columns=["Target", "Source", "Weight"]))
    expected = np.zeros((10, 10))
    for target, source, weight in edges:
        expected[source, target] += weight
    assert graph.ids.is_monotonic_increasing
    assert np.array_equal(graph.adjacency.toarray(), expected[np.ix_(graph.ids, graph.ids)])


def test_edge_features_go_by_id():
    graph = ssnc.Graph.from_edges(np.array([[2, 0]]), np.arange(4.0))
    assert len(graph) == 4 and graph.adjacency[2, 0] == 1
    graph = ssnc.Graph.from_edges([(1, 2), (2, 3)], pd.DataFrame({"x": [20, 10]}, index=["2", "1"]))
    assert graph.adjacency[1, 0] == 1 and len(graph.loc[[1, 2, 3]]) == 3
    for edges, features, message in [
        ([(0, 9)], np.ones(3), "rows 0 to 2"),
        ([("a", "b")], pd.DataFrame({"x": [1, 2]}), "share only 0 ids"),
        (np.ones((2, 5), int), None, "Transpose"),
        ([("a", None)], None, "lacks an end"),
    ]:
        with pytest.raises(ValueError, match=message):
            ssnc.Graph.from_edges(edges, features)


def test_other_libraries_give_no_labels():
    network = nx.MultiDiGraph([((0, 0), (0, 1)), ((0, 0), (0, 1))])
    nx.set_node_attributes(network, {(0, 0): {"x": [1, 2], "club": "a"}, (0, 1): {"x": [3, 4], "club": "b"}})
    assert ssnc.Graph.from_networkx(network).features is None
    graph = ssnc.Graph.from_networkx(network, "x")
    assert graph.adjacency[0, 1] == 2 and graph.features.to_numpy().tolist() == [[1, 2], [3, 4]]
    assert graph.loc[(0, 1)].positions.tolist() == [1]
    data = Data(torch.eye(3), torch.tensor([[0], [1]]), y=torch.arange(3), edge_weight=torch.tensor([2.0]))
    graph = ssnc.Graph.from_pyg(data)
    assert graph.adjacency[0, 1] == 2 and np.array_equal(graph.features, np.eye(3)) and not graph.has_ids


def test_encoding_is_the_same_for_every_container(blocks):
    links, words, _ = blocks()
    containers = (
        words,
        words.toarray(),
        pd.DataFrame(words.toarray().astype(int)),
        pd.DataFrame.sparse.from_spmatrix(words.astype(int)),
    )
    encoded = [FeatureEncoder.fit(graph).transform(graph) for graph in (ssnc.Graph(links, x) for x in containers)]
    assert all(sparse.issparse(matrix) and abs(matrix - encoded[0]).max() == 0 for matrix in encoded)


def test_text_and_dates_are_features():
    n = 80
    y, graph = np.arange(n) % 2, sparse.csr_array((n, n))
    text = [f"a note on {['cats', 'dogs'][c]}, number n{i}" for i, c in enumerate(y)]
    for column in (text, pd.to_datetime("2020-01-01") + pd.to_timedelta(100 * y + np.arange(n), "D")):
        nodes = ssnc.Graph(graph, pd.DataFrame({"only": column}))
        assert ssnc.KernelClassifier().fit(nodes[::3], y[::3]).score(nodes, y) == 1


def test_importing_and_help_load_nothing_heavy():
    code = "import sys, spectral_ssnc, spectral_ssnc.cli; print({'torch', 'pandas', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_common_words_are_words_and_an_age_is_not(blocks):
    links, words, _ = blocks()
    rng = np.random.default_rng(0)
    graph = ssnc.Graph(links, np.column_stack([words.toarray(), rng.random(240) < 0.6, rng.uniform(20, 80, 240)]))
    assert [block.columns.tolist() for block in FeatureEncoder.fit(graph).blocks] == [list(range(61)), [61]]


def test_a_mask_that_carries_ids_is_matched_by_id():
    graph = ssnc.Graph(np.eye(3), ids=["a", "b", "c"])
    assert graph[pd.Series({"c": True, "a": False, "b": False})].ids.tolist() == ["c"]
    assert graph[1:][pd.Series({"c": False, "a": True, "b": True})].ids.tolist() == ["b"]
    assert graph[pd.Series({"c": None, "b": False, "a": True}, dtype="boolean")].ids.tolist() == ["a"]
    assert graph[pd.Series([False, True, False])].ids.tolist() == ["b"]
    with pytest.raises(ValueError, match="'b' has no row in the mask"):
        graph[pd.Series({"c": True, "a": False, "x": False})]


def test_a_selection_knows_those_that_it_was_cut_from():
    graph = ssnc.Graph(np.eye(4))
    assert graph.lineage == ()
    assert [part.tolist() for part in graph[[3, 1, 0]].loc[[0, 3]].lineage] == [[0, 3], [3, 1, 0]]


@pytest.mark.parametrize("container", [list, np.array, lambda labels: dict(enumerate(labels))])
def test_half_a_character_in_a_label_is_named(container):
    graph = ssnc.Graph(np.ones((3, 3)))
    with pytest.raises(ValueError, match="Row 1 of the column 'label' has half a character"):
        ssnc.NodeClassifier().fit(graph, container(["a", "b\ud83d", "a"]))
