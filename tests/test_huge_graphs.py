"""What a huge graph gets (half precision, blocks of rows, work in place), on graphs that only count as huge."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import spectral_ssnc as ssnc
from spectral_ssnc.auto import first_opinion, learners, links, neighbour_classes, node_data
from spectral_ssnc.numerics import products

N_NODES = 900
N_LABELS = 300


@contextmanager
def in_small_blocks(as_huge):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(links, "BLOCK_VALUES", 1)
        patch.setattr(products, "BLOCK_ROWS", 97)
        for module in (learners, first_opinion, neighbour_classes):
            patch.setattr(module, "BLOCK_NODES", 128)
        for module in (links, node_data) if as_huge else ():
            patch.setattr(module, "HUGE_ABOVE", 10)
        yield


def make_job(kind, blocks):
    """A fitted model, its graph, and the name of the method that predicts."""
    adjacency, words, y = blocks(N_NODES, directed=kind == "directed", within=4.0, across=1.5)
    rng = np.random.default_rng(0)
    table = rng.normal(size=(N_NODES, 40)) + 0.8 * np.eye(3, 40)[y]
    graph = ssnc.Graph(adjacency, {"words": words, "no features": None}.get(kind, table))
    if kind == "two types":
        users = rng.integers(N_NODES, size=4000)
        ratings = pd.DataFrame({"source": users, "target": 3 * rng.integers(100, size=4000) + y[users]})
        graph = ssnc.Graph.from_tables({"user": table, "film": None}, {"rates": ("user", "film", ratings)})
        graph = graph.of_type("user")
    if kind == "number":
        return ssnc.NodeRegressor().fit(graph[:N_LABELS], (y + table[:, 5])[:N_LABELS]), graph, "predict"
    labels = y[:N_LABELS].tolist()
    if kind == "several labels":
        labels = [[f"class {each}", f"sign {value > 0}"] for each, value in zip(labels, table[:, 5], strict=False)]
    return ssnc.NodeClassifier().fit(graph[:N_LABELS], labels), graph, "predict_proba"


@pytest.mark.parametrize("kind", ["table", "directed", "words", "no features", "two types", "number", "several labels"])
def test_a_model_computes_the_same_function(kind, blocks, tmp_path):
    model, graph, method = make_job(kind, blocks)
    expected = getattr(model, method)(graph)
    model.save(tmp_path / "model.ssnc")
    first, second = (ssnc.load(tmp_path / "model.ssnc") for _ in range(2))  # the graph remembers each model's run
    with in_small_blocks(as_huge=False):
        assert np.abs(getattr(first, method)(graph) - expected).mean() < 1e-4
    with in_small_blocks(as_huge=True):
        assert np.abs(getattr(second, method)(graph) - expected).mean() < 5e-3


def test_a_fit_is_as_good_and_explains_itself(blocks):
    y = blocks(N_NODES)[2]
    usual, graph, _ = make_job("table", blocks)
    with in_small_blocks(as_huge=True):
        model, _, _ = make_job("table", blocks)
        why = model.explain_node(graph, N_NODES - 1)
    assert model.score(graph[N_LABELS:], y[N_LABELS:]) > usual.score(graph[N_LABELS:], y[N_LABELS:]) - 0.02
    assert why.shares.sum() == pytest.approx(why.score, abs=1e-3)
