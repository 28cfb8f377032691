"""Each fast form against U diag(Kα) Vᵀ (XW + 1bᵀ) written out densely."""

import copy

import numpy as np
import pytest
import torch
from scipy import sparse

import spectral_ssnc as ssnc
from spectral_ssnc.graphs.matrices import MATRICES
from spectral_ssnc.numerics.products import as_operand, multiply
from spectral_ssnc.spectral import decomposition
from spectral_ssnc.spectral.aggregator import make_basis
from spectral_ssnc.spectral.kernels import KERNELS, kernel_values

CPU = torch.device("cpu")


def weighted_graph(directed, n=30):
    """Random weights, so that no value of the spectrum repeats."""
    links = np.random.default_rng(0).random((n, n)) * (np.random.default_rng(1).random((n, n)) < 0.4)
    return ssnc.Graph(links if directed else links + links.T)


def dense_matrix(graph, name):
    links = graph.adjacency.toarray()
    out, into, eye = links.sum(axis=1), links.sum(axis=0), np.eye(len(links))
    two_sided = links / np.sqrt(np.outer(out, into))
    normalized = links / out[:, None] if graph.directed else two_sided
    return dict(zip(MATRICES, (links, np.diag(out) - links, normalized, eye - normalized, two_sided), strict=True))[
        name
    ]


def dense_forward(model, matrix, features, rank=None):
    if np.allclose(matrix, matrix.T):
        values, left = np.linalg.eigh(matrix)
        right = left
    else:
        left, values, right = np.linalg.svd(matrix)
        left, values, right = left[:, values > 1e-9], values[values > 1e-9], right.T[:, values > 1e-9]
    kept = np.argsort(-abs(values))[:rank]
    kept = kept[np.argsort(values[kept])]
    knots = model.basis.knots if model.form == "chebyshev" else values[kept]
    gram = torch.tensor(kernel_values(model.kernel.kernel, model.kernel.bandwidth, values[kept], knots))
    for depth, (linear, alpha) in enumerate(zip(model.linears, model.alpha, strict=True)):
        operator = torch.tensor(left[:, kept]) * (gram @ alpha) @ torch.tensor(right[:, kept]).T
        features = operator @ linear(features.relu() if depth else features)
    return features


def assert_matches_definition(model, matrix, rank=None, tolerance=1e-7):
    features = torch.randn(len(matrix), 4, dtype=torch.float64, requires_grad=True)
    outputs = model(features), dense_forward(model, matrix, features, rank)
    gradients = [torch.autograd.grad(output.square().sum(), [features, *model.parameters()]) for output in outputs]
    floor = 1e-5 * min(gradient.norm() for gradient in gradients[1][:2])  # a Laplacian's bias has gradient 0
    for fast, dense in [outputs, *zip(*gradients, strict=True)]:
        assert (fast - dense).norm() <= tolerance * (dense.norm() + floor)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("matrix", MATRICES)
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("rank", [None, 7])
def test_dense_form(directed, matrix, kernel, rank):
    graph = weighted_graph(directed)
    model = ssnc.KernelAggregator(graph, 4, 3, hidden=[5], matrix=matrix, kernel=kernel, rank=rank, dtype=torch.float64)
    assert_matches_definition(model, dense_matrix(graph, matrix), rank)


@pytest.mark.parametrize("matrix", MATRICES)
@pytest.mark.parametrize(
    ("directed", "kernel", "order"), [(False, "gaussian", 40), (False, "linear", 1), (True, "linear", 3)]
)
def test_chebyshev_form(matrix, directed, kernel, order):
    graph = weighted_graph(directed)
    options = {"matrix": matrix, "kernel": kernel, "bandwidth": 0.1, "order": order, "dtype": torch.float64}
    model = ssnc.KernelAggregator(graph, 4, 3, hidden=[5], form="chebyshev", **options)
    assert_matches_definition(model, dense_matrix(graph, matrix))


@pytest.mark.parametrize("kernel", KERNELS[1:])
def test_directed_series_applies_the_filter_that_it_reports(kernel):
    graph = weighted_graph(True)
    model = ssnc.KernelAggregator(graph, 4, 3, form="chebyshev", kernel=kernel, order=5, dtype=torch.float64)
    left, values, right = np.linalg.svd(dense_matrix(graph, "normalized_adjacency"))
    features = torch.randn(30, 4, dtype=torch.float64, requires_grad=True)
    expected = left * model.filter()(values) @ right @ model.linears[0](features).detach().numpy()
    np.testing.assert_allclose(model(features).detach(), expected, atol=1e-9)
    assert torch.autograd.gradcheck(
        lambda x, alpha: torch.func.functional_call(model, {"alpha": alpha}, x), (features, model.alpha)
    )


@pytest.mark.parametrize("directed", [False, True])
def test_randomised_form(blocks, directed):
    graph = ssnc.Graph(blocks(directed=directed, within=40, across=3)[0])
    options = {"matrix": "adjacency", "bandwidth": 0.01, "dtype": torch.float64}
    model = ssnc.KernelAggregator(graph, 4, 3, form="low_rank", rank=3, **options)
    assert_matches_definition(model, graph.adjacency.toarray().astype(float), 3, tolerance=1e-3)


@pytest.mark.parametrize("form", ["dense", "chebyshev"])
@pytest.mark.parametrize("direction", ["both", "out"])
@pytest.mark.parametrize("n_columns", [1, 10**6])
@pytest.mark.parametrize("storage", ["dense", "sparse", "wide"])
def test_training_shortcuts_equal_the_forward_pass(blocks, form, direction, n_columns, storage):
    links, words, _ = blocks(directed=True)
    words = {"dense": words.toarray(), "sparse": words, "wide": sparse.hstack([words, sparse.csr_array((240, 900))])}[
        storage
    ]
    features, rows = as_operand(words, CPU), torch.arange(0, 240, 9)
    basis = make_basis(ssnc.Graph(links), "two_sided", direction, form, None, 5, device=CPU)
    values, weight = (
        torch.randn(2, len(basis.knots), requires_grad=True),
        torch.randn(words.shape[1], 2, 3, requires_grad=True),
    )
    outputs = (
        basis.restrict(features, rows, n_columns).logits(values, weight),
        basis(values, multiply(features, weight))[rows],
    )
    gradients = [torch.autograd.grad(output.square().sum(), [values, weight]) for output in outputs]
    for fast, plain in [outputs, *zip(*gradients, strict=True)]:
        assert (fast - plain).norm() < 1e-4 * plain.norm()
    signal = torch.randn(240, 1, 4)
    passed = [basis(row[None], signal).square().sum() / signal.square().sum() for row in values]
    assert torch.allclose(basis.energy(signal[:, 0], torch.arange(240))(values), torch.stack(passed), rtol=1e-3)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("kernel", "rank"), [("identity", None), ("sobolev", None), ("gaussian", 4)])
def test_repeated_and_null_values_do_not_bring_in_node_order(directed, kernel, rank):
    star = np.zeros((5, 5))
    star[1:, 0] = 1
    links = sparse.block_diag([sparse.coo_array(star)] * 6 + [np.zeros((3, 3))]).toarray()
    features, new, outputs = torch.randn(33, 4), np.random.default_rng(0).permutation(33), []
    for order in (np.arange(33), new):
        torch.manual_seed(1)
        graph = ssnc.Graph(links[np.ix_(order, order)], directed=directed)
        outputs.append(
            ssnc.KernelAggregator(graph, 4, 2, matrix="adjacency", kernel=kernel, rank=rank)(features[order])
        )
    assert outputs[0].norm() > 0.01 and torch.allclose(outputs[0][new], outputs[1], atol=1e-5)


def test_penalties_and_sparse_input():
    model = ssnc.KernelAggregator(weighted_graph(False), 4, 3, kernel="sobolev", bandwidth=2.0)
    alpha, knots = model.alpha[0].detach().numpy(), model.basis.knots
    assert model.penalty().item() == pytest.approx(alpha @ alpha, rel=1e-5)
    assert model.penalty("hilbert").item() == pytest.approx(
        alpha @ np.exp(-2 * abs(knots[:, None] - knots)) @ alpha, rel=1e-4
    )
    features = torch.randn(30, 4).relu()
    assert torch.allclose(model(features.to_sparse()), model(features), atol=1e-5)


@pytest.mark.cuda
@pytest.mark.parametrize("kernel", KERNELS[1:])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("form", "rank"), [("dense", None), ("low_rank", 5), ("chebyshev", None)])
def test_module_on_cuda(kernel, directed, form, rank):
    model = ssnc.KernelAggregator(weighted_graph(directed), 4, 3, kernel=kernel, form=form, rank=rank)
    moved, features = copy.deepcopy(model).cuda(), torch.randn(30, 4)
    outputs = model(features), moved(features.cuda()).cpu()
    assert torch.allclose(*outputs, atol=1e-3)
    (outputs[0].square().sum() + outputs[1].square().sum()).backward()
    assert (model.alpha.grad - moved.alpha.grad.cpu()).norm() < 1e-3 * model.alpha.grad.norm()


def test_oversized_decomposition_is_refused(monkeypatch):
    monkeypatch.setattr(decomposition, "DENSE_LIMIT", 20)
    with pytest.raises(ValueError, match="Use form='chebyshev'"):
        ssnc.KernelAggregator(weighted_graph(False), 4, 3, form="dense")
