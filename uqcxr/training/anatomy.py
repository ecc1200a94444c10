"""Training the anatomy network: on masked films, then also on its own outlines of other films."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from numpy.typing import NDArray
from PIL import Image
from rich.progress import Progress
from torch import Tensor
from torch.nn import functional

from uqcxr.datasets.folders import Dataset
from uqcxr.errors import TrainingError
from uqcxr.imaging.chest import Chest
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.preprocessing import Crop, prepare, resize
from uqcxr.models.anatomy import AnatomyNetwork
from uqcxr.models.spec import CHECKS, AnatomySpec
from uqcxr.models.storage import pack_weights, unpack_anatomy
from uqcxr.paths import replacing
from uqcxr.training.laterals import is_known_lateral
from uqcxr.training.optimisation import freeze, one_cycle
from uqcxr.training.recipe import AnatomyRecipe
from uqcxr.training.spoiled_films import SIDE, MaskedFilm, spoiled

_MASK_VALUES = (85, 170, 255)
_HELD_OUT_EVERY = 5
_MASKED_SHARE = 0.35
_Picture = NDArray[np.float32]


def train_anatomy(
    recipe: AnatomyRecipe,
    masks: Path,
    dataset: Dataset,
    checkpoints: Path,
    accelerator: Accelerator,
    progress: Progress,
) -> tuple[bytes, dict[str, Any]]:
    """Return the weights, and their record with the figures on a held-out fifth of the masks."""
    pairs = _masked_files(masks)
    held_out = pairs[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]
    masked = [_read_masked(*pair) for pair in pairs if pair not in held_out]
    train = dataset.films[dataset.films["split"] == "train"].sample(frac=1, random_state=0)
    lateral = is_known_lateral(train["path"])
    laterals = list(map(_read_small, train["path"][lateral]))
    unmasked = train[~lateral].drop_duplicates("patient")["path"][: recipe.unmasked_films]

    torch.manual_seed(recipe.seed)
    network = AnatomyNetwork(recipe.spec, pretrained=recipe.pretrained)
    outlined: list[MaskedFilm] = []
    for number, steps in enumerate(recipe.steps):
        if not (saved := checkpoints / f"anatomy-{number}.safetensors").exists():
            if number:
                outlined = _outline(network, recipe.spec, list(unmasked), accelerator)
                progress.print(f"anatomy: outlined {len(outlined)} of {len(unmasked)} films")
            batches = (
                _batch(masked, outlined, laterals, recipe, (number, step)) for step in range(steps)
            )
            _fit(
                network,
                recipe,
                progress.track(batches, steps, 0, description="anatomy"),
                steps,
                accelerator,
            )
            with replacing(saved) as temporary:
                temporary.write_bytes(pack_weights(network, eight_bits=False))
        network = unpack_anatomy(recipe.spec, saved.read_bytes())
    weights = pack_weights(network)
    figures = _held_out_figures(unpack_anatomy(recipe.spec, weights), recipe.spec, held_out)
    return weights, {"recipe": recipe.model_dump(mode="json"), "films": len(masked), **figures}


def _masked_files(folder: Path) -> list[tuple[Path, Path]]:
    images, masks = ({p.stem: p for p in folder.glob(f"{each}/*")} for each in ("images", "masks"))
    if len(names := sorted(images.keys() & masks.keys())) < _HELD_OUT_EVERY:
        raise TrainingError(
            f"{folder} must hold images/ and masks/, with at least {_HELD_OUT_EVERY} films under "
            "the same names in both."
        )
    return [(images[name], masks[name]) for name in names]


def _read_small(path: Path) -> _Picture:
    return resize(read_film(path).pixels, SIDE, SIDE).clip(0, 1)


def _read_masks(path: Path) -> list[NDArray[np.bool_]]:
    with Image.open(path) as image:
        values = np.asarray(image.convert("L"))
    if not all((values == value).any() for value in _MASK_VALUES):
        raise TrainingError(f"{path} must mark the right lung 85, the left 170 and the heart 255.")
    return [values == value for value in _MASK_VALUES]


def _read_masked(image: Path, mask: Path) -> MaskedFilm:
    return _masked(_read_small(image), _read_masks(mask))


def _masked(pixels: _Picture, masks: Sequence[NDArray[np.bool_]]) -> MaskedFilm:
    parts = np.dstack([*masks, np.ones_like(masks[0])]) * np.uint8(255)
    return MaskedFilm(pixels, resize(parts, SIDE, SIDE))


@torch.no_grad()
def _look(
    network: AnatomyNetwork, spec: AnatomySpec, pixels: _Picture
) -> tuple[Chest | None, NDArray[np.float32]]:
    view = prepare(pixels, spec.preprocessing)
    square = torch.from_numpy(view.pixels)[None, None].float()
    maps, checks = (
        each[0].float().cpu().numpy()
        for each in network(square.to(next(network.parameters()).device))
    )
    return Chest.from_log_odds(maps[:3], view.crop), checks


def _outline(
    network: AnatomyNetwork, spec: AnatomySpec, paths: list[Path], accelerator: Accelerator
) -> list[MaskedFilm]:
    """Return the films whose lungs the network finds plausible and whole."""
    films = []
    network.eval().to(accelerator.device)
    for pixels in map(_read_small, paths):
        with accelerator.autocast():
            chest, checks = _look(network, spec, pixels)
        if (
            chest is None
            or checks[[CHECKS.index("mirrored"), CHECKS.index("no_frontal")]].max() > 4
        ):
            continue
        lungs = chest.lung_on_left | chest.lung_on_right
        if not (lungs[[0, -1]].any() or lungs[:, [0, -1]].any()):
            window, _ = Crop().window(chest.crop, pixels.shape)
            inside = resize(pixels[window], SIDE, SIDE).clip(0, 1)
            films.append(_masked(inside, [chest.lung_on_left, chest.lung_on_right, chest.heart]))
    return films


def _batch(
    masked: list[MaskedFilm],
    outlined: list[MaskedFilm],
    laterals: list[_Picture],
    recipe: AnatomyRecipe,
    position: tuple[int, int],
) -> list[Tensor]:
    rng = np.random.default_rng((recipe.seed, *position))
    examples = []
    for _ in range(recipe.batch_size):
        films = outlined if outlined and rng.random() > _MASKED_SHARE else masked
        film, other = (films[index] for index in rng.integers(len(films), size=2))
        examples.append(spoiled(film, other.pixels, laterals, recipe.preprocessing, rng))
    return [torch.from_numpy(np.stack(part)).float() for part in zip(*examples, strict=True)]


def _fit(
    network: AnatomyNetwork,
    recipe: AnatomyRecipe,
    batches: Iterable[list[Tensor]],
    steps: int,
    accelerator: Accelerator,
) -> None:
    network.train().requires_grad_(True).to(accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    freeze(network.backbone, recipe.frozen)
    new = [*network.pyramid.parameters(), *network.checks.parameters()]
    groups: list[dict[str, Any]] = [
        {"params": [each for each in network.backbone.parameters() if each.requires_grad]},
        {"params": new, "lr": 3 * recipe.learning_rate},
    ]
    optimiser = torch.optim.AdamW(groups, recipe.learning_rate, weight_decay=0.05, fused=True)
    schedule = one_cycle(optimiser, steps)
    for batch in batches:
        squares, masks, checks = (part.to(accelerator.device) for part in batch)
        with accelerator.autocast():
            maps, answers = network(squares[:, None])
        fine = functional.interpolate(maps.float().contiguous(), masks.shape[2:], mode="bilinear")
        loss = 4 * _known_cross_entropy(fine, masks) + _known_cross_entropy(answers.float(), checks)
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()


def _known_cross_entropy(log_odds: Tensor, targets: Tensor) -> Tensor:
    known = (~targets.isnan()).float()
    return functional.binary_cross_entropy_with_logits(log_odds, targets.nan_to_num(), known)


def _held_out_figures(
    network: AnatomyNetwork, spec: AnatomySpec, pairs: list[tuple[Path, Path]]
) -> dict[str, Any]:
    """Score the outlines that the product would give, on the masks' own pixels."""
    dice, errors = [], []
    for image, mask in pairs:
        truth = _read_masks(mask)
        if chest := _look(network, spec, read_film(image).pixels)[0]:
            window, _ = Crop().window(chest.crop, truth[0].shape)
            found = np.zeros((3, *truth[0].shape), bool)
            height, width = truth[0][window].shape
            for placed, own in zip(
                found, (chest.lung_on_left, chest.lung_on_right, chest.heart), strict=True
            ):
                placed[window] = resize(own.astype(np.float32), width, height) > 0.5
            dice.append(
                2 * (found & truth).sum((1, 2)) / (found.sum((1, 2)) + np.sum(truth, (1, 2)))
            )
            ratio = Chest(truth[0], truth[1], truth[2], Crop()).cardiothoracic_ratio
            errors.append(abs(chest.cardiothoracic_ratio - ratio))
    means = np.mean(dice, 0).round(4).tolist() if dice else [None] * 3
    return {
        "held_out_films": len(pairs),
        "outlined_films": len(dice),
        "dice": dict(zip(("right_lung", "left_lung", "heart"), means, strict=True)),
        "ratio_error": round(float(np.mean(errors)), 4) if errors else None,
    }
