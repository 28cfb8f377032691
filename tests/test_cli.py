import io
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import spectral_ssnc as ssnc
from spectral_ssnc.cli import app
from spectral_ssnc.io.writing import write_csv

CLASSIFY = ["classify", "edges.csv", "nodes.csv", "--label", "topic"]


def run(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def write_tables(graph, labels):
    sources, targets = graph.adjacency.nonzero()
    pd.DataFrame({"source": graph.ids[sources], "target": graph.ids[targets]}).to_csv("edges.csv", index=False)
    words = pd.DataFrame(graph.features.toarray().astype(int), graph.ids).add_prefix("w")
    words.assign(topic=labels).to_csv("nodes.csv", index_label="id")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, task):
    graph, y, known = task
    monkeypatch.chdir(tmp_path)
    write_tables(graph, np.where(known, y, None))


@pytest.mark.parametrize(
    ("options", "estimator"), [([], "NodeClassifier"), (["--model", "kernel"], "KernelClassifier")]
)
def test_output_has_the_library_s_predictions(task, options, estimator):
    graph, y, known = task
    result = run(*CLASSIFY, *options)
    table = pd.read_csv(io.StringIO(result.stdout))
    assert table.columns.tolist() == ["id", "label", "confidence", "given", "p_ant", "p_bee", "p_cat"]
    assert table.id.tolist() == graph.ids.tolist() and table.given.tolist() == known.tolist()
    expected = getattr(ssnc, estimator)().fit(graph[known], y[known]).predict_proba(graph[~known])
    np.testing.assert_allclose(table.iloc[~known, 4:], expected, atol=1e-5)
    assert (table.confidence == [row[f"p_{row.label}"] for _, row in table.iterrows()]).all()
    assert "240 nodes" in result.stderr and "60 given" in result.stderr


def test_a_wrong_given_label_is_kept_with_low_confidence(task):
    graph, y, known = task
    labels = np.where(known, y, None)
    labels[0] = "ant" if y[0] != "ant" else "bee"
    write_tables(graph, labels)
    assert run(*CLASSIFY, "-o", "out.csv").exit_code == 0
    table = pd.read_csv("out.csv")
    assert table.label[0] == labels[0] and table.confidence[0] < 0.2 and table.confidence[known].median() > 0.8


def test_two_labels_and_hostile_text():
    Path("edges.csv").write_text("source,target\n=a,b\nb,c\nd,e\ne,f\n")
    Path("nodes.csv").write_text("id,topic\n=a,@x\nf,\x1b[2Jy\n")
    result = run(*CLASSIFY)
    table = pd.read_csv(io.StringIO(result.stdout), index_col="id")
    assert table.label[["'=a", "b", "e"]].tolist() == ["'@x", "'@x", "\x1b[2Jy"]
    assert table.confidence.isna().tolist() == table.given.tolist()
    assert "\x1b" not in result.stderr and "apostrophe" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "nodes.csv"], "one of the input files"),
        (["-o", "nowhere/out.csv"], "folder that exists"),
        (["--label", "subject"], "no column 'subject'"),
        (["--unlabelled", "ant", "--unlabelled", "bee"], "one class"),
        (["--encoding", "klingon"], "another encoding"),
        (["--device", "abacus"], "not available"),
    ],
)
def test_mistakes_exit_with_status_2(arguments, message):
    before = Path("nodes.csv").read_bytes()
    result = run(*CLASSIFY, *arguments)
    assert result.exit_code == 2 and message in result.stderr and Path("nodes.csv").read_bytes() == before


def test_an_interrupted_write_leaves_the_earlier_output(monkeypatch):
    def interrupted(self, path, **options):
        Path(path).write_text("half")
        raise KeyboardInterrupt

    Path("out.csv").write_text("earlier")
    monkeypatch.setattr(pd.DataFrame, "to_csv", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_csv(pd.DataFrame({"id": ["a"]}), Path("out.csv"))
    assert Path("out.csv").read_text() == "earlier" and len(list(Path().iterdir())) == 3


def test_demo_and_the_command_that_repeats_it():
    result = run("demo", "--folder", "my digits")
    assert float(re.search(r"Accuracy: ([\d.]+)%", result.stdout)[1]) > 88
    first = Path("my digits/predictions.csv").read_bytes()
    Path("my digits/predictions.csv").unlink()
    assert run(*shlex.split(result.stdout.split("To repeat it: ssnc")[1])).exit_code == 0
    assert Path("my digits/predictions.csv").read_bytes() == first
    assert run("demo", "--folder", ".").exit_code == 2


@pytest.mark.data
@pytest.mark.parametrize("model", ["auto", "kernel"])
def test_labels_cora(model):
    data = ssnc.load_dataset("cora")
    split = data.splits("public")[0]
    write_tables(data.graph, pd.Series(data.labels[split.given], split.given, "Int64"))
    assert run(*CLASSIFY, "--model", model, "-o", "predictions.csv").exit_code == 0
    assert np.mean(pd.read_csv("predictions.csv").label[split.test] == data.labels[split.test]) > 0.84
