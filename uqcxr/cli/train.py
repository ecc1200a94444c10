"""`uqcxr train`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from uqcxr.cli.console import progress_bar, tell
from uqcxr.errors import TrainingError


def train(
    recipe: Annotated[
        Path, typer.Argument(help="A TOML file, or a shipped one: dense, frozen, ours, paper.")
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
    backbone: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For frozen: another Hugging Face name or folder."),
    ] = None,
    patients: Annotated[
        int | None, typer.Option(min=3, help="Try the recipe on this many patients.")
    ] = None,
) -> None:
    """Train a recipe's members. The same command resumes a run that was stopped.

    A run is saved every minute, and ends with the weights of an unbroken one. Pretrained weights
    come from Hugging Face on first use. A finding with no positive training film gets no answer.

    Films are prepared once into the run's folder, which takes 6.1 GB for all of NIH at 224 pixels.
    The frozen recipe's features take 0.2 MB a film for a ViT-S, and 0.4 MB for a ViT-B.

    On a CPU, start the command once for each core with OMP_NUM_THREADS=1: each takes a member that
    no other has. On several machines, use torchrun or Accelerate with --out on a shared disk.

    --masks holds images/ and masks/, with at least five films under the same names. A mask is 85 in
    the right lung, 170 in the left and 255 in the heart. The recipe needs an [anatomy] table.
    """
    from uqcxr.bundle import Bundle
    from uqcxr.datasets.folders import read_dataset
    from uqcxr.training.frozen import train_frozen
    from uqcxr.training.recipe import read_recipe
    from uqcxr.training.run import Run, processes
    from uqcxr.training.splits import assign_splits, sample_patients

    base = Bundle(earlier) if earlier else None
    plan = read_recipe(recipe, base.members if base else ())
    if plan.frozen and (member or earlier or masks):
        raise TrainingError(f"{recipe} trains heads, and takes no --member, --from or --masks.")
    if backbone and not plan.frozen:
        raise TrainingError(f"{recipe} has no [frozen] table, so it cannot use --backbone.")
    if masks and not plan.anatomy:
        raise TrainingError(f"{recipe} has no [anatomy] table, so it cannot use --masks.")
    by_name = {each.name: each for each in plan.members}
    if unknown := set(member or ()) - by_name.keys():
        raise TrainingError(f"The recipe has no {min(unknown)}. It has: {', '.join(by_name)}.")
    dataset = read_dataset(data, expected=base.findings if base else (), tell=tell)
    dataset = assign_splits(dataset, plan.splitting)
    if patients:
        dataset = sample_patients(dataset, patients, plan.splitting.seed)
    folder, whole = out or Path("runs") / recipe.stem, True
    progress = progress_bar()
    progress.console.quiet = not processes().is_main_process
    with progress:
        if frozen := plan.frozen:
            chosen = frozen.model_copy(update={"backbone": backbone or frozen.backbone})
            train_frozen(chosen, dataset, folder, progress)
        else:
            run = Run(
                recipe=plan,
                dataset=dataset,
                folder=folder,
                progress=progress,
                earlier=base,
                masks=masks,
            )
            whole = run.train([by_name[name] for name in member or by_name])
    if not processes().is_main_process:
        return
    if whole:
        words = shlex.join(["--bundle", str(folder / "bundle"), "--data", str(data)])
        tell(f"Trained. Next: uqcxr calibrate {words}")
    else:
        tell(f"Each finished member is a bundle in {folder / 'members'}.")
