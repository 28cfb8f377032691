"""The notebooks' numbers are the order of reading, and of importing."""

import ast
import json
import re
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_modules_import_only_from_earlier_notebooks():
    numbers, imports = {}, {}
    for notebook in ROOT.glob("nbs/*.ipynb"):
        text = "\n".join("".join(cell["source"]) for cell in json.loads(notebook.read_text(encoding="utf-8"))["cells"])
        if exported := re.search(r"^#\| default_exp (\S+)", text, re.M):
            numbers[module := f"spectral_ssnc.{exported[1]}"] = notebook.name[:3]
            tree = ast.parse((ROOT / f"{module.replace('.', '/')}.py").read_text(encoding="utf-8"))
            nodes = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
            imports[module] = {
                resolve_name("." * node.level + node.module, module.rpartition(".")[0]) for node in nodes
            }
    pairs = [(numbers[module], numbers[name]) for module in numbers for name in imports[module] if name in numbers]
    assert (
        len(pairs) > 200
        and [(own, other) for own, other in pairs if other >= own or (own[0], other[0]) == ("2", "1")] == []
    )


def test_a_title_cell_holds_nothing_that_the_site_would_drop():
    for notebook in ROOT.glob("nbs/*.ipynb"):
        first = json.loads(notebook.read_text(encoding="utf-8"))["cells"][0]
        assert re.fullmatch(r"# .+\n\n> .+(\n\n- code-fold: true)?", "".join(first["source"]).strip()), notebook.name
