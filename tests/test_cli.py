import io
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import spectral_ssnc as ssnc
from spectral_ssnc.cli import app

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
        (["--unlabelled", "ant", "--unlabelled", "bee", "--kind", "classes"], "All labels are of one class"),
        (["--encoding", "klingon"], "another encoding"),
        (["--device", "abacus"], "not available"),
        (["--save", "edges.csv"], "one of the input files"),
        (["--labels", "nodes.csv", "--report", "./nodes.csv"], "one of the input files"),
        (["-o", "a", "--save", "a"], "two outputs"),
        (["-o", "out.xlsx"], "cannot be written as .xlsx"),
        (["--labels", "nowhere.csv"], "no file nowhere.csv"),
    ],
)
def test_mistakes_exit_with_status_2(arguments, message):
    before = Path("nodes.csv").read_bytes()
    result = run(*CLASSIFY, *arguments)
    assert result.exit_code == 2 and message in result.stderr and Path("nodes.csv").read_bytes() == before


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.jsonl"])
def test_an_interrupted_write_leaves_the_earlier_output(monkeypatch, name):
    def interrupted(descriptor):
        raise KeyboardInterrupt

    Path(name).write_text("earlier")
    monkeypatch.setattr(os, "fsync", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ssnc.write_table(pd.DataFrame({"id": ["a"]}), name)
    assert Path(name).read_text() == "earlier" and len(list(Path().iterdir())) == 3


def test_every_output_format_holds_the_same_table():
    Path("edges.csv").write_text("source,target\n=a,007\n007,NA\nd,9007199254740993123\n")
    Path("nodes.csv").write_text("id,topic\n=a,-1\nd,+1\n")
    for name in ("a.parquet", "a.jsonl", "a.tsv.gz"):
        assert run(*CLASSIFY, "-o", name).exit_code == 0
    exact = pd.read_parquet("a.parquet")
    assert exact.id.tolist() == ["=a", "d", "007", "NA", "9007199254740993123"]
    assert exact.label.tolist() == ["-1", "+1", "-1", "-1", "+1"]
    assert run(*CLASSIFY, "--format", "jsonl").stdout == Path("a.jsonl").read_text()
    pd.testing.assert_frame_equal(pd.DataFrame(map(json.loads, Path("a.jsonl").read_text().splitlines())), exact)
    text = pd.read_csv("a.tsv.gz", sep="\t", dtype=str, keep_default_na=False)
    assert text.id.tolist() == ["'=a", *exact.id[1:]] and text.label.tolist() == exact.label.tolist()


def test_two_processes_write_the_same_bytes():
    for name in "ab":
        Path(name).mkdir()
        outputs = ["-o", f"{name}/out.csv", "--save", f"{name}/out.ssnc", "--report", f"{name}/out.html"]
        command = [sys.executable, "-c", "from spectral_ssnc.cli import app; app()", *CLASSIFY, *outputs]
        subprocess.run(command, check=True, env=os.environ | {"PYTHONHASHSEED": str(ord(name))})
    for kind in ("csv", "ssnc", "html"):
        assert Path(f"a/out.{kind}").read_bytes() == Path(f"b/out.{kind}").read_bytes()


def test_one_graph_file():
    club = nx.karate_club_graph()
    for node in range(1, 33):
        del club.nodes[node]["club"]
    nx.write_graphml(club, "club.graphml")
    table = pd.read_csv(io.StringIO(run("classify", "club.graphml", "--label", "club").stdout))
    assert np.mean(table.label == [side for _, side in nx.karate_club_graph().nodes(data="club")]) > 0.9
    assert "--label" in run("classify", "club.graphml").stderr


@pytest.mark.parametrize("model", ["auto", "bp"])
def test_a_saved_model_labels_a_grown_graph(task, model):
    graph, y, _ = task
    edges, nodes = pd.read_csv("edges.csv").set_axis(["a", "b"], axis=1), pd.read_csv("nodes.csv")
    edges, nodes = edges.assign(calls=2), nodes.assign(zip=np.where(nodes.index < 200, ["01", "x"] * 120, "01"))
    edges[edges.a.isin(graph.ids[:200]) & edges.b.isin(graph.ids[:200])].to_csv("edges.csv", index=False)
    nodes[:200].to_csv("nodes.csv", index=False)
    first = run(*CLASSIFY, "--weight", "calls", "--categorical", "zip", "--model", model, "--save", "m.ssnc")
    assert run("predict", "m.ssnc", "edges.csv", "nodes.csv").stdout == first.stdout

    edges.to_parquet("grown.parquet")
    later = nodes.iloc[::-1, ::-1].drop(columns="topic").assign(zip="01", extra="1 kg").rename(columns=str.upper)
    later.to_csv("grown.csv", index=False)
    result = run("predict", "m.ssnc", "grown.parquet", "grown.csv")
    table = pd.read_csv(io.StringIO(result.stdout), index_col="id").loc[graph.ids[200:]]
    assert np.mean(table.label == y[200:]) > 0.85 and not table.given.any() and "weight = 'calls'" in result.stderr

    for changed, message in (
        (later.drop(columns="W7"), "no column 'w7'"),
        (later.assign(W7="x"), "fitted with numbers"),
    ):
        changed.to_csv("grown.csv", index=False)
        result = run("predict", "m.ssnc", "grown.parquet", "grown.csv")
        assert result.exit_code == 2 and message in result.stderr
    assert "is no model file" in run("predict", "edges.csv", "edges.csv").stderr


@pytest.mark.parametrize("how", ["the same column", "another column", "a file", "saved from Python"])
def test_predict_uses_labels_that_were_added_or_corrected(task, how):
    _, y, known = task
    said = run(*CLASSIFY, "--save", "m.ssnc").stderr
    assert "It holds: the 60 given labels with their ids" in said
    if how == "saved from Python":
        ssnc.load("m.ssnc").save("m.ssnc")
    before = pd.read_csv(io.StringIO(run("predict", "m.ssnc", "edges.csv", "nodes.csv").stdout))

    newer = np.where(known | (np.arange(240) < 120), y, None)
    newer[[0, 1]] = ["ant" if name != "ant" else "bee" for name in y[:2]]  # one corrected, one new and surprising
    newer[4] = None
    nodes = pd.read_csv("nodes.csv").assign(topic=newer, note="x")
    options = {"another column": ["--label", "checked"], "a file": ["--labels", "new.csv"]}.get(how, [])
    nodes[["id", "topic"]].dropna().to_csv("new.csv", index=False)
    nodes.rename(columns={"topic": "checked"} if options else {}).to_csv("nodes.csv", index=False)
    result = run("predict", "m.ssnc", "edges.csv", "nodes.csv", *options)
    table = pd.read_csv(io.StringIO(result.stdout))

    newer[4] = y[4]
    given = pd.notna(newer)
    assert "90 labels are new and 1 corrected" in result.stderr
    assert table.given.tolist() == given.tolist() and table.label[given].tolist() == newer[given].tolist()
    assert table.confidence[:2].max() < 0.2
    later, _ = ssnc.read_graph("edges.csv", "nodes.csv", features=[f"w{number}" for number in range(60)])
    expected = ssnc.load("m.ssnc").predict_proba(later[~given], labels=newer)
    np.testing.assert_allclose(table.iloc[~given, 4:], expected, atol=1e-5)
    assert abs(before.iloc[~given, 4:] - expected).max(axis=None) > 1e-3  # a hundred times the tolerance above


def test_predict_refuses_labels_that_it_cannot_use():
    run(*CLASSIFY, "--save", "m.ssnc")
    nodes = pd.read_csv("nodes.csv")
    nodes.assign(topic=nodes.topic.mask(nodes.index == 1, "dog")).to_csv("nodes.csv", index=False)
    for options, message in (([], "'dog', which is none of the model's classes"), (["--label", "x"], "no column 'x'")):
        result = run("predict", "m.ssnc", "edges.csv", "nodes.csv", *options)
        assert result.exit_code == 2 and message in result.stderr
    assert run("predict", "m.ssnc", "edges.csv", "nodes.csv", "--unlabelled", "dog").exit_code == 0


def test_a_model_that_the_command_saved_in_format_1_gives_the_same_table():
    folder = Path(__file__).parent / "models"
    result = run("predict", *(str(folder / name) for name in ("format1/command.ssnc", "edges.csv", "nodes.csv")))
    expected = pd.read_csv(folder / "format1" / "command.csv")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(result.stdout)), expected, atol=0.005)


def test_a_column_of_which_nothing_is_kept_is_named():
    pd.read_csv("nodes.csv").assign(passport=[f"P{i}x" for i in range(240)]).to_csv("nodes.csv", index=False)
    for command in (CLASSIFY, ["evaluate", *CLASSIFY[1:], "--model", "auto", "--folds", "2"]):
        assert run(*command).stderr.count("'passport' is not used") == 1


def test_files_without_headers_are_read_alike_by_predict():
    pd.read_csv("edges.csv").to_csv("edges.csv", index=False, header=False)
    nodes = pd.read_csv("nodes.csv")
    nodes[["id", "topic"]].to_csv("labels.csv", index=False, header=False)
    nodes.iloc[:, :4].to_csv("nodes.csv", index=False, header=False)
    first = run("classify", "edges.csv", "nodes.csv", "--labels", "labels.csv", "--save", "m.ssnc")
    assert "numbers: column 2, column 3, column 4" in first.stderr
    assert run("predict", "m.ssnc", "edges.csv", "nodes.csv").stdout == first.stdout


def test_the_summary_and_its_warnings(task):
    graph, y, known = task
    said = run(*CLASSIFY).stderr
    assert re.search(r"Expect: +[\d.]+% right \(95 % interval", said) and "Warning" not in said
    assert re.search(r"largest class [\d.]+%; features only [\d.]+%\nRecall: +'...' \d+%", said)
    pd.read_csv("nodes.csv").assign(colour=pd.factorize(y)[0]).to_csv("nodes.csv", index=False)
    assert "'colour' alone gives the label away" in run(*CLASSIFY).stderr
    write_tables(graph, np.where(known, np.random.default_rng(0).permutation(y), None))
    assert "no better than guessing" in run(*CLASSIFY).stderr


def test_generate_then_evaluate():
    made = run("generate", "bench", "--nodes", "2000", "--features", "100", "--classes", "3", "--labelled", "0.1")
    optimum = json.loads(Path("bench/about.json").read_text())["optimal_accuracy"]
    command = shlex.split(made.stdout.split("To compare: ssnc")[1])
    scores = pd.read_csv(io.StringIO(run(*command, "--model", "bp", "--format", "csv").stdout), index_col="model")
    assert abs(scores.accuracy["bp"] - optimum) < 0.04 and scores.accuracy["guessing"] < 0.4
    assert run("generate", "bench").exit_code == run("generate", "other", "--nodes", "3").exit_code == 2


def test_evaluate_never_trains_on_what_it_scores(task):
    graph, y, _ = task
    write_tables(graph, noise := np.random.default_rng(0).permutation(y))
    pd.DataFrame({"id": graph.ids, "topic": noise})[:120].to_csv("test.csv", index=False)
    for how in (["--folds", "2"], ["--test", "test.csv"]):
        assert run("evaluate", *CLASSIFY[1:], *how, "--model", "auto", "-o", "scores.csv").exit_code == 0
        assert pd.read_csv("scores.csv").accuracy.between(0.2, 0.45).all()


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


def test_a_long_fit_says_how_far_it_has_come(capsys, monkeypatch, task):
    from spectral_ssnc.cli import console

    graph, y, known = task
    for seconds, is_said in ((1000, False), (-1, True)):
        monkeypatch.setattr(console, "SECONDS_BETWEEN_LINES", seconds)
        with console.working("Fitting"):
            ssnc.NodeClassifier().fit(graph[known], y[known])
        assert ("Fitting: Solving views, 1 of" in capsys.readouterr().err) == is_said
