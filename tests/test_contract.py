"""What every estimator promises. A new one joins by entering ESTIMATORS."""

import pickle
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score, learning_curve

import spectral_ssnc as ssnc

ESTIMATORS = ["KernelClassifier", "BPClassifier", "BPGCNClassifier", "NodeClassifier"]


@pytest.fixture(scope="module", params=ESTIMATORS)
def estimator(request):
    return getattr(ssnc, request.param)


@pytest.fixture(scope="module")
def fitted(estimator, task):
    graph, y, known = task
    return estimator().fit(graph[known], y[known])


def test_learns_and_returns_probabilities(fitted, task):
    graph, y, known = task
    proba = fitted.predict_proba(graph)
    assert isinstance(proba, np.ndarray) and proba.shape == (len(y), 3) and (proba >= 0).all()
    np.testing.assert_allclose(proba.sum(axis=1), 1, atol=1e-6)
    assert fitted.classes_.tolist() == ["ant", "bee", "cat"]
    assert (fitted.predict(graph) == fitted.classes_[proba.argmax(axis=1)]).all()
    assert np.array_equal(fitted.predict_proba(graph.loc[["n7", "n2"]]), proba[[7, 2]])
    assert fitted.score(graph[~known], y[~known]) > 0.9


def test_every_form_of_labels_gives_the_same_model(estimator, fitted, task):
    graph, y, known = task
    by_id = pd.Series(y, graph.ids)[known]
    numbers = np.where(known, np.unique(y, return_inverse=True)[1], -1)
    for labels in (np.where(known, y, None), by_id[::-1], by_id.to_dict(), numbers):
        assert np.array_equal(estimator().fit(graph, labels).predict_proba(graph), fitted.predict_proba(graph))


def test_score_skips_unlabelled_nodes(fitted, task):
    graph, y, known = task
    wrong = np.where(np.arange(len(y)) % 8 == 1, np.roll(y, 1), y)
    expected = np.mean(fitted.predict(graph[~known]) == wrong[~known])
    assert fitted.score(graph, np.where(known, None, wrong)) == expected < 0.97


def test_parameters_are_only_stored(estimator):
    model = estimator(random_state=3, device="cpu")
    assert vars(model) == clone(model).get_params(deep=False)
    with pytest.raises(NotFittedError):
        model.predict(ssnc.Graph(np.eye(2)))


def test_works_in_scikit_learn(estimator, task):
    graph, y, known = task
    X, given = graph[known], y[known]
    assert cross_val_score(estimator(), X, pd.Series(given), cv=2).mean() > 0.8
    assert GridSearchCV(estimator(), {"random_state": [1]}, cv=2).fit(X, given).score(graph, y) > 0.9
    assert learning_curve(estimator(), X, given, train_sizes=[0.9], cv=2)[2].mean() > 0.8
    assert CalibratedClassifierCV(estimator(), cv=2).fit(X, given).score(graph, y) > 0.85
    assert StackingClassifier([("only", estimator())], cv=2).fit(X, given).score(graph, y) > 0.85


def test_pickles_without_the_graph(fitted, task):
    graph = task[0]
    stored = pickle.dumps(fitted)
    assert b"spectral_ssnc.graphs.graph" not in stored
    assert np.array_equal(
        pickle.loads(stored).predict_proba(pickle.loads(pickle.dumps(graph))), fitted.predict_proba(graph)
    )


def test_saved_by_itself_or_by_joblib(fitted, task, tmp_path):
    graph = task[0]
    smaller = ssnc.Graph(graph.adjacency[9:][:, 9:], graph.features[9:], graph.ids[9:])
    fitted.save(tmp_path / "model.ssnc")
    joblib.dump(fitted, tmp_path / "model.joblib")
    for loaded in (ssnc.load(tmp_path / "model.ssnc"), joblib.load(tmp_path / "model.joblib")):
        assert vars(loaded).keys() == vars(fitted).keys() and loaded.get_params() == fitted.get_params()
        for each in (graph, smaller):
            assert np.array_equal(loaded.predict_proba(each), fitted.predict_proba(each))


def test_predicts_on_a_grown_and_reordered_graph(estimator, task):
    graph, y, known = task
    early = ssnc.Graph(graph.adjacency[:200][:, :200], graph.features[:200], graph.ids[:200])
    model = estimator().fit(early[known[:200]], y[:200][known[:200]])
    grown = ssnc.Graph(graph.adjacency[::-1][:, ::-1], graph.features[::-1], graph.ids[::-1])
    assert model.score(grown.loc[graph.ids[200:]], y[200:]) > 0.85


def grow(graph, kind, rng):
    """`graph` after a small change of some `kind`. Old nodes keep their positions."""
    n = len(graph)
    n_new = 50_001 - n if kind == "padding" else 1
    links = sparse.block_diag([graph.adjacency, sparse.csr_array((n_new, n_new))], format="lil")
    if kind == "a one-way link":
        links[n, rng.integers(n)] = 1
    features = sparse.vstack([graph.features, sparse.csr_array((n_new, graph.features.shape[1]))])
    return ssnc.Graph(links.tocsr(), features, [*graph.ids, *(f"new{i}" for i in range(n_new))])


@pytest.mark.parametrize("kind", ["an isolated node", "a one-way link", "padding"])
@pytest.mark.parametrize("seed", range(2))
def test_a_small_change_to_the_graph_changes_few_predictions(estimator, kind, seed):
    """The classes show only in whom a node links to: each has its own hubs, and the hubs have random classes."""
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=600)
    links = sparse.csr_array((600, 600)).tolil()
    for node in range(90, 600):
        links[node, 30 * y[node] + rng.choice(30, 4, replace=False)] = 1
    graph = ssnc.Graph(links.tocsr(), sparse.csr_array(rng.random((600, 60)) < 0.08), range(600), directed=False)
    model = estimator().fit(graph[::2], y[::2])
    before = model.predict_proba(graph[91::2])
    after = model.predict_proba(grow(graph, kind, rng)[91:600:2])
    is_clear = np.diff(np.sort(before)[:, -2:])[:, 0] > 0.1
    assert np.sum((before.argmax(axis=1) != after.argmax(axis=1)) & is_clear) <= 2
    if estimator is ssnc.NodeClassifier:
        assert np.mean(after.argmax(axis=1) == y[91::2]) > 0.97


def test_a_flood_of_isolated_nodes_leaves_the_scales_alone():
    graph, y = ssnc.sample_contextual(ssnc.JSBM.planted(800, degree=30, edge_noise=0.7), np.eye(2), random_state=0)
    model = ssnc.NodeClassifier().fit(ssnc.Graph(graph.adjacency, graph.features, range(800))[:400], y[:400])
    links = sparse.block_diag([graph.adjacency, sparse.csr_array((20_000, 20_000))])
    flooded = ssnc.Graph(links, np.vstack([graph.features, np.full((20_000, 2), 9.0)]), range(20_800))
    np.testing.assert_allclose(model.predict_proba(flooded[400:800]), softmax(model.logits_[400:], axis=1), atol=0.01)


def test_a_directed_model_keeps_its_views_when_every_link_is_returned(blocks):
    links, words, y = blocks(directed=True)
    model = ssnc.NodeClassifier().fit(ssnc.Graph(links, words, range(240))[:80], y[:80])
    assert model.score(ssnc.Graph(links + links.T, words, range(240))[80:], y[80:]) > 0.95


@pytest.mark.parametrize("when", ["fit", "predict"])
def test_a_newcomer_without_features_spoils_no_column(estimator, when):
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=400)
    table = pd.DataFrame({"postcode": pd.Categorical(1004 + y // 2), "member": y % 2 == 1})
    edges = rng.integers(400, size=(300, 2))
    before = ssnc.Graph.from_edges(edges, table)
    after = ssnc.Graph.from_edges(np.vstack([edges, [400, 0]]), table)
    model = estimator().fit(before if when == "predict" else after, dict(enumerate(y[:200])))
    assert model.score(after[200:400], y[200:]) > 0.95 and model.score(before[200:], y[200:]) > 0.95


def test_later_labels_are_used_and_never_contradicted(estimator, blocks):
    links, _, y = blocks(600, within=3.0, across=0.4)
    graph = ssnc.Graph(links, ids=[f"n{i}" for i in range(600)])
    model = estimator().fit(graph[:45], y[:45])
    stored = pickle.dumps(model)
    newer = pd.Series(y[:400], graph.ids[:400])[::-1].copy()
    newer["n0"] = (y[0] + 1) % 3
    predicted = model.predict(graph, labels=newer)
    assert (predicted[:400] == newer[::-1]).all()
    assert np.array_equal(model.predict(graph[400:], labels=newer.astype(str).to_dict()), predicted[400:])
    if estimator is not ssnc.KernelClassifier:  # a linear model has its labels in its weights
        assert np.mean(predicted[400:] == y[400:]) > model.score(graph[400:], y[400:]) + 0.01
    with pytest.raises(ValueError, match="none of the model's classes"):
        model.predict(graph, labels={"n1": 7})
    assert pickle.dumps(model) == stored


def test_a_series_goes_by_id_or_is_refused(estimator, fitted, task):
    graph, y, known = task
    shuffled = pd.Series(y, graph.ids).sample(frac=1, random_state=0)
    for labels in (shuffled, shuffled[shuffled.index.isin(graph.ids[known])]):
        assert np.array_equal(estimator().fit(graph[known], labels).predict_proba(graph), fitted.predict_proba(graph))
    assert fitted.score(graph[~known], shuffled) == fitted.score(graph[~known], y[~known])
    assert fitted.score(graph, shuffled.where(shuffled != "ant", "bee"), sample_weight=shuffled == "ant") < 0.1
    with pytest.raises(ValueError, match="not among the selected nodes"):
        cross_val_score(estimator(), graph, shuffled, cv=2, error_score="raise")


def test_assessing_leaves_the_model_as_it_was(fitted, task):
    stored = pickle.dumps(fitted)
    found = ssnc.assess(fitted, task[0])
    assert pickle.dumps(fitted) == stored and ssnc.prediction_table(found.model, task[0]).confidence.notna().all()


def test_refuses_other_graphs(fitted, task):
    graph = task[0]
    with pytest.raises(ValueError, match="no ids"):
        fitted.predict(ssnc.Graph(graph.adjacency, graph.features))
    with pytest.raises(ValueError, match="none of the nodes that were labelled"):
        fitted.predict(ssnc.Graph(graph.adjacency, graph.features, "other-" + graph.ids))
    with pytest.raises(ValueError, match="60 features"):
        fitted.predict(ssnc.Graph(graph.adjacency, graph.features[:, :50], graph.ids))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([None] * 4, "No node has a label"),
        (None, "No labels were given"),
        (["a", "a", None, None], "one class"),
        ([-1, 1, 1, -1], "-1 means unlabelled"),
        ([0, 1, 0], "3 labels for 4 nodes"),
        ([0.5, 1, 0, 1], "no whole number"),
        ([np.inf, 1, 0, 1], "no whole number"),
        (["a", 1, "a", 1], "mix numbers and text"),
        ({0: "a", 9: "b"}, "no node has that id"),
    ],
)
def test_bad_labels(estimator, labels, message):
    with pytest.raises(ValueError, match=message):
        estimator().fit(ssnc.Graph(np.ones((4, 4))), labels)


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if name != "NodeClassifier"])
def test_only_node_classifier_takes_several_labels(name):
    for labels, message in ((np.eye(4), "one label per node"), ([["a"], ("a", "b"), None, None], "list of labels")):
        with pytest.raises(ValueError, match=message):
            getattr(ssnc, name)().fit(ssnc.Graph(np.ones((4, 4))), labels)


def test_bad_graph_or_device(estimator):
    with pytest.raises(TypeError, match="Expected a Graph"):
        estimator().fit(np.eye(2), [0, 1])
    with pytest.raises(ValueError, match="not available"):
        estimator(device="abacus").fit(ssnc.Graph(np.eye(2)), [0, 1])


def awkward(kind, links, words):
    n, rng = links.shape[0], np.random.default_rng(0)
    if kind == "isolated nodes":
        alive = sparse.diags_array((np.arange(n) % 10 > 0).astype(float))
        return alive @ links @ alive, words
    if kind == "self loops":
        return links + sparse.eye_array(n), words
    if kind == "weights":
        return links * np.outer(*[rng.uniform(1, 3, n)] * 2) * 1e6, words
    if kind == "each edge listed once":
        return sparse.triu(links), words
    if kind == "gaps in a table":
        table = pd.DataFrame(words.toarray()[:, :12] + rng.normal(1e9, 0.3, (n, 12))).mask(rng.random((n, 12)) < 0.1)
        return links, table.assign(town=rng.choice(["Ayr", "Ely", None], n), empty=np.nan)
    return links, {"no features": None, "constant features": np.ones((n, 2))}[kind]


@pytest.mark.parametrize("n", [150, 600])
@pytest.mark.parametrize(
    "kind",
    [
        "isolated nodes",
        "self loops",
        "weights",
        "each edge listed once",
        "gaps in a table",
        "no features",
        "constant features",
    ],
)
def test_ordinary_awkward_graphs(estimator, blocks, kind, n):
    links, words, y = blocks(n)
    graph, known = ssnc.Graph(*awkward(kind, links, words)), np.arange(n) % 3 == 0
    model = estimator().fit(graph[known], y[known])
    assert np.isfinite(model.predict_proba(graph)).all()
    assert model.score(graph[~known], y[~known]) > 0.85


def test_many_components(estimator):
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(150) % 2, 4)
    words = rng.random((600, 60)) < np.where(y[:, None] == np.arange(60) % 2, 0.12, 0.04)
    clique = sparse.coo_array(1 - np.eye(4))
    graph, known = ssnc.Graph(sparse.block_diag([clique] * 150), words), np.arange(600) < 200
    assert estimator().fit(graph[known], y[known]).score(graph[~known], y[~known]) > 0.9


def test_a_component_with_no_label_gets_low_confidence(estimator, blocks):
    links, _, y = blocks()
    graph, known = ssnc.Graph(sparse.block_diag([links, 1 - np.eye(6), [[0]]])), np.arange(0, 240, 4)
    proba = estimator().fit(graph[known], y[known]).predict_proba(graph)
    assert np.isfinite(proba).all() and proba[240:].max() < 0.6 and np.median(proba[:240].max(axis=1)) > 0.8


def test_sparse_features_are_never_made_dense(estimator, blocks):
    links, words, y = blocks(900)
    wide = sparse.hstack([words, sparse.csr_array((900, 300_000))])  # 1.1 GB if dense, in single precision
    graph = ssnc.Graph(links, wide)
    tracemalloc.start()
    accuracy = estimator().fit(graph[:200], y[:200]).score(graph[200:], y[200:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy > 0.9 and peak < 2e8


def test_no_edges(estimator, blocks):
    _, words, y = blocks(300)
    graph, known = ssnc.Graph(sparse.csr_array((300, 300)), words), np.arange(300) < 200
    assert estimator().fit(graph[known], y[known]).score(graph[~known], y[~known]) > 0.55


def test_one_label_per_class_or_in_one_class(estimator, task):
    graph, y, known = task
    first = np.unique(y, return_index=True)[1]
    assert estimator().fit(graph[first], y[first]).score(graph, y) > 0.7
    labels = np.where(known, y, None)
    labels[1] = "rare"
    model = estimator().fit(graph, labels)
    assert model.classes_[-1] == "rare" and model.score(graph, y) > 0.9


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("labels", ["ab", "abab"])
def test_nothing_to_learn_from(estimator, directed, labels):
    graph = ssnc.Graph(np.zeros((6, 6)), directed=directed)
    np.testing.assert_allclose(estimator().fit(graph, dict(enumerate(labels))).predict_proba(graph[4:]), 0.5, atol=0.01)


@pytest.mark.parametrize(("n", "directed", "featured"), [(240, False, True), (700, True, True), (700, False, False)])
def test_renumbering_changes_almost_nothing(estimator, blocks, n, directed, featured):
    links, words, y = blocks(n, directed=directed, within=2.5, across=0.8)
    labels, new = np.where(np.arange(n) % 5 == 0, y, -1), np.random.default_rng(1).permutation(n)
    graph, moved = (
        ssnc.Graph(links, words if featured else None),
        ssnc.Graph(links[new][:, new], words[new] if featured else None),
    )
    first, second = estimator().fit(graph, labels).predict(graph), estimator().fit(moved, labels[new]).predict(moved)
    assert np.mean(first[new] != second) < 0.01 < np.mean(first != y)


def test_cross_fitting_reports_chance_for_shuffled_labels(estimator, task):
    graph, y, _ = task
    held_out = ssnc.cross_fit(estimator(), graph, np.random.default_rng(0).permutation(y), n_folds=3)
    assert held_out.proba.index.equals(graph.ids) and 0.22 < held_out.accuracy < 0.45


@pytest.mark.cuda
def test_cuda_agrees_with_the_cpu(estimator, blocks, tmp_path):
    links, words, y = blocks(900, directed=True)
    graph, known = ssnc.Graph(links, words), np.arange(900) % 3 == 0
    cpu, cuda = (estimator(device=device).fit(graph[known], y[known]) for device in ("cpu", "cuda"))
    assert np.mean(cpu.predict(graph) == cuda.predict(graph)) >= 0.99
    cuda.save(tmp_path / "model.ssnc")
    assert np.mean(cuda.predict(graph) == ssnc.load(tmp_path / "model.ssnc", "cpu").predict(graph)) >= 0.999
