"""`uqcxr train`."""

from pathlib import Path
from typing import Annotated

import typer

from uqcxr.cli.console import progress_bar, tell
from uqcxr.errors import TrainingError


def train(
    recipe: Annotated[
        Path, typer.Argument(help="A TOML file, or a shipped one: dense, ours, paper.")
    ],
    data: Annotated[Path, typer.Option(metavar="FOLDER", help="Films and their labels.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The run's folder. [default: runs/RECIPE]")
    ] = None,
    member: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Train only this one; may be repeated.")
    ] = None,
    earlier: Annotated[
        Path | None,
        typer.Option("--from", metavar="BUNDLE", help="Members to start from, learn from or keep."),
    ] = None,
    masks: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Films with lung and heart masks, for the anatomy."),
    ] = None,
    patients: Annotated[
        int | None, typer.Option(min=3, help="Try the recipe on this many patients.")
    ] = None,
) -> None:
    """Train a recipe's members. The same command resumes a run that was stopped."""
    from uqcxr.bundle import MANIFEST, Bundle
    from uqcxr.datasets.folders import read_dataset
    from uqcxr.training.pooling import pool_members
    from uqcxr.training.recipe import read_recipe
    from uqcxr.training.run import Run, processes
    from uqcxr.training.splits import assign_splits, sample_patients

    base = Bundle(earlier) if earlier else None
    plan = read_recipe(recipe, base.members if base else ())
    if masks and not plan.anatomy:
        raise TrainingError(f"{recipe} has no [anatomy] table, so it cannot use --masks.")
    by_name = {each.name: each for each in plan.members}
    if unknown := set(member or ()) - by_name.keys():
        raise TrainingError(f"The recipe has no {min(unknown)}. It has: {', '.join(by_name)}.")
    dataset = assign_splits(
        read_dataset(data, expected=base.findings if base else ()), plan.splitting
    )
    if patients:
        dataset = sample_patients(dataset, patients, plan.splitting.seed)
    folder = out or Path("runs") / recipe.stem
    progress = progress_bar()
    progress.console.quiet = not processes().is_main_process
    with progress:
        run = Run(
            recipe=plan,
            dataset=dataset,
            folder=folder,
            progress=progress,
            earlier=base,
            masks=masks,
        )
        finished = run.train([by_name[name] for name in member or by_name])
    if not processes().is_main_process:
        return
    if len(finished) < len(by_name):
        tell(f"Each finished member is a bundle in {folder / 'members'}.")
        return
    bundles = [*([base] if base and plan.keep else []), *map(Bundle, finished)]
    ensemble, names = folder / "bundle", {*plan.keep, *by_name}
    specs = tuple(each for bundle in bundles for each in bundle.members if each.name in names)
    # A rerun must not undo the calibration of a bundle that is already whole.
    if not (ensemble / MANIFEST).exists() or Bundle(ensemble).members != specs:
        pool_members(bundles, ensemble, names=names)
    tell(f"Trained. Next: uqcxr calibrate --bundle {ensemble} --data {data}")
