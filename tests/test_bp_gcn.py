import numpy as np
import pytest
import torch
from sklearn.neural_network import MLPClassifier

import spectral_ssnc as ssnc
from spectral_ssnc import evaluation
from spectral_ssnc.blockmodel.engine import TensorEngine


def sample(n=300, q=3, e1=0.2, seed=0):
    model = ssnc.JSBM.planted(n, n // 2, q, degree=6, feature_degree=4, edge_noise=e1, feature_noise=0.2)
    graph, classes = model.sample(seed)
    return model, graph, classes, np.where(np.arange(n) < n // 10, classes, -1)


def output_and_gradients(network, labels, prior):
    prior = prior.to(network.link_rates).requires_grad_()
    output = network(torch.tensor(labels, device=prior.device), prior)
    loss = output.exp()[:, 0].square().sum()
    return [
        part.double().cpu()
        for part in (output.exp(), *torch.autograd.grad(loss, [prior, *network.parameters()], materialize_grads=True))
    ]


@pytest.mark.parametrize("form", ["compiled", "recomputed", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"field": True},
        {"field": True, "degree_corrected": True},
        {"field": True, "directed": True},
        {"features": False},
        {"field": True, "symmetric": False},
    ],
    ids=str,
)
def test_fast_forms_have_the_gradients_of_plain_autograd(form, options):
    _, graph, _, labels = sample(1500)
    if options.get("directed"):
        graph = ssnc.Graph(
            graph.adjacency.multiply(np.random.default_rng(0).random((1500, 1500)) < 0.6), graph.features
        )
    prior = torch.rand(1500, 3, generator=torch.Generator().manual_seed(0)).softmax(dim=1)
    fast, plain = (ssnc.BPGCN(graph, 3, depth=4, edge_noise=0.4, **options) for _ in range(2))
    for network in (fast, plain):
        with torch.no_grad():
            network.link_rates[0, 1] *= 2  # so that a misplaced transpose shows
    if form == "recomputed":
        engine = TensorEngine(fast.unrolled.structure, torch.device("cpu"))
        engine.recompute = True
        fast.unrolled.engine = lambda device, dtype: engine
    fast = fast.cuda() if form == "cuda" else fast
    for found, expected in zip(
        *(output_and_gradients(network, labels, prior) for network in (fast, plain.double())), strict=True
    ):
        assert (found - expected).norm() <= 2e-3 * expected.norm()


def test_a_deep_network_with_the_true_parameters_is_belief_propagation():
    model, graph, _, labels = sample(2000)
    network = ssnc.BPGCN(graph, 3, depth=40, field=True, start=model, label_strength=20)
    expected = ssnc.belief_propagation(graph, model, labels, tolerance=1e-5).marginals
    np.testing.assert_allclose(network(torch.tensor(labels)).exp().detach(), expected, atol=2e-3)


def test_affinities_stay_positive_and_symmetric():
    network = ssnc.BPGCN(sample()[1], 3)
    with torch.no_grad():
        network.link_rates.normal_()
    assert (network.affinity >= 0).all() and torch.equal(network.affinity, network.affinity.T)
    assert network().isfinite().all()


def test_a_free_affinity_is_heard_alike_at_both_ends_of_an_edge():
    network = ssnc.BPGCN(ssnc.Graph.from_edges([(0, 1)]), 2, depth=1, symmetric=False)
    with torch.no_grad():
        network.link_rates.copy_(torch.tensor([[1.0, 3.0], [1.0, 1.0]]))
    for sender in (0, 1):
        labels = torch.full((2,), -1)
        labels[sender] = 0
        assert torch.allclose(network(labels)[1 - sender].exp(), torch.tensor([0.25, 0.75]))


def test_protocol_keeps_the_best_epoch_and_reads_no_other_label():
    _, graph, classes, _ = sample()
    train, validation = np.arange(30), np.arange(30, 90)
    outputs = []
    for labels in (classes, np.where(np.arange(300) < 90, classes, 0)):
        network = ssnc.BPGCN(graph, 3, field=True, edge_noise=0.9)
        outputs.append(ssnc.train_bpgcn(network, labels, train, validation, learning_rate=0.1))
    assert torch.equal(*outputs) and torch.equal(
        outputs[0], network(torch.tensor(np.where(np.arange(300) < 30, classes, -1)))
    )


@pytest.mark.parametrize("noise", [0.15, 12])
def test_classifier_is_near_the_optimum(noise):
    model, graph, classes, labels = sample(2500, e1=noise)
    fitted = ssnc.BPGCNClassifier().fit(graph, labels)
    best = np.mean(ssnc.belief_propagation(graph, model, labels).marginals.argmax(axis=1) == classes)
    assert fitted.score(graph, classes) > best - 0.015
    assert (fitted.affinity_[0, 0] > fitted.affinity_[0, 1]) == (noise < 1)


def test_training_is_spent_only_on_a_false_model():
    _, graph, classes, _ = sample(1500, e1=0.4)
    assert not ssnc.BPGCNClassifier().fit(graph[:700], classes[:700]).search_.trained.any()
    echoed = ssnc.Graph(graph.adjacency, graph.features[:, np.arange(4 * 750) % 750])  # each word counts four times
    assert ssnc.BPGCNClassifier(features="links").fit(echoed[:700], classes[:700]).search_.trained.any()


@pytest.mark.parametrize(
    "choice",
    [{"depth": 2}, {"field": False, "depth": 3}, *({"features": use} for use in ("links", "prior", "both", "off"))],
    ids=str,
)
def test_each_choice_can_be_fixed(task, choice):
    graph, y, known = task
    model = ssnc.BPGCNClassifier(**choice).fit(graph[known], y[known])
    assert choice.items() <= model.best_params_.items() and model.score(graph, y) > 0.9


def test_any_classifier_gives_the_prior():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(600, 2))
    y = features.prod(axis=1) > 0  # beyond a linear model
    graph = ssnc.Graph(rng.random((600, 600)) < 0.005, features)
    model = ssnc.BPGCNClassifier(prior=MLPClassifier(16, solver="lbfgs", max_iter=2000, random_state=0)).fit(
        graph[:300], y[:300]
    )
    assert model.score(graph[300:], y[300:]) > 0.9


@pytest.mark.parametrize("name", ["GCN", "GAT", "APPNP", "SGC"])
def test_baselines_learn_repeatably_and_leave_torch_s_seed_alone(task, name):
    graph, y, known = task
    before = torch.get_rng_state()
    first, second = (
        getattr(evaluation, f"{name}Classifier")(max_epochs=40).fit(graph[known], y[known]) for _ in range(2)
    )
    assert first.score(graph, y) > 0.9 and np.array_equal(first.predict_proba(graph), second.predict_proba(graph))
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.data
def test_protocol_reproduces_the_paper_on_cora():
    data = ssnc.load_dataset("cora")
    split = data.splits("public")[0]
    output = ssnc.train_bpgcn(ssnc.BPGCN(data.graph, 7), data.labels, split.train, split.validation)
    assert np.mean(output.argmax(dim=1).numpy()[split.test] == data.labels[split.test]) == pytest.approx(
        0.821, abs=0.01
    )
