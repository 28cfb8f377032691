import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score
from sklearn.metrics.pairwise import rbf_kernel

import spectral_ssnc as ssnc
from spectral_ssnc.auto.readout import landmark_readout


@pytest.fixture(scope="module")
def contextual():
    model = ssnc.JSBM(3000, [0.6, 0.3, 0.1], [[5, 1, 1], [1, 10, 1], [1, 1, 25]])
    return ssnc.sample_contextual(model, 0.8 * np.eye(3), random_state=0)


@pytest.fixture(scope="module")
def fitted(contextual):
    graph, y = contextual
    return ssnc.NodeClassifier().fit(graph[299::-1], y[299::-1])


def test_estimate_probabilities_and_sets_are_honest(contextual, fitted):
    graph, y = contextual
    accuracy, (low, high) = fitted.score(graph[300:], y[300:]), fitted.accuracy_interval_
    assert low < accuracy < high and high - low < 1.5 * 2 * 1.96 * np.sqrt(accuracy * (1 - accuracy) / 300)
    assert fitted.estimated_accuracy_ == np.mean(fitted.held_out_proba_.argmax(axis=1) == y[299::-1])
    assert fitted.predict_proba(graph[300:]).max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)
    assert fitted.predict_sets(graph[300:], 0.95)[np.arange(2700), y[300:]].mean() == pytest.approx(0.95, abs=0.03)


def test_shuffled_labels_give_chance(contextual):
    graph, _ = contextual
    shuffles = [np.random.default_rng(seed).permutation(np.arange(601) % 3) for seed in range(10)]
    estimates = [ssnc.NodeClassifier().fit(graph[:601], labels).estimated_accuracy_ for labels in shuffles]
    assert np.mean(estimates) == pytest.approx(1 / 3, abs=0.035)  # one estimate varies by 0.02


def test_twins_with_random_labels_do_not_leak():
    """Groups of nodes with the same neighbours: each one's label can be read off the others' neighbourhoods."""
    rng = np.random.default_rng(0)
    graph = ssnc.Graph(sparse.block_diag([sparse.coo_array(np.ones((12, 12)))] * 60))
    assert ssnc.NodeClassifier().fit(graph, rng.integers(3, size=720)).estimated_accuracy_ < 0.4


def test_twins_with_features_do_not_leak_through_their_order():
    graph = ssnc.Graph(sparse.block_diag([sparse.coo_array(np.ones((100, 100)))] * 8), np.arange(800) // 100)
    for seed in range(3):
        labels = np.random.default_rng(seed).permutation(np.arange(800) % 2)
        assert ssnc.NodeClassifier().fit(graph, labels).estimated_accuracy_ < 0.57


@pytest.mark.parametrize("how", ["hubs", "one neighbourhood", "equal classes", "duplicates"])
def test_no_promise_from_labels_that_are_no_random_sample(contextual, how):
    graph, y = contextual
    if how == "duplicates":  # every labelled node occurs twice
        twice = np.append(np.arange(3000), np.arange(150))
        graph, y = (
            ssnc.Graph(graph.adjacency[twice][:, twice], np.random.default_rng(0).normal(size=(3000, 40))[twice]),
            y[twice],
        )
    known = {
        "hubs": graph.adjacency.sum(axis=1).argsort()[-200:],
        "one neighbourhood": sparse.csgraph.breadth_first_order(graph.adjacency, 0)[0][:200],
        "equal classes": np.concatenate([np.flatnonzero(y == c)[:40] for c in range(3)]),
        "duplicates": np.r_[:150, 3000:3150],
    }[how]
    model, rest = ssnc.NodeClassifier().fit(graph[known], y[known]), np.setdiff1d(np.arange(len(y)), known)
    if how == "equal classes":
        low, high = model.accuracy_interval_
        assert low < model.score(graph[rest], y[rest]) < high
    else:
        assert model.estimated_accuracy_ is None and model.estimate_withheld_
    with pytest.raises(ValueError, match="No coverage can be promised"):
        model.predict_sets(graph)
    if how == "equal classes":
        assert model.predict_proba(graph[rest]).mean(axis=0) == pytest.approx([0.6, 0.3, 0.1], abs=0.07)


def test_reaches_belief_propagation_on_a_sparse_block_model():
    model = ssnc.JSBM.planted(4000, 4000, 5, degree=4, feature_degree=4, edge_noise=0.1, feature_noise=0.2)
    graph, y = model.sample(0)
    labels = np.where(np.arange(4000) < 200, y, -1)
    best = np.mean(ssnc.belief_propagation(graph, model, labels).marginals.argmax(axis=1) == y)
    assert ssnc.NodeClassifier().fit(graph, labels).score(graph, y) > best - 0.015


@pytest.mark.parametrize("edge_noise", [0.25, 1.0])
def test_reaches_the_optimum_with_gaussian_features(edge_noise):
    model = ssnc.JSBM.planted(4000, 0, 3, degree=6, edge_noise=edge_noise)
    graph, y = ssnc.sample_contextual(model, np.eye(3, 8), random_state=7)
    labels = np.where(np.arange(4000) < 200, y, -1)
    best = ssnc.belief_propagation(graph, model, labels, prior=softmax(graph.features[:, :3], axis=1)).marginals
    optimum = np.mean((best.argmax(axis=1) == y)[200:])
    assert ssnc.NodeClassifier().fit(graph, labels).score(graph[200:], y[200:]) > optimum - 0.015


def test_the_length_of_a_text_is_not_lost():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    words = sparse.csr_array(rng.random((400, 2000)) < np.where(y, 0.02, 0.01)[:, None])
    graph = ssnc.Graph(sparse.csr_array((400, 400)), words)
    assert ssnc.NodeClassifier().fit(graph[:40], y[:40]).score(graph[40:], y[40:]) > 0.93  # counting words gives 0.97


@pytest.mark.parametrize("width", [2, 40])
def test_landmarks_span_the_directions_that_single_precision_resolves(width):
    """Saved models rest on this very cut, which shows at the edge of a view with few columns."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(2000, width)) / width**0.5
    targets = np.sin(2 * width**0.5 * points[:, :1]) + 0.3 * rng.normal(size=(2000, 1))
    kernel = rbf_kernel(points, points[:300], gamma=0.5)
    eigenvalues, eigenvectors = np.linalg.eigh(kernel[:300])
    rank = np.sum(eigenvalues > 1e-6 * eigenvalues[-1])
    found = landmark_readout(torch.tensor(points).float(), torch.tensor(targets).float(), [], 0.01, 300).fitted.numpy()
    errors = []
    for kept in range(rank - 2, rank + 3):  # rounding may put an eigenvalue on either side
        rows = kernel @ eigenvectors[:, -kept:] / eigenvalues[-kept:] ** 0.5
        errors.append(np.abs(Ridge(0.01, fit_intercept=False).fit(rows, targets).predict(rows) - found.ravel()).max())
    assert min(errors) < 0.02


def test_many_labels_take_the_landmark_path():
    graph, y = ssnc.sample_contextual(
        ssnc.JSBM.planted(7000, degree=30, edge_noise=1), [[-1, 0], [1, 0]], random_state=0
    )
    model = ssnc.NodeClassifier().fit(graph[:5500], y[:5500])
    assert model.estimated_accuracy_ == pytest.approx(0.841, abs=0.015)
    assert model.score(graph[5500:], y[5500:]) == pytest.approx(0.841, abs=0.025)


@pytest.mark.parametrize(
    ("noise", "spread", "strong", "weak"),
    [(1, 0.4, "features", "neighbours' labels"), (40, 50, "neighbours' labels", "features")],
)
def test_explains_what_carried_the_signal(noise, spread, strong, weak):
    graph, y = ssnc.sample_contextual(
        ssnc.JSBM.planted(800, degree=10, edge_noise=noise), np.eye(2), spread, random_state=0
    )
    table = ssnc.NodeClassifier().fit(graph[:400], y[:400]).explain(graph)
    assert table.accuracy[strong] > 0.9 and table.accuracy[weak] < 0.6
    assert (table["over features"]["all"] > 0.3) == (strong != "features")


def test_suggestions_are_new_and_doubtful(contextual, fitted):
    graph, _ = contextual
    ids = fitted.suggest_nodes(graph, 30)
    assert ids.is_unique and len(ids) == 30 and ids.min() >= 300
    assert (
        fitted.predict_proba(graph.loc[ids]).max(axis=1).mean()
        < fitted.predict_proba(graph[300:]).max(axis=1).mean() - 0.15
    )


def test_a_class_of_one_in_400():
    shares = np.array([400, 1]) / 401
    graph, y = ssnc.sample_contextual(
        ssnc.JSBM(16_000, shares, [[4, 4], [4, 300]]), [[0, 0], [1.6, 1.6]], random_state=0
    )
    plain, balanced = (
        ssnc.NodeClassifier(class_weight=weight).fit(graph[:6000], y[:6000]) for weight in (None, "balanced")
    )
    scores = [balanced_accuracy_score(y[6000:], model.predict(graph[6000:])) for model in (plain, balanced)]
    assert scores[1] > max(0.8, scores[0] + 0.1)
    report = balanced.class_report()
    assert (
        report.labels.tolist() == np.bincount(y[:6000]).tolist() and report.recall[1] > plain.class_report().recall[1]
    )


def test_one_label_per_class_has_no_estimate(task):
    graph, y, _ = task
    first = np.unique(y, return_index=True)[1]
    model = ssnc.NodeClassifier().fit(graph[first], y[first])
    assert model.estimated_accuracy_ is None and np.isnan(model.held_out_proba_).all()
    assert model.doubtful_labels().empty and model.class_report().recall.isna().all()


def test_one_label_per_class_in_a_small_world_is_left_to_diffusion():
    graph, y = ssnc.JSBM.planted(3000, 0, 3, degree=4, edge_noise=0.03).sample(random_state=0)
    given = np.array([np.argmax(graph.adjacency.sum(axis=1) * (y == code)) for code in range(3)])
    diffusion = [view for view in ssnc.DEFAULT_VIEWS if type(view).__name__ == "LabelDiffusion"]
    found, expected = (ssnc.NodeClassifier(views=views).fit(graph[given], y[given]) for views in (None, diffusion))
    assert np.array_equal(found.predict(graph), expected.predict(graph))


def test_bad_class_weight(task):
    with pytest.raises(ValueError, match="dict of positive weights"):
        ssnc.NodeClassifier(class_weight={"dog": 2}).fit(*task[:2])
