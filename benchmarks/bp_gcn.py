"""BP-GCN: python benchmarks/bp_gcn.py [citeseer] [real] [synthetic] [speed]

Uses a GPU if there is one. Needs the benchmark graphs: see `load_dataset`.
"""

import sys
from itertools import product
from typing import Any

import numpy as np
from common import Rows, run, timed
from synthetic import HETEROPHILOUS, PUBLISHED, named, percent, planted, task

import spectral_ssnc as ssnc
from spectral_ssnc import evaluation
from spectral_ssnc.blockmodel.engine import TensorEngine
from spectral_ssnc.numerics.devices import choose_device

ESTIMATORS = {"BP-GCN": ssnc.BPGCNClassifier} | {
    name: getattr(evaluation, f"{name}Classifier") for name in ("GCN", "GAT", "APPNP", "SGC")
}


def by_protocol(data: evaluation.Dataset, **options: Any) -> dict[str, float]:
    split = data.splits("public")[0]
    network = ssnc.BPGCN(data.graph, data.labels.max() + 1, **options).to(choose_device(None))
    output = ssnc.train_bpgcn(network, data.labels, split.train, split.validation).cpu().numpy()
    scores = {part: percent(output, data.labels, getattr(split, part)) for part in ("validation", "test")}
    return scores | {"largest class": 100 * np.bincount(output.argmax(axis=1)).max() / len(output)}


def citeseer() -> Rows:
    """The paper's protocol around its published start, and the same with the field."""
    data = ssnc.load_dataset("citeseer")
    return [
        {"field": field, "depth": depth, "ε2": noise}
        | by_protocol(data, depth=depth, feature_noise=noise, field=field, degree_corrected=field)
        for field, depth, noise in product((False, True), (4, 5, 6, 7), (0.4, 0.5, 0.6))
    ]


def real() -> Rows:
    rows = []
    for name in ("cora", "citeseer", "pubmed"):
        data = ssnc.load_dataset(name)
        split, y, row = data.splits("public")[0], data.labels, {"graph": name}
        for label, estimator in ESTIMATORS.items():
            seeds = range(3 if label == "BP-GCN" else 1)
            models = (estimator(random_state=seed).fit(data.graph[split.given], y[split.given]) for seed in seeds)
            row[label] = 100 * np.mean([model.score(data.graph[split.test], y[split.test]) for model in models])
        rows.append(row)
    return rows


def synthetic() -> Rows:
    rows = []
    for setting in (*PUBLISHED, HETEROPHILOUS):
        graph, y, labels = task(model := planted(setting), 0)
        row = named(setting) | {
            "true BP": percent(ssnc.belief_propagation(graph, model, labels).marginals, y, labels < 0)
        }
        for name, estimator in ESTIMATORS.items():
            row[name] = percent(estimator().fit(graph, labels).predict_proba(graph), y, labels < 0)
        rows.append(row)
        print(row, file=sys.stderr, flush=True)
    return rows


def epoch_seconds(network: ssnc.BPGCN, y: np.ndarray, epochs: int) -> float:
    train = np.arange(len(y) // 20)
    return timed(lambda: ssnc.train_bpgcn(network, y, train, train[:0], epochs=epochs))[1] / epochs


def speed() -> Rows:
    rows = []
    for n, epochs in ((10**4, 20), (10**5, 3)):
        graph, y, _ = task(planted((4, 4, 0.1, 0.2), n), 0)
        ours, plain = (ssnc.BPGCN(graph, 5, depth=10, field=True).to(choose_device(None)) for _ in range(2))
        engine = TensorEngine(plain.unrolled.structure, plain.link_rates.device)
        engine.recompute = False
        plain.unrolled.engine = lambda device, dtype, engine=engine: engine
        times = np.median([[epoch_seconds(network, y, epochs) for network in (ours, plain)] for _ in range(5)], axis=0)
        rows.append({"nodes": n, "ms per epoch": 1e3 * times[0], "plain": 1e3 * times[1], "ratio": times[1] / times[0]})
    return rows


if __name__ == "__main__":
    run([citeseer, real, synthetic, speed], "bpgcn", sys.argv[1:])
