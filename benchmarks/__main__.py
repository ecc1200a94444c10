"""Runs the benchmarks, and prints one Markdown table."""

import importlib
from typing import Annotated

import typer

PARTS = ("analysis", "files", "pages", "worklist", "pacs", "evaluation")


def main(
    parts: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(PARTS)}.")] = None,
) -> None:
    """Time the product and its references in turn. Run it on an idle machine."""
    typer.echo("| work | measured | reference | ratio |\n| --- | --- | --- | --- |")
    for part in parts or PARTS:
        for row in importlib.import_module(f"benchmarks.{part}").run():
            ratio = "" if row.ratio is None else f"{row.ratio:.1f}x"
            typer.echo(f"| {row.work} | {row.measured} | {row.reference} | {ratio} |")


typer.run(main)
