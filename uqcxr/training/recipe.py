"""A TOML file that says which members to train, and how.

A member's own settings are those of `models.spec.MemberSpec`, and its `training` is `Training`.
What val suggested, from single runs whose differences are mostly within its noise:

- A crop to the lungs does no worse than the whole film at a larger size.
- Muon and AdamW are alike. Averaged weights and ImageNet-22k backbones gain nothing.
- Synthetic pneumothoraces seem to help the map find one, and not the logit.
- Freezing the first stage and the depthwise kernels saves half of a CPU's time.
- More and sharper films should help more than a longer schedule.
"""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from uqcxr.errors import TrainingError
from uqcxr.models.spec import AnatomySpec, Loss, MemberSpec
from uqcxr.paths import APP_FOLDER
from uqcxr.training.augmentation import Augmentation
from uqcxr.training.lesions import Lesions
from uqcxr.training.splits import Splitting

SHIPPED_RECIPES = APP_FOLDER / "train"


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Sampling(_Settings):
    """How much more often some films are drawn. The defaults draw all alike."""

    rarity_power: float = Field(default=0.0, ge=0)
    """A film's boost is its rarest finding's prevalence to the minus this power."""
    largest_boost: float = Field(default=10.0, ge=1)
    patient_power: float = Field(default=0.0, ge=0, le=1)
    """A film is drawn less by its patient's number of films to this power."""
    coarse_factor: float = Field(default=1.0, gt=0)
    boxed_factor: float = Field(default=1.0, gt=0)
    normal_factor: float = Field(default=1.0, gt=0)
    """For films that a second opinion calls normal."""


class Training(_Settings):
    """How one member is trained."""

    epochs: float = Field(gt=0)
    batch_size: int = Field(default=32, ge=2)
    """Over all processes together."""
    early_sizes: tuple[int, ...] = ()
    """Smaller input sizes to start with. They and the full size share the steps equally."""
    optimiser: Literal["adamw", "muon"] = "adamw"
    learning_rate: float = Field(gt=0)
    pyramid_learning_rate: float = Field(default=3e-3, gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    schedule: Literal["one_cycle", "plateau"] = "one_cycle"
    patience: int = Field(default=5, ge=1)
    """With the plateau schedule, epochs without a better val loss before training stops."""
    plateau_patience: int = Field(default=0, ge=0)
    """With the plateau schedule, such epochs that are allowed before the rate falls tenfold."""
    pretrained: bool = True
    start_from: str | None = None
    """An earlier member, whose weights it starts from instead of ImageNet's."""
    teachers: tuple[str, ...] = ()
    """Earlier members, whose calibrated mean softens the labels."""
    teacher_share: float = Field(default=0.5, gt=0, le=1)
    untaught: tuple[str, ...] = ()
    """Findings whose labels the teachers leave alone."""
    second_opinions: bool = False
    """Whether radiologists' opinions amend the labels, and teach a dense member `abnormal`."""
    kept_on_normal: tuple[str, ...] = ()
    """Findings whose positive labels stand on films that a second opinion calls normal."""
    frozen: tuple[str, ...] = ()
    """Patterns of layer names that keep their pretrained weights and statistics."""
    mixed_precision: bool = True
    offset_coarse_films: bool = False
    age_weight: float = Field(default=0.15, ge=0)
    box_weight: float = Field(default=0.0, ge=0)
    """Of the hint that boxes and synthetic lesions give to the maps."""
    abnormal_weight: float = Field(default=0.3, ge=0)
    lesions: Lesions = Lesions()
    sampling: Sampling = Sampling()
    augmentation: Augmentation = Augmentation()


class MemberRecipe(MemberSpec):
    """A member and its training."""

    loss: Loss
    seed: int = Field(ge=0)
    training: Training
    kind: Literal["timm"] = "timm"
    served_size: int | None = Field(default=None, ge=32, le=2048, exclude=True)
    """The input's side once it is trained, if another: one of its `early_sizes` is faster."""

    def spec(self, findings: tuple[str, ...]) -> MemberSpec:
        """Return the member that this makes from data with these findings."""
        stated = self.model_dump(exclude={"training"})
        derived = {
            "outputs": findings,
            "findings": findings,
            "has_age": self.training.age_weight > 0,
        }
        return MemberSpec.model_validate(stated | derived)

    def as_served(self, trained: MemberSpec) -> MemberSpec:
        size = self.served_size or trained.preprocessing.size
        view = trained.preprocessing.model_copy(update={"size": size})
        return trained.model_copy(update={"preprocessing": view})

    @property
    def needs_anatomy(self) -> bool:
        shares = self.training.lesions.model_dump(exclude={"weight"}).values()
        return self.preprocessing.crop_to_lungs or any(shares)


class AnatomyRecipe(AnatomySpec):
    """The anatomy network and its training."""

    steps: tuple[int, ...] = Field(min_length=1)
    """Of each round. All but the first also learn from the last one's outlines of the data."""
    unmasked_films: int = Field(default=3000, ge=0)
    """How many of the data's training films it outlines for that."""
    batch_size: int = Field(default=16, ge=2)
    learning_rate: float = Field(default=8e-4, gt=0)
    pretrained: bool = True
    frozen: tuple[str, ...] = ()
    seed: int = Field(default=0, ge=0)

    @property
    def spec(self) -> AnatomySpec:
        return AnatomySpec(backbone=self.backbone, preprocessing=self.preprocessing)


class Frozen(_Settings):
    """Small heads on a backbone that is not trained."""

    backbone: str
    """A Hugging Face model's name or folder."""
    size: int | None = Field(default=None, ge=32, le=2048)
    """The input's side, if not the backbone's own."""
    cells: int = Field(default=16, ge=2)
    """Patch tokens are pooled to at most this many a side, which is the maps' fineness."""
    heads: int = Field(default=9, ge=1)
    width: int = Field(default=64, ge=1)
    dropout: float = Field(default=0.2, ge=0, lt=1)
    epochs: int = Field(gt=0)
    batch_size: int = Field(default=32, ge=2)
    learning_rate: float = Field(gt=0)
    weight_decay: float = Field(default=0.05, ge=0)
    second_opinions: bool = False
    age_weight: float = Field(default=0.3, gt=0)
    box_weight: float = Field(default=0.3, ge=0)
    seed: int = Field(default=1, ge=0)


class Recipe(_Settings):
    splitting: Splitting = Splitting()
    keep: tuple[str, ...] = ()
    """Members of the earlier bundle (`--from`) that join the new ones as they are."""
    anatomy: AnatomyRecipe | None = None
    members: tuple[MemberRecipe, ...] = ()
    frozen: Frozen | None = None


def read_recipe(path: Path, earlier: Sequence[MemberSpec] = ()) -> Recipe:
    """Read a recipe file, or a shipped recipe by its name.

    A member takes what it leaves unsaid from its `family`, and then from `defaults`.
    `earlier` are the members of a bundle that the recipe builds on.
    """
    if not path.is_file() and (shipped := SHIPPED_RECIPES / f"{path}.toml").is_file():
        path = shipped
    try:
        stated = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        defaults, families = stated.pop("defaults", {}), stated.pop("families", {})
        members = []
        for member in stated.pop("members", []):
            family = families[member.pop("family")] if "family" in member else {}
            members.append(_overlaid(_overlaid(defaults, family), member))
        recipe = Recipe(members=tuple(members), **stated)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise TrainingError(f"{path}, {place}: {fault['msg']}.") from error
    except KeyError as error:
        raise TrainingError(f"{path} has no family {error}.") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise TrainingError(f"{path} is not a recipe: {error}.") from error
    _check_names(path, recipe, earlier)
    return recipe


def _check_names(path: Path, recipe: Recipe, earlier: Sequence[MemberSpec]) -> None:
    hint = "" if earlier else " If the recipe builds on a bundle, name that with --from."
    if bool(recipe.members) == bool(recipe.frozen):
        raise TrainingError(f"{path} must have either [[members]] or a [frozen] table.")
    before = {member.name: member.backbone for member in earlier}
    foreign = {member.name for member in earlier if member.kind != "timm"}
    if lacking := [name for name in recipe.keep if name not in before]:
        raise TrainingError(f"{path} keeps {lacking[0]}, which no earlier bundle has.{hint}")
    for member in recipe.members:
        name, parent = member.name, member.training.start_from
        if name in before:
            raise TrainingError(f"{path} has more than one member named {name}.")
        if parent and before.get(parent) != member.backbone:
            raise TrainingError(
                f"{path}: {name} must start from an earlier member with its own backbone.{hint}"
            )
        if fixed := foreign & {parent, *member.training.teachers}:
            raise TrainingError(f"{path}: {min(fixed)} can be kept, but not learned from.")
        if not set(member.training.teachers) <= before.keys():
            raise TrainingError(f"{path}: the teachers of {name} must be earlier members.{hint}")
        before[name] = member.backbone


def _overlaid(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _overlaid(base.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in changes.items()
    }
