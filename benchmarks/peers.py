"""Other libraries' classifiers, with their tutorials' settings. Each maps a workload to a class for every node."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from panel import GCNConv, Product, gnn, operator, scaled
from scipy import sparse
from sklearn.semi_supervised import LabelSpreading
from sknetwork.classification import DiffusionClassifier
from sknetwork.gnn import GNNClassifier
from torch import nn
from workloads import Workload


def seeds(job: Workload) -> np.ndarray:
    return np.where(job.known, job.classes, -1)


def gcn(job: Workload) -> np.ndarray:
    """Two layers of 64 units, 200 epochs, with the panel's fast sparse product."""
    torch.manual_seed(0)
    matrix = operator(scaled(sparse.csr_array(job.links + sparse.eye_array(len(job.known))), 0.5, 0.5))
    x = operator(job.features) if sparse.issparse(job.features) else torch.tensor(job.features)
    first, last = (GCNConv(*size, normalize=False) for size in ((x.shape[1], 64), (64, int(job.classes.max()) + 1)))
    adam, y = (
        torch.optim.Adam([*first.parameters(), *last.parameters()], 0.01, weight_decay=5e-4, fused=True),
        torch.tensor(job.classes),
    )

    def forward(training: bool) -> torch.Tensor:
        if x.layout == torch.strided:
            hidden = first(x, matrix)
        else:  # PyG's own linear layer is slow on sparse features
            hidden = first.propagate(matrix, Product.apply(x, first.lin.weight.T.contiguous())) + first.bias
        return last(nn.functional.dropout(hidden.relu(), 0.5, training), matrix)

    for _ in range(200):
        adam.zero_grad()
        nn.functional.cross_entropy(forward(True)[job.known], y[job.known]).backward()
        adam.step()
    return forward(False).argmax(dim=1).numpy()


def label_propagation(job: Workload) -> np.ndarray:
    links = operator(scaled(job.links, 0.5, 0.5))
    propagate = gnn.LabelPropagation(50, 0.9)
    return propagate(torch.tensor(job.classes), links, torch.tensor(job.known)).argmax(dim=1).numpy()


def label_spreading(job: Workload) -> np.ndarray:
    model = LabelSpreading(lambda *_: sparse.csr_matrix(job.links, copy=True), alpha=0.9)
    return model.fit(np.zeros((len(job.known), 1)), seeds(job)).transduction_


def diffusion(job: Workload) -> np.ndarray:
    return DiffusionClassifier().fit_predict(sparse.csr_matrix(job.links), seeds(job))


def network(job: Workload) -> np.ndarray:
    features = sparse.csr_matrix(job.features) if sparse.issparse(job.features) else job.features
    model = GNNClassifier([16, int(job.classes.max()) + 1])
    return model.fit_predict(sparse.csr_matrix(job.links), features, seeds(job), random_state=0)


def _quietly(peer: Callable[[Workload], np.ndarray], job: Workload) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        return peer(job)


PEERS = {
    name: partial(_quietly, peer)
    for name, peer in {
        "PyG GCN": gcn,
        "PyG LabelPropagation": label_propagation,
        "scikit-learn LabelSpreading": label_spreading,
        "scikit-network Diffusion": diffusion,
        "scikit-network GNN": network,
    }.items()
}
