"""`uqcxr import`."""

import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from uqcxr.cli.console import NewBundleOption, require_new, tell


def import_(
    checkpoints: Annotated[
        list[Path], typer.Argument(exists=True, dir_okay=False, help="State dicts, one a member.")
    ],
    source: Annotated[
        Literal["paper", "chexnet", "imagenet", "torchxrayvision"],
        typer.Option(help="Whose preprocessing the weights were trained with."),
    ],
    out: NewBundleOption,
    labels: Annotated[
        str | None,
        typer.Option(
            metavar="ORDER",
            help="The outputs' names with commas between, or nih, alphabetical or torchxrayvision.",
        ),
    ] = None,
    size: Annotated[
        int | None, typer.Option(min=32, max=2048, help="Input size, if not the source's own.")
    ] = None,
) -> None:
    """Make a bundle from DenseNet-121 or EfficientNet weights trained elsewhere."""
    from uqcxr.bundle import Bundle, weights_file
    from uqcxr.models.conversion import convert_checkpoint
    from uqcxr.models.sources import LABEL_ORDERS
    from uqcxr.models.storage import pack_weights

    require_new(out)
    order = None
    if labels is not None:
        order = LABEL_ORDERS.get(labels.casefold()) or [name.strip() for name in labels.split(",")]
    specs, files = [], {}
    for number, path in enumerate(checkpoints, 1):
        name = f"{number}-{re.sub(r'[^A-Za-z0-9_+-]+', '-', path.stem)[:60]}"
        member, left_out = convert_checkpoint(path, source, name=name, labels=order, size=size)
        specs.append(member.spec)
        files[weights_file(member.spec)] = pack_weights(member, eight_bits=False)
        tell(f"{path}: {member.spec.backbone}, {len(member.spec.findings)} of the 14 findings")
        if left_out:
            tell(f"  Left out, as not among the 14: {', '.join(left_out)}")
    Bundle.write(out, specs, {}, files)
    tell(f"Imported. Next: uqcxr calibrate --bundle {out} --data FOLDER")
