"""The commands, for several labels, a number, positives only and a rare class."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import spectral_ssnc as ssnc
from spectral_ssnc.cli import app

N = 400
FILES = ["edges.csv", "nodes.csv"]
OPTIONS = {"several": ["--kind", "several"], "number": [], "positives": [], "rare": []}


def run(*arguments, status=0):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def table_of(result, index="id"):
    return pd.read_csv(io.StringIO(result.stdout), index_col=index)


def scores_of(*arguments):
    result = run("evaluate", *FILES, "--label", "y", "--model", "auto", "--format", "csv", *arguments)
    return table_of(result, "model"), result.stderr


def write_labels(labels):
    pd.read_csv("nodes.csv", index_col="id").assign(y=labels).to_csv("nodes.csv")


@pytest.fixture(autouse=True)
def truth(tmp_path, monkeypatch):
    """For each kind, the label of every node. A random half is `known`."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    group = rng.integers(8, size=N)
    size = rng.normal(size=N)
    ids = pd.Index([f"n{number}" for number in range(N)], name="id")
    sources, targets = np.nonzero(rng.random((N, N)) < np.where(group[:, None] == group, 0.1, 0.002))
    pd.DataFrame({"source": ids[sources], "target": ids[targets]}).to_csv("edges.csv", index=False)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(7, size=N), "D")
    pd.DataFrame({"size": size, "day": days}, ids).to_csv("nodes.csv")
    return pd.DataFrame(
        {
            "several": [
                ("big;" if x > 0 else "") + ("east" if g < 4 else "west") for x, g in zip(size, group, strict=True)
            ],
            "number": (1e8 + 1000 * (group + size + 0.3 * rng.normal(size=N))).round(2),
            "positives": np.where(group == 0, "fraud", None),
            "rare": np.where(group == 0, "fraud", "clean"),
            "known": rng.random(N) < 0.5,
            "day": days,
        },
        ids,
    )


def classify(truth, kind, *arguments, status=0):
    write_labels(truth[kind].where(truth.known))
    return run("classify", *FILES, "--label", "y", *OPTIONS[kind], *arguments, status=status)


def test_several_labels(truth):
    result = classify(truth, "several")
    table = table_of(result)
    assert table.columns.tolist() == ["labels", "given", "p_big", "p_east", "p_west"]
    assert table.labels[truth.known].equals(truth.several[truth.known]) and table.given.equals(truth.known)
    assert (table.labels == truth.several)[~truth.known].mean() > 0.85
    assert not table.p_east[truth.known].isin([0, 1]).all() and "Target:   several labels" in result.stderr
    assert "--kind several" in run("classify", *FILES, "--label", "y", status=2).stderr
    assert "one class per node" in classify(truth, "several", "--model", "bp", status=2).stderr


def test_a_number(truth):
    result = classify(truth, "number")
    table = table_of(result)
    assert table.columns.tolist() == ["value", "given", "predicted", "low", "high"]
    assert table.value[truth.known].equals(truth.number[truth.known]) and "Target:   a number" in result.stderr
    assert (table.value == table.predicted).equals(~truth.known)
    assert truth.number.between(table.low, table.high).groupby(truth.known).mean().between(0.8, 0.98).all()
    graph, labels = ssnc.read_graph(*FILES, label="y")
    model = ssnc.NodeRegressor().fit(graph, labels)
    expected = np.column_stack([model.predict(graph), model.predict_interval(graph)])
    np.testing.assert_allclose(table[["predicted", "low", "high"]][~truth.known], expected[~truth.known], atol=0.01)
    np.testing.assert_allclose(table.predicted[truth.known], model.held_out_, atol=0.01)

    write_labels(truth.number[:6])
    result = run("classify", *FILES, "--label", "y")
    assert table_of(result).low.isna().all() and "low and high are empty" in result.stderr


def test_whole_numbers_with_many_values_are_a_question(truth):
    write_labels(truth.number.rank().floordiv(10).astype(int).where(truth.known))
    for command in ("classify", "evaluate"):
        assert re.search("different values.*--kind number", run(command, *FILES, "--label", "y", status=2).stderr)
    assert "predicted" in table_of(run("classify", *FILES, "--label", "y", "--kind", "number"))


def test_positives_in_a_column_or_a_file(truth):
    in_column = classify(truth, "positives")
    table = table_of(in_column)
    n_free = (~table.given).sum()
    assert table.columns.tolist() == ["score", "rank", "given"]
    assert (
        table["rank"][:n_free].tolist() == list(range(1, n_free + 1)) and table.score[:n_free].is_monotonic_decreasing
    )
    assert (truth.positives[table.index[:15]] == "fraud").mean() > 0.8

    Path("frauds.txt").write_text("\n".join(table.index[table.given]))
    in_file = run("classify", *FILES, "--labels", "frauds.txt", "--ignore", "y", "--top", "15")
    assert in_file.stdout.splitlines() == in_column.stdout.splitlines()[:16]


def test_sorting_the_top_and_weights(truth):
    plain = table_of(classify(truth, "rare"))
    top = classify(truth, "rare", "--top", "10", "-o", "list.csv", "--report", "report.html")
    expected = plain[~plain.given].p_fraud.nlargest(10)
    assert pd.read_csv("list.csv").p_fraud.tolist() == expected.tolist() and "by 'fraud'" in top.stderr
    assert "list.csv" in Path("report.html").read_text()
    weighted = table_of(classify(truth, "rare", "--class-weight", "fraud=10", "--sort-by", "clean"))
    assert weighted.given.is_monotonic_increasing and weighted.p_clean[~weighted.given].is_monotonic_decreasing
    odds = (weighted.p_fraud / weighted.p_clean) / (plain.p_fraud / plain.p_clean)
    np.testing.assert_allclose(odds, 10, rtol=1e-3)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("rare", ["--sort-by", "frod"], "'frod' is none of the classes"),
        ("rare", ["--class-weight", "frod=2"], "none of the classes"),
        ("rare", ["--class-weight", "fraud=-2"], "CLASS=WEIGHT"),
        ("rare", ["--class-weight", "balanced", "--model", "bp"], "--model auto"),
        ("rare", ["--positive", "frod"], "No positive is known"),
        ("several", ["--top", "5"], "--sort-by"),
        ("number", ["--sort-by", "fraud"], "no class 'fraud'"),
        ("number", ["--class-weight", "balanced"], "is for classes"),
    ],
)
def test_a_list_that_cannot_be_made_is_refused_before_any_output(truth, kind, arguments, message):
    result = classify(truth, kind, *arguments, status=2)
    assert message in result.stderr and not result.stdout


@pytest.mark.parametrize("kind", ["several", "number", "positives"])
def test_a_saved_model_reads_later_labels_as_its_own_kind(truth, kind):
    before = table_of(classify(truth, kind, "--save", "m.ssnc"))
    again = table_of(run("predict", "m.ssnc", *FILES))
    pd.testing.assert_frame_equal(again.loc[before.index], before, atol=1e-3, check_like=True)

    new = truth.index[~truth.known][0]
    cell = {"several": "west|big", "number": "-1", "positives": "fraud"}[kind]
    Path("new.csv").write_text(f"id,y\n{new},{cell}\n")
    result = run("predict", "m.ssnc", *FILES, "--labels", "new.csv")
    row = table_of(result).loc[new]
    assert "1 labels are new and 0 corrected" in result.stderr and row.given
    if kind == "several":
        assert row.labels == "big;west" and row.p_west == pytest.approx(before.p_west[new], abs=1e-4)
    if kind == "number":
        assert row.value == -1 and row.predicted == pytest.approx(before.predicted[new])


@pytest.mark.parametrize("kind", ["several", "number"])
def test_a_model_from_python_finds_its_column(truth, kind):
    write_labels(truth[kind][:200])
    model = ssnc.NodeRegressor() if kind == "number" else ssnc.NodeClassifier()
    model.fit(*ssnc.read_graph(*FILES, label="y", kind=kind)).save("m.ssnc")
    write_labels(truth[kind][:203])
    assert "3 labels are new" in run("predict", "m.ssnc", *FILES).stderr


@pytest.mark.parametrize("kind", OPTIONS)
def test_explain_prints_what_the_model_says(truth, kind):
    first = table_of(classify(truth, kind, "--save", "m.ssnc")).index[:2]
    graph, _ = ssnc.read_graph(*FILES, ignore="y")
    said = run("explain", "m.ssnc", *FILES, "--node", first[0], "--node", first[1]).stdout
    assert said.strip() == "\n\n".join(str(ssnc.load("m.ssnc").explain_node(graph, id)) for id in first).strip()
    assert "No node has the id 'nobody'" in run("explain", "m.ssnc", *FILES, "--node", "nobody", status=2).stderr
    assert "class" in run("explain", "m.ssnc", *FILES, "--top", "1", "--class", "frod", status=2).stderr


@pytest.mark.parametrize(
    ("kind", "measure", "guessing"),
    [
        ("several", "mean_average_precision", 0.5),
        ("number", "r2", 0),
        ("positives", "roc_auc", 0.5),
        ("rare", "roc_auc", 0.5),
    ],
)
def test_evaluate_finds_signal_and_none_in_noise(truth, kind, measure, guessing):
    write_labels(truth[kind].where(truth.known))
    scores, _ = scores_of(*OPTIONS[kind], "--folds", "2")
    assert scores[measure]["auto"] > 0.8 and scores[measure]["guessing"] == pytest.approx(guessing, abs=0.06)

    noise = truth[kind].sample(frac=1, random_state=0).set_axis(truth.index)
    write_labels(noise)
    noise[:200].rename("y").to_csv("test.csv")
    scores, _ = scores_of(*OPTIONS[kind], "--test", "test.csv")
    assert scores[measure]["auto"] < guessing + 0.2


def test_evaluate_by_date_scores_only_the_future(truth):
    is_later = truth.day >= "2024-01-06"
    labels = truth.rare.where(~is_later, truth.rare.map({"fraud": "clean", "clean": "fraud"}))
    write_labels(labels)
    scores, said = scores_of("--by-date", "day", "--cut", "2024-01-06", "--sort-by", "fraud", "--top", "7")
    assert scores.accuracy["auto"] < 0.1, "the rule was reversed at the cut, and the model cannot know"
    assert f"{(~is_later).sum()} labels before 2024-01-06, scoring {is_later.sum()}" in said
    assert "'day' is no feature" in said and "dates: day" not in said and "precision_at_7" in scores

    _, said = scores_of("--by-date", "day", "--features", "day", "--features", "size")
    cut, count = re.search(r"before (\S+), scoring (\d+)", said).groups()
    assert int(count) == (truth.day >= cut).sum() and "also a feature" in said
    for arguments, message in ((["--cut", "2031-01-01"], "none on one side"), (["--cut", "1/2/24"], "2024-12-31")):
        assert message in run("evaluate", *FILES, "--label", "y", "--by-date", "day", *arguments, status=2).stderr


def test_evaluate_positives_by_the_date_they_were_found(truth):
    truth.day[truth.known & truth.positives.notna()].rename("found").to_csv("frauds.csv")
    scores = table_of(
        run("evaluate", *FILES, "--labels", "frauds.csv", "--by-date", "found", "--format", "csv"), "model"
    )
    assert scores.index.tolist() == ["auto", "guessing"] and scores.roc_auc["auto"] > 0.85


def test_every_option_has_help():
    for name, command in typer.main.get_command(app).commands.items():
        assert [(name, option.name) for option in command.params if not option.help] == []
