"""The compiled kernels under several threads, and after a fork."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch

import spectral_ssnc as ssnc
from spectral_ssnc.numerics.threads import in_threads


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def test_threads_give_the_same_bits(set_threads):
    model = ssnc.JSBM.planted(60_000, 60_000, degree=4, feature_degree=4, edge_noise=0.3, feature_noise=0.45)
    graph, _ = model.sample(0)
    set_threads(4)
    first, *others = (ssnc.belief_propagation(graph, model, max_sweeps=25, device="cpu") for _ in range(4))
    assert not first.converged and first.n_sweeps == 25
    assert all(np.array_equal(run.marginals, first.marginals) for run in others)
    assert all(run.free_energy == first.free_energy for run in others)
    set_threads(1)
    alone = ssnc.belief_propagation(graph, model, max_sweeps=25, device="cpu")
    np.testing.assert_allclose(alone.marginals, first.marginals, atol=1e-3)


def test_threads_give_the_same_gradient(set_threads):
    graph, classes = ssnc.JSBM.planted(3000, 0, 3, degree=8, edge_noise=0.2).sample(0)
    gradients = []
    for n_threads in (1, 3):
        set_threads(n_threads)
        network = ssnc.BPGCN(graph, 3, field=True)
        network(torch.tensor(np.where(np.arange(3000) < 300, classes, -1)))[:, 0].exp().sum().backward()
        gradients.append(network.link_rates.grad)
    assert (gradients[0] - gradients[1]).norm() < 1e-3 * gradients[0].norm()


def test_parts_run_at_once_and_an_error_in_one_reaches_the_caller():
    both_begun = threading.Barrier(2, timeout=60)

    def job(part):
        both_begun.wait()
        if part == 1:
            raise KeyError("in the pool")

    with pytest.raises(KeyError, match="in the pool"):
        in_threads(job, 2)


PROGRAM = """
import multiprocessing, threading
from concurrent.futures import ThreadPoolExecutor
import numpy as np, torch, spectral_ssnc as ssnc

torch.set_num_threads(2)
graph, classes = ssnc.JSBM.planted(10_000, 0, 3, degree=10, edge_noise=0.15).sample(0)

def fit(_=None):
    torch.ones(10**6).exp().sum()  # wakes PyTorch's own threads
    model = ssnc.BPGCNClassifier(depth=2, device="cpu").fit(graph[:200], classes[:200])
    return model.predict_proba(graph)

alone = fit()
print("threads", all(np.array_equal(each, alone) for each in ThreadPoolExecutor(2).map(fit, range(2))))
with multiprocessing.get_context("fork").Pool(1) as pool:
    print("fork", np.allclose(pool.apply_async(fit).get(120), alone, atol=0.01))

def after_main():
    threading.main_thread().join()
    print("after the main thread", np.array_equal(fit(), alone))

threading.Thread(target=after_main).start()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_fits_in_two_threads_in_a_forked_child_and_after_the_main_thread():
    environment = os.environ | {"NUMBA_THREADING_LAYER": "workqueue"}
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM], capture_output=True, text=True, timeout=600, env=environment
    )
    assert result.stdout.splitlines() == ["threads True", "fork True", "after the main thread True"], result.stderr
