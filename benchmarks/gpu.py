"""A GPU beside the CPU of the same machine: python benchmarks/gpu.py [crossover] [sweep] [million]

Every time is of a fresh graph, after a small job of the same kind has loaded the libraries and compiled the kernels.
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from block_model import started, sweep_seconds
from common import Rows, run, timed
from synthetic import planted, task
from workloads import Workload, workload

import spectral_ssnc as ssnc

DEVICES = ("cpu", "cuda")
CLASSIFIERS = ("NodeClassifier", "KernelClassifier", "BPClassifier", "BPGCNClassifier")
SIZES = (2000, 8000, 32_000, 128_000)
WARM_UP_NODES = 1000


def fit_and_score(name: str, job: Workload, device: str) -> tuple[float, float]:
    """The accuracy on the unlabelled nodes, and the seconds to fit and predict."""
    graph = job.graph()
    model = getattr(ssnc, name)(device=device)
    predicted, seconds = timed(lambda: model.fit(graph[job.known], job.classes[job.known]).predict(graph))
    return 100 * np.mean((predicted == job.classes)[~job.known]), seconds


def on_both(measure: Callable[[str], tuple[float, float]]) -> dict[str, float]:
    (cpu_accuracy, cpu_seconds), (gpu_accuracy, gpu_seconds) = map(measure, DEVICES)
    return {
        "CPU seconds": cpu_seconds,
        "GPU seconds": gpu_seconds,
        "times faster": cpu_seconds / gpu_seconds,
        "CPU accuracy": cpu_accuracy,
        "GPU accuracy": gpu_accuracy,
    }


def crossover() -> Rows:
    """The plain input of workloads.py. `work` is the figure by which the default device is chosen."""
    rows = []
    for name in CLASSIFIERS:
        on_both(partial(fit_and_score, name, workload(WARM_UP_NODES)))
        for n in SIZES:
            job = workload(n, seed=1)
            work = (n + job.links.nnz // 2) * (job.classes.max() + 1) + job.features.size
            rows.append({"model": name, "nodes": n, "work": work} | on_both(partial(fit_and_score, name, job)))
            print(rows[-1], flush=True)
    return rows


def sweep() -> Rows:
    """One damped sweep of belief propagation, with its field and its test of convergence."""
    rows = []
    for q in (2, 5):
        model = planted((4, 4, 0.1, 0.2), 833_000, q)
        graph, _, labels = task(model, 0)
        ours, plain = (
            1e3 * sweep_seconds(started(graph, model, labels, plain, "cuda"), model) for plain in (False, True)
        )
        messages = graph.adjacency.nnz + 2 * graph.features.nnz
        rows.append({"q": q, "messages": messages, "ms": ours, "PyTorch sweep, ms": plain, "ratio": plain / ours})
    return rows


def million() -> Rows:
    """Ten million edges with heavy-tailed degrees, 64 features, ten classes and 5 % of the labels."""
    kind = {"degree": 20, "n_classes": 10, "labelled": 0.05, "width": 64, "tail": 1.5}
    fit_and_score("NodeClassifier", workload(300_000, **kind), "cuda")
    torch.cuda.reset_peak_memory_stats()
    row = on_both(partial(fit_and_score, "NodeClassifier", workload(10**6, **kind, seed=1)))
    return [row | {"GPU GB": torch.cuda.max_memory_allocated() / 1e9}]


if __name__ == "__main__":
    if not torch.cuda.is_available():
        raise SystemExit("This benchmark needs a CUDA device.")
    run([crossover, sweep, million], "gpu", sys.argv[1:])
