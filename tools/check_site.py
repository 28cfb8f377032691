"""Fails if the built site lacks a page, or has a dead link, a formula that was not rendered, or a stored warning."""

import re
import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Page(HTMLParser):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.ids: set[str] = set()
        self.links: list[str] = []
        self.faults: list[str] = []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: value or "" for name, value in attrs}
        self.ids.add(values.get("id", ""))
        self.links += [values[name] for name in ("href", "src") if name in values]
        classes = values.get("class", "").split()
        if tag == "span" and "math" in classes:  # pandoc leaves such a span only where it gave up
            self.faults.append("a formula was not rendered")
        if "cell-output-stderr" in classes or "cell-output-error" in classes:
            self.faults.append("an output holds a warning or an error")

    def handle_data(self, data: str) -> None:
        if "](/" in data:  # nbdev links a name in backticks even inside a link; write <code> there
            self.faults.append("a link was not rendered")
        if re.search("[⠁-⣿━]|<function ", data):
            self.faults.append("an output holds a progress bar or a stray value")


def faults(site: Path) -> list[str]:
    pages = {path.resolve(): Page(path) for path in site.glob("*.html")}
    found = [
        f"{source.name}: no page"
        for source in Path("nbs").glob("*.ipynb")
        if not (site / f"{source.stem[4:]}.html").exists()
    ]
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
