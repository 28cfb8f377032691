import base64
import re
from copy import copy
from dataclasses import replace
from html import unescape
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import spectral_ssnc as ssnc
from spectral_ssnc.auto.weighting import Weighting
from spectral_ssnc.estimators.labels import Labels
from spectral_ssnc.report.assessment import summary
from spectral_ssnc.report.figures import MEANINGS
from spectral_ssnc.report.giveaways import giveaway_columns
from spectral_ssnc.report.shortlist import shortlist
from spectral_ssnc.report.verdict import verdict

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


def accounts(n=900, strength=1.0, seed=0):
    """A graph whose links and whose column "spend" tell a hidden level, and that level."""
    rng = np.random.default_rng(seed)
    level = rng.normal(size=n)
    order = np.argsort(strength * level + 0.4 * rng.normal(size=n))
    places = rng.integers(n, size=4 * n)
    partners = (places + rng.integers(1, 40, len(places))).clip(max=n - 1)
    ids = np.array([f"a{i}" for i in range(n)], object)
    edges = pd.DataFrame({"source": ids[order[places]], "target": ids[order[partners]]})
    table = pd.DataFrame({"spend": strength * level + rng.normal(0, 0.6, n), "age": rng.integers(18, 80, n)}, ids)
    return ssnc.Graph.from_edges(edges, table, directed=False), pd.Series(level, ids)


def fit_target(kind, graph, level, n_labels=300):
    known = level[:n_labels]
    if kind == "number":
        return ssnc.NodeRegressor().fit(graph, 1000 * known)
    if kind == "positives":
        return ssnc.NodeRanker().fit(graph, known.index[known > 1.2].tolist())
    labels = {
        "rare": (known > 1.2).map({True: "fraud", False: "fine"}),
        "classes": pd.qcut(known, 3, ["low", "mid", "high"]).astype(str),
        "several": pd.DataFrame({"rich": known > 0.5, "poor": known < -0.5, "odd": known.abs() > 1}).astype(int),
    }
    return ssnc.NodeClassifier().fit(graph, labels[kind])


def page_of(found, folder, *arguments, **options):
    ssnc.write_report(found, folder / "r.html", *arguments, **options)
    return unescape((folder / "r.html").read_text(encoding="utf-8"))


KINDS = ["rare", "classes", "several", "number", "positives"]


@pytest.fixture(scope="module")
def assessed():
    graph, level = accounts()
    return {kind: ssnc.assess(fit_target(kind, graph, level), graph) for kind in KINDS}


@pytest.mark.parametrize("kind", KINDS)
def test_every_target_has_a_summary_and_a_page(assessed, kind, tmp_path):
    found = assessed[kind]
    assert "95 % interval" in summary(found)["Expect"] and not found.warnings
    page = page_of(found, tmp_path, "Accounts", predictions="out.csv", top=60)
    in_order = ["Useful", "Next step", "out.csv", "The shortlist", "spend is", "The evidence", "<img"]
    places = [page.index(part) for part in in_order]
    assert places == sorted(places) and page.count("<ul>") == 60
    assert max(page.lower().count(meaning.lower()) for meaning in MEANINGS.values()) == 1
    assert not re.search(r"https?:|url\(|\bnan\b|None\b[^.]", re.sub(r'"data:[^"]*"', "", page))


def test_the_top_is_measured_on_the_same_share_of_the_labels(assessed):
    found = assessed["rare"]
    is_fraud = found.model.labels_.to_numpy() == "fraud"
    first = is_fraud[np.argsort(-found.held_out[:, 1])[:30]]
    line = summary(found, top=60)["Top"]  # a tenth of the 600 unlabelled nodes, and so 30 of the 300 labels
    assert f"precision {first.mean():.0%} and recall {first.sum() / is_fraud.sum():.0%} among the first 60 " in line
    assert "first 20 nodes" in summary(found, top=3)["Top"] and "shorter list" in summary(found, top=3)["Top"]


def test_sorting_by_a_class_or_a_label(assessed):
    assert "Ranking" not in summary(assessed["classes"])
    assert summary(assessed["classes"], "high")["Ranking"].startswith("'high'")
    assert summary(assessed["several"], "poor")["Ranking"].startswith("'poor'")
    with pytest.raises(ValueError, match="no class or label 'huge'"):
        summary(assessed["classes"], "huge")
    with pytest.raises(ValueError, match="whole number from 1"):
        summary(assessed["rare"], top=0)


def test_a_weighted_estimate_is_the_models_own_and_says_so(assessed):
    model = copy(assessed["classes"].model)
    model.weighting_ = Weighting("they are old", np.linspace(0.5, 1.5, 300) / 300)
    model.estimated_accuracy_ = 0.5
    model.accuracy_interval_ = (0.4, 0.6)
    line = summary(ssnc.assess(model, assessed["classes"].graph))["Expect"]
    assert line.startswith("50.0% right (95 % interval: 40.0% to 60.0%), corrected")
    found = ssnc.assess(model, assessed["classes"].graph)
    assert "corrected" in verdict(found).detail and "unproven" in verdict(found, "high").headline


@pytest.mark.parametrize("kind", ["rare", "several", "number", "positives"])
def test_noise_and_a_giveaway_are_called_so(kind, tmp_path):
    graph, level = accounts(strength=0)
    found = ssnc.assess(fit_target(kind, graph, level), graph)
    page = page_of(found, tmp_path)
    assert "no better than" in found.warnings[0] and "No use" in page and "The shortlist" not in page
    leak = level.where(np.arange(len(level)) < 300, 0) if kind == "positives" else level
    graph = ssnc.Graph(graph.adjacency, graph.features.assign(leak=leak), graph.ids)
    found = ssnc.assess(fit_target(kind, graph, level), graph)
    assert "'leak' alone gives" in found.warnings[0] and verdict(found).headline.startswith("Too good to trust")


def test_the_verdict_foretells_the_list(assessed):
    found = assessed["rare"]
    is_fraud = accounts()[1] > 1.2
    listed = shortlist(found, count=100)
    assert listed.probability.is_monotonic_decreasing and not listed.index.isin(found.model.labels_.index).any()
    claim = r"Useful as a review list: (\d+)% of those flagged are “fraud”, against ([\d.]+)% at random"
    precision, base_rate = map(float, re.match(claim, verdict(found, top=100).headline).groups())
    assert precision == pytest.approx(100 * is_fraud[listed.index].mean(), abs=15)
    assert base_rate == pytest.approx(100 * is_fraud[:300].mean(), abs=0.5)


def test_the_shortlist_shows_each_class_or_the_one_asked_for(assessed):
    assert shortlist(assessed["classes"], count=6).prediction.value_counts().tolist() == [2, 2, 2]
    assert (accounts()[1][shortlist(assessed["several"], "poor").index] < 0).all()


def test_labels_that_cannot_speak_for_the_rest_make_no_promise(assessed, tmp_path):
    found = replace(assessed["rare"], withheld="the labelled nodes lie together in the graph")
    page = page_of(found, tmp_path)
    assert "but unproven" in page and "lie together" in page and "Useful" not in page


@pytest.mark.parametrize("kind", ["several", "number", "positives"])
@pytest.mark.parametrize("n_labels", [4, 60])
def test_other_targets_with_few_labels_or_with_all(kind, n_labels, tmp_path):
    graph, level = accounts(60)
    level.iloc[:4] = [2, -2, 0, 1.5]
    page = page_of(ssnc.assess(fit_target(kind, graph, level, n_labels), graph), tmp_path, top=500)
    assert ("Too few labels" in page) == (n_labels == 4)


def test_the_users_text_stays_text_in_the_reasons(tmp_path):
    graph, level = accounts(300)
    table = pd.DataFrame({"<b>{{ 7 * 7 }}": np.where(graph.features.spend > 0.5, "<script>\x1b", "&amp;")}, graph.ids)
    graph = ssnc.Graph(graph.adjacency, table.set_axis("<i>" + graph.ids), "<i>" + graph.ids)
    model = fit_target("number", graph, level.set_axis(graph.ids), 150)
    ssnc.write_report(ssnc.assess(model, graph), tmp_path / "r.html", predictions="<u>.csv")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert not re.search("<(b|i|u|script)>|\x1b", page) and r"<b>{{ 7 * 7 }} is '<script>\x1b'" in unescape(page)


def test_a_plot_refuses_a_target_that_it_does_not_suit(assessed):
    for name, kind in {"confusion": "several", "calibration": "number", "errors": "rare", "review": "classes"}.items():
        with pytest.raises(ValueError, match="This plot is for"):
            getattr(ssnc, f"plot_{name}")(assessed[kind], Figure().subplots())


def test_a_few_positives_that_rank_first_are_of_use():
    ring = [(i, (i + 1) % 400) for i in range(400)]
    graph = ssnc.Graph.from_edges([*ring, *((i, j) for i in range(12) for j in range(i))], directed=False)
    found = ssnc.assess(ssnc.NodeRanker().fit(graph, range(6)), graph)
    assert found.model.auc_interval_[0] < 0.5 and verdict(found).tone == "good"


def test_a_sample_of_the_unlabelled_nodes_gives_the_features_only_figure(task, monkeypatch):
    graph, y, known = task
    model = ssnc.NodeClassifier().fit(graph[known], y[known])
    with_all = ssnc.assess(model, graph).features_only
    monkeypatch.setattr("spectral_ssnc.report.assessment.MOST_UNLABELLED", 20)
    found = ssnc.assess(model, graph)
    assert found.features_only == pytest.approx(with_all, abs=0.1)  # 60 labels, in other folds
    assert found.features_only > found.majority_rate + 0.2
    backwards = ssnc.Graph(graph.adjacency[::-1, ::-1], graph.features[::-1], graph.ids[::-1])
    model.fit(backwards[known[::-1]], y[known][::-1])
    assert ssnc.assess(model, backwards).features_only == found.features_only
