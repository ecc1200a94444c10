"""`uqcxr import`."""

import math
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from uqcxr.cli.console import NewBundleOption, require_new, tell

if TYPE_CHECKING:
    from uqcxr.models.importing.conversion import Converted


def import_(
    models: Annotated[
        list[str],
        typer.Argument(
            help="One a member: a state dict, an ONNX file, a Hugging Face folder or owner/name, "
            "or a TorchXRayVision name such as densenet121-res224-all."
        ),
    ],
    out: NewBundleOption,
    backbone: Annotated[
        str | None, typer.Option(metavar="NAME", help="A state dict's timm architecture.")
    ] = None,
    source: Annotated[
        Literal["paper", "chexnet", "imagenet", "torchxrayvision"] | None,
        typer.Option(help="Whose preprocessing it was trained with, if not its library's."),
    ] = None,
    labels: Annotated[
        str | None,
        typer.Option(
            metavar="ORDER",
            help="The outputs' names with commas between, or nih, alphabetical or torchxrayvision.",
        ),
    ] = None,
    size: Annotated[
        int | None, typer.Option(min=32, max=2048, help="Input size, if not its own.")
    ] = None,
    mean: Annotated[
        str | None, typer.Option(metavar="R,G,B", help="Taken from pixels that run from 0 to 1.")
    ] = None,
    std: Annotated[
        str | None, typer.Option(metavar="R,G,B", help="What they are then divided by.")
    ] = None,
) -> None:
    """Make a bundle from models that were trained elsewhere.

    Films are prepared as the model's own library does, and for ONNX stretched, with ImageNet's
    statistics. --source replaces that, and --size, --mean and --std change one part.

    \b
    paper            CLAHE, then the central 224 of 256 pixels (B2: 260 of 288;
                     B3: 300 of 328); labels in alphabetical order
    chexnet          the central 224 of 256 pixels; labels in NIH's order
    imagenet         stretched to a square; needs --labels
    torchxrayvision  the central square, from -1024 to 1024; its 18 labels

    A label that means one of NIH's findings becomes that finding, and any other keeps its name. A
    blank label leaves its output out, as do `No finding` and `Normal`. An ONNX file's last sigmoid
    is undone. Under a softmax, each class gets its log-odds against the others.

    Only a DenseNet-121 or an EfficientNet-B0 to B4 runs on a GPU, gives Grad-CAM++, or can be a
    parent or teacher in training.
    """
    if source == "paper" and (labels or "").casefold() == "nih":
        raise typer.BadParameter(
            "the paper's checkpoints have their outputs in alphabetical order, so leave it out. "
            "For weights of your own in NIH's order, list the names.",
            param_hint="--labels",
        )
    scale = _numbers(mean, "--mean", above=-math.inf), _numbers(std, "--std", above=0)
    require_new(out)

    from uqcxr.bundle import Bundle, weights_file
    from uqcxr.models.importing.conversion import convert
    from uqcxr.models.importing.labels import findings_of
    from uqcxr.models.importing.sources import LABEL_ORDERS, Request

    request = Request(source=source, backbone=backbone, size=size, mean=scale[0], std=scale[1])
    order = None
    if labels is not None:
        order = LABEL_ORDERS.get(labels.casefold()) or [name.strip() for name in labels.split(",")]
    specs, files = [], {}
    for number, model in enumerate(models, 1):
        name = f"{number}-{re.sub(r'[^A-Za-z0-9_+-]+', '-', Path(model).stem)[:60]}"
        converted = convert(model, name, request, order)
        specs.append(converted.spec)
        files[weights_file(converted.spec)] = converted.weights
        tell(f"{model}: {_described(converted)}")
    Bundle.write(out, specs, {}, files, findings=findings_of(specs))
    tell(f"Imported. Next: uqcxr calibrate --bundle {shlex.quote(str(out))} --data FOLDER")


def _numbers(listed: str | None, option: str, *, above: float) -> tuple[float, ...] | None:
    if listed is None:
        return None
    try:
        numbers = tuple(map(float, listed.split(",")))
    except ValueError:
        numbers = (math.nan,)
    if not all(above < number < math.inf for number in numbers):
        raise typer.BadParameter(
            "give one number, or one a channel: 0.5,0.5,0.5", param_hint=option
        )
    return numbers


def _described(converted: "Converted") -> str:
    spec, view = converted.spec, converted.spec.preprocessing
    seen = "the whole film" if view.fit == "stretch" else "the central square"
    part = f"{view.crop_fraction:.1%} of " if view.crop_fraction < 1 else ""
    mean, std = (",".join(f"{value:.4g}" for value in each) for each in (view.mean, view.std))
    lines = [
        f"{spec.backbone}, for {', '.join(spec.findings)}",
        f"It sees {part}{seen} at {view.size} pixels, with mean {mean} and std {std}.",
    ]
    if converted.untrained:
        lines.append(f"Left out, as never trained: {', '.join(converted.untrained)}.")
    if not spec.has_maps:
        lines.append("It gives no heatmaps.")
    return "\n  ".join(lines)
