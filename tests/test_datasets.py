import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.datasets import Planetoid

import spectral_ssnc as ssnc


@pytest.mark.data
@pytest.mark.parametrize(
    ("name", "nodes", "edges", "directed", "classes", "unlabelled", "kind", "sizes"),
    [
        ("Cora", 2708, 5278, False, 7, 0, "public", [140, 500, 1000]),
        ("cora", 2708, 5278, False, 7, 0, "dense", [1192, 796, 497]),
        ("citeseer", 3327, 4552, False, 6, 15, "sparse", [120, 0, 1000]),
        ("chameleon", 2277, 36101, True, 5, 0, "dense", [1092, 729, 456]),
        ("texas", 183, 325, True, 5, 0, "dense", [87, 59, 37]),
        ("actor", 7600, 30019, True, 5, 0, "dense", [3648, 2432, 1520]),
        ("minesweeper", 10000, 39402, False, 2, 0, "official", [5000, 2500, 2500]),
        ("chameleon_filtered", 890, 8854, False, 5, 0, "official", [409, 287, 194]),
        ("polblogs", 1490, 19025, True, 2, 0, "stratified", [894, 298, 298]),
    ],
)
def test_published_counts(name, nodes, edges, directed, classes, unlabelled, kind, sizes):
    data = ssnc.load_dataset(name)
    assert (len(data.graph), data.graph.n_edges, data.graph.directed) == (nodes, edges, directed)
    assert (data.labels.max() + 1, (data.labels < 0).sum()) == (classes, unlabelled)
    assert [len(part) for part in data.splits(kind)[0]] == sizes
    assert data.graph.adjacency.data.max() == 1


@pytest.mark.data
def test_filtered_graphs_are_read_in_their_authors_format(tmp_path):
    expected = ssnc.load_dataset("minesweeper")  # from the same repository, and in the same format
    (folder := tmp_path / "squirrel_filtered" / "raw").mkdir(parents=True)
    (folder / "squirrel_filtered.npz").symlink_to(
        Path(os.environ["SSNC_DATA"]).resolve() / "minesweeper/raw/minesweeper.npz"
    )
    data = ssnc.load_dataset("squirrel_filtered", tmp_path)
    assert (data.graph.adjacency != expected.graph.adjacency).nnz == 0
    assert np.array_equal(data.masks["official"], expected.masks["official"])


@pytest.mark.parametrize(("name", "file"), [("cora", "ind.cora.x"), ("squirrel_filtered", "squirrel_filtered.npz")])
def test_without_a_network_the_error_says_what_to_put_where(tmp_path, monkeypatch, name, file):
    def offline(*args, **options):
        raise ConnectionError

    monkeypatch.setattr(Planetoid, "download", offline)
    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    monkeypatch.setenv("SSNC_DATA", str(tmp_path))
    with pytest.raises(FileNotFoundError, match=f"{file}.*Put a copy in {tmp_path}.*raw"):
        ssnc.load_dataset(name)


def test_unknown_names():
    with pytest.raises(ValueError, match="'citeseer'"):
        ssnc.load_dataset("kora")
    with pytest.raises(ValueError, match="'balanced', 'stratified'"):
        ssnc.load_dataset("karate").splits("public")


@given(st.lists(st.integers(-1, 3), min_size=10).filter(lambda labels: max(labels) >= 0))
def test_splits_partition_the_labelled_nodes(labels):
    labels = np.array(labels)
    (balanced,), (stratified,) = ssnc.balanced_splits(labels, 1), ssnc.stratified_splits(labels, 1)
    for split in (balanced, stratified):
        assert sorted(np.concatenate(split)) == np.flatnonzero(labels >= 0).tolist()
    sizes = np.bincount(labels[labels >= 0], minlength=4)
    quota = 6 * sizes.sum() // (10 * np.count_nonzero(sizes))
    assert np.array_equal(np.bincount(labels[balanced.train], minlength=4), np.minimum(sizes, quota))
    assert (abs(np.bincount(labels[stratified.train], minlength=4) - 0.6 * sizes) <= 0.5).all()


def test_pytorch_geometric_loads_in_a_fresh_process():
    """Here `conftest.py` has imported it already, which would hide a failure."""
    subprocess.run([sys.executable, "-c", "from spectral_ssnc.evaluation import GCNClassifier"], check=True)
