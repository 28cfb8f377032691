"""The graphs on which the saved models were fitted. Each is cut from edges.csv and nodes.csv."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import spectral_ssnc as ssnc

FOLDER = Path(__file__).parent
ESTIMATORS = ["KernelClassifier", "BPClassifier", "BPGCNClassifier", "NodeClassifier"]
# A file is named for its estimator and then, unless it was fitted on the whole table, for its case.
NAMES = [
    *ESTIMATORS,
    *(f"{estimator}-{case}" for estimator in ESTIMATORS for case in ("bare", "words")),
    *(f"NodeClassifier-{case}" for case in ("arcs", "numbers", "scarce")),
]
TYPED_NAMES = [f"{estimator}-tables" for estimator in ESTIMATORS]  # from format 2 on
TARGET_NAMES = ["NodeClassifier-several", "NodeRegressor", "NodeRanker"]  # from format 3 on


def target_task(name):
    """The graph of a model of another target, its labels, and the name of the method that answers."""
    graph, roles = task("NodeClassifier")
    roles = roles.dropna()
    if name == "NodeRanker":
        return graph, roles.index[roles == roles.iloc[0]], "decision_function"
    if name == "NodeRegressor":
        return graph, np.exp(roles.rank(method="dense") + np.arange(len(roles)) % 5 / 4), "predict"
    towns = pd.Series(graph.features.town.to_numpy(), graph.ids)
    return graph, {node: [role, towns[node]] for node, role in roles.items()}, "predict_proba"


def typed_task():
    """The people's towns as a second type, and columns on the edges."""
    graph, labels = task("NodeClassifier")
    people = graph.features[["income", "about"]]
    links = pd.read_csv(FOLDER / "edges.csv")
    links = links.assign(calls=links.index % 7, tie=np.where(links.index % 3, "trade", "kin"))
    homes = pd.DataFrame({"source": graph.ids, "target": graph.features.town.to_numpy()})
    towns = pd.DataFrame({"id": ["Ayr", "Ely", "Rye"], "size": [46, 20, 4]})
    edges = {"knows": ("person", "person", links), "lives in": ("person", "town", homes)}
    return ssnc.Graph.from_tables({"town": towns, "person": people}, edges).of_type("person"), labels


def task(name):
    """The graph and the labels of the model `name`."""
    graph, labels = ssnc.read_graph(FOLDER / "edges.csv", FOLDER / "nodes.csv", label="role")
    case = name.partition("-")[2]
    links = graph.adjacency
    features = graph.features
    words = features.filter(regex=r"^w\d")
    if case == "bare":
        features = None
    if case == "words":
        features = words
    if case == "arcs":  # one-way links, and more words than are filtered without compression
        links = sparse.triu(links)
        features = sparse.csr_array(np.hstack([words, np.roll(words, 1, axis=0)]))
    if case == "numbers":
        features = features[["income", "joined"]]
    if case == "scarce":
        labels = labels.dropna().drop_duplicates()
    return ssnc.Graph(links, features, graph.ids), labels


def grown(graph):
    """`graph` in reverse order, after twelve newcomers that each take after an old node."""
    n_old = len(graph)
    rows = np.r_[1:n_old:10, n_old - 1 : -1 : -1]
    ids = pd.Index([f"new{number}" for number in range(len(rows) - n_old)]).append(graph.ids[::-1])
    features = graph.features
    if isinstance(features, pd.DataFrame):
        features = features.iloc[rows].set_axis(ids)
    elif features is not None:
        features = features[rows]
    return ssnc.Graph(graph.adjacency[rows][:, rows], features, ids)
