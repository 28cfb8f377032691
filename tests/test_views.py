"""Views, the default ones and a user's own."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from sklearn.base import clone

import spectral_ssnc as ssnc


@dataclass(frozen=True)
class Remainder(ssnc.NodeView):
    source = "arithmetic"
    divisor: int = 3

    def rows(self, data):
        return np.eye(self.divisor)[data.original.ids[data.order] % self.divisor]


@dataclass(frozen=True)
class Vote(ssnc.LabelView):
    def scores(self, data, opinion):
        return data.keep(data.nodes.links.mean(data.known))


def test_a_view_of_one_s_own_is_used_explained_and_saved(tmp_path):
    graph = ssnc.Graph(sparse.csr_array((300, 300)), np.random.default_rng(0).random((300, 2)), range(300))
    y = np.arange(300) % 5
    model = clone(ssnc.NodeClassifier(views=[*ssnc.DEFAULT_VIEWS, Remainder(3), Remainder(5)]))
    assert model.fit(graph[:100], y[:100]).score(graph[100:], y[100:]) == 1
    assert model.explain(graph).accuracy["arithmetic"] == 1
    model.save(tmp_path / "m")
    loaded = ssnc.load(tmp_path / "m")
    assert loaded.views == model.views and np.array_equal(loaded.predict_proba(graph), model.predict_proba(graph))


@pytest.mark.parametrize("view", [*ssnc.DEFAULT_VIEWS, Vote()], ids=repr)
def test_each_view_works_alone_and_leaks_no_label(blocks, view):
    links, words, y = blocks(300, directed=True)
    graph = ssnc.Graph(links, sparse.hstack([words, words[::-1]]), range(300))
    noise = np.random.default_rng(0).permutation(y)
    model = ssnc.NodeClassifier(views=[view]).fit(graph[:250], noise[:250])
    assert np.mean(model.held_out_proba_.argmax(axis=1) == noise[:250]) < 0.43
    recomputed = pickle.loads(pickle.dumps(model))
    recomputed.logits_ = None
    assert np.array_equal(recomputed.predict_proba(graph), model.predict_proba(graph))
    assert len(model.suggest_nodes(graph, 3)) == 3


def test_a_view_of_the_labels_of_one_s_own(task):
    graph, y, _ = task
    assert ssnc.NodeClassifier(views=[Vote()]).fit(graph[::2], y[::2]).score(graph[1::2], y[1::2]) > 0.9


@pytest.mark.parametrize("views", [[], [Remainder], Remainder(), ["own"]])
def test_bad_views(task, views):
    with pytest.raises(ValueError, match="instances of NodeView or LabelView"):
        ssnc.NodeClassifier(views=views).fit(*task[:2])


def test_a_model_with_folds_predicts_from_one_label_per_class(task):
    graph, y, known = task
    model = ssnc.NodeClassifier().fit(graph[known], y[known])
    kept = np.r_[np.flatnonzero(known)[np.unique(y[known], return_index=True)[1]], np.flatnonzero(~known)]
    later = ssnc.Graph(graph.adjacency[kept][:, kept], graph.features[kept], graph.ids[kept])
    assert model.score(later, y[kept]) > 0.7


@pytest.mark.parametrize("directed", [False, True])
def test_on_a_long_path_it_is_as_good_as_the_nearest_label(directed):
    graph = ssnc.Graph(sparse.eye_array(20_000, k=1), directed=directed)
    y = np.arange(20_000) // 5000
    known = np.random.default_rng(0).choice(20_000, 200, replace=False)
    nearest = dijkstra(graph.adjacency, False, known, return_predecessors=True, min_only=True)[2]
    assert ssnc.NodeClassifier().fit(graph[known], y[known]).score(graph, y) > np.mean(y[nearest] == y) - 0.005
