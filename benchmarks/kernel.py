"""KernelClassifier: python benchmarks/kernel.py [accuracy] [speed] [renumbering]

Uses a GPU if there is one. Needs the benchmark graphs: see `load_dataset`.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from common import Rows, run, timed
from scipy import sparse
from torch import Tensor

import spectral_ssnc as ssnc
from spectral_ssnc.estimators.base import draw_seed
from spectral_ssnc.estimators.features import BIAS, FeatureEncoder
from spectral_ssnc.estimators.folds import Folds, shuffle_labels
from spectral_ssnc.estimators.labels import read_labels
from spectral_ssnc.evaluation import Dataset, Split
from spectral_ssnc.graphs.matrices import is_symmetric
from spectral_ssnc.numerics.devices import choose_device
from spectral_ssnc.numerics.products import Operand, as_operand, multiply
from spectral_ssnc.numerics.training import calibrate
from spectral_ssnc.spectral.bases import Basis, Design, Spectrum
from spectral_ssnc.spectral.classifier import FINAL_FIT
from spectral_ssnc.spectral.decomposition import Components
from spectral_ssnc.spectral.fitting import Problem, Setting
from spectral_ssnc.spectral.kernels import kernel_values

# Vinas and Amini's Kernel row. The filtered graphs, without duplicate nodes, are not in the paper.
PAPER = {"cora": 88.6, "citeseer": 81.1, "pubmed": 89.4, "chameleon": 78.7, "squirrel": 76.0, "actor": 32.2}
PAPER |= {"cornell": 83.3, "texas": 88.2, "wisconsin": 92.1, "chameleon_filtered": np.nan, "squirrel_filtered": np.nan}


def fresh(graph: ssnc.Graph) -> ssnc.Graph:
    """The same graph with an empty cache."""
    return ssnc.Graph(graph.adjacency, graph.features)


def fit_and_score(graph: ssnc.Graph, y: np.ndarray, given: np.ndarray, test: np.ndarray) -> tuple[Any, float, float]:
    def job() -> tuple[ssnc.KernelClassifier, float]:
        model = ssnc.KernelClassifier().fit(graph[given], y[given])
        return model, 100 * model.score(graph[test], y[test])

    (model, score), seconds = timed(job)
    return model, score, seconds


def accuracy() -> Rows:
    rows = []
    for name, published in PAPER.items():
        data = ssnc.load_dataset(name)
        splits = data.splits("balanced")
        scores = [fit_and_score(data.graph, data.labels, split.given, split.test)[1] for split in splits]
        majority = 100 * np.mean([np.bincount(data.labels[s.test]).max() / len(s.test) for s in splits])
        figures = {"accuracy": np.mean(scores), "sd": np.std(scores, ddof=1), "paper": published, "majority": majority}
        rows.append({"graph": name} | figures)
    return rows


class PlainSpectrum(Spectrum):
    """U diag(f) Vᵀ (X W) for one model: by dense PyTorch products or, for sparse X, by the package's tuned ones."""

    def restrict(self, features: Operand, rows: Tensor, n_columns: int) -> Design:
        def logits(values: Tensor, weight: Tensor) -> Tensor:
            if isinstance(features, Tensor):
                every = (self.left @ (values.T * (self._right.T @ (features @ weight[:, 0]))))[:, None]
            else:
                every = self(values, multiply(features, weight))
            return every.index_select(0, rows)

        return Design(logits, 0)


class PlainProblem(Problem):
    """A dense decomposition and a dense K, each made once. The objective and the optimiser are the package's."""

    def once(self, key: tuple, compute: Callable[[], Any]) -> Any:
        made = vars(self).setdefault("made", {})
        if key not in made:
            made[key] = compute()
        return made[key]

    def basis(self, setting: Setting) -> Basis:
        symmetric = is_symmetric(self.graph, setting.direction)

        def solve() -> tuple[Tensor, ...]:
            matrix = torch.tensor(ssnc.graph_matrix(self.graph, *setting.basis[:2]).toarray(), dtype=torch.float32)
            if symmetric:
                return torch.linalg.eigh(matrix.to(self.device))
            left, values, right = torch.linalg.svd(matrix.to(self.device))
            real = values > 1e-5 * values[0]  # null components cost the paper's kernels most of their accuracy
            return values[real], left[:, real], right.T[:, real]

        values, *vectors = self.once(setting.basis[:2], solve)
        kept = values.abs().argsort(descending=True)[: setting.rank]
        left, right = vectors[0][:, kept], None if symmetric else vectors[1][:, kept]
        return PlainSpectrum(Components(left, right, values[kept].double().cpu().numpy(), np.arange(len(kept)))).to(
            self.device
        )

    def kernels(self, settings: Sequence[Setting], knots: np.ndarray) -> Callable[[Tensor], Tensor]:
        (s,) = settings
        values = torch.tensor(kernel_values(s.kernel, s.bandwidth, knots, knots), dtype=torch.float32)
        dense = values.where(values.abs() > 1e-18, 0).to(self.device)  # subnormal numbers would slow it down
        return lambda alpha: alpha @ dense

    def start(self, settings: Sequence[Setting], basis: Basis) -> Any:
        (s,) = settings
        return self.once((s.basis, s.kernel, s.bandwidth, s.diffusion), lambda: Problem.start(self, settings, basis))


def plain_score(model: ssnc.KernelClassifier, data: Dataset, split: Split, helped: bool) -> float:
    """Train what `model` tried, one at a time, on the same folds; refit the best; score it.

    `helped` lends the plain method the package's sparse features and tuned products.
    """
    graph, y, given, test = fresh(data.graph), data.labels, split.given, split.test
    device, labels = choose_device(None), shuffle_labels(graph, read_labels(graph[given], y[given]), draw_seed(0))
    encoded = FeatureEncoder.fit(graph).transform(graph, BIAS)
    features = as_operand(encoded if helped else sparse.csr_array(encoded).toarray(), device)
    problem, hidden = (
        PlainProblem(graph, features, labels, device, 0),
        torch.tensor(Folds.for_search(labels.codes).held_out).to(device),
    )
    scores = {}
    for row in model.search_.astype(object).where(model.search_.notna(), None).to_dict("records"):
        setting = Setting(**{field.name: row[field.name] for field in fields(Setting)})
        setting = replace(setting, form="dense", order=0, rank=setting.rank and int(setting.rank))
        if (setting, row["passes"]) not in scores:
            logits = torch.cat(
                [problem.fit([setting], ~fold[:, None], row["passes"]).logits[fold] for fold in hidden.T]
            )
            codes = torch.cat([problem.codes[fold] for fold in hidden.T])
            scores[setting, row["passes"]] = float(calibrate(logits, codes)[1].mean())
    best, _ = min(scores, key=scores.__getitem__)
    fits = problem.final_fit(best, *FINAL_FIT)
    basis = problem.prepare(best).basis
    values = torch.tensor(fits.filters[0](basis.knots)).to(fits.weight)
    predicted = basis(values[None], multiply(features, fits.weight))[:, 0].argmax(dim=1).cpu().numpy()
    return 100 * np.mean(labels.classes[predicted[test]] == y[test])


def speed() -> Rows:
    rows = []
    for name in ("cora", "chameleon"):
        data, runs = ssnc.load_dataset(name), []
        splits, y = data.splits("balanced", 3), data.labels
        fit_and_score(fresh(data.graph), y, splits[0].train, splits[0].test)  # loads the libraries, for both
        for split in splits:
            model, score, seconds = fit_and_score(fresh(data.graph), y, split.given, split.test)
            plain = [timed(partial(plain_score, model, data, split, helped)) for helped in (False, True)]
            runs.append([(score, seconds), *plain])
        means = np.mean(runs, axis=0)
        for method, (score, seconds) in zip(("KernelClassifier", "plain", "plain, helped"), means, strict=True):
            rows.append(
                {"graph": name, "method": method, "accuracy": score, "seconds": seconds, "ratio": seconds / means[0, 1]}
            )
    return rows


def renumbering() -> Rows:
    rows = []
    for name in ("cora", "citeseer", "pubmed", "chameleon", "squirrel", "texas", "polblogs"):
        data, changed = ssnc.load_dataset(name), []
        graph = data.graph
        for seed, split in enumerate(data.splits("balanced", 3)):
            y = np.where(np.isin(np.arange(len(graph)), split.given), data.labels, -1)
            new = np.random.default_rng(seed).permutation(len(graph))
            moved = ssnc.Graph(graph.adjacency[new][:, new], None if graph.features is None else graph.features[new])
            first, second = (
                ssnc.KernelClassifier().fit(g, known).predict(g) for g, known in ((graph, y), (moved, y[new]))
            )
            changed.append(100 * np.mean(first[new] != second))
        rows.append({"graph": name, "mean % changed": np.mean(changed), "most % changed": max(changed)})
    return rows


if __name__ == "__main__":
    run([accuracy, speed, renumbering], "kernel", sys.argv[1:])
