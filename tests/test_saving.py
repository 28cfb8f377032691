"""Model files. tests/models holds each estimator as every format version saved it; those files are never renewed."""

import json
import pickle
import re
import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from models import cases
from sklearn.naive_bayes import BernoulliNB

import spectral_ssnc as ssnc
from spectral_ssnc.auto.views import View
from spectral_ssnc.estimators.base import GraphClassifier, GraphEstimator
from spectral_ssnc.io.saving import FORMAT, RECORD_TYPES, declared_fields, is_ours

MODELS = cases.FOLDER


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
@pytest.mark.parametrize("name", cases.NAMES)
def test_files_of_every_format_open_and_predict_as_they_did(version, name, tmp_path):
    """On the grown graph, nothing stored can stand in for the computation."""
    folder = MODELS / f"format{version}"
    graph, labels = cases.task(name)
    model = ssnc.load(folder / f"{name}.ssnc", "cpu")
    assert name.startswith(type(model).__name__) and model.labels_.to_dict() == labels.dropna().to_dict()
    model.save(tmp_path / "again.ssnc")
    again = ssnc.load(tmp_path / "again.ssnc", "cpu")
    for suffix, each in (("", graph), (".grown", cases.grown(graph))):
        expected = pd.read_csv(folder / f"{name}{suffix}.csv", index_col="id").loc[each.ids]
        np.testing.assert_allclose(model.predict_proba(each), expected, atol=0.005)
        np.testing.assert_allclose(again.predict_proba(each), model.predict_proba(each), atol=1e-6)


@pytest.mark.parametrize("version", range(2, FORMAT + 1))
@pytest.mark.parametrize("name", cases.TYPED_NAMES)
def test_models_of_several_tables_predict_as_they_did(version, name):
    people, _ = cases.typed_task()
    expected = pd.read_csv(MODELS / f"format{version}" / f"{name}.csv", index_col="id").loc[people.ids]
    model = ssnc.load(MODELS / f"format{version}" / f"{name}.ssnc", "cpu")
    np.testing.assert_allclose(model.predict_proba(people), expected, atol=0.005)


@pytest.mark.parametrize("version", range(3, FORMAT + 1))
@pytest.mark.parametrize("name", cases.TARGET_NAMES)
def test_models_of_other_targets_answer_as_they_did(version, name):
    graph, _, method = cases.target_task(name)
    grown = cases.grown(graph)
    expected = pd.read_csv(MODELS / f"format{version}" / f"{name}.grown.csv", index_col="id").loc[grown.ids]
    model = ssnc.load(MODELS / f"format{version}" / f"{name}.ssnc", "cpu")
    np.testing.assert_allclose(getattr(model, method)(grown), expected.squeeze(), atol=0.02, rtol=0.01)


@pytest.mark.parametrize("case", ["arcs", "bare", "numbers"])
def test_views_that_so_small_a_graph_seldom_keeps_compute_what_they_did(case):
    """Telling words and their statistics, the degree profile, the second look, and the mixture with its propagation."""
    grown = cases.grown(cases.task(f"NodeClassifier-{case}")[0])
    file = MODELS / "format3" / f"NodeClassifier-{case}-views.ssnc"
    expected = pd.read_csv(file.with_suffix(".grown.csv"), index_col="id").loc[grown.ids]
    np.testing.assert_allclose(ssnc.load(file, "cpu").predict_proba(grown), expected, atol=0.005)


def test_the_written_schema_is_the_code_s():
    assert ssnc.load and ssnc.evaluation.GCNClassifier  # imports every record type
    page = (Path(__file__).parent.parent / "nbs" / "414_model_file.ipynb").read_text(encoding="utf-8")
    rows = [re.findall(r"<code>(\w+)</code>", line) for line in page.splitlines() if '"| <code>' in line]
    written = {name: set(fields) for name, *fields in rows}
    declared = {}
    for name, kind in RECORD_TYPES.items():
        if is_ours(kind) and kind not in (ssnc.NodeView, ssnc.LabelView):
            common = [
                field
                for base in (GraphEstimator, GraphClassifier, View)
                if issubclass(kind, base)
                for field in declared_fields(base)
            ]
            declared[name] = set(declared_fields(kind)) - set(common)
    assert written == declared


@pytest.mark.parametrize("name", cases.ESTIMATORS)
@pytest.mark.parametrize("has_features", [True, False])
def test_a_file_names_no_word_and_no_unlabelled_node(tmp_path, blocks, name, has_features):
    links, _, y = blocks()
    people = pd.DataFrame(
        {"surname": np.array(["Abara", "Brandt", "Costa"])[y], "note": [f"call 555{i % 90:04}" for i in range(240)]}
    )
    ids = [f"{'known' if i < 60 else 'private'}-{i}" for i in range(240)]
    graph = ssnc.Graph(links, people if has_features else None, ids)
    getattr(ssnc, name)().fit(graph[:60], y[:60]).save(tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as archive:
        content = b"".join(map(archive.read, archive.namelist())).replace(b"\0", b"")
    assert b"known-59" in content and not re.search(rb"(?i)private-|abara|5550017", content)
    if name == "NodeClassifier":
        assert ssnc.load(tmp_path / "m").logits_ is None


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


def rewritten(tmp_path, change, file="format1/KernelClassifier.ssnc"):
    """A copy of a saved model whose entries have passed through `change`."""
    with (
        zipfile.ZipFile(MODELS / file) as old,
        zipfile.ZipFile(tmp_path / "m", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return tmp_path / "m"


@pytest.mark.parametrize(
    ("version", "old", "new", "message"),
    [
        (1, b'"smoothed"', b'"blurred"', "view 'blurred', which is not known"),
        (1, b'"correction"', b'"mending"', "view 'mending', which is not known"),
        (2, b'"Smoothing"', b'"Blurring"', "'Blurring', which is not known"),
        (2, b'"shrinkage"', b'"damping"', "without its 'shrinkage'"),
    ],
)
def test_an_unknown_view_is_an_error_at_load(tmp_path, version, old, new, message):
    with pytest.raises(ValueError, match=message):
        ssnc.load(rewritten(tmp_path, lambda _, data: data.replace(old, new), f"format{version}/NodeClassifier.ssnc"))


def test_a_view_s_constants_come_from_the_file(tmp_path):
    graph, _ = cases.task("NodeClassifier-scarce")
    file = "format2/NodeClassifier-scarce.ssnc"
    changed = rewritten(tmp_path, lambda _, data: data.replace(b'"steps": 10', b'"steps": 1'), file)
    assert abs(ssnc.load(changed).predict_proba(graph) - ssnc.load(MODELS / file).predict_proba(graph)).max() > 0.05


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
