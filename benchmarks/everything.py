"""Every public feature: python benchmarks/everything.py [PART …]

Parts: classifiers block_models functions commands memory. Needs no data set. Uses a GPU if there is one.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import Rows, in_fresh_process, resident_bytes, run, timed
from scipy import sparse
from workloads import KINDS, Workload, edge_file, workload

import spectral_ssnc as ssnc

OURS = ["NodeClassifier", "KernelClassifier", "BPClassifier", "BPGCNClassifier"]


def fit_and_predict(name: str, job: Workload) -> np.ndarray:
    graph = job.graph()
    return getattr(ssnc, name)().fit(graph[job.known], job.classes[job.known]).predict(graph)


def compile_for(job: Workload) -> None:
    """Pay for the kernels of this number of classes, which is done once per machine."""
    q = len(np.unique(job.classes[job.known]))
    fit_and_predict("BPGCNClassifier", workload(4 * q, n_classes=q, labelled=1))


def classifiers() -> Rows:
    from peers import PEERS

    rows, methods = [], {name: partial(fit_and_predict, name) for name in OURS} | PEERS
    for method in methods.values():
        method(workload(200, labelled=0.5))
    for kind, n in ((kind, n) for kind in KINDS for n in (2000, 20_000)):
        compile_for(job := workload(n, **KINDS[kind], seed=1))
        for name, method in methods.items():
            found, seconds = timed(partial(method, job))
            rows.append(
                {
                    "input": kind,
                    "nodes": n,
                    "method": name,
                    "seconds": seconds,
                    "accuracy": 100 * np.mean((found == job.classes)[~job.known]),
                }
            )
            print(*rows[-1].values(), file=sys.stderr, flush=True)
    return rows


def block_models() -> Rows:
    """The automatic model beside belief propagation, on the latter's own ground."""
    rows = []
    for kind, n in ((kind, n) for kind in KINDS for n in (2000, 20_000)):
        job = workload(n, **KINDS[kind], seed=1)
        row: dict[str, Any] = {"input": kind, "nodes": n}
        for name in ("NodeClassifier", "BPClassifier"):
            row[name] = 100 * np.mean((fit_and_predict(name, job) == job.classes)[~job.known])
        rows.append(row | {"behind": row["BPClassifier"] - row["NodeClassifier"]})
    return rows


def functions() -> Rows:
    import functions

    with warnings.catch_warnings(action="ignore"):
        return functions.functions()


def _process(*command: str, status: int = 0, **environment: str) -> float:
    done, seconds = timed(lambda: subprocess.run(command, capture_output=True, env=os.environ | environment, text=True))
    if done.returncode != status:
        raise RuntimeError(done.stderr)
    return seconds


def commands() -> Rows:
    """Whole processes, from start to exit."""
    ssnc_, python = (
        partial(_process, str(Path(sys.executable).with_name("ssnc"))),
        partial(_process, sys.executable, "-c"),
    )
    files = ["edges.csv", "nodes.csv"]
    script = (
        "import spectral_ssnc as s; g, y = s.read_graph('edges.csv', 'nodes.csv', label='y'); "
        "s.write_table(s.prediction_table(s.NodeClassifier().fit(g, y), g), 'out.csv')"
    )
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        times = {
            ("ssnc --help", ""): ssnc_("--help"),
            ("a usage error", ""): ssnc_("classify", status=2),
            ("import spectral_ssnc", ""): python("import spectral_ssnc"),
            ("floor: import torch, scikit-learn, pandas and numba", ""): python(
                "import torch, sklearn.metrics, pandas, numba"
            ),
            ("ssnc demo, the first run ever", 1797): ssnc_("demo", "--folder", "a", NUMBA_CACHE_DIR="kernels"),
            ("ssnc demo", 1797): ssnc_("demo", "--folder", "b", NUMBA_CACHE_DIR="kernels"),
        }
        for n in (2000, 20_000):
            compile_for(job := workload(n, seed=1))
            ssnc.write_table(
                pd.DataFrame(np.transpose(sparse.triu(job.links).nonzero()), columns=["source", "target"]), files[0]
            )
            nodes = (
                pd.DataFrame(job.features)
                .add_prefix("x")
                .assign(y=pd.Series(job.classes, dtype="Int64").where(job.known))
            )
            ssnc.write_table(nodes.reset_index(names="id"), files[1])
            times["read, fit and write in Python", n] = python(script)
            times["ssnc classify", n] = ssnc_("classify", *files, "--label", "y")
            times["ssnc classify --report --save", n] = ssnc_(
                "classify", *files, "--label", "y", "--report", "r.html", "--save", "m.ssnc"
            )
            times["ssnc predict", n] = ssnc_("predict", "m.ssnc", *files)
            times["ssnc evaluate --model auto", n] = ssnc_("evaluate", *files, "--label", "y", "--model", "auto")
            times["ssnc generate", n] = ssnc_("generate", f"graph{n}", "--nodes", str(n))
    return [{"command": command, "nodes": n, "seconds": seconds} for (command, n), seconds in times.items()]


def one_job(name: str, n: int) -> dict[str, Any]:
    fit_and_predict(name, workload(200, n_classes=10, labelled=0.5))
    job = workload(n, degree=20, n_classes=10, labelled=0.05, width=64, seed=1)
    graph, known, classes, model = job.graph(), job.known, job.classes, getattr(ssnc, name)()
    del job
    before = resident_bytes(restart_peak=True)
    seconds = timed(lambda: model.fit(graph[known], classes[known]).predict(graph))[1]
    expected = model.memory_needed(nodes=n, edges=graph.n_edges, classes=10, labels=known.sum(), features=64)
    return {
        "method": name,
        "nodes": n,
        "edges": graph.n_edges,
        "seconds": seconds,
        "expected GB": expected / 1e9,
        "before GB": before / 1e9,
    }


def one_read(path: Path) -> dict[str, Any]:
    read = ssnc.read_graph
    before = resident_bytes(restart_peak=True)
    (graph, _), seconds = timed(lambda: read(path))
    sizes = {"nodes": len(graph), "edges": graph.n_edges}
    return {"method": "read_graph", **sizes, "seconds": seconds, "before GB": before / 1e9}


def memory() -> Rows:
    sizes = {name: (20_000, 200_000) if name == "BPGCNClassifier" else (100_000, 1_000_000) for name in OURS}
    rows = [in_fresh_process(one_job, name, n) for name in OURS for n in sizes[name]]
    with tempfile.TemporaryDirectory() as folder:
        return rows + [in_fresh_process(one_read, edge_file(m, Path(folder))) for m in (10**6, 10**7)]


if __name__ == "__main__":
    run([classifiers, block_models, functions, commands, memory], "all", sys.argv[1:])
