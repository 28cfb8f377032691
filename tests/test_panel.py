"""The benchmarks' peer computes the same on sparse features as on dense ones."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import sparse

sys.path.append(str(Path(__file__).parent.parent / "benchmarks"))
import panel

pytestmark = pytest.mark.skipif(panel.DEVICE.type != "cpu", reason="on a GPU the panel's features are dense")
NETWORKS = [setting for setting in panel.PANEL + panel.DIRECTED_PANEL if setting.model != "label_prop"]


@pytest.fixture(params=["words", "no features"])
def layouts(request, blocks, monkeypatch):
    """One directed graph, with dense features and with sparse ones."""
    links, _, y = blocks(directed=True)
    words = None
    if request.param == "words":
        words = sparse.random_array((len(y), 100), density=0.03, format="csr", dtype=np.float32, rng=0)
    monkeypatch.setattr(panel.suite, "load", lambda _: (links.astype(np.float32), words, y, True))
    stored = panel.Data("blocks")
    monkeypatch.setattr(panel, "SPARSE_BELOW", 0)
    dense = panel.Data("blocks")
    assert stored.x.is_sparse_csr and not dense.x.is_sparse_csr
    return dense, stored


@pytest.mark.parametrize("setting", NETWORKS, ids=lambda setting: setting.name)
def test_logits_and_gradients_agree(layouts, setting):
    results = []
    for data in layouts:
        torch.manual_seed(0)
        network = panel.MODELS[setting.model](replace(setting, input_dropout=0), data)
        logits = network()
        torch.nn.functional.cross_entropy(logits, torch.tensor(data.y)).backward()
        results.append([logits, *(parameter.grad for parameter in network.parameters())])
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-4)


def test_dropout_keeps_the_mean_and_the_transpose(layouts):
    torch.manual_seed(0)
    x = layouts[1].x
    dropped = panel.dropout(x, 0.2, training=True)
    is_kept = dropped.values() != 0
    assert is_kept.float().mean() == pytest.approx(0.8, abs=0.05)
    torch.testing.assert_close(dropped.values()[is_kept], x.values()[is_kept] / 0.8)
    assert torch.equal(dropped.transposed.to_dense(), dropped.to_dense().T)
