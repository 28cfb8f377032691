"""What a model says of itself when a class is rare, or the labels are no random sample."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import average_precision_score, precision_score
from typer.testing import CliRunner

import spectral_ssnc as ssnc
from spectral_ssnc.auto.grading import accuracy_interval, held_out_hits
from spectral_ssnc.auto.weighting import Weighting, judge_positions, weighted_mean
from spectral_ssnc.cli import app
from spectral_ssnc.report.assessment import summary


def accounts(distance, seed=0):
    """One account in twelve is a fraud, which shows only in a feature, by `distance` deviations."""
    model = ssnc.JSBM(12_000, [11 / 12, 1 / 12], [[3, 3], [3, 3]])
    graph, codes = ssnc.sample_contextual(model, [[0, 0], [distance, 0]], random_state=seed)
    return graph, np.array(["clean", "fraud"])[codes]


def of_each_class(y, count):
    return np.concatenate([np.flatnonzero(y == name)[:count] for name in np.unique(y)])


@pytest.fixture(scope="module")
def weak():
    graph, y = accounts(1.1)
    return graph, y, ssnc.NodeClassifier().fit(graph[:3000], y[:3000])


def test_a_useful_ranking_is_not_called_guessing(weak):
    graph, y, model = weak
    found = ssnc.assess(model, graph)
    assert found.interval[0] < found.majority_rate and not found.warnings
    truth = average_precision_score(y[3000:] == "fraud", model.predict_proba(graph[3000:])[:, 1])
    assert found.ranking.average_precision == pytest.approx(truth, abs=0.06) and truth > 0.25
    assert f"base rate of {np.mean(y[:3000] == 'fraud'):.1%}" in summary(found)["Ranking"]
    for table in (found.by_source, model.explain(graph)):
        assert table["average precision"]["features"] > 2.5 * table["average precision"]["guessing"]


def test_a_useless_ranking_is():
    """But for about one draw in forty, in which the best of many views is very lucky."""
    n_warned = 0
    for seed in range(6):
        graph, y = accounts(0, seed)
        found = ssnc.assess(ssnc.NodeClassifier().fit(graph[:600], y[:600]), graph)
        n_warned += any("no better than guessing" in warning for warning in found.warnings)
    assert n_warned >= 5


def test_evaluate_ranks_the_models_by_average_precision(weak, tmp_path):
    graph, y, _ = weak
    pd.DataFrame({"source": range(1000), "target": range(1, 1001)}).to_csv(tmp_path / "e.csv", index=False)
    pd.DataFrame({"x": graph.features[:1001, 0], "y": y[:1001]}).to_csv(tmp_path / "n.csv", index_label="id")
    files = [str(tmp_path / name) for name in ("e.csv", "n.csv", "scores.csv")]
    CliRunner().invoke(app, ["evaluate", *files[:2], "--label", "y", "--model", "auto", "-o", files[2]])
    scores = pd.read_csv(files[2], index_col="model")
    assert scores.index.tolist() == ["auto", "guessing"] and scores.roc_auc["auto"] > 0.7
    assert scores.average_precision["guessing"] == pytest.approx(np.mean(y[:1001] == "fraud"))


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_clean_labels_are_seldom_accused(weak, class_weight):
    graph, y, _ = weak
    doubts = ssnc.NodeClassifier(class_weight=class_weight).fit(graph[:3000], y[:3000]).doubtful_labels()
    assert len(doubts) < 0.02 * 3000 and (doubts.given == "fraud").sum() < 0.1 * (y[:3000] == "fraud").sum()


def test_sets_cover_each_class(weak):
    graph, y, model = weak
    sets = model.predict_sets(graph[3000:], coverage=0.9)
    for code, name in enumerate(model.classes_):
        assert sets[y[3000:] == name, code].mean() > 0.86
    assert sets[y[3000:] == "clean", 1].mean() < 0.7


@pytest.mark.parametrize("estimator", ["NodeClassifier", "KernelClassifier"])
@pytest.mark.parametrize(("distance", "count"), [(3.0, 100), (0.8, 20)])
def test_no_precision_from_as_many_frauds_as_clean_accounts(estimator, distance, count):
    graph, y = accounts(distance)
    known = of_each_class(y, count)
    report = ssnc.assess(getattr(ssnc, estimator)().fit(graph[known], y[known]), graph).by_class
    assert report.precision.isna().all() and report.recall.notna().all()


def test_precision_from_a_random_sample_is_right():
    graph, y = accounts(2.5)
    model = ssnc.NodeClassifier().fit(graph[:3000], y[:3000])
    truth = precision_score(y[3000:], model.predict(graph[3000:]), pos_label="fraud")
    assert model.class_report().precision["fraud"] == pytest.approx(truth, abs=0.06)


def test_equal_classes_that_were_labelled_equally_are_left_alone():
    repaired = 0
    for seed in range(8):
        model = ssnc.JSBM.planted(1500, 0, 5, degree=6, edge_noise=0.35)
        graph, y = ssnc.sample_contextual(model, 0.8 * np.eye(5), random_state=seed)
        known = of_each_class(y, 20)
        fitted = ssnc.NodeClassifier().fit(graph[known], y[known])
        repaired += fitted.offset_.any() or fitted.estimate_withheld_ is not None or fitted.weighting_ is not None
    assert repaired <= 1


def test_a_random_sample_is_not_weighted(weak):
    _, y, model = weak
    accuracy = np.mean(model.classes_[model.held_out_proba_.argmax(axis=1)] == y[:3000])
    assert model.weighting_ is None and model.estimated_accuracy_ == accuracy
    assert model.accuracy_interval_ == accuracy_interval(accuracy, 3000)


@pytest.fixture(scope="module")
def clear_cases_first():
    """Nodes are likelier to be labelled the further their feature lies from the boundary."""
    model = ssnc.JSBM.planted(6000, degree=5, edge_noise=1)
    graph, y = ssnc.sample_contextual(model, [[-0.7, 0], [0.7, 0]], random_state=0)
    is_known = np.random.default_rng(1).random(6000) < expit(1.5 * np.abs(graph.features[:, 0]) - 3.5)
    return graph, y, is_known, ssnc.NodeClassifier().fit(graph[is_known], y[is_known])


def test_easy_labels_are_weighted(clear_cases_first):
    graph, y, is_known, model = clear_cases_first
    truth = model.score(graph[~is_known], y[~is_known])
    hits = held_out_hits(model.held_out_proba_, model.labels_.to_numpy())
    assert accuracy_interval(hits.mean(), len(hits))[0] > truth
    assert model.accuracy_interval_[0] < truth < model.accuracy_interval_[1]
    assert model.estimated_accuracy_ == pytest.approx(truth, abs=0.04)
    assert model.estimated_accuracy_ == pytest.approx(model.weighting_.weights @ hits)
    assert model.estimate_withheld_ is None


def test_weighted_labels_promise_nothing_about_a_class(clear_cases_first):
    graph, _, _, model = clear_cases_first
    assert model.class_report().precision.isna().all() and ssnc.assess(model, graph).by_class.precision.isna().all()
    with pytest.raises(ValueError, match=r"easier or harder than the rest\. Fit on a random sample"):
        model.predict_sets(graph)


def test_a_saved_model_says_for_what_it_was_corrected(clear_cases_first, tmp_path):
    graph, _, _, model = clear_cases_first
    model.save(tmp_path / "model.ssnc")
    found = ssnc.assess(ssnc.load(tmp_path / "model.ssnc"), graph)
    assert (found.accuracy, found.interval) == (model.estimated_accuracy_, model.accuracy_interval_)
    lines = summary(found)
    assert lines["Expect"].startswith(f"{model.estimated_accuracy_:.1%} right")
    assert "corrected by weighting, because the labelled nodes are easier" in lines["Expect"]
    assert "held-out labels" in lines["Compare"]


@pytest.mark.parametrize("estimator", ["NodeClassifier", "KernelClassifier"])
def test_hubs_alone_get_no_estimate_but_a_remedy(clear_cases_first, estimator):
    graph, y, _, _ = clear_cases_first
    hubs = graph.adjacency.sum(axis=1).argsort()[-200:]
    found = ssnc.assess(getattr(ssnc, estimator)().fit(graph[hubs], y[hubs]), graph)
    assert found.weighting is None and "other degrees" in found.withheld
    assert "no estimate" in summary(found)["Expect"] and "ssnc evaluate --test" in summary(found)["Expect"]


def unlinked(n_nodes):
    return ssnc.Graph(sparse.csr_array((n_nodes, n_nodes)))


@pytest.mark.parametrize("n_nodes", [5000, 130_000])
def test_weights_of_any_target_bear_gaps_constants_and_many_labels(n_nodes):
    rng = np.random.default_rng(0)
    trait = rng.normal(size=n_nodes)
    is_labelled = rng.random(n_nodes) < expit(0.7 * trait)
    positions = rng.permutation(np.flatnonzero(is_labelled))
    signals = np.column_stack([trait, np.full(n_nodes, 7.0), trait > 1])
    signals[positions[:3]] = np.nan
    withheld, weighting = judge_positions(unlinked(n_nodes), positions, signals)
    assert withheld is None and np.isnan(signals[positions[0]]).all()
    assert weighted_mean(trait[positions], weighting).value == pytest.approx(trait[~is_labelled].mean(), abs=0.03)


def test_too_few_labels_and_all_labels():
    signals = np.arange(50.0)
    assert "fewer than ten" in judge_positions(unlinked(50), np.arange(9), signals).withheld
    assert judge_positions(unlinked(50), np.arange(50), signals) == (None, None)


@pytest.mark.parametrize("hit", [0, 1])
def test_equal_hits_leave_an_interval_within_bounds(hit):
    weights = np.random.default_rng(0).dirichlet(np.ones(100))
    value, (low, high) = weighted_mean(np.full(100, hit), Weighting("", weights))
    assert value == hit and 0 <= low < high <= 1 and 0.05 < high - low < 0.2


@pytest.mark.data
def test_doubts_on_real_labels():
    rng = np.random.default_rng(0)
    cora = ssnc.load_dataset("cora")
    known = np.flatnonzero(rng.random(2708) < 0.5)
    is_changed = rng.random(2708) < 0.1
    labels = np.where(is_changed, (cora.labels + rng.integers(1, 7, 2708)) % 7, cora.labels)
    doubts = ssnc.NodeClassifier().fit(cora.graph[known], labels[known]).doubtful_labels()
    assert is_changed[doubts.index].mean() > 0.7 and len(doubts) > 0.5 * is_changed[known].sum()
