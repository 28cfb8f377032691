"""The peak memory of fits on random shapes. It measures the whole process, so it runs in one of its own."""

import ctypes
import gc
import re
from pathlib import Path

import numpy as np
from scipy import sparse

import spectral_ssnc as ssnc


def random_shape(seed, most_nodes):
    rng = np.random.default_rng(seed)

    def log_uniform(low, high):
        return int(np.exp(rng.uniform(np.log(low), np.log(high))))

    nodes = log_uniform(most_nodes // 10, most_nodes)
    kind = ["none", "dense", "sparse"][seed % 3]
    return {
        "nodes": nodes,
        "edges": nodes * log_uniform(2, 30),
        "classes": int(rng.choice([2, 3, 5])),
        "labels": log_uniform(200, nodes),
        "features": {"none": 0, "dense": log_uniform(4, 400), "sparse": log_uniform(300, 100_000)}[kind],
        "stored": nodes * log_uniform(3, 60) if kind == "sparse" else None,
    }


def random_task(nodes, edges, classes, labels, features, stored):
    """A graph in which most links and words follow the classes. Each link is written once, so it is directed."""
    rng = np.random.default_rng(0)

    def links(n_links, n_targets):
        sources = rng.integers(nodes, size=n_links)
        alike = rng.integers(n_targets // classes, size=n_links) * classes + sources % classes
        targets = np.where(rng.random(n_links) < 0.5, alike, rng.integers(n_targets, size=n_links))
        return sparse.csr_array((np.ones(n_links, bool), (sources, targets)), (nodes, n_targets))

    truth = np.arange(nodes) % classes
    values = None
    if stored:
        values = links(stored, features)
    elif features:
        values = (rng.normal(size=(nodes, features)) + rng.normal(0, 0.2, (classes, features))[truth]).astype("f4")
    return ssnc.Graph(links(edges, nodes), values), np.where(np.arange(nodes) < labels, truth, -1)


def status_bytes(name):
    return 1024 * int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def peak_bytes(job):
    """The most by which this process's resident memory grows during `job`."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = status_bytes("VmRSS")
    job()
    return status_bytes("VmHWM") - before


def measure(estimator, shape):
    classes = shape["classes"]
    estimator.fit(*random_task(600, 3000, classes, 200, 60, 2000))  # compiles the kernels, and loads the libraries
    graph, labels = random_task(**shape)
    measured = peak_bytes(lambda: estimator.fit(graph, labels))
    return shape | {"estimated": estimator.memory_needed(**shape), "measured": measured}


def measure_all(estimator, seeds, most_nodes):
    return [measure(estimator, random_shape(seed, most_nodes)) for seed in seeds]
