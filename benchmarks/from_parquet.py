"""From Parquet files to predictions: python benchmarks/from_parquet.py [--nodes N …] [--folder FOLDER]

Times `ssnc classify` as a whole process. Ten million nodes take 3 GB of disk. Files in FOLDER are kept, and used again.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from common import Rows, in_fresh_process, run, timed
from pyarrow import parquet

SIZES = [10**6, 10**7]
DEGREE = 20
N_CLASSES = 10
LABELLED = 0.05
WIDTH = 32
TAIL = 1.5  # the exponent of the Pareto law of the nodes' weights
TICKETS = 4  # per unit of weight; a node's are rounded down
ID_FACTOR = 679_535_556_991  # odd, so that it permutes the numbers below a power of two
ID_SPAN = 2**40
BLOCK = 2**20  # rows
WARM_UP_NODES = 200_000  # enough to compile every kernel that the large graphs use


def node_ids(positions: np.ndarray) -> np.ndarray:
    """Numbers of up to 13 digits, in no order."""
    return ((positions.astype(np.uint64) + 1) * ID_FACTOR % ID_SPAN).astype(np.int64)


def _blocks(n_rows: int) -> Iterator[slice]:
    return (slice(start, min(start + BLOCK, n_rows)) for start in range(0, n_rows, BLOCK))


def _write(tables: Iterator[pa.Table], file: Path) -> None:
    first = next(tables)
    with parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _pairs(classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Distinct pairs i < j as i n + j, in no order. Ends are drawn by weight, and half of the pairs within a class."""
    n = len(classes)
    by_class = np.argsort(classes, kind="stable").astype(np.int32)
    tickets = by_class.repeat((TICKETS * (rng.pareto(TAIL, n) + 1)).astype(int))
    starts = np.append(0, np.bincount(classes[tickets]).cumsum())
    pairs = np.empty(n * DEGREE // 2, np.int64)
    for rows in _blocks(len(pairs)):
        first, second = rng.integers(len(tickets), size=(2, rows.stop - rows.start))
        own = starts.searchsorted(first[::2], side="right") - 1
        second[::2] = rng.integers(starts[own], starts[own + 1])
        ends = tickets[np.stack([first, second])].astype(np.int64)
        pairs[rows] = ends.min(axis=0) * n + ends.max(axis=0)
    pairs.sort()
    is_new = np.append(True, pairs[1:] != pairs[:-1])
    is_loop = pairs % (n + 1) == 0
    pairs = pairs[is_new & ~is_loop]
    rng.shuffle(pairs)
    return pairs


def _edge_tables(classes: np.ndarray, rng: np.random.Generator) -> Iterator[pa.Table]:
    pairs = _pairs(classes, rng)
    for rows in _blocks(len(pairs)):
        ends = node_ids(np.array(np.divmod(pairs[rows], len(classes))))
        ends[:, ::2] = ends[::-1, ::2]  # either end may come first
        yield pa.table({"source": ends[0], "target": ends[1], "directed": np.zeros(ends.shape[1], bool)})


def _node_tables(classes: np.ndarray, rng: np.random.Generator) -> Iterator[pa.Table]:
    means = rng.standard_normal((WIDTH, N_CLASSES), np.float32) * (1.3 / WIDTH) ** 0.5
    for rows in _blocks(len(classes)):
        features = rng.standard_normal((WIDTH, rows.stop - rows.start), np.float32) + means[:, classes[rows]]
        columns = {f"x{number}": column for number, column in enumerate(features)}
        yield pa.table({"id": node_ids(np.arange(rows.start, rows.stop)), **columns})


def generate(n: int, folder: Path) -> dict[str, Any]:
    """Write the files of a block model like that of `workloads.workload`. The truth comes last."""
    rng = np.random.default_rng(1)
    classes = rng.permutation(np.arange(n) % N_CLASSES).astype(np.int8)
    folder.mkdir(parents=True, exist_ok=True)
    _write(_edge_tables(classes, rng), folder / "edges.parquet")
    _write(_node_tables(classes, rng), folder / "nodes.parquet")
    truth = pa.table({"id": node_ids(np.arange(n)), "label": classes})
    parquet.write_table(truth.filter(rng.random(n) < LABELLED), folder / "labels.parquet")
    parquet.write_table(truth, folder / "truth.parquet")
    return {}


def _classify(folder: Path) -> dict[str, Any]:
    """Run the command in `folder`, and measure that process."""
    command = [str(Path(sys.executable).with_name("ssnc")), "classify", "edges.parquet", "nodes.parquet"]
    command += ["--labels", "labels.parquet", "--output", "predictions.parquet"]
    (_, status, usage), seconds = timed(lambda: os.wait4(subprocess.Popen(command, cwd=folder).pid, 0))
    if status:
        raise RuntimeError(f"ssnc classify ended with the status {os.waitstatus_to_exitcode(status)}.")
    return {"seconds": seconds, "CPU seconds": usage.ru_utime + usage.ru_stime, "peak GB": 1024 * usage.ru_maxrss / 1e9}


def _grade(folder: Path) -> dict[str, Any]:
    found = pd.read_parquet(folder / "predictions.parquet", columns=["id", "label", "given"])
    found = found[~found.given]
    truth = pd.read_parquet(folder / "truth.parquet").set_index("id").label
    is_right = truth.loc[found.id.astype("int64[pyarrow]")].to_numpy() == found.label.astype("int8[pyarrow]").to_numpy()
    return {"accuracy": 100 * is_right.mean()}


def measure(n: int, root: Path) -> dict[str, Any]:
    """The row for `n` nodes. This process stays small, since a child's peak memory starts from its parent's."""
    folder = root / str(n)
    if not (folder / "truth.parquet").exists():
        in_fresh_process(generate, n, folder)
    sizes = {"nodes": n, "edges": parquet.read_metadata(folder / "edges.parquet").num_rows, "features": WIDTH}
    return sizes | _classify(folder) | {"accuracy": in_fresh_process(_grade, folder)["accuracy"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--folder", type=Path)
    given = parser.parse_args()

    def scale() -> Rows:
        with tempfile.TemporaryDirectory() as temporary:
            root = given.folder or Path(temporary)
            measure(WARM_UP_NODES, root)
            return [measure(n, root) for n in given.nodes]

    run([scale], "parquet", [])


if __name__ == "__main__":
    main()
