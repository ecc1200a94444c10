"""The lateral views that are known to lie among NIH's training films."""

import tomllib

import pandas as pd

from uqcxr.training.recipe import SHIPPED_RECIPES


def is_known_lateral(paths: pd.Series) -> "pd.Series[bool]":
    listed = tomllib.loads((SHIPPED_RECIPES / "nih_lateral_films.toml").read_text("utf-8"))
    return paths.map(lambda path: path.stem).isin(listed["films"])
