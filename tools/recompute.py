"""Recomputes the tables behind one study page, or behind all of them: `python tools/recompute.py [NAME]`."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

NOTEBOOKS = Path(__file__).resolve().parent.parent / "nbs"


def pages() -> dict[str, Path]:
    return {path.stem.partition("_")[2]: path for path in sorted(NOTEBOOKS.glob("6[1-9]?_*.ipynb"))}


def tables_passed_to(function: str, page: Path) -> set[str]:
    cells = json.loads(page.read_text(encoding="utf-8"))["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    return set(re.findall(rf'\b{function}\(\s*"(\w+)"', code))


def computing_pages(name: str | None) -> list[Path]:
    """The notebooks to run. A page that only draws from stored tables stands for those that compute them."""
    studies = pages()
    computed = {page: tables_passed_to("study", page) for page in studies.values()}
    if name is None:
        return [page for page, tables in computed.items() if tables]
    if name not in studies:
        raise LookupError(f"There is no study named {name}. Choose among: {', '.join(studies)}.")
    wanted = computed[studies[name]] or tables_passed_to("stored", studies[name])
    chosen = [page for page, tables in computed.items() if tables & wanted]
    if not chosen:
        raise LookupError(f"The page {name} has no table to recompute.")
    return chosen


def main(name: str | None = None) -> None:
    try:
        chosen = computing_pages(name)
    except LookupError as error:
        sys.exit(str(error))
    mode = "full" if os.environ.get("SSNC_STUDIES") == "full" else "compute"
    environment = os.environ | {"SSNC_STUDIES": mode, "MPLBACKEND": "Agg"}
    for page in chosen:
        print(f"Recomputing {page.stem}", flush=True)
        subprocess.run([sys.executable, "-m", "IPython", page.name], cwd=NOTEBOOKS, env=environment, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
