"""Shows a table that a benchmark wrote. Used by the pages of measurements."""

from pathlib import Path

import pandas as pd
from IPython.display import HTML


def measured(name: str) -> pd.DataFrame:
    return pd.read_csv(Path(__file__).parent.parent / "benchmarks" / "results" / f"{name}.csv")


def table(name: str) -> HTML:
    rows = measured(name)
    return HTML(rows.to_html(index=False, na_rep="", float_format="{:,.4g}".format, border=0))
