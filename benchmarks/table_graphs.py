"""NodeClassifier beside an expert's boosted trees, on graphs kept as tables: python benchmarks/table_graphs.py

Both run on one thread, split by split, and each is timed from the tables to its predictions. Needs lightgbm.
"""

import time
import warnings

import boosting
import pandas as pd
import tables
import torch
from common import report
from threadpoolctl import threadpool_limits

import spectral_ssnc as ssnc


def ours(split: tables.Split) -> tuple[float, float]:
    """The test score, and the CPU seconds."""
    data = split.data
    start = time.process_time()
    graph = ssnc.Graph.from_tables(data.nodes, data.edges, directed=data.directed)
    nodes = graph.of_type(data.target_type)
    model = ssnc.NodeClassifier(device="cpu").fit(nodes, data.y[split.known])
    found = pd.DataFrame(model.predict_proba(nodes.loc[split.test]), split.test, model.classes_)
    seconds = time.process_time() - start
    return tables.score(data.kind, data.y[split.test], found), seconds


def compare(split: tables.Split) -> dict[str, object]:
    if split.split == 0 and split.task.endswith("few" if len(split.data.y) >= tables.SMALL else "many"):
        _compile(split.data.y.nunique())
    score, seconds = ours(split)
    with warnings.catch_warnings(action="ignore"):
        peer, _ = boosting.run(split)
    print(f"{split.task} {split.split}: {score:.3f} in {seconds:.1f} s; peer {peer['peer']:.3f}", flush=True)
    return {
        "task": split.task,
        "kind": split.data.kind,
        "NodeClassifier": 100 * score,
        "peer": 100 * peer["peer"],
        "NodeClassifier seconds": seconds,
        "peer seconds": peer["cpu_seconds"],
    }


def _compile(n_classes: int) -> None:
    """Belief propagation is compiled once for each number of classes, and then kept on disk."""
    model = ssnc.JSBM.planted(300, 300, n_classes, degree=4, feature_degree=4, edge_noise=0.2, feature_noise=0.2)
    graph, classes = model.sample(0)
    ssnc.NodeClassifier(device="cpu").fit(graph[:100], classes[:100])


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        rows = [compare(split) for split in tables.tasks() if split.data.kind in ("class", "rank")]
    if not rows:
        raise SystemExit(f"There is no set of tables in {tables.FOLDER}. Set SSNC_DATA to the folder that has it.")
    by_task = pd.DataFrame(rows).groupby(["kind", "task"]).mean().reset_index()
    report("table_graphs", by_task.to_dict("records"))
    print(by_task.mean(numeric_only=True).round(2).to_string())
