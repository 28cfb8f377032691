"""The synthetic graphs that several benchmarks use."""

import numpy as np

import spectral_ssnc as ssnc

# The twelve settings of Zhou, Li and Zhang: five classes, 10,000 nodes and features, 5 % labelled.
# (c1, c2, ε1, ε2): the accuracy of their program on all nodes, from the result files in pengfzhou/BPGCN.
PUBLISHED = {
    (4, 4, 0.1, 0.1): 95.3,
    (4, 4, 0.3, 0.1): 85.8,
    (4, 4, 1.0, 0.1): 78.6,
    (4, 4, 0.1, 0.34): 81.9,
    (4, 4, 0.1, 1.0): 79.3,
    (4, 4, 0.2, 0.4): 46.3,
    (4, 4, 0.34, 0.4): 32.7,
    (10, 10, 0.4, 0.2): 92.6,
    (10, 10, 0.4, 0.3): 74.0,
    (10, 10, 0.4, 1.0): 36.9,
    (4, 8, 0.1, 0.2): 95.3,
    (8, 4, 0.1, 0.2): 97.7,
}
HETEROPHILOUS = (10, 4, 30.0, 0.15)


def planted(setting: tuple[float, ...], n: int = 10_000, q: int = 5) -> ssnc.JSBM:
    c1, c2, e1, e2 = setting
    return ssnc.JSBM.planted(n, n, q, degree=c1, feature_degree=c2, edge_noise=e1, feature_noise=e2)


def named(setting: tuple[float, ...]) -> dict[str, float]:
    return dict(zip(("c1", "c2", "ε1", "ε2"), setting, strict=True))


def task(model: ssnc.JSBM, seed: int, share: float = 0.05) -> tuple[ssnc.Graph, np.ndarray, np.ndarray]:
    """A graph, its classes, and labels for the first nodes, which are as random a sample as any."""
    graph, classes = model.sample(seed)
    return graph, classes, np.where(np.arange(len(classes)) < share * len(classes), classes, -1)


def percent(proba: np.ndarray, classes: np.ndarray, where: np.ndarray | slice = slice(None)) -> float:
    return 100 * np.mean((proba.argmax(axis=1) == classes)[where])
