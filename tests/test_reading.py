import gzip

import numpy as np
import pandas as pd
import pytest

import spectral_ssnc as ssnc

EDGES = "source,target,weight\n007,NA,1.5\nNA,9007199254740993123,2\nNA,9007199254740993123,1\nRené,007,1\n"
NODES = "id,topic,size,town\n007,x,1.25,Ayr\nNA,,n/a,Ely\n9007199254740993123,-1,3,Ayr\nRené,x,4,\nalone,,5,Ely\n"


@pytest.fixture
def read(tmp_path):
    def read(edges=EDGES, nodes=NODES, **options):
        for name, content in (("edges.csv", edges), ("nodes.csv", nodes)):
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return ssnc.read_graph(tmp_path / "edges.csv", tmp_path / "nodes.csv", **{"label": "topic"} | options)

    return read


def assert_is_the_sample(graph, labels):
    assert graph.ids.tolist() == labels.index.tolist() == ["007", "NA", "9007199254740993123", "René", "alone"]
    assert dict(graph.adjacency.todok()) == {(0, 1): 1.5, (1, 2): 3, (3, 0): 1}
    assert labels.fillna("?").tolist() == ["x", "?", "-1", "x", "?"]
    np.testing.assert_array_equal(graph.features.iloc[:, 0], [1.25, np.nan, 3, 4, 5])
    assert graph.features.iloc[:, 1].fillna("?").tolist() == ["Ayr", "Ely", "Ayr", "?", "Ely"]


FORMS = {
    "clean": lambda text: text,
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "padding": lambda text: text.replace(",", " , "),
    "upper-case header": lambda text: text.split("\n")[0].upper() + text[text.index("\n") :],
    "CRLF and BOM": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "bare CR": lambda text: text.replace("\n", "\r"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "Excel's sep line": lambda text: "sep=|\n" + text.replace(",", "|"),
    "blank rows": lambda text: text.replace("\n", "\n\n  \n"),
    "comments and a title": lambda text: "# made, with care, today\n% more\nMy network\n" + text,
    "comments between rows": lambda text: text.replace("\nNA", "\n# checked, twice, today\nNA"),
    "decomposed accents": lambda text: text.replace("é", "e\u0301"),
    "an empty first column": lambda text: "".join(f",{line}\n" for line in text.splitlines()),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "row numbers": lambda text: "".join(f"{i or ''},{line}\n" for i, line in enumerate(text.splitlines())),
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_in_any_usual_way(read, form):
    assert_is_the_sample(*read(FORMS[form](EDGES), FORMS[form](NODES)))


def test_without_headers(read):
    assert_is_the_sample(*read(EDGES.split("\n", 1)[1], NODES.split("\n", 1)[1], label=2, weight="3"))


def test_columns_by_option(read):
    edges = "w,cited,citing\n1.5,NA,007\n3,9007199254740993123,NA\n1,007,René\n"
    assert_is_the_sample(*read(edges, NODES.replace("id,", "key,"), source="CITING", target=2, weight="w", id="key"))
    graph, labels = read(ignore="town", categorical=["size"], unlabelled=[-1])
    assert graph.features.to_dict("list") == {"size": ["1.25", "n/a", "3", "4", "5"]} and labels.count() == 2


@pytest.mark.parametrize(
    ("text", "options", "ids"),
    [
        ("1 2\n  3    4\n", {}, "1 2 3 4"),
        ("alice,bob\nbob,cy\n", {}, "alice bob cy"),
        ("citing,cited\na,b\n", {}, "a b"),
        ("alice,bob\ncy,di\n", {"header": False}, "alice bob cy di"),
        ("0,1\n1,2\n", {"header": True}, "1 2"),
        ("#cats,#dogs\n#dogs,#pets\n", {}, "#cats #dogs #pets"),
    ],
)
def test_edges_alone(tmp_path, text, options, ids):
    (path := tmp_path / "edges.txt.gz").write_bytes(gzip.compress(text.encode()))
    graph, labels = ssnc.read_graph(path, **options)
    assert sorted(graph.ids) == ids.split() and graph.features is None and labels.isna().all()


def test_gephi_and_ids_in_one_file_only(read):
    edges = "Source,Target,Type,Id,Label\na,b,Undirected,0,\nb,new,Directed,1,\nb,b,Undirected,2,\n"
    graph, labels = read(edges, "Id,Label,topic\na,Al,x\nb,Bo,x\na,Al,x\n")
    assert graph.adjacency.toarray().tolist() == [[0, 1, 0], [1, 1, 1], [0, 0, 0]]
    assert labels.fillna("?").to_dict() == {"a": "x", "b": "x", "new": "?"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"label": "subject"}, "no column 'subject'.*'topic'"),
        ({"label": "size", "nodes": NODES.replace("1.25", "9")}, "All values of 'size' are different"),
        ({"nodes": NODES + "007,y,1,Ayr\n"}, "line 7: the id '007' occurs again"),
        ({"nodes": NODES.replace(",3,", ",3 kg,")}, "line 4: '3 kg' in 'size' is no number"),
        ({"nodes": NODES.replace(",3,", ",inf,")}, "line 4: 'inf' in 'size' is no number"),
        ({"nodes": NODES.replace("1.25", '"1,250"')}, "line 2: 1,250 .* Give decimal"),
        ({"nodes": NODES + "extra,x\n"}, "line 7: 2 cells"),
        ({"nodes": "id,topic\np,x\nq,x\n"}, "share only 0 ids"),
        ({"nodes": NODES.replace("René", "RENÉ")}, "another letter case"),
        ({"nodes": "id,topic,day\n007,x,01/02/2024\nNA,x,\n"}, "line 2: '01/02/2024' in 'day' may have the day or"),
        ({"nodes": "id,topic,day\n007,x,2024-02-01\nNA,x,2024-02-31\n"}, "line 3: '2024-02-31' in 'day' is no date"),
        ({"nodes": NODES + "\0"}, "NUL bytes|is not text"),
        ({"edges": "from,to,w\n" + EDGES}, "line 2: this looks like a second header"),
        ({"edges": "Links,,Size\nfrom,to,w\n007,NA,1\n"}, "line 2: this looks like a second header"),
        ({"nodes": "Who,topic\nid,class\n007,x\nNA,y\n"}, "line 2: this looks like a second header"),
        ({"nodes": NODES.replace("NA,,", "NA,x;-1,")}, "line 3: 'x;-1' looks like several labels"),
        ({"nodes": NODES.replace("NA,,", "NA,\"['p', 'q']\",")}, "line 3: .* several labels"),
        ({"nodes": NODES.replace("NA,,", "NA,X,")}, "line 3: 'X' looks like another spelling of 'x'"),
        ({"edges": EDGES + "9.0072E+18,007,1\n"}, "rounded"),
        ({"nodes": ""}, "holds no table"),
        ({"edges": EDGES.replace(",2\n", ",-2\n"), "weight": "weight"}, "line 3: the weight is '-2'"),
        ({"edges": EDGES + "007,,1\n"}, "line 6: the id in 'target' is empty"),
        ({"edges": "a\nb\n"}, "one column"),
    ],
)
def test_mistakes_are_named(read, arguments, message):
    with pytest.raises(ValueError, match=message):
        read(**arguments)


@pytest.mark.parametrize("layout", ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y"])
def test_dates(read, layout):
    days = pd.to_datetime(["2024-02-01", "2023-12-25"], utc=True)
    graph, _ = read(nodes="id,topic,day\n007,x,{}\nNA,x,{}\n".format(*days.strftime(layout)))
    assert graph.features.day[:2].tolist() == days.tolist()


@pytest.mark.parametrize(("decimal", "value"), [(",", 1.25), (".", 1250)])
def test_decimal_settles_an_ambiguous_number(read, decimal, value):
    graph, _ = read("source,target\n007,NA\n", NODES.replace("1.25", '"1,250"'), decimal=decimal)
    assert graph.features["size"].iloc[0] == value


def test_a_typeset_minus_sign(read):
    assert read(nodes=NODES.replace("1.25", "−1.25"))[0].features["size"].iloc[0] == -1.25


def test_a_last_row_of_totals_is_no_node(read):
    assert_is_the_sample(*read(nodes=NODES + "Total,,13.25,\n"))
    assert "Total" in read(EDGES + "Total,007,1\n", NODES + "Total,,13.25,\n")[0].ids


def test_a_first_row_may_hold_words_that_also_name_columns(read):
    graph, labels = read("source,target\nfrom,to\nto,name\n", "word,topic\nname,node\nto,x\nfrom,x\n")
    assert graph.n_edges == 2 and labels.to_dict() == {"name": "node", "to": "x", "from": "x"}
