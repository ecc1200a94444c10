"""A run: a folder in which a recipe's members are trained, each ending as a bundle of its own."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, PartialState
from accelerate.state import AcceleratorState
from filelock import FileLock, Timeout
from numpy.typing import NDArray
from rich.progress import Progress

from uqcxr.bundle import MANIFEST, PATIENTS, Bundle, weights_file
from uqcxr.datasets.folders import Dataset
from uqcxr.errors import TrainingError
from uqcxr.findings import FINDINGS
from uqcxr.models.member import Member
from uqcxr.models.storage import pack_member, unpack_member
from uqcxr.paths import remove_unfinished, replacing
from uqcxr.training.loop import Trainer, outputs_on
from uqcxr.training.prepared import PreparedFilms, prepare_dataset
from uqcxr.training.recipe import MemberRecipe
from uqcxr.training.teaching import soft_labels


def processes() -> PartialState:
    """Return this process's place among those that torchrun or Accelerate started."""
    return PartialState(cpu=not torch.cuda.is_available())


def train_members(
    recipes: Sequence[MemberRecipe], dataset: Dataset, folder: Path, progress: Progress
) -> list[Path]:
    """Train what is unfinished and not in another command's hands. Return the finished bundles."""
    counts = dataset.films["split"].value_counts()
    if counts.get("train", 0) < 2 or "val" not in counts:
        raise TrainingError("Training needs at least two films in train and one in val.")
    (folder / "checkpoints").mkdir(parents=True, exist_ok=True)
    for recipe in recipes:
        lock = FileLock(folder / "checkpoints" / f"{recipe.name}.lock", blocking=False)
        try:
            if processes().is_main_process:
                lock.acquire()
        except Timeout:
            if processes().num_processes > 1:
                raise TrainingError(f"Another command is training {recipe.name}.") from None
            progress.print(f"{recipe.name}: left to the command that is training it")
            continue
        try:
            _train_member(recipe, dataset, folder, progress)
        finally:
            lock.release()
    bundles = [folder / "members" / recipe.name for recipe in recipes]
    return [bundle for bundle in bundles if (bundle / MANIFEST).exists()]


def _train_member(recipe: MemberRecipe, dataset: Dataset, folder: Path, progress: Progress) -> None:
    checkpoint = folder / "checkpoints" / f"{recipe.name}.pt"
    with processes().main_process_first():
        _check_unchanged(recipe, dataset, checkpoint)
        remove_unfinished(checkpoint.parent, checkpoint.name)
    if (folder / "members" / recipe.name / MANIFEST).exists():
        return
    if recipe.training.batch_size % processes().num_processes:
        raise TrainingError(f"{recipe.name}: batch_size must be a multiple of the processes.")
    training = recipe.training
    parent = _finished(training.start_from, folder) if training.start_from else None
    films = prepare_dataset(dataset, recipe.preprocessing, folder / "prepared", progress)
    accelerator = _accelerator(mixed_precision=training.mixed_precision)
    with processes().main_process_first():
        teachers = [
            _teacher_logits(name, dataset, folder, accelerator, progress)
            for name in training.teachers
        ]
    soft = soft_labels(films, np.stack(teachers), training.teacher_share) if teachers else None
    trainer = Trainer(recipe, films, accelerator, checkpoint, parent, soft)
    member = trainer.run(progress)
    if accelerator.is_main_process:
        train = films.table.iloc[films.rows("train")]
        taught = tuple(finding for finding in FINDINGS if (train[finding] == 1).any())
        has_age = recipe.spec.has_age and bool(train["age"].notna().any())
        spec = recipe.spec.model_copy(update={"findings": taught, "has_age": has_age})
        record = {"recipe": recipe.training.model_dump(), "history": trainer.standing.history}
        patients = films.table.groupby("split")["patient"].unique().map(sorted).to_dict()
        Bundle.write(
            folder / "members" / recipe.name,
            [spec],
            {"data": _describe(films), "members": {recipe.name: record}},
            {weights_file(spec): pack_member(member), PATIENTS: json.dumps(patients).encode()},
        )
    accelerator.wait_for_everyone()


def _finished(name: str, folder: Path) -> Member:
    if not (folder / "members" / name / MANIFEST).exists():
        raise TrainingError(f"{name} must be finished first, since another member learns from it.")
    bundle = Bundle(folder / "members" / name)
    return unpack_member(bundle.members[0], bundle.read(weights_file(bundle.members[0])))


def _teacher_logits(
    name: str, dataset: Dataset, folder: Path, accelerator: Accelerator, progress: Progress
) -> NDArray[np.float32]:
    """Return (film, finding), worked out once for all its pupils. Test films get zeros."""
    teacher = _finished(name, folder)
    weights_id = Bundle(folder / "members" / name).member_id(teacher.spec)
    key = f"{weights_id}.{_labels_digest(dataset)[:12]}"
    if not (file := folder / "prepared" / f"{name}.{key}.npy").exists():
        films = prepare_dataset(dataset, teacher.spec.preprocessing, file.parent, progress)
        rows = np.flatnonzero(films.table["split"] != "test")
        logits = np.zeros_like(films.labels)
        logits[rows] = outputs_on(teacher, films, rows, accelerator)[:, : len(FINDINGS)].cpu()
        with replacing(file) as temporary, temporary.open("wb") as stream:
            np.save(stream, logits)
    return np.asarray(np.load(file))


def _check_unchanged(recipe: MemberRecipe, dataset: Dataset, checkpoint: Path) -> None:
    """Refuse to finish, or to pass as finished, a member that began on other terms."""
    terms = {
        "recipe": json.loads(recipe.model_dump_json(exclude_defaults=True)),
        "data": _labels_digest(dataset),
    }
    record = checkpoint.with_suffix(".json")
    if not (checkpoint.exists() and record.exists()):
        with replacing(record) as temporary:
            temporary.write_text(json.dumps(terms))
    elif changed := [k for k, v in json.loads(record.read_text()).items() if v != terms[k]]:
        raise TrainingError(
            f"The {' and '.join(changed)} changed since {recipe.name} began in "
            f"{checkpoint.parent.parent}. Rename the member, or give another --out."
        )


def _labels_digest(dataset: Dataset) -> str:
    rows = dataset.films[["film", "split", *FINDINGS]].to_csv(index=False)
    return hashlib.sha256(rows.encode()).hexdigest()


def _accelerator(*, mixed_precision: bool) -> Accelerator:
    if torch.cuda.is_available():
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    else:
        precision = "bf16" if torch.cpu.get_capabilities().get("avx512_bf16") else "no"
    # Accelerate keeps one precision a process, and members may differ.
    AcceleratorState._reset_state()
    return Accelerator(
        cpu=not torch.cuda.is_available(), mixed_precision=precision if mixed_precision else "no"
    )


def _describe(films: PreparedFilms) -> dict[str, Any]:
    """Say what the weights saw, for the model card."""
    splits = films.table.groupby("split")
    train = films.rows("train")
    sides = np.percentile(films.sides[train], [0, 50, 100]).astype(int).tolist()
    return {
        "films": splits.size().to_dict(),
        "patients": splits["patient"].nunique().to_dict(),
        "train_pixels": dict(zip(("least", "median", "most"), sides, strict=True)),
        "train_boxes": int(np.isfinite(films.boxes[train]).all(-1).sum()),
    }
