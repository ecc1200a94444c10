"""`uqcxr aggregate` and `uqcxr card`."""

from pathlib import Path
from typing import Annotated

import typer

from uqcxr.cli.console import BundleOption, progress_bar, show, tell


def aggregate(
    data: Annotated[Path, typer.Option(metavar="FOLDER", help="Holds nih/ and out_of_scope/.")],
    bundle: BundleOption = None,
) -> None:
    """Store a bundle's metrics against radiologists and CheXNet, and on out-of-scope films.

    Only totals are stored, and calibrating again discards them. Each part of FOLDER is optional:

    \b
    nih/radiologist_labels.csv    the majority's labels, and any Abnormal column
    nih/radiologist_reads.csv     each reader's labels, with a Reader ID column
    nih/chexnet_predictions.csv   CheXNet's probabilities
    out_of_scope/KIND/            pictures that the gate should refuse
    """
    from uqcxr.bundle import Bundle
    from uqcxr.evidence.aggregates import write_aggregates
    from uqcxr.evidence.aggregating import compute_aggregates

    opened = Bundle(bundle)
    with progress_bar() as progress:
        tables = compute_aggregates(opened, data, tell, progress)
    write_aggregates(opened, tables)
    tell(f"Stored in {opened.folder}: {', '.join(tables)}. `uqcxr evaluate` prints them.")


def card(bundle: BundleOption = None) -> None:
    """Print a bundle's model card as Markdown."""
    from uqcxr.bundle import Bundle
    from uqcxr.evidence.card import model_card

    show(model_card(Bundle(bundle)).rstrip())
