"""Each kind of label, in the layouts that people have it in."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import spectral_ssnc as ssnc
from spectral_ssnc.io.reading import read_tables

IDS = [f"n{number}" for number in range(60)]
SETS = {"n0": ["jazz", "rock"], "n1": ["folk"], "n2": ["folk", "rock"], "n3": ["jazz"]}
FLAGS = pd.DataFrame({name: [int(name in each) for each in SETS.values()] for name in ("folk", "jazz", "rock")}, SETS)
NUMBERS = {"n0": 1250.5, "n1": -1.0, "n2": 3.0, "n3": 1234567.25}


@pytest.fixture(autouse=True)
def edges(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"source": IDS, "target": np.roll(IDS, 1)}).to_csv("edges.csv", index=False)


def read(text, name="labels.csv", **options):
    if text is not None:
        Path(name).write_text(text)
    return ssnc.read_graph("edges.csv", labels=name, **options)[1].dropna().to_dict()


def column(*cells, separator="\t"):
    return f"id{separator}y\n" + "".join(f"{id}{separator}{cell}\n" for id, cell in zip(IDS, cells, strict=False))


@pytest.mark.parametrize(
    "text",
    [
        column("1250.5", "-1", "3", "1234567.25", "NA"),
        column("1,250.5", "-1", "3", "1,234,567.25", "n/a"),
        column("1.250,5", "-1", "3", "1.234.567,25", "#N/A", separator=";"),
        column("1 250,50 €", "−1,00 €", "3,00 €", "1 234 567,25 €", "NULL"),
        column("1.2505e3", "-1.0", "+3", "1234567.25", ""),
    ],
)
def test_numbers_as_people_save_them(text):
    assert read(text) == read(text, kind="number") == NUMBERS


def test_whole_numbers():
    assert read(column(1, 2, 3, 1)) == {"n0": "1", "n1": "2", "n2": "3", "n3": "1"}
    assert read(column(1, 2, -1, "NA"), kind="number") == {"n0": 1, "n1": 2, "n2": -1}
    assert read(column("1.5", "2.5"), kind="classes") == read(column("1.5", "2.5"), exact_labels=True)
    assert read(column("01.1", "01.2", "02.1"))["n0"] == "01.1"
    assert read(column(*[*range(25)] * 2))["n3"] == "3", "in Python, plain digits serve either model"
    assert "--kind number" in read_tables("edges.csv", labels="labels.csv").target.question
    with pytest.raises(ValueError, match=r"25 different values, from -1 to 23.*--kind number"):
        read(column(*[*range(-1, 24)] * 2))


def test_the_decimal_mark_of_a_label_is_that_of_its_file():
    Path("nodes.csv").write_text("id;share;income\nn0;0,5;1.500\nn1;0,25;2.250\n")
    assert ssnc.read_graph("edges.csv", "nodes.csv", label="income", kind="number")[1].sum() == 3750
    pd.DataFrame({"id": ["n0", "n1"], "income": [1.125, 2.25]}).to_parquet("labels.parquet")
    assert read(None, "labels.parquet", decimal=",") == {"n0": 1.125, "n1": 2.25}


SEVERAL = {
    "semicolons": (column("rock; jazz", "folk", "folk;rock;", "jazz", "NA"), {"kind": "several", "unlabelled": "NA"}),
    "bars": (column("jazz|rock", "folk", "folk|rock", "jazz"), {"kind": "several"}),
    "commas": (column("jazz, rock", "folk", "folk,rock", "jazz"), {"kind": "several"}),
    "slashes": (column("jazz/rock", "folk", "folk/rock", "jazz"), {"label_separator": "/"}),
    "Python's lists": (column(*SETS.values()), {}),
    "PostgreSQL's arrays": (column("{jazz,rock}", "{folk}", "{folk,rock}", "{jazz}"), {}),
    "a row each": (pd.Series(SETS).explode().to_csv(index_label="id"), {}),
    "zeros and ones": (FLAGS.to_csv(index_label="id") + "n4,,,\n", {}),
    "true and false": (FLAGS.astype(bool).to_csv(index_label="id"), {}),
    "ticks": (FLAGS.replace({0: "", 1: "x"}).to_csv(index_label="id"), {}),
    "among other columns": (FLAGS.assign(age=7).to_csv(index_label="id"), {"label": ["folk", "JAZZ", 4]}),
    "JSON by id": (json.dumps(SETS), {"name": "labels.json"}),
    "JSON records": (json.dumps([{"id": id, "y": each} for id, each in SETS.items()]), {"name": "labels.json"}),
    "JSON Lines": ("\n".join(json.dumps({"id": id, "y": each}) for id, each in SETS.items()), {"name": "labels.jsonl"}),
}


@pytest.mark.parametrize("layout", SEVERAL)
def test_several_labels(layout):
    text, options = SEVERAL[layout]
    assert read(text, **options) == SETS


def test_label_columns_are_no_features():
    FLAGS.add_prefix("is_").assign(age=[7, 9, 8, 7]).to_csv("nodes.csv", index_label="id")
    graph, labels = ssnc.read_graph("edges.csv", "nodes.csv", label="is_*")
    assert graph.features.columns.tolist() == ["age"] and labels["n0"] == ["is_jazz", "is_rock"]
    FLAGS.add_prefix("is_").to_csv("labels.csv", index_label="id")
    assert ssnc.read_graph("edges.csv", "nodes.csv", labels="labels.csv")[0].features.columns.tolist() == ["age"]


@pytest.mark.parametrize(("others", "n_known"), [(None, 5), ([], 4)])
def test_an_empty_list_is_a_gap_only_if_there_is_no_other(others, n_known):
    pd.DataFrame({"id": IDS, "y": [*SETS.values(), [], *[others] * 55]}).to_parquet("nodes.parquet")
    labels = ssnc.read_graph("edges.csv", "nodes.parquet", label="y")[1].dropna()
    assert labels[:4].to_dict() == SETS and len(labels) == n_known


POSITIVES = {
    "bare ids": ("n3\nn7\nn9\n", {}),
    "with a header": ("account\nn3\nn7\nn9\nn7\n", {}),
    "a Series": (pd.Series(["n3", "n7", "n9"]).to_csv(), {}),
    "a JSON list": ('["n3", "n7", "n9"]', {"name": "labels.json"}),
    "with notes": ("id,found,by\nn3,May,Al\nn7,May,Bo\nn9,June,Al\n", {"kind": "positives"}),
    "the days they were found": ("id,y\nn3,2024-05-01\nn4,\nn7,2024-05-01\nn9,2024-06-12\n", {"kind": "positives"}),
    "one value": ("id,y\nn3,fraud\nn4,\nn7,fraud\nn9,fraud\n", {}),
    "zeros and ones": ("id,y\nn3,1\nn4,0\nn7,1\nn9,1\n", {"kind": "positives"}),
    "a named value": ("id,y\nn3,fraud\nn4,open\nn7,fraud\nn9,fraud\n", {"positive": "fraud"}),
}


@pytest.mark.parametrize("layout", POSITIVES)
def test_positives(layout):
    text, options = POSITIVES[layout]
    name = options.get("name", "labels.csv")
    Path(name).write_text(text)
    reading = read_tables("edges.csv", labels=name, **{key: options[key] for key in options if key != "name"})
    assert reading.target.kind == "positives"
    assert sorted(ssnc.NodeRanker().fit(reading.graph, reading.labels).labels_.index) == ["n3", "n7", "n9"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (column("a;b", "a", "b"), {}, "line 2: 'a;b' looks like several labels.*--kind several"),
        (column("1,2", "2", "2,3", "3", "1"), {}, "line 2: '1,2' may be several labels, or a number"),
        (column("1,250", "2,500", "900"), {"kind": "number"}, "Give decimal"),
        (column("0.5", "1.5", "12 kg"), {}, "line 4: '12 kg' in 'y' is no number.*--unlabelled"),
        (column("0.5", "(1.5)", "2.5"), {}, "line 3: .* is no number"),
        ("id\nn1\nn2\n", {"label": "income"}, "has only ids"),
        (column("a;b", "A"), {"kind": "several"}, "another spelling"),
        (column(*"abababababab") + "n0\tb\n", {}, "line 14: the id 'n0' occurs again.*--kind several"),
        (column("0.5", "1.5") + "n0\t2.5\nn1\t3.5\n", {}, "the id 'n0' occurs again"),
        ("id,a,b\nn0,1,0\nn1,,1\n", {}, "line 3: '' in 'a' is a gap in a row"),
        ("id,a,b\nn0,1,0\nn1,2,1\n", {"label": ["a", "b"]}, "line 3: '2' in 'a' is neither 0 nor 1"),
        ("id,a,b\nn0,1,0\nn1,0,1\n", {"label": ["a", "b"], "kind": "number"}, "name one column"),
        (column("fraud", "clean"), {"kind": "positives"}, "--positive"),
        (column("fraud", "clean"), {"kind": "number", "positive": "fraud"}, "is for positives only"),
        (column("a", "b"), {"kind": "regression"}, "must be one of"),
        ("y\n" + "red\nblue\n" * 30, {}, "ids are missing"),
    ],
)
def test_what_is_unclear_or_wrong_is_named(text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_each_kind_in_a_database():
    people = FLAGS.add_prefix("is_").assign(income=pd.Series(NUMBERS), flag=[1, None, None, 1], age=[7, 9, 8, 7])
    people["tags"] = [";".join(each) for each in SETS.values()]
    with closing(sqlite3.connect("a.db")) as database:
        people.to_sql("people", database, index_label="id", dtype={"id": "TEXT PRIMARY KEY"})
        pd.DataFrame({"people_id": list(SETS) * 2, "fee": range(8)}).to_sql("visits", database, index=False)

    assert ssnc.read_database("a.db", "people.income")[1].to_dict() == NUMBERS
    assert ssnc.read_database("a.db", "people.tags", kind="several")[1].to_dict() == SETS
    graph, labels = ssnc.read_database("a.db", "people.is_*")
    assert labels["n0"] == ["is_jazz", "is_rock"] and "is_jazz" not in graph.node_types["people"].features
    assert ssnc.NodeRanker().fit(*ssnc.read_database("a.db", "people.flag")).labels_.index.tolist() == ["n0", "n3"]


def test_bare_ids_may_hold_spaces():
    Path("edges.csv").write_text("source,target\nAl Ash,Bo Birch\nBo Birch,Cher\nCher,Di van Dam\n")
    assert list(read("Al Ash\nDi van Dam\nCher\n", "labels.txt")) == ["Al Ash", "Cher", "Di van Dam"]


def test_a_total_is_no_label():
    text = column(*NUMBERS.values()) + f"Total\t{sum(NUMBERS.values())}\n"
    assert read(text) == NUMBERS
    assert ssnc.read_graph("edges.csv", "labels.csv", label="y")[1].dropna().to_dict() == NUMBERS
