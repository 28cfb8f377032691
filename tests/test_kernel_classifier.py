import numpy as np
import pytest
import torch
from scipy import sparse

import spectral_ssnc as ssnc
from spectral_ssnc.graphs.matrices import MATRICES
from spectral_ssnc.numerics.training import train_adam
from spectral_ssnc.spectral.kernels import KERNELS

FIXED = [{"matrix": matrix} for matrix in MATRICES] + [{"kernel": kernel} for kernel in KERNELS]
FIXED += [{"form": form} for form in ("dense", "low_rank", "chebyshev")] + [{"rank": rank} for rank in (None, 5, 240)]
FIXED += [
    {"kernel": "gaussian", "bandwidth": 2.0},
    {"regularization": 0.2},
    {"penalty": "hilbert"},
    {"diffusion": None},
]
FIXED += [{"diffusion": 0.8}, {"form": "chebyshev", "order": 4}]


@pytest.mark.parametrize("choice", FIXED, ids=str)
def test_each_choice_can_be_fixed(task, choice):
    graph, y, known = task
    model = ssnc.KernelClassifier(**choice).fit(graph[known], y[known])
    assert choice.items() <= model.best_params_.items()
    assert model.score(graph, y) > 0.85


def test_best_params_repeat_the_model(task):
    graph, y, known = task
    model = ssnc.KernelClassifier().fit(graph[known], y[known])
    again = ssnc.KernelClassifier(**model.best_params_).fit(graph[known], y[known])
    assert len(again.search_) == 1
    np.testing.assert_allclose(again.predict_proba(graph), model.predict_proba(graph), atol=0.02)


@pytest.mark.parametrize(("n", "forms"), [(240, {"dense"}), (600, {"chebyshev", "low_rank"})])
def test_form_follows_size(blocks, n, forms):
    links, words, y = blocks(n)
    assert set(ssnc.KernelClassifier().fit(ssnc.Graph(links, words)[::3], y[::3]).search_.form) == forms


def test_learns_that_links_cross_classes():
    rng = np.random.default_rng(0)
    y = np.arange(800) % 2
    links = np.triu(rng.random((800, 800)) < np.where(y[:, None] == y, 0.001, 0.02))
    graph = ssnc.Graph(links, y[:, None] * 0.5 + rng.normal(size=(800, 3)), directed=False)
    model = ssnc.KernelClassifier().fit(graph[:200], y[:200])
    assert model.score(graph[200:], y[200:]) > 0.9


@pytest.mark.parametrize("direction", ["out", "in"])
def test_finds_the_direction_that_carries_the_signal(direction):
    rng = np.random.default_rng(0)
    features, links = (
        rng.normal(size=(900, 2)),
        sparse.csr_array((np.ones(900), (np.arange(900), rng.permutation(900)))),
    )
    y = (links @ features)[:, 0] > 0
    graph = ssnc.Graph(links if direction == "out" else links.T, features)
    model = ssnc.KernelClassifier().fit(graph[:400], y[:400])
    assert model.best_params_["direction"] == direction and model.score(graph[400:], y[400:]) > 0.95


def test_identity_kernel_says_to_refit(task):
    graph, y, known = task
    model = ssnc.KernelClassifier(kernel="identity").fit(graph[known], y[known])
    with pytest.raises(ValueError, match="Refit"):
        model.predict(ssnc.Graph(graph.adjacency[1:][:, 1:], graph.features[1:], graph.ids[1:]))


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"rank": 241}, "from 1 to the 240 nodes"),
        ({"rank": 0.5}, "whole number"),
        ({"kernel": "rbf"}, "Use one of"),
        ({"matrix": "A"}, "Use one of"),
        ({"form": "sparse"}, "Use one of"),
        ({"bandwidth": -1}, "positive number"),
        ({"regularization": np.inf}, "positive number"),
        ({"diffusion": 1}, "below 1"),
        ({"form": "chebyshev", "rank": 4}, "need a decomposition"),
        ({"form": "low_rank", "rank": None}, "needs a rank"),
        ({"form": "chebyshev", "order": -1}, "not negative"),
    ],
    ids=str,
)
def test_bad_choices(task, choice, message):
    with pytest.raises(ValueError, match=message):
        ssnc.KernelClassifier(**choice).fit(*task[:2])


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_protocol_never_reads_test_labels(blocks, device):
    links, words, y = blocks()
    graph, splits = ssnc.Graph(links, words), ssnc.stratified_splits(y, 1)
    trials = ssnc.trial_grid(model=["linear", "aggregated_linear", "mlp2"], matrix=["adjacency"])
    trials += ssnc.trial_grid(
        penalty=["ridge", "hilbert"],
        truncation=[0, 0.5],
        weight_decay=[0.1],
        learning_rate=[0.05],
        matrix=["adjacency"],
    )
    spoiled = np.where(np.isin(np.arange(240), splits[0].test), (y + 1) % 3, y)
    true, false = (
        ssnc.run_protocol(graph, labels, splits, trials, epochs=200, device=device) for labels in (y, spoiled)
    )
    assert true.drop(columns="test").equals(false.drop(columns="test"))
    assert (true.test > false.test).all() and ssnc.best_trial(true).test.item() > 0.9


def test_early_stopping_keeps_the_last_best_epoch_within_patience():
    right = iter([False, True, False, True, False, False, False, True, True])  # before training, then epochs 1 to 8
    parameter, one = torch.zeros(1, 1, requires_grad=True), torch.ones(1, 1, dtype=torch.bool)
    best = train_adam(
        lambda: parameter[None] + torch.tensor([float(next(right)), 0.5]),
        [parameter],
        torch.tensor([0]),
        one,
        one,
        learning_rate=torch.zeros(1),
        weight_decay=torch.zeros(1),
        epochs=8,
        patience=3,
    )
    assert best.epoch.item() == 3 and best.accuracy.item() == 1


@pytest.mark.data
@pytest.mark.parametrize(("name", "published"), [("cora", 0.886), ("chameleon", 0.787)])
def test_near_the_published_accuracy(name, published):
    from sklearn.model_selection import cross_val_score

    data = ssnc.load_dataset(name)
    scores = cross_val_score(ssnc.KernelClassifier(), data.graph, data.labels, cv=data.splits("balanced", 3))
    assert scores.mean() > published - 0.01


@pytest.mark.data
def test_protocol_reproduces_the_paper_on_texas():
    data = ssnc.load_dataset("texas")
    graph = ssnc.Graph(data.graph.adjacency, data.graph.features, directed=False)  # as the paper does
    trial = ssnc.Trial(kernel="compact_sobolev", learning_rate=0.5, weight_decay=0.5)
    assert ssnc.run_protocol(graph, data.labels, data.splits("balanced"), [trial]).test.mean() == pytest.approx(
        0.886, abs=0.04
    )
