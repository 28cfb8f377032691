"""The papers' classifiers on a graph that has grown since the fit, and on graphs where labels must travel far."""

import copy
import inspect
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import spectral_ssnc as ssnc
from spectral_ssnc import evaluation
from spectral_ssnc.estimators.labels import Labels

N = 600
MODELS = {
    "BP": ssnc.BPClassifier(features="links", degree_corrected=False),
    "corrected BP": ssnc.BPClassifier(features="links", degree_corrected=True),
    "BP with a prior": ssnc.BPClassifier(features="prior"),
    "BP-GCN": ssnc.BPGCNClassifier(features="both", depth=4, field=True),
    "polynomial": ssnc.KernelClassifier(form="chebyshev", kernel="sobolev", matrix="normalized_adjacency"),
    "low rank": ssnc.KernelClassifier(form="low_rank", rank=40, kernel="sobolev", matrix="normalized_adjacency"),
    "exact": ssnc.KernelClassifier(form="dense", rank=None, kernel="sobolev", matrix="normalized_laplacian"),
}


@cache
def task():
    """A graph on which many predictions are close calls, so that a changed function shows."""
    model = ssnc.JSBM.planted(N, 80, 3, degree=4, feature_degree=3, edge_noise=0.2, feature_noise=0.35)
    graph, classes = model.sample(0)
    return ssnc.Graph(graph.adjacency, graph.features, ids=range(N)), classes


@cache
def fitted(name):
    graph, classes = task()
    return MODELS[name].fit(graph[:90], classes[:90])


def grown(n_new, links=(), words=None):
    """The graph with `n_new` more nodes, which have the one-way `links` and the features `words`."""
    graph, _ = task()
    adjacency = sparse.block_diag([graph.adjacency, sparse.csr_array((n_new, n_new))], "lil")
    for source, target in links:
        adjacency[source, target] = 1
    words = sparse.csr_array((n_new, 80) if words is None else words)
    return ssnc.Graph(adjacency.tocsr(), sparse.vstack([graph.features, words], "csr"), ids=range(N + n_new))


def share_changed(model, later):
    return np.mean(model.predict(later.loc[range(N)]) != model.predict(task()[0]))


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=5)
@given(target=st.integers(0, N - 1), is_outgoing=st.booleans(), n_isolated=st.sampled_from([0, 3, 1000]))
def test_one_new_link_changes_few_predictions(name, target, is_outgoing, n_isolated):
    later = grown(1 + n_isolated, [(N, target) if is_outgoing else (target, N)])
    assert later.directed and share_changed(fitted(name), later) < 0.03


@pytest.mark.parametrize("name", MODELS)
def test_isolated_nodes_change_few_predictions_however_many(name):
    assert share_changed(fitted(name), grown(50_001 - N)) < 0.02


@pytest.mark.parametrize("name", ["BP", "corrected BP", "BP-GCN"])
def test_a_second_copy_of_the_links_leaves_the_field_as_strong(name):
    """With the same labels in both copies, and no features to join them, each copy is the fitted graph."""
    graph, classes = task()
    model = copy.copy(MODELS[name]).set_params(features="off").fit(graph[:90], classes[:90])
    twice = ssnc.Graph(sparse.block_diag([graph.adjacency] * 2))
    labels = Labels(np.r_[:90, N : N + 90], np.tile(classes[:90], 2), model.classes_)
    once = model._predict_proba(graph, model.labels_in(graph))
    np.testing.assert_allclose(model._predict_proba(twice, labels)[:N], once, atol=0.03)


def test_isolated_nodes_left_out_of_a_decomposition_are_filtered_like_the_rest():
    words = task()[0].features[:5].toarray()
    few = fitted("exact").predict_proba(grown(5, words=words))
    many = fitted("exact").predict_proba(grown(2000, words=np.tile(words, (400, 1))))
    assert np.ptp(few[-5:]) > 0.05
    np.testing.assert_allclose(many[np.r_[:N, -5:0]], few, atol=1e-4)


@pytest.mark.parametrize("name", ["BP", "corrected BP"])
@pytest.mark.parametrize(("value", "read_as"), [(2.0, 1), (0.9, 1), (0.1, 0), (np.nan, 0)])
def test_a_newcomers_feature_is_read_as_the_nearer_of_0_and_1(name, value, read_as):
    found, expected = (
        fitted(name).predict_proba(grown(1, [(N, 0)], np.where(np.eye(1, 80), entry, 0))) for entry in (value, read_as)
    )
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_a_newcomer_without_features_in_a_table_of_booleans():
    graph, classes = task()
    table = pd.DataFrame(graph.features.toarray() > 0)
    model = ssnc.BPClassifier(features="links").fit(ssnc.Graph(graph.adjacency, table, graph.ids)[:90], classes[:90])
    later = grown(1, [(N, 0)])
    with_gap = ssnc.Graph(later.adjacency, table.astype("boolean").reindex(later.ids), later.ids)
    filled = ssnc.Graph(later.adjacency, table.reindex(later.ids, fill_value=False), later.ids)
    np.testing.assert_allclose(model.predict_proba(with_gap), model.predict_proba(filled), atol=0.02)


@pytest.mark.parametrize("name", ["BP", "BP with a prior", "BP-GCN"])
def test_labels_that_came_later_reach_their_neighbours(name):
    graph, classes = task()
    model = fitted(name)
    newer = Labels(np.arange(400), classes[:400], model.classes_)
    accuracy = np.mean(model._predict_proba(graph, newer)[400:].argmax(axis=1) == classes[400:])
    assert accuracy > model.score(graph[400:], classes[400:]) + 0.02


@pytest.mark.parametrize(
    "model",
    [
        ssnc.BPClassifier(),
        ssnc.BPClassifier(ssnc.JSBM.planted(N, 80, 3, degree=4, feature_degree=3, edge_noise=0.2)),
        ssnc.BPGCNClassifier(features="off", depth=2),
        ssnc.KernelClassifier(rank=5, kernel="linear"),
        evaluation.SGCClassifier(max_epochs=5),
    ],
    ids=lambda model: type(model).__name__,
)
def test_fit_sets_exactly_the_declared_attributes_and_predict_sets_none(model):
    graph, classes = task()
    model.fit(graph[:90], classes[:90])
    declared = {name for kind in type(model).__mro__ for name in inspect.get_annotations(kind)}
    own = {name for name in vars(model) if name.endswith("_")} - {
        "classes_",
        "labels_",
        "fingerprint_",
        "feature_kinds_",
    }
    assert own <= declared and all(hasattr(model, name) for name in declared if name.endswith("_"))
    before = pickle.dumps(model)
    model.predict(grown(1))
    assert pickle.dumps(model) == before


def chain(n):
    return ssnc.Graph(sparse.eye_array(n, k=1), directed=False)


@pytest.mark.parametrize(
    ("estimator", "n", "share", "behind"),
    [
        (ssnc.BPClassifier, 20_000, 0.01, 0.005),
        (ssnc.BPGCNClassifier, 20_000, 0.01, 0.005),
        (ssnc.KernelClassifier, 3000, 0.02, 0.04),
    ],
)
def test_on_a_chain_nearly_as_good_as_the_nearest_label(estimator, n, share, behind):
    classes = np.arange(n) * 3 // n
    known = np.flatnonzero(np.random.default_rng(0).random(n) < share)
    nearest = known[np.abs(np.arange(n)[:, None] - known).argmin(axis=1)]
    model = estimator().fit(chain(n)[known], classes[known])
    assert model.score(chain(n), classes) > np.mean(classes[nearest] == classes) - behind
