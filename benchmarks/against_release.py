"""This checkout beside version 0.1.0: python benchmarks/against_release.py [tasks] [million] [several_labels]

Each job runs in a fresh process for each version, on one thread, and is timed in CPU seconds. Needs a git clone;
all parts but `million` need the benchmark data in $SSNC_DATA.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import suite
import tables
from common import Rows, resident_bytes, run
from scipy import sparse
from workloads import workload

import spectral_ssnc as ssnc

RELEASE = "03d8e17"
ROOT = Path(__file__).parent.parent
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
LABELS_TIMED = 4  # of each task, in version 0.1.0; the time of a fit hardly depends on which label it is


def _cpu_seconds(job: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return job(*arguments), time.process_time() - start


def _compile(n_classes: int) -> None:
    model = ssnc.JSBM.planted(300, 300, n_classes, degree=4, feature_degree=4, edge_noise=0.2, feature_noise=0.2)
    graph, classes = model.sample(0)
    for features in (graph.features, None):
        ssnc.NodeClassifier(device="cpu").fit(ssnc.Graph(graph.adjacency, features)[:20], np.arange(20) % n_classes)
    ssnc.BPClassifier(device="cpu").fit(graph[:100], classes[:100])


def _fit_and_predict(graph: ssnc.Graph, given: np.ndarray, labels: Any) -> np.ndarray:
    return ssnc.NodeClassifier(device="cpu").fit(graph[given], labels).predict_proba(graph)


def on_suite() -> Rows:
    """The first split of each of the 26 tasks."""
    for n_classes in (2, 3, 5, 6, 7, 8):
        _compile(n_classes)
    rows = []
    for job in (job for job in suite.tasks() if job.split == 0):
        adjacency, features, y, _ = suite.load(job.dataset)
        given = job.train | job.val
        found, seconds = _cpu_seconds(_fit_and_predict, ssnc.Graph(adjacency, features), given, y[given])
        proba = np.zeros((len(y), y.max() + 1))
        proba[:, np.unique(y[given])] = found
        rows.append({"score": 100 * suite.score(job.task, y[job.test], proba[job.test]), "seconds": seconds})
    table = pd.DataFrame(rows)
    return [{"score": table.score.mean(), "seconds": table.seconds.sum()}]


def on_million() -> Rows:
    """Ten million edges with heavy-tailed degrees, 64 features, ten classes and 5 % of the labels."""
    job = workload(10**6, degree=20, n_classes=10, labelled=0.05, width=64, tail=1.5, seed=1)
    graph = ssnc.Graph(job.links, job.features.astype(np.float32))
    known = job.known
    classes = job.classes
    del job
    resident_bytes(restart_peak=True)
    proba, seconds = _cpu_seconds(_fit_and_predict, graph, known, classes[known])
    score = 100 * np.mean((proba.argmax(axis=1) == classes)[~known])
    return [{"score": score, "seconds": seconds, "peak GB": resident_bytes() / 1e9}]


def on_several_labels() -> Rows:
    """The first split of each task. Version 0.1.0 needs a fit for each label, of which a few are timed."""
    _compile(2)
    total = 0.0
    for split in (split for split in tables.tasks() if split.data.kind == "labels" and split.split == 0):
        ((_, _, edges),) = split.data.edges.values()
        nodes = split.data.nodes[split.data.target_type]
        links = sparse.csr_array((np.ones(len(edges)), (edges.source, edges.target)), (len(nodes),) * 2)
        lists = split.data.y[split.known]
        names = lists.explode().value_counts().index
        if hasattr(ssnc, "NodeRegressor"):
            graph = ssnc.Graph.from_tables(split.data.nodes, split.data.edges, directed=split.data.directed)
            total += _cpu_seconds(_fit_and_predict, graph, split.known.to_numpy(), lists.tolist())[1]
            continue
        graph = ssnc.Graph(links, nodes if nodes.shape[1] else None, directed=split.data.directed)
        for name in names[:LABELS_TIMED]:
            has_label = np.array([name in own for own in lists])
            _, seconds = _cpu_seconds(_fit_and_predict, graph, split.known.to_numpy(), has_label)
            total += seconds * len(names) / LABELS_TIMED
    return [{"seconds": total}]


def _in_both(job: Callable[[], Rows]) -> Rows:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(
            ["git", "archive", RELEASE, "spectral_ssnc"], cwd=ROOT, capture_output=True, check=True
        )
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        for version, path in {"0.1.0": folder, "this one": str(ROOT)}.items():
            command = [sys.executable, __file__, "--job", job.__name__]
            output = subprocess.check_output(command, env=os.environ | ONE_THREAD | {"PYTHONPATH": path})
            rows += [{"version": version} | row for row in json.loads(output)]
    return [row | {"times faster": rows[0]["seconds"] / row["seconds"]} for row in rows]


def tasks() -> Rows:
    return _in_both(on_suite)


def million() -> Rows:
    return _in_both(on_million)


def several_labels() -> Rows:
    return _in_both(on_several_labels)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--job"]:
        warnings.simplefilter("ignore")
        print(json.dumps(globals()[sys.argv[2]]()))
    else:
        run([tasks, million, several_labels], "release", sys.argv[1:])
