"""What a sentence model adds to the bag of words: python benchmarks/text_meaning.py

Needs the extra `text`, and the table $SSNC_DATA/tables/facebook_pages/nodes/node.parquet, with the columns
`page_name` and `page_type`. Downloads all-MiniLM-L6-v2 on first use.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from common import Rows, report, timed
from scipy import sparse

import spectral_ssnc as ssnc

TEXT_MODEL = "all-MiniLM-L6-v2"
N_PAGES = 4000
LABEL_COUNTS = (50, 1000)
N_DRAWS = 5


def page_names() -> tuple[ssnc.Graph, np.ndarray]:
    """A random sample of the pages, with their names and no links; and their types."""
    if "SSNC_DATA" not in os.environ:
        raise SystemExit("Set SSNC_DATA to the folder that holds tables/facebook_pages.")
    file = Path(os.environ["SSNC_DATA"], "tables", "facebook_pages", "nodes", "node.parquet")
    pages = pd.read_parquet(file).sample(N_PAGES, random_state=0, ignore_index=True)
    no_links = sparse.csr_array((N_PAGES, N_PAGES))
    return ssnc.Graph(no_links, pages[["page_name"]]), pages.page_type.to_numpy()


def accuracy(text_model: str | None, graph: ssnc.Graph, types: np.ndarray, n_labels: int, draw: int) -> float:
    """In %, on all pages but the `n_labels` random ones that the model is fitted on."""
    known, unknown = np.split(np.random.default_rng(draw).permutation(len(graph)), [n_labels])
    model = ssnc.NodeClassifier(text_model=text_model).fit(graph[known], types[known])
    return 100 * model.score(graph[unknown], types[unknown])


def gains() -> Rows:
    graph, types = page_names()
    for fit in ("first", "second"):
        _, seconds = timed(lambda: accuracy(TEXT_MODEL, graph, types, LABEL_COUNTS[0], draw=0))
        print(f"The {fit} fit with the text model took {seconds:.1f} s.", flush=True)
    rows = []
    for n_labels in LABEL_COUNTS:
        words = np.array([accuracy(None, graph, types, n_labels, draw) for draw in range(N_DRAWS)])
        both = np.array([accuracy(TEXT_MODEL, graph, types, n_labels, draw) for draw in range(N_DRAWS)])
        gain = both - words
        rows.append(
            {
                "labels": n_labels,
                "words": words.mean(),
                "words and meaning": both.mean(),
                "least gain": gain.min(),
                "largest gain": gain.max(),
            }
        )
    return rows


if __name__ == "__main__":
    report("text_meaning", gains())
