"""Sampling, belief propagation and EM against enumeration, closed forms and the paper's figures."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import spectral_ssnc as ssnc
from spectral_ssnc.blockmodel import propagation
from spectral_ssnc.blockmodel.engine import TensorEngine
from spectral_ssnc.blockmodel.messages import factor_graph
from spectral_ssnc.blockmodel.propagation import (
    class_numbers,
    make_engine,
    settle,
    start,
    structure_for,
    sweeper,
)
from spectral_ssnc.blockmodel.schedule import AHEAD, complete_opposites, make_inboxes


@pytest.fixture(scope="module", params=["compiled", "tensor", pytest.param("cuda", marks=pytest.mark.cuda)])
def propagate(request):
    """`belief_propagation` on each engine."""

    def run(*arguments, **options):
        with pytest.MonkeyPatch.context() as patch:
            if request.param == "tensor":
                patch.setattr(
                    propagation, "make_engine", lambda structure, *_: TensorEngine(structure, torch.device("cpu"))
                )
            return ssnc.belief_propagation(*arguments, device="cuda" if request.param == "cuda" else "cpu", **options)

    return run


def planted(n=3000, q=2, c1=4, c2=4, e1=0.15, e2=0.2):
    return ssnc.JSBM.planted(n, n if c2 else 0, q, degree=c1, feature_degree=c2, edge_noise=e1, feature_noise=e2)


def reveal(classes, share=0.05):
    return np.where(np.arange(len(classes)) < share * len(classes), classes, -1)


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from([(3, 2), (2, 3)]), st.booleans())
def test_exact_on_forests(propagate, seed, states, directed):
    rng, (q, groups), n, m = np.random.default_rng(seed), states, 5, 2
    arcs, words = np.zeros((n, n)), np.zeros((n, m))
    for child in range(1, n + m):  # each variable hangs on an earlier node, or on none
        parent, way = rng.integers(min(child, n)), rng.integers(4)
        if child >= n:
            words[parent, child - n] = way > 0
        else:
            arcs[parent, child], arcs[child, parent] = (way & 1, way >> 1) if directed else (way > 0, way > 0)
    C, W, rho = rng.random((q, q)) + 0.05, rng.random((q, groups)) + 0.05, rng.dirichlet([2] * groups)
    model = ssnc.JSBM(n, rng.dirichlet([2] * q), C if directed else C + C.T, m, rho, W, directed)
    prior, label = rng.dirichlet([2] * q, n), rng.integers(q)
    pinned = np.vstack([model.class_shares * np.eye(q)[label], prior[1:]])
    exact, (sources, targets), (owners, owned) = (
        np.zeros((n, q)),
        (arcs if directed else np.triu(arcs)).nonzero(),
        words.nonzero(),
    )
    for t, s in product(map(np.array, product(range(q), repeat=n)), map(np.array, product(range(groups), repeat=m))):
        links = model.affinity[t[sources], t[targets]].prod() * W[t[owners], s[owned]].prod()
        exact[range(n), t] += links * pinned[range(n), t].prod() * rho[s].prod()
    graph = ssnc.Graph(3 * arcs + np.eye(n), words)  # weights and self loops do not count
    beliefs = propagate(graph, model, {0: label}, prior=prior, field=False, tolerance=1e-6)
    assert beliefs.converged
    np.testing.assert_allclose(beliefs.marginals, exact / exact[0].sum(), atol=2e-5)
    assert beliefs.log_partition == pytest.approx(np.log(exact[0].sum()), abs=1e-4)


@pytest.mark.parametrize(
    ("directed", "corrected", "density"), [*product([False, True], [False, True], [1]), (False, False, 25)]
)
def test_engines_agree(propagate, directed, corrected, density):
    C, W = (
        np.array([[7, 1, 2], [1, 1, 8], [2, 8, 3]]) + directed * np.eye(3, k=1) * 5,
        np.array([[6, 1], [1, 5], [2, 2]]),
    )
    model = ssnc.JSBM(1500, [0.5, 0.3, 0.2], C, 700, [0.4, 0.6], W * density, directed)
    graph, classes = model.sample(0)
    options = {"degree_corrected": corrected, "tolerance": 1e-4}
    found, compiled = (
        propagate(graph, model, reveal(classes), **options),
        ssnc.belief_propagation(graph, model, reveal(classes), device="cpu", random_state=1, **options),
    )
    assert found.converged and np.mean(found.marginals.argmax(axis=1) == classes) > 0.8
    np.testing.assert_allclose(found.marginals, compiled.marginals, atol=3e-3)
    np.testing.assert_allclose(found.feature_marginals, compiled.feature_marginals, atol=3e-3)
    assert found.free_energy == pytest.approx(compiled.free_energy, abs=1e-3)


def test_free_energy_of_ignorance(propagate):
    model = planted(20_000, e1=0.7, e2=0.8)
    graph, _ = model.sample(0)
    c1, c2 = graph.adjacency.nnz / 20_000, graph.features.nnz / 20_000
    beliefs = propagate(graph, planted(20_000, 2, c1, c2, 0.7, 0.8))
    assert beliefs.free_energy == pytest.approx(c1 / 2 * (1 - np.log(c1)) + c2 * (1 - np.log(c2)), abs=1e-4)


@pytest.mark.parametrize(("setting", "published"), [((4, 4, 1.0, 0.1), 0.786), ((10, 10, 0.4, 0.3), 0.740)])
def test_published_accuracies(setting, published):
    model, scores = planted(10_000, 5, *setting), []
    for seed in range(5):
        graph, classes = model.sample(seed)
        scores.append(
            np.mean(ssnc.belief_propagation(graph, model, reveal(classes)).marginals.argmax(axis=1) == classes)
        )
    assert np.mean(scores) == pytest.approx(published, abs=0.01)
    assert 0.05 + 0.95 * model.optimal_accuracy(0.05) == pytest.approx(published, abs=0.01)


def test_density_evolution_for_a_general_model():
    model = ssnc.JSBM(
        60_000,
        [0.6, 0.3, 0.1],
        [[2, 1, 0], [0.5, 1, 6], [3, 0.5, 2]],
        20_000,
        [0.3, 0.7],
        [[3, 1], [1, 2], [1, 1]],
        True,
    )
    graph, classes = model.sample(0)
    found = ssnc.belief_propagation(graph, model, reveal(classes, 0.1)).marginals.argmax(axis=1)
    assert np.mean((found == classes)[6000:]) == pytest.approx(model.optimal_accuracy(0.1), abs=0.01)
    with pytest.raises(ValueError, match="no threshold"):
        _ = model.snr


def test_thresholds():
    assert planted(c2=0).critical_noise() == pytest.approx(1 / 3)
    assert planted(e2=0).critical_noise() == np.inf and planted(c1=0.5, c2=0).critical_noise() == 0
    assert planted(c2=0, e1=0.5).optimal_accuracy() == pytest.approx(0.5, abs=0.005)
    assert ssnc.JSBM(100, [0.5, 0.5], [[6, 2], [2, 6]], directed=True).snr == pytest.approx(2 * 4 * 0.5**2)


def test_a_hub_counts_all_its_neighbours(propagate):
    """The first half of its neighbours say 0 and a few more say 1, which a running product would not survive."""
    n = 100_001
    graph = ssnc.Graph.from_edges(np.stack([np.zeros(n - 1, int), np.arange(1, n)], axis=1))
    labels = np.append(-1, np.arange(n - 1) >= 49_900)
    beliefs = propagate(graph, planted(n, c2=0), labels, field=False)
    assert beliefs.marginals[0, 1] > 0.999 and np.isfinite(beliefs.free_energy)


@pytest.mark.parametrize("corrected", [False, True])
@pytest.mark.parametrize(("q", "noise", "contradict"), [(2, 0, False), (2, 0, True), (40, 0.002, False)])
def test_nothing_turns_to_nan(propagate, corrected, q, noise, contradict):
    graph, classes = (model := planted(2000, q, 6, 3, noise, noise)).sample(0)
    labels = reveal(np.roll(classes, 1) if contradict else classes, 0.2)
    beliefs = propagate(graph, model, labels, degree_corrected=corrected, max_sweeps=30)
    assert np.isfinite(beliefs.free_energy)
    np.testing.assert_allclose(beliefs.marginals.sum(axis=1), 1, atol=1e-5)
    assert (beliefs.marginals.argmax(axis=1) == (labels if contradict else classes))[
        : 400 if contradict else None
    ].mean() > 0.95


@pytest.mark.parametrize(("c1", "c2"), [(0, 6), (6, 0)])
def test_one_kind_of_link_is_enough(propagate, c1, c2):
    graph, classes = (model := planted(c1=c1, c2=c2, e1=0.1, e2=0.1)).sample(0)
    assert ssnc.overlap(classes, propagate(graph, model).marginals.argmax(axis=1)) > 0.9


def test_dense_samples_have_the_exact_probability():
    graph, classes = ssnc.JSBM(600, [0.5, 0.5], [[600, 120], [120, 300]]).sample(0)
    links, first = graph.adjacency.toarray(), classes == 0
    assert np.array_equal(links[np.ix_(first, first)], 1 - np.eye(first.sum()))
    assert links[np.ix_(first, ~first)].mean() == pytest.approx(0.2, abs=0.005)


@given(st.lists(st.integers(0, 30), min_size=1), st.permutations(range(31)))
def test_overlap_ignores_names(classes, names):
    assert ssnc.overlap(classes, [f"c{names[c]}" for c in classes]) == 1
    assert ssnc.overlap(classes, [0] * len(classes)) == np.bincount(classes).max() / len(classes)


@pytest.mark.parametrize(("q", "e1"), [(2, 0.1), (3, 0.1), (2, 10)])
def test_clustering(q, e1):
    graph, classes = (model := planted(5000, q, 6, 3, e1)).sample(0)
    best = ssnc.overlap(classes, ssnc.belief_propagation(graph, model).marginals.argmax(axis=1))
    assert ssnc.overlap(classes, ssnc.cluster(graph, q)) > best - 0.01 > 0.85


@pytest.mark.parametrize("corrected", [False, True])
def test_em_recovers_a_directed_model(corrected):
    model = ssnc.JSBM(
        20_000,
        [0.5, 0.5],
        [[6, 2], [2, 6]] if corrected else [[2, 7], [1, 3]],
        5000,
        [0.5, 0.5],
        [[5, 1], [1, 5]],
        True,
    )
    graph, classes = model.sample(0)
    learned = ssnc.learn_jsbm(graph, reveal(classes), directed=True, degree_corrected=corrected).jsbm
    np.testing.assert_allclose(learned.affinity, model.affinity, rtol=0.07)
    np.testing.assert_allclose(learned.feature_affinity, model.feature_affinity, rtol=0.07)


def test_classifier_with_a_known_model():
    graph, classes = (model := planted(q=3)).sample(0)
    labels = np.where(classes == 2, -1, reveal(classes))
    fitted = ssnc.BPClassifier(model).fit(graph, labels)
    assert fitted.classes_.tolist() == [0, 1, 2]
    np.testing.assert_allclose(
        fitted.predict_proba(graph), ssnc.belief_propagation(graph, model, labels).marginals, atol=0.01
    )
    with pytest.raises(ValueError, match="no class of the model"):
        ssnc.BPClassifier(model).fit(graph, {0: "a", 1: "b"})


def test_other_features_are_a_prior_and_never_links():
    model = planted(c2=0, e1=0.3)
    graph, classes = ssnc.sample_contextual(model, [[0.0], [2.0]], random_state=0)
    fitted = ssnc.BPClassifier().fit(graph, reveal(classes))
    assert fitted.best_params_["features"] == "prior" and fitted.score(graph, classes) > 0.88
    counts = ssnc.Graph(graph.adjacency, 2 * sparse.eye_array(3000))
    for refused in (
        lambda: ssnc.belief_propagation(counts, planted()),
        lambda: ssnc.BPClassifier(features="links").fit(graph, classes),
        lambda: ssnc.cluster(ssnc.Graph(graph.adjacency, pd.DataFrame({"town": ["a", "b"] * 1500})), 2),
    ):
        with pytest.raises(ValueError, match="all 0 or 1"):
            refused()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: planted(e1=-0.1), "not negative"),
        (lambda: planted(n=5), "link probability above 1"),
        (lambda: planted(q=1), "at least 2"),
        (lambda: ssnc.JSBM(10.5, [1], [[1]]), "whole number"),
        (lambda: ssnc.JSBM(10, [0.5, 0.6], np.eye(2)), "add up to 1"),
        (lambda: ssnc.JSBM(10, [0.5, 0.5], np.eye(3)), r"shape \(3, 3\)"),
        (lambda: ssnc.JSBM(10, [0.5, 0.5], [[1, 2], [3, 1]]), "directed=True"),
        (lambda: ssnc.JSBM(10, [0.5, 0.5], np.eye(2), 5), "both n_features and"),
        (lambda: planted().optimal_accuracy(5), "share of the nodes"),
        (lambda: ssnc.belief_propagation(planted(50).sample(0)[0], planted(60)), "50 features and the model 60"),
        (lambda: ssnc.belief_propagation(planted(50).sample(0)[0], planted(50), {0: 2}), "no class of the model"),
        (
            lambda: ssnc.belief_propagation(planted(50).sample(0)[0], planted(50), prior=np.ones((50, 2))),
            "adding up to 1",
        ),
        (lambda: ssnc.sample_dot_product([[2.0]]), "at most 1"),
    ],
)
def test_impossible_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("corrected", [False, True])
def test_the_planted_shortcut_for_many_classes_equals_the_definition(corrected):
    model = ssnc.JSBM.planted(1000, 500, 100, degree=8, feature_degree=4, edge_noise=0.003, feature_noise=0.003)
    graph, y = model.sample(0)
    structure, rng = structure_for(graph, model, corrected), np.random.default_rng(0)
    labels, found = class_numbers(graph, np.where(np.arange(1000) < 600, y, -1), 100), []
    for engine in (make_engine(structure, "cpu", rng), TensorEngine(structure, torch.device("cpu"))):
        start(engine, model, labels, None, rng)
        found.append((settle(engine, model, 150), sweeper(engine, model, pooled=True)(True).counts))
    (fast, pooled), (plain, counts) = found
    assert np.abs(fast.marginals - plain.marginals).max() < 0.02 and abs(fast.free_energy - plain.free_energy) < 1e-3
    np.testing.assert_allclose(np.trace(pooled, axis1=1, axis2=2), np.trace(counts, axis1=1, axis2=2), rtol=1e-3)
    np.testing.assert_allclose(pooled.sum(axis=(1, 2)), counts.sum(axis=(1, 2)), rtol=1e-3)


@settings(max_examples=40, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 60), st.integers(0, 8), st.sampled_from([0, 0.05, 1]), st.booleans())
def test_the_inboxes_hold_each_link_once(seed, n, m, density, directed):
    """With self loops, reciprocal arcs, isolated nodes, unused features, and no links at all."""
    rng = np.random.default_rng(seed)
    graph = ssnc.Graph(sparse.csr_array(rng.random((n, n)) < density), directed=directed)
    structure = factor_graph(graph, rng.random((n, m)) < density if m else None, directed, False)
    inboxes = make_inboxes(structure, rng.permutation(n), rng.permutation(m))
    complete_opposites(inboxes)
    opposite = inboxes.opposite[:-AHEAD]
    owners = inboxes.order.repeat(np.diff(inboxes.starts))
    assert np.array_equal(opposite[opposite], np.arange(len(opposite)))
    assert np.array_equal(inboxes.kind[opposite], inboxes.kind ^ 1)
    for group, ends in enumerate(structure.groups()):
        firsts = np.flatnonzero(inboxes.kind == 2 * group)
        found = zip(owners[firsts], owners[opposite[firsts]], strict=True)
        assert sorted(found) == sorted(zip(*ends, strict=True))
        assert inboxes.n_links[group] == len(firsts)
