"""Reading tables as people save them."""

from pathlib import Path

import pandas as pd


def read_table(path: Path) -> pd.DataFrame:
    """Return a table's cells as text."""
    return pd.read_csv(path, dtype=str, keep_default_na=False)
