"""Model files. tests/models holds each estimator as every format version saved it; those files are never renewed."""

import json
import pickle
import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import BernoulliNB

import spectral_ssnc as ssnc
from spectral_ssnc.io.saving import FORMAT

MODELS = Path(__file__).parent / "models"
ESTIMATORS = ["KernelClassifier", "BPClassifier", "BPGCNClassifier", "NodeClassifier"]


def people():
    return ssnc.read_graph(MODELS / "edges.csv", MODELS / "nodes.csv", label="role")


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
@pytest.mark.parametrize("name", ESTIMATORS)
def test_files_of_every_format_open_and_predict_as_they_did(version, name):
    model, (graph, labels) = ssnc.load(MODELS / f"format{version}" / f"{name}.ssnc", "cpu"), people()
    expected = pd.read_csv(MODELS / f"format{version}" / f"{name}.csv", index_col="id")
    assert type(model).__name__ == name and model.labels_.to_dict() == labels.dropna().to_dict()
    np.testing.assert_allclose(model.predict_proba(graph), expected.loc[graph.ids], atol=0.01)
    turned = ssnc.Graph(graph.adjacency[::-1][:, ::-1], graph.features.iloc[::-1, ::-1], graph.ids[::-1])
    assert np.mean(model.predict(turned) == expected.loc[turned.ids].idxmax(axis=1)) > 0.97


@pytest.mark.parametrize(
    ("ids", "classes"),
    [
        ([(i, "x") for i in range(6)], [True, False]),
        (range(2**62, 2**62 + 6), [2.0, 7.0]),
        (pd.date_range("2024", periods=6), ["é", "'"]),
    ],
)
def test_ids_and_classes_keep_their_types(tmp_path, ids, classes):
    graph = ssnc.Graph(np.kron(np.eye(2), np.ones((3, 3))), ids=ids)
    model = ssnc.NodeClassifier(class_weight={classes[0]: 2}, random_state=np.random.default_rng(0))
    model.fit(graph[[0, 5]], classes).save(tmp_path / "m.ssnc")
    loaded = ssnc.load(tmp_path / "m.ssnc")
    pd.testing.assert_series_equal(loaded.labels_, model.labels_)
    assert loaded.predict(graph).tolist() == np.repeat(classes, 3).tolist() and loaded.class_weight == {classes[0]: 2}


def rewritten(tmp_path, change):
    """A copy of a saved model whose entries have passed through `change`."""
    with (
        zipfile.ZipFile(MODELS / "format1" / "KernelClassifier.ssnc") as old,
        zipfile.ZipFile(tmp_path / "m", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return tmp_path / "m"


def test_a_newer_file_is_refused(tmp_path):
    newer = json.dumps({"format": FORMAT + 1, "model": None})
    with pytest.raises(ValueError, match="Upgrade spectral_ssnc"):
        ssnc.load(rewritten(tmp_path, lambda name, data: newer if name == "model.json" else data))


def test_loading_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    np.save(trap := BytesIO(), np.array([Trap()]), allow_pickle=True)
    (tmp_path / "pickle").write_bytes(pickle.dumps(Trap()))
    for file in (
        tmp_path / "pickle",
        rewritten(tmp_path, lambda name, data: trap.getvalue() if name == "0.npy" else data),
    ):
        with pytest.raises(ValueError, match="damaged"):
            ssnc.load(file)
    with pytest.raises(ValueError, match="not known here"):
        ssnc.load(rewritten(tmp_path, lambda _, data: data.replace(b'"KernelFilter"', b'"subprocess.Popen"')))
    assert not (tmp_path / "ran").exists()


def test_damage_is_refused_or_harmless(tmp_path):
    data, rng, refused = (MODELS / "format1" / "KernelClassifier.ssnc").read_bytes(), np.random.default_rng(0), 0
    whole = pickle.dumps(ssnc.load(MODELS / "format1" / "KernelClassifier.ssnc"))
    for place in rng.integers(len(data), size=150):
        for broken in (data[:place], data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]):
            (tmp_path / "m").write_bytes(broken)
            try:
                assert pickle.dumps(ssnc.load(tmp_path / "m")) == whole
            except ValueError:
                refused += 1
    assert refused > 250


def test_a_foreign_part_is_refused_and_the_earlier_file_kept(tmp_path, task):
    graph, y, known = task
    (path := tmp_path / "m.ssnc").write_text("earlier")
    with pytest.raises(ValueError, match=r"BernoulliNB.*pickle"):
        ssnc.BPClassifier(prior=BernoulliNB(), features="prior").fit(graph[known], y[known]).save(path)
    assert path.read_text() == "earlier"
