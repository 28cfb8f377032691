import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import spectral_ssnc as ssnc
from spectral_ssnc.estimators.labels import Labels
from spectral_ssnc.report.giveaways import giveaway_columns

HOSTILE = np.array(["<img src=x onerror=alert(1)>", r"$\nonsense$", "_漢\x1b[2J"], object)


@pytest.fixture(scope="module", params=["NodeClassifier", "BPClassifier"])
def found(request, task):
    graph, y, known = task
    graph = ssnc.Graph(graph.adjacency, graph.features, "</td><script>" + graph.ids)
    return ssnc.assess(getattr(ssnc, request.param)().fit(graph[known], HOSTILE[pd.factorize(y)[0]][known]), graph)


def test_the_page_is_inert_and_self_contained(found, tmp_path):
    ssnc.write_report(found, tmp_path / "r.html", "</title><script>")
    page, tags, parser = (tmp_path / "r.html").read_text(encoding="utf-8"), [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    assert not {"script", "link", "a"} & {tag for tag, _ in tags} and "\x1b" not in page
    images = [attributes["src"] for tag, attributes in tags if tag == "img"]
    drawn = [ElementTree.fromstring(base64.b64decode(re.sub("^data:.*?,", "", source))) for source in images]
    assert len(drawn) == 5 and all({HOSTILE[1], r"_漢\x1b[2J"} <= set(drawn[i].itertext()) for i in (0, 3, 4))
    assert f"{found.accuracy:.1%}" in page and "&lt;/td&gt;&lt;script&gt;n" in page


@pytest.mark.parametrize("name", ["confusion", "calibration", "sources", "class_links", "graph"])
def test_plots_take_and_return_axes(found, name):
    ax = Figure().subplots()
    assert getattr(ssnc, f"plot_{name}")(found, ax) is ax and ax.has_data()


def test_the_figures_are_those_of_the_held_out_predictions(found):
    given, guessed = found.model.labels_.to_numpy(), found.model.classes_[found.model.held_out_proba_.argmax(axis=1)]
    assert found.accuracy == np.mean(given == guessed) > found.features_only > found.majority_rate
    assert found.by_class.recall.to_dict() == {name: np.mean(guessed[given == name] == name) for name in HOSTILE}
    assert not found.to_label().isin(found.model.labels_.index).any()


@pytest.mark.parametrize("labels", [{0: "a", 1: "b"}, dict(enumerate("aabb"))])
def test_a_report_with_nothing_to_grade_or_to_label(tmp_path, labels):
    graph = ssnc.Graph(np.zeros((4, 4)))
    ssnc.write_report(ssnc.assess(ssnc.NodeClassifier().fit(graph, labels), graph), tmp_path / "r.html")
    assert "no estimate of accuracy" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("rare", [0.5, 0.05])
def test_only_a_giveaway_is_called_one(rare):
    rng = np.random.default_rng(0)
    codes = np.sort(rng.random(400) < rare).astype(int)
    table = pd.DataFrame(rng.random((400, 200)) < 0.1).assign(
        name=[f"n{i}" for i in range(400)],
        useful=codes + rng.normal(0, 0.5, 400),
        closed=np.where(codes, rng.random(400), np.nan),
        queue=np.where(codes, rng.choice(list("ab"), 400), rng.choice(list("cd"), 400)),
    )
    assert giveaway_columns(table, Labels(np.arange(400), codes, np.arange(2))) == ["closed", "queue"]
