"""Text by meaning, with a toy sentence model in which synonyms share a vector. Nothing here needs a network."""

import io
import json
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from rich.console import Console
from scipy import sparse
from typer.testing import CliRunner

import spectral_ssnc as ssnc
from spectral_ssnc.auto import meaning
from spectral_ssnc.auto.data import data_for_fit
from spectral_ssnc.auto.views import embed
from spectral_ssnc.cli import app
from spectral_ssnc.cli.text_option import embedding_bar
from spectral_ssnc.estimators.labels import Labels

st = pytest.importorskip("sentence_transformers", reason="needs the extra 'text'")
tokenizers = pytest.importorskip("tokenizers")

N = 120
TOPICS = np.arange(N) % 3
CLASSES = np.array(["bread", "boats", "books"], object)[TOPICS]
WORDS = ["w" + "".join(chr(ord("a") + int(digit)) for digit in str(number)) for number in range(N)]  # all differ
IDS = [f"n{number}" for number in range(N)]
LABELS = dict(zip(IDS[:30], CLASSES, strict=False))
NO_LINKS = sparse.csr_array((N, N))
READ = ["edges.csv", "nodes.csv", "--label", "topic"]


def write_model(folder, width=8, seed=0):
    vocabulary = {word: number for number, word in enumerate([*WORDS, "?"])}
    tokeniser = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "?"))
    tokeniser.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    vectors = torch.randn(4, width, generator=torch.Generator().manual_seed(seed))
    module = st.sentence_transformer.modules.StaticEmbedding(tokeniser, vectors[[*TOPICS, 3]])
    st.SentenceTransformer(modules=[module], device="cpu").save(str(folder), create_model_card=False)


def graph_of(links=NO_LINKS, ids=IDS, **columns):
    return ssnc.Graph(links, pd.DataFrame(columns or {"title": WORDS}), ids=ids)


def run(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """The absolute path of a model, which is never taken for a name on the hub; and tables beside it."""
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"source": IDS[0::2], "target": IDS[1::2]}).to_csv("edges.csv", index=False)
    nodes = pd.DataFrame({"id": IDS, "title": WORDS, "age": np.arange(N) % 7})
    nodes.assign(topic=nodes.id.map(LABELS)).to_csv("nodes.csv", index=False)
    write_model(tmp_path / "toy")
    return str(tmp_path / "toy")


@pytest.fixture
def encoded(monkeypatch):
    """Every text that a model is given."""
    texts = []
    encode = meaning._encode
    monkeypatch.setattr(meaning, "_encode", lambda model, cells: texts.extend(cells) or encode(model, cells))
    return texts


@pytest.mark.parametrize("n_labels", [3, 30])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_synonyms_are_classified_though_no_word_repeats(toy, n_labels, device, monkeypatch):
    if not torch.cuda.is_available():  # the pretend device serves only our own code
        open_model = meaning._open_model
        monkeypatch.setattr(meaning, "_open_model", lambda name, _: open_model(name, torch.device("cpu")))
    graph = graph_of()
    with warnings.catch_warnings(action="error", category=ssnc.UnusedColumnWarning):
        model = ssnc.NodeClassifier(text_model=toy, device=device).fit(graph[:n_labels], CLASSES[:n_labels])
    assert (model.predict(graph) == CLASSES).all()


def test_the_grade_of_the_features_includes_their_meaning(toy):
    graph = graph_of()
    model = ssnc.NodeClassifier(text_model=toy).fit(graph, LABELS)
    found = ssnc.assess(model, graph)
    assert found.features_only == 1 and not any("not used" in warning for warning in found.warnings)
    assert model.explain(graph).accuracy["features"] == 1


def test_meaning_reaches_neighbours_without_text(toy):
    half = N // 2  # each node of the second half is linked to one of the first, of its own class
    graph = graph_of(sparse.eye_array(N, k=half), title=WORDS[:half] + [None] * half)
    labels = {IDS[number]: CLASSES[number] for number in [*range(15), *range(half + 15, half + 30)]}
    assert (ssnc.NodeClassifier(text_model=toy).fit(graph, labels).predict(graph) == CLASSES).all()


def test_each_distinct_cell_is_embedded_once(toy, encoded, monkeypatch):
    monkeypatch.setattr("spectral_ssnc.graphs.graph.CACHE_BYTES", 3000)  # less than the vectors take
    graph = graph_of(title=WORDS, again=WORDS[:60] * 2, town=["Ayr", "Ely"] * 60, code=[f"A-{n}" for n in range(N)])
    with warnings.catch_warnings(action="ignore", category=ssnc.UnusedColumnWarning):
        model = ssnc.NodeClassifier(text_model=toy).fit(graph, LABELS)
        assert ssnc.assess(model, graph).features_only == 1
        ssnc.cross_fit(model, graph, LABELS, n_folds=2)
    assert sorted(encoded) == sorted([meaning.PROBE, *WORDS])


@pytest.mark.parametrize("width", [8, 400])
def test_rows_are_the_centred_vectors_whether_compressed_or_not(toy, width):
    write_model(toy, width)
    cells = pd.Series([*WORDS[:-3], None, "  ", "unheard"], dtype=object)
    graph = graph_of(title=cells)
    nodes = data_for_fit(graph, Labels(np.arange(3), np.arange(3), np.arange(3)), 0, torch.device("cpu")).nodes
    view = meaning.Meaning(toy).fit(nodes)
    rows = embed(view, nodes)[nodes.places].numpy()

    expected = st.SentenceTransformer(toy, device="cpu").encode([*WORDS[:-3], "?"], normalize_embeddings=True)
    expected -= expected.mean(axis=0)
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    expected = np.insert(expected, [-1, -1], 0, axis=0)
    assert view.n_directions == (384 if width == 400 else None)
    np.testing.assert_allclose(rows @ rows.T, expected @ expected.T, atol=1e-4)


def test_a_saved_model_reads_the_fitted_columns_of_a_later_graph(toy, encoded):
    first = graph_of(NO_LINKS[:90, :90], IDS[:90], title=WORDS[:90])
    model = ssnc.NodeClassifier(text_model=Path(toy)).fit(first, LABELS)
    model.save("model.ssnc")
    encoded.clear()
    loaded = ssnc.load("model.ssnc")
    assert loaded.text_model == toy and not encoded

    later = graph_of(note=[f"about {word}" for word in WORDS], title=WORDS)
    assert (loaded.predict(later) == CLASSES).all()
    assert sorted(encoded) == sorted([meaning.PROBE, *WORDS])
    np.testing.assert_allclose(loaded.predict_proba(first), model.predict_proba(first), atol=1e-6)
    assert np.isfinite(loaded.predict_proba(graph_of(title=[np.nan] * N))).all()


@pytest.mark.parametrize("other", [{"seed": 1}, {"width": 9}, None])
def test_a_changed_or_missing_model_is_refused_at_prediction(toy, other):
    ssnc.NodeClassifier(text_model=toy).fit(graph_of(), LABELS).save("model.ssnc")
    shutil.rmtree(toy)
    if other:
        write_model(toy, **other)
    loaded = ssnc.load("model.ssnc")
    graph = graph_of()
    with pytest.raises(ValueError, match="is not the one that had this name" if other else "is not available"):
        loaded.predict(graph)
    write_model(toy)
    assert (loaded.predict(graph) == CLASSES).all()


def test_a_model_s_own_code_is_not_run(toy):
    Path(toy, "custom.py").write_text("open('ran', 'w').close()\nclass Module: ...\n")
    modules = json.loads(Path(toy, "modules.json").read_text())
    Path(toy, "modules.json").write_text(json.dumps([modules[0] | {"type": "custom.Module"}]))
    with pytest.raises(ValueError, match=r"not available.*third-party code"):
        ssnc.NodeClassifier(text_model=toy).fit(graph_of(), LABELS)
    assert not Path("ran").exists()


def test_a_model_of_images_is_refused(toy, monkeypatch):
    monkeypatch.setattr(st.SentenceTransformer, "modalities", ["text", "image"])
    with pytest.raises(ValueError, match="for text alone"):
        ssnc.NodeClassifier(text_model=toy).fit(graph_of(), LABELS)


@pytest.mark.parametrize("name", ["", True, 3])
def test_a_text_model_is_a_name(name):
    with pytest.raises(ValueError, match="text_model must be"):
        ssnc.NodeClassifier(text_model=name).fit(graph_of(), LABELS)


def test_the_labelled_type_s_text_is_read(toy):
    papers = pd.DataFrame({"id": IDS, "title": WORDS})
    writes = pd.DataFrame({"source": np.arange(N) % 7, "target": IDS})
    graph = ssnc.Graph.from_tables({"author": None, "paper": papers}, {"writes": ("author", "paper", writes)})
    model = ssnc.NodeClassifier(text_model=toy).fit(graph.of_type("paper"), LABELS)
    assert (model.predict(graph.of_type("paper")) == CLASSES).all()


def test_neither_a_default_fit_nor_loading_imports_the_library(toy):
    ssnc.NodeClassifier(text_model=toy).fit(graph_of(), LABELS).save("model.ssnc")
    script = (
        "import sys, spectral_ssnc as ssnc; ssnc.load('model.ssnc');"
        "ssnc.NodeClassifier().fit(*ssnc.read_graph('edges.csv', 'nodes.csv', label='topic'));"
        "assert not {'sentence_transformers', 'transformers', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_commands(toy):
    fitted = run("classify", *READ, "--text-model", toy, "--save", "model.ssnc")
    assert "path of the text model" in fitted.stderr and "is not used" not in fitted.stderr
    for result in (fitted, run("predict", "model.ssnc", *READ[:2])):
        assert pd.read_csv(io.StringIO(result.stdout), index_col="id").label[IDS].tolist() == CLASSES.tolist()
    result = run("evaluate", *READ, "--text-model", toy, "--model", "auto", "--folds", "2", "--format", "csv")
    assert pd.read_csv(io.StringIO(result.stdout), index_col="model").accuracy["auto"] == 1
    assert "is not used" not in result.stderr


@pytest.mark.parametrize("command", ["classify", "evaluate"])
def test_the_commands_refusals(toy, command, monkeypatch):
    def refusal(*options):
        result = run(command, *READ, *options)
        assert result.exit_code == 2 and not result.stdout
        return result.stderr

    assert "only with --model auto" in refusal("--text-model", toy, "--model", "kernel")
    assert "no feature of the nodes is free text" in refusal("--text-model", toy, "--ignore", "title")
    assert "is not available" in refusal("--text-model", toy + "/missing")
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert "needs the extra 'text'" in refusal("--text-model", toy)


def test_the_spinner_shows_a_bar_and_then_its_own_text(toy, monkeypatch):
    monkeypatch.setattr(meaning, "CHUNK", N // 2)
    console = Console(file=io.StringIO(), width=100)
    spinner = console.status("Fitting")
    monkeypatch.setattr(spinner, "update", console.print)
    with embedding_bar(spinner):
        ssnc.NodeClassifier(text_model=toy).fit(graph_of(), LABELS)
    opening, halfway, done = console.file.getvalue().splitlines()
    assert (opening, done) == ("Opening the text model", "Fitting")
    assert halfway.startswith("Embedding text") and "50%" in halfway
