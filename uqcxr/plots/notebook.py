"""`uqcxr.evaluate`: what the command and the pages give, from DataFrames."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence import causes, summary
from uqcxr.evidence.loading import from_predictions
from uqcxr.evidence.source import Source
from uqcxr.plots.catalogue import PAGES
from uqcxr.plots.chart import View
from uqcxr.presentation.palette import SURFACE


class Evaluation:
    """One model's predictions, scored against labels. Each part is computed when first used."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.notes = (*source.notes, *source.warnings)
        """How the tables were read, and why the metrics may mislead."""

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """By the keys of `to_dict`: `macro`, `findings`, `slices`, `shortcuts` and others."""
        source = self._source
        tables = {each.key: each.table for each in summary.sections(source)}
        tables |= {"slices": causes.slices(source), "shortcuts": causes.shortcuts(source)}
        return {key: table.reset_index(drop=True) for key, table in tables.items()}

    @cached_property
    def figures(self) -> dict[str, go.Figure]:
        """The pages' charts that these tables can fill, by their titles."""
        figures, view = {}, View(self._source)
        for panel in (each for tabs in PAGES.values() for tab in tabs for each in tab.panels):
            with suppress(MissingEvidenceError):
                if (figure := panel.draw(view).figure) is not None:
                    # The text is light, and a notebook's own background may be white.
                    figures[panel.title] = go.Figure(figure.to_dict()).update_layout(
                        paper_bgcolor=SURFACE
                    )
        return figures

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `uqcxr evaluate --json` prints."""
        return summary.to_json(self._source)


def evaluate(predictions: pd.DataFrame, labels: pd.DataFrame) -> Evaluation:
    """Score any model. The tables are laid out as files are, or have the films as their index."""
    return Evaluation(
        from_predictions(("predictions", _csv(predictions)), ("labels", _csv(labels)))
    )


def _csv(table: pd.DataFrame) -> bytes:
    if table.index.names == [None] and not pd.api.types.is_numeric_dtype(table.index):
        table = table.rename_axis("film")
    named = [name for name in table.index.names if name and name not in table]
    return table.reset_index(named).to_csv(index=False).encode()
