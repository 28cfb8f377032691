"""Every public name is documented, its examples run, and the generated reference shows it."""

import doctest
import json
import re
from collections import Counter

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import reference_pages
from public import Name, omissions, public_names, with_members

import spectral_ssnc as ssnc

NAMES = public_names()
EVERYTHING = list(with_members(NAMES))
WITH_EXAMPLES = [name for name in EVERYTHING if ">>>" in name.text]


def test_every_docstring_is_complete():
    lines = []
    for name in EVERYTHING:
        where = f"{name.defined_by.__name__}.{name.name}" if name.owner else name.name
        lines += [f"{name.module}: {where}: {omission}" for omission in omissions(name)]
    if lines:
        pytest.fail("\n".join(["Docstrings are incomplete:", *sorted(set(lines))]), pytrace=False)


@pytest.mark.parametrize("name", WITH_EXAMPLES, ids=lambda name: name.full_name)
def test_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(name.text, {"np": np, "pd": pd, "ssnc": ssnc}, name.name, None, 0)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = []
    result = runner.run(example, out=report.append)
    plt.close("all")
    if result.failed:
        pytest.fail("".join(report), pytrace=False)
    assert result.attempted


def test_omissions_are_found():
    def careless(graph, size, seed=0) -> int:
        """Count something.

        Parameters
        ----------
        graph : Graph
            What to count in.
        size : int
        colour : str
            No longer taken.
        """

    assert list(omissions(Name("careless", careless, __name__))) == [
        "no description of size, seed",
        "describes colour, which it does not take",
        "no Returns",
        "no Examples",
    ]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    reference_pages.write_reference(folder)
    return folder


def test_each_name_has_one_anchor(reference):
    anchors = Counter(
        f"{page.stem}.html#{anchor}"
        for page in reference.glob("*.qmd")
        for anchor in re.findall(r"\{#([\w.]+)\}", page.read_text(encoding="utf-8"))
    )
    index = json.loads((reference / "names.json").read_text(encoding="utf-8"))
    assert anchors == Counter(entry["href"] for entry in index)
    listed = Counter(entry["name"] for entry in index)
    assert max(listed.values()) == 1
    assert set(ssnc.__all__) <= set(listed)
    for estimator in (name.name for name in NAMES if name.is_estimator):
        for method in ("fit", "predict", "score", "save"):
            assert f"{estimator}.{method}" in listed or not hasattr(getattr(ssnc, estimator, None), method)


@pytest.mark.parametrize("name", NAMES, ids=lambda name: name.name)
def test_a_name_is_reached_as_its_entry_says(name):
    first_line = reference_pages.usage(name).splitlines()[1]
    scope = {"ssnc": ssnc}
    if first_line.startswith("from "):
        exec(first_line, scope)
        assert scope[name.name] is name.value
    else:
        assert eval(first_line.partition("(")[0], scope) is name.value


@pytest.mark.parametrize("name", reference_pages.commands())
def test_every_flag_is_on_the_page_of_commands(reference, name):
    page = (reference / "commands.qmd").read_text(encoding="utf-8")
    entry = page.partition(f"## ssnc {name} ")[2].partition("\n## ")[0]
    shown = set(re.findall(r"(?<![\w\\-])--?[a-z][\w-]*", entry))
    for parameter in reference_pages.commands()[name].params:
        if parameter.param_type_name == "option" and not parameter.hidden:
            assert {*parameter.opts, *parameter.secondary_opts} <= shown
