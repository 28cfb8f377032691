"""Each public function beside its peer or its floor. Used by everything.py."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
import torch
from block_model import started
from common import timed
from scipy import sparse
from scipy.sparse.linalg import eigsh
from sknetwork.data import block_model
from synthetic import planted, task
from workloads import edge_file, workload

import spectral_ssnc as ssnc
from spectral_ssnc.blockmodel.propagation import settle
from spectral_ssnc.evaluation.geometric import import_pyg
from spectral_ssnc.spectral.decomposition import decompose, decompose_randomised

stochastic_blockmodel_graph = import_pyg().utils.stochastic_blockmodel_graph
Job = Callable[[], Any]


class Race(NamedTuple):
    what: str
    size: str
    ours: Job
    others: dict[str, Job]


def seconds(job: Job) -> float:
    """The best of three runs, or of two if they are slow. The first may include compiling."""
    times = [timed(job)[1], timed(job)[1]]
    return min(times) if times[1] > 0.5 else min(*times, timed(job)[1])


def indexed(edges: pd.DataFrame) -> sparse.csr_array:
    codes, ids = pd.factorize(pd.concat([edges.source, edges.target]))
    return sparse.csr_array((np.ones(len(edges), np.float32), tuple(codes.reshape(2, -1))), (len(ids),) * 2)


def reading(m: int, folder: Path) -> Iterator[Race]:
    size, path = f"{m:,} edges", edge_file(m, folder)
    others = {
        "pandas.read_csv alone": lambda: pd.read_csv(path),
        "read_csv, factorize, csr_array": lambda: indexed(pd.read_csv(path)),
    }
    yield Race("read_graph", size, lambda: ssnc.read_graph(path), others)


def building(m: int, folder: Path) -> Iterator[Race]:
    job, size = workload(m // 4), f"{m:,} edges"
    edges = pd.DataFrame(dict(zip(("source", "target"), sparse.triu(job.links).nonzero(), strict=True)))
    yield Race(
        "Graph.from_edges", size, lambda: ssnc.Graph.from_edges(edges), {"factorize, csr_array": lambda: indexed(edges)}
    )
    yield Race(
        "Graph",
        size,
        job.graph,
        {"floor: copy, and test for symmetry": lambda: (job.features.copy(), job.links.copy() != job.links.T)},
    )
    network = nx.from_scipy_sparse_array(job.links[: m // 16, : m // 16])
    peer = {"networkx.to_scipy_sparse_array": lambda: nx.to_scipy_sparse_array(network)}
    yield Race(
        "Graph.from_networkx", f"{network.number_of_edges():,} edges", lambda: ssnc.Graph.from_networkx(network), peer
    )


def sampling(n: int, folder: Path) -> Iterator[Race]:
    model = ssnc.JSBM.planted(n, 0, 4, degree=8, edge_noise=0.2)
    sizes, rates = [n // 4] * 4, model.affinity / n
    others = {
        "networkx.stochastic_block_model": lambda: nx.stochastic_block_model(sizes, rates, seed=0),
        "scikit-network's block_model": lambda: block_model(sizes, rates[0, 0], rates[0, 1], seed=0),
        "PyG's stochastic_blockmodel_graph": lambda: stochastic_blockmodel_graph(sizes, rates),
    }
    yield Race("JSBM.sample", f"{n:,} nodes", lambda: model.sample(0), others)


def inference(n: int, folder: Path) -> Iterator[Race]:
    graph, _, labels = task(model := planted((6, 5, 0.2, 0.25), n, 4), 0, 0.03)

    def propagate() -> Any:
        return ssnc.belief_propagation(graph, model, labels)

    size = f"{n:,} nodes"
    yield Race(
        "belief_propagation",
        size,
        propagate,
        {"the same in plain PyTorch": lambda: settle(started(graph, model, labels, True), model)},
    )
    yield Race(
        "learn_jsbm (EM)",
        size,
        lambda: ssnc.learn_jsbm(graph, labels),
        {"floor: BP with the true parameters": propagate},
    )
    sampled = {"floor: sample such a graph, and BP": lambda: (model.sample(0), propagate())}
    yield Race("optimal_accuracy", f"{n:,} samples", lambda: model.optimal_accuracy(0.03, population=n), sampled)


def decomposing(n: int, folder: Path) -> Iterator[Race]:
    matrix, cpu = ssnc.graph_matrix(workload(n, tail=1.5).graph(), "adjacency"), torch.device("cpu")
    tensor = torch.sparse_csr_tensor(matrix.indptr, matrix.indices, matrix.data.astype(np.float32), matrix.shape)
    others = {
        "scipy's eigsh": lambda: eigsh(matrix, 64, tol=1e-3),
        "torch.svd_lowrank": lambda: torch.svd_lowrank(tensor, 90, 6),
    }
    yield Race(
        "64 components", f"{n:,} nodes", lambda: decompose_randomised(matrix, True, 64, np.arange(n), cpu), others
    )
    if n <= 3000:
        dense = torch.tensor(matrix.toarray())
        yield Race(
            "all components",
            f"{n:,} nodes",
            lambda: decompose(matrix, True, None, cpu),
            {"torch.linalg.eigh": lambda: torch.linalg.eigh(dense)},
        )


def results(n: int, folder: Path) -> Iterator[Race]:
    job, size, path = workload(n), f"{n:,} nodes", folder / "model"
    graph = ssnc.Graph(job.links, job.features, [f"n{i}" for i in range(n)])

    def fit() -> Any:
        return ssnc.NodeClassifier().fit(graph[job.known], job.classes[job.known])

    model = fit()
    (pickled := folder / "pickle").write_bytes(pickle.dumps(model))
    yield Race("save", size, lambda: model.save(path), {"pickle": lambda: pickled.write_bytes(pickle.dumps(model))})
    yield Race("load", size, lambda: ssnc.load(path), {"pickle": lambda: pickle.loads(pickled.read_bytes())})
    table = ssnc.prediction_table(model, graph)
    yield Race(
        "write_table",
        size,
        lambda: ssnc.write_table(table, folder / "a.csv"),
        {"pandas' to_csv": lambda: table.to_csv(folder / "b.csv")},
    )
    grown = ssnc.Graph(job.links[1:][:, 1:], job.features[1:], graph.ids[1:])
    yield Race("predict on a changed graph", size, lambda: model.predict(grown), {"floor: a new fit": fit})
    yield Race(
        "assess and write_report",
        size,
        lambda: ssnc.write_report(ssnc.assess(model, graph), folder / "a.html"),
        {"floor: a new fit": fit},
    )


SIZES = {
    reading: (10**5, 10**7),
    building: (10**5, 10**6),
    sampling: (500, 5000),
    inference: (5000, 50_000),
    decomposing: (3000, 30_000),
    results: (2000, 20_000),
}


def functions() -> list[dict[str, Any]]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for race in (race for races, sizes in SIZES.items() for size in sizes for race in races(size, Path(folder))):
            ours = seconds(race.ours)
            for name, job in race.others.items():
                theirs = timed(job)[1]
                theirs = theirs if theirs > 1 else seconds(job)
                rows.append(
                    {
                        "function": race.what,
                        "size": race.size,
                        "seconds": ours,
                        "beside": name,
                        "its seconds": theirs,
                        "ratio": theirs / ours,
                    }
                )
    return sorted(rows, key=lambda row: [each["function"] for each in rows].index(row["function"]))
