"""A run: a folder in which a recipe's members are trained, each ending as a bundle of its own."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from accelerate import Accelerator, PartialState
from accelerate.state import AcceleratorState
from filelock import FileLock, Timeout
from numpy.typing import NDArray
from rich.progress import Progress

from uqcxr.bundle import ANATOMY, MANIFEST, PATIENTS, Bundle, weights_file
from uqcxr.bundle.patients import of_known_patients
from uqcxr.datasets.folders import Dataset
from uqcxr.errors import TrainingError
from uqcxr.models.member import Member
from uqcxr.models.runtime import StoredNetwork, has_usable_gpu
from uqcxr.models.spec import AnatomySpec, MemberSpec
from uqcxr.models.storage import pack_weights
from uqcxr.paths import remove_unfinished, replacing
from uqcxr.training.anatomy import train_anatomy
from uqcxr.training.loop import Trainer, outputs_on
from uqcxr.training.prepared import PreparedFilms, prepare_dataset
from uqcxr.training.recipe import MemberRecipe, Recipe
from uqcxr.training.targets import Targets, make_targets


class _Anatomy(NamedTuple):
    spec: AnatomySpec
    weights: bytes
    record: dict[str, Any]


def processes() -> PartialState:
    """Return this process's place among those that torchrun or Accelerate started."""
    return PartialState(cpu=not has_usable_gpu())


@dataclass(frozen=True, kw_only=True)
class Run:
    recipe: Recipe
    dataset: Dataset
    folder: Path
    progress: Progress
    earlier: Bundle | None = None
    """A bundle whose members and anatomy network the recipe builds on."""
    masks: Path | None = None
    """A folder of films with masks of the lungs and the heart."""

    def train(self, members: Sequence[MemberRecipe]) -> list[Path]:
        """Train what is unfinished and not in another command's hands. Return what is finished."""
        counts = self.dataset.films["split"].value_counts()
        if counts.get("train", 0) < 2 or "val" not in counts:
            raise TrainingError("Training needs at least two films in train and one in val.")
        self._check_earlier_patients()
        self._checkpoints.mkdir(parents=True, exist_ok=True)
        for member in members:
            lock = FileLock(self._checkpoints / f"{member.name}.lock", blocking=False)
            try:
                if processes().is_main_process:
                    lock.acquire()
            except Timeout:
                if processes().num_processes > 1:
                    raise TrainingError(f"Another command is training {member.name}.") from None
                self.progress.print(f"{member.name}: left to the command that is training it")
                continue
            try:
                self._train_member(member)
            finally:
                lock.release()
        bundles = [self.folder / "members" / member.name for member in members]
        return [bundle for bundle in bundles if (bundle / MANIFEST).exists()]

    @property
    def _checkpoints(self) -> Path:
        return self.folder / "checkpoints"

    def _check_earlier_patients(self) -> None:
        if self.earlier is None:
            return
        held_out = self.dataset.films[self.dataset.films["split"] != "train"]
        if seen := of_known_patients(self.earlier, held_out, "train").sum():
            raise TrainingError(
                f"{seen:,} of the val and test films are of patients that {self.earlier.folder} "
                "was trained on, which would flatter every figure. Move those patients to train."
            )

    @cached_property
    def _anatomy(self) -> _Anatomy | None:
        """The recipe's anatomy network, trained if need be, or else the earlier bundle's."""
        if (recipe := self.recipe.anatomy) and self.masks:
            with processes().main_process_first(), FileLock(self._checkpoints / "anatomy.lock"):
                accelerator = _accelerator(mixed_precision=True)
                trained = train_anatomy(
                    recipe, self.masks, self.dataset, self._checkpoints, accelerator, self.progress
                )
            return _Anatomy(recipe.spec, *trained)
        if self.earlier and (spec := self.earlier.manifest.anatomy):
            record = self.earlier.manifest.training.get("anatomy", {})
            return _Anatomy(spec, self.earlier.read(ANATOMY), record)
        return None

    def _prepared(self, spec: MemberSpec, *, with_anatomy: bool) -> PreparedFilms:
        network = None
        if with_anatomy:
            if (anatomy := self._anatomy) is None:
                raise TrainingError(
                    f"{spec.name} needs to know where the lungs are. Give the recipe an [anatomy] "
                    "table and --masks, or name a bundle that has an anatomy network with --from."
                )
            key = hashlib.sha256(anatomy.weights).hexdigest()[:12]
            network = StoredNetwork(anatomy.spec, key, lambda: anatomy.weights)
        place = self.folder / "prepared"
        return prepare_dataset(self.dataset, spec.preprocessing, place, self.progress, network)

    def _train_member(self, recipe: MemberRecipe) -> None:
        checkpoint, training = self._checkpoints / f"{recipe.name}.pt", recipe.training
        with processes().main_process_first():
            _check_unchanged(recipe, self.dataset, checkpoint)
            remove_unfinished(checkpoint.parent, checkpoint.name)
        if (self.folder / "members" / recipe.name / MANIFEST).exists():
            return
        if training.batch_size % processes().num_processes:
            raise TrainingError(f"{recipe.name}: batch_size must be a multiple of the processes.")
        parent = _unpacked(self._finished(training.start_from)) if training.start_from else None
        anatomy = self._anatomy
        films = self._prepared(recipe, with_anatomy=recipe.needs_anatomy)
        accelerator = _accelerator(mixed_precision=training.mixed_precision)
        with processes().main_process_first():
            teachers = [self._teacher_logits(name, accelerator) for name in training.teachers]
        targets = make_targets(self.dataset, training, np.stack(teachers) if teachers else None)
        trainer = Trainer(recipe, films, targets, accelerator, checkpoint, parent)
        member = trainer.run(self.progress)
        if accelerator.is_main_process:
            spec = _as_learned(member.spec, films, targets)
            record = {"recipe": training.model_dump(), "history": trainer.standing.history}
            patients = films.table.groupby("split")["patient"].unique().map(sorted).to_dict()
            files = {
                weights_file(spec): pack_weights(member),
                PATIENTS: json.dumps(patients).encode(),
            }
            Bundle.write(
                self.folder / "members" / recipe.name,
                [spec],
                {"data": _describe(films), "members": {recipe.name: record}}
                | ({"anatomy": anatomy.record} if anatomy else {}),
                files | ({ANATOMY: anatomy.weights} if anatomy else {}),
                findings=self.dataset.findings,
                anatomy=anatomy.spec if anatomy else None,
            )
        accelerator.wait_for_everyone()

    def _finished(self, name: str) -> StoredNetwork:
        if (self.folder / "members" / name / MANIFEST).exists():
            return Bundle(self.folder / "members" / name).stored_members[0]
        if self.earlier and name in (names := [member.name for member in self.earlier.members]):
            return self.earlier.stored_members[names.index(name)]
        raise TrainingError(f"{name} must be finished first, since another member learns from it.")

    def _teacher_logits(self, name: str, accelerator: Accelerator) -> NDArray[np.float32]:
        """Return (film, finding), worked out once for all its pupils. Test films get NaN."""
        stored = self._finished(name)
        key = f"{stored.id}.{_labels_digest(self.dataset)[:12]}"
        if not (file := self.folder / "prepared" / f"{name}.{key}.npy").exists():
            teacher = _unpacked(stored)
            spec = teacher.spec
            films = self._prepared(spec, with_anatomy=spec.preprocessing.crop_to_lungs)
            rows = np.flatnonzero(films.table["split"] != "test")
            logits = np.full_like(films.labels, np.nan)
            own = outputs_on(teacher, films, rows, accelerator)[:, :-1].cpu().numpy()
            logits[rows] = spec.arrange(own.T, films.findings).T
            with replacing(file) as temporary, temporary.open("wb") as stream:
                np.save(stream, logits)
        return np.asarray(np.load(file))


def _unpacked(stored: StoredNetwork) -> Member:
    member = stored.build()
    assert isinstance(member, Member)
    return member


def _as_learned(spec: MemberSpec, films: PreparedFilms, targets: Targets) -> MemberSpec:
    """Claim only what the training films had examples of."""
    train = films.table.iloc[films.rows("train")]
    return spec.model_copy(
        update={
            "findings": tuple(name for name in spec.outputs if (train[name] == 1).any()),
            "has_age": spec.has_age and bool(train["age"].notna().any()),
            "has_abnormal": spec.dense and bool((targets.abnormal[films.rows("train")] == 0).any()),
        }
    )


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
    rows = dataset.films[["film", "split", *dataset.finding_names]].to_csv(index=False)
    return hashlib.sha256(rows.encode()).hexdigest()


def _accelerator(*, mixed_precision: bool) -> Accelerator:
    if has_usable_gpu():
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    else:
        precision = "bf16" if torch.cpu.get_capabilities().get("avx512_bf16") else "no"
    # Accelerate keeps one precision a process, and members may differ.
    AcceleratorState._reset_state()
    return Accelerator(
        cpu=not has_usable_gpu(), mixed_precision=precision if mixed_precision else "no"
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
        "train_boxes": sum(len(films.boxes.get(row, ())) for row in train.tolist()),
    }
