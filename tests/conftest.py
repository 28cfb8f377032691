import os
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from hypothesis import Phase, settings
from pretend_gpu import pretend_gpu
from scipy import sparse

import spectral_ssnc as ssnc
from spectral_ssnc.evaluation.geometric import import_pyg

HAS_GPU = torch.cuda.is_available()
if not HAS_GPU:
    os.environ["TRITON_INTERPRET"] = "1"  # before anything imports Triton
import_pyg()  # from here on, tests and examples can import its modules as usual

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, phases=[Phase.explicit, Phase.generate]
)
settings.load_profile("seeded")


def pytest_report_header():
    return f"cuda tests: on {torch.cuda.get_device_name() if HAS_GPU else 'a pretend device'}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    with pretend_gpu() if item.get_closest_marker("cuda") and not HAS_GPU else nullcontext():
        return (yield)


def pytest_runtest_setup(item):
    if item.get_closest_marker("data") and not os.environ.get("SSNC_DATA"):
        pytest.skip("needs the benchmark graphs: set SSNC_DATA to their folder")


def make_blocks(n=240, *, directed=False, within=8.0, across=0.7, seed=0):
    """Links, 60 binary features and three classes, with signal in both links and features."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % 3)
    links = rng.random((n, n)) < np.where(y[:, None] == y, within, across) * 3 / n
    np.fill_diagonal(links, False)
    if not directed:
        links = np.triu(links) | np.triu(links).T
    words = rng.random((n, 60)) < np.where(y[:, None] == np.arange(60) % 3, 0.16, 0.05)
    return sparse.csr_array(links), sparse.csr_array(words), y


@pytest.fixture(scope="session")
def blocks():
    return make_blocks


@pytest.fixture(scope="session")
def task():
    """A graph with ids, its classes by name, and a mask of the labelled quarter."""
    links, words, y = make_blocks()
    graph = ssnc.Graph(links, words, ids=[f"n{i}" for i in range(len(y))])
    return graph, np.array(["ant", "bee", "cat"], object)[y], np.arange(len(y)) % 4 == 0
