"""Training one member, such that a killed run goes on exactly where it was saved."""

import copy
import os
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from numpy.typing import NDArray
from rich.progress import Progress
from torch import Tensor
from torch.optim.lr_scheduler import ReduceLROnPlateau

from uqcxr.errors import TrainingError
from uqcxr.models.member import Member
from uqcxr.models.spec import MemberSpec
from uqcxr.paths import replacing
from uqcxr.training.objective import Objective
from uqcxr.training.optimisation import freeze, make_optimiser, make_schedule
from uqcxr.training.prepared import PreparedFilms
from uqcxr.training.recipe import MemberRecipe
from uqcxr.training.records import val_figures
from uqcxr.training.sampling import Batches, Share
from uqcxr.training.targets import Targets

SECONDS_BETWEEN_SAVES = 60.0
_LARGEST_GRADIENT = 2.0


@dataclass
class Standing:
    """How far a member's training has come."""

    step: int = 0
    stopped: bool = False
    history: list[dict[str, float | None]] = field(default_factory=list)
    best_weights: dict[str, Tensor] | None = None


class Trainer:
    """One member's training, in each of the processes that share it."""

    def __init__(
        self,
        recipe: MemberRecipe,
        films: PreparedFilms,
        targets: Targets,
        accelerator: Accelerator,
        checkpoint: Path,
        parent: Member | None = None,
    ) -> None:
        self.settings, self.seed = recipe.training, recipe.seed
        self.films, self.accelerator, self.checkpoint = films, accelerator, checkpoint
        share = Share(accelerator.process_index, accelerator.num_processes)
        self.batches = Batches(films, targets, self.settings, recipe.seed, share)

        torch.manual_seed(recipe.seed)
        fresh = not checkpoint.exists()
        from_imagenet = fresh and self.settings.pretrained and not parent
        self.member = _new_member(recipe.spec(films.findings), pretrained=from_imagenet)
        same_head = parent is not None and parent.spec.outputs == films.findings
        if parent:
            inherited = ("backbone.", "attention.", *["head."] * same_head)
            weights = {k: v for k, v in parent.state_dict().items() if k.startswith(inherited)}
            self.member.load_state_dict(weights, strict=False)
        self.frozen = freeze(self.member.backbone, self.settings.frozen)
        self.objective = Objective(self.member, self.settings)
        if fresh:
            rows = self.batches.rows
            arrays = targets.labels[rows], targets.abnormal[rows], films.coarse[rows]
            prior = map(torch.from_numpy, (*arrays, self.batches.rates))
            # Another loss puts the logits on another scale.
            keeps_head = same_head and parent is not None and parent.spec.loss == recipe.loss
            self.objective.start_from_prior(*prior, new_head=not keeps_head)
            if keeps_head and parent and parent.spec.dense and recipe.dense:
                self.member.pyramid.load_state_dict(parent.pyramid.state_dict())
        self.objective.to(accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        optimiser = make_optimiser(self.member, self.settings)
        self.schedule = make_schedule(optimiser, self.settings, self.batches.steps)
        self.shared_objective, self.optimiser = accelerator.prepare(self.objective, optimiser)

        self.standing = Standing()
        if not fresh:
            saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
            self.standing = Standing(**saved["standing"])
            for name, part in self._stateful().items():
                if name in saved:
                    part.load_state_dict(saved[name])

    def run(self, progress: Progress) -> Member:
        """Train to the end of the recipe, and return the member."""
        standing, steps = self.standing, self.batches.steps
        task = progress.add_task(self.member.spec.name, total=steps, completed=standing.step)
        on_gpu = self.accelerator.device.type == "cuda"
        loader = torch.utils.data.DataLoader(
            self.batches,
            batch_size=None,
            sampler=range(steps if standing.stopped else standing.step, steps),
            num_workers=min(os.cpu_count() or 1, 8) if on_gpu else 0,
            pin_memory=on_gpu,
        )
        self._enter_training_mode()
        saved_at = time.monotonic()
        for batch in loader:
            self._step(batch)
            progress.advance(task)
            if standing.step % self.batches.steps_per_epoch == 0 or standing.step == steps:
                self._end_epoch(progress)
            if standing.stopped or time.monotonic() - saved_at > SECONDS_BETWEEN_SAVES:
                self._save()
                saved_at = time.monotonic()
            if standing.stopped:
                break
        progress.remove_task(task)
        if standing.best_weights is not None:
            self.member.load_state_dict(standing.best_weights)
        return self.member.eval()

    def _step(self, batch: dict[str, Tensor]) -> None:
        # Dropout too depends on the seed and the step alone.
        position = (self.seed, self.standing.step, self.accelerator.process_index)
        torch.manual_seed(int(np.random.SeedSequence(position).generate_state(1)[0]))
        device = self.accelerator.device
        loss = self.shared_objective({name: part.to(device) for name, part in batch.items()})
        self.accelerator.backward(loss)
        if self.member.spec.dense:  # One cell can carry a whole logit, and so a large gradient.
            self.accelerator.clip_grad_norm_(self.member.parameters(), _LARGEST_GRADIENT)
        self.optimiser.step()
        self.optimiser.zero_grad()
        if not isinstance(self.schedule, ReduceLROnPlateau):
            self.schedule.step()
        self.standing.step += 1

    def _end_epoch(self, progress: Progress) -> None:
        standing = self.standing
        standing.stopped = standing.step == self.batches.steps
        plateau = self.schedule if isinstance(self.schedule, ReduceLROnPlateau) else None
        if not (plateau or standing.stopped):
            return  # A fixed schedule decides nothing on val.
        figures = self._validate()
        standing.history.append(figures)
        shown = ", ".join(f"{k} {v:.4g}" for k, v in figures.items() if v is not None)
        progress.print(f"{self.member.spec.name}: {shown}")
        if plateau:
            plateau.step(figures["val_loss"])
            best = int(np.argmin([float(epoch["val_loss"] or 0) for epoch in standing.history]))
            since_best = len(standing.history) - 1 - best
            if since_best == 0:
                standing.best_weights = copy.deepcopy(self.member.state_dict())
            standing.stopped |= since_best >= self.settings.patience

    def _validate(self) -> dict[str, Any]:
        rows = self.films.rows("val")
        outputs = outputs_on(self.member, self.films, rows, self.accelerator)
        self._enter_training_mode()
        # Averaged over processes, whose batch statistics differ, so that all decide alike.
        outputs = self.accelerator.reduce(outputs, "mean").cpu()
        spec = self.member.spec
        figures = val_figures(spec.name, outputs, self.films, self.objective.finding_loss)
        epoch = round(self.standing.step / self.batches.steps_per_epoch, 2)
        return {"epoch": epoch, **figures, **({} if spec.has_age else {"val_age_error": None})}

    def _enter_training_mode(self) -> None:
        self.objective.train()
        for layer in self.frozen:
            layer.eval()

    def _stateful(self) -> dict[str, Any]:
        parts = {
            "objective": self.objective,
            "optimiser": self.optimiser,
            "schedule": self.schedule,
            "scaler": self.accelerator.scaler,
        }
        return {name: part for name, part in parts.items() if part is not None}

    def _save(self) -> None:
        if self.accelerator.is_main_process:
            state = {name: part.state_dict() for name, part in self._stateful().items()}
            # Through a Python stream, a full disk is an OSError that says so.
            with replacing(self.checkpoint) as temporary, temporary.open("wb") as stream:
                torch.save(state | {"standing": asdict(self.standing)}, stream)


@torch.no_grad()
def outputs_on(
    member: Member, films: PreparedFilms, rows: NDArray[np.intp], accelerator: Accelerator
) -> Tensor:
    """Return each film's logits followed by its age, and leave the member in evaluation mode."""
    member.eval().to(accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    parts = []
    for chunk in np.array_split(rows, -(-len(rows) // 16)):
        squares = torch.from_numpy(films.squares[chunk][:, None]).to(accelerator.device)
        with accelerator.autocast():
            outputs = member(squares.float())
        parts.append(torch.cat([outputs.logits, outputs.age[:, :1]], 1))
    return torch.cat(parts)


def _new_member(spec: MemberSpec, *, pretrained: bool) -> Member:
    try:
        return Member(spec, pretrained=pretrained)
    except (RuntimeError, OSError, AttributeError) as error:
        raise TrainingError(f"Cannot start {spec.name} from {spec.backbone}: {error}") from error
