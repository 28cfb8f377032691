"""Belief propagation: python benchmarks/block_model.py [PART …]

Parts: published threshold learned polblogs speed call scale. Uses a GPU if there is one.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from common import Rows, in_fresh_process, run, timed
from scipy.sparse.csgraph import connected_components
from synthetic import HETEROPHILOUS, PUBLISHED, named, percent, planted, task
from torch import Tensor

import spectral_ssnc as ssnc
from spectral_ssnc.blockmodel.cavity import sweep
from spectral_ssnc.blockmodel.engine import TensorEngine
from spectral_ssnc.blockmodel.field import couplings, unit_fields
from spectral_ssnc.blockmodel.propagation import (
    class_numbers,
    make_engine,
    settle,
    start,
    structure_for,
    sweeper,
)
from spectral_ssnc.numerics.devices import choose_device


def published() -> Rows:
    rows = []
    for setting, figure in PUBLISHED.items():
        model = planted(setting)
        tasks = (task(model, seed) for seed in range(10))
        found = np.mean(
            [percent(ssnc.belief_propagation(graph, model, labels).marginals, y) for graph, y, labels in tasks]
        )
        predicted = 5 + 95 * model.optimal_accuracy(0.05)
        rows.append(
            named(setting) | {"SNR": model.snr, "published": figure, "BP": found, "density evolution": predicted}
        )
    return rows


def threshold() -> Rows:
    rows, critical = [], planted((3, 3, 0.3, 1), q=2).critical_noise("features")
    for offset in (-0.06, 0.02):
        model = planted((3, 3, 0.3, critical + offset), 10**5, 2)
        samples = (model.sample(seed) for seed in range(10))
        overlaps = [
            ssnc.overlap(y, ssnc.belief_propagation(graph, model).marginals.argmax(axis=1)) for graph, y in samples
        ]
        rows.append(
            {"ε2": critical + offset, "from the threshold": offset, "SNR": model.snr, "overlap": np.mean(overlaps)}
        )
    return rows


def learned() -> Rows:
    rows = []
    for setting in (*PUBLISHED, HETEROPHILOUS):
        model, runs = planted(setting), []
        for graph, y, labels in (task(model, seed) for seed in range(3)):
            proba = ssnc.BPClassifier().fit(graph, labels).predict_proba(graph)
            best = ssnc.belief_propagation(graph, model, labels).marginals
            runs.append((percent(best, y, labels < 0), percent(proba, y, labels < 0)))
        means = dict(zip(("true parameters", "BPClassifier"), np.mean(runs, axis=0), strict=True))
        rows.append(named(setting) | {"SNR": model.snr} | means)
    return rows


def polblogs() -> Rows:
    data = ssnc.load_dataset("polblogs")
    component = connected_components(data.graph.adjacency, connection="weak")[1]
    kept = component == np.bincount(component).argmax()
    graph, y, scores = ssnc.Graph(data.graph.adjacency[kept][:, kept]), data.labels[kept], []
    for seed in range(20):
        given, test = np.split(np.random.default_rng(seed).permutation(len(y)), [round(0.05 * len(y))])
        scores.append(100 * ssnc.BPClassifier().fit(graph[given], y[given]).score(graph[test], y[test]))
    return [{"nodes": len(y), "labels": len(given), "accuracy": np.mean(scores), "sd": np.std(scores, ddof=1)}]


def started(graph: ssnc.Graph, model: ssnc.JSBM, labels: np.ndarray, plain: bool, device: str | None = None) -> Any:
    structure, rng = structure_for(graph, model, False), np.random.default_rng(0)
    engine = TensorEngine(structure, choose_device(device)) if plain else make_engine(structure, device, rng)
    start(engine, model, class_numbers(graph, labels, model.n_classes), None, rng)
    return engine


def sweep_seconds(engine: Any, model: ssnc.JSBM, repeats: int = 40) -> float:
    step = sweeper(engine, model)
    return float(np.median([timed(lambda: step(False))[1] for _ in range(repeats)]))


def plain_job(engine: TensorEngine, model: ssnc.JSBM) -> Callable[[], Tensor]:
    """The field and one sweep of the PyTorch definition, without the damping that it needs to converge."""
    matrices = (torch.tensor(matrix).to(engine.weights) for matrix in (model.affinity, model.feature_affinity))
    factors, rates = couplings(engine.structure, *matrices)

    def job() -> Tensor:
        log_prior = engine.log_evidence - engine.weights @ unit_fields(engine.weights.T @ engine.beliefs, rates)
        return sweep(engine.messages, log_prior, engine.ends, factors)[1].softmax(dim=1)

    return job


def plain_seconds(engine: TensorEngine, model: ssnc.JSBM) -> float:
    job = plain_job(engine, model)
    return float(np.median([timed(job)[1] for _ in range(5)]))


def speed() -> Rows:
    rows = []
    for q in (2, 5):
        model = planted((4, 4, 0.1, 0.2), 10**5, q)
        graph, y, labels = task(model, 0)
        messages, engines = (
            graph.adjacency.nnz + 2 * graph.features.nnz,
            [started(graph, model, labels, plain) for plain in (False, True)],
        )
        ours, bare = np.median(
            [(sweep_seconds(engines[0], model), plain_seconds(engines[1], model)) for _ in range(7)], axis=0
        )
        rows.append({"q": q, "what": "ns per message", "ours": 1e9 * ours / messages, "plain": 1e9 * bare / messages})
        fast, seconds = timed(lambda g=graph, m=model, known=labels: ssnc.belief_propagation(g, m, known))
        slow, longer = timed(lambda g=graph, m=model, known=labels: settle(started(g, m, known, True), m))
        rows.append({"q": q, "what": "seconds per call", "ours": seconds, "plain": longer})
        rows.append(
            {"q": q, "what": "accuracy", "ours": percent(fast.marginals, y), "plain": percent(slow.marginals, y)}
        )
    return [row | {"ratio": np.nan if row["what"] == "accuracy" else row["plain"] / row["ours"]} for row in rows]


def tuned_sweep(messages: list[Tensor], log_prior: Tensor, ends: list[Tensor], factors: Tensor) -> tuple:
    """`sweep` with the states as the first axis, which spares PyTorch its slow loops along a short last axis."""
    beliefs = log_prior.clone()
    heard = []
    for cavity, pair, factor in zip(messages, ends, factors, strict=True):
        log_u = torch.cat([factor @ cavity[:, 1], factor.T @ cavity[:, 0]], dim=1).log_()
        beliefs.index_add_(1, pair.flatten(), log_u)
        heard.append(log_u)
    replies = [
        beliefs.index_select(1, pair.flatten()).sub_(log_u).softmax(dim=0).unflatten(1, (2, -1))
        for pair, log_u in zip(ends, heard, strict=True)
    ]
    return replies, beliefs


def tuned_job(engine: TensorEngine, model: ssnc.JSBM) -> Callable[[], Tensor]:
    """`plain_job` for `tuned_sweep`."""
    matrices = (torch.tensor(matrix).to(engine.weights) for matrix in (model.affinity, model.feature_affinity))
    factors, rates = couplings(engine.structure, *matrices)
    messages = [cavity.permute(2, 0, 1).contiguous() for cavity in engine.messages]
    log_evidence, marginals, weights = (
        rows.T.contiguous() for rows in (engine.log_evidence, engine.beliefs, engine.weights)
    )
    expected = sweep(engine.messages, engine.log_evidence, engine.ends, factors)[0][0]
    found = tuned_sweep(messages, log_evidence, engine.ends, factors)[0][0]
    assert torch.allclose(found.permute(1, 2, 0), expected, atol=1e-4)

    def job() -> Tensor:
        log_prior = log_evidence - unit_fields(weights @ marginals.T, rates).T @ weights
        return tuned_sweep(messages, log_prior, engine.ends, factors)[1].softmax(dim=0)

    return job


ROUNDS = 15


def cpu_milliseconds(job: Callable[[], object]) -> float:
    begun = time.process_time()
    job()
    return 1000 * (time.process_time() - begun)


def one_call(q: int) -> dict[str, float]:
    model = planted((4, 4, 0.1, 0.2), 10**5, q)
    graph, _, labels = task(model, 0)
    tensors = started(graph, model, labels, plain=True, device="cpu")
    sweeps = [make(tensors, model) for make in (plain_job, tuned_job)]
    n_sweeps = ssnc.belief_propagation(graph, model, labels, device="cpu").n_sweeps
    rounds = []
    for _ in range(ROUNDS):
        fresh = [ssnc.Graph(graph.adjacency, graph.features) for _ in range(2)]
        whole = cpu_milliseconds(partial(ssnc.belief_propagation, fresh[0], model, labels, device="cpu"))
        set_up = cpu_milliseconds(partial(started, fresh[1], model, labels, plain=False, device="cpu"))
        rounds.append([whole, set_up, *(n_sweeps * cpu_milliseconds(job) for job in sweeps)])
    whole, set_up, plain, tuned = np.median(rounds, axis=0)
    milliseconds = {"call": whole, "its set-up": set_up, "plain": plain, "tuned": tuned}
    return {"q": q, "sweeps": n_sweeps} | milliseconds | {"plain / call": plain / whole, "tuned / call": tuned / whole}


def call() -> Rows:
    """A whole call on a fresh graph, against as many PyTorch sweeps with no set-up at all. CPU time of one thread."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    rows = [one_call(q) for q in (2, 5)]
    torch.set_num_threads(threads)
    return rows


def one_size(n: int) -> dict[str, Any]:
    model = planted((4, 4, 0.1, 0.2), n, 2)
    (graph, y, labels), sampling = timed(lambda: task(model, 0))
    messages, each = (
        graph.adjacency.nnz + 2 * graph.features.nnz,
        sweep_seconds(started(graph, model, labels, False), model, 5),
    )
    beliefs, seconds = timed(lambda: ssnc.belief_propagation(graph, model, labels))
    figures = {"sampling seconds": sampling, "ns per message": 1e9 * each / messages, "call seconds": seconds}
    return {"nodes": n, "messages": messages} | figures | {"accuracy": percent(beliefs.marginals, y)}


def scale() -> Rows:
    return [in_fresh_process(one_size, 10**power) for power in (5, 6, 7)]


if __name__ == "__main__":
    run([published, threshold, learned, polblogs, speed, call, scale], "bp", sys.argv[1:])
