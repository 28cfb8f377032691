"""Fails if the built site lacks a page, or has a dead link, a formula that was not rendered, or a stored warning,
if a figure is missing, or if the sidebar does not list every page exactly once."""

import json
import re
import sys
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Page(HTMLParser):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.ids: set[str] = set()
        self.links: list[str] = []
        self.sidebar: list[str] = []
        self.faults: list[str] = []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: value or "" for name, value in attrs}
        self.ids.add(values.get("id", ""))
        self.links += [values[name] for name in ("href", "src") if name in values]
        classes = values.get("class", "").split()
        if "sidebar-link" in classes and "href" in values:
            self.sidebar.append(Path(values["href"]).name)
        if tag == "span" and "math" in classes:  # pandoc leaves such a span only where it gave up
            self.faults.append("a formula was not rendered")
        if "cell-output-stderr" in classes or "cell-output-error" in classes:
            self.faults.append("an output holds a warning or an error")

    def handle_data(self, data: str) -> None:
        if re.search(r"\]\(/?\w+\.html", data):
            self.faults.append("a link was not rendered")
        if re.search("[⠁-⣿━]|<function ", data):
            self.faults.append("an output holds a progress bar or a stray value")


def sidebar_faults(pages: list[str], sidebar: list[str]) -> list[str]:
    """`pages` has the page of each source, so two notebooks of one name show as two equal entries."""
    listed = Counter(sidebar)
    found = [f"{page}: made from {count} sources" for page, count in Counter(pages).items() if count > 1]
    found += [f"{page}: in the sidebar {listed[page]} times; see _quarto.yml" for page in pages if listed[page] != 1]
    return found


def lacks_its_figure(cell: dict) -> bool:
    """A notebook that is run with MPLBACKEND set draws its figures and stores none."""
    source = "".join(cell["source"])
    is_shown = cell["cell_type"] == "code" and not re.search(r"^#\| *(hide|export)", source, flags=re.M)
    draws = re.search(r"^(#\| *fig-alt|\S.*plt\.subplots\()", source, flags=re.M)
    kinds = [kind for output in cell.get("outputs", []) for kind in output.get("data", {})]
    return bool(is_shown and draws) and not any(kind.startswith("image/") for kind in kinds)


def faults(site: Path) -> list[str]:
    pages = {path.resolve(): Page(path) for path in site.glob("*.html")}
    written = [f"{source.stem[4:]}.html" for source in Path("nbs").glob("*.ipynb")]
    written += [f"{source.stem}.html" for source in Path("nbs").glob("*.qmd")]
    generated = [path.name for path in pages if path.name not in written]
    found = [f"{name}: no page" for name in written if not (site / name).exists()]
    found += sidebar_faults(written + generated, Page(site / "index.html").sidebar)
    for source in Path("nbs").glob("*.ipynb"):
        if any(map(lacks_its_figure, json.loads(source.read_text(encoding="utf-8"))["cells"])):
            found.append(f"{source.name}: a cell draws a figure and stores none; run it with make notebooks")
    for path, page in pages.items():
        found += [f"{path.name}: {fault}" for fault in page.faults]
        for link in map(urlsplit, page.links):
            if link.scheme or link.netloc:
                continue
            target = (site / unquote(link.path).lstrip("/")).resolve() if link.path else path
            if not target.exists() or (target in pages and unquote(link.fragment) not in pages[target].ids | {""}):
                found.append(f"{path.name}: dead link to {link.geturl()}")
    return sorted(set(found))


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or 0)
