"""What the studies share. Each states its runs and gets their table: stored, checked or recomputed.

SSNC_STUDIES chooses: unset reads the stored table, "check" also repeats a few runs, "compute" repeats them all, and
"full" does so on the papers' whole grids. SSNC_DASK names a scheduler to run on.
"""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from IPython.display import Markdown

import spectral_ssnc as ssnc
from spectral_ssnc.evaluation.sweeps import Grid, expand_grid, sweep

MODE = os.environ.get("SSNC_STUDIES", "")
FULL = MODE == "full"
TABLES = Path(__file__).resolve().parent.parent / "studies"
SCRATCH = str(TABLES / ".scratch" / ("full" if FULL else "thinned"))  # unfinished sweeps, and decompositions


def stored(name: str) -> pd.DataFrame:
    return pd.read_csv(TABLES / f"{name}.csv")


def _compute(name: str, run: Callable[..., Any], grid: Grid) -> None:
    Path(SCRATCH).mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        if address := os.environ.get("SSNC_DASK"):
            from distributed import Client

            stack.enter_context(Client(address))
            stack.enter_context(joblib.parallel_config(backend="dask"))
        table = sweep(run, grid, store=(journal := Path(SCRATCH, f"{name}.db")))
    table.assign(version=ssnc.__version__).to_csv(TABLES / f"{name}.csv", index=False, float_format="%.5g")
    journal.unlink()


def _matching(table: pd.DataFrame, settings: dict[str, Any]) -> pd.DataFrame:
    for column, value in settings.items():
        values = table[column]
        table = table[np.isclose(values, value, rtol=1e-4) if isinstance(value, float) else values == value]
    return table


def drift(
    table: pd.DataFrame, run: Callable[..., Any], grid: Grid, where: dict, tolerances: dict[str, float]
) -> list[str]:
    """Repeat the first two runs that match `where`, and say which of their mean results differ from `table`."""
    points = expand_grid(grid)
    faults = [f"no stored row for {settings}" for settings in points if _matching(table, settings).empty]
    chosen = [settings for settings in points if where.items() <= settings.items()][:2]
    for settings in chosen:
        old, new = _matching(table, settings), sweep(run, [settings], progress=False)
        for column, tolerance in tolerances.items():
            if not abs((before := old[column].mean()) - (after := new[column].mean())) <= tolerance:
                faults.append(f"{column} was {before:.4g} and is {after:.4g} for {settings}")
    return faults if chosen else [f"no run matches {where}"]


def study(name: str, run: Callable[..., Any], grid: Grid, check: dict, within: dict[str, float]) -> pd.DataFrame:
    """The table of `run` over `grid`.

    `check` picks the runs that the tests repeat, and `within` says how far they may drift.
    Runs on a benchmark graph, which have the setting `graph`, are repeated only where SSNC_DATA is set.
    """
    if MODE in ("compute", "full"):
        _compute(name, run, grid)
    table = stored(name)
    can_check = "graph" not in table or check.get("graph") == "karate" or "SSNC_DATA" in os.environ
    if MODE == "check" and can_check and (faults := drift(table, run, grid, check, within)):
        raise AssertionError(f"studies/{name}.csv has drifted: " + "; ".join(faults[:5]))
    return table


def cost(target: str, *tables: pd.DataFrame) -> Markdown:
    """How to recompute the tables of a page, and how long that took."""
    minutes = max(round(sum(table.seconds.sum() for table in tables) / 60), 1)
    return Markdown(
        f"`make studies STUDY={target}` recomputes these results in about {minutes} minute{'s' * (minutes > 1)} "
        "on one core, or in half that time on two."
    )


def suite() -> Any:
    """The module benchmarks/suite.py, which fixes the tasks that the panel was scored on."""
    if (folder := str(TABLES.parent / "benchmarks")) not in sys.path:
        sys.path.append(folder)
    return import_module("suite")


def mean_and_spread(scores: pd.Series) -> str:
    return f"{100 * scores.mean():.1f} ± {100 * scores.std():.1f}"
