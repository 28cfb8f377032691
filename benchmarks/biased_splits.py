"""Labels drawn from real graphs with a known bias, and what NodeClassifier makes of them."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np
import suite
from scipy import sparse, stats
from scipy.sparse.csgraph import dijkstra
from scipy.special import softmax
from sklearn.decomposition import TruncatedSVD

import spectral_ssnc as ssnc
from spectral_ssnc.estimators.labels import Labels
from spectral_ssnc.graphs.matrices import oriented

STRENGTHS = (0.5, 1.0, 2.5)  # the log odds of being labelled, per standard deviation of the trait
SHARES = (0.05, 0.2)  # of the nodes, labelled
FEWEST_LABELS = 200
SEEDS = 5  # nodes, around which labels gather
COMPONENTS = 3  # the leading ones, of which one is the trait
RESTART = 0.05  # the chance that a crawl jumps to a random node
FITS = os.environ.get("SSNC_FITS")  # a folder in which fits are kept; empty it when the model changes


class Split(NamedTuple):
    graph: str
    bias: str
    strength: float
    share: float


class Fit(NamedTuple):
    """The probabilities are those before any repair of the classes' shares."""

    labels: Labels
    held_out: np.ndarray
    proba: np.ndarray
    truth: float  # the accuracy on the unlabelled nodes


@cache
def load(name: str) -> tuple[ssnc.Graph, np.ndarray]:
    adjacency, features, y, _ = suite.load(name)
    return ssnc.Graph(adjacency, features), y


@cache
def pilot(name: str) -> np.ndarray:
    """The probabilities of a model that knows half the labels; held out at those."""
    graph, y = load(name)
    known = np.flatnonzero(y >= 0)[::2]
    model = ssnc.NodeClassifier().fit(graph[known], y[known])
    proba = model.predict_proba(graph)
    proba[model.labels_.index] = model.held_out_proba_
    return proba


def degree(name: str, rng: np.random.Generator) -> np.ndarray:
    return np.diff(oriented(load(name)[0], "both").indptr)


def distance(name: str, rng: np.random.Generator) -> np.ndarray:
    links = oriented(load(name)[0], "both")
    seeds = rng.choice(links.indices, SEEDS)
    return -dijkstra(sparse.csr_matrix(links), indices=seeds, unweighted=True, min_only=True)


def feature(name: str, rng: np.random.Generator) -> np.ndarray:
    """A leading component of the features; of the links, if there are none."""
    graph = load(name)[0]
    rows = graph.adjacency if graph.features is None else graph.features
    components = TruncatedSVD(COMPONENTS, random_state=0).fit_transform(rows.astype(float))
    return rng.choice([-1, 1]) * components[:, rng.integers(COMPONENTS)]


def order(name: str, rng: np.random.Generator) -> np.ndarray:
    """How early a crawl along the links finds each node."""
    links = oriented(load(name)[0], "both")
    n_nodes = links.shape[0]
    found_at = np.full(n_nodes, np.inf)
    node = rng.integers(n_nodes)
    for step in range(5 * n_nodes):
        found_at[node] = min(found_at[node], step)
        neighbours = links.indices[links.indptr[node] : links.indptr[node + 1]]
        if len(neighbours) and rng.random() > RESTART:
            node = neighbours[rng.integers(len(neighbours))]
        else:
            node = rng.integers(n_nodes)
    return -found_at


def easy(name: str, rng: np.random.Generator) -> np.ndarray:
    """How sure another model is."""
    return pilot(name).max(axis=1)


def by_class(name: str, rng: np.random.Generator) -> np.ndarray:
    y = load(name)[1]
    return rng.permutation(y.max() + 1)[y]


def confirmed(name: str, rng: np.random.Generator) -> np.ndarray:
    """The probability that another model gives to the true class: nodes are labelled where it is right."""
    y = load(name)[1]
    return pilot(name)[np.arange(len(y)), y]


TRAITS: dict[str, Callable[[str, np.random.Generator], np.ndarray]] = {
    "degree": degree,
    "distance": distance,
    "feature": feature,
    "order": order,
    "easy": easy,
    "class": by_class,
    "confirmed": confirmed,
}


def draw(split: Split) -> np.ndarray:
    """The labelled nodes: drawn without replacement, with log odds that are linear in the trait's normal score."""
    y = load(split.graph)[1]
    rng = np.random.default_rng(crc32(repr(tuple(split)).encode()))
    keys = rng.gumbel(size=len(y))
    if split.strength:
        ranks = stats.rankdata(TRAITS[split.bias](split.graph, rng))
        keys += split.strength * stats.norm.ppf(ranks / (len(y) + 1))
    keys[y < 0] = -np.inf
    count = max(FEWEST_LABELS, round(split.share * len(y)))
    if split.bias == "equal classes":
        members = [np.flatnonzero(y == code) for code in range(y.max() + 1)]
        each = min(count // len(members), min(map(len, members)) // 2)
        return np.sort(np.concatenate([rng.permutation(nodes)[:each] for nodes in members]))
    return np.sort(keys.argsort()[-count:])


def splits(name: str) -> Iterator[Split]:
    """Every split of a graph, but those whose labels are all of one class."""
    y = load(name)[1]
    biases = [("none", 0.0), ("equal classes", 0.0), *product(TRAITS, STRENGTHS)]
    for share, (bias, strength) in product(SHARES, biases):
        split = Split(name, bias, strength, share)
        if np.ptp(y[draw(split)]):
            yield split


def _fit(split: Split) -> dict[str, np.ndarray]:
    graph, y = load(split.graph)
    given = draw(split)
    rest = np.setdiff1d(np.flatnonzero(y >= 0), given)
    model = ssnc.NodeClassifier().fit(graph[given], y[given])
    held_out = model.held_out_proba_ / np.exp(model.offset_)
    return {
        "positions": model.labels_.index.to_numpy(),
        "held_out": held_out / held_out.sum(axis=1, keepdims=True),
        "proba": softmax(model.logits_, axis=1),
        "truth": np.array(model.score(graph[rest], y[rest])),
    }


def _arrays(split: Split) -> dict[str, np.ndarray]:
    if FITS is None:
        return _fit(split)
    path = Path(FITS) / ("_".join(map(str, split)) + ".npz")
    if not path.exists():
        np.savez(path, **_fit(split))
    return dict(np.load(path))


def fit(split: Split) -> Fit:
    arrays = _arrays(split)
    classes, codes = np.unique(load(split.graph)[1][arrays["positions"]], return_inverse=True)
    labels = Labels(arrays["positions"], codes, classes)
    return Fit(labels, arrays["held_out"], arrays["proba"], float(arrays["truth"]))
