"""The contract of test_contract.py, for several labels, numbers and positives only; and what each promises besides."""

import pickle
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import average_precision_score, jaccard_score, r2_score, roc_auc_score
from sklearn.model_selection import cross_val_score

import spectral_ssnc as ssnc

N_NODES = 900
N_KNOWN = 300
TOPICS = np.array(["art", "folk", "jazz", "rock"])


class Case(NamedTuple):
    estimator: type
    truth: pd.Series
    given: object
    method: str
    good_score: float

    def answers(self, model, nodes, **options):
        return getattr(model, self.method)(nodes, **options)


@pytest.fixture(scope="module")
def world():
    """Five blocks, and a feature."""
    rng = np.random.default_rng(0)
    links, blocks = ssnc.JSBM.planted(N_NODES, 0, 5, degree=12, edge_noise=0.03).sample(random_state=0)
    size = rng.normal(size=N_NODES)
    ids = [f"n{number}" for number in range(N_NODES)]
    return ssnc.Graph(links.adjacency, pd.DataFrame({"size": size}, ids), ids), blocks, size


@pytest.fixture(scope="module")
def cases(world):
    graph, blocks, size = world
    has_topic = np.column_stack([blocks < 2, blocks % 2 == 1, blocks == 4, size > 0.5])
    lists = pd.Series([TOPICS[row].tolist() for row in has_topic], graph.ids)
    numbers = pd.Series(blocks + size + 0.3 * np.random.default_rng(1).normal(size=N_NODES), graph.ids)
    is_positive = pd.Series(blocks == 0, graph.ids)
    return {
        "several": Case(ssnc.NodeClassifier, lists, lists[:N_KNOWN], "predict_proba", 0.9),
        "number": Case(ssnc.NodeRegressor, numbers, numbers[:N_KNOWN], "predict", 0.9),
        "positives": Case(ssnc.NodeRanker, is_positive, graph.ids[is_positive][:20], "decision_function", 0.9),
    }


@pytest.fixture(scope="module")
def models(world, cases):
    return {kind: case.estimator().fit(world[0], case.given) for kind, case in cases.items()}


@pytest.fixture(scope="module", params=["several", "number", "positives"])
def fitted(request, world, cases, models):
    return world[0], cases[request.param], models[request.param]


def test_learns(fitted):
    graph, case, model = fitted
    assert model.score(graph[N_KNOWN:], case.truth) > case.good_score
    answers = case.answers(model, graph)
    assert isinstance(answers, np.ndarray) and len(answers) == N_NODES and np.isfinite(answers).all()
    assert np.array_equal(case.answers(model, graph.loc[["n700", "n2"]]), answers[[700, 2]])


def test_parameters_are_only_stored(fitted):
    graph, case, _ = fitted
    model = case.estimator(random_state=3, device="cpu")
    assert vars(model) == clone(model).get_params(deep=False)
    for call in (lambda: case.answers(model, graph), model.grade, lambda: model.explain(graph)):
        with pytest.raises(NotFittedError):
            call()


def test_saved_and_pickled(fitted, tmp_path):
    graph, case, model = fitted
    smaller = ssnc.Graph(graph.adjacency[9:][:, 9:], graph.features[9:], graph.ids[9:])
    model.save(tmp_path / "model.ssnc")
    for loaded in (ssnc.load(tmp_path / "model.ssnc"), pickle.loads(pickle.dumps(model))):
        assert vars(loaded).keys() == vars(model).keys()
        pd.testing.assert_series_equal(loaded.grade(), model.grade())
        for each in (graph, smaller):
            assert np.array_equal(case.answers(loaded, each), case.answers(model, each))


def test_the_order_of_the_nodes_does_not_matter(fitted):
    graph, case, model = fitted
    backwards = ssnc.Graph(graph.adjacency[::-1][:, ::-1], graph.features[::-1], graph.ids[::-1])
    again = case.estimator().fit(backwards, case.given)
    np.testing.assert_allclose(case.answers(again, graph), case.answers(model, graph), atol=0.02)


def test_predicts_on_a_grown_graph_and_changes_nothing(fitted):
    graph, case, _ = fitted
    early = ssnc.Graph(graph.adjacency[:700][:, :700], graph.features[:700], graph.ids[:700])
    model = case.estimator().fit(early, case.given)
    before = pickle.dumps(model)
    assert model.score(graph[700:], case.truth) > case.good_score - 0.05
    assert pickle.dumps(model) == before


def test_works_on_one_type_of_several(fitted, world):
    graph, case, _ = fitted
    homes = pd.DataFrame({"source": graph.ids, "target": 3 * world[1] + np.arange(N_NODES) % 3})
    people = ssnc.Graph.from_tables({"town": None, "person": graph.features}, {"in": ("person", "town", homes)})
    people = people.of_type("person")
    assert case.estimator().fit(people, case.given).score(people[N_KNOWN:], case.truth) > case.good_score


def test_the_sources_are_told_apart(fitted):
    graph, _, model = fitted
    table = model.explain(graph).iloc[:, 0]
    assert table["all"] == pytest.approx(model.grade().iloc[0])
    assert table["all"] > table["features"] + 0.1 and table["neighbours' labels"] > table["guessing"] + 0.2


@pytest.mark.cuda
def test_runs_on_a_gpu(fitted):
    graph, case, _ = fitted
    assert case.estimator(device="cuda").fit(graph, case.given).score(graph[N_KNOWN:], case.truth) > case.good_score


def test_random_labels_earn_no_grade(world):
    """One draw may reach an R² of 0.06 by luck, so the mean of several is tested."""
    graph = world[0]
    grades = []
    for rng in map(np.random.default_rng, range(5, 10)):
        numbers = ssnc.NodeRegressor().fit(graph[:N_KNOWN], rng.normal(size=N_KNOWN))
        several = ssnc.NodeClassifier().fit(graph[:N_KNOWN], rng.random((N_KNOWN, 4)) < 0.3)
        ranker = ssnc.NodeRanker().fit(graph, rng.choice(graph.ids, 40, replace=False))
        grades.append([numbers.estimated_r2_, several.grade()["mean average precision"], ranker.estimated_auc_])
    assert (np.mean(grades, axis=0) < [0.02, 0.34, 0.6]).all(), grades


def test_every_form_of_several_labels_gives_the_same_model(world, cases, models):
    graph = world[0]
    given = cases["several"].given
    table = pd.DataFrame([np.isin(TOPICS, row) for row in given], given.index, TOPICS)
    expected = models["several"].predict_proba(graph)
    assert models["several"].classes_.tolist() == TOPICS.tolist() and expected.sum(axis=1).max() > 2
    for nodes, labels in (
        (graph, given.map(set).to_dict()),
        (graph, table[::-1].astype(int)),
        (graph, table.astype(float).reindex(graph.ids).reset_index(names="id")),
        (graph[:N_KNOWN], given.map(tuple).tolist()),
        (graph[:N_KNOWN], sparse.csr_array(table)),
        (graph[:N_KNOWN], table.astype(int).to_numpy().tolist()),
    ):
        assert np.array_equal(ssnc.NodeClassifier().fit(nodes, labels).predict_proba(graph), expected)


def test_several_labels_are_graded_honestly(world, cases, models):
    graph = world[0]
    model = models["several"]
    truth = np.array([np.isin(TOPICS, row) for row in cases["several"].truth])
    chosen = model.predict(graph)
    assert np.array_equal(chosen[:N_KNOWN], truth[:N_KNOWN])
    accuracy = jaccard_score(truth[N_KNOWN:], chosen[N_KNOWN:], average="samples", zero_division=1)
    assert model.score(graph[N_KNOWN:], cases["several"].truth) == pytest.approx(accuracy)
    assert model.accuracy_interval_[0] < accuracy < model.accuracy_interval_[1]
    assert model.class_report().labels.tolist() == truth[:N_KNOWN].sum(axis=0).tolist()
    sets = model.predict_sets(graph[N_KNOWN:])
    assert sets[truth[N_KNOWN:]].mean() > 0.87
    assert not model.suggest_nodes(graph, 5).isin(model.labels_.index).any()


def test_one_label_informs_another():
    """A node is a "fan" if its neighbours are "stars", and stars are random: only the other label can tell."""
    rng = np.random.default_rng(0)
    graph = ssnc.Graph.from_edges(np.column_stack([np.arange(0, 2000, 2), np.arange(1, 2000, 2)]), np.zeros((2000, 0)))
    is_star = rng.random(2000) < 0.4
    table = pd.DataFrame({"star": is_star, "fan": is_star[np.arange(2000) ^ 1]})
    hidden = np.arange(0, 400, 2)
    model = ssnc.NodeClassifier().fit(graph, table.drop(hidden))
    assert roc_auc_score(table.fan[hidden], model.predict_proba(graph.loc[hidden])[:, 1]) > 0.95


def test_later_labels_count_at_once(world, cases, models):
    graph = world[0]
    assert models["several"].predict(graph.loc[["n800"]], labels={"n800": ["jazz", "art"]}).tolist() == [[1, 0, 1, 0]]
    assert models["number"].predict(graph.loc[["n800"]], labels={"n800": -1}) == -1
    first = models["positives"].shortlist(graph, 1).index
    assert (
        not models["positives"].shortlist(graph, 50, labels=first).index.isin([*first, *cases["positives"].given]).any()
    )


def test_the_regressor_works_in_scikit_learn_and_in_any_unit(world, cases, models):
    graph = world[0]
    given = cases["number"].given
    assert cross_val_score(ssnc.NodeRegressor(), graph[:N_KNOWN], given, cv=2).mean() > 0.85
    in_cents = ssnc.NodeRegressor().fit(graph, 100 * given + 1e9)
    assert np.abs((in_cents.predict(graph) - 1e9) / 100 - models["number"].predict(graph)).mean() < given.std() / 100


@pytest.mark.parametrize("tail", ["none", "log-normal", "Student", "a typing error", "mostly zeros"])
def test_heavy_tails(world, cases, tail):
    graph = world[0]
    plain = cases["number"].truth.to_numpy()
    numbers = {
        "none": plain,
        "log-normal": np.exp(1.5 * plain),
        "Student": plain + 0.3 * np.random.default_rng(0).standard_t(1.2, N_NODES),
        "a typing error": np.where(np.arange(N_NODES) == 5, 1e9, plain),
        "mostly zeros": (plain - 2.5).clip(min=0) ** 2,
    }[tail]
    model = ssnc.NodeRegressor().fit(graph[:N_KNOWN], numbers[:N_KNOWN])
    truth = numbers[N_KNOWN:]
    predicted = model.predict(graph[N_KNOWN:])
    assert np.abs(predicted - truth).mean() < 0.75 * np.abs(np.median(truth) - truth).mean()
    low, high = model.predict_interval(graph[N_KNOWN:]).T
    assert 0.85 < np.mean((low <= truth) & (truth <= high)) < 0.96
    if tail in ("none", "a typing error"):
        assert r2_score(truth, predicted) > 0.9
    if tail == "mostly zeros":
        assert predicted.min() > -1e-6 and low.min() >= 0


def test_the_ranker_beats_a_walk_where_positives_only_look_alike(world):
    graph, _, size = world
    is_positive = size > 1.3
    known = np.flatnonzero(is_positive)[:20]
    scores = np.delete(ssnc.NodeRanker().fit(graph, graph.ids[known]).decision_function(graph), known)
    assert average_precision_score(np.delete(is_positive, known), scores) > 0.8


@pytest.mark.parametrize("count", [1, 2, 4])
def test_the_ranker_needs_only_one_positive(world, cases, count):
    model = ssnc.NodeRanker().fit(world[0], cases["positives"].given[:count])
    assert model.score(world[0], cases["positives"].truth) > 0.5
    assert model.estimated_auc_ is None and "five" in model.estimate_withheld_


def test_every_form_of_positives_gives_the_same_model(world, cases, models):
    graph = world[0]
    known = cases["positives"].given
    mask = graph.ids.isin(known)
    expected = models["positives"].decision_function(graph)
    for given in (set(known), pd.Series(known[::-1]), mask.astype(int), dict.fromkeys(known, True), graph.loc[known]):
        assert np.array_equal(ssnc.NodeRanker().fit(graph, given).decision_function(graph), expected)


@pytest.mark.parametrize(
    ("estimator", "labels", "message"),
    [
        ("NodeRegressor", [1.5, 1.5, None, None], "All the given numbers are 1.5"),
        ("NodeRegressor", [1.5, np.inf, 2, None], "no finite number"),
        ("NodeRegressor", ["high", "low", None, None], "use NodeClassifier"),
        ("NodeRegressor", [None] * 4, "No node has a number"),
        ("NodeRanker", [], "No positive"),
        ("NodeRanker", [7], "No node has the id 7"),
        ("NodeRanker", [0, 1, 2, 3], "Every node"),
        ("NodeRanker", "a", "list of ids"),
        ("NodeRanker", {0: "fraud"}, "neither true nor false"),
        ("NodeClassifier", [0.5, 1.5, None, None], "use NodeRegressor"),
        ("NodeClassifier", [["a"], ["a"], None, None], "same labels"),
        ("NodeClassifier", [[], [], None, None], "No node has a label"),
        ("NodeClassifier", [["a"], [1], None, None], "mix numbers and text"),
        ("NodeClassifier", pd.DataFrame({"a": [1, None, 0, 0], "b": [0, 1, 1, 0]}), "whole row of gaps"),
    ],
)
def test_bad_labels_get_a_message(estimator, labels, message):
    with pytest.raises(ValueError, match=message):
        getattr(ssnc, estimator)().fit(ssnc.Graph(np.ones((4, 4))), labels)


def test_two_labels_are_enough():
    path = ssnc.Graph.from_edges([(number, number + 1) for number in range(9)])
    regressor = ssnc.NodeRegressor().fit(path, {0: 10.0, 9: 20.0})
    assert np.abs(regressor.predict(path) - 15).max() <= 5
    with pytest.raises(ValueError, match="No coverage"):
        regressor.predict_interval(path)
    proba = ssnc.NodeClassifier().fit(path, {0: ["a", "b"], 9: ["b", "c"]}).predict_proba(path)
    assert proba[1, 0] > proba[8, 0] and proba[1, 2] < proba[8, 2]


@pytest.mark.parametrize("noise", [0, 0.2])
def test_a_random_sample_of_twins_gets_an_estimate(noise):
    """Each fold predicts a slightly different value for a group of twins, which is no sign of bias."""
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=3000)
    graph = ssnc.Graph(sparse.csr_array((3000, 3000)), group)
    labels = group ^ (rng.random(3000) < noise)
    for estimator in (ssnc.NodeClassifier, ssnc.NodeRegressor):
        model = estimator().fit(graph[:1000], labels[:1000])
        assert model.estimate_withheld_ is None
        if not noise:  # noisy labels can still set the folds far enough apart to be weighted
            assert model.weighting_ is None


def test_a_dozen_numbers_give_intervals_of_their_own_size():
    graph, blocks = ssnc.JSBM.planted(600, 0, 3, degree=8, edge_noise=0.1).sample(0)
    for seed in range(4):
        numbers = blocks + 0.1 * np.random.default_rng(seed).normal(size=600)
        ends = ssnc.NodeRegressor().fit(graph[:12], numbers[:12]).predict_interval(graph)
        assert np.abs(ends).max() < 10
