"""What the benchmarks share: a stopwatch, a fresh process for measuring memory, and the printed table."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
import torch

Rows = list[dict[str, Any]]
RESULTS = Path(__file__).parent / "results"


def timed[T](job: Callable[[], T]) -> tuple[T, float]:
    """The result of `job` and its seconds, including any work that it left on a GPU."""
    start = time.perf_counter()
    result = job()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return result, time.perf_counter() - start


def resident_bytes(restart_peak: bool = False) -> int:
    """The most memory that this process has held, since it started or since the peak was last restarted."""
    if restart_peak:
        Path("/proc/self/clear_refs").write_text("5")
    return 1024 * int(
        Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    )  # getrusage counts the parent


def _with_peak(job: Callable[..., dict[str, Any]], *args: Any) -> dict[str, Any]:
    return job(*args) | {"peak GB": resident_bytes() / 1e9}


def in_fresh_process(job: Callable[..., dict[str, Any]], *args: Any) -> dict[str, Any]:
    """The row that `job` returns, with the peak memory of a whole process that did nothing else (Linux)."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, job, *args).result()


def report(name: str, rows: Rows) -> None:
    """Print `rows`, and store them as the table that the site shows."""
    table = pd.DataFrame(rows)
    print(f"\n{name}\n{table.round(3).to_string(index=False)}", flush=True)
    RESULTS.mkdir(exist_ok=True)
    table.to_csv(RESULTS / f"{name}.csv", index=False, float_format="%.4g")


def run(jobs: list[Callable[[], Rows]], prefix: str, names: list[str]) -> None:
    """Run the named parts of a benchmark, or all of them."""
    parts = {job.__name__: job for job in jobs}
    if unknown := set(names) - set(parts):
        raise SystemExit(f"Unknown part {unknown.pop()!r}. Choose among: {', '.join(parts)}.")
    for name in names or parts:
        suffix = "_cuda" if torch.cuda.is_available() else ""
        report(f"{prefix}_{name}{suffix}", parts[name]())
