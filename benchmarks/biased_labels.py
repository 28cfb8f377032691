"""The estimate from labels that are no random sample: python benchmarks/biased_labels.py [splits] [speed]

Needs the benchmark graphs: see `load_dataset`. If SSNC_FITS names a folder, fits are kept there and used again.
"""

import sys
import time
from typing import Any

import biased_splits
import numpy as np
from common import Rows, run
from scipy import sparse
from scipy.special import softmax

import spectral_ssnc as ssnc
from spectral_ssnc.auto.grading import held_out_hits
from spectral_ssnc.auto.sampling import judge_sample
from spectral_ssnc.auto.weighting import estimate_accuracy, weighted_mean
from spectral_ssnc.estimators.labels import Labels

GRAPHS = {
    "design": ("polblogs", "chameleon", "cora", "minesweeper"),  # on which the method and its constants were chosen
    "test": ("squirrel_filtered", "citeseer", "amazon_photo", "tolokers"),
}
NODES = 1_000_000
EDGES = 10_000_000


def outcome(split: biased_splits.Split) -> dict[str, Any]:
    graph, _ = biased_splits.load(split.graph)
    labels, held_out, proba, truth = biased_splits.fit(split)
    verdict = judge_sample(graph, labels, held_out, proba)
    hits = held_out_hits(held_out * verdict.ratio, labels.codes)
    estimate = estimate_accuracy(labels, held_out, proba, verdict, hits)
    low, high = estimate.interval or (np.nan, np.nan)
    plain = weighted_mean(hits)
    answer = "unweighted"
    if estimate.weighting:
        answer = "weighted"
    if estimate.withheld:
        answer = "withheld"
    return {
        "labels": len(hits),
        "answer": answer,
        "truth": truth,
        "estimate": estimate.accuracy,
        "low": low,
        "high": high,
        "plain": plain.value,
        "plain low": plain.interval[0],
        "plain high": plain.interval[1],
    }


def splits() -> Rows:
    """One row for each split."""
    return [
        {"role": role} | split._asdict() | outcome(split)
        for role, names in GRAPHS.items()
        for name in names
        for split in biased_splits.splits(name)
    ]


def _seconds(graph: ssnc.Graph, n_classes: int, share: float, bias: float) -> dict[str, Any]:
    """Calibrated probabilities are made up; the labels lean by `bias` to the confident ones."""
    rng = np.random.default_rng(0)
    logits = 2 * rng.standard_normal((NODES, n_classes), np.float32)
    proba = softmax(logits, axis=1)
    keys = bias * proba.max(axis=1) + rng.gumbel(size=NODES)
    positions = np.flatnonzero(keys > np.quantile(keys, 1 - share))
    codes = (logits[positions] + rng.gumbel(size=(len(positions), n_classes))).argmax(axis=1)
    labels = Labels(positions, codes, np.arange(n_classes))
    held_out = proba[positions]
    hits = held_out_hits(held_out, codes)
    start = time.process_time()
    verdict = judge_sample(graph, labels, held_out, proba)
    judged = time.process_time()
    estimate = estimate_accuracy(labels, held_out, proba, verdict, hits)
    estimated = time.process_time()
    return {
        "classes": n_classes,
        "labels": len(positions),
        "weighted": estimate.weighting is not None,
        "seconds to find a difference": judged - start,
        "seconds to estimate": estimated - judged,
    }


def speed() -> Rows:
    ends = np.random.default_rng(0).integers(NODES, size=(2, EDGES), dtype=np.int32)
    links = sparse.csr_array((np.ones(EDGES, np.float32), tuple(ends)), shape=(NODES, NODES))
    graph = ssnc.Graph(links, directed=False)
    cases = [(10, 0.05, 0), (10, 0.05, 3), (10, 0.5, 3), (40, 0.05, 3)]
    return [_seconds(graph, *case) for case in cases]


if __name__ == "__main__":
    run([splits, speed], "biased", sys.argv[1:])
