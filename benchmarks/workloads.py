"""Inputs that no default was tuned on: one ordinary graph, and six that each differ from it in one way."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

import spectral_ssnc as ssnc

KINDS = {
    "plain": {},
    "power law": {"tail": 1.5},
    "many components": {"component": 8},
    "100 classes": {"n_classes": 100},
    "50,000 words": {"n_words": 50_000},
    "1 % labelled": {"labelled": 0.01},
    "80 % labelled": {"labelled": 0.8},
}


class Workload(NamedTuple):
    links: sparse.csr_array
    features: sparse.csr_array | np.ndarray
    classes: np.ndarray
    known: np.ndarray

    def graph(self) -> ssnc.Graph:
        """A fresh one, with an empty cache."""
        return ssnc.Graph(self.links, self.features)


def _alike(groups: np.ndarray, chosen: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each of the `chosen` groups a member, drawn by weight."""
    order = np.argsort(groups, kind="stable")
    mass, total = weights[order].cumsum(), np.bincount(groups, weights)
    return order[
        mass.searchsorted(total.cumsum()[chosen] - total[chosen] * rng.random(len(chosen))).clip(max=len(order) - 1)
    ]


def workload(
    n: int,
    *,
    degree: float = 8,
    n_classes: int = 6,
    labelled: float = 0.1,
    tail: float = 0,
    component: int = 0,
    n_words: int = 0,
    width: int = 32,
    seed: int = 0,
) -> Workload:
    """Half of the links join two nodes of one class. Features are a weak class mean in noise, or 30 words per node."""
    rng = np.random.default_rng(seed)
    island = np.arange(n) // (component or n)
    classes = rng.permutation(np.arange(n) % n_classes)
    if component:  # most nodes of a component share a class
        classes = np.where(rng.random(n) < 0.6, classes[island], classes)
    weights = rng.pareto(tail, n) + 1 if tail else np.ones(n)
    sources = rng.choice(n, int(n * degree / 2), p=weights / weights.sum())
    targets = _alike(island, island[sources], weights, rng)
    if not component:
        targets[::2] = _alike(classes, classes[sources[::2]], weights, rng)
    links = sparse.csr_array((sources != targets, (sources, targets)), (n, n))
    if n_words:
        words = (n_words * rng.random((n, 30)) ** 3).astype(int)
        words[:, :5] = (words[:, :5] // n_classes * n_classes + classes[:, None]) % n_words
        features = sparse.csr_array((np.ones(words.size, bool), (np.arange(n).repeat(30), words.ravel())), (n, n_words))
    else:
        means = rng.standard_normal((n_classes, width), np.float32) * (1.3 / width) ** 0.5
        features = rng.standard_normal((n, width), np.float32) + means[classes]
    links = (links + links.T).astype(np.float32)
    links.eliminate_zeros()
    return Workload(links, features.astype(np.float32), classes, rng.random(n) < labelled)


def edge_file(n_edges: int, folder: Path) -> Path:
    """A CSV of random edges among a tenth as many nodes, with ids like user_3fa2c."""
    rng = np.random.default_rng(0)
    ids = pd.array([f"user_{number:x}" for number in rng.permutation(n_edges)[: n_edges // 10]], "str")
    edges = pd.DataFrame({end: ids.take(rng.integers(len(ids), size=n_edges)) for end in ("source", "target")})
    ssnc.write_table(edges, path := folder / "edges.csv")
    return path
