"""The Triton kernels against PyTorch's engine in double precision. Without a GPU they run in Triton's interpreter."""

import sys
from importlib.util import find_spec

import numpy as np
import pytest
import torch

import spectral_ssnc as ssnc
from spectral_ssnc.blockmodel.engine import TensorEngine
from spectral_ssnc.blockmodel.gpu_engine import FusedEngine, kernels_agree
from spectral_ssnc.blockmodel.layers import Unrolled
from spectral_ssnc.blockmodel.propagation import class_numbers, start, structure_for, sweeper

pytestmark = [pytest.mark.skipif(find_spec("triton") is None, reason="needs Triton")]
CPU = torch.device("cpu")
DEVICE = torch.device("cuda") if torch.cuda.is_available() else CPU
if DEVICE != CPU:
    pytestmark.append(pytest.mark.cuda)
N_NODES = 300
# Classes, groups of features, and whether links are directed. 40 classes are too many for the kernels.
CASES = [(2, 2, False), (3, 2, True), (5, 0, False), (2, 6, False), (16, 3, True), (20, 0, False), (40, 0, False)]


def random_model(q, groups, directed, seed):
    rng = np.random.default_rng(seed)
    affinity = rng.uniform(0.5, 6, (q, q))
    features = (40, rng.dirichlet([9] * groups), rng.uniform(0.5, 4, (q, groups))) if groups else ()
    affinity = affinity if directed else (affinity + affinity.T) / 2
    return ssnc.JSBM(N_NODES, rng.dirichlet([9] * q), affinity, *features, directed=directed)


def both_engines(model, degree_corrected):
    graph, classes = model.sample(random_state=0)
    structure = structure_for(graph, model, degree_corrected)
    return graph, classes, (FusedEngine(structure, DEVICE), TensorEngine(structure, CPU, torch.float64))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_sweeps_are_those_of_pytorch(case):
    """The model changes on the way, as it does in EM, and the engine is started twice."""
    model, later = (random_model(*case, seed) for seed in range(2))
    graph, classes, engines = both_engines(model, degree_corrected=case[0] % 2 == 1)
    for n_labels in (30, 60):
        labels = class_numbers(graph, np.where(np.arange(N_NODES) < n_labels, classes, -1), model.n_classes)
        for engine in engines:
            start(engine, model, labels, None)
        for current, collect in ((model, False), (model, True), (later, False), (later, True)):
            found, expected = (sweeper(engine, current)(collect) for engine in engines)
            for part, reference in zip(found, expected, strict=True):
                np.testing.assert_allclose(part, reference, rtol=2e-4, atol=1e-3)
            np.testing.assert_allclose(engines[0].marginals(), engines[1].marginals(), atol=1e-5)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_layers_have_the_gradients_of_autograd(case):
    model = random_model(*case, seed=0)
    _, _, engines = both_engines(model, degree_corrected=False)
    rng = np.random.default_rng(0)
    first = rng.dirichlet([1] * model.n_classes, N_NODES)
    given = model.affinity, model.feature_affinity, rng.normal(size=first.shape), first
    results = []
    for engine in engines:
        layers = Unrolled(engine.structure, same_both_ways=model.n_classes == 3)
        layers.engine = lambda device, dtype, engine=engine: engine
        inputs = [torch.tensor(part).to(engine.weights).requires_grad_() for part in given]
        log_marginals = layers(*inputs, depth=3, field=True)
        results.append([log_marginals, *torch.autograd.grad(log_marginals[:, 0].sum(), inputs)])
    for found, expected in zip(*results, strict=True):
        assert (found.cpu() - expected).norm() <= 1e-3 * expected.norm()


def test_the_trial_passes_and_notices_kernels_that_fail_or_err(monkeypatch):
    assert kernels_agree(DEVICE)
    monkeypatch.setattr("spectral_ssnc.blockmodel.gpu_engine.next_step", lambda *_: 0.4)
    assert not kernels_agree(DEVICE)
    monkeypatch.setitem(sys.modules, "spectral_ssnc.blockmodel.gpu_sweeps", None)
    assert not kernels_agree(DEVICE)
