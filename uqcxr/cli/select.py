"""`uqcxr select`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from uqcxr.cli.console import NewBundleOption, progress_bar, require_new, tell
from uqcxr.errors import TrainingError


def select(
    pool: Annotated[list[Path], typer.Argument(help="Bundles, such as runs/ours/bundle.")],
    data: Annotated[Path, typer.Option(metavar="FOLDER", help="The data that they trained on.")],
    out: NewBundleOption,
    size: Annotated[int, typer.Option(min=1, help="How many members to keep.")] = 9,
) -> None:
    """Choose an ensemble from a pool of members, on val, for accuracy and diversity.

    The member that is missed least is dropped until --size are left. The last of an architecture or
    of a loss stays, and a member that another went on from goes first.
    """
    from dataclasses import asdict, replace
    from tempfile import TemporaryDirectory

    from uqcxr.bundle import Bundle
    from uqcxr.datasets.folders import read_dataset
    from uqcxr.inference.scoring import score_dataset
    from uqcxr.training.pooling import pool_members
    from uqcxr.training.selection import select_members

    require_new(out)
    bundles = [Bundle(folder) for folder in pool]
    findings = {each.name: each for bundle in bundles for each in bundle.findings}.values()
    dataset = read_dataset(data, expected=findings, tell=tell)
    films, patients = dataset.films, bundles[0].patients
    in_val = films["patient"].isin(patients["val"]) if patients else films["split"] == "val"
    if not in_val.any():
        raise TrainingError(f"{data} holds none of the pool's val patients.")
    with TemporaryDirectory() as scratch, progress_bar() as progress:
        whole = pool_members(bundles, Path(scratch))
        val = score_dataset(whole, replace(dataset, films=films[in_val]), progress)
    records = whole.manifest.training["members"].values()
    parents = {record.get("recipe", {}).get("start_from") for record in records}
    selection = select_members(whole.members, val, size, parents)
    pool_members(bundles, out, names=selection.chosen, selection=asdict(selection))
    for name, area in selection.member_aurocs.items():
        typer.echo(f"{area:.3f}  {name}{'' if name in selection.chosen else '  (dropped)'}")
    typer.echo(f"{selection.pool_auroc:.3f}  the whole pool")
    typer.echo(f"{selection.chosen_auroc:.3f}  the chosen, in weighted macro AUROC on val")
    tell(f"Next: uqcxr calibrate {shlex.join(['--bundle', str(out), '--data', str(data)])}")
