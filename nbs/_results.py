"""Shows a table that a benchmark wrote. Used by the pages of measurements."""

from pathlib import Path

import pandas as pd
from IPython.display import HTML


def measured(name: str) -> pd.DataFrame:
    return pd.read_csv(Path(__file__).parent.parent / "benchmarks" / "results" / f"{name}.csv")


def table(name: str, digits: int = 4) -> HTML:
    def shown(value: float) -> str:
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.{digits}g}"

    rows = measured(name)
    return HTML(rows.to_html(index=False, na_rep="", float_format=shown, border=0))
