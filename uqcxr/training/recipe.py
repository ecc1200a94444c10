"""A TOML file that says which members to train, and how."""

import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from uqcxr.errors import TrainingError
from uqcxr.models.spec import Loss, MemberSpec
from uqcxr.paths import APP_FOLDER
from uqcxr.training.augmentation import Augmentation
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


class Training(_Settings):
    """How one member is trained."""

    epochs: float = Field(gt=0)
    batch_size: int = Field(default=32, ge=2)
    """Over all processes together."""
    early_sizes: tuple[int, ...] = ()
    """Smaller input sizes to start with. They and the full size share the steps equally."""
    optimiser: Literal["adamw", "muon"] = "adamw"
    learning_rate: float = Field(gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    schedule: Literal["one_cycle", "plateau"] = "one_cycle"
    patience: int = Field(default=5, ge=1)
    """With the plateau schedule, epochs without a better val loss before training stops."""
    pretrained: bool = True
    start_from: str | None = None
    """An earlier member of the recipe, whose weights it starts from instead of ImageNet's."""
    teachers: tuple[str, ...] = ()
    """Earlier members of the recipe, whose calibrated mean softens the labels."""
    teacher_share: float = Field(default=0.5, gt=0, le=1)
    frozen: tuple[str, ...] = ()
    """Patterns of layer names that keep their pretrained weights and statistics."""
    mixed_precision: bool = True
    offset_coarse_films: bool = False
    age_weight: float = Field(default=0.15, ge=0)
    box_weight: float = Field(default=0.0, ge=0)
    sampling: Sampling = Sampling()
    augmentation: Augmentation = Augmentation()


class MemberRecipe(MemberSpec):
    """A member and its training."""

    loss: Loss
    seed: int = Field(ge=0)
    training: Training

    @property
    def spec(self) -> MemberSpec:
        has_age = self.training.age_weight > 0
        return MemberSpec(**self.model_dump(exclude={"training", "has_age"}), has_age=has_age)


class Recipe(_Settings):
    splitting: Splitting = Splitting()
    members: tuple[MemberRecipe, ...] = Field(min_length=1)


def read_recipe(path: Path) -> Recipe:
    """Read a recipe file, or a shipped recipe by its name.

    A member takes what it leaves unsaid from its `family`, and then from `defaults`.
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
    names = [member.name for member in recipe.members]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise TrainingError(f"{path} has more than one member named {', '.join(sorted(repeated))}.")
    for index, member in enumerate(recipe.members):
        alike = [each.name for each in recipe.members[:index] if each.backbone == member.backbone]
        if member.training.start_from not in (None, *alike):
            raise TrainingError(
                f"{path}: {member.name} must start from an earlier member with its own backbone."
            )
        if not set(member.training.teachers) <= set(names[:index]):
            raise TrainingError(f"{path}: the teachers of {member.name} must be earlier members.")
    return recipe


def _overlaid(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _overlaid(base.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in changes.items()
    }
