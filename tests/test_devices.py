"""Which device a job takes, and that the caller's settings change no result."""

from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from conftest import make_blocks
from pretend_gpu import pretend_gpu
from scipy import sparse

import spectral_ssnc as ssnc
from spectral_ssnc import evaluation
from spectral_ssnc.numerics import devices, products
from spectral_ssnc.numerics.devices import LEAST_GPU_WORK, choose_device
from spectral_ssnc.spectral import decomposition

LINKS, WORDS, CLASSES = make_blocks(120)
KNOWN = np.where(np.arange(120) < 40, CLASSES, -1)
TRAIN, VALIDATION, TEST = np.split(np.arange(120), [40, 80])
MODEL = ssnc.JSBM.planted(120, 60, 3, degree=9, feature_degree=5, edge_noise=0.1, feature_noise=0.3)

without_a_real_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="pretends that there is a GPU")


def fitted(estimator, graph):
    table = pd.DataFrame(graph.features.toarray()[:, :9] + np.random.default_rng(0).normal(size=(120, 9)))
    graph = ssnc.Graph(graph.adjacency, table.assign(town=np.array(["Ayr", "Ely"])[np.arange(120) % 2]))
    return estimator.fit(graph, KNOWN).predict_proba(graph)


def protocol(graph):
    trials = ssnc.trial_grid(model=["kernel", "aggregated_linear", "mlp2"], penalty=["hilbert"], weight_decay=[0.1])
    return ssnc.run_protocol(graph, CLASSES, [(TRAIN, VALIDATION, TEST)], trials, epochs=20)[["validation", "test"]]


def trained_network(graph):
    network = ssnc.BPGCN(graph, 3, field=True).to("cpu", torch.float32)
    return ssnc.train_bpgcn(network, CLASSES, TRAIN, VALIDATION, epochs=5).numpy()


CALLS = {
    "BPClassifier": partial(fitted, ssnc.BPClassifier()),
    "BPGCNClassifier": partial(fitted, ssnc.BPGCNClassifier(depth=2, features="prior")),
    "KernelClassifier": partial(fitted, ssnc.KernelClassifier(form="chebyshev", kernel="sobolev", matrix="adjacency")),
    "low rank": partial(fitted, ssnc.KernelClassifier(form="low_rank", rank=80, kernel="gaussian", matrix="adjacency")),
    "belief_propagation": lambda graph: ssnc.belief_propagation(graph, MODEL, KNOWN).marginals,
    "learn_jsbm": lambda graph: ssnc.learn_jsbm(graph, KNOWN).beliefs.marginals,
    "run_protocol": protocol,
    "train_bpgcn": trained_network,
}


@contextmanager
def double_precision():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@contextmanager
def gpu_by_default():
    with pretend_gpu(), torch.device("cuda"):
        yield


SETTINGS = {
    "pandas output": partial(sklearn.config_context, transform_output="pandas"),
    "float64": double_precision,
    "cuda": gpu_by_default,
    "inference_mode": torch.inference_mode,
    "no_grad": torch.no_grad,
    "autocast": partial(torch.autocast, "cpu"),
}


@pytest.fixture(scope="module", params=CALLS)
def call_and_result(request):
    call = CALLS[request.param]
    return call, call(ssnc.Graph(LINKS, WORDS))


@pytest.mark.parametrize("setting", SETTINGS)
def test_the_callers_settings_change_no_result(call_and_result, setting):
    call, expected = call_and_result
    with SETTINGS[setting]():
        found = call(ssnc.Graph(LINKS, WORDS))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_baseline_learns_under_any_setting(setting):
    graph = ssnc.Graph(LINKS, WORDS)
    with SETTINGS[setting]():
        model = evaluation.GCNClassifier(weight_decays=[5e-4], max_epochs=20).fit(graph, KNOWN)
        assert model.score(graph, CLASSES) > 0.9


@pytest.mark.parametrize("setting", [double_precision, gpu_by_default])
def test_modules_follow_the_defaults_of_pytorch(setting):
    graph = ssnc.Graph(LINKS, WORDS)
    with setting():
        features = torch.randn(120, 4)
        output = ssnc.BPGCN(graph, 3, field=True)(prior=ssnc.KernelAggregator(graph, 4, 3)(features).softmax(dim=1))
        assert output.dtype == features.dtype and output.device == features.device and output.isfinite().all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_network_trains_after_a_call_in_inference_mode(dtype):
    network = ssnc.BPGCN(ssnc.Graph(LINKS, WORDS), 3, field=True).to(dtype)
    with torch.inference_mode():
        network(torch.tensor(KNOWN))
    network(torch.tensor(KNOWN))[:, 0].sum().backward()
    assert network.link_rates.grad.any()


def with_another_signature(*arguments):
    raise RuntimeError("expected at most 5 arguments")


@pytest.mark.parametrize("kernel", [None, with_another_signature, lambda left, right, *_: -left @ right.T])
def test_products_do_without_a_missing_or_changed_private_kernel(monkeypatch, kernel):
    operators = type("Operators", (), {"_linear_pointwise": staticmethod(kernel)} if kernel else {})
    monkeypatch.setattr(torch.ops, "mkldnn", operators)
    monkeypatch.setattr(products, "_onednn_works", products._onednn_works.__wrapped__)
    left, right = np.random.default_rng(0).random((2, 200, 200), np.float32)
    np.testing.assert_allclose(products.multiply(torch.tensor(left), torch.tensor(right)), left @ right, rtol=1e-5)


@without_a_real_gpu
def test_the_pretend_gpu_refuses_what_cuda_refuses():
    with pretend_gpu():
        there, here = torch.ones(2, device="cuda"), torch.ones(2)
        for refused in (lambda: there[:1] + here, lambda: np.asarray(there * 2), lambda: here[there.long()]):
            with pytest.raises((RuntimeError, TypeError), match="cuda:0"):
                refused()
        assert (there.cpu() + here).numpy().tolist() == [2, 2]


@without_a_real_gpu
def test_the_default_is_a_gpu_only_for_a_large_job_that_fits():
    with pretend_gpu(free_bytes=10**9):
        assert choose_device(None, LEAST_GPU_WORK, n_bytes=10**7).type == "cuda"
        assert choose_device(None, LEAST_GPU_WORK - 1, n_bytes=10**7).type == "cpu"
        assert choose_device(None, LEAST_GPU_WORK, n_bytes=10**9).type == "cpu"
        assert choose_device("cuda", work=1, n_bytes=10**12).type == "cuda"


@without_a_real_gpu
def test_a_gpu_without_kernels_is_not_used(monkeypatch):
    def no_kernel(*arguments, **options):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch, "ones", no_kernel)
    with pretend_gpu():
        assert choose_device(None).type == "cpu"
        with pytest.raises(ValueError, match="not available"):
            choose_device("cuda")


@without_a_real_gpu
@pytest.mark.parametrize("name", ["BPClassifier", "low rank", "belief_propagation", "learn_jsbm", "run_protocol"])
def test_small_jobs_stay_on_the_cpu_and_large_ones_leave(monkeypatch, name):
    with pretend_gpu() as gpu:
        CALLS[name](ssnc.Graph(LINKS, WORDS))
        assert gpu.n_calls == 0
        monkeypatch.setattr(devices, "LEAST_GPU_WORK", 100)
        CALLS[name](ssnc.Graph(LINKS, WORDS))
        assert gpu.n_calls > 100


@pytest.mark.cuda
def test_labels_and_priors_may_be_on_another_device():
    labels = torch.tensor(CLASSES, device="cuda")
    assert ssnc.overlap(labels, (labels + 1) % 3) == 1
    for draw in (ssnc.stratified_splits, ssnc.balanced_splits):
        assert np.array_equal(draw(labels)[0].test, draw(CLASSES)[0].test)
    graph = ssnc.Graph(LINKS, WORDS)
    prior = torch.tensor(np.eye(3)[CLASSES] * 0.4 + 0.2)
    outputs = [
        ssnc.train_bpgcn(ssnc.BPGCN(graph, 3).to(device), labels, TRAIN, VALIDATION, prior, epochs=2).cpu().exp()
        for device in ("cpu", "cuda")
    ]
    assert torch.allclose(*outputs, atol=1e-3)


@pytest.mark.cuda
def test_a_baseline_learns_on_cuda():
    graph = ssnc.Graph(LINKS, WORDS)
    model = evaluation.GCNClassifier(weight_decays=[5e-4], max_epochs=20, device="cuda").fit(graph, KNOWN)
    assert model.score(graph, CLASSES) > 0.9


def test_many_components_are_decomposed_in_bounded_batches(monkeypatch):
    weights = np.random.default_rng(0).uniform(1, 2, (25, 2))
    paths = [[[0, a, 0], [a, 0, b], [0, b, 0]] for a, b in weights]  # with the eigenvalues 0 and ±√(a² + b²)
    sizes, eigh = [], torch.linalg.eigh
    monkeypatch.setattr(decomposition, "BATCH_MATRICES", 10)
    monkeypatch.setattr(torch.linalg, "eigh", lambda batch: sizes.append(len(batch)) or eigh(batch))
    matrix = sparse.csr_array(sparse.block_diag([sparse.coo_array(path) for path in paths]))
    parts = decomposition.decompose(matrix, True, None, torch.device("cpu"))
    assert sizes == [10, 10, 5]
    np.testing.assert_allclose(parts.knots[-25:], np.sort(np.hypot(*weights.T)))
    vectors = parts.left.numpy()
    np.testing.assert_allclose(vectors * parts.knots[parts.knot_of] @ vectors.T, matrix.toarray(), atol=1e-12)
