"""The checks and commands behind `make site` and `make studies`."""

import pytest
import recompute
from check_site import lacks_its_figure, sidebar_faults


def test_a_page_must_be_in_the_sidebar_once():
    pages = ["once.html", "twice.html", "never.html"]
    assert sidebar_faults(pages, pages) == []
    faults = sidebar_faults(pages, ["twice.html", "once.html", "twice.html"])
    assert [fault.partition(";")[0] for fault in faults] == [
        "twice.html: in the sidebar 2 times",
        "never.html: in the sidebar 0 times",
    ]
    assert sidebar_faults(["same.html", "same.html"], ["same.html"]) == ["same.html: made from 2 sources"]


@pytest.mark.parametrize("line", ['#| fig-alt: "A line."', "_, ax = plt.subplots()"])
def test_a_figure_must_be_stored(line):
    cell = {"cell_type": "code", "source": [line], "outputs": []}
    assert lacks_its_figure(cell)
    assert not lacks_its_figure(cell | {"outputs": [{"data": {"image/png": ""}}]})


@pytest.mark.parametrize("name", recompute.pages())
def test_a_study_recomputes_the_tables_that_its_page_shows(name):
    page = recompute.pages()[name]
    shown = recompute.tables_passed_to("study", page) or recompute.tables_passed_to("stored", page)
    computed = {
        table for each in recompute.computing_pages(name) for table in recompute.tables_passed_to("study", each)
    }
    assert shown
    assert shown <= computed


def test_all_studies_recompute_every_stored_table():
    computed = {
        table for page in recompute.computing_pages(None) for table in recompute.tables_passed_to("study", page)
    }
    assert computed == {path.stem for path in (recompute.NOTEBOOKS.parent / "studies").glob("*.csv")}


@pytest.mark.parametrize("name", ["studies", "transitions", "*"])
def test_an_unknown_study_is_refused_with_the_known_ones(name):
    with pytest.raises(LookupError, match=r"Choose among: .*transition"):
        recompute.computing_pages(name)
