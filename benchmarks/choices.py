"""Choices of design, made without the graph that they are scored on: python benchmarks/choices.py [scores] [left_out]

`scores` runs each candidate on every split of the 26 tasks. `left_out` reads that table. For each family of graphs it
takes the candidate that is best on the other families, and scores it on that family. Needs the benchmark graphs.
"""

import sys
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import suite
from common import RESULTS, Rows, run

import spectral_ssnc as ssnc
from spectral_ssnc.auto import layout, members
from spectral_ssnc.auto.learned_filter import LearnedFilter
from spectral_ssnc.auto.learners import KernelRidge
from spectral_ssnc.auto.mean_field import MeanField
from spectral_ssnc.auto.node_views import DegreeProfile, Degrees, WordStatistics
from spectral_ssnc.auto.telling_words import TellingWords
from spectral_ssnc.auto.trees import BoostedTrees

# Graphs of one origin are left out together.
FAMILIES = {"chameleon": "Wikipedia", "squirrel": "Wikipedia"} | dict.fromkeys(
    ["cornell", "texas", "wisconsin"], "WebKB"
)


def without(kind: type) -> list[Any]:
    return [view for view in ssnc.DEFAULT_VIEWS if not isinstance(view, kind)]


# For each: the views, and the module constants to replace.
CANDIDATES = {
    "defaults": (None, []),
    "no word statistics": (without(WordStatistics), []),
    "plain degrees": ([*without(DegreeProfile), Degrees()], []),
    "no mean field, no learned filter": (without(MeanField | LearnedFilter), []),
    "no telling words": (None, [(members, "LEARNERS", (KernelRidge(), BoostedTrees()))]),
    "100 telling words": (None, [(members, "LEARNERS", (KernelRidge(), BoostedTrees(), TellingWords(n_words=100)))]),
    "256 directions": (None, [(layout, "MOST_DIRECTIONS", 256)]),
}


def family_of(task: str) -> str:
    graph = task.split("/")[0].removesuffix("_filtered")
    return FAMILIES.get(graph, graph)


def _score(job: suite.Split, graph: ssnc.Graph, y: np.ndarray, candidate: str) -> float:
    views, constants = CANDIDATES[candidate]
    given = job.train | job.val
    with ExitStack() as stack:
        for constant in constants:
            stack.enter_context(patch.object(*constant))
        model = ssnc.NodeClassifier(views=views, device="cpu").fit(graph[given], y[given])
    proba = np.zeros((len(y), y.max() + 1))
    proba[:, model.classes_] = model.predict_proba(graph)
    return 100 * suite.score(job.task, y[job.test], proba[job.test])


def scores() -> Rows:
    rows = []
    for job in suite.tasks():
        adjacency, features, y, _ = suite.load(job.dataset)
        graph = ssnc.Graph(adjacency, features)
        rows.append({"task": job.task} | {name: _score(job, graph, y, name) for name in CANDIDATES})
    return pd.DataFrame(rows).groupby("task", sort=False).mean().reset_index().to_dict("records")


def left_out() -> Rows:
    table = pd.read_csv(RESULTS / "choices_scores.csv", index_col="task")
    rows = []
    for family, own in table.groupby(family_of, sort=False):
        chosen = table.drop(own.index).mean().idxmax()
        rows.append(
            {"left out": family, "tasks": len(own), "chosen on the others": chosen, "score": own[chosen].mean()}
        )
    mean = np.average([row["score"] for row in rows], weights=[row["tasks"] for row in rows])
    return [*rows, {"left out": "all in turn", "tasks": len(table), "chosen on the others": "", "score": mean}]


if __name__ == "__main__":
    run([scores, left_out], "choices", sys.argv[1:])
