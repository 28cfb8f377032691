import pickle
from copy import copy

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import logit

import spectral_ssnc as ssnc
from spectral_ssnc.auto import explanation
from spectral_ssnc.auto.explanation import explain_nodes
from spectral_ssnc.estimators.spelling import id_digests

N_NODES = 500
N_LABELS = 150
KINDS = ["classes", "rare", "several", "number", "positives"]
TELLING = ["spend", "visits", "plan", "note"]


def members(seed=0):
    """A graph whose links and whose `TELLING` columns show a hidden level, and that level. Eight columns are noise."""
    rng = np.random.default_rng(seed)
    of_club = rng.normal(size=N_NODES // 10)
    own = rng.normal(size=(4, N_NODES))
    level = of_club.repeat(10) + 0.4 * own.sum(axis=0)
    sources = rng.integers(N_NODES, size=2 * N_NODES)
    targets = sources // 10 * 10 + (sources + rng.integers(1, 10, len(sources))) % 10
    ids = np.array([f"m{number}" for number in range(N_NODES)], object)
    fillers = rng.choice([f"word{number}" for number in range(30)], (N_NODES, 3))
    table = pd.DataFrame(rng.normal(size=(N_NODES, 8)), ids).add_prefix("noise")
    table["spend"] = np.exp(own[0])
    table["visits"] = (10 + 3 * own[1]).round()
    table["plan"] = np.where(own[2] > 0, "gold", "basic")
    table["note"] = [" ".join([*words, "keen" * int(each > 0.5)]) for words, each in zip(fillers, own[3], strict=True)]
    edges = pd.DataFrame({"source": ids[sources], "target": ids[targets]})
    graph = ssnc.Graph.from_edges(edges, table, directed=False)
    return graph, pd.Series(level, ids).sample(frac=1, random_state=seed)


def labels_of(kind, level):
    return {
        "classes": pd.cut(level, [-np.inf, -0.5, 0.5, np.inf], labels=["low", "mid", "high"]).astype(str),
        "rare": (level > 1).map({True: "high", False: "low"}),
        "several": pd.DataFrame({"high": level > 0.5, "low": level < -0.5, "odd": level.abs() > 1}).astype(int),
        "number": np.exp(level / 2),
        "positives": level.index[level > 0.8].tolist(),
    }[kind]


def fit(kind, graph, level):
    estimator = {"number": ssnc.NodeRegressor, "positives": ssnc.NodeRanker}.get(kind, ssnc.NodeClassifier)
    return estimator().fit(graph, labels_of(kind, level[:N_LABELS]))


def score(model, graph, id, label, labels=None):
    """By the model's ordinary methods."""
    node = model.graph_in(graph).loc[[id]]
    if isinstance(model, ssnc.NodeRegressor):
        return model.predict(node, labels)[0]
    if isinstance(model, ssnc.NodeRanker):
        return model.decision_function(node, labels)[0]
    return logit(model.predict_proba(node, labels)[0, model.classes_.tolist().index(label)])


@pytest.fixture(scope="module", params=KINDS)
def case(request):
    graph, level = members()
    return request.param, graph, level, fit(request.param, graph, level)


def test_the_shares_add_up_to_the_prediction(case):
    _, graph, level, model = case
    stored = pickle.dumps(model)
    found = explain_nodes(model, graph, level.index[N_LABELS:][:20])
    for why in found:
        assert why.shares.sum() == pytest.approx(why.score, abs=1e-9) and why.given is None
        assert why.score == pytest.approx(score(model, graph, why.id, why.label), abs=2e-3)
        assert why.id in str(why) and "base rate" in str(why)
        assert {*why.neighbours.index, *why.similar.index} <= set(model.labels_.index)
    assert pickle.dumps(model) == stored
    if not isinstance(model, ssnc.NodeRanker):  # whose background is scored by the model of each fold
        by_label = pd.Series([why.shares["base rate"] for why in found]).groupby([str(why.label) for why in found])
        assert (by_label.max() - by_label.min()).max() < 1e-4


def test_a_given_label_is_held_out(case):
    kind, graph, _, model = case
    for number, why in enumerate(explain_nodes(model, graph, model.labels_.index[:10])):
        if kind == "number":
            assert why.prediction == pytest.approx(model.held_out_[number], rel=1e-3)
        elif kind == "positives":
            assert why.score == pytest.approx(score(model, graph, why.id, None), abs=1e-3)
        else:
            assert why.prediction == pytest.approx(model.held_out_proba_[number].max(), abs=1e-3)
        assert why.is_held_out and "without that label" in str(why)
        assert why.id not in {*why.neighbours.index, *why.similar.index}


def test_a_loaded_model_on_a_later_graph_with_later_labels(case, tmp_path):
    kind, graph, level, model = case
    model.save(tmp_path / "m.ssnc")
    loaded = ssnc.load(tmp_path / "m.ssnc")
    kept = np.flatnonzero(graph.ids != model.labels_.index[0])
    later = ssnc.Graph(graph.adjacency[kept][:, kept], graph.features.iloc[kept], graph.ids[kept])
    newer = labels_of(kind, level[N_LABELS : 3 * N_LABELS])
    found = explain_nodes(loaded, later, level.index[-10:], labels=newer)
    assert found[0].score == pytest.approx(score(loaded, later, found[0].id, found[0].label, newer), abs=2e-3)
    assert {id for why in found for id in why.similar.index} - set(model.labels_.index)


def test_many_nodes_share_one_run_and_get_what_each_would(case, monkeypatch):
    _, graph, level, model = case
    alone = model.explain_node(graph, level.index[-1])
    runs = []
    run = explanation.terms_of
    monkeypatch.setattr(explanation, "terms_of", lambda *arguments: runs.append(1) or run(*arguments))
    monkeypatch.setattr(explanation, "BLOCK_ENTRIES", 7 * N_NODES)
    together = explain_nodes(model, members()[0], level.index[-30:])[-1]
    assert len(runs) == 1
    for name in ("neighbours", "similar", "columns"):
        pd.testing.assert_series_equal(getattr(alone, name).weight, getattr(together, name).weight, atol=1e-4)


def without_labels(model, ids):
    poorer = copy(model)
    poorer.labels_ = model.labels_.drop(ids)
    poorer.logits_ = None
    return poorer


def without_values(graph, id, columns):
    table = graph.features.copy()
    table.loc[id, list(columns)] = np.nan
    return ssnc.Graph(graph.adjacency, table, graph.ids)


@pytest.mark.parametrize("name", ["neighbours", "similar", "columns"])
def test_removing_what_it_names_matters_more_than_removing_at_random(case, name):
    kind, graph, level, model = case
    rng = np.random.default_rng(0)
    label = None if kind in ("number", "positives") else "high"
    falls = []
    chance_moves = []
    ids = level[N_LABELS:].nlargest(6).index
    if kind == "positives":  # a node of the background has the score of its fold, which any change deals anew
        model = copy(model)
        model.background_ = np.setdiff1d(model.background_, id_digests(ids))
    for why in explain_nodes(model, graph, ids, label):
        table = getattr(why, name)
        named = table.index[table.weight > 0][:2]
        if name == "columns":
            choices = named, rng.choice(graph.features.columns, len(named), replace=False)
            after = [score(model, without_values(graph, why.id, each), why.id, label) for each in choices]
        else:
            choices = named, rng.choice(model.labels_.index, len(named), replace=False)
            after = [score(without_labels(model, each), graph, why.id, label) for each in choices]
        falls.append(why.score - after[0])
        chance_moves.append(abs(why.score - after[1]))
    assert np.mean(falls) > 1.5 * np.mean(chance_moves)


def test_columns_go_by_their_names_values_and_words(case):
    kind, graph, level, model = case
    label = None if kind in ("number", "positives") else "high"
    found = explain_nodes(model, graph, level[N_LABELS:].nlargest(30).index, label, count=12)
    assert np.mean([why.columns.index[0] in TELLING for why in found]) > 0.6
    for why in found:
        assert why.columns.value.to_dict() == graph.features.loc[why.id, why.columns.index].to_dict()
        assert set(why.columns.words.get("note", [])) <= set(graph.features.note[why.id].split())


def test_what_cannot_be_explained_is_refused(case):
    kind, graph, _, model = case
    with pytest.raises(KeyError, match="No node has the id 'nobody'"):
        model.explain_node(graph, "nobody")
    with pytest.raises(ValueError, match="no classes" if kind in ("number", "positives") else "no class or label"):
        model.explain_node(graph, "m0", label="huge")
    with pytest.raises(ValueError, match="whole number"):
        model.explain_node(graph, "m0", count=-1)
    assert explain_nodes(model, graph, []) == []


def test_a_bag_of_words_names_only_words_that_the_node_has(task):
    graph, y, known = task
    model = ssnc.NodeClassifier().fit(graph[known], y[known])
    words = sparse.csr_array(graph.features).toarray()
    found = explain_nodes(model, graph, graph.ids[~known])
    assert all(row[why.columns.index.to_numpy(int)].all() for row, why in zip(words[~known], found, strict=True))
    supporting = [(why.label, column % 3) for why in found for column in why.columns.query("weight > 0").index[:1]]
    assert np.mean([["ant", "bee", "cat"][code] == label for label, code in supporting]) > 0.7


def test_a_typed_graph_names_the_edges_columns_and_those_who_share_a_node():
    rng = np.random.default_rng(0)
    is_fraud = rng.random(400) < 0.25
    users = rng.integers(400, size=2400)
    shops = rng.integers(30, size=2400) + 15 * is_fraud[users]
    pays = pd.DataFrame({"source": users, "target": shops, "amount": rng.normal(20 + 10 * is_fraud[users], 8)})
    graph = ssnc.Graph.from_tables(
        {"user": pd.DataFrame(index=range(400)), "shop": None}, {"pays": ("user", "shop", pays)}
    )
    model = ssnc.NodeClassifier().fit(graph.of_type("user"), pd.Series(is_fraud[:200]))
    id = pays[pays.source >= 200].groupby("source").amount.mean().idxmax()
    why = model.explain_node(graph, id, label=True)
    assert why.score == pytest.approx(score(model, graph, id, True), abs=0.02)
    assert why.columns.index[0] == "mean amount of 'pays' links"
    assert why.columns.value.iloc[0] == pytest.approx(pays.amount[pays.source == id].mean())
    visited = pays.groupby("source").target.agg(set)
    assert all(visited[other] & visited[id] for other in why.neighbours.query("distance == 1").index)


@pytest.mark.parametrize("labels", [{0: "a", 2: "b"}, {0: ["a"], 2: ["a", "b"]}, {0: 1.5, 2: 4.0}])
def test_a_node_of_which_nothing_is_known(labels):
    graph = ssnc.Graph.from_edges([(0, 1), (2, 3), (4, 5), (5, 6)], directed=False)
    model = (ssnc.NodeRegressor if labels[0] == 1.5 else ssnc.NodeClassifier)().fit(graph, labels)
    why, given = explain_nodes(model, graph, [5, 0])
    assert why.score == pytest.approx(score(model, graph, 5, why.label), abs=1e-3) == why.shares.sum()
    assert why.neighbours.empty and why.columns.empty and "It was labelled" in str(given)


def test_a_view_of_the_users_own_gets_its_share(task):
    class Truth(ssnc.NodeView):
        source = "oracle"

        def rows(self, data):
            return (task[1][:, None] == np.unique(task[1]))[data.order]

    graph, y, known = task
    why = ssnc.NodeClassifier(views=[Truth()]).fit(graph[known], y[known]).explain_node(graph, "n1")
    assert why.shares.index.tolist() == ["base rate", "oracle"] and set(why.similar.label) == {y[1]}


@pytest.mark.cuda
def test_on_a_gpu(task):
    graph, y, known = task
    model = ssnc.NodeClassifier(device="cuda").fit(graph[known], y[known])
    why = model.explain_node(graph, "n1")
    assert why.score == pytest.approx(score(model, graph, "n1", why.label), abs=0.02)


def test_dates_flags_categories_and_gaps_are_put_in_words():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    is_gap = rng.random(200) < 0.3
    table = pd.DataFrame(
        {
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(60 * y + rng.integers(100, size=200), "D"),
            "is_new": (y == 1) ^ (rng.random(200) < 0.2),
            "tier": pd.Categorical(np.where(is_gap, None, np.array(["x", "y"])[y])),
            "cards": pd.array(np.where(is_gap, None, y + rng.integers(3, size=200)), "Int64"),
        }
    )
    graph = ssnc.Graph.from_edges(rng.integers(200, size=(400, 2)), table)
    model = ssnc.NodeClassifier(class_weight={1: 3}).fit(graph[:100], y[:100])
    found = explain_nodes(model, graph, range(100, 200), label=1)
    np.testing.assert_allclose([why.prediction for why in found], model.predict_proba(graph[100:])[:, 1], atol=1e-3)
    text = "\n".join(map(str, found))
    assert all(part in text for part in ("opened is 2020-0", "is_new is True", "tier is 'y'"))
    gap = pd.Series({"value": pd.NA, "usual": 1.0, "words": []})
    assert explanation.column_in_words("cards", gap) == "cards is missing (typical: 1)"
    assert ": 1 (2 links away)" in text


def test_a_graph_keeps_the_run_for_the_same_model_and_labels(monkeypatch):
    graph, level = members()
    labels = labels_of("rare", level)
    model = ssnc.NodeClassifier().fit(graph, labels[:N_LABELS])
    runs = []
    terms_of = explanation.terms_of
    monkeypatch.setattr(explanation, "terms_of", lambda *arguments: runs.append(1) or terms_of(*arguments))
    first, second = level.index[-2:]
    model.explain_node(graph, first)
    kept = model.explain_node(graph, second)
    assert len(runs) == 1
    assert str(kept) == str(model.explain_node(pickle.loads(pickle.dumps(graph)), second))
    assert model.explain_node(graph, second, labels=labels[: 2 * N_LABELS]).score != kept.score
    assert (
        model.set_params(random_state=1).fit(graph, labels[:N_LABELS]).explain_node(graph, second).score != kept.score
    )
    assert len(runs) == 4
