"""A run: a folder in which a recipe's members are trained, each ending as a bundle of its own."""

import hashlib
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
from uqcxr.bundle.patients import of_known_patients, patients_file
from uqcxr.datasets.folders import Dataset
from uqcxr.errors import TrainingError
from uqcxr.models.member import Member
from uqcxr.models.runtime import StoredNetwork, has_bfloat16, has_usable_gpu
from uqcxr.models.spec import AnatomySpec, MemberSpec
from uqcxr.models.storage import pack_weights
from uqcxr.paths import remove_unfinished, replacing
from uqcxr.training.anatomy import train_anatomy
from uqcxr.training.loop import Trainer, outputs_on
from uqcxr.training.pooling import pool_members
from uqcxr.training.prepared import PreparedFilms, prepare_dataset
from uqcxr.training.recipe import MemberRecipe, Recipe
from uqcxr.training.records import (
    as_learned,
    check_splits,
    check_unchanged,
    describe,
    labels_digest,
)
from uqcxr.training.targets import Teaching, make_targets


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

    def train(self, members: Sequence[MemberRecipe]) -> bool:
        """Train what is unfinished and not in another command's hands.

        If all the recipe's members are then finished, pool them and return True.
        """
        check_splits(self.dataset)
        self._check_earlier_patients()
        # It holds the films' pixels and the patients' IDs.
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._checkpoints.mkdir(exist_ok=True)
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
        folders = [self.folder / "members" / member.name for member in self.recipe.members]
        whole = all((folder / MANIFEST).exists() for folder in folders)
        if whole and processes().is_main_process:
            self._pool(list(map(Bundle, folders)))
        return whole

    def _pool(self, trained: list[Bundle]) -> None:
        keep, place = self.recipe.keep, self.folder / "bundle"
        bundles = [self.earlier, *trained] if self.earlier and keep else trained
        names = {*keep, *(member.name for member in self.recipe.members)}
        wanted = [b.member_id(each) for b in bundles for each in b.members if each.name in names]
        with FileLock(self._checkpoints / "bundle.lock"):
            there = Bundle(place).stored_members if (place / MANIFEST).exists() else []
            # A rerun must not undo the calibration of a bundle that is already whole.
            if [each.id for each in there] != wanted:
                patients = patients_file(self.dataset.films, self.earlier)
                pool_members(bundles, place, names=names, patients=patients)

    @property
    def _checkpoints(self) -> Path:
        return self.folder / "checkpoints"

    def _check_earlier_patients(self) -> None:
        if self.earlier is None:
            return
        if not self.earlier.patients:
            self.progress.print(
                f"{self.earlier.folder} does not list the patients that it was trained on. "
                "Make sure that none of them is in val or test."
            )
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
                begun = any(self._checkpoints.glob("anatomy-*.safetensors"))
                check_unchanged(
                    recipe, self.dataset, self._checkpoints / "anatomy.json", begun=begun
                )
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
            terms = checkpoint.with_suffix(".json")
            check_unchanged(recipe, self.dataset, terms, begun=checkpoint.exists())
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
        teaching = None
        if teachers:
            teaching = Teaching(np.stack(teachers), training.teacher_share, training.untaught)
        targets = make_targets(
            self.dataset,
            second_opinions=training.second_opinions,
            kept_on_normal=training.kept_on_normal,
            teaching=teaching,
        )
        trainer = Trainer(recipe, films, targets, accelerator, checkpoint, parent)
        member = trainer.run(self.progress)
        if accelerator.is_main_process:
            saw_normal = bool((targets.abnormal[films.rows("train")] == 0).any())
            learned = as_learned(member.spec, films, has_abnormal=recipe.dense and saw_normal)
            spec = recipe.as_served(learned)
            record = {"recipe": training.model_dump(), "history": trainer.standing.history}
            files = {
                weights_file(spec): pack_weights(member),
                PATIENTS: patients_file(films.table, self.earlier),
            }
            Bundle.write(
                self.folder / "members" / recipe.name,
                [spec],
                {"data": describe(films), "members": {recipe.name: record}}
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
        key = f"{stored.id}.{labels_digest(self.dataset)[:12]}"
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


def _accelerator(*, mixed_precision: bool) -> Accelerator:
    if has_usable_gpu():
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    else:
        precision = "bf16" if has_bfloat16() else "no"
    # Accelerate keeps one precision a process, and members may differ.
    AcceleratorState._reset_state()
    return Accelerator(
        cpu=not has_usable_gpu(), mixed_precision=precision if mixed_precision else "no"
    )
