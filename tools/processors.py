"""What nbdev does to each notebook before Quarto renders it, besides its own steps. `pyproject.toml` lists these."""

import ast
from typing import Any

from fastcore.nbio import mk_cell
from nbdev.process import Processor


def raw_html(html: str) -> str:
    return f"```{{=html}}\n{html.strip()}\n```\n"


class SourceAnchors(Processor):
    """Puts a link target before each exported definition, named as nbdev names it, without running the notebook."""

    def begin(self) -> None:
        cells = []
        for cell in self.nb.cells:
            if cell.cell_type == "code" and {"export", "exports"} & set(cell.directives_):
                tree = ast.parse(cell.source)
                names = [node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
                anchors = "".join(f'<span id="{name.lower()}"></span>' for name in names if not name.startswith("_"))
                if anchors:
                    cells.append(mk_cell(raw_html(anchors), "markdown"))
            cells.append(cell)
        self.nb.cells = cells


def html_as_markdown(cell: Any) -> None:
    """Quarto loads two scripts from a CDN on any page with an HTML output, in case it is a widget. Ours are tables."""
    for output in cell.get("outputs", []):
        data = output.get("data", {})
        if "text/html" in data:
            data["text/markdown"] = raw_html("".join(data.pop("text/html"))).splitlines(keepends=True)
