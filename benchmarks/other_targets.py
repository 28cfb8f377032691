"""Several labels, numbers and positives only: python benchmarks/other_targets.py [labels] [numbers] [positives]

The tasks are those of tables.py, in $SSNC_DATA/tables. The peer of the first two is boosting.py, which needs lightgbm.
"""

import sys
import time
import warnings

import boosting
import numpy as np
import pandas as pd
import tables
from common import Rows, run
from sklearn.metrics import average_precision_score

import spectral_ssnc as ssnc

N_POSITIVES = 20
N_DRAWS = 5
PAGERANK_RATE = 0.85
PAGERANK_STEPS = 100


def _graph(data: tables.Tables) -> ssnc.Graph:
    return ssnc.Graph.from_tables(data.nodes, data.edges, directed=data.directed)


def _beside_peer(split: tables.Split) -> dict[str, object]:
    data = split.data
    truth = data.y[split.test]
    start = time.process_time()
    nodes = _graph(data).of_type(data.target_type)
    test = nodes.loc[split.test]
    if data.kind == "labels":
        classifier = ssnc.NodeClassifier().fit(nodes, data.y[split.known])
        found = pd.DataFrame(classifier.predict_proba(test), split.test, classifier.classes_)
        more = {}
    else:
        regressor = ssnc.NodeRegressor().fit(nodes, data.y[split.known])
        found = regressor.predict(test)
        low, high = regressor.predict_interval(test, coverage=0.9).T
        more = {"covered": 100 * np.mean((low <= truth) & (truth <= high))}
    seconds = time.process_time() - start
    with warnings.catch_warnings(action="ignore"):
        peer, _ = boosting.run(split)
    scores = {"ours": 100 * tables.score(data.kind, truth, found), "peer": 100 * peer["peer"]}
    return {"task": split.task, **scores, **more, "seconds": seconds, "peer seconds": peer["cpu_seconds"]}


def _with_mean(rows: Rows) -> Rows:
    by_task = pd.DataFrame(rows).groupby("task").mean()
    by_task.loc["mean"] = by_task.mean()
    return by_task.reset_index().to_dict("records")


def labels() -> Rows:
    return _with_mean([_beside_peer(split) for split in tables.tasks() if split.data.kind == "labels"])


def numbers() -> Rows:
    return _with_mean([_beside_peer(split) for split in tables.tasks() if split.data.kind == "number"])


def pagerank(graph: ssnc.Graph, seeds: np.ndarray) -> np.ndarray:
    """Personalised PageRank from the positions `seeds`, along all links both ways."""
    links = graph.adjacency.maximum(graph.adjacency.T)
    degrees = links.sum(axis=1).clip(min=1)
    start = np.bincount(seeds, minlength=len(graph)) / len(seeds)
    mass = start
    for _ in range(PAGERANK_STEPS):
        mass = (1 - PAGERANK_RATE) * start + PAGERANK_RATE * (links @ (mass / degrees))
    return mass


def positives() -> Rows:
    """Average precision on all other labelled nodes, from a few random positives of each `rank` set."""
    rows = []
    sets = {split.task.partition("/")[0]: split.data for split in tables.tasks() if split.data.kind == "rank"}
    for name, data in sets.items():
        for draw in range(N_DRAWS):
            known = np.random.default_rng(draw).choice(data.y.index[data.y == 1], N_POSITIVES, replace=False)
            truth = data.y.drop(known)
            start = time.process_time()
            graph = _graph(data)
            nodes = graph.of_type(data.target_type)
            test = nodes.loc[truth.index]
            found = ssnc.NodeRanker().fit(nodes, known).decision_function(test)
            seconds = time.process_time() - start
            walked = pagerank(graph, nodes.loc[known].positions)[test.positions]
            scores = {"NodeRanker": found, "PageRank": walked}
            row = {method: 100 * average_precision_score(truth, each) for method, each in scores.items()}
            rows.append({"task": name, **row, "base rate": 100 * truth.mean(), "seconds": seconds})
    return _with_mean(rows)


if __name__ == "__main__":
    run([labels, numbers, positives], "targets", sys.argv[1:])
