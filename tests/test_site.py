"""The built site in headless Chromium, served from this machine. `make browser` runs these tests.

A request to anywhere else is recorded and stopped before it is sent.
"""

import json
import os
import re
import shutil
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

if not os.environ.get("SSNC_SITE"):
    pytest.skip("needs the built site: run make site browser", allow_module_level=True)

from playwright.sync_api import Error, expect, sync_playwright

SITE = Path(os.environ["SSNC_SITE"]).resolve()
NAMES = json.loads((SITE / "names.json").read_text(encoding="utf-8"))
PAPERS = {"https://arxiv.org/abs/1911.00197", "https://arxiv.org/abs/2310.05250"}
LAPTOP = {"width": 1280, "height": 800}
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # the browser's own look-ups stay here too
]
INSPECT = """() => {
    const all = (selector) => [...document.querySelectorAll(selector)];
    const start = (element) => element.textContent.trim().replace(/\\s+/g, " ").slice(0, 60);
    all("details").forEach((folded) => { folded.open = true; });
    const edge = Math.min(document.querySelector("main").getBoundingClientRect().right, innerWidth);
    const excess = (element) => Math.round(
        Math.max(element.scrollWidth - element.clientWidth, element.getBoundingClientRect().right - edge));
    return {
        clipped: all("main :is(pre, div.sourceCode, table, math[display=block])")
            .filter((element) => excess(element) > 1)
            .map((element) => `${element.localName} by ${excess(element)} px: ${start(element)}`),
        without_alt: all("main img").filter((image) => !image.alt.trim()).map((image) => image.getAttribute("src")),
        links: all("main a").map((link) => link.href),
        footer_links: all("footer a").map((link) => link.href),
        automatic: all("main a.name").map((link) => [link.textContent, link.href]),
        defined: all("main pre").flatMap((code) => [...code.textContent.matchAll(/^(?:def|class) (\\w+)/gm)])
            .map((match) => match[1]),
        chapters: all("#quarto-sidebar .sidebar-menu-container > ul > li").map((item) => ({
            title: item.querySelector(".menu-text").textContent,
            is_open: item.querySelector(":scope > ul.show") !== null,
            pages: [...item.querySelectorAll("a.sidebar-link[href]")].map((link) => link.pathname.slice(1)),
        })),
        next: document.querySelector(".nav-page-next a")?.pathname.slice(1),
    };
}"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.requests.append(self.path)

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder)) as server:
        server.requests = []
        server.origin = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Reader:
    """A tab that can reach one server, and notes whatever goes wrong."""

    def __init__(self, browser, origin):
        self.origin = origin
        self.outside = []
        self.errors = []
        self.tab = browser.new_page(viewport=LAPTOP, service_workers="block")
        # Playwright's own routes switch the cache off, which doubles the time.
        self.devtools = self.tab.context.new_cdp_session(self.tab)
        self.devtools.on("Fetch.requestPaused", self._screen)
        self.devtools.send("Fetch.enable")
        self.tab.on("pageerror", lambda error: self.errors.append(error.message))

    def _screen(self, event):
        url = event["request"]["url"]
        request = {"requestId": event["requestId"]}
        with suppress(Error):  # the tab may have moved on, and dropped the request
            if url.startswith(f"{self.origin}/"):
                self.devtools.send("Fetch.continueRequest", request)
            else:
                self.outside.append(url)
                self.devtools.send("Fetch.failRequest", request | {"errorReason": "BlockedByClient"})

    def visit(self, page):
        self.outside = []
        self.errors = []
        self.tab.goto(f"{self.origin}/{page}")
        return self.tab.evaluate(INSPECT) | {"outside": self.outside, "errors": self.errors}


@pytest.fixture(scope="module")
def browser():
    program = shutil.which(os.environ.get("SSNC_CHROMIUM", "chromium"))
    assert program, "Install Chromium, or name it in SSNC_CHROMIUM."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture(scope="module")
def reader(browser):
    with serving(SITE) as server:
        yield Reader(browser, server.origin)


@pytest.fixture(scope="module")
def pages(reader):
    return {path.name: reader.visit(path.name) for path in sorted(SITE.glob("*.html"))}


def fail_on(pages, key, meaning):
    lines = [f"{name}: {fault}" for name, page in pages.items() for fault in page[key]]
    if lines:
        pytest.fail("\n".join([meaning, *lines]), pytrace=False)


def test_a_faulty_page_is_noticed(browser, tmp_path):
    with serving(tmp_path) as home, serving(tmp_path) as elsewhere:
        (tmp_path / "faulty.html").write_text(
            f'<script src="{elsewhere.origin}/script.js"></script><script>undefinedFunction()</script>'
            f'<main><pre>{"wide " * 200}</pre><img src="figure.png"></main>'
        )
        found = Reader(browser, home.origin).visit("faulty.html")
    assert found["outside"] == [f"{elsewhere.origin}/script.js"]
    assert elsewhere.requests == []
    assert found["without_alt"] == ["figure.png"]
    assert len(found["clipped"]) == len(found["errors"]) == 1


def test_no_page_makes_an_outside_request(pages):
    fail_on(pages, "outside", "These requests would leave the site:")


def test_no_script_fails(pages):
    fail_on(pages, "errors", "Scripts failed:")


def test_nothing_is_clipped(pages):
    fail_on(pages, "clipped", "These are too wide at 1280 px:")


def test_every_figure_has_alt_text(pages):
    fail_on(pages, "without_alt", 'Start the cells of these figures with #| fig-alt: "…"')


def test_the_papers_are_linked(pages):
    assert set(pages["index.html"]["footer_links"]) >= PAPERS
    assert set(pages["studies.html"]["links"]) >= PAPERS


def test_the_chapters_are_in_a_reader_s_order(pages):
    chapters = {chapter["title"]: chapter for chapter in pages["index.html"]["chapters"]}
    assert list(chapters) == ["Home", "Tutorials", "Theory", "The automatic model", "Studies", "Reference", "Internals"]
    assert not chapters["Internals"]["is_open"]
    theory = chapters["Theory"]["pages"]
    assert theory[0] == "notation.html"
    assert [pages[page]["next"] for page in theory] == [*theory[1:], chapters["The automatic model"]["pages"][0]]


def test_automatic_links_go_to_the_reference(pages, reader):
    links = {(text, href) for page in pages.values() for text, href in page["automatic"]}
    assert ("ssnc.load", f"{reader.origin}/api_files.html#load") in links
    for text, href in links:
        page, _, anchor = href.removeprefix(f"{reader.origin}/").partition("#")
        assert page.startswith(("api_", "commands"))
        assert re.fullmatch(rf"(ssnc[. ](\w+\.)*)?{re.escape(anchor)}(\(\))?", text)


def test_a_page_s_own_helper_is_not_taken_for_a_public_name(pages):
    homes = {entry["name"]: entry["home"] for entry in NAMES}
    for name, page in pages.items():
        namesakes = {each for each in page["defined"] if homes.get(each, name) != name}
        assert not namesakes & {text for text, _ in page["automatic"]}, name


def test_search_finds_a_name_s_entry_first(reader):
    """Each kind of query is typed, as a reader would; the remaining names go straight to the site's ranking."""
    reader.visit("which_model.html")
    box = reader.tab.locator("#quarto-search input")
    first = reader.tab.locator(".aa-Item a.search-result-link").first
    for query, href in {
        "NodeClassifier": "api_estimators.html#NodeClassifier",
        "load": "api_files.html#load",
        "ssnc.read_graph": "api_files.html#read_graph",
        "jsbm": "api_block_model.html#JSBM",
        "from_tables": "api_graphs.html#Graph.from_tables",
        "KernelClassifier.fit": "api_estimators.html#KernelClassifier.fit",
        "ssnc classify": "commands.html#classify",
    }.items():
        box.fill(query)
        page, anchor = map(re.escape, href.split("#"))
        expect(first).to_have_attribute("href", re.compile(rf"/{page}(\?.*)?#{anchor}$"), timeout=20_000)
    box.press("Enter")
    reader.tab.wait_for_url(re.compile(r"/commands\.html.*#classify$"))

    found = reader.tab.evaluate(
        """(names) => Promise.all(names.map(async (name) =>
            (await fuseSearch(name, new Fuse([]), {limit: 1}))[0].href))""",
        [entry["name"] for entry in NAMES],
    )
    assert found == [entry["href"] for entry in NAMES]
