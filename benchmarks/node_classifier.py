"""NodeClassifier: python benchmarks/node_classifier.py [PART …]

Parts: views unseen sparse_models interval few biased suggest grown speed gcn arxiv. Uses a GPU if there is one.
Needs the benchmark graphs: see `load_dataset`.
"""

import multiprocessing
import sys
import time
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import suite
import torch
from common import Rows, in_fresh_process, run, timed
from scipy.sparse.csgraph import breadth_first_order
from synthetic import PUBLISHED, named, percent, planted, task

import spectral_ssnc as ssnc
from spectral_ssnc.auto.weighting import why_not_random
from spectral_ssnc.evaluation.geometric import import_pyg
from spectral_ssnc.graphs.matrices import oriented


def load(name: str, features: bool = True) -> tuple[ssnc.Graph, np.ndarray]:
    adjacency, x, y, _ = suite.load(name)
    return ssnc.Graph(adjacency, x if features else None), y


def fitted(
    graph: ssnc.Graph, y: np.ndarray, given: np.ndarray, views: Any = None
) -> tuple[ssnc.NodeClassifier, np.ndarray]:
    """The model, and its probabilities with a column for every class."""
    model, proba = ssnc.NodeClassifier(views=views).fit(graph[given], y[given]), np.zeros((len(y), y.max() + 1))
    proba[:, model.classes_] = model.predict_proba(graph)
    return model, proba


def drawn(y: np.ndarray, share: float, seed: int) -> list[np.ndarray]:
    nodes = np.random.default_rng(seed).permutation(np.flatnonzero(y >= 0))
    return np.split(nodes, [round(share * len(nodes))])


def seconds_on(job: suite.Split) -> float:
    graph, y = load(job.dataset)
    return timed(lambda: fitted(graph, y, job.train | job.val))[1]


def diffusion(graph: ssnc.Graph, y: np.ndarray, given: np.ndarray) -> np.ndarray:
    """PyTorch Geometric's label propagation, with the panel's settings."""
    seeds = torch.zeros(len(y), y.max() + 1)
    seeds[given, y[given]] = 1
    edges = torch.tensor(np.stack(oriented(graph, "both").nonzero())).long()
    return (import_pyg().nn.LabelPropagation(num_layers=50, alpha=0.9)(seeds, edges) + 1e-9 * seeds.sum(dim=0)).numpy()


def views() -> Rows:
    """The points lost on the first split of each task when one kind of view that was used is left out."""
    kinds = list(dict.fromkeys(type(view) for view in ssnc.DEFAULT_VIEWS))
    losses = {}
    for job in (job for job in suite.tasks() if job.split == 0):
        graph, y = load(job.dataset)
        given = job.train | job.val
        model, proba = fitted(graph, y, given)
        score = suite.score(job.task, y[job.test], proba[job.test])
        used = {type(member.view) for member in model.ensemble_.first.members}
        used |= {type(view) for view in model.ensemble_.label_views}
        losses[job.task] = {}
        for kind in (kind for kind in kinds if kind in used):
            _, proba = fitted(graph, y, given, [view for view in ssnc.DEFAULT_VIEWS if type(view) is not kind])
            losses[job.task][kind.__name__] = 100 * (score - suite.score(job.task, y[job.test], proba[job.test]))
    table = pd.DataFrame(losses)
    rows = [
        {"view": name, "tasks": row.count(), "mean loss": row.mean(), "largest loss": row.max(), "on": row.idxmax()}
        for name, row in table.iterrows()
    ]
    return sorted(rows, key=lambda row: -row["mean loss"])


def unseen() -> Rows:
    """Graphs and label rates outside the suite, beside our other estimators."""
    rows = []
    for name, features in [
        ("cornell_old", True),
        ("chameleon_filtered_directed", True),
        ("squirrel_filtered_directed", True),
        ("citeseer", False),
        ("amazon_photo", False),
        ("squirrel", False),
    ]:
        for share in (0.05, 0.75):
            graph, y = load(name, features)
            given, test = drawn(y, share, 0)
            row = {
                "graph": name,
                "features": features,
                "labelled": share,
                "NodeClassifier": percent(fitted(graph, y, given)[1], y, test),
            }
            kernel = 100 * ssnc.KernelClassifier().fit(graph[given], y[given]).score(graph[test], y[test])
            rows.append(
                row | {"KernelClassifier": kernel, "label diffusion": percent(diffusion(graph, y, given), y, test)}
            )
    return rows


def sparse_models() -> Rows:
    rows = []
    for setting in (each for each in PUBLISHED if each[0] + each[1] <= 12):
        graph, y, labels = task(model := planted(setting), 0)
        best, ours = ssnc.belief_propagation(graph, model, labels).marginals, fitted(graph, y, labels >= 0)[1]
        rows.append(
            named(setting) | {"true BP": percent(best, y, labels < 0), "NodeClassifier": percent(ours, y, labels < 0)}
        )
    return rows


def interval() -> Rows:
    """100 random splits at each rate, and 20 with shuffled labels."""
    rows, graphs = [], [load(name) for name in ("cora", "citeseer", "chameleon", "squirrel_filtered", "polblogs")]
    for share, shuffled, count in ((0.05, False, 100), (0.2, False, 100), (0.1, True, 20)):
        runs = []
        for seed in range(count):
            graph, y = graphs[seed % len(graphs)]
            y = np.random.default_rng(seed + 1).permutation(y) if shuffled else y
            given, test = drawn(y, share, seed)
            model, proba = fitted(graph, y, given)
            truth, (low, high) = percent(proba, y, test) / 100, model.accuracy_interval_ or (np.nan, np.nan)
            estimate = model.estimated_accuracy_ or np.nan
            binomial = 2 * 1.96 * np.sqrt(estimate * (1 - estimate) / len(given))
            runs.append(
                (
                    low <= truth <= high,
                    np.isnan(low),
                    (high - low) / binomial,
                    estimate,
                    truth,
                    np.bincount(y[test]).max() / len(test),
                )
            )
        held, withheld, width, *means = np.transpose(runs)
        row = {
            "labelled": share,
            "shuffled": shuffled,
            "splits": count,
            "held": held.sum(),
            "withheld": withheld.sum(),
            "widest / binomial": np.nanmax(width),
        }
        rows.append(row | dict(zip(("estimate", "truth", "majority"), 100 * np.nanmean(means, axis=1), strict=True)))
    return rows


def few() -> Rows:
    rows = []
    for name, features in [
        ("cora", True),
        ("cora", False),
        ("citeseer", True),
        ("citeseer", False),
        ("polblogs", False),
        ("chameleon", True),
    ]:
        graph, y = load(name, features)
        for count in ("one per class", 50):
            runs = []
            for seed in range(8):
                nodes = drawn(y, 1, seed)[0]
                given = nodes[:count] if count == 50 else nodes[np.unique(y[nodes], return_index=True)[1]]
                runs.append(
                    [
                        percent(proba, y, np.setdiff1d(nodes, given))
                        for proba in (fitted(graph, y, given)[1], diffusion(graph, y, given))
                    ]
                )
            rows.append(
                {"graph": name, "features": features, "labels": count}
                | dict(zip(("NodeClassifier", "label diffusion"), np.mean(runs, axis=0), strict=True))
            )
    return rows


def biased() -> Rows:
    (graph, y), rows = load("cora"), []
    nodes = drawn(y, 1, 0)[0]
    for how, given in {
        "hubs": graph.adjacency.sum(axis=1).argsort()[-200:],
        "one neighbourhood": breadth_first_order(graph.adjacency, 0)[0][:200],
        "20 per class": np.concatenate([nodes[y[nodes] == c][:20] for c in range(7)]),
    }.items():
        model, proba = fitted(graph, y, given)
        naive, truth = (
            100 * np.mean(model.classes_[model.held_out_proba_.argmax(axis=1)] == y[given]),
            percent(proba, y, np.setdiff1d(nodes, given)),
        )
        low, high = 100 * np.array(model.accuracy_interval_ or (np.nan, np.nan))
        reason = why_not_random(model.estimate_withheld_, model.weighting_)
        rows.append(
            {"labelled": how, "held-out accuracy": naive, "truth": truth, "from": low, "to": high, "found": reason}
        )
    return rows


def suggest() -> Rows:
    """From 2 % of the labels, as many again in two rounds. Test nodes are those that neither way labelled."""
    rows = []
    for name in ("cora", "citeseer", "chameleon", "polblogs"):
        (graph, y), runs = load(name), []
        for seed in range(5):
            (chosen, rest), at_random = drawn(y, 0.02, seed), drawn(y, 0.04, seed)[0]
            for size in map(len, np.array_split(at_random[len(chosen) :], 2)):
                new = fitted(graph, y, chosen)[0].suggest_nodes(graph, size).to_numpy()
                chosen = np.append(chosen, new[y[new] >= 0])
            runs.append(
                [
                    percent(fitted(graph, y, given)[1], y, np.setdiff1d(rest, [*chosen, *at_random]))
                    for given in (chosen, at_random)
                ]
            )
        rows.append({"graph": name} | dict(zip(("suggested", "random"), np.mean(runs, axis=0), strict=True)))
    return rows


def grown() -> Rows:
    """A tenth of the nodes arrive after the fit; the score is on those."""
    rows = []
    for name in ("cora", "citeseer", "chameleon", "polblogs"):
        (graph, y), runs = load(name), []
        graph = ssnc.Graph(graph.adjacency, graph.features, graph.ids)
        for seed in range(4):
            old, new = drawn(y, 0.9, seed)
            given = {node: y[node] for node in old[: len(y) // 5]}
            early = ssnc.Graph(
                graph.adjacency[old][:, old], None if graph.features is None else graph.features[old], old
            )
            runs.append(
                [100 * ssnc.NodeClassifier().fit(seen, given).score(graph[new], y[new]) for seen in (early, graph)]
            )
        rows.append({"graph": name} | dict(zip(("without refitting", "new fit"), np.mean(runs, axis=0), strict=True)))
    return rows


def run_panel(job: suite.Split, ready: Any) -> None:
    import panel

    ready.set()
    panel.run(job)


def speed(patience: float = 120) -> Rows:
    """The panel is stopped once it has taken `patience` times as long as we did, so its figures may be lower bounds."""
    rows, spawn = [], multiprocessing.get_context("spawn")
    for job in suite.tasks():
        if job.split == 0 and job.task in (
            "cora/public",
            "citeseer/few",
            "chameleon/few",
            "chameleon_filtered/official",
        ):
            ours = np.median([seconds_on(job) for _ in range(3)])
            (process := spawn.Process(target=run_panel, args=(job, ready := spawn.Event()))).start()
            ready.wait()
            _, seconds = timed(partial(process.join, patience * ours))
            if process.exitcode:
                raise RuntimeError("The panel failed.")
            rows.append(
                {
                    "task": job.task,
                    "seconds": ours,
                    "panel": seconds,
                    "panel finished": not process.is_alive(),
                    "ratio": seconds / ours,
                }
            )
            process.kill()
    return rows


def gcn() -> Rows:
    """The first split of every task, beside the panel's default GCN."""
    import panel

    totals = np.zeros(2)
    for job in (job for job in suite.tasks() if job.split == 0):
        begun, data = time.perf_counter(), panel.Data(job.dataset)
        panel.fit(panel.DEFAULT, data, job.train, 0, panel.judge(data, job))
        totals += time.perf_counter() - begun, seconds_on(job)
    return [{"NodeClassifier seconds": totals[1], "default GCN seconds": totals[0], "ratio": totals[0] / totals[1]}]


def on_arxiv() -> dict[str, Any]:
    data = ssnc.load_dataset("ogbn_arxiv")
    split = data.splits("official")[0]
    (_, proba), seconds = timed(lambda: fitted(data.graph, data.labels, split.given))
    return {"accuracy": percent(proba, data.labels, split.test), "seconds": seconds}


def arxiv() -> Rows:
    return [in_fresh_process(on_arxiv)]


if __name__ == "__main__":
    run(
        [views, unseen, sparse_models, interval, few, biased, suggest, grown, speed, gcn, arxiv],
        "node",
        sys.argv[1:],
    )
