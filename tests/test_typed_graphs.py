"""Graphs of several tables, and edges with columns."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_score

import spectral_ssnc as ssnc

ESTIMATORS = ["KernelClassifier", "BPClassifier", "BPGCNClassifier", "NodeClassifier"]
TASTES = np.array(["art", "pop"], object)


def cinema(n_users=400, seed=0):
    """Users and films that share numbers. A user mostly rates films of their own taste, which shows nowhere else."""
    rng = np.random.default_rng(seed)
    taste = np.random.default_rng(0).integers(2, size=1000)[:n_users]
    users = np.repeat(np.arange(n_users), 7)
    films = 2 * rng.integers(40, size=len(users)) + (taste[users] ^ (rng.random(len(users)) < 0.1))
    nodes = {
        "film": pd.DataFrame({"id": np.arange(80), "minutes": np.random.default_rng(0).normal(100, 20, 80)}),
        "user": pd.DataFrame({"age": rng.integers(18, 80, n_users)}, pd.Index(np.arange(n_users), name="id"))[::-1],
    }
    ratings = pd.DataFrame({"source": users, "target": films, "stars": rng.integers(-2, 3, len(users))})
    return nodes, {"rates": ("user", "film", ratings)}, pd.Series(TASTES[taste]).rename_axis("id")


@pytest.fixture(scope="module", params=ESTIMATORS)
def fitted(request):
    nodes, edges, taste = cinema()
    graph = ssnc.Graph.from_tables(nodes, edges)
    return getattr(ssnc, request.param)().fit(graph.of_type("user"), taste[:120]), graph, taste


def test_only_the_labelled_type_is_predicted_graded_and_suggested(fitted):
    model, graph, taste = fitted
    users = graph.of_type("user")
    assert isinstance(users, ssnc.Selection) and users.graph is graph and len(graph) == 480
    assert model.score(users, taste[120:]) > 0.9 and model.labels_.to_dict() == taste[:120].to_dict()
    assert np.array_equal(model.predict(graph), model.predict(users))
    assert np.array_equal(model.predict_proba(users.loc[[7, 399]]), model.predict_proba(users)[[392, 0]])
    found = ssnc.assess(model, graph)
    assert found.accuracy > 0.85 and (found.withheld is None or not isinstance(model, ssnc.NodeClassifier))
    assert set(found.to_label()) <= set(range(120, 400))
    assert ssnc.prediction_table(model, graph).id.tolist() == users.ids.tolist()
    with pytest.raises(ValueError, match="labels nodes of the type 'user'"):
        model.predict(graph.of_type("film"))


def test_a_saved_model_labels_a_later_graph(fitted, tmp_path):
    model, graph, _ = fitted
    model.save(tmp_path / "m")
    loaded = ssnc.load(tmp_path / "m")
    assert np.array_equal(loaded.predict_proba(graph), model.predict_proba(pickle.loads(pickle.dumps(graph))))
    nodes, edges, taste = cinema(500, seed=1)
    later = ssnc.Graph.from_tables({"shop": pd.DataFrame({"id": [1]}), **dict(reversed(nodes.items()))}, edges)
    assert loaded.score(later.of_type("user"), taste[400:]) > 0.88
    assert loaded.predict(later.of_type("user").loc[[450]], labels={450: "art", 451: "pop"}) == "art"


@pytest.mark.parametrize(
    ("lack", "message"),
    [("column", "'rates'.*feature 'stars'"), ("relation", "relation 'rates'"), ("film column", "'film'.*'minutes'")],
)
def test_a_later_graph_that_lacks_a_part_is_refused(fitted, lack, message):
    nodes, edges, _ = cinema()
    ratings = edges["rates"][2]
    if lack == "film column":
        nodes["film"] = nodes["film"][["id"]]
    name = "likes" if lack == "relation" else "rates"
    edges = {name: ("user", "film", ratings.drop(columns="stars") if lack == "column" else ratings)}
    with pytest.raises(ValueError, match=message):
        fitted[0].predict(ssnc.Graph.from_tables(nodes, edges))


def test_scikit_learn_cuts_a_type():
    nodes, edges, taste = cinema(200)
    graph = ssnc.Graph.from_tables(nodes, edges)
    users = graph.of_type("user")
    assert cross_val_score(ssnc.NodeClassifier(), users, taste.reindex(users.ids), cv=2).mean() > 0.9
    assert ssnc.cross_fit(ssnc.NodeClassifier(), users, taste, n_folds=2).proba.index.equals(taste.index)
    with pytest.raises(ValueError, match="labels belong to one"):
        ssnc.NodeClassifier().fit(graph, taste)


def payments(signal, n=1500):
    """Random links, where the class shows only in one column of the edges."""
    rng = np.random.default_rng(0)
    y = (rng.random(n) < 0.3).astype(int)
    table = pd.DataFrame(rng.integers(n, size=(10 * n, 2)), columns=["source", "target"])
    by_source = y[table.source] ^ (rng.random(len(table)) < 0.15)
    columns = {
        "amount received": rng.lognormal(1.5 * y[table.target]),
        "sign": np.where(by_source, -1, 1) * rng.integers(1, 10, len(table)),
        "date": pd.Timestamp("2024")
        + pd.to_timedelta(rng.random(len(table)) * np.where(y[table.source], 30, 300), "D"),
        "category": np.array(["card", "cash"])[by_source],
        "text": [f"{['rent', 'chips'][each]} ref r{rng.integers(999)}" for each in by_source],
    }
    return table.assign(**{"weight" if signal == "sign" else "value": columns[signal]}), y


@pytest.mark.parametrize("signal", ["amount received", "sign", "date", "category", "text"])
def test_each_kind_of_edge_column_is_used(signal):
    table, y = payments(signal)
    graph = ssnc.Graph.from_edges(table)
    model = ssnc.NodeClassifier().fit(graph[:400], y[:400])
    assert model.score(graph[400:], y[400:]) > 0.93
    if signal == "sign":
        assert model.explain(graph).accuracy["edges' columns"] > 0.9


def test_a_changed_edge_column_is_another_graph():
    table, y = payments("amount received", 400)
    graph = ssnc.Graph.from_edges(table)
    model = ssnc.NodeClassifier().fit(graph[:200], y[:200])
    paid = table.target >= 200
    later = ssnc.Graph.from_edges(table.assign(value=table.value.mask(paid, 20.0)))
    assert model.predict(later[200:]).mean() > 0.8 > 0.4 > model.predict(graph[200:]).mean()


def test_a_weight_does_not_hide_repeated_edges():
    rng = np.random.default_rng(0)
    y = (rng.random(1500) < 0.1).astype(int)
    pairs = np.column_stack([np.repeat(np.arange(1500), 3), rng.integers(1500, size=4500)])
    table = pd.DataFrame(np.repeat(pairs, 1 + 2 * y[pairs[:, 0]], axis=0), columns=["source", "target"])
    graph = ssnc.Graph.from_edges(table.assign(amount=rng.lognormal(0, 3, len(table))), weight="amount")
    proba = ssnc.NodeClassifier().fit(graph[:500], y[:500]).predict_proba(graph[500:])
    assert average_precision_score(y[500:], proba[:, 1]) > 0.98


def test_row_numbers_and_ids_are_no_features():
    table, y = payments("category", 400)
    table = table[["source", "target"]].iloc[np.argsort(y[table.source], kind="stable")]
    numbers = np.arange(len(table))
    graph = ssnc.Graph.from_edges(table.assign(n=numbers + 1000, payment_id=numbers**2, index=3 * numbers**2))
    assert graph.relations["link"].columns is None


def test_a_column_of_the_edges_that_gives_the_label_away_is_named():
    table, y = payments("amount received", 600)
    graph = ssnc.Graph.from_edges(table.assign(flagged=y[table.source]))
    (warning,) = ssnc.assess(ssnc.NodeClassifier().fit(graph[:300], y[:300]), graph).warnings
    assert "'flagged'" in warning and "gives the label away" in warning


def test_features_two_steps_away_are_found():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=500)
    orders = pd.DataFrame({"source": np.arange(2000), "target": np.repeat(np.arange(500), 4)})
    items = pd.DataFrame({"source": np.arange(2000), "target": np.arange(2000)})
    products = pd.DataFrame({"price": rng.normal(2.0 * y[orders.target])})
    graph = ssnc.Graph.from_tables(
        {"customer": None, "order": None, "product": products},
        {"placed by": ("order", "customer", orders), "holds": ("order", "product", items)},
    )
    customers = graph.of_type("customer")
    assert ssnc.NodeClassifier().fit(customers[:80], y[:80]).score(customers[80:], y[80:]) > 0.93


@pytest.mark.parametrize("has_signal", [True, False])
def test_one_relation_among_fifty(has_signal):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=900)
    members = [np.flatnonzero(y == code) for code in range(3)]
    edges = {}
    for number in range(50):
        ends = rng.integers(900, size=(2500, 2))
        if number == 31 and has_signal:
            ends[:, 1] = [rng.choice(members[code]) for code in y[ends[:, 0]]]
        edges[f"r{number}"] = "node", "node", ends
    graph = ssnc.Graph.from_tables({"node": pd.DataFrame(index=range(900))}, edges, directed=False)
    model = ssnc.NodeClassifier().fit(graph[:450], y[:450])
    accuracy = model.score(graph[450:], y[450:])
    assert accuracy > 0.9 or not has_signal
    estimate = np.mean(model.held_out_proba_.argmax(axis=1) == y[:450])
    assert abs(estimate - accuracy) < 0.08 and len(model.ensemble_.first.members) < 15


@pytest.mark.parametrize("name", ESTIMATORS)
def test_ordinary_awkward_tables(name):
    nodes, edges, taste = cinema(300)
    ratings = edges["rates"][2]
    dangling = pd.DataFrame({"source": [1, None, 2], "target": [999, 3, None], "stars": 1})
    nodes |= {"log": pd.DataFrame({"size": [1.0, 2.0]}), "site": None, "nothing": pd.DataFrame({"id": [], "x": []})}
    edges = {
        "rates": ("user", "film", pd.concat([ratings, dangling])),
        "blocks": ("user", "user", pd.DataFrame({"source": [], "target": [], "when": []})),
        "visits": ("user", "site", pd.DataFrame({"user_id": np.arange(300), "site_id": "hub"})),
        "owns": ("user", "nothing", pd.DataFrame(columns=["source", "target"])),
    }
    graph = ssnc.Graph.from_tables(nodes, edges)
    assert graph.of_type("film").ids[-1] == 999 and len(graph.relations["rates"].weights) == len(ratings) + 1
    users = graph.of_type("user")
    assert getattr(ssnc, name)().fit(users, taste[:120]).score(users, taste[120:]) > 0.85


def test_one_table_and_no_relation():
    table = pd.DataFrame({"x": np.arange(300) % 2 + np.random.default_rng(0).normal(0, 0.1, 300)})
    graph = ssnc.Graph.from_tables({"row": table}, {})
    assert ssnc.NodeClassifier().fit(graph[:150], np.arange(150) % 2).score(graph, np.arange(300) % 2) == 1


def test_a_relation_may_be_empty_later():
    nodes, edges, taste = cinema(300)
    ratings = edges["rates"][2]
    both = edges | {"skips": ("user", "film", ratings[::3].assign(why=["dull", "long"] * 350))}
    model = ssnc.NodeClassifier().fit(ssnc.Graph.from_tables(nodes, both).of_type("user"), taste[:150])
    later = ssnc.Graph.from_tables(nodes, edges | {"skips": ("user", "film", pd.DataFrame())})
    assert model.score(later, taste[150:]) > 0.9


def test_the_order_of_rows_changes_almost_nothing():
    nodes, edges, taste = cinema()
    shuffled = {name: table.sample(frac=1, random_state=0) for name, table in nodes.items()}
    ratings = {"rates": ("user", "film", edges["rates"][2].sample(frac=1, random_state=0))}
    results = []
    for tables in ((nodes, edges), (shuffled, ratings)):
        users = ssnc.Graph.from_tables(*tables).of_type("user")
        results.append(ssnc.NodeClassifier().fit(users, taste[:60]).predict_proba(users.loc[range(400)]))
    assert np.abs(results[0] - results[1]).mean() < 0.005


def test_hetero_data():
    geometric = pytest.importorskip("torch_geometric")
    _, edges, taste = cinema()
    ratings = edges["rates"][2]
    data = geometric.data.HeteroData()
    data["user"].num_nodes = 400
    data["film"].x = torch.rand(80, 3)
    data["user", "rates", "film"].edge_index = torch.tensor(ratings[["source", "target"]].to_numpy().T)
    data["user", "rates", "film"].edge_attr = torch.tensor(ratings.stars.to_numpy())
    graph = ssnc.Graph.from_pyg(geometric.transforms.ToUndirected()(data))
    assert list(graph.relations) == ["user rates film"] and graph.relations["user rates film"].columns.shape == (
        2800,
        1,
    )
    users = graph.of_type("user")
    assert ssnc.NodeClassifier().fit(users[:120], taste.to_numpy()[:120]).score(users, taste) > 0.9


@pytest.mark.cuda
def test_cuda_agrees_with_the_cpu():
    nodes, edges, taste = cinema()
    users = ssnc.Graph.from_tables(nodes, edges).of_type("user")
    cpu, cuda = (
        ssnc.NodeClassifier(device=device).fit(users, taste[:150]).predict(users) for device in ("cpu", "cuda")
    )
    assert np.mean(cpu == cuda) > 0.98
